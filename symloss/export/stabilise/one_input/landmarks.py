"""Turning points, where a double zero or a narrow peak may hide between a sample's points."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

import numpy as np

from symloss.algebra.budget import Undecided, allowance
from symloss.algebra.calculus import derivative, substitute
from symloss.algebra.terms import BOUND, Atom, Term, as_term
from symloss.export.stabilise.one_input import points
from symloss.export.stabilise.one_input.sample import Sample, rational
from symloss.pieces.floats import to_float
from symloss.prove.region import Region, Span
from symloss.prove.zeros import zeros

_BUDGET = 30_000
_MOST = 12
_CONTRAST = 8  # How much a term must stand out from its neighbours to be worth more points.


def add_landmarks(sample: Sample) -> list[Term]:
    """Crowd the sample around the turning points of its terms, and return those points."""
    found, xs = [], sample.xs
    for k, sign, a, b in sorted(_turns(sample), key=lambda t: abs(math.log(abs(t[2]))))[:_MOST]:
        level = xs[(xs > a) & (xs < b)].tolist()
        with suppress(Undecided):
            slope = sign * derivative(sample.terms[k], sample.x)
            is_hit = len(level) == 1
            root = as_term(rational(level[0])) if is_hit else _zero_between(slope, sample.x, a, b)
            found.append((root, k, (to_float(root), a, b)))
    sample.add(x for _, _, (x, _, _) in found)
    crowd = []
    for _, k, (x, a, b) in found:
        here, *beside = sample.unit[k][np.searchsorted(sample.xs, [x, a, b])].tolist()
        if not min(beside) / _CONTRAST <= here <= max(beside) * _CONTRAST:
            crowd += points.around(x, abs(x))
    sample.add(crowd)
    return [root for root, _, _ in found]


def _turns(sample: Sample) -> Iterator[tuple[int, int, float, float]]:
    """Each term that turns between two points on one side of 0, and its slope's sign after."""
    xs = sample.xs.tolist()
    for k, rising in enumerate(sample.rising):
        for i, j in pairwise(np.flatnonzero((rising != 0) & (sample.xs != 0))):
            if rising[i] != rising[j] and (xs[i] > 0 or xs[j] < 0):
                yield k, int(rising[j]), xs[i], xs[j]


def _zero_between(rising: Term, x: Atom, a: float, b: float) -> Term:
    """Where a term rises through zero, in closed form if that is quick to find."""
    lo, hi = as_term(rational(a)), as_term(rational(b))
    with suppress(Undecided, IndexError), allowance(_BUDGET):
        return zeros(rising, Span(x, lo, hi, Region()))[0]
    for _ in range(3):
        with suppress(Undecided), allowance(_BUDGET):
            root = Atom("root", substitute(rising, {x: BOUND.term}), lo, hi).term
            if math.isfinite(to_float(root)):
                return root
        # Newton's method is slow at a multiple zero, which is a simple one of some derivative.
        with allowance(_BUDGET):
            rising = derivative(derivative(rising, x), x)
    raise Undecided("a turning point cannot be located")
