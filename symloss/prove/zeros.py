"""All the zeros of a smooth term on a span, by the cheapest argument that works."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import combinations

from symloss.algebra.balls import visible_sign
from symloss.algebra.budget import Undecided, allowance, spend
from symloss.algebra.calculus import derivative, in_kernels, substitute
from symloss.algebra.factoring import (
    coefficients_in,
    factor,
    is_polynomial,
    linear_in,
)
from symloss.algebra.identity import canonical, root
from symloss.algebra.terms import MINUS_OO, ONE, OO, ZERO, Atom, Term, collect
from symloss.prove.bisect import bisect, recognised
from symloss.prove.evident import convex_parts, evident_sign
from symloss.prove.limits import limit
from symloss.prove.periods import period
from symloss.prove.region import Span, Split
from symloss.prove.solve import Endless, Solutions, implicit, may_vanish, solve

_TACTIC_BUDGET = 1_200_000
_DEEPEST = 5
_LARGEST = 2500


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
    if evident_sign(f, span.region.bounds | {span.x: (span.lo, span.hi)}):
        return []
    x, region = span.x, span.region
    if region.order(span.hi, ZERO) in (-1, 0):
        # An even function then does its work once, and gets the same roots on both sides.
        return [-zero for zero in zeros(substitute(f, {x: -x.term}), span.part(-span.hi, -span.lo))]
    tactics = _WITH_PARAMETERS
    if len(f.symbols | span.lo.symbols | span.hi.symbols) == 1:
        last = (_cut_at_origin,) if ZERO in span else (bisect, _simplified, _rolle)
        tactics = (solve, _periodically, *last)
    obstacle = Undecided("no method finds the zeros of an expression")
    for tactic in tactics:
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


def _periodically(f: Term, span: Span) -> Solutions:
    if not (span.lo.is_infinite or span.hi.is_infinite) or (length := period(f, span)) is None:
        return None
    if zeros(f, span.part(-length, length)):
        raise Endless
    return []


def _simplified(f: Term, span: Span) -> Solutions:
    """Identities between the atoms can hide a factorisation."""
    simpler = canonical(f, lambda u: _sign_throughout(u, span))
    return zeros(simpler, span) if _difficulty(simpler, span.x) < _difficulty(f, span.x) else None


def _sign_throughout(u: Term, span: Span) -> int:
    if zeros(u, span):
        raise Undecided("a factor under a root or a logarithm changes sign")
    return span.sign(u)


def _on_wider_span(f: Term, span: Span) -> Solutions:
    """If only the ends hold parameters, look between ends that do not."""
    if len(f.symbols) > 1:
        return None
    lo, hi = span.lo, span.hi
    while lo.symbols or hi.symbols:
        lo, hi = _loosened(lo, span, -1), _loosened(hi, span, 1)
    wider = span.part(lo, hi)
    for atom, exponent in ((a, e) for t in _nested_terms(f) for m, _ in t.terms for a, e in m):
        guarded = atom.term if exponent < 0 or exponent.denominator > 1 else None
        guarded = (
            atom.arg if atom.head == "log" else 1 - atom.arg**2 if atom.head == "asin" else guarded
        )
        if guarded and not evident_sign(guarded, {span.x: (lo, hi)}):
            return None
    return zeros(f, wider)


def _loosened(end: Term, span: Span, side: int) -> Term:
    if end.atom in span.region.bounds:
        return span.region.bounds[end.atom][side > 0]
    if not end.symbols:
        return end
    return ZERO if span.region.order(end, ZERO) == -side else OO if side > 0 else MINUS_OO


def _nested_terms(f: Term) -> list[Term]:
    return [f, *(atom.arg for atom in f.all_atoms() if atom.args and atom.head != "root")]


def _rescaled(f: Term, span: Span) -> Solutions:
    """Shift and scale the variable, if that rids f of a parameter."""
    region, x = span.region, span.x
    before = _difficulty(f, x)[0]
    for scale, shift in dict.fromkeys(_changes_of_variable(f, span)):
        if (direction := region.order(scale, ZERO)) in (1, -1):
            g = factor(substitute(f, {x: scale * x.term + shift})).term
            if _difficulty(g, x)[0] >= before:
                g = _split_surds(g, span)
            if _difficulty(g, x)[0] < before:
                ends = (span.lo, span.hi)
                lo, hi = (e * direction if e.is_infinite else (e - shift) / scale for e in ends)
                moved = span.part(*(factor(end).term for end in (lo, hi)[::direction]))
                return [scale * point + shift for point in zeros(g, moved)]
    return None


def _split_surds(f: Term, span: Span) -> Term:
    """Take the parameters' own factors out of roots and logarithms."""

    def sign(u: Term) -> int:
        if found := evident_sign(u, span.region.bounds | {span.x: (MINUS_OO, OO)}):
            return found
        raise Undecided("a factor under a root or a logarithm may change sign")

    try:
        return canonical(f, sign)
    except Undecided:
        return f


