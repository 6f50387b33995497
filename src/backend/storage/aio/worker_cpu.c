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
#include "storage/io_worker_measure.h"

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
 * Count the time that this worker has spent runnable but not running, and
 * whether there are now more runnable tasks than CPUs.  The files are described
 * in the kernel's sched-stats.rst and in proc_loadavg(5).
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

	if (read_field(loadavg_fd, 3, &value))
	{
		pgaio_count(PGAIO_COUNT_CPU_CHECKS, 1);
		pgaio_count(PGAIO_COUNT_CPU_CROWDED, value > cpus);
	}
}

#else

void
pgaio_measure_cpus(int64 now_ns)
{
}

#endif
