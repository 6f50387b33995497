/*-------------------------------------------------------------------------
 *
 * worker_measure.c
 *	  AIO - measuring the load on the IO workers
 *
 * Time in service is counted by whichever process performs a read, in a cache
 * line of its own.  Time in the queue is the integral of the queue's depth, kept
 * up by those who change the depth and therefore hold the queue's lock anyway.
 * Unlike a sum over completed reads, it also shows reads that are still waiting.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/storage/aio/worker_measure.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "miscadmin.h"
#include "storage/aio_internal.h"
#include "storage/fd.h"
#include "storage/io_worker_pool.h"
#include "storage/proc.h"
#include "storage/shmem.h"

/*
 * How often a worker asks the kernel for its CPU waits.  That takes a few
 * microseconds, and is needed several times in each stint of a trial.
 */
#define CPU_WAIT_INTERVAL_NS (5 * NS_PER_MS)

/*
 * Written only by the process that has this ProcNumber, and carried on by its
 * successors.  Anyone may read them.
 */
typedef struct PgAioProcCounters
{
	pg_atomic_uint64 reads[PGAIO_NUM_ROUTES];
	pg_atomic_uint64 service_ns[PGAIO_NUM_ROUTES];
	pg_atomic_uint64 cpu_wait_ns;
} PgAioProcCounters;

typedef union PgAioProcCountersPadded
{
	PgAioProcCounters counters;
	char		pad[CACHELINEALIGN(sizeof(PgAioProcCounters))];
} PgAioProcCountersPadded;

/* Protected by AioWorkerSubmissionQueueLock. */
typedef struct PgAioQueueMeter
{
	/* The state that has held since changed_ns */
	int64		changed_ns;
	int16		depth;
	int16		serving;
	bool		worker_free;

	/* When the oldest read became the oldest */
	int64		head_since_ns;

	/* Integrals since the last sample */
	double		idle_ns;
	double		busy_ns;
	double		backlog_ns;

	/* The last sample */
	int64		sampled_ns;
	PgAioReadTotals sampled;
} PgAioQueueMeter;

static PgAioProcCountersPadded *proc_counters;
static PgAioQueueMeter *meter;

static int
num_procs(void)
{
	return MaxBackends + NUM_AUXILIARY_PROCS;
}

size_t
pgaio_measure_shmem_size(void)
{
	return add_size(CACHELINEALIGN(sizeof(PgAioQueueMeter)),
					mul_size(num_procs(), sizeof(PgAioProcCountersPadded)));
}

void
pgaio_measure_shmem_init(void)
{
	bool		found;

	meter = ShmemInitStruct("AioWorkerMeasure", pgaio_measure_shmem_size(), &found);
	proc_counters = (PgAioProcCountersPadded *)
		((char *) meter + CACHELINEALIGN(sizeof(PgAioQueueMeter)));
	if (found)
		return;

	memset(meter, 0, sizeof(*meter));
	meter->changed_ns = meter->sampled_ns = pgaio_clock_ns();

	for (int i = 0; i < num_procs(); i++)
	{
		PgAioProcCounters *counters = &proc_counters[i].counters;

		for (int route = 0; route < PGAIO_NUM_ROUTES; route++)
		{
			pg_atomic_init_u64(&counters->reads[route], 0);
			pg_atomic_init_u64(&counters->service_ns[route], 0);
		}
		pg_atomic_init_u64(&counters->cpu_wait_ns, 0);
	}
}

/* With a single writer there is no need for a locked instruction. */
static inline void
count(pg_atomic_uint64 *counter, uint64 amount)
{
	pg_atomic_write_u64(counter, pg_atomic_read_u64(counter) + amount);
}

/* Count a read that this process began at start_ns and has just completed. */
void
pgaio_measure_read(PgAioReadRoute route, int64 start_ns)
{
	PgAioProcCounters *counters = &proc_counters[MyProcNumber].counters;
	int64		service_ns = pgaio_clock_ns() - start_ns;

	count(&counters->service_ns[route], Max(service_ns, 0));
	count(&counters->reads[route], 1);
}

/* pgaio_io_perform_synchronously(), counted. */
void
pgaio_measure_perform(PgAioHandle *ioh, PgAioReadRoute route)
{
	int64		start_ns = pgaio_clock_ns();

	pgaio_io_perform_synchronously(ioh);
	pgaio_measure_read(route, start_ns);
}

/*
 * Count the time that this worker has spent runnable but not running.
 *
 * Only Linux tells us, in the second field of schedstat (see the kernel's
 * Documentation/scheduler/sched-stats.rst).  Without it, full CPUs are still
 * found by trial, if less surely.
 */
