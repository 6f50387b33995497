# Copyright (c) 2026, PostgreSQL Global Development Group

# The slow device is what other modules' tests take it for.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use SlowIO;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = SlowIO->launch_with_device('device', 'io_method = sync');

$node->sql('SELECT set_device(5, 4)');
my $scan = $node->scan_sql('t0', 40);
my $stats = $node->stats_for($scan);
cmp_ok($stats->{requests}, '>=', 40, 'each read is a request');
is($stats->{depth_sum}, $stats->{requests}, 'and alone at the device');

like(
	$node->sql("SELECT now() AS began \\gset\n$scan SELECT now() - :'began' >= '200 ms'"),
	qr/^t$/m, 'each takes its time');

my (undef, undef, $stderr) = $node->psql('postgres', "SELECT set_results(reads => 'EIO'); $scan");
like($stderr, qr/could not read blocks/, 'a read can be made to fail');

$node->stop;
done_testing();
