"""Evaluating an expression in floats, beside a running bound on its rounding error.

An error that is only observed can be small by luck. The bound is not, and it holds for any maths
library that is good to a unit or two in the last place, and where underflow flushes to zero.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from symloss.export.definitions import DEFINITIONS
from symloss.export.expr import CONDITIONS, Expr, named, ordered

Array = NDArray[Any]

_NUMPY_NAMES = {"sub": "subtract", "mul": "multiply", "div": "divide", "neg": "negative"}
_NUMPY_NAMES |= {"<": "less", "<=": "less_equal", ">": "greater", ">=": "greater_equal"}
_NUMPY_NAMES |= {"==": "equal", "and": "logical_and", "or": "logical_or"}

# The size of each function's derivative, or more, from its argument and its value.
_SLOPES: dict[str, Callable[[Array, Array], Any]] = {
    "sqrt": lambda _, v: 0.5 / v,
    "exp": lambda _, v: v,
    "expm1": lambda _, v: v + 1,
    "log": lambda u, _: 1 / u,
    "log1p": lambda u, _: 1 / (1 + u),
    "sin": lambda u, _: np.cos(u),
    "cos": lambda u, _: np.sin(u),
    "arctan": lambda u, _: 1 / (1 + u * u),
    "arcsin": lambda u, _: 1 / np.sqrt(1 - u * u),
    "arccos": lambda u, _: 1 / np.sqrt(1 - u * u),
    "sinh": lambda u, _: np.cosh(u),
    "cosh": lambda u, _: np.sinh(u),
    "tanh": lambda u, _: np.cosh(u) ** -2,
    "arcsinh": lambda u, _: 1 / np.hypot(1, u),
    "erf": lambda u, _: 1.2 * np.exp(-u * u),
    "erfc": lambda u, _: 1.2 * np.exp(-u * u),
    "erfcx": lambda u, v: 1.3 * v / (1 + np.abs(u)),
}


class Floats:
    """The values of expressions at given inputs, in one float type."""

    def __init__(self, inputs: Mapping[Expr, ArrayLike], dtype: type[np.floating[Any]]) -> None:
        self.dtype, self.info = dtype, np.finfo(dtype)
        with np.errstate(all="ignore"):
            self._values = {name: np.asarray(a).astype(dtype) for name, a in inputs.items()}
        self._shape = np.broadcast_shapes(*(a.shape for a in self._values.values()))
        self._capped = dict(self._values)
        self._bounds: dict[Expr, Any] = dict.fromkeys(inputs, dtype(0))

    def value(self, expr: Expr) -> Array:
        with np.errstate(all="ignore"):
            for node in self._missing(expr, self._values):
                self._values[node] = self._compute(node, *(self._values[a] for a in node.args))
        return np.broadcast_to(self._values[expr], self._shape)

    def bound(self, expr: Expr) -> Array:
        """An absolute bound. What has overflowed may be anything from the greatest float up."""
        value, most = self.value(expr), self.info.max
        with np.errstate(all="ignore"):
            for node in self._missing(expr, self._bounds):
                bound = np.fmax(self._propagate(node), 0)
                self._bounds[node] = np.where(np.isinf(self._values[node]), 0, bound)
                capped = self._compute(node, *(self._capped[a] for a in node.args))
                is_truth = node.op in CONDITIONS
                self._capped[node] = capped if is_truth else np.fmin(np.fmax(capped, -most), most)
            return np.asarray(self._bounds[expr] + np.abs(self._capped[expr] - value))

    @staticmethod
    def _missing(expr: Expr, known: Mapping[Expr, object]) -> list[Expr]:
        return [] if expr in known else ordered([expr], known)

    def _compute(self, node: Expr, *args: Array) -> Any:
        if node.number is not None:
            return self.dtype(node.number)
        if isinstance(node.value, tuple):
            return np.polyval(np.array(node.value, self.dtype), args[0])
        if node.op == "sign":  # Not every library's sign passes NaN on.
            return np.sign(np.where(np.isnan(args[0]), 0, args[0]))
        if node.op.startswith("erf"):
            u = named("u")
            return Floats({u: args[0]}, self.dtype).value(DEFINITIONS[node.op](u))
        return getattr(np, _NUMPY_NAMES.get(node.op, node.op))(*args)

    def _propagate(self, node: Expr) -> Any:
        op, size = node.op, np.abs(self._values[node])
        if op in (*CONDITIONS, "constant", "sign"):
            return self.dtype(0)
        args, errors = [self._values[a] for a in node.args], [self._bounds[a] for a in node.args]
        if op in ("neg", "abs"):
            return errors[0]
        if op == "where":
            return np.where(args[0], errors[1], errors[2])
        if op in ("minimum", "maximum", "clip"):
            return sum(np.where(a == self._values[node], e, 0) for a, e in zip(args, errors))
        rounding = self.info.eps / 2 * size
        if op in ("add", "sub"):
            return errors[0] + errors[1] + rounding
        rounding = rounding + (size < self.info.tiny) * self.info.tiny * self._may_underflow(node)
        (a, *_), (da, *_) = args, errors
        if isinstance(node.value, tuple):
            sizes = np.abs(np.array(node.value, self.dtype))
            spread = np.polyval(np.polyder(sizes).astype(self.dtype), np.abs(a))
            return spread * da + self.info.eps * np.polyval(sizes, np.abs(a))
        if op in _SLOPES:
            if op == "erfc":  # It squares its argument.
                da = da + self.info.eps / 4 * np.abs(a)
            slope = np.abs(_SLOPES[op](a, self._values[node]))
            return np.fmax(slope * da, 0) + rounding * (1 if op == "sqrt" else 3)
        b, db = args[1], errors[1]
        if op == "mul":
            return np.abs(a) * db + (np.abs(b) + db) * da + rounding
        if op == "div":
            return da / np.abs(b) + size * (db / np.abs(b)) + rounding
        lost = np.where(a == 0, (da > 0) * da**b, 0)
        moved = size * (np.abs(b) * (da / a) + np.abs(np.log(a)) * db)
        return np.fmax(moved, 0) + np.fmax(lost, 0) + 3 * rounding

    def _may_underflow(self, node: Expr) -> Any:
        """False where a zero argument makes the result exactly zero."""
        first, last = (self._values[node.args[i]] for i in (0, -1))
        return (first != 0) & (last != 0)
