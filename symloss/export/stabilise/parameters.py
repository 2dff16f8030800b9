"""Parameters that stay arguments: conditions on them, and values to measure at."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from symloss.algebra.calculus import substitute
from symloss.algebra.display import has_closed_form
from symloss.algebra.terms import Atom, Term, as_term, symbol
from symloss.errors import LossError
from symloss.export.expr import NAN, Expr, call, named, where
from symloss.export.program import Result
from symloss.export.stabilise.lowering import lower
from symloss.export.stabilise.points import narrowed
from symloss.export.stabilise.ranges import up_to
from symloss.export.stabilise.sample import rational
from symloss.pieces.conditions import Box
from symloss.pieces.floats import to_float
from symloss.prove.region import Region

Draw = dict[Atom, float]

_DRAWS = 8


def lowered(term: Term) -> Expr:
    """A term in the parameters alone, which may be infinite."""
    if not has_closed_form(term):
        names = " and ".join(sorted(p.name for p in term.symbols))
        raise LossError(f"A joint moves with {names} and has no closed form, so give a value.")
    return lower(term, symbol("_"))


def value_at(term: Term, draw: Draw) -> float:
    return to_float(substitute(term, {p: as_term(rational(draw[p])) for p in term.symbols}))


def _draw(region: Region, rng: np.random.Generator, favourite: float | None) -> Draw:
    draw: Draw = {}
    for parameter in region.parameters:
        lo, hi = (value_at(end, draw) for end in region.bounds[parameter])
        step = 10 ** rng.uniform(-1.5, 1.5)
        if math.isfinite(hi - lo):
            value = lo + (hi - lo) * rng.uniform(0.02, 0.98)
        else:
            value = (
                lo + step if lo > -math.inf else hi - step if hi < math.inf else rng.normal() * step
            )
        draw[parameter] = (
            favourite if favourite is not None and lo < favourite < hi else narrowed(value)
        )
    return draw | {p: value_at(value, draw) for p, value in region.fixed.items()}


def draws(regions: Sequence[Region]) -> list[Draw]:
    """Values of the parameters from every region. 0 and 1 are among them, as labels often are."""
    if not any(region.bounds for region in regions):
        return [_draw(region, np.random.default_rng(0), None) for region in regions]
    rng, favourites = np.random.default_rng(0), (0.0, 1.0, *[None] * (_DRAWS - 2))
    return [_draw(r, rng, each) for r in regions for each in (favourites if r.bounds else [None])]


def _conditions(box: Box[Any], given: Box[Any] | None) -> Iterable[Expr]:
    for parameter, (lo, hi) in box.sides.items():
        name, known = named(parameter.name), given.sides[parameter] if given else (None, None)
        if lo == hi and known != (lo, hi):
            yield call("==", name, lowered(lo.at))
        for end, other, relation in zip((lo, hi), known, "><", strict=True):
            if lo != hi and end != other and not end.at.is_infinite:
                yield call(relation + "=" * end.closed, name, lowered(end.at))


def _holds(box: Box[Any], values: Draw) -> bool:
    return all(
        side * (values[p] - value_at(end.at, values)) < 0
        or (end.closed and values[p] == value_at(end.at, values))
        for p, ends in box.sides.items()
        for side, end in zip((-1, 1), ends, strict=True)
        if {p, *end.at.symbols} <= values.keys()
    )


def on_boxes(boxes: Sequence[Box[Any]], results: Sequence[Result], defaults: Draw) -> Result:
    """Each box's result where the parameters lie in it. The box of their defaults is usual."""
    pairs = list(zip(boxes, results, strict=True))
    box, usual = max(
        pairs, key=lambda p: (_holds(p[0], defaults), sum(a != b for a, b in p[0].sides.values()))
    )
    ranges = (
        up_to(named(parameter.name), lowered(end.at), side, end.closed)
        for parameter, ends in box.sides.items()
        for side, end in zip((-1, 1), ends, strict=True)
        if not end.at.is_infinite
    )
    general = selected((box, result.general) for box, result in pairs)
    return Result(general, usual.usual, (*usual.ranges, *ranges))


def selected(choices: Iterable[tuple[Box[Any], Expr]], given: Box[Any] | None = None) -> Expr:
    """The expression of the box that the parameters lie in. The boxes fill `given`, if any."""
    result = NAN
    for box, expr in choices:
        tests = [] if given and result is NAN else list(_conditions(box, given))
        inside = reduce(lambda a, b: call("and", a, b), tests) if tests else None
        result = where(inside, expr, result) if inside else expr
    return result
