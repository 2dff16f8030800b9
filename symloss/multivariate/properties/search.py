"""What the properties share: lines to try, and the words for what a verdict covers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import TypeVar

from flint import arb

from symloss.multivariate.evaluation import ball
from symloss.multivariate.lines import Line, Point, T, lines_of
from symloss.multivariate.proof_context import ProofContext, once_per_context, undefined_as_unknown
from symloss.multivariate.rules.images import one_period, steady_trend
from symloss.multivariate.rules.ranges import range_of
from symloss.multivariate.rules.steps import Step, in_margin, steps
from symloss.multivariate.samples import Instance, instances
from symloss.pieces import Curve
from symloss.pieces.evaluate import Evaluator
from symloss.pieces.from_terms import as_formula
from symloss.properties.finding import listed
from symloss.properties.slopes import rises_and_falls
from symloss.prove.region import first_found
from symloss.terms import Term
from symloss.terms.budget import Undecided, allowance, optional

R = TypeVar("R")

MOST_CHECKED = 3  # Lines to hand to the prover, which is slow beside a ball.
MOST_LOOKED_AT = 40
_FIRST_LINES_BUDGET = 20_000
_POINTS = (12, 4)  # To try at each size.


class Inapplicable(Exception):
    """The property has no meaning for this loss. The message says why."""


def sampled(context: ProofContext) -> list[Instance]:
    """The sizes to sample. There are none if a free parameter decides which points are allowed."""
    problem, free = context.problem, context.parameters.bounds
    if problem.obstacle or any(not rule.symbols.isdisjoint(free) for rule in problem.constraints):
        return []
    return instances(problem)


def lines(
    context: ProofContext,
    names: tuple[str, ...] | None = None,
    interior: bool = False,
    largest: bool = False,
) -> Iterator[Line]:
    """Lines on which the named arrays move, by default the variables. The simplest come first."""
    chosen = sampled(context)[-1:] if largest else sampled(context)
    for instance, most in zip(chosen, _POINTS, strict=False):
        for seed, point in enumerate(islice(instance.points(context.values, interior), most)):
            yield from lines_of(instance, point, names or context.problem.variables, seed)


def value_on(context: ProofContext, line: Line, term: Term, t: Term) -> arb:
    """The term at a point of a line, for one choice of the parameters."""
    if (found := context.values_on_lines.get((line, term, t))) is None:
        found = ball(
            line.instance.written_out(term), line.origin, context.values, (t, line.direction)
        )
        context.values_on_lines[line, term, t] = found
    return found


def exactly(context: ProofContext, instance: Instance, term: Term, point: Point) -> Term:
    """The term at a point, in the parameters."""
    with undefined_as_unknown():
        return evaluated(context, instance.at(term, point))


def evaluated(context: ProofContext, constant: Term) -> Term:
    """The value of a term in the parameters, with each abs, max and min decided."""
    if not context.is_constant(constant):
        raise Undecided("a reduction is left in what should be a number")
    with allowance(30_000), undefined_as_unknown():
        return Evaluator(context.region).term(as_formula(constant))


def along(context: ProofContext, line: Line, term: Term, question: Callable[[Curve], R]) -> R:
    """The prover's answer for the term on a line, or on one period of it, for all parameters."""
    with undefined_as_unknown():
        function = line.along(term)
        span = one_period(context, function, line.span)
        return context.ask(function, span, question, one_period_will_do=True)[0]


def on_some_line(
    context: ProofContext,
    looks_right: Callable[[Line], bool],
    check: Callable[[Line], R | None],
    names: tuple[str, ...] | None = None,
) -> R | None:
    """The first result of a proof on a line. Lines that look promising numerically come first."""
    first = islice(lines(context, names), MOST_LOOKED_AT)
    likely = islice(filter(looks_right, first), MOST_CHECKED)
    last_resort = partial(on_first_lines, lines(context, names), check)
    return first_found(chain((partial(check, line) for line in likely), [last_resort]))


def on_first_lines(candidates: Iterable[Line], check: Callable[[Line], R | None]) -> R | None:
    """Check a few lines that did not look promising, since samples miss what lies between them."""
    with optional(), allowance(_FIRST_LINES_BUDGET):
        for line in islice(candidates, 4 * MOST_CHECKED):
            with optional():
                if (found := check(line)) is not None:
                    return found
    return None


def nearest(
    context: ProofContext,
    candidates: Iterable[Line],
    score: Callable[[Line], Iterable[arb]],
    goal: Term,
    slack: float,
) -> Iterator[Line]:
    """The lines whose best score reaches a goal, and then the few that come within the slack."""
    near, sure = list[tuple[bool, float, int, Line]](), 0
    # What grows with the size, and has no label, is mostly reached with all entries alike.
    alike = not goal.symbols.isdisjoint(context.sizes) and not context.problem.labels
    for line in islice(candidates, MOST_LOOKED_AT):
        target = float(ball(line.instance.written_out(goal), {}, context.values))
        best = max((float(x) for x in score(line) if x.is_finite()), default=-float("inf"))
        if (gap := (target - best) / (1 + abs(target))) < 1e-5:
            yield line
            if (sure := sure + 1) == 2 * MOST_CHECKED:
                return
        elif gap < slack:
            near.append((alike and not line.is_uniform, gap, len(near), line))
    best_few = (line for *_, line in sorted(near)[:MOST_CHECKED])
    yield from sorted(best_few, key=lambda line: len(line.direction))  # The easiest first.


@once_per_context
def rising_step(context: ProofContext) -> Step | None:
    """The loss as a strictly increasing function of something simpler, if it is one."""

    def rises(curve: Curve) -> bool:
        return all(
            move.stretch.sign == 1 and move.piece is not None for move in rises_and_falls(curve)
        )

    found = steps(context.term, context.moving())
    margins = filter(None, map(in_margin, (*found, Step(T.term, context.term))))
    for step in (*(margin.mirrored() for margin in margins), *found):
        with optional():
            if steady_trend(step.outer) > 0:
                return step
            plain = context.varying(step.outer) == [T]
            if plain and all(
                context.ask(step.outer, range_of(context.without_cases, step.inner), rises)
            ):
                return step
    return None


def simplified(context: ProofContext) -> Term:
    """A term that ranks points as the loss does, and may need fewer cases in the parameters."""
    step = rising_step(context) if context.parameters.bounds else None
    return step.inner if step else context.term


def everywhere(context: ProofContext, names: Iterable[str] | None = None) -> str:
    """Such as "in a and b jointly, for all D >= 2"."""
    problem = context.problem
    moving = list(problem.variables if names is None else names)
    held = [name for name in (*problem.shapes, *problem.labels) if name not in moving]
    if problem.sizes:
        held.append(f"{', '.join(problem.sizes)} >= 2")
    scope = f", for all {listed(held)}" if held else ""
    return f"in {listed(moving)}{' jointly' if len(moving) > 1 else ''}{scope}"


def on_line(line: Line, reason: str) -> str:
    """A reason that the prover gave, with the line that it is about."""
    return f"on the line {line}, {reason.replace(T.name, line.letter)}"
