/*-------------------------------------------------------------------------
 *
 * worker_policy.c
 *	  AIO - deciding how many IO workers to use
 *
 * A backlog in the queue says that more workers might help, but not that they
 * will: it looks the same when the device or the CPUs are full.  So every change
 * of size is a trial (worker_trial.c), kept only if throughput and completion
 * latency show that it paid.  A trial that fails is repeated less and less
 * often, until the load or the device is seen to change.
 *
 * On a device that can serve six reads at once:
 *
 *     16 |      +-+       +-+               +-+             too many
 *      8 |    +-+ +---+ +-+ +-------+ +-----+ +----------+
 *      4 |  +-+       +-+           +-+                  |  too few
 *      2 +--+                                            +---
 *           ^ a load arrives                    it ended ^
 *                                        an idle timeout ago
 *
 * Retirement is separate, and goes by demand: the nth worker is needed while
 * there are enough reads in the pool to keep n workers half busy.  Going by the
 * time of a worker's last read would let a trickle keep it alive.
 *
 * This file is also compiled into a frontend program; see io_worker_policy.h.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/storage/aio/worker_policy.c
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include <math.h>

#include "storage/io_worker_policy.h"

/*
 * While growth may be imminent, every sample delays it, so take them about as
 * often as workers can be forked.
 */
#define EAGER_SAMPLE_US 2000

/* A sample with a longer gap than this says little about the pool's speed. */
#define PAUSE_US PGAIO_STEADY_SAMPLE_US

/*
 * Reads that wait for a worker for less than this share of their service time
 * cannot gain enough from more workers for a trial to show it.
 */
#define BACKLOG_SHARE 0.05

/*
 * A failed trial is repeated after 1, 2, 4 ... 32 seconds of load, and never
 * so soon that trials of its kind cost more than 1% of throughput.
 */
#define RETRY_US 1000000
#define RETRY_DOUBLINGS 5
#define RETRY_COST_FACTOR 100

/*
 * When to question a size that is new.  Halving a pool that is all needed
 * loses half a stint, 25 ms, and the same 1% applies.
 */
#define FIRST_SHRINK_US (RETRY_COST_FACTOR * 25000)

/* Steps that plainly pay come sooner than this, even on a disk that seeks. */
#define GROWTH_OVER_US 100000

/*
 * A limit is void once service time has moved by this factor.  Doubling the
 * pool on a full device moves it by two, so that much can be our own doing.
 */
#define CHANGED_SERVICE_FACTOR 3

/* It is also void once this many times as many reads are on offer. */
#define CHANGED_LOAD_FACTOR 2

/*
 * Growing by this factor can bring at most twice the gain that a trial asks
 * for, so a smaller step would mostly fail even where it was needed.
 */
#define SMALLEST_TRIAL_FACTOR 1.08

/* A smaller rise in service time than this is not blamed on the device. */
#define SLOWER_SERVICE_FACTOR 1.04

/*
 * The time constant of demand.  A full pool and queue decay to nothing in five
 * of these, so workers outlive their timeout by half a second at most.
 */
#define DEMAND_US 100000

/* Workers that are needed are busy at least half the time. */
#define WORKERS_PER_READ 2

/*
 * Looks at the CPUs come a few milliseconds apart.  This many span more than a
 * time slice or a stray process, and a small part of PGAIO_CROWDED_US.
 */
#define CPU_CHECKS 8

static bool
has_backlog(const PgAioUsage *usage)
{
	return usage->backlog_us > BACKLOG_SHARE * usage->busy_us;
}

/* The mean number of reads that were queued, or being served by anyone. */
static double
reads_on_offer(const PgAioUsage *usage)
{
	return (usage->overflow_us + usage->busy_us + usage->backlog_us) / Max(usage->elapsed_us, 1);
}

static bool
knows_limit(const PgAioPolicy *policy)
{
	return policy->grow.failures > 0;
}

static double
needed_workers(const PgAioPolicy *policy)
{
	return ceil(WORKERS_PER_READ * policy->demand);
}

