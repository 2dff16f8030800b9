"""Expressions whose values are arrays, with an axis for each free index behind the batch.

They are the `Expr`s of entrywise code, with the further operations in `_FUNCTIONS` and these two:
`subscript` and `length`. The `value` of such a node holds its fixed options, such as an axis.
"""

from __future__ import annotations

from collections.abc import Sequence
from string import ascii_letters
from typing import NamedTuple

from symloss.export import expr
from symloss.export.expr import Expr, named
from symloss.export.targets.statements import ATOM, CHOICE, Language, Statements
from symloss.terms import Atom

UNIT = named("one")  # A 1 of the type to compute in, on the inputs' device.
Axes = tuple[Atom, ...]

# The functions that NumPy, PyTorch and JAX all have, by the head of their atom.
COMMON_FUNCTIONS = {
    **{name: name for name in ("exp", "log", "sin", "cos", "sinh", "cosh", "abs", "sign")},
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh")},
}
_OF_THE_LIBRARY = ("sqrt", "log1p", "maximum", "minimum", "where", "logical_not", "amin", "argmax")
_OF_THE_RUNTIME = (
    "held indicator integers positions picked padded stacked anywhere cosines tie_breaker "
    "root_or_zero scale_of finite total largest sum_of_others largest_of_others scaled_others "
    "at_most positive_part in_range patched nonzero orthogonal unless_weightless "
    "fused_surprise fused_log_softmax log_softmax log_sigmoid"
)
_FUNCTIONS = {
    **{name: f"xp.{name}" for name in (*COMMON_FUNCTIONS.values(), *_OF_THE_LIBRARY, "pow")},
    **{name: f"_{name}" for name in _OF_THE_RUNTIME.split()},
}
_OPTIONS_FIRST = {"rearranged": "xp.einsum", "contracted": "_contracted", "kernel": "_kernel"}


class Array(NamedTuple):
    value: Expr
    axes: Axes = ()

    def axis(self, i: Atom) -> int:
        """Counted from the end, since the batch's axes stand in front."""
        return self.axes.index(i) - len(self.axes)

    def without(self, i: Atom) -> Axes:
        return tuple(j for j in self.axes if j is not i)

    def relabelled(self, old: Atom, new: Atom) -> Axes:
        return tuple(new if j is old else j for j in self.axes)


def operation(op: str, *args: Expr | float, options: Sequence[object] = ()) -> Expr:
    return Expr(op, tuple(map(expr.wrap, args)), ", ".join(map(repr, options)) or None)


def subscript(value: Expr, subscripts: Sequence[str]) -> Expr:
    """Basic indexing of the last axes."""
    return Expr("subscript", (value,), ", ".join(["...", *subscripts]))


def as_array(value: Expr) -> Expr:
    return value if value.number is None else Expr("mul", (value, UNIT))


def choice(condition: Expr, then: Expr, otherwise: Expr | float) -> Expr:
    """Between two numbers, the libraries would choose a type by themselves."""
    both_numbers = expr.wrap(otherwise).number is not None
    return operation("where", condition, as_array(then) if both_numbers else then, otherwise)


def chosen(condition: Array, then: Array, otherwise: Array | float) -> Array:
    other = otherwise if isinstance(otherwise, Array) else Array(expr.constant(otherwise))
    (value, when, rest), axes = together([then, condition, other])
    return Array(choice(when, value, rest), axes)


def patched(is_label: Array, at_label: Array, elsewhere: Array) -> Array:
    """The same as `chosen`, for a condition that holds at few entries."""
    (rest, when, value), axes = together([elsewhere, is_label, at_label])
    return Array(operation("patched", when, value, as_array(rest)), axes)


def aligned(array: Array, axes: Axes) -> Expr:
    """With its axes in this order, and one of length 1 for each that it lacks."""
    value, own = array
    if own != (wanted := tuple(i for i in axes if i in own)):
        value = einsum("rearranged", [array], wanted)
    if wanted == axes or value.number is not None:
        return value
    if value.op == "neg":
        return -aligned(Array(-value, wanted), axes)
    return subscript(value, [":" if i in own else "None" for i in axes])


def together(arrays: Sequence[Array]) -> tuple[list[Expr], Axes]:
    """The arrays as they broadcast against one another, and the axes that they then have."""
    widest = sorted(arrays, key=lambda array: -len(array.axes))
    axes = tuple(dict.fromkeys(i for array in widest for i in array.axes))
    return [aligned(array, axes) for array in arrays], axes


def einsum(op: str, arrays: Sequence[Array], result: Axes) -> Expr:
    indices = dict.fromkeys(i for array in arrays for i in array.axes)
    letters = dict(zip(indices, ascii_letters, strict=False))

    def spelled(axes: Axes) -> str:
        return "..." + "".join(letters[i] for i in axes)

    pattern = f"{','.join(spelled(array.axes) for array in arrays)}->{spelled(result)}"
    return operation(op, *(array.value for array in arrays), options=[pattern])


def reduced(op: str, array: Array, i: Atom) -> Array:
    return Array(operation(op, array.value, options=[array.axis(i)]), array.without(i))


class Lines(Statements):
    """The statements of a function of arrays, which are the same in every library."""

    def __init__(self, roots: Sequence[Expr]) -> None:
        spellings = {"and": "{0} & {1}", "or": "{0} | {1}", "inf": "xp.inf", "nan": "xp.nan"}
        super().__init__(Language(spellings), ["one"], roots)

    def _spelling(self, node: Expr) -> tuple[str, Sequence[int], int]:
        if node.op == "subscript":
            return f"{{0}}[{node.value}]", [ATOM], ATOM
        if node.op == "length":
            return f"{{0}}.shape[{node.value}]", [ATOM], ATOM
        slots = [f"{{{k}}}" for k in range(len(node.args))]
        options = [str(node.value)] if node.value else []
        if node.op in _OPTIONS_FIRST:
            call = f"{_OPTIONS_FIRST[node.op]}({', '.join([*options, *slots])})"
        elif node.op in _FUNCTIONS:
            call = f"{_FUNCTIONS[node.op]}({', '.join([*slots, *options])})"
        else:
            return super()._spelling(node)
        return call, [CHOICE] * len(slots), ATOM
