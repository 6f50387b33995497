/*-------------------------------------------------------------------------
 *
 * lookahead_keys.c
 *	  Which parts of a B-tree a search can match.
 *
 * One test serves points, ranges, arrays and skip scans, on inner pages and leaves:
 * can anything between these two tuples match?  It may wrongly say yes.  It shares
 * no state with the real scan, and never decides which rows that returns.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/access/lookahead/lookahead_keys.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "catalog/pg_type_d.h"
#include "lib/qunique.h"
#include "lookahead_engine.h"
#include "lookahead_keys.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

/* A comparison in the order of one of the index's columns. */
typedef struct LookaheadOrder
{
	FmgrInfo	function;
	Oid			collation;
	int16		options;		/* INDOPTION_* */
} LookaheadOrder;

typedef struct LookaheadCondition
{
	int			keyno;
	AttrNumber	attno;
	StrategyNumber strategy;	/* in index order; invalid for IS NOT NULL */
	bool		wants_null;
	bool		is_array;
	Oid			type;
	int16		typlen;
	bool		typbyval;
	char		typalign;
	LookaheadOrder order;		/* of the column against a value */
	LookaheadOrder sort;		/* of an array's elements */
} LookaheadCondition;

struct LookaheadShape
{
	Relation	index;
	AttrNumber	last_attno;		/* with a condition */
	LookaheadOrder *columns;	/* each against itself, up to that */
	bool		contiguous;		/* no other tuple lies between two matches */
	int			nconditions;
	LookaheadCondition conditions[FLEXIBLE_ARRAY_MEMBER];
};

/* A condition's values, in index order. */
typedef struct LookaheadValues
{
	int			count;
	Datum	   *elements;
	Datum		copy;			/* of the argument */
} LookaheadValues;

struct LookaheadKeys
{
	LookaheadShape *shape;
	LookaheadValues values[FLEXIBLE_ARRAY_MEMBER];
};

static bool
prepare_order(LookaheadOrder *order, Relation index, AttrNumber attno, Oid left, Oid right)
{
	Oid			function = get_opfamily_proc(index->rd_opfamily[attno - 1], left, right, BTORDER_PROC);

	if (!lookahead_can_compare(function, TupleDescAttr(RelationGetDescr(index), attno - 1)->atttypid))
		return false;

	/* The index's own has the options that an operator class may need. */
	if (function == index_getprocid(index, attno, BTORDER_PROC))
		fmgr_info_copy(&order->function, index_getprocinfo(index, attno, BTORDER_PROC), CurrentMemoryContext);
	else
		fmgr_info(function, &order->function);
	order->collation = index->rd_indcollation[attno - 1];
	order->options = index->rd_indoption[attno - 1];
	return true;
}

/* Of a row comparison we use only the first column. */
static ScanKey
plain_key(ScanKey key)
{
	return (key->sk_flags & SK_ROW_HEADER) ? (ScanKey) DatumGetPointer(key->sk_argument) : key;
}

static StrategyNumber
strategy_in_index_order(Relation index, ScanKey key)
{
	StrategyNumber strategy = key->sk_strategy;

	if (key->sk_flags & SK_SEARCHNULL)
		return BTEqualStrategyNumber;
	if (key->sk_flags & SK_SEARCHNOTNULL)
		return InvalidStrategy;

	/* A key that a scan has used has been turned around already. */
	if ((index->rd_indoption[key->sk_attno - 1] & INDOPTION_DESC) && !(key->sk_flags & SK_BT_DESC))
		strategy = BTCommuteStrategyNumber(strategy);

	if (key->sk_flags & SK_ROW_MEMBER)
		return strategy < BTEqualStrategyNumber ? BTLessEqualStrategyNumber : BTGreaterEqualStrategyNumber;
	return strategy;
}

static bool
prepare_condition(LookaheadCondition *condition, Relation index, ScanKey key)
{
	Oid			column_type = index->rd_opcintype[key->sk_attno - 1];

	condition->attno = key->sk_attno;
	condition->strategy = strategy_in_index_order(index, key);
	condition->wants_null = key->sk_flags & SK_SEARCHNULL;
	condition->is_array = key->sk_flags & SK_SEARCHARRAY;
	condition->type = OidIsValid(key->sk_subtype) ? key->sk_subtype : column_type;
	get_typlenbyvalalign(condition->type, &condition->typlen, &condition->typbyval, &condition->typalign);

	return prepare_order(&condition->order, index, key->sk_attno, column_type, condition->type) &&
		(!condition->is_array ||
		 prepare_order(&condition->sort, index, key->sk_attno, condition->type, condition->type));
}

/* Are the conditions equalities on leading columns, and then any on the next? */
static bool
is_contiguous(const LookaheadShape *shape)
{
	int			equalities = 0;

	for (int i = 0; i < shape->nconditions; i++)
	{
		const LookaheadCondition *condition = &shape->conditions[i];

		if (condition->is_array || condition->attno > equalities + 1)
			return false;
		if (condition->strategy == BTEqualStrategyNumber)
			equalities = Max(equalities, condition->attno);
	}
	return true;
}

