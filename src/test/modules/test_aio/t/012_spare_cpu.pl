# Copyright (c) 2026, PostgreSQL Global Development Group

# Large cached reads go to workers only while a CPU is spare.  This is Jeff
# Davis's report of concurrent cached scans, in miniature.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../../test_io_pool/t";

use PoolTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PoolTest->launch_with_device('spare_cpu', 'max_connections = 50');
plan skip_all => 'probes are not supported here' unless $node->can_probe;

my $cpus = () = slurp_file('/proc/cpuinfo') =~ /^processor\s/mg;
plan skip_all => 'too many CPUs to crowd' if $cpus > 8;

$node->sql("CREATE TABLE t$_ (LIKE t0) WITH (fillfactor = 10); INSERT INTO t$_ TABLE t0")
  foreach 4 .. 4 * $cpus - 1;
$node->sql('VACUUM (FREEZE)');
$node->configure(io_combine_limit => 16);
$node->restart;

# Until we know better, a CPU is spare.
cmp_ok($node->stats_for($node->scan_sql('t0'))->{worker_reads},
	'>=', 5, 'large cached reads start out on workers');

# Only large reads come to this many blocks each.
my $load = $node->start_load(4 * $cpus);
$node->holds(<<'EOF', 'concurrent cached scans stay out of the queue');
SELECT cached_reads > 1000 AND cached_blocks > 8 * cached_reads AND cached_blocks > 2 * worker_blocks
FROM read_counts()
EOF
$node->stop_load($load);

$node->configure(io_worker_shortcuts => '');
is($node->stats_for($node->scan_sql('t0'))->{cached_reads}, 0, '... unlike without the shortcut');

$node->stop;
done_testing();
