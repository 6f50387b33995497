/*-------------------------------------------------------------------------
 *
 * lookahead_early.c
 *	  Taking a plan node's rows before they are asked for.
 *
 * Peeking can foretell the rows of a scan, but not those of a hash join or of an
 * expression.  For those we stand between a node and its parent, and keep a queue.
 *
 * This is the only part of look-ahead that is more than advice, so it is done only
 * where it cannot be seen.  Either the rows are stored already, or the node is pure
 * and is sure to be asked for them.  Then all that changes is when its work is done,
 * and even an error is raised in its turn.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/access/lookahead/lookahead_early.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "lookahead_plan.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"

/* The queue holds no more than this, nor more than work_mem and one row. */
#define MAX_ROWS 1024

/* For each row that is asked for, at most this many more are taken. */
#define MAX_ROWS_AT_ONCE 3

typedef struct LookaheadEarly
{
	LookaheadSource source;
	LookaheadNode *node;
	dlist_node	link;
	MemoryContextCallback callback;
	ExecProcNodeMtd execute;	/* the node's own */

	/* A ring of the rows that have been taken */
	MinimalTuple rows[MAX_ROWS];
	int			first;			/* and the node has their number */
	Size		bytes;

	/* What comes after those, if known */
	bool		at_end;
	ErrorData  *error;
	bool		error_needs_abort;

	TupleTableSlot *slot;		/* for handing one on */
	MinimalTuple in_slot;
	bool		has_begun;
} LookaheadEarly;

dlist_head	LookaheadEarlyNodes = DLIST_STATIC_INIT(LookaheadEarlyNodes);

static LookaheadEarly *
find_early(PlanState *state)
{
	dlist_iter	iter;

	dlist_foreach(iter, &LookaheadEarlyNodes)
	{
		LookaheadEarly *early = dlist_container(LookaheadEarly, link, iter.cur);

		if (early->node->state == state)
			return early;
	}
	return NULL;
}

static bool
outputs_only_columns(Plan *plan)
{
	foreach_node(TargetEntry, entry, plan->targetlist)
	{
		if (!IsA(entry->expr, Var))
			return false;
	}
	return plan->qual == NIL;
}

/* After its first row, does a node only hand out what it has stored, in one direction? */
static bool
has_stored_rows(PlanState *state)
{
	if (IsA(state, SortState))
		return !((SortState *) state)->randomAccess;

	if (IsA(state, FunctionScanState))
		return outputs_only_columns(state->plan) && !(((FunctionScanState *) state)->eflags & EXEC_FLAG_BACKWARD);

	return (IsA(state, NamedTuplestoreScanState) || IsA(state, TableFuncScanState) || IsA(state, WorkTableScanState)) &&
		outputs_only_columns(state->plan);
}

static bool
may_run_backward(LookaheadNode *node)
{
	return (node->plan->estate->es_top_eflags & EXEC_FLAG_BACKWARD) &&
		(node->parent == NULL || !IsA(node->parent->state, NestLoopState));
}

/* Might the node set off an initplan that belongs to one above? */
static bool
has_pending_parameter(PlanState *state)
{
	for (int id = -1; (id = bms_next_member(state->plan->extParam, id)) >= 0;)
	{
		if (state->state->es_param_exec_vals[id].execPlan != NULL)
			return true;
	}
	return false;
}

/* Just now, how many rows could be taken from a node early, and nobody tell? */
int64
lookahead_early_rows(LookaheadNode *node)
{
	int64		sure;

	if (has_stored_rows(node->state))
		return node->only_sure ? lookahead_demand_of_node(node).sure : PG_INT64_MAX;

	if (IsolationIsSerializable() || may_run_backward(node) || has_pending_parameter(node->state))
		return 0;

	sure = lookahead_demand_of_node(node).sure;
	return sure > 0 && lookahead_is_pure(node) ? sure : 0;
}

/* Could all of them? */
bool
lookahead_may_take_early(LookaheadNode *node)
{
	return lookahead_early_rows(node) == PG_INT64_MAX;
}

static bool
wants_row(LookaheadEarly *early)
{
	PlanState  *state = early->node->state;
	int64		ahead = early->source.next - early->source.current - 1;

	if (early->at_end || early->error != NULL || early->node->queued == lengthof(early->rows) ||
		early->bytes >= work_mem * (Size) 1024 || !INTERRUPTS_CAN_BE_PROCESSED())
		return false;

	/* A sort that knows of a limit refuses to go beyond it. */
	if (IsA(state, SortState) && ((SortState *) state)->bounded &&
		Max(ahead, 0) + 1 >= lookahead_demand_of_node(early->node).left)
		return false;

	return lookahead_wants_row(&early->source) && early->node->queued < lookahead_early_rows(early->node);
}

