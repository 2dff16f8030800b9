"""The inputs of a loss: where they may lie, where they mostly do, and points to measure at."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from symloss.algebra.factoring import linear_in
from symloss.export.stabilise.balls import to_float
from symloss.export.stabilise.floats import Array, shortened
from symloss.export.stabilise.formulas import chosen
from symloss.export.stabilise.signs import Signs
from symloss.formula.tree import Node, apply
from symloss.formula.tree import symbol as name_of
from symloss.model import Loss
from symloss.terms import ONE, ZERO, Atom, Term, symbol

# How many powers of ten, on each side of 1, sizes are drawn from.
DECADES, SINGLE_DECADES, DOUBLE_DECADES = 9, 37, 306

Box = list[tuple[float, float]]


class Input(NamedTuple):
    symbol: Atom
    lowest: float = -math.inf
    highest: float = math.inf
    closed_ends: tuple[float, ...] = ()
    landmarks: tuple[float, ...] = ()  # Where a narrow feature may lie.
    is_target: bool = False  # It is often a label of 1.

    @property
    def exact_values(self) -> tuple[float, ...]:
        """Those that have not been rounded, so that an error cannot be put down to them."""
        return (*self.closed_ends, 1.0) if self.is_target else self.closed_ends

    @property
    def interval(self) -> tuple[float, float]:
        return self.lowest, self.highest

    def at_distance(self, size: Array, side: Array) -> Array:
        """The values that lie so far from an end, or from 0. `side` picks one of two."""
        lo, hi = self.lowest, self.highest
        if math.isfinite(hi - lo):
            step = (hi - lo) * size / (1 + size)
            return np.asarray(np.where(side > 0, lo + step, hi - step))
        if math.isfinite(lo) or math.isfinite(hi):
            return np.asarray(lo + size if math.isfinite(lo) else hi - size)
        return np.asarray(side * size)

    def within(self, nearest: float, farthest: float) -> tuple[float, float]:
        """The values up to a size that keep a distance from any open end."""
        lo, hi = self.lowest, self.highest
        margin = nearest * min(1, (hi - lo) / 16)
        least = lo if lo in self.closed_ends else lo + margin
        most = hi if hi in self.closed_ends else hi - margin
        if math.isinf(lo):
            least = min(hi, 0) - farthest
        if math.isinf(hi):
            most = max(lo, 0) + farthest
        return least, most

    @property
    def ordinary(self) -> tuple[float, float]:
        """Where nearly all data lies. What may be exactly 0 is taken to be a count."""
        return self.within(1 / 32, 1024 if self.closed_ends else 16)


def _conditions(loss: Loss) -> Iterator[Node]:
    for variable in loss.variables:
        x, domain = name_of(variable.name), variable.domain
        yield apply(">=" if domain.lower_closed else ">", x, domain.lower)
        yield apply("<=" if domain.upper_closed else "<", x, domain.upper)
    pending = list(loss.assumptions)
    while pending:
        condition = pending.pop(0)
        if condition.op == "and":
            pending += condition.args
        else:
            yield condition


def _zeros_of_arguments(formula: Term, x: Atom) -> Iterator[float]:
    for u in {arg for atom in formula.all_atoms() for arg in atom.args if arg.symbols == {x}}:
        slope, intercept = linear_in(u, x) or (ZERO, ZERO)
        if slope is not ZERO:
            yield to_float(-intercept / slope)


class Inputs:
    """Each input's interval, and the other `constraints`: terms that must not be negative."""

    def __init__(self, loss: Loss, formula: Term, joints: Sequence[float] = ()) -> None:
        names = [variable.name for variable in loss.variables]
        names += [p.name for p in loss.parameters if p.value is None]
        self._by_symbol = {
            symbol(name): Input(symbol(name), is_target=(names[0], name) == ("f", "y"))
            for name in names
        }
        self.constraints: list[Term] = []
        positives = set()
        for condition in _conditions(loss):
            test = chosen(condition.substitute(loss.values), ONE, -ONE)
            if not test.symbols or not test.symbols <= self._by_symbol.keys():
                continue
            atom = test.atom
            if not atom or atom.name == "==" or {*atom.args[1:]} != {ONE, -ONE}:
                self.constraints.append(test)
                continue
            margin = atom.arg * atom.args[1]
            is_closed = (atom.name == ">=") == (atom.args[1] is ONE)
            if not is_closed:
                positives.add(margin)
            if not self._narrow(margin, is_closed):
                self.constraints.append(margin)
        for x in list(self):
            places = {*joints, *_zeros_of_arguments(formula, x.symbol)}
            landmarks = sorted(at for at in places if at and x.lowest < at < x.highest)
            self._by_symbol[x.symbol] = x._replace(landmarks=tuple(landmarks))
        ranges = {x.symbol: x.interval for x in self}
        self.signs = Signs(ranges, frozenset(positives))

    def __iter__(self) -> Iterator[Input]:
        return iter(self._by_symbol.values())

    def __len__(self) -> int:
        return len(self._by_symbol)

    @property
    def ordinary(self) -> Box:
        return [x.ordinary for x in self]

    def clipped(self, points: Array) -> Array:
        """The points, made ordinary. Many then lie on the edges, where a form fails first."""
        lows, highs = np.transpose(self.ordinary)[:, :, None]
        return shortened(np.clip(points, lows, highs))

    def at_open_ends(self, points: Array) -> Array:
        """Copies of some points, with one input at an end that is not in its range."""
        copies = [points[:, :0]]
        for k, x in enumerate(self):
            for end in filter(math.isfinite, set(x.interval) - set(x.closed_ends)):
                copies.append(points.copy())
                copies[-1][k] = end
        return np.hstack(copies)

    def are_at_open_ends(self, points: Array) -> Array:
        ends = (list(set(x.interval) - set(x.closed_ends)) for x in self)
        return np.asarray(np.any([*map(np.isin, points, ends)], axis=0))

    def are_tied(self, points: Array) -> Array:
        """Where an input is 0 within its range, or equals another, as at a kink."""
        zeros = [
            (row == 0) & (x.lowest < 0 < x.highest) for x, row in zip(self, points, strict=True)
        ]
        ties = np.diff(np.sort(np.where(points == 0, np.nan, points), axis=0), axis=0) == 0
        return np.asarray(np.any(zeros, axis=0) | ties.any(axis=0))

    def _narrow(self, margin: Term, is_closed: bool) -> bool:
        """Apply a bound on one input, if that is what the margin is."""
        x, *others = margin.symbols
        slope, intercept = linear_in(margin, x) or (ZERO, ZERO)
        if others or slope is ZERO:
            return False
        known, end = self._by_symbol[x], to_float(-intercept / slope)
        if to_float(slope) > 0:
            known = known._replace(lowest=max(known.lowest, end))
        else:
            known = known._replace(highest=min(known.highest, end))
        ends = {*known.closed_ends, end} if is_closed else {*known.closed_ends} - {end}
        closed = tuple(sorted(ends & {known.lowest, known.highest}))
        self._by_symbol[x] = known._replace(closed_ends=closed)
        return True

    def are_whole(self, points: Array) -> Array:
        """Where each input with a closed end, which may be a label or a count, is whole."""
        rows = points[[bool(x.closed_ends) for x in self]]
        return np.asarray(np.all(rows == np.rint(rows), axis=0))

    def draw(self, count: int, rng: np.random.Generator, decades: float = DECADES) -> Array:
        """A row for each input. Every value has the 24 bits of a float32."""
        whole = 0.5 if len(self) > 1 else 0.02  # The share of labels and counts that are whole.
        rows = np.array([_draw(x, count, rng, decades, whole) for x in self])
        pairs = list(combinations(range(len(rows)), 2))
        if pairs:  # In some columns two inputs are close, or equal, in size.
            columns = np.flatnonzero(rng.random(count) < 0.25)
            first, second = rng.permuted(rng.choice(pairs, len(columns)), axis=1).T
            rows[first, columns] = rows[second, columns] * _near_one(len(columns), rng)
        rows = shortened(rows)
        is_inside = [
            ((x.lowest < row) & (row < x.highest)) | np.isin(row, x.closed_ends)
            for x, row in zip(self, rows, strict=True)
        ]
        return rows[:, np.all(is_inside, axis=0)]


