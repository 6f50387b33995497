/*-------------------------------------------------------------------------
 *
 * lookahead_engine.h
 *	  Running ahead of a statement, in the pauses between its steps.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/backend/access/lookahead/lookahead_engine.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef LOOKAHEAD_ENGINE_H
#define LOOKAHEAD_ENGINE_H

#include "lookahead_fetch.h"
#include "lookahead_settings.h"
#include "storage/bufpage.h"

typedef struct LookaheadSource LookaheadSource;
typedef struct LookaheadTask LookaheadTask;

/* How many more rows will be asked for? */
typedef struct LookaheadDemand
{
	bool		all;
	bool		open_ended;		/* there may be more than "left" */
	int64		delivered;		/* so far, by whatever has the limit */
	int64		left;			/* to deliver, with the one being worked on */
	int64		sure;			/* of our own rows, likewise, come what may */
} LookaheadDemand;

#define LOOKAHEAD_DEMAND_ALL ((LookaheadDemand) {.all = true, .sure = PG_INT64_MAX})
#define LOOKAHEAD_DEMAND_UNKNOWN ((LookaheadDemand) {.open_ended = true, .left = 1})

typedef LookaheadDemand (*LookaheadDemandFunc) (void *arg);

/* A chain of reads for one row, each of which depends on the one before. */
struct LookaheadTask
{
	/* Go as far as is possible now.  The task is over unless it is held up. */
	LookaheadStatus (*run) (LookaheadTask *task);

	/* Optionally, free whatever it points to. */
	void		(*end) (LookaheadTask *task);

	LookaheadSource *source;
	LookaheadClaim claim;
	dlist_node	node;			/* in "ready", or waiting for a read */
	dlist_node	member;			/* in "tasks" */
	bool		is_ready;
	bool		is_guess;		/* as it was made */
};

/* Rows that the statement will take one by one, numbered by their positions. */
struct LookaheadSource
{
	/* Optionally, bring "current" up to date. */
	void		(*locate) (LookaheadSource *source);

	/*
	 * Optionally, deal with the row at "next", or return false.  Otherwise
	 * the owner does that while lookahead_wants_row().
	 */
	bool		(*advance) (LookaheadSource *source);

	/* Without this, all rows are wanted. */
	LookaheadDemandFunc demand;
	void	   *demand_arg;

	int64		current;		/* the row that the statement is at */
	int64		next;
	int64		last;			/* that is worth looking at now */

	/* The rest is the engine's. */
	struct Lookahead *engine;
	dlist_node	node;
	bool		awake;
	bool		resting;		/* it has gone as far as it may */
	LookaheadAccount account;
	int64		first;			/* since the last reset */
	int64		delivered;		/* by then, or -1 */
	dlist_head	tasks;
	dlist_head	ready;
	int			ntasks;
	int			nguesses;
	int			nready;
	LookaheadTask self;			/* for what "advance" fetches */
};

typedef struct Lookahead
{
	MemoryContext context;
	MemoryContext scratch;		/* current while a source or task runs */
	MemoryContext planning;		/* for its user, while setting up targets */
	dlist_head	awake;
	dlist_head	asleep;
	bool		stopped;
	bool		ahead;
	int			idle_calls;
	int			calls_to_skip;
	LookaheadFetcher fetcher;
} Lookahead;

extern Lookahead *lookahead_create(MemoryContext parent);
extern void lookahead_run(Lookahead *engine);
extern void lookahead_stop(Lookahead *engine);

extern void *lookahead_add_source(Lookahead *engine, Size size);
extern void lookahead_wake(LookaheadSource *source, int64 waited_ns);
extern void lookahead_start_over(LookaheadSource *source);
extern bool lookahead_move_to(LookaheadSource *source, int64 position);
extern void lookahead_reset(LookaheadSource *source);
extern int64 lookahead_rows_wanted(LookaheadSource *source);
extern bool lookahead_wants_row(LookaheadSource *source);
extern LookaheadTask *lookahead_next_row(LookaheadSource *source, bool certain);

extern void *lookahead_add_task(LookaheadTask *parent, Size size, LookaheadStatus (*run) (LookaheadTask *));
extern LookaheadStatus lookahead_name(LookaheadTask *task, Relation rel, BlockNumber blocknum);
extern LookaheadStatus lookahead_pin(LookaheadTask *task, Relation rel, BlockNumber blocknum,
									 bool *named, Buffer *buffer);
extern LookaheadStatus lookahead_copy(LookaheadTask *task, Relation rel, BlockNumber blocknum,
									  bool *named, Size special_size, PGAlignedBlock *copy);

static inline bool
lookahead_is_held_up(LookaheadStatus status)
{
	return status == LOOKAHEAD_WAITING || status == LOOKAHEAD_NO_ROOM;
}

#endif							/* LOOKAHEAD_ENGINE_H */
