/*-------------------------------------------------------------------------
 *
 * inspect_counts.c
 *	  Counting a statement's reads ahead and waits, by plan node.
 *
 * A read ahead counts for the node that will need the block, and a wait for the
 * node that was running, which its timer shows.  The counts are in a segment of
 * shared memory, so that parallel workers can add theirs.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  contrib/pg_io_inspect/inspect_counts.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/parallel.h"
#include "executor/execLookahead.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "pg_io_inspect.h"
#include "port/atomics.h"
#include "storage/dsm.h"
#include "storage/dsm_registry.h"

/* A row for what happens outside any node, and then one for each plan_node_id. */
typedef struct InspectTable
{
	int			nrows;
	pg_atomic_uint64 rows[FLEXIBLE_ARRAY_MEMBER][NUM_INSPECT_COUNTERS];
} InspectTable;

/* What we keep beside an EState, in its memory. */
typedef struct InspectQuery
{
	EState	   *estate;
	dlist_node	link;
	MemoryContextCallback callback;
	List	   *nodes;
	dsm_segment *segment;
	InspectTable *table;
	bool		leads;
} InspectQuery;

static dlist_head queries = DLIST_STATIC_INIT(queries);
static InspectQuery *running;

/* Is an EXPLAIN about to start a query that is to be counted? */
static bool requested;

/*
 * By ProcNumber, the table that a process's parallel workers should count in.
 * Only that process writes its entry, and does so before it launches them.
 */
static dsm_handle *offers;

static ExecutorStart_hook_type prev_start;
static ExecutorRun_hook_type prev_run;
static ExecutorFinish_hook_type prev_finish;
static ExecutorEnd_hook_type prev_end;
static pgaio_wait_hook_type prev_wait;

static int
row_of(const PlanState *node)
{
	return node != NULL ? Max(node->plan->plan_node_id + 1, 0) : 0;
}

static void
add(int row, InspectCounter counter, uint64 amount)
{
	if (row < running->table->nrows)
		pg_atomic_fetch_add_u64(&running->table->rows[row][counter], amount);
}

/* Of the nodes whose timers run, the last to have been entered, or NULL. */
static PlanState *
node_being_run(void)
{
	PlanState  *latest = NULL;
	int64		latest_ns = 1;

	foreach_ptr(PlanState, node, running->nodes)
	{
		if (node->instrument != NULL && INSTR_TIME_GET_NANOSEC(node->instrument->starttime) >= latest_ns)
		{
			latest = node;
			latest_ns = INSTR_TIME_GET_NANOSEC(node->instrument->starttime);
		}
	}
	return latest;
}

/* As with buffers, what a function's statements read goes to the node that called it. */
static int
count_read(PlanState *node, int nblocks)
{
	int			row;

	if (running == NULL)
		return -1;

	row = row_of(node != NULL && node->state == running->estate ? node : node_being_run());
	add(row, INSPECT_READ, nblocks);
	return row;
}

static void
count_unused(int row, int nblocks)
{
	if (running != NULL)
		add(row, INSPECT_UNUSED, nblocks);
}

static void
count_wait(const PgAioWait *wait)
{
	if (running != NULL)
	{
		int			row = row_of(node_being_run());

		add(row, INSPECT_WAITS, 1);
		add(row, INSPECT_WAIT_NS, Max(wait->end_ns - wait->start_ns, 0));
	}
	if (prev_wait)
		prev_wait(wait);
}

static void
clear_offers(void *place)
{
	for (int i = 0; i < MaxBackends; i++)
		((dsm_handle *) place)[i] = DSM_HANDLE_INVALID;
}

static void
find_offers(void)
{
	bool		found;

	if (offers == NULL)
		offers = GetNamedDSMSegment("pg_io_inspect", MaxBackends * sizeof(dsm_handle), clear_offers, &found);
}

static bool
list_nodes(PlanState *node, List **nodes)
{
	*nodes = lappend(*nodes, node);
	return planstate_tree_walker(node, list_nodes, nodes);
}

/* After a FATAL error nothing else would, and our successor's workers would find it. */
static void
withdraw_offer(dsm_segment *segment, Datum arg)
{
	if (offers[MyProcNumber] == dsm_segment_handle(segment))
		offers[MyProcNumber] = DSM_HANDLE_INVALID;
}

static dsm_segment *
make_table(List *nodes)
{
	int			nrows = 1;
	dsm_segment *segment;
	InspectTable *table;

	foreach_ptr(PlanState, node, nodes)
		nrows = Max(nrows, row_of(node) + 1);

	segment = dsm_create(offsetof(InspectTable, rows) + nrows * sizeof(table->rows[0]), 0);
	on_dsm_detach(segment, withdraw_offer, 0);
	table = dsm_segment_address(segment);
	table->nrows = nrows;
	for (int row = 0; row < nrows; row++)
	{
		for (int i = 0; i < NUM_INSPECT_COUNTERS; i++)
			pg_atomic_init_u64(&table->rows[row][i], 0);
	}
	return segment;
}

static void
unlink_query(void *query)
{
	dlist_delete(&((InspectQuery *) query)->link);
}

