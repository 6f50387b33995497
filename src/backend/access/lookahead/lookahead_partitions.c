/*-------------------------------------------------------------------------
 *
 * lookahead_partitions.c
 *	  Fetching the metapages that the planner will read for partitions.
 *
 * The first time that a session plans for a B-tree it reads its metapage, to learn
 * its height.  With hundreds of cold partitions that takes longer than the query.
 * We name them a batch at a time, and keep no lock.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/access/lookahead/lookahead_partitions.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "access/relation.h"
#include "catalog/pg_am_d.h"
#include "lookahead_engine.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"

/* Open a relation if it is still there and that takes no waiting. */
static Relation
open_at_once(Oid relid)
{
	Relation	rel;

	if (!ConditionalLockRelationOid(relid, AccessShareLock))
		return NULL;
	rel = try_relation_open(relid, NoLock);
	if (rel == NULL)
		UnlockRelationOid(relid, AccessShareLock);
	return rel;
}

/* Returns false if the device has no room.  What was opened is added to the list. */
static bool
name_metapages(LookaheadTask *task, Oid partition, List **opened)
{
	Relation	rel = open_at_once(partition);

	if (rel == NULL)
		return true;
	*opened = lappend(*opened, rel);

	foreach_oid(indexid, RelationGetIndexList(rel))
	{
		Relation	index = open_at_once(indexid);

		if (index == NULL)
			continue;
		*opened = lappend(*opened, index);

		if (index->rd_rel->relam == BTREE_AM_OID &&
			index->rd_amcache == NULL && lookahead_can_read(index) &&
			lookahead_name(task, index, BTREE_METAPAGE) == LOOKAHEAD_NO_ROOM)
			return false;
	}
	return true;
}

/*
 * The planner is about to open the partition with this number, and then the rest
 * of the live ones.  Returns the number at which to call again.
 */
int
LookaheadPartitions(const Oid *partitions, const Bitmapset *live, int number)
{
	LookaheadSource *source;
	MemoryContext caller;
	List	   *opened = NIL;

	if (!lookahead_begin_call(LOOKAHEAD_JOIN) || bms_next_member(live, number) < 0)
		return number + 1;

	source = lookahead_add_source(lookahead_create(CurrentMemoryContext), sizeof(LookaheadSource));
	caller = MemoryContextSwitchTo(source->engine->scratch);

	for (int count = 0; number >= 0 && count < PGAIO_MAX_SCAN_DEPTH; count++)
	{
		if (!name_metapages(lookahead_next_row(source, true), partitions[number], &opened) && count > 0)
			break;
		number = bms_next_member(live, number);
	}
	lookahead_fetch_flush(&source->engine->fetcher);

	foreach_ptr(RelationData, rel, opened)
		relation_close(rel, AccessShareLock);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(source->engine->context);

	return number >= 0 ? number : INT_MAX;
}
