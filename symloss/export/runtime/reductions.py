"""Weighting the samples of a batch, and summing or averaging over them, in any library."""

import math
from collections.abc import Sequence
from typing import Any

from symloss.export.runtime.common import Reduction, _fits
from symloss.export.runtime.on_numpy import _can_read, _cast, _full_precision, _held, _like, xp


def _batch(names: Sequence[str], shapes: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    """The batch that one input has and the others broadcast to. A column never meets a row."""
    largest = 0
    for k, shape in enumerate(shapes):
        if _fits(shapes[largest], shape):
            largest = k
    for name, shape in zip(names, shapes, strict=True):
        if not _fits(shape, shapes[largest]):
            raise ValueError(
                f"{name} has a batch of shape {tuple(shape)}, "
                f"but {names[largest]} has one of {tuple(shapes[largest])}"
            )
    return tuple(shapes[largest])


def _is_finite(x: Any) -> bool:
    """Whether an array can be read, and is finite throughout."""
    return _can_read(x) and math.isfinite(_held(x).sum().item())


def _scaled(x: Any, factor: Any) -> Any:
    """A product in which 0 times anything is 0. A finite x stays, as the slope in the factor."""
    if _is_finite(x):
        return x * factor
    return xp.where((factor == 0) & ~xp.isfinite(x), 0, x) * factor


def _summed_to(x: Any, shape: tuple[int, ...]) -> Any:
    """The sum over the axes along which a shape broadcasts to that of x."""
    if not shape:
        return x.sum()
    extra = x.ndim - len(shape)
    axes = [k for k in range(x.ndim) if k < extra or shape[k - extra] != x.shape[k]]
    return xp.sum(x, tuple(axes)).reshape(shape) if axes else x


def _shares(weight: Any, batch: tuple[int, ...], reduction: Reduction) -> Any:
    """What each sample's results are multiplied by."""
    if not _fits(weight.shape, batch):
        raise ValueError(f"the weight has shape {tuple(weight.shape)}, but the loss has {batch}")
    if reduction != "mean" or math.prod(batch) == 0:
        return weight
    # The total of huge weights would overflow.
    weight = xp.where(abs(weight.sum()) < 2.0**64, weight, weight * 2.0**-64)
    return weight / (weight.sum() * (math.prod(batch) / math.prod(weight.shape)))


def _averaged_to(x: Any, shape: tuple[int, ...], count: int) -> Any:
    """A sum over some of `count` samples, divided by that. It overflows only if its value does."""
    if not shape and count and _can_read(x):
        mean = x.mean()
        if math.isfinite(mean.item()):
            return mean
    return _summed_to(x / count if count else x, shape)


def _finished(
    results: Sequence[Any],
    shapes: Sequence[tuple[int, ...]],
    batch: tuple[int, ...],
    dtype: Any,
    weight: Any,
    reduction: Reduction,
) -> list[Any]:
    """Results that start with the batch's axes: weighted, reduced to `shapes`, and in `dtype`.

    One that is reduced to a single number is in float32 at least.
    """
    if reduction not in ("none", "sum", "mean"):
        raise ValueError(f"reduction must be 'none', 'sum' or 'mean', not {reduction!r}")
    with _full_precision(results[0]):
        if weight is not None:
            shares = _shares(_like(weight, results[0]), batch, reduction)
            results = [_scaled(x, shares[(..., *[None] * (x.ndim - len(batch)))]) for x in results]
        if reduction == "none":
            return [_cast(x, dtype) for x in results]
        found, count = [], math.prod(batch)
        for x, shape in zip(results, shapes, strict=True):
            if reduction == "mean" and weight is None:
                total = _averaged_to(x, shape, count)
            else:
                total = _summed_to(x, shape)
            if reduction == "mean" and not count:
                total = total * math.nan
            found.append(_cast(total, dtype if shape else xp.promote_types(dtype, xp.float32)))
        return found
