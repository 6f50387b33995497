/*-------------------------------------------------------------------------
 *
 * io_worker_pool.h
 *	  Internal interfaces between the parts of io_method=worker.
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

#include "storage/io_worker_measure.h"

/* A set of workers, as one bit for each worker id. */
typedef uint32 PgAioWorkerSet;

/* What a worker is to do next. */
typedef enum PgAioWorkerStep
{
	PGAIO_WORKER_SERVE,			/* take the oldest read from the queue */
	PGAIO_WORKER_SLEEP,
	PGAIO_WORKER_EXIT,
} PgAioWorkerStep;

/* worker_pool.c */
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
extern int	pgaio_pool_target(void);
extern int	pgaio_pool_awake_workers(void);
extern bool pgaio_pool_has_spare_cpu(void);
extern void pgaio_pool_status(PgAioPoolStatus *status);
extern int	pgaio_pool_workers(PgAioWorkerStatus *statuses);

/* worker_launch.c */
extern size_t pgaio_launch_shmem_size(void);
extern void pgaio_launch_shmem_init(void);
extern PgAioPolicySettings pgaio_launch_settings(void);
extern uint32 pgaio_launch_failures(void);

/* worker_history.c */
extern size_t pgaio_history_shmem_size(void);
extern void pgaio_history_shmem_init(void);
extern void pgaio_history_record(int64 now_ns, int old_target, const PgAioDecision *decision);
extern void pgaio_history_log(void);
extern int	pgaio_history_read(PgAioResize *resizes);

/* worker_monitor.c */
extern size_t pgaio_monitor_shmem_size(void);
extern void pgaio_monitor_shmem_init(void);

#endif							/* IO_WORKER_POOL_H */
