# Copyright (c) 2026, PostgreSQL Global Development Group

# Run routes and the device model on simulated machines.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use Simulator;
use Test::More;

my $routed = 'shortcuts=1 look_ahead=0';
my $run;

# Name, machine, and the most depth that is of any use.
my @cases = (
	[ 'volume at its cap', 'latency_us=1000 channels=256 iops_cap=6000 streams=4', 80 ],
	[ '100 scans', 'cores=32 streams=100 latency_us=3000 channels=256', 2000 ],
	[ 'a million reads a second', 'cores=128 streams=64 latency_us=100 channels=100 seconds=0.5', 600 ],
);
foreach my $channels (2, 4, 8, 64)
{
	push @cases, map {
		[ "$channels channels of $_ us", "channels=$channels latency_us=$_", $channels < 64 ? 50 : 256 ]
	} (100, 1000, 8000);
}

foreach my $case (@cases)
{
	my ($name, $machine, $useful) = @$case;
	my $deepest = simulate("seconds=4 $machine shortcuts=1 look_ahead=256");

	$run = simulate("seconds=4 $machine $routed");
	cmp_ok($run->{reads_per_second} / $deepest->{reads_per_second},
		'>=', 0.95, "$name: close to the deepest look-ahead");
	cmp_ok($run->{device_depth}, '<=', $useful, "$name: no deeper than is useful");
	cmp_ok($run->{reads_per_second}, '>=', 950_000, "$name: gets there") if $name =~ /million/;
}

# These never stop gaining from depth, but gain less and less.
foreach my $machine ('latency_us=10000 channels=1 seek_share=0.7 noise=0.4 seconds=60',
	'latency_us=2000 channels=32 noise=1 seconds=4')
{
	cmp_ok(
		simulate("$machine $routed")->{reads_per_second} /
		  simulate("$machine shortcuts=1 look_ahead=16")->{reads_per_second},
		'>=', 1.1, "$machine: better than the default look-ahead");
}

cmp_ok(simulate("$routed channels=4 seconds=2 hide_latency=1")->{device_depth},
	'>', 200, 'only latency shows that a device is full');

$run = simulate("$routed channels=4 later_channels=64 change_at=2 measure_from=2 seconds=2.5");
cmp_ok($run->{reads_per_second}, '>=', 30_000, 'depth follows a device that gains room');
$run = simulate("$routed channels=64 later_channels=4 change_at=2 measure_from=2.5 seconds=3");
cmp_ok($run->{device_depth}, '<=', 50, 'and one that loses it');

# Five statements that would otherwise read one block at a time.
my @full = ('channels=2', 'channels=4 noise=0.5');
foreach my $machine (@full, 'channels=64', 'channels=256 scan_reads=100',
	'channels=2 later_channels=64 change_at=2 measure_from=2')
{
	my $scans = simulate("$routed streams=5 seconds=4 $machine");

	$run = simulate("$routed streams=5 statements=5 seconds=4 $machine");
	cmp_ok($run->{reads_per_second} / $scans->{reads_per_second}, '>=', 0.95, "$machine: statements get as much done as scans");
	next unless grep { $_ eq $machine } @full;
	cmp_ok($run->{device_depth}, '<', 5 * 3, "$machine: with a short queue");
	is($run->{final_device_reason}, 'device saturated', "$machine: and the reason is shown");
}

# Point reads beside scans, as a ratio to a fixed pool of 3 without routes.
sub beside_point_reads
{
	my ($machine, $ours) = @_;
	my $load = 'streams=2 point_readers=4 scan_reads=200 seconds=10';
	my $theirs = simulate("$load $machine min=3 max=3");

	$run = simulate("$load $machine $ours");
	return map { $run->{$_} / $theirs->{$_} } qw(point_reads_per_second reads_per_second);
}

# Machine, and the least that the point reads and the scans are to get.
foreach my $case (
	[ 'channels=4', 0.95, 0.95 ],
	[ 'channels=8', 0.9, 1.1 ],
	[ 'channels=64', 0.9, 8 ],
	[ 'channels=8 noise=1', 0.9, 0.85 ],
	[ 'channels=64 noise=1', 0.9, 2 ],
	[ 'channels=8 seconds=1', 0.9, 1 ],
	[ 'channels=4 late_point_readers=4 change_at=1 measure_from=1 seconds=3', 0.9, 0.95 ])
{
	my ($machine, $least_points, $least_scans) = @$case;

	foreach my $mode ($routed, 'look_ahead=0')
	{
		my ($points, $scans) = beside_point_reads($machine, $mode);

		cmp_ok($points, '>=', $least_points, "$machine $mode: point reads keep their share");
		cmp_ok($scans, '>=', $least_scans, "$machine $mode: scans get the rest");
	}
}
cmp_ok((beside_point_reads('channels=8', "$routed hide_latency=1"))[0],
	'<', 0.5, '... but not if latency is ignored');

# Large cached reads go to workers if, and only if, there are CPUs to spare.
my $cached = "$routed channels=0 read_cpu_us=160 consume_cpu_us=500 seconds=4";
foreach my $case ([ 2, 1 ], [ 4, 3 ], [ 16, 1 ], [ 16, 4 ], [ 16, 11 ], [ 128, 16 ])
{
	my ($cores, $streams) = @$case;

	$run = simulate("$cached cores=$cores streams=$streams");
	cmp_ok($run->{reads_per_second} / $streams * (160 + 500) / 1e6,
		'>=', 1.15, "$streams scans on $cores cores are faster than without workers");
}
foreach my $case ([ 2, 2 ], [ 2, 32 ], [ 16, 16 ], [ 16, 32 ], [ 128, 1000 ])
{
	my ($cores, $streams) = @$case;

	$run = simulate("$cached cores=$cores streams=$streams");
	cmp_ok($run->{local_share}, '>=', 0.7, "$streams scans on $cores cores mostly read for themselves");
}

done_testing();
