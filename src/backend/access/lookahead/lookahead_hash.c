/*-------------------------------------------------------------------------
 *
 * lookahead_hash.c
 *	  Finding the bucket of a search in a hash index, and its rows.
 *
 * We go by the copy of the metapage that the statement itself keeps.  If a bucket has
 * been split since, the guess is the same as its own first one.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/access/lookahead/lookahead_hash.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/hash.h"
#include "lookahead_rows.h"
#include "utils/lsyscache.h"

typedef struct LookaheadHashSearch
{
	LookaheadTask task;
	LookaheadTarget *target;
	uint32		hash;
	BlockNumber blocknum;
	bool		named;
	OffsetNumber next;			/* on that page, if it has been begun */
	int			rows_left;
	int			pages_left;
} LookaheadHashSearch;

/* Returns NULL if we may not call the key's function. */
FmgrInfo *
lookahead_prepare_hash(Relation index, ScanKey key)
{
	Oid			type = OidIsValid(key->sk_subtype) ? key->sk_subtype : index->rd_opcintype[0];
	Oid			function = get_opfamily_proc(index->rd_opfamily[0], type, type, HASHSTANDARD_PROC);
	FmgrInfo   *info;

	if (!lookahead_can_hash(function, type))
		return NULL;

	info = palloc_object(FmgrInfo);
	fmgr_info(function, info);
	return info;
}

static LookaheadStatus
name_rows(LookaheadHashSearch *search, Page page)
{
	search->next = Max(search->next, _hash_binsearch(page, search->hash));

	for (; search->next <= PageGetMaxOffsetNumber(page) && search->rows_left > 0; search->next++)
	{
		ItemId		item = PageGetItemId(page, search->next);
		IndexTuple	tuple = (IndexTuple) PageGetItem(page, item);

		if (_hash_get_indextuple_hashkey(tuple) != search->hash)
			break;
		if (!ItemIdIsDead(item) &&
			lookahead_table_row(&search->task, &search->target->table, &tuple->t_tid) == LOOKAHEAD_NO_ROOM)
			return LOOKAHEAD_NO_ROOM;
		search->rows_left--;
	}
	return LOOKAHEAD_OK;
}

static LookaheadStatus
run_hash_search(LookaheadTask *task)
{
	LookaheadHashSearch *search = (LookaheadHashSearch *) task;
	Relation	index = search->target->index;

	if (search->target->table.rel == NULL)
		return lookahead_name(task, index, search->blocknum);

	while (BlockNumberIsValid(search->blocknum) && search->rows_left > 0 && search->pages_left > 0)
	{
		PGAlignedBlock copy;
		LookaheadStatus status = lookahead_copy(task, index, search->blocknum, &search->named, sizeof(HashPageOpaqueData), &copy);

		if (status != LOOKAHEAD_OK)
			return status;
		if (!(HashPageGetOpaque(copy.data)->hasho_flag & (LH_BUCKET_PAGE | LH_OVERFLOW_PAGE)))
			return LOOKAHEAD_NOTHING;
		if (name_rows(search, copy.data) == LOOKAHEAD_NO_ROOM)
			return LOOKAHEAD_NO_ROOM;

		search->blocknum = HashPageGetOpaque(copy.data)->hasho_nextblkno;
		search->named = false;
		search->next = FirstOffsetNumber;
		search->pages_left--;
	}
	return LOOKAHEAD_OK;
}

/* Begin a search for the value that a target's first key has now. */
void
lookahead_search_hash(LookaheadTarget *target, LookaheadTask *parent)
{
	LookaheadHashSearch *search;
	HashMetaPage meta;
	MemoryContext caller;
	uint32		hash;

	if (target->keys[0].sk_flags & SK_ISNULL)
		return;

	caller = MemoryContextSwitchTo(parent->source->engine->scratch);
	hash = DatumGetUInt32(FunctionCall1Coll(target->hash, target->index->rd_indcollation[0], target->keys[0].sk_argument));
	MemoryContextSwitchTo(caller);

	if ((meta = target->index->rd_amcache) == NULL)
		return;

	search = lookahead_add_task(parent, sizeof(LookaheadHashSearch), run_hash_search);
	search->task.claim.node = target->reader;
	search->target = target;
	search->hash = hash;
	search->blocknum = BUCKET_TO_BLKNO(meta, _hash_hashkey2bucket(hash, meta->hashm_maxbucket, meta->hashm_highmask, meta->hashm_lowmask));
	search->rows_left = Min(target->max_rows, LOOKAHEAD_SEARCH_ROWS);
	search->pages_left = LOOKAHEAD_SEARCH_LEAVES;
}
