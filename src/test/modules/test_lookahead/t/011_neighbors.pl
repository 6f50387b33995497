# Copyright (c) 2026, PostgreSQL Global Development Group

# Among other statements, look-ahead uses only the room that a device has left.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use LookaheadTest;
use Test::More;

my $node = LookaheadTest->launch_with_device('node', SlowIO::workers(16) . "enable_seqscan = off\nenable_bitmapscan = off");

$node->create_scattered_table('item');
$node->sql("SELECT injection_points_attach('aio-has-read-storage', 'notice'); ALTER ROLE CURRENT_USER SET client_min_messages = warning");

my $pages = <<'END';
\set n random(1, 3000)
SELECT FROM pg_buffercache_evict_relation('item'), pg_buffercache_evict_relation('item_n_idx') i;
SELECT pad FROM item WHERE n > :n ORDER BY n LIMIT 12;
END

# Without look-ahead these clients would have a depth of 4 at most.
$node->sql('SELECT set_device(5, 2)');
my $load = $node->start_load(4, "SET io_worker_shortcuts = 'cached, hint';\n$pages");
$node->reaches_depth(7, 100, 'without "yield", they queue up at a full device');
$node->stop_load($load);

$load = $node->start_load(4, $pages);
$node->reaches_depth(2, 4.5, 'with it, each comes to have one read there');
$node->sql('SELECT set_device(5, 64)');
$node->reaches_depth(7, 100, 'and more again once there is room');
$node->stop_load($load);

done_testing();
