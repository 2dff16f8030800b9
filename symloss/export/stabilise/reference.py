"""True values by ball arithmetic, and errors against them in the units of the contract."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from flint import arb

from symloss.algebra.balls import precision
from symloss.export.expr import Expr
from symloss.export.program import CONTRACT
from symloss.export.stabilise.balls import Balls, Column, each
from symloss.export.stabilise.floats import Array, Floats
from symloss.export.stabilise.inputs import Inputs
from symloss.terms import Term

EPS = 2.0**-52
_FLOOR = 2.0**-970 / CONTRACT
_BITS = (192, 512, 1300)
_STEP = 2.0**-64  # The relative step of a difference quotient.
# A limit is read this far from its point, where it is 0 or infinite beyond the fourth root.
_NUDGE, _LIMIT_BITS, _MAX_LIMITS = 2.0**-400, 2000, 24


class Truth(NamedTuple):
    """One result at each point."""

    value: Array  # NaN where no ball settles it.
    unit: Array  # eps (|g| + the sum of |x dg/dx|), for float64.

    def errors(self, floats: Floats, expr: Expr) -> Array:
        found, info, eps = floats.value(expr), np.finfo(floats.dtype), floats.format.eps
        most = float(info.max)
        with np.errstate(all="ignore"):
            unit = self.unit * (eps / EPS) + float(info.tiny) / eps / CONTRACT
            errors = np.abs(found - self.value) / unit
            errors[np.isnan(errors)] = np.inf
            overflows = np.isinf(found) & (np.sign(found) * self.value > most * eps)
        errors[overflows | np.isnan(self.value)] = 0
        return np.asarray(errors)


def _settled(value: arb, *moved: arb) -> tuple[float, float]:
    radius, unit = value.rad(), abs(value)
    for other in moved:
        radius, unit = radius + other.rad(), unit + abs(other - value) / _STEP
    unit = unit.abs_lower() * EPS
    if radius / _STEP < unit / EPS / 16 + _FLOOR and value.is_finite():
        return float(value), float(unit)
    return np.nan, np.nan


def _truths(terms: Sequence[Term], inputs: Inputs, points: Array, columns: list[Column]) -> Array:
    """By term, the values and then the units."""
    here = Balls({x.symbol: column for x, column in zip(inputs, columns, strict=True)})
    by_term = [[here.value(term)] for term in terms]
    for x, row, column in zip(inputs, points, columns, strict=True):
        stepped = np.where(np.isin(row, x.exact_values), column, column * (1 + arb(_STEP)))
        moved = Balls({x.symbol: stepped}, here, x.symbol)
        for term, values in zip(terms, by_term, strict=True):
            if x.symbol in term.symbols:
                values.append(moved.value(term))
    found = np.empty((len(terms), 2, points.shape[1]))
    for k, values in enumerate(by_term):
        found[k] = np.array(np.frompyfunc(_settled, len(values), 2)(*values), float).reshape(2, -1)
    return found


def _limits(terms: Sequence[Term], inputs: Inputs, points: Array) -> Array:
    """The same, where the terms tend to one value from two directions."""
    sides = []
    for turn, scale in product((1, -1), (1, 1e-3)):
        nudges = [
            np.select([row == x.lowest, row == x.highest], [1, -1], turn) * (k + 2.3) ** turn
            for k, (x, row) in enumerate(zip(inputs, points, strict=True))
        ]
        with precision(_LIMIT_BITS):
            columns = each(arb, points) + each(arb, _NUDGE * scale * np.array(nudges))
            values = _truths(terms, inputs, points, list(columns))[:, 0]
        values[np.abs(values) < _NUDGE**0.25] = 0
        values[np.abs(values) > _NUDGE**-0.25] *= np.inf
        sides.append(values)
    lower, upper = np.fmin.reduce(sides), np.fmax.reduce(sides)  # A side may be undefined.
    limits = np.where(lower == upper, lower, np.nan)
    return np.stack([limits, 4 * EPS * np.abs(limits)], axis=1)


def truths(terms: Sequence[Term], inputs: Inputs, points: Array) -> list[Truth]:
    """Each term at each column of `points`."""
    found = np.full((len(terms), 2, points.shape[1]), np.nan)
    for bits in _BITS:
        unknown = np.isnan(found[:, 0])
        wanted, columns = np.flatnonzero(unknown.any(axis=1)), np.flatnonzero(unknown.any(axis=0))
        if columns.size:
            with precision(bits):
                here = points[:, columns]
                better = _truths(
                    [terms[k] for k in wanted.tolist()], inputs, here, list(each(arb, here))
                )
            found[np.ix_(wanted, np.arange(2), columns)] = better
    columns = np.flatnonzero(np.isnan(found[:, 0]).any(axis=0) & _is_special(inputs, points))
    if (columns := columns[:_MAX_LIMITS]).size:
        known = found[:, :, columns]
        limits = _limits(terms, inputs, points[:, columns])
        found[:, :, columns] = np.where(np.isnan(known), limits, known)
    found[:, 0][np.isinf(found[:, 0]) & inputs.are_at_open_ends(points)] = np.nan
    return [Truth(*pair) for pair in found]


def is_negative_somewhere(term: Term, inputs: Inputs, points: Array) -> bool:
    with precision(_BITS[0]):
        columns = zip(inputs, each(arb, points), strict=True)
        return bool(np.any(Balls({x.symbol: column for x, column in columns}).value(term) < 0))


def _is_special(inputs: Inputs, points: Array) -> Array:
    """Where an input is 0, at an end, or equal to another, so that 0/0 may have a limit."""
    at_end = [np.isin(row, (0, *x.interval)) for x, row in zip(inputs, points, strict=True)]
    ties = np.diff(np.sort(points, axis=0), axis=0) == 0
    return np.asarray(np.any(at_end, axis=0) | ties.any(axis=0))
