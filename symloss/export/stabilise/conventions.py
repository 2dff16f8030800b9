"""What results are at kinks, outside the domain, and for NaN."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial, reduce

import numpy as np

from symloss.algebra.budget import optional
from symloss.algebra.factoring import factor, linear_in
from symloss.algebra.terms import ONE, ZERO, Term
from symloss.export.expr import NAN, Expr, call, named, ordered, where
from symloss.export.functions import PRIMITIVES
from symloss.export.program import Range, Result
from symloss.export.stabilise.atoms import choice, replaced
from symloss.export.stabilise.floats import DOUBLE, Array
from symloss.export.stabilise.inputs import Inputs
from symloss.export.stabilise.lowering import Lowering
from symloss.export.stabilise.normal_forms import normal
from symloss.export.stabilise.rewrites import on_side
from symloss.export.stabilise.sample import floats_at


def _vanishes_on(term: Term, switch: Term, lower: Lowering) -> bool:
    """Whether a term is seen to be 0 wherever the switch is."""
    for atom in switch.atoms():
        with optional():
            slope, rest = linear_in(switch, atom) or (ZERO, ZERO)
            there = normal(replaced(term, {atom: -rest / slope}), lower.signs)
            if not factor(there).coefficient:
                return True
    return False


def at_kinks(result: Result, slope: Term, lower: Lowering) -> Result:
    """A first derivative that is, at a kink, the subgradient of least magnitude."""
    atoms = slope.all_atoms()
    kinks = [a for a in atoms if a.head == "side" or (a.head == "choice" and a.name != "==")]
    below, above, signs = {}, {}, {}
    for u in dict.fromkeys(atom.arg for atom in kinks):
        left, right = on_side(slope, u, -1), on_side(slope, u, 1)
        strict, weak = lower.compared(">", u), lower.compared(">=", u)
        if left is -right and (side := where(strict, 1, -1)) in ordered([result.general]):
            signs[side] = call("sign", lower(u))
        elif not _vanishes_on(right - left, u, lower):
            below[weak], above[strict] = strict, weak

    def least(expr: Expr) -> Expr:
        a, b = expr.substitute(below), expr.substitute(above)
        if a is b:
            return a
        return call("maximum", call("minimum", a, b), call("minimum", call("maximum", a, b), 0))

    return result.substitute(signs).map(least)


def margins(term: Term) -> Iterator[Term]:
    """What must not be negative for a term to be real."""
    for atom, exponent in dict.fromkeys(power for powers, _ in term.terms for power in powers):
        if exponent % 1:
            yield atom.term
        if atom.head == "choice":
            u, then, otherwise = atom.args
            yield from (choice(atom.name, u, each, ONE) for each in margins(then))
            yield from (choice(atom.name, u, ONE, each) for each in margins(otherwise))
        if atom.args:
            yield from margins(atom.arg)
        if atom.head in PRIMITIVES:
            lo, hi = PRIMITIVES[atom.head].domain
            if math.isfinite(lo):
                yield atom.arg - int(lo)
            if math.isfinite(hi):
                yield int(hi) - atom.arg


def domain_ranges(inputs: Inputs, constraints: Sequence[Expr]) -> list[Range]:
    bounded = (x for x in inputs if math.isfinite(x.lowest) or math.isfinite(x.highest))
    ranges = [Range(named(x.symbol.name), x.lowest, x.highest) for x in bounded]
    return ranges + [Range(constraint, 0, math.inf) for constraint in constraints]


def losing_nan(exprs: Sequence[Expr], inputs: Inputs, points: Array) -> list[Range]:
    """A range for each input whose NaN may not reach one of the expressions."""
    found = []
    for k, x in enumerate(inputs):
        spoilt = points.copy()
        spoilt[k] = np.nan
        floats = floats_at(inputs, spoilt, DOUBLE)
        if not all(np.isnan(floats.value(expr)).all() for expr in exprs):
            found.append(Range(named(x.symbol.name), -math.inf, math.inf))
    return found


def holds(ranges: Sequence[Range]) -> Expr | None:
    tests = []
    for key, lowest, highest in ranges:
        if math.isfinite(lowest) or math.isinf(highest):
            tests.append(call(">=", key, lowest))
        if math.isfinite(highest):
            tests.append(call("<=", key, highest))
    return reduce(partial(call, "and"), tests) if tests else None


def confined(result: Result, ranges: Sequence[Range]) -> Result:
    """The result within some ranges, and NaN outside them."""
    if (test := holds(ranges)) is None:
        return result
    general, short = (expr and where(test, expr, NAN) for expr in (result.general, result.short))
    assert general is not None
    return Result(general, result.usual, (*result.ranges, *ranges), short)
