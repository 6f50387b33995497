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

#include "lookahead_engine.h"
#include "lookahead_keys.h"
#include "nodes/execnodes.h"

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

	struct LookaheadFilter *filter;
	TupleTableSlot *slot;		/* for rows from a table's pages */
	ExprContext *econtext;
} LookaheadFeed;

/* A table that row identifiers point into. */
typedef struct LookaheadTable
{
	Relation	rel;			/* or NULL if the rows are not wanted */
	bool		index_only;		/* all-visible pages are not */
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
	LOOKAHEAD_SEARCH,			/* a B-tree, with the arguments as its keys */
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
	LookaheadShape *shape;
	struct LookaheadFilter *filter;
} LookaheadTarget;

extern LookaheadFeed *lookahead_make_feed(Lookahead *engine, void *arg);
extern void lookahead_filter_feed(LookaheadFeed *feed, List *conditions);
extern LookaheadTarget *lookahead_make_target(Lookahead *engine, LookaheadTargetKind kind,
											  const void *owner, int nkeys);
extern void lookahead_search_column(LookaheadTarget *target, int keyno, Oid type, Expr *expr);
extern void lookahead_add_target(LookaheadFeed *feed, LookaheadTarget *target);
extern void lookahead_retire_target(LookaheadFeed *feed, const void *owner);
extern bool lookahead_revive_target(LookaheadFeed *feed, const void *owner);
extern void lookahead_add_feed_source(LookaheadFeed *feed, LookaheadSource *source);
extern void lookahead_wake_feed(LookaheadFeed *feed, int64 waited_ns);

extern void lookahead_begin_target(LookaheadFeed *feed, LookaheadTarget *target, LookaheadTask *task);
extern void lookahead_offer(LookaheadFeed *feed, LookaheadTask *task, TupleTableSlot *slot);
extern void lookahead_offer_tuple(LookaheadFeed *feed, LookaheadTask *task, Relation rel, HeapTuple tuple);

/* lookahead_heap.c */
extern bool lookahead_offer_row(LookaheadFeed *feed, LookaheadTask *task, Relation rel,
								Buffer buffer, OffsetNumber offset);
extern LookaheadStatus lookahead_table_row(LookaheadTask *task, const LookaheadTable *table, ItemPointer tid);

static inline bool
lookahead_is_in_use(const LookaheadFeed *feed)
{
	return feed != NULL && feed->targets != NIL;
}

#endif							/* LOOKAHEAD_ROWS_H */
