"""The methods and attributes of arrays and tensors, which are mostly the library's functions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from symloss.errors import LossError
from symloss.formula.tree import Node, apply
from symloss.parse import libraries
from symloss.parse import operations as ops
from symloss.parse.functions import ZERO
from symloss.parse.libraries import common, distributions, layout
from symloss.parse.libraries.binding import Rows, bind, invoke, numeric, spelled, whole
from symloss.parse.values import number_type, opaque, text

# Both NumPy and PyTorch have these, with other meanings.
_AMBIGUOUS = ("max", "min", "var", "std")


def _to(x: Node, /, *destinations: Node, dtype: Node | None = None) -> Node:
    """To a device, a dtype, or those of another tensor."""
    types = [each for each in (*destinations, dtype) if each and number_type(each)]
    return layout.cast(x, types[0]) if types else x


def _size(x: Node, /, dim: ops.Axes = None) -> Node:
    return apply("shape", x) if dim is None else ops.count(x, dim)


def _transpose(x: Node, /, *axes: Node) -> Node:
    if not axes:
        return apply("transpose", x)
    if len(axes) != 2 or set(map(whole, axes)) not in ({0, 1}, {-1, -2}):
        raise LossError("Only the two axes of a matrix can be swapped.")
    return apply("transpose", layout.ranked(x, 2))


_OWN: Rows = spelled(
    {
        "float double half cpu cuda contiguous numpy": common.same,
        "copy": common.copied,
        "long int": lambda x, /: layout.cast(x, text("int")),
        "bool": lambda x, /: ops.as_condition(x),
        "astype type": lambda x, /, dtype: layout.cast(x, dtype),
        "to": _to,
        "type_as expand_as": lambda x, other, /: x,
        "view reshape": lambda x, /, *shape: layout.reshape(x, shape),
        "view_as reshape_as": lambda x, other, /: layout.reshape_as(x, other),
        "where": lambda x, /, condition, other: ops.where(condition, x, other),
        "size": _size,
        "nelement": lambda x, /: ops.count(x),
        "transpose": _transpose,
        "dot": common.binary("dot"),
        "fill": lambda x, /, value: value,
        "new_zeros": lambda x, shape, /: common.filled(ZERO)(shape),
        "new_tensor": lambda x, data, /: data,
    },
    "",
)


def call(
    name: str, x: Node, args: Sequence[Node], named: Mapping[str, Node], library: str | None
) -> Node:
    """`x.name(...)`. `library` is numpy or torch, if the code around shows which."""
    method = f".{name}"
    if name == "item":
        return x if library == "numpy" else apply("item", numeric(x))
    if (x.op, name, len(args) + len(named)) == ("distribution", "log_prob", 1):
        return distributions.log_prob(x, ops.as_number(numeric(*args, *named.values())))
    if row := _OWN.get(method):
        return invoke(row, bind(method, row, [x, *args], named))
    library = _library_of(name, args, named, library) if name in _AMBIGUOUS else "torch"
    if f"{library}.{name}" not in libraries.ROWS:
        raise LossError(f"The method .{name}() has no meaning in a loss's formula.")
    return libraries.call(libraries.member(f"{library}.{name}"), [x, *args], named)[0]


def _library_of(
    name: str, args: Sequence[Node], named: Mapping[str, Node], library: str | None
) -> str:
    if {"dim", "keepdim", "unbiased", "correction"} & set(named):
        return "torch"
    if name in ("var", "std"):
        if library is None and "ddof" not in named:
            raise LossError(f"Libraries differ on .{name}(). Write np.{name} or torch.{name}.")
    elif library is None and args:
        raise LossError(f"Write {name}imum(a, b) for two numbers, or .{name}(axis=...).")
    return library or "numpy"


def attribute(x: Node, name: str) -> Node:
    if x.op == "library":
        return libraries.member(f"{x.value}.{name}")
    if (x.op, name) == ("extremes", "values"):
        return x.args[0]
    x = numeric(x)
    match name:
        case "T":
            return apply("transpose", x)
        case "shape":
            return apply("shape", x)
        case "size":
            return ops.count(x)
        case "data":
            return ops.stop_gradient(x)
        case "dtype":
            return text("float")
        case "device":
            return opaque("a device")
    raise LossError(f"The attribute .{name} has no meaning in a loss's formula.")
