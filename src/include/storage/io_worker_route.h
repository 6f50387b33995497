/*-------------------------------------------------------------------------
 *
 * io_worker_route.h
 *	  Choosing where a read runs under io_method=worker.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/include/storage/io_worker_route.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef IO_WORKER_ROUTE_H
#define IO_WORKER_ROUTE_H

#include "storage/aio_types.h"
#include "storage/block.h"
#include "storage/relfilelocator.h"

/* How to start a read that is not needed yet. */
typedef enum PgAioStart
{
	PGAIO_START_QUEUE,			/* give it to the IO method */
	PGAIO_START_PROBE,			/* likewise, unless it is in the page cache */
	PGAIO_START_HINT,			/* tell the kernel, and read it when needed */
} PgAioStart;

/* The argument of the injection point "aio-worker-after-probe". */
typedef struct PgAioProbe
{
	PgAioHandle *ioh;
	ssize_t		result;			/* bytes, or minus an errno */
} PgAioProbe;

/* GUC */
extern PGDLLIMPORT char *io_worker_shortcuts;

extern PgAioStart pgaio_route_choose(const RelFileLocator *locator,
									 BlockNumber blocknum, int nblocks);
extern bool pgaio_route_probe(PgAioHandle *ioh);

#endif							/* IO_WORKER_ROUTE_H */
