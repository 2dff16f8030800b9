"""Between the axes of a caller's array and those of the formula's, in any library."""

from typing import Any

from symloss.export.runtime.common import _fits
from symloss.export.runtime.on_numpy import _array, xp

# The caller's axes in the formula's order. None is a new axis, and those left out have length 1.
Layout = tuple[int | None, ...]


def _with_rank(given: Any, rank: int, name: str) -> Any:
    x = _array(given)
    if x.ndim != rank:
        raise ValueError(f"{name} must have {rank} axes, but has shape {tuple(x.shape)}")
    return x


def _broadcasts_to(given: Any, other: Any, name: str, other_name: str) -> None:
    part, whole = tuple(_array(given).shape), tuple(_array(other).shape)
    if not _fits(part, whole):
        raise ValueError(f"the shapes of {name} and {other_name} must match: {part} and {whole}")


def _squeezed(given: Any, name: str) -> Any:
    x = _array(given)
    if 1 in x.shape[1:]:
        raise ValueError(f"{name} has shape {tuple(x.shape)}: drop its axes of length 1")
    return x


def _flattened(given: Any) -> Any:
    return _array(given).reshape(-1)


def _as_rows(given: Any) -> Any:
    x = _array(given)
    return x.reshape(x.shape[0], -1) if x.ndim else x.reshape(1, 1)


def _as_samples(given: Any) -> Any:
    x = _array(given)
    return x.reshape(-1, x.shape[-1])


def _unflattened(gradient: Any, given: Any) -> Any:
    return gradient.reshape(_array(given).shape)


def _arranged(given: Any, layout: Layout) -> Any:
    x = _array(given)
    kept = tuple([axis for axis in layout if axis is not None])
    dropped = [x.shape[axis] for axis in range(x.ndim) if axis not in kept]
    if any(axis >= x.ndim for axis in kept) or any(length != 1 for length in dropped):
        raise ValueError(f"shape {tuple(x.shape)} does not fit the axes that the loss was made for")
    shape = [1 if axis is None else x.shape[axis] for axis in layout]
    return xp.moveaxis(x, kept, tuple(range(len(kept)))).reshape(shape)


def _unarranged(gradient: Any, layout: Layout, given: Any) -> Any:
    """A gradient in the caller's axes. One with an entry for each of several samples stays."""
    if gradient.shape != _arranged(given, layout).shape:
        return gradient
    shape = _array(given).shape
    kept = tuple([axis for axis in layout if axis is not None])
    order = [*kept, *(axis for axis in range(len(shape)) if axis not in kept)]
    moved = gradient.reshape([shape[axis] for axis in order])
    return xp.moveaxis(moved, tuple(range(len(order))), tuple(order))


def _positions_along(given: Any, axis: int, kept: tuple[int, ...]) -> Any:
    """Each entry's position along one axis, in an array that has just the `kept` axes."""
    x = _array(given)
    part = x[tuple([slice(None) if k in kept else 0 for k in range(x.ndim)])]
    return xp.ones_like(part, dtype=xp.int32).cumsum(kept.index(axis)) - 1
