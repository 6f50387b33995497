# Copyright (c) 2026, PostgreSQL Global Development Group

# Hints come in bursts while that saves more time than it costs, and only then.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../../test_io_pool/t";

use PoolTest;
use Test::More;

my $node = PoolTest->launch_with_device('bursts', 'effective_io_concurrency = 16');
plan skip_all => 'probes are not supported here' unless $node->can_probe;

$node->sql(<<'EOF');
CREATE INDEX ON t0 (n);
CREATE FUNCTION noted(n int) RETURNS int LANGUAGE plpgsql
  AS $$ BEGIN RAISE NOTICE 'row'; RETURN n; END $$;
EOF

# Scan 100 scattered blocks.  Returns what happened, with an "h" for each of the
# stream's hints and an "r" for each row.
sub events_for
{
	my (%case) = @_;
	my $rows = join ',', map { 4 * $_ } 1 .. 100;
	my $scan = "SELECT sum(noted(n) + length(pad)) FROM t0 WHERE n IN ($rows)";

	$node->configure(io_worker_shortcuts => $case{shortcuts} // 'hint, burst');

	my (undef, $stdout, $stderr) = $node->psql('postgres', <<"EOF");
SET enable_seqscan = off; SET enable_indexscan = off;
SELECT FROM set_device($case{read_ms}, 1, pg_relation_filenode('t0')),
  set_pause('aio-worker-before-first-hint', $case{first_ms}) AS first_pause,
  set_pause('aio-worker-before-hint', $case{hint_ms}), pg_buffercache_evict_relation('t0');
$scan;
EOF
	is($stdout, 4 * 5050, 'the result is right');
	return join '',
	  map { $_ eq 'row' ? 'r' : 'h' } $stderr =~ /NOTICE:  (row|.*before-hint)/g;
}

like(events_for(first_ms => 20, hint_ms => 0, read_ms => 0),
	qr/(h{8}r{8}){5}/, 'costly first hints replace half of the reads at once');
like(events_for(first_ms => 0, hint_ms => 0, read_ms => 20),
	qr/(hr){50}/, 'a scan that waits for the device replaces each read as it ends');
like(events_for(first_ms => 0, hint_ms => 40, read_ms => 20),
	qr/(hr){20}/, 'and does so too if bursts would make its costly hints no cheaper');
is(events_for(first_ms => 20, hint_ms => 0, read_ms => 0, shortcuts => 'hint'),
	'r' x 100, 'without the shortcut, hints are left to the buffer manager');

$node->stop;
done_testing();
