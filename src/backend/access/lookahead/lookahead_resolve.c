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
 * There is one exception to "harmless".  If the statement is sure to evaluate a key
 * for a row, then an error that we get from it is one that it will get too, and is
 * put off like any other from a row that is taken early.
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

/* Which rows may be taken early, to learn a value? */
typedef enum LookaheadTaking
{
	LOOKAHEAD_TAKE_NONE,
	LOOKAHEAD_TAKE_ALL,			/* of a node that can give up all of them */
	LOOKAHEAD_TAKE_SOME,		/* or else as many as a limit is sure to */
} LookaheadTaking;

typedef struct LookaheadResolver
{
	/* Columns are a node's, or else are given. */
	LookaheadNode *node;
	const LookaheadValue *columns;
	int			ncolumns;

	LookaheadTaking taking;
	LookaheadNode *loop;		/* that evaluates this for each outer row */
	bool		in_partition_constraint;
	LookaheadFeed *feed;
	bool		failed;
} LookaheadResolver;

static const LookaheadValue unknown;

static LookaheadValue resolve(LookaheadNode *node, Expr *expr, LookaheadTaking taking);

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

static bool
should_take_early(LookaheadNode *node, Expr *expr, LookaheadTaking taking)
{
	int64		rows;

	/* A hash join takes the rows of that node from its table. */
	if (taking == LOOKAHEAD_TAKE_NONE || IsA(expr, Const) || IsA(node->state, HashState))
		return false;

	rows = lookahead_early_rows(node);
	if (node->output != NULL)
		return rows > 0;
	if (rows < PG_INT64_MAX)
		return rows > 1 && taking == LOOKAHEAD_TAKE_SOME;
	return !lookahead_peeks_well(node) || resolve(node, expr, LOOKAHEAD_TAKE_NONE).expr == NULL;
}

static LookaheadValue
resolve_output(LookaheadNode *node, AttrNumber attno, LookaheadTaking taking)
{
	Expr	   *expr;

	if (node == NULL || attno < 1 || attno > list_length(node->state->plan->targetlist))
		return unknown;
	expr = list_nth_node(TargetEntry, node->state->plan->targetlist, attno - 1)->expr;

	if (should_take_early(node, expr, taking))
		return column_of(lookahead_output_of(node), attno, (Node *) expr);

	switch (nodeTag(node->state))
	{
		case T_AppendState:
			{
				AppendState *append = (AppendState *) node->state;

				if (append->as_whichplan < 0 || append->as_whichplan >= append->as_nplans)
					return unknown;
				node = lookahead_node_of(node->plan, append->appendplans[append->as_whichplan]);
				return resolve_output(node, attno, taking);
			}

		case T_AggState:
			return lookahead_has_groups(node) ? resolve(node, expr, taking) : unknown;

			/* These pass each row on as they get it. */
		case T_BitmapHeapScanState:
		case T_FunctionScanState:
		case T_HashJoinState:
		case T_IndexOnlyScanState:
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
			return resolve(node, expr, taking);

		default:
			return unknown;
	}
}

/* A column of a node's output.  With "early", its rows or others may be taken so. */
LookaheadValue
lookahead_resolve_output(LookaheadNode *node, AttrNumber attno, bool early)
{
	return resolve_output(node, attno, early ? LOOKAHEAD_TAKE_ALL : LOOKAHEAD_TAKE_NONE);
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
	else if (var->varno == OUTER_VAR && !lookahead_has_groups(node))
		child = outerPlanState(node->state);
	else if (var->varno == INNER_VAR)
		child = innerPlanState(node->state);
	else if (IsA(node->state, SubqueryScanState))
		child = ((SubqueryScanState *) node->state)->subplan;
	else
		return (feed = lookahead_table_rows(node)) ? column_of(feed, var->varattno, (Node *) var) : unknown;

	return resolve_output(lookahead_node_of(node->plan, child), var->varattno, resolver->taking);
}

/* The column of its outer side that a nested loop sets a parameter to, or NULL. */
static Var *
loop_parameter(LookaheadNode *loop, int id)
{
	foreach_node(NestLoopParam, parameter, ((NestLoop *) loop->state->plan)->nestParams)
	{
		if (parameter->paramno == id)
			return parameter->paramval;
	}
	return NULL;
}

