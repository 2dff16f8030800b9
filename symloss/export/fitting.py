"""Polynomials that match a smooth function to the precision of a float."""

from collections.abc import Callable
from functools import cache

from flint import arb, arb_mat, arb_poly, fmpq, fmpz_poly

from symloss.algebra.balls import precision

_NODES = 32
_BITS = 192


@cache
def _transform() -> tuple[list[arb], arb_mat]:
    """Chebyshev's nodes, and the matrix that takes values there to coefficients."""
    angles = [fmpq(2 * j + 1, 2 * _NODES) for j in range(_NODES)]
    rows = [[arb.cos_pi_fmpq(k * a) * (2 if k else 1) for a in angles] for k in range(_NODES)]
    return [arb.cos_pi_fmpq(a) for a in angles], arb_mat(rows) / _NODES


def fit(function: Callable[[arb], arb]) -> list[float] | None:
    """A polynomial for a function on (-1, 1), lowest coefficient first, if a short one will do."""
    with precision(_BITS):
        nodes, transform = _transform()
        values = [function(node).mid() for node in nodes]
        if not all(value.is_finite() for value in values):
            return None
        series = (transform * arb_mat([[value] for value in values])).entries()
        negligible = max(map(abs, values)) / 2**55
        count = max((k + 1 for k, c in enumerate(series) if abs(c) > negligible), default=0)
        if not 0 < count <= _NODES - 4:
            return None
        polynomial = arb_poly([])
        for k, coefficient in enumerate(series[:count]):
            polynomial += arb_poly(fmpz_poly.chebyshev_t(k)) * coefficient
        return [float(c) for c in polynomial.coeffs()]
