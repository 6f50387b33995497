/*-------------------------------------------------------------------------
 *
 * aio_depth.h
 *	  Deciding how many reads scans may have in flight at one device.
 *
 * Nothing declared here depends on a clock, shared memory or a global variable,
 * so the server and the simulator run the same code.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/include/storage/aio_depth.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef AIO_DEPTH_H
#define AIO_DEPTH_H

/* One scan never has more reads in flight than this. */
#define PGAIO_MAX_SCAN_DEPTH 256

/* With more scans than this blocked at a device, none of them is alone. */
#define PGAIO_LONE_SCANS 1.5

/* Some reads that a device served.  These are sums. */
typedef struct PgAioReadTimes
{
	double		reads;
	double		blocks;
	double		us;
} PgAioReadTimes;

/* What happened at a device since the last sample. */
typedef struct PgAioDepthSample
{
	double		elapsed_us;
	double		blocked_us;		/* scans stood waiting for their reads */
	double		depth_us;		/* that, times the reads that they had in
								 * flight */
	PgAioReadTimes scans;		/* those reads, from their start to the data */
	PgAioReadTimes waiters;		/* reads by processes that do not look ahead */
	PgAioReadTimes served;		/* scans' reads, without any time in a queue */
} PgAioDepthSample;

typedef enum PgAioLimitMode
{
	PGAIO_LIMIT_MEASURING,		/* at the floor, learning the baseline */
	PGAIO_LIMIT_FOLLOWING,		/* as deep as latency allows */
} PgAioLimitMode;

/* A baseline is the median of at most this many windows. */
#define PGAIO_BASELINE_WINDOWS 9

/* A limit on the depth of scans, set by one kind of latency. */
typedef struct PgAioDepthLimit
{
	PgAioLimitMode mode;
	double		depth;			/* in force while following */
	int			windows_left;	/* of following */

	/* Reads with the scans at the floor */
	double		baseline_us;
	double		baseline_blocks;

	double		recent_us[PGAIO_BASELINE_WINDOWS];	/* the latest first */
	int			windows_at_floor;	/* in a row */

	PgAioReadTimes window;
	double		window_us;
	double		window_scans;	/* at its start */
	bool		window_at_floor;	/* throughout */
} PgAioDepthLimit;

typedef struct PgAioDepthModel
{
	PgAioDepthLimit open;		/* set by the scans' own latency */
	PgAioDepthLimit brake;		/* set by the waiters' */
	PgAioDepthLimit crowd;		/* by the scans', while there are several */

	double		scans;			/* mean number that are blocked */
	double		in_flight;		/* and of their reads */
	double		latency_us;		/* of their latest reads */
	double		service_us;		/* mean of "served" */

	double		waiter_gap_us;	/* between waiters' reads; 0 if out of mind */
	double		since_waiter_us;
	double		since_crowd_us; /* since there were several scans */
} PgAioDepthModel;

/* How many reads each scan may have in flight: at least 1, and not whole. */
typedef struct PgAioDepthShare
{
	double		open;
	double		braked;			/* no more than "open" */
	double		spare;			/* no more than that, for a would-be waiter */
	double		scans;			/* among how many it was shared */
} PgAioDepthShare;

/* The depth of all scans together, for people to see. */
typedef struct PgAioDepthReport
{
	double		allowed;
	double		used;
	const char *reason;
} PgAioDepthReport;

extern void pgaio_depth_init(PgAioDepthModel *model);
extern void pgaio_depth_update(PgAioDepthModel *model, const PgAioDepthSample *sample);
extern PgAioDepthShare pgaio_depth_share(const PgAioDepthModel *model);
extern PgAioDepthReport pgaio_depth_report(const PgAioDepthModel *model);
extern bool pgaio_depth_is_much_slower(double service_us, double other_service_us);

static inline void
pgaio_read_times_add(PgAioReadTimes *sum, double reads, double blocks, double us)
{
	sum->reads += reads;
	sum->blocks += blocks;
	sum->us += us;
}

/* A scan stood waiting, with so many reads in flight. */
static inline void
pgaio_depth_add_wait(PgAioDepthSample *sample, double us, int in_flight)
{
	sample->blocked_us += us;
	sample->depth_us += us * in_flight;
}

#endif							/* AIO_DEPTH_H */
