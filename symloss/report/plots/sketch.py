"""What there is to draw of one loss. Every mark is read off its pieces and sign charts."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
from flint import arb
from numpy.typing import NDArray

from symloss import reading
from symloss.algebra.balls import precision, taylor
from symloss.lazy import lazy
from symloss.model import Loss
from symloss.parse.stop_gradient import stops_a_variable
from symloss.pieces import Joint, Piece
from symloss.pieces.floats import finite_curve, to_float
from symloss.properties.convexity import fault_at
from symloss.properties.finding import break_at
from symloss.prove.chart import Stretch
from symloss.prove.limits import limit
from symloss.report.selection import slice_place, sliced
from symloss.terms import ZERO, Term, as_term
from symloss.terms.budget import Undecided, allowance

T = TypeVar("T")
Floats = NDArray[np.float64]
Interval = tuple[float, float]

_BUDGET = 400_000  # For each question. What is not settled by then goes unmarked.
_POINTS, _LEAST_POINTS = 200, 14  # Across the window, and between two landmarks.
_MOST_POINTS = 4000  # On a piece whose turns are not all known.


class Asymptote(NamedTuple):
    """The line y = level + slope x, towards the lower (-1) or upper (1) end."""

    side: int
    level: float
    slope: float = 0


@dataclass
class Trace:
    """L, L' or L'' across a window. NaN parts the line wherever the function is not continuous."""

    x: Floats
    y: Floats
    concave: NDArray[np.bool_]  # Which samples lie where L'' is proved negative.
    marks: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    poles: list[float] = field(default_factory=list)
    asymptotes: list[Asymptote] = field(default_factory=list)

    def mark(self, kind: str, x: float, y: float) -> None:
        if math.isfinite(y):
            self.marks.setdefault(kind, []).append((x, y))


