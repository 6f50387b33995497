/*-------------------------------------------------------------------------
 *
 * worker_trial.c
 *	  AIO - finding out which of two pool sizes is better
 *
 * A trial runs the challenger (C) and the incumbent (I) for one stint each in
 * every round.  The order alternates, so that a drifting load favors neither,
 * and each round is twice as long as the last, so that a plain difference is
 * settled early and only a small one takes long:
 *
 *     size    C I I-- C-- C------ I------
 *     round   0   1       2
 *
 * The burden of proof is always on the larger size.  Noise can then make the
 * pool a little too large for a while, but cannot ratchet it upwards.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/storage/aio/worker_trial.c
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include <math.h>

#include "storage/io_worker_policy.h"

/*
 * Gains are natural logarithms of ratios, so 0.04 is about 4%.
 *
 * We aim to be within 5% of the best size, so growth is worth having from
 * just under that.  Workers are given up only if they bring half as much; the
 * gap keeps the pool from flipping between two sizes.
 */
#define GAIN_TO_GROW 0.04
#define GAIN_TO_STAY (GAIN_TO_GROW / 2)

/*
 * When the CPUs are full, more workers get a larger share of them at the
 * expense of work that we cannot see, and the scheduler makes throughput
 * erratic.  Ask for this many times the gain.
 */
#define CPU_STARVED_FACTOR 5

/*
 * A first-round stint.  Counting n independent completions has a relative
 * error of 1/sqrt(n), here 9%, which shows a halved or doubled throughput at
 * once; all rounds together bring it below GAIN_TO_GROW.  Fast devices need a
 * floor on time as well, to span many of the scheduler's time slices.
 */
#define STINT_READS 128
#define STINT_US 50000
#define ROUNDS 3

/* Completions closer together than this share their luck with the scheduler. */
#define INDEPENDENT_US 1000

/* A glimpse has two reads a worker, and enough to have a meaningful mean. */
#define GLIMPSE_READS 8

/*
 * Someone waits out every synchronous read, whereas scans have look-ahead to
 * cushion them.  So slowing the former by 10% has to speed the latter by nearly
 * half, GAIN_TO_GROW included.
 */
#define SYNC_WEIGHT 3

/*
 * Harm comes as the device fills, and so mostly from the last workers of a step,
 * while the gain comes from the first.  If it rises evenly, the last does twice
 * the mean.  A step that cannot bear that is better taken in smaller ones.
 */
#define LONG_STEP_FACTOR 2

/* With fewer synchronous reads than this, their mean latency is mostly noise. */
#define MIN_SYNC_READS 16

void
pgaio_usage_add(PgAioUsage *sum, const PgAioUsage *usage)
{
	sum->elapsed_us += usage->elapsed_us;
	sum->idle_us += usage->idle_us;
	sum->busy_us += usage->busy_us;
	sum->backlog_us += usage->backlog_us;
	sum->cpu_wait_us += usage->cpu_wait_us;
	sum->reads += usage->reads;
	sum->service_us += usage->service_us;
	sum->overflow_us += usage->overflow_us;
	sum->sync_reads += usage->sync_reads;
	sum->sync_us += usage->sync_us;
}

/* Was someone in a synchronous read for enough of the time to sway a trial? */
bool
pgaio_usage_has_sync_readers(const PgAioUsage *usage)
{
	return SYNC_WEIGHT * usage->sync_us >= usage->elapsed_us;
}

/* Is this enough to tell a large effect from none? */
bool
pgaio_usage_is_glimpse(const PgAioUsage *usage, int workers)
{
	if (pgaio_usage_has_sync_readers(usage) && usage->sync_reads < MIN_SYNC_READS)
		return pgaio_usage_is_stint(usage, 0);

	return usage->reads >= Max(GLIMPSE_READS, 2 * workers) &&
		usage->elapsed_us >= INDEPENDENT_US;
}