static bool
may_launch(const PgAioPolicy *policy, const PgAioSample *sample)
{
	return policy->size < sample->settings.max_workers &&
		policy->now_us - policy->last_growth_us >= sample->settings.launch_interval_us;
}

/*
 * A size that suited scans alone may starve synchronous readers who come later.
 * Then trying fewer workers cannot wait for its turn.  It does wait for growth to
 * end, since scans begin with synchronous reads of their own.
 */
static bool
may_do_harm(const PgAioPolicy *policy, const PgAioSample *sample, const PgAioUsage *usage)
{
	return policy->may_be_harmful && policy->size > sample->settings.min_workers &&
		pgaio_usage_has_sync_readers(usage) &&
		policy->now_us - policy->last_growth_us >= GROWTH_OVER_US;
}

static bool
is_stalled(const PgAioPolicy *policy, const PgAioSample *sample)
{
	return sample->oldest_wait_us >= PGAIO_STALL_US &&
		policy->now_us - policy->last_progress_us >= PGAIO_STALL_US;
}

/* Does what stopped growth seem to have gone away? */
static bool
limit_is_void(const PgAioPolicy *policy)
{
	double		change;

	/* Service time is the scheduler's whim while the CPUs are full. */
	if (pgaio_usage_is_cpu_starved(&policy->window))
		return false;

	change = pgaio_usage_service_us(&policy->window) / policy->limit_service_us;

	return change > CHANGED_SERVICE_FACTOR || change < 1.0 / CHANGED_SERVICE_FACTOR ||
		reads_on_offer(&policy->window) > CHANGED_LOAD_FACTOR * policy->limit_on_offer;
}

static void
retry_later(PgAioRetry *retry, double cost_us)
{
	int			doublings = Min(retry->failures, RETRY_DOUBLINGS);

	retry->wait_us = Max(RETRY_US << doublings, RETRY_COST_FACTOR * cost_us);
	retry->failures = doublings + 1;
}

static void
retry_afresh(PgAioRetry *retry, double wait_us)
{
	retry->wait_us = wait_us;
	retry->failures = 0;
}

static void
mark_needed(PgAioPolicy *policy, int workers)
{
	for (int i = 0; i < workers; i++)
		policy->needed_us[i] = policy->now_us;
}

/* Start a new window of measurement, at the given target. */
static void
measure_at(PgAioPolicy *policy, int target)
{
	PgAioDecision *decision = &policy->decision;

	if (target != decision->target)
	{
		policy->discard_reads = Max(target, decision->target);
		policy->target_set_us = policy->now_us;
	}
	if (target > decision->target)
		mark_needed(policy, target);
	decision->target = target;
	decision->keep = Max(decision->keep, target);
	memset(&policy->window, 0, sizeof(policy->window));
}

/* Adopt a size, ending any trial. */
static void
settle(PgAioPolicy *policy, int size)
{
	policy->in_trial = false;
	policy->size = size;
	if (policy->too_few + 1 >= size)
		policy->too_few = 0;
	measure_at(policy, size);
}

static void
begin_trial(PgAioPolicy *policy, int challenger, const PgAioUsage *baseline)
{
	bool		growing = challenger > policy->size;
	PgAioTrial	trial = {
		.incumbent = policy->size,
		.challenger = challenger,
		.eager = growing && !knows_limit(policy) && policy->harmful_size == 0,
		.baseline = *baseline,
	};

	policy->trial = trial;
	policy->in_trial = true;
	policy->decision.reason = growing ? PGAIO_POOL_GROWING : PGAIO_POOL_SHRINKING;
	if (growing)
		policy->last_growth_us = policy->now_us;
	measure_at(policy, challenger);
}

/*
 * Try more workers, if the given usage at the current size calls for it.
 *
 * Aim to double the reads in service.  Submitters serve some themselves when
 * the queue overflows, and a step that ignored those could be too small to
 * measure.  But stop a quarter above the mean number of reads on offer, and
 * halfway to a size that has done harm.  A last step to the maximum that is too
 * small to judge is too small to hurt, and is taken on trust.
 */
