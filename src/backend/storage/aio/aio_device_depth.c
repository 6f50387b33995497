/*-------------------------------------------------------------------------
 *
 * aio_device_depth.c
 *	  AIO - deciding how many reads scans may have in flight at one device
 *
 * More reads in flight raise a device's throughput until it is full, and from
 * there on only its latency.  So a limit learns the latency at a low depth, its
 * floor, and then scales the depth until latency is a set multiple of that
 * baseline.  Now and then it returns to the floor, to measure again:
 *
 *     depth |       ____________________      ____________________
 *           |      /                    |    |
 *           |     /                     |    |
 *     floor |____/                      |____|
 *            measure     follow         measure     follow
 *
 * There are three such limits.  The open one goes by the scans' own latency, and
 * is generous.  The brake goes by that of waiters, processes that read one block
 * at a time and so feel all of the device's queue.  It is strict, and applies
 * only while there are some.  Scans share the lower limit equally.
 *
 * The third is for statements that would be waiters if they did not look ahead.
 * Not all of them can use a deep share, so on a full device those that can would
 * take from the others.  While there is a crowd of scans, each such statement gets
 * more than one read only as far as that gets more done.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/storage/aio/aio_device_depth.c
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include <math.h>

#include "storage/aio_depth.h"

typedef struct PgAioLimitRule
{
	double		floor;			/* the depth that scans get regardless */
	double		slowdown;		/* allowed just above the floor */
	double		growth;			/* and as a power of the depth beyond it */
	double		most_slowdown;
	double		step;			/* the most that one window changes the depth */
	int			window_reads;
	int			baseline_windows;
	double		noise;			/* a baseline may be off by this factor */
} PgAioLimitRule;

/*
 * The floor is the default of effective_io_concurrency.  Twice the baseline
 * keeps a full device busy while its scans compute.  The growth lets depth go on
 * rising where latency does too, but much more slowly.  So wide a margin needs
 * few reads.
 */
static const PgAioLimitRule open_rule = {
	.floor = 16,
	.slowdown = 2,
	.growth = 0.25,
	.most_slowdown = 8,
	.step = 1,
	.window_reads = 2,
	.baseline_windows = 1,
	.noise = 4,
};

/*
 * The floor is the default of io_workers, so neither side is worse off than
 * with that pool.  Waiters then pay 4% for each doubling of the scans' depth,
 * and stay within a tenth in all.  It takes hundreds of reads to show that.
 */
static const PgAioLimitRule brake_rule = {
	.floor = 3,
	.slowdown = 1.01,
	.growth = 0.06,
	.most_slowdown = 1.07,
	.step = 0.1,
	.window_reads = 32,
	.baseline_windows = PGAIO_BASELINE_WINDOWS,
	.noise = 1.1,
};

/*
 * This depth is for each statement.  Four times the reads have to give about twice
 * the throughput, so a device that is full at the floor settles below one and a half.
 */
static const PgAioLimitRule crowd_rule = {
	.floor = 1,
	.slowdown = 1.2,
	.growth = 0.5,
	.most_slowdown = 8,
	.step = 1,
	.window_reads = 8,
	.baseline_windows = 1,
	.noise = 4,
};

/* A change of depth takes one latency to reach the device, and one to show. */
#define WINDOW_LATENCIES 2

/* Over less time than this, latency is the scheduler's whim. */
#define MIN_WINDOW_US 2000

/* Reads that leave this much of a window empty are too few to steer by. */
#define SPARSE_US 250000

/* Two windows running that are this much too slow are no accident. */
#define PLAIN_EXCESS 0.25

/* A baseline serves this many times as long as it took to measure. */
#define BASELINE_LIFE 100

/* After this long without a read, the next load starts from nothing. */
#define FORGET_US 10000000

/* With fewer scans than this blocked, the device is not holding them back. */
#define FEW_SCANS 0.1

/* Reads that come at random leave a gap this many times the mean once in 3000. */
#define GONE_GAPS 8

/* Devices of one kind differ by less than this, and of different kinds by more. */
#define SLOWER_FACTOR 4

/* Service time is averaged over about this many reads. */
#define SERVICE_READS 16

static void
add(PgAioReadTimes *sum, const PgAioReadTimes *more)
{
	pgaio_read_times_add(sum, more->reads, more->blocks, more->us);
}

static double
mean_us(const PgAioReadTimes *times)
{
	return Max(times->us, 1) / times->reads;
}

static double
window_span_us(double latency_us)
{
	return Max(WINDOW_LATENCIES * latency_us, MIN_WINDOW_US);
}

