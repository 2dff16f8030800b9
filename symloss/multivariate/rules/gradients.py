"""Gradients, and their squared length, as terms that the rules can bound."""

from __future__ import annotations

from collections.abc import Iterator

from symloss.multivariate.building import build, over, replaced
from symloss.multivariate.calculus import gradient
from symloss.multivariate.derivatives import Block, blocks, differentiated
from symloss.multivariate.indexed import free, name_of
from symloss.multivariate.problem import Problem
from symloss.multivariate.rules.steps import Moving
from symloss.terms import ONE, Atom, Term, total


def partial_derivative(term: Term, x: Atom) -> Term:
    return _in_signs(gradient(term, name_of(x), x.args[1:]))


def squared_gradient(problem: Problem, term: Term, moving: Moving) -> Term:
    outside = tuple(sorted(free(term), key=lambda i: i.name))

    def squares() -> Iterator[Term]:
        for name in sorted(x.name for x in moving & term.symbols):
            for entry, axes, _ in blocks(differentiated(problem, Block(term, outside), [name])):
                square = _in_signs(entry) ** 2
                for i in axes[len(outside) :]:
                    square = over("sum", i, ONE, square)
                yield square

    return total(squares())


def _in_signs(term: Term) -> Term:
    """The term with each step function written through `sign`, which the rules can bound."""

    def rule(atom: Atom) -> Term | None:
        return (1 + build("sign", _in_signs(atom.arg))) / 2 if atom.head == "Heaviside" else None

    return replaced(term, rule)
