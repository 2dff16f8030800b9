"""The Lipschitz constant, in the Euclidean norm of all the variables."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import islice

from symloss.algebra.factoring import linear_in
from symloss.multivariate.lines import T
from symloss.multivariate.notation import text
from symloss.multivariate.proof_context import ProofContext, once_per_context, undefined_as_unknown
from symloss.multivariate.properties.convexity import convex
from symloss.multivariate.properties.domain import gap_in_domain
from symloss.multivariate.properties.search import everywhere, lines
from symloss.multivariate.properties.slope_witnesses import (
    as_steep_as,
    speed,
    steepening,
    steeper_with_size,
    unbounded_difference,
)
from symloss.multivariate.properties.symmetry import ignores_scale
from symloss.multivariate.rules.ranges import range_of
from symloss.multivariate.rules.slopes import is_lipschitz_on_compacts, slope_bound, steepest
from symloss.multivariate.rules.steps import Step, in_margin, steps
from symloss.properties import bounds
from symloss.properties.finding import Finding, listed
from symloss.prove.region import first_found
from symloss.terms import OO, ZERO, Term
from symloss.terms.budget import Undecided, unless_stuck
from symloss.terms.interval import Interval

_FIRST_LINES = 6


def lipschitz(context: ProofContext) -> Finding:
    """The least constant that serves all data. The rules give a bound, which must be reached."""
    for step in filter(None, map(in_margin, steps(context.term, context.moving()))):
        with unless_stuck():
            if exact := _through(context, step):
                return exact
    if (bound := slope_bound(context.without_cases)) is OO:
        return _without_bound(context)
    if bound is ZERO:
        return Finding(bound, "L is constant")

    def reached() -> Finding | None:
        where = as_steep_as(context, bound)
        reason = f"no slope is greater, {everywhere(context)}, and {where}"
        return Finding(bound, reason) if where else None

    def grows_with_size() -> Finding | None:
        reason = steeper_with_size(context)
        return Finding(OO, f"it is at most {text(bound)}, but {reason}") if reason else None

    if found := first_found([reached, grows_with_size]):
        return found
    raise Undecided(f"it is at most {text(bound)} {everywhere(context)}, but may be less")


@once_per_context
def bounded_influence(context: ProofContext) -> Finding:
    """For each size and each value of the data, the Lipschitz constant is finite."""
    moving, scope = context.moving(), everywhere(context)
    if (bound := slope_bound(context.without_cases)) is not OO:
        return Finding(True, f"no slope is above {text(bound)}, {scope}")
    if is_lipschitz_on_compacts(context, context.term, moving):
        return Finding(True, f"the domain is bounded, and L is smooth even at its edge, {scope}")
    if steepest(held := context.with_bounded_data, held.term, moving) is not OO:
        return Finding(True, f"the slope has a bound that depends on the data, {scope}")
    for step in steps(context.term, moving):
        with unless_stuck():
            if _is_chain_of_bounded_slopes(context, in_margin(step) or step):
                return Finding(True, f"L is {step}, and both have bounded slopes, {scope}")
    names = context.problem.variables
    searches = partial(_shrinking, context, names), partial(steepening, context)
    if reason := first_found([*searches, partial(unbounded_difference, context, names)]):
        return Finding(False, reason)
    raise Undecided("no rule bounds the slope, and no line was found on which it has no bound")


def _is_chain_of_bounded_slopes(context: ProofContext, step: Step) -> bool:
    """Whether g and u in L = g(u) are both Lipschitz, even if g's constant is not known."""
    if (
        context.varying(step.outer) != [T]
        or steepest(context.without_cases, step.inner, context.moving()) is OO
    ):
        return False
    found = context.ask(
        step.outer, range_of(context.without_cases, step.inner), bounds.bounded_influence
    )
    return bool(found) and all(each.value for each in found)


def _through(context: ProofContext, step: Step) -> Finding | None:
    """For g(u), where u has its greatest slope all along some line, the constants multiply."""
    slope = steepest(context.without_cases, step.inner, context.moving())
    if slope is OO or context.varying(step.outer) != [T] or slope.symbols & context.sizes.keys():
        return None
    for line in islice(lines(context), _FIRST_LINES):
        with undefined_as_unknown():
            rate = line.span == Interval() and linear_in(line.along(step.inner), T)
        if rate and context.are_equal(rate[0] ** 2, (slope * speed(line)) ** 2):
            values = {
                found.value for found in context.ask(step.outer, Interval(), bounds.lipschitz)
            }
            if isinstance(own := values.pop(), Term) and own is not OO and not values:
                inner = f"{text(step.inner)}, whose slope is at most {text(slope)}"
                where = f"{everywhere(context)}, and is that all along the line {line}"
                return Finding(own * slope, f"L is a function of {inner} {where}")
    return None


def _without_bound(context: ProofContext) -> Finding:
    """Where no rule gives one, the slope may grow with the variables or with the data."""
    everything = tuple(context.problem.shapes)

    def with_variables() -> str | None:
        return None if (found := bounded_influence(context)).value else found.reason

    searches: list[Callable[[], str | None]] = [
        partial(_shrinking, context, everything),
        with_variables,
    ]
    if context.problem.data:
        searches.append(partial(unbounded_difference, context, context.problem.data))
    searches.append(partial(steeper_with_size, context))
    if reason := first_found(searches):
        return Finding(OO, reason)
    finite = bounded_influence(context).reason
    raise Undecided(f"it is finite for given data, but the least constant was not found: {finite}")


def _shrinking(context: ProofContext, names: tuple[str, ...]) -> str | None:
    """Shrinking these arrays keeps a difference of values, over an ever shorter distance."""
    if not ignores_scale(context, names) or gap_in_domain(context, None):
        return None
    if convex(context, None, 1).value:  # Any other verdict shows that it is not constant.
        return None
    return f"L is not constant and ignores the scale of {listed(names)}, so it steepens towards 0"
