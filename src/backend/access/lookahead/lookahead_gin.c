/*-------------------------------------------------------------------------
 *
 * lookahead_gin.c
 *	  The pages that a GIN scan, or the flush of a pending list, has yet to reach.
 *
 * Both look up many keys in the entry tree, and we do that for all of them at once.
 * A scan then reads their posting trees, whose leaves we take from their parents.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/access/lookahead/lookahead_gin.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/gin_private.h"
#include "lookahead_index.h"

/* The search for one key's leaf in the entry tree. */
typedef struct LookaheadGinSearch
{
	LookaheadTask task;
	GinState   *state;
	OffsetNumber attnum;
	Datum		key;			/* not a copy */
	GinNullCategory category;
	BlockNumber blocknum;
	bool		named;
	int			steps;
	struct LookaheadGinSource *scan;	/* that wants its posting tree, if any */
} LookaheadGinSearch;

/* A page of a posting tree. */
typedef struct LookaheadPosting
{
	BlockNumber blocknum;
	BlockNumber from;			/* the table's blocks that it covers */
	BlockNumber to;
	int			tree;
	int			depth;
	bool		named;
} LookaheadPosting;

typedef struct LookaheadGinSource
{
	LookaheadIndexSource base;
	GinScanOpaque so;			/* once the scan has been seen */
	int			next_entry;
	int64		reached;

	/*
	 * For each posting tree, its pages to come, and how deep its leaves are
	 * or -1
	 */
	int			ntrees;
	List	  **pages;
	int		   *leaf_depths;
} LookaheadGinSource;

struct LookaheadGinFlush
{
	LookaheadSource source;
	bool		usable;
	uint64		seen_waits;
	RBTreeIterator ahead;
};

/* No GIN tree is this deep, but a stale link could lead in a circle. */
#define MAX_STEPS 16

static bool
can_compare(GinState *state)
{
	for (int i = 0; i < state->origTupdesc->natts; i++)
	{
		if (!lookahead_can_compare(state->compareFn[i].fn_oid, TupleDescAttr(state->origTupdesc, i)->atttypid))
			return false;
	}
	return true;
}

static LookaheadStatus
copy_page(LookaheadTask *task, Relation index, BlockNumber blocknum, bool data, bool *named, PGAlignedBlock *copy)
{
	LookaheadStatus status = lookahead_copy(task, index, blocknum, named, sizeof(GinPageOpaqueData), copy);

	if (status == LOOKAHEAD_OK &&
		(GinPageGetOpaque(copy->data)->flags & (GIN_DATA | GIN_DELETED | GIN_META | GIN_LIST)) != (data ? GIN_DATA : 0))
		return LOOKAHEAD_NOTHING;
	return status;
}

