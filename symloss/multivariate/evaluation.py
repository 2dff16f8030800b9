"""A written-out term at a point, as a ball that is sure to hold its value.

`algebra.balls` encloses what is smooth. This adds kinks, conditions and the ends of domains.
"""

from __future__ import annotations

from collections.abc import Mapping
from fractions import Fraction
from functools import reduce

from flint import arb, arb_series

from symloss.algebra.balls import SeriesEvaluator, enclose, precision
from symloss.algebra.calculus import substitute
from symloss.formula.tree import RELATIONS
from symloss.functions import FUNCTIONS
from symloss.multivariate.indexed import CONDITIONS, KINKED
from symloss.prove.region import Region
from symloss.terms import ZERO, Atom, Exponent, Term, as_term, symbol
from symloss.terms.budget import remembered, spend

Values = Mapping[Atom, Term]
BITS = 192
_OPERAND = symbol("~operand")


def ball(
    term: Term, point: Values, parameters: Values, step: tuple[Term, Values] | None = None
) -> arb:
    """Not finite where the term has no value, or where a tie cannot be broken.

    With a `step`, the point first moves by that multiple of that direction.
    """
    spend(10 + term.size // 2)
    known = {x: constant(value) for x, value in {**parameters, **point}.items()}
    with precision(BITS):
        t, direction = step or (ZERO, {})
        for x, d in direction.items():
            known[x] += constant(t) * constant(d)
        return _WithKinks(known).value(term)


class _WithKinks(SeriesEvaluator):
    """Values alone, as series of one term."""

    def __init__(self, known: Mapping[Atom, arb]) -> None:
        super().__init__({x: arb_series([value], prec=1) for x, value in known.items()}, 1, {})

    def value(self, term: Term) -> arb:
        try:
            return self.term(term)[0]
        except (ValueError, ZeroDivisionError):  # How Arb refuses what is outside a domain.
            return arb.nan()

    def power(self, atom: Atom, exponent: Exponent) -> arb_series:
        is_root = exponent > 0 and exponent.denominator != 1 and atom.head != "exp"
        if is_root and super().power(atom, 1)[0] == 0:
            return arb_series([], prec=1)
        return super().power(atom, exponent)

    def atom(self, atom: Atom) -> arb_series:
        if atom.head == "piecewise":
            value, when, otherwise = atom.args
            if not (chosen := self.term(when)[0]).is_finite():
                raise ValueError("a tie cannot be broken")
            return self.term(value if chosen == 1 else otherwise)
        if atom.head in (*KINKED, *CONDITIONS):
            operands = (self.term(arg)[0] for arg in atom.args)
            return arb_series([applied(atom.head, *operands)], prec=1)
        if (function := FUNCTIONS.get(atom.head)) and function.includes_ends:
            for end in function.domain:
                if not end.is_infinite and self.term(atom.arg)[0] == constant(end):
                    return self.term(function(end))
        return super().atom(atom)


def raised(base: arb, exponent: Exponent) -> arb:
    return _WithKinks({_OPERAND: base}).value(_OPERAND.term**exponent)


def applied(head: str, u: arb, *others: arb) -> arb:
    """The atom with this head, at balls."""
    if not all(value.is_finite() for value in (u, *others)):
        return arb.nan()
    if head in RELATIONS or head == "sign":
        gap = u - others[0] if others else u
        sign = 1 if gap > 0 else -1 if gap < 0 else 0 if gap == 0 else None
        return arb.nan() if sign is None else arb(int(sign in RELATIONS[head]) if others else sign)
    match head:
        case "pow":
            return u if u == 0 and others[0] > 0 else u ** others[0]
        case "abs":
            return abs(u)
        case "max" | "or":
            return reduce(arb.max, others, u)
        case "min":
            return reduce(arb.min, others, u)
        case "not":
            return 1 - u
    return _WithKinks({_OPERAND: u}).value(Atom(head, _OPERAND.term).term)


def sample_values(region: Region) -> Values:
    """A value for each parameter."""
    free = {p: as_term(value) for p, value in region.point.items()}
    return free | {p: substitute(value, free) for p, value in region.fixed.items()}


def outlying_values(region: Region, side: int) -> Values:
    """The same, towards one end of each parameter's range."""
    free: dict[Atom, Term] = {}
    for p in region.parameters:
        near, far = (substitute(end, free) for end in region.bounds[p][::-side])
        if near.is_infinite:
            free[p] = (ZERO if far.is_infinite else far) + side * Fraction(37, 7)
        else:
            free[p] = near - side * Fraction(1, 17) if far.is_infinite else near + (far - near) / 17
    return free | {p: substitute(value, free) for p, value in region.fixed.items()}


def holds(condition: Term, point: Values, parameters: Values) -> bool:
    return bool(ball(condition, point, parameters) == 1)


@remembered
def constant(term: Term) -> arb:
    with precision(BITS):
        return enclose(term)
