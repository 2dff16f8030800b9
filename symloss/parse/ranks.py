"""Guessing which names are vectors and matrices, where the user has not said.

The loss is one number, and each reduction hides one more axis, so the way down to a name bounds
its rank. It gets the least of its bounds: in `logsumexp(f) - f[y]`, f is a vector.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping

from symloss.formula.constants import rational
from symloss.formula.names import GREEK_NAMES
from symloss.formula.tree import ARRAY_OPERATIONS, REDUCTIONS, Node, operands, symbol

_USUALLY_SCALAR = (GREEK_NAMES - {"mu", "sigma", "theta", "phi"}) | {
    *("eps", "lam", "lmbda", "margin", "scale", "smooth", "smoothing", "temp", "temperature"),
    *("quantile", "expectile", "level", "ignore_index"),
    *("c", "k", "m", "s", "C", "D", "K", "N", "T"),
}
_COMBINING = ("add", "mul", "div", "max", "min")


def guess_ranks(
    formula: Node, variables: Collection[str], scalars: Collection[str], data: Collection[str] = ()
) -> dict[str, int]:
    """The number of axes of each name. `scalars` have none, and `data` vary with the sample."""
    bounds: dict[str, int] = {}
    least: dict[str, int] = {}
    measured: list[Node] = []  # Arrays whose length is asked for, which any rank allows.

    def need(node: Node, rank: int) -> None:
        """The node has this rank, so some name in it does."""
        names = [name for name in _elementwise(node) if name not in scalars]
        if len(names) > 1:  # Only a capital letter tells which.
            names = [name for name in names if name[0].isupper() and rank == 2]
        least.update({name: max(rank, least.get(name, 0)) for name in names})

    def visit(node: Node, rank: int) -> None:
        args, named = operands(node)
        for option in named.values():
            visit(option, 0)
        if node.op == "symbol":
            bounds[str(node.value)] = min(rank, bounds.get(str(node.value), rank))
        elif node.op == "index":
            taken = [s for s in args[1:] if s.op not in ("none", "ellipsis")]
            is_paired = any(s.op == "arange" for s in taken)  # As in f[arange(N), y].
            need(args[0], len(taken))
            kept = sum(s.op in ("none", "slice") for s in args[1:]) + is_paired
            visit(args[0], max(rank - kept, 0) + len(taken))
            for subscript in taken:
                visit(subscript, int(is_paired))
        elif node.op in ("size", "len"):
            need(args[0], max(axis + 1, -axis) if (axis := _axis(named)) is not None else 1)
            measured.append(args[0])
        elif node.op in ("matmul", "dot", "transpose", "diag"):
            matrices = [_looks_like_matrix(arg) for arg in args]
            if rank > 1 and "transpose" in (node.op, args[-1].op) and not any(matrices):  # a @ b.T
                matrices = [True for _ in args]
            for arg, is_matrix in zip(args, matrices, strict=True):
                need(arg, 1 + is_matrix)
                may_be_matrix = rank > 0 and arg is args[0] and not any(matrices)
                visit(arg, 1 + (is_matrix or (may_be_matrix and node.op == "matmul")))
        elif node.op in (*REDUCTIONS, "softmax", "log_softmax") and args[0].op != "for":
            axis = _axis(named)
            inner = 1 + _holds_matrix(args[0]) if axis is None else rank + ("keepdims" not in named)
            inner = max(rank, 1) if "softmax" in node.op else inner
            lowest = 1 if axis is None else max(axis + 1, -axis)
            need(args[0], lowest)
            visit(args[0], max(inner, lowest))
        else:
            fixed = {"outer": 1, "onehot": max(rank - 1, 0), "arange": 0}.get(node.op, rank)
            for position, arg in enumerate(args):
                visit(arg, 0 if position and node.op in ("pow", "for") else fixed)

    visit(formula, 0)
    by_use = dict(bounds)
    for array in measured:
        visit(array, 1)
    bounds |= by_use
    usual = _USUALLY_SCALAR | ({"q"} if _is_pinball_like(formula) else set()) - {*data}
    plain = {*scalars, *(usual - {*variables, *least})}
    return {n: 0 if n in plain else max(rank, least.get(n, 0)) for n, rank in bounds.items()}


def levelled(formula: Node, ranks: Mapping[str, int], fixed: Collection[str]) -> dict[str, int]:
    """The ranks, raised until arrays that are combined entry by entry have the same.

    That is how code is called, with a batch in each argument. The `fixed` names keep theirs.
    """
    widened = {
        name for node in formula.walk() if _new_axes(node) for name in _elementwise(node.args[0])
    }
    found = {n: max(rank, int(n in widened and n not in fixed)) for n, rank in ranks.items()}
    combinations = [node for node in formula.walk() if node.op in _COMBINING]
    while True:
        before = dict(found)
        for node in combinations:
            arrays = [name for name in _elementwise(node) if found.get(name)]
            highest = max(found[name] for name in arrays) if arrays else 0
            if widened.isdisjoint(arrays):  # Unlike in x[:, None] - x, which makes pairs.
                highest = max(highest, _least_rank(node))
            found |= {name: highest for name in arrays if name not in fixed}
        if found == before:
            return found


def _new_axes(node: Node) -> int:
    return sum(each.op == "none" for each in node.args[1:]) if node.op == "index" else 0


def _least_rank(node: Node) -> int:
    """The axes that a subscript such as [:, None] or [..., None] shows an operand to have."""
    if node.op == "index":
        slices = sum(each.op == "slice" for each in node.args[1:])
        is_vector = node.args[0].op == "symbol" and not slices and _new_axes(node) > 0
        return slices + _new_axes(node) + is_vector
    return 0 if node.op in ARRAY_OPERATIONS else max(map(_least_rank, node.args), default=0)


def _axis(named: dict[str, Node]) -> int | None:
    return int(rational(named["axis"]) or 0) if "axis" in named else None


def _is_pinball_like(formula: Node) -> bool:
    """Whether it weighs the two sides of an error, where q is a level and not a distribution."""
    ops = {node.op for node in formula.walk()}
    sums = (node.args for node in formula.walk() if node.op == "add")
    is_subtracted = any(len(args) == 2 and _weighs_a_side(*args) for args in sums)
    return (
        is_subtracted
        and bool(ops & {"max", "piecewise"})
        and ops.isdisjoint(["log", "log_softmax", "softmax"])
    )


def _weighs_a_side(a: Node, b: Node) -> bool:
    """Whether the sum is such as 1 - q, q - 1 or q - indicator(r < 0)."""
    a, b = (x.args[0] if x.op == "neg" else x for x in (a, b))
    other = b if a == symbol("q") else a
    return symbol("q") in (a, b) and (other.op == "piecewise" or rational(other) in (1, -1))


def _elementwise(node: Node) -> list[str]:
    """The names whose shape the node's shape follows. An array operation counts as one more."""
    if node.op == "symbol":
        return [str(node.value)]
    if node.op in (*REDUCTIONS, "index", "matmul", "dot", "outer", "diag", "onehot", "len", "size"):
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
