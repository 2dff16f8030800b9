"""Reading and rewriting the trees of a trace.

They are written entry by entry, as those of `parse.shapes` are: `entry(x, i, ...)`, whose `value`
is the input's role, and `over(i, condition, body)`, whose `value` names the reduction. A trace uses
a result many times without copying it, so a pass must visit each object once, not each branch.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction

from symloss.formula.tree import Node

VARIABLE, DATA, WHOLE_NUMBERS = "variable", "data", "whole numbers"  # The roles of inputs.


def rebuilt(root: Node, rule: Callable[[Node], Node]) -> Node:
    """The tree with a rule applied to each node, from the leaves up."""
    images: dict[int, Node] = {}

    def image(node: Node) -> Node:
        if id(node) not in images:
            images[id(node)] = rule(Node(node.op, tuple(map(image, node.args)), node.value))
        return images[id(node)]

    return image(root)


def merged(roots: Sequence[Node], rule: Callable[[Sequence[Node]], Node]) -> Node:
    """What some trees have in common, with the rule's image of their numbers and differences."""
    images: dict[tuple[int, ...], Node] = {}

    def image(nodes: Sequence[Node]) -> Node:
        key, first = tuple(map(id, nodes)), nodes[0]
        if key not in images:
            if first.op == "number" or len({(n.op, n.value, len(n.args)) for n in nodes}) > 1:
                images[key] = rule(nodes)
            else:
                columns = zip(*(node.args for node in nodes), strict=True)
                images[key] = Node(first.op, tuple(map(image, columns)), first.value)
        return images[key]

    return image(roots)


def parts(root: Node) -> Iterator[Node]:
    """Each node once."""
    seen, waiting = set(), [root]
    while waiting:
        node = waiting.pop()
        if id(node) not in seen:
            seen.add(id(node))
            waiting += reversed(node.args)
            yield node


def written_size(root: Node) -> int:
    """How many nodes the tree has when every shared part is written out."""
    sizes: dict[int, int] = {}

    def size(node: Node) -> int:
        if id(node) not in sizes:
            sizes[id(node)] = 1 + sum(map(size, node.args))
        return sizes[id(node)]

    return size(root)


def free_indices(node: Node) -> set[Node]:
    if node.op == "bound":
        return {node}
    found = {index for arg in node.args for index in free_indices(arg)}
    return found - {node.args[0]} if node.op == "over" else found


def entries(root: Node) -> list[Node]:
    return [node for node in parts(root) if node.op == "entry"]


def name_of(entry: Node) -> str:
    return str(entry.args[0].value)


def size_of(index: Node) -> Node:
    return index.args[0]


def is_constant(root: Node) -> bool:
    """Whether it is made of numbers and lengths alone."""
    return all(node.op not in ("entry", "bound") for node in parts(root))


def has_slope(node: Node) -> bool:
    if node.op == "entry":
        return node.value == VARIABLE
    operands = node.args[::2] if node.op == "piecewise" else node.args
    return node.op != "stop_gradient" and any(map(has_slope, operands))


def literal(node: Node) -> Fraction | None:
    return node.value if node.op == "number" and isinstance(node.value, Fraction) else None
