/*-------------------------------------------------------------------------
 *
 * lookahead_rows.c
 *	  What follows from a row that is to come.
 *
 * Rows are offered to a feed, which starts a search in each of its targets.  The
 * rows that a search finds can go on to another feed, so a chain of joins, or a
 * row's out-of-line values and index entries, come of the same few parts:
 *
 *   source --> feed --+--> search --> table --> feed --> search --> table
 *                     +--> search
 *
 * Callers give only expressions that can neither fail nor be noticed.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/access/lookahead/lookahead_rows.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "catalog/pg_am_d.h"
#include "executor/executor.h"
#include "lookahead_rows.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

typedef struct LookaheadFilter
{
	ExprState  *conditions;
	List	   *toastable;		/* numbers of the columns that may be out of
								 * line */
} LookaheadFilter;

typedef struct LookaheadSearch
{
	LookaheadTask task;
	LookaheadTarget *target;
	LookaheadWalk *walk;
	LookaheadLeaf leaf;
	int			next_tid;
	int			rows_left;
	int			leaves_left;
} LookaheadSearch;

/* "others" are further expressions that will be evaluated for a row that passes. */
static LookaheadFilter *
make_filter(List *conditions, List *others)
{
	LookaheadFilter *filter = palloc0_object(LookaheadFilter);

	filter->conditions = ExecInitQual(copyObject(conditions), NULL);
	foreach_node(Var, var, pull_var_clause((Node *) list_make2(conditions, others), 0))
	{
		if (get_typlen(var->vartype) == -1)
			filter->toastable = list_append_unique_int(filter->toastable, var->varattno);
	}
	return filter;
}

/* A row that we peeked at may be dead, and what it kept out of line gone. */
static bool
passes(LookaheadFilter *filter, ExprContext *econtext)
{
	foreach_int(attno, filter->toastable)
	{
		bool		isnull;
		Datum		value = slot_getattr(econtext->ecxt_scantuple, attno, &isnull);

		if (!isnull && VARATT_IS_EXTERNAL(DatumGetPointer(value)))
			return false;
	}
	return ExecQual(filter->conditions, econtext);
}

LookaheadFeed *
lookahead_make_feed(Lookahead *engine, void *arg)
{
	MemoryContext caller = MemoryContextSwitchTo(engine->context);
	LookaheadFeed *feed = palloc0_object(LookaheadFeed);

	feed->engine = engine;
	feed->arg = arg;
	feed->econtext = makeNode(ExprContext);
	feed->econtext->ecxt_per_query_memory = engine->context;
	feed->econtext->ecxt_per_tuple_memory = engine->scratch;

	MemoryContextSwitchTo(caller);
	return feed;
}

/* Ignore the rows that do not meet these conditions. */
void
lookahead_filter_feed(LookaheadFeed *feed, List *conditions)
{
	MemoryContext caller = MemoryContextSwitchTo(feed->engine->context);

	feed->filter = make_filter(conditions, NIL);
	MemoryContextSwitchTo(caller);
}

/* Can an index be a target's? */
bool
lookahead_can_search(Relation index)
{
	return (index->rd_rel->relam == BTREE_AM_OID || index->rd_rel->relam == HASH_AM_OID) && lookahead_can_read(index);
}

/* Make a target for the caller to fill in. */
LookaheadTarget *
lookahead_make_target(Lookahead *engine, LookaheadTargetKind kind, const void *owner, int nkeys)
{
	LookaheadTarget *target = MemoryContextAllocZero(engine->context, sizeof(LookaheadTarget));

	target->kind = kind;
	target->owner = owner;
	target->nkeys = nkeys;
	target->keys = MemoryContextAllocZero(engine->context, nkeys * sizeof(ScanKeyData));
	target->arguments = MemoryContextAllocZero(engine->context, nkeys * sizeof(LookaheadArgument));
	target->direction = ForwardScanDirection;
	target->max_rows = PG_INT64_MAX;
	return target;
}

/* Make a key say that the index's column with its number equals an expression. */
void
lookahead_search_column(LookaheadTarget *target, int keyno, Oid type, Expr *expr)
{
	target->keys[keyno].sk_attno = keyno + 1;
	target->keys[keyno].sk_strategy = BTEqualStrategyNumber;
	target->keys[keyno].sk_subtype = type;
	target->arguments[keyno].expr = expr;
}

