"""A bound is proved by the rules. It is the least if a point or a line is found to reach it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product, takewhile
from operator import mul

from flint import arb

from symloss.multivariate.evaluation import ball
from symloss.multivariate.lines import Line
from symloss.multivariate.notation import text
from symloss.multivariate.proof_context import ProofContext, once_per_context, undefined_as_unknown
from symloss.multivariate.properties.search import (
    along,
    evaluated,
    everywhere,
    lines,
    nearest,
    on_line,
    on_some_line,
    rising_step,
    simplified,
    value_on,
)
from symloss.multivariate.rules.images import image
from symloss.multivariate.rules.intervals import end
from symloss.multivariate.rules.ranges import is_nonnegative, range_of, tight_range
from symloss.pieces import Curve
from symloss.properties.bounds import unbounded
from symloss.properties.finding import Finding, compound
from symloss.prove.region import first_found
from symloss.terms import ONE, OO, ZERO, Term, total
from symloss.terms.budget import Undecided, optional, unless_stuck

_NAMES = {1: ("supremum", "above"), -1: ("infimum", "below")}


def bounded(context: ProofContext) -> Finding:
    """For each size and each value of the data, the supremum over the variables is finite."""
    top, closed = end(tight_range(context, context.term), 1)
    if top is not OO:
        return Finding(True, f"L {_relation(1, closed)} {text(top)} {everywhere(context)}")
    if tight_range(held := context.with_bounded_data, held.term).hi is not OO:
        return Finding(True, f"L has a bound that depends on the data, {everywhere(context)}")
    if reason := _escape(context, context.term, 1, None):
        return Finding(False, reason)
    raise Undecided("no rule bounds it, and no line was found on which it grows without bound")


def extreme(context: ProofContext, side: int) -> Finding:
    """Over the variables and the data, and over the sizes unless it is written in them."""
    bound, closed = end(tight_range(context, context.term), side)
    if side < 0 and context.region.order(bound, ZERO) == -1 and _is_a_divergence(context):
        bound, closed = ZERO, True
    if bound.is_infinite:
        movers = [None, context.problem.data] if context.problem.data else [None]
        if reason := first_found(partial(_escape, context, context.term, side, m) for m in movers):
            return Finding(bound, reason)
        raise Undecided(f"no rule bounds it {_NAMES[side][1]}, and no line shows it unbounded")
    proved = f"L {_relation(side, closed)} {text(bound)} {everywhere(context)}"
    term, goal = context.term, bound
    if simplified(context) is not term and (step := rising_step(context)):
        inner = range_of(context, step.inner)
        if context.are_equal(image(context, step.outer, inner, side)[0], bound):
            term, goal = step.inner, end(inner, side)[0]
    if reached := reach(context, term, goal, side, lines(context)):
        return Finding(bound, f"{proved}, and {reached}")
    raise Undecided(f"{proved}, but that was not shown to be the {_NAMES[side][0]}")


def _relation(side: int, closed: bool) -> str:
    strict = "<" if side > 0 else ">"
    return f"{strict}=" if closed else strict


def rays(context: ProofContext) -> Finding:
    """The limits as the first or the last entry of a variable goes to either end of its range."""

    def is_ordinary(line: Line) -> bool:
        varied = len(set(line.origin.values())) > 1 or len(line.origin) == 1
        return varied and value_on(context, line, context.term, ZERO).is_finite()

    def ends(curve: Curve) -> list[tuple[Term | None, Term]]:
        return [(curve.pieces[k].limit(s), curve.domain.end(s)) for k, s in ((0, -1), (-1, 1))]

    ordinary = filter(is_ordinary, lines(context, interior=True))
    if (first := next(ordinary, None)) is None:
        raise Undecided("no point was found to start from")
    phrases, values = [], list[Term]()
    for line in (first, *takewhile(lambda line: line.origin == first.origin, ordinary)):
        if list(line.direction.values()) != [ONE]:
            continue
        (x,) = line.direction
        with undefined_as_unknown():
            (found,) = context.ask(line.along(context.term), line.span, ends)
        for limit, edge in found:
            phrases.append(f"{'{}' if limit else 'none'} as {text(x.term)} -> {{}}")
            values += filter(None, [limit, edge if edge.is_infinite else edge + line.origin[x]])
    if not phrases:
        raise Undecided("no entry can move by itself")
    start = first.instance.describe(first.origin)
    return Finding(
        compound("phrase", *values, value="; ".join(phrases)), f"each ray starts at {start}"
    )


def _is_a_divergence(context: ProofContext) -> bool:
    """Whether adding constraints such as sum(p) - 1 = 0 to the loss shows it never negative."""
    zeros = [leaf.term - value for leaf, value in context.equations.items()][:3]
    sums = (total(map(mul, signs, zeros)) for signs in product((1, -1), repeat=len(zeros)))
    return bool(zeros) and any(is_nonnegative(context, context.term + zero) for zero in sums)


def reach(
    context: ProofContext, term: Term, goal: Term, side: int, candidates: Iterable[Line]
) -> str | None:
    """Where the term takes or approaches a value that it never passes."""
    if goal.is_infinite:
        return _escape(context, term, side, None) and "on some line it comes as near as one likes"
    every_size = not goal.symbols.isdisjoint(context.sizes)
    if every_size and context.problem.constraints:
        return None
    repeated = ", with the last entries repeated" if every_size else ""

    def score(line: Line) -> Iterator[arb]:
        ts = (*line.grid, line.towards(-1)[1], line.towards(1)[1])
        return (side * value_on(context, line, term, t) for t in ts)

    def reaches(line: Line) -> str | None:
        target = ball(line.instance.written_out(goal), {}, context.values)
        gaps = {t: value_on(context, line, term, t) - target for t in (ZERO, *line.grid)}
        for t in [t for t, gap in gaps.items() if gap.is_finite() and gap.contains(0)][:1]:
            with optional(), undefined_as_unknown():
                spot = replace(line, origin=line.at(t), direction={})
                value = spot.along_every_size(term) if every_size else spot.along(term)
                if context.are_equal(evaluated(context, value), goal):
                    return f"it is reached at {spot}{repeated}"
            if len(line.direction) > 1 and context.has_sinusoids and context.parameters.bounds:
                return None  # It was reached only for these parameters. Try a simpler line.
        line = line.from_start()
        with undefined_as_unknown():
            function = line.along_every_size(term) if every_size else line.along(term)
        for way in (1, -1):
            if abs(value_on(context, line, term, line.towards(way)[1]) - target) < 1e-9:
                with unless_stuck():
                    limits = context.ask(function, line.span, partial(_limit, way))
                    if limits and all(x and context.are_equal(x, goal) for x in limits):
                        return f"it is approached on the line {line}{repeated}"
        value, closed = image(context, function, line.span, side)
        how = "reached" if closed else "approached"
        return (
            f"it is {how} on the line {line}{repeated}" if context.are_equal(value, goal) else None
        )

    likely = nearest(context, candidates, score, side * goal, 0.3)
    return first_found(partial(reaches, line) for line in likely)


def _limit(way: int, curve: Curve) -> Term | None:
    return curve.pieces[-1 if way > 0 else 0].limit(way)


@once_per_context
def _escape(
    context: ProofContext, term: Term, side: int, names: tuple[str, ...] | None
) -> str | None:
    """A line on which these arrays move, and the term grows without bound."""

    def looks_unbounded(line: Line) -> bool:
        rays = ([side * value_on(context, line, term, t) for t in line.towards(s)] for s in (1, -1))
        return any(far > near + 1 for near, far in rays)

    def escapes(line: Line) -> str | None:
        how = along(context, line, term, lambda curve: unbounded(curve, 0, (side,)))
        return how and on_line(line, how)

    return on_some_line(context, looks_unbounded, escapes, names)