/* Returns NULL if such searches would call a function that we may not. */
LookaheadShape *
lookahead_prepare_keys(Relation index, ScanKey keys, int nkeys)
{
	LookaheadShape *shape = palloc0(offsetof(LookaheadShape, conditions) + nkeys * sizeof(LookaheadCondition));
	int			ncolumns = IndexRelationGetNumberOfKeyAttributes(index);

	shape->index = index;
	shape->columns = palloc_array(LookaheadOrder, ncolumns);
	for (int i = 0; i < ncolumns; i++)
	{
		if (!prepare_order(&shape->columns[i], index, i + 1, index->rd_opcintype[i], index->rd_opcintype[i]))
			return NULL;
	}

	for (int keyno = 0; keyno < nkeys; keyno++)
	{
		ScanKey		key = plain_key(&keys[keyno]);
		LookaheadCondition *condition = &shape->conditions[shape->nconditions];

		if ((key->sk_flags & SK_SEARCHARRAY) && key->sk_strategy != BTEqualStrategyNumber)
			continue;
		if (!prepare_condition(condition, index, key))
			return NULL;
		condition->keyno = keyno;
		shape->last_attno = Max(shape->last_attno, key->sk_attno);
		shape->nconditions++;
	}
	shape->contiguous = is_contiguous(shape);
	return shape;
}

static int
compare(LookaheadOrder *order, NullableDatum left, NullableDatum right)
{
	int			result;

	if (left.isnull || right.isnull)
	{
		result = (int) left.isnull - (int) right.isnull;
		return (order->options & INDOPTION_NULLS_FIRST) ? -result : result;
	}

	result = DatumGetInt32(FunctionCall2Coll(&order->function, order->collation, left.value, right.value));
	if (order->options & INDOPTION_DESC)
		INVERT_COMPARE_RESULT(result);
	return result;
}

static int
compare_elements(const void *left, const void *right, void *order)
{
	NullableDatum a = {*(const Datum *) left};
	NullableDatum b = {*(const Datum *) right};

	return compare(order, a, b);
}

static void
bind_array(LookaheadValues *values, LookaheadCondition *condition)
{
	ArrayType  *array = (ArrayType *) DatumGetPointer(values->copy);
	bool	   *nulls;
	int			count;

	get_typlenbyvalalign(ARR_ELEMTYPE(array), &condition->typlen, &condition->typbyval, &condition->typalign);
	deconstruct_array(array, ARR_ELEMTYPE(array), condition->typlen, condition->typbyval, condition->typalign,
					  &values->elements, &nulls, &count);

	for (int i = 0; i < count; i++)
	{
		if (!nulls[i])
			values->elements[values->count++] = values->elements[i];
	}
	pfree(nulls);

	qsort_arg(values->elements, values->count, sizeof(Datum), compare_elements, &condition->sort);
	values->count = qunique_arg(values->elements, values->count, sizeof(Datum), compare_elements, &condition->sort);
}

/* Returns false if nothing can match, or if the value would have to be fetched. */
static bool
bind_values(LookaheadValues *values, LookaheadCondition *condition, ScanKey key)
{
	if (condition->wants_null || condition->strategy == InvalidStrategy)
	{
		values->count = 1;
		values->elements = &values->copy;
		return true;
	}
	if (key->sk_flags & SK_ISNULL)
		return false;

	if (condition->is_array || condition->typlen == -1)
	{
		if (VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(key->sk_argument)))
			return false;
		values->copy = PointerGetDatum(PG_DETOAST_DATUM_COPY(key->sk_argument));
	}
	else if (condition->type == NAMEOID)
	{
		/* C code passes a string of any length for one. */
		values->copy = DirectFunctionCall1(namein, key->sk_argument);
	}
	else
		values->copy = datumCopy(key->sk_argument, condition->typbyval, condition->typlen);

	if (condition->is_array)
		bind_array(values, condition);
	else
	{
		values->count = 1;
		values->elements = &values->copy;
	}
	return values->count > 0;
}

/* Copy the values of keys like those that were prepared.  NULL if there is no use. */
LookaheadKeys *
lookahead_bind_keys(LookaheadShape *shape, ScanKey keys)
{
	LookaheadKeys *bound = palloc0(offsetof(LookaheadKeys, values) + shape->nconditions * sizeof(LookaheadValues));

	bound->shape = shape;
	for (int i = 0; i < shape->nconditions; i++)
	{
		LookaheadCondition *condition = &shape->conditions[i];

		if (!bind_values(&bound->values[i], condition, plain_key(&keys[condition->keyno])))
		{
			lookahead_free_keys(bound);
			return NULL;
		}
	}
	return bound;
}

void
lookahead_free_keys(LookaheadKeys *keys)
{
	for (int i = 0; i < keys->shape->nconditions; i++)
	{
		LookaheadCondition *condition = &keys->shape->conditions[i];
		LookaheadValues *values = &keys->values[i];

		if (condition->is_array && values->elements != NULL)
			pfree(values->elements);
		if ((condition->is_array || !condition->typbyval) && DatumGetPointer(values->copy) != NULL)
			pfree(DatumGetPointer(values->copy));
	}
	pfree(keys);
}

