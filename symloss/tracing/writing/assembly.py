"""From a trace to a `Loss` that is called as the function is."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import Any

import numpy as np

from symloss.errors import LossError
from symloss.formula.tree import TRUE, Node, number, symbol
from symloss.model import Argument, Loss, Parameter, Shape, Variable
from symloss.parse import limits
from symloss.parse.functions import FALSE, NONE
from symloss.parse.tokens import checked_name
from symloss.tracing.constants import as_written
from symloss.tracing.examples import lengths_in, with_fixed
from symloss.tracing.recording import Trace
from symloss.tracing.refusals import Untraceable
from symloss.tracing.subject import Subject, parameters
from symloss.tracing.tidying import tidy
from symloss.tracing.tidying.labels import Label, find_labels, tidy_with_labels
from symloss.tracing.trees import entries, literal, name_of, parts
from symloss.tracing.writing.notation import Notation, with_definitions
from symloss.tracing.writing.ranges import as_assumptions, ranges, without_infinite_cases
from symloss.tracing.writing.samples import Sample, of_each_result, of_total

_LEFT_OVER = {
    "whole_part": "it rounds a number that varies",
    "nan": "it has NaN, or entries that were never set",
    "oo": "it is infinite for some data",
    "digits": "it counts along a flattened axis",
    "part": "it counts along a joined axis",
    "chosen": "it counts along the entries that a mask selected",
}


def formula_names(subject: Subject) -> dict[int, str]:
    """The arguments' own names, unless the formula language has another use for them."""
    names: dict[int, str] = {}
    for k in subject.examples:
        own = subject.names[k].strip("_")
        numbered = (f"{own if own.isascii() and own[:1].isalpha() else 'x'}_{n}" for n in count(1))
        names[k] = own if _is_free(own, names) else next(n for n in numbered if _is_free(n, names))
    return names


def _is_free(name: str, taken: Mapping[int, str]) -> bool:
    try:
        return checked_name(name) not in taken.values() and not re.fullmatch(r"[NKHWDMPQ]\d*", name)
    except LossError:
        return False


def assembled(trace: Trace, subject: Subject, names: Mapping[int, str]) -> Loss:
    shapes = _with_listed_axes_fixed(trace, subject, names)
    examples = {names[k]: x for k, x in subject.examples.items()}
    axes = {
        names[k]: {axis: _length_tree(size) for axis, size in enumerate(shape) if size != 1}
        for k, shape in shapes.items()
    }
    lengths = lengths_in(subject.examples, shapes)
    labels = find_labels(tidy(trace.entry), _lengths_of(axes), lengths, examples)
    whole, supports = without_infinite_cases(tidy_with_labels(trace.entry, labels))
    variables = [names[k] for k in subject.wrt]
    sample = _one_sample(Sample(whole, axes), trace.indices, variables)

    used = {name_of(entry) for entry in entries(sample.formula)}
    if idle := [subject.names[k] for k in subject.wrt if names[k] not in used]:
        raise Untraceable(f"its result does not depend on {idle[0]}. Choose the variables with wrt")
    data = [name for name in names.values() if name in used and name not in variables]
    domains = ranges(whole, [*trace.required, *supports], examples)
    assumptions = (as_assumptions(name, domains[name]) for name in data if name not in labels)
    sizes = _lengths_of(sample.own_axes)
    parameters = [_datum(name, _shape(sizes[name]), labels.get(name)) for name in data]
    if sample.position:
        host, position = sample.position
        classes = Label(axes[host][position.axis], 0, ())
        parameters.append(_datum(position.name, (), classes))
    formula = Notation(sizes).tree(sample.formula)
    limits.check_tree(formula)
    loss = Loss(
        formula,
        tuple(Variable(name, domains[name], shape=_shape(sizes[name])) for name in variables),
        tuple(parameters),
        tuple(chain.from_iterable(assumptions)),
        notes=tuple(_notes(trace, sample, [name for name in data if name in labels])),
        arguments=tuple(_arguments(subject, {k: n for k, n in names.items() if n in used}, sample)),
        reduction=sample.reduction,
    )
    if loss.is_multivariate:
        return replace(loss, formula=with_definitions(formula, names.values()))
    return loss.renamed({variables[0]: "f", data[0]: "y"}) if len(data) == 1 else loss


