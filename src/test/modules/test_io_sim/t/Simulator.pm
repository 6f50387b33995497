# Copyright (c) 2026, PostgreSQL Global Development Group

# Running io_pool_sim.  Everything is seeded, and "time" is the simulator's, so
# the speed of the real machine does not matter.

package Simulator;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use PostgreSQL::Test::Utils;

our @EXPORT = qw(simulate);

# Takes NAME=VALUE words, and returns the results as a hash.
sub simulate
{
	my ($stdout, $stderr) = run_command([ 'io_pool_sim', split(' ', "@_") ]);

	die "io_pool_sim failed: $stderr" if $stderr ne '' || $stdout eq '';
	return { map { split /=/ } split(/\r?\n/, $stdout) };
}

1;
