# Copyright (c) 2026, PostgreSQL Global Development Group

# The policy stays within its bounds, whatever it is fed.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

foreach my $seed (1 .. 3)
{
	# That is every reason but "idle" and "cannot start workers", which are not
	# the policy's to give.
	command_like([ 'io_policy_fuzz', $seed ],
		qr/^9$/, "arbitrary samples, seed $seed");
}

done_testing();
