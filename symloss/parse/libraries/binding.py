"""Matching the arguments of a call to a row of the table.

A row is a function whose parameters are the library's own, in its order. What symloss cannot
honour is left out, so passing it is an error. Each argument arrives as a tree, and is converted:

| The parameter                          | Receives                                     |
|----------------------------------------|----------------------------------------------|
| is named axis, dim, dims or start_dim  | a whole number, a tuple of them, or None     |
| is named condition, cond or mask       | a condition                                  |
| has a default that is a bool or a str  | the same kind                                |
| is *args, or is in `_UNCONVERTED`      | the tree as it is                            |
| otherwise                              | a number, or None if its default is None     |
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from symloss.errors import LossError
from symloss.formula.constants import rational, truth
from symloss.formula.tree import Node
from symloss.parse import functions
from symloss.parse.operations import Axes, as_condition, as_number
from symloss.parse.values import is_numeric, kind_of, number_type

Row = Callable[..., Node]
Rows = dict[str, Row]

_AXES = ("axis", "dim", "dims", "start_dim")
_CONDITIONS = ("condition", "cond", "mask")
_UNCONVERTED = ("shape", "dtype", "arrays", "ord", "p", "q")
_WITHOUT_EFFECT = ("device", "name", "requires_grad", "non_blocking", "validate_args")


def bind(name: str, row: Row, args: Sequence[Node], named: Mapping[str, Node]) -> dict[str, Any]:
    """The row's parameters that are given, converted. One that is *args has a tuple."""
    signature = inspect.signature(row)
    kept = {key: value for key, value in named.items() if not _is_idle(key, value, signature)}
    try:
        bound = signature.bind(*args, **kept)
    except TypeError as error:
        usage = ", ".join(signature.parameters)
        raise LossError(f"symloss reads {name}({usage}), and no other form: {error}.") from None
    converted = {}
    for key, given in bound.arguments.items():
        try:
            converted[key] = _converted(signature.parameters[key], given)
        except LossError as error:
            raise LossError(f"Wrong argument '{key}' of {name}. {error}") from None
    return converted


def invoke(row: Row, arguments: dict[str, Any]) -> Node:
    bound = inspect.BoundArguments(inspect.signature(row), arguments)
    return row(*bound.args, **bound.kwargs)


def _is_idle(key: str, value: Node, signature: inspect.Signature) -> bool:
    """Whether a keyword leaves the numbers as they are."""
    if key in signature.parameters:
        return False
    if key == "dtype":
        return value.op == "none" or number_type(value) == "float"
    return key in _WITHOUT_EFFECT or (key in ("out", "weight") and value.op == "none")


def _converted(parameter: inspect.Parameter, given: Any) -> Any:
    name, default = parameter.name, parameter.default
    if name in _UNCONVERTED or parameter.kind is parameter.VAR_POSITIONAL:
        return given
    if name in _AXES:
        return axes(given)
    if isinstance(default, bool):
        if (flag := truth(given)) is None:
            raise LossError("It must be True or False.")
        return flag
    if isinstance(default, str):
        if given.op != "text":
            raise LossError("It must be a word in quotation marks.")
        return given.value
    if default is None and given.op == "none":
        return None
    return as_condition(numeric(given)) if name in _CONDITIONS else as_number(numeric(given))


def numeric(value: Node) -> Node:
    if not is_numeric(value):
        raise LossError(f"A number or an array is needed here, not {kind_of(value)}.")
    return value


def whole(value: Node) -> int:
    if (exact := rational(value)) is None or exact.denominator > 1:
        raise LossError("A whole number is needed here, written out.")
    return int(exact)


def axes(value: Node) -> Axes:
    if value.op == "none":
        return None
    return tuple(map(whole, value.args)) if value.op == "tuple" else whole(value)


def single(axis: Axes) -> int:
    if not isinstance(axis, int):
        raise LossError("Give one axis.")
    return axis


def spelled(rows: Mapping[str, Row], *modules: str) -> Rows:
    """The rows under their full names. A key may list several names, with spaces between."""
    return {
        f"{m}.{name}": row for m in modules for key, row in rows.items() for name in key.split()
    }


def unary(names: str) -> Rows:
    """Functions of one number that a library spells as formulas do."""

    def row(name: str) -> Row:
        return lambda x, /: functions.FUNCTIONS[name](x)

    return {name: row(name) for name in names.split()}
