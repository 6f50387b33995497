/*-------------------------------------------------------------------------
 *
 * io_worker_clock.h
 *	  The clock of the IO worker pool.
 *
 * Copyright (c) 2026, PostgreSQL Global Development Group
 *
 * src/include/storage/io_worker_clock.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef IO_WORKER_CLOCK_H
#define IO_WORKER_CLOCK_H

#include "portability/instr_time.h"

/* A monotonic clock that all processes share. */
static inline int64
pgaio_clock_ns(void)
{
	instr_time	now;

	INSTR_TIME_SET_CURRENT(now);
	return INSTR_TIME_GET_NANOSEC(now);
}

/*
 * Is a deadline still to come, given that it was set at most span_ns ahead?
 *
 * If it is much further off than that, the clock has gone back after all, as it
 * can where instr_time.h finds no monotonic one.  Nothing should then be put off
 * until it has caught up.
 */
static inline bool
pgaio_clock_before(int64 now_ns, int64 deadline_ns, int64 span_ns)
{
	return now_ns < deadline_ns && deadline_ns - now_ns <= span_ns + NS_PER_S;
}

#endif							/* IO_WORKER_CLOCK_H */
