"""The float types that code can be audited in."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from symloss.errors import LossError


class FloatType(NamedTuple):
    name: str
    bits: int  # Of the significand.
    most_exponent: int
    reach: float  # Beyond this size, or its reciprocal, a mere fourth power leaves the range.

    @property
    def eps(self) -> float:
        return 2.0 ** (1 - self.bits)

    @property
    def smallest(self) -> float:
        """The least normal number."""
        return 2.0 ** (1 - self.most_exponent)

    @property
    def largest(self) -> float:
        return (2 - self.eps) * 2.0**self.most_exponent

    @property
    def headroom(self) -> float:
        """No fault is looked for within this factor of the type's own limits."""
        return float(self.eps**-0.25)

    @property
    def tolerance(self) -> float:
        """The relative error at which clearly more than half the digits are lost."""
        return float(3 * self.eps**0.5)

    def rounded(self, x: Any) -> Any:
        """To the type's precision, in float64."""
        significand, exponent = np.frexp(x)
        return np.ldexp(np.rint(np.ldexp(significand, self.bits)), exponent - self.bits)


_TYPES = [
    FloatType("float64", 53, 1023, 1e76),
    FloatType("float32", 24, 127, 1e9),
    FloatType("float16", 11, 15, np.inf),  # Everyday numbers span all of its range.
    FloatType("bfloat16", 8, 127, 1e9),
]


def float_type(name: object) -> FloatType:
    """From a name, or from the type itself as any of the libraries has it."""
    text = str(getattr(name, "__name__", name)).removeprefix("torch.")
    for each in _TYPES:
        if each.name == text:
            return each
    raise LossError(
        f"There is no float type {text!r}. Choose one of {', '.join(t.name for t in _TYPES)}."
    )
