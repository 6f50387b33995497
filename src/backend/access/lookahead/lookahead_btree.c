/*-------------------------------------------------------------------------
 *
 * lookahead_btree.c
 *	  The rows and leaves that a B-tree scan has yet to reach.
 *
 * The rest of the scan's own leaf comes from its list of matches, and later leaves
 * from a walk.  We know where the scan is by the leaf that it is on.  If that is not
 * one that we expected, after a split, a restored mark or a change of direction, the
 * walk starts again from there.  In a parallel scan each process walks all leaves,
 * and passes over those that the others took.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/access/lookahead/lookahead_btree.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "lookahead_index.h"
#include "lookahead_walk.h"

/* We are never more leaves ahead than this. */
#define MAX_LEAVES_AHEAD (2 * PGAIO_MAX_SCAN_DEPTH)

/* A scan with arrays may read one leaf that we know to be of no use, but not two. */
#define MAX_STRAY_LEAVES 1

/* Which positions a leaf's rows have. */
typedef struct LookaheadSpan
{
	BlockNumber blocknum;
	int			rows;
	int64		first;
} LookaheadSpan;

typedef struct LookaheadBtreeSource
{
	LookaheadIndexSource base;
	LookaheadShape *shape;
	bool		prepared;

	ScanDirection direction;	/* none until the scan has been seen */
	LookaheadWalk *walk;		/* once there are leaves to come */
	bool		has_more;
	int			strays;

	LookaheadSpan scans;		/* the leaf that the scan is on */
	LookaheadSpan ours;			/* and the one that we are on */
	LookaheadLeaf leaf;			/* its rows, if the table is wanted */
	int			leaf_rows;		/* what the next should hold */
	int			leaf_blocks;	/* and how many reads those should take */
	uint64		fetched;		/* by the account, before ours */

	/* A ring of the leaves from after the scan's up to ours */
	LookaheadSpan spans[MAX_LEAVES_AHEAD];
	int			first_span;
	int			nspans;

	void	   *scans_rows;		/* as last copied from the scan */
} LookaheadBtreeSource;

static bool
has_more_leaves(BTScanOpaque so, ScanDirection direction)
{
	if (so->needPrimScan)
		return true;
	if (ScanDirectionIsBackward(direction))
		return so->currPos.moreLeft && so->currPos.prevPage != P_NONE;
	return so->currPos.moreRight && so->currPos.nextPage != P_NONE;
}

static int
rows_on_leaf(BTScanPos pos)
{
	return Max(pos->lastItem - pos->firstItem + 1, 0);
}

bool
lookahead_btree_has_more(IndexScanDesc scan, ScanDirection direction)
{
	BTScanOpaque so = scan->opaque;

	return BTScanPosIsValid(so->currPos) && (rows_on_leaf(&so->currPos) > 1 || has_more_leaves(so, direction));
}

/* Make a leaf the one whose rows are being named. */
static void
take_up(LookaheadBtreeSource *btree, const LookaheadLeaf *leaf, int rows)
{
	LookaheadSpan span = {leaf->blocknum, Max(rows, 1), btree->base.source.next};

	btree->ours = span;
	btree->leaf = *leaf;
	btree->leaf_rows = (btree->leaf_rows + btree->ours.rows + 1) / 2;

	btree->leaf_blocks = Min(btree->base.source.account.fetched - btree->fetched, btree->leaf_rows);
	btree->fetched = btree->base.source.account.fetched;

	if (leaf->ntids == 0)
		btree->base.source.next += btree->ours.rows;
}

/* Name rows up to the first on another page. */
static bool
advance_rows(LookaheadBtreeSource *btree)
{
	LookaheadSource *source = &btree->base.source;
	ItemPointer tids = btree->leaf.tids;
	int			row = source->next - btree->ours.first;
	BlockNumber blocknum = ItemPointerGetBlockNumber(&tids[row]);

	if (lookahead_leaf_row(lookahead_next_row(source, true), &btree->base.table, btree->base.index, &btree->leaf, row) == LOOKAHEAD_NO_ROOM)
		return false;

	do
		source->next++;
	while (!lookahead_is_in_use(btree->base.table.feed) &&
		   ++row < btree->ours.rows && ItemPointerGetBlockNumber(&tids[row]) == blocknum);
	return true;
}

