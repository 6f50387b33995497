/*-------------------------------------------------------------------------
 *
 * lookahead_heap.c
 *	  Fetching a table's row, and peeking at it.
 *
 * A peek uses no snapshot, sets no hint bit, prunes nothing and takes no predicate
 * lock.  What it finds only ever names further blocks.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/access/lookahead/lookahead_heap.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "lookahead_rows.h"
#include "storage/bufmgr.h"
#include "storage/smgr.h"

/* As in visibilitymap.c.  Were it wrong, we would only pin the wrong page first. */
#define BLOCKS_PER_MAP_PAGE ((BLCKSZ - MAXALIGN(SizeOfPageHeaderData)) * (BITS_PER_BYTE / BITS_PER_HEAPBLOCK))

typedef struct LookaheadPeek
{
	LookaheadTask task;
	LookaheadTable table;
	ItemPointerData tid;
	bool		named;
} LookaheadPeek;

/* Will an index-only scan read this page?  The map is not read to find out. */
static bool
needs_visit(Relation rel, BlockNumber blocknum)
{
	BlockNumber map_block = blocknum / BLOCKS_PER_MAP_PAGE;
	Buffer		buffer;
	bool		result;

	PeekSharedBuffer(rel->rd_locator, VISIBILITYMAP_FORKNUM, map_block, &buffer);
	if (!BufferIsValid(buffer))
		return map_block >= RelationGetSmgr(rel)->smgr_cached_nblocks[VISIBILITYMAP_FORKNUM];

	result = !VM_ALL_VISIBLE(rel, blocknum, &buffer);
	ReleaseBuffer(buffer);
	return result;
}

/*
 * A tuple of any other transaction may have columns that were added in it, and
 * then lost, so that it does not fit the table's descriptor.
 */
static bool
is_own_or_committed(HeapTupleHeader tuple)
{
	TransactionId xmin = HeapTupleHeaderGetRawXmin(tuple);

	return HeapTupleHeaderXminCommitted(tuple) ||
		(!HeapTupleHeaderXminInvalid(tuple) &&
		 (TransactionIdIsCurrentTransactionId(xmin) || TransactionIdDidCommit(xmin)));
}

static bool
is_known_to_be_gone(HeapTupleHeader tuple)
{
	return (tuple->t_infomask & HEAP_XMAX_COMMITTED) && !HEAP_XMAX_IS_LOCKED_ONLY(tuple->t_infomask);
}

/* Copy the version of a row that the statement is likeliest to see, or return NULL. */
static HeapTuple
copy_row(Page page, OffsetNumber offset)
{
	HeapTupleData found = {0};

	for (int steps = 0; steps < MaxHeapTuplesPerPage; steps++)
	{
		ItemId		item;
		HeapTupleHeader tuple;

		if (offset < FirstOffsetNumber || offset > PageGetMaxOffsetNumber(page))
			break;
		item = PageGetItemId(page, offset);
		if (ItemIdIsRedirected(item))
		{
			offset = ItemIdGetRedirect(item);
			continue;
		}
		if (!ItemIdIsNormal(item))
			break;

		tuple = (HeapTupleHeader) PageGetItem(page, item);
		if (!is_own_or_committed(tuple))
			break;
		found.t_data = is_known_to_be_gone(tuple) ? NULL : tuple;
		found.t_len = ItemIdGetLength(item);

		if (!HeapTupleHeaderIsHotUpdated(tuple))
			break;
		offset = ItemPointerGetOffsetNumber(&tuple->t_ctid);
	}
	return heap_copytuple(&found);
}

/*
 * Offer the row that begins at an offset, if any, and release the buffer's pin.
 * Returns false if that is beyond the last.
 */
bool
lookahead_offer_row(LookaheadFeed *feed, LookaheadTask *task, Relation rel, Buffer buffer, OffsetNumber offset)
{
	HeapTuple	tuple;
	bool		in_range;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	in_range = offset <= PageGetMaxOffsetNumber(BufferGetPage(buffer));
	tuple = copy_row(BufferGetPage(buffer), offset);
	UnlockReleaseBuffer(buffer);

	/* The statement may not see it after all. */
	task->claim.certain = false;
	if (tuple != NULL)
		lookahead_offer_tuple(feed, task, rel, tuple);
	return in_range;
}

static LookaheadStatus
run_peek(LookaheadTask *task)
{
	LookaheadPeek *peek = (LookaheadPeek *) task;
	Buffer		buffer;
	LookaheadStatus status = lookahead_pin(task, peek->table.rel, ItemPointerGetBlockNumber(&peek->tid),
										   &peek->named, &buffer);

	if (status == LOOKAHEAD_OK)
		lookahead_offer_row(peek->table.feed, task, peek->table.rel, buffer, ItemPointerGetOffsetNumber(&peek->tid));
	return status;
}

/* Have a row fetched, and fed on.  Only LOOKAHEAD_NO_ROOM calls for a retry. */
LookaheadStatus
lookahead_table_row(LookaheadTask *task, const LookaheadTable *table, ItemPointer tid)
{
	LookaheadPeek *peek;

	if (!ItemPointerIsValid(tid) || !BlockNumberIsValid(ItemPointerGetBlockNumber(tid)) ||
		(table->index_only && !needs_visit(table->rel, ItemPointerGetBlockNumber(tid))))
		return LOOKAHEAD_NOTHING;

	if (table->index_only || !lookahead_is_in_use(table->feed))
		return lookahead_name(task, table->rel, ItemPointerGetBlockNumber(tid));

	peek = lookahead_add_task(task, sizeof(LookaheadPeek), run_peek);
	peek->table = *table;
	peek->tid = *tid;
	return LOOKAHEAD_OK;
}
