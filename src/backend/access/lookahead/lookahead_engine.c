/*-------------------------------------------------------------------------
 *
 * lookahead_engine.c
 *	  Running ahead of a statement, in the pauses between its steps.
 *
 * An engine serves one statement, or one scan outside the executor.  Its sources
 * know which rows are to come.  What a row needs is either named at once, or found
 * by tasks, which look at pages and are put aside while one is being read:
 *
 *   source        ... current | . . . . . . next            last
 *   tasks                       heap  leaf  leaf inner
 *   in flight                    |     |     |     |
 *
 * Nothing here waits for a read, and between calls nothing is pinned or locked.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/access/lookahead/lookahead_engine.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "lookahead_engine.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/injection_point.h"
#include "utils/memdebug.h"
#include "utils/memutils.h"

/* One call takes at most this many steps for a source, to keep the statement going. */
#define MAX_STEPS PGAIO_MAX_SCAN_DEPTH

/* After a call with nothing to do, up to this many are skipped, unless it waits. */
#define MAX_SKIPPED_CALLS 31

/* A source that has gone as far as it may resumes at this part of that. */
#define RESUME_FULLNESS 0.75

/* Rows already begun get this much more room, so that new ones cannot starve them. */
#define TASK_FULLNESS 2

/* Rows are handed in until this many tasks are ready to run. */
#define ENOUGH_READY 16

/*
 * Towards a known limit, the lead is at most this many times the rows so far, if
 * any one of them might be joined to all the rows that are wanted.
 */
#define LIMITED_GROWTH 2

Lookahead *
lookahead_create(MemoryContext parent)
{
	MemoryContext context = AllocSetContextCreate(parent, "Lookahead", ALLOCSET_DEFAULT_SIZES);
	Lookahead  *engine = MemoryContextAlloc(context, sizeof(Lookahead));

	memset(engine, 0, offsetof(Lookahead, fetcher));
	engine->context = context;
	engine->scratch = AllocSetContextCreate(context, "Lookahead step", ALLOCSET_DEFAULT_SIZES);
	engine->planning = AllocSetContextCreate(context, "Lookahead planning", ALLOCSET_DEFAULT_SIZES);
	dlist_init(&engine->awake);
	dlist_init(&engine->asleep);
	lookahead_fetch_init(&engine->fetcher, context);
	return engine;
}

/* Make a zeroed struct that begins with a source, which is asleep. */
void *
lookahead_add_source(Lookahead *engine, Size size)
{
	LookaheadSource *source = MemoryContextAllocZero(engine->context, size);

	source->engine = engine;
	source->self.source = source;
	source->self.claim.account = &source->account;
	dlist_init(&source->account.ahead);
	dlist_init(&source->account.given_up);
	dlist_init(&source->tasks);
	dlist_init(&source->ready);
	dlist_push_tail(&engine->asleep, &source->node);
	lookahead_reset(source);
	return source;
}

static bool
has_credit(const LookaheadSource *source)
{
	return source->account.credit_ns > 0 || debug_io_lookahead;
}

static void
set_awake(LookaheadSource *source, bool awake)
{
	if (source->awake == awake)
		return;
	source->awake = awake;
	source->engine->calls_to_skip = 0;
	dlist_delete(&source->node);
	dlist_push_tail(awake ? &source->engine->awake : &source->engine->asleep, &source->node);
}

/* Credit a source with a wait that it might have prevented, which may be 0. */
void
lookahead_wake(LookaheadSource *source, int64 waited_ns)
{
	if (waited_ns > 0)
		lookahead_account_waited(&source->account, waited_ns,
								 Max(source->engine->fetcher.latency_ns, waited_ns));
	set_awake(source, has_credit(source));
}

static void
set_ready(LookaheadTask *task, bool ready)
{
	task->source->nready += (int) ready - (int) task->is_ready;
	task->is_ready = ready;
}

/* The task is on no list but "tasks". */
static void
end_task(LookaheadTask *task)
{
	set_ready(task, false);
	dlist_delete(&task->member);
	task->source->ntasks--;
	task->source->nguesses -= task->is_guess;
	if (task->end)
		task->end(task);
	pfree(task);
}

/* Drop all that was begun, and count the rows taken from "current" on. */
void
lookahead_start_over(LookaheadSource *source)
{
	while (!dlist_is_empty(&source->tasks))
	{
		LookaheadTask *task = dlist_head_element(LookaheadTask, member, &source->tasks);

		dlist_delete(&task->node);
		end_task(task);
	}
	lookahead_account_clear(&source->account);

	source->first = source->last = source->current;
	source->delivered = -1;
	source->resting = false;
}

/* Likewise, and sleep until lookahead_wake(). */
void
lookahead_reset(LookaheadSource *source)
{
	lookahead_start_over(source);
	source->next = source->current + 1;
	set_awake(source, false);
}

/* Set "current".  Returns false, having started over, if that is a step back. */
bool
lookahead_move_to(LookaheadSource *source, int64 position)
{
	bool		onward = position >= source->current;

	source->current = position;
	if (!onward)
		lookahead_start_over(source);
	if (!onward || source->next <= position)
		source->next = position + 1;
	return onward;
}

