# Copyright (c) 2026, PostgreSQL Global Development Group

# Writes leave the same rows, WAL, indexes and errors with look-ahead forced.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use LookaheadTest;
use Test::More;

my $node = LookaheadTest->launch('node', "shared_buffers = 8MB\nmax_connections = 5\nfsync = off\ncheckpoint_timeout = 1h");

$node->sql('CREATE DATABASE model');
$node->safe_psql('model', <<'END');
CREATE EXTENSION amcheck;
CREATE FUNCTION say(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql
AS $$ BEGIN IF n > 9000 THEN RAISE NOTICE 'evaluated %', n; END IF; RETURN n; END $$;
CREATE TABLE parent (id bigint PRIMARY KEY);
INSERT INTO parent SELECT generate_series(1, 3000);
CREATE TABLE t (id int PRIMARY KEY, gone int, u text UNIQUE, d int UNIQUE DEFERRABLE INITIALLY DEFERRED,
	parent int REFERENCES parent ON DELETE CASCADE ON UPDATE CASCADE, tags int[], body text,
	twice int GENERATED ALWAYS AS (id * 2) STORED, serial serial);
ALTER TABLE t DROP COLUMN gone, ALTER body SET STORAGE EXTERNAL;
CREATE VIEW made AS SELECT g AS id, md5(g::text) AS u, g AS d, 1 + g * 7 % 3000 AS parent, ARRAY[g, g % 7] AS tags,
	repeat('b', (g % 20 = 0)::int * 3000) AS body FROM generate_series(1, 12000) g;
INSERT INTO t SELECT * FROM made WHERE id <= 5000;
CREATE INDEX ON t (parent DESC, u);
CREATE INDEX ON t (twice);
CREATE INDEX ON t (md5(u)) WHERE parent > 100;
CREATE INDEX ON t (say(id));
CREATE INDEX ON t (u) WHERE say(id) % 2 = 0;
CREATE INDEX ON t ((100 / (id - 8800)));
CREATE INDEX t_tags ON t USING gin (tags);

CREATE TABLE plain AS SELECT id, u, d FROM t;
CREATE UNIQUE INDEX ON plain (id);
CREATE UNIQUE INDEX ON plain (u);
CREATE TABLE changed (LIKE plain INCLUDING INDEXES);
CREATE FUNCTION change() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN NEW.u := md5(NEW.u); RETURN CASE WHEN NEW.id % 5 > 0 THEN NEW END; END $$;
CREATE TRIGGER change BEFORE INSERT OR UPDATE ON changed FOR EACH ROW EXECUTE FUNCTION change();

CREATE TABLE split (id int, u text, d int, PRIMARY KEY (id)) PARTITION BY RANGE (id);
CREATE TABLE split1 PARTITION OF split FOR VALUES FROM (MINVALUE) TO (2000);
CREATE TABLE split2 (d int, u text, id int NOT NULL);
ALTER TABLE split ATTACH PARTITION split2 DEFAULT;
CREATE INDEX ON split (u);

CREATE FUNCTION loud_hash(n int, seed bigint) RETURNS bigint IMMUTABLE STRICT LANGUAGE plpgsql
AS $$ BEGIN IF n % 10 = 0 THEN RAISE NOTICE 'hashed %', n; END IF; RETURN n; END $$;
CREATE OPERATOR CLASS loud_ops FOR TYPE int USING hash AS OPERATOR 1 =, FUNCTION 2 loud_hash(int, bigint);
CREATE TABLE loud (n int PRIMARY KEY) PARTITION BY HASH (n loud_ops);
CREATE TABLE loud0 PARTITION OF loud FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE loud1 PARTITION OF loud FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE FUNCTION loud_hash(m money, seed bigint) RETURNS bigint IMMUTABLE STRICT RETURN loud_hash(m::numeric::int, seed);
CREATE FUNCTION plain_hash(m money) RETURNS int IMMUTABLE STRICT RETURN m::numeric::int;
CREATE OPERATOR CLASS loud_money_ops DEFAULT FOR TYPE money USING hash
AS OPERATOR 1 =, FUNCTION 1 plain_hash(money), FUNCTION 2 loud_hash(money, bigint);
CREATE TABLE loud_array (n int, prices money[]) PARTITION BY HASH (prices);
CREATE TABLE loud_array0 PARTITION OF loud_array FOR VALUES WITH (MODULUS 1, REMAINDER 0);
CREATE INDEX ON loud_array (n);

CREATE TABLE head AS SELECT id FROM parent;
ALTER TABLE head ADD PRIMARY KEY (id);
CREATE TABLE tail (id int PRIMARY KEY REFERENCES head ON DELETE CASCADE) PARTITION BY RANGE (id);
CREATE TABLE tail1 PARTITION OF tail FOR VALUES FROM (MINVALUE) TO (50);
CREATE TABLE tail2 PARTITION OF tail DEFAULT;
INSERT INTO tail TABLE head;
CREATE FUNCTION run(command text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE command; EXCEPTION WHEN sqlstate 'P0001' THEN END $$;
CREATE FUNCTION rebuild() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM run(TG_ARGV[0]); RETURN NULL; END $$;
CREATE TRIGGER z1 AFTER DELETE ON head FOR EACH ROW WHEN (OLD.id = 60) EXECUTE FUNCTION rebuild('REINDEX INDEX tail1_pkey');
CREATE TRIGGER z2 AFTER DELETE ON head EXECUTE FUNCTION rebuild('TRUNCATE tail');
VACUUM (FREEZE, ANALYZE);
END

sub copy_in
{
	my ($table, @ids) = @_;

	return "COPY $table (id, u, d) FROM STDIN;\n" . join('', map { "$_\tu$_\t$_\n" } @ids) . "\\.\n";
}

my $explain = 'EXPLAIN (ANALYZE, WAL, COSTS OFF, TIMING OFF, BUFFERS OFF, SUMMARY OFF)';
my $some = 'SELECT id, u, d FROM made WHERE';
my @steps = (
	"$explain INSERT INTO t SELECT * FROM made WHERE id BETWEEN 5001 AND 5600;",
	"$explain INSERT INTO plain $some id BETWEEN 5001 AND 5600;",
	"$explain INSERT INTO changed $some id <= 900;",
	"$explain INSERT INTO split $some id <= 4000 ORDER BY u;",
	"$explain INSERT INTO t (id, u) VALUES " . join(',', map { "($_, 'v$_')" } 6001 .. 6100) . ';',
	"$explain INSERT INTO plain SELECT * FROM unnest('{7001,7002,7003,7004}'::int[], '{a,b,c,NULL}'::text[]);",
	"$explain INSERT INTO plain $some id BETWEEN 5400 AND 5900 ON CONFLICT (id) DO UPDATE SET u = plain.u || 'x';",
	"$explain INSERT INTO split $some id % 9 = 0 ON CONFLICT DO NOTHING;",
	"$explain UPDATE t SET u = md5(u) WHERE id <= 400;",
	"$explain UPDATE t SET d = -d WHERE id % 13 = 0;",
	"$explain UPDATE changed SET d = 1 WHERE id < 500;",
	"$explain UPDATE split SET id = -id, u = 'moved' WHERE id BETWEEN 1900 AND 2200;",
	"$explain UPDATE plain p SET u = m.u || 'y' FROM made m WHERE p.id = m.parent AND m.id <= 300;",
	"$explain MERGE INTO plain p USING ($some id BETWEEN 5800 AND 6200) m ON p.id = m.id"
	  . " WHEN MATCHED THEN UPDATE SET u = m.u || 'z' WHEN NOT MATCHED THEN INSERT VALUES (m.id, m.u, m.d);",
	"$explain DELETE FROM t WHERE id % 20 = 0 AND id > 3000;",
	'DELETE FROM parent WHERE id <= 100;',
	'UPDATE parent SET id = -id WHERE id BETWEEN 200 AND 300;',
	"SELECT gin_clean_pending_list('t_tags');",
	copy_in('plain', 8001 .. 9500),
	copy_in('t', 7001 .. 7300),
	copy_in('split', map { (20000 + $_, -20000 - $_) } 1 .. 700),

	# A user's expressions are evaluated once each, and in their turn.
	'INSERT INTO t (id, u) SELECT id, u FROM made WHERE id BETWEEN 8990 AND 9010;',
	'INSERT INTO plain SELECT say(id), say(-id)::text FROM made WHERE id BETWEEN 9990 AND 10010;',
	'INSERT INTO loud SELECT generate_series(1, 30);',
	'INSERT INTO loud_array SELECT g, ARRAY[g::money] FROM generate_series(1, 30) g ORDER BY -g;',

	# What look-ahead has opened does not count as in use.
	'BEGIN; DELETE FROM head WHERE id < 40; ROLLBACK; DELETE FROM head WHERE id < 100;',
	"SELECT count(md5(body)), count(CASE WHEN id = 900 THEN run('REINDEX TABLE ' || (SELECT reltoastrelid::regclass"
	  . " FROM pg_class WHERE relname = 't')) END) FROM t WHERE id < 2000;",

	# These fail.
	copy_in('plain', 11001 .. 11300, 11100, 11301 .. 11400),
	"INSERT INTO plain $some id BETWEEN 7900 AND 8100;",
	'INSERT INTO plain SELECT g + 0 / (8003 - g) FROM generate_series(7900, 8100) g;',
	'INSERT INTO t SELECT * FROM made WHERE id BETWEEN 8700 AND 8900;',
	'INSERT INTO t (id, parent) SELECT g, g - 5600 FROM generate_series(8000, 8700) g;',
	'BEGIN; INSERT INTO t (id, d) SELECT -g, 9 + g % 700 FROM generate_series(8000, 8300) g; SELECT 1; COMMIT;',

	(map { "SELECT count(*), sum(hashtext(r::text)) FROM $_ r;" } qw(t plain changed split parent)),
	'SET client_min_messages = warning; SELECT count(bt_index_parent_check(indexrelid, true)) FROM pg_index JOIN pg_class c'
	  . " ON c.oid = indexrelid WHERE c.oid >= 16384 AND relkind = 'i' AND relam = 403; SELECT gin_index_check('t_tags');");
my $script = $LookaheadTest::loops . join('', map { "\\echo -- step $_\n$steps[$_]\n" } 0 .. $#steps);

sub on_copy
{
	my ($setting) = @_;

	$node->sql('DROP DATABASE IF EXISTS copy; CREATE DATABASE copy TEMPLATE model STRATEGY file_copy');
	return $node->transcript($setting . $script, 'copy') =~ s/ buffers full=\d+//gr;
}

my $expected = on_copy($LookaheadTest::off);

is(scalar(() = $expected =~ /ERROR/g), 6, 'six steps fail')
  or diag $expected =~ /(ERROR.*\n)/g;
like($expected, qr/$_/, "the transcript has $_")
  foreach ('WAL: records', 'COPY plain, line 301', 'Key \(id\)=\(8001\) already', 'evaluated 9010', 'violates foreign key');

$node->each_kind_of_io(sub { $node->same_transcripts(on_copy($LookaheadTest::forced), $expected, $_[0]); });

# While a COPY waits for its client, an index can be built and another dropped.
my $copier = $node->background_psql('copy');
my $builder = $node->background_psql('copy');
my $rows = sub { return join '', map { "$_\tw$_\t$_\n" } @_; };

$copier->query_until(qr/started/, "$LookaheadTest::forced\\echo started\nCOPY plain FROM STDIN;\n" . $rows->(30001 .. 33500));
$node->poll_query_until('copy', 'SELECT sum(tuples_processed) > 1000 FROM pg_stat_progress_copy') or die 'COPY did not begin';
$builder->query_until(qr/started/, "\\echo started\nCREATE INDEX CONCURRENTLY plain_d ON plain (d);\nDROP INDEX CONCURRENTLY plain_u_idx;\n");
$node->poll_query_until('copy', "SELECT count(*) > 0 FROM pg_class WHERE relname = 'plain_d'") or die 'the build did not begin';

$node->safe_psql('copy', "$LookaheadTest::forced INSERT INTO plain SELECT g, 'n' || g, g FROM generate_series(40001, 40500) g");
$copier->query_safe($rows->(33501 .. 34000) . "\\.\nINSERT INTO plain SELECT g, 'n' || g, g FROM generate_series(41001, 45000) g");
$builder->query_safe('SELECT 1');
$_->quit foreach ($copier, $builder);

is($node->safe_psql('copy', "SELECT count(*), bt_index_check('plain_d', true) FROM plain WHERE d > 30000"),
	'8500|', 'all rows are in an index that was built meanwhile');

done_testing();
