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

foreach my $case (
	[ 'cached, teleport', qr/Unrecognized key word: "teleport"\.\nHINT: +Available values: cached/ ],
	[ 'cached cached', qr/List syntax is invalid/ ])
{
	my ($value, $error) = @$case;
	my (undef, undef, $stderr) =
	  $node->psql('postgres', "ALTER SYSTEM SET io_worker_shortcuts = '$value'");

	like($stderr, $error, "'$value' is refused");
}

$node->stop;
done_testing();
