"""Proving that a convex loss is strictly so."""

from __future__ import annotations

from math import prod

from symloss.algebra.calculus import derivative
from symloss.multivariate.indexed import bound, name_of, split
from symloss.multivariate.lines import T
from symloss.multivariate.proof_context import ProofContext
from symloss.multivariate.rules.curvature import Goal, curved, principal_minors, sums_less_totals
from symloss.multivariate.rules.intervals import has_sign
from symloss.multivariate.rules.ranges import as_symbols, range_of
from symloss.multivariate.rules.steps import Moving, depends_on, moving_leaves, steps
from symloss.pieces import Curve
from symloss.properties import convexity
from symloss.prove.chart import chart
from symloss.terms import ONE, ZERO, Atom, Term
from symloss.terms.budget import optional, unless_stuck
from symloss.terms.interval import Interval


def is_strict(context: ProofContext) -> bool:
    """A convex sum is strictly so if each entry of each variable has a strictly convex summand."""
    strict = _strict_entries(context, context.term, context.moving(), frozenset())
    with unless_stuck():
        strict |= _strict_by_total(context)

    def is_covered(name: str) -> bool:
        shape, own = context.problem.shapes[name], [x for x in strict if name_of(x) == name]
        numbered = [x for x in own if all(i.rational is not None for i in x.args[1:])]
        lengths = [size for size in shape if isinstance(size, int)]
        return len(own) > len(numbered) or (
            len(lengths) == len(shape) and len(own) == prod(lengths)
        )

    return all(map(is_covered, context.problem.variables))


def _strict_entries(
    context: ProofContext, term: Term, moving: Moving, summed: frozenset[Term]
) -> set[Atom]:
    """The entries that a convex term is strictly convex in. One with indices stands for all."""

    def is_plain(x: Atom | None) -> bool:
        if x is None or x.head not in ("entry", "symbol"):
            return False
        subscripts = x.args[1:]
        every = len(set(subscripts)) == len(subscripts) and summed.issuperset(subscripts)
        return every or all(i.rational is not None for i in subscripts)

    def is_strictly_convex(curve: Curve) -> bool:
        return convexity.strictly_convex(curve).value is True

    xs = moving_leaves(term, moving)
    with optional():
        for outer, inner in steps(term, moving):
            if is_plain(inner.atom):  # q*log(q/t) is taken to be 0 at q = 0, which is linear.
                function, data = as_symbols(context, outer)
                if all(
                    context.ask(
                        function, range_of(context, inner), is_strictly_convex, data, all_data=True
                    )
                ):
                    return set(xs)
        is_open = all(is_plain(x) and not any(context.ranges[name_of(x)][2:]) for x in xs)
        if is_open and principal_minors(context, term, moving) == {1}:
            return set(xs)
    if len(parts := list(term.summands())) != 1:
        if any(curved(context, part, Goal(moving)) is None for part in parts):
            return set()
        return {x for part in parts for x in _strict_entries(context, part, moving, summed)}
    weight, rest = split(term, lambda atom: depends_on(atom.term, moving))
    span = range_of(context, weight)
    sign = next((s for s in (1, -1) if has_sign(context, span, s, strictly=True)), 0)
    if sign and (atom := rest.atom) and atom.head == "sum" and atom.args[1] is ONE:
        return _strict_entries(context, sign * atom.args[2], moving, summed | {bound(atom).term})
    return (
        _strict_entries(context, sign * rest, moving, summed)
        if sign and sign * rest is not term
        else set()
    )


def _strict_by_total(context: ProofContext) -> set[Atom]:
    """The entries x in a part sum(g(x)) - g(sum(x)) where g'' > 0 and t*g''(t) falls.

    Then sum(1/g''(x)) < 1/g''(sum(x)), so the Hessian of that part is positive definite.
    """

    def qualifies(curve: Curve) -> bool:
        (piece, *others), slope = curve.pieces, derivative(T.term * curve.pieces[0].term(2), T)
        signs = [[s.sign for s in chart(f, piece.span)] for f in (piece.term(2), slope)]
        return not others and signs == [[1], [-1]]

    moving = context.moving()
    for of_total, whole, rest in sums_less_totals(context, context.term, moving):
        if (reduction := whole.atom) and reduction.head == "sum":
            index, mask, body = reduction.args
            is_vector = body.atom and body.atom.head == "entry" and body.atom.args[1:] == (index,)
            entries = set(body.atoms()) if is_vector and mask is ONE else set()
        else:
            scalars = (part.atom for part in whole.summands())
            entries = {x for x in scalars if x and x in moving}
            entries = entries if len(entries) == len(whole.terms) else set()
        is_strict_part = entries and context.ask(-of_total, Interval(ZERO), qualifies) == [True]
        if is_strict_part and curved(context, rest, Goal(moving)) is not None:
            return entries
    return set()
