/*-------------------------------------------------------------------------
 *
 * lookahead_open.c
 *	  Relations that look-ahead keeps open for itself.
 *
 * A statement opens a TOAST table, or the other table of a foreign key, only for
 * a moment at a time.  In between, a function or a trigger may alter or drop it.  So
 * where look-ahead holds on to one for longer, it has to let go on demand.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/access/lookahead/lookahead_open.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/lookahead.h"
#include "access/relation.h"
#include "lookahead_open.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

typedef struct LookaheadOpened
{
	dlist_node	link;
	Lookahead  *engine;
	Relation	rel;
	LOCKMODE	lockmode;
	ResourceOwner owner;		/* of the reference, the lock and this */
} LookaheadOpened;

static dlist_head all_opened = DLIST_STATIC_INIT(all_opened);

static void
forget(Datum arg)
{
	LookaheadOpened *opened = (LookaheadOpened *) DatumGetPointer(arg);

	dlist_delete(&opened->link);
	pfree(opened);
}

static const ResourceOwnerDesc opened_desc = {
	.name = "relation kept for look-ahead",
	.release_phase = RESOURCE_RELEASE_BEFORE_LOCKS,
	.release_priority = RELEASE_PRIO_FIRST,
	.ReleaseResource = forget,
};

/* Take over a relation that has just been opened, with this lock. */
Relation
lookahead_keep_open(Lookahead *engine, Relation rel, LOCKMODE lockmode)
{
	LookaheadOpened *opened;

	ResourceOwnerEnlarge(CurrentResourceOwner);
	opened = MemoryContextAlloc(TopMemoryContext, sizeof(LookaheadOpened));
	opened->engine = engine;
	opened->rel = rel;
	opened->lockmode = lockmode;
	opened->owner = CurrentResourceOwner;

	dlist_push_tail(&all_opened, &opened->link);
	ResourceOwnerRemember(opened->owner, PointerGetDatum(opened), &opened_desc);
	return rel;
}

/* If an engine has any, close them.  Its targets point there, so it stops for good. */
void
lookahead_close_relations(Lookahead *engine)
{
	ResourceOwner caller = CurrentResourceOwner;
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &all_opened)
	{
		LookaheadOpened *opened = dlist_container(LookaheadOpened, link, iter.cur);

		if (opened->engine != engine)
			continue;
		lookahead_stop(engine);

		CurrentResourceOwner = opened->owner;
		relation_close(opened->rel, opened->lockmode);
		CurrentResourceOwner = caller;

		ResourceOwnerForget(opened->owner, PointerGetDatum(opened), &opened_desc);
		forget(PointerGetDatum(opened));
	}
}

static Lookahead *
find_user(Relation rel)
{
	dlist_iter	iter;

	dlist_foreach(iter, &all_opened)
	{
		LookaheadOpened *opened = dlist_container(LookaheadOpened, link, iter.cur);

		if (opened->rel == rel)
			return opened->engine;
	}
	return NULL;
}

/* A command needs a relation to itself. */
void
LookaheadLetGo(Relation rel)
{
	Lookahead  *engine;

	while ((engine = find_user(rel)) != NULL)
		lookahead_close_relations(engine);
}
