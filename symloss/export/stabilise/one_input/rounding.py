"""Evaluating an expression in floats, and estimating how far rounding could move the result.

An error that is only observed can be small by luck, and another maths library would not share
that luck. So each expression is also run several times with every operation rounded badly on
purpose, in a direction of its own (after Parker 1997).
"""

import math
import zlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from symloss.export.expr import CONDITIONS, Expr, ordered
from symloss.export.functions import PRIMITIVES
from symloss.export.runtime.numpy_kernels import _ldexp, _octave

Array = NDArray[Any]

DEFINITIONS = {
    n: p.definition for n, p in PRIMITIVES.items() if p.definition and "numpy" not in p.spellings
}
_RUNS = np.arange(12)[:, None]
_EXAGGERATION = 4  # Half a unit in the last place is too little to add to a float.
_EXACT = {
    *CONDITIONS,
    "constant",
    "neg",
    "abs",
    "sign",
    "rint",
    "where",
    "minimum",
    "maximum",
    "clip",
}
_NUMPY_NAMES = {"sub": "subtract", "mul": "multiply", "div": "divide", "neg": "negative"}
_NUMPY_NAMES |= {"<": "less", "<=": "less_equal", ">": "greater", ">=": "greater_equal"}
_NUMPY_NAMES |= {"==": "equal", "and": "logical_and", "or": "logical_or"}
_SCALING: dict[str, Callable[..., Any]] = {"octave": _octave, "ldexp": _ldexp}


def _needed(expr: Expr, known: Mapping[Expr, object]) -> list[Expr]:
    return [] if expr in known else ordered([expr], known)


class Floats:
    """The values of expressions at given inputs, in one float type."""

    def __init__(self, inputs: Mapping[Expr, ArrayLike], dtype: type[np.floating[Any]]) -> None:
        self.dtype, self.info = dtype, np.finfo(dtype)
        with np.errstate(all="ignore"):
            self._values = {name: np.asarray(a).astype(dtype) for name, a in inputs.items()}
        self._shape = np.broadcast_shapes(*(a.shape for a in self._values.values()))
        self._runs = dict(self._values)
        self._seeds = dict.fromkeys(inputs, 0)

    def value(self, expr: Expr) -> Array:
        with np.errstate(all="ignore"):
            for node in _needed(expr, self._values):
                if node.op in DEFINITIONS:
                    self._values[node] = self.value(DEFINITIONS[node.op](*node.args))
                else:
                    found = self._compute(node, *(self._values[arg] for arg in node.args))
                    if node.op in ("exp", "power"):  # Some libraries flush these to zero.
                        found = found * ~(found < self.info.tiny)
                    self._values[node] = found
        return np.broadcast_to(self._values[expr], self._shape)

    def spread(self, expr: Expr) -> Array:
        """How far from `value` the result may land, for inputs along one axis."""
        with np.errstate(all="ignore"):
            distances = np.abs(self._disturbed(expr) - self.value(expr)) / _EXAGGERATION
        return np.asarray(np.fmax.reduce(np.atleast_2d(distances), initial=0))

    def _disturbed(self, expr: Expr) -> Array:
        for node in _needed(expr, self._runs):
            # Seeded by structure, so that a node is disturbed alike whenever it is met.
            label = f"{node.op}{node.value}{[self._seeds[arg] for arg in node.args]}"
            self._seeds[node] = zlib.adler32(label.encode()) * 2654435761 % 2**32 >> 8
            if node.op in DEFINITIONS:
                self._runs[node] = self._disturbed(DEFINITIONS[node.op](*node.args))
                continue
            args = [self._runs[arg] for arg in node.args]
            exact = self._compute(node, *args)
            self._runs[node] = (
                exact if node.op in _EXACT else self._rounded_badly(node, exact, args)
            )
        return self._runs[expr]

    def _rounded_badly(self, node: Expr, exact: Array, args: list[Array]) -> Array:
        """Also, an overflow may be as small as the greatest float, and an underflow may be lost."""
        info, size = self.info, np.abs(exact)
        direction = ((self._seeds[node] >> _RUNS & 1) * 2 - 1).astype(self.dtype)
        if isinstance(node.value, tuple):
            size = np.polyval(np.abs(np.array(node.value, self.dtype)), np.abs(args[0]))
        is_library = node.op == "power" or node.op in PRIMITIVES
        is_scaling = node.op == "mul" and abs(math.frexp(node.args[0].number or 0)[0]) == 0.5
        units = 0 if is_scaling else 1 if is_library else 0.5
        moved = exact + direction * (_EXAGGERATION * info.eps * units) * size
        if node.op not in ("add", "sub"):
            underflows = (size < info.tiny) & (args[0] != 0) & (args[-1] != 0)
            moved = np.where(underflows, np.copysign((direction > 0) * info.tiny, exact), moved)
        return np.asarray(np.where(np.isinf(exact), exact, moved).clip(-info.max, info.max))

    def _compute(self, node: Expr, *args: Array) -> Any:
        if node.number is not None:
            return self.dtype(node.number)
        if isinstance(node.value, tuple):
            return np.polyval(np.array(node.value, self.dtype), args[0])
        if node.op == "sign":  # Not every library's sign passes NaN on.
            return np.sign(np.where(np.isnan(args[0]), 0, args[0]))
        if node.op in _SCALING:
            return _SCALING[node.op](*args)
        return getattr(np, _NUMPY_NAMES.get(node.op, node.op))(*args)
