# Copyright (c) 2026, PostgreSQL Global Development Group

# An uncached scan that wants most blocks reads through its gaps.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../../test_io_pool/t";

use List::Util qw(sum);
use PoolTest;
use Test::More;

my $node = PoolTest->launch_with_device('dense', '');
plan skip_all => 'probes are not supported here' unless $node->can_probe;
plan skip_all => 'the kernel does not count reads' unless -r '/proc/self/io';

$node->sql(<<'EOF');
CREATE INDEX ON t0 (n);
CREATE FUNCTION blocks_copied() RETURNS int8 LANGUAGE sql RETURN
  substring(pg_read_file('/proc/self/io') FROM 'rchar: (\d+)')::int8 /
  current_setting('block_size')::int;
EOF

# Scan the given rows, which have a block each.  Returns the counters, and as
# "gaps" how many other blocks the scan asked the kernel for.  The device only
# pretends that probes miss, so they all count as copied.
sub scan
{
	my ($probes, @rows) = @_;
	my $query = 'SELECT sum(n + length(pad)) FROM t0 WHERE n IN (' . join(',', @rows) . ')';
	my $session = $node->background_psql('postgres');
	my %counts;

	$session->query_safe(<<"EOF");
SET enable_seqscan = off; SET enable_indexscan = off;
$query;
SELECT blocks_copied(), set_results(probes => '$probes', filenode => pg_relation_filenode('t0')),
  pg_buffercache_evict_relation('t0');
EOF

	my $columns = 'blocks_copied(), cached_reads + hinted_reads + probe_misses, hinted_reads';
	my @before = split /\|/, $session->query_safe("SELECT $columns FROM read_counts()");
	is($session->query_safe($query), sum(@rows), 'the result is right');
	my @after = split /\|/, $session->query_safe("SELECT $columns FROM read_counts()");
	$session->quit;

	@counts{qw(copied own hinted)} = map { $after[$_] - $before[$_] } 0 .. 2;
	$counts{gaps} = $counts{copied} - $counts{own};
	note explain \%counts;
	return \%counts;
}

my @two_in_three = grep { $_ % 3 } 1 .. 150;
my @one_in_two = grep { $_ % 2 } 1 .. 300;

cmp_ok(scan('EAGAIN', @two_in_three)->{gaps}, '>=', 10, 'a dense scan reads its gaps');
cmp_ok(scan('true', @two_in_three)->{gaps}, '<=', 2, '... unless it is cached');
cmp_ok(scan('EAGAIN', @one_in_two)->{gaps}, '<=', 2, 'half of the blocks is not dense');
cmp_ok(scan('EAGAIN', 1 .. 55, 73 .. 75)->{gaps}, '<=', 2, 'a long gap is skipped');

my $counts = scan('EAGAIN', grep { $_ % 3 } 1 .. 900);
cmp_ok($counts->{hinted}, '>', 500, 'a dense scan that outruns read-ahead goes back to hints');
cmp_ok($counts->{gaps}, '<=', 64, 'and stops reading gaps');

$node->configure(io_worker_shortcuts => 'cached, hint');
cmp_ok(scan('EAGAIN', @two_in_three)->{gaps}, '<=', 2, 'without the shortcut, no gap is read');

$node->stop;
done_testing();
