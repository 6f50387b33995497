# Copyright (c) 2026, PostgreSQL Global Development Group

# A cluster with helpers for seeing which way its reads go, and how deep.

package RouteTest;

use strict;
use warnings FATAL => 'all';

use File::Basename;
use lib dirname(__FILE__) . '/../../test_slow_io/t';
use parent 'SlowIO';

use Config;
use File::Temp;
use PostgreSQL::Test::Utils;
use Test::More;

# Each route, with the shortcuts that send nearly all reads its way.
our %routes = (worker => 'off', cached => 'cached', hinted => 'hint');

sub extensions { return 'test_read_path'; }
sub counters { return 'read_counts(), device_counts()'; }

# Can the cluster's files be read with RWF_NOWAIT?  The server is not asked.
sub can_probe
{
	my ($self) = @_;
	my $directory = $self->data_dir;
	my %preadv2 = (x86_64 => 327, aarch64 => 286);
	my $number = $preadv2{ $Config{archname} =~ s/-.*//r };
	my $byte = ' ';
	my $iovec = pack('P Q', $byte, 1);

	return 0 if $^O ne 'linux' || !$number;
	open(my $file, '<', "$directory/PG_VERSION") or die $!;
	getc $file;
	my $result = syscall($number, fileno $file, $iovec, 1, 0, 0, 8);
	close $file;
	return $result == 1 && $self->sql('SELECT probes_compiled()') eq 't';
}

# Can its files be dropped from the page cache?  On a tmpfs they cannot.
sub can_go_cold
{
	my ($self) = @_;

	return $self->sql(<<'EOF') eq '0';
SELECT FROM drop_page_cache(pg_relation_filepath('t3'));
SELECT blocks_in_page_cache(pg_relation_filepath('t3'));
EOF
}

# Make a tablespace on another file system and return its directory, if there is one.
sub create_distant_tablespace
{
	my ($self, $name) = @_;

	return if !-w '/dev/shm' || (stat '/dev/shm')[0] == (stat $self->data_dir)[0];
	$self->{distant} = File::Temp->newdir(DIR => '/dev/shm');
	$self->sql("CREATE TABLESPACE $name LOCATION '$self->{distant}'");
	return "$self->{distant}";
}

1;
