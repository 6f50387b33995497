/*-------------------------------------------------------------------------
 *
 * io_worker_monitor.h
 *	  What io_method=worker tells monitoring extensions.
 *
 * An extension that named the server's functions could not be loaded, and so
 * could not explain itself, on a server without them.  Instead it finds a
 * PgAioMonitor through a rendezvous variable.
 *
 * None of its functions takes a lock that a read needs.  So the fields of a result
 * are read one by one, and need not be of quite the same instant.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/include/storage/io_worker_monitor.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef IO_WORKER_MONITOR_H
#define IO_WORKER_MONITOR_H

#include "datatype/timestamp.h"
#include "storage/procnumber.h"

#define PGAIO_MONITOR_RENDEZVOUS "io worker monitor"

/* Increase this with any change to the types below. */
#define PGAIO_MONITOR_VERSION 1

#define PGAIO_MAX_TABLESPACES 64
#define PGAIO_MAX_RESIZES 512

/* Bucket i holds times below 2^i microseconds, and the last holds the rest. */
#define PGAIO_HISTOGRAM_BUCKETS 25

/* Who performed a read, and why. */
typedef enum PgAioReadRoute
{
	PGAIO_ROUTE_WORKER,
	PGAIO_ROUTE_OVERFLOW,		/* the submitter: no room, or no workers */
	PGAIO_ROUTE_SYNCHRONOUS,	/* the issuer: not eligible for a worker */
	PGAIO_ROUTE_CACHED,			/* the issuer: found in the page cache */
	PGAIO_ROUTE_HINTED,			/* the issuer, having told the kernel earlier */
} PgAioReadRoute;

#define PGAIO_NUM_ROUTES (PGAIO_ROUTE_HINTED + 1)

/* Add a PgAioReadRoute to those with room for one. */
typedef enum PgAioCounter
{
	/* The policy needs these, and adds them up on every tick. */
	PGAIO_COUNT_CPU_WAIT_NS,
	PGAIO_COUNT_CPU_CHECKS,
	PGAIO_COUNT_CPU_CROWDED,
	PGAIO_COUNT_READS,
	PGAIO_COUNT_SERVICE_NS = PGAIO_COUNT_READS + PGAIO_NUM_ROUTES,

	/* These are only for monitoring. */
	PGAIO_COUNT_BLOCKS = PGAIO_COUNT_SERVICE_NS + PGAIO_NUM_ROUTES,
	PGAIO_COUNT_QUEUED_NS = PGAIO_COUNT_BLOCKS + PGAIO_NUM_ROUTES,
	PGAIO_COUNT_PROBE_MISSES,
	PGAIO_COUNT_PROBE_REFUSALS,
	PGAIO_COUNT_USEFUL_WAKEUPS,
	PGAIO_COUNT_WASTED_WAKEUPS,
} PgAioCounter;

#define PGAIO_NUM_POLICY_COUNTERS PGAIO_COUNT_BLOCKS
#define PGAIO_NUM_COUNTERS (PGAIO_COUNT_WASTED_WAKEUPS + 1)

typedef struct PgAioStats
{
	uint64		counters[PGAIO_NUM_COUNTERS];
	uint64		queue_histogram[PGAIO_HISTOGRAM_BUCKETS];
	uint64		service_histogram[PGAIO_HISTOGRAM_BUCKETS];
	TimestampTz reset_at;
} PgAioStats;

typedef struct PgAioPoolStatus
{
	int			running;
	int			active;			/* running and not parked */
	int			target;
	int			peak;
	int			min_workers;
	int			max_workers;
	int			queue_depth;
	const char *reason;
	uint32		starts;
	uint32		exits;
	uint32		failed_launches;
} PgAioPoolStatus;

typedef struct PgAioWorkerStatus
{
	int			id;
	int			pid;
	const char *state;
	uint64		reads;
	uint64		busy_ns;
	TimestampTz started_at;
} PgAioWorkerStatus;

typedef struct PgAioTablespaceStatus
{
	Oid			tablespace;		/* invalid for all that found no slot */
	int			in_flight;
	uint64		timed_reads;
	uint64		service_ns;
	bool		probed;
	bool		refused;
	bool		limited;		/* are scans giving way to point reads? */
} PgAioTablespaceStatus;

/* A decision, and the measurements that led to it. */
typedef struct PgAioResize
{
	uint64		number;
	TimestampTz at;
	int			old_target;
	int			new_target;
	const char *reason;
	double		reads_per_second;
	double		busy_workers;
	double		backlog;
	double		cpu_waiters;
	double		service_ms;		/* these two are NaN without such reads */
	double		sync_ms;
} PgAioResize;

typedef struct PgAioMonitor
{
	int			version;

	/* The rest may be called only if this returns true. */
	bool		(*enabled) (void);

	void		(*pool) (PgAioPoolStatus *status);
	void		(*stats) (PgAioStats *stats);
	void		(*reset_stats) (void);

	/*
	 * These fill in arrays of the greatest possible length, and return a
	 * count.
	 */
	int			(*workers) (PgAioWorkerStatus *statuses);
	int			(*tablespaces) (PgAioTablespaceStatus *statuses);
	int			(*resizes) (PgAioResize *resizes);
} PgAioMonitor;

#endif							/* IO_WORKER_MONITOR_H */
