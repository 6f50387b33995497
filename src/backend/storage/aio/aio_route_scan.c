/*-------------------------------------------------------------------------
 *
 * aio_route_scan.c
 *	  AIO - starting and waiting for a scan's reads, along its route
 *
 * This is where a route (aio_route.c) meets the buffer manager, the kernel and the
 * device.  The scan pins buffers with READ_BUFFERS_DEFER, so blocks that are in
 * shared buffers never get here.
 *
 * A read that is left to a hint has no IO handle until it is needed.  So nobody
 * can be kept waiting for the scan, and no descriptor has to stay open.  Were the
 * read queued, and taken back by its owner, the owner's descriptor might by then
 * have been closed and reused, and reading the wrong file passes the checksum.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/storage/aio/aio_route_scan.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/aio.h"
#include "storage/aio_cpu.h"
#include "storage/aio_probe.h"
#include "storage/aio_reads.h"
#include "storage/aio_scan.h"
#include "storage/aio_waits.h"
#include "storage/buf_internals.h"
#include "storage/fd.h"
#include "storage/proc.h"
#include "storage/smgr.h"
#include "utils/injection_point.h"

/* A device leaves half of the IO workers that there can be to a faster one. */
#define SLOWER_DEVICE_DEPTH (MAX_IO_WORKERS / 2)

/*
 * A read shows the device's latency only if the scan spent at least this part of
 * that time waiting.  A cursor may have stood idle since the hint, for hours.
 */
#define WAITING_DIVISOR 8

/*
 * Set up a zeroed scan, whose depth is never to exceed the ceiling.
 * Returns false if its reads are to go straight to the IO method.
 */
bool
pgaio_scan_begin(PgAioScan *scan, SMgrRelation smgr, bool sequential, int ceiling)
{
	if (io_method == IOMETHOD_SYNC || io_worker_shortcut_flags == 0 ||
		!IsUnderPostmaster || SmgrIsTemp(smgr))
		return false;

	scan->route.sequential = sequential;
	scan->shortcuts = io_worker_shortcut_flags;
	scan->ceiling = Min(ceiling, PGAIO_MAX_SCAN_DEPTH);
	return true;
}

bool
pgaio_can_hint(void)
{
#ifdef USE_PREFETCH
	return (io_direct_flags & IO_DIRECT_DATA) == 0;
#else
	return false;
#endif
}

/* A read that is not left to a hint needs an IO handle, and perhaps a worker. */
double
pgaio_handles_for_scan(const PgAioDeviceAdvice *advice, int shortcuts)
{
	if (advice->beside_faster && (shortcuts & PGAIO_SHORTCUT_OVERTAKE))
		return Min(io_max_concurrency, Max(SLOWER_DEVICE_DEPTH / advice->share.scans, 1));

	return io_max_concurrency;
}

static void
consult_device(PgAioScan *scan)
{
	PgAioDeviceAdvice advice = pgaio_device_advice(scan->device);
	PgAioRouteOptions *options = &scan->options;
	bool		overtaking = scan->shortcuts & PGAIO_SHORTCUT_OVERTAKE;

	scan->share = (scan->shortcuts & PGAIO_SHORTCUT_YIELD) ? advice.share.braked : advice.share.open;

	/* io_uring leaves all of this to the kernel anyway. */
	if (io_method == IOMETHOD_WORKER && pgaio_can_hint())
	{
		options->probes = pgaio_probe_is_possible() && advice.probes != PGAIO_PROBES_REFUSED;
		options->cached = scan->shortcuts & PGAIO_SHORTCUT_CACHED;
		options->hints = scan->shortcuts & PGAIO_SHORTCUT_HINT;
		options->bursts = scan->shortcuts & PGAIO_SHORTCUT_BURST;
		options->gaps = scan->shortcuts & PGAIO_SHORTCUT_DENSE;
		options->avoid_workers = advice.behind_slower && overtaking;
	}

	if (!options->probes || !options->hints)
		scan->share = Min(scan->share, pgaio_handles_for_scan(&advice, scan->shortcuts));
	scan->share = Min(scan->share, scan->ceiling);
}

static void
note_probe(PgAioScan *scan, PgAioProbeOutcome outcome)
{
	if (outcome == PGAIO_PROBE_NONE)
		return;

	pgaio_device_probed(scan->device, outcome == PGAIO_PROBE_REFUSED);
	if (outcome == PGAIO_PROBE_REFUSED)
		scan->options.probes = false;
}

