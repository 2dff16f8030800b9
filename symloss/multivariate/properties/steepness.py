"""The Lipschitz constant, in the Euclidean norm of all the variables."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import islice

from symloss.algebra.budget import Undecided
from symloss.algebra.factoring import linear_in
from symloss.algebra.terms import OO, ZERO, Term
from symloss.multivariate.lines import T
from symloss.multivariate.notation import text
from symloss.multivariate.problem import Range
from symloss.multivariate.properties.convexity import convex
from symloss.multivariate.properties.domain import gap_in_domain
from symloss.multivariate.properties.search import everywhere, lines
from symloss.multivariate.properties.steep_places import as_steep_as, parting, speed, steepening
from symloss.multivariate.properties.symmetry import ignores_scale
from symloss.multivariate.rules.ranges import range_of
from symloss.multivariate.rules.slopes import is_lipschitz_on_compacts, slope_bound, steepest
from symloss.multivariate.rules.steps import Step, in_margin, steps
from symloss.multivariate.setting import Setting, failing_softly, remembered, unless_stuck
from symloss.properties import bounds
from symloss.properties.finding import Finding, listed
from symloss.prove.region import first_found

_FIRST_LINES = 6


def lipschitz(setting: Setting) -> Finding:
    """The least constant that serves all data. The rules give a bound, which must be reached."""
    for step in filter(None, map(in_margin, steps(setting.term, setting.moving()))):
        with unless_stuck():
            if exact := _through(setting, step):
                return exact
    if (bound := slope_bound(setting.rough)) is OO:
        return _without_bound(setting)
    if bound is ZERO:
        return Finding(bound, "L is constant")
    if where := as_steep_as(setting, bound):
        return Finding(bound, f"no slope is greater, {everywhere(setting)}, and {where}")
    raise Undecided(f"it is at most {text(bound)} {everywhere(setting)}, but may be less")


@remembered
def bounded_influence(setting: Setting) -> Finding:
    """For each size and each value of the data, the Lipschitz constant is finite."""
    moving, scope = setting.moving(), everywhere(setting)
    if (bound := slope_bound(setting.rough)) is not OO:
        return Finding(True, f"no slope is above {text(bound)}, {scope}")
    if is_lipschitz_on_compacts(setting, setting.term, moving):
        return Finding(True, f"the domain is bounded, and L is smooth even at its edge, {scope}")
    if steepest(held := setting.with_bounded_data, held.term, moving) is not OO:
        return Finding(True, f"the slope has a bound that depends on the data, {scope}")
    for step in steps(setting.term, moving):
        with unless_stuck():
            if _is_chain_of_bounded_slopes(setting, in_margin(step) or step):
                return Finding(True, f"L is {step}, and both have bounded slopes, {scope}")
    names = setting.problem.variables
    searches = partial(_shrinking, setting, names), partial(steepening, setting)
    if reason := first_found([*searches, partial(parting, setting, names)]):
        return Finding(False, reason)
    raise Undecided("no rule bounds the slope, and no line was found on which it has no bound")


def _is_chain_of_bounded_slopes(setting: Setting, step: Step) -> bool:
    """That can be known where the outer function's constant has no closed form."""
    if (
        setting.varying(step.outer) != [T]
        or steepest(setting.rough, step.inner, setting.moving()) is OO
    ):
        return False
    found = setting.ask(step.outer, range_of(setting.rough, step.inner), bounds.bounded_influence)
    return bool(found) and all(each.value for each in found)


def _through(setting: Setting, step: Step) -> Finding | None:
    """For g(u), where u has its greatest slope all along some line, the constants multiply."""
    slope = steepest(setting.rough, step.inner, setting.moving())
    if slope is OO or setting.varying(step.outer) != [T] or slope.symbols & setting.sizes.keys():
        return None
    for line in islice(lines(setting), _FIRST_LINES):
        with failing_softly():
            rate = line.span == Range() and linear_in(line.along(step.inner), T)
        if rate and setting.are_equal(rate[0] ** 2, (slope * speed(line)) ** 2):
            values = {found.value for found in setting.ask(step.outer, Range(), bounds.lipschitz)}
            if isinstance(own := values.pop(), Term) and own is not OO and not values:
                inner = f"{text(step.inner)}, whose slope is at most {text(slope)}"
                where = f"{everywhere(setting)}, and is that all along the line {line}"
                return Finding(own * slope, f"L is a function of {inner} {where}")
    return None


def _without_bound(setting: Setting) -> Finding:
    """Where no rule gives one, the slope may grow with the variables or with the data."""
    everything = tuple(setting.problem.shapes)

    def with_variables() -> str | None:
        return None if (found := bounded_influence(setting)).value else found.reason

    searches: list[Callable[[], str | None]] = [
        partial(_shrinking, setting, everything),
        with_variables,
    ]
    searches += [partial(parting, setting, setting.problem.data)] * bool(setting.problem.data)
    if reason := first_found(searches):
        return Finding(OO, reason)
    finite = bounded_influence(setting).reason
    raise Undecided(f"it is finite for given data, but the least constant was not found: {finite}")


def _shrinking(setting: Setting, names: tuple[str, ...]) -> str | None:
    """Shrinking these arrays keeps a difference of values, over an ever shorter distance."""
    if not ignores_scale(setting, names) or gap_in_domain(setting, None):
        return None
    if convex(setting, None, 1).value:  # Any other verdict shows that it is not constant.
        return None
    return f"L is not constant and ignores the scale of {listed(names)}, so it steepens towards 0"
