/*-------------------------------------------------------------------------
 *
 * worker_tablespace.c
 *	  AIO - what we know about each tablespace's storage
 *
 * A tablespace stands in for a device.  It claims a slot at its first read and
 * keeps it until the server restarts; when slots run out, the rest share the last.
 * There is no lock.  Processes add to a slot about once for each millisecond that
 * they spend reading, so its cache line is not hot.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/storage/aio/worker_tablespace.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "port/atomics.h"
#include "storage/aio_internal.h"
#include "storage/io_worker_measure.h"
#include "storage/shmem.h"

#define FLUSH_NS NS_PER_MS

/*
 * Others are waiting if, over a window, at least half a process was.  That
 * disregards the odd catalog or index page.  The window holds a few reads of a
 * spinning disk.
 */
#define WAITERS_WINDOW_NS (25 * NS_PER_MS)

typedef enum PgAioProbeSupport
{
	PROBES_UNTRIED,
	PROBES_WORK,
	PROBES_REFUSED,
} PgAioProbeSupport;

typedef struct PgAioTablespaceSlot
{
	/* Read often, and changed once or twice */
	pg_atomic_uint32 oid;
	pg_atomic_uint32 probe_support;

	char		pad[PG_CACHE_LINE_SIZE - 2 * sizeof(pg_atomic_uint32)];

	pg_atomic_uint64 reads;
	pg_atomic_uint64 service_ns;
	pg_atomic_uint64 sync_wait_ns;	/* synchronous reads from the device */
	pg_atomic_uint64 had_waiters_ns;	/* when last seen; for monitoring */

	char		pad2[PG_CACHE_LINE_SIZE - 4 * sizeof(pg_atomic_uint64)];
} PgAioTablespaceSlot;

/* This process's view of the slot with the same index. */
typedef struct PgAioTablespaceLocal
{
	/* Not yet added to the slot */
	uint64		reads;
	uint64		service_ns;
	uint64		sync_wait_ns;

	uint64		own_wait_ns;	/* our part of the slot's sync_wait_ns */
	int64		window_start_ns;
	uint64		others_wait_ns; /* at that time */
	bool		has_waiters;
} PgAioTablespaceLocal;

static PgAioTablespaceSlot *slots;
static PgAioTablespaceLocal locals[PGAIO_MAX_TABLESPACES];

size_t
pgaio_tablespace_shmem_size(void)
{
	return PGAIO_MAX_TABLESPACES * sizeof(PgAioTablespaceSlot);
}

void
pgaio_tablespace_shmem_init(void)
{
	bool		found;

	slots = ShmemInitStruct("AioWorkerTablespaces", pgaio_tablespace_shmem_size(), &found);
	for (int i = 0; !found && i < PGAIO_MAX_TABLESPACES; i++)
	{
		pg_atomic_init_u32(&slots[i].oid, InvalidOid);
		pg_atomic_init_u32(&slots[i].probe_support, PROBES_UNTRIED);
		pg_atomic_init_u64(&slots[i].reads, 0);
		pg_atomic_init_u64(&slots[i].service_ns, 0);
		pg_atomic_init_u64(&slots[i].sync_wait_ns, 0);
		pg_atomic_init_u64(&slots[i].had_waiters_ns, 0);
	}
}

/* Which slot is this tablespace's? */
int
pgaio_tablespace_index(Oid tablespace)
{
	static Oid	last_tablespace = InvalidOid;
	static int	index = PGAIO_MAX_TABLESPACES - 1;

	if (tablespace == last_tablespace)
		return index;
	last_tablespace = tablespace;

	for (index = 0; index < PGAIO_MAX_TABLESPACES - 1; index++)
	{
		uint32		oid = pg_atomic_read_u32(&slots[index].oid);

		/* If the exchange fails, it tells us who got there first. */
		if (oid == InvalidOid && pg_atomic_compare_exchange_u32(&slots[index].oid, &oid, tablespace))
			break;
		if (oid == tablespace)
			break;
	}
	return index;
}

