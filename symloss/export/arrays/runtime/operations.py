"""The operations that functions of arrays call, where a library has none of its own."""

import math
from typing import Any

from symloss.export.arrays.runtime.on_numpy import (
    _broadcast,
    _largest,
    _of_each_row,
    _positions,
    _total,
)
from symloss.export.runtime.kernels import Partial
from symloss.export.runtime.numpy_kernels import _partials
from symloss.export.runtime.on_numpy import _array, _cast, _held, xp
from symloss.export.runtime.reductions import _is_finite


def _kernel(program: str, partial: Partial, *operands: Any) -> Any:
    """A stabilised function of some numbers, or one of its derivatives, entry by entry."""
    return _partials(program, (partial,), *[_array(x) for x in operands])[0]


def _indicator(x: Any, one: Any) -> Any:
    """Truths or whole numbers as floats."""
    return _cast(x, one.dtype)


def _stacked(*parts_and_axis: Any) -> Any:
    return xp.stack(_broadcast(*parts_and_axis[:-1]), parts_and_axis[-1])


def _padded(x: Any, before: int, after: int, axis: int) -> Any:
    """With so many zeros at each end of an axis."""
    zero = xp.zeros_like(x[(..., slice(1), *[slice(None)] * (-axis - 1))])
    return xp.concatenate([*[zero] * before, x, *[zero] * after], axis)


def _anywhere(fault: Any, rank: int) -> Any:
    for _ in range(rank):
        fault = fault.any(-1)
    return fault


def _in_range(labels: Any, count: int) -> Any:
    """With 0 for each label that is not."""
    return labels * ((labels >= 0) & (labels < count))


def _picked(x: Any, labels: Any, own: int, after: int) -> Any:
    """The entries at some labels, on an axis that so many others follow.

    The labels end with `own` axes that x lacks. Those before broadcast against the first of x's.
    """
    front = x.ndim - after - 1
    if not own and not after and labels.shape == x.shape[:-1]:
        return _of_each_row(x, labels)
    # Without an axis, a label would be read, which vmap forbids.
    labels = labels[(None,) * max(front + own - labels.ndim + 1, 1)]
    rows = [_positions(x.shape[k], x)[(..., *[None] * (front - k - 1 + own))] for k in range(front)]
    return x[(*rows, labels)][0]


def _cosines(x: Any) -> Any:
    """Rounding can take a cosine just past 1."""
    return xp.where(xp.abs(x) > 1, _held(xp.sign(x)) + (x - _held(x)), x)


def _root_or_zero(x: Any, power: Any) -> Any:
    """A power of a sum of squares, with 0 for it and its slope where that is 0."""
    zero = x == 0
    return xp.where(zero, 0, xp.where(zero, 1, x) ** power)


def _scale_of(size: Any) -> Any:
    """A power of 2 near a size, with an exact reciprocal. It is 1 for 0, infinity and NaN."""
    size, tiny = _held(size), float(xp.finfo(size.dtype).tiny)
    scale = size / (2 * xp.frexp(size)[0])
    return xp.where(scale > 0, xp.clip(scale, tiny, 1 / tiny), 1)


def _finite(peak: Any) -> Any:
    """A constant to take from some exponents. If they are all -inf, it stands for that."""
    huge = float(xp.finfo(peak.dtype).max)
    return _held(peak).clip(-huge, huge)


def _at_most(x: Any, ceiling: float) -> Any:
    return x.clip(max=ceiling)


def _nonzero(x: Any) -> Any:
    return x + (x == 0)


def _unless_weightless(x: Any, *weights: Any) -> Any:
    """A factor with 0 for each infinity that would multiply a weight of 0."""
    if not _is_finite(x):
        for weight in weights:
            x = xp.where((weight == 0) & ~xp.isfinite(x), 0, x)
    return x


def _tie_breaker(x: Any, one: Any, rank: int, variable: int) -> Any:
    """A direction for a variable, along which no entries stay level."""
    shape = x.shape[x.ndim - rank :]
    counts = _indicator(_positions(math.prod(shape), one), one) + 1
    return xp.sin(counts + variable**0.5 / 3).reshape(shape)


def _with_axis(reduced: Any, axis: int) -> Any:
    """With the axis that a reduction took away, at length 1."""
    return reduced[(..., None, *[slice(None)] * (-axis - 1))]


def _is_top(x: Any, axis: int) -> Any:
    """Where the first of the greatest entries along an axis is."""
    positions = _positions(x.shape[axis], x)[(..., *[None] * (-axis - 1))]
    return positions == _with_axis(xp.argmax(x, axis), axis)


def _orthogonal(gradient: Any, x: Any) -> Any:
    """A gradient that is orthogonal to x, with its entry along a dominant one from the others."""
    sizes = xp.abs(x)
    is_dominant = sizes > 0.75 * _total(sizes, -1)[..., None]
    rest = _total(xp.where(is_dominant, 0, gradient * x), -1)[..., None]
    return xp.where(is_dominant, -rest / _nonzero(x), gradient)


def _sum_of_others(x: Any, axis: int) -> Any:
    """For each entry, the sum of the rest. Only the largest could not be taken from the total."""
    is_top = _is_top(xp.abs(x), axis)
    small = xp.where(is_top, 0, x)
    rest = _with_axis(_total(small, axis), axis)
    return xp.where(is_top, rest, _with_axis(_total(x, axis), axis) - small)


def _largest_of_others(x: Any, axis: int) -> Any:
    """For each entry, the peak of the rest."""
    x, is_top = _held(x), _is_top(x, axis)
    first, second = (
        _with_axis(_largest(each, axis), axis) for each in (x, xp.where(is_top, -xp.inf, x))
    )
    return _finite(xp.where(is_top, second, first))


def _scaled_others(weight: Any, x: Any, axis: int) -> Any:
    """For each entry, the sum over the rest of weight*exp(x - p), where p is their peak."""
    is_top = _is_top(x, axis)
    lower = xp.where(is_top, -xp.inf, x)
    first, second = (_finite(_with_axis(_largest(each, axis), axis)) for each in (x, lower))
    powers = xp.exp(x - first), xp.exp(lower - second)
    every, lesser = (_unless_weightless(weight, power) * power for power in powers)
    return xp.where(is_top, _with_axis(_total(lesser, axis), axis), _sum_of_others(every, axis))


def _log_softmax(x: Any, axis: int) -> Any:
    """Unlike the libraries' own, it keeps its digits for a class that is nearly certain."""
    is_top, shifted = _is_top(x, axis), x - _with_axis(_largest(_held(x), axis), axis)
    top = _with_axis(_total(xp.where(is_top, shifted, 0), axis), axis)  # It is 0, but has a slope.
    shifted = xp.where(is_top, 0, shifted - top)
    return shifted - xp.log1p(_with_axis(_total(xp.where(is_top, 0, xp.exp(shifted)), axis), axis))


def _margin(x: Any, labels: Any) -> Any:
    """The entry at each label on the last axis, less the logsumexp of the others."""
    own = _picked(x, labels, 0, 0)
    others = xp.where(_positions(x.shape[-1], x) == labels[..., None], -xp.inf, x)
    peak = _finite(_largest(_held(others), -1))
    return own - peak - xp.log(_nonzero(_total(xp.exp(others - peak[..., None]), -1)))