static bool
maybe_grow(PgAioPolicy *policy, const PgAioSample *sample, const PgAioUsage *usage)
{
	double		overflow = usage->overflow_us / usage->elapsed_us;
	double		challenger = 2 * policy->size;

	if (!has_backlog(usage) || policy->grow.wait_us > 0 ||
		needed_workers(policy) <= policy->size || !may_launch(policy, sample))
		return false;

	/* Find a size that does no harm before looking for one in between. */
	if (policy->harmful_size > 0 && may_do_harm(policy, sample, usage))
		return false;

	if (policy->harmful_size == 0 &&
		sample->settings.max_workers < SMALLEST_TRIAL_FACTOR * policy->size)
	{
		settle(policy, sample->settings.max_workers);
		retry_afresh(&policy->grow, 0);
		policy->last_growth_us = policy->now_us;
		policy->decision.reason = PGAIO_POOL_AT_MAXIMUM;
		return true;
	}

	if (!pgaio_usage_is_cpu_starved(usage))
		challenger += overflow;
	challenger = Min(challenger, 1.25 * Max(reads_on_offer(usage), policy->size));
	if (policy->harmful_size > policy->size + 1)
		challenger = Min(challenger, (policy->size + policy->harmful_size) / 2);
	else if (policy->harmful_size > 0)
		challenger = policy->size + 1;
	challenger = Min(ceil(challenger), sample->settings.max_workers);

	begin_trial(policy, (int) challenger, usage);
	return true;
}

/* Record that going from the smaller size of a trial to the larger did not pay. */
static void
learn_limit(PgAioPolicy *policy, const PgAioUsage *small, const PgAioUsage *large,
			double cost_us)
{
	policy->limit_service_us = pgaio_usage_service_us(small);
	policy->limit_on_offer = reads_on_offer(small);

	if (pgaio_usage_is_cpu_starved(small) || pgaio_usage_is_cpu_starved(large))
		policy->limit_reason = PGAIO_POOL_CPU_SATURATED;
	else if (pgaio_usage_service_us(large) > SLOWER_SERVICE_FACTOR * policy->limit_service_us)
		policy->limit_reason = PGAIO_POOL_DEVICE_SATURATED;
	else
		policy->limit_reason = PGAIO_POOL_NO_GAIN;

	retry_later(&policy->grow, cost_us);
}

/* Why is the pool staying at its size, given this usage? */
static PgAioPoolReason
reason_to_hold(const PgAioPolicy *policy, const PgAioSample *sample,
			   const PgAioUsage *usage)
{
	if (!has_backlog(usage) || needed_workers(policy) <= policy->size)
		return PGAIO_POOL_KEEPING_UP;
	if (policy->size == sample->settings.max_workers)
		return PGAIO_POOL_AT_MAXIMUM;
	return knows_limit(policy) ? policy->limit_reason : PGAIO_POOL_GROWING;
}

/* Has the size that a trial left us with yet to be tried against synchronous reads? */
static void
reconsider_harm(PgAioPolicy *policy, const PgAioTrial *trial, bool won)
{
	bool		had_readers = pgaio_usage_has_sync_readers(&trial->baseline) &&
		pgaio_usage_has_sync_readers(&trial->challenger_usage);

	if (trial->challenger > trial->incumbent)
	{
		/* A win at a glimpse is too brief to rule out harm. */
		if (won && (trial->stints == 0 || !had_readers))
			policy->may_be_harmful = true;
		if (won)
			policy->too_few = 0;
	}
	else if (won)
		policy->may_be_harmful = true;
	else if (trial->for_sync_readers)
	{
		/*
		 * If the size does harm, try one in between.  Otherwise stop, even if
		 * the readers left, or they could call one trial after another.
		 */
		policy->may_be_harmful = pgaio_trial_did_harm(trial) && trial->challenger + 1 < policy->size;
		policy->too_few = policy->may_be_harmful ? trial->challenger : 0;
	}
	else
	{
		policy->may_be_harmful = !had_readers;
		policy->too_few = 0;
	}
}

