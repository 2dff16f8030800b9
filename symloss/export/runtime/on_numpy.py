"""Arrays in NumPy, for the numpy and native targets."""

import functools
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.floating[Any]]
xp: Any = np
_array = np.asanyarray
_broadcast_shapes = np.broadcast_shapes


def _has_float64(inputs: Sequence[Any]) -> bool:
    """Whether the library has float64 on the inputs' device."""
    return True


def _converted(
    inputs: Sequence[Any], labels: tuple[int, ...] = (), needs_float64: bool = False
) -> tuple[list[Any], Any]:
    """The inputs in the type to compute in, and the results' type. `labels` stay whole numbers."""
    arrays = [x if type(x) is np.ndarray else _plain(x) for x in inputs]
    # Python's floats take the type of the other inputs. An empty list of labels is not of floats.
    kinds: list[Any] = [
        None if type(x) is float else a.dtype for x, a in zip(inputs, arrays, strict=True)
    ]
    for position in labels:
        if not arrays[position].size:
            kinds[position] = np.dtype(int)
    types, dtype = _types(tuple(kinds), labels, needs_float64)
    return [a.astype(t, copy=False) for a, t in zip(arrays, types, strict=True)], dtype


def _plain(x: ArrayLike) -> Any:
    if isinstance(x, np.ma.MaskedArray) and np.ma.is_masked(x):
        raise TypeError("this takes no masked entries: fill them, and give them a weight of 0")
    return np.asarray(x)


@functools.cache
def _types(
    kinds: tuple[Any, ...], labels: tuple[int, ...], needs_float64: bool
) -> tuple[list[Any], Any]:
    """The type that each input is computed in, and the results' type."""
    for position, kind in enumerate(kinds):
        if position in labels and (kind is None or kind.kind not in "iu"):
            raise TypeError(f"a label is a whole number, not {np.dtype(kind)}")
        if kind is not None and kind.kind not in "fiub":
            raise TypeError(f"a loss takes real numbers, not {kind}")
    floats = [kind for kind in kinds if kind is not None and kind.kind == "f"]
    dtype = np.result_type(*floats or [float])
    working = np.dtype(np.float64 if needs_float64 or dtype.itemsize > 4 else np.float32)
    return [np.intp if position in labels else working for position in range(len(kinds))], dtype


def _like(x: Any, other: Any) -> Any:
    """An array in another's type."""
    return _converted([x])[0][0].astype(other.dtype, copy=False)


def _cast(x: Any, dtype: Any) -> Any:
    """In a type, and as a scalar if it has no axes."""
    if x.dtype != dtype:
        with np.errstate(over="ignore"):
            x = x.astype(dtype)
    return x if x.ndim else x[()]


def _held(x: Any) -> Any:
    """The same numbers, which autodiff takes for constants."""
    return x


def _can_read(x: Any) -> bool:
    """Whether code may branch on an array's numbers."""
    return True


def _full_precision(x: Any) -> AbstractContextManager[Any]:
    """A context for computing on x's device, with plain IEEE arithmetic and no warnings."""
    return np.errstate(all="ignore")
