/*-------------------------------------------------------------------------
 *
 * aio_route_cpu.c
 *	  AIO - finding out whether a CPU is idle
 *
 * A worker on an idle CPU takes copying and checksums off a scan, but on a busy
 * one it only adds a switch.  What counts is the CPUs of our own affinity, and
 * what our cgroup's quota leaves of them; a container's host may be busy or idle
 * regardless.  The first scan that finds the answer stale asks the kernel again.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * IDENTIFICATION
 *	  src/backend/storage/aio/aio_route_cpu.c
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#ifdef __linux__
#include <sched.h>
#include <unistd.h>
#endif

#include "port/atomics.h"
#include "storage/aio_compat.h"
#include "storage/aio_cpu.h"
#include "storage/aio_device.h"
#include "storage/fd.h"
#include "utils/injection_point.h"

/* Ten of the ticks that /proc/stat counts in */
#define CHECK_INTERVAL_NS (100 * NS_PER_MS)

/* About what a worker needs, to copy and verify for one scan. */
#define SPARE_CPUS 0.25

/* Written by whoever last moved checked_ns forward. */
typedef struct PgAioCpuShared
{
	pg_atomic_uint64 checked_ns;
	pg_atomic_uint32 spare;
	PgAioCpuTimes times;
} PgAioCpuShared;

static PgAioCpuShared *shared;

size_t
pgaio_cpu_shmem_size(void)
{
	return CACHELINEALIGN(sizeof(PgAioCpuShared));
}

static void
pgaio_cpu_shmem_attach(void *place, bool found)
{
	shared = place;
	if (found)
		return;

	memset(shared, 0, sizeof(*shared));
	pg_atomic_init_u64(&shared->checked_ns, 0);
	pg_atomic_init_u32(&shared->spare, true);
}

PGAIO_DEFINE_SHMEM(pgaio_cpu, "AioCpu");

#ifdef __linux__

static FILE *
open_file(const char *directory, const char *name)
{
	char		path[MAXPGPATH];

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	return AllocateFile(path, "r");
}

/* Find the line of a file that begins with a prefix, and copy the rest of it. */
static bool
read_line(const char *directory, const char *name, const char *prefix, char *rest)
{
	FILE	   *file = open_file(directory, name);
	char		line[MAXPGPATH];
	bool		found = false;

	if (file == NULL)
		return false;
	while (!found && fgets(line, sizeof(line), file))
		found = strncmp(line, prefix, strlen(prefix)) == 0;
	FreeFile(file);

	if (found)
	{
		line[strcspn(line, "\n")] = '\0';
		strcpy(rest, line + strlen(prefix));
	}
	return found;
}

/* See proc_stat(5).  Time spent waiting for IO is idle too. */
static bool
read_idle_time(const char *root, PgAioCpuTimes *times)
{
	cpu_set_t	allowed;
	FILE	   *file;
	char		line[256];

	if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0 ||
		(file = open_file(root, "proc/stat")) == NULL)
		return false;

	while (fgets(line, sizeof(line), file) && strncmp(line, "cpu", 3) == 0)
	{
		int			cpu;
		double		idle;
		double		iowait;

		if (line[3] != ' ' && sscanf(line, "cpu%d %*s %*s %*s %lf %lf", &cpu, &idle, &iowait) == 3 &&
			CPU_ISSET(cpu, &allowed))
			times->idle_us += (idle + iowait) * 1e6 / sysconf(_SC_CLK_TCK);
	}
	FreeFile(file);
	return true;
}

/* See the kernel's cgroup-v2.rst.  Any ancestor of our group may have the limit. */
static void
read_quota(const char *root, PgAioCpuTimes *times)
{
	char text[	MAXPGPATH];
	char		group[MAXPGPATH];
	size_t		top = snprintf(group, sizeof(group), "%s/sys/fs/cgroup", root);

	if (!read_line(root, "proc/self/cgroup", "0::", text))
		return;
	strlcat(group, text, sizeof(group));

	for (; strlen(group) >= top; *strrchr(group, '/') = '\0')
	{
		double		quota;
		double		period;

		if (read_line(group, "cpu.max", "", text) &&
			sscanf(text, "%lf %lf", &quota, &period) == 2 && period > 0 &&
			(times->quota_cpus == 0 || quota / period < times->quota_cpus) &&
			read_line(group, "cpu.stat", "usage_usec ", text))
		{
			times->quota_cpus = quota / period;
			times->used_us = strtod(text, NULL);
		}
	}
}

#endif							/* __linux__ */

/* Read the kernel's figures, from the files below root.  Returns whether it has any. */
bool
pgaio_cpu_read_times(const char *root, PgAioCpuTimes *times)
{
	memset(times, 0, sizeof(*times));

#ifdef __linux__
	read_quota(root, times);
	return read_idle_time(root, times);
#else
	return false;
#endif
}

/* How many more CPUs could we have used between two readings? */
double
pgaio_cpu_idle(const PgAioCpuTimes *before, const PgAioCpuTimes *after, double elapsed_us)
{
	double		idle = (after->idle_us - before->idle_us) / elapsed_us;

	if (after->quota_cpus > 0)
		idle = Min(idle, after->quota_cpus - (after->used_us - before->used_us) / elapsed_us);
	return idle;
}

/* Would a worker have a CPU to itself, as far as we know?  This may open files. */
bool
pgaio_cpu_is_spare(void)
{
	int64		now_ns = pgaio_device_clock_ns();
	uint64		checked_ns = pg_atomic_read_u64(&shared->checked_ns);
	int64		elapsed_ns = now_ns - (int64) checked_ns;
	PgAioCpuTimes times;

	if (i64abs(elapsed_ns) >= CHECK_INTERVAL_NS &&
		pg_atomic_compare_exchange_u64(&shared->checked_ns, &checked_ns, now_ns) &&
		pgaio_cpu_read_times("", &times))
	{
		if (checked_ns != 0 && elapsed_ns > 0)
			pg_atomic_write_u32(&shared->spare,
								pgaio_cpu_idle(&shared->times, &times,
											   (double) elapsed_ns / NS_PER_US) >= SPARE_CPUS);
		shared->times = times;
	}

	return pg_atomic_read_u32(&shared->spare) || IS_INJECTION_POINT_ATTACHED("aio-cpu-is-spare");
}
