/*-------------------------------------------------------------------------
 *
 * worker_cpu.c
 *	  AIO - asking the kernel whether IO workers are short of CPU
 *
 * Only Linux tells us.  Elsewhere full CPUs are still found by trial, if less
 * surely, and large reads always go to workers.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/storage/aio/worker_cpu.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include "storage/fd.h"
#include "storage/io_worker_pool.h"
#include "storage/procnumber.h"

#ifdef __linux__

/*
 * Asking takes a few microseconds, and an answer is needed several times in
 * each stint of a trial.
 */
#define CHECK_INTERVAL_NS (5 * NS_PER_MS)

static int
open_proc_file(const char *path)
{
	int			fd;

	if (!AcquireExternalFD())
		return -1;
	if ((fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
		ReleaseExternalFD();
	return fd;
}

/* Read the number that begins a file's nth field, counting from 0. */
static bool
read_field(int fd, int field, uint64 *value)
{
	char		line[128];
	ssize_t		length = fd < 0 ? -1 : pg_pread(fd, line, sizeof(line) - 1, 0);
	char	   *start = line;
	char	   *end;

	line[Max(length, 0)] = '\0';

	while (field-- > 0)
	{
		if ((start = strchr(start, ' ')) == NULL)
			return false;
		start++;
	}
	*value = strtou64(start, &end, 10);
	return end != start;
}

/*
 * Estimate how many workers are runnable, given this one's total time in that
 * state.  Those that are awake may be waiting for a device, and we suppose that
 * they do so for the same share of their reads as we have since the last call.
 */
static double
runnable_workers(uint64 runnable_ns)
{
	static uint64 last_runnable_ns;
	static uint64 last_service_ns;
	uint64		service_ns;
	double		share;

	service_ns = pgaio_measure_proc_total(MyProcNumber, PGAIO_COUNT_SERVICE_NS + PGAIO_ROUTE_WORKER);
	share = (double) (runnable_ns - last_runnable_ns) / Max(service_ns - last_service_ns, 1);
	last_runnable_ns = runnable_ns;
	last_service_ns = service_ns;

	return 1 + Min(share, 1) * Max(pgaio_pool_awake_workers() - 1, 0);
}

/*
 * Count the time that this worker has spent runnable but not running, and
 * whether the CPUs are now crowded.  The files are described in the kernel's
 * sched-stats.rst and in proc_loadavg(5).
 */
void
pgaio_measure_cpus(int64 now_ns)
{
	static int64 checked_ns;
	static int	schedstat_fd;
	static int	loadavg_fd;
	static int	cpus;
	static uint64 counted_wait_ns;
	bool		first = checked_ns == 0;
	uint64		value;
	uint64		running_ns;
	double		workers = 1;

	if (!first && pgaio_clock_before(now_ns, checked_ns + CHECK_INTERVAL_NS, CHECK_INTERVAL_NS))
		return;
	checked_ns = now_ns;

	if (first)
	{
		cpu_set_t	allowed;

		schedstat_fd = open_proc_file("/proc/self/schedstat");
		loadavg_fd = open_proc_file("/proc/loadavg");
		cpus = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ?
			CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
	}

	if (read_field(schedstat_fd, 1, &value) && value >= counted_wait_ns)
	{
		/* Waits while starting up held no read back. */
		if (!first)
			pgaio_count(PGAIO_COUNT_CPU_WAIT_NS, value - counted_wait_ns);
		counted_wait_ns = value;
	}

	if (read_field(schedstat_fd, 0, &running_ns))
		workers = runnable_workers(running_ns + counted_wait_ns);

	if (read_field(loadavg_fd, 3, &value))
	{
		pgaio_count(PGAIO_COUNT_CPU_CHECKS, 1);
		pgaio_count(PGAIO_COUNT_CPU_CROWDED, pgaio_policy_is_crowded(cpus, value, workers));
	}
}

#else

void
pgaio_measure_cpus(int64 now_ns)
{
}

#endif