/* Does the statement lock or write a scan's rows, or scan its table again? */
static bool
may_come_back(ScanState *scan)
{
	EState	   *estate = scan->ps.state;
	Oid			relid = RelationGetRelid(scan->ss_currentRelation);
	int			scans = 0;

	for (int i = 0; i < estate->es_range_table_size; i++)
		scans += estate->es_relations[i] != NULL && RelationGetRelid(estate->es_relations[i]) == relid;

	return scans > 1 || exec_rt_fetch(((Scan *) scan->ps.plan)->scanrelid, estate)->rellockmode > AccessShareLock;
}

/* A sequential scan's ring is not to reuse the page of a row that is yet to be handed on. */
static void
keep_page_of_row(PlanState *state)
{
	ScanState  *scan;

	while (state != NULL && !IsA(state, SeqScanState))
	{
		AppendState *append = IsA(state, AppendState) ? (AppendState *) state : NULL;

		state = append && append->as_whichplan >= 0 && append->as_whichplan < append->as_nplans ?
			append->appendplans[append->as_whichplan] : outerPlanState(state);
	}

	scan = (ScanState *) state;
	if (scan != NULL && TTS_IS_BUFFERTUPLE(scan->ss_ScanTupleSlot) && !TTS_EMPTY(scan->ss_ScanTupleSlot) && may_come_back(scan))
		KeepBuffer(((BufferHeapTupleTableSlot *) scan->ss_ScanTupleSlot)->buffer);
}

/* Returns the node's own slot. */
static TupleTableSlot *
take_row(LookaheadEarly *early)
{
	TupleTableSlot *slot = early->execute(early->node->state);
	MemoryContext caller;
	MinimalTuple row;

	if (TupIsNull(slot))
	{
		early->at_end = true;
		return NULL;
	}

	caller = MemoryContextSwitchTo(early->source.engine->context);
	row = ExecCopySlotMinimalTuple(slot);
	MemoryContextSwitchTo(caller);

	early->rows[(early->first + early->node->queued++) % lengthof(early->rows)] = row;
	early->bytes += row->t_len;
	keep_page_of_row(early->node->state);
	return slot;
}

static MinimalTuple
remove_row(LookaheadEarly *early)
{
	MinimalTuple row = early->rows[early->first];

	early->first = (early->first + 1) % lengthof(early->rows);
	early->node->queued--;
	early->bytes -= row->t_len;
	return row;
}

static void
take_rows(LookaheadEarly *early)
{
	int			taken = 0;

	do
	{
		TupleTableSlot *slot = take_row(early);

		if (slot == NULL)
			break;
		lookahead_offer(early->node->output, lookahead_next_row(&early->source, false), slot);
		early->source.next++;
	} while (++taken < MAX_ROWS_AT_ONCE && wants_row(early));
}

/*
 * An error is being thrown.  Does it interrupt anything that only an abort can undo?
 *
 * Any lock on a page holds off interrupts.  And a built-in function can call a
 * user's, for a domain's check or a cast, which shows by its own context callback.
 */
static void
examine_error(void *arg)
{
	LookaheadEarly *early = arg;
	ErrorContextCallback *inner = error_context_stack;

	while (inner->callback == examine_error && inner->arg != early)
		inner = inner->previous;

	early->error_needs_abort = inner->callback != examine_error || !INTERRUPTS_CAN_BE_PROCESSED();
}

/*
 * May the error being handled wait until the rows before it have been used?
 *
 * One about a row's values comes from an expression.  What it interrupted is never
 * resumed, and the transaction cannot outlive it, so whatever that holds is released
 * by the abort as usual.
 */
static bool
can_put_off_error(LookaheadEarly *early)
{
	int			category = ERRCODE_TO_CATEGORY(geterrcode());

	return (category == ERRCODE_DATA_EXCEPTION || category == ERRCODE_CARDINALITY_VIOLATION) &&
		!early->error_needs_abort && !IsInParallelMode();
}

