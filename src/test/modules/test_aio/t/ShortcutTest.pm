# Copyright (c) 2026, PostgreSQL Global Development Group

# A cluster whose IO workers fail every read, so that a scan succeeds only if
# it takes a shortcut.

package ShortcutTest;

use strict;
use warnings FATAL => 'all';

use parent 'PostgreSQL::Test::Cluster';

use Config;
use Test::More;

# Can files in this directory be read with RWF_NOWAIT?
sub has_probes
{
	my ($directory) = @_;
	my %preadv2 = (x86_64 => 327, aarch64 => 286);
	my $number = $preadv2{ $Config{archname} =~ s/-.*//r };
	my $byte = ' ';
	my $iovec = pack('P Q', $byte, 1);

	return 0 if $^O ne 'linux' || !$number;
	open(my $file, '<', "$directory/PG_VERSION") or die $!;
	getc $file;
	my $result = syscall($number, fileno $file, $iovec, 1, 0, 0, 8);
	close $file;
	return $result == 1;
}

# The table has one row to a block, and is in the page cache.
sub launch
{
	my ($class) = @_;

	plan skip_all => 'Injection points not supported by this build'
	  if $ENV{enable_injection_points} ne 'yes';

	my $self = $class->new('shortcuts');

	$self->init;
	plan skip_all => 'probes are not known to work here'
	  unless has_probes($self->data_dir);
	$self->append_conf('postgresql.conf', <<'EOF');
io_method = worker
io_combine_limit = 1
autovacuum = off
shared_buffers = 16MB
shared_preload_libraries = test_aio
EOF
	$self->start;
	$self->safe_psql('postgres', <<'EOF');
CREATE EXTENSION test_aio;
CREATE TABLE t (n int PRIMARY KEY, pad char(900)) WITH (fillfactor = 10);
INSERT INTO t SELECT n, '' FROM generate_series(1, 40) n;
EOF
	return $self;
}

# Sum these rows with a bitmap scan.  Returns the sum, or the error.
sub sum_without_workers
{
	my ($self, $shortcuts, @rows) = @_;
	my $query = 'SELECT sum(n + length(pad)) FROM t WHERE n IN (' . join(',', @rows) . ')';

	$self->append_conf('postgresql.conf', "io_worker_shortcuts = '$shortcuts'");
	$self->restart;

	my (undef, $stdout, $stderr) = $self->psql('postgres', <<"EOF");
SET enable_seqscan = off; SET enable_indexscan = off;
$query \\gset
SELECT FROM generate_series(0, 39) b, invalidate_rel_block('t', b);
SELECT FROM inj_io_reopen_attach();
$query;
EOF
	return $stderr || $stdout;
}

1;
