/*-------------------------------------------------------------------------
 *
 * worker_probe.c
 *	  AIO - completing reads from the kernel's page cache
 *
 * Handing a read to a worker costs a process switch or two, which is more than
 * it costs to read a cached block.  A probe is a read that fails rather than wait
 * for the device.  It is made as the IO is staged, while the issuer's descriptor
 * is known to be open.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/storage/aio/worker_probe.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/uio.h>

#include "miscadmin.h"
#include "storage/aio_internal.h"
#include "storage/fd.h"
#include "storage/io_worker_probe.h"
#include "utils/injection_point.h"
#include "utils/wait_event.h"

/*
 * A missed probe leads to a hand-over, and on some kernels starts the IO behind
 * our back.  So a miss earns a few reads without a probe, doubling up to a limit
 * at which misses cost about 1% of an uncached scan.  Each hit halves it again.
 */
#define MIN_BACKOFF_READS 8
#define MAX_BACKOFF_READS 512

typedef struct PgAioProbeBackoff
{
	int			reads;
	int			reads_left;		/* before the next probe */
} PgAioProbeBackoff;

/* Relations that share an entry share its backoff, which is harmless. */
static PgAioProbeBackoff backoffs[PGAIO_RECENT_RELATIONS];

/* With direct IO, a probe would go to the device and block. */
bool
pgaio_probe_is_possible(void)
{
#ifdef RWF_NOWAIT
	return (io_direct_flags & IO_DIRECT_DATA) == 0;
#else
	return false;
#endif
}

/* Should the next read of this relation be probed?  Ask once for each read. */
bool
pgaio_probe_is_due(RelFileNumber relnumber)
{
	PgAioProbeBackoff *backoff = &backoffs[relnumber % PGAIO_RECENT_RELATIONS];

	if (backoff->reads_left == 0)
		return true;
	backoff->reads_left--;
	return false;
}

/* Returns the number of bytes read, or minus an errno. */
static ssize_t
read_if_cached(PgAioHandle *ioh)
{
	ssize_t		result = -ENOSYS;

#ifdef RWF_NOWAIT
	pgstat_report_wait_start(WAIT_EVENT_DATA_FILE_READ);
	result = preadv2(ioh->op_data.read.fd, &pgaio_ctl->iovecs[ioh->iovec_off],
					 ioh->op_data.read.iov_length, ioh->op_data.read.offset, RWF_NOWAIT);
	if (result < 0)
		result = -errno;
	pgstat_report_wait_end();
#endif

	return result;
}

/* Does this result mean that the file system, kernel or sandbox has no probes? */
static bool
is_refusal(ssize_t result)
{
	return result == -EOPNOTSUPP || result == -ENOSYS || result == -EINVAL ||
		result == -EPERM || result == -EACCES;
}

/*
 * Complete a newly staged read from the page cache, if all of it is there.
 *
 * Anything but a full-length result leaves the read to the usual path, which
 * starts over and reports any real error.  That includes 0, which Linux 5.9 and
 * 5.10 can return before the end of the file.
 */
PgAioProbeOutcome
pgaio_probe(PgAioHandle *ioh)
{
	RelFileNumber relnumber = ioh->target_data.smgr.rlocator.relNumber;
	PgAioProbeBackoff *backoff = &backoffs[relnumber % PGAIO_RECENT_RELATIONS];
	PgAioProbe	probe = {ioh, read_if_cached(ioh)};
	bool		refused;

	Assert(ioh->state == PGAIO_HS_STAGED && ioh->op == PGAIO_OP_READV);
	Assert(ioh->target == PGAIO_TID_SMGR && (ioh->flags & PGAIO_HF_BUFFERED));
	Assert(!INTERRUPTS_CAN_BE_PROCESSED());

	INJECTION_POINT_CACHED("aio-worker-after-probe", &probe);

	if (probe.result == ioh->target_data.smgr.nblocks * BLCKSZ)
	{
		backoff->reads /= 2;
		backoff->reads_left = 0;

		pgaio_io_prepare_submit(ioh);
		START_CRIT_SECTION();
		pgaio_io_process_completion(ioh, probe.result);
		END_CRIT_SECTION();
		return PGAIO_PROBE_HIT;
	}

	refused = is_refusal(probe.result);
	backoff->reads = refused ? MAX_BACKOFF_READS :
		Min(2 * backoff->reads + MIN_BACKOFF_READS, MAX_BACKOFF_READS);
	backoff->reads_left = backoff->reads;

	return refused ? PGAIO_PROBE_REFUSED : PGAIO_PROBE_MISS;
}
