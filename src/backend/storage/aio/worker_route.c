/*-------------------------------------------------------------------------
 *
 * worker_route.c
 *	  AIO - keeping reads away from the workers when that is faster
 *
 * Handing a read to a worker costs a process switch or two.  With buffered IO
 * there is often a cheaper way:
 *
 *     large read, and a CPU to spare? -- yes ------------------> worker
 *       | no
 *     did a probe miss lately? -- yes -- are point reads -- yes -> worker
 *       | no                             waiting there?  -- no --> hint
 *     probe -- hit --> done
 *       | miss
 *     hint, and a worker completes it
 *
 * A probe is a read that fails rather than wait for the device.  A hinted read is
 * what io_method=sync does: the kernel fetches the blocks, and the read proper
 * happens when they are needed.  No IO handle exists until then, so nobody can
 * be left waiting for the issuer, and no descriptor has to stay open.
 *
 * Hints put no bound on the device's queue, and a full device delays everyone.  So
 * while others wait for it, reads go through the pool, whose size is chosen with
 * their latency in mind.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/storage/aio/worker_route.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/uio.h>

#include "miscadmin.h"
#include "storage/aio_internal.h"
#include "storage/aio_subsys.h"
#include "storage/fd.h"
#include "storage/io_worker_pool.h"
#include "storage/io_worker_route.h"
#include "utils/guc_hooks.h"
#include "utils/injection_point.h"
#include "utils/varlena.h"
#include "utils/wait_event.h"

#if defined(RWF_NOWAIT) && defined(USE_POSIX_FADVISE)
#define HAVE_PROBE 1
#else
#define HAVE_PROBE 0
#endif

#define SHORTCUT_CACHED (1 << 0)
#define SHORTCUT_HINT	(1 << 1)
#define SHORTCUT_YIELD	(1 << 2)

/*
 * Copying and verifying this much takes about as long as waking a process, so
 * from here on a worker on an idle CPU saves the issuer time.
 */
#define LARGE_READ_BYTES (64 * 1024)

/*
 * A missed probe costs a hand-over, which is as much as this many hints.  So a
 * miss earns that many reads without a probe, doubling up to a limit at which
 * misses cost about 1% of an uncached scan.  Each hit halves it again.
 */
#define MIN_BACKOFF_READS 8
#define MAX_BACKOFF_READS 512

/* Enough for the scans that one query runs at a time. */
#define NUM_RECENT_FILES 16

/* What this process has lately seen of a relation.  Being wrong is harmless. */
typedef struct PgAioRecentFile
{
	RelFileNumber relnumber;
	BlockNumber next_blocknum;
	bool		sequential;		/* did the last read follow the one before? */
	int			backoff;
	int			unprobed;		/* reads left before the next probe */
} PgAioRecentFile;

/* GUC */
char	   *io_worker_shortcuts;

static int	shortcuts;
static PgAioRecentFile recent_files[NUM_RECENT_FILES];

static PgAioRecentFile *
recent_file(RelFileNumber relnumber)
{
	PgAioRecentFile *file = &recent_files[relnumber % NUM_RECENT_FILES];

	/* Scans that share a slot share its backoff, rather than never have one. */
	if (file->relnumber != relnumber)
	{
		file->relnumber = relnumber;
		file->next_blocknum = InvalidBlockNumber;
	}
	return file;
}

static bool
must_yield(Oid tablespace)
{
	return (shortcuts & SHORTCUT_YIELD) &&
		pgaio_tablespace_has_waiters(tablespace, pgaio_clock_ns());
}

/* Sequential reads are left to the kernel's read-ahead, which hints would upset. */
static bool
may_hint(const PgAioRecentFile *file)
{
	return (shortcuts & SHORTCUT_HINT) && !file->sequential;
}

/* Decide how to start reading some blocks into shared buffers. */
PgAioStart
pgaio_route_choose(const RelFileLocator *locator, BlockNumber blocknum, int nblocks)
{
	PgAioRecentFile *file;

	if (!HAVE_PROBE || shortcuts == 0 || !pgaio_workers_enabled() || !IsUnderPostmaster)
		return PGAIO_START_QUEUE;

	/*
	 * With direct IO a probe would go to the device.  And a file system that
	 * refuses probes may well keep its own cache, and ignore hints.
	 */
	if ((io_direct_flags & IO_DIRECT_DATA) || !pgaio_tablespace_can_probe(locator->spcOid))
		return PGAIO_START_QUEUE;

	file = recent_file(locator->relNumber);
	file->sequential = blocknum == file->next_blocknum;
	file->next_blocknum = blocknum + nblocks;

	if (nblocks * BLCKSZ >= LARGE_READ_BYTES && pgaio_pool_has_spare_cpu())
		return PGAIO_START_QUEUE;

	if (shortcuts & SHORTCUT_CACHED)
	{
		if (file->unprobed == 0)
			return PGAIO_START_PROBE;
		file->unprobed--;
	}

	if (must_yield(locator->spcOid))
		return PGAIO_START_QUEUE;
	if (may_hint(file))
		return PGAIO_START_HINT;

	/* Read-ahead brings in many blocks for each miss, so keep probing. */
	return (shortcuts & SHORTCUT_CACHED) && file->sequential ?
		PGAIO_START_PROBE : PGAIO_START_QUEUE;
}

