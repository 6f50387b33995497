# Copyright (c) 2026, PostgreSQL Global Development Group

# Hints are combined while they are what takes the time, and only then.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PoolTest;
use Test::More;

my $node = PoolTest->launch_with_device('bursts', 'io_combine_limit = 8');
plan skip_all => 'probes are not known to work here' unless $node->can_probe;
$node->sql('CREATE INDEX ON t0 (n)');

# Read one block in every $step, and return what was hinted.  No read is next to
# another, so each is of one block.
sub hints_for
{
	my (%case) = @_;
	my @rows = map { $_ * $case{step} } 1 .. 200;
	my $list = join ',', @rows;
	my $sum = $case{step} * 200 * 201 / 2;
	my %hints;

	$node->configure(io_worker_shortcuts => $case{shortcuts} // 'hint, burst');
	@hints{qw(count blocks longest)} = split /\|/, $node->sql(<<"EOF");
SET enable_seqscan = off; SET enable_indexscan = off; SET effective_io_concurrency = 16;
SELECT FROM pg_buffercache_evict_relation('t0');
SELECT FROM set_device($case{read_ms}, 1, pg_relation_filenode('t0')), watch_hints($case{hint_ms});
SELECT FROM t0 WHERE n IN ($list) HAVING 1 / (sum(n + length(pad)) = $sum)::int = 1;
SELECT * FROM hint_counts();
EOF
	note explain \%hints;
	return \%hints;
}

my $hints = hints_for(step => 2, hint_ms => 20, read_ms => 0);
cmp_ok($hints->{count}, '<', 100, 'costly hints of close reads are combined');
cmp_ok($hints->{blocks}, '==', 2 * 200 - $hints->{count}, 'and cover every read, and the gaps');
is($hints->{longest}, 7, 'up to io_combine_limit');

$hints = hints_for(step => 4, hint_ms => 5, read_ms => 0);
is("$hints->{count} $hints->{blocks}", '200 200', 'no hint is more gap than read');

# Until a read has finished, nothing is known against bursts.
$hints = hints_for(step => 2, hint_ms => 0, read_ms => 10);
cmp_ok($hints->{count}, '>', 190, 'reads that wait for the device are hinted one by one');

$hints = hints_for(step => 2, hint_ms => 20, read_ms => 0, shortcuts => 'hint');
is($hints->{count}, 0, 'without the shortcut, the stream leaves hints to the buffer manager');

$node->stop;
done_testing();