static void
end_trial(PgAioPolicy *policy, const PgAioSample *sample, bool won)
{
	const PgAioTrial trial = policy->trial;
	const PgAioUsage *winner = won ? &trial.challenger_usage : &trial.incumbent_usage;
	const PgAioUsage *loser = won ? &trial.incumbent_usage : &trial.challenger_usage;
	bool		growing = trial.challenger > trial.incumbent;
	double		cost_us = pgaio_usage_lost_us(loser, winner);

	settle(policy, won ? trial.challenger : trial.incumbent);
	reconsider_harm(policy, &trial, won);

	if (growing && won)
	{
		/* Shrinking back would repeat this trial, and its cost. */
		retry_afresh(&policy->grow, 0);
		retry_afresh(&policy->shrink, Max(FIRST_SHRINK_US, RETRY_COST_FACTOR * cost_us));
		policy->load_ran_out = false;
		if (policy->size >= policy->harmful_size)
			policy->harmful_size = 0;
	}
	else if (!growing && !won)
		retry_later(&policy->shrink, cost_us);
	else
	{
		int			larger = Max(trial.challenger, trial.incumbent);

		/*
		 * Without a backlog, the load may just have run out.  If that happens
		 * twice running, it is one whose backlog comes and goes.
		 */
		if (has_backlog(winner) || (growing && policy->load_ran_out))
			learn_limit(policy, winner, loser, cost_us);
		policy->load_ran_out = !has_backlog(winner);
		if (won)
			retry_afresh(&policy->shrink, 0);

		/* Between the two sizes there may be one that gains without harm. */
		policy->harmful_size = pgaio_trial_did_harm(&trial) ? larger : 0;
		if (policy->harmful_size > policy->size + 1)
			retry_afresh(&policy->grow, 0);
	}

	if (!(growing && maybe_grow(policy, sample, winner)))
		policy->decision.reason = reason_to_hold(policy, sample, winner);
}

static void
continue_trial(PgAioPolicy *policy, const PgAioSample *sample)
{
	PgAioTrialResult result;

	mark_needed(policy, Max(policy->trial.incumbent, policy->trial.challenger));

	result = pgaio_trial_judge(&policy->trial, &policy->window);
	if (result == PGAIO_TRIAL_NEXT_STINT)
		measure_at(policy, pgaio_trial_size(&policy->trial));
	else if (result != PGAIO_TRIAL_MEASURING)
		end_trial(policy, sample, result == PGAIO_TRIAL_WON);
}

/* Between trials: watch for a reason to start one. */
static void
hold(PgAioPolicy *policy, const PgAioSample *sample)
{
	const PgAioUsage window = policy->window;
	int			min_workers = sample->settings.min_workers;

	policy->grow.wait_us -= sample->usage.elapsed_us;
	policy->shrink.wait_us -= sample->usage.elapsed_us;

	if (knows_limit(policy) ? !pgaio_usage_is_stint(&window, 0) :
		!pgaio_usage_is_glimpse(&window, policy->size))
		return;

	if (knows_limit(policy) && limit_is_void(policy))
	{
		retry_afresh(&policy->grow, 0);
		retry_afresh(&policy->shrink, FIRST_SHRINK_US);
	}

	if (policy->size == min_workers)
		policy->may_be_harmful = false;

	if (maybe_grow(policy, sample, &window))
		return;

	if (policy->size > min_workers &&
		(policy->shrink.wait_us <= 0 || may_do_harm(policy, sample, &window)))
	{
		begin_trial(policy, Max(min_workers, (policy->too_few + policy->size + 1) / 2), &window);
		policy->trial.for_sync_readers = may_do_harm(policy, sample, &window);
	}
	else
	{
		policy->decision.reason = reason_to_hold(policy, sample, &window);
		measure_at(policy, policy->size);
	}
}

