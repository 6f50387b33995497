/*-------------------------------------------------------------------------
 *
 * worker_dense.c
 *	  AIO - leaving dense scans to the kernel's read-ahead
 *
 * A scan that wants most blocks of a file is better served by read-ahead, gaps
 * and all, than by a hint for each run of blocks.  The requests are far fewer,
 * and the kernel can use large folios, which it does not for hints.
 *
 * But read-ahead starts only for adjacent reads, and goes on only if certain
 * pages are read.  So such a scan reads its gaps too, and throws them away:
 *
 *     wanted    ##.###..#.####.##......................#...#....##.
 *     read      ## ###  # ####-##                      #   #    ##
 *               hinted    | dense                      hinted
 *
 * Gaps are read without waiting, and nothing depends on the result.  The scan
 * counts as sequential meanwhile, so if it outruns the read-ahead it goes back
 * to hints, as any other would; see worker_hint.c.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/storage/aio/worker_dense.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "port/pg_iovec.h"
#include "storage/aio_internal.h"
#include "storage/io_worker_dense.h"
#include "storage/io_worker_probe.h"
#include "utils/wait_event.h"

/* Linux's default read-ahead.  It might never have fetched a longer gap. */
#define MAX_GAP_BLOCKS (128 * 1024 / BLCKSZ)

/*
 * A scan is dense while the blocks that it wanted lead those that it skipped by
 * this many, so that it never fetches more gap than data.  Two of the longest
 * gaps make the lead unlikely to be luck.  It is capped, so that a few more such
 * gaps end it.
 */
#define DENSE_LEAD_BLOCKS (2 * MAX_GAP_BLOCKS)
#define MAX_LEAD_BLOCKS (4 * DENSE_LEAD_BLOCKS)

/*
 * A cached scan has no use for its gaps, so they are read only for this many
 * reads after a miss.  That spans the windows in which read-ahead starts up.
 */
#define READS_AFTER_MISS 256

/* This process's scan of a relation.  Being wrong is harmless. */
typedef struct PgAioDenseScan
{
	RelFileNumber relnumber;
	BlockNumber next_blocknum;
	int			lead_blocks;
	int			gap_blocks;		/* before the last read, if the scan is dense */
	int			reads_left;		/* whose gaps are to be read */
} PgAioDenseScan;

static PgAioDenseScan scans[PGAIO_RECENT_RELATIONS];

/* Returns how many blocks before this read are to count as part of it. */
int
pgaio_dense_note_read(RelFileNumber relnumber, BlockNumber blocknum, int nblocks)
{
	PgAioDenseScan *scan = &scans[relnumber % PGAIO_RECENT_RELATIONS];
	int64		gap = (int64) blocknum - scan->next_blocknum;
	int64		lead = relnumber == scan->relnumber && gap >= 0 ? scan->lead_blocks - gap : 0;

	scan->gap_blocks = lead >= DENSE_LEAD_BLOCKS && gap <= MAX_GAP_BLOCKS ? gap : 0;
	scan->lead_blocks = Min(Max(lead, 0) + nblocks, MAX_LEAD_BLOCKS);
	scan->relnumber = relnumber;
	scan->next_blocknum = blocknum + nblocks;
	scan->reads_left = Max(scan->reads_left - 1, 0);

	return scan->gap_blocks;
}

void
pgaio_dense_note_miss(RelFileNumber relnumber)
{
	scans[relnumber % PGAIO_RECENT_RELATIONS].reads_left = READS_AFTER_MISS;
}

static void
read_and_discard(int fd, off_t offset, int nblocks)
{
#ifdef RWF_NOWAIT
	PGAlignedBlock sink;
	struct iovec iov[MAX_GAP_BLOCKS];

	for (int i = 0; i < nblocks; i++)
	{
		iov[i].iov_base = sink.data;
		iov[i].iov_len = BLCKSZ;
	}

	pgstat_report_wait_start(WAIT_EVENT_DATA_FILE_PREFETCH);
	(void) preadv2(fd, iov, nblocks, offset, RWF_NOWAIT);
	pgstat_report_wait_end();
#endif
}

/*
 * If need be, read the gap before the read that was last noted, which has been
 * staged and is about to be probed.  Returns whether it has such a gap.
 */
bool
pgaio_dense_read_gap(PgAioHandle *ioh)
{
	PgAioDenseScan *scan = &scans[ioh->target_data.smgr.rlocator.relNumber % PGAIO_RECENT_RELATIONS];

	/* Part of the gap may be in the previous segment. */
	int			nblocks = Min(scan->gap_blocks, ioh->op_data.read.offset / BLCKSZ);

	scan->gap_blocks = 0;
	if (nblocks > 0 && scan->reads_left > 0)
		read_and_discard(ioh->op_data.read.fd, ioh->op_data.read.offset - nblocks * BLCKSZ, nblocks);

	return nblocks > 0;
}
