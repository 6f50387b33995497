/*-------------------------------------------------------------------------
 *
 * lookahead_write.c
 *	  Foreseeing which leaves a write will insert into.
 *
 * The leaves for one row are fetched together.  And an index that has been waited
 * for becomes a target of the rows to come: of COPY's batch, of an INSERT's input,
 * or of the scan that finds an UPDATE's rows.  An index whose key cannot be had
 * without evaluating something that is not harmless is left out.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/access/lookahead/lookahead_write.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/attmap.h"
#include "catalog/catalog.h"
#include "executor/executor.h"
#include "lookahead_join.h"
#include "nodes/makefuncs.h"
#include "utils/memutils.h"

#define NUM_WRITE_KINDS (LOOKAHEAD_CHECK_CONFLICT + 1)

/* Whole rows of a table, which someone hands in. */
typedef struct LookaheadRows
{
	LookaheadSource source;
	LookaheadFeed *feed;
} LookaheadRows;

/* One kind of write to one index. */
typedef struct LookaheadIndexWrite
{
	bool		has_waited;
	LookaheadFeed *feed;		/* that foresees it, if any */
} LookaheadIndexWrite;

/* What we keep beside a ResultRelInfo. */
typedef struct LookaheadWrite
{
	LookaheadPlan *plan;
	ResultRelInfo *info;
	PlanState  *writer;			/* if it has been found */
	uint64		seen_waits;
	LookaheadWriteKind kind;	/* of the last call */

	LookaheadRows *row;			/* the one being written */
	bool		row_is_begun;

	LookaheadRows *batch;		/* of COPY */
	int64		batch_first;
	int			batch_slotno;

	LookaheadFeed *conflicts;	/* the rows that ON CONFLICT finds */
	LookaheadIndexWrite indexes[FLEXIBLE_ARRAY_MEMBER][NUM_WRITE_KINDS];
} LookaheadWrite;

static LookaheadWrite *
find_write(LookaheadPlan *plan, ResultRelInfo *info)
{
	foreach_ptr(LookaheadWrite, write, plan->writes)
	{
		if (write->info == info)
			return write;
	}
	return NULL;
}

static LookaheadWrite *
write_of(EState *estate, ResultRelInfo *info)
{
	LookaheadPlan *plan = lookahead_plan_of(estate);
	LookaheadWrite *made = find_write(plan, info);
	MemoryContext caller;

	if (made != NULL)
		return made;

	caller = MemoryContextSwitchTo(estate->es_query_cxt);
	made = palloc0(offsetof(LookaheadWrite, indexes) + info->ri_NumIndices * sizeof(made->indexes[0]));
	made->plan = plan;
	made->info = info;
	plan->writes = lappend(plan->writes, made);
	MemoryContextSwitchTo(caller);
	return made;
}

static Expr *
column_var(Relation rel, AttrNumber attno)
{
	Form_pg_attribute att = TupleDescAttr(RelationGetDescr(rel), attno - 1);

	return (Expr *) makeVar(1, attno, att->atttypid, att->atttypmod, att->attcollation, 0);
}

/* The columns of a feed of the table's own rows, or without one, unknown columns. */
static LookaheadValue *
own_columns(Relation rel, LookaheadFeed *feed)
{
	LookaheadValue *columns = palloc0_array(LookaheadValue, RelationGetNumberOfAttributes(rel));

	for (int i = 0; feed != NULL && i < RelationGetNumberOfAttributes(rel); i++)
		columns[i] = lookahead_value(column_var(rel, i + 1), feed);
	return columns;
}

/* Have an index's leaves foreseen, if one feed gives all of its keys, and return that. */
static LookaheadFeed *
add_index_target(LookaheadWrite *write, int indexno, const LookaheadValue *columns, bool routed, bool with_rows)
{
	Relation	rel = write->info->ri_RelationDesc;
	Relation	index = write->info->ri_IndexRelationDescs[indexno];
	IndexInfo  *about = write->info->ri_IndexRelationInfo[indexno];
	List	   *exprs = NIL;
	int			nexpressions = 0;
	LookaheadValue keys;
	LookaheadTarget *target;

	if (!about->ii_ReadyForInserts || !lookahead_can_search(index))
		return NULL;

	for (int i = 0; i < about->ii_NumIndexKeyAttrs; i++)
		exprs = lappend(exprs, about->ii_IndexAttrNumbers[i] != 0 ? column_var(rel, about->ii_IndexAttrNumbers[i]) :
						list_nth(about->ii_Expressions, nexpressions++));

	keys = lookahead_substitute((Expr *) list_concat(exprs, about->ii_Predicate),
								columns, RelationGetNumberOfAttributes(rel));
	if (keys.feed == NULL)
		return NULL;

	target = lookahead_make_target(keys.feed->engine, LOOKAHEAD_SEARCH, NULL, about->ii_NumIndexKeyAttrs);
	for (int i = 0; i < target->nkeys; i++)
		lookahead_search_column(target, i, InvalidOid, list_nth((List *) keys.expr, i));
	target->conditions = list_concat(list_copy_tail((List *) keys.expr, target->nkeys),
									 routed ? lookahead_partition_conditions(rel, columns, keys.feed) : NIL);

	target->reader = write->writer;

	/* Among equal keys, a new row usually comes last. */
	target->index = index;
	target->direction = BackwardScanDirection;
	if (with_rows && lookahead_can_read(rel))
	{
		target->table.rel = rel;
		target->table.feed = write->conflicts;
	}
	else
		target->max_rows = 1;

	lookahead_add_target(keys.feed, target);
	return keys.feed;
}

