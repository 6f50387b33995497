/*-------------------------------------------------------------------------
 *
 * io_worker_hint.h
 *	  Having the kernel start reads, under io_method=worker.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/include/storage/io_worker_hint.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef IO_WORKER_HINT_H
#define IO_WORKER_HINT_H

#include "common/relpath.h"
#include "storage/aio_types.h"
#include "storage/block.h"

extern void pgaio_hint_note_read(RelFileNumber relnumber, BlockNumber blocknum, int nblocks);
extern void pgaio_hint_note_probe(RelFileNumber relnumber, bool missed);
extern bool pgaio_hint_is_sequential(RelFileNumber relnumber);
extern bool pgaio_hint_is_needed(RelFileNumber relnumber);
extern void pgaio_hint_staged(PgAioHandle *ioh);

#endif							/* IO_WORKER_HINT_H */