def _one_sample(whole: Sample, indices: Sequence[Node], variables: Sequence[str]) -> Sample:
    for node in parts(whole.formula):
        if node.op in _LEFT_OVER:
            raise Untraceable(_LEFT_OVER[node.op])
    if indices:
        return of_each_result(whole, [tidy(index) for index in indices])
    lengths = (size for name in variables for size in whole.own_axes[name].values())
    return of_total(whole, [size for size in lengths if size.op == "symbol"])


def _with_listed_axes_fixed(
    trace: Trace, subject: Subject, names: Mapping[int, str]
) -> Mapping[int, Shape]:
    """An axis whose entries are each picked by number, as a box's are, keeps its length."""
    shapes = {names[k]: [size for size in shape if size != 1] for k, shape in trace.shapes.items()}
    tree, picks = tidy(trace.entry), dict[Any, set[Any]]()
    for entry in entries(tree):
        for size, position in zip(shapes[name_of(entry)], entry.args[1:], strict=True):
            picks.setdefault(size, set()).add(literal(position))
    lengths = lengths_in(subject.examples, trace.shapes)
    listed = {
        name: length
        for name, length in lengths.items()
        if picks.get(name) == set(range(length)) and name not in tree.symbols()
    }
    return with_fixed(trace.shapes, listed)


def _length_tree(size: int | str) -> Node:
    return number(size) if isinstance(size, int) else symbol(size)


def _lengths_of(axes: Mapping[str, Mapping[int, Node]]) -> dict[str, list[Node]]:
    return {name: list(own.values()) for name, own in axes.items()}


def _shape(lengths: Sequence[Node]) -> Shape:
    return tuple(map(_size, lengths))


def _size(length: Node) -> int | str:
    """A fixed axis that is too long to write out is treated as one of any length."""
    if (value := literal(length)) is None:
        if length.op != "symbol":
            raise Untraceable("its labels pick from a part of an axis")
        return str(length.value)
    return int(value) if value <= limits.MAX_AXIS else f"K{value}"


def _datum(name: str, shape: Shape, label: Label | None) -> Parameter:
    return Parameter(name, shape=shape, label_of=label and _size(label.classes), per_sample=True)


def _notes(trace: Trace, sample: Sample, labels: Sequence[str]) -> Iterator[str]:
    if sample.reduction != "none":
        yield f"This is the loss of one sample. The function returns their {sample.reduction}."
    if sample.position:
        yield f"The function returns this for each {sample.position[1].name}."
    if trace.holds_parameters:
        yield "The function's own parameters are taken as constants, at their present values."
    for name in labels:
        yield f"{name} is taken to hold classes, and only such padding as its example has."


def _arguments(subject: Subject, names: Mapping[int, str], sample: Sample) -> Iterator[Argument]:
    for k, spelling in enumerate(subject.names):
        if k not in names:
            yield _setting(
                spelling, _default(subject.settings[k]) if k in subject.settings else None
            )
            continue
        rank = subject.examples[k].ndim
        layout = [axes.get(names[k]) for axes in sample.batch] + list(sample.own_axes[names[k]])
        while layout and layout[0] is None and all(sample.batch):
            del layout[0]
        is_plain = layout == list(range(rank))
        position = (
            sample.position[1] if sample.position and sample.position[0] == names[k] else None
        )
        arranged = None if is_plain else tuple(layout)
        yield Argument(spelling, names[k], axes=rank, layout=arranged, position=position)
    for parameter in parameters(subject.function):
        if parameter.name not in subject.names and (default := _default(parameter.default)):
            yield _setting(parameter.name, default)


def _setting(name: str, value: Node | None) -> Argument:
    """Even a `reduction` keeps its value, until it is seen to do nothing else than reduce."""
    return Argument(name, None, value, is_fixed=name == "reduction")


def _default(value: Any) -> Node | None:
    if value is None or isinstance(value, bool):
        return NONE if value is None else TRUE if value else FALSE
    if isinstance(value, str):
        return Node("text", value=value)
    return (
        tidy(as_written(value)) if isinstance(value, int | float) and np.isfinite(value) else None
    )
