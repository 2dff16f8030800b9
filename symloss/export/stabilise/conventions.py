"""What results are outside the domain, and for NaN."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial, reduce

import numpy as np

from symloss.export.expr import NAN, Expr, call, named, where
from symloss.export.functions import PRIMITIVES
from symloss.export.functions.primitive import REALS
from symloss.export.program import Range, Result
from symloss.export.stabilise.atoms import choice
from symloss.export.stabilise.floats import DOUBLE, Array
from symloss.export.stabilise.inputs import Inputs
from symloss.export.stabilise.lowering import Lowering
from symloss.export.stabilise.reference import is_negative_somewhere
from symloss.export.stabilise.sample import floats_at
from symloss.terms import ONE, Term

_TRIALS = 200


def _margins(term: Term) -> Iterator[Term]:
    """What must not be negative for a term to be real."""
    for atom, exponent in dict.fromkeys(power for powers, _ in term.terms for power in powers):
        if exponent % 1:
            yield atom.term
        if atom.head == "choice":
            u, then, otherwise = atom.args
            yield from (choice(atom.name, u, each, ONE) for each in _margins(then))
            yield from (choice(atom.name, u, ONE, each) for each in _margins(otherwise))
        if atom.args:
            yield from _margins(atom.arg)
        if atom.head in PRIMITIVES:
            lo, hi = PRIMITIVES[atom.head].domain
            if math.isfinite(lo):
                yield atom.arg - int(lo)
            if math.isfinite(hi):
                yield int(hi) - atom.arg


def _holds(ranges: Sequence[Range]) -> Expr | None:
    tests = []
    for key, lowest, highest in ranges:
        if math.isfinite(lowest) or math.isinf(highest):
            tests.append(call(">=", key, lowest))
        if math.isfinite(highest):
            tests.append(call("<=", key, highest))
    return reduce(partial(call, "and"), tests) if tests else None


class Domain:
    """The stated ranges, and the formula's own conditions that some input is seen to break."""

    def __init__(self, value: Term, inputs: Inputs) -> None:
        points = inputs.draw(_TRIALS, np.random.default_rng(1))
        unproved = (m for m in dict.fromkeys(_margins(value)) if inputs.signs.sign(m) <= 0)
        broken = [margin for margin in unproved if is_negative_somewhere(margin, inputs, points)]
        margins = map(Lowering(inputs.signs), [*inputs.constraints, *broken])
        self._inputs = inputs
        self._ranges = [
            Range(named(x.symbol.name), *x.interval) for x in inputs if x.interval != REALS
        ]
        self._ranges += [Range(margin, 0, math.inf) for margin in margins]

    def inside(self, points: Array) -> Array:
        if (test := _holds(self._ranges)) is None:
            return points
        return points[:, floats_at(self._inputs, points, DOUBLE).value(test)]

    def confined(self, result: Result, points: Array) -> Result:
        """The result inside the domain, and NaN outside it and for NaN, as tried at some points."""
        ranges = list(self._ranges)
        for k, x in enumerate(self._inputs):
            spoilt = points.copy()
            spoilt[k] = np.nan
            floats = floats_at(self._inputs, spoilt, DOUBLE)
            forms = (result.general, result.usual)
            if x.interval == REALS and not all(np.isnan(floats.value(e)).all() for e in forms):
                ranges.append(Range(named(x.symbol.name), *REALS))
        if (test := _holds(ranges)) is None:
            return result
        return Result(where(test, result.general, NAN), result.usual, (*result.ranges, *ranges))
