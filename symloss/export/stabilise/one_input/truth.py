"""True values by ball arithmetic, and the unit in which errors against them are counted."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from flint import arb, fmpq

from symloss.algebra.balls import ball_sign, precision, taylor
from symloss.algebra.budget import Undecided, allowance
from symloss.algebra.calculus import derivative
from symloss.algebra.terms import Atom, Term
from symloss.export.program import CONTRACT
from symloss.export.stabilise.one_input.dominance import Probe

Point = Mapping[Atom, fmpq]

EPS = 2.0**-52
FLOOR = 2.0**-970 / CONTRACT
_BITS = (128, 400, 1200, 2400, 4800)


class Truth(NamedTuple):
    value: float = math.nan  # NaN if no ball settles it.
    unit: float = math.inf  # eps (|g| + |x g'|) in float64, with a like summand for each parameter.
    rising: int = 0  # The sign of the slope in x, if it shows.


def truths(terms: Sequence[Term], point: Point) -> list[Truth]:
    """Each term at a point, whose first coordinate is x."""
    found, (x, *others) = [Truth()] * len(terms), point.values()
    uncertain = [x, *(0 if value == 1 else value for value in others)]  # A label of 1 is exact.
    is_chain = not others and all(b is derivative(a, *point) for a, b in pairwise(terms))
    for bits in _BITS:
        if bits == _BITS[-2]:  # Perhaps no precision is enough, as for 1 - erf(x).
            with suppress(Undecided, ZeroDivisionError), allowance(100_000):
                terms = list(map(Probe(point).dominated, terms))
        with precision(bits):
            for k, (value, slopes) in enumerate((_chained if is_chain else _each)(terms, point)):
                moves = ((s * v).abs_lower() for s, v in zip(slopes, uncertain, strict=True))
                unit = sum((m for m in moves if m.is_finite()), value.abs_lower()) * EPS
                if value.rad() * 16 < unit + FLOOR:
                    found[k] = Truth(float(value), float(unit), ball_sign(slopes[0]))
        if not any(math.isnan(truth.value) for truth in found):
            break
    return found


def _each(terms: Sequence[Term], point: Point) -> list[tuple[arb, list[arb]]]:
    """Each term's value, and its slope in each symbol."""
    found = [[taylor(t, s, arb(v), 2, point) for s, v in point.items()] for t in terms]
    return [(lines[0][0], [slope for _, slope in lines]) for lines in found]


def _chained(terms: Sequence[Term], point: Point) -> list[tuple[arb, list[arb]]]:
    """The same from one series, where each term is the derivative of the one before."""
    ((x, at),) = point.items()
    series = taylor(terms[0], x, arb(at), len(terms) + 1)
    orders = [c * math.factorial(k) for k, c in enumerate(series)]
    return [(value, [slope]) for value, slope in pairwise(orders)]