void
pgaio_measure_cpu_wait(int64 now_ns)
{
#ifdef __linux__
	static bool opened = false;
	static int	fd = -1;
	static int64 read_at_ns;
	static uint64 counted_ns;
	char		text[80];
	ssize_t		length;
	uint64		waited_ns;

	if (!opened && AcquireExternalFD())
	{
		opened = true;
		fd = open("/proc/self/schedstat", O_RDONLY | O_CLOEXEC);
		if (fd < 0)
			ReleaseExternalFD();
	}

	if (fd < 0 || now_ns - read_at_ns < CPU_WAIT_INTERVAL_NS)
		return;
	read_at_ns = now_ns;

	length = pg_pread(fd, text, sizeof(text) - 1, 0);
	text[Max(length, 0)] = '\0';
	if (sscanf(text, "%*s %" SCNu64, &waited_ns) != 1 || waited_ns < counted_ns)
		return;

	/* Waits while starting up held no read back, so the first only sets a base. */
	if (counted_ns > 0)
		count(&proc_counters[MyProcNumber].counters.cpu_wait_ns, waited_ns - counted_ns);
	counted_ns = Max(waited_ns, 1);
#endif
}

/* Add up all processes' counters.  Takes no lock. */
void
pgaio_measure_totals(PgAioReadTotals *totals)
{
	memset(totals, 0, sizeof(*totals));

	for (int i = 0; i < num_procs(); i++)
	{
		PgAioProcCounters *counters = &proc_counters[i].counters;

		for (int route = 0; route < PGAIO_NUM_ROUTES; route++)
		{
			totals->reads[route] += pg_atomic_read_u64(&counters->reads[route]);
			totals->service_ns[route] += pg_atomic_read_u64(&counters->service_ns[route]);
		}
		totals->cpu_wait_ns += pg_atomic_read_u64(&counters->cpu_wait_ns);
	}
}

/*
 * Integrate up to now_ns.  The clock is read before the lock is taken, so
 * callers may be slightly out of order.
 */
static inline void
advance(int64 now_ns)
{
	double		span_ns = now_ns - meter->changed_ns;

	Assert(LWLockHeldByMeInMode(AioWorkerSubmissionQueueLock, LW_EXCLUSIVE));

	if (span_ns <= 0)
		return;

	meter->changed_ns = now_ns;
	meter->busy_ns += span_ns * meter->serving;
	if (!meter->worker_free)
		meter->backlog_ns += span_ns * meter->depth;
	if (meter->depth == 0 && meter->serving == 0)
		meter->idle_ns += span_ns;
}

/* Record the state of the queue, which holds until the next call. */
void
pgaio_measure_queue(int64 now_ns, int depth, int serving, bool worker_free)
{
	advance(now_ns);

	if (meter->depth == 0 || depth < meter->depth)
		meter->head_since_ns = meter->changed_ns;
	meter->depth = depth;
	meter->serving = serving;
	meter->worker_free = worker_free;
}

/*
 * How far has a total moved since it was last sampled?  Totals are added up
 * without the lock, so ours can be older than the last sampler's.
 */
static double
take(uint64 *sampled, uint64 total)
{
	int64		change = (int64) (total - *sampled);

	if (change <= 0)
		return 0;
	*sampled = total;
	return change;
}

/* Fill in what has happened since the last sample. */
void
pgaio_measure_sample(int64 now_ns, const PgAioReadTotals *totals, PgAioSample *sample)
{
	PgAioUsage *usage = &sample->usage;
	double		reads[PGAIO_NUM_ROUTES];
	double		service_us[PGAIO_NUM_ROUTES];

	advance(now_ns);

	for (int route = 0; route < PGAIO_NUM_ROUTES; route++)
	{
		reads[route] = take(&meter->sampled.reads[route], totals->reads[route]);
		service_us[route] = take(&meter->sampled.service_ns[route],
								 totals->service_ns[route]) / NS_PER_US;
	}

	usage->elapsed_us = (double) (meter->changed_ns - meter->sampled_ns) / NS_PER_US;
	usage->idle_us = meter->idle_ns / NS_PER_US;
	usage->busy_us = meter->busy_ns / NS_PER_US;
	usage->backlog_us = meter->backlog_ns / NS_PER_US;
	usage->cpu_wait_us = take(&meter->sampled.cpu_wait_ns, totals->cpu_wait_ns) / NS_PER_US;
	usage->reads = reads[PGAIO_ROUTE_WORKER] + reads[PGAIO_ROUTE_OVERFLOW];
	usage->service_us = service_us[PGAIO_ROUTE_WORKER] + service_us[PGAIO_ROUTE_OVERFLOW];
	usage->overflow_us = service_us[PGAIO_ROUTE_OVERFLOW];
	usage->sync_reads = reads[PGAIO_ROUTE_SYNCHRONOUS];
	usage->sync_us = service_us[PGAIO_ROUTE_SYNCHRONOUS];

	sample->oldest_wait_us = meter->depth == 0 ? 0 :
		(double) (meter->changed_ns - meter->head_since_ns) / NS_PER_US;

	meter->sampled_ns = meter->changed_ns;
	meter->idle_ns = meter->busy_ns = meter->backlog_ns = 0;
}
