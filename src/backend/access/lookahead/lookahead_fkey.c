/*-------------------------------------------------------------------------
 *
 * lookahead_fkey.c
 *	  Foreseeing the checks and actions of foreign keys.
 *
 * These are AFTER triggers, so all of a statement's are queued before the first one
 * fires.  Each will look up its row's key in the other table, and we do that first.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/access/lookahead/lookahead_fkey.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_am_d.h"
#include "catalog/pg_constraint.h"
#include "commands/trigger.h"
#include "executor/execLookahead.h"
#include "lookahead_rows.h"
#include "nodes/makefuncs.h"
#include "parser/parse_coerce.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

/* A trigger, and the search that its query will make for a row, if known. */
typedef struct LookaheadTrigger
{
	Oid			tgoid;
	bool		checks;			/* on the referencing side, so for the new row */
	LookaheadTable table;
	LookaheadTarget *target;
} LookaheadTrigger;

struct LookaheadTriggers
{
	LookaheadSource source;
	List	   *triggers;
	uint64		seen_waits;
};

/* Open only what the trigger's query has locked, so that we take no lock. */
static Relation
open_if_locked(Oid relid)
{
	return CheckRelationOidLockedByMe(relid, AccessShareLock, true) ? relation_open(relid, NoLock) : NULL;
}

/* How many of an index's leading columns are among these?  Their places go in "found". */
static int
match_index(Relation index, int nkeys, const AttrNumber *keys, int *found)
{
	int			count = 0;

	if (index->rd_rel->relam != BTREE_AM_OID ||
		!index->rd_index->indisvalid || !lookahead_can_read(index))
		return 0;

	for (; count < IndexRelationGetNumberOfKeyAttributes(index); count++)
	{
		for (found[count] = 0; found[count] < nkeys; found[count]++)
		{
			if (keys[found[count]] == index->rd_index->indkey.values[count])
				break;
		}
		if (found[count] == nkeys)
			break;
	}
	return count;
}

/* The query will have chosen the index that has most of the key. */
static Relation
choose_index(Relation other, int nkeys, const AttrNumber *keys)
{
	Relation	best = NULL;
	int			most = 0;
	int			found[INDEX_MAX_KEYS];

	foreach_oid(indexid, RelationGetIndexList(other))
	{
		Relation	index = open_if_locked(indexid);
		int			count = index ? match_index(index, nkeys, keys, found) : 0;
		Relation	loser = count > most ? best : index;

		if (count > most)
		{
			best = index;
			most = count;
		}
		if (loser != NULL)
			relation_close(loser, NoLock);
	}
	return best;
}

static void
add_target(Lookahead *engine, LookaheadTrigger *trigger, Relation other, Relation index,
		   int nkeys, const AttrNumber *own_keys, const AttrNumber *other_keys)
{
	int			found[INDEX_MAX_KEYS];
	int			count = match_index(index, nkeys, other_keys, found);
	LookaheadTarget *target = lookahead_make_target(engine, LOOKAHEAD_SEARCH, NULL, count);

	for (int i = 0; i < count; i++)
	{
		Form_pg_attribute att = TupleDescAttr(RelationGetDescr(trigger->table.rel), own_keys[found[i]] - 1);
		Oid			type = IsBinaryCoercible(att->atttypid, index->rd_opcintype[i]) ?
			InvalidOid : getBaseType(att->atttypid);

		lookahead_search_column(target, i, type, (Expr *) makeVar(1, att->attnum, att->atttypid, -1, InvalidOid, 0));
	}
	target->index = index;
	target->table.rel = other;

	trigger->target = target;
	trigger->table.feed = lookahead_make_feed(engine, NULL);
	lookahead_add_target(trigger->table.feed, target);
}

/* This fails until the trigger's query has run. */
static void
foresee_trigger(Lookahead *engine, LookaheadTrigger *trigger, const Trigger *definition)
{
	AttrNumber	referencing[INDEX_MAX_KEYS];
	AttrNumber	referenced[INDEX_MAX_KEYS];
	const AttrNumber *other_keys = trigger->checks ? referenced : referencing;
	Relation	other = open_if_locked(definition->tgconstrrelid);
	Relation	index = NULL;
	HeapTuple	tuple;
	int			nkeys;

	if (other == NULL)
		return;

	if (lookahead_can_read(other) &&
		(tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(definition->tgconstraint))) != NULL)
	{
		DeconstructFkConstraintRow(tuple, &nkeys, referencing, referenced, NULL, NULL, NULL, NULL, NULL);
		ReleaseSysCache(tuple);
		index = choose_index(other, nkeys, other_keys);
	}

	if (index != NULL)
		add_target(engine, trigger, other, index, nkeys, trigger->checks ? referencing : referenced, other_keys);
	else
		relation_close(other, NoLock);
}

