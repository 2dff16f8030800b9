"""The loss of a Python function, which takes a batch and whose arrays have no stated shapes.

Where it can be, it is read as the loss of one sample. Each argument is told which shapes it may
have, so that generated code either gives what the function gives or raises an error.
"""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from symloss.errors import LossError
from symloss.formula.constants import rational
from symloss.formula.tree import ARRAY_OPERATIONS, REDUCTIONS, Node, apply, operands, symbol
from symloss.model import Argument, Domain, Loss, Parameter, Variable
from symloss.parse import operations
from symloss.parse.calls import Parsed, RankNeed
from symloss.parse.roles.assembly import assembled
from symloss.parse.roles.broadcasting import with_matching_shapes
from symloss.parse.roles.declarations import Roles
from symloss.parse.roles.guessing import has_arrays
from symloss.parse.samples import one_sample

_WHOLE_AXES = ("slice", "ellipsis")


def loss_of_code(parsed: Parsed, roles: Roles, valued: Collection[str]) -> Loss:
    loss = with_matching_shapes(_in_samples(parsed, roles, valued), parsed.marked or parsed.formula)
    settings = {p.name for p in loss.parameters} - set(loss.data)
    if sum(a.default is None and a.stands_for not in settings for a in loss.arguments) == 1:
        return loss
    # Beside other inputs, p may be any prediction, and the function has a value for it.
    variables = (replace(variable, domain=Domain()) for variable in loss.variables)
    return replace(loss, variables=tuple(variables))


def _in_samples(parsed: Parsed, roles: Roles, valued: Collection[str]) -> Loss:
    arrays = roles.variables.keys() | roles.data
    parsed = replace(parsed, formula=_reduced_once(parsed.formula, arrays))
    if not has_arrays(parsed.formula):
        loss = assembled(parsed, roles, valued)
        if parsed.rank_needs:  # It reshapes, which changes how its arguments broadcast.
            rank = max(need.ranks[0] for need in parsed.rank_needs)
            arguments = (replace(a, axes=rank) if _is_input(a, loss) else a for a in loss.arguments)
            loss = replace(loss, arguments=tuple(arguments))
        return loss
    if not any(roles.shapes.values()):
        parsed = _in_rows(replace(parsed, formula=_over_rows_too(parsed.formula)), roles)
    if _keeps_an_axis(parsed.formula):
        with suppress(LossError):  # Its arrays may be vectors after all, with nothing left over.
            return _one_for_each_sample(parsed, roles, valued)
    whole = assembled(parsed, roles, valued)
    return _with_axes(one_sample(whole) or whole, whole, parsed)


def _one_for_each_sample(parsed: Parsed, roles: Roles, valued: Collection[str]) -> Loss:
    whole = assembled(replace(parsed, formula=apply("sum", parsed.formula)), roles, valued)
    loss = one_sample(whole, only_vectors=True)
    if loss is None:
        raise LossError("The result is not one number for each sample.")
    return _with_axes(replace(loss, reduction="none"), whole, parsed)


def _in_rows(parsed: Parsed, roles: Roles) -> Parsed:
    """A sum of everything over `x.shape[0]` is the same for any shape as for its flattened rows."""
    parts = [node for node in parsed.formula.walk() if node.op in ARRAY_OPERATIONS]
    counts = [node for node in parts if node == operations.count(node.args[0], 0)]
    are_totals = all(n in counts or (n.op in ("sum", "mean") and _is_total(n)) for n in parts)
    if parsed.rank_needs or not counts or not are_totals:
        return parsed
    needs = (RankNeed(symbol(name), (2,), True) for name in roles.variables | roles.data)
    return replace(parsed, rank_needs=tuple(needs))


def _is_total(node: Node) -> bool:
    return node.op in (*REDUCTIONS, "len", "size") and "axis" not in operands(node)[1]


