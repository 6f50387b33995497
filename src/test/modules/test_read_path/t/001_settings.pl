# Copyright (c) 2026, PostgreSQL Global Development Group

# io_worker_shortcuts, and what the routes find out about the system.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use File::Path qw(make_path);
use POSIX ();
use RouteTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = RouteTest->launch('settings', 'allow_in_place_tablespaces = on');

foreach my $value ('off', 'none', 'NONE', "''", 'cached, hint, yield, overtake, burst, dense')
{
	is($node->psql('postgres', "SET io_worker_shortcuts = $value"), 0, "$value is accepted");
}

foreach my $case (
	[ 'cached, teleport', qr/Unrecognized key word: "teleport"\.\nHINT: +Available values: cached, .*, none\./ ],
	[ 'cached, off', qr/Key word "off" cannot be combined with others/ ],
	[ 'cached cached', qr/List syntax is invalid/ ])
{
	my ($value, $error) = @$case;
	my (undef, undef, $stderr) = $node->psql('postgres', "SET io_worker_shortcuts = '$value'");

	like($stderr, $error, "'$value' is refused");
}

$node->sql('ALTER ROLE CURRENT_USER SET io_worker_shortcuts = off');
is($node->sql('SHOW io_worker_shortcuts'), 'off', 'a role can have its own value');
$node->sql('ALTER ROLE CURRENT_USER RESET io_worker_shortcuts');

# More tablespaces than there are rows of figures come and go.
my $turn = <<'EOF';
CREATE TABLESPACE brief LOCATION '';
CREATE TEMP TABLE t (n int) TABLESPACE brief;
INSERT INTO t SELECT generate_series(1, 30000);
SELECT FROM t WHERE n = 0;
SELECT has_own_figures(oid) FROM pg_tablespace WHERE spcname = 'brief';
DROP TABLE t;
DROP TABLESPACE brief;
EOF
is($node->sql("SET temp_buffers = 100;\n" . $turn x 70), join("\n", ('t') x 70),
	'a dropped tablespace leaves its row to another');

SKIP:
{
	skip 'needs Linux', 4 if $node->sql("SELECT idle_cpus('', '')") eq '';

	my ($own) = slurp_file('/proc/self/status') =~ /^Cpus_allowed_list:\s*(\d+)/m;

	# One of our CPUs and one that is not ours, in a group below a group.
	my $root_with = sub {
		my (%state) = @_;
		my $root = PostgreSQL::Test::Utils::tempdir();
		my $groups = "$root/sys/fs/cgroup";

		make_path("$root/proc/self", "$groups/outer/inner");
		append_to_file("$root/proc/stat", <<"EOF");
cpu  1 1 1 @{[ $state{idle} + $state{other} ]} 0 0 0 0 0 0
cpu$own 1 1 1 $state{idle} 0 0 0 0 0 0
cpu1023 1 1 1 $state{other} 0 0 0 0 0 0
intr 1
EOF
		append_to_file("$root/proc/self/cgroup", "1:cpu:/\n0::/outer/inner\n");
		foreach my $group ('outer', 'outer/inner')
		{
			append_to_file("$groups/$group/cpu.max", ($state{$group} // 'max') . " 100000\n");
			append_to_file("$groups/$group/cpu.stat", "usage_usec $state{used}\n");
		}
		return $root;
	};
	my $idle_cpus = sub {
		my (%state) = @_;
		my $before = $root_with->(%state, idle => 0, other => 0, used => 0);
		my $after = $root_with->(used => 0, other => 0, %state);

		return $node->sql("SELECT idle_cpus('$before', '$after')");
	};
	my $second = POSIX::sysconf(POSIX::_SC_CLK_TCK());

	is($idle_cpus->(idle => $second), 1, 'an idle CPU of ours counts');
	is($idle_cpus->(idle => 0, other => $second), 0, 'one of the host alone does not');
	is($idle_cpus->(idle => $second, 'outer/inner' => 200000, used => 1500000),
		0.5, 'nor more than the quota leaves');
	is($idle_cpus->(idle => $second, outer => 100000, 'outer/inner' => 200000, used => 1000000),
		0, "or than an outer group's does");
}

$node->stop;
done_testing();
