/*-------------------------------------------------------------------------
 *
 * pg_io_workers.c
 *	  Show what the pool of IO workers is doing, and why.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  contrib/pg_io_workers/pg_io_workers.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "funcapi.h"
#include "storage/io_worker_monitor.h"
#include "utils/builtins.h"

PG_MODULE_MAGIC_EXT(
					.name = "pg_io_workers",
					.version = PG_VERSION
);

PG_FUNCTION_INFO_V1(pg_io_worker_pool);

static const PgAioMonitor *monitor;

void
_PG_init(void)
{
	monitor = *find_rendezvous_variable(PGAIO_MONITOR_RENDEZVOUS);

	if (monitor == NULL)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("pg_io_workers requires a server with a self-sizing I/O worker pool"),
				errhint("If the extension is installed, remove it with DROP EXTENSION."));
	if (monitor->version != PGAIO_MONITOR_VERSION)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("pg_io_workers was built for a different release of the server"),
				errhint("If the server's files were upgraded, restart it."));
}

Datum
pg_io_worker_pool(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *rsinfo = (ReturnSetInfo *) fcinfo->resultinfo;
	PgAioPoolStatus status;

	InitMaterializedSRF(fcinfo, 0);
	if (!monitor->enabled())
		return (Datum) 0;

	monitor->pool_status(&status);
	{
		Datum		values[] = {
			Int32GetDatum(status.running),
			Int32GetDatum(status.active),
			Int32GetDatum(status.target),
			Int32GetDatum(status.peak),
			Int32GetDatum(status.min_workers),
			Int32GetDatum(status.max_workers),
			Int32GetDatum(status.queue_depth),
			CStringGetTextDatum(status.reason),
			Int64GetDatum(status.starts),
			Int64GetDatum(status.exits),
			Int64GetDatum(status.failed_launches),
		};
		bool		nulls[lengthof(values)] = {0};

		tuplestore_putvalues(rsinfo->setResult, rsinfo->setDesc, values, nulls);
	}

	return (Datum) 0;
}
