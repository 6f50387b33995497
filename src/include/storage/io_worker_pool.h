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

#include "portability/instr_time.h"
#include "storage/aio_types.h"
#include "storage/io_worker_monitor.h"
#include "storage/io_worker_policy.h"

/* A set of workers, as one bit for each worker id. */
typedef uint32 PgAioWorkerSet;

/* What a worker is to do next. */
typedef enum PgAioWorkerStep
{
	PGAIO_WORKER_SERVE,			/* take the oldest read from the queue */
	PGAIO_WORKER_SLEEP,
	PGAIO_WORKER_EXIT,
} PgAioWorkerStep;

/* Who performed a read, and why. */
typedef enum PgAioReadRoute
{
	PGAIO_ROUTE_WORKER,
	PGAIO_ROUTE_OVERFLOW,		/* the submitter: no room, or no workers */
	PGAIO_ROUTE_SYNCHRONOUS,	/* the issuer: not eligible for a worker */
} PgAioReadRoute;

#define PGAIO_NUM_ROUTES (PGAIO_ROUTE_SYNCHRONOUS + 1)

/* Sums since the server started.  They wrap, so use only their differences. */
typedef struct PgAioReadTotals
{
	uint64		reads[PGAIO_NUM_ROUTES];
	uint64		service_ns[PGAIO_NUM_ROUTES];
	uint64		cpu_wait_ns;
} PgAioReadTotals;

/* A monotonic clock that all processes share. */
static inline int64
pgaio_clock_ns(void)
{
	instr_time	now;

	INSTR_TIME_SET_CURRENT(now);
	return INSTR_TIME_GET_NANOSEC(now);
}

/* worker_measure.c */
extern size_t pgaio_measure_shmem_size(void);
extern void pgaio_measure_shmem_init(void);
extern void pgaio_measure_read(PgAioReadRoute route, int64 start_ns);
extern void pgaio_measure_perform(PgAioHandle *ioh, PgAioReadRoute route);
extern void pgaio_measure_cpu_wait(int64 now_ns);
extern void pgaio_measure_totals(PgAioReadTotals *totals);
extern void pgaio_measure_queue(int64 now_ns, int depth, int serving, bool worker_free);
extern void pgaio_measure_sample(int64 now_ns, const PgAioReadTotals *totals,
								 PgAioSample *sample);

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
extern void pgaio_pool_offer_monitor(void);

/* worker_launch.c */
extern size_t pgaio_launch_shmem_size(void);
extern void pgaio_launch_shmem_init(void);
extern PgAioPolicySettings pgaio_launch_settings(void);
extern uint32 pgaio_launch_failures(void);

#endif							/* IO_WORKER_POOL_H */