class Sketch:
    """A loss whose parameters all have values. Of several variables, it is a slice."""

    def __init__(self, loss: Loss, label: str) -> None:
        self.has_true_slope = not stops_a_variable(loss)
        self.loss = loss = sliced(loss)
        self.curve, self.label = finite_curve(loss), label
        self.variable, self.place = self.curve.x.name, slice_place(loss)
        self.axis = f"{self.variable} {self.place}".strip()  # What a shared axis needs.
        self.domain = to_float(self.curve.domain.lo), to_float(self.curve.domain.hi)

    @lazy
    def core(self) -> Interval:
        """The least interval with all the joints, extrema and inflections."""
        points = {to_float(joint.at) for joint in self.curve.joints}
        for order in (1, 2, 3, 4):  # Higher orders only reveal the scale of a plain loss.
            if order < 3 or len(set(filter(math.isfinite, points))) < 2:
                charts = (_stretches(piece, order) for piece in self.curve.pieces)
                pairs = (pair for stretches in charts for pair in pairwise(stretches))
                # Where a chart merely gives up, there is nothing to see.
                points |= {to_float(b.lo) for a, b in pairs if None not in (a.sign, b.sign)}
        finite = [point for point in points if abs(point) < 1e150] or [0.0]
        return min(finite), max(finite)

    @lazy
    def window(self) -> Interval:
        """The core, with enough on each side to show the tails."""
        lo, hi = self.core
        if self.curve.period:
            return lo, hi
        if self.variable == "z":  # A margin is read against the decision boundary.
            lo, hi = min(lo, -hi), max(hi, -lo)
        margin = hi - lo or 3 * self._scale(lo)
        if lo < hi and (len(self.curve.pieces) > 1 or self.variable == "z"):  # Less to see there.
            margin = min(0.75 * margin, max(3, 0.3 * margin))
        margin = max(margin, 1e-9 * abs(lo))
        return max(lo - margin, self.domain[0]), min(hi + margin, self.domain[1])

    def _scale(self, centre: float) -> float:
        """For a loss with one landmark at most: 1, unless it is exponential at another rate."""
        pieces = [p for p in self.curve.pieces if to_float(p.span.hi) > centre]
        if len(self.curve.pieces) > 1 or not pieces or centre in self.domain:
            return 1
        _, slope, curvature = _values(pieces[0], centre)
        scale = abs(slope / curvature) if curvature else 0
        return scale if 0 < scale < 0.25 or 4 < scale < 1e150 else 1

    def values(self, points: Floats) -> Floats:
        """L at points inside its domain. At a joint, it is the piece on the right."""
        joints = [to_float(piece.span.hi) for piece in self.curve.pieces[:-1]]
        pieces = (self.curve.pieces[k] for k in np.searchsorted(joints, points, side="right"))
        return np.array([_values(piece, x)[0] for piece, x in zip(pieces, points, strict=True)])

    def traces(self, window: Interval) -> list[Trace]:
        """L, L' and L''. Under stop_gradient only L, whose slope is not the one in training."""
        value, *derivatives = self._traces(window)
        if self.has_true_slope:
            return [value, *derivatives]
        nothing = Trace(value.x, np.full_like(value.y, np.nan), np.zeros_like(value.concave))
        return [value, nothing, nothing]

    def _traces(self, window: Interval) -> list[Trace]:
        if self.curve.period:  # Its pieces are endless, so list those that reach the window.
            lo, hi = window[0] - np.ptp(window) / 64, window[1] + np.ptp(window) / 64
            return Sketch(reading.loss(self.loss, domain=f"({lo}, {hi})"), "").traces(window)
        blocks = [block for piece in self.curve.pieces for block in self._sampled(piece, window)]
        table = np.vstack([np.empty((0, 5)), *blocks])
        traces = [Trace(table[:, 0], table[:, 1 + k], table[:, 4] > 0) for k in range(3)]
        for joint in self.curve.joints:
            if window[0] <= to_float(joint.at) <= window[1]:
                _if_decided(partial(self._mark_joint, joint, traces))
        for side, piece in ((-1, self.curve.pieces[0]), (1, self.curve.pieces[-1])):
            if piece.span.end(side).is_infinite:
                _if_decided(partial(_add_asymptotes, piece, side, traces))
        return traces

    def _sampled(self, piece: Piece, window: Interval) -> Iterator[Floats]:
        """Rows of x, L, L', L'' and whether L is concave there; then a row of NaN."""
        ends = to_float(piece.span.lo), to_float(piece.span.hi)
        lo, hi = max(ends[0], window[0]), min(ends[1], window[1])
        if not lo < hi:
            return
        bends = _stretches(piece, 2)
        if any(stretch.sign is None for stretch in bends):  # A finite part may yet be decided.
            first, last = (as_term(Fraction(x)) for x in (lo, hi))
            part = piece.span.part(
                piece.span.lo if lo == ends[0] else first, piece.span.hi if hi == ends[1] else last
            )
            bends = _stretches(Piece(part, piece.formula), 2)
        cuts = {to_float(s.lo) for s in (*_stretches(piece, 1), *bends)} | set(self.window)
        parts = pairwise([lo, *sorted(cut for cut in cuts if lo < cut < hi), hi])
        x = np.unique([x for a, b in parts for x in _spread(a, b, window)])
        rows = np.array([[at, *_values(piece, at), 0] for at in x])
        if any(stretch.sign is None for stretch in bends):
            rows = _refined(piece, rows)
            x = rows[:, 0]
        for side, row in ((-1, rows[0]), (1, rows[-1])):
            if row[0] == (ends[0] if side < 0 else ends[1]):
                row[1:4] = [_limit(piece, side, order) for order in range(3)]
        for stretch in bends:
            if stretch.sign == -1:
                rows[(to_float(stretch.lo) <= x) & (x <= to_float(stretch.hi)), 4] = 1
        yield from (rows, np.full((1, 5), np.nan))

    def _mark_joint(self, joint: Joint, traces: list[Trace]) -> None:
        at = to_float(joint.at)
        limits = [[_limit(piece, side, k) for piece, side in joint.sides()] for k in range(3)]
        for trace, sided in zip(traces, limits, strict=True):
            if any(map(math.isinf, sided)):
                trace.poles.append(at)
        value = to_float(joint.value) if joint.value else math.nan
        orders = range(3 if joint.left and joint.right else 1)
        broken = next((k for k in orders if not joint.value or break_at(self.curve, joint, k)), 3)
        for order in range(broken, 3):
            if order == 0 or (order == 1 and len(orders) > 1) or len(set(limits[order])) > 1:
                for level in set(limits[order]) - {value if order == 0 else None}:
                    traces[order].mark("limit", at, level)
        if broken == 0:
            traces[0].mark("value", at, value)
        elif broken == 1:
            traces[0].mark("kink", at, value)
            if fault_at(self.curve, joint):
                traces[0].mark("concave", at, value)


