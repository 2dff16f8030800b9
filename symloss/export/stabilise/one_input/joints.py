"""What the results must be at a joint, and whether an expression gives that by itself."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial as bound

import numpy as np

from symloss.algebra.budget import Undecided, allowance
from symloss.algebra.calculus import substitute
from symloss.algebra.terms import Term
from symloss.export.expr import Expr, call, constant, named, ordered, where
from symloss.export.program import Partial
from symloss.export.stabilise.one_input.parameters import Draws, lowered, selected
from symloss.export.stabilise.one_input.piece import differentiated
from symloss.export.stabilise.one_input.rounding import Floats
from symloss.export.stabilise.one_input.sample import DTYPES
from symloss.pieces import Curve, Joint, Piece
from symloss.pieces.conditions import Box, merge, same_term
from symloss.prove.limits import limit
from symloss.prove.region import Region, explore

_BUDGET = 300_000
_TOLERANCE = 16  # Units in the last place.


def _is_finite(u: Expr) -> Expr:
    return call("<", call("abs", u), math.inf)


def _least_slope(left: Expr, right: Expr) -> Expr:
    smaller = where(call("<", call("abs", left), call("abs", right)), left, right)
    return where(call(">", call("sign", left) * right, 0), smaller, 0)


def _greater_finite(left: Expr, right: Expr) -> Expr:
    better = call("or", call(">", right, left), call("==", call("abs", left), math.inf))
    return where(call("and", _is_finite(right), better), right, left)


def _limit(term: Term, piece: Piece, side: int, region: Region) -> Term:
    parts = (term, piece.span.lo, piece.span.hi)
    try:
        term, lo, hi = (substitute(part, region.fixed) for part in parts)
    except ZeroDivisionError:
        raise Undecided("the term is singular for these parameters") from None
    if (found := limit(term, replace(piece.span, lo=lo, hi=hi, region=region), side)) is None:
        raise Undecided("there is no limit")
    return found


class Requirement:
    """One derivative at one joint. It is `wanted` there, or None if it has no known limit."""

    def __init__(self, joint: Joint, partial: Partial, box: Box[Curve], is_odd: bool) -> None:
        self.at, self._box = lowered(joint.at), box
        self._regions = [region for region, _ in box.cells]
        self._x = named(box.answer.x.name)
        self.wanted = self._wanted(joint, partial, is_odd)
        if self.wanted and all(node.op != "input" for node in ordered([self.wanted])):
            self.wanted = constant(float(Floats({}, np.float64).value(self.wanted)))

    def _wanted(self, joint: Joint, partial: Partial, is_odd: bool) -> Expr | None:
        if joint.value and not partial:
            return lowered(joint.value)
        limits = [self._one_sided(piece, side, partial) for piece, side in joint.sides()]
        match list(dict.fromkeys(filter(None, limits))):
            case [only]:
                # At the centre of an odd function, the sign function turns anything finite to 0.
                return where(_is_finite(only), only, 0) if is_odd else only
            case [left, right]:
                return (_least_slope if len(partial) == 1 else _greater_finite)(left, right)
        return None

    def _one_sided(self, piece: Piece, side: int, partial: Partial) -> Expr | None:
        job = bound(_limit, differentiated(piece.formula, partial), piece, side)
        with allowance(_BUDGET):
            cells = [cell for region, _ in self._box.cells for cell in explore(region, job)]
        known = [(region, found) for region, found in cells if isinstance(found, Term)]
        if len(known) < len(cells):
            return None
        self._regions += [region for region, _ in known if region not in self._regions]
        return selected([(box, lowered(box.answer)) for box in merge(known, same_term)], self._box)

    def best(self, candidates: Sequence[Expr]) -> int | None:
        """The first candidate that is right at the joint in both float types."""
        if self.wanted is None:
            return 0
        tried, right = Draws(self._regions).moderate, [True] * len(candidates)
        values = {named(p.name): [draw[p] for draw in tried] for p in tried[0]}
        for dtype in DTYPES:
            here = Floats(values | {self._x: Floats(values, dtype).value(self.at)}, dtype)
            wanted, info = here.value(self.wanted), here.info
            for i, got in enumerate(map(here.value, candidates)):
                close = np.isclose(got, wanted, _TOLERANCE * info.eps, 0, equal_nan=True)
                right[i] &= bool(close.all())
        return right.index(True) if any(right) else None