/* Advise the kernel of a read, and return how long that took. */
int64
pgaio_give_hint(ReadBuffersOperation *operation, int64 start_ns)
{
	instr_time	io_start = pgstat_prepare_io_time(track_io_timing);
	int64		hint_ns;

	for (int done = 0; done < operation->nblocks; done += PGAIO_READ_AHEAD_BLOCKS)
	{
		INJECTION_POINT("aio-before-hint", operation);
		smgrprefetch(operation->smgr, operation->forknum, operation->blocknum + done,
					 Min(operation->nblocks - done, PGAIO_READ_AHEAD_BLOCKS));
		pgaio_reads_count(PGAIO_READS_HINTS, 1);
	}

	hint_ns = pgaio_device_clock_ns() - start_ns;
	hint_ns = Max(hint_ns, 0);
	pgaio_reads_count(PGAIO_READS_HINT_NS, hint_ns);
	pgstat_count_io_op_time(IOOBJECT_RELATION, IOContextForStrategy(operation->strategy),
							IOOP_READ, io_start, 0, 0);
	return hint_ns;
}

/* Hint what follows a read, in whole windows, as far as that has not been done. */
static void
hint_beyond(PgAioScan *scan, ReadBuffersOperation *operation, int nblocks, int beyond)
{
	ReadBuffersOperation window = *operation;
	BlockNumber next = operation->blocknum + nblocks;

	if (scan->file_blocks == 0)
		scan->file_blocks = smgrnblocks(operation->smgr, operation->forknum);

	/* A scan may wrap around, or skip what is another process's. */
	if (scan->hinted_to < next || scan->hinted_to - next > 2 * beyond)
		scan->hinted_to = next;

	while (scan->hinted_to < scan->file_blocks && scan->hinted_to - next + PGAIO_READ_AHEAD_BLOCKS <= beyond)
	{
		window.blocknum = scan->hinted_to;
		window.nblocks = Min(PGAIO_READ_AHEAD_BLOCKS, scan->file_blocks - scan->hinted_to);
		pgaio_route_hinted_beyond(&scan->route, (double) pgaio_give_hint(&window, pgaio_device_clock_ns()) / NS_PER_US);
		scan->hinted_to += window.nblocks;
	}
}

/*
 * Send a read on its way, for which StartReadBuffers() has returned true with
 * READ_BUFFERS_DEFER.  *nblocks and the result are as for that function.
 */
bool
pgaio_scan_start(PgAioScan *scan, PgAioScanRead *read, ReadBuffersOperation *operation, int *nblocks)
{
	PgAioProbeOutcome outcome = PGAIO_PROBE_NONE;
	int64		hint_ns = 0;

	if (scan->device == NULL)
	{
		scan->device = pgaio_device_of(operation->smgr->smgr_rlocator.locator.spcOid);
		consult_device(scan);
	}
	if (*nblocks > 1 && scan->options.probes)
		scan->options.spare_cpu = pgaio_cpu_is_spare();

	read->choice = pgaio_route_choose(&scan->route, &scan->options, operation->blocknum, *nblocks);
	read->started_ns = 0;
	read->blocked_ns = scan->blocked_ns;

	if (read->choice.way != PGAIO_WAY_DEFER)
	{
		int			flags = 0;

		if (read->choice.way == PGAIO_WAY_PROBE)
			flags = READ_BUFFERS_PROBE | (scan->options.avoid_workers ? READ_BUFFERS_SYNCHRONOUSLY : 0);

		pgaio_probe_prepare(read->choice.gap);
		if (!StartDeferredReadBuffers(operation, nblocks, flags))
			return false;
		outcome = pgaio_probe_outcome();
		note_probe(scan, outcome);
	}

	/* Unless it is done, by a probe or for want of a worker */
	if (read->choice.way == PGAIO_WAY_DEFER || operation->io_return.result.status == PGAIO_RS_UNKNOWN)
	{
		read->started_ns = pgaio_device_clock_ns();
		if (read->choice.hint)
			hint_ns = pgaio_give_hint(operation, read->started_ns);
	}
	if (outcome != PGAIO_PROBE_HIT)
		pgaio_reads_note_look_ahead();
	if (read->choice.beyond > 0)
		hint_beyond(scan, operation, *nblocks, read->choice.beyond);

	pgaio_route_started(&scan->route, read->choice, operation->blocknum, *nblocks,
						outcome == PGAIO_PROBE_MISS, (double) hint_ns / NS_PER_US);
	return true;
}

