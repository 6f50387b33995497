/*-------------------------------------------------------------------------
 *
 * io_worker_pool.h
 *	  Making the set of IO workers match the policy's decision.
 *
 * See src/backend/storage/aio/README.pool.md for the design and the locking.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/include/storage/io_worker_pool.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef IO_WORKER_POOL_H
#define IO_WORKER_POOL_H

#include "datatype/timestamp.h"
#include "storage/aio_types.h"

/* A set of workers, as one bit for each worker id. */
typedef uint32 PgAioWorkerSet;

/* What a worker is to do next. */
typedef enum PgAioWorkerStep
{
	PGAIO_WORKER_SERVE,			/* take the oldest read from the queue */
	PGAIO_WORKER_SLEEP,
	PGAIO_WORKER_EXIT,
} PgAioWorkerStep;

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

extern size_t pgaio_pool_shmem_size(void);
extern void pgaio_pool_shmem_init(void);
extern int	pgaio_pool_join(void);
extern bool pgaio_pool_has_workers(void);
extern PgAioWorkerSet pgaio_pool_submitted(int64 now_ns, int depth);
extern PgAioWorkerStep pgaio_pool_next_step(int64 now_ns, bool leaving,
											PgAioWorkerSet *wakeups, long *timeout_ms);
extern void pgaio_pool_wake(PgAioWorkerSet workers);
extern void pgaio_pool_tick(bool force);
extern void pgaio_pool_wait_one(PgAioHandle *ioh, uint64 ref_generation);
extern void pgaio_pool_status(PgAioPoolStatus *status);
extern int	pgaio_pool_workers(PgAioWorkerStatus *statuses);

#endif							/* IO_WORKER_POOL_H */