static void
close_accounts(dlist_head *sources)
{
	dlist_iter	iter;

	dlist_foreach(iter, sources)
	{
		LookaheadAccount *account = &dlist_container(LookaheadSource, node, iter.cur)->account;

		while (!dlist_is_empty(&account->ahead) || !dlist_is_empty(&account->given_up))
			lookahead_account_clear(account);
	}
}

/* Never look at a relation again.  What has not been used by now never will be. */
void
lookahead_stop(Lookahead *engine)
{
	if (engine->stopped)
		return;

	engine->stopped = true;
	close_accounts(&engine->awake);
	close_accounts(&engine->asleep);
}

/*
 * How many rows beyond the current one are worth their reads?
 *
 * With no end in sight, half as many as have been taken.  Towards a limit, as
 * many as that should take at the rate so far.  Beyond one row for each that is
 * left, that rate is a guess, and counts half.
 */
int64
lookahead_rows_wanted(LookaheadSource *source)
{
	LookaheadDemand demand = source->demand ? source->demand(source->demand_arg) : LOOKAHEAD_DEMAND_ALL;
	double		taken = source->current - source->first + 1;
	double		wanted;

	if (demand.all)
		return INT_MAX;
	if (debug_io_lookahead)
		return PGAIO_MAX_SCAN_DEPTH;

	if (source->delivered < 0 || source->delivered > demand.delivered)
		source->delivered = demand.delivered;

	wanted = ceil(demand.left * taken / (demand.delivered - source->delivered + 1)) - 1;
	if (wanted > demand.left - 1)
		wanted = Max(demand.left - 1, wanted / 2);
	wanted = Min(wanted, Max(LIMITED_GROWTH * taken, demand.sure - 1));
	if (demand.open_ended)
		wanted = Max(wanted, (taken - 1) / 2);

	return (int64) Min(Max(wanted, 0), INT_MAX);
}

/* Each task may come to a read. */
static double
fullness(const LookaheadSource *source)
{
	return lookahead_account_fullness(&source->account, source->ntasks, source->nguesses, source->engine->fetcher.depth);
}

static void
catch_up(LookaheadSource *source)
{
	LookaheadFetcher *fetcher = &source->engine->fetcher;

	lookahead_account_settle(&source->account, source->current, fetcher->latency_ns, fetcher->contended);
	source->last = source->current + lookahead_rows_wanted(source);

	/* Going on in batches lets neighboring blocks be read together. */
	if (source->resting && fullness(source) <= RESUME_FULLNESS &&
		source->next - source->current - 1 <= RESUME_FULLNESS * (source->last - source->current))
		source->resting = false;
}

static bool
has_room_for_row(LookaheadSource *source)
{
	if (!source->resting)
		source->resting = source->next > source->last || fullness(source) >= 1;

	return !source->resting;
}

/* For a source without "advance": should its owner hand in the row at "next"? */
bool
lookahead_wants_row(LookaheadSource *source)
{
	source->next = Max(source->next, source->current + 1);
	if (!source->awake || source->engine->stopped || !has_credit(source) || source->nready >= ENOUGH_READY)
		return false;

	catch_up(source);
	return has_room_for_row(source);
}

/* The task through which to fetch for the row at "next", or to add others. */
LookaheadTask *
lookahead_next_row(LookaheadSource *source, bool certain)
{
	source->self.claim.position = source->next;
	source->self.claim.certain = certain;
	source->self.claim.outlook = 0;
	return &source->self;
}

/* Make a zeroed struct that begins with a task, for the same row as another. */
void *
lookahead_add_task(LookaheadTask *parent, Size size, LookaheadStatus (*run) (LookaheadTask *))
{
	LookaheadSource *source = parent->source;
	LookaheadTask *task = MemoryContextAllocZero(source->engine->context, size);

	task->run = run;
	task->source = source;
	task->claim = parent->claim;
	dlist_push_tail(&source->tasks, &task->member);
	dlist_push_tail(&source->ready, &task->node);
	set_ready(task, true);
	source->ntasks++;
	task->is_guess = !task->claim.certain;
	source->nguesses += task->is_guess;
	source->engine->calls_to_skip = 0;
	return task;
}

/* Have a block fetched for the statement.  Only LOOKAHEAD_NO_ROOM calls for a retry. */
LookaheadStatus
lookahead_name(LookaheadTask *task, Relation rel, BlockNumber blocknum)
{
	LookaheadFetcher *fetcher = &task->source->engine->fetcher;

	if (lookahead_account_fullness(&task->source->account, 0, 0, fetcher->depth) >= TASK_FULLNESS)
		return LOOKAHEAD_NO_ROOM;

	return lookahead_fetch(fetcher, &task->claim, rel, blocknum);
}

/*
 * Pin a block, to look at it ourselves.  *named says whether it has been named,
 * and is kept up.  A task that gets LOOKAHEAD_WAITING has to return that.
 */
