"""Orders of growth as s tends to infinity.

A scale is the logarithm of a product such as s^a * log(s)^b * exp(s^2), so scales add when the
products multiply, and the scale of a constant is zero.
"""

from collections.abc import Iterable

from symloss.prove.region import Region
from symloss.terms import Term, collect, log, symbol, total
from symloss.terms.budget import Undecided, remembered

S = symbol("_s")
LOG_S = log(S.term)


@remembered
def as_powers(scale: Term) -> dict[Term, Term]:
    """A scale, itself written as coefficients by scale."""
    return {
        total(log(atom.term) * exponent for atom, exponent in part.powers): coefficient
        for part, coefficient in collect(scale, S).items()
    }


def growth(a: Term, b: Term, region: Region) -> int:
    """1 if scale a outgrows b, -1 if b outgrows a, and 0 if they are the same."""
    if a is b:
        return 0
    return region.remember((growth, a, b), lambda: _eventual_sign(a - b, region))


def known_growth(a: Term, b: Term, region: Region) -> int | None:
    try:
        return growth(a, b, region)
    except Undecided:
        return None


def fastest(scales: Iterable[Term], region: Region) -> list[Term]:
    """The scales that none of the others outgrows. They are all equal."""
    scales = list(scales)
    # What is plainly outgrown goes first, so that no split is spent on it.
    best, *others = (a for a in scales if not any(known_growth(a, b, region) == -1 for b in scales))
    top = [best]
    for scale in others:
        order = growth(scale, top[0], region)
        top = [scale] if order > 0 else [*top, scale] if order == 0 else top
    return top


def _eventual_sign(scale: Term, region: Region) -> int:
    parts = collect(scale, S)
    if all(_depth(part) is not None for part in parts):
        ordered = sorted(parts, key=lambda part: _depth(part) or 0)
        return next(filter(None, (region.sign(parts[part]) for part in ordered)), 0)
    powers = dict(as_powers(scale))
    while powers:
        if sign := region.sign(total(powers.pop(top) for top in fastest(powers, region))):
            return sign
    return 0


def _depth(term: Term) -> int | None:
    """How many logarithms of s the term is, if that is all it is."""
    depth = 0
    while term.atom and term.atom.head == "log":
        term, depth = term.atom.arg, depth + 1
    return depth if term.atom is S else None