def _reduced_once(node: Node, arrays: Collection[str]) -> Node:
    """Without the sum or the mean of what is one number already, which libraries allow."""

    def is_number(part: Node) -> bool:
        if part.op == "symbol":
            return part.value not in arrays
        if part.op in ARRAY_OPERATIONS:
            return _is_total(part)
        return all(map(is_number, part.args))

    node = Node(node.op, tuple(_reduced_once(arg, arrays) for arg in node.args), node.value)
    is_idle = node.op in ("sum", "mean") and _is_total(node) and has_arrays(node.args[0])
    return node.args[0] if is_idle and is_number(node.args[0]) else node


def _keeps_an_axis(node: Node) -> bool:
    """Whether a reduction along one axis is outside every reduction of all."""
    if _is_total(node) or node.op == "size":
        return False
    is_along_one = node.op in REDUCTIONS or (node.op == "index" and node.args[1].op in _WHOLE_AXES)
    return is_along_one or any(map(_keeps_an_axis, node.args))


def _has_classes(node: Node) -> bool:
    """Whether an array has an axis of classes, besides any of samples."""
    if node.op in ("softmax", "log_softmax", "onehot"):
        return True
    if node.op in REDUCTIONS:
        return "keepdims" in operands(node)[1]
    return node.op not in ARRAY_OPERATIONS and any(map(_has_classes, node.args))


def _over_rows_too(node: Node) -> Node:
    """A sum or mean of everything as one over the classes and then the samples, to show both."""
    node = Node(node.op, tuple(map(_over_rows_too, node.args)), node.value)
    has_axis = any(part.op == "keyword" and part.value == "axis" for part in node.walk())
    if node.op in ("sum", "mean") and _is_total(node) and has_axis and _has_classes(node.args[0]):
        return apply(node.op, operations.reduce(node.op, node.args[0], -1))
    return node


def _with_axes(loss: Loss, whole: Loss, parsed: Parsed) -> Loss:
    """`whole` is the loss of all the samples, and `loss` is that or the loss of one."""
    inputs: list[Variable | Parameter] = [*whole.variables, *whole.parameters]
    shapes = {each.name: each.shape for each in inputs}
    parts = [node for node in whole.formula.walk() if node.op in ARRAY_OPERATIONS]
    ignores_shape = all(_is_total(node) and node.op != "len" for node in parts)
    ignores_shape &= all(need.is_flattening and need.ranks == (1,) for need in parsed.rank_needs)
    in_rows = {
        name
        for need in parsed.rank_needs
        if need.is_flattening and need.ranks == (2,)
        for name in need.array.symbols()
    }
    counts_from_back = not parsed.rank_needs and all(map(_counts_from_back, parts))
    samples = shapes[whole.variables[0].name][:1]

    def fitted(argument: Argument) -> Argument:
        if argument.name == "reduction" and (loss is whole or _has_rows_of_losses(whole.formula)):
            return replace(argument, is_fixed=True)
        if argument.stands_for not in shapes:
            return argument
        shape = shapes[str(argument.stands_for)]
        is_batch = loss is not whole and (shape[:1] == samples or loss.is_entrywise)
        if is_batch and counts_from_back:
            return argument
        if argument.stands_for in in_rows and len(shape) == 2:
            return replace(argument, axes="rows")
        if ignores_shape and len(shape) == 1:
            return replace(argument, axes="flattened")
        return argument if is_batch and not shape else replace(argument, axes=len(shape))

    return replace(loss, arguments=tuple(map(fitted, whole.arguments)))


def _has_rows_of_losses(formula: Node) -> bool:
    """Whether the function reduces a matrix, which reduction="none" would then have to return."""
    match formula:
        case Node("sum" | "mean", (Node(op, (inner, _)),)) if op == formula.op:
            return _has_classes(inner)
    return False


def _counts_from_back(node: Node) -> bool:
    """Whether an operation means the same with more axes of samples in front."""
    if node.op == "index":
        return node.args[1].op == "ellipsis"
    if node.op in ("sum", "mean", "size") and _is_total(node):
        return True
    axis = operands(node)[1].get("axis")
    return node.op == "onehot" or (axis is not None and (rational(axis) or 0) < 0)


def _is_input(argument: Argument, loss: Loss) -> bool:
    return argument.stands_for in (*(variable.name for variable in loss.variables), *loss.data)
