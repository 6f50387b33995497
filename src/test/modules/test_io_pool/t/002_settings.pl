# Copyright (c) 2026, PostgreSQL Global Development Group

# How io_workers, io_min_workers and io_max_workers combine.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PoolTest;
use Test::More;

my $fixed = qr/LOG: .*pool has a fixed size of \d+ because "io_workers" is set/;
my $ignored = qr/LOG: .*"io_workers" is ignored/;
my $overruled = qr/WARNING: .*"io_min_workers" \(\d+\) is greater than/;

my $node = PoolTest->launch('settings', '');

sub bounds_are
{
	my ($min, $max, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is($node->pool('min_workers, max_workers'), "$min|$max", $name);
	return;
}

bounds_are(2, 32, 'default bounds');
$node->reaches_workers(2, 'starts at the minimum');
is($node->logged(qr/io_\w*workers/), 0, 'the defaults log nothing');

$node->configure(io_workers => 3);
bounds_are(3, 3, 'io_workers fixes the size, even at its default value');
$node->reaches_workers(3, 'grows to the fixed size');
$node->reaches("reason = 'fixed size'", 'and says why');
$node->configure();
is($node->logged($fixed), 1, 'logged once, however often we reload');
is($node->logged(qr/HINT: .*Remove "io_workers"/), 1, 'with the remedy');

$node->configure(io_workers => 1);
$node->reaches_workers(1, 'a fixed size may be below the default minimum');

$node->configure(io_max_workers => 32);
bounds_are(2, 32, 'a maximum overrides io_workers, even at its default value');
$node->reaches_workers(2, 'grows to the minimum');
$node->configure(io_max_workers => undef, io_min_workers => 2);
bounds_are(2, 32, 'so does a minimum');
is($node->logged($ignored), 1, 'logged once');

$node->configure(io_min_workers => undef);
bounds_are(1, 1, 'io_workers applies again once the bounds are reset');

$node->configure(io_workers => undef);
bounds_are(2, 32, 'resetting io_workers restores the defaults');

$node->configure(io_min_workers => 8, io_max_workers => 5);
bounds_are(5, 5, 'the maximum wins over a larger minimum');
$node->reaches_workers(5, 'grows to the maximum');
$node->configure();
is($node->logged($overruled), 1, 'with one warning');

$node->configure(io_min_workers => 2, io_max_workers => 4,
	io_worker_idle_timeout => '1h');
$node->reaches_workers(4, 'workers above the maximum exit at once');

$node->configure(io_worker_idle_timeout => 0);
$node->reaches_workers(2, 'a shorter timeout applies to workers already idle');

$node->append_conf('postgresql.auto.conf', 'io_max_workers = 33');
$node->reload;
$node->wait_for_log(qr/33 is outside the valid range/);
bounds_are(2, 4, 'a bad value leaves the bounds as they were');

is($node->logged(qr/io worker/), 0, 'starts and exits log nothing');

$node->sql('ALTER SYSTEM RESET ALL');
$node->append_conf('postgresql.conf', 'io_workers = 4');
my $before = $node->logged($fixed);
$node->restart;
bounds_are(4, 4, 'io_workers applies at startup');
is($node->logged($fixed), $before + 1, 'logged once at startup');

$node->append_conf('postgresql.conf', 'io_method = sync');
$node->restart;
is(scalar(() = $node->worker_pids), 0, 'other methods have no pool');
is($node->logged($fixed), $before + 1, 'and log nothing about it');

$node->stop;
done_testing();
