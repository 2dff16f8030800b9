"""Nie et al., Table 2: a matrix of low rank, recovered from sparse errors."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from symloss.report.plots.style import COLOURS, FAINT, dress, legend_below
from symloss.report.reproduction.lowrank import LOSSES, SCHEDULES, approximate, outliers
from symloss.report.reproduction.pages import Files, page

RANK, PERCENT, SEEDS = 10, 10, 5
RECOVERED = 1e-7  # Below this, an error shows only where a solver stopped.

# The paper's errors, by the matrix's size m and the errors' size k, in the order of LOSSES.
PAPER = {
    (100, 0.01): (9.72e-4, 1.09e-8, 1.35e-3, 1.03e-8),
    (100, 1): (9.44e-2, 9.43e-9, 5.22e-9, 9.21e-9),
    (100, 5): (5.98e-1, 2.28e-1, 8.65e-9, 6.78e-9),
    (200, 0.01): (9.04e-4, 1.05e-8, 1.01e-3, 1.02e-8),
    (200, 1): (5.21e-2, 7.18e-9, 4.58e-9, 5.32e-9),
    (200, 5): (5.35e-1, 1.01e-1, 7.37e-9, 6.21e-9),
    (300, 0.01): (8.61e-4, 7.76e-9, 8.31e-4, 7.69e-9),
    (300, 1): (8.52e-2, 7.83e-9, 4.25e-9, 7.58e-9),
    (300, 5): (4.56e-1, 8.59e-2, 6.63e-9, 1.58e-8),
}


class Case(NamedTuple):
    m: int
    k: float
    loss: str
    schedule: str


class Result(NamedTuple):
    case: Case
    error: float  # The median, to two digits and no less than RECOVERED.
    recovered: int  # In so many of the seeds.

    @property
    def paper(self) -> float:
        return PAPER[self.case.m, self.case.k][list(LOSSES).index(self.case.loss)]

    @property
    def setting(self) -> tuple[str, float]:
        return self.case.loss, self.case.k

    @property
    def shortfall(self) -> float:
        return self.paper / self.error

    @property
    def agrees(self) -> bool:
        return (self.error <= RECOVERED) == (self.paper <= RECOVERED)


CASES = [Case(*size, *rest) for size in PAPER for rest in product(LOSSES, SCHEDULES)]


def run(case: Case) -> Result:
    errors = []
    for seed in range(SEEDS):
        random = np.random.default_rng(seed)
        with threadpool_limits(1):  # On matrices this small, threads only wait for each other.
            truth = random.normal(size=(case.m, RANK)) @ random.normal(size=(RANK, case.m))
            noisy = truth + case.k * outliers(random, truth.shape, PERCENT)
            fit = approximate(noisy, RANK, LOSSES[case.loss], SCHEDULES[case.schedule])
            errors.append(np.linalg.norm(fit - truth) / np.linalg.norm(truth))
    median = max(float(f"{np.median(errors):.1e}"), RECOVERED)
    return Result(case, median, int(np.sum(np.array(errors) <= RECOVERED)))


def files(results: Sequence[Result]) -> Files:
    sheet = io.StringIO()
    rows = [(*result.case, result.error, result.recovered, result.paper) for result in results]
    csv.writer(sheet, lineterminator="\n").writerows(
        [(*Case._fields, "error", "recovered", "paper"), *rows]
    )
    by_case = {tuple(result.case): result for result in results}
    settings = {"rank": RANK, "percent": PERCENT, "seeds": SEEDS, "floor": RECOVERED}
    content = {"results": by_case, "sizes": list(PAPER), "losses": LOSSES, "schedules": SCHEDULES}
    return {
        "recovery.md": page("recovery.md", **settings, **content),
        "recovery.csv": sheet.getvalue(),
        "figures/recovery.svg": _figure(results),
    }


def _figure(results: Sequence[Result]) -> Figure:
    figure = Figure(figsize=(10.5, 3.4), layout="constrained")
    place = {size: 4 * (n % 3) + n // 3 for n, size in enumerate(PAPER)}
    for ax, loss in zip(figure.subplots(1, len(LOSSES), sharey=True), LOSSES, strict=True):
        dress(ax, loss, "", "log10 of the relative error" if ax is figure.axes[0] else "")
        own = [result for result in results if result.case.loss == loss]
        for schedule, marker, colour in zip(SCHEDULES, "ox", COLOURS, strict=False):
            runs = [result for result in own if result.case.schedule == schedule]
            points = [place[run.case[:2]] for run in runs], np.log10([run.error for run in runs])
            ax.plot(*points, marker, color=colour, markersize=5, label=f"ours, {schedule} schedule")
        papers = np.log10([max(run.paper, RECOVERED) for run in runs])
        ax.plot(points[0], papers, "s", color=FAINT, fillstyle="none", markersize=9, label="paper")
        ax.set_xticks([1, 5, 9], [f"k = {k}" for m, k in list(PAPER)[:3]])
        ax.grid(axis="x", visible=False)
        ax.set_xlim(-1, 11)
    figure.axes[0].set_yticks([-7, -5, -3, -1], ["≤ −7", "−5", "−3", "−1"])
    legend_below(figure, title="Each group of three is m = 100, 200 and 300")
    return figure
