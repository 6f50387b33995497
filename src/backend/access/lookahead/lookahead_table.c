/*-------------------------------------------------------------------------
 *
 * lookahead_table.c
 *	  Feeds of the rows that a plan's scans will read.
 *
 * These are foreseen by peeking, without taking any row early.  An index scan's come
 * from its own source, or from the searches that foresee it, and an index-only
 * scan's are the index's own tuples.  A sequential scan shows the pages that it has
 * read ahead.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/access/lookahead/lookahead_table.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "catalog/pg_am_d.h"
#include "catalog/pg_type_d.h"
#include "lookahead_join.h"
#include "nodes/makefuncs.h"

typedef struct LookaheadScanSource
{
	LookaheadSource source;
	LookaheadNode *node;

	/* The next row, with pages counted from the scan's first */
	BlockNumber pageno;
	OffsetNumber offset;
	int			page_rows;		/* how many positions each page has */
} LookaheadScanSource;

/* Returns NULL unless a sequential scan is at a row, and going forward. */
static HeapScanDesc
scan_at_row(LookaheadScanSource *rows)
{
	HeapScanDesc scan = (HeapScanDesc) ((ScanState *) rows->node->state)->ss_currentScanDesc;

	if (scan == NULL || !scan->rs_inited || !BufferIsValid(scan->rs_cbuf) ||
		!ItemPointerIsValid(&scan->rs_ctup.t_self) || !ScanDirectionIsForward(scan->rs_dir))
		return NULL;
	return scan;
}

/* A parallel scan's pages come in no order, so just its current one is of use. */
static BlockNumber
first_block(HeapScanDesc scan)
{
	return scan->rs_base.rs_parallel != NULL ? 0 : scan->rs_startblock;
}

static int64
position_of(LookaheadScanSource *rows, BlockNumber pageno, OffsetNumber offset)
{
	return (int64) pageno * rows->page_rows + Min(offset, rows->page_rows);
}

static void
locate_in_table(LookaheadSource *source)
{
	LookaheadScanSource *rows = (LookaheadScanSource *) source;
	HeapScanDesc scan = scan_at_row(rows);
	BlockNumber pageno;
	OffsetNumber offset;

	if (scan == NULL)
		return;
	pageno = ((uint64) scan->rs_cblock + scan->rs_nblocks - first_block(scan)) % scan->rs_nblocks;
	offset = ItemPointerGetOffsetNumber(&scan->rs_ctup.t_self);

	if (rows->page_rows == 0)
	{
		rows->page_rows = Max(PageGetMaxOffsetNumber(BufferGetPage(scan->rs_cbuf)), 1);
		source->current = PG_INT64_MAX;
	}
	if (!lookahead_move_to(source, position_of(rows, pageno, offset)) ||
		pageno > rows->pageno || (pageno == rows->pageno && offset >= rows->offset))
	{
		rows->pageno = pageno;
		rows->offset = OffsetNumberNext(offset);
	}
}

/* The scan reads its pages ahead by itself, and we go only as far as they have come. */
static bool
advance_in_table(LookaheadSource *source)
{
	LookaheadScanSource *rows = (LookaheadScanSource *) source;
	HeapScanDesc scan = scan_at_row(rows);
	BlockNumber blocknum;
	Buffer		buffer;
	bool		has_row;

	if (scan == NULL || rows->page_rows == 0 || rows->pageno >= scan->rs_nblocks)
		return false;
	blocknum = ((uint64) first_block(scan) + rows->pageno) % scan->rs_nblocks;
	if (scan->rs_base.rs_parallel != NULL && blocknum != scan->rs_cblock)
		return false;

	PeekSharedBuffer(scan->rs_base.rs_rd->rd_locator, MAIN_FORKNUM, blocknum, &buffer);
	if (!BufferIsValid(buffer))
		return false;

	source->next = position_of(rows, rows->pageno, rows->offset);
	has_row = lookahead_offer_row(rows->node->table_rows, lookahead_next_row(source, false),
								  scan->rs_base.rs_rd, buffer, rows->offset++);
	if (!has_row)
	{
		rows->pageno++;
		rows->offset = FirstOffsetNumber;
	}
	source->next = position_of(rows, rows->pageno, rows->offset);
	return true;
}

static void
add_sequential_source(LookaheadFeed *feed)
{
	LookaheadScanSource *rows = lookahead_add_source(feed->engine, sizeof(LookaheadScanSource));

	rows->source.locate = locate_in_table;
	rows->source.advance = advance_in_table;
	rows->source.demand = lookahead_demand_of_node;
	rows->source.demand_arg = rows->node = feed->arg;
	lookahead_add_feed_source(feed, &rows->source);
}

