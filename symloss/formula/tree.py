"""The syntax tree of a formula.

Nothing is simplified here, so `x/x` still shows that it needs x != 0, and building a tree never
compares or evaluates numbers.

| `op`                               | `args`                                               |
|------------------------------------|------------------------------------------------------|
| number, symbol                     | none; `value` is a Fraction or a name                |
| pi, e, oo, true, false             | none                                                 |
| add, mul, max, min, and, or        | two or more                                          |
| div, pow, and each of `RELATIONS`  | two                                                  |
| neg, not, abs, sign, sqrt          | one                                                  |
| each of `symloss.functions`        | one                                                  |
| stop_gradient                      | one, whose value it has, without its slope           |
| piecewise                          | value, condition, value, condition, ...; first wins  |

A formula of vectors and matrices also has these, which mean what they do in NumPy:

| `op`                               | `args`                                               |
|------------------------------------|------------------------------------------------------|
| index                              | an array, then subscripts; two are none and ellipsis |
| slice                              | start and stop, either of which may be none          |
| transpose; matmul                  | one; two                                             |
| each of `ARRAY_FUNCTIONS`          | operands, then keyword nodes, whose `value` is a name|
| for                                | body, condition, then each index: a bound or a range |
| named                              | one, which the formula defines as the name in `value` |
| bound; range                       | none, and `value` is a name; a bound and its count   |

Results may also hold `decimal`, whose `value` is rounded digits as text, and other calls. A
derivative may be a `tuple` or a `list`, or a `let`: some `define` nodes, and then their user. A
verdict's value may also be one of these:

| `op`                               | `args`                                               |
|------------------------------------|------------------------------------------------------|
| interval                           | its ends; `value` is its brackets, such as "[)"      |
| union                              | points and intervals; with none it is the empty set  |
| equation                           | its two sides                                        |
| phrase                             | what fills each {} of the wording in `value`         |
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

REDUCTIONS = ("sum", "mean", "prod", "amax", "amin", "logsumexp", "norm")
ARRAY_FUNCTIONS = (
    *REDUCTIONS,
    *("softmax", "log_softmax", "dot", "outer", "diag", "onehot", "len", "size", "arange"),
)
ARRAY_OPERATIONS = (*ARRAY_FUNCTIONS, "index", "transpose", "matmul", "for")
# The signs of left - right for which each relation holds.
RELATIONS = {"<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}, "==": {0}, "!=": {-1, 1}}
OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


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

    def unnamed(self) -> Node:
        """The formula with its definitions written out."""
        args = tuple(arg.unnamed() for arg in self.args)
        return args[0] if self.op == "named" else Node(self.op, args, self.value)

    def with_definitions(self) -> Node:
        """For printing: a `let` of the named parts, if they can be lifted out as they are."""
        named = list(dict.fromkeys(node for node in self.walk() if node.op == "named"))
        if not named:
            return self
        names = [node.value for node in named]
        loose = any(map(_has_loose_index, named))
        if loose or len({*names, *self.symbols()}) < len(names) + len(self.symbols()):
            return self.unnamed()
        named.sort(key=lambda node: sum(part.op == "named" for part in node.walk()))
        return Node("let", (*(Node("define", node.args, node.value) for node in named), self))


def _has_loose_index(node: Node) -> bool:
    loops = (i for loop in node.walk() if loop.op == "for" for i in loop.args[2:])
    own = {part for index in loops for part in index.walk()}
    return any(part.op == "bound" and part not in own for part in node.walk())


def number(value: int | Fraction) -> Node:
    return Node("number", value=Fraction(value))


def symbol(name: str) -> Node:
    return Node("symbol", value=name)


def apply(op: str, *args: Node) -> Node:
    return Node(op, args)


def cases(piecewise: Node) -> list[tuple[Node, Node]]:
    """The (value, condition) pairs of a piecewise node."""
    return list(zip(piecewise.args[::2], piecewise.args[1::2], strict=True))


def operands(call: Node) -> tuple[list[Node], dict[str, Node]]:
    """The arguments of an array function: by position, and by name."""
    named = {str(arg.value): arg.args[0] for arg in call.args if arg.op == "keyword"}
    return [arg for arg in call.args if arg.op != "keyword"], named


TRUE = Node("true")
INFINITY = Node("oo")
