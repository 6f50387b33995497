/*-------------------------------------------------------------------------
 *
 * sim_load.c
 *	  Simulated scans and point reads, with the server's own routes and device model.
 *
 * A scan starts reads up to its depth and consumes them in order, as a read stream
 * does with aio_route_scan.c.  Point readers read one block at a time.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/test/modules/test_io_sim/sim_load.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres_fe.h"

#include "sim_machine.h"

/* As in the server */
#define REPORT_INTERVAL_US 1000
#define CPU_CHECK_US 100000
#define SPARE_CPUS 0.25
#define IO_HANDLES 64
#define FIRST_DEPTH 16
#define COMBINED_BLOCKS 16

#define TRICKLE_READS 4
#define TRICKLE_PAUSE_US 50000

typedef struct SimScan
{
	SimProcess	process;		/* must be first */
	bool		ends_early;
	bool		is_fast;
	bool		is_statement;

	PgAioRoute	route;
	PgAioRouteOptions options;
	BlockNumber blocknum;
	int			reads_left;		/* to start, or negative for no end */
	int			distance;		/* doubles with each read, as a stream's does */
	int			depth;
	double		waiting_since_us;

	/* Its reads in flight, as a ring */
	SimRead    *reads;
	int			capacity;
	int			oldest;
	int			in_flight;
} SimScan;

static PgAioDepthModel model;
static double modeled_us;

static void begin_scan(SimProcess *process);
static void look_ahead(SimProcess *process);

static double
total_depth(void)
{
	PgAioDepthShare share = pgaio_depth_share(&model);

	return share.braked * share.scans;
}

static void
report(SimProcess *process)
{
	double		before;

	if (now_us - process->reported_us < REPORT_INTERVAL_US)
		return;

	before = total_depth();
	process->notes.elapsed_us = now_us - modeled_us;
	pgaio_depth_update(&model, &process->notes);
	memset(&process->notes, 0, sizeof(process->notes));
	modeled_us = process->reported_us = now_us;
	result->device_reason = pgaio_depth_report(&model).reason;

	if (config->trace && config->look_ahead == 0 && (int) before != (int) total_depth())
		fprintf(stderr, "%10.3f s  depth %.1f for %.1f scans\n",
				now_us / 1e6, total_depth(), model.scans);
}

static void
note_read(PgAioReadTimes *times, double read_us)
{
	pgaio_read_times_add(times, 1, 1, config->hide_latency ? config->device.latency_us : read_us);
}

static bool
cpu_is_spare(void)
{
	static double checked_us;
	static bool spare = true;

	if (now_us - checked_us >= CPU_CHECK_US)
	{
		spare = idle_cpu_us / (now_us - checked_us) >= SPARE_CPUS;
		checked_us = now_us;
		idle_cpu_us = 0;
	}
	return spare;
}

static void
point_read(SimProcess *process)
{
	SimRead    *read = process->serving;

	if (read->arrived)
	{
		result->point_reads += sim_measuring();
		note_read(&process->notes.waiters, now_us - process->serving_since_us);
		report(process);
	}
	memset(read, 0, sizeof(*read));
	sim_perform(process, read, point_read);
}

/* Some process has performed a scan's read. */
void
sim_read_done(SimProcess *process, bool by_pool)
{
	SimRead    *read = process->serving;
	SimScan    *scan = (SimScan *) read->owner;

	read->done = true;
	result->reads += sim_measuring();
	result->local_reads += sim_measuring() && !by_pool;
	if (scan->process.asleep && read == &scan->reads[scan->oldest])
		sim_wake(&scan->process);
}

/* The scan has the data of its oldest read. */
static void
consume(SimProcess *process)
{
	SimScan    *scan = (SimScan *) process;
	SimRead    *read = &scan->reads[scan->oldest];
	PgAioDepthShare shares;
	double		share;

	if (scan->waiting_since_us > 0)
	{
		pgaio_depth_add_wait(&process->notes, now_us - scan->waiting_since_us, scan->in_flight);
		if (read->choice.way != PGAIO_WAY_OFFLOAD)
			note_read(&process->notes.scans, now_us - read->started_us);
		report(process);
		pgaio_route_blocked(&scan->route, read->choice, now_us - scan->waiting_since_us,
							now_us - read->started_us);
		scan->waiting_since_us = 0;
	}

	scan->oldest = (scan->oldest + 1) % scan->capacity;
	scan->in_flight--;
	scan->distance = Min(2 * scan->distance, scan->capacity);

	shares = pgaio_depth_share(&model);
	share = Min(scan->is_statement ? shares.spare : shares.braked, config->buffered ? scan->capacity : IO_HANDLES);
	if (config->look_ahead == 0)
		scan->depth = pgaio_route_depth(&scan->route, &scan->options, share, scan->in_flight);

	sim_compute(process, config->consume_cpu_us, look_ahead);
}

static void
count_overflow(SimProcess *process)
{
	sim_count_overflow(now_us - process->serving_since_us);
	sim_read_done(process, true);
}

static void
after_overflow(SimProcess *process)
{
	count_overflow(process);
	pgaio_depth_add_wait(&process->notes, now_us - process->serving_since_us, 1);
	report(process);
	look_ahead(process);
}