/* Is this enough for one side of the given round? */
bool
pgaio_usage_is_stint(const PgAioUsage *usage, int round)
{
	return usage->reads >= (STINT_READS << round) &&
		usage->elapsed_us >= (STINT_US << round);
}

/* Did the workers wait for a CPU more than they did anything else? */
bool
pgaio_usage_is_cpu_starved(const PgAioUsage *usage)
{
	return usage->cpu_wait_us > usage->busy_us / 2;
}

/* Mean service time.  Never zero, even with a coarse clock. */
double
pgaio_usage_service_us(const PgAioUsage *usage)
{
	return Max(usage->service_us, 1) / Max(usage->reads, 1);
}

static double
throughput(const PgAioUsage *usage)
{
	return Max(usage->reads, 1) / Max(usage->elapsed_us, 1);
}

/* How many reads could be served at once, by workers or their submitters? */
static double
servers(const PgAioUsage *usage, int workers)
{
	return workers + usage->overflow_us / Max(usage->elapsed_us, 1);
}

static double
sync_latency_us(const PgAioUsage *usage)
{
	return Max(usage->sync_us, 1) / Max(usage->sync_reads, 1);
}

/*
 * What the larger size costs those who read synchronously, in proportion.  It
 * counts in full if there is always someone doing so.  Latency is used rather
 * than throughput, because their demand is not ours to measure.
 */
static double
harm_to_others(const PgAioUsage *small, const PgAioUsage *large)
{
	double		readers;
	double		slowdown;

	if (Min(small->sync_reads, large->sync_reads) < MIN_SYNC_READS)
		return 0;

	readers = (small->sync_us + large->sync_us) /
		Max(small->elapsed_us + large->elapsed_us, 1);

	slowdown = sync_latency_us(large) / sync_latency_us(small);

	/* More workers cannot speed them up, so that would be noise. */
	return SYNC_WEIGHT * Min(readers, 1) * log(Max(slowdown, 1));
}

/*
 * What the larger size gains for the pool's own reads.
 *
 * Throughput also moves when queries come and go.  But if service time rose
 * in step with the number of servers, the device did no more than before, and
 * whatever throughput we gained was not the new workers' doing.
 */
static double
gain(const PgAioUsage *small, int small_size,
	 const PgAioUsage *large, int large_size)
{
	double		observed = throughput(large) / throughput(small);
	double		possible;

	possible = servers(large, large_size) / servers(small, small_size) *
		pgaio_usage_service_us(small) / pgaio_usage_service_us(large);

	return log(Min(observed, possible));
}

/* What the larger size is worth, all told. */
static double
worth(const PgAioUsage *small, int small_size,
	  const PgAioUsage *large, int large_size)
{
	return gain(small, small_size, large, large_size) -
		(large_size > small_size + 1 ? LONG_STEP_FACTOR : 1) * harm_to_others(small, large);
}

/* Two standard errors of a gain, if completions arrive at random. */
static double
margin(const PgAioUsage *a, const PgAioUsage *b)
{
	return 2 * sqrt(1 / Min(a->reads, a->elapsed_us / INDEPENDENT_US) +
					1 / Min(b->reads, b->elapsed_us / INDEPENDENT_US));
}

/*
 * Is the device so far from full that a glimpse will do?  That is so when the
 * challenger gets at least half of the most that it could.  This lets the pool
 * double every few service times when a load arrives.
 */
static bool
wins_at_a_glimpse(const PgAioTrial *trial, const PgAioUsage *window)
{
	const PgAioUsage *baseline = &trial->baseline;

	/*
	 * If synchronous reads got faster by more than noise, something else held
	 * the baseline back, such as the hints of scans that have just yielded.
	 */
	if (pgaio_usage_has_sync_readers(baseline) && pgaio_usage_has_sync_readers(window) &&
		sync_latency_us(window) < (1 - 1 / sqrt(MIN_SYNC_READS)) * sync_latency_us(baseline))
		return false;

	return pgaio_usage_is_glimpse(window, trial->challenger) &&
		!pgaio_usage_is_cpu_starved(baseline) &&
		!pgaio_usage_is_cpu_starved(window) &&
		gain(baseline, trial->incumbent, window, trial->challenger) -
		harm_to_others(baseline, window) >
		Max(GAIN_TO_GROW, log(servers(window, trial->challenger) /
							  servers(baseline, trial->incumbent)) / 2);
}

