/*-------------------------------------------------------------------------
 *
 * lookahead_settings.c
 *	  When and where to look ahead at all.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/access/lookahead/lookahead_settings.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/catalog.h"
#include "catalog/pg_am_d.h"
#include "catalog/pg_language_d.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "lookahead_settings.h"
#include "miscadmin.h"
#include "storage/aio.h"
#include "storage/aio_scan.h"
#include "utils/guc_hooks.h"
#include "utils/lsyscache.h"
#include "utils/spccache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

char	   *io_lookahead;
bool		debug_io_lookahead = false;
int			io_lookahead_kinds;

/* Waits before this many belong to an alert that has lapsed. */
static uint64 lapsed_waits;

static const struct config_enum_entry kind_key_words[] = {
	{"index", LOOKAHEAD_INDEX},
	{"join", LOOKAHEAD_JOIN},
	{"write", LOOKAHEAD_WRITE},
	{"off", 0},
	{"none", 0},
	{NULL}
};

bool
check_io_lookahead(char **newval, void **extra, GucSource source)
{
	return pgaio_check_key_words(*newval, kind_key_words, extra);
}

void
assign_io_lookahead(const char *newval, void *extra)
{
	io_lookahead_kinds = *(int *) extra;
}

void
assign_debug_io_lookahead(bool newval, void *extra)
{
	pgaio_waits.alert = newval ? PGAIO_FULL_ALERT : 0;
}

static const char *
obstacle_in_settings(int kinds)
{
	if (io_method == IOMETHOD_SYNC)
		return "io_method is sync";
	if (io_worker_shortcut_flags == 0)
		return "io_worker_shortcuts is off";
	if ((io_lookahead_kinds & kinds) == 0)
		return "not in io_lookahead";
	return NULL;
}

/*
 * Each call made while alert begins here.  Returns whether to go on with any of
 * these kinds of look-ahead.  Holding an LWLock holds off interrupts, so that
 * test also keeps us from starting reads under a buffer's lock.
 */
bool
lookahead_begin_call(int kinds)
{
	if (!debug_io_lookahead && pgaio_waits.alert > 0 && --pgaio_waits.alert == 0)
		lapsed_waits = pgaio_waits.count;

	return obstacle_in_settings(kinds) == NULL && IsUnderPostmaster && INTERRUPTS_CAN_BE_PROCESSED();
}

/* How long have we waited for a relation, since there had been so many waits? */
int64
lookahead_waited_for(Relation rel, uint64 since)
{
	const PgAioWait *wait;
	int64		waited_ns = debug_io_lookahead ? 1 : 0;

	if (rel == NULL)
		return 0;

	since = Max(since, lapsed_waits);
	while ((wait = pgaio_waits_next(&since)) != NULL)
	{
		if (wait->relnumber == rel->rd_locator.relNumber)
			waited_ns += wait->end_ns - wait->start_ns;
	}
	return waited_ns;
}

/* Catalogs are read at moments when little else is safe, and are rarely cold. */
static const char *
obstacle_in_relation(Relation rel)
{
	Oid			am = rel->rd_rel->relam;

	if (!RELKIND_HAS_STORAGE(rel->rd_rel->relkind))
		return "relation has no storage";
	if (IsCatalogRelation(rel))
		return "system catalog";
	if (RelationUsesLocalBuffers(rel))
		return "temporary table";
	if (am != HEAP_TABLE_AM_OID && am != BTREE_AM_OID && am != HASH_AM_OID &&
		am != GIST_AM_OID && am != SPGIST_AM_OID && am != GIN_AM_OID)
		return "access method not supported";
	if (get_tablespace_io_concurrency(rel->rd_locator.spcOid) == 0)
		return "effective_io_concurrency is 0";
	return NULL;
}

bool
lookahead_can_read(Relation rel)
{
	return obstacle_in_relation(rel) == NULL;
}

/* What rules out all of these kinds of look-ahead, or NULL.  A relation is optional. */
const char *
LookaheadObstacle(int kinds, Relation rel)
{
	const char *obstacle = obstacle_in_settings(kinds);

	return obstacle == NULL && rel != NULL ? obstacle_in_relation(rel) : obstacle;
}

/* The comparison of an array or a range calls that of its elements or bounds. */
static bool
can_compare_parts(Oid type)
{
	TypeCacheEntry *entry;

	if (type_is_multirange(type))
		type = get_multirange_range(type);

	if (type_is_range(type))
	{
		entry = lookup_type_cache(type, TYPECACHE_RANGE_INFO);
		return lookahead_can_compare(entry->rng_cmp_proc_finfo.fn_oid, entry->rngelemtype->type_id);
	}
	if (type_is_array(type))
	{
		entry = lookup_type_cache(get_element_type(type), TYPECACHE_CMP_PROC);
		return lookahead_can_compare(entry->cmp_proc, entry->type_id);
	}
	return true;
}

/* May an index's comparison function be called more often than it would be, for this type? */
bool
lookahead_can_compare(Oid function, Oid type)
{
	HeapTuple	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc proc;
	bool		is_in_c;
	Oid			declared;

	if (!HeapTupleIsValid(tuple))
		return false;

	proc = (Form_pg_proc) GETSTRUCT(tuple);
	is_in_c = proc->prolang == INTERNALlanguageId || proc->prolang == ClanguageId;
	declared = proc->pronargs == 2 ? proc->proargtypes.values[0] : InvalidOid;
	ReleaseSysCache(tuple);

	/* Comparing records fails if their columns differ. */
	if (!is_in_c || !OidIsValid(declared) || declared == RECORDOID)
		return false;
	return !IsPolymorphicType(declared) || can_compare_parts(getBaseType(type));
}

/* Likewise for a hash function, which has to be built in and call no other type's. */
bool
lookahead_can_hash(Oid function, Oid declared)
{
	return OidIsValid(function) && function < FirstGenbkiObjectId && declared != RECORDOID &&
		(!IsPolymorphicType(declared) || declared == ANYENUMOID);
}