static LookaheadTrigger *
find_trigger(LookaheadTriggers *triggers, Oid tgoid)
{
	foreach_ptr(LookaheadTrigger, trigger, triggers->triggers)
	{
		if (trigger->tgoid == tgoid)
			return trigger;
	}
	return NULL;
}

static const Trigger *
find_definition(Relation rel, Oid tgoid)
{
	for (int i = 0; rel->trigdesc != NULL && i < rel->trigdesc->numtriggers; i++)
	{
		if (rel->trigdesc->triggers[i].tgoid == tgoid)
			return &rel->trigdesc->triggers[i];
	}
	return NULL;
}

static void
learn_trigger(LookaheadTriggers *triggers, Relation rel, Trigger definition)
{
	Lookahead  *engine = triggers->source.engine;
	LookaheadTrigger *trigger = find_trigger(triggers, definition.tgoid);
	MemoryContext caller = MemoryContextSwitchTo(engine->context);

	if (trigger == NULL)
	{
		trigger = palloc0_object(LookaheadTrigger);
		trigger->tgoid = definition.tgoid;
		trigger->checks = RI_FKey_trigger_type(definition.tgfoid) == RI_TRIGGER_FK;
		trigger->table.rel = rel;
		triggers->triggers = lappend(triggers->triggers, trigger);
	}

	MemoryContextSwitchTo(engine->planning);
	if (trigger->target == NULL && lookahead_can_read(rel))
		foresee_trigger(engine, trigger, &definition);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(engine->planning);
}

/*
 * An AFTER trigger is about to fire, after so many others.  *triggers starts as
 * NULL, and is made in the current memory context.
 *
 * Returns true if the queue has to be shown to us again from after this event.
 */
bool
LookaheadFireTrigger(LookaheadTriggers **triggers, Relation rel, Oid tgoid, int64 fired)
{
	const Trigger *definition;
	LookaheadSource *source;
	LookaheadTrigger *known = *triggers ? find_trigger(*triggers, tgoid) : NULL;

	if (lookahead_begin_call(LOOKAHEAD_WRITE) && fired > 0 && (known == NULL || known->target == NULL) &&
		(*triggers == NULL || (*triggers)->seen_waits != pgaio_waits.count || debug_io_lookahead) &&
		(definition = find_definition(rel, tgoid)) != NULL &&
		RI_FKey_trigger_type(definition->tgfoid) != RI_TRIGGER_NONE)
	{
		if (*triggers == NULL)
			*triggers = lookahead_add_source(lookahead_create(CurrentMemoryContext), sizeof(LookaheadTriggers));
		learn_trigger(*triggers, rel, *definition);
	}
	if (*triggers == NULL)
		return false;

	source = &(*triggers)->source;
	foreach_ptr(LookaheadTrigger, trigger, (*triggers)->triggers)
	{
		if (trigger->target != NULL)
			lookahead_wake(source, lookahead_waited_for(trigger->target->index, (*triggers)->seen_waits) +
						   lookahead_waited_for(trigger->target->table.rel, (*triggers)->seen_waits));
	}
	(*triggers)->seen_waits = pgaio_waits.count;

	source->current = fired;
	return source->next <= fired + 1;
}

bool
LookaheadWantsTrigger(LookaheadTriggers *triggers)
{
	return lookahead_wants_row(&triggers->source);
}

/* The next event in the queue.  "second" is an update's new row, and otherwise NULL. */
void
LookaheadQueuedTrigger(LookaheadTriggers *triggers, Oid tgoid, ItemPointer first, ItemPointer second)
{
	LookaheadTrigger *trigger = find_trigger(triggers, tgoid);

	if (trigger != NULL && trigger->target != NULL && first != NULL)
		lookahead_table_row(lookahead_next_row(&triggers->source, false), &trigger->table,
							trigger->checks && second != NULL ? second : first);
	triggers->source.next++;
}

void
LookaheadRunTriggers(LookaheadTriggers *triggers)
{
	lookahead_run(triggers->source.engine);
}

void
LookaheadEndTriggers(LookaheadTriggers *triggers)
{
	foreach_ptr(LookaheadTrigger, trigger, triggers->triggers)
	{
		if (trigger->target != NULL)
		{
			relation_close(trigger->target->index, NoLock);
			relation_close(trigger->target->table.rel, NoLock);
		}
	}
	lookahead_stop(triggers->source.engine);
	MemoryContextDelete(triggers->source.engine->context);
}
