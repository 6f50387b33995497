/*-------------------------------------------------------------------------
 *
 * io_worker_probe.h
 *	  Completing reads from the kernel's page cache, under io_method=worker.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/include/storage/io_worker_probe.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef IO_WORKER_PROBE_H
#define IO_WORKER_PROBE_H

#include "common/relpath.h"
#include "storage/aio_types.h"

/* How many relations a process remembers: enough for one query's scans. */
#define PGAIO_RECENT_RELATIONS 16

typedef enum PgAioProbeOutcome
{
	PGAIO_PROBE_HIT,			/* the read is complete */
	PGAIO_PROBE_MISS,
	PGAIO_PROBE_REFUSED,		/* by the file system, kernel or sandbox */
} PgAioProbeOutcome;

/* The argument of the injection point "aio-worker-after-probe". */
typedef struct PgAioProbe
{
	PgAioHandle *ioh;
	ssize_t		result;			/* bytes, or minus an errno */
} PgAioProbe;

extern bool pgaio_probe_is_possible(void);
extern bool pgaio_probe_is_due(RelFileNumber relnumber);
extern PgAioProbeOutcome pgaio_probe(PgAioHandle *ioh);

#endif							/* IO_WORKER_PROBE_H */
