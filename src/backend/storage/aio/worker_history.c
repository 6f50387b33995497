/*-------------------------------------------------------------------------
 *
 * worker_history.c
 *	  AIO - a record of the IO worker pool's decisions
 *
 * Decisions go into a ring, under the queue's lock.  Readers take no lock: they
 * copy an entry, and discard the copy if its number was not the same before and
 * after.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/storage/aio/worker_history.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "port/atomics.h"
#include "storage/io_worker.h"
#include "storage/io_worker_clock.h"
#include "storage/io_worker_history.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/float.h"
#include "utils/timestamp.h"

/* This lets through growth from any minimum to any maximum, several times. */
#define LOG_BURST_LINES 20
#define LOG_BURST_NS (20 * NS_PER_S)

typedef struct PgAioHistoryEntry
{
	pg_atomic_uint64 number;	/* 0 while being written */
	PgAioPoolReason reason;		/* since pointers can differ between processes */
	PgAioResize resize;
} PgAioHistoryEntry;

typedef struct PgAioHistory
{
	pg_atomic_uint64 last_number;

	int64		burst_start_ns;
	int			burst_lines;
	int			unlogged;

	PgAioHistoryEntry entries[PGAIO_MAX_RESIZES];
} PgAioHistory;

/* GUC */
bool		log_io_workers = false;

double		(*pgaio_history_sync_us_hook) (void);

static PgAioHistory *history;

/* What this process is to log once it has released the lock. */
static bool log_pending;
static PgAioResize log_resize;
static int	log_unlogged;

size_t
pgaio_history_shmem_size(void)
{
	return CACHELINEALIGN(sizeof(PgAioHistory));
}

void
pgaio_history_shmem_init(void)
{
	bool		found;

	history = ShmemInitStruct("AioWorkerHistory", sizeof(PgAioHistory), &found);
	if (found)
		return;

	memset(history, 0, sizeof(*history));
	pg_atomic_init_u64(&history->last_number, 0);
	for (int i = 0; i < PGAIO_MAX_RESIZES; i++)
		pg_atomic_init_u64(&history->entries[i].number, 0);
}

static double
mean_ms(double total_us, double reads)
{
	return reads > 0 ? total_us / reads / 1000 : get_float8_nan();
}

static void
maybe_log(int64 now_ns, const PgAioResize *resize)
{
	if (!log_io_workers || resize->old_target == resize->new_target)
		return;

	if (!pgaio_clock_before(now_ns, history->burst_start_ns + LOG_BURST_NS, LOG_BURST_NS))
	{
		history->burst_start_ns = now_ns;
		history->burst_lines = 0;
	}
	if (history->burst_lines == LOG_BURST_LINES)
	{
		history->unlogged++;
		return;
	}

	history->burst_lines++;
	log_pending = true;
	log_resize = *resize;
	log_unlogged = history->unlogged;
	history->unlogged = 0;
}

/* The caller holds the lock, and calls pgaio_history_log() after releasing it. */
void
pgaio_history_record(int64 now_ns, int old_target, const PgAioDecision *decision)
{
	uint64		number = pg_atomic_read_u64(&history->last_number) + 1;
	PgAioHistoryEntry *entry = &history->entries[number % PGAIO_MAX_RESIZES];
	const PgAioUsage *basis = &decision->basis;
	double		elapsed_us = Max(basis->elapsed_us, 1);
	double		sync_us = pgaio_history_sync_us_hook ? pgaio_history_sync_us_hook() : 0;
	PgAioResize resize = {
		.number = number,
		.at = GetCurrentTimestamp(),
		.old_target = old_target,
		.new_target = decision->target,
		.reason = pgaio_policy_reason_name(decision->reason),
		.reads_per_second = basis->reads / elapsed_us * USECS_PER_SEC,
		.busy_workers = basis->busy_us / elapsed_us,
		.backlog = basis->backlog_us / elapsed_us,
		.cpu_waiters = basis->cpu_wait_us / elapsed_us,
		.service_ms = mean_ms(basis->service_us, basis->reads),
		.sync_ms = mean_ms(sync_us, sync_us > 0 ? 1 : 0),
	};

	Assert(LWLockHeldByMeInMode(AioWorkerSubmissionQueueLock, LW_EXCLUSIVE));

	pg_atomic_write_membarrier_u64(&entry->number, 0);
	entry->reason = decision->reason;
	entry->resize = resize;
	pg_atomic_write_membarrier_u64(&entry->number, number);
	pg_atomic_write_u64(&history->last_number, number);

	maybe_log(now_ns, &resize);
}

/* This may run in any process that waits for a read, whose query is beside the point. */
void
pgaio_history_log(void)
{
	if (!log_pending)
		return;
	log_pending = false;

	ereport(LOG_SERVER_ONLY,
			errmsg("I/O worker pool resized from %d to %d: %s",
				   log_resize.old_target, log_resize.new_target, log_resize.reason),
			log_unlogged > 0 ?
			errdetail_plural("%d earlier resize was not logged.",
							 "%d earlier resizes were not logged.",
							 log_unlogged, log_unlogged) : 0,
			errhidestmt(true), errhidecontext(true));
}

/* Copy out the decisions that we still have, oldest first. */
int
pgaio_history_read(PgAioResize *resizes)
{
	uint64		last = pg_atomic_read_u64(&history->last_number);
	int			count = 0;

	for (uint64 number = last - Min(last, PGAIO_MAX_RESIZES) + 1; number <= last; number++)
	{
		PgAioHistoryEntry *entry = &history->entries[number % PGAIO_MAX_RESIZES];

		if (pg_atomic_read_membarrier_u64(&entry->number) != number)
			continue;
		resizes[count] = entry->resize;
		resizes[count].reason = pgaio_policy_reason_name(entry->reason);
		if (pg_atomic_read_membarrier_u64(&entry->number) == number)
			count++;
	}

	return count;
}
