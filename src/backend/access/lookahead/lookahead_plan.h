/*-------------------------------------------------------------------------
 *
 * lookahead_plan.h
 *	  What look-ahead knows of a running plan.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/backend/access/lookahead/lookahead_plan.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef LOOKAHEAD_PLAN_H
#define LOOKAHEAD_PLAN_H

#include "executor/execLookahead.h"
#include "lookahead_rows.h"

typedef struct LookaheadPlan LookaheadPlan;

/* What we keep beside a PlanState. */
typedef struct LookaheadNode
{
	LookaheadPlan *plan;
	PlanState  *state;
	struct LookaheadNode *parent;
	SubPlan    *subplan;		/* if it is the top of one */

	/*
	 * The top of a CTE and its scan point to each other, if there is just
	 * one.
	 */
	struct LookaheadNode *cte;
	struct LookaheadNode *cte_scan;

	char		volatility;		/* of all below, once known */
	int			queued;			/* rows that have been taken from it early */
	bool		only_sure;		/* what is evaluated for those could fail */

	/* Feeds, as far as they have been asked for */
	LookaheadFeed *table_rows;	/* that it scans */
	LookaheadFeed *output;		/* taken early */
	LookaheadFeed *written;		/* table rows, by the ctids in another's
								 * output */
	LookaheadFeed *upstream;	/* that its index's keys come from */
	LookaheadTarget *target;	/* by which that foresees its scans */

	LookaheadSource *children;	/* of an Append */
} LookaheadNode;

/* What we keep beside an EState. */
struct LookaheadPlan
{
	EState	   *estate;
	dlist_node	link;
	MemoryContextCallback callback;
	Lookahead  *engine;			/* see lookahead_engine_of() */

	/* In depth-first order, once it has been seen running */
	List	   *nodes;
	LookaheadNode **by_id;
	int			nids;
	int			last_found;
	char		volatility;

	List	   *memos;
	List	   *toast_columns;	/* lookahead_toast.c's */
	List	   *writes;			/* lookahead_write.c's */
};

/* lookahead_plan.c */
extern dlist_head lookahead_plans;	/* of open statements, the last used first */

extern LookaheadPlan *lookahead_plan_of(EState *estate);
extern LookaheadPlan *lookahead_running_plan(EState *estate);
extern Lookahead *lookahead_engine_of(LookaheadPlan *plan);
extern void lookahead_run_plan(LookaheadPlan *plan);
extern LookaheadDemand lookahead_demand_of_plan(LookaheadPlan *plan);
extern LookaheadNode *lookahead_node_of(LookaheadPlan *plan, PlanState *state);
extern LookaheadNode *lookahead_node_of_scan(IndexScanDesc scan);
extern LookaheadNode *lookahead_table_scan(LookaheadNode *node);
extern Relation lookahead_table_of(LookaheadNode *node);

/* lookahead_demand.c */
extern LookaheadDemand lookahead_demand_below(LookaheadNode *node, LookaheadNode *top);
extern LookaheadDemand lookahead_demand_of_node(void *node);
extern double lookahead_rows_expected(LookaheadNode *node);

/* lookahead_purity.c */
extern bool lookahead_is_harmless(Node *node, bool in_partition_constraint);
extern bool lookahead_is_pure(LookaheadNode *node);
extern bool lookahead_is_pure_expression(LookaheadPlan *plan, Expr *expr);

/* lookahead_early.c */
extern int64 lookahead_early_rows(LookaheadNode *node);
extern bool lookahead_may_take_early(LookaheadNode *node);
extern LookaheadFeed *lookahead_output_of(LookaheadNode *node);
extern TupleTableSlot *lookahead_current_output(LookaheadNode *node);
extern void lookahead_raise_put_off(EState *estate);

#endif							/* LOOKAHEAD_PLAN_H */
