/*-------------------------------------------------------------------------
 *
 * worker_holdup.c
 *	  AIO - noticing that a device is holding up the IO workers' queue
 *
 * There is one queue, and on a full device the pool stays small and the queue
 * long, by design.  A read that would take microseconds then waits for as long
 * as the slow ones ahead of it do.
 *
 * The sign of that is a read that waits long for a worker, and then puts the
 * worker to sleep.  A long wait alone would not do: behind cached reads, it is
 * what makes the pool grow.  Workers note whose reads those are, and for which
 * tablespace, and issuers of faster ones then keep out of the queue.
 *
 * There is no lock.  Workers may overwrite one another's figures, but each of
 * those is recent, and the worst that a wrong one does is choose a slower route.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/storage/aio/worker_holdup.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/resource.h>

#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/aio_internal.h"
#include "storage/io_worker_holdup.h"
#include "storage/proc.h"
#include "storage/shmem.h"

/* The default look-ahead of 2MB covers about this much of a cached scan. */
#define LONG_WAIT_NS NS_PER_MS

/* A hold-up is over after this long without a sign: ten seeks of a disk. */
#define LAPSE_NS (100 * NS_PER_MS)

/* Issuers read what workers write here, so each writes it only this often. */
#define RENEWAL_NS (LAPSE_NS / 10)

/*
 * Devices of one kind differ by less than this, and ones of different kinds by
 * more.
 */
#define SLOWER_FACTOR 4

typedef struct PgAioHoldupTablespace
{
	pg_atomic_uint64 until_ns;	/* its reads are holding up the queue */
	pg_atomic_uint64 service_ns;	/* mean for those that waited long, or 0 */
} PgAioHoldupTablespace;

typedef struct PgAioHoldupShared
{
	/* The latest of the tablespaces' times, to spare issuers a look at each */
	pg_atomic_uint64 until_ns;

	PgAioHoldupTablespace tablespaces[PGAIO_MAX_TABLESPACES];

	/* By ProcNumber: until when its reads are among those that sleep */
	pg_atomic_uint64 owner_until_ns[FLEXIBLE_ARRAY_MEMBER];
} PgAioHoldupShared;

/* A worker's long-waiting reads of one tablespace, since it last published. */
typedef struct PgAioHoldupBatch
{
	int64		due_ns;
	int64		reads;
	int64		service_ns;
} PgAioHoldupBatch;

static PgAioHoldupShared *shared;

/* In a worker.  The owner is invalid unless the current read waited long. */
static ProcNumber watched_owner = INVALID_PROC_NUMBER;
static long sleeps_before;
static PgAioHoldupBatch batches[PGAIO_MAX_TABLESPACES];

size_t
pgaio_holdup_shmem_size(void)
{
	return add_size(offsetof(PgAioHoldupShared, owner_until_ns),
					mul_size(MaxBackends + NUM_AUXILIARY_PROCS, sizeof(pg_atomic_uint64)));
}

void
pgaio_holdup_shmem_init(void)
{
	bool		found;

	shared = ShmemInitStruct("AioWorkerHoldup", pgaio_holdup_shmem_size(), &found);
	if (found)
		return;

	pg_atomic_init_u64(&shared->until_ns, 0);
	for (int i = 0; i < PGAIO_MAX_TABLESPACES; i++)
	{
		pg_atomic_init_u64(&shared->tablespaces[i].until_ns, 0);
		pg_atomic_init_u64(&shared->tablespaces[i].service_ns, 0);
	}
	for (int i = 0; i < MaxBackends + NUM_AUXILIARY_PROCS; i++)
		pg_atomic_init_u64(&shared->owner_until_ns[i], 0);
}

/* How often has this process slept?  Being preempted does not count. */
static long
count_sleeps(void)
{
#ifndef WIN32
	struct rusage usage;

	if (getrusage(RUSAGE_SELF, &usage) == 0)
		return usage.ru_nvcsw;
#endif
	return 0;
}

static bool
holds(pg_atomic_uint64 *until_ns, int64 now_ns)
{
	return pgaio_clock_before(now_ns, pg_atomic_read_u64(until_ns), LAPSE_NS);
}

static void
renew(pg_atomic_uint64 *until_ns, int64 now_ns)
{
	if (!holds(until_ns, now_ns + LAPSE_NS - RENEWAL_NS))
		pg_atomic_write_u64(until_ns, now_ns + LAPSE_NS);
}

/* In a worker, around each read. */
void
pgaio_holdup_before_read(PgAioHandle *ioh, int64 waited_ns)
{
	watched_owner = waited_ns >= LONG_WAIT_NS ? ioh->owner_procno : INVALID_PROC_NUMBER;
	if (watched_owner != INVALID_PROC_NUMBER)
		sleeps_before = count_sleeps();
}

void
pgaio_holdup_after_read(const PgAioTimedRead *read)
{
	int64		now_ns;
	int			index;
	PgAioHoldupTablespace *tablespace;
	PgAioHoldupBatch *batch;

	if (watched_owner == INVALID_PROC_NUMBER)
		return;

	now_ns = pgaio_clock_ns();
	index = pgaio_tablespace_index(read->tablespace);
	tablespace = &shared->tablespaces[index];
	batch = &batches[index];

	batch->reads++;
	batch->service_ns += Max(now_ns - read->start_ns, 1);
	if (!pgaio_clock_before(now_ns, batch->due_ns, RENEWAL_NS))
	{
		uint64		old_ns = pg_atomic_read_u64(&tablespace->service_ns);
		uint64		new_ns = batch->service_ns / batch->reads;

		pg_atomic_write_u64(&tablespace->service_ns, old_ns == 0 ? new_ns : (old_ns + new_ns) / 2);
		batch->due_ns = now_ns + RENEWAL_NS;
		batch->reads = 0;
		batch->service_ns = 0;
	}

	if (count_sleeps() != sleeps_before)
	{
		renew(&shared->owner_until_ns[watched_owner], now_ns);
		renew(&tablespace->until_ns, now_ns);
		renew(&shared->until_ns, now_ns);
	}
}

/* In an issuer. */
PgAioHoldup
pgaio_holdup(Oid tablespace)
{
	int64		now_ns = pgaio_clock_ns();
	uint64		own_ns;

	if (!holds(&shared->until_ns, now_ns))
		return PGAIO_HOLDUP_NONE;

	/* Until a read of this tablespace has stood in the queue, we cannot tell. */
	own_ns = pg_atomic_read_u64(&shared->tablespaces[pgaio_tablespace_index(tablespace)].service_ns);
	for (int i = 0; own_ns != 0 && i < PGAIO_MAX_TABLESPACES; i++)
	{
		PgAioHoldupTablespace *other = &shared->tablespaces[i];

		if (holds(&other->until_ns, now_ns) &&
			pg_atomic_read_u64(&other->service_ns) > SLOWER_FACTOR * own_ns)
			return PGAIO_HOLDUP_SLOWER;
	}

	return holds(&shared->owner_until_ns[MyProcNumber], now_ns) ?
		PGAIO_HOLDUP_NONE : PGAIO_HOLDUP_OTHERS;
}
