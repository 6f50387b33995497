/*-------------------------------------------------------------------------
 *
 * pg_io_inspect.c
 *	  Look at IO without creating anything in a database.
 *
 * Any role can load this library, so it may show a role no more than that role
 * could learn from EXPLAIN (ANALYZE, BUFFERS) or the views of pg_io_workers.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  contrib/pg_io_inspect/pg_io_inspect.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "pg_io_inspect.h"

PG_MODULE_MAGIC_EXT(
					.name = "pg_io_inspect",
					.version = PG_VERSION
);

void
_PG_init(void)
{
	inspect_counts_init();
	inspect_explain_init();
	inspect_status_init();
}
