/*-------------------------------------------------------------------------
 *
 * sim_model.c
 *	  A discrete-event model of backends, IO workers, CPUs and a device.
 *
 * Each process is a small state machine that runs on a core until it blocks or
 * its time slice ends.  Streams keep a fixed number of reads in flight and consume
 * them in order; a read that finds the queue full is served by its stream.  Point
 * readers read one block at a time.  The pool mirrors worker_pool.c, and its size
 * is decided by the server's own policy.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/test/modules/test_io_pool/sim_model.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres_fe.h"

#include <math.h>

#include "common/pg_prng.h"
#include "lib/binaryheap.h"
#include "lib/ilist.h"
#include "sim_model.h"

#define QUEUE_SIZE 63			/* as in the server */
#define WAKEUP_FANOUT 2			/* likewise */

/* Round figures of the right order for current hardware */
#define TIME_SLICE_US 3000
#define CONTEXT_SWITCH_US 3
#define FORK_US 500

#define CPU_CHECK_US 5000		/* as in the server */
#define TRICKLE_PAUSE_US 50000

typedef enum SimRole
{
	SIM_STREAM,
	SIM_POINT_READER,
	SIM_WORKER,
} SimRole;

typedef enum SimStep
{
	SIM_CHOOSE,					/* decide what to do next */
	SIM_COPY,					/* the device has answered */
	SIM_COMPLETE,				/* the copy is done */
	SIM_START,					/* a worker has been forked */
} SimStep;

typedef struct SimRead
{
	struct SimProcess *owner;
	double		queued_us;
	bool		local;			/* bypassed the pool */
	bool		done;
} SimRead;

typedef struct SimProcess
{
	SimRole		role;
	SimStep		step;
	dlist_node	node;			/* in the run queue or the device's queue */
	double		event_us;		/* when it is due, if in the event heap */
	bool		on_core;
	bool		at_device;
	bool		asleep;			/* until another process wakes it */
	double		since_us;		/* when it got a core, or asked for one */
	SimRead    *serving;
	double		serving_since_us;
	double		checked_cpus_us;

	/* A stream's reads, as a ring */
	SimRead    *reads;
	int			oldest;
	int			in_flight;
} SimProcess;

static const SimConfig *config;
static SimResult *result;
static pg_prng_state prng;
static binaryheap *events;
static double now_us;

static int	free_cores;
static dlist_head run_queue;

static int	busy_channels;
static dclist_head device_queue;
static double next_token_us;

static SimRead *queue[QUEUE_SIZE];
static int	queue_head;
static int	queue_depth;

static SimProcess workers[PGAIO_POLICY_MAX_WORKERS];
static int	launched;
static int	running;
static int	serving;

static PgAioPolicy policy;
static PgAioDecision decision;
static PgAioUsage usage;
static double cpu_checks;
static double cpu_crowded;
static double crowded_until_us;

static int
compare_events(void *a, void *b, void *arg)
{
	double		a_us = ((SimProcess *) a)->event_us;
	double		b_us = ((SimProcess *) b)->event_us;

	return (a_us < b_us) - (a_us > b_us);
}

static void
schedule(SimProcess *process, double delay_us)
{
	process->event_us = now_us + delay_us;
	binaryheap_add(events, process);
}

/* A log-normal variate with the given mean. */
static double
vary(double mean, double noise)
{
	return mean * exp(noise * pg_prng_double_normal(&prng) - noise * noise / 2);
}

static bool
measuring(void)
{
	return now_us >= config->measure_from_us;
}

/*
 * CPUs
 */

static void
fill_cores(void)
{
	while (free_cores > 0 && !dlist_is_empty(&run_queue))
	{
		SimProcess *process = dlist_container(SimProcess, node, dlist_pop_head_node(&run_queue));

		if (process->role == SIM_WORKER)
			usage.cpu_wait_us += now_us - process->since_us;
		free_cores--;
		process->on_core = true;
		process->since_us = now_us;
		schedule(process, CONTEXT_SWITCH_US);
	}
}

static void
make_runnable(SimProcess *process)
{
	process->asleep = false;
	process->since_us = now_us;
	dlist_push_tail(&run_queue, &process->node);
	fill_cores();
}

static void
leave_core(SimProcess *process)
{
	process->on_core = false;
	free_cores++;
	fill_cores();
}

static void
go_to_sleep(SimProcess *process)
{
	process->asleep = true;
	leave_core(process);
}

static void
compute(SimProcess *process, double cpu_us, SimStep next)
{
	process->step = next;
	schedule(process, cpu_us * (0.5 + pg_prng_double(&prng)));
}

static bool
cpus_are_crowded(void)
{
	int			runnable = config->cores - free_cores;
	int			runnable_workers = 0;
	dlist_iter	iter;

	dlist_foreach(iter, &run_queue)
		runnable++;
	for (int i = 0; i < running; i++)
		runnable_workers += !workers[i].asleep && !workers[i].at_device;

	return pgaio_policy_is_crowded(config->cores, runnable, runnable_workers);
}

