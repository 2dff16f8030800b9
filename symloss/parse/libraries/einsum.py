"""Einstein's summation, as a product of broadcast arrays and a sum over some of its axes."""

from __future__ import annotations

import re
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from symloss.errors import LossError
from symloss.formula.tree import Node, apply
from symloss.parse import limits
from symloss.parse import operations as ops
from symloss.parse.functions import NONE, joined
from symloss.parse.libraries.binding import numeric
from symloss.parse.libraries.layout import ranked


def einsum(*given: Node) -> Node:
    """Of an equation such as "bd,bnd->bn", and then the arrays, which may be in a list."""
    equation = str(given[0].value).replace(" ", "") if given and given[0].op == "text" else ""
    if not re.fullmatch(r"[A-Za-z]+(,[A-Za-z]+)*->[A-Za-z]*", equation):
        raise LossError("Give einsum's equation in letters, with its output, as in 'bd,bd->b'.")
    *inputs, output = re.split(",|->", equation)
    arrays = given[1].args if [each.op for each in given[1:]] == ["tuple"] else given[1:]
    if len(arrays) != len(inputs) or not set(output) <= set("".join(inputs)):
        raise LossError("The equation of einsum does not fit its arrays.")
    order = _common_order([*inputs, output])
    factors = (_spread(x, letters, order) for x, letters in zip(arrays, inputs, strict=True))
    product = joined("mul", *factors)
    summed = [axis for axis, letter in enumerate(order) if letter not in output]
    return ops.reduce("sum", product, summed) if summed else product


def _common_order(subscripts: list[str]) -> list[str]:
    """An order of all the axes in which each array has its own."""
    sorter = TopologicalSorter[str]({letter: () for each in subscripts for letter in each})
    for letters in subscripts:
        for earlier, later in pairwise(letters):
            sorter.add(later, earlier)
    try:
        order = list(sorter.static_order())
    except CycleError:
        raise LossError("An einsum may not swap or repeat axes. Use .T or diag.") from None
    if len(order) > limits.MAX_RANK:
        raise LossError(f"An einsum may have up to {limits.MAX_RANK} different letters.")
    return order


def _spread(x: Node, letters: str, order: list[str]) -> Node:
    """With an axis of length 1 for each letter that it lacks."""
    x = ranked(ops.as_number(numeric(x)), len(letters))
    subscripts = [ops.WHOLE_AXIS if letter in letters else NONE for letter in order]
    return apply("index", x, *subscripts) if NONE in subscripts else x
