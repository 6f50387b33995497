# Copyright (c) 2026, PostgreSQL Global Development Group

# Reads of cached blocks need no worker.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use ShortcutTest;
use Test::More;

my $node = ShortcutTest->launch;

is($node->sum_without_workers('cached', 1 .. 40), 820, 'the issuer reads cached blocks');
like($node->sum_without_workers('', 1 .. 40),
	qr/could not read blocks/, '... unlike without the shortcut');

$node->stop;
done_testing();
