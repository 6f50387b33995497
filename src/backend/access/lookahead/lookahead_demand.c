/*-------------------------------------------------------------------------
 *
 * lookahead_demand.c
 *	  How many rows will be asked of a plan node.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/access/lookahead/lookahead_demand.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/int.h"
#include "lookahead_plan.h"
#include "miscadmin.h"

static bool
subplan_takes_all(LookaheadNode *node)
{
	switch (node->subplan->subLinkType)
	{
		case EXPR_SUBLINK:
		case ROWCOMPARE_SUBLINK:
		case MULTIEXPR_SUBLINK:
		case ARRAY_SUBLINK:
			return true;
		default:
			return node->subplan->useHashTable;
	}
}

/* Does a node read all of its child's rows before it returns any? */
static bool
takes_all(PlanState *state)
{
	if (IsA(state, AggState))
		return ((AggState *) state)->aggstrategy == AGG_PLAIN || ((AggState *) state)->aggstrategy == AGG_HASHED;
	if (IsA(state, SetOpState))
		return ((SetOp *) state->plan)->strategy == SETOP_HASHED;

	return IsA(state, SortState) || IsA(state, HashState) || IsA(state, BitmapHeapScanState) ||
		IsA(state, BitmapAndState) || IsA(state, BitmapOrState);
}

/* If a node is run to its end, is this child? */
static bool
passes_demand_on(PlanState *state, PlanState *child)
{
	switch (nodeTag(state))
	{
		case T_NestLoopState:
			return child == outerPlanState(state) ||
				(!((JoinState *) state)->single_match && ((JoinState *) state)->jointype != JOIN_ANTI);

		case T_HashJoinState:
			/* It may take one row first, and then find that it needs no more. */
			return ((HashJoinState *) state)->hj_HashTable != NULL;

		case T_WindowAggState:
			return ((WindowAggState *) state)->runcondition == NULL;

		case T_LimitState:
			return ((LimitState *) state)->lstate != LIMIT_INITIAL && ((LimitState *) state)->noCount;

		case T_AggState:
		case T_AppendState:
		case T_GatherMergeState:
		case T_GatherState:
		case T_GroupState:
		case T_IncrementalSortState:
		case T_LockRowsState:
		case T_MaterialState:
		case T_MemoizeState:
		case T_MergeAppendState:
		case T_ModifyTableState:
		case T_ProjectSetState:
		case T_RecursiveUnionState:
		case T_ResultState:
		case T_SubqueryScanState:
		case T_UniqueState:
			return true;

		default:
			return false;
	}
}

/* Does it take a row from this child, while that has any, for each row of the node? */
static bool
needs_row_for_each(PlanState *state, PlanState *child)
{
	switch (nodeTag(state))
	{
		case T_HashJoinState:
		case T_NestLoopState:
			return child != outerPlanState(state) ||
				((JoinState *) state)->single_match || ((JoinState *) state)->jointype == JOIN_ANTI;

		case T_AggState:
			return ((Agg *) state->plan)->groupingSets == NIL;

		case T_AppendState:
			return ((AppendState *) state)->as_nasyncplans == 0;

		case T_CteScanState:
		case T_GroupState:
		case T_LimitState:
		case T_LockRowsState:
		case T_MaterialState:
		case T_MemoizeState:
		case T_RecursiveUnionState:
		case T_ResultState:
		case T_SubqueryScanState:
		case T_UniqueState:
			return true;

		default:
			return false;
	}
}

static LookaheadDemand
demand_of_limit(LimitState *limit)
{
	LookaheadDemand demand = {.delivered = limit->position};
	int64		end;

	if (limit->lstate == LIMIT_INITIAL || pg_add_s64_overflow(limit->offset, limit->count, &end))
		return LOOKAHEAD_DEMAND_UNKNOWN;

	demand.left = demand.sure = Max(end - limit->position, 0);
	return demand;
}

/* What is left of the demand on a node, for its child, once its queue has been used. */
static LookaheadDemand
demand_passed_on(LookaheadDemand demand, LookaheadNode *node, PlanState *child)
{
	if (demand.all)
		return demand;

	demand.delivered += node->queued;
	demand.left = Max(demand.left - node->queued, 0);
	demand.sure = needs_row_for_each(node->state, child) ? Max(demand.sure - node->queued, 0) : 0;
	return demand;
}

/*
 * The demand on a node as things stand, supposing that "top" is run to its end.
 * Rows are taken early on the strength of "sure", so that has to be certain.
 */
LookaheadDemand
lookahead_demand_below(LookaheadNode *node, LookaheadNode *top)
{
	LookaheadNode *parent = node->cte_scan != NULL ? node->cte_scan : node->parent;
	LookaheadDemand demand;
	LookaheadDemand limited;

	check_stack_depth();

	if (node == top)
		return LOOKAHEAD_DEMAND_ALL;
	if (parent == NULL)
		return lookahead_demand_of_plan(node->plan);
	if (node->cte_scan == NULL)
	{
		if (node->subplan != NULL)
			return subplan_takes_all(node) ? LOOKAHEAD_DEMAND_ALL : LOOKAHEAD_DEMAND_UNKNOWN;
		if (takes_all(parent->state))
			return LOOKAHEAD_DEMAND_ALL;
		if (!IsA(parent->state, LimitState) && !passes_demand_on(parent->state, node->state))
			return LOOKAHEAD_DEMAND_UNKNOWN;
	}

	demand = demand_passed_on(lookahead_demand_below(parent, top), parent, node->state);
	if (!IsA(parent->state, LimitState) || passes_demand_on(parent->state, node->state))
		return demand;

	limited = demand_of_limit((LimitState *) parent->state);
	limited.sure = Min(limited.sure, demand.sure);
	return limited;
}

/* A LookaheadDemandFunc. */
LookaheadDemand
lookahead_demand_of_node(void *node)
{
	return lookahead_demand_below(node, NULL);
}

/* The planner's estimate of a node's rows if all of them will be wanted, or else 0. */
double
lookahead_rows_expected(LookaheadNode *node)
{
	return lookahead_demand_of_node(node).all ? node->state->plan->plan_rows : 0;
}
