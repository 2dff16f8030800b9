"""A result that is text to its reader, and a tree to symloss and to SymPy."""

from __future__ import annotations

from typing import Any

from symloss.formula.printing import to_text
from symloss.formula.tree import Node, number

# For a loss that came from SymPy, the caller's own symbol for each name in its formula.
SymPySymbols = tuple[tuple[str, Any], ...]


class Expression(str):
    """A formula, a condition or a set. It prints and compares as its text in SymPy's syntax.

    `sympy.sympify` gives the object itself, in the symbols of `loss.expression`.
    """

    tree: Node
    sympy_symbols: SymPySymbols

    def __new__(cls, tree: Node, sympy_symbols: SymPySymbols = ()) -> Expression:
        self = super().__new__(cls, to_text(tree))
        self.tree, self.sympy_symbols = tree, sympy_symbols
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Expression, (self.tree, self.sympy_symbols)

    def _sympy_(self) -> Any:
        from symloss.formula.symbolic import to_sympy

        return to_sympy(self.tree, self.sympy_symbols)


def tree_of(value: object) -> Node | None:
    """The tree of a verdict's value or a case's condition. None for a word or a truth value."""
    if isinstance(value, Expression):
        return value.tree
    return number(value) if type(value) is int else None
