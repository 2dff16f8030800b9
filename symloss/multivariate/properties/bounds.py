"""A bound is proved by the rules. It is the least one if a point or a line is found to reach it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import islice, product
from operator import mul

from flint import arb

from symloss.algebra import display
from symloss.algebra.balls import precision
from symloss.algebra.budget import Undecided
from symloss.algebra.terms import HALF, ONE, OO, ZERO, Term, as_term, symbol, total
from symloss.multivariate.evaluation import BITS, ball
from symloss.multivariate.indexed import entry, index, over, replaced
from symloss.multivariate.notation import text
from symloss.multivariate.problem import Range
from symloss.multivariate.properties.search import (
    along,
    everywhere,
    exactly,
    grid,
    height,
    lines,
    on_some_line,
    rising_step,
    simplified,
)
from symloss.multivariate.rules.intervals import end
from symloss.multivariate.rules.ranges import close_range, image, is_nonnegative, range_of
from symloss.multivariate.rules.slopes import is_lipschitz_on_compacts, steepest
from symloss.multivariate.samples import Line, T
from symloss.multivariate.setting import Setting, failing_softly, remembered
from symloss.pieces import Curve
from symloss.properties import bounds
from symloss.properties.finding import Finding, Phrase
from symloss.prove.region import first_found

_MOST_LINES = 3  # To hand to the engine.
_MOST_SCORED = 60
_NUDGE = Fraction(1, 2**48)
_NAMES = {1: ("supremum", "above"), -1: ("infimum", "below")}


def bounded(setting: Setting) -> Finding:
    """For each size and each value of the data, the supremum over the variables is finite."""
    if (top := close_range(setting, setting.term).hi) is not OO:
        return Finding(True, f"L <= {text(top)} {everywhere(setting)}")
    if (held := _with_bounded_data(setting)) is not setting and close_range(
        held, held.term
    ).hi is not OO:
        return Finding(True, f"L has a bound that depends on the data, {everywhere(setting)}")
    if reason := _escape(setting, 1):
        return Finding(False, reason)
    raise Undecided("no rule bounds it, and no line was found on which it grows without bound")


def extreme(setting: Setting, side: int) -> Finding:
    """Over the variables and the data."""
    bound, closed = end(close_range(setting, setting.term), side)
    if side < 0 and setting.region.order(bound, ZERO) == -1 and _is_a_divergence(setting):
        bound, closed = ZERO, True
    if bound.is_infinite:
        if reason := _escape(setting, side):
            return Finding(bound, reason)
        raise Undecided(f"no rule bounds it {_NAMES[side][1]}, and no line shows it unbounded")
    relation = "><"[side > 0] + "=" * closed
    proved = f"L {relation} {text(bound)} {everywhere(setting)}"
    term, goal = setting.term, bound
    if simplified(setting) is not term and (step := rising_step(setting, term)):
        inner = range_of(setting, step.inner)
        if _are_equal(setting, image(setting, step.outer, inner, side)[0], bound):
            term, goal = step.inner, end(inner, side)[0]
    if reached := _reach(setting, term, goal, side):
        return Finding(bound, f"{proved}, and {reached}")
    raise Undecided(f"{proved}, but that was not shown to be the {_NAMES[side][0]}")


def lipschitz(setting: Setting) -> Finding:
    """The least constant that serves all data, in the Euclidean norm of all the variables."""
    if (bound := steepest(setting, setting.term, setting.moving())) is OO:
        found = bounded_influence(setting)
        if found.value:
            raise Undecided(f"it is finite, but the least constant was not found: {found.reason}")
        return Finding(OO, found.reason)

    def reaches(line: Line) -> Finding | None:
        function, speed = line.along(setting.term), total(d**2 for d in line.direction.values())
        if not bound.symbols.isdisjoint(setting.sizes):
            function, speed = line.along_every_size(setting.term), _squared_speed(setting, line)
        (slope, *others) = setting.ask(function, line.span or Range(), bounds.lipschitz)
        if (
            others
            or not isinstance(slope.value, Term)
            or not _are_equal(setting, slope.value, bound * speed**HALF)
        ):
            return None
        reason = f"no slope is greater, {everywhere(setting)}, and the line {line} shows that none less will do"
        return Finding(bound, reason)

    def steepness(line: Line) -> arb:
        ts = _far(line, -1)[::-1] + grid(line) + _far(line, 1)
        heights = [height(setting, line, setting.term, t) for t in ts]
        speed = ball(total(d**2 for d in line.direction.values()) ** HALF, {}, {})
        runs = (ball(b - a, {}, {}) * speed for a, b in zip(ts, ts[1:], strict=False))
        with precision(BITS):
            return _highest(
                [abs(v - u) / run for u, v, run in zip(heights, heights[1:], runs, strict=False)]
            )

    with failing_softly():
        if bound is ZERO:
            return Finding(bound, "L is constant")
        if found := first_found(
            partial(reaches, line) for line in _best(setting, steepness, bound, 0.1)
        ):
            return found
    raise Undecided(f"it is at most {display.text(bound)} {everywhere(setting)}, but may be less")


@remembered
def bounded_influence(setting: Setting) -> Finding:
    """For each size and each value of the data, the Lipschitz constant is finite."""
    moving = setting.moving()
    if (bound := steepest(setting, setting.term, moving)) is not OO:
        return Finding(True, f"no slope is above {text(bound)}, {everywhere(setting)}")
    if is_lipschitz_on_compacts(setting, setting.term, moving):
        return Finding(True, f"L is smooth on a closed and bounded domain, {everywhere(setting)}")
    if steepest(held := _with_bounded_data(setting), held.term, moving) is not OO:
        return Finding(
            True, f"the slope has a bound that depends on the data, {everywhere(setting)}"
        )

    def steepens(line: Line) -> Finding | None:
        found = along(setting, line, setting.term, bounds.lipschitz)
        return (
            Finding(False, f"on the line {line}, {_in_t(found.reason)}")
            if found.value is OO
            else None
        )

    def looks_steep(line: Line) -> bool:
        def slope(t: Term) -> arb:
            before, after = (height(setting, line, setting.term, at) for at in (t, t + _NUDGE))
            with precision(BITS):
                return abs(after - before)

        pairs = (map(slope, _far(line, side)) for side in (1, -1))
        return any(far > 2 * near and far > float(_NUDGE) for near, far in pairs)

    if found := on_some_line(setting, looks_steep, steepens):
        return found
    raise Undecided("no rule bounds the slope, and no line was found on which it has no bound")


def rays(setting: Setting) -> Finding:
    """The limits as the first or the last entry of a variable goes to either end of its range."""
    names, values, origin = [], [], None
    for line in lines(setting, setting.problem.variables, interior=True):
        generic = len(set(line.origin.values())) > 1 or len(line.origin) == 1
        if origin is None and generic and height(setting, line, setting.term, ZERO).is_finite():
            origin = line
        if origin and line.origin is not origin.origin:
            break
        if origin and len(line.direction) == 1:
            (x,) = line.direction
            for side in (-1, 1):
                edge, limit = along(setting, line, setting.term, partial(_end, side=side))
                names.append(
                    f"{{}} as {text(x.term)} -> {{}}"
                    if limit
                    else f"none as {text(x.term)} -> {{}}"
                )
                values += [
                    *filter(None, [limit]),
                    edge if edge.is_infinite else edge + line.origin[x],
                ]
    if origin is None:
        raise Undecided("no point was found to start from")
    start = origin.instance.describe(origin.origin)
    return Finding(Phrase("; ".join(names), tuple(values)), f"each ray starts at {start}")


def _is_a_divergence(setting: Setting) -> bool:
    """Whether adding constraints such as sum(p) - 1 = 0 to the loss shows it never negative."""
    zeros = [leaf.term - value for leaf, value in setting.equations.items()][:3]
    sums = (total(map(mul, signs, zeros)) for signs in product((1, -1), repeat=len(zeros)))
    return bool(zeros) and any(is_nonnegative(setting, setting.term + zero) for zero in sums)


def _end(curve: Curve, side: int) -> tuple[Term, Term | None]:
    return curve.domain.end(side), curve.pieces[-(side > 0)].limit(side)


def _in_t(reason: str) -> str:
    return reason.replace("~t", "t")


def _with_bounded_data(setting: Setting) -> Setting:
    limit, variables = symbol("~bound").term, setting.problem.variables
    ranges = {
        name: Range(-limit if lo.is_infinite else lo, limit if hi.is_infinite else hi, *closed)
        for name, (lo, hi, *closed) in setting.ranges.items()
        if name not in variables
        and (lo.is_infinite or hi.is_infinite)
        and {lo, hi} <= {-OO, ZERO, OO}
    }
    return Setting(setting.problem, setting.parameters, ranges) if ranges else setting


def _are_equal(setting: Setting, a: Term, b: Term) -> bool:
    return setting.region.order(a, b) == 0


def _far(line: Line, side: int) -> list[Term]:
    """Two values of t, ever nearer to an end of the line."""
    edge, _ = end(line.span or Range(), side)
    steps = (as_term(Fraction(2) ** k) for k in (12, 36))
    return [side * step if edge.is_infinite else edge - side / step for step in steps]


def _highest(values: list[arb]) -> arb:
    return max((value.mid() for value in values if value.is_finite()), default=arb("-inf"))


def _best(
    setting: Setting, score: Callable[[Line], arb], goal: Term, slack: float
) -> Iterator[Line]:
    """The lines whose score is nearest to a goal. One that all but reaches it is not kept waiting."""
    scored, sure = [], 0
    for line in islice(lines(setting, setting.problem.variables), _MOST_SCORED):
        target = ball(line.instance.written_out(goal), {}, setting.values)
        gap = float((target - score(line)) / (1 + abs(target)))
        if gap < 1e-6:
            yield line
            if (sure := sure + 1) == 2 * _MOST_LINES:
                return
        elif gap < slack:
            scored.append((gap, len(scored), line))
    yield from (line for *_, line in sorted(scored)[:_MOST_LINES])


def _reach(setting: Setting, term: Term, goal: Term, side: int) -> str | None:
    """Where the term takes or approaches a value that it never passes."""
    if goal.is_infinite:
        return _escape_of(setting, term, side) and "a line shows that it comes as near as it likes"
    every_size = not goal.symbols.isdisjoint(setting.sizes)

    def score(line: Line) -> arb:
        return _highest(
            [
                side * height(setting, line, term, t)
                for t in (*grid(line), *_far(line, -1), *_far(line, 1))
            ]
        )

    def reaches(line: Line) -> str | None:
        with suppress(Undecided):
            if (
                not every_size
                and height(setting, line, term, ZERO).is_finite()
                and _are_equal(setting, exactly(setting, line, term, ZERO), goal)
            ):
                return f"it is reached at {line.instance.describe(line.origin)}"
        if every_size and setting.problem.constraints:
            return None
        with failing_softly():
            function = line.along_every_size(term) if every_size else line.along(term)
        if setting.varying(function) not in ([], [T]):
            return None
        value, closed = image(setting, function, line.span or Range(), side)
        where = f"the line {line}" + ", with the last entries repeated" * every_size
        return (
            f"it is {'reached' if closed else 'approached'} on {where}"
            if _are_equal(setting, value, goal)
            else None
        )

    return first_found(partial(reaches, line) for line in _best(setting, score, side * goal, 0.3))


def _escape(setting: Setting, side: int) -> str | None:
    return _escape_of(setting, setting.term, side)


@remembered
def _escape_of(setting: Setting, term: Term, side: int) -> str | None:
    """A line on which the term grows without bound."""

    def looks_unbounded(line: Line) -> bool:
        pairs = (
            [side * height(setting, line, term, t) for t in _far(line, way)] for way in (1, -1)
        )
        return any(far > near + 1 for near, far in pairs)

    def escapes(line: Line) -> str | None:
        if not (
            how := along(
                setting, line, term, partial(bounds.unbounded, order=0, directions=(side,))
            )
        ):
            return None
        return f"on the line {line}, {_in_t(how)}"

    return on_some_line(setting, looks_unbounded, escapes)


def _squared_speed(setting: Setting, line: Line) -> Term:
    """The squared length of a line's direction, at every size."""
    resting = Line(line.instance, dict.fromkeys(line.origin, ZERO), line.direction)
    squares = []
    for name in setting.problem.variables:
        shape, axes = setting.problem.shapes[name], []
        if not all(isinstance(size, str) for size in shape):
            raise Undecided("an axis of fixed length is beside one of any length")
        for size in shape:
            axes.append(index(str(size), axes))
        square = entry(name, *(i.term for i in axes)) ** 2
        for i in axes:
            square = over("sum", i, ONE, square)
        squares.append(square)
    return replaced(resting.along_every_size(total(squares)), {T: ONE}.get)
