# Copyright (c) 2026, PostgreSQL Global Development Group

# A cluster with helpers for watching its IO worker pool.

package PoolTest;

use strict;
use warnings FATAL => 'all';

use File::Basename;
use lib dirname(__FILE__) . '/../../test_slow_io/t';
use parent 'SlowIO';

use PostgreSQL::Test::Utils;
use Test::More;

sub extensions { return 'test_io_pool'; }
sub counters { return 'worker_reads()'; }

# A server may have ways to keep reads from the pool, and to choose their depth.
sub has_shortcuts
{
	my ($settings) = run_command([ 'postgres', '--describe-config' ]);

	return $settings =~ /^io_worker_shortcuts\t/m;
}

# The setting that turns those off.
sub no_shortcuts
{
	return has_shortcuts() ? "io_worker_shortcuts = off\n" : '';
}

# Run a test of the pool with no shortcuts, and with all.  The latter run uses
# direct I/O, so that every read still reaches the pool.
sub with_and_without_shortcuts
{
	my ($class, $settings, $test) = @_;

	note 'shortcuts: none';
	$test->($class->launch_with_device('none', "$settings\n" . no_shortcuts()));

	SKIP:
	{
		skip 'needs shortcuts and direct I/O', 1
		  unless has_shortcuts() && $class->takes_direct_io(PostgreSQL::Test::Utils::tempdir());

		note 'shortcuts: all';
		$test->($class->launch_with_device('all', "$settings\ndebug_io_direct = data"));
	}
	return;
}

# Evaluate an expression over the columns of pool_status().
sub pool
{
	my ($self, $expression) = @_;

	return $self->sql("SELECT $expression FROM pool_status()");
}

# Test that the pool reaches a state.
sub reaches
{
	my ($self, $condition, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return $self->holds("SELECT $condition FROM pool_status()", $name)
	  || diag($self->pool('*'));
}

# Test that the pool reaches a number of processes, by both accounts.
sub reaches_workers
{
	my ($self, $count, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return $self->reaches(<<"EOF", $name);
running_workers = $count AND $count =
  (SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'io worker')
EOF
}

# Make the postmaster's attempts to start a worker fail, or work again.
sub forks_fail
{
	my ($self, $fail) = @_;

	$self->sql(
		$fail
		? "SELECT injection_points_attach('io-worker-fork-fails', 'notice')"
		: "SELECT injection_points_detach('io-worker-fork-fails')");
	return;
}

1;
