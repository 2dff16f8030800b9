"""How many continuous derivatives a term has at least, and where it may lose them."""

from __future__ import annotations

from collections.abc import Iterable
from math import inf
from typing import NamedTuple

from symloss.formula.tree import RELATIONS
from symloss.functions import FUNCTIONS, Function
from symloss.multivariate.building import replaced
from symloss.multivariate.indexed import CONDITIONS
from symloss.multivariate.lines import T
from symloss.multivariate.notation import short_text
from symloss.multivariate.proof_context import ProofContext, once_per_context
from symloss.multivariate.rules.intervals import has_sign
from symloss.multivariate.rules.ranges import range_of, with_data
from symloss.multivariate.rules.steps import Moving, Step, clusters, depends_on, power_sum, steps
from symloss.pieces import Curve
from symloss.properties.smoothness import smoothness
from symloss.prove.region import Split
from symloss.terms import HALF, OO, ZERO, Atom, Exponent, Term
from symloss.terms.budget import Undecided, optional
from symloss.terms.interval import Interval


class Regularity(NamedTuple):
    order: float = inf  # It is C^order wherever it has a value; -1 says nothing.
    breaks: tuple[str, ...] = ()  # Where it may be less than analytic.
    holes: tuple[str, ...] = ()  # Where it may have no value.


def _worst(parts: Iterable[Regularity]) -> Regularity:
    orders, breaks, holes = zip(Regularity(), *parts, strict=True)
    return Regularity(min(orders), *(tuple(dict.fromkeys(sum(p, ()))) for p in (breaks, holes)))


@once_per_context
def regularity(context: ProofContext, term: Term, moving: Moving) -> Regularity:
    """No worse than the worst factor. A function of one number may be better, as max(0, t)^2 is."""
    if len(term.terms) > 1:
        found = _worst(regularity(context, part, moving) for part in clusters(term, moving))
    else:
        powers = ((a, e) for m, _ in term.terms for a, e in m if depends_on(a.term, moving))
        found = _worst(_of_power(context, atom, exponent, moving) for atom, exponent in powers)
    if found.order == inf:
        return found._replace(breaks=())
    for step in steps(term, moving):
        try:
            order = _of_step(context, step, moving)
        except Split:
            raise
        except Undecided:
            continue
        found = found._replace(order=max(order, found.order))
    return found._replace(breaks=()) if found.order == inf else found


def _of_power(context: ProofContext, atom: Atom, exponent: Exponent, moving: Moving) -> Regularity:
    parts = [regularity(context, arg, moving) for arg in atom.args if atom.head != "entry"]
    if exponent < 0 and atom.head != "exp":
        parts.append(_unless_nonzero(context, atom.term, Regularity(holes=(_at(atom.term),))))
    elif exponent.denominator > 1 and atom.head != "exp":
        parts.append(_unless_nonzero(context, atom.term, Regularity(0, (_at(atom.term),))))
    return _worst([*parts, _of_function(context, atom, moving)])


def _of_function(context: ProofContext, atom: Atom, moving: Moving) -> Regularity:
    head, args = atom.head, atom.args
    if head in ("amax", "amin"):
        return Regularity(0, (f"two operands of {short_text(atom.term, head[1:])} tie",))
    if function := FUNCTIONS.get(head):
        return _at_ends_of_domain(context, function, atom.arg)
    if head == "pow":
        zero, is_pole = (_at(atom.arg),), True
        with optional():
            is_pole = context.region.order(
                range_of(context.without_cases, args[1]).lo, ZERO
            ) not in (0, 1)
        return _unless_nonzero(context, atom.arg, Regularity(-1, zero, zero if is_pole else ()))
    if head in ("abs", "sign"):
        args = (atom.arg, ZERO)
    elif head not in ("max", "min", *RELATIONS):
        return Regularity()
    order = -1 if head in ("sign", *CONDITIONS) else 0
    pairs = ((a, b) for k, a in enumerate(args) for b in args[k + 1 :] if depends_on(a - b, moving))
    return _worst(
        _unless_nonzero(context, a - b, Regularity(order, (_at(a, b),))) for a, b in pairs
    )


def _at_ends_of_domain(context: ProofContext, function: Function, argument: Term) -> Regularity:
    """A function is analytic inside its domain. At an end it is undefined, or just continuous."""
    faults = []
    for side, end in zip((1, -1), function.domain, strict=True):
        if not end.is_infinite:
            place = (_at(argument, end),)
            fault = Regularity(0, place) if function.includes_ends else Regularity(holes=place)
            faults.append(_unless_nonzero(context, side * (argument - end), fault))
    return _worst(faults)


@once_per_context
def check_powers(context: ProofContext) -> None:
    """The rules take u^q to need u >= 0, which overlooks each whole q."""
    for atom in context.term.all_atoms():
        if atom.head == "pow" and not has_sign(
            context, range_of(context.without_cases, atom.arg), 1
        ):
            base = short_text(atom.arg, "a base")
            raise Undecided(f"{base} may be negative, under an exponent that may not be whole")


def _at(term: Term, value: Term = ZERO) -> str:
    if value is ZERO and term.atom and term.atom.head == "sum" and power_sum(term):
        term = term**HALF  # It reads as a norm.
    sides = [short_text(side, "") for side in (term, value)]
    return " = ".join(sides) if all(sides) else "a longer part is 0"


def _unless_nonzero(context: ProofContext, switch: Term, fault: Regularity) -> Regularity:
    """The `fault` that occurs where `switch` is 0, or none if it never is."""
    with optional():
        span = range_of(context.without_cases, switch)
        if any(has_sign(context, span, sign, strictly=True) for sign in (1, -1)):
            return Regularity()
    return fault


def _of_step(context: ProofContext, step: Step, moving: Moving) -> float:
    def order(curve: Curve) -> float:
        found = smoothness(curve).value
        if found is not OO and not isinstance(found, int):
            raise Undecided("the order of smoothness moves with a parameter")
        ends = (curve.joints[0], curve.joints[-1])
        if any(end.value and end.limits()[0] is not end.value for end in ends):
            return -1
        reach = found if isinstance(found, int) else inf
        return min(reach, 0) if any(end.value for end in ends) else reach

    span, inner = (
        range_of(context.without_cases, step.inner),
        regularity(context, step.inner, moving).order,
    )
    squares = power_sum(step.inner, moving)
    if (
        squares
        and squares[0].rational == 2
        and are_weights(context, [c for c, _ in squares[1]], moving)
    ):
        # A function of a length is as smooth as its even extension.
        radial = replaced(step.outer, {T: T.term**2}.get)
        inside = _worst(regularity(context, a, moving) for _, a in squares[1]).order
        return min(inside, *with_data(context, radial, Interval(), order))
    found = min(with_data(context, step.outer, span, order))
    if span.lo_closed or span.hi_closed:  # An end may be reached inside the domain: look past it.
        with optional():
            found = max(found, min(with_data(context, step.outer, Interval(), order)))
    return min(inner, found)


def are_weights(context: ProofContext, weights: list[Term], moving: Moving) -> bool:
    """Whether the weights are free of the moving variables, and never negative."""
    spans = (range_of(context, weight) for weight in weights)
    return not any(depends_on(w, moving) for w in weights) and all(
        has_sign(context, s, 1) for s in spans
    )
