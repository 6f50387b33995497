/*-------------------------------------------------------------------------
 *
 * lookahead_rows.h
 *	  What follows from a row that is to come.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/backend/access/lookahead/lookahead_rows.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef LOOKAHEAD_ROWS_H
#define LOOKAHEAD_ROWS_H

#include "lookahead_walk.h"
#include "nodes/execnodes.h"

/* A search stops here.  One with more is long enough to look ahead by itself. */
#define LOOKAHEAD_SEARCH_ROWS 256
#define LOOKAHEAD_SEARCH_LEAVES 4

/* Rows of one kind, before the statement gets to them. */
typedef struct LookaheadFeed
{
	Lookahead  *engine;
	List	   *targets;
	List	   *retired;

	/* Optionally, give it a source when it first has a use. */
	void		(*arm) (struct LookaheadFeed *feed);
	void	   *arg;			/* in a plan, its LookaheadNode */

	/* Where its rows come from */
	List	   *sources;
	List	   *upstream;		/* feeds with a target that finds them */

	double		expected;		/* rows in all, or 0 if there is no telling */
	double		offered;		/* so far */

	struct LookaheadFilter *filter;
	TupleTableSlot *slot;		/* for rows from a table's or an index's pages */
	ExprContext *econtext;
} LookaheadFeed;

/* A table that row identifiers point into. */
typedef struct LookaheadTable
{
	Relation	rel;			/* or NULL if the rows are not wanted */
	bool		index_only;		/* all-visible pages are not, and the index
								 * has the rows */
	LookaheadFeed *feed;		/* optionally, where the rows go on to */
} LookaheadTable;

/* The value that an expression had when the statement last evaluated it. */
typedef struct LookaheadMemo
{
	Expr	   *expr;
	NullableDatum datum;
} LookaheadMemo;

/* One key of a search: from the row, remembered, or else as the ScanKey has it. */
typedef struct LookaheadArgument
{
	Expr	   *expr;
	ExprState  *state;
	LookaheadMemo *memo;
} LookaheadArgument;

typedef enum LookaheadTargetKind
{
	LOOKAHEAD_SEARCH,			/* an index, with the arguments as its keys */
	LOOKAHEAD_TOAST,			/* likewise, but the argument points there */
	LOOKAHEAD_ROW_ID,			/* the argument is a ctid */
} LookaheadTargetKind;

/* Something that the statement will read for each row of a feed. */
typedef struct LookaheadTarget
{
	LookaheadTargetKind kind;
	const void *owner;			/* by which to find it again */
	PlanState  *reader;			/* if known */
	List	   *conditions;		/* that the row has to meet */

	int			nkeys;
	ScanKey		keys;
	LookaheadArgument *arguments;

	Relation	index;
	ScanDirection direction;
	int64		max_rows;
	LookaheadTable table;

	/* Set by lookahead_add_target() */
	LookaheadShape *shape;		/* for a B-tree */
	FmgrInfo   *hash;			/* or for a hash index */
	struct LookaheadFilter *filter;
} LookaheadTarget;

extern LookaheadFeed *lookahead_make_feed(Lookahead *engine, void *arg);
extern void lookahead_filter_feed(LookaheadFeed *feed, List *conditions);
extern TupleTableSlot *lookahead_make_slot(Lookahead *engine, TupleDesc desc, const TupleTableSlotOps *ops);
extern bool lookahead_can_search(Relation index);
extern LookaheadTarget *lookahead_make_target(Lookahead *engine, LookaheadTargetKind kind,
											  const void *owner, int nkeys);
extern void lookahead_search_column(LookaheadTarget *target, int keyno, Oid type, Expr *expr);
extern void lookahead_add_target(LookaheadFeed *feed, LookaheadTarget *target);
extern void lookahead_retire_target(LookaheadFeed *feed, const void *owner);
extern LookaheadTarget *lookahead_revive_target(LookaheadFeed *feed, const void *owner);
extern void lookahead_add_feed_source(LookaheadFeed *feed, LookaheadSource *source);
extern void lookahead_wake_feed(LookaheadFeed *feed, int64 waited_ns);

extern void lookahead_begin_target(LookaheadFeed *feed, LookaheadTarget *target, LookaheadTask *task);
extern void lookahead_offer(LookaheadFeed *feed, LookaheadTask *task, TupleTableSlot *slot);
extern void lookahead_offer_tuple(LookaheadFeed *feed, LookaheadTask *task, Relation rel, HeapTuple tuple);
extern LookaheadStatus lookahead_leaf_row(LookaheadTask *task, const LookaheadTable *table, Relation index,
										  const LookaheadLeaf *leaf, int row);

/* lookahead_hash.c */
extern FmgrInfo *lookahead_prepare_hash(Relation index, ScanKey key);
extern void lookahead_search_hash(LookaheadTarget *target, LookaheadTask *parent);

/* lookahead_heap.c */
extern bool lookahead_offer_row(LookaheadFeed *feed, LookaheadTask *task, Relation rel,
								Buffer buffer, OffsetNumber offset);
extern LookaheadStatus lookahead_table_row(LookaheadTask *task, const LookaheadTable *table, ItemPointer tid);

static inline bool
lookahead_is_in_use(const LookaheadFeed *feed)
{
	return feed != NULL && feed->targets != NIL;
}

static inline LookaheadDetail
lookahead_detail_for(const LookaheadTable *table)
{
	if (table->rel == NULL)
		return LOOKAHEAD_BLOCK;
	return table->index_only && lookahead_is_in_use(table->feed) ? LOOKAHEAD_TUPLES : LOOKAHEAD_TIDS;
}

#endif							/* LOOKAHEAD_ROWS_H */
