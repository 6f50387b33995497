/*-------------------------------------------------------------------------
 *
 * lookahead_join.c
 *	  Foreseeing a plan's index scans.
 *
 * Nothing is worked out until a scan has waited.  If its keys then turn out to come
 * from rows that can be foreseen, the scan becomes a target of their feed.  That
 * covers nested loops and correlated subplans alike, whatever lies between them and
 * the scan.  If it is in a child of an Append, the other children are foreseen too.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/access/lookahead/lookahead_join.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_am_d.h"
#include "lib/binaryheap.h"
#include "lookahead_join.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

/* A child of an Append that is scanned in full is named up to here. */
#define FIRST_BLOCKS 4

/* What the three kinds of index scan have in common. */
typedef struct LookaheadScanKeys
{
	Relation	index;
	ScanKey		keys;
	int			nkeys;
	IndexRuntimeKeyInfo *runtime;
	int			nruntime;
	ScanDirection direction;
} LookaheadScanKeys;

typedef struct LookaheadAppendSource
{
	LookaheadSource source;
	LookaheadNode *node;
	PlanState **children;
	int			nchildren;
	LookaheadFeed *feed;		/* has the targets, but no rows */
	LookaheadTarget **targets;	/* for each child, once made */
} LookaheadAppendSource;

/* Returns false unless the node scans an index that we can search. */
static bool
get_keys(PlanState *state, LookaheadScanKeys *keys)
{
	if (IsA(state, IndexScanState))
	{
		IndexScanState *s = (IndexScanState *) state;
		LookaheadScanKeys found = {s->iss_RelationDesc, s->iss_ScanKeys, s->iss_NumScanKeys, s->iss_RuntimeKeys, s->iss_NumRuntimeKeys};

		*keys = found;
		keys->direction = ((IndexScan *) state->plan)->indexorderdir;
	}
	else if (IsA(state, IndexOnlyScanState))
	{
		IndexOnlyScanState *s = (IndexOnlyScanState *) state;
		LookaheadScanKeys found = {s->ioss_RelationDesc, s->ioss_ScanKeys, s->ioss_NumScanKeys, s->ioss_RuntimeKeys, s->ioss_NumRuntimeKeys};

		*keys = found;
		keys->direction = ((IndexOnlyScan *) state->plan)->indexorderdir;
	}
	else if (IsA(state, BitmapIndexScanState))
	{
		BitmapIndexScanState *s = (BitmapIndexScanState *) state;
		LookaheadScanKeys found = {s->biss_RelationDesc, s->biss_ScanKeys, s->biss_NumScanKeys, s->biss_RuntimeKeys, s->biss_NumRuntimeKeys};

		*keys = found;
		keys->direction = ForwardScanDirection;

		/* Those keys take each element of an array in turn. */
		if (s->biss_NumArrayKeys > 0)
			return false;
	}
	else
		return false;

	return lookahead_can_search(keys->index);
}

/* All partitions have equal expressions, so what one has seen serves the others. */
static LookaheadMemo *
memo_for(LookaheadPlan *plan, Expr *expr)
{
	MemoryContext caller;
	LookaheadMemo *made;

	foreach_ptr(LookaheadMemo, memo, plan->memos)
	{
		if (equal(memo->expr, expr))
			return memo;
	}

	caller = MemoryContextSwitchTo(plan->engine->context);
	made = palloc0_object(LookaheadMemo);
	made->expr = expr;
	made->datum.isnull = true;
	plan->memos = lappend(plan->memos, made);
	MemoryContextSwitchTo(caller);
	return made;
}

static void
remember_keys(LookaheadPlan *plan, const LookaheadScanKeys *keys)
{
	for (int i = 0; i < keys->nruntime; i++)
	{
		ScanKey		key = keys->runtime[i].scan_key;
		LookaheadMemo *memo = memo_for(plan, keys->runtime[i].key_expr->expr);
		MemoryContext caller;
		int16		typlen;
		bool		typbyval;

		get_typlenbyval(exprType((Node *) memo->expr), &typlen, &typbyval);
		if (!typbyval && !memo->datum.isnull)
			pfree(DatumGetPointer(memo->datum.value));

		caller = MemoryContextSwitchTo(plan->engine->context);
		memo->datum.isnull = true;
		if (!(key->sk_flags & SK_ISNULL))
		{
			memo->datum.value = datumCopy(key->sk_argument, typbyval, typlen);
			memo->datum.isnull = false;
		}
		MemoryContextSwitchTo(caller);
	}
}

/* How many rows will one scan be asked for, given that "top" wants all of its own? */
static int64
rows_for_one_scan(LookaheadNode *node, LookaheadNode *top)
{
	LookaheadDemand demand = lookahead_demand_below(node, top);

	return demand.all ? PG_INT64_MAX : Max(demand.delivered + demand.left, 1);
}

/* The nearest nested loop that runs a node again for each of its outer rows. */
static LookaheadNode *
enclosing_loop(LookaheadNode *node)
{
	while (node->parent != NULL && !lookahead_is_inner_side(node))
		node = node->parent;
	return node->parent;
}

