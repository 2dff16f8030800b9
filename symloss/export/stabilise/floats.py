"""Expressions in floating point, at many points at once."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from symloss.export.expr import Coefficients, Expr, ordered
from symloss.export.functions import PRIMITIVES
from symloss.export.runtime.numpy_kernels import _ldexp, _octave
from symloss.terms.budget import spend

Array = NDArray[Any]


class Format(NamedTuple):
    """A float type, which may be rounded to fewer bits than it has."""

    dtype: type[np.floating[Any]]
    bits: int

    @property
    def eps(self) -> float:
        return 2.0 ** (1 - self.bits)


DOUBLE, SINGLE = Format(np.float64, 53), Format(np.float32, 24)
# The digits of float32 in the range of float64. It tells cancellation from overflow.
SHORT_DOUBLE = Format(np.float64, 24)

_MAX_BYTES = 20_000_000  # Of the values that are kept.
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "and": np.logical_and,
    "or": np.logical_or,
    "octave": _octave,
    "ldexp": _ldexp,
    "sign": lambda x: np.sign(np.where(np.isnan(x), 0, x)),  # Not every library's passes NaN on.
}


@lru_cache(4096)
def _definition(node: Expr) -> Expr | None:
    primitive = PRIMITIVES.get(node.op)
    if primitive and primitive.definition and "numpy" not in primitive.spellings:
        return primitive.definition(*node.args)
    return None


def shortened(x: Array) -> Array:
    """Rounded to 24 bits."""
    if x.dtype != np.float64:
        return x
    return ((x.view(np.int64) + (1 << 28)) & -(1 << 29)).view(np.float64)


class Floats:
    """The values of expressions in one float type, as the least careful target has them."""

    def __init__(self, inputs: Mapping[Expr, Any], format: Format) -> None:
        self.format, self.dtype, self._tiny = format, format.dtype, np.finfo(format.dtype).tiny
        with np.errstate(all="ignore"):
            self._inputs = {name: np.asarray(a).astype(self.dtype) for name, a in inputs.items()}
        self._shape = np.broadcast_shapes(*(a.shape for a in self._inputs.values()))
        self._count = max(1, int(np.prod(self._shape)))
        self._values: dict[Expr, Any] = dict(self._inputs)

    def value(self, expr: Expr) -> Array:
        if expr not in self._values:
            if 8 * self._count * len(self._values) > _MAX_BYTES:
                self._values = dict(self._inputs)
            with np.errstate(all="ignore"):
                self._fill(expr)
        found = self._values[expr]
        return found if np.shape(found) == self._shape else np.broadcast_to(found, self._shape)

    def _fill(self, expr: Expr) -> Any:
        nodes = ordered([expr], self._values)
        spend(len(nodes) * (3 + self._count // 1000))
        for node in nodes:
            if node.op in PRIMITIVES and (definition := _definition(node)):
                self._values[node] = self._fill(definition)
            else:
                found = self._compute(node, *(self._values[a] for a in node.args))
                self._values[node] = shortened(found) if self.format is SHORT_DOUBLE else found
        return self._values[expr]

    def _compute(self, node: Expr, *args: Any) -> Any:
        if node.number is not None:
            return self.dtype(node.number)
        if isinstance(node.value, Coefficients):
            first, *others = node.value if self.format is DOUBLE else node.value.single
            total = np.full(np.shape(args[0]), first, self.dtype)
            for coefficient in others:
                total *= args[0]
                total += coefficient
            return total
        found = (_OPERATIONS.get(node.op) or getattr(np, node.op))(*args)
        if node.op in ("exp", "power"):
            # Only some libraries flush these to zero, so do it at about half of the points.
            return found * ~((found < self._tiny) & (np.abs(args[0]) % 0.25 < 0.125))
        return found
