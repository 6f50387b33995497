/*-------------------------------------------------------------------------
 *
 * lookahead_plan.c
 *	  What look-ahead knows of a running plan.
 *
 * The executor's structs have no room for us, since extensions know their sizes, and
 * a statement that never waits should pay nothing.  So all of this is made on the
 * side, when a statement first has a use for it.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/access/lookahead/lookahead_plan.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/parallel.h"
#include "lookahead_open.h"
#include "lookahead_plan.h"
#include "nodes/nodeFuncs.h"
#include "utils/resowner.h"

/* One call of ExecutorRun(). */
typedef struct LookaheadRun
{
	QueryDesc  *query;
	uint64		count;
	ScanDirection direction;
	ResourceOwner owner;
	bool		searched;
	LookaheadPlan *plan;		/* if there is one, after that */
} LookaheadRun;

static LookaheadRun *current_run;

dlist_head	lookahead_plans = DLIST_STATIC_INIT(lookahead_plans);

static LookaheadPlan *
find_plan(EState *estate)
{
	dlist_iter	iter;

	dlist_foreach(iter, &lookahead_plans)
	{
		LookaheadPlan *plan = dlist_container(LookaheadPlan, link, iter.cur);

		if (plan->estate == estate)
		{
			dlist_move_head(&lookahead_plans, &plan->link);
			return plan;
		}
	}
	return NULL;
}

static void
unlink_plan(void *plan)
{
	dlist_delete(&((LookaheadPlan *) plan)->link);
}

/* It goes with the EState's memory, and holds nothing else between runs. */
LookaheadPlan *
lookahead_plan_of(EState *estate)
{
	LookaheadPlan *plan = find_plan(estate);

	if (plan == NULL)
	{
		plan = MemoryContextAllocZero(estate->es_query_cxt, sizeof(LookaheadPlan));
		plan->estate = estate;
		plan->callback.func = unlink_plan;
		plan->callback.arg = plan;
		MemoryContextRegisterResetCallback(estate->es_query_cxt, &plan->callback);
		dlist_push_head(&lookahead_plans, &plan->link);
	}

	if (current_run != NULL && current_run->query->estate == estate)
		current_run->plan = plan;
	return plan;
}

Lookahead *
lookahead_engine_of(LookaheadPlan *plan)
{
	if (plan->engine == NULL)
		plan->engine = lookahead_create(plan->estate->es_query_cxt);
	return plan->engine;
}

static SubPlan *
find_subplan(List *subplans, PlanState *top)
{
	foreach_node(SubPlanState, subplan, subplans)
	{
		if (subplan->planstate == top)
			return subplan->subplan;
	}
	return NULL;
}

/* The parent is a stand-in without a state, for the root. */
static bool
add_nodes(PlanState *state, LookaheadNode *parent)
{
	LookaheadNode *node = palloc0_object(LookaheadNode);

	node->plan = parent->plan;
	node->state = state;
	if (parent->state != NULL)
	{
		node->parent = parent;
		node->subplan = find_subplan(parent->state->subPlan, state);
		if (node->subplan == NULL)
			node->subplan = find_subplan(parent->state->initPlan, state);
	}
	node->plan->nodes = lappend(node->plan->nodes, node);

	return planstate_tree_walker(state, add_nodes, node);
}

/* The first scan of a CTE is the leader of any others. */
static void
pair_ctes(LookaheadPlan *plan)
{
	foreach_ptr(LookaheadNode, node, plan->nodes)
	{
		CteScanState *scan = (CteScanState *) node->state;

		if (IsA(scan, CteScanState) && scan->leader == scan &&
			(node->cte = lookahead_node_of(plan, scan->cteplanstate)) != NULL)
			node->cte->cte_scan = node;
	}
	foreach_ptr(LookaheadNode, node, plan->nodes)
	{
		CteScanState *scan = (CteScanState *) node->state;
		LookaheadNode *leader;

		if (IsA(scan, CteScanState) && scan->leader != scan &&
			(leader = lookahead_node_of(plan, &scan->leader->ss.ps)) != NULL && leader->cte != NULL)
			leader->cte = leader->cte->cte_scan = NULL;
	}
}

static void
map_plan(LookaheadPlan *plan, PlanState *root)
{
	MemoryContext caller = MemoryContextSwitchTo(plan->estate->es_query_cxt);
	LookaheadNode above = {.plan = plan};

	add_nodes(root, &above);

	foreach_ptr(LookaheadNode, node, plan->nodes)
		plan->nids = Max(plan->nids, node->state->plan->plan_node_id + 1);
	plan->by_id = palloc0_array(LookaheadNode *, plan->nids);
	foreach_ptr(LookaheadNode, node, plan->nodes)
	{
		if (node->state->plan->plan_node_id >= 0)
			plan->by_id[node->state->plan->plan_node_id] = node;
	}

	pair_ctes(plan);
	MemoryContextSwitchTo(caller);
}

/* NULL for what an extension has made up, without an id of its own. */
LookaheadNode *
lookahead_node_of(LookaheadPlan *plan, PlanState *state)
{
	int			id = state != NULL ? state->plan->plan_node_id : -1;
	LookaheadNode *node = id >= 0 && id < plan->nids ? plan->by_id[id] : NULL;

	return node != NULL && node->state == state ? node : NULL;
}

