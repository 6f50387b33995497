# Copyright (c) 2026, PostgreSQL Global Development Group

# Workers let go of relations that have been dropped.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PoolTest;
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'needs /proc' if $^O ne 'linux';

my $node = PoolTest->launch_with_device('files', "io_workers = 1\n" . PoolTest::no_shortcuts());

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

$node->stop;
done_testing();