/*
 * The device
 */

static const SimDevice *
current_device(void)
{
	return now_us < config->change_at_us ? &config->device : &config->later_device;
}

static void
fill_channels(void)
{
	const SimDevice *device = current_device();

	while (busy_channels < Max(device->channels, 1) && !dclist_is_empty(&device_queue))
	{
		/* The nearest of n requests is about 1/sqrt(n) as far to seek. */
		double		reordered = 1 - device->seek_share +
			device->seek_share / sqrt(dclist_count(&device_queue));
		double		throttle_us = Max(0, next_token_us - now_us);

		if (device->iops_cap > 0)
			next_token_us = now_us + throttle_us + 1e6 / device->iops_cap;
		busy_channels++;
		schedule(dclist_container(SimProcess, node, dclist_pop_head_node(&device_queue)),
				 throttle_us + vary(device->latency_us * reordered, device->noise));
	}
}

static void
serve(SimProcess *process, SimRead *read)
{
	process->serving = read;
	process->serving_since_us = now_us;

	if (current_device()->channels == 0)
	{
		compute(process, config->read_cpu_us, SIM_COMPLETE);
		return;
	}

	process->step = SIM_COPY;
	process->at_device = true;
	leave_core(process);
	dclist_push_tail(&device_queue, &process->node);
	fill_channels();
}

/*
 * The pool
 */

static SimProcess *
lowest_idle_worker(void)
{
	for (int i = 0; i < Min(running, decision.target); i++)
	{
		if (workers[i].asleep)
			return &workers[i];
	}
	return NULL;
}

static void
wake_workers(int count)
{
	SimProcess *worker;

	while (count-- > 0 && (worker = lowest_idle_worker()) != NULL)
		make_runnable(worker);
}

static void
tick(void)
{
	PgAioDecision before = decision;
	int			size_before = policy.size;
	bool		trial_before = policy.in_trial;
	PgAioSample sample = {
		.settings = config->settings,
		.usage = usage,
		.oldest_wait_us = queue_depth > 0 ? now_us - queue[queue_head]->queued_us : 0,
		.running = running,
		.cpu_checks = cpu_checks,
		.cpu_crowded = cpu_crowded,
	};

	if (config->hide_depth)
		sample.usage.backlog_us = sample.oldest_wait_us = 0;
	if (config->hide_latency)
	{
		sample.usage.service_us = sample.usage.reads;
		sample.usage.sync_us = sample.usage.sync_reads;
	}
	if (config->hide_cpu)
		sample.usage.cpu_wait_us = sample.cpu_checks = sample.cpu_crowded = 0;

	decision = pgaio_policy_decide(&policy, &sample);
	memset(&usage, 0, sizeof(usage));
	cpu_checks = cpu_crowded = 0;
	if (decision.crowded_us > 0)
		crowded_until_us = now_us + decision.crowded_us;

	if (measuring())
	{
		result->resizes += policy.size != size_before;
		result->trials += policy.in_trial && !trial_before;
	}
	result->peak_target = Max(result->peak_target, decision.target);
	if (config->trace && (decision.target != before.target || decision.keep != before.keep ||
						  decision.reason != before.reason))
		fprintf(stderr, "%10.3f s  size %2d  target %2d  keep %2d  %s\n",
				now_us / 1e6, policy.size, decision.target, decision.keep,
				pgaio_policy_reason_name(decision.reason));

	while (launched == running && running > decision.keep && workers[running - 1].asleep)
	{
		launched = --running;
		result->last_exit_us = now_us;
	}

	/* The postmaster forks one at a time. */
	for (int i = 1; launched < decision.target; i++)
	{
		workers[launched].role = SIM_WORKER;
		workers[launched].step = SIM_START;
		workers[launched].asleep = false;
		schedule(&workers[launched++], i * FORK_US);
	}

	wake_workers(Min(queue_depth, 1));
}

/* Move the clock, accounting for the state that held meanwhile. */
static void
advance_to(double then_us)
{
	double		span_us = then_us - now_us;

	usage.elapsed_us += span_us;
	usage.busy_us += span_us * serving;
	if (queue_depth == 0 && serving == 0)
		usage.idle_us += span_us;
	if (queue_depth > 0 && lowest_idle_worker() == NULL)
		usage.backlog_us += span_us * queue_depth;
	if (measuring())
	{
		result->time_at_target_us[decision.target] += span_us;
		result->time_in_trials_us += policy.in_trial ? span_us : 0;
		result->time_at_reason_us[decision.reason] += span_us;
	}
	now_us = then_us;
}

/*
 * Processes
 */

