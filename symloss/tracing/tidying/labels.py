"""Class labels: which inputs they are, and what follows from their lying between 0 and K - 1."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from symloss.formula.constants import rational
from symloss.formula.tree import RELATIONS, Node, apply, number
from symloss.parse.functions import ONE
from symloss.tracing.libraries.library import Numbers
from symloss.tracing.tidying.rewriting import cases, make, simplified
from symloss.tracing.trees import (
    WHOLE_NUMBERS,
    is_constant,
    literal,
    name_of,
    parts,
    rebuilt,
    size_of,
)


class Label(NamedTuple):
    classes: Node  # The length of the axis that it picks from.
    length: int  # That length in the examples.
    padding: Sequence[int]  # The values in the examples that are no class, such as -100.


def find_labels(
    tree: Node,
    shapes: Mapping[str, Sequence[Node]],
    lengths: Mapping[str, int],
    examples: Mapping[str, Numbers],
) -> dict[str, Label]:
    """`lengths` are those of the examples."""
    labels, numbers = {}, {name: number(length) for name, length in lengths.items()}
    for name, classes in _subscripts(tree, shapes).items():
        count = int(rational(classes.substitute(numbers)) or 0)
        padding = [int(value) for value in np.unique(examples[name]) if not 0 <= value < count]
        labels[name] = Label(classes, count, padding)
    return labels


def _subscripts(tree: Node, shapes: Mapping[str, Sequence[Node]]) -> dict[str, Node]:
    """The inputs that are subscripts or are compared with an index, and that axis's length."""
    found: dict[str, Node] = {}
    for node in parts(tree):
        if node.op == "entry":
            uses = list(zip(node.args[1:], shapes[name_of(node)], strict=True))
        elif node.op in ("==", "!=") and node.args[0].op == "bound":
            uses = [(node.args[1], size_of(node.args[0]))]
        else:
            continue
        found |= {name: length for position, length in uses for name in _names_in(position)}
    return found


def _names_in(position: Node) -> Iterator[str]:
    if position.op == "entry" and position.value == WHOLE_NUMBERS:
        yield name_of(position)
    elif position.op in ("max", "min", "add", "piecewise"):
        operands = position.args[::2] if position.op == "piecewise" else position.args
        yield from (name for arg in operands for name in _names_in(arg))


def tidy_with_labels(trace: Node, labels: Mapping[str, Label]) -> Node:
    """The tidy trace, without the care that libraries take of labels that are out of range."""

    def rule(node: Node) -> Node:
        if len(node.args) != 2 or node.op not in (*RELATIONS, "max", "min"):
            return simplified(node)
        for k, arg in enumerate(node.args):
            if arg.op == "entry" and name_of(arg) in labels:
                return _with_label(node, k, labels[name_of(arg)])
        for k, (arg, other) in enumerate((node.args, node.args[::-1])):
            if arg.op == "bound" and is_constant(other):
                return _with_label(node, k, Label(size_of(arg), 0, ()))
            if arg.op == "piecewise" and any(name in labels for name in _names_in(arg)):
                pairs = ((branch, other) if k == 0 else (other, branch) for branch in arg.args[::2])
                return cases(arg.args[1], *(rule(Node(node.op, pair)) for pair in pairs))
        return simplified(node)

    return rebuilt(trace, rule)


def _with_label(node: Node, k: int, label: Label) -> Node:
    """A comparison or a clamp, whose operand k is a label."""
    own, other = node.args[k], node.args[1 - k]
    signs = _possible_signs(other, label.classes)
    if other.op == "bound" and node.op == "==":
        unpadded = (make("!=", own, number(value)) for value in label.padding)
        return make("and", simplified(node), *unpadded)
    if node.op in RELATIONS:
        outcomes = {(sign if k == 0 else -sign) in RELATIONS[node.op] for sign in signs}
        if len(outcomes) > 1:
            return simplified(node)
        result = apply("true" if outcomes.pop() else "false")
    elif (-1 if node.op == "max" else 1) not in signs:
        result = own
    else:
        return simplified(node)

    def at_examples(part: Node) -> Node:
        return number(label.length) if part == label.classes else simplified(part)

    for value in label.padding:
        padded = rebuilt(
            Node(node.op, tuple(number(value) if a is own else a for a in node.args)), at_examples
        )
        result = cases(make("==", own, number(value)), padded, result)
    return result


def _possible_signs(other: Node, classes: Node) -> set[int]:
    """The signs that a class's number minus `other` can have."""
    signs = {-1, 0, 1}
    if (least := literal(make("neg", other))) is not None and least >= 0:
        signs -= {-1, 0} if least else {-1}
    greatest = literal(make("add", classes, make("neg", ONE), make("neg", other)))
    if greatest is not None and greatest <= 0:
        signs -= {1, 0} if greatest else {1}
    return signs
