"""Exact terms as floats, for drawing and for numerical work. Nothing here proves anything."""

import math

from flint import arb

from symloss.algebra.balls import enclose, precision, taylor
from symloss.algebra.terms import OO, Term
from symloss.pieces.curve import Piece

_PRECISIONS = (128, 1024)


def to_float(constant: Term) -> float:
    """The nearest float. What cannot be told from zero is zero."""
    if constant.is_infinite:
        return math.inf if constant is OO else -math.inf
    for bits in _PRECISIONS:
        with precision(bits):
            if (ball := enclose(constant)).rel_accuracy_bits() > 64:
                break
    return _rounded(ball)


def values_at(piece: Piece, x: float) -> tuple[float, float, float]:
    """L, L' and L'' at a point inside a piece, to about ten digits."""
    for bits in _PRECISIONS:
        with precision(bits):
            balls = taylor(piece.formula, piece.span.x, arb(x), 3)
        if all(ball.rel_accuracy_bits() > 32 for ball in balls):
            break
    value, slope, half_curvature = map(_rounded, balls)
    return value, slope, 2 * half_curvature


def _rounded(ball: arb) -> float:
    return 0.0 if ball.is_finite() and 0 in ball else float(ball)
