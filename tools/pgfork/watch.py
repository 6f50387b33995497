"""./fork watch: a live view of a server's pool."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .process import CommandError, capture
from .project import ForkError, Project

BARS = " ▁▂▃▄▅▆▇█"

# Quoted by the server, since the extension can be in any schema.
SCHEMA = """
SELECT current_setting('io_method', true),
       current_setting('io_worker_shortcuts', true) IS NOT NULL, current_database(),
       (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'pg_io_workers')
"""

STATE = """
SELECT json_build_object(
    'second', extract(epoch FROM clock_timestamp()), 'running', running_workers,
    'active', active_workers, 'minimum', min_workers, 'maximum', max_workers,
    'depth', queue_depth, 'reason', reason, 'worker_reads', worker_reads,
    'other_reads', overflow_reads + sync_reads + cached_reads + hinted_reads,
    'service_ms', service_time)
FROM {schema}.pg_io_worker_pool, {schema}.pg_io_worker_stats
"""


@dataclass(frozen=True)
class State:
    second: float
    running: int
    active: int
    minimum: int
    maximum: int
    depth: int
    reason: str
    worker_reads: int
    other_reads: int
    service_ms: float


def find_psql(project: Project) -> Path:
    for candidate in (project.work / "install-fork/bin/psql", shutil.which("psql")):
        if candidate and Path(candidate).exists():
            return Path(candidate)
    raise ForkError('psql is not on the PATH; install it, or build it with "./fork run"')


@contextmanager
def states(
    psql: Path, interval: float, conninfo: str | None = None, env: Mapping[str, str] | None = None
) -> Iterator[Iterator[State]]:
    """Yield the pool's state at every interval, over one connection."""
    command = [
        str(psql),
        "--no-psqlrc",
        "--quiet",
        "--no-align",
        "--tuples-only",
        "--set=ON_ERROR_STOP=1",
        *([f"--dbname={conninfo}"] if conninfo else []),
    ]
    try:
        answer = capture([*command, "--field-separator-zero", "-c", SCHEMA], env=env).decode()
    except CommandError as error:
        # Leave out the command line, which may hold a password.
        raise ForkError(error.said) from None
    method, is_fork, database, schema = answer.removesuffix("\n").split("\0")
    if is_fork != "t":
        raise ForkError("this server is not running the fork")
    if method != "worker":
        raise ForkError(f"this server has io_method = {method}, and so no pool")
    if not schema:
        raise ForkError(f'run "CREATE EXTENSION pg_io_workers" in database "{database}" first')

    with subprocess.Popen(
        command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as session:
        assert session.stdin and session.stdout

        def read(lines: Iterator[str]) -> Iterator[State]:
            yield from (State(**json.loads(line)) for line in lines if line.strip())
            raise ForkError("psql has stopped watching; see its message above")

        try:
            session.stdin.write(f"{STATE.format(schema=schema)} \\watch {interval}\n")
            session.stdin.close()
            yield read(iter(session.stdout))
        finally:
            session.terminate()


def sparkline(values: Sequence[float], top: float) -> str:
    steps = len(BARS) - 1
    return "".join(BARS[min(steps, -int(-steps * value // top)) if top else 0] for value in values)


class Display:
    """Redraws a few lines on a terminal, and prints a line a state otherwise."""

    def __init__(self) -> None:
        self.history: deque[tuple[float, float, float]] = deque(maxlen=200)
        self.previous: State | None = None
        self.drawn = 0

    def keep(self) -> None:
        """Leave what is on the screen there, and go on below it."""
        self.drawn = 0

    def show(self, state: State) -> None:
        before, self.previous = self.previous or state, state
        seconds = max(state.second - before.second, 1e-9)
        # A reset of the counters makes them go back.
        reads = max(0, state.worker_reads - before.worker_reads)
        others = max(0, state.other_reads - before.other_reads)
        latency = max(0, state.service_ms - before.service_ms) / reads if reads else 0
        self.history.append((state.running, state.depth, latency))

        if not sys.stdout.isatty():
            clock = time.strftime("%H:%M:%S", time.localtime(state.second))
            print(
                f"{clock} workers={state.running} active={state.active} depth={state.depth} "
                f"worker_reads/s={reads / seconds:.0f} other_reads/s={others / seconds:.0f} "
                f"latency_ms={latency:.3f} reason={state.reason}",
                flush=True,
            )
            return

        columns = shutil.get_terminal_size().columns - 1
        workers, depths, latencies = zip(*list(self.history)[-max(1, columns - 22) :])
        bounds = f"{state.minimum} to {state.maximum}"
        lines = [
            f"{state.reason}: {state.active} of {state.running} workers active (bounds {bounds})",
            f"reads a second: {reads / seconds:.0f} by workers, {others / seconds:.0f} by others",
            f"workers     {state.running:>7}  {sparkline(workers, state.maximum)}",
            f"queue depth {state.depth:>7}  {sparkline(depths, max(depths))}",
            f"latency, ms {latency:>7.3f}  {sparkline(latencies, max(latencies))}",
        ]
        up = f"\033[{self.drawn}F" if self.drawn else ""
        print(up + "".join(f"\033[K{line[:columns]}\n" for line in lines), end="", flush=True)
        self.drawn = len(lines)


def watch(project: Project, conninfo: str | None, interval: float) -> None:
    display = Display()
    try:
        with states(find_psql(project), interval, conninfo) as pool:
            for state in pool:
                display.show(state)
    except (KeyboardInterrupt, BrokenPipeError):
        pass  # the usual ways to stop watching
