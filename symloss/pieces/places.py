"""Intervals, in words."""

from symloss.algebra.display import text
from symloss.prove.region import Span
from symloss.terms import Term
from symloss.terms.interval import Interval


def interval(lo: Term, hi: Term, closed: tuple[bool, bool] = (False, False)) -> str:
    brackets = Interval(lo, hi, *closed).brackets
    return f"{brackets[0]}{text(lo)}, {text(hi)}{brackets[1]}"


def bounds(span: Span) -> str:
    """Such as "0 < r < 1", or nothing for the whole line."""
    name = span.x.name
    if span.hi.is_infinite:
        return "" if span.lo.is_infinite else f"{name} > {text(span.lo)}"
    upper = f"{name} < {text(span.hi)}"
    return upper if span.lo.is_infinite else f"{text(span.lo)} < {upper}"


def place(span: Span) -> str:
    return f"for {condition}" if (condition := bounds(span)) else "everywhere"
