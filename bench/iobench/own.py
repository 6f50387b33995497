"""A scenario from a user's own data, statements and pgbench scripts."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pglast.parser import ParseError, scan

from pgfork.process import step
from pgfork.project import ForkError

from . import originals
from .model import BLOCK, Cache, Case, Dataset, Device, Load, Scenario

NAME_WIDTH = 50

# These only set up the session for the statements after them.
SETUP = re.compile(r"(?i)(SET|RESET|PREPARE|DEALLOCATE|LOAD)\b")
TRANSACTION = re.compile(r"(?i)(BEGIN|START|COMMIT|END|ROLLBACK|ABORT)\b")

# A word of these in a string or a name costs only needless copies.
WRITES = re.compile(
    r"(?i)\b(INSERT|UPDATE|DELETE|MERGE|COPY|INTO|CALL|DO|CREATE|ALTER|DROP|TRUNCATE|REFRESH"
    r"|VACUUM|CLUSTER|REINDEX|EXECUTE|SHARE|nextval)\b|^ANALY[SZ]E\b"
)

# The user's server would have these, which the other scenarios turn off.
USUAL = {"jit": "on", "max_parallel_workers_per_gather": "2"}


@dataclass(frozen=True)
class Statement:
    line: int
    text: str
    comment: str  # the last on a line of its own before it


def read_text(path: Path) -> str:
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeError as error:
        raise ForkError(f"{path} is not in UTF-8: {error}") from error
    if "\0" in text:
        raise ForkError(f"{path} is not in UTF-8: it has zero bytes")
    return text


def split(path: Path) -> Iterator[Statement]:
    text = read_text(path) + "\n;"
    try:
        tokens = scan(text)
    except ParseError as error:
        message, position = error.args
        line = text.count("\n", 0, position or 0) + 1
        raise ForkError(f"{path}:{line}: {textwrap.shorten(message, 100)}") from error

    start: int | None = None
    end = skip_to = 0
    comment = ""
    for token in tokens:
        word = text[token.start : token.end + 1]
        if token.start < skip_to:
            continue
        if token.name in ("SQL_COMMENT", "C_COMMENT"):
            if start is None and not text[: token.start].rpartition("\n")[2].strip():
                comment = word.strip("-/* \t\n")
        elif word == "\\":
            skip_to = text.index("\n", token.start)
            step(f"{path}: leaving out psql's command {text[token.start : skip_to]}")
        elif word != ";":
            start = token.start if start is None else start
            end = token.end + 1

        if start is not None and word in ("\\", ";"):
            yield Statement(text.count("\n", 0, start) + 1, text[start:end], comment)
            start, comment = None, ""


def statement_loads(path: Path) -> list[Load]:
    loads = []
    preamble: tuple[str, ...] = ()
    for statement in split(path):
        if SETUP.match(statement.text):
            preamble += (statement.text,)
        elif TRANSACTION.match(statement.text):
            step(f"{path}:{statement.line}: leaving this out, since each statement runs alone")
        else:
            label = " ".join((statement.comment or statement.text).split())[:NAME_WIDTH].rstrip()
            name = f"{path.name}:{statement.line} {label}"
            loads.append(Load(name, statement.text, None, transactions=1, preamble=preamble))
    if not loads:
        raise ForkError(f"{path} has no statement to run")
    return loads


@dataclass(frozen=True)
class OwnWork:
    data: Path
    database: str | None
    statements: Sequence[Path]
    scripts: Sequence[Path]
    clients: int
    device: Device | None
    settings: Mapping[str, str]
    writes: bool  # even if it does not look so

    def _cases(self, dataset: Dataset, load: Load) -> Iterator[Case]:
        writes = self.writes or bool(WRITES.search(load.script))
        guard = {} if writes else {"default_transaction_read_only": "on"}
        cold = Case(
            f"{load.name}, cold",
            dataset,
            Cache.COLD,
            [replace(load, name="statement" if load.transactions else "script", settings=guard)],
            device={0: self.device} if self.device else {},
            settings={**USUAL, **self.settings},
            writes=writes,
        )
        yield cold
        # A statement that only reads is repeated, since once may be too brief to time.
        again = cold.loads if writes else [replace(cold.loads[0], transactions=None)]
        yield replace(cold, name=f"{load.name}, warm", cache=Cache.AGAIN, loads=again)

    def scenario(self) -> Scenario:
        loads = [load for path in self.statements for load in statement_loads(path)]
        loads += [Load(path.name, read_text(path), None, self.clients) for path in self.scripts]
        if not self.data.exists():
            raise ForkError(f"--data {self.data} does not exist")
        data = self.data.resolve()
        blocks = originals.bytes_needed(data) // BLOCK + 1
        dataset = Dataset("", blocks, bool(self.device), original=data, database=self.database)
        cases = [case for load in loads for case in self._cases(dataset, load)]
        return Scenario("own", f"Your statements, on copies of {self.data.name}.", cases)
