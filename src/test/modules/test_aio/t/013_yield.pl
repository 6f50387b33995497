# Copyright (c) 2026, PostgreSQL Global Development Group

# Look-ahead does not take a full device from point reads.  This is Mark
# Callaghan's report of slower point queries, in miniature.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../../test_io_pool/t";

use PoolTest;
use Test::More;

my $node = PoolTest->launch_with_device('yield', 'allow_in_place_tablespaces = on');
plan skip_all => 'probes are not supported here' unless $node->can_probe;

$node->sql("CREATE TABLESPACE other LOCATION ''");
$node->create_scattered_table($_) foreach qw(scattered points);
$node->create_scattered_table('elsewhere', 'TABLESPACE other');
$node->sql("SELECT set_device(5, 8), set_results(probes => 'EAGAIN')");

my $points = $node->start_load(4, $node->point_read_sql('points'));
my $scans = $node->start_load(1, $node->bitmap_sql('scattered', 1000));
$node->reaches("target_workers <= 6 AND reason = 'device saturated'",
	'scans give way to point reads on a full device');
$scans->{harness}->kill_kill;
$node->holds("SELECT count(*) = 4 FROM pg_stat_activity WHERE application_name = 'pgbench'",
	'only the point reads go on');

my $short = $node->bitmap_sql('scattered', 400);
cmp_ok($node->stats_for($short)->{hinted_reads}, '<', 100, 'hints add no depth meanwhile');
cmp_ok($node->stats_for($node->bitmap_sql('elsewhere', 400))->{hinted_reads},
	'>', 300, 'another tablespace is not held back');
$node->configure(io_worker_shortcuts => 'cached, hint');
cmp_ok($node->stats_for($short)->{hinted_reads}, '>', 300, '... nor is this one without the shortcut');
$node->stop_load($points);

$node->stop;
done_testing();