/* The first item that is not before the key, or NULL. */
static IndexTuple
search_page(LookaheadGinSearch *search, Page page, bool *equal)
{
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	OffsetNumber low = FirstOffsetNumber;

	/* On the right edge of the tree, the last downlink's key means nothing. */
	OffsetNumber high = !GinPageIsLeaf(page) && GinPageRightMost(page) ? last : last + 1;

	*equal = false;
	while (low < high)
	{
		OffsetNumber middle = low + (high - low) / 2;
		IndexTuple	tuple = (IndexTuple) PageGetItem(page, PageGetItemId(page, middle));
		GinNullCategory category;
		Datum		key = gintuple_get_key(search->state, tuple, &category);
		int			order = ginCompareAttEntries(search->state, search->attnum, search->key, search->category,
												 gintuple_get_attrnum(search->state, tuple), key, category);

		*equal |= order == 0;
		if (order > 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low <= last ? (IndexTuple) PageGetItem(page, PageGetItemId(page, low)) : NULL;
}

static List *
add_posting(LookaheadGinSource *gin, List *list, LookaheadPosting posting)
{
	MemoryContext caller = MemoryContextSwitchTo(gin->base.source.engine->context);

	list = lappend(list, memcpy(palloc(sizeof(posting)), &posting, sizeof(posting)));
	MemoryContextSwitchTo(caller);
	return list;
}

static LookaheadStatus
run_search(LookaheadTask *task)
{
	LookaheadGinSearch *search = (LookaheadGinSearch *) task;
	LookaheadGinSource *gin = search->scan;

	for (; search->steps < MAX_STEPS; search->steps++)
	{
		PGAlignedBlock copy;
		LookaheadStatus status = copy_page(task, search->state->index, search->blocknum, false, &search->named, &copy);
		IndexTuple	tuple;
		bool		equal;

		if (status != LOOKAHEAD_OK || (tuple = search_page(search, copy.data, &equal)) == NULL)
			return status;

		if (GinPageIsLeaf(copy.data))
		{
			if (gin != NULL && equal && GinIsPostingTree(tuple))
			{
				LookaheadPosting root = {GinGetPostingTree(tuple), 0, MaxBlockNumber, gin->ntrees};

				gin->leaf_depths[gin->ntrees] = -1;
				gin->pages[gin->ntrees++] = add_posting(gin, NIL, root);
			}
			break;
		}
		search->blocknum = GinGetDownlink(tuple);
		search->named = false;
	}
	return LOOKAHEAD_OK;
}

static LookaheadGinSearch *
begin_search(LookaheadTask *parent, GinState *state, OffsetNumber attnum, Datum key, GinNullCategory category)
{
	LookaheadGinSearch *search = lookahead_add_task(parent, sizeof(LookaheadGinSearch), run_search);

	search->state = state;
	search->attnum = attnum;
	search->key = key;
	search->category = category;
	search->blocknum = GIN_ROOT_BLKNO;
	return search;
}

/*
 * A scan starts its entries in turn, which are its first positions.  After that it
 * goes through all of their posting trees together, by the table's blocks.
 */
static int64
position_of_block(LookaheadGinSource *gin, BlockNumber blocknum)
{
	return gin->so->totalentries + (int64) blocknum;
}

static void
drop_first_page(LookaheadGinSource *gin, int tree)
{
	pfree(linitial(gin->pages[tree]));
	gin->pages[tree] = list_delete_first(gin->pages[tree]);
}

static void
replace_by_children(LookaheadGinSource *gin, LookaheadPosting *parent, Page page)
{
	LookaheadPosting child = {.to = parent->from,.tree = parent->tree,.depth = parent->depth + 1};
	int			count = Min(GinPageGetOpaque(page)->maxoff, GinDataPageMaxDataSize / sizeof(PostingItem));
	List	   *children = NIL;

	for (int i = 1; i <= count && child.depth < MAX_STEPS; i++)
	{
		PostingItem *item = GinDataPageGetPostingItem(page, i);

		child.blocknum = PostingItemGetBlockNumber(item);
		child.from = child.to;
		child.to = i < count ? GinItemPointerGetBlockNumber(&item->key) : parent->to;
		children = add_posting(gin, children, child);
	}

	drop_first_page(gin, child.tree);
	if (children != NIL)
	{
		children = list_concat(children, gin->pages[child.tree]);
		list_free(gin->pages[child.tree]);
		gin->pages[child.tree] = children;
	}
}

/* Deal with the first page of a tree, or return false. */
static bool
advance_tree(LookaheadGinSource *gin, LookaheadPosting *posting)
{
	LookaheadSource *source = &gin->base.source;
	LookaheadTask *task = lookahead_next_row(source, posting->from == 0);
	int			tree = posting->tree;
	LookaheadStatus status;
	PGAlignedBlock copy;

	task->claim.position = position_of_block(gin, posting->from);

	if (position_of_block(gin, posting->to) < source->current)
		status = LOOKAHEAD_NOTHING;
	else if (posting->depth == gin->leaf_depths[tree])
		status = lookahead_name(task, gin->base.index, posting->blocknum);
	else if ((status = copy_page(task, gin->base.index, posting->blocknum, true, &posting->named, &copy)) == LOOKAHEAD_OK)
	{
		if (!GinPageIsLeaf(copy.data))
		{
			replace_by_children(gin, posting, copy.data);
			return true;
		}
		gin->leaf_depths[tree] = posting->depth;
	}

	if (lookahead_is_held_up(status))
		return false;
	drop_first_page(gin, tree);
	return true;
}

static bool
advance(LookaheadSource *source)
{
	LookaheadGinSource *gin = (LookaheadGinSource *) source;
	LookaheadPosting *soonest = NULL;

	if (gin->so == NULL)
		return false;

	if (gin->next_entry < gin->so->totalentries)
	{
		GinScanEntry entry = gin->so->entries[gin->next_entry++];
		LookaheadTask *task = lookahead_next_row(source, true);

		task->claim.position = Max(gin->next_entry - 1, source->current);
		begin_search(task, &gin->so->ginstate, entry->attnum, entry->queryKey, entry->queryCategory)->scan = gin;
		return true;
	}

	/*
	 * A page that may be an inner one has to be seen before its tree can go
	 * on.
	 */
	for (int tree = 0; tree < gin->ntrees; tree++)
	{
		LookaheadPosting *first = gin->pages[tree] ? linitial(gin->pages[tree]) : NULL;

		if (first == NULL)
			continue;
		if (first->depth != gin->leaf_depths[tree])
		{
			if (advance_tree(gin, first))
				return true;
		}
		else if (soonest == NULL || first->from < soonest->from)
			soonest = first;
	}
	return soonest != NULL && advance_tree(gin, soonest);
}

/* The scan is about to start an entry, or else to go past a row. */
void
lookahead_gin_locate(LookaheadIndexSource *base, IndexScanDesc scan, int entry, ItemPointer past)
{
	LookaheadGinSource *gin = (LookaheadGinSource *) base;
	GinScanOpaque so = scan->opaque;

	if (gin->so == NULL)
	{
		MemoryContext context = base->source.engine->context;

		gin->so = so;
		gin->next_entry = can_compare(&so->ginstate) ? 0 : so->totalentries;
		gin->reached = 0;
		gin->pages = MemoryContextAlloc(context, so->totalentries * sizeof(List *));
		gin->leaf_depths = MemoryContextAlloc(context, so->totalentries * sizeof(int));
	}

	/* The leaves for one row are read only after the call for it. */
	base->source.current = gin->reached;
	base->source.next = base->source.current + 1;
	gin->reached = past ? position_of_block(gin, GinItemPointerGetBlockNumber(past)) : entry;
}

static void
forget(LookaheadIndexSource *base)
{
	LookaheadGinSource *gin = (LookaheadGinSource *) base;

	if (gin->so == NULL)
		return;

	while (gin->ntrees > 0)
		list_free_deep(gin->pages[--gin->ntrees]);
	pfree(gin->pages);
	pfree(gin->leaf_depths);
	gin->so = NULL;
}

LookaheadIndexSource *
lookahead_gin_source(Lookahead *engine)
{
	LookaheadIndexSource *base = lookahead_add_source(engine, sizeof(LookaheadGinSource));

	base->source.advance = advance;
	base->forget = forget;
	return base;
}

/*
 * The flush of a pending list has taken so many entries from "entries", and is
 * about to insert the last.  *flush starts as NULL, and is made in the current
 * memory context, which is all that it needs for cleaning up.
 */
void
LookaheadGinFlushEntry(LookaheadGinFlush **flush, GinState *state, RBTreeIterator *entries, int64 taken)
{
	LookaheadSource *source;

	if (!lookahead_begin_call(LOOKAHEAD_WRITE))
		return;
	if (*flush == NULL)
	{
		if (lookahead_waited_for(state->index, 0) == 0)
			return;
		*flush = lookahead_add_source(lookahead_create(CurrentMemoryContext), sizeof(LookaheadGinFlush));
		(*flush)->usable = lookahead_can_read(state->index) && can_compare(state);
	}
	if (!(*flush)->usable)
		return;

	source = &(*flush)->source;
	source->current = taken;
	if (source->next <= taken + 1)
		(*flush)->ahead = *entries;
	lookahead_wake(source, lookahead_waited_for(state->index, (*flush)->seen_waits));
	(*flush)->seen_waits = pgaio_waits.count;

	for (; lookahead_wants_row(source); source->next++)
	{
		GinEntryAccumulator *entry = (GinEntryAccumulator *) rbt_iterate(&(*flush)->ahead);

		if (entry == NULL)
			break;
		begin_search(lookahead_next_row(source, true), state, entry->attnum, entry->key, entry->category);
	}
	lookahead_run(source->engine);
}
