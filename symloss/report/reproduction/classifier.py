"""Nie et al., section 4.1: the hinge loss against the square loss, on a linear classifier."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from symloss.report.plots.style import FAINT, INK, dress, legend_below, pen
from symloss.report.reproduction.pages import Files, page
from symloss.transforms.proximal import Floats

LOSSES = ("hinge", "square")
DISTANCES = (0, 6, 12)  # How far some of the positive points are moved, away from the boundary.
EACH_CLASS, MOVED, SEEDS, PENALTY = 35, 12, 9, 0.01


class Trial(NamedTuple):
    points: Floats
    labels: Floats
    lines: list[Floats]  # For each loss, the two weights and the intercept.

    @property
    def errors(self) -> list[int]:
        return [int(np.sum((self.points @ w[:2] + w[2]) * self.labels <= 0)) for w in self.lines]


def trial(distance: float, seed: int) -> Trial:
    """Two classes that a line always separates."""
    from symloss.integrations.linear import fit_linear

    random = np.random.default_rng(seed)
    labels = np.repeat([1.0, -1.0], EACH_CLASS)
    depth, along = random.uniform(0.3, 2, labels.size), random.normal(size=labels.size)
    depth[:MOVED] += distance
    points = np.column_stack([labels * depth, along])
    fits = [fit_linear(points, labels, loss, alpha=PENALTY) for loss in LOSSES]
    return Trial(points, labels, [np.append(fit.coef, fit.intercept) for fit in fits])


def files() -> Files:
    trials = {d: [trial(d, seed) for seed in range(SEEDS)] for d in DISTANCES}
    errors = {d: np.sort([t.errors for t in runs], axis=0).T.tolist() for d, runs in trials.items()}
    figure = Figure(figsize=(10, 3.3), layout="constrained")
    for ax, (distance, runs) in zip(figure.subplots(1, 3), trials.items(), strict=True):
        _draw(ax, runs[0], f"{MOVED} points moved by {distance}" if distance else "No point moved")
    legend_below(figure)
    settings = {"each": EACH_CLASS, "moved": MOVED, "seeds": SEEDS, "penalty": PENALTY}
    text = page("classifier.md", losses=LOSSES, errors=errors, **settings)
    return {"classifier.md": text, "figures/classifier.svg": figure}


def _draw(ax: Axes, run: Trial, title: str) -> None:
    dress(ax, title, "first feature", "second feature")
    for label, marker, colour in ((1, "o", INK), (-1, "x", FAINT)):
        members = run.points[run.labels == label].T
        ax.plot(*members, marker, color=colour, markersize=3.5, label=f"label {label}")
    heights = np.array(ax.get_ylim())
    ax.set_ylim(*heights)
    for index, (loss, (across, along, intercept)) in enumerate(zip(LOSSES, run.lines, strict=True)):
        ax.plot(-(intercept + along * heights) / across, heights, label=loss, **pen(index).line)