bool
lookahead_keys_are_contiguous(const LookaheadKeys *keys)
{
	return keys->shape->contiguous;
}

static int
compare_with_value(LookaheadCondition *condition, LookaheadValues *values, NullableDatum column, int n)
{
	NullableDatum value = {values->elements[n], condition->wants_null};

	return compare(&condition->order, column, value);
}

/* How many of the values are before a column's?  *found if the next is equal. */
static int
values_before(LookaheadCondition *condition, LookaheadValues *values, NullableDatum column, bool *found)
{
	int			low = 0;
	int			high = values->count;

	*found = false;
	while (low < high)
	{
		int			middle = low + (high - low) / 2;
		int			order = compare_with_value(condition, values, column, middle);

		if (order == 0)
		{
			*found = true;
			return middle;
		}
		if (order > 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool
holds_at(LookaheadCondition *condition, LookaheadValues *values, NullableDatum column)
{
	bool		equal;
	bool		after;

	if (column.isnull != condition->wants_null)
		return false;
	if (condition->strategy == InvalidStrategy)
		return true;

	after = values_before(condition, values, column, &equal) > 0;
	if (condition->strategy == BTEqualStrategyNumber)
		return equal;
	if (equal)
		return condition->strategy == BTLessEqualStrategyNumber ||
			condition->strategy == BTGreaterEqualStrategyNumber;
	return after == (condition->strategy > BTEqualStrategyNumber);
}

/* Can it hold strictly between two values, either of which may be missing? */
static bool
holds_between(LookaheadCondition *condition, LookaheadValues *values,
			  const NullableDatum *low, const NullableDatum *high)
{
	int			first = 0;
	bool		equal = false;

	if (condition->strategy == InvalidStrategy)
		return true;

	if (low && condition->strategy <= BTEqualStrategyNumber)
		first = values_before(condition, values, *low, &equal);
	first += equal;
	if (first == values->count)
		return false;

	return !high || condition->strategy < BTEqualStrategyNumber ||
		compare_with_value(condition, values, *high, first) > 0;
}

static bool
matches_at(LookaheadKeys *keys, AttrNumber attno, NullableDatum column)
{
	for (int i = 0; i < keys->shape->nconditions; i++)
	{
		LookaheadCondition *condition = &keys->shape->conditions[i];

		if (condition->attno == attno && !holds_at(condition, &keys->values[i], column))
			return false;
	}
	return true;
}

static bool
matches_between(LookaheadKeys *keys, AttrNumber attno, const NullableDatum *low, const NullableDatum *high)
{
	const NullableDatum *outer = (keys->shape->columns[attno - 1].options & INDOPTION_NULLS_FIRST) ? high : low;

	/* There is nothing beyond the nulls. */
	if (outer && outer->isnull)
		return false;

	for (int i = 0; i < keys->shape->nconditions; i++)
	{
		LookaheadCondition *condition = &keys->shape->conditions[i];

		if (condition->attno == attno && !holds_between(condition, &keys->values[i], low, high))
			return false;
	}
	return true;
}

static bool
has_column(Relation index, IndexTuple tuple, AttrNumber attno)
{
	return attno <= Min(BTreeTupleGetNAtts(tuple, index), IndexRelationGetNumberOfKeyAttributes(index));
}

/* The tuples agree before this column, and match there. */
static bool
may_match_from(LookaheadKeys *keys, AttrNumber attno, IndexTuple low, IndexTuple high)
{
	Relation	index = keys->shape->index;
	NullableDatum from = {0};
	NullableDatum to = {0};

	/* What a pivot tuple lacks counts as minus infinity. */
	if (high && !has_column(index, high, attno) && BTreeTupleGetHeapTID(high) == NULL)
		return false;
	if (attno > keys->shape->last_attno)
		return true;
	if (low && !has_column(index, low, attno))
		low = NULL;
	if (high && !has_column(index, high, attno))
		high = NULL;

	if (low)
		from.value = index_getattr(low, attno, RelationGetDescr(index), &from.isnull);
	if (high)
		to.value = index_getattr(high, attno, RelationGetDescr(index), &to.isnull);

	if (low && high && (low == high || compare(&keys->shape->columns[attno - 1], from, to) == 0))
		return matches_at(keys, attno, from) && may_match_from(keys, attno + 1, low, high);

	return matches_between(keys, attno, low ? &from : NULL, high ? &to : NULL) ||
		(low && matches_at(keys, attno, from) && may_match_from(keys, attno + 1, low, NULL)) ||
		(high && matches_at(keys, attno, to) && may_match_from(keys, attno + 1, NULL, high));
}

/* Can a tuple from "low" to "high" match?  NULL stands for an end of the index. */
bool
lookahead_may_match(LookaheadKeys *keys, IndexTuple low, IndexTuple high)
{
	return may_match_from(keys, 1, low, high);
}
