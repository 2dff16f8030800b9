"""The Lipschitz constant, in the Euclidean norm of all the variables."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial

from flint import arb

from symloss.algebra.balls import precision
from symloss.algebra.budget import Undecided
from symloss.algebra.display import text
from symloss.algebra.terms import HALF, ONE, OO, ZERO, Atom, Term, total
from symloss.multivariate.building import over, replaced
from symloss.multivariate.evaluation import BITS, constant
from symloss.multivariate.indexed import entry, index
from symloss.multivariate.lines import Line, T
from symloss.multivariate.properties.convexity import convex
from symloss.multivariate.properties.search import (
    along,
    everywhere,
    height,
    nearest,
    on_line,
    on_some_line,
)
from symloss.multivariate.properties.symmetry import ignores_scale
from symloss.multivariate.rules.slopes import is_lipschitz_on_compacts, steepest
from symloss.multivariate.setting import Setting, failing_softly, remembered
from symloss.properties import bounds
from symloss.properties.finding import Finding
from symloss.prove.region import first_found

_NUDGE = Fraction(1, 2**48)


def lipschitz(setting: Setting) -> Finding:
    """The least constant that serves all data. The rules give a bound, and a line must reach it."""
    if (bound := steepest(setting.rough, setting.term, setting.moving())) is OO:
        if (found := bounded_influence(setting)).value:
            raise Undecided(f"it is finite, but the least constant was not found: {found.reason}")
        return Finding(OO, found.reason)
    if bound is ZERO:
        return Finding(bound, "L is constant")
    every_size = not bound.symbols.isdisjoint(setting.sizes)

    def reaches(line: Line) -> Finding | None:
        with failing_softly():
            function = (line.along_every_size if every_size else line.along)(setting.term)
            wanted = bound * (_speed_at_every_size(line) if every_size else _speed(line))
        slopes = [found.value for found in setting.ask(function, line.span, bounds.lipschitz)]
        if not all(isinstance(s, Term) and setting.are_equal(s, wanted) for s in slopes):
            return None
        proved = f"no slope is greater, {everywhere(setting)}"
        return Finding(bound, f"{proved}, and on the line {line} no smaller bound holds")

    def score(line: Line) -> Iterator[arb]:
        ts = (line.towards(-1)[1], *line.grid[1:-1], line.towards(1)[1])
        return (_slope(setting, line, t) / constant(_speed(line)) for t in ts)

    candidates = (
        () if every_size and setting.problem.constraints else nearest(setting, score, bound, 0.2)
    )
    if refuted := first_found(partial(reaches, line) for line in candidates):
        return refuted
    raise Undecided(f"it is at most {text(bound)} {everywhere(setting)}, but may be less")


@remembered
def bounded_influence(setting: Setting) -> Finding:
    """For each size and each value of the data, the Lipschitz constant is finite."""
    moving, scope = setting.moving(), everywhere(setting)
    if (bound := steepest(setting.rough, setting.term, moving)) is not OO:
        return Finding(True, f"no slope is above {text(bound)}, {scope}")
    if is_lipschitz_on_compacts(setting, setting.term, moving):
        return Finding(True, f"the domain is bounded, and L is smooth even at its edge, {scope}")
    if steepest(held := setting.with_bounded_data, held.term, moving) is not OO:
        return Finding(True, f"the slope has a bound that depends on the data, {scope}")

    if ignores_scale(setting) and convex(setting, None, 1).value is False:
        return Finding(False, "L is not constant and ignores scale, so it steepens towards 0")

    def looks_steep(line: Line) -> bool:
        rays = ([_slope(setting, line, t) for t in line.towards(side)] for side in (1, -1))
        return any(far > 2 * near and far > 1 for near, far in rays)

    def steepens(line: Line) -> Finding | None:
        found = along(setting, line, setting.term, bounds.lipschitz)
        return Finding(False, on_line(line, found.reason)) if found.value is OO else None

    if found := on_some_line(setting, looks_steep, steepens):
        return found
    raise Undecided("no rule bounds the slope, and no line was found on which it has no bound")


def _slope(setting: Setting, line: Line, t: Term) -> arb:
    before, after = (height(setting, line, setting.term, at) for at in (t, t + _NUDGE))
    with precision(BITS):
        return abs(after - before) * _NUDGE.denominator


def _speed(line: Line) -> Term:
    return total(d**2 for d in line.direction.values()) ** HALF


def _speed_at_every_size(line: Line) -> Term:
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
    return replaced(from_zero.along_every_size(total(squares)), {T: ONE}.get) ** HALF