/*
 * With nothing completing there is nothing to run a trial on.  The workers
 * may all be stuck on one device while the queued reads are for another, so
 * grow on trust, and question that as soon as reads flow again.
 */
static void
relieve_stall(PgAioPolicy *policy, const PgAioSample *sample)
{
	policy->decision.reason = PGAIO_POOL_STALLED;

	if (!may_launch(policy, sample) || sample->running < policy->size)
		return;

	settle(policy, Min(2 * Max(policy->size, policy->decision.target),
					   sample->settings.max_workers));
	policy->last_growth_us = policy->last_progress_us = policy->now_us;
	retry_afresh(&policy->grow, 0);
	retry_afresh(&policy->shrink, 0);
}

/* Does this sample show the current target at work, rather than a transition? */
static bool
is_representative(PgAioPolicy *policy, const PgAioSample *sample)
{
	if (sample->usage.idle_us > PAUSE_US)
		return false;

	/* If the workers never come, a trial has to be able to fail. */
	if (sample->running < policy->decision.target &&
		policy->now_us - policy->target_set_us < PGAIO_LOAD_OVER_US)
		return false;

	if (policy->discard_reads > 0)
	{
		policy->discard_reads -= sample->usage.reads;
		return false;
	}

	return true;
}

static void
adapt(PgAioPolicy *policy, const PgAioSample *sample)
{
	const PgAioUsage *usage = &sample->usage;

	if (usage->reads > 0)
		policy->last_progress_us = policy->now_us;

	if (usage->idle_us >= PGAIO_LOAD_OVER_US)
		settle(policy, policy->size);
	else if (has_backlog(usage) && usage->idle_us <= PAUSE_US)
		policy->last_backlog_us = policy->now_us;

	/* A limit belongs to the load that ran into it. */
	if (policy->now_us - policy->last_backlog_us >= PGAIO_LOAD_OVER_US)
	{
		if (knows_limit(policy))
			retry_afresh(&policy->shrink, FIRST_SHRINK_US);
		retry_afresh(&policy->grow, 0);
		policy->harmful_size = 0;
		policy->load_ran_out = false;
		if (!policy->in_trial)
			policy->decision.reason = PGAIO_POOL_KEEPING_UP;
	}

	if (is_stalled(policy, sample))
		relieve_stall(policy, sample);
	else if (is_representative(policy, sample))
	{
		pgaio_usage_add(&policy->window, usage);
		policy->decision.basis = policy->window;
		if (policy->in_trial)
			continue_trial(policy, sample);
		else
			hold(policy, sample);
	}
}

/*
 * A worker on an otherwise idle CPU takes copying and checksums off a scan, but
 * on a busy one it only adds a switch.  Workers can tell which only while they
 * get reads, so a finding that the CPUs are crowded has to lapse.
 */
static void
look_for_spare_cpu(PgAioPolicy *policy, const PgAioSample *sample)
{
	policy->decision.crowded_us = 0;

	if (policy->now_us < policy->crowded_until_us)
		return;

	policy->cpu_checks += sample->cpu_checks;
	policy->cpu_crowded += sample->cpu_crowded;
	if (policy->cpu_checks < CPU_CHECKS)
		return;

	if (policy->cpu_crowded > policy->cpu_checks / 2)
	{
		policy->decision.crowded_us = PGAIO_CROWDED_US;
		policy->crowded_until_us = policy->now_us + PGAIO_CROWDED_US;
	}
	policy->cpu_checks = policy->cpu_crowded = 0;
}

/* Lower the number of workers to keep, as their idle timeouts run out. */
static void
retire(PgAioPolicy *policy, const PgAioPolicySettings *settings)
{
	PgAioDecision *decision = &policy->decision;

	mark_needed(policy, (int) Min(needed_workers(policy), decision->keep));

	while (decision->keep > settings->min_workers &&
		   policy->now_us - policy->needed_us[decision->keep - 1] >
		   Max(settings->idle_timeout_us, DEMAND_US))
		decision->keep--;

	if (decision->keep < Max(policy->size, decision->target))
		settle(policy, Min(policy->size, decision->keep));

	/* Wait for the next timeout, but deal with those close together at once. */
	decision->idle_sample_us =
		Max(DEMAND_US, policy->needed_us[decision->keep - 1] +
			settings->idle_timeout_us - policy->now_us);
}