/* Count a read that was timed from its start to its end. */
void
pgaio_tablespace_count(Oid tablespace, int64 service_ns, bool synchronous)
{
	int			index = pgaio_tablespace_index(tablespace);
	PgAioTablespaceLocal *local = &locals[index];

	local->reads++;
	local->service_ns += service_ns;
	if (synchronous && service_ns >= PGAIO_DEVICE_READ_NS)
		local->sync_wait_ns += service_ns;

	if (local->service_ns < FLUSH_NS)
		return;

	pg_atomic_fetch_add_u64(&slots[index].reads, local->reads);
	pg_atomic_fetch_add_u64(&slots[index].service_ns, local->service_ns);
	pg_atomic_fetch_add_u64(&slots[index].sync_wait_ns, local->sync_wait_ns);
	local->own_wait_ns += local->sync_wait_ns;
	local->reads = local->service_ns = local->sync_wait_ns = 0;
}

/* Are other processes waiting for synchronous reads from this device? */
bool
pgaio_tablespace_has_waiters(Oid tablespace, int64 now_ns)
{
	int			index = pgaio_tablespace_index(tablespace);
	PgAioTablespaceLocal *local = &locals[index];
	int64		window_ns = now_ns - local->window_start_ns;

	if (!pgaio_clock_before(now_ns, local->window_start_ns + WAITERS_WINDOW_NS, WAITERS_WINDOW_NS))
	{
		uint64		others_ns = pg_atomic_read_u64(&slots[index].sync_wait_ns) - local->own_wait_ns;

		local->has_waiters = local->window_start_ns != 0 && window_ns > 0 &&
			others_ns - local->others_wait_ns >= window_ns / 2;
		local->window_start_ns = now_ns;
		local->others_wait_ns = others_ns;
		if (local->has_waiters)
			pg_atomic_write_u64(&slots[index].had_waiters_ns, now_ns);
	}

	return local->has_waiters;
}

bool
pgaio_tablespace_can_probe(Oid tablespace)
{
	return pg_atomic_read_u32(&slots[pgaio_tablespace_index(tablespace)].probe_support) != PROBES_REFUSED;
}

/* Remember how a probe was received.  A refusal is final. */
void
pgaio_tablespace_probed(Oid tablespace, bool refused)
{
	pg_atomic_uint32 *support = &slots[pgaio_tablespace_index(tablespace)].probe_support;
	uint32		untried = PROBES_UNTRIED;

	if (refused)
		pg_atomic_write_u32(support, PROBES_REFUSED);
	else if (pg_atomic_read_u32(support) == untried)
		pg_atomic_compare_exchange_u32(support, &untried, PROBES_WORK);
}

int
pgaio_tablespace_status(PgAioTablespaceStatus *statuses)
{
	int64		now_ns = pgaio_clock_ns();
	int64		lapse_ns = PGAIO_LOAD_OVER_US * NS_PER_US;
	int			count;

	/* Slots are claimed in order, and the last is in use once the rest are. */
	for (count = 0; count < PGAIO_MAX_TABLESPACES; count++)
	{
		PgAioTablespaceSlot *slot = &slots[count];
		PgAioTablespaceStatus *status = &statuses[count];
		uint32		support = pg_atomic_read_u32(&slot->probe_support);
		int64		had_waiters_ns = pg_atomic_read_u64(&slot->had_waiters_ns);

		status->tablespace = pg_atomic_read_u32(&slot->oid);
		if (status->tablespace == InvalidOid && count < PGAIO_MAX_TABLESPACES - 1)
			break;
		status->in_flight = 0;
		status->timed_reads = pg_atomic_read_u64(&slot->reads);
		status->service_ns = pg_atomic_read_u64(&slot->service_ns);
		status->probed = support != PROBES_UNTRIED;
		status->refused = support == PROBES_REFUSED;
		status->limited = had_waiters_ns != 0 &&
			pgaio_clock_before(now_ns, had_waiters_ns + lapse_ns, lapse_ns);
	}

	/* A handle can be reused as we look, which at worst miscounts one read. */
	for (uint32 i = 0; i < pgaio_ctl->io_handle_count; i++)
	{
		volatile PgAioHandle *ioh = &pgaio_ctl->io_handles[i];

		if (ioh->state != PGAIO_HS_SUBMITTED && ioh->state != PGAIO_HS_COMPLETED_IO)
			continue;
		for (int slot = 0; slot < count; slot++)
		{
			if (statuses[slot].tablespace == ioh->target_data.smgr.rlocator.spcOid ||
				statuses[slot].tablespace == InvalidOid)
			{
				statuses[slot].in_flight++;
				break;
			}
		}
	}

	return count;
}
