/*-------------------------------------------------------------------------
 *
 * aio_device.c
 *	  AIO - what all processes know about the devices that hold relations
 *
 * A device is a file system, as st_dev tells them apart, so tablespaces on one
 * disk share one model (aio_device_depth.c).  Each process keeps notes of the reads
 * that it has waited for, and at most once a millisecond runs the model on them
 * and publishes the result.
 *
 * Nobody waits for the model.  A process that finds its flag taken keeps its
 * notes for the next time, and the holder runs nothing that can fail.  Scans read
 * the published words one by one; a stale or mismatched one costs only speed.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/storage/aio/aio_device.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/stat.h>

#include "catalog/pg_tablespace_d.h"
#include "common/relpath.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/aio_compat.h"
#include "storage/aio_device.h"
#include "storage/spin.h"
#include "utils/float.h"

#define REPORT_INTERVAL_NS NS_PER_MS

/* A device is in use until this long after a report: ten seeks of a disk. */
#define LAPSE_NS (100 * NS_PER_MS)

/* Shares are published in these parts of a read. */
#define SHARE_UNITS 256.0

#define BESIDE_FASTER	(1 << 0)
#define BEHIND_SLOWER	(1 << 1)

struct PgAioDevice
{
	/* Read by scans, and written only when they change */
	pg_atomic_uint64 id;		/* st_dev */
	pg_atomic_uint32 probes;
	pg_atomic_uint32 open_share;
	pg_atomic_uint32 braked_share;
	pg_atomic_uint32 spare_share;
	pg_atomic_uint32 scans;
	pg_atomic_uint32 neighbors;

	char		pad[PG_CACHE_LINE_SIZE];

	/* Written by the holder of "reporting", and read by anyone */
	pg_atomic_uint64 reported_ns;
	pg_atomic_uint64 blocked_ns;	/* when a scan last waited for it */
	pg_atomic_uint64 served_ns; /* when a worker last read from it */
	pg_atomic_uint64 waited_ns; /* when a waiter last did */
	pg_atomic_uint32 service_us;
	pg_atomic_uint32 waiter_us;

	/* Only for the holder, though monitoring takes a copy of the model */
	pg_atomic_flag reporting;
	uint64		modeled_id;
	PgAioDepthModel model;

	char		pad2[PG_CACHE_LINE_SIZE];
};

typedef struct PgAioDevices
{
	slock_t		mutex;			/* for giving a slot its id */
	pg_atomic_uint32 count;
	PgAioDevice devices[PGAIO_MAX_DEVICES];
} PgAioDevices;

/* This process's notes on the device with the same index. */
typedef struct PgAioDeviceNotes
{
	PgAioDepthSample sample;
	int64		reported_ns;
} PgAioDeviceNotes;

/* Where this process has found a tablespace. */
typedef struct PgAioDeviceLookup
{
	Oid			tablespace;
	uint64		id;
	PgAioDevice *device;
} PgAioDeviceLookup;

static PgAioDevices *shared;
static PgAioDeviceNotes notes[PGAIO_MAX_DEVICES];

/* Leave a cache line shared, unless there is news in it. */
static void
publish(pg_atomic_uint32 *place, double value)
{
	uint32		whole = (uint32) Min(value + 0.5, PG_UINT32_MAX);

	if (pg_atomic_read_u32(place) != whole)
		pg_atomic_write_u32(place, whole);
}

static void
publish_share(PgAioDevice *device)
{
	PgAioDepthShare share = pgaio_depth_share(&device->model);

	publish(&device->open_share, share.open * SHARE_UNITS);
	publish(&device->braked_share, share.braked * SHARE_UNITS);
	publish(&device->spare_share, share.spare * SHARE_UNITS);
	publish(&device->scans, share.scans * SHARE_UNITS);
}

size_t
pgaio_device_shmem_size(void)
{
	return CACHELINEALIGN(sizeof(PgAioDevices));
}

static void
pgaio_device_shmem_attach(void *place, bool found)
{
	shared = place;
	if (found)
		return;

	SpinLockInit(&shared->mutex);
	pg_atomic_init_u32(&shared->count, 0);
	for (int i = 0; i < PGAIO_MAX_DEVICES; i++)
	{
		PgAioDevice *device = &shared->devices[i];

		pg_atomic_init_u64(&device->id, 0);
		pg_atomic_init_u32(&device->probes, PGAIO_PROBES_UNTRIED);
		pg_atomic_init_u32(&device->open_share, 0);
		pg_atomic_init_u32(&device->braked_share, 0);
		pg_atomic_init_u32(&device->spare_share, 0);
		pg_atomic_init_u32(&device->scans, 0);
		pg_atomic_init_u32(&device->neighbors, 0);
		pg_atomic_init_u64(&device->reported_ns, 0);
		pg_atomic_init_u64(&device->blocked_ns, 0);
		pg_atomic_init_u64(&device->served_ns, 0);
		pg_atomic_init_u64(&device->waited_ns, 0);
		pg_atomic_init_u32(&device->service_us, 0);
		pg_atomic_init_u32(&device->waiter_us, 0);
		pg_atomic_init_flag(&device->reporting);
		device->modeled_id = 0;
		pgaio_depth_init(&device->model);
		publish_share(device);
	}
}