static LookaheadNode *
outer_side(LookaheadNode *loop)
{
	return lookahead_node_of(loop->plan, outerPlanState(loop->state));
}

/* Find the nested loop or subplan above that sets a parameter. */
static LookaheadValue
resolve_executor_parameter(LookaheadResolver *resolver, int id)
{
	Var		   *var;

	if (resolver->loop != NULL)
	{
		var = loop_parameter(resolver->loop, id);
		return var ? column_of(lookahead_output_of(outer_side(resolver->loop)), var->varattno, (Node *) var) : unknown;
	}

	for (LookaheadNode *node = resolver->node; node->parent != NULL; node = node->parent)
	{
		if (node->subplan != NULL)
		{
			foreach_int(other, node->subplan->parParam)
			{
				if (other == id)
					return resolve(node->parent, list_nth(node->subplan->args, foreach_current_index(other)), resolver->taking);
			}
		}
		else if (lookahead_is_inner_side(node) && (var = loop_parameter(node->parent, id)) != NULL)
			return resolve(node->parent, (Expr *) var, resolver->taking);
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
		value = resolve_executor_parameter(resolver, ((Param *) expr)->paramid);
	else if (IsA(expr, Param) && node != NULL && ((Param *) expr)->paramkind == PARAM_EXTERN)
		value = resolve_statement_parameter(node->plan->estate->es_param_list_info, (Param *) expr);
	else if (resolver->loop != NULL || lookahead_is_harmless(expr, resolver->in_partition_constraint))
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

static LookaheadValue
resolve(LookaheadNode *node, Expr *expr, LookaheadTaking taking)
{
	LookaheadResolver resolver = {.node = node,.taking = taking};

	return run_resolver(&resolver, expr);
}

/* One of a node's expressions. */
LookaheadValue
lookahead_resolve(LookaheadNode *node, Expr *expr, bool early)
{
	return resolve(node, expr, early ? LOOKAHEAD_TAKE_ALL : LOOKAHEAD_TAKE_NONE);
}

/* The nested loop that has an index scan's key evaluated for every outer row, or NULL. */
static LookaheadNode *
loop_that_evaluates(LookaheadNode *node, Expr *key)
{
	for (; node->parent != NULL && node->subplan == NULL; node = node->parent)
	{
		Plan	   *parent = node->parent->state->plan;

		if (lookahead_is_inner_side(node))
			return node->parent;
		if (!IsA(parent, BitmapHeapScan) && !IsA(parent, BitmapOr) &&
			!(IsA(parent, Memoize) && list_member(((Memoize *) parent)->param_exprs, key)))
			break;
	}
	return NULL;
}

static LookaheadValue
resolve_fallible_key(LookaheadNode *node, Expr *key)
{
	LookaheadResolver resolver = {.node = node,.loop = loop_that_evaluates(node, key)};
	LookaheadNode *outer = resolver.loop ? outer_side(resolver.loop) : NULL;
	LookaheadValue value;

	if (outer == NULL || lookahead_early_rows(outer) <= 1 || lookahead_demand_of_node(outer).sure <= 1 ||
		!lookahead_is_pure_expression(node->plan, key))
		return unknown;

	value = run_resolver(&resolver, key);
	if (value.feed == NULL)
		return unknown;
	outer->only_sure = true;
	return value;
}

/* An index scan's key, by the means that looks furthest ahead and asks least. */
LookaheadValue
lookahead_resolve_key(LookaheadNode *node, Expr *key)
{
	LookaheadValue value = resolve(node, key, LOOKAHEAD_TAKE_ALL);

	if (value.expr == NULL)
		value = resolve(node, key, LOOKAHEAD_TAKE_SOME);
	return value.expr != NULL ? value : resolve_fallible_key(node, key);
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
can_call_hashes(Oid relid)
{
	Relation	rel = relation_open(relid, NoLock);
	PartitionKey key = RelationGetPartitionKey(rel);
	bool		result = true;

	for (int i = 0; key->strategy == PARTITION_STRATEGY_HASH && i < key->partnatts; i++)
		result &= lookahead_can_hash(key->partsupfunc[i].fn_oid, key->partopcintype[i]);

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
		if (!CheckRelationOidLockedByMe(ancestor, AccessShareLock, true) || !can_call_hashes(ancestor))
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
