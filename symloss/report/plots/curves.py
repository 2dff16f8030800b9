"""Losses of one variable, overlaid on shared axes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from symloss.errors import LossError
from symloss.parse.messages import quoted
from symloss.report.plots.links import REFERENCE, draw_links, has_link
from symloss.report.plots.sketch import Floats, Interval, Sketch, Trace
from symloss.report.plots.style import FAINT, Pen, dress, pen
from symloss.report.selection import MEANINGS

PANELS = ("loss", "gradient", "hessian", "link")
DERIVATIVES, LINK = (0, 1, 2), 3  # Places in PANELS.
TITLES = ("Loss", "Gradient", "Hessian", "Link")
KEYS = {
    "kink": "kink",
    "value": "value at a jump",
    "limit": "one-sided limit",
    "concave": "not convex",
    "asymptote": "asymptote",
    "reference": "link of the log loss",
}

_MOST_CURVES, _UNLIKE_SCALES = 6, 3
_NEAR_POLE = (0.01, 0.06, 0.15)  # The share of the window, by order, that sets no limit of height.
_INVISIBLE_RATIO = 200  # What is this many times smaller than the axes' height cannot be seen.


class Overlay:
    """Sketches of one variable, traced across one window."""

    def __init__(self, sketches: Sequence[Sketch], window: Interval | None = None) -> None:
        self.sketches = sketches
        self.labels = [sketch.label for sketch in sketches]
        self.window = window or _hull([x for sketch in sketches for x in sketch.window])
        name, place = sketches[0].variable, sketches[0].place
        remarks = [f"Slice {place}"] if place else []
        if not all(sketch.has_true_slope for sketch in sketches):
            remarks.append("Derivatives under stop_gradient are not drawn")
        self.caption = ". ".join(remarks)
        self.variable = f"{MEANINGS.get(name, '')} {name}".strip()
        self.traces = [sketch.traces(self.window) for sketch in sketches]
        self.panels = (*DERIVATIVES, LINK) if any(map(has_link, sketches)) else DERIVATIVES
        self.titles = [TITLES[panel] for panel in self.panels]

    def keys(self, panels: Sequence[int] | None = None) -> list[str]:
        """The kinds of mark that appear."""
        shown = set(panels or self.panels)
        traces = [each[order] for each in self.traces for order in shown - {LINK}]
        used = {kind for trace in traces for kind in trace.marks}
        if LINK in shown:
            used.add("reference")
        used |= {"concave" for trace in traces if trace.concave.any()}
        used |= {"asymptote" for trace in traces if trace.poles or trace.asymptotes}
        return [kind for kind in KEYS if kind in used]

    def draw(self, ax: Axes, order: int) -> None:
        """On axes that hold curves already, the pens carry on and the limits only widen."""
        earlier = len(ax.get_legend_handles_labels()[0])
        if order == LINK:
            if LINK not in self.panels:
                label = quoted(self.labels[0])
                raise LossError(
                    f"Only a loss of a margin or a probability has a link, unlike {label}."
                )
            draw_links(ax, self.sketches, earlier)
            return
        slack = 0.02 * (self.window[1] - self.window[0])
        across, height = (self.window[0] - slack, self.window[1] + slack), self._height(order)
        if ax.has_data():
            across, height = _hull([*across, *ax.get_xlim()]), _hull([*height, *ax.get_ylim()])
        else:
            dress(ax, self.titles[order], self.variable)
            ax.axhline(0, color=FAINT, linewidth=0.6, zorder=1)
        ax.set(xlim=across, ylim=height)
        for index, (label, traces) in enumerate(zip(self.labels, self.traces, strict=True)):
            _draw(ax, traces[order], label, pen(earlier + index), self.window)

    def _height(self, order: int) -> Interval:
        """All of each curve's core, but not so much of a steep tail that the rest lie flat."""
        whole, needed = [], [0.0]
        for sketch, traces in zip(self.sketches, self.traces, strict=True):
            trace, reach = traces[order], _NEAR_POLE[order] * (self.window[1] - self.window[0])
            kept = np.isfinite(trace.y)
            spikes = _spikes(trace, reach) if order else []
            for pole in (*trace.poles, *spikes):
                kept &= abs(trace.x - pole) > reach
            if kept.any():
                x, y = trace.x[kept], trace.y[kept]
                levels = [line.level for line in trace.asymptotes if not line.slope]
                levels += [y for at in trace.marks.values() for x, y in at if x not in spikes]
                whole.append(_hull([*y, *levels]))
                core = y[(sketch.core[0] <= x) & (x <= sketch.core[1])]
                needed += [*core, *levels, y[abs(y).argmin()]]
        sizes = sorted(max(-lo, hi) for lo, hi in whole if lo or hi)
        if not sizes:
            return -1, 1
        cap = max(2.5 * sizes[(len(sizes) - 1) // 2], 1.3 * max(map(abs, needed)))
        lo, hi = _hull([y for ends in whole for y in ends])
        if (
            not 1e-12 < (hi - lo) / sizes[-1] < 10 / _INVISIBLE_RATIO
        ):  # Show 0, unless that flattens all.
            lo, hi = _hull([0, lo, hi])
        lo, hi = np.clip([lo, hi], -cap, cap)
        lo, hi = max(lo, -1e300), min(hi, 1e300)
        return lo - 0.06 * (hi - lo), hi + 0.06 * (hi - lo)


def overlays(sketches: Sequence[Sketch], window: Interval | None = None) -> Iterator[Overlay]:
    """One for each variable or, where that would crowd it, a few with losses of like scale."""
    for axis in dict.fromkeys(sketch.axis for sketch in sketches):
        alike = [sketch for sketch in sketches if sketch.axis == axis]
        widths = np.array([float(f"{np.ptp(sketch.window):.6g}") for sketch in alike])
        by_scale = np.argsort(widths, kind="stable")
        leaps = np.flatnonzero(widths[by_scale[1:]] > _UNLIKE_SCALES * widths[by_scale[:-1]]) + 1
        for group in np.split(by_scale, leaps if len(alike) > _MOST_CURVES else []):
            for part in np.array_split(group, math.ceil(len(group) / _MOST_CURVES)):
                yield Overlay([alike[k] for k in sorted(part)], window)


def key_handle(kind: str) -> Line2D:
    """A sample of a mark, for a legend."""
    look = _looks(FAINT)["stretch" if kind == "concave" else kind]
    return Line2D([], [], label=KEYS[kind], **look)


def _looks(colour: str) -> dict[str, dict[str, Any]]:
    point = {"color": colour, "linestyle": "none", "markersize": 5, "zorder": 4}
    halo = {"color": colour, "alpha": 0.2, "zorder": 1.5}
    return {
        "kink": point | {"marker": "D", "markeredgecolor": "white", "markeredgewidth": 0.5},
        "value": point | {"marker": "o", "zorder": 5},
        "limit": point | {"marker": "o", "markerfacecolor": "white", "markeredgewidth": 1.1},
        "concave": point | halo | {"marker": "o", "markersize": 13, "markeredgewidth": 0},
        "stretch": halo | {"linewidth": 7, "solid_capstyle": "butt"},
        "reference": REFERENCE,
        "asymptote": {"color": colour, "linewidth": 0.9, "linestyle": (0, (1, 2)), "zorder": 1.8},
    }


def _draw(ax: Axes, trace: Trace, label: str, pen: Pen, window: Interval) -> None:
    looks, y = _looks(pen.colour), _drawable(trace.y, ax.get_ylim())
    ax.plot(trace.x, y, label=label, **pen.line)
    if trace.concave.any():
        ax.plot(trace.x, np.where(trace.concave, y, np.nan), gid="concave", **looks["stretch"])
    for kind, points in trace.marks.items():
        ax.plot(*zip(*sorted(points), strict=True), gid=kind, **looks[kind])
    for pole in trace.poles:
        ax.axvline(pole, gid="asymptote", **looks["asymptote"])
    for side, level, slope in trace.asymptotes:
        x = np.array([sum(window) / 2, window[0] if side < 0 else window[1]])
        ax.plot(x, level + slope * x, gid="asymptote", **looks["asymptote"])


def _spikes(trace: Trace, reach: float) -> list[float]:
    """The ends of pieces that are all but poles, as where a logarithm is clipped."""
    size, gaps = abs(trace.y), np.isnan(trace.x)
    ends = np.flatnonzero((np.roll(gaps, 1) | np.roll(gaps, -1)) & np.isfinite(size))
    tall = [k for k in ends if size[k] > size[ends].max() / _INVISIBLE_RATIO]
    far = np.all(abs(trace.x[:, None] - trace.x[tall]) > reach, axis=1) & np.isfinite(size)
    rest, piece = size[far].max(initial=0), np.cumsum(gaps)
    tall = [k for k in tall if piece[k] in piece[far]]  # A narrow piece would vanish altogether.
    return [trace.x[k] for k in tall if size[k] / _INVISIBLE_RATIO > rest > 0]


def _drawable(y: Floats, height: Interval) -> Floats:
    """Far beyond the axes, infinity included, a value only has to point the line the right way."""
    far = min(1e6 * (height[1] - height[0]), 1e305)
    return np.clip(y, height[0] - far, height[1] + far)


def _hull(values: Sequence[float]) -> Interval:
    return float(min(values)), float(max(values))
