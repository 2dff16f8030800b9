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
from symloss.export.expr import NAN, Expr, call, constant, named, where
from symloss.export.program import Result, combine
from symloss.export.stabilise.lowering import lower, to_float
from symloss.export.stabilise.points import narrowed
from symloss.export.stabilise.ranges import up_to
from symloss.export.stabilise.sample import rational
from symloss.pieces.conditions import Box
from symloss.prove.region import Region

Draw = dict[Atom, float]

_DRAWS = 12


def lowered(term: Term) -> Expr:
    """A term in the parameters alone, which may be infinite."""
    if term.is_infinite:
        return constant(math.inf if term.terms[0][1] > 0 else -math.inf)
    if not has_closed_form(term):
        names = " and ".join(sorted(p.name for p in term.symbols))
        raise LossError(f"A joint moves with {names} and has no closed form, so give a value.")
    return lower(term, symbol("_"))


def value_at(term: Term, draw: Draw) -> float:
    if term.is_infinite:
        return math.inf if term.terms[0][1] > 0 else -math.inf
    return to_float(substitute(term, {p: as_term(rational(draw[p])) for p in term.symbols}))


def _draw(region: Region, rng: np.random.Generator, favourite: float | None) -> Draw:
    draw: Draw = {}
    for parameter in region.parameters:
        lo, hi = (value_at(end, draw) for end in region.bounds[parameter])
        step = 10 ** rng.uniform(-2, 2)
        if math.isfinite(hi - lo):
            value = lo + (hi - lo) * rng.uniform(0.02, 0.98)
        else:
            value = lo + step if lo > -math.inf else hi - step if hi < math.inf else rng.normal() * step
        draw[parameter] = favourite if favourite is not None and lo < favourite < hi else narrowed(value)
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


def on_boxes(boxes: Sequence[Box[Any]], results: Sequence[Result]) -> Result:
    """Each box's result where the parameters lie in it. To lie outside all of them is unusual."""
    whole = combine(lambda *exprs: selected(zip(boxes, exprs, strict=True)), *results)
    if len(boxes) > 1:
        return whole
    ranges = (
        up_to(named(parameter.name), lowered(end.at), side, end.closed)
        for parameter, ends in boxes[0].sides.items()
        for side, end in zip((-1, 1), ends, strict=True)
        if not end.at.is_infinite
    )
    return Result(whole.general, results[0].usual, (*whole.ranges, *ranges))


def selected(choices: Iterable[tuple[Box[Any], Expr]], given: Box[Any] | None = None) -> Expr:
    """The expression of the box that the parameters lie in, and NaN if there is none."""
    result = NAN
    for box, expr in choices:
        tests = list(_conditions(box, given))
        inside = reduce(lambda a, b: call("and", a, b), tests) if tests else None
        result = where(inside, expr, result) if inside else expr
    return result
