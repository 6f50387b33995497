/*-------------------------------------------------------------------------
 *
 * pool_state.c
 *	  As much of the IO worker pool's state as tests need to wait for.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/test/modules/test_io_pool/pool_state.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "storage/aio_subsys.h"
#include "storage/io_worker_pool.h"
#include "storage/proc.h"
#include "utils/builtins.h"

static void
require_pool(void)
{
	if (!pgaio_workers_enabled())
		elog(ERROR, "there is no pool of IO workers");
}

/* Make a result row of some numbers, and perhaps a string after them. */
static Datum
make_row(FunctionCallInfo fcinfo, const int64 *numbers, int count, const char *last)
{
	Datum	   *values = palloc_array(Datum, count + 1);
	bool	   *nulls = palloc0_array(bool, count + 1);
	TupleDesc	desc;

	if (get_call_result_type(fcinfo, NULL, &desc) != TYPEFUNC_COMPOSITE ||
		desc->natts != count + (last != NULL))
		elog(ERROR, "incorrect number of output arguments");

	for (int i = 0; i < count; i++)
		values[i] = Int64GetDatum(numbers[i]);
	if (last)
		values[count] = CStringGetTextDatum(last);

	return HeapTupleGetDatum(heap_form_tuple(desc, values, nulls));
}

PG_FUNCTION_INFO_V1(pool_status);
Datum
pool_status(PG_FUNCTION_ARGS)
{
	PgAioPoolStatus pool;

	require_pool();
	pgaio_pool_status(&pool);
	{
		int64		numbers[] = {
			pool.running, pool.active, pool.target, pool.peak, pool.min_workers,
			pool.max_workers, pool.queue_depth, pool.starts, pool.exits, pool.failed_launches
		};

		return make_row(fcinfo, numbers, lengthof(numbers), pool.reason);
	}
}

PG_FUNCTION_INFO_V1(read_counts);
Datum
read_counts(PG_FUNCTION_ARGS)
{
	uint64		totals[PGAIO_NUM_COUNTERS];
	const uint64 *reads = &totals[PGAIO_COUNT_READS];
	const uint64 *blocks = &totals[PGAIO_COUNT_BLOCKS];

	require_pool();
	pgaio_measure_totals(totals, lengthof(totals));
	{
		int64		numbers[] = {
			reads[PGAIO_ROUTE_WORKER], reads[PGAIO_ROUTE_CACHED], reads[PGAIO_ROUTE_HINTED],
			blocks[PGAIO_ROUTE_WORKER], blocks[PGAIO_ROUTE_CACHED], blocks[PGAIO_ROUTE_HINTED],
			totals[PGAIO_COUNT_PROBE_MISSES], totals[PGAIO_COUNT_PROBE_REFUSALS],
			totals[PGAIO_COUNT_USEFUL_WAKEUPS] + totals[PGAIO_COUNT_WASTED_WAKEUPS]
		};

		return make_row(fcinfo, numbers, lengthof(numbers), NULL);
	}
}

PG_FUNCTION_INFO_V1(idle_worker);
Datum
idle_worker(PG_FUNCTION_ARGS)
{
	PgAioWorkerStatus workers[MAX_IO_WORKERS];
	int			rank = PG_GETARG_INT32(0);

	require_pool();
	if (rank < 0 || rank >= pgaio_pool_workers(workers) || strcmp(workers[rank].state, "idle") != 0)
		PG_RETURN_NULL();

	PG_RETURN_INT32(workers[rank].pid);
}