/* The verdict at the end of a round, on all the rounds so far. */
static PgAioTrialResult
judge_rounds(const PgAioTrial *trial)
{
	const PgAioUsage *incumbent = &trial->incumbent_usage;
	const PgAioUsage *challenger = &trial->challenger_usage;
	bool		last = trial->stints == 2 * ROUNDS;
	bool		starved = pgaio_usage_is_cpu_starved(incumbent) ||
		pgaio_usage_is_cpu_starved(challenger);
	int			factor = starved ? CPU_STARVED_FACTOR : 1;
	double		doubt = last ? 0 : margin(incumbent, challenger);
	double		surplus;

	if (trial->challenger > trial->incumbent)
	{
		surplus = worth(incumbent, trial->incumbent, challenger, trial->challenger) -
			factor * GAIN_TO_GROW;

		/* A real gain that harm all but cancels is worth a longer look. */
		if (surplus <= (pgaio_trial_did_harm(trial) ? -doubt / 4 : 0))
			return PGAIO_TRIAL_LOST;
		if (last || (!starved && surplus > (trial->eager ? doubt / 4 : doubt)))
			return PGAIO_TRIAL_WON;
	}
	else
	{
		surplus = worth(challenger, trial->challenger, incumbent, trial->incumbent) -
			factor * GAIN_TO_STAY;

		if (surplus > doubt)
			return PGAIO_TRIAL_LOST;
		if (surplus <= -doubt || last)
			return PGAIO_TRIAL_WON;
	}

	return PGAIO_TRIAL_NEXT_STINT;
}

/* Which size has its turn? */
int
pgaio_trial_size(const PgAioTrial *trial)
{
	return (trial->stints + 1) / 2 % 2 == 0 ? trial->challenger : trial->incumbent;
}

/*
 * Consider what the current stint has measured so far.  On
 * PGAIO_TRIAL_NEXT_STINT the caller starts a new window, at pgaio_trial_size().
 */
PgAioTrialResult
pgaio_trial_judge(PgAioTrial *trial, const PgAioUsage *window)
{
	if (trial->eager && trial->stints == 0 && wins_at_a_glimpse(trial, window))
	{
		trial->challenger_usage = *window;
		return PGAIO_TRIAL_WON;
	}

	if (!pgaio_usage_is_stint(window, trial->stints / 2))
		return PGAIO_TRIAL_MEASURING;

	pgaio_usage_add(pgaio_trial_size(trial) == trial->challenger ?
					&trial->challenger_usage : &trial->incumbent_usage,
					window);

	return ++trial->stints % 2 == 0 ? judge_rounds(trial) : PGAIO_TRIAL_NEXT_STINT;
}

/* Was a finished trial's larger size faster, but at too great a cost to others? */
bool
pgaio_trial_did_harm(const PgAioTrial *trial)
{
	bool		growing = trial->challenger > trial->incumbent;
	const PgAioUsage *small = growing ? &trial->incumbent_usage : &trial->challenger_usage;
	const PgAioUsage *large = growing ? &trial->challenger_usage : &trial->incumbent_usage;

	return log(throughput(large) / throughput(small)) > 2 * GAIN_TO_GROW &&
		harm_to_others(small, large) > GAIN_TO_GROW;
}

/* How much time would have been saved at the other throughput? */
double
pgaio_usage_lost_us(const PgAioUsage *usage, const PgAioUsage *better)
{
	return better->reads > 0 ? Max(0, usage->elapsed_us - usage->reads / throughput(better)) : 0;
}
