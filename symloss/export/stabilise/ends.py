"""A loss of one variable and other inputs at the ends of its domain, where it takes its limits."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial, reduce
from typing import NamedTuple

from symloss.export.expr import Expr, call, constant, magnitude, named, where
from symloss.export.program import Range, Result
from symloss.export.stabilise.formulas import term_of
from symloss.export.stabilise.joints import gives, short_of
from symloss.export.stabilise.lowering import Lowering
from symloss.model import Loss
from symloss.parse.stop_gradient import has_stop_gradient
from symloss.pieces import Curve, family
from symloss.pieces.floats import to_float
from symloss.pieces.from_terms import as_formula
from symloss.prove.region import Region
from symloss.terms import Term
from symloss.terms.budget import allowance, optional

_BUDGET = 150_000  # For each order at each end.


class Limit(NamedTuple):
    """That of a derivative at one end, for the other inputs in a region."""

    side: int
    end: Term
    region: Region
    value: Term


def limits_of(loss: Loss, order: int) -> list[Limit]:
    """Those that are proved quickly. A loss with no other input has its `joints` instead."""
    if loss.is_multivariate or not loss.free_parameters or has_stop_gradient(loss):
        return []
    found = []
    for side in (-1, 1):
        with optional(), allowance(_BUDGET):
            answers = family(loss).explore(partial(_limit, side=side, order=order))
            found += [answer for _, answer in answers if isinstance(answer, Limit)]
    return found


def _limit(curve: Curve, side: int, order: int) -> Limit | None:
    piece, joint = (
        (curve.pieces[-1], curve.joints[-1]) if side > 0 else (curve.pieces[0], curve.joints[0])
    )
    if curve.period or joint.at.symbols or (joint.value and not order):
        return None
    value = piece.limit(side, order)
    return Limit(side, joint.at, curve.region, value) if value else None


def at_ends(result: Result, x: Expr, limits: list[Limit], lower: Lowering) -> Result:
    """The result, put right at each end where it is not at one point of the limit's region."""
    for limit in limits:
        end = to_float(limit.end)
        clear = short_of(x, end, limit.side)
        # The other inputs may decide which side of the end the domain is on.
        if any(other.end is limit.end and other.side != limit.side for other in limits):
            clear = Range(magnitude(x - end), short_of(x, end, -1).lowest - end, math.inf)
        with optional():
            result = _at_end(result, x, limit, clear, lower)
    return result


def _at_end(result: Result, x: Expr, limit: Limit, clear: Range, lower: Lowering) -> Result:
    """`clear` is a range that leaves the end out."""
    region, end = limit.region, to_float(limit.end)
    others = {p: p.term for p in region.bounds} | region.fixed
    point = {named(p.name): to_float(value, region.point) for p, value in others.items()}
    gives_limit = partial(gives, point=point | {x: end}, wanted=to_float(limit.value, region.point))
    general, ranges = result.general, result.ranges
    if not gives_limit(general):
        is_there = reduce(partial(call, "and"), _conditions(region, lower), call("==", x, end))
        general = where(is_there, _expression(limit.value, lower), general)
    if not gives_limit(result.usual):
        ranges = (*ranges, clear)
    return Result(general, result.usual, ranges)


def _conditions(region: Region, lower: Lowering) -> Iterator[Expr]:
    for p, value in region.fixed.items():
        yield call("==", named(p.name), _expression(value, lower))
    for p, (lo, hi) in region.bounds.items():
        yield call(">", named(p.name), _expression(lo, lower))
        yield call("<", named(p.name), _expression(hi, lower))


def _expression(term: Term, lower: Lowering) -> Expr:
    if term.is_infinite:
        return constant(term.leading_sign * math.inf)
    return lower(term_of(as_formula(term)))
