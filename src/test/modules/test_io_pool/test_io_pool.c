/*-------------------------------------------------------------------------
 *
 * test_io_pool.c
 *	  A slow device for testing the IO worker pool, without needing root.
 *
 * Every read, whoever performs it, takes its turn on the first free channel of
 * the device and sleeps until that is over.  Reads by workers can also be held
 * up indefinitely, and the results of probes and reads can be falsified.  New
 * workers can be made to dawdle or die before they join the pool.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/test/modules/test_io_pool/test_io_pool.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "storage/aio_internal.h"
#include "storage/io_worker_pool.h"
#include "storage/io_worker_probe.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/pmsignal.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/builtins.h"
#include "utils/injection_point.h"

PG_MODULE_MAGIC;

#define MAX_CHANNELS 128
#define READ_POINT "aio-process-completion-before-shared"
#define JOIN_POINT "io-worker-before-join"
#define PROBE_POINT "aio-worker-after-probe"

/* Results that are not in bytes or minus an errno */
#define TRUE_RESULT PG_INT32_MAX
#define HALF_RESULT (PG_INT32_MAX - 1)

typedef struct TestDevice
{
	slock_t		mutex;
	int64		latency_ns;
	int			channels;
	RelFileNumber slow_file;	/* or invalid for all */
	int64		free_at_ns[MAX_CHANNELS];
	int			to_hold;		/* how many more reads to hold up */
	int			held;
	int			releases;
	int			probe_result;
	int			read_result;
	RelFileNumber falsified_file;	/* or invalid for all but the catalogs */
	int			join_delay_ms;
	bool		join_fails;
} TestDevice;

extern PGDLLEXPORT void test_device_read(const char *name, const void *private_data, void *arg);
extern PGDLLEXPORT void test_device_probe(const char *name, const void *private_data, void *arg);
extern PGDLLEXPORT void test_device_join(const char *name, const void *private_data, void *arg);
extern PGDLLEXPORT void test_pause(const char *name, const void *private_data, void *arg);

static TestDevice *device;
static shmem_request_hook_type prev_shmem_request_hook;
static shmem_startup_hook_type prev_shmem_startup_hook;

static void
test_device_shmem_request(void)
{
	if (prev_shmem_request_hook)
		prev_shmem_request_hook();

	RequestAddinShmemSpace(sizeof(TestDevice));
}

static void
test_device_shmem_startup(void)
{
	bool		found;

	if (prev_shmem_startup_hook)
		prev_shmem_startup_hook();

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	device = ShmemInitStruct("test_io_pool", sizeof(TestDevice), &found);
	if (!found)
	{
		memset(device, 0, sizeof(*device));
		SpinLockInit(&device->mutex);
		device->probe_result = device->read_result = TRUE_RESULT;
		InjectionPointAttach(PROBE_POINT, "test_io_pool", "test_device_probe", NULL, 0);
		InjectionPointAttach(JOIN_POINT, "test_io_pool", "test_device_join", NULL, 0);
		InjectionPointAttach(READ_POINT, "test_io_pool", "test_device_read", NULL, 0);
	}
	LWLockRelease(AddinShmemInitLock);

	/* They could not be loaded where they run. */
	InjectionPointLoad(PROBE_POINT);
	InjectionPointLoad(READ_POINT);
}

void
_PG_init(void)
{
	if (!process_shared_preload_libraries_in_progress)
		return;

	prev_shmem_request_hook = shmem_request_hook;
	shmem_request_hook = test_device_shmem_request;
	prev_shmem_startup_hook = shmem_startup_hook;
	shmem_startup_hook = test_device_shmem_startup;
}

static bool
is_slow(PgAioHandle *ioh)
{
	return device->latency_ns > 0 &&
		(!RelFileNumberIsValid(device->slow_file) ||
		 device->slow_file == ioh->target_data.smgr.rlocator.relNumber);
}

static bool
is_falsified(PgAioHandle *ioh)
{
	RelFileNumber file = ioh->target_data.smgr.rlocator.relNumber;

	if (RelFileNumberIsValid(device->falsified_file))
		return file == device->falsified_file;
	return file >= FirstNormalObjectId;
}

/* Returns when the read will be over.  The caller holds the mutex. */
static int64
take_channel(int64 now_ns)
{
	int64	   *earliest = &device->free_at_ns[0];

	for (int i = 1; i < device->channels; i++)
	{
		if (device->free_at_ns[i] < *earliest)
			earliest = &device->free_at_ns[i];
	}
	*earliest = Max(*earliest, now_ns) + device->latency_ns;
	return *earliest;
}

/* Make a read look as if it had stopped after some bytes, or failed. */
static int
falsify(PgAioHandle *ioh, int result)
{
	struct iovec *iov;
	int			count = pgaio_io_get_iovec_length(ioh, &iov);
	size_t		valid;

	if (result == HALF_RESULT)
		result = (ioh->target_data.smgr.nblocks + 1) / 2 * BLCKSZ;

	valid = Max(result, 0);
	for (int i = 0; i < count; i++)
	{
		size_t		kept = Min(valid, iov[i].iov_len);

		memset((char *) iov[i].iov_base + kept, 0x7F, iov[i].iov_len - kept);
		valid -= kept;
	}
	return result;
}

void
test_device_probe(const char *name, const void *private_data, void *arg)
{
	PgAioProbe *probe = arg;
	int			result = device->probe_result;

	if (result != TRUE_RESULT && is_falsified(probe->ioh))
		probe->result = falsify(probe->ioh, result);
}

