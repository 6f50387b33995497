/*-------------------------------------------------------------------------
 *
 * lookahead_toast.c
 *	  Foreseeing which out-of-line values will be read.
 *
 * Whether a function will fetch its argument cannot be told from the plan.  So we
 * wait until a value or a slice has been fetched, find the row and column that it came
 * from, and expect the same of the rows to come.  If that proves wrong, their
 * account closes.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/access/lookahead/lookahead_toast.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/relation.h"
#include "catalog/pg_type_d.h"
#include "executor/executor.h"
#include "lookahead_join.h"
#include "lookahead_open.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/memutils.h"

/* A column of a feed whose values have been fetched from a TOAST table. */
typedef struct LookaheadToastColumn
{
	Oid			toastrelid;
	LookaheadFeed *feed;
	AttrNumber	attno;
	bool		whole;
} LookaheadToastColumn;

/* Which column of a slot points to the value that a scan is fetching? */
static AttrNumber
find_value(TupleTableSlot *slot, IndexScanDesc scan, Oid *type)
{
	for (int i = 0; !TupIsNull(slot) && i < slot->tts_tupleDescriptor->natts; i++)
	{
		struct varatt_external pointer;
		Pointer		value;
		bool		isnull;

		if (TupleDescCompactAttr(slot->tts_tupleDescriptor, i)->attlen != -1)
			continue;
		value = DatumGetPointer(slot_getattr(slot, i + 1, &isnull));
		if (isnull || !VARATT_IS_EXTERNAL_ONDISK(value))
			continue;

		VARATT_EXTERNAL_GET_POINTER(pointer, value);
		if (pointer.va_valueid == DatumGetObjectId(scan->keyData[0].sk_argument) &&
			pointer.va_toastrelid == RelationGetRelid(scan->heapRelation))
		{
			*type = TupleDescAttr(slot->tts_tupleDescriptor, i)->atttypid;
			return i + 1;
		}
	}
	return InvalidAttrNumber;
}

/* Does a scan itself filter on a column, or pass it on? */
static bool
uses_column(Scan *scan, AttrNumber attno)
{
	Bitmapset  *columns = NULL;

	pull_varattnos((Node *) list_make2(scan->plan.targetlist, scan->plan.qual), scan->scanrelid, &columns);
	return bms_is_member(attno - FirstLowInvalidHeapAttributeNumber, columns);
}

/* Is the value in the row that a node has just produced?  If so, where are the next? */
static bool
trace_value(LookaheadNode *node, IndexScanDesc scan, LookaheadToastColumn *column, Oid *type)
{
	TupleTableSlot *slot = lookahead_current_output(node);
	Relation	rel = lookahead_table_of(node);

	if (slot != NULL && (column->attno = find_value(slot, scan, type)) != InvalidAttrNumber)
	{
		column->feed = node->output;
		return true;
	}

	if (rel == NULL || rel->rd_rel->reltoastrelid != column->toastrelid || lookahead_table_scan(node) != node)
		return false;
	slot = ((ScanState *) node->state)->ss_ScanTupleSlot;
	if ((column->attno = find_value(slot, scan, type)) == InvalidAttrNumber)
		return false;

	/*
	 * Otherwise it may be a writer that reads it, for the rows that it
	 * changes.
	 */
	column->feed = uses_column((Scan *) node->state->plan, column->attno) ?
		lookahead_table_rows(node) : lookahead_written_rows(node);
	return column->feed != NULL;
}

/* The scan has these locked already, so this cannot wait. */
static Relation
keep_open(LookaheadPlan *plan, Relation rel)
{
	return lookahead_keep_open(plan->engine, relation_open(RelationGetRelid(rel), AccessShareLock), AccessShareLock);
}

static bool
is_known(LookaheadPlan *plan, const LookaheadToastColumn *column)
{
	foreach_ptr(LookaheadToastColumn, other, plan->toast_columns)
	{
		if (other->toastrelid == column->toastrelid && other->feed == column->feed &&
			other->attno == column->attno && other->whole == column->whole)
			return true;
	}
	return false;
}

static void
add_column(LookaheadPlan *plan, LookaheadToastColumn *column, Oid type, IndexScanDesc scan)
{
	LookaheadTarget *target = lookahead_make_target(plan->engine, LOOKAHEAD_TOAST, NULL, scan->numberOfKeys);
	MemoryContext caller = MemoryContextSwitchTo(plan->engine->context);

	/* Any further keys say which chunks a slice is in. */
	memcpy(target->keys, scan->keyData, scan->numberOfKeys * sizeof(ScanKeyData));
	lookahead_search_column(target, 0, OIDOID, (Expr *) makeVar(1, column->attno, type, -1, InvalidOid, 0));
	plan->toast_columns = lappend(plan->toast_columns, memcpy(palloc(sizeof(*column)), column, sizeof(*column)));
	MemoryContextSwitchTo(caller);

	target->index = keep_open(plan, scan->indexRelation);
	target->table.rel = keep_open(plan, scan->heapRelation);
	lookahead_add_target(column->feed, target);
}

static bool
learn_column(LookaheadPlan *plan, IndexScanDesc scan)
{
	foreach_ptr(LookaheadNode, node, plan->nodes)
	{
		LookaheadToastColumn column = {.toastrelid = RelationGetRelid(scan->heapRelation),.whole = scan->numberOfKeys == 1};
		Oid			type;

		if (trace_value(node, scan, &column, &type))
		{
			if (!is_known(plan, &column))
				add_column(plan, &column, type, scan);
			return true;
		}
	}
	return false;
}

/*
 * A value that no scan is at comes from a node that keeps rows.  That node's own
 * slot may point to memory that has been freed, so we hand on a few of its rows
 * ourselves, and look for the next value there.
 */
static void
watch_kept_rows(LookaheadPlan *plan, int64 waited_ns)
{
	foreach_ptr(LookaheadNode, node, plan->nodes)
	{
		NodeTag		tag = nodeTag(node->state->plan);

		if ((ExecMaterializesOutput(tag) || tag == T_IncrementalSort || tag == T_HashJoin) &&
			node->output == NULL && lookahead_early_rows(node) > 1)
			lookahead_wake_feed(lookahead_output_of(node), waited_ns);
	}
}

/* The scan of a TOAST table has waited. */
void
lookahead_toast_waited(IndexScanDesc scan, int64 waited_ns)
{
	LookaheadPlan *plan = lookahead_running_plan(NULL);
	MemoryContext caller;

	/* A cursor is to hold no lock of ours while idle. */
	if (plan == NULL || scan->numberOfKeys == 0 || !(io_lookahead_kinds & LOOKAHEAD_INDEX) ||
		!lookahead_demand_of_plan(plan).all || lookahead_engine_of(plan)->stopped)
		return;

	caller = MemoryContextSwitchTo(plan->engine->planning);
	if (!learn_column(plan, scan))
		watch_kept_rows(plan, waited_ns);
	MemoryContextSwitchTo(caller);

	foreach_ptr(LookaheadToastColumn, column, plan->toast_columns)
	{
		if (column->toastrelid == RelationGetRelid(scan->heapRelation))
			lookahead_wake_feed(column->feed, waited_ns);
	}
	MemoryContextReset(plan->engine->planning);
}
