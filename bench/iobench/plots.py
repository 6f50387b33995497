"""The plots of the HTML report."""

from __future__ import annotations

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from . import analysis
from .contenders import CONTROL, OURS
from .results import CaseResult, Results, Run

COLOURS = {1: "#1a7f37", 0: "#666666", -1: "#cf222e"}

# Names come from users, and a $ in one is not mathematics.
mpl.rcParams["text.parse_math"] = False


def plain(value: float, _position: int) -> str:
    return f"{value:g}"


def draw_ratios(axes: Axes, results: Results, case: CaseResult, load: str) -> None:
    control = analysis.control(case, load)
    ratios = {
        name: ratio
        for name in analysis.contenders(results, case)
        if name not in (OURS, CONTROL) and (ratio := analysis.ratio(case, load, OURS, name))
    }
    if control:
        axes.axvspan(1 / control.spread, control.spread, color="#e8e8e8")
    axes.axvline(1, color="black", linewidth=0.8)
    for y, ratio in enumerate(ratios.values()):
        colour = COLOURS[ratio.direction(control)]
        axes.plot([ratio.low, ratio.high], [y, y], color=colour)
        axes.plot([ratio.median], [y], "o", color=colour)
    axes.set_yticks(range(len(ratios)), list(ratios))
    axes.set_ylim(max(1, len(ratios)) - 0.5, -0.5)
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    ticks = (
        (0.1, 0.2, 0.5, 1, 2, 5, 10, 20)
        if high / low > 4
        else (0.3, 0.5, 0.7, 0.8, 0.9, 1, 1.1, 1.25, 1.5, 2, 3)
    )
    axes.set_xticks(ticks)
    axes.set_xlim(min(low, 0.88), max(high, 1.12))
    axes.xaxis.set_major_formatter(FuncFormatter(plain))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlabel(f"fork / contender, {load} (grey band: noise)")


def last_runs(results: Results, case: CaseResult) -> list[Run]:
    return [
        analysis.runs_of(case, name)[-1]
        for name in analysis.contenders(results, case)
        if name != CONTROL
    ]


def draw_workers(axes: Axes, runs: list[Run]) -> None:
    for index, run in enumerate(runs):
        seconds = [sample.second for sample in run.pool]
        if any(sample.workers for sample in run.pool):
            axes.step(
                seconds,
                [sample.workers for sample in run.pool],
                where="post",
                color=f"C{index}",
                label=run.contender,
            )
        if run.contender == OURS:
            axes.step(
                seconds,
                [sample.target or 0 for sample in run.pool],
                ":",
                where="post",
                color="black",
                label="fork's target",
            )
    axes.set_ylabel("workers")
    axes.set_ylim(0, 34)
    if axes.lines:
        axes.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))


def overview(results: Results, case: CaseResult) -> Figure | None:
    """Each load's ratios, beside the pool's size during the last round."""
    if case.timeline:
        return None
    height = max(2.4, 0.8 + 0.25 * len(results.contenders))
    figure = Figure(figsize=(10.5, height * len(case.loads)), layout="constrained")
    grid = figure.add_gridspec(len(case.loads), 2)
    for index, load in enumerate(case.loads):
        draw_ratios(figure.add_subplot(grid[index, 0]), results, case, load)
    workers = figure.add_subplot(grid[0, 1])
    draw_workers(workers, last_runs(results, case))
    workers.set_xlabel("seconds into the last round")
    return figure


def timeline(results: Results, case: CaseResult) -> Figure | None:
    if not case.timeline:
        return None
    figure = Figure(figsize=(10.5, 7), layout="constrained")
    workers, depth, latency = figure.subplots(3, 1, sharex=True)
    runs = last_runs(results, case)
    draw_workers(workers, runs)
    for index, run in enumerate(runs):
        depth.plot(
            [sample.second for sample in run.pool],
            [sample.in_flight or 0 for sample in run.pool],
            color=f"C{index}",
            linewidth=1,
        )
        points = [point for load in run.loads.values() for point in load.latency_ms]
        latency.plot(*zip(*points), ".", color=f"C{index}", label=run.contender)
    for load in case.setup["loads"]:
        workers.text(load["start_second"], 34.5, load["name"], fontsize="small", va="bottom")
        for axes in (workers, depth, latency):
            axes.axvline(load["start_second"], color="#dddddd", zorder=0)
    depth.set_ylabel("reads in flight (pg_aios)")
    latency.set_yscale("log")
    latency.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
    latency.yaxis.set_major_formatter(FuncFormatter(plain))
    latency.yaxis.set_minor_formatter(NullFormatter())
    latency.set_ylabel("query latency, ms")
    latency.set_xlabel("seconds into the last round")
    latency.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return figure
