"""A loss of one number at its joints and at the ends of its domain, where the prover has limits."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from symloss.export.expr import Expr, call, where
from symloss.export.program import Range, Result
from symloss.export.stabilise.floats import DOUBLE, SINGLE, Floats
from symloss.model import Loss
from symloss.parse.stop_gradient import has_stop_gradient
from symloss.pieces import Curve, Joint, family
from symloss.pieces.floats import to_float
from symloss.terms.budget import allowance, optional

_BUDGET = 300_000
_TOLERANCE = 16  # Units in the last place.
_LEAST, _MOST = 1e-37, 1e38  # Float32 tells these from zero and from infinity.


def joints_of(loss: Loss) -> list[Joint]:
    """In order, the ends included. There are none unless the loss has finitely many pieces."""
    if loss.is_multivariate or loss.free_parameters or has_stop_gradient(loss):
        return []
    ((_, curve),) = family(loss).cells
    return curve.joints if isinstance(curve, Curve) and not curve.period else []


def _wanted(joint: Joint, order: int) -> float | None:
    """The slope of least magnitude, or else the greater finite limit. None if there is no limit."""
    if joint.value and not order:
        return to_float(joint.value)
    limits = []
    for piece, side in joint.sides():
        with optional(), allowance(_BUDGET):
            if limit := piece.limit(side, order):
                limits.append(to_float(limit))
    if not limits:
        return None
    if order == 1:
        return sorted([limits[0], 0.0, limits[-1]])[1]
    return max(limits, key=lambda limit: (math.isfinite(limit), limit))


def gives(expr: Expr, point: Mapping[Expr, float], wanted: float) -> bool:
    """Whether it has that value there, in both float types."""
    for format in (DOUBLE, SINGLE):
        floats = Floats({x: [at] for x, at in point.items()}, format)
        with np.errstate(over="ignore"):
            rounded = format.dtype(wanted)
        if not np.isclose(floats.value(expr)[0], rounded, _TOLERANCE * format.eps, 0):
            return False
    return True


def short_of(x: Expr, end: float, side: int) -> Range:
    """The range that leaves out an end of the domain, where 1 is the upper."""
    edge = side * _MOST if math.isinf(end) else end - side * max(2e-6 * abs(end), _LEAST)
    return Range(x, -math.inf, edge) if side > 0 else Range(x, edge, math.inf)


def at_joints(result: Result, order: int, x: Expr, joints: Sequence[Joint]) -> Result:
    """The result, put right at each joint where it is not."""
    for joint in joints:
        if (wanted := _wanted(joint, order)) is not None:
            result = _at_joint(result, x, joint, wanted)
    return result


def _at_joint(result: Result, x: Expr, joint: Joint, wanted: float) -> Result:
    at = to_float(joint.at)

    def patched(expr: Expr) -> Expr:
        return expr if gives(expr, {x: at}, wanted) else where(call("==", x, at), wanted, expr)

    usual, ranges = patched(result.usual), result.ranges
    if usual is not result.usual and not (joint.left and joint.right):
        usual, ranges = result.usual, (*ranges, short_of(x, at, 1 if joint.left else -1))
    return Result(patched(result.general), usual, ranges)