static void
after_late_overflow(SimProcess *process)
{
	count_overflow(process);
	consume(process);
}

static void
after_probe(SimProcess *process)
{
	sim_read_done(process, false);
	look_ahead(process);
}

static void
after_hinted_read(SimProcess *process)
{
	sim_read_done(process, false);
	consume(process);
}

/* Cached scans are sequential, and the others scattered. */
static void
start_read(SimScan *scan)
{
	SimProcess *process = &scan->process;
	SimRead    *read = &scan->reads[(scan->oldest + scan->in_flight++) % scan->capacity];
	bool		cached = sim_is_cached();
	int			nblocks = cached ? COMBINED_BLOCKS : 1;
	bool		probed;

	memset(read, 0, sizeof(*read));
	read->owner = process;
	read->fast = scan->is_fast;
	read->started_us = now_us;
	scan->reads_left -= scan->reads_left > 0;

	scan->options.spare_cpu = cpu_is_spare();
	read->choice = pgaio_route_choose(&scan->route, &scan->options, scan->blocknum, nblocks);
	probed = read->choice.way == PGAIO_WAY_PROBE;
	pgaio_route_started(&scan->route, read->choice, scan->blocknum, nblocks, probed && !cached,
						read->choice.hint && !cached ? config->hint_cpu_us : 0);
	scan->blocknum += cached ? nblocks : 100;

	if (read->choice.hint)
		sim_request(read);

	if (probed && cached)
		sim_perform(process, read, after_probe);
	else if (read->choice.way != PGAIO_WAY_DEFER && !sim_submit(read))
		sim_perform(process, read, after_overflow);
	else if (read->choice.hint)
		sim_compute(process, config->hint_cpu_us, look_ahead);
	else
		look_ahead(process);
}

static void
wait_for_oldest(SimScan *scan)
{
	SimProcess *process = &scan->process;
	SimRead    *read = &scan->reads[scan->oldest];
	bool		deferred = read->choice.way == PGAIO_WAY_DEFER;

	if (read->done)
		consume(process);
	else if (deferred && read->arrived)
		sim_perform(process, read, after_hinted_read);
	else
	{
		scan->waiting_since_us = now_us;
		if (deferred && !pgaio_route_waits_in_worker(&scan->route, &scan->options))
			sim_perform(process, read, after_hinted_read);
		else if (deferred && !sim_submit(read))
			sim_perform(process, read, after_late_overflow);
		else
			sim_sleep(process, consume);
	}
}

static void
look_ahead(SimProcess *process)
{
	SimScan    *scan = (SimScan *) process;
	bool		trickling = now_us >= config->trickle_from_us;
	bool		ended = scan->ends_early && now_us >= config->change_at_us;

	if (ended || (trickling && scan->reads_left < 0))
		scan->reads_left = 0;

	if (scan->reads_left != 0 && scan->in_flight < Min(scan->depth, scan->distance))
		start_read(scan);
	else if (scan->in_flight > 0)
		wait_for_oldest(scan);
	else if (ended)
		sim_sleep(process, NULL);
	else
		sim_start_after(process,
						(trickling ? TRICKLE_PAUSE_US * config->streams : config->pause_us) * (0.5 + sim_random()),
						begin_scan);
}

static void
begin_scan(SimProcess *process)
{
	SimScan    *scan = (SimScan *) process;
	bool		trickling = now_us >= config->trickle_from_us;

	memset(&scan->route, 0, sizeof(scan->route));
	scan->route.sequential = sim_is_cached();
	scan->reads_left = trickling ? TRICKLE_READS : config->scan_reads > 0 ? config->scan_reads : -1;
	scan->distance = trickling ? TRICKLE_READS : 1;
	scan->depth = config->look_ahead > 0 ? config->look_ahead : FIRST_DEPTH;
	look_ahead(process);
}

void
sim_load_init(void)
{
	pgaio_depth_init(&model);

	for (int i = 0; i < config->streams; i++)
	{
		SimScan    *scan = pg_malloc0(sizeof(SimScan));

		scan->ends_early = i >= config->streams - config->early_streams;
		scan->is_fast = i < config->fast_streams;
		scan->is_statement = i < config->statements;
		scan->capacity = config->look_ahead > 0 ? config->look_ahead :
			config->device.channels == 0 ? FIRST_DEPTH : PGAIO_MAX_SCAN_DEPTH;
		scan->reads = pg_malloc0(scan->capacity * sizeof(SimRead));
		scan->options.probes = scan->options.cached = scan->options.hints = config->buffered;
		scan->options.bursts = config->buffered && config->look_ahead == 0;
		sim_start_after(&scan->process, i < config->late_streams ? config->change_at_us : 0, begin_scan);
	}

	for (int i = 0; i < config->point_readers; i++)
	{
		SimProcess *reader = pg_malloc0(sizeof(SimProcess));

		reader->serving = pg_malloc0(sizeof(SimRead));
		sim_start_after(reader, i < config->late_point_readers ? config->change_at_us : 0, point_read);
	}
}
