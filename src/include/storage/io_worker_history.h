/*-------------------------------------------------------------------------
 *
 * io_worker_history.h
 *	  A record of the IO worker pool's decisions.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/include/storage/io_worker_history.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef IO_WORKER_HISTORY_H
#define IO_WORKER_HISTORY_H

#include "datatype/timestamp.h"
#include "storage/io_worker_policy.h"

#define PGAIO_MAX_RESIZES 512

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

/* The pool does not see synchronous reads.  This gives their latency, or 0. */
extern PGDLLIMPORT double (*pgaio_history_sync_us_hook) (void);

extern size_t pgaio_history_shmem_size(void);
extern void pgaio_history_shmem_init(void);
extern void pgaio_history_record(int64 now_ns, int old_target, const PgAioDecision *decision);
extern void pgaio_history_log(void);
extern int	pgaio_history_read(PgAioResize *resizes);

#endif							/* IO_WORKER_HISTORY_H */
