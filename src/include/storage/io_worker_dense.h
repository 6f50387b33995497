/*-------------------------------------------------------------------------
 *
 * io_worker_dense.h
 *	  Leaving dense scans to the kernel's read-ahead, under io_method=worker.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/include/storage/io_worker_dense.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef IO_WORKER_DENSE_H
#define IO_WORKER_DENSE_H

#include "common/relpath.h"
#include "storage/aio_types.h"
#include "storage/block.h"

extern int	pgaio_dense_note_read(RelFileNumber relnumber, BlockNumber blocknum, int nblocks);
extern bool pgaio_dense_read_gap(PgAioHandle *ioh);
extern void pgaio_dense_note_miss(RelFileNumber relnumber);

#endif							/* IO_WORKER_DENSE_H */
