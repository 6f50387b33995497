/*-------------------------------------------------------------------------
 *
 * lookahead_purity.c
 *	  What can be evaluated out of turn.
 *
 * There are two grades.  What is harmless we may evaluate ourselves, for rows that
 * the statement might never see.  What is pure the executor may evaluate sooner than
 * it would have, but only where it is sure to do so anyway.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/access/lookahead/lookahead_purity.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_class_d.h"
#include "catalog/pg_proc_d.h"
#include "lookahead_plan.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

static bool
is_built_in(Oid oid)
{
	return oid < FirstGenbkiObjectId;
}

static bool
can_fail(Oid function, void *context)
{
	/* That one is called only as a partition's own constraint calls it. */
	return !is_built_in(function) || !(get_func_leakproof(function) || (context && function == F_SATISFIES_HASH_PARTITION));
}

/*
 * Can an expression node, apart from its arguments, be evaluated for any row with
 * no effect and no error?  Leakproof functions promise just that.
 */
bool
lookahead_is_harmless(Node *node, bool in_partition_constraint)
{
	switch (nodeTag(node))
	{
		case T_List:
		case T_Const:
		case T_RelabelType:
		case T_BoolExpr:
		case T_BooleanTest:
		case T_CoalesceExpr:
			return true;
		case T_NullTest:
			return !((NullTest *) node)->argisrow;
		case T_ArrayExpr:
			return !((ArrayExpr *) node)->multidims;
		case T_FuncExpr:
		case T_OpExpr:
		case T_DistinctExpr:
		case T_ScalarArrayOpExpr:
			return !check_functions_in_node(node, can_fail, in_partition_constraint ? node : NULL);
		default:
			return false;
	}
}

/*
 * The rest finds the worst volatility of a plan.  Whatever is not built in counts
 * as volatile, since nothing stops an "immutable" function from raising a notice.
 * Each walker returns true when it cannot get worse.
 */
typedef struct LookaheadPurity
{
	LookaheadPlan *plan;
	char		volatility;
	bool		whole;			/* writing and locking rows do not count */
} LookaheadPurity;

static bool
lower_to(char volatility, LookaheadPurity *purity)
{
	StaticAssertStmt(PROVOLATILE_IMMUTABLE < PROVOLATILE_STABLE && PROVOLATILE_STABLE < PROVOLATILE_VOLATILE,
					 "volatilities are not in order");

	purity->volatility = Max(purity->volatility, volatility);
	return purity->volatility == PROVOLATILE_VOLATILE;
}

/* Those that are not parallel safe run queries, or look at the session's state. */
static bool
check_function(Oid function, void *purity)
{
	if (!is_built_in(function) || func_parallel(function) != PROPARALLEL_SAFE)
		return lower_to(PROVOLATILE_VOLATILE, purity);
	return lower_to(func_volatile(function), purity);
}

static bool
check_expression(Node *node, LookaheadPurity *purity)
{
	if (node == NULL)
		return false;

	if (IsA(node, NextValueExpr) || IsA(node, CurrentOfExpr) || IsA(node, CoerceToDomain) ||
		IsA(node, JsonExpr) || IsA(node, XmlExpr) ||
		(IsA(node, CoerceViaIO) && !is_built_in(exprType(node))))
		return lower_to(PROVOLATILE_VOLATILE, purity);

	/* These are read from the row as it is now, whatever the snapshot. */
	if (IsA(node, Var) && (((Var *) node)->varattno == MaxTransactionIdAttributeNumber ||
						   ((Var *) node)->varattno == MinCommandIdAttributeNumber ||
						   ((Var *) node)->varattno == MaxCommandIdAttributeNumber))
		return lower_to(PROVOLATILE_VOLATILE, purity);

	if (IsA(node, SQLValueFunction) || IsA(node, JsonConstructorExpr))
		lower_to(PROVOLATILE_STABLE, purity);

	return check_functions_in_node(node, check_function, purity) ||
		expression_tree_walker(node, check_expression, purity);
}

static bool
reads_plain_table(PlanState *state)
{
	Relation	rel = ((ScanState *) state)->ss_currentRelation;

	return is_built_in(rel->rd_rel->relam) &&
		(rel->rd_rel->relkind == RELKIND_RELATION || rel->rd_rel->relkind == RELKIND_MATVIEW);
}

static bool
runs_triggers_between_rows(ModifyTableState *state)
{
	for (int i = 0; i < state->mt_nrels; i++)
	{
		TriggerDesc *triggers = state->resultRelInfo[i].ri_TrigDesc;

		if (triggers != NULL &&
			(triggers->trig_insert_before_row || triggers->trig_insert_instead_row ||
			 triggers->trig_update_before_row || triggers->trig_update_instead_row ||
			 triggers->trig_delete_before_row || triggers->trig_delete_instead_row))
			return true;
	}
	return false;
}

/* A scan calls its functions for its first row, and again only if a parameter changes. */
static bool
has_all_results(FunctionScanState *scan)
{
	return scan->ordinal > 0 && bms_is_empty(scan->ss.ps.plan->extParam);
}

