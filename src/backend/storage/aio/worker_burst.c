/*-------------------------------------------------------------------------
 *
 * worker_burst.c
 *	  AIO - issuing a read stream's hints in bursts
 *
 * A stream normally starts one read for each that it finishes.  On a fast device
 * it can then spend most of its time giving hints, above all in a virtual
 * machine, where each request to a device that has gone idle has to wake the
 * host.  So it lets half of its reads finish, and replaces them together.
 *
 * The price is fewer reads in flight, which shows as time spent waiting for the
 * device.  The gain is that a hint which follows another costs less than a first
 * one.  A stream times all three, and gives bursts only while the gain is the
 * greater.  One that the device holds back keeps its full depth, as does one
 * whose hints are costly however they are given.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/storage/aio/worker_burst.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/io_worker_burst.h"
#include "storage/io_worker_measure.h"
#include "storage/smgr.h"
#include "utils/injection_point.h"

/*
 * The balance remembers about this many reads.  Of those started together only
 * the first may wait, so this is four times the default effective_io_concurrency.
 */
#define BALANCE_READS 64

/* The time of a hint is averaged over about this many. */
#define AVERAGE_HINTS 8

/*
 * Only bursts show what further hints cost.  Without any, that fades over about
 * this many hints, so that one bad measurement cannot end bursts for good.
 */
#define FADE_HINTS 256

static void
add_to_average(int64 *average_ns, int64 hint_ns)
{
	*average_ns += *average_ns == 0 ? hint_ns : (hint_ns - *average_ns) / AVERAGE_HINTS;
}

/* Give the hint for a read that has just been started. */
void
pgaio_burst_hint(PgAioBurst *burst, const ReadBuffersOperation *op)
{
	int64		start_ns = pgaio_clock_ns();

	if (!burst->hinting)
		INJECTION_POINT("aio-worker-before-first-hint", NULL);
	INJECTION_POINT("aio-worker-before-hint", NULL);
	smgrprefetch(op->smgr, op->forknum, op->blocknum, op->nblocks);

	if (burst->hinting)
		add_to_average(&burst->further_ns, pgaio_clock_ns() - start_ns);
	else
	{
		add_to_average(&burst->first_ns, pgaio_clock_ns() - start_ns);
		burst->further_ns -= burst->further_ns / FADE_HINTS;
	}
	burst->hinting = true;
	burst->balance_ns += Max(burst->first_ns - burst->further_ns, 0);
}

/* WaitReadBuffers() for a read that was given to pgaio_burst_hint(). */
void
pgaio_burst_wait(PgAioBurst *burst, ReadBuffersOperation *op)
{
	int64		start_ns = pgaio_clock_ns();
	int64		read_ns;

	WaitReadBuffers(op);
	read_ns = pgaio_clock_ns() - start_ns;

	burst->hinting = false;
	burst->balance_ns -= burst->balance_ns / BALANCE_READS;
	if (read_ns >= op->nblocks * PGAIO_DEVICE_READ_NS)
		burst->balance_ns -= read_ns;
}
