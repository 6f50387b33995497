# Copyright (c) 2026, PostgreSQL Global Development Group

# What a slow device sees of each kind of statement, with default settings.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use LookaheadTest;
use Test::More;

my $node = LookaheadTest->launch_with_device('node', SlowIO::workers(16) . 'fsync = off');

# Keys are wide, so that there are many leaves, and they arrive in no order.
$node->sql(<<'END');
CREATE FUNCTION wide(n int) RETURNS text IMMUTABLE RETURN lpad(n::text, 8, '0') || repeat(md5(n::text), 12);
CREATE TABLE item (n int PRIMARY KEY, other int, grp int, p point, q point, pad char(900)) WITH (fillfactor = 10);
INSERT INTO item SELECT n, 1 + n * 37 % 2000, n % 20, point(n % 50, n / 50), point(n % 50, n / 50), ''
FROM generate_series(1, 2000) n ORDER BY hashint4(n);
CREATE INDEX ON item USING gist (p);
CREATE INDEX ON item USING spgist (q);
CREATE INDEX ON item USING hash (grp);
CREATE TABLE part (n int PRIMARY KEY, pad char(900)) WITH (fillfactor = 10);
INSERT INTO part SELECT n, '' FROM item;

CREATE TABLE narrow AS SELECT generate_series(1, 100) n;
CREATE TABLE word (n int, a text, b text, c text, d text);
CREATE UNIQUE INDEX ON word (a);
CREATE INDEX ON word (b DESC);
CREATE INDEX ON word (c, n);
CREATE INDEX ON word (d);
INSERT INTO word SELECT n, wide(n), wide(n), wide(n / 100), wide(n) FROM generate_series(2, 12000, 2) n ORDER BY hashint4(n);
CREATE INDEX ON word (n);

CREATE TABLE doc (n int PRIMARY KEY, body text);
ALTER TABLE doc ALTER body SET STORAGE EXTERNAL;
INSERT INTO doc SELECT n, repeat(md5(n::text), 200) FROM generate_series(1, 150) n ORDER BY hashint4(n);
INSERT INTO doc VALUES (0, repeat('x', 800000));

CREATE TABLE tagged (tags text[]);
INSERT INTO tagged SELECT ARRAY[wide(n)] FROM generate_series(1, 3000) n;
CREATE INDEX tagged_tags ON tagged USING gin (tags);
CREATE TABLE common (tags int[]);
INSERT INTO common SELECT ARRAY[1, 2] FROM generate_series(1, 200000);
CREATE INDEX ON common USING gin (tags);

CREATE TABLE daily (day int, n int, pad char(900)) PARTITION BY LIST (day);
SELECT format('CREATE TABLE daily%s PARTITION OF daily FOR VALUES IN (%s) WITH (fillfactor = 10)', d, d)
FROM generate_series(0, 19) d \gexec
INSERT INTO daily SELECT n % 20, n / 100, '' FROM item;
CREATE INDEX ON daily (n, day);

CREATE TABLE line (n int REFERENCES part ON DELETE CASCADE, pad char(900)) WITH (fillfactor = 10);
INSERT INTO line SELECT n, '' FROM item;
CREATE INDEX ON line (n);

CREATE ACCESS METHOD other_heap TYPE TABLE HANDLER heap_tableam_handler;
CREATE TABLE foreign_table (n int PRIMARY KEY, pad char(900)) USING other_heap WITH (fillfactor = 10);
INSERT INTO foreign_table SELECT n, '' FROM item;
CREATE ACCESS METHOD other_gist TYPE INDEX HANDLER gisthandler;
CREATE OPERATOR CLASS other_ops DEFAULT FOR TYPE box USING other_gist AS OPERATOR 3 &&,
	FUNCTION 1 gist_box_consistent(internal, box, smallint, oid, internal), FUNCTION 2 gist_box_union(internal, internal),
	FUNCTION 5 gist_box_penalty(internal, internal, internal), FUNCTION 6 gist_box_picksplit(internal, internal),
	FUNCTION 7 gist_box_same(box, box, internal);