LookaheadStatus
lookahead_pin(LookaheadTask *task, Relation rel, BlockNumber blocknum, bool *named, Buffer *buffer)
{
	INJECTION_POINT("lookahead-before-pin", NULL);

	return lookahead_fetch_buffer(&task->source->engine->fetcher, &task->claim, rel, blocknum,
								  named, task->run ? &task->node : NULL, buffer);
}

/*
 * Likewise, but copy an index page, so that no lock is held while it is searched.
 * It may have been put to any use within its index.
 */
LookaheadStatus
lookahead_copy(LookaheadTask *task, Relation rel, BlockNumber blocknum,
			   bool *named, Size special_size, PGAlignedBlock *copy)
{
	Buffer		buffer;
	LookaheadStatus status = lookahead_pin(task, rel, blocknum, named, &buffer);

	if (status != LOOKAHEAD_OK)
		return status;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	VALGRIND_MAKE_MEM_DEFINED(BufferGetPage(buffer), BLCKSZ);
	memcpy(copy->data, BufferGetPage(buffer), BLCKSZ);
	UnlockReleaseBuffer(buffer);

	if (PageIsNew(copy->data) || PageGetSpecialSize(copy->data) != MAXALIGN(special_size))
		return LOOKAHEAD_NOTHING;
	return LOOKAHEAD_OK;
}

static void
take_arrivals(Lookahead *engine)
{
	while (!dlist_is_empty(&engine->fetcher.arrived))
	{
		LookaheadTask *task = dlist_container(LookaheadTask, node,
											  dlist_pop_head_node(&engine->fetcher.arrived));

		dlist_push_tail(&task->source->ready, &task->node);
		set_ready(task, true);
	}
}

/* Rows that have been begun come before new ones.  Returns false if held up. */
static bool
take_step(LookaheadSource *source)
{
	LookaheadTask *task;
	LookaheadStatus status = LOOKAHEAD_NOTHING;

	if (dlist_is_empty(&source->ready))
		return source->advance && has_room_for_row(source) && source->advance(source);

	task = dlist_container(LookaheadTask, node, dlist_pop_head_node(&source->ready));
	if (task->claim.position >= source->current)
		status = task->run(task);

	if (status == LOOKAHEAD_NO_ROOM)
	{
		dlist_push_head(&source->ready, &task->node);
		return false;
	}

	if (status == LOOKAHEAD_WAITING)
		set_ready(task, false);
	else
		end_task(task);
	return true;
}

/* Returns whether it got anywhere. */
static bool
run_source(LookaheadSource *source, int64 *now_ns)
{
	Lookahead  *engine = source->engine;
	int			steps = 0;

	if (source->locate)
		source->locate(source);
	catch_up(source);

	while (steps < MAX_STEPS && has_credit(source))
	{
		int64		start_ns = *now_ns;
		bool		stepped;

		take_arrivals(engine);
		stepped = take_step(source) || lookahead_fetch_flush(&engine->fetcher);
		MemoryContextReset(engine->scratch);

		*now_ns = pgaio_device_clock_ns();
		source->account.credit_ns -= Min(*now_ns - start_ns, engine->fetcher.latency_ns);
		if (!stepped)
			break;
		steps++;
	}
	lookahead_fetch_flush(&engine->fetcher);

	set_awake(source, has_credit(source));
	engine->ahead |= source->awake && source->account.reads > 0;
	return steps > 0;
}

static void
run_sources(Lookahead *engine)
{
	MemoryContext caller = MemoryContextSwitchTo(engine->scratch);
	int64		now_ns = pgaio_device_clock_ns();
	bool		stepped = false;
	dlist_mutable_iter iter;

	/* What we call may scan an index.  After an error this stays set. */
	engine->stopped = true;
	engine->ahead = false;

	lookahead_fetch_poll(&engine->fetcher, now_ns);
	dlist_foreach_modify(iter, &engine->awake)
		stepped |= run_source(dlist_container(LookaheadSource, node, iter.cur), &now_ns);

	/* Each gets the first turn at the device's room in turn. */
	if (stepped && !dlist_is_empty(&engine->awake))
		dlist_move_tail(&engine->awake, dlist_head_node(&engine->awake));

	engine->idle_calls = stepped ? 0 : Min(2 * engine->idle_calls + 1, MAX_SKIPPED_CALLS);
	engine->calls_to_skip = engine->idle_calls;
	engine->stopped = false;
	MemoryContextSwitchTo(caller);
}

/* Do what can be done without waiting.  To be called often. */
void
lookahead_run(Lookahead *engine)
{
	if (engine->stopped || dlist_is_empty(&engine->awake))
		return;

	if (engine->calls_to_skip > 0 && engine->fetcher.seen_waits == pgaio_waits.count)
		engine->calls_to_skip--;
	else
		run_sources(engine);

	/* A statement whose reads come in time has no waits to keep it alert. */
	if (engine->ahead)
		pgaio_waits.alert = PGAIO_FULL_ALERT;
}
