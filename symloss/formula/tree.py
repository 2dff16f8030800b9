"""The syntax tree of a formula.

Nothing is simplified here, so `x/x` still shows that it needs x != 0, and building a tree never
compares or evaluates numbers.

| `op`                               | `args`                                               |
|------------------------------------|------------------------------------------------------|
| number, symbol                     | none; `value` is a Fraction or a name                |
| pi, e, oo, true, false             | none                                                 |
| add, mul, max, min, and, or        | two or more                                          |
| div, pow, and each of `RELATIONS`  | two                                                  |
| neg, not, and each of `FUNCTIONS`  | one                                                  |
| piecewise                          | value, condition, value, condition, ...; first wins  |

Results may also hold `decimal`, whose `value` is rounded digits as text, and other calls.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

FUNCTIONS = (
    *("abs", "sign", "sqrt", "exp", "log", "erf", "erfc"),
    *("sin", "cos", "tan", "asin", "acos", "atan"),
    *("sinh", "cosh", "tanh", "sech", "asinh"),
)
# The signs of left - right for which each relation holds.
RELATIONS = {"<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}, "==": {0}, "!=": {-1, 1}}


@dataclass(frozen=True, slots=True)
class Node:
    op: str
    args: tuple[Node, ...] = ()
    value: Fraction | str | None = None

    def walk(self) -> Iterator[Node]:
        yield self
        for arg in self.args:
            yield from arg.walk()

    def symbols(self) -> tuple[str, ...]:
        """The names in the formula, in order of first appearance."""
        return tuple(dict.fromkeys(str(n.value) for n in self.walk() if n.op == "symbol"))

    def substitute(self, values: Mapping[str, Node]) -> Node:
        if self.op == "symbol":
            return values.get(str(self.value), self)
        return Node(self.op, tuple(arg.substitute(values) for arg in self.args), self.value)


def number(value: int | Fraction) -> Node:
    return Node("number", value=Fraction(value))


def symbol(name: str) -> Node:
    return Node("symbol", value=name)


def apply(op: str, *args: Node) -> Node:
    return Node(op, args)


def cases(piecewise: Node) -> list[tuple[Node, Node]]:
    """The (value, condition) pairs of a piecewise node."""
    return list(zip(piecewise.args[::2], piecewise.args[1::2], strict=True))


TRUE = Node("true")
INFINITY = Node("oo")
