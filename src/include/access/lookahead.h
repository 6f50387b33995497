/*-------------------------------------------------------------------------
 *
 * lookahead.h
 *	  Where index scans, joins and writes let look-ahead run.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/include/access/lookahead.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef LOOKAHEAD_H
#define LOOKAHEAD_H

#include "access/genam.h"
#include "access/relscan.h"
#include "access/sdir.h"
#include "access/transam.h"
#include "storage/aio_waits.h"
#include "utils/rel.h"

/* The key words of io_lookahead */
#define LOOKAHEAD_INDEX (1 << 0)
#define LOOKAHEAD_JOIN	(1 << 1)
#define LOOKAHEAD_WRITE (1 << 2)

/* GUCs, and the flags that the first comes to */
extern PGDLLIMPORT char *io_lookahead;
extern PGDLLIMPORT bool debug_io_lookahead;
extern PGDLLIMPORT int io_lookahead_kinds;

/* While this is false, look-ahead costs only the test. */
#define LookaheadIsAlert() unlikely(pgaio_waits.alert > 0)

typedef enum LookaheadScanEvent
{
	LOOKAHEAD_TUPLE,			/* has been found */
	LOOKAHEAD_PAGE,				/* has been dealt with, and none is locked */
	LOOKAHEAD_END,
} LookaheadScanEvent;

/* Someone who wants to know what is read ahead, such as for EXPLAIN. */
struct PlanState;
typedef struct LookaheadObserver
{
	/* The node may be NULL.  Returns a label for the blocks, or -1. */
	int			(*read) (struct PlanState *node, int nblocks);
	void		(*unused) (int label, int nblocks);
} LookaheadObserver;

extern PGDLLIMPORT const LookaheadObserver *lookahead_observer;

/* What RelationGetIndexScan() allocates. */
typedef struct IndexScanWithLookahead
{
	IndexScanDescData scan;
	struct LookaheadScan *lookahead;
} IndexScanWithLookahead;

static inline IndexScanDesc
IndexScanAddLookahead(IndexScanDesc scan)
{
	IndexScanWithLookahead *longer = (IndexScanWithLookahead *) repalloc(scan, sizeof(*longer));

	longer->lookahead = NULL;
	return &longer->scan;
}

/* Only the built-in access methods are sure to call that function. */
static inline bool
IndexScanHasLookahead(IndexScanDesc scan)
{
	return scan->indexRelation->rd_rel->relam < FirstGenbkiObjectId &&
		unlikely(((IndexScanWithLookahead *) scan)->lookahead != NULL);
}

/* lookahead_settings.c */
extern const char *LookaheadObstacle(int kinds, Relation rel);

/* lookahead_scan.c */
extern void LookaheadIndexScan(IndexScanDesc scan, ScanDirection direction, LookaheadScanEvent event);
extern void LookaheadGinScan(IndexScanDesc scan, int entry, ItemPointer past);
extern void LookaheadBitmapPage(void);
extern void LookaheadIndexRescan(IndexScanDesc scan);
extern void LookaheadIndexEndScan(IndexScanDesc scan);

/* lookahead_partitions.c */
extern int	LookaheadPartitions(const Oid *partitions, const Bitmapset *live, int number);

/* lookahead_open.c */
extern void LookaheadLetGo(Relation rel);

/* lookahead_gin.c */
struct GinState;
struct RBTreeIterator;
typedef struct LookaheadGinFlush LookaheadGinFlush;
extern void LookaheadGinFlushEntry(LookaheadGinFlush **flush, struct GinState *state,
								   struct RBTreeIterator *entries, int64 taken);

#endif							/* LOOKAHEAD_H */
