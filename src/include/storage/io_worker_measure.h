/*-------------------------------------------------------------------------
 *
 * io_worker_measure.h
 *	  Counting and timing reads under io_method=worker.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/include/storage/io_worker_measure.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef IO_WORKER_MEASURE_H
#define IO_WORKER_MEASURE_H

#include "portability/instr_time.h"
#include "storage/aio_types.h"
#include "storage/io_worker_monitor.h"
#include "storage/io_worker_policy.h"
#include "storage/io_worker_probe.h"

/* No read of a block from memory takes this long, and few devices are quicker. */
#define PGAIO_DEVICE_READ_NS (20 * NS_PER_US)

/* What has to be known about a read after its handle may have been reused. */
typedef struct PgAioTimedRead
{
	int64		start_ns;
	Oid			tablespace;
	int			blocks;
} PgAioTimedRead;

/* A monotonic clock that all processes share. */
static inline int64
pgaio_clock_ns(void)
{
	instr_time	now;

	INSTR_TIME_SET_CURRENT(now);
	return INSTR_TIME_GET_NANOSEC(now);
}

/*
 * Is a deadline still to come, given that it was set at most span_ns ahead?
 *
 * If it is much further off than that, the clock has gone back after all, as it
 * can where instr_time.h finds no monotonic one.  Nothing should then be put off
 * until it has caught up.
 */
static inline bool
pgaio_clock_before(int64 now_ns, int64 deadline_ns, int64 span_ns)
{
	return now_ns < deadline_ns && deadline_ns - now_ns <= span_ns + NS_PER_S;
}

/* worker_measure.c */
extern size_t pgaio_measure_shmem_size(void);
extern void pgaio_measure_shmem_init(void);
extern void pgaio_count(PgAioCounter counter, uint64 amount);
extern void pgaio_measure_probe(Oid tablespace, int blocks, PgAioProbeOutcome outcome);
extern PgAioTimedRead pgaio_measure_begin(PgAioHandle *ioh);
extern void pgaio_measure_perform(PgAioHandle *ioh, PgAioReadRoute route);
extern void pgaio_measure_worker_read(const PgAioTimedRead *read, int64 queued_ns);
extern void pgaio_measure_totals(uint64 *totals, int count);
extern uint64 pgaio_measure_proc_total(ProcNumber proc, PgAioCounter counter);
extern void pgaio_measure_histograms(PgAioStats *stats);
extern void pgaio_measure_queue(int64 now_ns, int depth, int serving, bool worker_free);
extern void pgaio_measure_sample(int64 now_ns, const uint64 *totals, PgAioSample *sample);

/* worker_cpu.c */
extern void pgaio_measure_cpus(int64 now_ns);

/* worker_tablespace.c */
extern size_t pgaio_tablespace_shmem_size(void);
extern void pgaio_tablespace_shmem_init(void);
extern int	pgaio_tablespace_index(Oid tablespace);
extern void pgaio_tablespace_count(Oid tablespace, int64 service_ns, bool synchronous);
extern bool pgaio_tablespace_has_waiters(Oid tablespace, int64 now_ns);
extern bool pgaio_tablespace_can_probe(Oid tablespace);
extern void pgaio_tablespace_probed(Oid tablespace, bool refused);
extern int	pgaio_tablespace_status(PgAioTablespaceStatus *statuses);

#endif							/* IO_WORKER_MEASURE_H */
