/*-------------------------------------------------------------------------
 *
 * aio_cpu.h
 *	  Finding out whether a CPU is idle.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/include/storage/aio_cpu.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef AIO_CPU_H
#define AIO_CPU_H

/* Running totals, of which only differences mean anything. */
typedef struct PgAioCpuTimes
{
	double		idle_us;		/* of the CPUs that we may run on */
	double		quota_cpus;		/* the tightest cgroup's limit, or 0 */
	double		used_us;		/* by that cgroup */
} PgAioCpuTimes;

extern size_t pgaio_cpu_shmem_size(void);
extern void pgaio_cpu_shmem_init(void);
extern bool pgaio_cpu_is_spare(void);

/* for tests */
extern bool pgaio_cpu_read_times(const char *root, PgAioCpuTimes *times);
extern double pgaio_cpu_idle(const PgAioCpuTimes *before, const PgAioCpuTimes *after,
							 double elapsed_us);

#endif							/* AIO_CPU_H */
