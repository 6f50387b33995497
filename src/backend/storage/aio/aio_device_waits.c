/*-------------------------------------------------------------------------
 *
 * aio_device_waits.c
 *	  AIO - the reads that this process has lately had to wait for
 *
 * A wait is a read that went to storage, and for which the process had to sleep.
 * It is the sign that looking ahead would pay.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/storage/aio/aio_device_waits.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/resource.h>

#include "storage/aio_reads.h"
#include "storage/aio_waits.h"
#include "storage/fd.h"
#include "utils/injection_point.h"

/* Waits that are further apart than this many times their length cost little. */
#define CLOSE_FACTOR 8

PgAioWaits	pgaio_waits;
pgaio_wait_hook_type pgaio_wait_hook;

void
pgaio_waits_add(const PgAioWait *wait)
{
	const PgAioWait *last = &pgaio_waits.ring[(pgaio_waits.count - 1) % PGAIO_RECENT_WAITS];

	if (pgaio_waits.alert > 0 ||
		wait->start_ns - last->end_ns <= CLOSE_FACTOR * (wait->end_ns - wait->start_ns))
		pgaio_waits.alert = PGAIO_FULL_ALERT;

	pgaio_waits.ring[pgaio_waits.count++ % PGAIO_RECENT_WAITS] = *wait;

	pgaio_reads_count(PGAIO_READS_WAITS, 1);
	pgaio_reads_count(PGAIO_READS_WAIT_NS, Max(wait->end_ns - wait->start_ns, 0));
	if (pgaio_wait_hook)
		pgaio_wait_hook(wait);
}

/* The oldest remembered wait beyond the first *seen, which is advanced, or NULL. */
const PgAioWait *
pgaio_waits_next(uint64 *seen)
{
	if (*seen == pgaio_waits.count)
		return NULL;
	if (pgaio_waits.count - *seen > PGAIO_RECENT_WAITS)
		*seen = pgaio_waits.count - PGAIO_RECENT_WAITS;

	return &pgaio_waits.ring[(*seen)++ % PGAIO_RECENT_WAITS];
}

/*
 * Has this process given up its CPU since the last call?  Otherwise a read that took
 * long was only preempted, faulted its buffer in, or started the kernel's read-ahead.
 */
bool
pgaio_has_slept(void)
{
#ifndef WIN32
	static long last_switches;
	struct rusage usage;

	if ((io_direct_flags & IO_DIRECT_DATA) == 0 && getrusage(RUSAGE_SELF, &usage) == 0)
	{
		if (usage.ru_nvcsw == last_switches)
			return false;
		last_switches = usage.ru_nvcsw;
	}
#endif
	return true;
}

/* Likewise, has it asked storage for anything?  It may have slept for its client. */
bool
pgaio_has_read_storage(void)
{
#ifndef WIN32
	static long last_blocks;
	struct rusage usage;

	if ((io_direct_flags & IO_DIRECT_DATA) == 0 && getrusage(RUSAGE_SELF, &usage) == 0)
	{
		if (usage.ru_inblock == last_blocks)
			return IS_INJECTION_POINT_ATTACHED("aio-has-read-storage");
		last_blocks = usage.ru_inblock;
	}
#endif
	return true;
}
