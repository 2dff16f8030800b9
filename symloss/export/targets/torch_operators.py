"""PyTorch's compound operators, which do in one pass over memory what would take up to three."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from symloss.export.expr import ZERO, Expr, call, ordered

SPELLINGS = {
    "add_multiple": "torch.add({0}, {1}, alpha={2})",
    "add_mul": "torch.addcmul({0}, {1}, {2}, value={3})",
    "add_div": "torch.addcdiv({0}, {1}, {2}, value={3})",
    "as_tensor": "_constant({0}, {like})",
}
_BOUNDS = ("minimum", "maximum", "clip")
_HUGE = 3e38  # As an operator's option, a larger number is an error in float32.
_MODEST = 16  # An operator applies its factor when it likes, so that must not move an overflow far.


class _Scaled(NamedTuple):
    """A factor times one tensor, or times a product or quotient of two."""

    factor: float
    op: str
    args: tuple[Expr, ...]

    def times(self, factor: float) -> _Scaled:
        return self._replace(factor=self.factor * factor)


def _modest(node: Expr) -> float | None:
    number = node.number
    return number if number and 1 / _MODEST <= abs(number) <= _MODEST else None


def _as_scaled(node: Expr, is_private: Callable[[Expr], bool]) -> _Scaled:
    """A node taken apart, as far as its parts have no other use."""

    def inner(part: Expr) -> _Scaled:
        return _as_scaled(part, is_private) if is_private(part) else _Scaled(1, "multiple", (part,))

    if node.op == "neg":
        return inner(node.args[0]).times(-1)
    if node.op not in ("mul", "div"):
        return _Scaled(1, "multiple", (node,))
    left, right = node.args
    if node.op == "mul" and (factor := _modest(left)):
        return inner(right).times(factor)
    if (first := inner(left)).op == "multiple":
        return _Scaled(first.factor, node.op, (*first.args, right))
    return _Scaled(1, node.op, node.args)


def _tensor(node: Expr) -> Expr:
    return node if node.number is None else call("as_tensor", node)


def with_compound_operators(roots: Sequence[Expr]) -> list[Expr]:
    """The same expressions, with sums of products in single operators."""
    nodes = ordered(roots)
    uses = Counter([*roots, *(arg for node in nodes for arg in node.args)])
    built: dict[Expr, Expr] = {}

    def is_private(node: Expr) -> bool:
        return uses[node] == 1 and node.op in ("neg", "mul", "div")

    def plus(first: Expr, term: _Scaled) -> Expr:
        args = [_tensor(first), *(_tensor(built[arg]) for arg in term.args)]
        return call(f"add_{term.op}", *args, term.factor)

    for node in nodes:
        args = [built[arg] for arg in node.args]
        is_huge = any(_HUGE < abs(arg.number or 0) < math.inf for arg in args)
        if node.op in ("add", "sub") and is_private(node.args[1]):
            term = _as_scaled(node.args[1], is_private)
            built[node] = plus(args[0], term.times(1 if node.op == "add" else -1))
        elif node.op == "add" and is_private(node.args[0]):
            built[node] = plus(args[1], _as_scaled(node.args[0], is_private))
        elif len((term := _as_scaled(node, is_private)).args) == 2 and term.factor != 1:
            built[node] = plus(ZERO, term)
        elif node.op in ("where", "div") or (node.op in _BOUNDS and is_huge):
            # `where` and `div` would start a kernel for a number, and `clamp` refuses a huge one.
            built[node] = Expr(node.op, tuple(map(_tensor, args)))
        else:
            built[node] = Expr(node.op, tuple(args), node.value)
    return [built[root] for root in roots]
