/*-------------------------------------------------------------------------
 *
 * io_worker_holdup.h
 *	  Noticing that a device is holding up the IO workers' queue.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/include/storage/io_worker_holdup.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef IO_WORKER_HOLDUP_H
#define IO_WORKER_HOLDUP_H

#include "storage/io_worker_measure.h"

/* What would a read of ours find in the queue? */
typedef enum PgAioHoldup
{
	PGAIO_HOLDUP_NONE,			/* or none worse than we are causing */
	PGAIO_HOLDUP_OTHERS,		/* other processes' uncached reads */
	PGAIO_HOLDUP_SLOWER,		/* reads of a much slower tablespace */
} PgAioHoldup;

extern size_t pgaio_holdup_shmem_size(void);
extern void pgaio_holdup_shmem_init(void);
extern void pgaio_holdup_before_read(PgAioHandle *ioh, int64 waited_ns);
extern void pgaio_holdup_after_read(const PgAioTimedRead *read);
extern PgAioHoldup pgaio_holdup(Oid tablespace);

#endif							/* IO_WORKER_HOLDUP_H */
