# Copyright (c) 2026, PostgreSQL Global Development Group

# Fast reads do not queue behind those of a slow device.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../../test_io_pool/t";

use List::Util qw(max);
use PoolTest;
use Test::More;

my $node = PoolTest->launch_with_device('overtake', <<'EOF');
allow_in_place_tablespaces = on
io_workers = 2
io_combine_limit = 16
EOF
plan skip_all => 'probes are not supported here' unless $node->can_probe;

$node->sql("CREATE TABLESPACE other LOCATION ''; ALTER TABLE t2 SET TABLESPACE other");
my $t0 = "pg_relation_filenode('t0')";

# As every probe misses, a scan's last reads may be hinted for outrunning read-ahead.
my $tail_blocks = 250;

sub counts_for
{
	my ($table) = @_;

	return $node->stats_for($node->scan_sql($table));
}

# Alone, an uncached sequential scan belongs with the workers, backlog or not.
$node->sql("SELECT set_device(20, 1, $t0), set_results(probes => 'EAGAIN')");
cmp_ok(counts_for('t0')->{worker_blocks}, '>', 950, 'a slow scan stays in the queue');

my $load = $node->start_load(1);
$node->reaches('queue_depth > 2', 'and holds it up');

$node->eventually(sub { counts_for('t2')->{hinted_blocks} > 500 },
	'a faster tablespace is read without workers');
cmp_ok(counts_for('t1')->{hinted_blocks}, '<', $tail_blocks,
	'uncached reads of the same tablespace keep their place');

$node->sql("SELECT set_results(probes => 'EAGAIN', filenode => $t0)");
$node->eventually(sub { counts_for('t1')->{cached_blocks} > 950 }, 'large cached reads do not');

$node->sql("SELECT set_results(probes => 'EAGAIN')");
$node->configure(io_worker_shortcuts => 'cached, hint, yield');
# One scan would not do: the load is hinted for long stretches, having outrun
# read-ahead, and then there is no queue to overtake.
cmp_ok(max(map { counts_for('t2')->{hinted_blocks} } 1 .. 12), '<', $tail_blocks,
	'without the shortcut, the faster tablespace queues');
$node->configure(io_worker_shortcuts => undef);
$node->stop_load($load);

$node->eventually(sub { counts_for('t2')->{worker_blocks} > 950 },
	'it has the workers again once the hold-up is over');

$node->stop;
done_testing();