static LookaheadRows *
make_rows(LookaheadWrite *write)
{
	Lookahead  *engine = lookahead_engine_of(write->plan);
	LookaheadRows *rows = lookahead_add_source(engine, sizeof(LookaheadRows));

	rows->feed = lookahead_make_feed(engine, NULL);
	lookahead_add_feed_source(rows->feed, &rows->source);
	return rows;
}

/* The node that writes to a table, which may be a partition that it routes to. */
static LookaheadNode *
find_writer(LookaheadWrite *write)
{
	ResultRelInfo *info = write->info;
	LookaheadPlan *plan = lookahead_running_plan(write->plan->estate);

	foreach_ptr(LookaheadNode, node, plan ? plan->nodes : NIL)
	{
		ModifyTableState *state = (ModifyTableState *) node->state;

		if (IsA(state, ModifyTableState) &&
			(state->rootResultRelInfo == info || state->rootResultRelInfo == info->ri_RootResultRelInfo))
			return node;
	}
	return NULL;
}

static MergeAction *
find_merge_action(ResultRelInfo *info, MergeMatchKind match, CmdType command)
{
	foreach_node(MergeActionState, action, info->ri_MergeActions[match])
	{
		if (action->mas_action->commandType == command)
			return action->mas_action;
	}
	return NULL;
}

/* A writer's input has to be taken early where a column is computed from a scan's. */
static LookaheadValue
input_column(LookaheadNode *writer, AttrNumber attno)
{
	LookaheadNode *input = lookahead_node_of(writer->plan, outerPlanState(writer->state));

	if (input != NULL && lookahead_may_take_early(input))
		lookahead_output_of(input);
	return lookahead_resolve_output(input, attno, true);
}

static LookaheadValue *
inserted_columns(LookaheadWrite *write, LookaheadNode *writer)
{
	ModifyTableState *state = (ModifyTableState *) writer->state;
	TupleDesc	desc = RelationGetDescr(write->info->ri_RelationDesc);
	AttrMap    *map = build_attrmap_by_name(RelationGetDescr(state->rootResultRelInfo->ri_RelationDesc), desc, true);
	LookaheadValue *columns = own_columns(write->info->ri_RelationDesc, NULL);
	MergeAction *action = find_merge_action(state->resultRelInfo, MERGE_WHEN_NOT_MATCHED_BY_TARGET, CMD_INSERT);

	for (int i = 0; i < desc->natts; i++)
	{
		AttrNumber	attno = map->attnums[i];

		if (attno == InvalidAttrNumber || TupleDescAttr(desc, i)->attgenerated)
			continue;
		if (state->operation == CMD_INSERT)
			columns[i] = input_column(writer, attno);
		else if (action != NULL && attno <= list_length(action->targetList))
			columns[i] = lookahead_resolve(writer, list_nth_node(TargetEntry, action->targetList, attno - 1)->expr, true);
	}
	return columns;
}

static LookaheadNode *
find_table_scan(LookaheadWrite *write)
{
	foreach_ptr(LookaheadNode, node, write->plan->nodes)
	{
		if (lookahead_table_scan(node) == node && lookahead_table_of(node) != NULL &&
			((Scan *) node->state->plan)->scanrelid == write->info->ri_RangeTableIndex)
			return node;
	}
	return NULL;
}

