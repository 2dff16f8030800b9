"""Exact constants as floats, for drawing and for numerical work."""

import math

from symloss.algebra.balls import enclose, precision
from symloss.algebra.terms import OO, Term


def to_float(constant: Term) -> float:
    """The nearest float. What 4096 bits cannot tell from zero is zero."""
    if constant.is_infinite:
        return math.inf if constant is OO else -math.inf
    for bits in (96, 512, 4096):
        with precision(bits):
            if (ball := enclose(constant)).rel_accuracy_bits() > 60:
                return float(ball)
    return 0.0 if ball.is_finite() else math.nan
