"""The inverse of a rising term: the prover's own, or else SymPy's guess, proved by substitution."""

from __future__ import annotations

from typing import Any

from symloss.algebra.balls import visible_sign
from symloss.algebra.calculus import substitute
from symloss.prove.chart import chart, is_zero
from symloss.prove.region import Span
from symloss.terms import Term
from symloss.terms.budget import unless_stuck
from symloss.theory import sweep
from symloss.transforms.guessing import guesses, smooth_term


def inverse(rising: Term, span: Span, image: Span) -> Term | None:
    """The x of the span at which the term equals v, for each v of its image. None if not found."""
    with unless_stuck():
        if x := sweep.inverse(rising, span, image):
            return x
    with_v = Span(span.x, span.lo, span.hi, span.region.extended(image.x, image.lo, image.hi))
    for guess in guesses(_solutions, rising - image.x.term, with_v):
        with unless_stuck():
            x = smooth_term(guess, image)
            is_inside = x and _stays_within(x, span, image)
            if x and is_inside and is_zero(substitute(rising, {span.x: x}) - image.x.term, image):
                return x
    return None


def _solutions(equation: Any, x: Any) -> list[Any]:
    import sympy

    return list(sympy.solve(equation, x, check=False, simplify=False))


def _stays_within(x: Term, span: Span, image: Span) -> bool:
    gaps = [side * (span.end(side) - x) for side in (-1, 1) if not span.end(side).is_infinite]
    if any(visible_sign(gap, image.point) <= 0 for gap in gaps):
        return False
    return all(stretch.sign == 1 for gap in gaps for stretch in chart(gap, image))