def _near_one(
    count: int, rng: np.random.Generator, nearest: float = -7, equal: float = 0.06
) -> Array:
    gaps = rng.choice([-1, 1], count) * 10 ** rng.uniform(nearest, -0.5, count)
    return 1 + np.where(rng.random(count) < equal, 0, gaps)


def _draw(x: Input, count: int, rng: np.random.Generator, decades: float, whole: float) -> Array:
    """Sizes are ordinary, or of any order. Some values are whole, near 1, or at a closed end."""
    spread = rng.choice([0.5, 1.5], count, p=[0.7, 0.3])
    orders = np.where(
        rng.random(count) < 0.5,
        spread * rng.normal(size=count),
        rng.uniform(-decades, decades, count),
    )
    kind = rng.random(count)
    sizes = np.where(kind < 0.04, _near_one(count, rng), 10**orders)
    values = x.at_distance(sizes, rng.choice([-1, 1], count))
    if x.is_target:
        values = np.where((kind > 0.2) & (kind < 0.3), 1, values)
    if x.landmarks:
        near = rng.choice(x.landmarks, count) * _near_one(count, rng, nearest=-6, equal=0)
        values = np.where((kind > 0.04) & (kind < 0.2), near, values)
    if x.closed_ends:
        values = np.where(kind > 1 - whole, np.rint(values), values)
        values = np.where(kind > 1 - whole / 4, rng.choice(x.closed_ends, count), values)
    elif x.lowest < 0 < x.highest:
        values = np.where(kind > 0.98, 0, values)
    return values