CREATE INDEX ON item USING other_gist (box(p));

VACUUM (FREEZE, ANALYZE);
CREATE TABLE unvacuumed (n int PRIMARY KEY, pad char(900)) WITH (fillfactor = 10);
INSERT INTO unvacuumed SELECT n, '' FROM item;
CREATE TABLE small (n int, pad char(900)) WITH (fillfactor = 10);
INSERT INTO small SELECT n, '' FROM item WHERE n <= 100;
CREATE INDEX small_n ON small (n);
ALTER TABLE small DROP pad, SET (fillfactor = 100);
END

my $bitmap = 'SET enable_bitmapscan = on; SET enable_indexscan = off;';
my $series = 'generate_series(1, 100) g';
my $new_words = "SELECT g, wide(g * 98 + 1), wide(g * 98 + 1), wide(g), wide(g * 98 + 1) FROM $series";
my $new_values = $node->sql(
	"SELECT string_agg(format('(nextval(''s''), %L)', wide(g * 98 + 1)), ',') FROM $series");
my $new_keys = "ARRAY(SELECT wide(g * 98 + 1) FROM $series)";
my $file = $node->basedir . '/words';
$node->sql("CREATE SEQUENCE s; CREATE TABLE new_words (n, a, b, c, d) AS $new_words; COPY new_words TO '$file'");

