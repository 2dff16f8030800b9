"""How many continuous derivatives a term has at least, and where it may lose them."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from math import inf
from typing import NamedTuple

from symloss.algebra.budget import Undecided
from symloss.algebra.terms import HALF, ONE, OO, ZERO, Atom, Exponent, Term
from symloss.formula.tree import RELATIONS
from symloss.multivariate.building import replaced
from symloss.multivariate.indexed import CONDITIONS
from symloss.multivariate.lines import T
from symloss.multivariate.notation import short_text
from symloss.multivariate.problem import Range
from symloss.multivariate.rules.intervals import has_sign
from symloss.multivariate.rules.ranges import range_of, with_data
from symloss.multivariate.rules.steps import Moving, Step, clusters, moves, power_sum, steps
from symloss.multivariate.setting import Setting, remembered
from symloss.pieces import Curve
from symloss.properties.smoothness import smoothness
from symloss.prove.region import Split


class Regularity(NamedTuple):
    order: float = inf  # It is C^order wherever it has a value; -1 says nothing.
    breaks: tuple[str, ...] = ()  # Where it may be less than analytic.
    holes: tuple[str, ...] = ()  # Where it may have no value.


def _worst(parts: Iterable[Regularity]) -> Regularity:
    orders, breaks, holes = zip(Regularity(), *parts, strict=True)
    return Regularity(min(orders), *(tuple(dict.fromkeys(sum(p, ()))) for p in (breaks, holes)))


@remembered
def regularity(setting: Setting, term: Term, moving: Moving) -> Regularity:
    """No worse than the worst factor. A function of one number may be better, as max(0, t)^2 is."""
    if len(term.terms) > 1:
        found = _worst(regularity(setting, part, moving) for part in clusters(term, moving))
    else:
        powers = ((a, e) for m, _ in term.terms for a, e in m if moves(a.term, moving))
        found = _worst(_of_power(setting, atom, exponent, moving) for atom, exponent in powers)
    for step in steps(term, moving) if found.order < inf else ():
        try:
            order = _of_step(setting, step, moving)
        except Split:
            raise
        except Undecided:
            continue
        found = found._replace(order=max(order, found.order))
    return found._replace(breaks=()) if found.order == inf else found


def _of_power(setting: Setting, atom: Atom, exponent: Exponent, moving: Moving) -> Regularity:
    parts = [regularity(setting, arg, moving) for arg in atom.args if atom.head != "entry"]
    if exponent < 0 and atom.head != "exp":
        parts.append(_unless_clear(setting, atom.term, Regularity(holes=(_at(atom.term),))))
    elif exponent.denominator > 1 and atom.head != "exp":
        parts.append(_unless_clear(setting, atom.term, Regularity(0, (_at(atom.term),))))
    return _worst([*parts, _of_function(setting, atom, moving)])


def _of_function(setting: Setting, atom: Atom, moving: Moving) -> Regularity:
    head, args = atom.head, atom.args
    if head in ("amax", "amin"):
        return Regularity(0, (f"two operands of {short_text(atom.term, head[1:])} tie",))
    if head == "log":
        return _unless_clear(setting, atom.arg, Regularity(holes=(_at(atom.arg),)))
    if head == "pow":
        zero, is_pole = (_at(atom.arg),), True
        with suppress(Undecided):
            is_pole = setting.region.order(range_of(setting.rough, args[1]).lo, ZERO) not in (0, 1)
        return _unless_clear(setting, atom.arg, Regularity(-1, zero, zero * is_pole))
    if head in ("asin", "acos"):
        edge = Regularity(0, (_at(atom.arg**2, ONE),))
        return _worst(_unless_clear(setting, 1 + side * atom.arg, edge) for side in (-1, 1))
    if head in ("abs", "sign"):
        args = (atom.arg, ZERO)
    elif head not in ("max", "min", *RELATIONS):
        return Regularity()
    order = -1 if head in ("sign", *CONDITIONS) else 0
    pairs = ((a, b) for k, a in enumerate(args) for b in args[k + 1 :] if moves(a - b, moving))
    return _worst(_unless_clear(setting, a - b, Regularity(order, (_at(a, b),))) for a, b in pairs)


@remembered
def check_powers(setting: Setting) -> None:
    """The rules take u^q to need u >= 0, which overlooks each whole q."""
    for atom in setting.term.all_atoms():
        if atom.head == "pow" and not has_sign(setting, range_of(setting.rough, atom.arg), 1):
            base = short_text(atom.arg, "a base")
            raise Undecided(f"{base} may be negative, under an exponent that may not be whole")


def _at(term: Term, value: Term = ZERO) -> str:
    if value is ZERO and term.atom and term.atom.head == "sum" and power_sum(term):
        term = term**HALF  # It reads as a norm.
    sides = [short_text(side, "") for side in (term, value)]
    return " = ".join(sides) if all(sides) else "a longer part is 0"


def _unless_clear(setting: Setting, switch: Term, fault: Regularity) -> Regularity:
    """The fault, unless the switch is never 0."""
    with suppress(Undecided):
        span = range_of(setting.rough, switch)
        if any(has_sign(setting, span, sign, strictly=True) for sign in (1, -1)):
            return Regularity()
    return fault


def _of_step(setting: Setting, step: Step, moving: Moving) -> float:
    def order(curve: Curve) -> float:
        found = smoothness(curve).value
        if found is not OO and not isinstance(found, int):
            raise Undecided("the order of smoothness moves with a parameter")
        ends = (curve.joints[0], curve.joints[-1])
        if any(end.value and end.limits()[0] is not end.value for end in ends):
            return -1
        reach = found if isinstance(found, int) else inf
        return min(reach, 0) if any(end.value for end in ends) else reach

    span, inner = range_of(setting.rough, step.inner), regularity(setting, step.inner, moving).order
    squares = power_sum(step.inner, moving)
    if (
        squares
        and squares[0].rational == 2
        and are_weights(setting, [c for c, _ in squares[1]], moving)
    ):
        # A function of a length is as smooth as its even extension.
        radial = replaced(step.outer, {T: T.term**2}.get)
        inside = _worst(regularity(setting, a, moving) for _, a in squares[1]).order
        return min(inside, *with_data(setting, radial, Range(), order))
    found = min(with_data(setting, step.outer, span, order))
    if span.lo_closed or span.hi_closed:  # An end may be reached inside the domain: look past it.
        with suppress(Undecided):
            found = max(found, min(with_data(setting, step.outer, Range(), order)))
    return min(inner, found)


def are_weights(setting: Setting, weights: list[Term], moving: Moving) -> bool:
    """Whether they stay as they are, and are never negative."""
    spans = (range_of(setting, weight) for weight in weights)
    return not any(moves(w, moving) for w in weights) and all(
        has_sign(setting, s, 1) for s in spans
    )