/* Its expressions are copied. */
void
lookahead_add_target(LookaheadFeed *feed, LookaheadTarget *target)
{
	MemoryContext caller = MemoryContextSwitchTo(feed->engine->context);
	LookaheadFeed *results = target->table.feed;
	List	   *exprs = NIL;

	for (int i = 0; i < target->nkeys; i++)
	{
		LookaheadArgument *argument = &target->arguments[i];

		argument->expr = copyObject(argument->expr);
		argument->state = ExecInitExpr(argument->expr, NULL);
		if (target->kind != LOOKAHEAD_TOAST)
			exprs = lappend(exprs, argument->expr);
	}
	target->filter = make_filter(target->conditions, exprs);
	target->conditions = NIL;
	if (target->index != NULL && target->index->rd_rel->relam == HASH_AM_OID)
		target->hash = target->nkeys > 0 ? lookahead_prepare_hash(target->index, target->keys) : NULL;
	else if (target->index != NULL)
		target->shape = lookahead_prepare_keys(target->index, target->keys, target->nkeys);

	feed->targets = lappend(feed->targets, target);
	if (results != NULL)
		results->upstream = list_append_unique_ptr(results->upstream, feed);

	MemoryContextSwitchTo(caller);
}

static LookaheadTarget *
move_target(LookaheadFeed *feed, const void *owner, List **from, List **to)
{
	foreach_ptr(LookaheadTarget, target, *from)
	{
		if (target->owner == owner)
		{
			MemoryContext caller = MemoryContextSwitchTo(feed->engine->context);

			*from = foreach_delete_current(*from, target);
			*to = lappend(*to, target);
			MemoryContextSwitchTo(caller);
			return target;
		}
	}
	return NULL;
}

/* Offer no more rows to a target.  It is kept, since tasks may be using it. */
void
lookahead_retire_target(LookaheadFeed *feed, const void *owner)
{
	move_target(feed, owner, &feed->targets, &feed->retired);
}

/* Undo that, and return the target, or NULL if there is none such. */
LookaheadTarget *
lookahead_revive_target(LookaheadFeed *feed, const void *owner)
{
	return move_target(feed, owner, &feed->retired, &feed->targets);
}

void
lookahead_add_feed_source(LookaheadFeed *feed, LookaheadSource *source)
{
	MemoryContext caller = MemoryContextSwitchTo(feed->engine->context);

	feed->sources = list_append_unique_ptr(feed->sources, source);
	MemoryContextSwitchTo(caller);
}

/* The statement has waited for a target.  Wake whatever leads there. */
void
lookahead_wake_feed(LookaheadFeed *feed, int64 waited_ns)
{
	if (feed->arm != NULL && feed->sources == NIL)
		feed->arm(feed);

	foreach_ptr(LookaheadSource, source, feed->sources)
		lookahead_wake(source, waited_ns);
	foreach_ptr(LookaheadFeed, upstream, feed->upstream)
		lookahead_wake_feed(upstream, waited_ns);
}

static LookaheadStatus
run_search(LookaheadTask *task)
{
	LookaheadSearch *search = (LookaheadSearch *) task;
	LookaheadTable *table = &search->target->table;

	for (;;)
	{
		LookaheadStatus status;

		for (; search->next_tid < search->leaf.ntids && search->rows_left > 0; search->next_tid++)
		{
			if (lookahead_leaf_row(task, table, search->target->index, &search->leaf, search->next_tid) == LOOKAHEAD_NO_ROOM)
				return LOOKAHEAD_NO_ROOM;
			search->rows_left--;
		}
		if (search->rows_left == 0 || search->leaves_left == 0)
			return LOOKAHEAD_OK;

		search->next_tid = 0;
		status = lookahead_walk_next(search->walk, task, lookahead_detail_for(table), &search->leaf);
		if (status != LOOKAHEAD_OK)
			return status;
		search->leaves_left--;
	}
}

static void
end_search(LookaheadTask *task)
{
	lookahead_walk_end(((LookaheadSearch *) task)->walk);
}

static void
begin_search(LookaheadTarget *target, LookaheadTask *parent)
{
	MemoryContext caller = MemoryContextSwitchTo(parent->source->engine->context);
	LookaheadKeys *keys = target->shape ? lookahead_bind_keys(target->shape, target->keys) : NULL;

	if (keys != NULL)
	{
		LookaheadSearch *search = lookahead_add_task(parent, sizeof(LookaheadSearch), run_search);

		search->task.end = end_search;
		search->task.claim.node = target->reader;
		search->target = target;
		search->walk = lookahead_walk_begin(target->index, keys, target->direction);
		search->rows_left = Min(target->max_rows, LOOKAHEAD_SEARCH_ROWS);
		search->leaves_left = Min(target->max_rows, LOOKAHEAD_SEARCH_LEAVES);
	}
	MemoryContextSwitchTo(caller);
}

