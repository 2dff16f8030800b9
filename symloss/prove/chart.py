"""Where a smooth term is positive and where negative, isolated zeros aside."""

from collections.abc import Iterator
from itertools import groupby, islice
from math import prod
from typing import NamedTuple

from flint import fmpq

from symloss.algebra.balls import approach, between, inner_ends, visible_sign
from symloss.algebra.calculus import derivative, in_kernels, substitute
from symloss.algebra.factoring import factor
from symloss.algebra.identity import vanishes
from symloss.prove.inspection import sign_by_inspection
from symloss.prove.limits import escapes, side_sign
from symloss.prove.periods import period
from symloss.prove.region import Span, Split
from symloss.prove.zeros import factor_zeros
from symloss.terms import ONE, ZERO, Atom, Term, as_term, symbol
from symloss.terms.budget import Undecided, optional, unless_stuck

_WINDOW = 16


class Stretch(NamedTuple):
    lo: Term
    hi: Term
    sign: int | None  # 0 if the term is zero throughout, None if not known.
    seen: tuple[int, ...]  # Signs that it is proved to take, from left to right.
    obstacle: Undecided | None = None


def chart(f: Term, span: Span) -> list[Stretch]:
    """The longest stretches of one sign. What cannot be decided is left as a stretch of its own."""
    f = in_kernels(f)
    try:
        return span.region.remember((chart, f, span), lambda: _complete(f, span))
    except Split:
        raise
    except Undecided as obstacle:
        failure = obstacle
    return span.region.remember(
        (_partial, f, span, span.region), lambda: _partial(f, span, failure)
    )


def is_zero(f: Term, span: Span) -> bool:
    """True proves that f is zero throughout. False proves nothing."""
    if f is ZERO or not factor(f := in_kernels(f)).coefficient:
        return True
    if any(visible_sign(f, point, most_bits=256) for point in _probes(span)):
        return False

    # An analytic function that is zero near one end is zero throughout.
    def sign(u: Term) -> int:
        return side_sign(u, span, -1 if not span.lo.is_infinite else 1)

    if vanishes(f, sign):
        return True
    flat = vanishes(derivative(f, span.x), sign)
    at = as_term(span.point[span.x])
    return flat and at in span and span.region.order(substitute(f, {span.x: at}), ZERO) == 0


def samples(span: Span) -> list[fmpq]:
    """Points across a span and towards its ends, in order, at the region's own point."""
    centre, others = span.point[span.x], span.region.point
    points = {centre}
    for side in (-1, 1):
        with optional():
            points.update(islice(approach(span.end(side), -side, as_term(centre), others), 13))
    a, b = inner_ends(span.lo, span.hi, others)
    a, b = centre - _WINDOW if a is None else a, centre + _WINDOW if b is None else b
    return sorted(points | {a + (b - a) * fmpq(k, 47) for k in range(1, 47)})


def _probes(span: Span) -> Iterator[dict[Atom, fmpq]]:
    """The span's own point, then less round ones."""
    yield span.point
    at = span.point[span.x]
    for part in span.cut([as_term(at)]):
        other = between(part.lo, part.hi, span.region.point)
        yield span.point | {span.x: at + (other - at) * fmpq(37, 53)}


def _complete(f: Term, span: Span) -> list[Stretch]:
    region = span.region
    coefficient, powers = factor(f)
    constants = [a.term for a, e in powers if span.x not in a.symbols and not a.is_positive(e)]
    if not all(map(region.sign, constants)) or is_zero(f, span):
        return [Stretch(span.lo, span.hi, 0, (0,))]
    seen = (visible_sign(f, point, bits) for bits in (64, 16384) for point in _probes(span))
    if not f.symbols - {span.x} and not any(seen):
        raise Undecided("an expression looks like zero, but is not proved to be")
    # A square does not change sign, but with parameters it might be zero throughout.
    changing = [
        a.term
        for a, e in powers
        if span.x in a.symbols and e > 0 and not a.is_positive(e) and (e % 2 or len(a.symbols) > 1)
    ]
    cuts = region.sorted(point for u in changing for point in _sign_changes(u, span))
    stretches = []
    for sign, group in groupby(span.cut(cuts), key=lambda part: _sign_on(f, part)):
        parts = list(group)
        stretches.append(Stretch(parts[0].lo, parts[-1].hi, sign, (sign,)))
    return stretches


def _sign_changes(u: Term, span: Span) -> list[Term]:
    try:
        return factor_zeros(u, span)
    except Split:
        raise
    except Undecided:
        endless = span.lo.is_infinite or span.hi.is_infinite
        length = period(u, span) if endless else None
        if _only_touches(u, span) or (
            length and len(_complete(u, span.part(-length, length))) == 1
        ):
            return []
        raise


def _only_touches(u: Term, span: Span) -> bool:
    """Whether u can vanish only where one of its sines or cosines is 1 or -1."""
    sinusoids = [a for a in u.atoms() if a.head in ("sin", "cos") and a.symbols == {span.x}]
    heights = {sinusoid: symbol(f"_sinusoid{index}") for index, sinusoid in enumerate(sinusoids)}
    bounds = span.region.bounds | {span.x: (span.lo, span.hi)}
    bounds |= dict.fromkeys(heights.values(), (-ONE, ONE))
    free = substitute(u, {sinusoid: height.term for sinusoid, height in heights.items()})
    moving = not any(is_zero(derivative(sinusoid.arg, span.x), span) for sinusoid in sinusoids)
    return bool(sinusoids and moving and sign_by_inspection(free, bounds))


def _sign_on(f: Term, span: Span) -> int:
    coefficient, powers = factor(f)
    odd = [atom.term for atom, exponent in powers if exponent % 2 == 1]

    def sign(u: Term) -> int:
        seen = (visible_sign(u, point, most_bits=256) for point in _probes(span))
        return next(filter(None, seen), 0) or span.sign(u)

    return prod(map(sign, odd), start=1 if coefficient > 0 else -1)


def _partial(f: Term, span: Span, obstacle: Undecided) -> list[Stretch]:
    """Where f oscillates without end, chart a window that stops short of that end."""
    lo, hi = (_short_of_oscillation(f, span, side) for side in (-1, 1))
    if (lo, hi) == (span.lo, span.hi):
        return [_unknown(f, span, obstacle)]
    before = [] if lo is span.lo else [_unknown(f, span.part(span.lo, lo), obstacle)]
    after = [] if hi is span.hi else [_unknown(f, span.part(hi, span.hi), obstacle)]
    return before + chart(f, span.part(lo, hi)) + after


def _short_of_oscillation(f: Term, span: Span, side: int) -> Term:
    end, other = span.end(side), span.end(-side)
    angles = (a.arg for a in f.all_atoms() if a.head in ("sin", "cos"))
    if not any(escapes(angle, span, side) for angle in angles):
        return end
    if end.is_infinite:
        length = period(f, span)
        start = ZERO if other.is_infinite else other
        return start + side * (2 * length if length else as_term(_WINDOW))
    return end + (-side * ONE if other.is_infinite else other - end) / _WINDOW


def _unknown(f: Term, span: Span, obstacle: Undecided) -> Stretch:
    def near(side: int) -> int:
        with unless_stuck():
            return side_sign(f, span, side)
        return 0

    inside = []
    if f.symbols | span.lo.symbols | span.hi.symbols <= {span.x}:
        inside = [visible_sign(f, {span.x: at}, most_bits=64) for at in samples(span)]
    seen = tuple(sign for sign, _ in groupby(filter(None, [near(-1), *inside, near(1)])))
    return Stretch(span.lo, span.hi, None, seen, obstacle)
