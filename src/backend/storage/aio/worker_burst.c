/*-------------------------------------------------------------------------
 *
 * worker_burst.c
 *	  AIO - issuing a read stream's hints in bursts
 *
 * A stream normally starts one read for each that it finishes.  On a fast device
 * it can then spend most of its time giving hints, above all in a virtual
 * machine, where each request to a device that has gone idle has to wake the
 * host.  So it lets half of its reads finish, and replaces them together.  That
 * also lets one hint cover several reads that lie close.
 *
 * The price is fewer reads in flight, and the blocks in the gaps.  Both show as
 * time spent waiting for reads, so a stream does this only while its hints take
 * longer than its reads.  One that the device holds back keeps its full depth,
 * and asks for no block that it does not need.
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

/* Can the pending hint grow to cover this read, and still be half wanted? */
static bool
can_cover(const PgAioBurst *burst, const ReadBuffersOperation *op, int max_blocks)
{
	int64		gap = (int64) op->blocknum - burst->first->blocknum - burst->nblocks;
	int64		nblocks = burst->nblocks + gap + op->nblocks;

	return gap >= 0 && nblocks <= Min(max_blocks, 2 * (burst->wanted_blocks + op->nblocks));
}

/*
 * Hint a read that has just been started, now or by the next flush, which has to
 * come before the read is waited for.  The kernel silently cuts a long hint
 * short, so none grows beyond max_blocks.
 */
void
pgaio_burst_add(PgAioBurst *burst, const ReadBuffersOperation *op, int max_blocks)
{
	if (burst->nblocks > 0 && !can_cover(burst, op, max_blocks))
		pgaio_burst_flush(burst);

	if (burst->nblocks == 0)
		burst->first = op;
	burst->nblocks = op->blocknum + op->nblocks - burst->first->blocknum;
	burst->wanted_blocks += op->nblocks;

	if (!pgaio_burst_pays(burst))
		pgaio_burst_flush(burst);
}

void
pgaio_burst_flush(PgAioBurst *burst)
{
	int64		start_ns = pgaio_clock_ns();

	Assert(burst->nblocks > 0);

	INJECTION_POINT("aio-worker-before-hint", burst);
	smgrprefetch(burst->first->smgr, burst->first->forknum, burst->first->blocknum,
				 burst->nblocks);

	burst->nblocks = burst->wanted_blocks = 0;
	burst->balance_ns += pgaio_clock_ns() - start_ns;
}

/* WaitReadBuffers() for a read that was given to pgaio_burst_add(). */
void
pgaio_burst_wait(PgAioBurst *burst, ReadBuffersOperation *op)
{
	int64		start_ns = pgaio_clock_ns();

	Assert(burst->nblocks == 0);

	WaitReadBuffers(op);

	burst->balance_ns -= burst->balance_ns / BALANCE_READS;
	burst->balance_ns -= pgaio_clock_ns() - start_ns;
}
