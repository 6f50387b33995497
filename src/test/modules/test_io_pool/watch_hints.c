/*-------------------------------------------------------------------------
 *
 * watch_hints.c
 *	  Count the hints of this session's read streams, and make them costly.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/test/modules/test_io_pool/watch_hints.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "funcapi.h"
#include "storage/io_worker_burst.h"
#include "storage/smgr.h"
#include "utils/injection_point.h"

#define HINT_POINT "aio-worker-before-hint"

extern PGDLLEXPORT void test_hint(const char *name, const void *private_data, void *arg);

static int	delay_ms;
static int	hints;
static int	blocks;
static int	longest;

void
test_hint(const char *name, const void *private_data, void *arg)
{
	PgAioBurst *burst = arg;

	if (burst->first->smgr->smgr_rlocator.locator.relNumber < FirstNormalObjectId)
		return;

	hints++;
	blocks += burst->nblocks;
	longest = Max(longest, burst->nblocks);
	pg_usleep(delay_ms * 1000L);
}

PG_FUNCTION_INFO_V1(watch_hints);
Datum
watch_hints(PG_FUNCTION_ARGS)
{
	delay_ms = PG_GETARG_INT32(0);
	hints = blocks = longest = 0;
	InjectionPointDetach(HINT_POINT);
	InjectionPointAttach(HINT_POINT, "test_io_pool", "test_hint", NULL, 0);

	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(hint_counts);
Datum
hint_counts(PG_FUNCTION_ARGS)
{
	Datum		values[] = {Int32GetDatum(hints), Int32GetDatum(blocks), Int32GetDatum(longest)};
	bool		nulls[lengthof(values)] = {0};
	TupleDesc	tupdesc;

	if (get_call_result_type(fcinfo, NULL, &tupdesc) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");

	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(tupdesc, values, nulls)));
}
