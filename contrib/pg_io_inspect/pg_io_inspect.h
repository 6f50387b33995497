/*-------------------------------------------------------------------------
 *
 * pg_io_inspect.h
 *	  What the files of pg_io_inspect share.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * contrib/pg_io_inspect/pg_io_inspect.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef PG_IO_INSPECT_H
#define PG_IO_INSPECT_H

#include "nodes/execnodes.h"
#include "nodes/plannodes.h"

typedef enum InspectCounter
{
	INSPECT_READ,
	INSPECT_UNUSED,
	INSPECT_WAITS,
	INSPECT_WAIT_NS,
} InspectCounter;

#define NUM_INSPECT_COUNTERS (INSPECT_WAIT_NS + 1)

typedef struct InspectCounts
{
	uint64		values[NUM_INSPECT_COUNTERS];
} InspectCounts;

/* inspect_counts.c */
extern void inspect_counts_init(void);
extern void inspect_request_counts(void);
extern bool inspect_get_counts(PlannedStmt *statement, PlanState *node, InspectCounts *counts);

/* inspect_explain.c */
extern void inspect_explain_init(void);

/* inspect_status.c */
extern void inspect_status_init(void);

#endif							/* PG_IO_INSPECT_H */
