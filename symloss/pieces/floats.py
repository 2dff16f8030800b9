"""What drawing and numerical work need of a loss: finitely many pieces, and floats."""

import math

from symloss.algebra.balls import Point, enclose, precision
from symloss.model import Loss
from symloss.pieces import Curve, curve, family
from symloss.terms import OO, Term


def finite_curve(loss: Loss) -> Curve:
    """Like `curve`, but of endlessly many pieces it gives three periods around 0."""
    found = None if loss.free_parameters else family(loss).cells[0][1]
    return found if isinstance(found, Curve) else curve(loss)


def to_float(constant: Term, point: Point | None = None) -> float:
    """The nearest float. What 4096 bits cannot tell from zero is zero."""
    if constant.is_infinite:
        return math.inf if constant is OO else -math.inf
    for bits in (96, 512, 4096):
        with precision(bits):
            if (ball := enclose(constant, point)).rel_accuracy_bits() > 60:
                return float(ball)
    return 0.0 if ball.is_finite() else math.nan
