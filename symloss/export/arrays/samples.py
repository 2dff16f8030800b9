"""The inputs that code for a loss of arrays is measured on. They are the same on every run."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symloss.export.arrays.plan import Plan
from symloss.pieces.floats import to_float

Batch = dict[str, NDArray[Any]]  # Each input, with the samples on its first axis.

_ROUNDS = 7
_USUAL_LENGTH = 3
# The sizes of an array's entries: ordinary, as confident logits, all alike, and all different.
_SIZES: tuple[Callable[[np.random.Generator, tuple[int, ...]], NDArray[Any]], ...] = (
    lambda chance, shape: 10 ** chance.normal(0, 0.3, shape),
    lambda chance, shape: 10 ** chance.uniform(1, 2.5) * chance.random(shape),
    lambda chance, shape: 10 ** (chance.uniform(-8, 8) + chance.normal(0, 0.3, shape)),
    lambda chance, shape: 10 ** chance.uniform(-8, 8, shape),
)
# In two more kinds of sample, arrays of one shape are close or equal, as in a good prediction.
_CLOSE, _EQUAL, _KINDS = range(len(_SIZES), len(_SIZES) + 3)


def lengths(plan: Plan) -> dict[str, int]:
    return {size: max(least, _USUAL_LENGTH) for size, least in plan.problem.sizes.items()}


def is_ordinary(row: int) -> bool:
    """Whether a sample's entries are of ordinary size, or that of confident logits."""
    return row % _KINDS < 2


def batch(plan: Plan) -> Batch:
    """Numbers that float32 holds, so that one reference serves both types."""
    chance = np.random.default_rng(0)
    rows = [_row(plan, chance, kind) for _ in range(_ROUNDS) for kind in range(_KINDS)]
    return {name: np.stack([row[name] for row in rows]) for name in plan.shapes}


def _row(plan: Plan, chance: np.random.Generator, kind: int) -> Batch:
    whole, sizes, row = plan.problem, lengths(plan), {}
    shapes = whole.shapes | whole.label_shapes
    first_of_shape: dict[tuple[int, ...], NDArray[Any]] = {}
    for name in plan.shapes:
        shape = tuple(sizes.get(str(size)) or int(size) for size in shapes.get(name, ()))
        if name in whole.labels:
            classes = whole.labels[name]
            row[name] = chance.integers(sizes.get(str(classes)) or int(classes), size=shape)
            continue
        x = _SIZES[kind % len(_SIZES) if shape else 0](chance, shape) * chance.choice(
            [-1, 1], shape
        )
        if whole.constraints and shape:  # Such as the order of a box's corners.
            x = np.sort(x)
        if kind == _CLOSE:
            error = 10 ** chance.uniform(-6, -1) * chance.normal(size=shape)
            x = first_of_shape.setdefault(shape, x) * (1 + error)
        elif kind == _EQUAL:
            x = first_of_shape.setdefault(shape, x)
        row[name] = np.asarray(_within(x, *_range(plan, name)), np.float32)
    return row


def _range(plan: Plan, name: str) -> tuple[float, float]:
    if (span := plan.problem.ranges.get(name)) is None:
        return 0, 1  # A parameter's usual values. Those that break an assumption are left out.
    lo, hi = (end.leading_sign * np.inf if end.is_infinite else to_float(end) for end in span[:2])
    return lo, hi


def _within(x: NDArray[Any], lo: float, hi: float) -> Any:
    if np.isfinite(lo) and np.isfinite(hi):
        return lo + (hi - lo) * abs(x) / (1 + abs(x))
    return lo + abs(x) if np.isfinite(lo) else hi - abs(x) if np.isfinite(hi) else x