static void
evaluate_keys(LookaheadTarget *target, ExprContext *econtext)
{
	for (int i = 0; i < target->nkeys; i++)
	{
		LookaheadArgument *argument = &target->arguments[i];
		ScanKey		key = &target->keys[i];
		NullableDatum datum;

		if (argument->state != NULL)
			datum.value = ExecEvalExprSwitchContext(argument->state, econtext, &datum.isnull);
		else if (argument->memo != NULL)
			datum = argument->memo->datum;
		else
			continue;

		key->sk_argument = datum.value;
		key->sk_flags = (key->sk_flags & ~SK_ISNULL) | (datum.isnull ? SK_ISNULL : 0);
	}
}

/* Turn a key that is a pointer into the TOAST table into the value's OID. */
static bool
aim_at_toast(LookaheadTarget *target)
{
	struct varlena *value = (struct varlena *) DatumGetPointer(target->keys[0].sk_argument);
	struct varatt_external pointer;

	if ((target->keys[0].sk_flags & SK_ISNULL) || !VARATT_IS_EXTERNAL_ONDISK(value))
		return false;

	VARATT_EXTERNAL_GET_POINTER(pointer, value);
	target->keys[0].sk_argument = ObjectIdGetDatum(pointer.va_valueid);
	return pointer.va_toastrelid == RelationGetRelid(target->table.rel);
}

/* Begin one of a feed's targets, for the row being offered if it depends on that. */
void
lookahead_begin_target(LookaheadFeed *feed, LookaheadTarget *target, LookaheadTask *task)
{
	if (!passes(target->filter, feed->econtext))
		return;
	evaluate_keys(target, feed->econtext);

	if (target->hash != NULL)
		lookahead_search_hash(target, task);
	else if (target->kind == LOOKAHEAD_SEARCH || (target->kind == LOOKAHEAD_TOAST && aim_at_toast(target)))
		begin_search(target, task);
	else if (target->kind == LOOKAHEAD_ROW_ID && !(target->keys[0].sk_flags & SK_ISNULL) &&
			 lookahead_is_in_use(target->table.feed))
		lookahead_table_row(task, &target->table, DatumGetItemPointer(target->keys[0].sk_argument));
}

/* Begin what follows from a row, on behalf of a task.  The row is not kept. */
void
lookahead_offer(LookaheadFeed *feed, LookaheadTask *task, TupleTableSlot *slot)
{
	feed->econtext->ecxt_scantuple = slot;
	if (feed->filter != NULL && !passes(feed->filter, feed->econtext))
		return;

	/* Further down a chain, the estimate is for just one of many scans. */
	feed->offered++;
	task->claim.outlook = Max(task->claim.outlook, feed->expected / feed->offered);

	foreach_ptr(LookaheadTarget, target, feed->targets)
		lookahead_begin_target(feed, target, task);
}

/* A copy of the descriptor needs no resource owner. */
TupleTableSlot *
lookahead_make_slot(Lookahead *engine, TupleDesc desc, const TupleTableSlotOps *ops)
{
	MemoryContext caller = MemoryContextSwitchTo(engine->context);
	TupleTableSlot *slot = MakeSingleTupleTableSlot(CreateTupleDescCopyConstr(desc), ops);

	MemoryContextSwitchTo(caller);
	return slot;
}

void
lookahead_offer_tuple(LookaheadFeed *feed, LookaheadTask *task, Relation rel, HeapTuple tuple)
{
	if (feed->slot == NULL)
		feed->slot = lookahead_make_slot(feed->engine, RelationGetDescr(rel), &TTSOpsHeapTuple);

	lookahead_offer(feed, task, ExecStoreHeapTuple(tuple, feed->slot, false));
	ExecClearTuple(feed->slot);
}

/* Have a leaf's row fetched, and fed on.  Only LOOKAHEAD_NO_ROOM calls for a retry. */
LookaheadStatus
lookahead_leaf_row(LookaheadTask *task, const LookaheadTable *table, Relation index, const LookaheadLeaf *leaf, int row)
{
	LookaheadFeed *feed = table->feed;
	LookaheadStatus status = lookahead_table_row(task, table, &leaf->tids[row]);

	if (status == LOOKAHEAD_NO_ROOM || leaf->tuples == NULL || !lookahead_is_in_use(feed))
		return status;

	if (feed->slot == NULL)
		feed->slot = lookahead_make_slot(feed->engine, RelationGetDescr(index), &TTSOpsVirtual);
	index_deform_tuple(leaf->tuples[row], RelationGetDescr(index), feed->slot->tts_values, feed->slot->tts_isnull);

	/* The statement may not see it after all. */
	task->claim.certain = false;
	lookahead_offer(feed, task, ExecStoreVirtualTuple(feed->slot));
	ExecClearTuple(feed->slot);
	return status;
}
