"""Parameters that stay arguments: conditions on them, and values to measure at."""

import math
import sys
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np

from symloss.algebra.budget import Undecided
from symloss.algebra.calculus import substitute
from symloss.algebra.display import has_closed_form
from symloss.algebra.terms import Atom, Term, as_term, symbol
from symloss.errors import LossError
from symloss.export.expr import NAN, Expr, call, named, where
from symloss.export.program import Range, Result
from symloss.export.stabilise.one_input.lowering import lower
from symloss.export.stabilise.one_input.points import narrowed
from symloss.export.stabilise.one_input.ranges import up_to, within
from symloss.export.stabilise.one_input.sample import rational
from symloss.export.stabilise.wide import widened
from symloss.pieces.conditions import Box
from symloss.pieces.floats import to_float
from symloss.prove.region import Region

Draw = dict[Atom, float]

_DRAWS = 6
_EXPONENTS = (3.5, 6.5)


def lowered(term: Term) -> Expr:
    """A term in the parameters alone, which may be infinite."""
    if not has_closed_form(term):
        names = " and ".join(sorted(p.name for p in term.symbols))
        raise LossError(f"A joint moves with {names} and has no closed form, so give a value.")
    return lower(term, symbol("_"))


def value_at(term: Term, draw: Draw) -> float:
    return to_float(substitute(term, {p: as_term(rational(draw[p])) for p in term.symbols}))


def _draw(region: Region, shares: Iterable[float], wishes: Draw) -> Draw:
    """Each parameter as wished, or else negated, or else at a share of the way along its range."""
    draw: Draw = {}
    for parameter, share in zip(region.parameters, shares, strict=True):
        lo, hi = (value_at(end, draw) for end in region.bounds[parameter])
        step, wish = 10 ** (4 * share - 2), wishes.get(parameter, math.nan)
        if math.isfinite(hi - lo):
            value = lo + (hi - lo) * share
        elif math.isfinite(lo) or math.isfinite(hi):
            value = lo + step if math.isfinite(lo) else hi - step
        else:
            value = math.sinh(10 * share - 5)
        draw[parameter] = narrowed(next((w for w in (wish, -wish) if lo < w < hi), value))
    return draw | {p: value_at(value, draw) for p, value in region.fixed.items()}


class Draws:
    """Values of the parameters in every region. The `powers` are exponents, and never extreme."""

    def __init__(self, regions: Sequence[Region], powers: Container[Atom] = ()) -> None:
        self.regions, self._powers, self._rng = regions, powers, np.random.default_rng(0)
        self.moderate = [draw for region in regions for draw in self._spread(region)]

    def _spread(self, region: Region) -> list[Draw]:
        """Targets are often 0 or 1, so those come first."""
        count = _DRAWS if region.bounds else 1
        columns = np.tile(np.linspace(0.013, 0.983, count), (len(region.bounds), 1))
        rows = self._rng.permuted(columns, axis=1).T.tolist()
        labels = (dict.fromkeys(region.bounds, label) for label in (0.0, 1.0) if region.bounds)
        found = [_draw(region, rows[0], wishes) for wishes in labels]
        return found + [_draw(region, row, {}) for row in rows]

    def with_exponents(self) -> Iterator[Draw]:
        """The exponents at sizes where a power leaves the floats well before its derivative."""
        for region in self.regions:
            powers = [p for p in region.parameters if p in self._powers]
            for size in _EXPONENTS if powers else ():
                yield _draw(region, [0.5] * len(region.bounds), dict.fromkeys(powers, size))

    def at(self, size: float) -> Iterator[Draw]:
        """Each parameter that can be of a size at that size, alone and with all the others."""
        for region in self.regions:
            free = tuple(p for p in region.parameters if p not in self._powers)
            for group in dict.fromkeys([free, *zip(free)]):
                wishes = dict.fromkeys(group, size)
                shares = self._rng.uniform(0.3, 0.7, len(region.bounds)).tolist()
                with suppress(Undecided, ZeroDivisionError, OverflowError):
                    draw = _draw(region, shares, wishes)
                    is_met = any(abs(draw[p]) == narrowed(abs(size)) for p in group)
                    yield from [draw] * (is_met and _is_inside(region, draw))


def _is_inside(region: Region, draw: Draw) -> bool:
    bounds = region.bounds.items()
    return all(value_at(lo, draw) < draw[p] < value_at(hi, draw) for p, (lo, hi) in bounds)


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


def _dimension(box: Box[Any]) -> int:
    return sum(lo != hi for lo, hi in box.sides.values())


def _inside(box: Box[Any], given: Box[Any] | None = None) -> Expr | None:
    tests = list(_conditions(box, given))
    return reduce(lambda a, b: call("and", a, b), tests) if tests else None


def on_boxes(
    boxes: Sequence[Box[Any]], results: Sequence[Result], defaults: Draw, is_wide: bool
) -> Result:
    """Each box's result where the parameters lie in it. The box of their defaults is usual."""
    pairs, ones = list(zip(boxes, results, strict=True)), dict.fromkeys(boxes[0].sides, 1.0)
    box, main = max(
        pairs, key=lambda p: (_holds(p[0], defaults), _dimension(p[0]), _holds(p[0], ones))
    )
    limits = [
        up_to(named(parameter.name), lowered(end.at), side, end.closed)
        for parameter, ends in box.sides.items()
        for side, end in zip((-1, 1), ends, strict=True)
        if not end.at.is_infinite
    ]
    general = selected((box, result.general) for box, result in pairs)
    usual, ranges = main.usual, [*main.ranges, *limits]
    if not is_wide:
        return Result(general, usual, tuple(ranges))
    # Wide arithmetic is too slow for a special value that data often has, such as a count of 0.
    if edges := [pair for pair in pairs if _dimension(pair[0]) < _dimension(box)]:
        likely = [(box, main), *edges]
        usual = selected((each, result.usual) for each, result in likely)
        ranges = [_only_in(each, span) for each, result in likely for span in result.ranges]
    if usual.args:  # This catches the other boxes, and overflow between the measured points.
        ranges.append(within(usual, -sys.float_info.max, sys.float_info.max))
    return Result(widened(general), usual, tuple(ranges))


def _only_in(box: Box[Any], span: Range) -> Range:
    """A range that every input outside the box satisfies."""
    inside, harmless = _inside(box), min(max(1, span.lowest), span.highest)
    return span._replace(key=where(inside, span.key, harmless)) if inside else span


def selected(choices: Iterable[tuple[Box[Any], Expr]], given: Box[Any] | None = None) -> Expr:
    """The expression of the box that the parameters lie in. The boxes fill `given`, if any."""
    result = NAN
    for box, expr in choices:
        inside = None if given and result is NAN else _inside(box, given)
        result = where(inside, expr, result) if inside else expr
    return result
