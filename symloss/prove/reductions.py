"""Reducing a search for zeros to searches with fewer parameters."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations

from symloss.algebra.balls import visible_sign
from symloss.algebra.calculus import derivative, guards, substitute
from symloss.algebra.factoring import (
    coefficients_in,
    factor,
    is_polynomial,
    linear_in,
)
from symloss.algebra.identity import canonical, root
from symloss.prove.inspection import convex_parts, sign_by_inspection
from symloss.prove.region import Span
from symloss.prove.rolle import difficulty
from symloss.prove.solve import Finder, Solutions
from symloss.terms import MINUS_OO, ONE, OO, ZERO, Atom, Term, collect
from symloss.terms.budget import Undecided, optional


def on_wider_span(f: Term, span: Span, zeros: Finder) -> Solutions:
    """If only the ends hold parameters, look between ends that do not."""
    if len(f.symbols) > 1:
        return None
    lo, hi = span.lo, span.hi
    while lo.symbols or hi.symbols:
        lo, hi = _loosened(lo, span, -1), _loosened(hi, span, 1)
    defined = all(sign_by_inspection(guard, {span.x: (lo, hi)}) for guard in guards(f, span.x))
    return zeros(f, span.part(lo, hi)) if defined else None


def _loosened(end: Term, span: Span, side: int) -> Term:
    if end.atom in span.region.bounds:
        return span.region.bounds[end.atom][side > 0]
    if not end.symbols:
        return end
    return ZERO if span.region.order(end, ZERO) == -side else OO if side > 0 else MINUS_OO


def rescaled(f: Term, span: Span, zeros: Finder) -> Solutions:
    """Shift and scale the variable, if that rids f of a parameter."""
    region, x = span.region, span.x
    before = difficulty(f, x)[0]
    for scale, shift in dict.fromkeys(_changes_of_variable(f, span)):
        if (direction := region.order(scale, ZERO)) in (1, -1):
            g = factor(substitute(f, {x: scale * x.term + shift})).term
            if difficulty(g, x)[0] >= before:
                g = _split_surds(g, span)
            if difficulty(g, x)[0] < before:
                ends = (span.lo, span.hi)
                lo, hi = (e * direction if e.is_infinite else (e - shift) / scale for e in ends)
                moved = span.part(*(factor(end).term for end in (lo, hi)[::direction]))
                return [scale * point + shift for point in zeros(g, moved)]
    return None


def _split_surds(f: Term, span: Span) -> Term:
    """Take the parameters' own factors out of roots and logarithms."""

    def sign(u: Term) -> int:
        if found := sign_by_inspection(u, span.region.bounds | {span.x: (MINUS_OO, OO)}):
            return found
        raise Undecided("a factor under a root or a logarithm may change sign")

    with optional():
        return canonical(f, sign)
    return f


def _changes_of_variable(f: Term, span: Span) -> Iterator[tuple[Term, Term]]:
    """Scales and shifts that would make some part of f free of parameters."""
    x, region = span.x, span.region
    inner = [atom.arg for atom in f.all_atoms() if atom.args and atom.head != "root"]
    for term in reversed([f, *inner]):
        parts = {ONE: ONE} | collect(term, x)
        powers = {dict(m.powers).get(x, 0): c for m, c in parts.items() if m.atoms() in ([], [x])}
        if (line := linear_in(term, x)) and line[1].symbols and region.order(line[0], ZERO):
            yield ONE / line[0], -line[1] / line[0]
        for (j, a), (k, b) in combinations(list(powers.items())[:3], 2):
            ratio = factor(a / b).term / factor(a / b).coefficient
            if ratio.symbols and (sign := region.order(ratio, ZERO)):
                yield root(sign * ratio, Fraction(1, k - j), region.sign), ZERO


def coefficientwise(f: Term, span: Span, zeros: Finder) -> Solutions:
    """A polynomial in a parameter has the sign that all its coefficients share."""
    for parameter, lo, hi in _independent_parameters(f, span):
        degrees = coefficients_in(f, parameter)
        is_whole = degrees and all(k.denominator == 1 for k in degrees)
        if is_whole and is_polynomial(lo) and is_polynomial(hi) and (lo, hi) != (MINUS_OO, OO):
            with optional():
                parts = convex_parts(f, parameter, lo, hi)
                agree = {visible_sign(part, span.point, 256) for part in parts} in ({1}, {-1})
                if agree and not any(zeros(part, span) for part in parts):
                    return []
    return None


def by_monotonicity(f: Term, span: Span, zeros: Finder) -> Solutions:
    """f has no zeros if a parameter only moves it away from 0, starting at one end of its range.

    So trigamma(x) - trigamma(x + a) is positive for a > 0: it is 0 at a = 0, and rises with a.
    """
    bounds = span.region.bounds | {span.x: (span.lo, span.hi)}
    for parameter, lo, hi in _independent_parameters(f, span):
        if not (direction := sign_by_inspection(derivative(f, parameter), bounds)):
            continue
        for end, sign in ((lo, direction), (hi, -direction)):
            if end.is_infinite:
                continue
            with optional():
                at_end = {parameter: end}
                if all(
                    sign_by_inspection(substitute(g, at_end), bounds) for g in guards(f, parameter)
                ):
                    start = factor(substitute(f, at_end)).term
                    if start is ZERO or (span.sign(start) == sign and not zeros(start, span)):
                        return []
    return None


def _independent_parameters(f: Term, span: Span) -> Iterator[tuple[Atom, Term, Term]]:
    """The parameters of f, with their ends, that can vary while everything else is held."""
    region, parameters = span.region, f.symbols - {span.x}
    tied = span.lo.symbols.union(span.hi.symbols, *map(region.ancestors, parameters))
    for parameter in reversed(region.parameters):
        lo, hi = region.bounds[parameter]
        if parameter in parameters - tied and span.x not in lo.symbols | hi.symbols:
            yield parameter, lo, hi