/* Without a segment to count in, make one. */
static void
add_query(QueryDesc *queryDesc, dsm_segment *segment)
{
	MemoryContext caller = MemoryContextSwitchTo(queryDesc->estate->es_query_cxt);
	InspectQuery *query = palloc0_object(InspectQuery);

	query->estate = queryDesc->estate;
	list_nodes(queryDesc->planstate, &query->nodes);
	query->leads = segment == NULL;
	query->segment = segment ? segment : make_table(query->nodes);
	query->table = dsm_segment_address(query->segment);

	query->callback.func = unlink_query;
	query->callback.arg = query;
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &query->callback);
	dlist_push_head(&queries, &query->link);
	MemoryContextSwitchTo(caller);
}

static InspectQuery *
find_query(EState *estate)
{
	dlist_iter	iter;

	dlist_foreach(iter, &queries)
	{
		InspectQuery *query = dlist_container(InspectQuery, link, iter.cur);

		if (query->estate == estate)
			return query;
	}
	return NULL;
}

static void
start_query(QueryDesc *queryDesc, int eflags)
{
	bool		leads = requested && queryDesc->instrument_options != 0;
	dsm_segment *segment = NULL;

	if (leads)
	{
		find_offers();
		queryDesc->instrument_options |= INSTRUMENT_TIMER;
	}
	else if (IsParallelWorker() && queryDesc->dest->mydest == DestTupleQueue && queryDesc->instrument_options != 0)
	{
		dsm_handle	offer;

		find_offers();
		if ((offer = offers[ParallelLeaderProcNumber]) != DSM_HANDLE_INVALID)
			segment = dsm_attach(offer);
	}

	(prev_start ? prev_start : standard_ExecutorStart) (queryDesc, eflags);

	if (leads || segment != NULL)
		add_query(queryDesc, segment);
}

/* Run a query, or with no direction, finish it. */
static void
execute(QueryDesc *queryDesc, const ScanDirection *direction, uint64 count)
{
	if (direction != NULL)
		(prev_run ? prev_run : standard_ExecutorRun) (queryDesc, *direction, count);
	else
		(prev_finish ? prev_finish : standard_ExecutorFinish) (queryDesc);
}

static void
execute_and_count(QueryDesc *queryDesc, const ScanDirection *direction, uint64 count)
{
	InspectQuery *query = find_query(queryDesc->estate);
	InspectQuery *outer = running;
	bool		was_requested = requested;
	dsm_handle	outer_offer;

	if (query == NULL)
	{
		execute(queryDesc, direction, count);
		return;
	}

	/* The ids of a function's parallel plan would mean other nodes. */
	outer_offer = offers[MyProcNumber];
	offers[MyProcNumber] = query->leads && queryDesc->plannedstmt->parallelModeNeeded ?
		dsm_segment_handle(query->segment) : DSM_HANDLE_INVALID;
	running = query;
	requested = false;

	PG_TRY();
	{
		execute(queryDesc, direction, count);
		if (direction == NULL)
			LookaheadFinishPlan(queryDesc->estate);
	}
	PG_FINALLY();
	{
		offers[MyProcNumber] = outer_offer;
		running = outer;
		requested = was_requested;
	}
	PG_END_TRY();
}

static void
run_query(QueryDesc *queryDesc, ScanDirection direction, uint64 count)
{
	execute_and_count(queryDesc, &direction, count);
}

static void
finish_query(QueryDesc *queryDesc)
{
	execute_and_count(queryDesc, NULL, 0);
}

static void
end_query(QueryDesc *queryDesc)
{
	InspectQuery *query = find_query(queryDesc->estate);

	/* After an error, its resource owner does this. */
	if (query != NULL)
		dsm_detach(query->segment);

	(prev_end ? prev_end : standard_ExecutorEnd) (queryDesc);
}

static void
end_request(void *arg)
{
	requested = false;
}

/* Count for the queries that are explained while the current memory context lasts. */
void
inspect_request_counts(void)
{
	MemoryContextCallback *callback = palloc0_object(MemoryContextCallback);

	callback->func = end_request;
	MemoryContextRegisterResetCallback(CurrentMemoryContext, callback);
	requested = true;
}

/* Get a node's counts, or with NULL, those outside any.  False if there are none. */
bool
inspect_get_counts(PlannedStmt *statement, PlanState *node, InspectCounts *counts)
{
	InspectQuery *query = dlist_is_empty(&queries) ? NULL : dlist_head_element(InspectQuery, link, &queries);

	if (query == NULL || query->estate->es_plannedstmt != statement || row_of(node) >= query->table->nrows)
		return false;

	for (int i = 0; i < NUM_INSPECT_COUNTERS; i++)
		counts->values[i] = pg_atomic_read_u64(&query->table->rows[row_of(node)][i]);
	return true;
}

void
inspect_counts_init(void)
{
	static const LookaheadObserver observer = {count_read, count_unused};

	lookahead_observer = &observer;
	prev_wait = pgaio_wait_hook;
	pgaio_wait_hook = count_wait;

	prev_start = ExecutorStart_hook;
	ExecutorStart_hook = start_query;
	prev_run = ExecutorRun_hook;
	ExecutorRun_hook = run_query;
	prev_finish = ExecutorFinish_hook;
	ExecutorFinish_hook = finish_query;
	prev_end = ExecutorEnd_hook;
	ExecutorEnd_hook = end_query;
}