/* The scan has just had to wait for a read, so for once we know when the data came. */
static void
note_wait(PgAioScan *scan, const PgAioScanRead *read, ReadBuffersOperation *operation,
		  int in_flight, int64 blocked_ns, int64 now_ns)
{
	PgAioDepthSample *notes = pgaio_device_notes(scan->device);
	int64		latency_ns = Max(now_ns - read->started_ns, 0);
	double		blocked_us = (double) blocked_ns / NS_PER_US;
	double		latency_us = (double) latency_ns / NS_PER_US;

	pgaio_route_blocked(&scan->route, read->choice, blocked_us, latency_us);
	scan->blocked_ns += blocked_ns;
	pgaio_depth_add_wait(notes, blocked_us, in_flight + 1);

	if (read->choice.way != PGAIO_WAY_OFFLOAD &&
		scan->blocked_ns - read->blocked_ns >= latency_ns / WAITING_DIVISOR)
	{
		pgaio_read_times_add(&notes->scans, 1, operation->nblocks, latency_us);
		if (read->choice.way == PGAIO_WAY_DEFER)
		{
			pgaio_reads_count(PGAIO_READS_LATE, 1);
			pgaio_reads_count(PGAIO_READS_LATE_NS, latency_ns);
			pgaio_reads_count_latency(operation->smgr->smgr_rlocator.locator.spcOid, latency_ns);
		}
	}

	pgaio_device_report(scan->device, now_ns);

	if (!read->choice.sequential)
	{
		PgAioWait	wait = {operation->smgr->smgr_rlocator.locator.relNumber, operation->blocknum,
		now_ns - blocked_ns, now_ns, true};

		pgaio_waits_add(&wait);
	}
}

/* To be called before WaitReadBuffers(), for a read from pgaio_scan_start(). */
void
pgaio_scan_before_wait(PgAioScan *scan, const PgAioScanRead *read, ReadBuffersOperation *operation)
{
	/* A read from the page cache tells nothing about the device. */
	if (read->started_ns == 0)
		return;

	scan->waiting_since_ns = pgaio_device_clock_ns();
	if (read->choice.way == PGAIO_WAY_DEFER)
	{
		bool		by_worker = pgaio_route_waits_in_worker(&scan->route, &scan->options);

		operation->flags |= READ_BUFFERS_HINTED | (by_worker ? READ_BUFFERS_PROBE : READ_BUFFERS_SYNCHRONOUSLY);
		pgaio_probe_prepare(0);
	}
}

static void
measure_wait(PgAioScan *scan, const PgAioScanRead *read, ReadBuffersOperation *operation, int in_flight)
{
	int64		now_ns = pgaio_device_clock_ns();
	int64		waited_ns = now_ns - scan->waiting_since_ns;

	if (read->choice.way == PGAIO_WAY_DEFER)
	{
		pgaio_reads_count(PGAIO_READS_HINTED_NS, Max(waited_ns, 0));
		note_probe(scan, pgaio_probe_outcome());
		if (pgaio_probe_outcome() == PGAIO_PROBE_HIT)
			return;
	}

	/* Our own read takes some time for each block, even from the page cache. */
	if (pgaio_device_took_long(waited_ns, (operation->flags & READ_BUFFERS_SYNCHRONOUSLY) ? operation->nblocks : 1))
		note_wait(scan, read, operation, in_flight, waited_ns, now_ns);
}

/*
 * To be called after it, with the number of reads that are left in flight.  Then
 * scan->depth says how many there may be.
 */
void
pgaio_scan_after_wait(PgAioScan *scan, const PgAioScanRead *read, ReadBuffersOperation *operation, int in_flight)
{
	if (read->started_ns != 0)
		measure_wait(scan, read, operation, in_flight);

	/* A scan that keeps away from workers may do every read on the spot. */
	if (read->started_ns != 0 || scan->options.avoid_workers)
		consult_device(scan);

	scan->depth = pgaio_route_depth(&scan->route, &scan->options, scan->share, in_flight);
}