static void
take_rows_or_error(LookaheadEarly *early)
{
	MemoryContext caller = CurrentMemoryContext;
	ScanDirection direction = early->node->plan->estate->es_direction;
	ErrorContextCallback callback = {error_context_stack, examine_error, early};

	PG_TRY();
	{
		error_context_stack = &callback;
		take_rows(early);
	}
	PG_CATCH();
	{
		if (!can_put_off_error(early))
			PG_RE_THROW();

		MemoryContextSwitchTo(early->source.engine->context);
		early->error = CopyErrorData();
		FlushErrorState();
		MemoryContextSwitchTo(caller);
		early->node->plan->estate->es_direction = direction;
	}
	PG_END_TRY();
}

static void
clear_slot(LookaheadEarly *early)
{
	if (early->in_slot == NULL)
		return;
	ExecClearTuple(early->slot);
	pfree(early->in_slot);
	early->in_slot = NULL;
}

/* This stands in for the node's ExecProcNodeReal, so EXPLAIN counts rows handed on. */
static TupleTableSlot *
execute_early(PlanState *state)
{
	LookaheadEarly *early = find_early(state);
	bool		has_begun = early->has_begun;

	clear_slot(early);
	early->has_begun = true;
	early->source.current++;

	if (early->node->queued == 0 && !early->at_end && early->error == NULL)
	{
		if (!has_begun || !wants_row(early))
			return early->execute(state);
		take_row(early);
	}
	if (wants_row(early))
	{
		take_rows_or_error(early);
		lookahead_run(early->source.engine);
	}

	if (early->node->queued == 0)
	{
		if (early->error != NULL)
			ReThrowError(early->error);
		early->at_end = early->has_begun = false;
		return NULL;
	}

	early->in_slot = remove_row(early);
	ExecForceStoreMinimalTuple(early->in_slot, early->slot, false);
	return early->slot;
}

static void
unlink_early(void *early)
{
	dlist_delete(&((LookaheadEarly *) early)->link);
}

static void
stand_in(LookaheadFeed *feed)
{
	LookaheadNode *node = feed->arg;
	PlanState  *state = node->state;
	LookaheadEarly *early = lookahead_add_source(feed->engine, sizeof(LookaheadEarly));

	early->source.demand = lookahead_demand_of_node;
	early->source.demand_arg = node;
	early->node = node;
	early->execute = state->ExecProcNodeReal;

	/*
	 * The parent's expressions have been compiled for the node's kind of
	 * slot.
	 */
	early->slot = lookahead_make_slot(feed->engine, ExecGetResultType(state), ExecGetResultSlotOps(state, NULL));
	lookahead_add_feed_source(feed, &early->source);

	early->callback.func = unlink_early;
	early->callback.arg = early;
	MemoryContextRegisterResetCallback(feed->engine->context, &early->callback);
	dlist_push_head(&LookaheadEarlyNodes, &early->link);
	ExecSetExecProcNode(state, execute_early);
}

/* The feed of a node's output.  No row is taken early until that is woken. */
LookaheadFeed *
lookahead_output_of(LookaheadNode *node)
{
	if (node->output == NULL)
	{
		node->output = lookahead_make_feed(lookahead_engine_of(node->plan), node);
		node->output->arm = stand_in;
		node->output->expected = lookahead_rows_expected(node);
	}
	return node->output;
}

/* The row that a node's parent is working on, if we handed it on. */
TupleTableSlot *
lookahead_current_output(LookaheadNode *node)
{
	LookaheadEarly *early = node->output ? find_early(node->state) : NULL;

	return early != NULL && early->in_slot != NULL ? early->slot : NULL;
}

/* Called by ExecReScan(), unless LookaheadEarlyNodes is empty. */
void
LookaheadReScan(PlanState *state)
{
	LookaheadEarly *early = find_early(state);

	if (early == NULL)
		return;
	if (early->error != NULL)
		ReThrowError(early->error);

	while (early->node->queued > 0)
		pfree(remove_row(early));
	early->at_end = early->has_begun = false;

	lookahead_reset(&early->source);
	lookahead_wake(&early->source, 0);
}

/* An error that was put off is raised in its turn.  This makes doubly sure. */
void
lookahead_raise_put_off(EState *estate)
{
	dlist_iter	iter;

	dlist_foreach(iter, &LookaheadEarlyNodes)
	{
		LookaheadEarly *early = dlist_container(LookaheadEarly, link, iter.cur);

		if (early->error != NULL && early->node->plan->estate == estate)
			ReThrowError(early->error);
	}
}
