"""Checking a batch of inputs, and weighting and reducing the results."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from symloss.export.runtime.common import Reduction, _check_weighting, _fits

# Each library's module defines these.
xp: Any = np
_converted: Any = None
_can_read: Any = None
_evaluated: Any = None
_take: Any = None
_broadcast: Any = None
_cast: Any = None
_held: Any = None
_checked: Any = None
_positions: Any = None
_remembered: Any = functools.cache
# Each generated module defines these.
_SHAPES: dict[str, tuple[Any, ...]] = {}
_VARIABLES: tuple[str, ...] = ()
_LABELS: dict[str, Any] = {}
_SHORTEST: dict[str, int] = {}
_NEEDS_FLOAT64 = False
_faults: Any = None


class _Layout(NamedTuple):
    batch: tuple[int, ...]
    spans_batch: list[bool]  # Whether each input has the batch's first axis.
    entries: tuple[int, int]  # Of the inputs that do not, and of those that do.
    labels: list[tuple[int, int, str]]  # Each one's place in the inputs, its bound and its rule.
    results: list[tuple[tuple[int, ...], tuple[int, ...]]]  # The shapes, before and after reducing.


def _batched(
    kernel: Callable[..., list[Any]],
    axes: tuple[tuple[str, ...], ...],
    inputs: list[Any],
    weight: Any,
    reduction: Reduction,
) -> list[Any]:
    """A kernel's results, each with the axes of some variables behind those of the batch."""
    names, are_labels = _roles(len(inputs))
    one, dtype, arrays = _converted(inputs, are_labels, _NEEDS_FLOAT64)
    layout = _layout(names, tuple([tuple(x.shape) for x in arrays]), axes)
    faults = _faults(one, *arrays[: len(_SHAPES)])
    for place, count, rule in layout.labels:
        arrays[place], fault = _checked(arrays[place], count)
        faults.append((fault, rule))
    is_plain = weight is None and reduction == "none"
    share = None if is_plain else _shares(one, layout.batch, weight, reduction)
    for fault, rule in faults:
        if not _can_read(fault):  # Traced code cannot raise an error, so it gives NaN.
            share = xp.where(fault, xp.nan, one if share is None else share)
        elif xp.count_nonzero(fault):
            sample = [int(k) for k in np.argwhere(np.asarray(fault))[0]]
            raise ValueError(f"{rule} must hold" + f", but fails at sample {sample}" * bool(sample))

    found, seen = [], set(map(id, arrays))
    for x, (shape, reduced) in zip(
        _evaluated(kernel, one, arrays, layout), layout.results, strict=True
    ):
        if share is not None:
            x = x * share[(..., *[None] * (len(shape) - len(layout.batch)))]
        if x.shape != shape or id(x) in seen:  # Each result is an array of its own.
            x = xp.broadcast_to(x, shape) * one
        seen.add(id(x))
        x = x if reduction == "none" else _summed_to(x, reduced)
        found.append(x if x.dtype == dtype else _cast(x, dtype))
    return found


def _roles_of(count: int) -> tuple[tuple[str, ...], tuple[bool, ...]]:
    """The names of so many inputs, and which are labels. A vector's parts follow the others."""
    names = (*_SHAPES, *_VARIABLES)[:count]
    return names, tuple([name in _LABELS for name in names])


_roles = _remembered(_roles_of)


def _parts(vector: Any) -> list[Any]:
    """The vector of a Hessian-vector product, which has a part for each variable."""
    if not isinstance(vector, tuple | list) or len(vector) != len(_VARIABLES):
        raise ValueError(f"the vector must be a tuple, with a part for each of {_VARIABLES}")
    return list(vector)


def _laid_out(
    names: tuple[str, ...], shapes: tuple[tuple[int, ...], ...], axes: tuple[tuple[str, ...], ...]
) -> _Layout:
    batches, sizes = _measured(names, shapes)
    batch, results = _common(names, batches), []
    for owners in axes:
        shape = tuple([sizes[size] for name in owners for size in _SHAPES[name]])
        own = _common(owners, [batches[names.index(name)] for name in owners])
        results.append((batch + shape, own + shape))
    spans = [len(own) == len(batch) and own[:1] == batch[:1] for own in batches]
    counts = {name: sizes[size] for name, size in _LABELS.items()}
    labels = [(names.index(name), n, f"0 <= {name} < {n}") for name, n in counts.items()]
    spanning = sum(math.prod(shape) for shape, does in zip(shapes, spans, strict=True) if does)
    return _Layout(
        batch, spans, (sum(map(math.prod, shapes)) - spanning, spanning), labels, results
    )


