# Copyright (c) 2026, PostgreSQL Global Development Group

# Whatever a probe returns, the data is right and probing soon stops.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use Fcntl ();
use File::Temp;
use PoolTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PoolTest->launch_with_device('probes',
	"io_combine_limit = 4\nio_worker_shortcuts = 'cached, hint'");
plan skip_all => 'probes are not supported here' unless $node->can_probe;
$node->create_scattered_table('scattered');

my $scan = $node->bitmap_sql('scattered', 1000);
my $stats;

# The test device overwrites what a probe did not claim to have read.
foreach my $result ('EAGAIN', 'part of a block', 'zero', 'EIO')
{
	$stats = $node->stats_for("SELECT set_results(probes => '$result'); $scan");
	is($stats->{cached_reads}, 0, "$result: completes no read");
	cmp_ok($stats->{probe_misses}, '>', 0, "$result: is a miss");
	cmp_ok($stats->{probe_misses}, '<', 20, "$result: probing backs off");
	cmp_ok($stats->{hinted_reads}, '>', 500, "$result: in favor of hints");
	is($stats->{probe_refusals}, 0, "$result: is not final");
}

$stats = $node->stats_for("SELECT set_results(probes => 'half');" . $node->scan_sql('t0', 160));
cmp_ok($stats->{worker_reads}, '>=', 40, 'partly cached reads go to workers');
is($stats->{hinted_reads}, 0, 'a burst of misses leaves sequential reads to read-ahead');

$stats = $node->stats_for($node->scan_sql('t0'));
cmp_ok($stats->{hinted_reads}, '>', 150, 'a scan that has outrun it is hinted');

$stats = $node->stats_for(
	"SELECT set_results(probes => 'EAGAIN'); $scan SELECT set_results(); $scan $scan");
cmp_ok($stats->{cached_reads}, '>', 700, 'probing resumes once the data is cached');

$node->sql(<<'EOF');
SET allow_in_place_tablespaces = on;
CREATE TABLESPACE other LOCATION '';
ALTER TABLE t1 SET TABLESPACE other;
EOF

foreach my $result (qw(EOPNOTSUPP EPERM ENOSYS))
{
	$node->restart;
	$stats = $node->stats_for("SELECT set_results(probes => '$result');" . $node->scan_sql('t1'));
	is($stats->{probe_refusals}, 1, "$result: is final");
	$stats = $node->stats_for($node->scan_sql('t1'));
	is($stats->{probe_refusals}, 0, "$result: for other sessions too");
	cmp_ok($stats->{worker_reads}, '>', 200, "$result: workers take over");

	$stats = $node->stats_for("SELECT set_results(); $scan");
	cmp_ok($stats->{cached_reads}, '>', 700, "$result: another tablespace is unaffected");
}

SKIP:
{
	skip 'needs a tmpfs at /dev/shm', 1
	  unless -w '/dev/shm' && slurp_file('/proc/mounts') =~ m{ /dev/shm tmpfs };

	# Whether tmpfs takes probes depends on the kernel.
	my $directory = File::Temp->newdir(DIR => '/dev/shm');
	$node->sql("CREATE TABLESPACE memory LOCATION '$directory'");
	$node->sql('ALTER TABLE t2 SET TABLESPACE memory');
	$stats = $node->stats_for($node->scan_sql('t2'));
	note "on tmpfs, $stats->{probe_refusals} probes were refused";
	ok($stats->{cached_reads} > 200 || ($stats->{probe_refusals} == 1 && $stats->{worker_reads} > 200),
		'on a real tmpfs, probes either work or stop');
	$node->sql('DROP TABLE t2');
	$node->sql('DROP TABLESPACE memory');
}

SKIP:
{
	skip 'needs direct I/O', 2
	  unless sysopen(my $file, $node->data_dir . '/PG_VERSION', Fcntl::O_RDONLY() | Fcntl::O_DIRECT());
	close $file;

	$node->append_conf('postgresql.conf', 'debug_io_direct = data');
	$node->restart;
	$stats = $node->stats_for($scan);
	is($stats->{cached_reads} + $stats->{probe_misses} + $stats->{hinted_reads},
		0, 'direct I/O is neither probed nor hinted');
	cmp_ok($stats->{worker_reads}, '>', 700, 'but goes to workers');
}

$node->stop;
done_testing();