void
test_device_read(const char *name, const void *private_data, void *arg)
{
	PgAioHandle *ioh = arg;
	int			result = device->read_result;
	int64		done_ns = pgaio_clock_ns();
	int64		left_ns;
	int			releases;
	bool		hold;

	if (result != TRUE_RESULT && is_falsified(ioh))
		ioh->result = falsify(ioh, result);

	SpinLockAcquire(&device->mutex);
	releases = device->releases;
	hold = AmIoWorkerProcess() && device->to_hold > 0;
	device->to_hold -= hold;
	device->held += hold;
	if (is_slow(ioh))
		done_ns = take_channel(done_ns);
	SpinLockRelease(&device->mutex);

	while ((left_ns = done_ns - pgaio_clock_ns()) > 0)
		pg_usleep(left_ns / NS_PER_US + 1);

	while (hold && ((volatile TestDevice *) device)->releases == releases && PostmasterIsAlive())
		pg_usleep(1000);
}

void
test_device_join(const char *name, const void *private_data, void *arg)
{
	pg_usleep(device->join_delay_ms * 1000L);
	if (device->join_fails)
		elog(FATAL, "test_io_pool keeps this worker from joining");
}

void
test_pause(const char *name, const void *private_data, void *arg)
{
	elog(NOTICE, "%s", name);
	pg_usleep(*(const int *) private_data * 1000L);
}

PG_FUNCTION_INFO_V1(set_pause);
Datum
set_pause(PG_FUNCTION_ARGS)
{
	char	   *point = text_to_cstring(PG_GETARG_TEXT_PP(0));
	int			delay_ms = PG_GETARG_INT32(1);

	InjectionPointDetach(point);
	InjectionPointAttach(point, "test_io_pool", "test_pause", &delay_ms, sizeof(delay_ms));

	PG_RETURN_VOID();
}

static void
require_device(void)
{
	if (device == NULL)
		elog(ERROR, "test_io_pool must be loaded through shared_preload_libraries");
}

PG_FUNCTION_INFO_V1(set_joining);
Datum
set_joining(PG_FUNCTION_ARGS)
{
	require_device();
	device->join_delay_ms = PG_GETARG_INT32(0);
	device->join_fails = PG_GETARG_BOOL(1);

	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(wind_counters);
Datum
wind_counters(PG_FUNCTION_ARGS)
{
	require_device();

	/* The policy has to see each step, or it would take it for a step back. */
	for (int steps = 4; steps > 0; steps--)
	{
		uint64		totals[PGAIO_NUM_COUNTERS];

		pgaio_measure_totals(totals, lengthof(totals));
		for (int i = 0; i < lengthof(totals); i++)
			pgaio_count(i, (PG_UINT64_MAX - PG_GETARG_INT32(0) - totals[i]) / steps);
		pgaio_pool_tick(true);
	}

	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(set_device);
Datum
set_device(PG_FUNCTION_ARGS)
{
	int			channels = PG_GETARG_INT32(1);

	require_device();
	if (channels < 1 || channels > MAX_CHANNELS)
		elog(ERROR, "channels must be from 1 to %d", MAX_CHANNELS);

	SpinLockAcquire(&device->mutex);
	device->latency_ns = PG_GETARG_INT32(0) * NS_PER_MS;
	device->channels = channels;
	device->slow_file = PG_GETARG_OID(2);
	SpinLockRelease(&device->mutex);

	PG_RETURN_VOID();
}

static int
parse_result(const char *name)
{
	static const struct
	{
		const char *name;
		int			result;
	}			results[] = {
		{"true", TRUE_RESULT}, {"half", HALF_RESULT}, {"part of a block", BLCKSZ / 2},
		{"zero", 0}, {"EAGAIN", -EAGAIN}, {"EIO", -EIO}, {"ENOSYS", -ENOSYS},
		{"EOPNOTSUPP", -EOPNOTSUPP}, {"EPERM", -EPERM},
	};

	for (int i = 0; i < lengthof(results); i++)
	{
		if (strcmp(name, results[i].name) == 0)
			return results[i].result;
	}
	elog(ERROR, "unrecognized result \"%s\"", name);
	pg_unreachable();
}

PG_FUNCTION_INFO_V1(set_results);
Datum
set_results(PG_FUNCTION_ARGS)
{
	require_device();
	device->probe_result = parse_result(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	device->read_result = parse_result(text_to_cstring(PG_GETARG_TEXT_PP(1)));
	device->falsified_file = PG_GETARG_OID(2);

	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(hold_reads);
Datum
hold_reads(PG_FUNCTION_ARGS)
{
	require_device();
	SpinLockAcquire(&device->mutex);
	device->to_hold = PG_GETARG_INT32(0);
	SpinLockRelease(&device->mutex);

	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(held_reads);
Datum
held_reads(PG_FUNCTION_ARGS)
{
	require_device();
	PG_RETURN_INT32(((volatile TestDevice *) device)->held);
}

PG_FUNCTION_INFO_V1(release_reads);
Datum
release_reads(PG_FUNCTION_ARGS)
{
	require_device();
	SpinLockAcquire(&device->mutex);
	device->to_hold = device->held = 0;
	device->releases++;
	SpinLockRelease(&device->mutex);

	PG_RETURN_VOID();
}
