/*-------------------------------------------------------------------------
 *
 * lookahead_walk.h
 *	  Finding the leaves of a B-tree search, and their rows.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/backend/access/lookahead/lookahead_walk.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef LOOKAHEAD_WALK_H
#define LOOKAHEAD_WALK_H

#include "lookahead_engine.h"
#include "lookahead_keys.h"

typedef struct LookaheadWalk LookaheadWalk;

/* What is wanted of a leaf. */
typedef enum LookaheadDetail
{
	LOOKAHEAD_BLOCK,
	LOOKAHEAD_TIDS,
	LOOKAHEAD_TUPLES,
} LookaheadDetail;

/* Its matching rows are in the order of the scan.  They are the walk's, until the next. */
typedef struct LookaheadLeaf
{
	BlockNumber blocknum;
	int			ntids;
	ItemPointer tids;
	IndexTuple *tuples;			/* one for each, or NULL */
} LookaheadLeaf;

extern void *lookahead_keep_rows(LookaheadLeaf *leaf, MemoryContext context);
extern LookaheadWalk *lookahead_walk_begin(Relation index, LookaheadKeys *keys, ScanDirection direction);
extern void lookahead_walk_resume(LookaheadWalk *walk, BlockNumber leaf, ScanDirection direction);
extern bool lookahead_walk_pass(LookaheadWalk *walk, BlockNumber leaf);
extern void lookahead_walk_prepare(LookaheadWalk *walk, LookaheadTask *task, int leaves);
extern LookaheadStatus lookahead_walk_next(LookaheadWalk *walk, LookaheadTask *task,
										   LookaheadDetail detail, LookaheadLeaf *leaf);
extern void lookahead_walk_end(LookaheadWalk *walk);

#endif							/* LOOKAHEAD_WALK_H */
