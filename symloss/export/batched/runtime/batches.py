"""Checking a batch of inputs, and weighting and reducing the results."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symloss.export.runtime.common import Reduction, _check_weighting, _fits

# Each library's module defines these.
xp: Any = np
_converted: Any = None
_can_read: Any = None
_compiled: Any = None
_take: Any = None
_broadcast: Any = None
_cast: Any = None
_held: Any = None
# Each generated module defines these.
_SHAPES: dict[str, tuple[Any, ...]] = {}
_VARIABLES: tuple[str, ...] = ()
_LABELS: dict[str, Any] = {}
_SHORTEST: dict[str, int] = {}
_NEEDS_FLOAT64 = False
_faults: Any = None


def _batched(
    kernel: Callable[..., list[Any]],
    axes: Sequence[tuple[str, ...]],
    inputs: list[Any],
    weight: Any,
    reduction: Reduction,
    *vector: Any,
) -> list[Any]:
    """A kernel's results, each of which has the axes of some variables behind those of the batch."""
    if vector and len(_VARIABLES) > 1:
        if not isinstance(vector[0], tuple | list) or len(vector[0]) != len(_VARIABLES):
            raise ValueError(f"the vector must be a tuple, with a part for each of {_VARIABLES}")
        vector = tuple(vector[0])
    names = [*_SHAPES, *_VARIABLES[: len(vector)]]
    one, dtype, arrays = _converted(
        [*inputs, *vector], [n in _LABELS for n in names], _NEEDS_FLOAT64
    )
    batches, sizes = _measured(names, arrays)
    faults = _faults(one, *arrays[: len(_SHAPES)])
    for name, size in _LABELS.items():
        label, count = arrays[names.index(name)], sizes.get(size, size)
        faults.append(((label < 0) | (label >= count), f"0 <= {name} < {count}"))
        if not _can_read(label):
            arrays[names.index(name)] = xp.clip(label, 0, count - 1)
    for fault, rule in faults:
        if _can_read(fault) and fault.any():
            place = [int(k) for k in np.argwhere(np.asarray(fault))[0]]
            raise ValueError(
                f"{rule} must hold" + f", but does not for sample {place}" * bool(place)
            )

    batch = _common(names, batches)
    share = _shares(one, batch, weight, reduction)
    for fault, _ in faults:
        if not _can_read(fault):  # Traced code cannot raise an error, so it gives NaN.
            share = xp.where(fault, xp.nan, one if share is None else share)
    found = []
    for result, owners in zip(_compiled(kernel)(one, *arrays), axes, strict=True):
        shape = tuple(sizes.get(size, size) for name in owners for size in _SHAPES[name])
        if share is not None:
            result = result * share[(..., *[None] * len(shape))]
        if result.shape != batch + shape or any(result is x for x in (*arrays, *found)):
            result = xp.broadcast_to(result, batch + shape) * one
        if reduction != "none":
            result = _summed_to(
                result, _common(owners, [batches[names.index(n)] for n in owners]) + shape
            )
        found.append(result if result.dtype == dtype else _cast(result, dtype))
    return found


def _measured(names: list[str], arrays: list[Any]) -> tuple[list[tuple[int, ...]], dict[Any, int]]:
    """The shape of each input's batch, and the length of each named axis."""
    batches, sizes, source = [], dict[Any, int](), dict[Any, str]()
    for name, array in zip(names, arrays, strict=True):
        wanted, shape = _SHAPES[name], tuple(array.shape)
        split = len(shape) - len(wanted)
        for size, length in zip(
            wanted, shape[split:] if split >= 0 else [-1] * len(wanted), strict=True
        ):
            known = sizes.setdefault(size, length if size in _SHORTEST else size)
            if length != known or length < _SHORTEST.get(size, 0):
                why = f"{size} >= {_SHORTEST[size]}" if size in _SHORTEST else ""
                why = f"{size} = {known} in {source[size]}" if why and size in source else why
                listed = ", ".join(map(str, wanted))
                raise ValueError(
                    f"{name} has shape {shape}, but must have (..., {listed})"
                    + f" with {why}" * bool(why)
                )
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
        weight = _cast(_converted([one, weight], [False, False], False)[2][1], one.dtype)
    if weight is not None or reduction != "none":
        _check_weighting(weight, xp.broadcast_to(one, batch), reduction)
    if reduction != "mean":
        return weight
    return (one if weight is None else weight / weight.mean()) / max(math.prod(batch), 1)


def _summed_to(x: Any, shape: tuple[int, ...]) -> Any:
    if extra := tuple(range(x.ndim - len(shape))):
        x = xp.sum(x, extra)
    single = tuple(k for k, length in enumerate(shape) if length != x.shape[k])
    return xp.sum(x, single).reshape(shape) if single else x


def _picked(x: Any, label: Any, before: int, after: int) -> Any:
    """The entries at a label, on an axis that has so many others before and after it."""
    axis, rank = -after - 1, before + after + 1
    if x.ndim == rank and not before:
        return x[label]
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
