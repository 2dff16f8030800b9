"""Where a loss is as steep as the rules allow, or steeper than any bound. Each gives its words."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import chain, islice, pairwise

from flint import arb

from symloss.algebra.balls import precision
from symloss.algebra.budget import Undecided
from symloss.algebra.terms import HALF, ONE, OO, ZERO, Atom, Term, distribute, total
from symloss.multivariate.building import over, replaced
from symloss.multivariate.evaluation import BITS, constant
from symloss.multivariate.indexed import CONDITIONS, KINKED, entry, index, is_mask, name_of
from symloss.multivariate.lines import Line, Point, T, line_through
from symloss.multivariate.notation import text
from symloss.multivariate.problem import Range
from symloss.multivariate.properties.extremes import reach
from symloss.multivariate.properties.search import (
    MOST_CHECKED,
    MOST_LOOKED_AT,
    along,
    height,
    lines,
    nearest,
    on_line,
    on_some_line,
    sampled,
)
from symloss.multivariate.rules.gradients import partial_derivative, squared_gradient
from symloss.multivariate.rules.ranges import reaches_end
from symloss.multivariate.rules.regularity import Regularity, regularity
from symloss.multivariate.rules.steps import moves
from symloss.multivariate.samples import Instance
from symloss.multivariate.setting import Setting, failing_softly
from symloss.pieces import Curve
from symloss.properties import bounds
from symloss.prove.region import first_found

_NUDGE = Fraction(1, 2**48)
_STARTS = 4


def as_steep_as(setting: Setting, bound: Term) -> str | None:
    """Where no constant below this one holds."""
    every_size = not bound.symbols.isdisjoint(setting.sizes)
    # A bound that is not algebraic in the sizes is of two factors that peak at different points.
    if every_size and (
        setting.problem.constraints or any(a.head == "exp" for a in bound.all_atoms())
    ):
        return None

    def reaches(line: Line) -> str | None:
        with failing_softly():
            function = (line.along_every_size if every_size else line.along)(setting.term)
            square = _square_at_every_size(line) if every_size else speed(line) ** 2
        slopes = [found.value for found in setting.ask(function, line.span, bounds.lipschitz)]
        wanted = distribute(bound**2, square)
        if all(
            isinstance(s, Term) and s is not OO and setting.are_equal(s * s, wanted) for s in slopes
        ):
            return f"on the line {line} no smaller bound holds"
        return None

    def score(line: Line) -> Iterator[arb]:
        chords = (line.towards(-1), *pairwise(line.grid), line.towards(1))
        return (_slope(setting, line, a, b) / constant(speed(line)) for a, b in chords)

    def on_some(candidates: Iterator[Line]) -> str | None:
        return first_found(partial(reaches, line) for line in candidates)

    plain = partial(on_some, nearest(setting, lines(setting), score, bound, 0.2))
    if _is_analytic(setting):
        return first_found([plain, partial(_by_gradient, setting, bound, every_size)])
    return first_found([plain, partial(on_some, _uphill(setting, every_size))])


def steepening(setting: Setting) -> str | None:
    """A line along which the slope has no bound."""

    def looks_steep(line: Line) -> bool:
        rays = (
            [_slope(setting, line, t, t + _NUDGE) for t in line.towards(side)] for side in (1, -1)
        )
        return any(far > 2 * near and far > 1 for near, far in rays)

    def steepens(line: Line) -> str | None:
        found = along(setting, line, setting.term, bounds.lipschitz)
        return on_line(line, found.reason) if found.value is OO else None

    return on_some_line(setting, looks_steep, steepens)


def parting(setting: Setting, names: tuple[str, ...]) -> str | None:
    """A line on which these arrays move, and a fixed step in a variable changes L ever more."""

    def suspects() -> Iterator[tuple[Line, Line, Atom, int]]:
        for line in islice(lines(setting, names), MOST_LOOKED_AT):
            for x in (line.instance.entries[name][0] for name in setting.problem.variables):
                origin = {**line.origin, x: line.origin[x] + Fraction(1, 8)}
                twin = line_through(line.instance, origin, line.direction)
                if twin and twin.span == line.span and line.instance.allows(origin, setting.values):
                    yield from ((line, twin, x, s) for s in (1, -1) if looks_apart(line, twin, s))

    def looks_apart(line: Line, twin: Line, side: int) -> bool:
        near, far = (
            abs(height(setting, twin, setting.term, t) - height(setting, line, setting.term, t))
            for t in line.towards(side)
        )
        return bool(far > 2 * near + 1)

    def parts(line: Line, twin: Line, x: Atom, side: int) -> str | None:
        def has_end(curve: Curve) -> bool:
            return reaches_end(curve, line.span, side)

        def escapes(curve: Curve) -> bool:
            return has_end(curve) and bool(curve.pieces[-(side > 0)].escapes(side))

        with failing_softly():
            one, other = line.along(setting.term), twin.along(setting.term)
        questions = (other - one, escapes), (one, has_end), (other, has_end)
        if all(setting.ask(f, line.span, question) == [True] for f, question in questions):
            return f"on the line {line}, adding 1/8 to {text(x.term)} changes L without bound"
        return None

    return first_found(partial(parts, *each) for each in islice(suspects(), MOST_CHECKED))


def speed(line: Line) -> Term:
    return total(d**2 for d in line.direction.values()) ** HALF


def _is_analytic(setting: Setting) -> bool:
    heads = {atom.head for atom in setting.term.all_atoms() if not is_mask(atom)}
    if not heads.isdisjoint((*KINKED, *CONDITIONS, "amax", "amin")):
        return False
    return regularity(setting.interior, setting.term, setting.moving()) == Regularity()


def _by_gradient(setting: Setting, bound: Term, every_size: bool) -> str | None:
    """The gradient may point across every line that is tried, and its length may need the data."""
    problem = setting.problem
    if any(moves(rule, setting.moving()) for rule in problem.constraints):
        return None  # The gradient may point out of the domain.
    square = squared_gradient(problem, setting.term, setting.moving())
    candidates = lines(setting, tuple(problem.shapes), largest=every_size)
    where = reach(setting, square, bound**2, 1, candidates)
    return where and f"as the gradient's length {where}"


def _uphill(setting: Setting, every_size: bool) -> Iterator[Line]:
    """Lines along the gradient, from simple points and from mixtures of them."""
    for instance in sampled(setting)[:1]:
        starts = list(islice(instance.points(setting.values), _STARTS))
        if not starts:
            return
        place = {name: k % len(starts) for k, name in enumerate(setting.problem.shapes)}
        mixed = {x: starts[place[name_of(x)]][x] for x in starts[0]}
        for origin in chain(starts, [mixed] * instance.allows(mixed, setting.values)):
            direction = _gradient_at(setting, instance, origin, every_size)
            if direction and (line := line_through(instance, origin, direction)):
                yield line


def _gradient_at(setting: Setting, instance: Instance, origin: Point, every_size: bool) -> Point:
    """Scaled to be rational, and empty if it cannot be."""
    spot = Line(instance, origin, {}, Range())
    value = spot.along_every_size if every_size else spot.along
    entries = (x for name in setting.problem.variables for x in instance.entries[name])
    with suppress(Undecided), failing_softly():
        slopes = {x: value(partial_derivative(setting.term, x)) for x in entries}
        unit = min((s for s in slopes.values() if s is not ZERO), key=lambda s: s.size, default=ONE)
        found = {x: slope / unit for x, slope in slopes.items() if slope is not ZERO}
        if all(set(d.all_atoms()) <= set(setting.sizes) for d in found.values()):
            return found
    return {}


def _slope(setting: Setting, line: Line, a: Term, b: Term) -> arb:
    before, after = (height(setting, line, setting.term, t) for t in (a, b))
    with precision(BITS):
        return abs((after - before) / (constant(b) - constant(a)))


def _square_at_every_size(line: Line) -> Term:
    """Of its speed."""
    problem, squares = line.instance.problem, []
    for name in problem.variables:
        axes: list[Atom] = []
        for size in problem.shapes[name]:
            if isinstance(size, int):
                raise Undecided("an axis of fixed length is beside one of any length")
            axes.append(index(size, axes))
        square = entry(name, *(i.term for i in axes)) ** 2
        for i in axes:
            square = over("sum", i, ONE, square)
        squares.append(square)
    from_zero = replace(line, origin=dict.fromkeys(line.origin, ZERO))
    return replaced(from_zero.along_every_size(total(squares)), {T: ONE}.get)
