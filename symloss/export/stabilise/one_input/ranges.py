"""Ranges of usual inputs, with ends that mean the same in float32 as in float64."""

import math

from symloss.export.expr import Expr
from symloss.export.program import Range

_LEAST, _MOST = 1e-37, 1e38


def within(key: Expr, lowest: float, highest: float) -> Range:
    """A range, narrowed to ends that float32 can tell from zero and from infinity."""

    def upper(end: float) -> float:
        if 0 < abs(end) < _LEAST:
            return 0.0 if end > 0 else -_LEAST
        return min(end, _MOST) if math.isfinite(end) else end

    return Range(key, -upper(-lowest), upper(highest))


def up_to(key: Expr, end: Expr, side: int, closed: bool) -> Range:
    """The range that has an end on one side, where 1 is the upper."""
    key, edge = (key - end, 0.0) if end.number is None else (key, end.number)
    if not closed and math.isinf(edge):
        edge = side * _MOST
    elif not closed:
        edge = float(f"{edge - side * 2e-6 * abs(edge):.7g}") or -side * _LEAST
    return within(key, -math.inf, edge) if side > 0 else within(key, edge, math.inf)