static bool
advance_leaf(LookaheadBtreeSource *btree)
{
	LookaheadDetail detail = lookahead_detail_for(&btree->base.table);
	LookaheadLeaf leaf = {0};
	LookaheadStatus status;

	if (!btree->has_more || btree->nspans == MAX_LEAVES_AHEAD)
		return false;

	status = lookahead_walk_next(btree->walk, lookahead_next_row(&btree->base.source, true), detail, &leaf);
	btree->has_more = status != LOOKAHEAD_NOTHING;
	if (status != LOOKAHEAD_OK)
		return false;

	take_up(btree, &leaf, detail != LOOKAHEAD_BLOCK ? leaf.ntids : btree->leaf_rows);
	btree->spans[(btree->first_span + btree->nspans++) % MAX_LEAVES_AHEAD] = btree->ours;
	return true;
}

static bool
advance(LookaheadSource *source)
{
	LookaheadBtreeSource *btree = (LookaheadBtreeSource *) source;
	int64		end = btree->ours.first + btree->ours.rows;

	if (ScanDirectionIsNoMovement(btree->direction))
		return false;

	source->next = Max(source->next, btree->leaf.ntids > 0 ? btree->ours.first : end);

	/*
	 * Leaves get their part of the depth first, since the rest depends on
	 * them.
	 */
	if (btree->has_more && source->last >= end)
		lookahead_walk_prepare(btree->walk, lookahead_next_row(source, true),
							   1 + Min((source->last - end) / btree->leaf_rows,
									   source->engine->fetcher.depth / (btree->leaf_blocks + 1)));

	return source->next < end ? advance_rows(btree) : advance_leaf(btree);
}

static void
begin_walk(LookaheadBtreeSource *btree, IndexScanDesc scan)
{
	MemoryContext caller = MemoryContextSwitchTo(btree->base.source.engine->context);
	LookaheadKeys *keys;

	if (!btree->prepared)
		btree->shape = lookahead_prepare_keys(scan->indexRelation, scan->keyData, scan->numberOfKeys);
	btree->prepared = true;

	if (btree->shape != NULL && (keys = lookahead_bind_keys(btree->shape, scan->keyData)) != NULL)
		btree->walk = lookahead_walk_begin(scan->indexRelation, keys, btree->direction);
	MemoryContextSwitchTo(caller);
}

/* The scan is on a leaf that we have not looked at, so go by what it found there. */
static void
take_up_scans_leaf(LookaheadBtreeSource *btree, BTScanOpaque so)
{
	BTScanPos	pos = &so->currPos;
	LookaheadDetail detail = lookahead_detail_for(&btree->base.table);
	ItemPointerData tids[MaxTIDsPerBTreePage];
	IndexTuple	tuples[MaxTIDsPerBTreePage];
	LookaheadLeaf leaf = {pos->currPage, detail != LOOKAHEAD_BLOCK ? rows_on_leaf(pos) : 0, tids};

	if (detail == LOOKAHEAD_TUPLES)
		leaf.tuples = tuples;
	for (int i = 0; i < leaf.ntids; i++)
	{
		BTScanPosItem *item = &pos->items[ScanDirectionIsBackward(btree->direction) ? pos->lastItem - i : pos->firstItem + i];

		tids[i] = item->heapTid;
		if (leaf.tuples != NULL)
			tuples[i] = (IndexTuple) (so->currTuples + item->tupleOffset);
	}
	if (btree->scans_rows != NULL)
		pfree(btree->scans_rows);
	btree->scans_rows = lookahead_keep_rows(&leaf, btree->base.source.engine->context);

	btree->base.source.next = btree->base.source.current + 1;
	btree->nspans = 0;
	take_up(btree, &leaf, rows_on_leaf(pos));
	btree->scans = btree->ours;
}

