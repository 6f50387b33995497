/*-------------------------------------------------------------------------
 *
 * lookahead_index.h
 *	  The rows and pages that an index scan has yet to reach.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/backend/access/lookahead/lookahead_index.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef LOOKAHEAD_INDEX_H
#define LOOKAHEAD_INDEX_H

#include "lookahead_rows.h"

/* Each kind of index has a struct that begins with this. */
typedef struct LookaheadIndexSource
{
	LookaheadSource source;
	Relation	index;
	LookaheadTable table;

	/* Take note of where the scan is.  GIN has a call of its own. */
	void		(*follow) (struct LookaheadIndexSource *source, IndexScanDesc scan,
						   ScanDirection direction, LookaheadScanEvent event);

	/* Drop what was known of it, after lookahead_reset(). */
	void		(*forget) (struct LookaheadIndexSource *source);
} LookaheadIndexSource;

/* lookahead_btree.c */
extern bool lookahead_btree_has_more(IndexScanDesc scan, ScanDirection direction);
extern LookaheadIndexSource *lookahead_btree_source(Lookahead *engine);

/* lookahead_queue.c */
extern LookaheadIndexSource *lookahead_queue_source(Lookahead *engine);

/* lookahead_gin.c */
extern LookaheadIndexSource *lookahead_gin_source(Lookahead *engine);
extern void lookahead_gin_locate(LookaheadIndexSource *source, IndexScanDesc scan, int entry, ItemPointer past);

#endif							/* LOOKAHEAD_INDEX_H */
