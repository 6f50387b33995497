/*-------------------------------------------------------------------------
 *
 * io_worker_monitor.h
 *	  What the IO worker pool tells monitoring extensions.
 *
 * An extension that named the server's functions could not be loaded, and so
 * could not explain itself, on a server without them.  Instead it finds a
 * PgAioMonitor through a rendezvous variable.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/include/storage/io_worker_monitor.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef IO_WORKER_MONITOR_H
#define IO_WORKER_MONITOR_H

#define PGAIO_MONITOR_RENDEZVOUS "io worker monitor"

/* Increase this with any change to the structs below. */
#define PGAIO_MONITOR_VERSION 1

/* The fields are read one by one, without a lock. */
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

typedef struct PgAioMonitor
{
	int			version;

	/* The rest may be called only if this returns true. */
	bool		(*enabled) (void);

	void		(*pool_status) (PgAioPoolStatus *status);
} PgAioMonitor;

#endif							/* IO_WORKER_MONITOR_H */