static bool
pass_spans(LookaheadBtreeSource *btree, BlockNumber blocknum)
{
	for (int i = 0; i < btree->nspans; i++)
	{
		LookaheadSpan *span = &btree->spans[(btree->first_span + i) % MAX_LEAVES_AHEAD];

		if (span->blocknum == blocknum)
		{
			btree->scans = *span;
			btree->first_span = (btree->first_span + i + 1) % MAX_LEAVES_AHEAD;
			btree->nspans -= i + 1;
			return true;
		}
	}
	return false;
}

/* Returns whether we had to start again. */
static bool
enter_leaf(LookaheadBtreeSource *btree, IndexScanDesc scan, ScanDirection direction)
{
	BTScanOpaque so = scan->opaque;
	BlockNumber blocknum = so->currPos.currPage;

	if (direction == btree->direction)
	{
		int			strays = btree->strays;

		btree->strays = 0;
		if (pass_spans(btree, blocknum))
			return false;
		if (btree->walk != NULL && lookahead_walk_pass(btree->walk, blocknum))
		{
			take_up_scans_leaf(btree, so);
			return false;
		}
		if (rows_on_leaf(&so->currPos) == 0 && strays < MAX_STRAY_LEAVES)
		{
			LookaheadSpan span = {blocknum, 1, btree->base.source.current};

			btree->strays = strays + 1;
			btree->scans = span;
			return false;
		}
	}

	btree->direction = direction;
	btree->leaf_rows = Max(btree->leaf_rows, rows_on_leaf(&so->currPos));
	take_up_scans_leaf(btree, so);
	btree->leaf_blocks = btree->base.table.rel != NULL ? btree->leaf_rows : 1;

	if (btree->walk == NULL && has_more_leaves(so, direction))
		begin_walk(btree, scan);
	btree->has_more = btree->walk != NULL && has_more_leaves(so, direction);
	if (btree->has_more)
		lookahead_walk_resume(btree->walk, blocknum, direction);
	return true;
}

static void
follow(LookaheadIndexSource *base, IndexScanDesc scan, ScanDirection direction, LookaheadScanEvent event)
{
	LookaheadBtreeSource *btree = (LookaheadBtreeSource *) base;
	LookaheadSource *source = &base->source;
	BTScanPos	pos = &((BTScanOpaque) scan->opaque)->currPos;
	bool		restarted = false;
	int			row;

	if (!BTScanPosIsValid(*pos))
		return;
	if (pos->currPage != btree->scans.blocknum || direction != btree->direction)
		restarted = enter_leaf(btree, scan, direction);

	row = ScanDirectionIsBackward(direction) ? pos->lastItem - pos->itemIndex : pos->itemIndex - pos->firstItem;
	if (event == LOOKAHEAD_PAGE || row >= btree->scans.rows)
		row = btree->scans.rows - 1;
	source->current = btree->scans.first + Max(row, 0);
	source->next = Max(source->next, source->current + 1);

	/*
	 * After a turn, or a jump, what was taken before says little of what will
	 * be.
	 */
	if (restarted)
		lookahead_start_over(source);
}

static void
forget(LookaheadIndexSource *base)
{
	LookaheadBtreeSource *btree = (LookaheadBtreeSource *) base;

	if (btree->walk != NULL)
		lookahead_walk_end(btree->walk);
	btree->walk = NULL;
	btree->direction = NoMovementScanDirection;
}

LookaheadIndexSource *
lookahead_btree_source(Lookahead *engine)
{
	LookaheadIndexSource *base = lookahead_add_source(engine, sizeof(LookaheadBtreeSource));

	base->source.advance = advance;
	base->follow = follow;
	base->forget = forget;
	return base;
}
