"""Exact points that show a refutation. They are sought only where all parameters have values."""

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, count

from flint import arb, fmpq

from symloss.algebra.balls import (
    accurate,
    ball_sign,
    between,
    enclose,
    exact,
    inner_ends,
    precision,
    visible_sign,
)
from symloss.pieces import Curve
from symloss.prove.chart import samples
from symloss.prove.region import Span
from symloss.terms import ZERO, Term, as_term, has_root
from symloss.terms.budget import Undecided

Points = tuple[Term, ...]


def sought(curve: Curve, search: Callable[[], Points | None]) -> Points:
    """A refutation is proved before its witness is sought, so it stands if none is found."""
    try:
        return () if curve.region.bounds or curve.region.fixed else search() or ()
    except Undecided:
        return ()


def point_with_sign(f: Term, span: Span, signs: tuple[int, ...]) -> Term | None:
    """A simple point at which f has one of the signs, by a margin that floats show if possible."""

    def candidates() -> Iterator[fmpq]:
        yield span.point[span.x]
        yield from sorted(samples(span), key=lambda q: q.height_bits())

    best, margin = None, arb(0)
    for bits in (64, 1024, 16384):
        for q in candidates():
            with precision(bits):
                value = enclose(f, {span.x: q})
            if ball_sign(value) in signs and (size := abs(value).lower()) > margin:
                best, margin = as_term(q), size
                if margin > fmpq(1, 1000):
                    return best
        if best:
            break
    return best


def inside(span: Span) -> Points:
    """Three simple points of a span."""
    centre = as_term(span.point[span.x])
    return as_term(between(span.lo, centre)), centre, as_term(between(centre, span.hi))


def above_chord(curve: Curve, centre: Term, span: Span) -> Points | None:
    """Points a < b < c near a centre, with L(b) above the chord."""

    def excess(a: Term, b: Term, c: Term, values: dict[Term, Term]) -> Term:
        return values[b] * (c - a) - values[a] * (c - b) - values[c] * (b - a)

    return _triple(curve, around(centre, span), lambda *found: [excess(*found)])


def peak(curve: Curve, rounds: Iterable[Iterable[Term]]) -> Points | None:
    """Points a < b < c, with L(b) above both L(a) and L(c)."""
    return _triple(curve, rounds, lambda a, b, c, at: [at[b] - at[a], at[b] - at[c]])


def around(centre: Term, span: Span) -> Iterator[list[Term]]:
    """Ever tighter clusters of points about a centre, the best ones first."""
    plain = not has_root(centre)
    near = fmpq(0) if centre is ZERO else exact(accurate(centre))
    room = [abs(end - near) for end in inner_ends(span.lo, span.hi) if end is not None]
    reach = min([max(abs(near), fmpq(2)), *filter(None, room)])
    top = (reach.p.bit_length() - reach.q.bit_length()) * 3 // 10 + 1
    top = next(k for k in count(top, -1) if fmpq(10) ** k < reach)
    for depth in (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512):
        step = fmpq(10) ** (top - depth)
        tiny = step / 10 ** (depth + 1)
        middle = centre if plain else as_term(between(centre - tiny / 9, centre + tiny / 9))
        yield [middle - step, middle, middle + step]
        yield [middle + offset for offset in (-step, -tiny, 0 * step, tiny, step)]


def _triple(
    curve: Curve,
    rounds: Iterable[Iterable[Term]],
    margins: Callable[[Term, Term, Term, dict[Term, Term]], list[Term]],
) -> Points | None:
    for depth, points in enumerate(rounds):
        plain = (p for p in points if not has_root(p))
        values = {p: v for p in plain if p not in curve.filled and (v := curve.value(p))}
        bits = 256 if depth < 12 else 4096
        for a, b, c in combinations(curve.region.sorted(values), 3):
            if all(visible_sign(m, most_bits=bits) > 0 for m in margins(a, b, c, values)):
                return a, b, c
    return None
