"""A written-out term at a point, as a ball that is sure to hold its value."""

from __future__ import annotations

from collections.abc import Mapping
from fractions import Fraction
from functools import reduce

from flint import arb

from symloss.algebra.balls import enclose, precision
from symloss.algebra.budget import remembered, spend
from symloss.algebra.calculus import substitute
from symloss.algebra.terms import ZERO, Atom, Exponent, Term, as_fmpq, as_term
from symloss.formula.tree import RELATIONS
from symloss.prove.region import Region

Values = Mapping[Atom, Term]
BITS = 192


def ball(
    term: Term, point: Values, parameters: Values, step: tuple[Term, Values] | None = None
) -> arb:
    """Not finite where the term has no value, or where a tie cannot be broken.

    With a `step`, the point first moves by that multiple of that direction.
    """
    spend(10 + term.size // 2)
    known = {x: constant(value) for x, value in point.items()}

    def of_term(part: Term) -> arb:
        result = arb(0)
        for m, c in part.terms:
            summand = arb(c)
            for atom, exponent in m:
                value = known[atom] if atom in known else known.setdefault(atom, of_atom(atom))
                summand *= value if exponent == 1 else _power(value, exponent)
            result += summand
        return result

    def of_atom(atom: Atom) -> arb:
        if not atom.args:
            return constant(parameters[atom] if atom.symbols else atom.term)
        if atom.head == "piecewise":
            when = of_term(atom.args[1])
            return of_term(atom.args[0 if when == 1 else 2]) if when.is_finite() else when
        return _apply(atom.head, *map(of_term, atom.args))

    with precision(BITS):
        t, direction = step or (ZERO, {})
        for x, d in direction.items():
            known[x] += constant(t) * constant(d)
        return of_term(term)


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


def _power(base: arb, exponent: Exponent) -> arb:
    if exponent.denominator == 1:
        return base * base if exponent == 2 else base**exponent.numerator
    return base if base == 0 and exponent > 0 else base ** arb(as_fmpq(exponent))


def _apply(head: str, u: arb, *others: arb) -> arb:
    if not all(value.is_finite() for value in (u, *others)):
        return arb.nan()
    if head in RELATIONS or head == "sign":
        gap = u - others[0] if others else u
        sign = 1 if gap > 0 else -1 if gap < 0 else 0 if gap == 0 else None
        return arb.nan() if sign is None else arb(int(sign in RELATIONS[head]) if others else sign)
    match head:
        case "group":
            return u
        case "pow":
            return u if u == 0 and others[0] > 0 else u ** others[0]
        case "abs":
            return abs(u)
        case "max" | "min":
            return reduce(getattr(arb, head), others, u)
        case "or":
            return reduce(arb.max, others, u)
        case "not":
            return 1 - u
    result: arb = getattr(u, head)()
    return result
