/*-------------------------------------------------------------------------
 *
 * lookahead_resolve.c
 *	  Tracing a value back to rows that can be foreseen.
 *
 * An index scan's key may be a parameter, which a nested loop sets from a column of
 * its outer side, which that takes from a scan further down.  Following this gives
 * an expression over one feed, in which there is nothing that is not harmless.  So
 * we never touch the executor's own parameters or expressions.
 *
 * The results are made in the current memory context, which should be short-lived.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/access/lookahead/lookahead_resolve.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/partition.h"
#include "lookahead_join.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"

typedef struct LookaheadResolver
{
	/* Columns are a node's, or else are given. */
	LookaheadNode *node;
	const LookaheadValue *columns;
	int			ncolumns;

	bool		early;			/* may rows be taken early? */
	bool		in_partition_constraint;
	LookaheadFeed *feed;
	bool		failed;
} LookaheadResolver;

static const LookaheadValue unknown;

static LookaheadValue
column_of(LookaheadFeed *feed, AttrNumber attno, Node *like)
{
	Var		   *var = makeVar(1, attno, exprType(like), exprTypmod(like), exprCollation(like), 0);

	return lookahead_value((Expr *) var, feed);
}

/*
 * An index scan's rows can be foreseen without taking any.  That is as good if we
 * can apply its filter, and better if it is run many times for a few rows each.
 */
bool
lookahead_peeks_well(LookaheadNode *node)
{
	if (!IsA(node->state, IndexScanState))
		return false;
	if (!bms_is_empty(node->state->plan->extParam))
		return true;

	foreach_ptr(Expr, condition, node->state->plan->qual)
	{
		if (lookahead_resolve(node, condition, false).expr == NULL)
			return false;
	}
	return true;
}

/* A column of a node's output.  With "early", its rows or others may be taken so. */
LookaheadValue
lookahead_resolve_output(LookaheadNode *node, AttrNumber attno, bool early)
{
	Expr	   *expr;

	if (node == NULL || attno < 1 || attno > list_length(node->state->plan->targetlist))
		return unknown;
	expr = list_nth_node(TargetEntry, node->state->plan->targetlist, attno - 1)->expr;

	if (early && !IsA(expr, Const) && lookahead_may_take_early(node) &&
		(node->output != NULL || !lookahead_peeks_well(node) || lookahead_resolve(node, expr, false).expr == NULL))
		return column_of(lookahead_output_of(node), attno, (Node *) expr);

	switch (nodeTag(node->state))
	{
		case T_AppendState:
			{
				AppendState *append = (AppendState *) node->state;

				if (append->as_whichplan < 0 || append->as_whichplan >= append->as_nplans)
					return unknown;
				node = lookahead_node_of(node->plan, append->appendplans[append->as_whichplan]);
				return lookahead_resolve_output(node, attno, early);
			}

			/* These pass each row on as they get it. */
		case T_BitmapHeapScanState:
		case T_FunctionScanState:
		case T_HashJoinState:
		case T_IndexScanState:
		case T_LimitState:
		case T_LockRowsState:
		case T_MemoizeState:
		case T_MergeJoinState:
		case T_NestLoopState:
		case T_ResultState:
		case T_SeqScanState:
		case T_SubqueryScanState:
		case T_ValuesScanState:
			return lookahead_resolve(node, expr, early);

		default:
			return unknown;
	}
}

static LookaheadValue
resolve_var(LookaheadResolver *resolver, Var *var)
{
	LookaheadNode *node = resolver->node;
	PlanState  *child;
	LookaheadFeed *feed;

	if (var->varattno < 1)
		return unknown;
	if (node == NULL)
		return var->varattno <= resolver->ncolumns ? resolver->columns[var->varattno - 1] : unknown;

	if (IsA(node->state, ModifyTableState))
		child = var->varno == INNER_VAR && ((ModifyTableState *) node->state)->operation == CMD_MERGE ?
			outerPlanState(node->state) : NULL;
	else if (var->varno == OUTER_VAR)
		child = outerPlanState(node->state);
	else if (var->varno == INNER_VAR)
		child = innerPlanState(node->state);
	else if (IsA(node->state, SubqueryScanState))
		child = ((SubqueryScanState *) node->state)->subplan;
	else
		return (feed = lookahead_table_rows(node)) ? column_of(feed, var->varattno, (Node *) var) : unknown;

	return lookahead_resolve_output(lookahead_node_of(node->plan, child), var->varattno, resolver->early);
}

/* Find the nested loop or subplan above that sets a parameter. */
static LookaheadValue
resolve_executor_parameter(LookaheadNode *node, int id, bool early)
{
	for (; node->parent != NULL; node = node->parent)
	{
		PlanState  *parent = node->parent->state;

		if (node->subplan != NULL)
		{
			foreach_int(other, node->subplan->parParam)
			{
				if (other == id)
					return lookahead_resolve(node->parent,
											 list_nth(node->subplan->args, foreach_current_index(other)), early);
			}
		}
		else if (IsA(parent, NestLoopState) && node->state == innerPlanState(parent))
		{
			foreach_node(NestLoopParam, parameter, ((NestLoop *) parent->plan)->nestParams)
			{
				if (parameter->paramno == id)
					return lookahead_resolve(node->parent, (Expr *) parameter->paramval, early);
			}
		}
	}
	return unknown;
}

