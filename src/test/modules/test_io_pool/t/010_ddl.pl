# Copyright (c) 2026, PostgreSQL Global Development Group

# Queries and relations that go away while reads are in progress.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PoolTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PoolTest->launch_with_device('ddl', <<'EOF');
shared_buffers = 2MB
allow_in_place_tablespaces = on
io_worker_idle_timeout = 0
io_worker_launch_interval = 0
EOF
my $can_probe = $node->can_probe;
$node->create_scattered_table('scattered');
$node->sql("CREATE TABLESPACE other LOCATION ''");

my $fill = "INSERT INTO victim SELECT n, '' FROM generate_series(1, 1000) n ORDER BY hashint4(n);";
my $create = <<"EOF";
CREATE TABLE victim (n int PRIMARY KEY, pad char(900)) WITH (fillfactor = 10); $fill
EOF
my $read_victim = <<'EOF';
SET enable_seqscan = off; SET enable_indexscan = off;
SELECT 1 / (sum(n) + count(pad) = 45450)::int FROM victim WHERE n <= 300;
SELECT 1 / (sum(n) + count(pad) = 501500)::int FROM victim;
EOF
$node->sql($create);
$node->sql('CREATE DATABASE model TEMPLATE postgres');

# Each route, with the shortcuts that send nearly all reads its way.
my %routes = (worker => '', cached => 'cached', hinted => 'hint');

sub wait_for_reads
{
	my ($route) = @_;
	my $enough = $node->stats("${route}_reads") + 200;

	$node->poll_query_until('postgres', "SELECT ${route}_reads > $enough FROM read_counts()")
	  or die "timed out waiting for $route reads";
	return;
}

foreach my $route ($can_probe ? sort keys %routes : 'worker')
{
	$node->configure(io_worker_shortcuts => $routes{$route});

	my $scan = $node->bitmap_sql('scattered', 1000);
	my $clients = "FROM pg_stat_activity WHERE application_name = 'pgbench'";
	my $load;

	foreach my $how (qw(cancel terminate))
	{
		$node->sql('SELECT set_device(2, 4)');
		$load = $node->start_load(2, $scan);
		wait_for_reads($route);
		ok( $node->poll_query_until(
				'postgres', "SELECT count(pg_${how}_backend(pid)) = 0 $clients"),
			"$route: $how ends the queries");
		$load->{harness}->finish;
		like($load->{errors}, qr/(canceling statement|terminating connection) due to/, "$route: $how is reported");
		ok( $node->poll_query_until('postgres', 'SELECT count(*) = 0 FROM pg_aios'),
			"$route: $how leaves no read behind");
		$node->sql('SELECT set_device(0, 1)');
		is($node->sql($scan), 1, "$route: nor a wrong page");
	}

	$load = $node->start_load(3, $read_victim);
	foreach my $change (
		"TRUNCATE victim; $fill",
		"DROP TABLE victim; $create",
		'ALTER TABLE victim SET TABLESPACE other;',
		'ALTER TABLE victim SET TABLESPACE pg_default;')
	{
		wait_for_reads($route);
		$node->sql("BEGIN; $change COMMIT");
	}
	$node->sql("DROP TABLESPACE other; CREATE TABLESPACE other LOCATION ''");

	# With the same OIDs each time, a stale descriptor would give stale data.
	foreach my $pass (1, 2)
	{
		$node->sql('CREATE DATABASE doomed TEMPLATE model OID 99999 STRATEGY file_copy');
		$node->safe_psql('doomed', "$read_victim UPDATE t0 SET n = n + $pass");
		$node->sql('ALTER DATABASE doomed SET TABLESPACE other');
		is($node->safe_psql('doomed', 'SELECT sum(n) FROM t0'),
			500500 + 1000 * $pass, "$route: a moved database reads right");

		my $reader = $node->background_psql('doomed', on_error_stop => 0);
		$reader->query_until(qr/begun/, "\\echo begun\nSELECT count(pad) FROM t0 \\watch 0\n");
		$node->sql('DROP DATABASE doomed WITH (FORCE)');
		$reader->{run}->kill_kill;
	}
	$node->stop_load($load);
}

SKIP:
{
	skip 'needs /proc', 4 if $^O ne 'linux';

	$node->configure(io_worker_shortcuts => '', io_workers => 1);
	$node->reaches_workers(1, 'one worker');
	my ($pid) = $node->worker_pids;

	my $stats = $node->stats_for(<<'EOF');
DO $$ BEGIN FOR i IN 1 .. 2000 LOOP
	CREATE TABLE brief AS SELECT i;
	PERFORM pg_buffercache_evict_relation('brief'::text::regclass);
	PERFORM FROM brief;
	DROP TABLE brief;
	COMMIT;
END LOOP; END $$;
CHECKPOINT;
EOF
	cmp_ok($stats->{worker_reads}, '>=', 2000, 'it has read thousands of dropped tables');
	$node->eventually(
		sub { `ls -l /proc/$pid/fd/ 2>&1` !~ m{/base/.*deleted} },
		'it holds no deleted file');

	my $offset = -s $node->logfile;
	$node->sql("SELECT pg_log_backend_memory_contexts($pid)");
	$node->wait_for_log(qr/Grand total/, $offset);
	my ($used) = slurp_file($node->logfile, $offset) =~ /MdSmgr: .* (\d+) used/;
	cmp_ok($used, '<', 2000, 'nor memory for them');
}

$node->stop;
done_testing();
