/*-------------------------------------------------------------------------
 *
 * io_worker_burst.h
 *	  Issuing a read stream's hints in bursts, under io_method=worker.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/include/storage/io_worker_burst.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef IO_WORKER_BURST_H
#define IO_WORKER_BURST_H

#include "storage/bufmgr.h"

/* Part of a read stream.  It starts as all zeros. */
typedef struct PgAioBurst
{
	/* The hint being put together, if nblocks > 0 */
	const ReadBuffersOperation *first;
	int			nblocks;
	int			wanted_blocks;	/* leaving out the gaps */

	/* Recent time spent on hints, less that spent on reading their blocks */
	int64		balance_ns;
} PgAioBurst;

static inline bool
pgaio_burst_pays(const PgAioBurst *burst)
{
	return burst->balance_ns > 0;
}

extern void pgaio_burst_add(PgAioBurst *burst, const ReadBuffersOperation *op, int max_blocks);
extern void pgaio_burst_flush(PgAioBurst *burst);
extern void pgaio_burst_wait(PgAioBurst *burst, ReadBuffersOperation *op);

#endif							/* IO_WORKER_BURST_H */