static void
complete(SimProcess *process)
{
	double		service_us = now_us - process->serving_since_us;
	SimRead    *read = process->serving;

	if (process->role == SIM_POINT_READER)
	{
		usage.sync_reads++;
		usage.sync_us += service_us;
		result->point_reads += measuring();
		return;
	}

	result->reads += measuring();
	read->done = true;
	if (read->local)
	{
		result->local_reads += measuring();
		return;
	}

	usage.reads++;
	usage.service_us += service_us;

	if (process->role == SIM_STREAM)
	{
		usage.overflow_us += service_us;
		return;
	}

	serving--;
	if (now_us - process->checked_cpus_us >= CPU_CHECK_US)
	{
		process->checked_cpus_us = now_us;
		cpu_checks++;
		cpu_crowded += cpus_are_crowded();
	}
	if (read->owner->asleep && read == &read->owner->reads[read->owner->oldest])
		make_runnable(read->owner);
	if (usage.elapsed_us >= decision.busy_sample_us)
		tick();
}

static void
choose_for_worker(SimProcess *worker)
{
	SimRead    *read = queue[queue_head];

	if (queue_depth == 0 || worker - workers >= decision.target)
	{
		go_to_sleep(worker);
		wake_workers(Min(queue_depth, 1));
		return;
	}

	queue_head = (queue_head + 1) % QUEUE_SIZE;
	queue_depth--;
	serving++;
	wake_workers(Min(queue_depth, WAKEUP_FANOUT));
	serve(worker, read);
}

static void
choose_for_stream(SimProcess *stream)
{
	bool		trickling = now_us >= config->trickle_from_us;

	if (trickling && stream->in_flight == 0 && stream->serving != NULL)
	{
		/* After each burst of look-ahead, pause. */
		stream->serving = NULL;
		leave_core(stream);
		schedule(stream, TRICKLE_PAUSE_US * config->streams * (0.5 + pg_prng_double(&prng)));
		return;
	}

	if (!trickling || stream->in_flight == 0)
	{
		while (stream->in_flight < (trickling ? Min(4, config->look_ahead) : config->look_ahead))
		{
			SimRead    *read = &stream->reads[(stream->oldest + stream->in_flight++) % config->look_ahead];

			read->owner = stream;
			read->queued_us = now_us;
			read->done = false;
			read->local = config->shortcuts && current_device()->channels == 0 &&
				now_us < crowded_until_us;
			if (read->local || queue_depth == QUEUE_SIZE)
			{
				serve(stream, read);
				return;
			}
			queue[(queue_head + queue_depth++) % QUEUE_SIZE] = read;
			wake_workers(1);
		}
	}

	if (!stream->reads[stream->oldest].done)
	{
		go_to_sleep(stream);
		return;
	}

	stream->serving = &stream->reads[stream->oldest];
	stream->oldest = (stream->oldest + 1) % config->look_ahead;
	stream->in_flight--;
	compute(stream, config->consume_cpu_us, SIM_CHOOSE);
}

static void
handle_event(SimProcess *process)
{
	if (process->at_device)
	{
		process->at_device = false;
		busy_channels--;
		fill_channels();
	}

	if (!process->on_core)
	{
		if (process->step == SIM_START)
		{
			running++;
			process->step = SIM_CHOOSE;
		}
		make_runnable(process);
		return;
	}

	if (now_us - process->since_us >= TIME_SLICE_US && !dlist_is_empty(&run_queue))
	{
		leave_core(process);
		make_runnable(process);
		return;
	}

	if (process->step == SIM_COPY)
	{
		compute(process, config->read_cpu_us, SIM_COMPLETE);
		return;
	}
	if (process->step == SIM_COMPLETE)
		complete(process);

	process->step = SIM_CHOOSE;
	if (process->role == SIM_WORKER)
		choose_for_worker(process);
	else if (process->role == SIM_STREAM)
		choose_for_stream(process);
	else
		serve(process, NULL);
}

/* Run one simulation.  Can be called once in a process. */
void
sim_run(const SimConfig *config_in, SimResult *result_out)
{
	int			backends = config_in->streams + config_in->point_readers;

	config = config_in;
	result = result_out;
	memset(result, 0, sizeof(*result));
	pg_prng_seed(&prng, config->seed);
	events = binaryheap_allocate(backends + PGAIO_POLICY_MAX_WORKERS, compare_events, NULL);
	free_cores = config->cores;
	dlist_init(&run_queue);
	dclist_init(&device_queue);

	pgaio_policy_init(&policy);
	tick();

	for (int i = 0; i < backends; i++)
	{
		SimProcess *backend = pg_malloc0(sizeof(SimProcess));
		bool		late;

		backend->role = i < config->streams ? SIM_STREAM : SIM_POINT_READER;
		backend->reads = pg_malloc0(config->look_ahead * sizeof(SimRead));
		late = i < config->late_streams || i >= backends - config->late_point_readers;
		schedule(backend, late ? config->change_at_us : 0);
	}

	while (now_us < config->duration_us)
	{
		SimProcess *process = binaryheap_first(events);
		double		timer_us = now_us + Max(0, decision.idle_sample_us - usage.elapsed_us);

		/* Workers above the minimum sleep with a timeout. */
		if (running > config->settings.min_workers && timer_us < process->event_us)
		{
			advance_to(timer_us);
			tick();
			continue;
		}

		binaryheap_remove_first(events);
		advance_to(process->event_us);
		handle_event(process);
	}

	result->final_workers = running;
}