static double
depth_in_force(const PgAioDepthLimit *limit, const PgAioLimitRule *rule)
{
	return limit->mode == PGAIO_LIMIT_FOLLOWING ? Max(limit->depth, rule->floor) : rule->floor;
}

static bool
has_scans(const PgAioDepthModel *model)
{
	return model->scans >= FEW_SCANS;
}

/*
 * A scan is counted only as its wait ends.  Were another let loose whenever the
 * count dips, the waits would grow so long that it stayed low.
 */
static bool
has_crowd(const PgAioDepthModel *model)
{
	return model->since_crowd_us <= GONE_GAPS * window_span_us(model->latency_us);
}

static bool
has_waiters(const PgAioDepthModel *model)
{
	return model->waiter_gap_us > 0 &&
		model->since_waiter_us <= Max(GONE_GAPS * model->waiter_gap_us,
									  window_span_us(model->latency_us));
}

/* A baseline says nothing about reads of twice or half its size. */
static bool
fits_baseline(const PgAioDepthLimit *limit)
{
	double		blocks = limit->window.blocks / limit->window.reads;

	return blocks < 2 * limit->baseline_blocks && limit->baseline_blocks < 2 * blocks;
}

/* Unlike a mean, this ignores the odd stall of the device or the machine. */
static double
recent_median_us(const PgAioDepthLimit *limit, const PgAioLimitRule *rule)
{
	double		median_us = HUGE_VAL;

	/* It is the least that most are not above. */
	for (int i = 0; i < rule->baseline_windows; i++)
	{
		int			not_above = 0;

		for (int j = 0; j < rule->baseline_windows; j++)
			not_above += limit->recent_us[j] <= limit->recent_us[i];
		if (2 * not_above > rule->baseline_windows)
			median_us = Min(median_us, limit->recent_us[i]);
	}
	return median_us;
}

/* By what part do windows differ from one to the next, for no reason? */
static double
recent_scatter(const PgAioDepthLimit *limit, const PgAioLimitRule *rule)
{
	double		scatter = 0;

	for (int i = 1; i < rule->baseline_windows; i++)
	{
		double		newer_us = limit->recent_us[i - 1];
		double		older_us = limit->recent_us[i];

		if (older_us > 0)
			scatter += 2 * fabs(newer_us - older_us) / (newer_us + older_us) / (rule->baseline_windows - 1);
	}
	return scatter;
}

/* Are there no scans, or are they being held at the floor? */
static bool
is_at_floor(const PgAioDepthModel *model, const PgAioDepthLimit *limit, const PgAioLimitRule *rule)
{
	bool		held = depth_in_force(limit, rule) == rule->floor;

	if (limit == &model->brake)
		return !has_scans(model) || (held && has_waiters(model));
	return held && (limit == &model->open || has_crowd(model));
}

static void
begin_window(const PgAioDepthModel *model, PgAioDepthLimit *limit, const PgAioLimitRule *rule)
{
	memset(&limit->window, 0, sizeof(limit->window));
	limit->window_us = 0;
	limit->window_scans = model->scans;
	limit->window_at_floor = is_at_floor(model, limit, rule);
}

static void
begin_measuring(PgAioDepthLimit *limit)
{
	limit->mode = PGAIO_LIMIT_MEASURING;
	limit->windows_at_floor = 0;
}

static void
begin_following(PgAioDepthLimit *limit, const PgAioLimitRule *rule, double baseline_us)
{
	limit->mode = PGAIO_LIMIT_FOLLOWING;
	limit->windows_left = BASELINE_LIFE * (rule->baseline_windows + 1);
	limit->baseline_us = baseline_us;
	limit->baseline_blocks = limit->window.blocks / limit->window.reads;
}

/*
 * Scale the depth by how far the last window's latency is from what is allowed.
 * Depth beyond "used" adds nothing to that allowance.
 */
static void
follow(PgAioDepthLimit *limit, const PgAioLimitRule *rule, double used, double most)
{
	double		slowdown = rule->slowdown * pow(Min(used, depth_in_force(limit, rule)) / rule->floor, rule->growth);
	double		allowed_us = limit->baseline_us * Min(slowdown, rule->most_slowdown);
	double		excess = limit->recent_us[0] / allowed_us - 1;
	double		lasting_excess = Min(excess, limit->recent_us[1] / allowed_us - 1);

	/*
	 * Steps are bounded alike in both directions, so that it is the median
	 * window that comes to match, as it is for the baseline.
	 */
	limit->depth = Min(limit->depth, most);
	if (lasting_excess > PLAIN_EXCESS)
		limit->depth /= Min(1 + lasting_excess, 2);
	else
		limit->depth *= pow(1 + rule->step, Max(-1, Min(-2 * excess / rule->step, 1)));

	/* Were it to stop at the floor, noise could only ever raise it. */
	limit->depth = Max(limit->depth, rule->floor / 2);
}

