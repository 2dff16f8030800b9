"""Zeros by Rolle's theorem, from the zeros of a simpler derivative."""

from dataclasses import replace

from symloss.algebra.calculus import derivative, substitute
from symloss.algebra.factoring import coefficients_in, factor
from symloss.functions import FUNCTIONS
from symloss.prove.bisect import recognised
from symloss.prove.limits import limit
from symloss.prove.region import Span
from symloss.prove.solve import Finder, Solutions, implicit
from symloss.terms import ONE, POSITIVE_HEADS, ZERO, Atom, Term

_DEEPEST = 5
_LARGEST = 2500


def rolle(f: Term, span: Span, zeros: Finder) -> Solutions:
    """Between the zeros of g and of (f/g)', f/g is monotone, so its ends tell if it vanishes."""
    if span.depth >= _DEEPEST or f.size > _LARGEST:
        return None
    x, region, deeper = span.x, span.region, replace(span, depth=span.depth + 1)
    slopes = {g: derivative(f, x) * g - f * derivative(g, x) for g in _pivots(f, x)}
    pivot = min(slopes, key=lambda g: difficulty(slopes[g] * g, x))
    slope = factor(slopes[pivot]).term
    cuts = region.sorted(
        point for u in (pivot, slope) if u is not ZERO for point in zeros(u, deeper)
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


def difficulty(f: Term, x: Atom) -> tuple[int, int, int]:
    """Parameters, functions and summands in the factors whose zeros are not plain."""
    sums = [a.arg for a, e in factor(f).powers if a.head == "group" and e >= 1 and x in a.symbols]
    vanishing = (a for a, e in factor(f).powers if e > 0 and a.head not in POSITIVE_HEADS)
    inner = [atom.arg for atom in vanishing if atom.head in FUNCTIONS]
    return max(
        (
            (len(u.symbols) - 1, sum(x in a.symbols for a in u.all_atoms()), len(u.terms))
            for u in sums + [u for u in inner if x in u.symbols]
        ),
        default=(0, 0, 0),
    )
