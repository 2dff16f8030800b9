"""What the properties share: lines to try, and the words for what a verdict covers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import TypeVar

from flint import arb

from symloss.algebra.budget import Undecided, allowance
from symloss.algebra.terms import Term
from symloss.multivariate.evaluation import ball
from symloss.multivariate.lines import Line, Point, T, lines_of
from symloss.multivariate.notation import scalar_node
from symloss.multivariate.rules.images import one_period, steady_trend
from symloss.multivariate.rules.ranges import range_of
from symloss.multivariate.rules.steps import Step, in_margin, steps
from symloss.multivariate.samples import Instance, instances
from symloss.multivariate.setting import Setting, failing_softly, remembered
from symloss.pieces import Curve
from symloss.pieces.evaluate import Evaluator
from symloss.properties.finding import listed
from symloss.properties.slopes import moves
from symloss.prove.region import first_found

R = TypeVar("R")

MOST_CHECKED = 3  # Lines to hand to the engine, which is slow beside a ball.
MOST_LOOKED_AT = 40
_BLIND_WORK = 20_000
_POINTS = (12, 4)  # To try at each size.


class Inapplicable(Exception):
    """The property has no meaning for this loss. The message says why."""


def sampled(setting: Setting) -> list[Instance]:
    """None if what is allowed moves with a free parameter, since no point would serve them all."""
    rules, free = setting.problem.constraints, setting.parameters.bounds
    return instances(setting.problem) if all(r.symbols.isdisjoint(free) for r in rules) else []


def lines(
    setting: Setting,
    names: tuple[str, ...] | None = None,
    interior: bool = False,
    largest: bool = False,
) -> Iterator[Line]:
    """Lines on which the named arrays move, by default the variables. The simplest come first."""
    for instance, most in zip(sampled(setting)[-largest:], _POINTS, strict=False):
        for seed, point in enumerate(islice(instance.points(setting.values, interior), most)):
            yield from lines_of(instance, point, names or setting.problem.variables, seed)


def height(setting: Setting, line: Line, term: Term, t: Term) -> arb:
    """The term at a point of a line, for one choice of the parameters."""
    if (found := setting.heights.get((line, term, t))) is None:
        found = ball(
            line.instance.written_out(term), line.origin, setting.values, (t, line.direction)
        )
        setting.heights[line, term, t] = found
    return found


def exactly(setting: Setting, instance: Instance, term: Term, point: Point) -> Term:
    """The term at a point, in the parameters."""
    with failing_softly():
        return evaluated(setting, instance.at(term, point))


def evaluated(setting: Setting, constant: Term) -> Term:
    """With its kinks resolved."""
    if not setting.is_constant(constant):
        raise Undecided("a reduction is left in what should be a number")
    with allowance(30_000), failing_softly():
        return Evaluator(setting.region).term(scalar_node(constant))


def along(setting: Setting, line: Line, term: Term, question: Callable[[Curve], R]) -> R:
    """The engine's answer for the term on a line, or on one period of it, for all parameters."""
    with failing_softly():
        function = line.along(term)
        span = one_period(setting, function, line.span)
        return setting.ask(function, span, question, part_will_do=True)[0]


def on_some_line(
    setting: Setting,
    looks_right: Callable[[Line], bool],
    check: Callable[[Line], R | None],
    names: tuple[str, ...] | None = None,
) -> R | None:
    """Lines that look right in balls are checked by the engine, and then some others are."""
    first = islice(lines(setting, names), MOST_LOOKED_AT)
    likely = islice(filter(looks_right, first), MOST_CHECKED)
    last_resort = partial(blindly, lines(setting, names), check)
    return first_found(chain((partial(check, line) for line in likely), [last_resort]))


def blindly(candidates: Iterable[Line], check: Callable[[Line], R | None]) -> R | None:
    """What balls miss may lie between their points, or far away. It is worth a little work."""
    with suppress(Undecided), allowance(_BLIND_WORK):
        for line in islice(candidates, 4 * MOST_CHECKED):
            with suppress(Undecided):
                if (found := check(line)) is not None:
                    return found
    return None


def nearest(
    setting: Setting,
    candidates: Iterable[Line],
    score: Callable[[Line], Iterable[arb]],
    goal: Term,
    slack: float,
) -> Iterator[Line]:
    """The lines whose best score is nearest to a goal. One that reaches it is not kept waiting."""
    near, sure = list[tuple[bool, float, int, Line]](), 0
    # What grows with the size, and has no label, is mostly reached with all entries alike.
    alike = not goal.symbols.isdisjoint(setting.sizes) and not setting.problem.labels
    for line in islice(candidates, MOST_LOOKED_AT):
        target = float(ball(line.instance.written_out(goal), {}, setting.values))
        best = max((float(x) for x in score(line) if x.is_finite()), default=-float("inf"))
        if (gap := (target - best) / (1 + abs(target))) < 1e-5:
            yield line
            if (sure := sure + 1) == 2 * MOST_CHECKED:
                return
        elif gap < slack:
            near.append((alike and not line.is_uniform, gap, len(near), line))
    best_few = (line for *_, line in sorted(near)[:MOST_CHECKED])
    yield from sorted(best_few, key=lambda line: len(line.direction))  # The easiest first.


@remembered
def rising_step(setting: Setting) -> Step | None:
    """The loss as a strictly increasing function of something simpler, if it is one."""

    def rises(curve: Curve) -> bool:
        return all(move.stretch.sign == 1 and move.piece is not None for move in moves(curve))

    found = steps(setting.term, setting.moving())
    margins = filter(None, map(in_margin, (*found, Step(T.term, setting.term))))
    for step in (*(margin.mirrored() for margin in margins), *found):
        with suppress(Undecided):
            if steady_trend(step.outer) > 0:
                return step
            plain = setting.varying(step.outer) == [T]
            if plain and all(setting.ask(step.outer, range_of(setting.rough, step.inner), rises)):
                return step
    return None


def simplified(setting: Setting) -> Term:
    """What orders points as the loss does. With free parameters, it is easier to ask about."""
    step = rising_step(setting) if setting.parameters.bounds else None
    return step.inner if step else setting.term


def everywhere(setting: Setting, names: Iterable[str] | None = None) -> str:
    """Such as "in a and b jointly, for all D >= 2"."""
    problem = setting.problem
    moving = list(problem.variables if names is None else names)
    held = [name for name in (*problem.shapes, *problem.labels) if name not in moving]
    held += [f"{', '.join(problem.sizes)} >= 2"] * bool(problem.sizes)
    scope = f", for all {listed(held)}" if held else ""
    return f"in {listed(moving)}{' jointly' * (len(moving) > 1)}{scope}"


def on_line(line: Line, reason: str) -> str:
    """A reason that the engine gave, with the line that it is about."""
    return f"on the line {line}, {reason.replace(T.name, line.letter)}"
