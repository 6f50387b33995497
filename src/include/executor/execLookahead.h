/*-------------------------------------------------------------------------
 *
 * execLookahead.h
 *	  Where the executor lets look-ahead run.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/include/executor/execLookahead.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef EXECLOOKAHEAD_H
#define EXECLOOKAHEAD_H

#include "access/lookahead.h"
#include "executor/execdesc.h"

/* lookahead_plan.c */
typedef void (*LookaheadExecuteFunc) (QueryDesc *queryDesc, CmdType operation, bool sendTuples,
									  uint64 numberTuples, ScanDirection direction, DestReceiver *dest);
extern void LookaheadExecutePlan(LookaheadExecuteFunc execute, QueryDesc *queryDesc, CmdType operation,
								 bool sendTuples, uint64 numberTuples, ScanDirection direction, DestReceiver *dest);
extern void LookaheadFinishPlan(EState *estate);

/* lookahead_early.c */
extern PGDLLIMPORT dlist_head LookaheadEarlyNodes;
extern void LookaheadReScan(PlanState *node);

/* nodeFunctionscan.c */
extern Tuplestorestate *ExecFunctionScanResult(FunctionScanState *node, int funcno, TupleDesc *tupdesc);

/* lookahead_write.c */
typedef enum LookaheadWriteKind
{
	LOOKAHEAD_INSERT,
	LOOKAHEAD_UPDATE,
	LOOKAHEAD_CHECK_CONFLICT,
} LookaheadWriteKind;

extern void LookaheadWriteIndex(EState *estate, ResultRelInfo *resultRelInfo, TupleTableSlot *slot,
								LookaheadWriteKind kind, int indexno);
extern void LookaheadCloseIndices(ResultRelInfo *resultRelInfo);
extern void LookaheadCopyRow(EState *estate, ResultRelInfo *resultRelInfo,
							 TupleTableSlot **slots, int nslots, int slotno);

/* lookahead_fkey.c */
typedef struct LookaheadTriggers LookaheadTriggers;
extern bool LookaheadFireTrigger(LookaheadTriggers **triggers, Relation rel, Oid tgoid, int64 fired);
extern bool LookaheadWantsTrigger(LookaheadTriggers *triggers);
extern void LookaheadQueuedTrigger(LookaheadTriggers *triggers, Oid tgoid, ItemPointer first, ItemPointer second);
extern void LookaheadRunTriggers(LookaheadTriggers *triggers);
extern void LookaheadEndTriggers(LookaheadTriggers *triggers);

#endif							/* EXECLOOKAHEAD_H */
