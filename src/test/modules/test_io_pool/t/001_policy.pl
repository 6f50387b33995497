# Copyright (c) 2026, PostgreSQL Global Development Group

# Run the sizing policy on simulated machines.  Everything here is seeded, and
# "time" is the simulator's, so the speed of the real machine does not matter.

use strict;
use warnings FATAL => 'all';

use List::Util qw(max);
use PostgreSQL::Test::Utils;
use Test::More;

sub simulate
{
	my ($stdout, $stderr) = run_command([ 'io_pool_sim', split(' ', "@_") ]);

	die "io_pool_sim failed: $stderr" if $stderr ne '' || $stdout eq '';
	return { map { split /=/ } split(/\r?\n/, $stdout) };
}

sub best_fixed_throughput
{
	my ($machine, $seconds) = @_;

	# A fixed pool has nothing to learn, so a shorter run will do.
	return max map {
		simulate(
			$machine, "min=$_ max=$_",
			'seconds=' . $seconds / 4,
			'measure_from=' . $seconds / 20)->{reads_per_second}
	} (2, 4, 8, 16, 32);
}

my $nvme = 'latency_us=200 channels=64';
my $cloud = 'latency_us=1000 channels=256';
my $disk = 'latency_us=10000 channels=1 seek_share=0.7 noise=0.4';
my $cached = 'channels=0 read_cpu_us=160 consume_cpu_us=500';
my $narrow = 'cores=2 streams=4 latency_us=1000 channels=4';

# Name, machine, length of the run, and the most workers that are of any use.
my @cases = (
	[ 'NVMe, one stream', "$nvme cores=8", 6, 20 ],
	[ 'NVMe, 2 cores', "$nvme cores=2 streams=4 consume_cpu_us=50", 8, 16 ],
	[ 'NVMe, 32 streams', "$nvme cores=128 streams=32 latency_us=500", 6, 32 ],
	[ 'NVMe, 1000 streams', "$nvme cores=128 streams=1000 latency_us=500", 4, 8 ],
	[ 'cloud volume at its cap', "$cloud streams=4 iops_cap=6000", 40, 16 ],
	[ 'cloud volume, one stream', "$cloud cores=2 iops_cap=16000", 20, 20 ],
	[ 'cloud volume, 100 streams', "$cloud cores=32 streams=100 latency_us=3000 iops_cap=64000", 10, 32 ],
	[ 'spinning disk, one stream', "$disk cores=4", 600, 20 ],
	[ 'spinning disk, four streams', "$disk cores=4 streams=4", 600, 32 ],
	[ 'four channels', $narrow, 60, 8 ],
	[ 'four erratic channels', "$narrow noise=1", 60, 8 ],
	[ 'cached, 2 cores', "$cached cores=2 streams=32", 60, 4 ],
	[ 'cached, 16 cores', "$cached cores=16 streams=32", 10, 4 ],
	[ 'cached, 128 cores', "$cached cores=128 streams=16", 10, 16 ],
);

foreach my $case (@cases)
{
	my ($name, $machine, $seconds, $useful) = @$case;
	my $best = best_fixed_throughput($machine, $seconds);

	foreach my $seed (1 .. 2)
	{
		my $run = simulate($machine, "seed=$seed seconds=$seconds",
			'measure_from=' . $seconds / 3);

		cmp_ok($run->{reads_per_second} / $best,
			'>=', 0.95, "$name, seed $seed: close to the best fixed size");
		cmp_ok($run->{usual_target}, '<=', $useful,
			"$name, seed $seed: no larger than is useful");
		cmp_ok($run->{share_in_trials},
			'<=', 0.3, "$name, seed $seed: converges");
		cmp_ok($run->{resizes}, '<=', 2,
			"$name, seed $seed: does not oscillate");
	}
}

my $run;

$run = simulate("$narrow seconds=10");
is($run->{usual_reason}, 'device saturated', 'a full device is named');
$run = simulate("$cached cores=2 streams=32 seconds=10");
is($run->{usual_reason}, 'CPU saturated', 'full CPUs are named');
$run = simulate("$cached cores=2 streams=32 seconds=60 hide_cpu=1");
cmp_ok($run->{usual_target}, '<=', 4,
	'full CPUs are found by trial where the kernel does not report waits');

$run = simulate("$narrow seconds=200 measure_from=100");
cmp_ok($run->{trials}, '<=', 8, 'failed trials become rare');

# Large cached reads go to workers if, and only if, there are CPUs to spare.
foreach my $case ([ 2, 1 ], [ 4, 3 ], [ 16, 1 ], [ 16, 4 ], [ 16, 11 ], [ 128, 16 ])
{
	my ($cores, $streams) = @$case;

	$run = simulate("$cached shortcuts=1 cores=$cores streams=$streams seconds=4");
	cmp_ok($run->{reads_per_second} / $streams * (160 + 500) / 1e6,
		'>=', 1.15, "$streams scans on $cores cores are faster than without workers");
}
foreach my $case ([ 2, 2 ], [ 2, 32 ], [ 16, 16 ], [ 16, 32 ], [ 128, 1000 ])
{
	my ($cores, $streams) = @$case;

	$run = simulate("$cached shortcuts=1 cores=$cores streams=$streams seconds=4");
	cmp_ok($run->{local_share}, '>=', 0.7,
		"$streams scans on $cores cores mostly read for themselves");
}

