"""From the arguments of a loss of arrays to its results: shapes, domains and ignored labels."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from symloss.export.arrays.runtime.on_numpy import _evaluated, _extremes, _is_float, _one
from symloss.export.arrays.runtime.operations import _anywhere, _in_range, _indicator
from symloss.export.runtime.common import Reduction
from symloss.export.runtime.on_numpy import (
    _array,
    _can_read,
    _converted,
    _full_precision,
    _like,
    xp,
)
from symloss.export.runtime.reductions import _batch, _finished

Shape = tuple[int, ...]


class _Form:
    """A loss's functions of ready arrays, and what they ask of their inputs."""

    def __init__(
        self,
        *,
        shapes: dict[str, tuple[Any, ...]],
        variables: tuple[str, ...],
        shortest: dict[str, int],
        labels: tuple[int, ...],
        classes: dict[str, Any],
        bounds: tuple[tuple[int, int, int, float, str], ...],
        faults: Callable[..., list[tuple[Any, str]]],
        needs_float64: bool,
        functions: dict[str, tuple[Callable[..., list[Any]], tuple[tuple[str, ...], ...]]],
    ) -> None:
        self.shapes, self.variables = shapes, variables
        self.shortest = shortest  # The least length of each named axis.
        self.labels = labels  # Their positions among the inputs.
        self.classes = classes  # The axis of each label that must always be in range.
        self.bounds = bounds  # An input's position and rank, -1 or 1 for the side, an end, a rule.
        self.faults = faults  # Where the inputs break each further rule.
        self.needs_float64 = needs_float64
        self.functions = functions  # Each with the variables whose axes each of its results has.


class _Shapes(NamedTuple):
    batch: Shape
    spans_batch: list[bool]  # Whether each input has the batch's first axis.
    classes: list[tuple[int, str, int]]  # Each label's position, its name and its bound.
    results: list[Shape]
    reduced: list[Shape]


def _batched(
    forms: Sequence[_Form],
    name: str,
    inputs: list[Any],
    weight: Any,
    reduction: Reduction,
    ignored: int | None = None,
) -> list[Any]:
    """A function's results, each with the axes of some variables behind those of the batch."""
    form = forms[0]
    if len(forms) > 1 and _is_soft(inputs[form.labels[0]], inputs[0]):
        form = forms[1]
    arrays, dtype = _converted(inputs, form.labels, form.needs_float64)
    lay_out = _remembered_shapes if _can_read(arrays[0]) else _shapes_for
    shapes, one = lay_out(form, name, tuple([x.shape for x in arrays])), _one(arrays[0])
    faults = []
    for position, label, count in shapes.classes:
        x = arrays[position]
        if (ignored is not None and 0 <= ignored < count) or not _is_within(x, 0, count - 1):
            arrays[position] = _in_range(x, count)
            outside = arrays[position] != x
            if ignored is not None:
                outside, kept = outside & (x != ignored), _indicator(x != ignored, one)
                weight = kept if weight is None else kept * _like(weight, one)
            faults.append((_anywhere(outside, len(form.shapes[label])), f"0 <= {label} < {count}"))
    with _full_precision(one):
        poison = _checked(form, arrays[: len(form.shapes)], faults, one)
        found = _evaluated(form.functions[name][0], one, arrays, shapes)
        seen = list(arrays)
        for k, shape in enumerate(shapes.results):
            x = found[k]
            if poison is not None:
                x = x * poison[(..., *[None] * (len(shape) - len(shapes.batch)))]
            if x.shape != shape or any(x is other for other in seen):  # Each is a new array.
                x = xp.broadcast_to(x, shape) * one
            found[k] = x
            seen.append(x)
    return _finished(found, shapes.reduced, shapes.batch, dtype, weight, reduction)


def _is_soft(label: Any, scores: Any) -> bool:
    """Whether a probability for each class stands in place of the label."""
    label = _array(label)
    return _is_float(label) and label.shape == _array(scores).shape


def _is_within(x: Any, lowest: float, highest: float) -> bool:
    """Whether an array is seen to lie in a range."""
    if not _can_read(x) or 0 in x.shape:
        return False
    least, most = _extremes(x)
    return bool(lowest <= least.item() and most.item() <= highest)


def _checked(form: _Form, arrays: list[Any], faults: list[tuple[Any, str]], one: Any) -> Any:
    """Raise an error for a broken rule. Traced code cannot, so it gets a factor that is NaN."""
    for position, rank, side, bound, rule in form.bounds:
        x = arrays[position]
        if not (_is_within(x, bound, math.inf) if side < 0 else _is_within(x, -math.inf, bound)):
            faults.append((_anywhere(x < bound if side < 0 else x > bound, rank), rule))
    poison = None
    for fault, rule in faults + form.faults(one, *arrays):
        if not _can_read(fault):
            poison = xp.where(fault, xp.nan, one if poison is None else poison)
        elif fault.any():
            sample = f", but fails at sample {xp.argwhere(fault)[0].tolist()}" if fault.ndim else ""
            raise ValueError(f"{rule} must hold{sample}")
    return poison


def _parts(vector: Any, variables: tuple[str, ...]) -> list[Any]:
    """The vector of a Hessian-vector product, which has a part for each variable."""
    if not isinstance(vector, (tuple, list)) or len(vector) != len(variables):
        raise ValueError(f"the vector must be a tuple, with a part for each of {variables}")
    return list(vector)


def _shapes_for(form: _Form, function: str, given: tuple[Shape, ...]) -> _Shapes:
    names = (*form.shapes, *form.variables)[: len(given)]  # A vector's parts follow the inputs.
    batches, lengths = _measured(form, names, [tuple(shape) for shape in given])
    batch, results, reduced = _batch(names, batches), [], []
    for owners in form.functions[function][1]:
        shape = tuple([lengths[size] for name in owners for size in form.shapes[name]])
        own = _batch(owners, [batches[names.index(name)] for name in owners]) if owners else ()
        results.append(batch + shape)
        reduced.append(own + shape)
    spans = [len(own) == len(batch) and own[:1] == batch[:1] for own in batches]
    classes = [(names.index(name), name, lengths[size]) for name, size in form.classes.items()]
    return _Shapes(batch, spans, classes, results, reduced)


_remembered_shapes = functools.lru_cache(64)(_shapes_for)


def _measured(
    form: _Form, names: Sequence[str], shapes: Sequence[Shape]
) -> tuple[list[Shape], dict[Any, int]]:
    """The shape of each input's batch, and the length of each axis."""
    batches = []
    lengths: dict[Any, int] = {}
    source: dict[Any, str] = {}
    for name, shape in zip(names, shapes, strict=True):
        wanted = form.shapes[name]
        if (split := len(shape) - len(wanted)) < 0:
            raise _misshapen(name, shape, wanted)
        for size, length in zip(wanted, shape[split:], strict=True):
            if isinstance(size, int) and length != size:
                raise _misshapen(name, shape, wanted)
            if length != lengths.setdefault(size, length):
                condition = f" with {size} = {lengths[size]} in {source[size]}"
                raise _misshapen(name, shape, wanted, condition)
            if length < form.shortest.get(size, 0):
                raise _misshapen(name, shape, wanted, f" with {size} >= {form.shortest[size]}")
            source.setdefault(size, name)
        batches.append(shape[:split])
    return batches, lengths


def _misshapen(name: str, shape: Shape, wanted: Sequence[Any], condition: str = "") -> ValueError:
    sizes = ", ".join(map(str, wanted))
    return ValueError(f"{name} has shape {shape}, but must have (..., {sizes}){condition}")
