"""All the zeros of a smooth term on a span, by the cheapest argument that works."""

from collections.abc import Callable
from functools import partial

from symloss.algebra.calculus import in_kernels, substitute
from symloss.algebra.factoring import factor
from symloss.algebra.identity import canonical
from symloss.prove.bisect import bisect
from symloss.prove.inspection import sign_by_inspection
from symloss.prove.periods import period
from symloss.prove.reductions import by_monotonicity, coefficientwise, on_wider_span, rescaled
from symloss.prove.region import Span, Split
from symloss.prove.rolle import difficulty, rolle
from symloss.prove.solve import Endless, Solutions, may_vanish, solve
from symloss.terms import ZERO, Term
from symloss.terms.budget import Undecided, allowance, spend

_Tactic = Callable[[Term, Span], Solutions]  # None if it does not apply.
_TACTIC_BUDGET = 1_200_000


def zeros(f: Term, span: Span) -> list[Term]:
    """In order, the points of the span where f may vanish. It vanishes nowhere else."""
    coefficient, powers = factor(in_kernels(f))
    factors = [a.term for a, e in powers if e > 0 and not a.is_positive(e)]
    if not coefficient or not all(span.x in u.symbols or span.region.sign(u) for u in factors):
        raise Undecided("an expression may be zero throughout")
    found = [factor_zeros(u, span) for u in factors if span.x in u.symbols]
    return span.region.sorted(point for points in found for point in points)


def factor_zeros(f: Term, span: Span) -> list[Term]:
    """The same for one irreducible factor, in any order."""
    topic = (zeros, f, span.x)

    def find() -> list[Term]:
        for lo, hi, points in span.region.recall(topic):
            if span.part(lo, hi).covers(span):
                return [point for point in points if point in span]
        span.region.learn(topic, (span.lo, span.hi, points := _by_tactics(f, span)))
        return points

    return span.region.remember((zeros, f, span), find)


def _by_tactics(f: Term, span: Span) -> list[Term]:
    spend(30 * f.size)
    if sign_by_inspection(f, span.region.bounds | {span.x: (span.lo, span.hi)}):
        return []
    x, region = span.x, span.region
    if region.order(span.hi, ZERO) in (-1, 0):
        # An even function then does its work once, and gets the same roots on both sides.
        return [-zero for zero in zeros(substitute(f, {x: -x.term}), span.part(-span.hi, -span.lo))]
    obstacle = Undecided("no method finds the zeros of an expression")
    for tactic in _tactics(f, span):
        try:
            with allowance(_TACTIC_BUDGET * (3 if tactic is _cut_at_origin else 1)):
                points = tactic(f, span)
        except (Split, Endless):
            raise
        except Undecided as failure:
            obstacle, points = failure, None
        if points is not None:
            return [p for p in points if may_vanish(f, span, p) and p in span]
    raise obstacle


def _tactics(f: Term, span: Span) -> list[_Tactic]:
    last: list[_Tactic] = [_simplified, partial(rolle, zeros=zeros)]
    if len(f.symbols | span.lo.symbols | span.hi.symbols) == 1:
        if ZERO in span:
            return [solve, _periodically, _cut_at_origin]
        return [solve, _periodically, bisect, *last]
    first, *reductions = (
        partial(reduction, zeros=zeros)
        for reduction in (coefficientwise, on_wider_span, rescaled, by_monotonicity)
    )
    return [first, solve, *reductions, _periodically, _cut_at_origin, *last]


def _periodically(f: Term, span: Span) -> Solutions:
    if not (span.lo.is_infinite or span.hi.is_infinite) or (length := period(f, span)) is None:
        return None
    if zeros(f, span.part(-length, length)):
        raise Endless
    return []


def _simplified(f: Term, span: Span) -> Solutions:
    """Identities between the atoms can hide a factorisation."""
    simpler = canonical(f, lambda u: _sign_throughout(u, span))
    return zeros(simpler, span) if difficulty(simpler, span.x) < difficulty(f, span.x) else None


def _sign_throughout(u: Term, span: Span) -> int:
    if zeros(u, span):
        raise Undecided("a factor under a root or a logarithm changes sign")
    return span.sign(u)


def _cut_at_origin(f: Term, span: Span) -> Solutions:
    if span.region.order(span.lo, ZERO) == -1 == span.region.order(ZERO, span.hi):
        return [ZERO, *(point for part in span.cut([ZERO]) for point in zeros(f, part))]
    return None