def _changes_of_variable(f: Term, span: Span) -> Iterator[tuple[Term, Term]]:
    """Scales and shifts that would make some part of f free of parameters."""
    x, region = span.x, span.region
    for term in reversed(_nested_terms(f)):
        parts = {ONE: ONE} | collect(term, x)
        powers = {
            dict(m.terms[0][0]).get(x, 0): c for m, c in parts.items() if m.atoms() in ([], [x])
        }
        if (line := linear_in(term, x)) and line[1].symbols and region.order(line[0], ZERO):
            yield ONE / line[0], -line[1] / line[0]
        for (j, a), (k, b) in combinations(list(powers.items())[:3], 2):
            ratio = factor(a / b).term / factor(a / b).coefficient
            if ratio.symbols and (sign := region.order(ratio, ZERO)):
                yield root(sign * ratio, Fraction(1, k - j), region.sign), ZERO


def _coefficientwise(f: Term, span: Span) -> Solutions:
    """A polynomial in a parameter has the sign that all its coefficients share."""
    region = span.region
    below = (
        span.lo.symbols
        | span.hi.symbols
        | set().union(*map(region.ancestors, f.symbols - {span.x}))
    )
    for parameter in (p for p in reversed(region.parameters) if p in f.symbols - below - {span.x}):
        lo, hi = region.bounds[parameter]
        degrees = coefficients_in(f, parameter)
        usable = all(is_polynomial(end) and span.x not in end.symbols for end in (lo, hi))
        if (
            degrees
            and all(k.denominator == 1 for k in degrees)
            and usable
            and (lo, hi) != (MINUS_OO, OO)
        ):
            try:
                parts = convex_parts(f, parameter, lo, hi)
                agree = {visible_sign(part, span.point, 256) for part in parts} in ({1}, {-1})
                if agree and not any(zeros(part, span) for part in parts):
                    return []
            except Undecided:
                continue
    return None


def _cut_at_origin(f: Term, span: Span) -> Solutions:
    if span.region.order(span.lo, ZERO) == -1 == span.region.order(ZERO, span.hi):
        return [ZERO, *(point for part in span.cut([ZERO]) for point in zeros(f, part))]
    return None


def _rolle(f: Term, span: Span) -> Solutions:
    """Between the zeros of g and of (f/g)', f/g is monotone, so its ends tell if it vanishes."""
    if span.depth >= _DEEPEST or f.size > _LARGEST:
        return None
    x, region, deeper = span.x, span.region, replace(span, depth=span.depth + 1)
    slopes = {g: derivative(f, x) * g - f * derivative(g, x) for g in _pivots(f, x)}
    pivot = min(slopes, key=lambda g: _difficulty(slopes[g] * g, x))
    slope = factor(slopes[pivot]).term
    cuts = region.sorted(
        [*zeros(pivot, deeper), *(zeros(slope, deeper) if slope is not ZERO else ())]
    )
    found = [cut for cut in cuts if region.order(substitute(f, {x: cut}), ZERO) in (0, None)]
    for part in span.cut(cuts):
        ends = [limit(f / pivot, part, side) for side in (-1, 1)]
        if None in ends or (slope is ZERO and region.compare(ends[0] or ZERO, ZERO) == 0):
            return None
        direction = part.sign(slope) if slope is not ZERO else 0
        wanted = zip(filter(None, ends), (-direction, direction), strict=True)
        unsettled = sorted(wanted, key=lambda pair: region.order(pair[0], ZERO) is None)
        if direction and all(region.compare(end, ZERO) == sign for end, sign in unsettled):
            zero = implicit(f, x, part.lo, part.hi, direction * part.sign(pivot))
            found.append(recognised(zero, span))
    return found


def _pivots(f: Term, x: Atom) -> list[Term]:
    """Divisors after which differentiation removes a power of some atom."""
    pivots = {ONE: None}
    for atom in f.atoms():
        parts = coefficients_in(f, atom) if atom.symbols else None
        if parts and len(parts) > 1:
            top, scales = max(parts), atom is x or atom.head in ("exp", "group")
            pivots[parts[top] * atom.term**top if scales else parts[top]] = None
            if scales or atom.head == "symbol":
                pivots[parts[min(parts)]] = None
    return sorted(pivots, key=lambda g: (g.size, g.key))[:6]


def _difficulty(f: Term, x: Atom) -> tuple[int, int, int]:
    """Parameters, functions and summands in the factors whose zeros are not plain."""
    sums = [a.arg for a, e in factor(f).powers if a.head == "group" and e >= 1 and x in a.symbols]
    inner = [a.arg for a, e in factor(f).powers if a.head in ("sin", "cos", "log") and e > 0]
    return max(
        (
            (len(u.symbols) - 1, sum(x in a.symbols for a in u.all_atoms()), len(u.terms))
            for u in sums + [u for u in inner if x in u.symbols]
        ),
        default=(0, 0, 0),
    )


_WITH_PARAMETERS: tuple[Callable[[Term, Span], Solutions], ...] = (
    *(_coefficientwise, solve, _on_wider_span, _rescaled),
    *(_periodically, _cut_at_origin, _simplified, _rolle),
)
