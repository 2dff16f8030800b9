"""Results where a label or a count cancels a pole, as in (1 - y)*log(1 - f) at y = f = 1.

The loss has no limit there in both inputs at once. But the data is exact, so the limit that is
meant is that in the variable, with the data put in first.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import product

import numpy as np

from symloss.export.expr import Expr, call, magnitude, named, ordered, where
from symloss.export.program import Range, Result
from symloss.export.stabilise.atoms import replaced
from symloss.export.stabilise.conventions import Domain
from symloss.export.stabilise.floats import DOUBLE, Array, Floats
from symloss.export.stabilise.inputs import Input, Inputs
from symloss.export.stabilise.lowering import Lowering
from symloss.export.stabilise.normal_forms import normal
from symloss.export.stabilise.sample import floats_at
from symloss.terms import Atom, Term, as_term
from symloss.terms.budget import optional

_TINY, _EPS = 1e-37, 2.0**-23  # Steps that float32 can take, from 0 and from 1.


def _edges(x: Input) -> list[float]:
    """The ends of its range, and those of a probability, which the formula may only imply."""
    places = sorted({0.0, 1.0, *filter(math.isfinite, x.interval)})
    return [place for place in places if x.lowest <= place <= x.highest]


def _step(place: float) -> float:
    return max(_TINY, _EPS * abs(place))


def _without(ranges: Sequence[Range], x: Expr, edge: float, there: Floats) -> tuple[Range, ...]:
    """Ranges that leave out an edge of a variable. If one ends there, no test is added."""
    for k, (key, lowest, highest) in enumerate(ranges):
        if x in ordered([key]):
            value = there.value(key)
            if np.all(value == lowest):
                lowest += _step(lowest)
            elif np.all(value == highest):
                highest -= _step(highest)
            elif not np.all((value < lowest) | (value > highest)):
                continue
            return (*ranges[:k], Range(key, lowest, highest), *ranges[k + 1 :])
    return (*ranges, Range(magnitude(x - edge), _step(edge), math.inf))


class Corners:
    """`points` are a few ordinary ones, from which the corners take their other inputs."""

    def __init__(
        self, inputs: Inputs, variables: Sequence[Atom], domain: Domain, points: Array
    ) -> None:
        self._inputs, self._variables = inputs, variables
        self._domain, self._points = domain, points

    def mended(self, result: Result, terms: Sequence[Term]) -> Result:
        """A result that is confined to the domain, without NaN at corners. It equals the terms."""
        for x, edge, y, label, there in self._corners():
            if not np.isnan(there.value(result.general)).all():
                continue
            for form in self._with_label(terms, y, label):
                if not np.isnan(there.value(form)).any():
                    is_corner = call(
                        "and", call("==", named(x.name), edge), call("==", named(y.name), label)
                    )
                    ranges = _without(result.ranges, named(x.name), edge, there)
                    result = Result(where(is_corner, form, result.general), result.usual, ranges)
                    break
        return result

    def _corners(self) -> Iterator[tuple[Atom, float, Atom, float, Floats]]:
        """A variable and its edge, a datum and its label, and the floats at points with both."""
        for (i, x), (j, y) in product(enumerate(self._inputs), repeat=2):
            if x.symbol in self._variables and y.symbol not in self._variables:
                for edge, label in product(_edges(x), _edges(y)):
                    points = self._points.copy()
                    points[i], points[j] = edge, label
                    if (points := self._domain.inside(points)).size:
                        there = floats_at(self._inputs, points, DOUBLE)
                        yield x.symbol, edge, y.symbol, label, there

    def _with_label(self, terms: Sequence[Term], y: Atom, label: float) -> list[Expr]:
        signs, forms = self._inputs.signs, []
        for term in terms:
            with optional():
                form = Lowering(signs)(normal(replaced(term, {y: as_term(Fraction(label))}), signs))
                forms.append(self._domain.confined(Result(form, form), self._points).general)
        return forms
