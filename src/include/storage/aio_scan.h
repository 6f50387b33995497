/*-------------------------------------------------------------------------
 *
 * aio_scan.h
 *	  Starting and waiting for a scan's reads, along its route.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/include/storage/aio_scan.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef AIO_SCAN_H
#define AIO_SCAN_H

#include "storage/aio_device.h"
#include "storage/aio_route.h"
#include "storage/bufmgr.h"
#include "storage/smgr.h"

struct config_enum_entry;

/* What a scan owns. */
typedef struct PgAioScan
{
	PgAioRoute	route;
	int			shortcuts;		/* as they were when it began */
	int			ceiling;		/* on its depth */
	int			depth;			/* how many reads it may have in flight */

	/* Known from its first read on */
	PgAioDevice *device;
	PgAioRouteOptions options;
	double		share;
	int64		blocked_ns;		/* in all */
	int64		waiting_since_ns;
	BlockNumber hinted_to;		/* beyond its reads */
	BlockNumber file_blocks;	/* or 0 until that matters */
} PgAioScan;

/* What it keeps beside each ReadBuffersOperation in flight. */
typedef struct PgAioScanRead
{
	PgAioChoice choice;
	int64		started_ns;		/* or 0 if it was done on the spot */
	int64		blocked_ns;		/* the scan's, by then */
} PgAioScanRead;

/* aio_route_settings.c */
extern PGDLLIMPORT char *io_worker_shortcuts;
extern PGDLLIMPORT int io_worker_shortcut_flags;
extern bool pgaio_check_key_words(const char *value, const struct config_enum_entry *key_words, void **extra);
extern bool pgaio_concurrency_is_set(bool maintenance);

/* aio_route_scan.c */
extern bool pgaio_can_hint(void);
extern double pgaio_handles_for_scan(const PgAioDeviceAdvice *advice, int shortcuts);
extern int64 pgaio_give_hint(ReadBuffersOperation *operation, int64 start_ns);
extern bool pgaio_scan_begin(PgAioScan *scan, SMgrRelation smgr, bool sequential, int ceiling);
extern bool pgaio_scan_start(PgAioScan *scan, PgAioScanRead *read,
							 ReadBuffersOperation *operation, int *nblocks);
extern void pgaio_scan_before_wait(PgAioScan *scan, const PgAioScanRead *read,
								   ReadBuffersOperation *operation);
extern void pgaio_scan_after_wait(PgAioScan *scan, const PgAioScanRead *read,
								  ReadBuffersOperation *operation, int in_flight);

#endif							/* AIO_SCAN_H */
