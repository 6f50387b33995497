# Copyright (c) 2026, PostgreSQL Global Development Group

# Scattered reads need no worker, and sequential ones are left to read-ahead.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use ShortcutTest;
use Test::More;

my $node = ShortcutTest->launch;

is($node->sum_without_workers('hint', map { 2 * $_ } 1 .. 20), 420, 'scattered reads are hinted');
like($node->sum_without_workers('hint', 1 .. 40),
	qr/could not read blocks/, 'sequential reads are not');

$node->stop;
done_testing();
