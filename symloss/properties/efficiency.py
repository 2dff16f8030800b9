"""The efficiency of an M-estimator under Gaussian noise. This alone is computed, not proved."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

from flint import arb

from symloss import pieces
from symloss.algebra.balls import precision, taylor
from symloss.errors import LossError
from symloss.formula.expression import Expression
from symloss.formula.tree import Node, number
from symloss.model import Loss
from symloss.pieces import Curve, Piece
from symloss.pieces.floats import to_float
from symloss.properties.finding import Finding, break_at
from symloss.properties.symmetry import symmetric
from symloss.terms import ZERO
from symloss.terms.budget import Undecided, allowance
from symloss.verdict import Verdict

_REACH = 38.0  # The Gaussian density underflows beyond this many standard deviations.
_DIGITS = 6
_BUDGET = 6_000_000


def gaussian_efficiency(curve: Curve) -> Finding:
    """(E[x L'])^2 / E[L'^2] for standard normal x: the mean's variance over the estimator's."""
    if obstacle := _obstacle(curve):
        return Finding("none", obstacle)
    return Finding(_rounded(_checked(curve, 1)), "computed numerically, for unit variance")


def efficient_scale(curve: Curve, wanted: float = 0.95) -> Finding:
    """The k for which L(r/k) has the wanted Gaussian efficiency."""
    if obstacle := _obstacle(curve):
        return Finding("none", obstacle)
    from mpmath import fp

    def gap(log_scale: float) -> float:
        return efficiency(curve, math.exp(log_scale)) - wanted

    start = gap(0)
    steps = (side * step for step in (0.5, 1, 2, 4, 8, 16, 24) for side in (1, -1))
    other = next((step for step in steps if gap(step) * start <= 0), None)
    if other is None:
        return Finding("none", f"no scale tried reaches {wanted:g}; computed numerically")
    scale = math.exp(fp.findroot(gap, (0, other), solver="illinois", tol=1e-10, verify=False))
    if not math.isclose(_checked(curve, scale), wanted, rel_tol=1e-6):
        raise Undecided("the efficiency jumps past that value")
    reason = (
        f"L({curve.x.name}/{scale:.{_DIGITS}g}) has efficiency {wanted:g}; computed numerically"
    )
    return Finding(_rounded(scale), reason)


def _rounded(value: float) -> Node:
    return Node("decimal", value=f"{value:.{_DIGITS}g}")


def scale_parameter(loss: Loss, wanted: float = 0.95) -> Verdict | None:
    """The value that gives the wanted efficiency, if the one free parameter acts as a scale."""

    def at(value: str) -> Curve:
        given = number(Fraction(value))
        filled = (replace(p, value=p.value or given) for p in loss.parameters)
        return pieces.curve(replace(loss, parameters=tuple(filled)))

    if len(loss.free_parameters) == 1:
        with suppress(LossError, Undecided), allowance(_BUDGET):
            found = efficient_scale(at("1"), wanted).value
            if not isinstance(found, Node):
                return None
            scale = Expression(found)
            if math.isclose(efficiency(at(scale), 1), wanted, rel_tol=1e-5):
                setting = f"{loss.free_parameters[0]} = {scale}"
                return Verdict(
                    scale, f"{setting} gives efficiency {wanted:g}; computed numerically"
                )
    return None


def efficiency(curve: Curve, scale: float, nodes: int = 12) -> float:
    """That of L(x/scale), by Gauss-Legendre rules. Both integrands are even."""
    gain, noise, tail = arb(0), arb(0), arb(0)
    with precision(128):
        rule = [arb.legendre_p_root(nodes, k, weight=True) for k in range(nodes)]
        for piece in curve.beyond(ZERO).pieces:
            for a, b in _panels(piece, scale):
                before = noise
                for node, weight in rule:
                    x = ((node + 1) * (b - a) / 2 + a).mid()
                    slope = taylor(piece.term(1), curve.x, x / scale, 1)[0]
                    mass = weight * (b - a) * (-x * x / 2).exp() / (2 * arb.pi()).sqrt()
                    gain, noise = gain + mass * x * slope, noise + mass * slope * slope
                tail = noise - before if b == _REACH else tail
        if not tail < noise / 10**9:
            raise Undecided("the integrals lie too far out to compute")
        return float(gain * gain / noise)


def _panels(piece: Piece, scale: float) -> Iterator[tuple[float, float]]:
    lo, hi = (min(to_float(end) * scale, _REACH) for end in (piece.span.lo, piece.span.hi))
    octaves = (2.0**k for k in range(math.floor(math.log2(min(scale, 1))) - 12, 1))
    marks = [mark for mark in (*octaves, *range(2, 10), 12, 16, 24) if lo < mark < hi]
    return pairwise([lo, *marks, hi] if lo < hi else [])


def _checked(curve: Curve, scale: float) -> float:
    value = efficiency(curve, scale, nodes=20)
    if not math.isclose(value, efficiency(curve, scale), rel_tol=1e-6):
        raise Undecided("two quadrature rules disagree")
    return value


def _obstacle(curve: Curve) -> str | None:
    if curve.region.bounds:
        raise Undecided("it is computed numerically, so the parameters need values")
    if not curve.domain.hi.is_infinite or not symmetric(curve).value:
        return "L is not symmetric on the whole line, so it does not estimate the mean"
    if all(piece.chart(1)[0].sign == 0 for piece in curve.pieces):
        return "L has no slope"
    joints = curve.joints[1:-1]
    jump = next(filter(None, (break_at(curve, joint, 0) for joint in joints)), None)
    if not jump and any(piece.escapes(side, 1) for j in joints for piece, side in j.sides()):
        raise Undecided("L has an infinite slope, which the quadrature cannot follow")
    return jump