# Queue depth decides: without it, nothing ever calls for growth.
my $starved = "$cloud seconds=1 measure_from=0.2";
cmp_ok(simulate($starved)->{usual_target}, '>=', 16, 'a backlog brings workers');
is(simulate("$starved hide_depth=1")->{peak_target},
	2, '... but not if queue depth is ignored');

# Completion latency decides.  Here the scans gain from every added worker,
# and only latency shows that they take it from the point reads.
my $shared = 'streams=2 point_readers=4 channels=8 seconds=30 measure_from=10';
my $undisturbed = simulate("$shared min=2 max=2")->{point_reads_per_second};
cmp_ok(simulate($shared)->{point_reads_per_second} / $undisturbed,
	'>=', 0.85, 'point reads keep their share of a full device');
cmp_ok(
	simulate("$shared hide_latency=1")->{point_reads_per_second} / $undisturbed,
	'<', 0.5, '... but not if completion latency is ignored');

# It makes no difference that the scans came first, whether the pool is still
# growing, has just settled, or has long stopped questioning its size.
foreach my $second (0.03, 0.1, 1, 40)
{
	$run = simulate("$shared late_point_readers=4 change_at=$second",
		'measure_from=' . ($second + 0.5),
		'seconds=' . ($second + 2));
	cmp_ok($run->{point_reads_per_second} / $undisturbed,
		'>=', 0.9, "point reads that begin after $second s soon get their share");
}

# Here 16 workers harm them, and 8 cost the scans too much.
my $between = 'streams=2 point_readers=4 channels=18 measure_from=2 seconds=4';
cmp_ok(
	simulate("$between late_point_readers=4 change_at=1")->{point_reads_per_second} /
	  simulate("$between min=2 max=2")->{point_reads_per_second},
	'>=', 0.95, 'a size in between is tried if half is too few');

# Here the step from 4 to 8 pays as a whole, but its last workers do not.
my $nearly = 'streams=2 point_readers=2 channels=9 seconds=2';
cmp_ok(
	simulate($nearly)->{point_reads_per_second} /
	  simulate("$nearly min=2 max=2")->{point_reads_per_second},
	'>=', 0.93, 'a long step does not hide the harm of its last workers');

# The device gets faster during the first step, which is not that step's doing.
$run = simulate('streams=2 point_readers=4 channels=4 latency_us=4000',
	'later_latency_us=1000 change_at=0.04 seconds=1');
is($run->{peak_target}, 4, 'a step gets no credit for a gain that point reads share');

# Where they do the point reads no harm, the scans keep their workers.
$run = simulate("$cloud streams=4 point_readers=4 late_point_readers=4 change_at=1 measure_from=1 seconds=2");
is("$run->{usual_target} $run->{resizes} $run->{trials}",
	'32 0 1', 'point reads on a device with room cost one trial');

# Likewise, only latency shows that a limit learned long ago no longer holds.
my $slowed = 'cores=16 streams=4 channels=4 latency_us=500 '
  . 'later_latency_us=4000 later_channels=64';
my $halfway = "$slowed change_at=20 measure_from=20 seconds=30";
my $best = best_fixed_throughput("$slowed change_at=0", 10);
cmp_ok(simulate($halfway)->{reads_per_second} / $best,
	'>=', 0.95, 'the pool follows a device that slows down');
cmp_ok(simulate("$halfway hide_latency=1")->{reads_per_second} / $best,
	'<', 0.5, '... but not if completion latency is ignored');

# A limit that a lighter load ran into does not hold back a heavier one.
$run = simulate("$cached cores=128 streams=64 late_streams=48 change_at=26 measure_from=26 seconds=26.5");
cmp_ok($run->{usual_target}, '>=', 16, 'the pool follows a load that grows');

# No trial could show what a 32nd worker adds to 31.
$run = simulate("$cloud streams=4 noise=0 min=31 seconds=4 measure_from=1");
is("$run->{usual_target}, $run->{usual_reason}",
	'32, at the maximum', 'a starved pool does not stop just short of the maximum');

$run = simulate("$cloud streams=4 later_channels=4 change_at=5 seconds=40 measure_from=30");
cmp_ok($run->{usual_target}, '<=', 8, 'workers that stop helping are given up');

$run = simulate("$cloud streams=4 trickle_from=2 idle_timeout_ms=5000 seconds=20");
is($run->{peak_target}, 32, 'a heavy load fills the pool');
is($run->{final_workers}, 2, 'a trickle of reads keeps no surplus worker');
cmp_ok($run->{last_exit_second}, '>=', 7, 'they stay for the idle timeout');
cmp_ok($run->{last_exit_second}, '<=', 8, 'and go within a second of it');

is(simulate("$cloud streams=4 launch_interval_ms=1000 seconds=1.9")->{peak_target},
	8, 'growth steps keep the launch interval');

is_deeply(
	simulate("$narrow noise=1 seed=7"),
	simulate("$narrow noise=1 seed=7"),
	'a seed replays a run');

foreach my $seed (1 .. 3)
{
	# That is every reason but "idle", which is not the policy's to give.
	command_like([ 'io_policy_fuzz', $seed ],
		qr/^9$/, "arbitrary samples, seed $seed");
}

done_testing();
