"""The efficiency of an M-estimator under Gaussian noise. This alone is computed, not proved."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from flint import arb, fmpq

from symloss import pieces
from symloss.algebra.balls import enclose, precision, taylor
from symloss.algebra.budget import Undecided, allowance
from symloss.algebra.terms import ZERO
from symloss.errors import LossError
from symloss.formula.tree import number
from symloss.model import Loss
from symloss.pieces import Curve
from symloss.properties.finding import Finding, break_at
from symloss.properties.symmetry import symmetric
from symloss.verdict import Verdict

_REACH = 38.0  # The Gaussian density underflows beyond this many standard deviations.
_DIGITS = 6
_BUDGET = 6_000_000


def gaussian_efficiency(curve: Curve) -> Finding:
    """(E[x L'])^2 / E[L'^2] for standard normal x: the mean's variance over the estimator's."""
    if obstacle := _obstacle(curve):
        return Finding("none", obstacle)
    return Finding(f"{efficiency(curve, 1):.{_DIGITS}g}", "computed numerically, for unit variance")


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
    reason = (
        f"L({curve.x.name}/{scale:.{_DIGITS}g}) has efficiency {wanted:g}; computed numerically"
    )
    return Finding(f"{scale:.{_DIGITS}g}", reason)


def scale_parameter(loss: Loss, wanted: float = 0.95) -> Verdict | None:
    """The value that gives the wanted efficiency, if the one free parameter acts as a scale."""

    def at(value: str) -> Curve:
        given = number(Fraction(value))
        filled = (replace(p, value=p.value or given) for p in loss.parameters)
        return pieces.curve(replace(loss, parameters=tuple(filled)))

    if len(loss.free_parameters) == 1:
        with suppress(LossError, Undecided), allowance(_BUDGET):
            scale = str(efficient_scale(at("1"), wanted).value)
            if scale != "none" and math.isclose(efficiency(at(scale), 1), wanted, rel_tol=1e-5):
                setting = f"{loss.free_parameters[0]} = {scale}"
                return Verdict(
                    scale, f"{setting} gives efficiency {wanted:g}; computed numerically"
                )
    return None


def efficiency(curve: Curve, scale: float) -> float:
    gain = _expectation(curve, scale, lambda x, slope: x * slope)
    return float(gain**2 / _expectation(curve, scale, lambda _, slope: slope * slope))


def _obstacle(curve: Curve) -> str | None:
    if curve.region.bounds:
        raise Undecided("it is computed numerically, so the parameters need values")
    if not curve.domain.hi.is_infinite or not symmetric(curve).value:
        return "L is not symmetric on the whole line, so it does not estimate the mean"
    if all(piece.chart(1)[0].sign == 0 for piece in curve.pieces):
        return "L has no slope"
    breaks = (break_at(curve, joint, 0) for joint in curve.joints[1:-1])
    steep = any(p.escapes(side, 1) for j in curve.joints[1:-1] for p, side in j.sides())
    return next(filter(None, breaks), "L has an infinite slope" if steep else None)


def _expectation(curve: Curve, scale: float, integrand: Callable[[arb, arb], arb]) -> arb:
    """The mean of an even function of x and L'(x/scale), by Gauss-Legendre rules on octaves."""
    total, last = arb(0), arb(0)
    with precision(128):
        rule = [arb.legendre_p_root(12, k, weight=True) for k in range(12)]
        for piece in curve.beyond(ZERO).pieces:
            lo, hi = (
                _REACH if e.is_infinite else float(enclose(e)) * scale
                for e in (piece.span.lo, piece.span.hi)
            )
            first = math.floor(math.log2(min(scale, 1))) - 8
            marks = [
                *(2.0**k for k in range(first, 1)),
                *map(float, range(2, 10)),
                12.0,
                16.0,
                24.0,
            ]
            cuts = [lo, *(mark for mark in marks if lo < mark < hi), min(hi, _REACH)]
            for a, b in zip(cuts, cuts[1:], strict=False):
                last = arb(0)
                for node, weight in rule if a < b else ():
                    x = ((node + 1) * (b - a) / 2 + a).mid()
                    slope = taylor(piece.term(1), curve.x, x / scale, 1)[0]
                    last += weight * (b - a) * integrand(x, slope) * (-x * x / 2).exp()
                total += last
        total /= (2 * arb.pi()).sqrt()
        if not total.is_finite() or (hi >= _REACH and abs(last) > abs(total) * fmpq(1, 10**9)):
            raise Undecided("the integrals do not converge")
    return total
