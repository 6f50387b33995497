/*-------------------------------------------------------------------------
 *
 * worker_monitor.c
 *	  AIO - the interface for monitoring io_method=worker
 *
 * Only its owner may write a counter, so a reset cannot zero them.  It notes their
 * totals instead, and readers subtract those.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/storage/aio/worker_monitor.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "port/atomics.h"
#include "storage/aio_subsys.h"
#include "storage/io_worker_pool.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/timestamp.h"

typedef struct PgAioStatsBaseline
{
	slock_t		mutex;			/* never taken on behalf of a read */
	PgAioStats	stats;
} PgAioStatsBaseline;

static PgAioStatsBaseline *baseline;

static void
read_totals(PgAioStats *stats)
{
	pgaio_measure_totals(stats->counters, PGAIO_NUM_COUNTERS);
	pgaio_measure_histograms(stats);
}

static void
subtract(uint64 *values, const uint64 *amounts, int count)
{
	for (int i = 0; i < count; i++)
		values[i] -= amounts[i];
}

static void
read_stats(PgAioStats *stats)
{
	PgAioStats	base;

	/* In this order, so that a concurrent reset cannot overtake our totals. */
	SpinLockAcquire(&baseline->mutex);
	base = baseline->stats;
	SpinLockRelease(&baseline->mutex);
	pg_read_barrier();
	read_totals(stats);

	subtract(stats->counters, base.counters, PGAIO_NUM_COUNTERS);
	subtract(stats->queue_histogram, base.queue_histogram, PGAIO_HISTOGRAM_BUCKETS);
	subtract(stats->service_histogram, base.service_histogram, PGAIO_HISTOGRAM_BUCKETS);
	stats->reset_at = base.reset_at;
}

static void
reset_stats(void)
{
	PgAioStats	totals;

	read_totals(&totals);
	totals.reset_at = GetCurrentTimestamp();

	SpinLockAcquire(&baseline->mutex);
	baseline->stats = totals;
	SpinLockRelease(&baseline->mutex);
}

size_t
pgaio_monitor_shmem_size(void)
{
	return CACHELINEALIGN(sizeof(PgAioStatsBaseline));
}

/* Called whichever IO method is in use, so that extensions can find that out. */
void
pgaio_monitor_shmem_init(void)
{
	static PgAioMonitor monitor = {
		.version = PGAIO_MONITOR_VERSION,
		.enabled = pgaio_workers_enabled,
		.pool = pgaio_pool_status,
		.stats = read_stats,
		.reset_stats = reset_stats,
		.workers = pgaio_pool_workers,
		.tablespaces = pgaio_tablespace_status,
		.resizes = pgaio_history_read,
	};
	bool		found;

	baseline = ShmemInitStruct("AioWorkerMonitor", sizeof(PgAioStatsBaseline), &found);
	if (!found)
	{
		memset(baseline, 0, sizeof(*baseline));
		SpinLockInit(&baseline->mutex);
		baseline->stats.reset_at = GetCurrentTimestamp();
	}

	*find_rendezvous_variable(PGAIO_MONITOR_RENDEZVOUS) = &monitor;
}