/* Find a node's expressions, besides its filter and output.  False if it will not do. */
static bool
find_expressions(PlanState *state, LookaheadPurity *purity, List **exprs)
{
	Plan	   *plan = state->plan;

	switch (nodeTag(plan))
	{
		case T_SeqScan:
			return reads_plain_table(state);
		case T_IndexScan:
			*exprs = list_make2(((IndexScan *) plan)->indexqualorig, ((IndexScan *) plan)->indexorderbyorig);
			return reads_plain_table(state);
		case T_IndexOnlyScan:
			*exprs = list_make2(((IndexOnlyScan *) plan)->indexqual, ((IndexOnlyScan *) plan)->indexorderby);
			return reads_plain_table(state);
		case T_BitmapHeapScan:
			*exprs = ((BitmapHeapScan *) plan)->bitmapqualorig;
			return reads_plain_table(state);
		case T_TidRangeScan:
			*exprs = ((TidRangeScan *) plan)->tidrangequals;
			return reads_plain_table(state);
		case T_BitmapIndexScan:
			*exprs = ((BitmapIndexScan *) plan)->indexqualorig;
			return true;
		case T_FunctionScan:
			if (!has_all_results((FunctionScanState *) state))
				*exprs = ((FunctionScan *) plan)->functions;
			return true;
		case T_ValuesScan:
			*exprs = ((ValuesScan *) plan)->values_lists;
			return true;
		case T_NestLoop:
			*exprs = ((Join *) plan)->joinqual;
			return true;
		case T_MergeJoin:
			*exprs = list_make2(((Join *) plan)->joinqual, ((MergeJoin *) plan)->mergeclauses);
			return true;
		case T_HashJoin:
			*exprs = list_make2(((Join *) plan)->joinqual, ((HashJoin *) plan)->hashclauses);
			return true;
		case T_Result:
			*exprs = list_make1(((Result *) plan)->resconstantqual);
			return true;
		case T_Limit:
			*exprs = list_make2(((Limit *) plan)->limitOffset, ((Limit *) plan)->limitCount);
			return true;
		case T_Memoize:
			*exprs = ((Memoize *) plan)->param_exprs;
			return true;
		case T_WindowAgg:
			*exprs = list_make3(((WindowAgg *) plan)->startOffset, ((WindowAgg *) plan)->endOffset,
								((WindowAgg *) plan)->runCondition);
			return true;
		case T_Agg:
		case T_Append:
		case T_BitmapAnd:
		case T_BitmapOr:
		case T_CteScan:
		case T_Gather:
		case T_GatherMerge:
		case T_Group:
		case T_Hash:
		case T_IncrementalSort:
		case T_Material:
		case T_MergeAppend:
		case T_NamedTuplestoreScan:
		case T_ProjectSet:
		case T_RecursiveUnion:
		case T_SetOp:
		case T_Sort:
		case T_SubqueryScan:
		case T_Unique:
		case T_WorkTableScan:
			return true;
		case T_LockRows:
			return purity->whole;
		case T_ModifyTable:
			*exprs = list_make5(((ModifyTable *) plan)->returningLists, ((ModifyTable *) plan)->onConflictSet,
								((ModifyTable *) plan)->onConflictWhere, ((ModifyTable *) plan)->mergeActionLists,
								((ModifyTable *) plan)->withCheckOptionLists);
			return purity->whole && !runs_triggers_between_rows((ModifyTableState *) state);
		default:
			return false;
	}
}

/* Has a CTE been run to its end, never to be run again? */
static bool
is_complete(CteScanState *scan)
{
	return scan->leader->eof_cte && bms_is_empty(scan->cteplanstate->plan->extParam);
}

static bool
check_node(PlanState *state, LookaheadPurity *purity)
{
	List	   *exprs = NIL;

	if (!find_expressions(state, purity, &exprs))
		return lower_to(PROVOLATILE_VOLATILE, purity);

	/* Another scan of a CTE could run into an error that we have put off. */
	if (IsA(state, CteScanState) && !purity->whole && !is_complete((CteScanState *) state))
	{
		LookaheadNode *node = lookahead_node_of(purity->plan, state);

		if (node == NULL || node->cte == NULL || check_node(node->cte->state, purity))
			return lower_to(PROVOLATILE_VOLATILE, purity);
	}

	return check_expression((Node *) exprs, purity) ||
		check_expression((Node *) state->plan->targetlist, purity) ||
		check_expression((Node *) state->plan->qual, purity) ||
		planstate_tree_walker(state, check_node, purity);
}

static char
volatility_below(LookaheadNode *node, bool whole, char *known)
{
	LookaheadPurity purity = {node->plan, PROVOLATILE_IMMUTABLE, whole};

	if (*known == '\0')
	{
		check_node(node->state, &purity);
		*known = purity.volatility;
	}
	return *known;
}

/* For stable functions, nothing may change a setting meanwhile. */
static bool
is_steady(LookaheadPlan *plan, char volatility)
{
	return volatility == PROVOLATILE_IMMUTABLE ||
		(volatility == PROVOLATILE_STABLE &&
		 volatility_below(linitial(plan->nodes), true, &plan->volatility) != PROVOLATILE_VOLATILE);
}

/* Does a node return the same rows, and do nothing else, whenever in the statement it is run? */
bool
lookahead_is_pure(LookaheadNode *node)
{
	return is_steady(node->plan, volatility_below(node, false, &node->volatility));
}

/* Likewise for an expression, and its result or error. */
bool
lookahead_is_pure_expression(LookaheadPlan *plan, Expr *expr)
{
	LookaheadPurity purity = {plan, PROVOLATILE_IMMUTABLE};

	check_expression((Node *) expr, &purity);
	return !contain_subplans((Node *) expr) && is_steady(plan, purity.volatility);
}
