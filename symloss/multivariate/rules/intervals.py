"""Arithmetic on ranges whose ends hold parameters. An end is open only if that is proved."""

from __future__ import annotations

from symloss.multivariate.proof_context import ProofContext
from symloss.prove.region import Split
from symloss.terms import ONE, OO, ZERO, Term, distribute
from symloss.terms.budget import Undecided
from symloss.terms.interval import Interval

End = tuple[Term, bool]
NONNEGATIVE = Interval(ZERO, OO, True)
UNIT = Interval(ZERO, ONE, True, True)


def end(span: Interval, side: int) -> End:
    return (span.hi, span.hi_closed) if side > 0 else (span.lo, span.lo_closed)


def between(lower: End, upper: End) -> Interval:
    return Interval(lower[0], upper[0], lower[1], upper[1])


def plus(a: Interval, b: Interval) -> Interval:
    def added(side: int) -> End:
        (x, x_closed), (y, y_closed) = end(a, side), end(b, side)
        return (
            (side * OO, False) if x.is_infinite or y.is_infinite else (x + y, x_closed and y_closed)
        )

    return between(added(-1), added(1))


def times(context: ProofContext, a: Interval, b: Interval) -> Interval:
    def corner(one: End, other: End) -> End:
        (x, x_closed), (y, y_closed) = one, other
        if ZERO in (x, y):
            return ZERO, (x is ZERO and x_closed) or (y is ZERO and y_closed)
        if x.is_infinite or y.is_infinite:
            sign = context.compare(x, ZERO) * context.compare(y, ZERO)
            return sign * OO, not sign
        return distribute(x, y), x_closed and y_closed

    try:
        if a.lo is a.hi and (sign := context.compare(a.lo, ZERO)):
            return between(*(corner(end(a, 1), end(b, side * sign)) for side in (-1, 1)))
        corners = [corner(end(a, i), end(b, j)) for i in (-1, 1) for j in (-1, 1)]
    except Split:
        raise
    except Undecided:
        return Interval()
    return between(outermost(context, corners, -1), outermost(context, corners, 1))


def outermost(context: ProofContext, ends: list[End], side: int) -> End:
    """The greatest of some ends, or with side -1 the least. Infinite if they cannot be ordered."""
    best, *others = sorted(ends, key=lambda found: found[0].size)
    for value, closed in others:
        if (order := context.region.order(value, best[0])) is None:
            return side * OO, False
        if order * side >= 0:
            best = (value, closed) if order else (best[0], closed or best[1])
    return best


def innermost(context: ProofContext, ends: list[End], side: int) -> End:
    """The tightest of some bounds on one side. Of two that cannot be ordered, the first."""
    best, *others = ends
    for value, closed in others:
        if (order := context.region.order(value, best[0])) is not None and order * side <= 0:
            best = (value, closed) if order else (best[0], closed and best[1])
    return best


def hull(context: ProofContext, spans: list[Interval]) -> Interval:
    return between(*(outermost(context, [end(s, side) for s in spans], side) for side in (-1, 1)))


def meet(context: ProofContext, spans: list[Interval]) -> Interval:
    return between(*(innermost(context, [end(s, side) for s in spans], side) for side in (-1, 1)))


def has_sign(context: ProofContext, span: Interval, sign: int, strictly: bool = False) -> bool:
    """Whether the range lies on one side of 0. It may split the parameters."""
    value, closed = end(span, -sign)
    return sign * context.compare(value, ZERO) >= (1 if strictly and closed else 0)


def widened(context: ProofContext, span: Interval) -> Interval:
    """A range that holds this one, and has no ends but 0."""

    def outer(side: int) -> End:
        value, closed = end(span, side)
        order = context.region.order(value, ZERO)
        return (side * OO, False) if order in (None, side) else (ZERO, closed and not order)

    return between(outer(-1), outer(1))
