"""Parameters that stay arguments: conditions on them, and values to measure at."""

import math
from collections.abc import Container, Iterable, Sequence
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

_DRAWS = 6
_FAR = (-0.25, 1.25)  # Shares that reach about 1000, where a parameter's exponential overflows.


def lowered(term: Term) -> Expr:
    """A term in the parameters alone, which may be infinite."""
    if not has_closed_form(term):
        names = " and ".join(sorted(p.name for p in term.symbols))
        raise LossError(f"A joint moves with {names} and has no closed form, so give a value.")
    return lower(term, symbol("_"))


def value_at(term: Term, draw: Draw) -> float:
    return to_float(substitute(term, {p: as_term(rational(draw[p])) for p in term.symbols}))


def _draw(region: Region, shares: Iterable[float], label: float | None) -> Draw:
    """Each parameter at a share of the way along its interval, or at the label if that is in it."""
    draw: Draw = {}
    for parameter, share in zip(region.parameters, shares, strict=True):
        lo, hi = (value_at(end, draw) for end in region.bounds[parameter])
        step = 10 ** (4 * share - 2)
        if math.isfinite(hi - lo):
            value = lo + (hi - lo) * min(max(share, 0.013), 0.983)
        elif math.isfinite(lo) or math.isfinite(hi):
            value = lo + step if math.isfinite(lo) else hi - step
        else:
            value = math.sinh(10 * share - 5)
        draw[parameter] = label if label is not None and lo < label < hi else narrowed(value)
    return draw | {p: value_at(value, draw) for p, value in region.fixed.items()}


def draws(regions: Sequence[Region], powers: Container[Atom] = ()) -> list[Draw]:
    """Values of the parameters, spread over every region. Targets are often 0 or 1.

    The `powers` are exponents, which are never very large.
    """
    rng, found = np.random.default_rng(0), []
    for region in regions:
        count = _DRAWS if region.bounds else 1
        columns = np.tile(np.linspace(0.013, 0.983, count), (len(region.bounds), 1))
        rows = rng.permuted(columns, axis=1).T.tolist()
        found += [_draw(region, rows[0], label) for label in (0.0, 1.0) if region.bounds]
        far = [[0.5 if p in powers else share for p in region.parameters] for share in _FAR]
        rows = rows if all(p in powers for p in region.bounds) else far + rows
        found += [_draw(region, row, None) for row in rows]
    return found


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
