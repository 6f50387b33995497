/*
 * The sleep, wake and retire protocol of worker_pool.c, for spin.
 *
 * Each d_step is a hold of AioWorkerSubmissionQueueLock.  Resizes, signals and
 * new workers may come at any moment, or never.  Nobody times out here, so a lost
 * wakeup is not made up for as it would be in the server.
 *
 * A process stands for each worker id, to keep the states few.
 *
 * Each -DWITHOUT_... takes one guard away.
 */
#define WORKERS 3

byte members, idle, depth;
byte target = 2, keep = 2;
bool latch[WORKERS], told_to_leave[WORKERS];

/* What may yet happen */
byte reads = 2, resizes = 1, signals = 1, starts = 4;

hidden byte rest, count, actives, kept;

inline lowest(set, n, result)
{
	rest = set;
	count = n;
	do
	:: count > 0 && rest != 0 -> rest = rest & (rest - 1); count--
	:: else -> break
	od;
	result = (set) & ~rest
}

inline dispatch(most)
{
	lowest(members, target, actives);
	wakeups = (depth < most -> depth : most);
	lowest(idle & actives, wakeups, wakeups);
	idle = idle & ~wakeups
}

/* After the lock is released, so an id may have a new owner by now. */
inline wake()
{
	do
	:: d_step { wakeups & 1 -> latch[0] = true; wakeups = wakeups & ~1 }
	:: d_step { (wakeups & 3) == 2 -> latch[1] = true; wakeups = wakeups & ~2 }
	:: d_step { wakeups == 4 -> latch[2] = true; wakeups = 0 }
	:: wakeups == 0 -> break
	od
}

active [WORKERS] proctype worker()
{
	byte self, wakeups;
	bool serving;

end_absent:
	atomic {
		starts > 0 && (~members & (members + 1)) == 1 << _pid -> starts--;
		self = 1 << _pid;
		members = members | self;
		latch[_pid] = false;
		told_to_leave[_pid] = false
	};

	do
	:: d_step {
		/* pgaio_pool_next_step() */
		idle = idle & ~self;
		lowest(members, keep, kept);
		if
		:: told_to_leave[_pid] || !(self & kept) -> members = members & ~self; self = 0
		:: else
		fi;
		lowest(members, target, actives);
#ifdef WITHOUT_DRAINING
		serving = depth > 0 && (self & actives);
#else
		serving = depth > 0 && ((self & actives) || members == 0);
#endif
		if
		:: serving -> depth--; dispatch(2)
		:: else ->
			idle = idle | self;
#ifndef WITHOUT_PASSING_ON
			dispatch(1)
#endif
		fi;
		skip
	   };
	   wake();
	   if
	   :: serving -> serving = false
	   :: !serving && self == 0 -> goto end_absent
	   :: else ->
end_asleep:
		latch[_pid];
		latch[_pid] = false
	   fi
	od
}

active proctype submitter()
{
	byte wakeups;

	do
	:: d_step {
		reads > 0 -> reads--;
#ifdef WITHOUT_FALLBACK
		depth++;
#else
		depth = depth + (members != 0);
#endif
		dispatch(1);
		skip
	   };
	   wake()
	:: break
	od
}

active proctype ticker()
{
	byte wakeups;

	do
	:: atomic {
		resizes > 0 -> resizes--;
		select(keep : 1 .. WORKERS);
		select(target : 1 .. keep);
		d_step {
			dispatch(1);
			lowest(members, keep, kept);
			wakeups = wakeups | (members & ~kept)
		}
	   };
	   wake()
	:: atomic {
		signals > 0 -> signals--;
		select(wakeups : 0 .. WORKERS - 1);
		told_to_leave[wakeups] = true;
		latch[wakeups] = true;
		wakeups = 0
	   }
	:: break
	od;
	starts = 0
}

/* When nothing more can happen, no read is left in the queue. */
active proctype judge()
{
	timeout;
	assert(depth == 0)
}
