"""One table of the libraries' qualified names, each with its own signature and meaning."""

from __future__ import annotations

import inspect
import re
from collections.abc import Mapping, Sequence

from symloss.errors import LossError
from symloss.formula.tree import INFINITY, Node, operands, symbol
from symloss.functions import FUNCTIONS as SPECIAL_FUNCTIONS
from symloss.parse import functions
from symloss.parse.functions import NONE, E
from symloss.parse.libraries import (
    distributions,
    keras_rows,
    layout,
    numpy_rows,
    torch_loss_rows,
    torch_rows,
)
from symloss.parse.libraries.binding import Row, bind, invoke, unary
from symloss.parse.messages import suggestion
from symloss.parse.values import text

LOSSES = {**numpy_rows.LOSS_ROWS, **torch_loss_rows.LOSS_ROWS, **keras_rows.LOSS_ROWS}
ROWS = {
    **{
        qualified: unary(name)[name]
        for name, function in SPECIAL_FUNCTIONS.items()
        for qualified in function.library_names
    },
    **numpy_rows.FUNCTION_ROWS,
    **torch_rows.FUNCTION_ROWS,
    **keras_rows.FUNCTION_ROWS,
    **distributions.ROWS,
    **LOSSES,
}
CLASSES = torch_rows.CLASSES
CONSTANTS = {
    **{
        f"{module}.{name}": value
        for module in ("math", "numpy", "jax.numpy", "torch")
        for name, value in {"pi": Node("pi"), "e": E, "inf": INFINITY}.items()
    },
    **{f"sympy.{name}": functions.CONSTANTS[name] for name in ("pi", "E", "oo")},
    **numpy_rows.CONSTANTS,
    "numpy.newaxis": NONE,
    "jax.numpy.newaxis": NONE,
    "tensorflow.newaxis": NONE,
}
# The parameters by which the libraries' losses take their target.
_TARGETS = ("target", "targets", "labels", "y_true")


def member(name: str) -> Node:
    """What a full name stands for: a constant, or else something to call or to look into."""
    name = re.sub(r"^tensorflow\.(?=keras\b)", "", name)
    name = re.sub(r"^sympy\.(?=special\b|linalg\b)", "scipy.", name)  # Both are imported as sp.
    return CONSTANTS.get(name) or Node("library", value=name)


def call(
    callee: Node, args: Sequence[Node], named: Mapping[str, Node]
) -> tuple[Node, dict[str, str]]:
    """The result and, if it is a loss, the role of each name that it was handed."""
    name = str(callee.value)
    if callee.op == "configured":
        named = {**operands(callee)[1], **named}
    elif callee.op != "library":
        raise LossError("This is not a function that the code defines, or that symloss reads.")
    elif name in CLASSES:
        return _configured(name, args, named), {}
    elif name.startswith("sympy.") and name.removeprefix("sympy.") in functions.FUNCTIONS:
        return functions.call(name.removeprefix("sympy."), args, named), {}
    row = _row(name)
    if name.startswith("torch."):  # PyTorch takes NumPy's words too.
        words = {"axis": "dim", "keepdims": "keepdim"}
        named = {words.get(key, key): value for key, value in named.items()}
    given = bind(name, row, args, named)
    roles, target = {}, "probability" if "cross_entropy" in name else "target"
    for parameter in inspect.signature(row).parameters.values():
        value = given.get(parameter.name)
        if name in LOSSES and isinstance(value, Node) and layout.bare(value).op == "symbol":
            role = "number" if isinstance(parameter.default, Node) else "input"
            roles[str(layout.bare(value).value)] = target if parameter.name in _TARGETS else role
    return invoke(row, given), roles


def usual_call(instance: Node) -> tuple[list[Node], dict[str, Node]]:
    """What `nn.MSELoss()` alone is called with: a prediction f and a target y, unreduced.

    A mean that divides by the weights of the classes is kept, since no one sample's loss holds it.
    """
    name, options = str(instance.value), operands(instance)[1]
    if name not in LOSSES:
        raise LossError("This is no loss until it is called, as in nn.Softplus()(r).")
    usual = {"input": "f", "target": "y"}
    inputs = (
        p.name for p in inspect.signature(ROWS[name]).parameters.values() if p.default is p.empty
    )
    takes_classes = "ignore_index" in inspect.signature(ROWS[name]).parameters
    is_weighted = takes_classes and not options.keys().isdisjoint({"weight", "ignore_index"})
    reduction = options.get("reduction", text("mean" if is_weighted else "none"))
    return [symbol(usual.get(each, each)) for each in inputs], {"reduction": reduction}


def _row(name: str) -> Row:
    if name in ROWS:
        return ROWS[name]
    module, _, last = name.rpartition(".")
    siblings = (other.rpartition(".") for other in (*ROWS, *CLASSES))
    hint = suggestion(last, (word for owner, _, word in siblings if owner == module))
    advice = "Write out its formula, or hand the running code to symloss.trace."
    raise LossError(f"symloss does not read {name}. {advice}{hint}")


def _configured(name: str, args: Sequence[Node], named: Mapping[str, Node]) -> Node:
    """An instance of a class such as nn.HuberLoss, which holds keywords for its function."""
    function, *positional = CLASSES[name].split()
    if len(args) > len(positional) or set(positional[: len(args)]) & set(named):
        raise LossError(f"Give the options of {name} by name, each once.")
    options = {**dict(zip(positional, args, strict=False)), **named}
    keywords = (Node("keyword", (value,), key) for key, value in options.items())
    return Node("configured", tuple(keywords), function)
