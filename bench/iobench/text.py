"""Reports as plain text."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

from . import analysis
from .results import CaseResult, Results

MAIL_WIDTH = 76
# The summary leaves out the columns after the verdict.
SUMMARY_COLUMNS = 4
NO_LOSS = "none that stands out from the noise"


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(len(row[i]) for row in rows) for i in range(len(rows[0]))]
    words = (0, 3, len(analysis.COLUMNS) - 1)
    return [
        "  "
        + "  ".join(
            cell.ljust(width) if i in words else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths))
        ).rstrip()
        for row in rows
    ]


def case_lines(results: Results, case: CaseResult, columns: int | None = None) -> list[str]:
    lines = ["", f"{case.scenario}: {case.name}"]
    for load in case.loads if case.runs else ():
        rows = [analysis.COLUMNS, *analysis.table(results, case, load)]
        lines += [f"  {analysis.heading(case, load)}", *aligned([row[:columns] for row in rows])]
    return lines + [f"  {note}" for note in analysis.notes(results, case)]


def loss_lines(results: Results) -> list[str]:
    losses = analysis.losses(results) or [NO_LOSS]
    return ["", "Where the fork's default loses:", *(f"  {loss}" for loss in losses)]


def summary(results: Results) -> str:
    """A report narrow enough to paste into an email."""
    lines = analysis.preamble(results) + loss_lines(results)
    for case in results.cases:
        lines += case_lines(results, case, SUMMARY_COLUMNS)
    return "".join(
        textwrap.fill(line, MAIL_WIDTH, subsequent_indent="    ") + "\n" for line in lines
    )
