"""What results are at kinks, outside the domain, and for NaN."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce

import numpy as np

from symloss.algebra.budget import optional
from symloss.algebra.factoring import factor, linear_in
from symloss.algebra.terms import ONE, ZERO, Atom, Term
from symloss.export.expr import NAN, Expr, call, named, where
from symloss.export.functions import PRIMITIVES
from symloss.export.functions.primitive import REALS
from symloss.export.program import Range, Result
from symloss.export.stabilise.atoms import choice, replaced
from symloss.export.stabilise.floats import DOUBLE, Array
from symloss.export.stabilise.inputs import Inputs
from symloss.export.stabilise.lowering import Lowering
from symloss.export.stabilise.normal_forms import normal
from symloss.export.stabilise.reference import is_negative_somewhere
from symloss.export.stabilise.rewrites import on_side
from symloss.export.stabilise.sample import floats_at

Blend = Callable[[Expr, Expr], Expr]

_TRIALS = 200


def _vanishes_on(term: Term, switch: Term, lower: Lowering) -> bool:
    """Whether a term is seen to be 0 wherever the switch is."""
    for atom in switch.atoms():
        with optional():
            slope, rest = linear_in(switch, atom) or (ZERO, ZERO)
            there = normal(replaced(term, {atom: -rest / slope}), lower.signs)
            if not factor(there).coefficient:
                return True
    return False


def _is_kink(atom: Atom) -> bool:
    return atom.head == "side" or (atom.head == "choice" and atom.name != "==")


def least_magnitude(a: Expr, b: Expr) -> Expr:
    """The number between two slopes that is nearest to 0."""
    return call("maximum", call("minimum", a, b), call("minimum", call("maximum", a, b), 0))


def mean(a: Expr, b: Expr) -> Expr:
    return 0.5 * a + 0.5 * b


def between_slopes(value: Term, variables: set[Atom]) -> Blend:
    """Across a kink in two variables, the least slope in each would not be a subgradient."""
    switches = (atom.arg for atom in value.all_atoms() if atom.head == "abs" or _is_kink(atom))
    return mean if any(len(u.symbols & variables) > 1 for u in switches) else least_magnitude


def at_kinks(
    result: Result, slopes: Sequence[Term], lower: Lowering, blend: Blend | None
) -> Result:
    """A first derivative that is, at a kink, a blend of the slopes on the two sides.

    `slopes` are the forms that it may have come from. Without a `blend`, only the kinks that cost
    nothing are mended.
    """
    kinks = {
        atom: slope for slope in reversed(slopes) for atom in slope.all_atoms() if _is_kink(atom)
    }
    below, above, signs = {}, {}, {}
    for u, slope in {atom.arg: slope for atom, slope in kinks.items()}.items():
        left, right = ZERO, ONE  # A jump, unless the sides show otherwise.
        with optional():
            left, right = on_side(slope, u, -1), on_side(slope, u, 1)
        strict, weak = lower.compared(">", u), lower.compared(">=", u)
        is_smooth = _vanishes_on(right - left, u, lower)
        if (is_smooth or left is -right) and all(a.head == "side" for a in kinks if a.arg is u):
            signs[where(strict, 1, -1)] = call("sign", lower(u))
        elif blend and not is_smooth:
            below[weak], above[strict] = strict, weak
        elif is_smooth:  # Either side will do, if all take the same.
            signs[weak] = strict

    def blended(expr: Expr) -> Expr:
        a, b = expr.substitute(below), expr.substitute(above)
        return a if a is b or not blend else blend(a, b)

    return result.substitute(signs).map(blended)


def _margins(term: Term) -> Iterator[Term]:
    """What must not be negative for a term to be real."""
    for atom, exponent in dict.fromkeys(power for powers, _ in term.terms for power in powers):
        if exponent % 1:
            yield atom.term
        if atom.head == "choice":
            u, then, otherwise = atom.args
            yield from (choice(atom.name, u, each, ONE) for each in _margins(then))
            yield from (choice(atom.name, u, ONE, each) for each in _margins(otherwise))
        if atom.args:
            yield from _margins(atom.arg)
        if atom.head in PRIMITIVES:
            lo, hi = PRIMITIVES[atom.head].domain
            if math.isfinite(lo):
                yield atom.arg - int(lo)
            if math.isfinite(hi):
                yield int(hi) - atom.arg


def _holds(ranges: Sequence[Range]) -> Expr | None:
    tests = []
    for key, lowest, highest in ranges:
        if math.isfinite(lowest) or math.isinf(highest):
            tests.append(call(">=", key, lowest))
        if math.isfinite(highest):
            tests.append(call("<=", key, highest))
    return reduce(partial(call, "and"), tests) if tests else None


class Domain:
    """The stated ranges, and the formula's own conditions that some input is seen to break."""

    def __init__(self, value: Term, inputs: Inputs) -> None:
        points = inputs.draw(_TRIALS, np.random.default_rng(1))
        unproved = (m for m in dict.fromkeys(_margins(value)) if inputs.signs.sign(m) <= 0)
        broken = [margin for margin in unproved if is_negative_somewhere(margin, inputs, points)]
        margins = map(Lowering(inputs.signs), [*inputs.constraints, *broken])
        self._inputs = inputs
        self._ranges = [
            Range(named(x.symbol.name), *x.interval) for x in inputs if x.interval != REALS
        ]
        self._ranges += [Range(margin, 0, math.inf) for margin in margins]

    def inside(self, points: Array) -> Array:
        if (test := _holds(self._ranges)) is None:
            return points
        return points[:, floats_at(self._inputs, points, DOUBLE).value(test)]

    def confined(self, result: Result, points: Array) -> Result:
        """The result inside the domain, and NaN outside it and for NaN, as tried at some points."""
        ranges = list(self._ranges)
        for k, x in enumerate(self._inputs):
            spoilt = points.copy()
            spoilt[k] = np.nan
            floats = floats_at(self._inputs, spoilt, DOUBLE)
            forms = (result.general, result.usual)
            if x.interval == REALS and not all(np.isnan(floats.value(e)).all() for e in forms):
                ranges.append(Range(named(x.symbol.name), *REALS))
        if (test := _holds(ranges)) is None:
            return result
        return Result(where(test, result.general, NAN), result.usual, (*result.ranges, *ranges))
