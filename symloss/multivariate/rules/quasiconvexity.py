"""Proving that every sublevel set of a loss is convex."""

from __future__ import annotations

from functools import partial

from symloss.multivariate.proof_context import ProofContext
from symloss.multivariate.rules.curvature import Goal, Proof, curved
from symloss.multivariate.rules.intervals import has_sign
from symloss.multivariate.rules.ranges import range_of, reaches_end, with_data
from symloss.multivariate.rules.steps import Moving, depends_on, is_affine, steps
from symloss.pieces import Curve
from symloss.properties import slopes
from symloss.terms.interval import Interval


def level_sets_are_convex(context: ProofContext) -> Proof | None:
    """For a quasiconvex function of an affine term, or a rising function of a convex one."""

    def never_falls(span: Interval, curve: Curve) -> bool:
        rises = all(move.stretch.sign in (0, 1) for move in slopes.rises_and_falls(curve))
        return rises and reaches_end(curve, span, -1)

    def is_valley(_: Interval, curve: Curve) -> bool:
        return slopes.quasiconvex(curve).value is True

    goal = Goal(context.moving())
    for step in (
        s for found in steps(context.term, goal.moving) for s in (found, found.mirrored())
    ):
        if (proof := curved(context, step.inner, goal)) is not None:
            flat = is_affine(step.inner, goal.moving)
            test, claim = (is_valley, "is quasiconvex") if flat else (never_falls, "never falls")
            span = range_of(context, step.inner)
            if all(with_data(context, step.outer, span, partial(test, span))):
                return f"{step} {claim}, and t is {'affine' if flat else 'convex'}", *proof
    return _as_ratio(context, goal.moving)


def _as_ratio(context: ProofContext, moving: Moving) -> Proof | None:
    parts = [part for part in context.term.summands() if depends_on(part, moving)]
    below = [a.term for p in parts for a, e in p.powers if e == -1 and depends_on(a.term, moving)]
    if len(parts) != 1 or len(below) != 1 or not is_affine(parts[0] * below[0], moving):
        return None
    positive = has_sign(context, range_of(context, below[0]), 1)
    return (
        ("L is an affine term over a positive affine one",)
        if positive and is_affine(below[0], moving)
        else None
    )