/* Act on a full window. */
static void
end_window(PgAioDepthLimit *limit, const PgAioLimitRule *rule, bool scans, double used, double most)
{
	double		median_us;

	memmove(&limit->recent_us[1], &limit->recent_us[0], sizeof(limit->recent_us) - sizeof(double));
	limit->recent_us[0] = mean_us(&limit->window);
	median_us = recent_median_us(limit, rule);

	/* In the first window at the floor, the device's queue is still draining. */
	limit->windows_at_floor = limit->window_at_floor ?
		Min(limit->windows_at_floor, rule->baseline_windows) + 1 : 0;

	if (limit->windows_at_floor > rule->baseline_windows)
		begin_following(limit, rule, median_us);
	else if (limit->mode == PGAIO_LIMIT_MEASURING)
		return;
	else if (!fits_baseline(limit) || --limit->windows_left == 0)
	{
		begin_measuring(limit);
		return;
	}

	/*
	 * Depth cannot make reads faster, so the baseline was taken at a bad
	 * time.  On an uneven device, a few fast windows are no proof of that.
	 */
	limit->baseline_us = Min(limit->baseline_us, Max(rule->noise, 1 + recent_scatter(limit, rule)) * median_us);

	if (scans)
		follow(limit, rule, used, most);
}

/* Add to the window. */
static void
observe(const PgAioDepthModel *model, PgAioDepthLimit *limit, const PgAioLimitRule *rule,
		const PgAioReadTimes *reads, double elapsed_us)
{
	add(&limit->window, reads);
	limit->window_us += elapsed_us;

	/* Scans that were yet to be counted had more than their share. */
	limit->window_at_floor &= is_at_floor(model, limit, rule) &&
		model->scans <= limit->window_scans * 1.25 + 1;
}

static bool
window_is_sparse(const PgAioDepthLimit *limit)
{
	return limit->window_us - limit->window.us > SPARSE_US;
}

static bool
window_is_full(const PgAioDepthLimit *limit, const PgAioLimitRule *rule)
{
	return limit->window.reads >= rule->window_reads &&
		limit->window_us >= window_span_us(mean_us(&limit->window));
}

static void
update_open(PgAioDepthModel *model, const PgAioDepthSample *sample)
{
	PgAioDepthLimit *limit = &model->open;
	double		most = PGAIO_MAX_SCAN_DEPTH * Max(model->scans, 1);

	/*
	 * Latency says nothing about a depth that the other limits do not let
	 * them reach.
	 */
	if (has_waiters(model))
		most = Min(most, Max(model->brake.depth, open_rule.floor));
	else if (has_crowd(model) && depth_in_force(&model->crowd, &crowd_rule) * model->scans < limit->depth)
		most = Min(most, Max(2 * model->in_flight, open_rule.floor));

	observe(model, limit, &open_rule, &sample->scans, sample->elapsed_us);

	if (window_is_sparse(limit))
		begin_window(model, limit, &open_rule);
	else if (window_is_full(limit, &open_rule))
	{
		end_window(limit, &open_rule, true, HUGE_VAL, most);
		begin_window(model, limit, &open_rule);
	}
}

static void
update_brake(PgAioDepthModel *model, const PgAioDepthSample *sample)
{
	PgAioDepthLimit *limit = &model->brake;

	model->since_waiter_us = sample->waiters.reads > 0 ? 0 : model->since_waiter_us + sample->elapsed_us;
	observe(model, limit, &brake_rule, &sample->waiters, sample->elapsed_us);

	if (window_is_sparse(limit))
	{
		model->waiter_gap_us = 0;
		begin_window(model, limit, &brake_rule);
	}
	else if (window_is_full(limit, &brake_rule))
	{
		/* Waiters that were alone may be the first steps of a scan. */
		if (has_scans(model) || model->waiter_gap_us > 0)
			model->waiter_gap_us = limit->window_us / limit->window.reads;
		end_window(limit, &brake_rule, has_scans(model), HUGE_VAL, depth_in_force(&model->open, &open_rule));
		begin_window(model, limit, &brake_rule);
	}
}

static double
share_of(double depth, double scans)
{
	return Max(1, Min(depth / Max(scans, 1), PGAIO_MAX_SCAN_DEPTH));
}