/* Are the index's tuples the scan's rows as they are?  A name is stored as a C string. */
static bool
has_rows_in_index(IndexOnlyScanState *scan)
{
	TupleDesc	stored = RelationGetDescr(scan->ioss_RelationDesc);

	for (int i = 0; i < stored->natts; i++)
	{
		if (TupleDescAttr(stored, i)->atttypid != TupleDescAttr(scan->ss.ss_ScanTupleSlot->tts_tupleDescriptor, i)->atttypid)
			return false;
	}
	return scan->ioss_RelationDesc->rd_rel->relam == BTREE_AM_OID;
}

static bool
has_rows_in_table(LookaheadNode *node)
{
	Relation	rel = lookahead_table_of(node);

	return rel != NULL && lookahead_can_read(rel) &&
		(!IsA(node->state, IndexOnlyScanState) || has_rows_in_index((IndexOnlyScanState *) node->state));
}

/* The rows that a node scans, if they pass what we can apply of its filter, or NULL. */
LookaheadFeed *
lookahead_table_rows(LookaheadNode *node)
{
	PlanState  *state = node->state;
	List	   *conditions = NIL;

	if (node->table_rows != NULL)
		return node->table_rows;
	if (!lookahead_has_list(node) && !lookahead_has_groups(node) && !has_rows_in_table(node))
		return NULL;

	node->table_rows = lookahead_make_feed(lookahead_engine_of(node->plan), node);
	node->table_rows->expected = lookahead_rows_expected(node);
	if (IsA(state, SeqScanState))
		node->table_rows->arm = add_sequential_source;
	else if (IsA(state, BitmapHeapScanState))
		node->table_rows->arm = lookahead_add_bitmap_source;
	else if (IsA(state, AggState))
		node->table_rows->arm = lookahead_add_group_source;
	else if (lookahead_has_list(node))
		node->table_rows->arm = lookahead_add_list_source;

	foreach_ptr(Expr, condition, state->plan->qual)
	{
		LookaheadValue value = lookahead_resolve(node, condition, false);

		if (value.expr != NULL && value.feed == node->table_rows)
			conditions = lappend(conditions, value.expr);
	}
	lookahead_filter_feed(node->table_rows, conditions);
	return node->table_rows;
}

/* The UPDATE, DELETE or MERGE whose table a node scans, and its ResultRelInfo. */
static LookaheadNode *
find_writer(LookaheadNode *node, ResultRelInfo **info)
{
	Index		scanrelid = ((Scan *) node->state->plan)->scanrelid;

	while (node->parent != NULL && node->subplan == NULL && !IsA(node->state, ModifyTableState))
		node = node->parent;

	for (int i = 0; IsA(node->state, ModifyTableState) && i < ((ModifyTableState *) node->state)->mt_nrels; i++)
	{
		*info = &((ModifyTableState *) node->state)->resultRelInfo[i];
		if ((*info)->ri_RangeTableIndex == scanrelid)
			return node;
	}
	return NULL;
}

/*
 * Likewise, but if they are read in order to be changed, just those that will be.
 * The writer's input tells which, if that can be taken early.
 */
LookaheadFeed *
lookahead_written_rows(LookaheadNode *node)
{
	ResultRelInfo *info;
	LookaheadNode *writer;
	LookaheadNode *input;
	LookaheadTarget *target;

	if (node->written != NULL)
		return node->written;
	if (lookahead_table_rows(node) == NULL || lookahead_peeks_well(node) ||
		(writer = find_writer(node, &info)) == NULL ||
		((ModifyTableState *) writer->state)->mt_nrels > 1 || !AttributeNumberIsValid(info->ri_RowIdAttNo) ||
		(input = lookahead_node_of(node->plan, outerPlanState(writer->state))) == NULL ||
		!lookahead_may_take_early(input))
		return node->table_rows;

	node->written = lookahead_make_feed(node->plan->engine, node);

	target = lookahead_make_target(node->plan->engine, LOOKAHEAD_ROW_ID, node->written, 1);
	target->arguments[0].expr = (Expr *) makeVar(1, info->ri_RowIdAttNo, TIDOID, -1, InvalidOid, 0);
	target->table.rel = info->ri_RelationDesc;
	target->table.feed = node->written;
	lookahead_add_target(lookahead_output_of(input), target);

	return node->written;
}