/* What an UPDATE sets a column to: if possible, in terms of the old row like the rest. */
static LookaheadValue
updated_column(LookaheadNode *writer, AttrNumber attno, LookaheadNode *scan, const LookaheadValue *old, int ncolumns)
{
	LookaheadNode *input = lookahead_node_of(writer->plan, outerPlanState(writer->state));
	LookaheadValue value = lookahead_resolve_output(input, attno, false);

	if (value.expr != NULL && (value.feed == NULL || (scan != NULL && value.feed == scan->table_rows)))
		return lookahead_substitute(value.expr, old, ncolumns);
	return ((ModifyTableState *) writer->state)->mt_nrels == 1 ? input_column(writer, attno) : lookahead_value(NULL, NULL);
}

/* Of ON CONFLICT's assignments, those that just take the rejected row's value. */
static void
set_on_conflict(LookaheadWrite *write, LookaheadNode *writer, LookaheadValue *columns)
{
	ModifyTable *plan = (ModifyTable *) writer->state->plan;

	foreach_int(attno, write->info->ri_RootResultRelInfo == NULL ? plan->onConflictCols : NIL)
	{
		Var		   *var = (Var *) list_nth_node(TargetEntry, plan->onConflictSet, foreach_current_index(attno))->expr;

		if (IsA(var, Var) && var->varno == INNER_VAR)
			columns[attno - 1] = input_column(writer, var->varattno);
	}
}

static void
set_by_merge(LookaheadWrite *write, LookaheadNode *writer, LookaheadValue *columns)
{
	MergeAction *action = find_merge_action(write->info, MERGE_WHEN_MATCHED, CMD_UPDATE);

	foreach_int(attno, action != NULL ? action->updateColnos : NIL)
		columns[attno - 1] = lookahead_resolve(writer, list_nth_node(TargetEntry, action->targetList,
																	 foreach_current_index(attno))->expr, true);
}

static LookaheadValue *
updated_columns(LookaheadWrite *write, LookaheadNode *writer)
{
	ModifyTableState *state = (ModifyTableState *) writer->state;
	Relation	rel = write->info->ri_RelationDesc;
	LookaheadNode *scan = state->operation == CMD_INSERT ? NULL : find_table_scan(write);
	LookaheadFeed *feed = scan != NULL ? lookahead_written_rows(scan) : write->conflicts;
	LookaheadValue *old = own_columns(rel, feed);
	LookaheadValue *columns = own_columns(rel, feed);
	Bitmapset  *updated = ExecGetUpdatedCols(write->info, write->plan->estate);

	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		if (bms_is_member(i + 1 - FirstLowInvalidHeapAttributeNumber, updated) ||
			TupleDescAttr(RelationGetDescr(rel), i)->attgenerated)
			columns[i] = lookahead_value(NULL, NULL);
	}

	for (int n = 0; state->operation == CMD_UPDATE && n < state->mt_nrels; n++)
	{
		foreach_int(attno, &state->resultRelInfo[n] == write->info ? list_nth(state->mt_updateColnosLists, n) : NIL)
			columns[attno - 1] = updated_column(writer, foreach_current_index(attno) + 1, scan,
												old, RelationGetNumberOfAttributes(rel));
	}
	set_on_conflict(write, writer, columns);
	set_by_merge(write, writer, columns);
	return columns;
}

/* A kind of write has waited for an index.  Can the next ones be foreseen? */
static LookaheadFeed *
foresee_writes(LookaheadWrite *write, LookaheadWriteKind kind, int indexno)
{
	LookaheadNode *writer;
	bool		checking = kind == LOOKAHEAD_CHECK_CONFLICT;

	if (write->batch != NULL)
		return add_index_target(write, indexno, own_columns(write->info->ri_RelationDesc, write->batch->feed), false, false);

	/* A single row of constants is all that most statements write. */
	writer = find_writer(write);
	if (writer == NULL || (IsA(outerPlanState(writer->state), ResultState) &&
						   outerPlanState(outerPlanState(writer->state)) == NULL))
		return NULL;

	write->writer = writer->state;
	if (write->conflicts == NULL && ((ModifyTable *) writer->state->plan)->onConflictAction != ONCONFLICT_NONE)
		write->conflicts = lookahead_make_feed(write->plan->engine, NULL);

	if (kind == LOOKAHEAD_UPDATE)
		return add_index_target(write, indexno, updated_columns(write, writer), false, false);

	return add_index_target(write, indexno, inserted_columns(write, writer),
							write->info->ri_RootResultRelInfo != NULL, checking);
}

static bool
is_arbiter(ResultRelInfo *info, int indexno)
{
	return info->ri_IndexRelationInfo[indexno]->ii_Unique &&
		(info->ri_onConflictArbiterIndexes == NIL ||
		 list_member_oid(info->ri_onConflictArbiterIndexes, RelationGetRelid(info->ri_IndexRelationDescs[indexno])));
}

