/*-------------------------------------------------------------------------
 *
 * lookahead_join.h
 *	  Foreseeing a plan's index scans.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/backend/access/lookahead/lookahead_join.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef LOOKAHEAD_JOIN_H
#define LOOKAHEAD_JOIN_H

#include "lookahead_plan.h"

/* An expression over the rows of a feed, or if that is NULL, a constant one. */
typedef struct LookaheadValue
{
	Expr	   *expr;			/* NULL if it cannot be foreseen */
	LookaheadFeed *feed;
} LookaheadValue;

static inline LookaheadValue
lookahead_value(Expr *expr, LookaheadFeed *feed)
{
	LookaheadValue value = {expr, feed};

	return value;
}

/* Is a node what a nested loop runs again for each of its outer rows? */
static inline bool
lookahead_is_inner_side(const LookaheadNode *node)
{
	return node->parent != NULL && IsA(node->parent->state, NestLoopState) &&
		node->state == innerPlanState(node->parent->state);
}

/* lookahead_list.c */
extern bool lookahead_has_list(LookaheadNode *node);
extern void lookahead_add_list_source(LookaheadFeed *feed);

/* lookahead_bitmap.c */
extern void lookahead_add_bitmap_source(LookaheadFeed *feed);

/* lookahead_groups.c */
extern bool lookahead_has_groups(LookaheadNode *node);
extern void lookahead_add_group_source(LookaheadFeed *feed);

/* lookahead_resolve.c */
extern LookaheadValue lookahead_resolve(LookaheadNode *node, Expr *expr, bool early);
extern LookaheadValue lookahead_resolve_key(LookaheadNode *node, Expr *key);
extern LookaheadValue lookahead_resolve_output(LookaheadNode *node, AttrNumber attno, bool early);
extern LookaheadValue lookahead_substitute(Expr *expr, const LookaheadValue *columns, int ncolumns);
extern List *lookahead_partition_conditions(Relation rel, const LookaheadValue *columns, LookaheadFeed *feed);
extern bool lookahead_peeks_well(LookaheadNode *node);

/* lookahead_table.c */
extern LookaheadFeed *lookahead_table_rows(LookaheadNode *node);
extern LookaheadFeed *lookahead_written_rows(LookaheadNode *node);

/* lookahead_join.c */
extern void lookahead_scan_waited(LookaheadNode *node, bool first, int64 waited_ns);
extern void lookahead_scan_took(LookaheadNode *node, int64 rows, bool were_all);

/* lookahead_toast.c */
extern void lookahead_toast_waited(IndexScanDesc scan, int64 waited_ns);

#endif							/* LOOKAHEAD_JOIN_H */
