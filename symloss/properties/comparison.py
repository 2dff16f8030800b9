"""Whether one loss is another times a positive factor, plus a constant."""

from contextlib import suppress
from itertools import combinations

from symloss.algebra.balls import visible_sign
from symloss.algebra.calculus import in_kernels
from symloss.algebra.display import simplest, text
from symloss.algebra.factoring import factor
from symloss.pieces import Curve, Piece
from symloss.properties.constancy import constant_value, nonzero
from symloss.properties.finding import ENDLESS, Finding, listed
from symloss.properties.witness import Points, inside, point_with_sign, sought
from symloss.prove.limits import limit, side_sign
from symloss.prove.region import Span, first_found
from symloss.prove.series import Shallow
from symloss.terms import ONE, ZERO, Term, as_term
from symloss.terms.budget import Undecided


def equivalent(first: Curve, second: Curve, called: str = "M") -> Finding:
    """L = a M + b with a > 0, on the same domain. The reason has `called` for M."""
    if first.period or second.period:
        raise Undecided(ENDLESS)
    region = first.region
    ends = zip(*((c.joints[0], c.joints[-1]) for c in (first, second)), strict=True)
    if any(region.compare(a.at, b.at) or bool(a.value) != bool(b.value) for a, b in ends):
        return Finding(False, "their domains differ")
    weight = _weight(first, second)
    level = None
    if weight and not _differ_at_ends(first, second, weight):
        level = constant_value(first.minus(second, weight))
    if weight and level:
        scaled = called if weight is ONE else f"{_bracketed(weight)}*{called}"
        offset = (
            f" + {_bracketed(level)}".replace("+ -", "- ") if region.order(level, ZERO) != 0 else ""
        )
        return Finding(True, f"L = {scaled}{offset}")
    points = sought(first, lambda: _misfit(first, second))
    where = f" at {first.x.name} = {listed(map(text, points))} at once" if points else ""
    return Finding(False, f"no positive factor and constant make them agree{where}", points)


def _differ_at_ends(first: Curve, second: Curve, weight: Term) -> bool:
    """The end pieces overlap however the joints lie, so comparing them needs no cases."""

    def differ(index: int, side: int) -> bool | None:
        mine, theirs = first.pieces[index], second.pieces[index]
        gap = factor(in_kernels(mine.term(1) - weight * theirs.term(1))).term
        with suppress(Shallow):
            return bool(side_sign(gap, mine.span, side)) or None
        return None

    return bool(first.region.bounds and first_found([lambda: differ(-1, 1), lambda: differ(0, -1)]))


def _centre(span: Span) -> Term:
    return as_term(span.point[span.x])


def _bracketed(term: Term) -> str:
    return f"({text(term)})" if " " in text(term) else text(term)


def factor_between(first: Curve, second: Curve) -> Term | None:
    """The a of L = a M + b, for losses that are equivalent. None if any would do."""
    return None if constant_value(second) else _weight(first, second)


def _weight(first: Curve, second: Curve) -> Term | None:
    """The only positive factor that could do, or None."""
    region = first.region
    for piece in reversed(second.pieces):
        if nonzero(Curve((Piece(piece.span, piece.term(1)),), (None, None))):
            # The last piece of the first curve that starts below this one's upper end.
            mine = [p for p in first.pieces if region.compare(p.span.lo, piece.span.hi) < 0][-1]
            ratio = _ratio_of_slopes(mine, piece)
            usable = ratio is not None and not ratio.is_infinite and region.sign(ratio) > 0
            return factor(ratio).term if ratio and usable else None
    points = [second.domain.lo]
    for piece in second.pieces:
        points += [_centre(piece.span), piece.span.hi]
    values = [(a, b) for p in points if (a := first.value(p)) and (b := second.value(p))]
    for (a, b), (c, d) in combinations(values, 2):
        if region.compare(b, d):
            return ratio if region.sign(ratio := (a - c) / (b - d)) > 0 else None
    return ONE


def _ratio_of_slopes(mine: Piece, theirs: Piece) -> Term | None:
    """At the upper end of the second or, as sines have no limit, at a point that they share."""
    span, region = theirs.span, theirs.span.region
    ratio = factor(in_kernels(mine.term(1)) / in_kernels(theirs.term(1))).term
    if span.x not in ratio.symbols:
        return ratio
    if not region.bounds and any(a.head in ("sin", "cos") for a in ratio.all_atoms()):
        shared = span.part(region.sorted([mine.span.lo, span.lo])[-1], span.hi)
        if point := point_with_sign(theirs.term(1), shared, (-1, 1)):
            return simplest(mine.at(point, 1) / theirs.at(point, 1), region.sign)
    return limit(ratio, span, 1)


def _misfit(first: Curve, second: Curve) -> Points | None:
    """Two points that the losses rank differently, or three that are not in proportion."""
    both = first.minus(second, ONE)
    halves = [half for piece in both.pieces for half in piece.span.cut([_centre(piece.span)])]
    points = list(
        {p: None for span in [*(p.span for p in both.pieces), *halves] for p in inside(span)}
    )
    points += [j.at for j in both.joints if j.value and j.at.rational is not None]
    points = sorted(points, key=lambda p: p.rational.height_bits() if p.rational else 0)[:12]
    values = {p: (first.value(p) or ZERO, second.value(p) or ZERO) for p in points}
    for trio in combinations(points, 3):
        (a, b), (c, d), (e, f) = (values[p] for p in trio)
        if visible_sign((c - a) * (f - b) - (e - a) * (d - b), most_bits=1024):
            return tuple(first.region.sorted(trio))
    for pair in combinations(points, 2):
        (a, b), (c, d) = (values[p] for p in pair)
        if first.region.compare(a, c) != first.region.compare(b, d):
            return tuple(first.region.sorted(pair))
    return None
