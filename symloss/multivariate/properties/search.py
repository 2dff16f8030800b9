"""What the properties share: lines to try, and the words for what a verdict covers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import chain, islice
from typing import TypeVar

from flint import arb

from symloss.algebra.budget import Undecided, allowance, spend
from symloss.algebra.terms import Term, as_term
from symloss.multivariate.evaluation import ball
from symloss.multivariate.notation import scalar_node, text
from symloss.multivariate.problem import Range
from symloss.multivariate.rules.ranges import range_of
from symloss.multivariate.rules.steps import Step, steps
from symloss.multivariate.samples import Line, Point, T, instances, is_within
from symloss.multivariate.setting import Setting, failing_softly, remembered
from symloss.pieces import Curve
from symloss.pieces.evaluate import Evaluator
from symloss.properties.finding import listed
from symloss.properties.slopes import moves
from symloss.prove.region import first_found

R = TypeVar("R")

_GRID = [as_term(Fraction(k, 4)) for k in (-16, -4, -1, 0, 1, 4, 16)]
_MOST_LOOKED_AT = 60
_MOST_CHECKED = 3
_BLIND_WORK = 25_000
_POINTS = (12, 5)  # To try at each size.


class Inapplicable(Exception):
    """The property has no meaning for this loss. The message says why."""


def lines(setting: Setting, names: tuple[str, ...], interior: bool = False) -> Iterator[Line]:
    for instance, most in zip(instances(setting.problem), _POINTS, strict=False):
        for line in instance.lines(names, setting.values, most, interior):
            if line.span:
                yield line


def grid(line: Line) -> list[Term]:
    """Some allowed values of t, in order, with the ends if they are allowed."""
    span = line.span or Range()
    inside = [t for t in _GRID if is_within(t, Range(span.lo, span.hi))]
    return [span.lo] * span.lo_closed + inside + [span.hi] * span.hi_closed


def height(setting: Setting, line: Line, term: Term, t: Term) -> arb:
    """The term at a point of a line, for one choice of the parameters."""
    written = line.instance.written_out(term)
    spend(written.size // 2)
    return ball(written, line.origin, setting.values, (t, line.direction))


def along(setting: Setting, line: Line, term: Term, question: Callable[[Curve], R]) -> R:
    """The engine's answer for the term on a line, for all parameters of the setting."""
    with failing_softly():
        return setting.ask(line.along(term), line.span or Range(), question)[0]


def exactly(setting: Setting, line: Line, term: Term, t: Term) -> Term:
    """The term at a point of a line, in the parameters."""
    with allowance(30_000), failing_softly():
        at_point = line.instance.at(term, line.at(t))
        return Evaluator(setting.region).term(scalar_node(at_point))


def on_some_line(
    setting: Setting, looks_right: Callable[[Line], bool], check: Callable[[Line], R | None]
) -> R | None:
    """Lines that look right in balls are checked by the engine, and then some others are."""
    every = partial(lines, setting, setting.problem.variables)
    likely = islice(filter(looks_right, islice(every(), _MOST_LOOKED_AT)), _MOST_CHECKED)
    checks = chain((partial(check, line) for line in likely), [partial(blindly, every(), check)])
    return first_found(checks)


def blindly(candidates: Iterable[Line], check: Callable[[Line], R | None]) -> R | None:
    """What balls miss may lie between their points, or far away. It is worth a little work."""
    with suppress(Undecided), allowance(_BLIND_WORK):
        for line in islice(candidates, 4 * _MOST_CHECKED):
            with suppress(Undecided):
                if (found := check(line)) is not None:
                    return found
    return None


def first(count: int, found: Iterable[R]) -> list[R]:
    return list(islice(found, count))


@remembered
def rising_step(setting: Setting, term: Term) -> Step | None:
    """The term as a strictly increasing function of something simpler, if it is one."""

    def rises(curve: Curve) -> bool:
        return all(move.stretch.sign == 1 and move.piece is not None for move in moves(curve))

    for step in steps(term, setting.moving()):
        with suppress(Undecided):
            if setting.varying(step.outer) == [T]:
                if all(setting.ask(step.outer, range_of(setting, step.inner), rises)):
                    return step
    return None


def simplified(setting: Setting) -> Term:
    """What orders points as the loss does. With free parameters, it is easier to ask about."""
    step = rising_step(setting, setting.term) if setting.parameters.bounds else None
    return step.inner if step else setting.term


def everywhere(setting: Setting, names: Iterable[str] | None = None) -> str:
    """Such as "in a and b jointly, for all D >= 2"."""
    problem = setting.problem
    moving = list(problem.variables if names is None else names)
    data = [n for n in (*problem.shapes, *problem.labels) if n not in moving]
    sizes = [f"{', '.join(problem.sizes)} >= 2"] * bool(problem.sizes)
    scope = f", for all {listed(data + sizes)}" if data or sizes else ""
    return f"in {listed(moving)}{' jointly' * (len(moving) > 1)}{scope}"


def shown(setting: Setting, line: Line, point: Point) -> str:
    """A point, with the values of the parameters at which it was checked."""
    values = (f"{p.name} = {text(value)}" for p, value in setting.values.items())
    return ", ".join([line.instance.describe(point), *values])