PGAIO_DEFINE_SHMEM(pgaio_device, "AioDevices");

/* A tablespace that cannot be found has no reads that succeed, so any id will do. */
uint64
pgaio_device_id_of(Oid tablespace)
{
	char		path[sizeof(PG_TBLSPC_DIR_SLASH) + OIDCHARS];
	struct stat status;

	if (tablespace == GLOBALTABLESPACE_OID)
		strlcpy(path, "global", sizeof(path));
	else if (tablespace == DEFAULTTABLESPACE_OID)
		strlcpy(path, "base", sizeof(path));
	else
		snprintf(path, sizeof(path), PG_TBLSPC_DIR_SLASH "%u", tablespace);

	return stat(path, &status) == 0 ? status.st_dev : 0;
}

static PgAioDevice *
claim_device(uint64 id)
{
	PgAioDevice *chosen = NULL;
	PgAioDevice *quietest = &shared->devices[0];
	uint32		count;

	SpinLockAcquire(&shared->mutex);
	count = pg_atomic_read_u32(&shared->count);
	for (uint32 i = 0; i < count && chosen == NULL; i++)
	{
		PgAioDevice *device = &shared->devices[i];

		if (pg_atomic_read_u64(&device->id) == id)
			chosen = device;
		else if (pg_atomic_read_u64(&device->reported_ns) < pg_atomic_read_u64(&quietest->reported_ns))
			quietest = device;
	}
	if (chosen == NULL)
	{
		chosen = count < PGAIO_MAX_DEVICES ? &shared->devices[count] : quietest;
		pg_atomic_write_u64(&chosen->id, id);
		pg_atomic_write_u32(&chosen->probes, PGAIO_PROBES_UNTRIED);
		pg_atomic_write_u32(&shared->count, Min(count + 1, PGAIO_MAX_DEVICES));
	}
	SpinLockRelease(&shared->mutex);

	return chosen;
}

PgAioDevice *
pgaio_device_of(Oid tablespace)
{
	static PgAioDeviceLookup lookups[PGAIO_MAX_DEVICES];
	static uint64 made;
	PgAioDeviceLookup *lookup = NULL;

	for (int i = 0; i < Min(made, PGAIO_MAX_DEVICES) && lookup == NULL; i++)
	{
		if (lookups[i].tablespace == tablespace)
			lookup = &lookups[i];
	}
	if (lookup == NULL)
	{
		lookup = &lookups[made++ % PGAIO_MAX_DEVICES];
		lookup->tablespace = tablespace;
		lookup->id = pgaio_device_id_of(tablespace);
		lookup->device = NULL;
	}
	if (lookup->device == NULL || pg_atomic_read_u64(&lookup->device->id) != lookup->id)
		lookup->device = claim_device(lookup->id);

	return lookup->device;
}

/* This also holds if the clock has gone back. */
static bool
is_recent(pg_atomic_uint64 *then_ns, int64 now_ns)
{
	return i64abs(now_ns - (int64) pg_atomic_read_u64(then_ns)) < LAPSE_NS;
}

/* Only a report changes these, and scans that heed them may have nothing to report. */
static uint32
current_neighbors(PgAioDevice *device)
{
	uint32		neighbors = pg_atomic_read_u32(&device->neighbors);

	return neighbors != 0 && is_recent(&device->reported_ns, pgaio_device_clock_ns()) ? neighbors : 0;
}

PgAioDeviceAdvice
pgaio_device_advice(PgAioDevice *device)
{
	uint32		neighbors = current_neighbors(device);
	PgAioDeviceAdvice advice = {
		.share.open = pg_atomic_read_u32(&device->open_share) / SHARE_UNITS,
		.share.braked = pg_atomic_read_u32(&device->braked_share) / SHARE_UNITS,
		.share.spare = pg_atomic_read_u32(&device->spare_share) / SHARE_UNITS,
		.share.scans = pg_atomic_read_u32(&device->scans) / SHARE_UNITS,
		.beside_faster = (neighbors & BESIDE_FASTER) != 0,
		.behind_slower = (neighbors & BEHIND_SLOWER) != 0,
		.probes = pg_atomic_read_u32(&device->probes),
	};

	return advice;
}

/* Where to add what this process has seen, before pgaio_device_report(). */
PgAioDepthSample *
pgaio_device_notes(PgAioDevice *device)
{
	return &notes[device - shared->devices].sample;
}