# For each kind of look-ahead, statements that only it can deepen.
my %deep = (
	index => {
		'a range' => 'SELECT count(pad) FROM item WHERE n <= 100',
		'a limit, backward' => 'SELECT pad FROM item ORDER BY n DESC LIMIT 100',
		'a cursor' => 'DECLARE c CURSOR FOR SELECT pad FROM item ORDER BY n;' . ('FETCH 5 c;' x 20),
		'leaves' => 'SELECT count(a) FROM word WHERE a < wide(4000)',
		'leaves of a descending index' => 'SELECT count(b) FROM word WHERE b < wide(4000)',
		'a list' => "SELECT count(*) FROM word WHERE a = ANY (ARRAY(SELECT wide(g * 100) FROM $series))",
		'a skip scan' => 'SELECT count(*) FROM (SELECT FROM word WHERE c > wide(0) AND n + 0 > 0) s',
		'the index of a bitmap' => "$bitmap SELECT FROM word WHERE a < wide(4000) LIMIT 1",
		'an index-only scan that needs the table' => 'SELECT count(n) FROM unvacuumed WHERE n <= 100',
		'GiST' => "SELECT count(pad) FROM item WHERE p <@ box '(0,0),(9,9)'",
		'GiST, nearest' => "SELECT pad FROM item ORDER BY p <-> '(25,20)' LIMIT 100",
		'SP-GiST' => "SELECT count(pad) FROM item WHERE q <@ box '(0,0),(9,9)'",
		'SP-GiST, nearest' => "SELECT pad FROM item ORDER BY q <-> '(25,20)' LIMIT 100",
		'hash' => 'SELECT count(pad) FROM item WHERE grp = 7',
		'GIN entries' => "$bitmap SELECT FROM tagged WHERE tags @> ARRAY(SELECT wide(g * 30) FROM $series)",
		'GIN posting trees' => "$bitmap SELECT FROM common WHERE tags @> '{1,2}' LIMIT 1",
		'one large value' => 'SELECT md5(body) FROM doc WHERE n = 0',
		'values of an index scan' => 'SELECT md5(body) FROM doc WHERE n BETWEEN 1 AND 100',
		'values of a sequential scan' => 'SET enable_seqscan = on; SELECT md5(body) FROM doc WHERE n + 0 > 0',
		'values being deleted' => 'DELETE FROM doc WHERE n % 2 = 1',
		'CLUSTER' => 'SET seq_page_cost = 1000; CLUSTER small USING small_n',
	},
	join => {
		'a computed outer side' => "SELECT count(pad) FROM (SELECT g * 7 AS n FROM $series OFFSET 0) s JOIN item USING (n)",
		'a column that an index scan computes' => 'SELECT set_device(0, 64); SELECT count(pad) FROM item WHERE n <= 100; SELECT set_device(4, 64);'
		  . 'SELECT count(p.pad) FROM (SELECT n + 1 AS n, length(pad) FROM item WHERE n <= 100 OFFSET 0) s JOIN part p USING (n)',
		'a chain' => "SELECT count(p.pad) FROM $series JOIN item i ON i.n = g JOIN part p ON p.n = i.other",
		'a chain under a limit' => "SELECT p.pad FROM $series LEFT JOIN item i ON i.n = g LEFT JOIN part p ON p.n = i.other LIMIT 60",
		'an anti join' => "SELECT FROM $series WHERE NOT EXISTS (SELECT FROM item WHERE n = g AND pad = 'x')",
		'a lateral limit' => "SELECT s.* FROM $series, LATERAL (SELECT pad FROM item WHERE n > g ORDER BY n LIMIT 1) s",
		'a bitmap inside' => "$bitmap SELECT count(pad) FROM $series JOIN item ON n = g",
		'a subplan in a select list' => "SELECT (SELECT pad FROM part WHERE n = g) FROM $series",
		'a subplan in a filter' => "SELECT FROM narrow w WHERE (SELECT pad FROM part p WHERE p.n = w.n) = 'x'",
		'partitions' => 'SELECT count(pad) FROM daily WHERE n = 3',
		'pruned partitions' => "SELECT count(pad) FROM $series JOIN (SELECT g AS k, g % 2 AS d, g / 5 AS m FROM $series OFFSET 0) s ON k = g JOIN daily ON day = d AND n = m",
	},
	write => {
		'INSERT' => 'INSERT INTO word TABLE new_words',
		'INSERT with a volatile column' => "INSERT INTO word (n, a) VALUES $new_values",
		'INSERT from arrays, with a volatile column' => "INSERT INTO word (n, a, b) SELECT nextval('s'), * FROM unnest($new_keys, $new_keys)",
		'COPY' => "COPY word FROM '$file'",
		'ON CONFLICT' => 'INSERT INTO word (a) SELECT b FROM new_words ON CONFLICT (a) DO NOTHING',
		'UPDATE' => 'UPDATE word SET n = -1 WHERE n <= 12000 AND a > wide(0) AND n % 200 = 0',
		'MERGE' => 'MERGE INTO word USING new_words s ON false WHEN NOT MATCHED THEN INSERT VALUES (s.*)',
		'a foreign key' => "INSERT INTO line SELECT g * 7 FROM $series",
		'a cascade' => 'SELECT set_device(0, 64); SELECT count(pad) FROM part WHERE n <= 100; SELECT set_device(4, 64); DELETE FROM part WHERE n <= 100',
		'a pending list' => "INSERT INTO tagged SELECT ARRAY[wide(g * 30)] FROM $series; SELECT gin_clean_pending_list('tagged_tags')",
	});

# The device's reads for a statement on cold data, and their mean depth.
sub measure
{
	my ($sql) = @_;
	my $counts = 'SELECT requests, depth_sum FROM device_counts();';
	my @lines = split /\n/, $node->sql(<<"END");
$LookaheadTest::loops SET enable_seqscan = off;
SELECT FROM injection_points_set_local(), injection_points_attach('aio-has-read-storage', 'notice');
$LookaheadTest::evict
BEGIN;
SELECT FROM set_device(4, 64);
$counts
$sql;
ROLLBACK;
SELECT FROM set_device(0, 64);
$counts
END
	my ($before, $after) = map { [ split /\|/ ] } (grep { /^\d+\|\d+$/ } @lines)[ 0, -1 ];
	my $reads = $after->[0] - $before->[0];

	return ($reads, ($after->[1] - $before->[1]) / $reads);
}

# Anything that reads one block at a time has a depth of exactly 1.
my $DEEP = 2;

