"""A scratch PostgreSQL cluster, reachable only through a private socket."""

from __future__ import annotations

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .janitor import Janitor
from .process import Command, capture
from .project import ForkError, Project


class Scratch:
    """A directory that servers may write to, and that is removed at the end."""

    def __init__(self, parent: Path, janitor: Janitor) -> None:
        self.janitor = janitor
        self.path = self._make(parent)
        # Apart from the rest, since the path of a socket has to be short.
        self.sockets = self._make(Path("/tmp"))

    def _make(self, parent: Path) -> Path:
        path = Path(tempfile.mkdtemp(prefix="io-pool-", dir=parent)).resolve()
        self.janitor.at_end("rm", "-rf", "--one-file-system", path)
        capture(unprivileged(path, ["true"]))
        return path


def unprivileged(writable: Path, command: Command) -> Command:
    return [Project.here().root / "tools" / "unprivileged", writable, *command]


@dataclass(frozen=True)
class Cluster:
    bindir: Path
    data: Path
    scratch: Scratch
    database: str = "postgres"

    @property
    def environment(self) -> dict[str, str]:
        """Whatever PGHOST and the like say, clients must reach this cluster alone."""
        env = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        env.update(
            PGHOST=str(self.scratch.sockets),
            PGPORT="5432",
            PGUSER="postgres",
            PGDATABASE=self.database,
            LC_ALL="C",
        )
        return env

    @property
    def log(self) -> Path:
        return self.scratch.path / "server.log"

    def create(self) -> None:
        initdb: Command = [
            self.bindir / "initdb",
            "--no-sync",
            "--auth=trust",
            "--data-checksums",
            "--username=postgres",
            "--encoding=UTF8",
            "--pgdata",
            self.data,
        ]
        capture(
            unprivileged(self.scratch.path, initdb), cwd=self.scratch.path, env=self.environment
        )

    def psql(self) -> list[str]:
        return [
            str(self.bindir / "psql"),
            "--no-psqlrc",
            "--quiet",
            "--no-align",
            "--tuples-only",
            "--set=ON_ERROR_STOP=1",
        ]

    def sql(self, script: str) -> str:
        return capture(self.psql(), env=self.environment, stdin=script.encode()).decode().strip()

    def _is_ready(self, pid: int) -> bool:
        with suppress(FileNotFoundError):
            lines = (self.data / "postmaster.pid").read_text().splitlines()
            return lines[:1] == [str(pid)] and lines[-1].strip() == "ready"
        return False

    @contextmanager
    def running(
        self, settings: Mapping[str, str], variables: Mapping[str, str] | None = None
    ) -> Iterator[subprocess.Popen[bytes]]:
        """Run the server, as our child, for the length of the block."""
        private = {
            "data_directory": str(self.data),
            "listen_addresses": "",
            "port": "5432",
            "unix_socket_directories": str(self.scratch.sockets),
        }
        options = [f"--{name}={value}" for name, value in {**settings, **private}.items()]
        command: Command = [self.bindir / "postgres", "-D", self.data]
        with open(self.log, "wb") as output:
            server = subprocess.Popen(
                unprivileged(self.scratch.path, [*command, *options]),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=self.scratch.path,
                env={**self.environment, **(variables or {})},
                start_new_session=True,
            )
        with self.scratch.janitor.watching(server):
            while not self._is_ready(server.pid):
                if server.poll() is not None:
                    said = self.log.read_text(errors="replace").strip()
                    raise ForkError(f"the server did not start:\n{said}")
                time.sleep(0.005)
            yield server