/* Of several feeds, the one furthest into the plan changes most often. */
static LookaheadFeed *
feed_of_keys(LookaheadNode *node, const LookaheadScanKeys *keys)
{
	LookaheadFeed *chosen = NULL;

	for (int i = 0; i < keys->nruntime; i++)
	{
		LookaheadFeed *feed = lookahead_resolve_key(node, keys->runtime[i].key_expr->expr).feed;

		if (feed != NULL &&
			(chosen == NULL ||
			 ((LookaheadNode *) feed->arg)->state->plan->plan_node_id >
			 ((LookaheadNode *) chosen->arg)->state->plan->plan_node_id))
			chosen = feed;
	}
	return chosen;
}

/* A key that the feed does not give is taken to be what it last was. */
static void
set_key(LookaheadTarget *target, LookaheadNode *node, LookaheadFeed *feed,
		const LookaheadScanKeys *keys, ScanKey original, LookaheadValue *columns)
{
	int			keyno = target->nkeys++;
	ScanKey		key = &target->keys[keyno];

	/* Of a row comparison, only the first column is of use. */
	if (original->sk_flags & SK_ROW_HEADER)
		original = (ScanKey) DatumGetPointer(original->sk_argument);
	*key = *original;

	for (int i = 0; i < keys->nruntime; i++)
	{
		Expr	   *expr = keys->runtime[i].key_expr->expr;
		AttrNumber	attno = keys->index->rd_index->indkey.values[key->sk_attno - 1];
		LookaheadValue value;

		if (keys->runtime[i].scan_key != original)
			continue;

		value = feed->arg != NULL ? lookahead_resolve_key(node, expr) : lookahead_resolve(node, expr, false);
		if (value.expr == NULL || (value.feed != NULL && value.feed != feed))
			target->arguments[keyno].memo = memo_for(node->plan, expr);
		else
		{
			target->arguments[keyno].expr = value.expr;
			if (attno > 0 && !(key->sk_flags & SK_SEARCHARRAY) &&
				(key->sk_strategy == BTEqualStrategyNumber || keys->index->rd_rel->relam == HASH_AM_OID))
				columns[attno - 1] = value;
		}
	}
}

/* Have a feed foresee a node's scans. */
static LookaheadTarget *
add_scan_target(LookaheadFeed *feed, LookaheadNode *node, const LookaheadScanKeys *keys, int64 max_rows)
{
	LookaheadTarget *target = lookahead_make_target(feed->engine, LOOKAHEAD_SEARCH, node, keys->nkeys);
	LookaheadNode *reader = lookahead_table_scan(node);
	Relation	rel = lookahead_table_of(node);
	LookaheadValue *columns = palloc0_array(LookaheadValue, RelationGetNumberOfAttributes(rel));

	target->nkeys = 0;
	for (int i = 0; i < keys->nkeys; i++)
		set_key(target, node, feed, keys, &keys->keys[i], columns);

	/* This does for us what pruning does for the executor. */
	if (feed->arg != NULL)
		target->conditions = lookahead_partition_conditions(rel, columns, feed);

	target->reader = node->state;
	target->index = keys->index;
	target->direction = keys->direction;
	target->max_rows = max_rows;

	/*
	 * Which rows of one bitmap are wanted, if it is intersected, we cannot
	 * tell.
	 */
	if (!IsA(node->parent ? node->parent->state : node->state, BitmapAndState) && lookahead_can_read(rel))
	{
		target->table.rel = rel;
		target->table.index_only = IsA(node->state, IndexOnlyScanState);
		target->table.feed = lookahead_table_rows(reader);
	}

	lookahead_add_target(feed, target);
	return target;
}

static void
locate_child(LookaheadSource *source)
{
	LookaheadAppendSource *append = (LookaheadAppendSource *) source;
	PlanState  *state = append->node->state;
	MergeAppendState *merge = (MergeAppendState *) state;

	if (IsA(state, AppendState))
		lookahead_move_to(source, ((AppendState *) state)->as_whichplan);
	else if (merge->ms_initialized)
		lookahead_move_to(source, append->nchildren);
	else
	{
		/*
		 * It begins by taking a row from each child, and is past those that
		 * had one.
		 */
		int			found = binaryheap_size(merge->ms_heap);

		lookahead_move_to(source, found > 0 ? DatumGetInt32(binaryheap_get_node(merge->ms_heap, found - 1)) + 1 : 0);
	}
}

static bool
is_pruned(PlanState *state, int child)
{
	if (IsA(state, AppendState))
		return !bms_is_member(child, ((AppendState *) state)->as_valid_subplans);
	return !bms_is_member(child, ((MergeAppendState *) state)->ms_valid_subplans);
}

