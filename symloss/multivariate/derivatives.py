"""The gradient and the Hessian, as whole arrays."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from symloss.formula.tree import Node, apply, symbol
from symloss.model import Loss
from symloss.multivariate.calculus import gradient
from symloss.multivariate.indexed import index
from symloss.multivariate.notation import Abbreviations, array_node
from symloss.multivariate.problem import Problem, problem
from symloss.parse.stop_gradient import held_apart, stops_a_variable
from symloss.terms import Atom, Term, as_term
from symloss.terms.budget import Undecided, allowance, spend

Place = tuple[str, tuple[Term, ...]]  # An array's name, and subscripts.

_BUDGET = 1_500_000


class Block(NamedTuple):
    """An array, by its entry at some indices."""

    entry: Term
    axes: tuple[Atom, ...]
    source: tuple[Term, Place] | None = None  # The term that it is the derivative of, and in what.


class Nest(NamedTuple):
    """A `tuple` with a part for each variable, or a `list` along an axis of fixed length."""

    op: str
    parts: list[Nest | Block]
    before: int = 0  # How many axes of its blocks come before its own.


def differentiated(problem: Problem, tree: Nest | Block, names: Sequence[str]) -> Nest | Block:
    """Each block gains the axes of each of these variables."""
    if isinstance(tree, Nest):
        return tree._replace(parts=[differentiated(problem, part, names) for part in tree.parts])

    def along(name: str, axes: tuple[Atom, ...], at: tuple[Term, ...]) -> Nest | Block:
        if len(at) == len(shape := problem.shapes[name]):
            if not axes and tree.source and _order(name, at) < _order(*tree.source[1]):
                term, first = tree.source  # Mixed derivatives are equal, so one is worked out.
                return Block(gradient(gradient(term, name, at), *first), axes)
            return Block(gradient(tree.entry, name, at), axes, (tree.entry, (name, at)))
        if isinstance(size := shape[len(at)], int):
            return Nest(
                "list", [along(name, axes, (*at, as_term(k))) for k in range(size)], len(axes)
            )
        i = index(size, axes)
        return along(name, (*axes, i), (*at, i.term))

    first, *others = (along(name, tree.axes, ()) for name in names)
    return Nest("tuple", [first, *others]) if others else first


def _order(name: str, at: tuple[Term, ...]) -> tuple[str, str]:
    """Any fixed order of the entries, in which mixed derivatives are taken."""
    return name, repr(at)


def blocks(tree: Nest | Block) -> Iterator[Block]:
    if isinstance(tree, Block):
        yield tree
    else:
        yield from (block for part in tree.parts for block in blocks(part))


def derivative_node(loss: Loss, order: int) -> Node | None:
    """The gradient (1) or the Hessian (2), unless it is too long. What is stopped is held."""
    apart, held = held_apart(loss) if stops_a_variable(loss) else (loss, {})
    copies = {copy: apply("stop_gradient", symbol(name)) for copy, name in held.items()}
    try:
        with allowance(_BUDGET):
            return _derivative_node(problem(apart), order).substitute(copies)
    except Undecided:
        return None


def _derivative_node(problem: Problem, order: int) -> Node:
    tree: Nest | Block = Block(problem.term, ())
    for _ in range(order):
        tree = differentiated(problem, tree, problem.variables)
        spend(sum(block.entry.size for block in blocks(tree)))  # As it will be printed.
    short = Abbreviations([block.entry for block in blocks(tree)])

    @cache
    def node(entry: Term, axes: tuple[Atom, ...]) -> Node:
        return array_node(short.shortened(entry), axes)

    def written(part: Nest | Block) -> Node:
        if isinstance(part, Nest):
            return apply(part.op, *map(written, part.parts))
        return node(part.entry, part.axes)

    return short.around(written(tree))
