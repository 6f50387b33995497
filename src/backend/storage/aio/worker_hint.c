/*-------------------------------------------------------------------------
 *
 * worker_hint.c
 *	  AIO - having the kernel start reads
 *
 * The kernel can hold more reads in flight than there are workers, and needs no
 * process for each.  A hinted read is what io_method=sync does: the kernel is
 * advised of the blocks, and WaitReadBuffers() reads them when they are needed.
 *
 * No IO handle exists until then.  Were the read queued, and taken back by its
 * owner, the owner's descriptor might by then have been closed and reused, and
 * reading the wrong file passes the checksum.  As it is, nobody can be left
 * waiting for the issuer, and no descriptor has to stay open.
 *
 * Sequential reads are left to the kernel's read-ahead, which hints would upset,
 * and which takes less CPU time for each block.  But it reaches only so far, and
 * on a slow device a scan outruns it.  Then most probes miss, and each miss costs
 * a hand-over, so such reads are hinted too.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/storage/aio/worker_hint.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <fcntl.h>

#include "storage/aio_internal.h"
#include "storage/io_worker_hint.h"
#include "storage/io_worker_probe.h"
#include "utils/wait_event.h"

/*
 * Read-ahead has been outrun when misses lead hits by this many.  As it starts
 * up, all of a scan's look-ahead can miss, so this is four times the default
 * effective_io_concurrency.
 */
#define OUTRUN_MISSES 64

/* Hints hide whether it still is, so find out again after this many reads. */
#define OUTRUN_READS (16 * OUTRUN_MISSES)

/* This process's last read of a relation.  Being wrong is harmless. */
typedef struct PgAioLastRead
{
	RelFileNumber relnumber;
	BlockNumber next_blocknum;
	bool		sequential;		/* did it follow the one before? */
	int			excess_misses;	/* over hits, in sequential reads */
	int			outrun_reads_left;
} PgAioLastRead;

static PgAioLastRead last_reads[PGAIO_RECENT_RELATIONS];

void
pgaio_hint_note_read(RelFileNumber relnumber, BlockNumber blocknum, int nblocks)
{
	PgAioLastRead *last = &last_reads[relnumber % PGAIO_RECENT_RELATIONS];

	if (relnumber != last->relnumber)
		last->excess_misses = last->outrun_reads_left = 0;
	else if (last->outrun_reads_left > 0)
		last->outrun_reads_left--;

	last->sequential = relnumber == last->relnumber && blocknum == last->next_blocknum;
	last->relnumber = relnumber;
	last->next_blocknum = blocknum + nblocks;
}

/* The read that was last noted for this relation has been probed. */
void
pgaio_hint_note_probe(RelFileNumber relnumber, bool missed)
{
	PgAioLastRead *last = &last_reads[relnumber % PGAIO_RECENT_RELATIONS];

	if (!last->sequential)
		return;

	last->excess_misses = Max(last->excess_misses + (missed ? 1 : -1), 0);
	if (last->excess_misses == OUTRUN_MISSES)
	{
		last->excess_misses = 0;
		last->outrun_reads_left = OUTRUN_READS;
	}
}

/* Was the read that was last noted for this relation sequential? */
bool
pgaio_hint_is_sequential(RelFileNumber relnumber)
{
	return last_reads[relnumber % PGAIO_RECENT_RELATIONS].sequential;
}

/* Would the kernel's read-ahead fail to fetch it in time? */
bool
pgaio_hint_is_needed(RelFileNumber relnumber)
{
	PgAioLastRead *last = &last_reads[relnumber % PGAIO_RECENT_RELATIONS];

	return !last->sequential || last->outrun_reads_left > 0;
}

/*
 * Advise the kernel of a read that already has a handle, because its probe has
 * just missed.  Some kernels start the IO then and some do not.
 * FilePrefetch() will not do, as it can close descriptors.
 */
void
pgaio_hint_staged(PgAioHandle *ioh)
{
#if defined(USE_POSIX_FADVISE) && defined(POSIX_FADV_WILLNEED)
	pgstat_report_wait_start(WAIT_EVENT_DATA_FILE_PREFETCH);
	(void) posix_fadvise(ioh->op_data.read.fd, ioh->op_data.read.offset,
						 ioh->target_data.smgr.nblocks * BLCKSZ, POSIX_FADV_WILLNEED);
	pgstat_report_wait_end();
#endif
}
