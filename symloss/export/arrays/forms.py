"""The losses that a module is planned from: the given one, made ready, and one for soft labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from symloss.errors import LossError
from symloss.formula.tree import TRUE, Node, apply, number, symbol
from symloss.model import Loss, Shape
from symloss.multivariate.indexed import REDUCTIONS, bound, size_of
from symloss.multivariate.problem import lower, problem
from symloss.parse.messages import quoted
from symloss.pieces.floats import to_float
from symloss.terms import ONE


def with_arguments_free(
    loss: Loss, arguments: Sequence[str]
) -> tuple[Loss, dict[str, float | None]]:
    """The loss at its defaults but for the arguments, and their defaults."""
    loss = loss.at_defaults()
    scalars, values = {p.name: p for p in loss.parameters if not p.is_data}, loss.values
    for name in set(arguments) - set(scalars):
        known = f"Its parameters are {', '.join(scalars)}." if scalars else "It has none."
        raise LossError(f"{name} is not a parameter of {quoted(loss.title)}. {known}")
    for p in scalars.values():
        if p.value is None and p.presumed_positive and p.name not in (*arguments, *loss.data):
            raise LossError(
                f"{p.name} has no value. Give it one (--param {p.name}=VALUE), "
                f"or keep it as an argument (--argument {p.name})."
            )
    defaults = {a: to_float(lower(values[a])) if a in values else None for a in arguments}
    freed = (replace(p, value=None) if p.name in arguments else p for p in loss.parameters)
    return replace(loss, parameters=tuple(freed)), defaults


def shapes_of(loss: Loss) -> dict[str, Shape]:
    """Of the variables, then the data, then the other names that have no value."""
    unset = {p.name: p.shape for p in loss.parameters if p.value is None}
    data = {name: unset[name] for name in loss.data}
    return {v.name: v.shape for v in loss.variables} | data | unset


def with_fixed_axes_named(loss: Loss) -> Loss:
    """Each fixed length as a name, where that lets a reduction over it stay one operation.

    Written out, the derivatives of a matrix product would grow as the fifth power of the length.
    """
    lengths = {n for shape in shapes_of(loss).values() for n in shape if isinstance(n, int)}
    for length in sorted(lengths, reverse=True):
        named = _with_name_for(length, loss)
        try:
            atoms = problem(named).term.all_atoms()
        except LossError:  # It has a slice or a product that needs the length.
            continue
        if any(a.head in REDUCTIONS and size_of(bound(a)) == str(length) for a in atoms):
            loss = named
    return loss


def _with_name_for(length: int, loss: Loss) -> Loss:
    name = str(length)

    def renamed(shape: Shape) -> Shape:
        return tuple(name if size == length else size for size in shape)

    def in_ranges(node: Node) -> Node:
        if node.op in ("range", "arange") and node.args[-1] == number(length):
            return Node(node.op, (*node.args[:-1], symbol(name)))
        return Node(node.op, tuple(map(in_ranges, node.args)), node.value)

    parameters = (
        replace(p, shape=renamed(p.shape), label_of=name if p.label_of == length else p.label_of)
        for p in loss.parameters
    )
    variables = (replace(v, shape=renamed(v.shape)) for v in loss.variables)
    formula = in_ranges(loss.formula)
    return replace(loss, formula=formula, variables=tuple(variables), parameters=tuple(parameters))


def class_label(loss: Loss) -> str | None:
    """The label of a loss that has just one for each sample, and makes no exception for any."""
    labels = [p for p in loss.parameters if p.label_of is not None]
    if len(labels) != 1 or labels[0].shape:
        return None
    return labels[0].name if problem(loss).needed[labels[0].name] is ONE else None


def with_soft_label(loss: Loss, name: str) -> Loss | None:
    """The mean loss when the label is drawn from a vector of probabilities, which takes its name.

    There is one if the first variable has a score for each class.
    """
    label = next(p for p in loss.parameters if p.name == name)
    classes, shape = label.label_of, loss.variables[0].shape
    is_constrained = any(name in assumption.symbols() for assumption in loss.assumptions)
    if classes is None or shape != (classes,) or is_constrained:
        return None
    k = Node("bound", value=f"{name} class")
    each = apply("mul", apply("index", symbol(name), k), loss.formula.substitute({name: k}))
    soft = replace(label, shape=shape, label_of=None)
    return replace(
        loss,
        formula=apply("sum", apply("for", each, TRUE, k)),
        parameters=tuple(soft if p is label else p for p in loss.parameters),
        assumptions=(*loss.assumptions, apply(">=", symbol(name), number(0))),
    )