static void
update_crowd(PgAioDepthModel *model, const PgAioDepthSample *sample)
{
	PgAioDepthLimit *limit = &model->crowd;

	observe(model, limit, &crowd_rule, &sample->scans, sample->elapsed_us);

	if (!has_crowd(model) || window_is_sparse(limit))
		begin_window(model, limit, &crowd_rule);
	else if (window_is_full(limit, &crowd_rule))
	{
		end_window(limit, &crowd_rule, true, model->in_flight / Max(model->scans, FEW_SCANS),
				   share_of(depth_in_force(&model->open, &open_rule), model->scans));
		begin_window(model, limit, &crowd_rule);
	}
}

void
pgaio_depth_init(PgAioDepthModel *model)
{
	memset(model, 0, sizeof(*model));
	model->open.depth = open_rule.floor;
	model->brake.depth = brake_rule.floor;
	model->crowd.depth = open_rule.floor;
	model->since_crowd_us = HUGE_VAL;
	begin_measuring(&model->open);
	begin_measuring(&model->brake);
	begin_measuring(&model->crowd);

	/* The first scan finds no queue to drain. */
	model->open.windows_at_floor = 1;
	begin_window(model, &model->open, &open_rule);
	begin_window(model, &model->brake, &brake_rule);
	begin_window(model, &model->crowd, &crowd_rule);
}

/* Advance the model by one sample.  Samples may come at any interval. */
void
pgaio_depth_update(PgAioDepthModel *model, const PgAioDepthSample *sample)
{
	const PgAioReadTimes *served = &sample->served;
	double		horizon_us;

	if (sample->elapsed_us >= FORGET_US)
		pgaio_depth_init(model);

	if (sample->scans.reads > 0)
		model->latency_us = mean_us(&sample->scans);
	if (served->reads > 0)
		model->service_us += (mean_us(served) - model->service_us) *
			(model->service_us == 0 ? 1 : served->reads / (served->reads + SERVICE_READS));

	/*
	 * Scans are counted by the time that they wait (Little's law).  So one
	 * that fails need not sign off, and one that is slow to consume takes no
	 * share.
	 */
	horizon_us = Max(2 * window_span_us(model->latency_us), sample->elapsed_us);
	model->scans += (sample->blocked_us - model->scans * sample->elapsed_us) / horizon_us;
	model->in_flight += (sample->depth_us - model->in_flight * sample->elapsed_us) / horizon_us;

	model->since_crowd_us = model->scans > PGAIO_LONE_SCANS ? 0 : model->since_crowd_us + sample->elapsed_us;

	update_open(model, sample);
	update_brake(model, sample);
	update_crowd(model, sample);
}

PgAioDepthShare
pgaio_depth_share(const PgAioDepthModel *model)
{
	double		open = depth_in_force(&model->open, &open_rule);
	double		braked = has_waiters(model) ? Min(open, depth_in_force(&model->brake, &brake_rule)) : open;
	PgAioDepthShare share = {
		.open = share_of(open, model->scans),
		.braked = share_of(braked, model->scans),
		.scans = Max(model->scans, 1),
	};

	/*
	 * A statement's due is one read, not the brake's floor, and to that is
	 * added whatever room the brake has found.
	 */
	share.spare = share.open;
	if (share.braked < share.open)
		share.spare = Max(1, share.braked - (brake_rule.floor - 1) / share.scans);
	if (has_crowd(model))
		share.spare = Min(share.spare, depth_in_force(&model->crowd, &crowd_rule));

	return share;
}

PgAioDepthReport
pgaio_depth_report(const PgAioDepthModel *model)
{
	PgAioDepthShare share = pgaio_depth_share(model);
	PgAioDepthReport report = {
		.allowed = share.braked * share.scans,
		.used = model->scans > 0 ? model->in_flight / Min(model->scans, 1) : 0,
	};

	if (share.braked < share.open)
		report.reason = "yielding to point reads";
	else if (model->open.mode == PGAIO_LIMIT_MEASURING)
		report.reason = "measuring";
	else if (model->latency_us > open_rule.slowdown * model->open.baseline_us ||
			 (share.spare < share.open && report.used < report.allowed / 2))
		report.reason = "device saturated";
	else if (report.used < report.allowed / 2)
		report.reason = "scans need no more";
	else
		report.reason = share.open == PGAIO_MAX_SCAN_DEPTH ? "at the maximum" : "growing";

	return report;
}

/* Would reads of the other device do better to keep away from ours? */
bool
pgaio_depth_is_much_slower(double service_us, double other_service_us)
{
	return other_service_us > 0 && service_us > SLOWER_FACTOR * other_service_us;
}