/* A function that it calls may have begun a subtransaction. */
static bool
is_in_run(void)
{
	return current_run != NULL && current_run->owner == CurrentResourceOwner;
}

/* The plan that is being run, with its nodes, unless an EState is given and is not its. */
LookaheadPlan *
lookahead_running_plan(EState *estate)
{
	LookaheadPlan *plan;

	if (!is_in_run() || (estate != NULL && estate != current_run->query->estate))
		return NULL;

	plan = lookahead_plan_of(current_run->query->estate);
	if (plan->nodes == NIL)
		map_plan(plan, current_run->query->planstate);
	return plan;
}

/* Let a plan's engine run, or without one, that of the plan being run. */
void
lookahead_run_plan(LookaheadPlan *plan)
{
	if (plan == NULL && is_in_run())
	{
		if (!current_run->searched)
			current_run->plan = find_plan(current_run->query->estate);
		current_run->searched = true;
		plan = current_run->plan;
	}
	if (plan != NULL && plan->engine != NULL)
		lookahead_run(plan->engine);
}

LookaheadDemand
lookahead_demand_of_plan(LookaheadPlan *plan)
{
	EState	   *estate = plan->estate;
	LookaheadDemand demand = LOOKAHEAD_DEMAND_UNKNOWN;

	/* A worker is stopped when its leader has had enough. */
	if (current_run == NULL || current_run->query->estate != estate ||
		(current_run->count == 0 && (IsParallelWorker() || !ScanDirectionIsForward(current_run->direction))))
		return demand;

	if (current_run->count == 0)
		return LOOKAHEAD_DEMAND_ALL;

	demand.delivered = estate->es_total_processed + estate->es_processed;
	demand.left = Min(current_run->count - Min(estate->es_processed, current_run->count), PG_INT64_MAX);
	demand.sure = IsParallelWorker() ? 0 : demand.left;
	return demand;
}

static IndexScanDesc
index_scan_of(PlanState *state)
{
	switch (nodeTag(state))
	{
		case T_IndexScanState:
			return ((IndexScanState *) state)->iss_ScanDesc;
		case T_IndexOnlyScanState:
			return ((IndexOnlyScanState *) state)->ioss_ScanDesc;
		case T_BitmapIndexScanState:
			return ((BitmapIndexScanState *) state)->biss_ScanDesc;
		default:
			return NULL;
	}
}

/* The node of the running plan that a scan belongs to, or NULL. */
LookaheadNode *
lookahead_node_of_scan(IndexScanDesc scan)
{
	LookaheadPlan *plan = lookahead_running_plan(NULL);

	/* Partitions are scanned in order, so go on from the last. */
	for (int i = 0; plan != NULL && i < list_length(plan->nodes); i++)
	{
		int			n = (plan->last_found + i) % list_length(plan->nodes);
		LookaheadNode *node = list_nth(plan->nodes, n);

		if (index_scan_of(node->state) == scan)
		{
			plan->last_found = n;
			return node;
		}
	}
	return NULL;
}

/* The node that reads the rows that an index scan's node finds. */
LookaheadNode *
lookahead_table_scan(LookaheadNode *node)
{
	while (IsA(node->state, BitmapIndexScanState) || IsA(node->state, BitmapAndState) ||
		   IsA(node->state, BitmapOrState))
		node = node->parent;
	return node;
}

/* The table that a node reads, or NULL. */
Relation
lookahead_table_of(LookaheadNode *node)
{
	PlanState  *state = lookahead_table_scan(node)->state;

	if (IsA(state, SeqScanState) || IsA(state, IndexScanState) ||
		IsA(state, IndexOnlyScanState) || IsA(state, BitmapHeapScanState))
		return ((ScanState *) state)->ss_currentRelation;
	return NULL;
}

static void
end_run(LookaheadPlan *plan)
{
	lookahead_raise_put_off(plan->estate);
	lookahead_close_relations(plan->engine);
}

/* Call ExecutePlan(), letting what it calls know which plan that is. */
void
LookaheadExecutePlan(LookaheadExecuteFunc execute, QueryDesc *queryDesc, CmdType operation,
					 bool sendTuples, uint64 numberTuples, ScanDirection direction, DestReceiver *dest)
{
	LookaheadRun *outer = current_run;
	LookaheadRun run = {queryDesc, numberTuples, direction, CurrentResourceOwner};

	current_run = &run;
	PG_TRY();
	{
		execute(queryDesc, operation, sendTuples, numberTuples, direction, dest);
		if (run.plan != NULL)
			end_run(run.plan);
	}
	PG_FINALLY();
	{
		current_run = outer;
	}
	PG_END_TRY();
}

/* A plan will not be run again.  Ending it does this too, but after EXPLAIN has looked. */
void
LookaheadFinishPlan(EState *estate)
{
	LookaheadPlan *plan = find_plan(estate);

	if (plan != NULL && plan->engine != NULL)
		lookahead_stop(plan->engine);
}