/* Returns the number of bytes read, or minus an errno. */
static ssize_t
read_if_cached(PgAioHandle *ioh)
{
	ssize_t		result = -ENOSYS;

#if HAVE_PROBE
	pgstat_report_wait_start(WAIT_EVENT_DATA_FILE_READ);
	result = preadv2(ioh->op_data.read.fd, &pgaio_ctl->iovecs[ioh->iovec_off],
					 ioh->op_data.read.iov_length, ioh->op_data.read.offset, RWF_NOWAIT);
	if (result < 0)
		result = -errno;
	pgstat_report_wait_end();
#endif

	return result;
}

/*
 * Some kernels start the IO when a probe misses and some do not, so say it.
 * FilePrefetch() will not do, as it can close descriptors.
 */
static void
hint(PgAioHandle *ioh)
{
#if HAVE_PROBE
	pgstat_report_wait_start(WAIT_EVENT_DATA_FILE_PREFETCH);
	(void) posix_fadvise(ioh->op_data.read.fd, ioh->op_data.read.offset,
						 ioh->target_data.smgr.nblocks * BLCKSZ, POSIX_FADV_WILLNEED);
	pgstat_report_wait_end();
#endif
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
 * Anything but a full-length result returns false and leaves the read to the
 * usual path, which starts over and reports any real error.  That includes 0,
 * which Linux 5.9 and 5.10 can return before the end of the file.
 */
bool
pgaio_route_probe(PgAioHandle *ioh)
{
	Oid			tablespace = ioh->target_data.smgr.rlocator.spcOid;
	int			nblocks = ioh->target_data.smgr.nblocks;
	PgAioRecentFile *file = recent_file(ioh->target_data.smgr.rlocator.relNumber);
	PgAioProbe	probe = {ioh, read_if_cached(ioh)};

	Assert(ioh->state == PGAIO_HS_STAGED && ioh->op == PGAIO_OP_READV);
	Assert(ioh->target == PGAIO_TID_SMGR && (ioh->flags & PGAIO_HF_BUFFERED));
	Assert(!INTERRUPTS_CAN_BE_PROCESSED());

	INJECTION_POINT_CACHED("aio-worker-after-probe", &probe);

	pgaio_tablespace_probed(tablespace, is_refusal(probe.result));

	if (probe.result == nblocks * BLCKSZ)
	{
		file->backoff /= 2;
		file->unprobed = 0;
		pgaio_count_read(PGAIO_ROUTE_CACHED, nblocks);

		pgaio_io_prepare_submit(ioh);
		START_CRIT_SECTION();
		pgaio_io_process_completion(ioh, probe.result);
		END_CRIT_SECTION();
		return true;
	}

	if (is_refusal(probe.result))
	{
		pgaio_count(PGAIO_COUNT_PROBE_REFUSALS, 1);
		return false;
	}

	pgaio_count(PGAIO_COUNT_PROBE_MISSES, 1);
	file->backoff = Min(2 * file->backoff + MIN_BACKOFF_READS, MAX_BACKOFF_READS);
	file->unprobed = file->backoff;
	if (may_hint(file) && !must_yield(tablespace))
		hint(ioh);
	return false;
}

bool
check_io_worker_shortcuts(char **newval, void **extra, GucSource source)
{
	char	   *rawstring = pstrdup(*newval);
	List	   *names;
	int			flags = 0;
	bool		valid = SplitGUCList(rawstring, ',', &names);

	if (!valid)
		GUC_check_errdetail("List syntax is invalid.");

	foreach_ptr(char, name, names)
	{
		if (pg_strcasecmp(name, "cached") == 0)
			flags |= SHORTCUT_CACHED;
		else if (pg_strcasecmp(name, "hint") == 0)
			flags |= SHORTCUT_HINT;
		else if (pg_strcasecmp(name, "yield") == 0)
			flags |= SHORTCUT_YIELD;
		else if (valid)
		{
			GUC_check_errdetail("Unrecognized key word: \"%s\".", name);
			GUC_check_errhint("Valid key words are \"%s\", \"%s\" and \"%s\".",
							  "cached", "hint", "yield");
			valid = false;
		}
	}

	pfree(rawstring);
	list_free(names);

	if (!valid || (*extra = guc_malloc(LOG, sizeof(int))) == NULL)
		return false;
	*(int *) *extra = flags;
	return true;
}

void
assign_io_worker_shortcuts(const char *newval, void *extra)
{
	shortcuts = *(int *) extra;
}
