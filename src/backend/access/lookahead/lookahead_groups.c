/*-------------------------------------------------------------------------
 *
 * lookahead_groups.c
 *	  The groups that a hash aggregate has yet to return.
 *
 * Their grouping columns are read where they lie, which calls no final function.
 * That serves a subplan in the node's own select list, and a join that may stop
 * short, as for "IN (SELECT ...)" under a limit.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/access/lookahead/lookahead_groups.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/executor.h"
#include "executor/nodeAgg.h"
#include "lookahead_join.h"

typedef struct LookaheadGroupSource
{
	LookaheadSource source;
	LookaheadNode *node;
	TupleTableSlot *stored;
	TupleTableSlot *slot;		/* like the node's input */
} LookaheadGroupSource;

/* Is a node returning groups from one hash table, and no longer filling it? */
bool
lookahead_has_groups(LookaheadNode *node)
{
	AggState   *agg = (AggState *) node->state;

	return IsA(agg, AggState) && agg->aggstrategy == AGG_HASHED && agg->num_hashes == 1 && agg->table_filled;
}

/* NULL also while a batch that was spilled is being loaded. */
static AggStatePerHash
table_being_read(LookaheadGroupSource *groups)
{
	AggStatePerHash hash = ((AggState *) groups->node->state)->perhash;

	return lookahead_has_groups(groups->node) && !hash->hashiter.done ? hash : NULL;
}

/* Positions count buckets, which are read downward and around from "end". */
static int64
buckets_passed(AggStatePerHash hash, const TupleHashIterator *iterator)
{
	tuplehash_hash *table = hash->hashtable->hashtab;

	return iterator->done ? table->size : (iterator->end - iterator->cur) & table->sizemask;
}

static void
locate(LookaheadSource *source)
{
	AggStatePerHash hash = table_being_read((LookaheadGroupSource *) source);

	if (hash != NULL)
		lookahead_move_to(source, buckets_passed(hash, &hash->hashiter));
}

static bool
advance(LookaheadSource *source)
{
	LookaheadGroupSource *groups = (LookaheadGroupSource *) source;
	AggStatePerHash hash = table_being_read(groups);
	TupleHashIterator iterator;
	TupleHashEntry entry;

	if (hash == NULL || source->next > hash->hashtable->hashtab->size)
		return false;

	iterator = hash->hashiter;
	iterator.cur = (iterator.end - (source->next - 1)) & hash->hashtable->hashtab->sizemask;
	entry = ScanTupleHashTable(hash->hashtable, &iterator);
	source->next = buckets_passed(hash, &iterator);

	if (entry != NULL)
	{
		ExecStoreMinimalTuple(TupleHashEntryGetTuple(entry), groups->stored, false);
		ExecStoreAllNullTuple(groups->slot);
		for (int i = 0; i < hash->numhashGrpCols; i++)
		{
			int			column = hash->hashGrpColIdxInput[i] - 1;

			groups->slot->tts_values[column] = slot_getattr(groups->stored, i + 1, &groups->slot->tts_isnull[column]);
		}
		lookahead_offer(groups->node->table_rows, lookahead_next_row(source, false), groups->slot);
	}
	source->next++;
	return true;
}

/* Arm the feed of a node that has groups. */
void
lookahead_add_group_source(LookaheadFeed *feed)
{
	LookaheadGroupSource *groups = lookahead_add_source(feed->engine, sizeof(LookaheadGroupSource));
	AggState   *agg = (AggState *) ((LookaheadNode *) feed->arg)->state;

	groups->stored = lookahead_make_slot(feed->engine, agg->perhash->hashslot->tts_tupleDescriptor, &TTSOpsMinimalTuple);
	groups->slot = lookahead_make_slot(feed->engine, agg->ss.ss_ScanTupleSlot->tts_tupleDescriptor, &TTSOpsVirtual);
	groups->source.locate = locate;
	groups->source.advance = advance;
	groups->source.demand = lookahead_demand_of_node;
	groups->source.demand_arg = groups->node = feed->arg;
	lookahead_add_feed_source(feed, &groups->source);
}
