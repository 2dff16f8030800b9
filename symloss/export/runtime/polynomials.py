"""Polynomials for the elementary functions of the compiled targets."""

from collections.abc import Callable, Sequence
from typing import Any

from numpy.polynomial import Chebyshev, Polynomial

from symloss.export.runtime.kernels import _for_type


def _horner(x: Any, coefficients: Sequence[float], single: Sequence[float] = ()) -> Any:
    """A polynomial, highest coefficient first. Pairing terms shortens the chain of dependencies."""
    coefficients = _for_type(x, coefficients, single)
    terms: list[Any] = list(reversed(coefficients))
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        terms, x = [low + x * high for low, high in pairs] + terms[len(terms) // 2 * 2 :], x * x
    return terms[0]


def _economised(x: Any, term: Callable[[int], float], span: tuple[float, float], count: int) -> Any:
    """A Taylor series, shortened to the `count` terms that serve a span best."""
    series = Polynomial([term(n) for n in range(2 * count + 8)]).convert(span, Chebyshev)
    short: Any = series.truncate(count).convert(kind=Polynomial)
    return _horner(x, short.coef.tolist()[::-1])