_layout = _remembered(_laid_out)


def _measured(
    names: Sequence[str], shapes: Sequence[tuple[int, ...]]
) -> tuple[list[tuple[int, ...]], dict[Any, int]]:
    """The shape of each input's batch, and the length of each axis."""
    batches = []
    sizes: dict[Any, int] = {}
    source: dict[Any, str] = {}
    for name, shape in zip(names, shapes, strict=True):
        wanted = _SHAPES[name]
        problem = f"{name} has shape {shape}, but must have (..., {', '.join(map(str, wanted))})"
        if (split := len(shape) - len(wanted)) < 0:
            raise ValueError(problem)
        for size, length in zip(wanted, shape[split:], strict=True):
            if size not in _SHORTEST and length != size:
                raise ValueError(problem)
            if length != sizes.setdefault(size, length):
                raise ValueError(f"{problem} with {size} = {sizes[size]} in {source[size]}")
            if length < _SHORTEST.get(size, 0):
                raise ValueError(f"{problem} with {size} >= {_SHORTEST[size]}")
            source.setdefault(size, name)
        batches.append(shape[:split])
    return batches, sizes


def _common(names: Sequence[str], batches: list[tuple[int, ...]]) -> tuple[int, ...]:
    """The batch that one input has and the others broadcast to. A column never meets a row."""
    whole = max(batches, key=lambda batch: (len(batch), math.prod(batch) or math.inf), default=())
    for name, batch in zip(names, batches, strict=True):
        if batch != whole and not _fits(batch, whole):
            other = names[batches.index(whole)]
            raise ValueError(f"{name} has a batch of shape {batch}, but {other} has one of {whole}")
    return whole


def _shares(one: Any, batch: tuple[int, ...], weight: Any, reduction: Reduction) -> Any:
    """What each sample's results are multiplied by, or None for 1."""
    if weight is not None:
        weight = _cast(_converted([one, weight], (False, False), False)[2][1], one.dtype)
    _check_weighting(weight, xp.broadcast_to(one, batch), reduction)
    if reduction != "mean":
        return weight
    return (one if weight is None else weight / weight.mean()) / max(math.prod(batch), 1)


def _summed_to(x: Any, shape: tuple[int, ...]) -> Any:
    if extra := tuple(range(x.ndim - len(shape))):
        x = xp.sum(x, extra)
    single = tuple(k for k, length in enumerate(shape) if length != x.shape[k])
    return xp.sum(x, single).reshape(shape) if single else x


def _picked(x: Any, label: Any, one: Any, before: int, after: int) -> Any:
    """The entries at a label, on an axis that has so many others before and after it."""
    axis, rank = -after - 1, before + after + 1
    if x.ndim == rank and not before:
        return x[label[None]][0]  # Without an axis, a label would be read, which vmap forbids.
    if x.ndim == rank + 1 and not before and label.shape == x.shape[:1]:
        return x[_positions(len(x), one), label]
    label = label[(..., *[None] * rank)]
    missing = x.ndim - label.ndim
    return _take(x[(None,) * -missing], label[(None,) * missing], axis).squeeze(axis)


def _stacked(*parts: Any, axis: int) -> Any:
    return xp.stack(_broadcast(*parts), axis)


def _anywhere(fault: Any, rank: int) -> Any:
    for _ in range(rank):
        fault = fault.any(-1)
    return fault


def _cosines(x: Any) -> Any:
    """Rounding can take a cosine just past 1."""
    return xp.where(xp.abs(x) > 1, _held(xp.sign(x)) + (x - _held(x)), x)


def _power_of_size(x: Any, power: Any) -> Any:
    """A power of a sum of squares, with 0 for it and its slope where that is 0."""
    zero = x == 0
    return xp.where(zero, 0, xp.where(zero, 1, x) ** power)


def _scale_of(size: Any) -> Any:
    """A power of 2 near a size, with an exact reciprocal. It is 1 for 0, infinity and NaN."""
    size, tiny = _held(size), float(xp.finfo(size.dtype).tiny)
    scale = size / (2 * xp.frexp(size)[0])
    return xp.where(scale > 0, xp.clip(scale, tiny, 1 / tiny), 1)


def _drift(x: Any, one: Any, rank: int, variable: int) -> Any:
    """A direction for a variable, along which no entries stay level."""
    shape = x.shape[x.ndim - rank :]
    return xp.sin((_positions(math.prod(shape), one) + 1) * one + variable**0.5 / 3).reshape(shape)