static void
note_wait(LookaheadWrite *write, LookaheadWriteKind kind, int indexno, int64 waited_ns)
{
	LookaheadIndexWrite *index = &write->indexes[indexno][kind];
	Lookahead  *engine = lookahead_engine_of(write->plan);
	MemoryContext caller = MemoryContextSwitchTo(engine->planning);

	if (write->row == NULL && write->info->ri_NumIndices > 1)
	{
		write->row = make_rows(write);
		for (int i = 0; i < write->info->ri_NumIndices; i++)
			add_index_target(write, i, own_columns(write->info->ri_RelationDesc, write->row->feed), false, false);
	}
	if (write->row != NULL)
		lookahead_wake(&write->row->source, waited_ns);

	if (!index->has_waited)
		index->feed = foresee_writes(write, kind, indexno);
	index->has_waited = true;
	if (index->feed != NULL)
		lookahead_wake_feed(index->feed, waited_ns);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(engine->planning);
}

/* The waits since the last call were for what that announced. */
static void
take_waits(LookaheadWrite *write)
{
	ResultRelInfo *info = write->info;

	if (write->seen_waits == pgaio_waits.count && !debug_io_lookahead)
		return;

	for (int i = 0; i < info->ri_NumIndices; i++)
	{
		int64		waited_ns = lookahead_waited_for(info->ri_IndexRelationDescs[i], write->seen_waits);

		if (write->kind == LOOKAHEAD_CHECK_CONFLICT)
			waited_ns = is_arbiter(info, i) ? waited_ns + lookahead_waited_for(info->ri_RelationDesc, write->seen_waits) : 0;
		if (waited_ns > 0)
			note_wait(write, write->kind, i, waited_ns);
	}
	write->seen_waits = pgaio_waits.count;
}

/* A row is about to be inserted into one of its table's indexes, or checked against it. */
void
LookaheadWriteIndex(EState *estate, ResultRelInfo *resultRelInfo, TupleTableSlot *slot,
					LookaheadWriteKind kind, int indexno)
{
	LookaheadWrite *write;

	if (!lookahead_begin_call(LOOKAHEAD_WRITE) || IsCatalogRelation(resultRelInfo->ri_RelationDesc))
		return;

	write = write_of(estate, resultRelInfo);
	if (write->plan->engine != NULL && write->plan->engine->stopped)
		return;
	if (write->seen_waits == 0)
		write->kind = kind;
	take_waits(write);
	write->kind = kind;

	/*
	 * Each row has a position of its own, which ends what is left of the
	 * last.
	 */
	write->row_is_begun &= indexno > 0;
	if (write->row != NULL && write->row->source.awake && !write->row_is_begun &&
		kind != LOOKAHEAD_CHECK_CONFLICT)
	{
		LookaheadSource *source = &write->row->source;

		source->next = ++source->current;
		lookahead_offer(write->row->feed, lookahead_next_row(source, true), slot);
		write->row_is_begun = true;
	}
	lookahead_run_plan(write->plan);
}

/* COPY has put a batch of rows in the table, and is about to index one of them. */
void
LookaheadCopyRow(EState *estate, ResultRelInfo *resultRelInfo, TupleTableSlot **slots, int nslots, int slotno)
{
	LookaheadWrite *write;
	LookaheadSource *source;

	if (!lookahead_begin_call(LOOKAHEAD_WRITE) || IsCatalogRelation(resultRelInfo->ri_RelationDesc))
		return;

	write = write_of(estate, resultRelInfo);
	if (write->batch == NULL)
	{
		write->batch = make_rows(write);
		memset(write->indexes, 0, resultRelInfo->ri_NumIndices * sizeof(write->indexes[0]));
	}
	source = &write->batch->source;

	if (slotno <= write->batch_slotno)
		write->batch_first = source->next;
	write->batch_slotno = slotno;
	source->current = write->batch_first + slotno;

	while (lookahead_wants_row(source) && source->next - write->batch_first < nslots)
	{
		lookahead_offer(write->batch->feed, lookahead_next_row(source, true), slots[source->next - write->batch_first]);
		source->next++;
	}
}

/* A table's indexes are being closed.  An extension may do that in mid-statement. */
void
LookaheadCloseIndices(ResultRelInfo *resultRelInfo)
{
	dlist_iter	iter;

	dlist_foreach(iter, &lookahead_plans)
	{
		LookaheadPlan *plan = dlist_container(LookaheadPlan, link, iter.cur);

		if (find_write(plan, resultRelInfo) == NULL)
			continue;
		if (plan->engine != NULL)
			lookahead_stop(plan->engine);
		plan->writes = NIL;
	}
}
