"""Running a kernel over NumPy arrays of any shape, layout and type."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from symloss.export.runtime.common import Reduction, _check_weighting

Array = NDArray[np.floating[Any]]
_BLOCK = 8192  # Elements at a time, so that intermediate arrays stay in the cache.


def _blockwise(
    fill: Callable[..., object], inputs: Sequence[Any], out: Sequence[Array | None], least: type
) -> tuple[Array, ...]:
    """Call fill(*inputs, *outputs) on contiguous blocks of a type no narrower than `least`."""
    arrays = [np.asarray(a) for a in inputs]
    if any(a.dtype.kind not in "fiub" for a in arrays):
        raise TypeError(f"a loss takes real numbers, not {np.result_type(*arrays)}")
    # Integers and Python's floats take the type of the other inputs.
    floats = [a for a, b in zip(arrays, inputs, strict=True) if type(b) is not float]
    dtype = np.result_type(*[a.dtype for a in floats if a.dtype.kind == "f"] or [np.dtype(float)])
    working = np.float64 if dtype.itemsize > 4 else least
    outputs = [np.empty(np.broadcast(*arrays).shape, dtype) if a is None else a for a in out]
    # Asked for a contiguous input, NumPy 2.0 reads garbage from a scalar that it casts.
    access: Any = [["readonly"]] * len(arrays) + [["writeonly", "contig"]] * len(out)
    flags: Any = ["external_loop", "buffered", "zerosize_ok", "copy_if_overlap"]
    types = [working] * len(access)
    with (
        np.errstate(all="ignore"),
        np.nditer(
            arrays + outputs, flags, access, types, "K", "same_kind", buffersize=_BLOCK
        ) as it,
    ):
        for blocks in it:
            fill(*map(np.ascontiguousarray, blocks))
    return tuple(a if a.ndim else a[()] for a in outputs)


def _check_labels(target: ArrayLike) -> None:
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    blocks: Any = np.nditer(np.asarray(target), flags, op_dtypes=[float], buffersize=8 * _BLOCK)
    for labels in blocks:
        if (wrong := (np.abs(labels) != 1) & (labels != 0)).any():
            raise ValueError(f"a label must be 0 or 1, or -1 or 1, but one is {labels[wrong][0]:g}")


def _portions(weights: Array, count: int) -> Any:
    """Each weight's part of the total, which may itself overflow, over `count` elements."""
    scaled = np.divide(weights, np.abs(weights).max(), dtype=float)
    scaled /= scaled.mean() * count
    return scaled


def _weighted(result: Any, weight: ArrayLike | None, reduction: Reduction) -> Any:
    """Each element's share in the reduced loss. An array is changed in place."""
    weights = None if weight is None else np.asarray(weight)
    _check_weighting(weights, result, reduction)
    is_mean = reduction == "mean" and result.size
    with np.errstate(all="ignore"):
        if weights is None:
            if is_mean:
                result /= np.float64(result.size)
            return result
        result *= (factors := _portions(weights, result.size) if is_mean else weights)
        if not factors.all():  # A weight of zero also masks infinity and NaN.
            result = np.asarray(result)
            np.copyto(result, 0, where=factors == 0)
    return result if result.ndim else result[()]


def _reduced(value: Any, weight: ArrayLike | None, reduction: Reduction) -> Any:
    with np.errstate(all="ignore"):
        if reduction != "mean":
            value = _weighted(value, weight, reduction)
            return value if reduction == "none" else value.sum()
        if weight is None and value.size and np.isfinite(mean := value.mean()):
            return mean
        # Dividing comes first, so that the sum overflows only if the mean does.
        mean = _weighted(value.astype(float, copy=False), weight, reduction).sum()
        return value.dtype.type(mean if value.size else np.nan)
