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
#include "lookahead_join.h"
#include "lookahead_open.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_coerce.h"
#include "partitioning/partdesc.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

/* A trigger, and the searches that its query will make for a row, as far as known. */
typedef struct LookaheadTrigger
{
	Oid			tgoid;
	bool		checks;			/* on the referencing side, so for the new row */
	LookaheadTable table;		/* its own, with a feed that has the targets */
	uint64		waits;			/* how often it has fired after one */
} LookaheadTrigger;

/* The columns of a foreign key, as one of its triggers sees them. */
typedef struct LookaheadForeignKey
{
	Oid			other;
	int			nkeys;
	AttrNumber	own_keys[INDEX_MAX_KEYS];
	AttrNumber	other_keys[INDEX_MAX_KEYS];
} LookaheadForeignKey;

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
add_target(LookaheadTrigger *trigger, Relation other, Relation index,
		   int nkeys, const AttrNumber *own_keys, const AttrNumber *other_keys)
{
	LookaheadFeed *feed = trigger->table.feed;
	int			found[INDEX_MAX_KEYS];
	int			count = match_index(index, nkeys, other_keys, found);
	LookaheadTarget *target = lookahead_make_target(feed->engine, LOOKAHEAD_SEARCH, NULL, count);
	LookaheadValue *columns = palloc0_array(LookaheadValue, RelationGetNumberOfAttributes(other));

	for (int i = 0; i < nkeys; i++)
	{
		Form_pg_attribute att = TupleDescAttr(RelationGetDescr(trigger->table.rel), own_keys[i] - 1);

		columns[other_keys[i] - 1] = lookahead_value((Expr *) makeVar(1, att->attnum, att->atttypid, -1, att->attcollation, 0), feed);
	}
	for (int i = 0; i < count; i++)
	{
		Var		   *key = (Var *) columns[other_keys[found[i]] - 1].expr;
		Oid			type = IsBinaryCoercible(key->vartype, index->rd_opcintype[i]) ? InvalidOid : getBaseType(key->vartype);

		lookahead_search_column(target, i, type, (Expr *) key);
	}

	target->conditions = lookahead_partition_conditions(other, columns, feed);
	target->index = lookahead_keep_open(feed->engine, index, NoLock);
	target->table.rel = lookahead_keep_open(feed->engine, other, NoLock);
	lookahead_add_target(feed, target);
}

static bool
has_target(LookaheadTrigger *trigger, Oid relid)
{
	foreach_ptr(LookaheadTarget, target, trigger->table.feed->targets)
	{
		if (RelationGetRelid(target->table.rel) == relid)
			return true;
	}
	return false;
}

/* Add a target for the other table, or for each partition of it, that a query has locked by now. */
static void
foresee_table(LookaheadTrigger *trigger, const LookaheadForeignKey *key, Oid relid)
{
	Relation	other = has_target(trigger, relid) ? NULL : open_if_locked(relid);
	Relation	index = NULL;
	AttrNumber	other_keys[INDEX_MAX_KEYS];

	check_stack_depth();
	if (other == NULL)
		return;

	if (other->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
	{
		PartitionDesc partitions = RelationGetPartitionDesc(other, false);

		for (int i = 0; i < partitions->nparts; i++)
			foresee_table(trigger, key, partitions->oids[i]);
	}
	else if (lookahead_can_read(other))
	{
		for (int i = 0; i < key->nkeys; i++)
			other_keys[i] = get_attnum(relid, get_attname(key->other, key->other_keys[i], false));
		index = choose_index(other, key->nkeys, other_keys);
	}

	if (index != NULL)
		add_target(trigger, other, index, key->nkeys, key->own_keys, other_keys);
	else
		relation_close(other, NoLock);
}

static void
foresee_trigger(LookaheadTrigger *trigger, const Trigger *definition)
{
	LookaheadForeignKey key = {definition->tgconstrrelid};
	HeapTuple	tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(definition->tgconstraint));

	if (!HeapTupleIsValid(tuple))
		return;
	DeconstructFkConstraintRow(tuple, &key.nkeys,
							   trigger->checks ? key.own_keys : key.other_keys,
							   trigger->checks ? key.other_keys : key.own_keys,
							   NULL, NULL, NULL, NULL, NULL);
	ReleaseSysCache(tuple);

	foresee_table(trigger, &key, key.other);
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
		trigger->table.feed = lookahead_make_feed(engine, NULL);
		triggers->triggers = lappend(triggers->triggers, trigger);
	}

	/* Its query may lock more as it goes, so look again, ever less often. */
	MemoryContextSwitchTo(engine->planning);
	trigger->waits++;
	if ((trigger->waits & (trigger->waits - 1)) == 0 && lookahead_can_read(rel))
		foresee_trigger(trigger, &definition);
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
	bool		has_waited = *triggers == NULL || (*triggers)->seen_waits != pgaio_waits.count || debug_io_lookahead;

	if (*triggers != NULL && (*triggers)->source.engine->stopped)
		return false;

	if (lookahead_begin_call(LOOKAHEAD_WRITE) && fired > 0 && has_waited &&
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
	foreach_ptr(LookaheadTrigger, trigger, has_waited ? (*triggers)->triggers : NIL)
	{
		foreach_ptr(LookaheadTarget, target, trigger->table.feed->targets)
			lookahead_wake(source, lookahead_waited_for(target->index, (*triggers)->seen_waits) +
						   lookahead_waited_for(target->table.rel, (*triggers)->seen_waits));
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

	if (trigger != NULL && lookahead_is_in_use(trigger->table.feed) && first != NULL)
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
	lookahead_close_relations(triggers->source.engine);
	lookahead_stop(triggers->source.engine);
	MemoryContextDelete(triggers->source.engine->context);
}
