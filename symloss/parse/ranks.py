"""Guessing which names are vectors and matrices, where the user has not said.

The loss is one number, and each reduction hides one more axis, so the way down to a name bounds
its rank. It gets the least of its bounds: in `logsumexp(f) - f[y]`, f is a vector.
"""

from __future__ import annotations

from collections.abc import Collection

from symloss.formula.constants import rational
from symloss.formula.names import GREEK_NAMES
from symloss.formula.tree import ARRAY_OPERATIONS, REDUCTIONS, Node, operands

_USUALLY_SCALAR = (GREEK_NAMES - {"mu", "sigma", "theta", "phi"}) | {
    *("eps", "lam", "lmbda", "margin", "scale", "smooth", "smoothing", "temp", "temperature"),
    *("c", "k", "m", "s", "C", "D", "K", "N", "T"),
}


def guess_ranks(
    formula: Node, variables: Collection[str], scalars: Collection[str]
) -> dict[str, int]:
    """The number of axes of each name. `scalars` are known to have none."""
    bounds: dict[str, int] = {}
    least: dict[str, int] = {}

    def need(node: Node, rank: int) -> None:
        """The node has this rank, so some name in it does."""
        names = [name for name in _elementwise(node) if name not in scalars]
        if len(names) == 1 or (names := [n for n in names if n[0].isupper() and rank == 2]):
            least.update({name: max(rank, least.get(name, 0)) for name in names})

    def visit(node: Node, rank: int) -> None:
        args, named = operands(node)
        for option in named.values():
            visit(option, 0)
        if node.op == "symbol":
            bounds[str(node.value)] = min(rank, bounds.get(str(node.value), rank))
        elif node.op == "index":
            taken = [s for s in args[1:] if s.op != "none"]
            need(args[0], len(taken))
            kept = sum(s.op in ("none", "slice") for s in args[1:])
            visit(args[0], max(rank - kept, 0) + len(taken))
            for subscript in args[1:]:
                visit(subscript, 0)
        elif node.op in ("matmul", "dot", "transpose", "diag"):
            matrices = [_looks_like_matrix(arg) for arg in args]
            for arg, is_matrix in zip(args, matrices, strict=True):
                need(arg, 1 + is_matrix)
                may_be_matrix = rank > 0 and arg is args[0] and not any(matrices)
                visit(arg, 1 + (is_matrix or (may_be_matrix and node.op == "matmul")))
        elif node.op in (*REDUCTIONS, "softmax", "log_softmax", "len") and args[0].op != "for":
            axis = int(rational(named["axis"]) or 0) if "axis" in named else None
            inner = 1 + _holds_matrix(args[0]) if axis is None else rank + ("keepdims" not in named)
            inner = max(rank, 1) if "softmax" in node.op else inner
            lowest = 1 if axis is None else max(axis + 1, -axis)
            need(args[0], lowest)
            visit(args[0], max(inner, lowest))
        else:
            fixed = {"outer": 1, "onehot": 0}.get(node.op, rank)
            for position, arg in enumerate(args):
                visit(arg, 0 if position and node.op in ("pow", "for") else fixed)

    visit(formula, 0)
    plain = {*scalars, *(_USUALLY_SCALAR - {*variables, *least})}
    return {n: 0 if n in plain else max(rank, least.get(n, 0)) for n, rank in bounds.items()}


def _elementwise(node: Node) -> list[str]:
    """The names whose shape the node's shape follows. An array operation counts as one more."""
    if node.op == "symbol":
        return [str(node.value)]
    if node.op in (*REDUCTIONS, "index", "matmul", "dot", "outer", "diag", "onehot", "len"):
        return ["?", "?"]
    return [name for arg in node.args for name in _elementwise(arg)]


def _looks_like_matrix(node: Node) -> bool:
    """As in print, a capital letter in a product is a matrix."""
    if node.op == "matmul":
        return all(map(_looks_like_matrix, node.args))
    return node.op == "outer" or any(name[0].isupper() for name in _elementwise(node))


def _holds_matrix(node: Node) -> bool:
    """Whether a product of matrices is among the operands, as in Y - X @ W."""
    if node.op in ARRAY_OPERATIONS:
        return node.op in ("matmul", "outer") and _looks_like_matrix(node)
    return any(map(_holds_matrix, node.args))
