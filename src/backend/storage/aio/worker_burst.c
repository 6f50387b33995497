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
 * device.  The gain cannot exceed the time spent on hints.  So a stream gives
 * bursts only while the latter is the greater, and one that the device holds
 * back keeps its full depth.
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

/* Give the hint for a read that has just been started. */
void
pgaio_burst_hint(PgAioBurst *burst, const ReadBuffersOperation *op)
{
	int64		start_ns = pgaio_clock_ns();

	INJECTION_POINT("aio-worker-before-hint", NULL);
	smgrprefetch(op->smgr, op->forknum, op->blocknum, op->nblocks);

	burst->balance_ns += pgaio_clock_ns() - start_ns;
}

/* WaitReadBuffers() for a read that was given to pgaio_burst_hint(). */
void
pgaio_burst_wait(PgAioBurst *burst, ReadBuffersOperation *op)
{
	int64		start_ns = pgaio_clock_ns();
	int64		read_ns;

	WaitReadBuffers(op);
	read_ns = pgaio_clock_ns() - start_ns;

	burst->balance_ns -= burst->balance_ns / BALANCE_READS;
	if (read_ns >= op->nblocks * PGAIO_DEVICE_READ_NS)
		burst->balance_ns -= read_ns;
}
