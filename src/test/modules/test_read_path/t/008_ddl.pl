# Copyright (c) 2026, PostgreSQL Global Development Group

# Queries and relations that go away while reads are in progress.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use RouteTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = RouteTest->launch_with_device('ddl', <<'EOF');
shared_buffers = 2MB
allow_in_place_tablespaces = on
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

sub wait_for_reads
{
	my ($route) = @_;
	my $enough = $node->stats("${route}_blocks") + 200;

	$node->poll_query_until('postgres', "SELECT ${route}_blocks > $enough FROM " . $node->counters)
	  or die "timed out waiting for $route reads";
	return;
}

foreach my $route ($can_probe ? sort keys %RouteTest::routes : 'worker')
{
	$node->configure(io_worker_shortcuts => $RouteTest::routes{$route});

	my $scan = $node->bitmap_sql('scattered', 1000);
	my $clients = "FROM pg_stat_activity WHERE application_name = 'pgbench'";
	my $load;

	foreach my $how (qw(cancel terminate))
	{
		$node->sql('SELECT set_device(2, 4)');
		$load = $node->start_load(2, $scan);
		$node->depth;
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

$node->stop;
done_testing();
