"""Polynomials that match a smooth function to the precision of a float."""

from collections.abc import Callable
from functools import cache

from flint import arb, arb_mat, arb_poly, arb_series, fmpq, fmpz_poly

from symloss.algebra.balls import precision
from symloss.export.expr import Expr, horner

Enclosure = Callable[[arb], arb]
Approximation = Callable[[Expr], Expr]

_NODES = 44
_BITS = 320


@cache
def _transform() -> tuple[list[arb], arb_mat]:
    """Chebyshev's nodes, and the matrix that takes values there to coefficients."""
    angles = [fmpq(2 * j + 1, 2 * _NODES) for j in range(_NODES)]
    rows = [[arb.cos_pi_fmpq(k * a) * (2 if k else 1) for a in angles] for k in range(_NODES)]
    return [arb.cos_pi_fmpq(a) for a in angles], arb_mat(rows) / _NODES


def fit(function: Enclosure, bits: int = 52) -> list[float] | None:
    """A polynomial for a function on (-1, 1), lowest coefficient first, if a short one will do."""
    with precision(_BITS):
        nodes, transform = _transform()
        values = [function(node).mid() for node in nodes]
        if not all(value.is_finite() for value in values):
            return None
        series = (transform * arb_mat([[value] for value in values])).entries()
        negligible = max(map(abs, values)) / 2**bits
        count = max((k + 1 for k, c in enumerate(series) if abs(c) > negligible), default=0)
        if not 0 < count <= _NODES - 4:
            return None
        polynomial = arb_poly([])
        for k, coefficient in enumerate(series[:count]):
            polynomial += arb_poly(fmpz_poly.chebyshev_t(k)) * coefficient
        return [float(c) for c in polynomial.coeffs()]


def approximation(function: Enclosure, lowest: float, highest: float) -> Approximation:
    """A function as a polynomial on an interval. It is fitted when it is first used."""
    scale, shift = 2 / (highest - lowest), (highest + lowest) / (highest - lowest)

    @cache
    def coefficients(bits: int) -> list[float]:
        found = fit(lambda t: function((t + shift) / scale), bits)
        assert found is not None, "the function is not smooth enough on this interval"
        return found if shift else [c * scale**k for k, c in enumerate(found)]

    return lambda x: horner(scale * x - shift if shift else x, coefficients(52), coefficients(24))


def decaying(function: Enclosure, power: int, start: float, pivot: float) -> Approximation:
    """A function that falls like x^-power, for x >= start, as a polynomial in 1/(x + pivot)."""
    level = approximation(lambda w: function(1 / w - pivot) / w**power, 0, 1 / (start + pivot))

    def approximate(x: Expr) -> Expr:
        inverse = 1 / (x + pivot)
        result = level(inverse)
        for _ in range(power):
            result = inverse * result
        return result

    return approximate


def derivative_of(function: Callable[[arb_series], arb_series], order: int) -> Enclosure:
    """A derivative of a function that Arb has as a power series."""
    return lambda x: function(arb_series([x, 1], prec=order + 1))[order] * arb.fac_ui(order)
