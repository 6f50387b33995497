/*-------------------------------------------------------------------------
 *
 * lookahead_scan.c
 *	  Look-ahead's side of an index scan.
 *
 * Index scans are where a statement waits, so they are also where it calls us.  The
 * first wait gives a scan a source for its own rows, and asks the plan whether the
 * scans to come can be foreseen.  Every call lets the statement's engine run.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/access/lookahead/lookahead_scan.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "catalog/pg_am_d.h"
#include "lookahead_index.h"
#include "lookahead_join.h"
#include "lookahead_plan.h"
#include "utils/memutils.h"

typedef struct LookaheadScan
{
	LookaheadNode *node;		/* if it is part of a plan */
	bool		usable;
	Relation	table;			/* that its rows are read from, by it or
								 * another */
	uint64		seen_waits;
	bool		table_is_cold;
	bool		has_waited;		/* since it was last started */
	int64		rows_found;		/* likewise, while we were called */
	bool		has_ended;

	Lookahead  *own_engine;		/* without a node */
	LookaheadIndexSource *source;
	int			targets;		/* how many its rows went on to, when last
								 * seen */
} LookaheadScan;

static LookaheadScan **
state_of(IndexScanDesc scan)
{
	return &((IndexScanWithLookahead *) scan)->lookahead;
}

static LookaheadScan *
make_state(IndexScanDesc scan)
{
	LookaheadScan *state = MemoryContextAllocZero(GetMemoryChunkContext(scan), sizeof(LookaheadScan));

	*state_of(scan) = state;
	if (!lookahead_can_read(scan->indexRelation))
		return state;

	if (IsToastRelation(scan->indexRelation))
	{
		/* Each value has a scan.  Of the others, only the last has a bearing. */
		static uint64 before_last_value;

		state->seen_waits = before_last_value;
		before_last_value = pgaio_waits.count;
	}
	else
		state->node = lookahead_node_of_scan(scan);
	state->table = state->node ? lookahead_table_of(state->node) : scan->heapRelation;
	state->usable = state->table == NULL || lookahead_can_read(state->table);
	return state;
}

static LookaheadDemand
unknown_demand(void *arg)
{
	return LOOKAHEAD_DEMAND_UNKNOWN;
}

static void
make_source(LookaheadScan *state, IndexScanDesc scan)
{
	Oid			am = scan->indexRelation->rd_rel->relam;
	Lookahead  *engine;

	if (state->node != NULL)
		engine = lookahead_engine_of(state->node->plan);
	else
		engine = state->own_engine = lookahead_create(GetMemoryChunkContext(scan));

	state->source = am == BTREE_AM_OID ? lookahead_btree_source(engine) :
		am == GIN_AM_OID ? lookahead_gin_source(engine) : lookahead_queue_source(engine);
	state->source->index = scan->indexRelation;
	state->source->source.self.claim.node = state->node ? state->node->state : NULL;

	/* A bitmap is filled to the end, and so is an out-of-line value. */
	if (scan->heapRelation != NULL && !IsToastRelation(scan->heapRelation))
	{
		state->source->source.demand = state->node ? lookahead_demand_of_node : unknown_demand;
		state->source->source.demand_arg = state->node;
	}
}

static void
reset_source(LookaheadScan *state)
{
	if (state->source == NULL)
		return;
	lookahead_reset(&state->source->source);
	state->source->forget(state->source);
}

/* Both of these can change in the middle of a scan. */
static void
choose_table(LookaheadScan *state, IndexScanDesc scan, LookaheadFeed *feed)
{
	LookaheadTable *table = &state->source->table;
	Relation	rel = !scan->xs_want_itup || state->table_is_cold || lookahead_is_in_use(feed) ? scan->heapRelation : NULL;
	int			targets = feed ? list_length(feed->targets) : 0;

	if (table->rel == rel && state->targets == targets)
		return;

	reset_source(state);
	table->rel = rel;
	table->index_only = scan->xs_want_itup;
	table->feed = feed;
	state->targets = targets;
	if (feed != NULL)
		lookahead_add_feed_source(feed, &state->source->source);
}

/* How long has the statement waited on account of this scan since the last call? */
static int64
take_waits(LookaheadScan *state, IndexScanDesc scan)
{
	int64		for_table;
	int64		waited_ns;

	if (state->seen_waits == pgaio_waits.count && !debug_io_lookahead)
		return 0;

	for_table = lookahead_waited_for(state->table, state->seen_waits);
	waited_ns = for_table + lookahead_waited_for(scan->indexRelation, state->seen_waits);
	state->seen_waits = pgaio_waits.count;
	state->table_is_cold |= for_table > 0;
	if (waited_ns == 0)
		return 0;

	/* The next scan like this one might be foreseen. */
	if (state->node != NULL)
		lookahead_scan_waited(state->node, !state->has_waited, waited_ns);
	if (state->node == NULL && state->table != NULL && IsToastRelation(state->table))
		lookahead_toast_waited(scan, waited_ns);
	state->has_waited = true;

	return waited_ns;
}