static void
obey_bounds(PgAioPolicy *policy, const PgAioPolicySettings *settings)
{
	int			other = policy->in_trial ? policy->trial.challenger : policy->size;

	if (Min(policy->size, other) < settings->min_workers ||
		Max(policy->size, other) > settings->max_workers)
	{
		settle(policy, Max(settings->min_workers, Min(policy->size, settings->max_workers)));
		retry_afresh(&policy->grow, 0);
	}
	policy->decision.keep = Min(policy->decision.keep, settings->max_workers);
}

void
pgaio_policy_init(PgAioPolicy *policy)
{
	memset(policy, 0, sizeof(*policy));
	policy->last_growth_us = -HUGE_VAL;
}

/*
 * Advance the policy by one sample.  Samples may come at any interval; the
 * decision says which would suit it.
 */
PgAioDecision
pgaio_policy_decide(PgAioPolicy *policy, const PgAioSample *sample)
{
	const PgAioPolicySettings *settings = &sample->settings;
	const PgAioUsage *usage = &sample->usage;
	PgAioDecision *decision = &policy->decision;

	Assert(settings->min_workers >= 1);
	Assert(settings->min_workers <= settings->max_workers);
	Assert(settings->max_workers <= PGAIO_POLICY_MAX_WORKERS);

	policy->now_us += usage->elapsed_us;
	policy->demand += (1 - exp(-usage->elapsed_us / DEMAND_US)) *
		((usage->busy_us + usage->backlog_us) / Max(usage->elapsed_us, 1) - policy->demand);

	decision->basis = *usage;
	obey_bounds(policy, settings);
	look_for_spare_cpu(policy, sample);

	if (settings->min_workers == settings->max_workers)
		decision->reason = PGAIO_POOL_FIXED;
	else
	{
		if (decision->reason == PGAIO_POOL_IDLE || decision->reason == PGAIO_POOL_FIXED)
			decision->reason = PGAIO_POOL_KEEPING_UP;
		adapt(policy, sample);
	}

	retire(policy, settings);

	if (!knows_limit(policy) && policy->size < settings->max_workers &&
		(has_backlog(usage) || usage->idle_us > PAUSE_US))
		decision->busy_sample_us = EAGER_SAMPLE_US;
	else
		decision->busy_sample_us = PGAIO_STEADY_SAMPLE_US;

	Assert(settings->min_workers <= decision->target);
	Assert(decision->target <= decision->keep);
	Assert(decision->keep <= settings->max_workers);

	return *decision;
}

/*
 * Would the other runnable tasks fill the CPUs by themselves?  Workers are left
 * out, or a few of them sharing one idle CPU would seem to show that none is.
 */
bool
pgaio_policy_is_crowded(double cpus, double runnable, double runnable_workers)
{
	return rint(runnable - runnable_workers) >= cpus;
}

const char *
pgaio_policy_reason_name(PgAioPoolReason reason)
{
	switch (reason)
	{
		case PGAIO_POOL_IDLE:
			return "idle";
		case PGAIO_POOL_FIXED:
			return "fixed size";
		case PGAIO_POOL_KEEPING_UP:
			return "keeping up";
		case PGAIO_POOL_GROWING:
			return "growing";
		case PGAIO_POOL_SHRINKING:
			return "trying fewer";
		case PGAIO_POOL_DEVICE_SATURATED:
			return "device saturated";
		case PGAIO_POOL_CPU_SATURATED:
			return "CPU saturated";
		case PGAIO_POOL_NO_GAIN:
			return "no gain from more";
		case PGAIO_POOL_AT_MAXIMUM:
			return "at the maximum";
		case PGAIO_POOL_STALLED:
			return "stalled";
	}

	return "unknown";
}
