"""Batches in NumPy."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

xp = np
_take = np.take_along_axis
_broadcast = np.broadcast_arrays


def _converted(inputs: list[Any], are_labels: list[bool], wide: bool) -> tuple[Any, Any, list[Any]]:
    """A 1 of the type to compute in, the results' type, and the inputs as arrays."""
    arrays = [np.asarray(x) for x in inputs]
    types = []
    for array, given, is_label in zip(arrays, inputs, are_labels, strict=True):
        if array.dtype.kind not in ("iu" if is_label else "fiub") and array.size:
            raise TypeError(
                f"a {'label is a whole' if is_label else 'loss takes a real'} number, not {array.dtype}"
            )
        if array.dtype.kind == "f" and not is_label and type(given) is not float:
            types.append(array.dtype)
    dtype = np.result_type(*types or [float])
    working = np.float64 if wide or dtype.itemsize > 4 else np.float32
    ready = [
        x.astype(np.intp if is_label else working, copy=False)
        for x, is_label in zip(arrays, are_labels, strict=True)
    ]
    return working(1), dtype, ready


def _cast(x: Any, dtype: Any) -> Any:
    return x.astype(dtype)


def _can_read(x: Any) -> bool:
    return True


def _compiled(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """A branch that is not selected may overflow without a warning."""
    return np.errstate(all="ignore")(kernel)


def _held(x: Any) -> Any:
    return x


def _positions(count: int, one: Any) -> Any:
    return np.arange(count)


def _contracted(subscripts: str, *arrays: Any) -> Any:
    return np.einsum(subscripts, *arrays, optimize=sum(x.size for x in arrays) > 2000)


def _through(kernels: Sequence[Callable[..., Any]], order: int, x: Any) -> Any:
    return kernels[order](np.asarray(x)).astype(x.dtype, copy=False)