def _if_decided(question: Callable[[], T]) -> T | None:
    try:
        with allowance(_BUDGET):
            return question()
    except Undecided:
        return None


def _stretches(piece: Piece, order: int) -> list[Stretch]:
    unknown = Stretch(piece.span.lo, piece.span.hi, None, ())
    return _if_decided(lambda: piece.chart(order)) or [unknown]


def _limit(piece: Piece, side: int, order: int) -> float:
    found = _if_decided(lambda: piece.limit(side, order))
    return to_float(found) if found else math.nan


def _add_asymptotes(piece: Piece, side: int, traces: list[Trace]) -> None:
    """A line is no asymptote of itself, and the axis shows one of a derivative at zero."""

    def finite(term: Term | None) -> bool:
        return term is not None and not term.is_infinite

    for order in (1, 2):
        level = _limit(piece, side, order)
        if math.isfinite(level) and level and piece.term(order + 1) is not ZERO:
            traces[order].asymptotes.append(Asymptote(side, level))
    slope = piece.limit(side, 1)
    if slope and finite(slope) and piece.term(2) is not ZERO:
        offset = limit(piece.formula - slope * piece.span.x.term, piece.span, side)
        if offset and finite(offset):
            traces[0].asymptotes.append(Asymptote(side, to_float(offset), to_float(slope)))


def _spread(a: float, b: float, window: Interval) -> list[float]:
    """Points from a to b that crowd towards both, where a slope may be infinite."""
    count = max(_LEAST_POINTS, round(_POINTS * (b - a) / (window[1] - window[0])))
    shares = (1 - np.cos(np.linspace(0, math.pi, count)[1:-1])) / 2
    return [a, *(a + (b - a) * shares), b]


def _refined(piece: Piece, rows: Floats) -> Floats:
    """Halve each step that the derivatives do not explain, or a fast sine would look slow."""
    while True:
        x, value, slope, bend = rows[:, :4].T
        with np.errstate(all="ignore"):
            miss = abs(np.diff(slope) - np.diff(x) * (bend[1:] + bend[:-1]) / 2)
            miss += abs(np.diff(value) / np.diff(x) - (slope[1:] + slope[:-1]) / 2)
            coarse = miss > 0.02 * np.max(abs(slope), where=np.isfinite(slope), initial=0)
        middles = np.setdiff1d(((x[1:] + x[:-1]) / 2)[coarse], x)
        if not middles.size or len(rows) > _MOST_POINTS:
            return rows
        rows = np.vstack([rows, [[at, *_values(piece, at), 0] for at in middles]])
        rows = rows[rows[:, 0].argsort()]


def _values(piece: Piece, x: float) -> tuple[float, float, float]:
    """L, L' and L'' in ball arithmetic, which neither overflows nor cancels unnoticed."""
    for bits in (96, 1024):
        with precision(bits):
            balls = taylor(piece.formula, piece.span.x, arb(x), 3)
        if all(ball.rel_accuracy_bits() > 24 for ball in balls):
            break
    value, slope, half = (0.0 if b.is_finite() and 0 in b else float(b) for b in balls)
    return value, slope, 2 * half
