# Copyright (c) 2026, PostgreSQL Global Development Group

# Tomas Vondra's reports in miniature: each cause is gone, and returns without its fix.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PoolTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PoolTest->launch_with_device('reports', "io_worker_shortcuts = 'cached, hint'");
plan skip_all => 'probes are not supported here' unless $node->can_probe;
$node->create_scattered_table('scattered');

my $bitmap = $node->bitmap_sql('scattered', 1000);

# One-block reads are bound by signal round trips.
is($node->stats_for($bitmap)->{wakeups}, 0, 'cached one-block reads wake no worker');
$node->configure(io_worker_shortcuts => '');
cmp_ok($node->stats_for($bitmap)->{wakeups}, '>', 0, '... unlike without the shortcut');

# A bitmap scan of uncached data is starved by a small pool.
$node->configure(io_worker_shortcuts => undef, io_workers => 1);
$node->sql("SELECT set_results(probes => 'EAGAIN')");
my $stats = $node->stats_for($bitmap);
cmp_ok($stats->{hinted_reads}, '>', 2 * $stats->{worker_reads},
	'a bitmap scan gets its depth from the kernel, even with one worker');
$node->configure(io_worker_shortcuts => 'cached');
is($node->stats_for($bitmap)->{hinted_reads}, 0, '... unlike without the shortcut');

$node->stop;
done_testing();
