"""Rolling up a Python loop over classes or samples, which a tracer sees as a long sum."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from symloss.formula.tree import TRUE, Node, number
from symloss.parse.functions import add, joined
from symloss.tracing.trees import literal, merged, parts

_FEWEST_TURNS = 4  # The shortest traced axis, less a class that the loop may skip.
_REDUCTIONS = {"add": "sum", "max": "max", "min": "min"}


class _Irregular(Exception):
    """Terms that differ in more than a count."""


def rolled(root: Node) -> Node:
    """With each run of terms that differ only in 0, 1, 2... as a reduction over an index."""
    images: dict[int, Node] = {}
    outlines: dict[int, int] = {}

    def outline(node: Node) -> int:
        """A hash of the tree without its numbers."""
        if id(node) not in outlines:
            value = None if node.op == "number" else node.value
            outlines[id(node)] = hash((node.op, value, *map(outline, node.args)))
        return outlines[id(node)]

    def image(node: Node) -> Node:
        if id(node) in images:
            return images[id(node)]
        if node.op not in _REDUCTIONS:
            result = Node(node.op, tuple(map(image, node.args)), node.value)
        else:
            groups: dict[int, list[Node]] = {}
            for term in _terms(node):
                groups.setdefault(outline(term), []).append(term)
            runs = [
                _as_reduction(node.op, [image(term) for term in group]) for group in groups.values()
            ]
            result = joined(node.op, *runs)
        images[id(node)] = result
        return result

    return image(root)


def _terms(node: Node) -> Iterator[Node]:
    """The terms that a running total was given. A sum among them is one term."""
    first, *others = node.args
    yield from _terms(first) if first.op == node.op and len(others) == 1 else [first]
    yield from others


def _as_reduction(op: str, terms: Sequence[Node]) -> Node:
    if len(terms) < _FEWEST_TURNS:
        return joined(op, *terms)
    inner_loops = sum(node.op == "over" for node in parts(terms[0]))
    index = Node("bound", (number(len(terms)),), f"turn{inner_loops}")

    def counter(nodes: Sequence[Node]) -> Node:
        start = literal(nodes[0])
        if start is not None and len(set(nodes)) == 1:
            return nodes[0]
        if start is None or [literal(node) for node in nodes] != [
            start + k for k in range(len(nodes))
        ]:
            raise _Irregular
        return add(index, nodes[0]) if start else index

    try:
        return Node("over", (index, TRUE, merged(terms, counter)), _REDUCTIONS[op])
    except _Irregular:
        return joined(op, *terms)