/* Returns the scan's own source, if that is to be told where the scan is. */
static LookaheadIndexSource *
wake_source(LookaheadScan *state, IndexScanDesc scan, ScanDirection direction, int64 waited_ns)
{
	LookaheadFeed *feed = state->node && scan->heapRelation ? state->node->table_rows : NULL;

	if (!lookahead_is_in_use(feed) && !(io_lookahead_kinds & LOOKAHEAD_INDEX))
		return NULL;

	if (state->source == NULL)
	{
		if ((waited_ns == 0 && !lookahead_is_in_use(feed)) ||
			(scan->indexRelation->rd_rel->relam == BTREE_AM_OID && !lookahead_btree_has_more(scan, direction)))
			return NULL;
		make_source(state, scan);
	}

	choose_table(state, scan, feed);
	lookahead_wake(&state->source->source, waited_ns);
	return state->source->source.awake ? state->source : NULL;
}

/* Returns NULL if there is nothing to do. */
static LookaheadScan *
begin_call(IndexScanDesc scan)
{
	LookaheadScan *state;

	if (!lookahead_begin_call(LOOKAHEAD_INDEX | LOOKAHEAD_JOIN | LOOKAHEAD_WRITE) ||
		scan->indexRelation->rd_rel->relam >= FirstGenbkiObjectId || IsCatalogRelation(scan->indexRelation))
		return NULL;

	state = *state_of(scan) ? *state_of(scan) : make_state(scan);
	return state->usable ? state : NULL;
}

static void
end_call(LookaheadScan *state)
{
	if (state->own_engine != NULL)
		lookahead_run(state->own_engine);
	lookahead_run_plan(state->node ? state->node->plan : NULL);
}

/* A scan has taken a step. */
void
LookaheadIndexScan(IndexScanDesc scan, ScanDirection direction, LookaheadScanEvent event)
{
	LookaheadScan *state = begin_call(scan);
	LookaheadIndexSource *source;
	int64		waited_ns;

	if (state == NULL)
		return;

	state->rows_found += event == LOOKAHEAD_TUPLE;
	state->has_ended = event == LOOKAHEAD_END;

	waited_ns = take_waits(state, scan);
	if (event == LOOKAHEAD_END)
		reset_source(state);
	else if ((source = wake_source(state, scan, direction, waited_ns)) != NULL)
		source->follow(source, scan, direction, event);
	end_call(state);
}

/* A GIN scan is about to start an entry, or if "past" is given, to go past that row. */
void
LookaheadGinScan(IndexScanDesc scan, int entry, ItemPointer past)
{
	LookaheadScan *state = begin_call(scan);
	LookaheadIndexSource *source;

	if (state == NULL)
		return;

	if ((source = wake_source(state, scan, ForwardScanDirection, take_waits(state, scan))) != NULL)
		lookahead_gin_locate(source, scan, entry, past);
	end_call(state);
}

/*
 * A bitmap scan is about to go to another page of its table.  If it has more pages
 * than there is room for reads, one turn for each scan would not keep ahead of it.
 */
void
LookaheadBitmapPage(void)
{
	if (lookahead_begin_call(LOOKAHEAD_JOIN))
		lookahead_run_plan(NULL);
}

/* The scan is to start again, or has come to its end. */
void
LookaheadIndexRescan(IndexScanDesc scan)
{
	LookaheadScan *state = *state_of(scan);

	reset_source(state);
	if (state->node != NULL)
		lookahead_scan_took(state->node, state->rows_found, state->has_ended);
	state->rows_found = 0;
	state->has_waited = false;
}

void
LookaheadIndexEndScan(IndexScanDesc scan)
{
	LookaheadScan *state = *state_of(scan);

	/*
	 * A node's index is about to be closed, and an extension may do that in
	 * mid-run.
	 */
	if (state->own_engine != NULL)
	{
		lookahead_stop(state->own_engine);
		MemoryContextDelete(state->own_engine->context);
	}
	else if (state->node != NULL && state->node->plan->engine != NULL)
		lookahead_stop(state->node->plan->engine);
	pfree(state);
	*state_of(scan) = NULL;
}
