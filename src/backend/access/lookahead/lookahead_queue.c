/*-------------------------------------------------------------------------
 *
 * lookahead_queue.c
 *	  The rows and pages that a GiST, SP-GiST or hash scan has yet to reach.
 *
 * These scans keep their own lists of what they have found and not yet visited, so
 * we only have to read those.  That calls no function of an operator class.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/access/lookahead/lookahead_queue.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/gist_private.h"
#include "access/hash.h"
#include "access/spgist_private.h"
#include "catalog/pg_am_d.h"
#include "common/hashfn.h"
#include "lib/binaryheap.h"
#include "lookahead_index.h"

/* The scan's queue is copied up to here, and again when this part has been taken. */
#define MAX_ITEMS PGAIO_MAX_SCAN_DEPTH
#define RENEW_DIVISOR 4

/* A row, or a page of the index. */
typedef struct LookaheadItem
{
	bool		is_row;
	ItemPointerData tid;
} LookaheadItem;

typedef struct LookaheadQueueSource
{
	LookaheadIndexSource base;
	int64		copied_at;		/* the position before the first item */
	int			wanted;
	int			nitems;
	LookaheadItem items[MAX_ITEMS];

	/*
	 * Hashes of items that have been named, since most are in the next copy
	 * too
	 */
	uint32		named[4 * MAX_ITEMS];
} LookaheadQueueSource;

/* Returns whether there is room for more. */
static bool
add_row(LookaheadQueueSource *queue, ItemPointer tid)
{
	LookaheadItem item = {true, *tid};

	if (queue->nitems < queue->wanted)
		queue->items[queue->nitems++] = item;
	return queue->nitems < queue->wanted;
}

static bool
add_page(LookaheadQueueSource *queue, BlockNumber blocknum)
{
	if (queue->nitems < queue->wanted && BlockNumberIsValid(blocknum))
	{
		queue->items[queue->nitems].is_row = false;
		ItemPointerSet(&queue->items[queue->nitems++].tid, blocknum, FirstOffsetNumber);
	}
	return queue->nitems < queue->wanted;
}

static int
compare_nodes(Datum a, Datum b, void *arg)
{
	pairingheap *heap = arg;

	return heap->ph_compare((pairingheap_node *) DatumGetPointer(a), (pairingheap_node *) DatumGetPointer(b),
							heap->ph_arg);
}

/* Add the first nodes of a heap in order, without changing it. */
static void
add_heap(LookaheadQueueSource *queue, pairingheap *heap,
		 bool (*add) (LookaheadQueueSource *, pairingheap_node *))
{
	binaryheap *candidates;

	if (pairingheap_is_empty(heap))
		return;

	/* If these fill up, the order is rough. */
	candidates = binaryheap_allocate(8 * MAX_ITEMS, compare_nodes, heap);
	binaryheap_add(candidates, PointerGetDatum(heap->ph_root));

	while (!binaryheap_empty(candidates))
	{
		pairingheap_node *node = (pairingheap_node *) DatumGetPointer(binaryheap_remove_first(candidates));

		if (!add(queue, node))
			break;
		for (node = node->first_child; node && binaryheap_size(candidates) < candidates->bh_space;
			 node = node->next_sibling)
			binaryheap_add(candidates, PointerGetDatum(node));
	}
	binaryheap_free(candidates);
}

static bool
add_gist_item(LookaheadQueueSource *queue, pairingheap_node *node)
{
	GISTSearchItem *item = pairingheap_container(GISTSearchItem, phNode, node);

	return GISTSearchItemIsHeap(*item) ? add_row(queue, &item->data.heap.heapPtr) : add_page(queue, item->blkno);
}

static void
copy_gist(LookaheadQueueSource *queue, GISTScanOpaque so)
{
	for (int i = so->curPageData; i < so->nPageData; i++)
		add_row(queue, &so->pageData[i].heapPtr);
	add_heap(queue, so->queue, add_gist_item);
}

static bool
add_spgist_item(LookaheadQueueSource *queue, pairingheap_node *node)
{
	SpGistSearchItem *item = pairingheap_container(SpGistSearchItem, phNode, node);

	return item->isLeaf ? add_row(queue, &item->heapPtr) : add_page(queue, ItemPointerGetBlockNumber(&item->heapPtr));
}

static void
copy_spgist(LookaheadQueueSource *queue, SpGistScanOpaque so)
{
	for (int i = so->iPtr; i < so->nPtrs; i++)
		add_row(queue, &so->heapPtrs[i]);
	add_heap(queue, so->scanQueue, add_spgist_item);
}

static void
copy_hash(LookaheadQueueSource *queue, HashScanPosData *pos, ScanDirection direction)
{
	int			step = ScanDirectionIsBackward(direction) ? -1 : 1;

	for (int i = pos->itemIndex + step; i >= pos->firstItem && i <= pos->lastItem; i += step)
		add_row(queue, &pos->items[i].heapTid);
	add_page(queue, step > 0 ? pos->nextPage : pos->prevPage);
}

static void
follow(LookaheadIndexSource *base, IndexScanDesc scan, ScanDirection direction, LookaheadScanEvent event)
{
	LookaheadQueueSource *queue = (LookaheadQueueSource *) base;
	LookaheadSource *source = &base->source;

	/* Pages count as rows only where there are no others. */
	source->current += event == LOOKAHEAD_TUPLE || scan->heapRelation == NULL;
	if (event == LOOKAHEAD_TUPLE && source->current - queue->copied_at <= queue->nitems / RENEW_DIVISOR)
		return;

	queue->copied_at = source->current;
	queue->wanted = Min(lookahead_rows_wanted(source), MAX_ITEMS);
	queue->nitems = 0;
	source->next = source->current + 1;
	source->engine->calls_to_skip = 0;

	if (scan->indexRelation->rd_rel->relam == GIST_AM_OID)
		copy_gist(queue, scan->opaque);
	else if (scan->indexRelation->rd_rel->relam == SPGIST_AM_OID)
		copy_spgist(queue, scan->opaque);
	else
		copy_hash(queue, &((HashScanOpaque) scan->opaque)->currPos, direction);
}

static bool
advance(LookaheadSource *source)
{
	LookaheadQueueSource *queue = (LookaheadQueueSource *) source;
	LookaheadIndexSource *base = &queue->base;

	for (; source->next - queue->copied_at <= queue->nitems; source->next++)
	{
		LookaheadItem *item = &queue->items[source->next - queue->copied_at - 1];
		uint32		hash = hash_bytes((unsigned char *) &item->tid, sizeof(item->tid)) + item->is_row;
		uint32	   *named = &queue->named[hash % lengthof(queue->named)];
		LookaheadTask *task = lookahead_next_row(source, true);

		if (*named == hash || (item->is_row && base->table.rel == NULL))
			continue;
		if ((item->is_row ? lookahead_table_row(task, &base->table, &item->tid) :
			 lookahead_name(task, base->index, ItemPointerGetBlockNumber(&item->tid))) == LOOKAHEAD_NO_ROOM)
			return false;

		*named = hash;
		return true;
	}
	return false;
}

static void
forget(LookaheadIndexSource *base)
{
	LookaheadQueueSource *queue = (LookaheadQueueSource *) base;

	queue->nitems = 0;
	queue->copied_at = base->source.current;
	memset(queue->named, 0, sizeof(queue->named));
}

LookaheadIndexSource *
lookahead_queue_source(Lookahead *engine)
{
	LookaheadIndexSource *base = lookahead_add_source(engine, sizeof(LookaheadQueueSource));

	base->source.advance = advance;
	base->follow = follow;
	base->forget = forget;
	return base;
}