static LookaheadValue
resolve_statement_parameter(ParamListInfo list, Param *param)
{
	ParamExternData workspace;
	ParamExternData *data;
	int16		typlen;
	bool		typbyval;

	if (list == NULL || param->paramid < 1 || param->paramid > list->numParams)
		return unknown;

	/* This is how the planner asks, to be sure of no error. */
	data = list->paramFetch ? list->paramFetch(list, param->paramid, true, &workspace) :
		&list->params[param->paramid - 1];
	get_typlenbyval(param->paramtype, &typlen, &typbyval);
	if (data->ptype != param->paramtype ||
		(typlen == -1 && !data->isnull && VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(data->value))))
		return unknown;

	return lookahead_value((Expr *) makeConst(param->paramtype, param->paramtypmod, param->paramcollid,
											  typlen, data->value, data->isnull, typbyval), NULL);
}

static Node *
resolve_node(Node *expr, LookaheadResolver *resolver)
{
	LookaheadNode *node = resolver->node;
	LookaheadValue value = unknown;

	if (expr == NULL || resolver->failed)
		return expr;

	if (IsA(expr, Var))
		value = resolve_var(resolver, (Var *) expr);
	else if (IsA(expr, Param) && node != NULL && ((Param *) expr)->paramkind == PARAM_EXEC)
		value = resolve_executor_parameter(node, ((Param *) expr)->paramid, resolver->early);
	else if (IsA(expr, Param) && node != NULL && ((Param *) expr)->paramkind == PARAM_EXTERN)
		value = resolve_statement_parameter(node->plan->estate->es_param_list_info, (Param *) expr);
	else if (lookahead_is_harmless(expr, resolver->in_partition_constraint))
		return expression_tree_mutator(expr, resolve_node, resolver);

	resolver->failed = value.expr == NULL ||
		getBaseType(exprType((Node *) value.expr)) != getBaseType(exprType(expr)) ||
		(value.feed != NULL && resolver->feed != NULL && value.feed != resolver->feed);
	if (resolver->failed)
		return expr;

	if (value.feed != NULL)
		resolver->feed = value.feed;

	/* A function may ask for the type of its argument. */
	if (exprType((Node *) value.expr) != exprType(expr))
		return (Node *) makeRelabelType(value.expr, exprType(expr), -1, exprCollation(expr), COERCE_IMPLICIT_CAST);
	return (Node *) value.expr;
}

static LookaheadValue
run_resolver(LookaheadResolver *resolver, Expr *expr)
{
	expr = (Expr *) resolve_node((Node *) expr, resolver);

	return resolver->failed ? unknown : lookahead_value(expr, resolver->feed);
}

/* One of a node's expressions. */
LookaheadValue
lookahead_resolve(LookaheadNode *node, Expr *expr, bool early)
{
	LookaheadResolver resolver = {.node = node,.early = early};

	return run_resolver(&resolver, expr);
}

/* An expression over a table, given what is known of its columns. */
LookaheadValue
lookahead_substitute(Expr *expr, const LookaheadValue *columns, int ncolumns)
{
	LookaheadResolver resolver = {.columns = columns,.ncolumns = ncolumns};

	return run_resolver(&resolver, expr);
}

/* A hash partition's constraint calls these functions. */
static bool
has_built_in_hashes(Oid relid)
{
	Relation	rel = relation_open(relid, NoLock);
	PartitionKey key = RelationGetPartitionKey(rel);
	bool		result = true;

	for (int i = 0; key->strategy == PARTITION_STRATEGY_HASH && i < key->partnatts; i++)
		result &= key->partsupfunc[i].fn_oid < FirstGenbkiObjectId;

	relation_close(rel, NoLock);
	return result;
}

/* What a feed's row has to meet, to belong to a partition with such columns. */
List *
lookahead_partition_conditions(Relation rel, const LookaheadValue *columns, LookaheadFeed *feed)
{
	List	   *conditions = NIL;

	if (!rel->rd_rel->relispartition)
		return NIL;

	/* Working out the constraint locks these, which must not be news. */
	foreach_oid(ancestor, get_partition_ancestors(RelationGetRelid(rel)))
	{
		if (!CheckRelationOidLockedByMe(ancestor, AccessShareLock, true) || !has_built_in_hashes(ancestor))
			return NIL;
	}

	foreach_ptr(Expr, condition, RelationGetPartitionQual(rel))
	{
		LookaheadResolver resolver = {.columns = columns,.ncolumns = RelationGetNumberOfAttributes(rel),
		.in_partition_constraint = true,.feed = feed};
		LookaheadValue value = run_resolver(&resolver, condition);

		if (value.expr != NULL)
			conditions = lappend(conditions, value.expr);
	}
	return conditions;
}
