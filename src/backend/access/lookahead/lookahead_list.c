/*-------------------------------------------------------------------------
 *
 * lookahead_list.c
 *	  The rows to come of a VALUES list, or of a function's result.
 *
 * These are read where they lie, which serves when the node's output cannot be taken
 * early: it has a subplan in it, say, or a serial column's default.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/access/lookahead/lookahead_list.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/executor.h"
#include "lookahead_join.h"
#include "utils/tuplestore.h"

/* Our own place in one function's result. */
typedef struct LookaheadReader
{
	int			pointer;
	TupleTableSlot *slot;		/* once there is a pointer */
} LookaheadReader;

typedef struct LookaheadListSource
{
	LookaheadSource source;
	LookaheadNode *node;
	TupleTableSlot *slot;
	LookaheadReader readers[FLEXIBLE_ARRAY_MEMBER];
} LookaheadListSource;

static bool
is_set_only_once(LookaheadPlan *plan, int parameter)
{
	foreach_ptr(LookaheadNode, node, plan->nodes)
	{
		if (node->subplan != NULL && list_member_int(node->subplan->setParam, parameter))
			return bms_is_empty(node->state->plan->extParam);
	}
	return false;
}

/* A function whose parameters change is called again, and its result replaced. */
bool
lookahead_has_list(LookaheadNode *node)
{
	if (!IsA(node->state, FunctionScanState))
		return IsA(node->state, ValuesScanState);

	foreach_node(RangeTblFunction, function, ((FunctionScan *) node->state->plan)->functions)
	{
		for (int id = -1; (id = bms_next_member(function->funcparams, id)) >= 0;)
		{
			if (!is_set_only_once(node->plan, id))
				return false;
		}
	}
	return !(((FunctionScanState *) node->state)->eflags & EXEC_FLAG_BACKWARD);
}

static void
locate(LookaheadSource *source)
{
	PlanState  *state = ((LookaheadListSource *) source)->node->state;

	lookahead_move_to(source, IsA(state, ValuesScanState) ?
					  ((ValuesScanState *) state)->curr_idx : ((FunctionScanState *) state)->ordinal);
}

/* What is not plain to see in the list stays null. */
static bool
read_values(LookaheadListSource *list, ValuesScanState *scan)
{
	if (list->source.next >= scan->array_len)
		return false;

	foreach_ptr(Expr, expr, scan->exprlists[list->source.next])
	{
		Const	   *value = (Const *) lookahead_resolve(list->node, expr, false).expr;

		while (value != NULL && IsA(value, RelabelType))
			value = (Const *) ((RelabelType *) value)->arg;
		if (value != NULL && IsA(value, Const))
		{
			list->slot->tts_values[foreach_current_index(expr)] = value->constvalue;
			list->slot->tts_isnull[foreach_current_index(expr)] = value->constisnull;
		}
	}
	return true;
}

static bool
read_function(LookaheadListSource *list, LookaheadReader *reader, Tuplestorestate *store, TupleDesc desc)
{
	bool		found;

	if (reader->slot == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(list->source.engine->context);

		reader->pointer = tuplestore_alloc_read_pointer(store, 0);
		reader->slot = lookahead_make_slot(list->source.engine, desc, &TTSOpsMinimalTuple);
		MemoryContextSwitchTo(caller);
	}
	if (list->source.next == list->source.current + 1)
		tuplestore_copy_read_pointer(store, 0, reader->pointer);

	tuplestore_select_read_pointer(store, reader->pointer);
	found = tuplestore_gettupleslot(store, true, false, reader->slot);
	tuplestore_select_read_pointer(store, 0);
	return found;
}

static bool
read_functions(LookaheadListSource *list, FunctionScanState *scan)
{
	TupleDesc	desc;
	int			column = 0;
	bool		found = false;

	for (int i = 0; i < scan->nfuncs; i++)
	{
		Tuplestorestate *store = ExecFunctionScanResult(scan, i, &desc);

		if (store == NULL || !tuplestore_in_memory(store))
			return false;
	}

	for (int i = 0; i < scan->nfuncs; i++)
	{
		Tuplestorestate *store = ExecFunctionScanResult(scan, i, &desc);

		if (read_function(list, &list->readers[i], store, desc))
		{
			for (int n = 0; n < desc->natts; n++)
				list->slot->tts_values[column + n] =
					slot_getattr(list->readers[i].slot, n + 1, &list->slot->tts_isnull[column + n]);
			found = true;
		}
		column += desc->natts;
	}
	return found;
}

static bool
advance(LookaheadSource *source)
{
	LookaheadListSource *list = (LookaheadListSource *) source;
	PlanState  *state = list->node->state;

	ExecStoreAllNullTuple(list->slot);
	if (IsA(state, ValuesScanState) ? !read_values(list, (ValuesScanState *) state) :
		!read_functions(list, (FunctionScanState *) state))
		return false;

	lookahead_offer(list->node->table_rows, lookahead_next_row(source, false), list->slot);
	source->next++;
	return true;
}

/* Arm the feed of a node that has a list. */
void
lookahead_add_list_source(LookaheadFeed *feed)
{
	LookaheadNode *node = feed->arg;
	ScanState  *scan = (ScanState *) node->state;
	int			nreaders = IsA(scan, FunctionScanState) ? ((FunctionScanState *) scan)->nfuncs : 0;
	LookaheadListSource *list =
		lookahead_add_source(feed->engine, offsetof(LookaheadListSource, readers) + nreaders * sizeof(LookaheadReader));

	list->slot = lookahead_make_slot(feed->engine, scan->ss_ScanTupleSlot->tts_tupleDescriptor, &TTSOpsVirtual);
	list->source.locate = locate;
	list->source.advance = advance;
	list->source.demand = lookahead_demand_of_node;
	list->source.demand_arg = list->node = node;
	lookahead_add_feed_source(feed, &list->source);
}
