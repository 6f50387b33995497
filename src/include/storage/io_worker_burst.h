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
	/* What bursts would lately have saved, less the waits for the device */
	int64		balance_ns;
	/* Average time for the first hint after a read, and for any further one */
	int64		first_ns;
	int64		further_ns;
	/* Has there been a hint since the last read? */
	bool		hinting;
} PgAioBurst;

static inline bool
pgaio_burst_pays(const PgAioBurst *burst)
{
	return burst->balance_ns > 0;
}

extern void pgaio_burst_hint(PgAioBurst *burst, const ReadBuffersOperation *op);
extern void pgaio_burst_wait(PgAioBurst *burst, ReadBuffersOperation *op);

#endif							/* IO_WORKER_BURST_H */