static bool
advance_child(LookaheadSource *source)
{
	LookaheadAppendSource *append = (LookaheadAppendSource *) source;
	LookaheadTask *task = lookahead_next_row(source, false);
	int			child = source->next;
	PlanState  *state;
	LookaheadNode *node;
	LookaheadScanKeys keys;

	if (child < 0 || child >= append->nchildren)
		return false;

	/* A child begins with its leftmost scan. */
	for (state = append->children[child]; outerPlanState(state) != NULL;)
		state = outerPlanState(state);
	node = is_pruned(append->node->state, child) ? NULL : lookahead_node_of(append->node->plan, state);

	if (node != NULL && IsA(state, SeqScanState) && lookahead_can_read(lookahead_table_of(node)))
	{
		task->claim.node = state;
		for (BlockNumber blocknum = 0; blocknum < FIRST_BLOCKS; blocknum++)
		{
			if (lookahead_name(task, lookahead_table_of(node), blocknum) == LOOKAHEAD_NO_ROOM)
				return false;
		}
	}
	else if (node != NULL && get_keys(state, &keys))
	{
		LookaheadDemand demand = lookahead_demand_of_node(node);
		bool		merging = IsA(append->node->state, MergeAppendState) && !demand.all;

		if (append->targets[child] == NULL)
			append->targets[child] = add_scan_target(append->feed, node, &keys,
													 merging ? 1 : rows_for_one_scan(node, NULL));
		lookahead_begin_target(append->feed, append->targets[child], task);
	}

	source->next++;
	return true;
}

/* A limit counts rows, which says little of how many children it will take. */
static LookaheadDemand
demand_for_children(void *node)
{
	return lookahead_demand_of_node(node).all ? LOOKAHEAD_DEMAND_ALL : LOOKAHEAD_DEMAND_UNKNOWN;
}

static LookaheadSource *
children_of(LookaheadNode *node)
{
	Lookahead  *engine = node->plan->engine;
	LookaheadAppendSource *append;

	if (node->children != NULL)
		return node->children;

	append = lookahead_add_source(engine, sizeof(LookaheadAppendSource));
	if (IsA(node->state, AppendState))
	{
		append->children = ((AppendState *) node->state)->appendplans;
		append->nchildren = ((AppendState *) node->state)->as_nplans;
		append->source.demand = demand_for_children;
		append->source.demand_arg = node;
	}
	else
	{
		append->children = ((MergeAppendState *) node->state)->mergeplans;
		append->nchildren = ((MergeAppendState *) node->state)->ms_nplans;
	}
	append->source.locate = locate_child;
	append->source.advance = advance_child;
	append->node = node;
	append->feed = lookahead_make_feed(engine, NULL);
	append->targets = MemoryContextAllocZero(engine->context, append->nchildren * sizeof(LookaheadTarget *));

	return node->children = &append->source;
}

/* The Append or MergeAppend with a child that begins with a node, or NULL. */
static LookaheadNode *
append_above(LookaheadNode *node)
{
	while (node->parent != NULL && node->subplan == NULL)
	{
		PlanState  *parent = node->parent->state;

		if (IsA(parent, AppendState) || IsA(parent, MergeAppendState))
			return parent->plan->parallel_aware ? NULL : node->parent;
		if (node->state != outerPlanState(parent))
			break;
		node = node->parent;
	}
	return NULL;
}

static void
foresee_scans(LookaheadNode *node, bool in_append)
{
	LookaheadScanKeys keys;
	LookaheadFeed *feed;
	MemoryContext caller;

	/* Most scans that wait are a statement's only one. */
	if ((!in_append && bms_is_empty(node->state->plan->extParam)) || !get_keys(node->state, &keys))
		return;

	caller = MemoryContextSwitchTo(lookahead_engine_of(node->plan)->planning);
	remember_keys(node->plan, &keys);
	feed = feed_of_keys(node, &keys);

	/*
	 * That changes with the partition being read, or once rows may be taken
	 * early.
	 */
	if (feed != NULL && feed != node->upstream)
	{
		if (node->upstream != NULL)
			lookahead_retire_target(node->upstream, node);
		node->target = lookahead_revive_target(feed, node);
		if (node->target == NULL)
			node->target = add_scan_target(feed, node, &keys, rows_for_one_scan(node, enclosing_loop(node)));
		node->upstream = feed;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(node->plan->engine->planning);
}

/* An index scan has waited, perhaps for the first time since it was started. */
void
lookahead_scan_waited(LookaheadNode *node, bool first, int64 waited_ns)
{
	LookaheadNode *append = append_above(node);

	if (!(io_lookahead_kinds & LOOKAHEAD_JOIN))
		return;

	if (first)
		foresee_scans(node, append != NULL);
	if (node->upstream != NULL)
		lookahead_wake_feed(node->upstream, waited_ns);
	if (append != NULL && node->plan->engine != NULL)
		lookahead_wake(children_of(append), waited_ns);
}

/*
 * An index scan is to start again, having taken so many rows.  A filter makes that
 * more than a limit above it says, so the searches to come go halfway to it.  One
 * that ran out of rows would have taken more.
 */
void
lookahead_scan_took(LookaheadNode *node, int64 rows, bool were_all)
{
	LookaheadTarget *target = node->target;

	if (target == NULL || rows == 0 || target->max_rows == PG_INT64_MAX)
		return;

	if (rows > target->max_rows || !were_all)
		target->max_rows = (target->max_rows + rows + were_all) / 2;
}