/* How does this device compare with the others that have workers reading? */
static uint32
compare_with_neighbors(PgAioDevice *device, int64 now_ns)
{
	double		own_us = device->model.service_us;
	uint32		neighbors = 0;

	for (uint32 i = 0; i < pg_atomic_read_u32(&shared->count); i++)
	{
		PgAioDevice *other = &shared->devices[i];
		double		other_us = pg_atomic_read_u32(&other->service_us);

		if (other == device || !is_recent(&other->served_ns, now_ns))
			continue;
		if (pgaio_depth_is_much_slower(other_us, own_us))
			neighbors |= BEHIND_SLOWER;
		if (pgaio_depth_is_much_slower(own_us, other_us))
			neighbors |= BESIDE_FASTER;
	}
	return neighbors;
}

/* Run the model on this process's notes, if that is due and nobody else is at it. */
void
pgaio_device_report(PgAioDevice *device, int64 now_ns)
{
	PgAioDeviceNotes *own = &notes[device - shared->devices];
	PgAioDepthSample *sample = &own->sample;
	int64		elapsed_ns;
	uint32		neighbors;

	if (i64abs(now_ns - own->reported_ns) < REPORT_INTERVAL_NS ||
		!pg_atomic_test_set_flag(&device->reporting))
		return;

	/* Under the flag, so that reports are in the clock's order. */
	now_ns = pgaio_device_clock_ns();
	elapsed_ns = now_ns - (int64) pg_atomic_read_u64(&device->reported_ns);
	pg_atomic_write_u64(&device->reported_ns, now_ns);

	if (device->modeled_id != pg_atomic_read_u64(&device->id))
	{
		device->modeled_id = pg_atomic_read_u64(&device->id);
		pgaio_depth_init(&device->model);
	}

	neighbors = compare_with_neighbors(device, now_ns);
	sample->elapsed_us = (double) Max(elapsed_ns, 0) / NS_PER_US;
	pgaio_depth_update(&device->model, sample);

	publish_share(device);
	publish(&device->neighbors, neighbors);
	publish(&device->service_us, device->model.service_us);
	if (sample->blocked_us > 0)
		pg_atomic_write_u64(&device->blocked_ns, now_ns);
	if (sample->served.reads > 0 && AmIoWorkerProcess())
		pg_atomic_write_u64(&device->served_ns, now_ns);
	if (sample->waiters.reads > 0)
	{
		publish(&device->waiter_us, sample->waiters.us / sample->waiters.reads);
		pg_atomic_write_u64(&device->waited_ns, now_ns);
	}

	pg_atomic_clear_flag(&device->reporting);

	memset(sample, 0, sizeof(*sample));
	own->reported_ns = now_ns;
}

/* Remember how a probe was received.  A refusal is final. */
void
pgaio_device_probed(PgAioDevice *device, bool refused)
{
	uint32		untried = PGAIO_PROBES_UNTRIED;

	if (refused)
		pg_atomic_write_u32(&device->probes, PGAIO_PROBES_REFUSED);
	else if (pg_atomic_read_u32(&device->probes) == untried)
		pg_atomic_compare_exchange_u32(&device->probes, &untried, PGAIO_PROBES_WORK);
}

/* Have scans been waiting for this device just now?  For monitoring. */
bool
pgaio_device_is_busy(PgAioDevice *device)
{
	return is_recent(&device->blocked_ns, pgaio_device_clock_ns());
}

/* The worst latency that waiters have seen just now, or 0.  Likewise. */
double
pgaio_device_waiter_latency_us(void)
{
	int64		now_ns = pgaio_device_clock_ns();
	double		worst_us = 0;

	for (uint32 i = 0; i < pg_atomic_read_u32(&shared->count); i++)
	{
		PgAioDevice *device = &shared->devices[i];

		if (is_recent(&device->waited_ns, now_ns))
			worst_us = Max(worst_us, pg_atomic_read_u32(&device->waiter_us));
	}
	return worst_us;
}

/* Describe each device, and return how many there are.  A report may be half done. */
int
pgaio_device_statuses(PgAioDeviceStatus *statuses)
{
	int64		now_ns = pgaio_device_clock_ns();
	int			count = pg_atomic_read_u32(&shared->count);
	double		unknown = get_float8_nan();

	for (int i = 0; i < count; i++)
	{
		PgAioDevice *device = &shared->devices[i];
		PgAioDepthModel model = device->model;
		PgAioDeviceStatus status = {pg_atomic_read_u64(&device->id), unknown, unknown, unknown};

		status.depth = pgaio_depth_report(&model);
		if (is_recent(&device->waited_ns, now_ns))
			status.waiter_ms = pg_atomic_read_u32(&device->waiter_us) / 1000.0;
		if (model.open.baseline_us > 0)
			status.baseline_ms = model.open.baseline_us / 1000;

		if (!is_recent(&device->blocked_ns, now_ns))
		{
			status.depth.used = 0;
			status.depth.reason = isnan(status.waiter_ms) ? "idle" : "point reads only";
		}
		else
		{
			status.scans = model.scans;
			if (model.latency_us > 0)
				status.latency_ms = model.latency_us / 1000;
		}
		statuses[i] = status;
	}
	return count;
}
