"""What the places where a name occurs say of it: that it is a label or a length, or has bounds."""

from __future__ import annotations

from collections.abc import Sequence

from symloss.formula.tree import RELATIONS, Node, symbol


def bounds_on(name: str, conditions: Sequence[Node]) -> list[Node]:
    """The conditions that compare the name, entry by entry, with a number."""
    return [
        c for c in conditions if c.op[0] in "<>" and symbol(name) in c.args and _has_constant(c)
    ]


def _has_constant(relation: Node) -> bool:
    return any(not side.symbols() for side in relation.args)


def labels_in(formula: Node) -> list[str]:
    """The names that are subscripts, or are compared with an index."""
    found: list[Node] = []
    for node in formula.walk():
        if node.op == "index":
            found += node.args[1:]
        elif node.op == "onehot" or (node.op in RELATIONS and any(map(_is_index, node.args))):
            found += node.args
    lengths = lengths_in(formula)
    names = (name for node in found for name in _sources(node) if name not in lengths)
    return list(dict.fromkeys(names))


def _is_index(node: Node) -> bool:
    if node.op in ("index", "named"):
        return _is_index(node.args[0])
    return node.op in ("bound", "arange")


def _sources(subscript: Node) -> list[str]:
    """The names that a subscript takes its entries from."""
    if subscript.op == "symbol":
        return [str(subscript.value)]
    if subscript.op in ("index", "transpose", "named", "stop_gradient"):
        return _sources(subscript.args[0])
    if subscript.op == "piecewise":
        return [name for value in subscript.args[::2] for name in _sources(value)]
    if subscript.op in ("max", "min"):
        return [name for value in subscript.args for name in _sources(value)]
    return []


def lengths_in(formula: Node) -> list[str]:
    counts = [node.args[-1] for node in formula.walk() if node.op in ("range", "arange")]
    return [str(count.value) for count in counts if count.op == "symbol"]
