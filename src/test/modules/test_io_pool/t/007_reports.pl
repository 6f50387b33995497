# Copyright (c) 2026, PostgreSQL Global Development Group

# Each public report in miniature: its mechanism is gone, and returns without the fix.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PoolTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PoolTest->launch_with_device('reports', 'max_connections = 50');
plan skip_all => 'probes are not supported here' unless $node->can_probe;
$node->create_scattered_table('scattered');

my $all = 'cached, hint, yield';
my $bitmap = $node->bitmap_sql('scattered', 1000);
my ($stats, $load);

# Vondra: one-block reads are bound by signal round trips.
$stats = $node->stats_for($bitmap);
is($stats->{useful_wakeups} + $stats->{wasted_wakeups}, 0, 'cached one-block reads wake no worker');
$node->configure(io_worker_shortcuts => '');
$stats = $node->stats_for($bitmap);
cmp_ok($stats->{useful_wakeups}, '>', 0, '... unlike without the shortcut');

# Vondra: a bitmap scan of uncached data is starved by a small pool.
$node->configure(io_worker_shortcuts => $all, io_workers => 1);
$node->sql("SELECT set_results(probes => 'EAGAIN')");
$stats = $node->stats_for($bitmap);
cmp_ok($stats->{hinted_reads}, '>', 2 * $stats->{worker_reads},
	'a bitmap scan gets its depth from the kernel, even with one worker');
$node->configure(io_worker_shortcuts => 'cached, yield');
is($node->stats_for($bitmap)->{hinted_reads}, 0, '... unlike without the shortcut');
$node->configure(io_worker_shortcuts => $all, io_workers => undef);

# Callaghan: look-ahead takes a full device from point reads.
my $point_reads = <<'EOF';
\set n random(1, 4000)
SELECT FROM pg_buffercache_evict_relation('points');
SELECT pad FROM points WHERE n = :n;
EOF
$node->create_scattered_table('points');
$node->sql(<<'EOF');
SET allow_in_place_tablespaces = on;
CREATE TABLESPACE other LOCATION '';
EOF
$node->create_scattered_table('elsewhere', 'TABLESPACE other');
$node->sql('SELECT set_device(5, 8)');
my $points = $node->start_load(4, $point_reads);
$load = $node->start_load(1, $bitmap);
ok( $node->poll_query_until(
		'postgres', <<'EOF'), 'scans give way to point reads on a full device');
SELECT depth_limit <= 6 AND reason = 'device saturated'
FROM pg_io_worker_tablespaces, pg_io_worker_pool WHERE spcname = 'pg_default'
EOF
$node->stop_load($load);

my $short = $node->bitmap_sql('scattered', 400);
$stats = $node->stats_for($short);
cmp_ok($stats->{hinted_reads}, '<', 100, 'hints add no depth meanwhile');
$stats = $node->stats_for($node->bitmap_sql('elsewhere', 400));
cmp_ok($stats->{hinted_reads}, '>', 300, 'another tablespace is not held back');
$node->configure(io_worker_shortcuts => 'cached, hint');
cmp_ok($node->stats_for($short)->{hinted_reads}, '>', 300, '... nor is this one without the shortcut');
$node->stop_load($points);

# Davis: concurrent cached scans gain nothing from workers, as no CPU is spare.
$node->sql('SELECT set_device(0, 1), set_results()');
$node->configure(io_worker_shortcuts => $all, io_combine_limit => 16);

SKIP:
{
	my $cpus = () = slurp_file('/proc/cpuinfo') =~ /^processor\s/mg;
	skip 'too many CPUs to crowd', 4 if $cpus > 8;

	$node->sql("CREATE TABLE t$_ (LIKE t0) WITH (fillfactor = 10); INSERT INTO t$_ TABLE t0")
	  foreach 4 .. 4 * $cpus - 1;
	$node->sql('VACUUM (FREEZE); SELECT pg_io_worker_stats_reset()');

	# Only large reads add up to this many bytes for each one.
	my $large_and_cached = 'cached_reads > 1000 AND cached_bytes / cached_reads > 65536';
	$load = $node->start_load(4 * $cpus);
	ok( $node->poll_query_until(
			'postgres',
			"SELECT CASE WHEN cached_reads > 0 THEN $large_and_cached AND cached_bytes > 2 * worker_bytes END "
			  . 'FROM pg_io_worker_stats'),
		'concurrent cached scans stay out of the queue');
	$node->stop_load($load);

	$node->configure(io_worker_shortcuts => '');
	is($node->stats_for($node->scan_sql('t0'))->{cached_reads}, 0, '... unlike without the shortcut');

	# Vondra again: a lone scan does gain.  Until we know better, a CPU is spare.
	$node->configure(io_worker_shortcuts => $all);
	$node->restart;
	cmp_ok($node->stats_for($node->scan_sql('t0'))->{worker_reads},
		'>=', 5, 'large cached reads start out on workers');
}

$node->stop;
done_testing();
