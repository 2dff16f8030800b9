"""Nie et al., section 4.2.1: a line through the origin, fitted to points with outliers."""

from __future__ import annotations

import math
from itertools import product
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from symloss.report.plots.style import FAINT, GRID, dress, legend_below, pen
from symloss.report.reproduction.lowrank import LOSSES, SCHEDULES, approximate, outliers
from symloss.report.reproduction.pages import Files, page
from symloss.transforms.proximal import Floats

PERCENTS, SIZES = (10, 20), (0.1, 0.5, 1, 2)
POINTS, SLOPE, NOISE, SEEDS = 100, 0.2, 0.05, 5
_NAMES = ("l2", "l1", "lp")  # The paper leaves the capped loss out here.


class Trial(NamedTuple):
    points: Floats
    slopes: list[float]  # For each loss.


def trial(percent: int, size: float, seed: int) -> Trial:
    random = np.random.default_rng(seed)
    line = np.outer([1, SLOPE], random.normal(size=POINTS))
    points = (
        line + size * outliers(random, line.shape, percent) + random.normal(0, NOISE, line.shape)
    )
    fits = [approximate(points, 1, LOSSES[name], SCHEDULES["slow"]) for name in _NAMES]
    return Trial(points, [float(fit[1] @ fit[0] / (fit[0] @ fit[0])) for fit in fits])


def files() -> Files:
    figure, angles = Figure(figsize=(10.5, 5.2), layout="constrained"), {}
    axes = figure.subplots(len(PERCENTS), len(SIZES), sharex=True, sharey=True)
    for ax, (percent, size) in zip(axes.flat, product(PERCENTS, SIZES), strict=True):
        runs = [trial(percent, size, seed) for seed in range(SEEDS)]
        gaps = np.arctan([run.slopes for run in runs]) - math.atan(SLOPE)
        angles[percent, size] = dict(zip(_NAMES, np.median(np.degrees(abs(gaps)), 0), strict=True))
        _draw(ax, runs[0], f"{percent}% of entries moved by {size}")
    legend_below(figure)
    settings = {"points": POINTS, "slope": SLOPE, "noise": NOISE, "seeds": SEEDS}
    text = page("line-fit.md", names=_NAMES, angles=angles, **settings)
    return {"line-fit.md": text, "figures/line-fit.svg": figure}


def _draw(ax: Axes, run: Trial, title: str) -> None:
    dress(ax, title)
    ax.grid(False)
    across = np.array([-3.2, 4.2])
    ax.plot(across, SLOPE * across, color=GRID, linewidth=7, label="true line")
    ax.plot(*run.points, "o", color=FAINT, markersize=2.5, markeredgewidth=0)
    for index, (name, slope) in enumerate(zip(_NAMES, run.slopes, strict=True)):
        ax.plot(across, slope * across, label=name, **pen(index).line)
