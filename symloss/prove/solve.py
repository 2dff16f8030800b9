"""Zeros in closed form. Each function returns at least all zeros in the span, or None."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from itertools import pairwise
from typing import cast

from flint import acb, fmpq_poly

from symloss.algebra.balls import enclose, exact, precision, simplest_between, visible_sign
from symloss.algebra.calculus import derivative, rewrite, substitute
from symloss.algebra.factoring import (
    coefficients_in,
    common_step,
    factor,
    fraction,
    linear_in,
    resultant,
)
from symloss.algebra.identity import canonical, expand_angles, logarithm, root
from symloss.functions import FUNCTIONS, call
from symloss.prove.inspection import sign_by_inspection
from symloss.prove.limits import limit
from symloss.prove.region import Region, Span
from symloss.terms import (
    BOUND,
    HALF,
    ONE,
    PI,
    ZERO,
    Atom,
    Exponent,
    Term,
    as_term,
    collect,
    exp,
    log,
    merged,
    product,
    symbol,
    total,
)
from symloss.terms.budget import Undecided, spend

Solutions = list[Term] | None
Finder = Callable[[Term, Span], list[Term]]  # The whole search, for tactics that lead back to it.
_MOST_TURNS = 100
_ELIMINATED = symbol("_eliminated")


class Endless(Undecided):
    def __init__(self) -> None:
        super().__init__("a sine or cosine changes sign too many times to list")


def solve(f: Term, span: Span) -> Solutions:
    spend(30 * f.size)
    coefficient, powers = factor(f)
    found = []
    for atom, exponent in powers:
        if exponent > 0 and not atom.is_positive(exponent):
            if span.x in atom.symbols:
                found.append(_solve_factor(atom.term, span))
            elif not span.region.sign(atom.term):
                return None
    return _joined(found) if coefficient else None


def implicit(f: Term, x: Atom, lo: Term, hi: Term, direction: int) -> Term:
    """The one zero between lo and hi, where f crosses upwards (1) or downwards (-1)."""
    # Mirror images get the same root, so that an even function's two sides cancel.
    if hi.rational is not None and hi.rational <= 0:
        return -Atom("root", -direction * substitute(f, {x: -BOUND.term}), -hi, -lo).term
    return Atom("root", direction * substitute(f, {x: BOUND.term}), lo, hi).term


def _joined(found: Iterable[Solutions]) -> Solutions:
    points: list[Term] = []
    for solutions in found:
        if solutions is None:
            return None
        points += solutions
    return points


def may_vanish(f: Term, span: Span, point: Term) -> bool:
    """False if a candidate plainly is no zero."""
    if point.symbols or len(f.symbols) > 1:
        return True
    return point in span and not visible_sign(substitute(f, {span.x: point}), most_bits=64)


def _solve_factor(f: Term, span: Span) -> Solutions:
    shape = _as_polynomial(f, span.x) or _as_two_powers(f, span.x)
    if shape and (len(shape[0]) == 1 or _has_logarithm(shape[0], span)):
        unknown, coefficients = shape
        if (values := _polynomial_roots(coefficients, span.region)) is not None:
            return _joined(_solve_power(unknown, value, span) for value in values)
    if (exponentiated := _without_logarithms(f, span)) is not None:
        return solve(exponentiated, span)
    if (points := _solve_like_powers(f, span)) is not None:
        return points
    multiple = _norm(f, span)
    if multiple is None or (points := solve(multiple, span)) is None:
        return None
    # A root of f itself is easier to compute with than a root of a multiple of f.
    points = [point for point in points if may_vanish(f, span, point)]
    new = {atom.head for point in points for atom in point.all_atoms() if atom not in f.all_atoms()}
    return None if "root" in new else points


def _as_polynomial(f: Term, x: Atom) -> tuple[dict[Atom, Exponent], dict[int, Term]] | None:
    """A product of powers, and the coefficients by degree of f as a polynomial in it."""
    parts = collect(f, x)
    rows = [dict(part.powers) for part in parts]
    if len(rows) == 1:
        return (rows[0], {1: next(iter(parts.values()))}) if len(rows[0]) == 1 else None
    base = min(rows, key=len)
    offsets = [merged(row.items(), ((a, -e) for a, e in base.items())) for row in rows]
    direction = {a: e for a, e in max(offsets, key=lambda o: any(o.values())).items() if e}
    lead = next(iter(direction))
    ratios = [Fraction(offset.get(lead, 0), direction[lead]) for offset in offsets]
    for offset, ratio in zip(offsets, ratios, strict=True):
        if any(offset.get(a, 0) != ratio * direction.get(a, 0) for a in [*offset, *direction]):
            return None
    step = common_step(ratios)
    degrees = [(ratio - min(ratios)) // step for ratio in ratios]
    return {a: e * step for a, e in direction.items()}, dict(
        zip(degrees, parts.values(), strict=True)
    )


def _as_two_powers(f: Term, x: Atom) -> tuple[dict[Atom, Exponent], dict[int, Term]] | None:
    """The same for a*u^q + b*v^q with a free q, whose a and b have been multiplied out."""
    powers = [atom for atom in f.atoms() if atom.head == "exp" and x in atom.symbols]
    if len(powers) != 2 or any("log" not in {a.head for a in p.arg.atoms()} for p in powers):
        return None
    first = coefficients_in(f, powers[0])
    if not first or len(first) != 2:
        return None
    return _as_polynomial(total(factor(c).term * powers[0].term ** k for k, c in first.items()), x)


def _solve_like_powers(f: Term, span: Span) -> Solutions:
    """For a polynomial (1 - w)*u^k + w*v^k in x, where w is its one parameter."""
    others = f.symbols - {span.x}
    if len(others) != 1 or any(atom.head != "symbol" for atom in f.atoms()):
        return None
    (w,) = others
    if not (line := linear_in(f, w)) or ZERO in (line[1], line[0] + line[1]):
        return None
    coefficient, powers = factor(line[1] / (line[0] + line[1]))
    k = common_step(exponent for _, exponent in powers)
    if k < 3 or span.region.order(w.term, ONE) in (0, None):
        return None
    quotient = Atom("group", product(atom.term ** (e // k) for atom, e in powers))
    return _solve_power({quotient: k}, w.term / (w.term - 1) / coefficient, span)


def _polynomial_roots(coefficients: dict[int, Term], region: Region) -> Solutions:
    top = max(coefficients)
    if not region.sign(coefficients[top]):
        lower = {k: c for k, c in coefficients.items() if k < top}
        return _polynomial_roots(lower, region) if lower else None
    c, b, a = (coefficients.get(k, ZERO) for k in range(3))
    if top <= 1:
        return [factor(-c / b).term] if top else []
    if top == 2:
        discriminant = b**2 - 4 * a * c
        sign = region.sign(discriminant)
        spread = root(discriminant, HALF, region.sign) if sign > 0 else ZERO
        return [factor((side * spread - b) / (2 * a)).term for side in (-1, 1) if sign >= 0]
    dense = (coefficients.get(k, ZERO).rational for k in range(top + 1))
    rationals = [value for value in dense if value is not None]
    return _real_roots(fmpq_poly(rationals)) if len(rationals) > top else None


def _real_roots(polynomial: fmpq_poly) -> list[Term]:
    spend(20 * polynomial.degree() ** 2)
    polynomial //= polynomial.gcd(polynomial.derivative())
    f = total(BOUND.term**k * c for k, c in enumerate(polynomial.coeffs()))
    with precision(64):
        roots = cast(list[tuple[acb, int]], polynomial.complex_roots())  # The stub omits counts.
    balls = [z.real for z, _ in roots if z.imag == 0]
    if not balls:
        return []
    edges = sorted((exact(b) - exact(b.rad()), exact(b) + exact(b.rad())) for b in balls)
    gaps = pairwise([(None, None), *edges, (None, None)])
    cuts = [simplest_between(left[1], right[0]) for left, right in gaps]
    return [
        implicit(f, BOUND, as_term(lo), as_term(hi), 1 if polynomial(hi) > 0 else -1)
        for lo, hi in pairwise(cuts)
    ]


def _has_logarithm(powers: dict[Atom, Exponent], span: Span) -> bool:
    """Whether taking logarithms can leave an equation without exponentials, or without roots."""
    bounds = span.region.bounds | {span.x: (span.lo, span.hi)}
    signed = all(a.is_positive(e) or sign_by_inspection(a.term, bounds) for a, e in powers.items())
    size, *other_sizes = {abs(Fraction(exponent)) for exponent in powers.values()}
    one_root = size.denominator != 1 and not other_sizes
    return signed and (one_root or any(atom.head == "exp" for atom in powers))


def _without_logarithms(f: Term, span: Span) -> Term | None:
    """u/v - exp(-c/a) for a*log(u) - a*log(v) + c, and likewise for any number of logarithms."""
    parts = collect(f, span.x)
    constant = parts.pop(ONE, ZERO)
    arguments = [part.atom.arg for part in parts if part.atom and part.atom.head == "log"]
    if not 1 < len(arguments) == len(parts):
        return None
    scale = next(iter(parts.values()))
    signs = [factor(coefficient / scale).term for coefficient in parts.values()]
    if not set(signs) <= {ONE, -ONE} or not span.region.sign(scale):
        return None
    quotient = product(u if s is ONE else 1 / u for u, s in zip(arguments, signs, strict=True))
    return quotient - exp(-constant / scale)


def _solve_power(powers: dict[Atom, Exponent], value: Term, span: Span) -> Solutions:
    """Where a product of powers of atoms takes a value."""
    region, (atom, exponent) = span.region, next(iter(powers.items()))
    if len(powers) == 1 and exponent == 1 and atom.head != "exp":
        return _solve_atom(atom, value, span)
    sign = region.sign(value)
    if len(powers) > 1 or atom.head == "exp":
        signs = {a: 1 if a.is_positive(e) else span.sign(a.term) for a, e in powers.items()}
        if sign != (-1) ** sum(e.numerator for a, e in powers.items() if signs[a] < 0):
            return []
        logarithms = total(log(signs[a] * a.term) * e for a, e in powers.items())
        return solve(logarithms - logarithm(sign * value, region.sign), span)
    if sign == 0:
        return [] if exponent < 0 or atom.is_positive(exponent) else _solve_atom(atom, ZERO, span)
    odd = exponent.denominator == 1 and exponent % 2 == 1
    if sign < 0 and not odd:
        return []
    size = root(sign * value, Fraction(1, exponent), region.sign)
    sides = (sign,) if odd or exponent.denominator != 1 else (-1, 1)
    return _joined(_solve_atom(atom, side * size, span) for side in sides)


def _solve_atom(atom: Atom, value: Term, span: Span) -> Solutions:
    if atom is span.x:
        return [value]
    if atom.head == "group":
        return solve(atom.arg - value, span)
    if atom.head in ("sin", "cos"):
        return _solve_sinusoid(atom, value, span)
    function = FUNCTIONS.get(atom.head)
    if function is None or function.monotone is None:
        return None
    _, first, last = function.monotone
    if span.region.compare(value, first) * span.region.compare(value, last) >= 0:
        return []
    if function.known_point and value is function.known_point[1]:
        return solve(atom.arg - function.known_point[0], span)
    return solve(atom.arg - function.inverse(value), span) if function.inverse else None


def _solve_sinusoid(atom: Atom, value: Term, span: Span) -> Solutions:
    region, angle = span.region, atom.arg
    if region.compare(value, ONE) > 0 or region.compare(value, -ONE) < 0:
        return []
    turning = [] if linear_in(angle, span.x) else solve(derivative(angle, span.x), span)
    if turning is None:
        return None
    peaks = [substitute(angle, {span.x: point}) for point in turning if point in span]
    reached = [limit(angle, span, -1), limit(angle, span, 1), *peaks]
    if any(end is None or end.is_infinite for end in reached):
        raise Endless
    lowest, *_, highest = [*region.sorted(filter(None, reached))] * 2
    first = call("asin", value)
    if any(inner.head in ("sin", "cos") for inner in value.atoms()):
        first = canonical(first, region.sign)
    bases = [first, PI - first] if atom.head == "sin" else [PI / 2 - first, first - PI / 2]
    angles = []
    for base in bases:
        with precision(64):
            turn = int(exact(enclose((lowest - base) / (2 * PI), region.point)).floor())
        while region.compare(base + 2 * turn * PI, lowest) > 0:
            turn -= 1
        while region.compare(base + 2 * turn * PI, highest) <= 0:
            angles.append(base + 2 * turn * PI)
            turn += 1
            if len(angles) > 2 * _MOST_TURNS:
                raise Endless
    return _joined(solve(angle - target, span) for target in angles)


def _norm(f: Term, span: Span) -> Term | None:
    """f times its conjugates, which has one root or one sine fewer."""
    y, sinusoids, expanded = _ELIMINATED.term, _sinusoids(f, span), expand_angles(f)
    if expanded is not f and len({sinusoid.arg for sinusoid in _sinusoids(expanded, span)}) == 1:
        return expanded
    surds = [atom for atom in f.atoms() if atom.head == "group"]
    if len(sinusoids) == 2 and sinusoids[0].arg is sinusoids[1].arg:
        atom, degree = Atom("sin", sinusoids[0].arg), 1
        equation = y**2 + call("cos", atom.arg) ** 2 - 1
    elif surds:
        atom = max(surds, key=lambda surd: surd.key)
        degree = common_step(dict(m).get(atom, 0) for m, _ in f.terms).denominator
        equation = y**degree - atom.arg
    else:
        return None
    unknowns = {a for a in f.all_atoms() if span.x in a.symbols and a.head not in ("group", "sin")}
    # More than x and one function of it would leave nothing that can be solved.
    if len(unknowns) > 2 or coefficients_in(f, atom) is None or f.size > 150 or degree > 4:
        return None
    if atom.head == "group" and degree == 1:
        return None
    lifted = rewrite(f, lambda a, e: y ** (e * degree) if a is atom else None)
    return resultant(lifted, fraction(equation)[0], _ELIMINATED)


def _sinusoids(f: Term, span: Span) -> list[Atom]:
    return [a for a in f.all_atoms() if a.head in ("sin", "cos") and span.x in a.symbols]