# Later versions check foreign keys in batches, each of which is one index scan.
$deep{index}{'a foreign key'} = delete $deep{write}{'a foreign key'} unless SlowIO::is_version_18();

# They also mark pages all-visible as they read them, which an old snapshot prevents.
my $old = $node->background_psql('postgres', timeout => 10 * $PostgreSQL::Test::Utils::timeout_default);
$old->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$node->sql("UPDATE unvacuumed SET pad = 'x'");

foreach my $kind (sort keys %deep)
{
	foreach my $name (sort keys %{ $deep{$kind} })
	{
		my $sql = $deep{$kind}{$name};

		cmp_ok((measure("SET io_lookahead = off; $sql"))[1], '<', $DEEP, "$name: shallow without look-ahead");
		cmp_ok((measure("SET io_lookahead = '$kind'; $sql"))[1], '>=', $DEEP, "$name: deep with $kind");
	}
}
$old->quit;

$node->each_kind_of_io(
	sub {
		my ($io) = @_;

		# The test's device sleeps as a read completes, which with io_uring is in our own process.
		return if $io eq 'io_uring';
		cmp_ok((measure($_))[1], '>=', $DEEP, "$io: $_")
		  foreach ($deep{index}{'a range'}, $deep{index}{leaves}, $deep{join}{'a chain'}, $deep{write}{INSERT});
	});

cmp_ok((measure("SELECT set_results('EOPNOTSUPP'); $deep{join}{'a chain'}; SELECT set_results()"))[1],
	'>=', $DEEP, 'deep where probes are refused');
$node->restart;

cmp_ok((measure("DO \$\$ BEGIN FOR g IN 1..30 LOOP INSERT INTO word SELECT g, k, k, k, k FROM wide(g * 298 + 1) k; END LOOP; END \$\$"))[1],
	'>', 1.3, 'the leaves for one row are read together');

is((measure($_))[1], 1, "left alone: $_")
  foreach (
	'SELECT count(pad) FROM foreign_table WHERE n <= 50',
	"SELECT count(pad) FROM item WHERE box(p) && '(0,0),(6,6)'",
	"SET io_lookahead = 'join, write'; $deep{index}{'a range'}",
	"SET io_lookahead = 'index, write'; $deep{join}{'a chain'}",
	"SET io_lookahead = 'index, join'; $deep{write}{COPY}",
	"SET effective_io_concurrency = 0; $deep{index}{'a range'}");

cmp_ok((measure("SET effective_io_concurrency = 2; $deep{index}{'a range'}"))[1],
	'<=', 3, "a set concurrency is a ceiling, beside the statement's own read");

# The first run of a statement may also read catalogs.
sub reads { measure(@_); return (measure(@_))[0]; }

is(reads($_), reads("SET io_lookahead = off; $_"), "no extra read: $_")
  foreach (
	'SELECT pad FROM item WHERE n = 77',
	'SELECT pad FROM item WHERE n > 77 ORDER BY n LIMIT 1',
	'SELECT pad FROM item WHERE n > 77 ORDER BY n LIMIT 40',
	'SELECT pad FROM item WHERE n BETWEEN 70 AND 110',
	'SELECT p.pad FROM item i JOIN part p ON p.n = i.other ORDER BY i.n LIMIT 1',
	'SELECT octet_length(body) FROM doc',
	$deep{join}{'pruned partitions'});

# A scan that steps to the next leaf has no need of its parent, as we have.
cmp_ok((measure($deep{index}{'a list'}))[0], '<', 1.1 * (measure("SET io_lookahead = off; $deep{index}{'a list'}"))[0],
	'a list reads only the leaves that it needs');

# One row in ten reaches the subplan, by a test that look-ahead may not apply.
my $seldom = 'SELECT CASE WHEN n % 10 = 0 THEN (SELECT pad FROM part p WHERE p.n = i.other) END FROM item i WHERE n <= 600';
my $needed = (measure("SET io_lookahead = index; $seldom"))[0];
cmp_ok((measure($seldom))[0] - $needed, '<', 300, 'bad guesses are given up');

done_testing();
