"""Where to look: lines through small, plain inputs, on which a fault is easy to read."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np

from symloss.auditing.floats import FloatType
from symloss.auditing.starts import Starts
from symloss.tracing.libraries.library import Numbers
from symloss.tracing.subject import Inputs

_MOST_ENTRIES = 4  # Of an array, that each get a line.
_MOST_LISTED = 12


@dataclass(frozen=True, eq=False)
class Line:
    """The inputs `origin + t*direction`, for t from `lower` to `upper`."""

    origin: Inputs
    direction: Inputs
    floats: FloatType
    name: str  # Of t.
    setting: str  # What t is, and what the other inputs are.
    landmarks: tuple[float, ...] = (0.0,)  # The values of t that are special without any formula.
    lower: float = -math.inf
    upper: float = math.inf

    def at(self, t: float) -> Inputs:
        moved = {k: self.floats.rounded(self.origin[k] + t * d) for k, d in self.direction.items()}
        return {**self.origin, **moved}


def lines_through(inputs: Sequence[Inputs], starts: Starts) -> list[Line]:
    """The most telling first: every start's first line comes before any start's second."""
    families = [list(_family(start, k, starts)) for start in inputs for k in starts.subject.wrt]
    return [line for row in zip_longest(*families) for line in row if line]


def _family(start: Inputs, k: int, starts: Starts) -> Iterator[Line]:
    """A number is moved. An array has an entry moved, and is scaled, shifted and brought near."""
    x, names, (lower, upper) = start[k], starts.subject.names, starts.range_of(k)
    others = {j: start[j] for j in starts.roles if j != k}
    fixed = [f"{names[j]} = {listed(y)}" for j, y in others.items()]
    landmarks = {0.0, *(end for end in (lower, upper) if math.isfinite(end))}

    def line(origin: Numbers, direction: Numbers, meaning: str) -> Line:
        setting = ", ".join([f"{names[k]} = {meaning}", *fixed])
        return Line({**start, k: origin}, {k: direction}, starts.floats, "t", setting)

    def of_entry(place: int) -> Line:
        unit = np.arange(x.size).reshape(x.shape) == place
        meaning = listed(np.where(unit, np.nan, x)).replace("nan", "t")
        moving = line(np.where(unit, 0, x), unit * 1.0, meaning)
        return replace(moving, landmarks=tuple(landmarks), lower=lower, upper=upper)

    if not starts.roles[k].shape:
        landmarks |= {float(y.flat[0]) for y in others.values() if y.size == x.size}
        moving = replace(of_entry(0), name=names[k], setting=", ".join(fixed))
        yield replace(moving, origin={**start, k: 0 * x}, direction={k: np.ones(x.shape)})
        return
    yield of_entry(0)
    scaled = line(0 * x, x, f"t*{listed(x)}")
    yield replace(scaled, lower=0, upper=1 if upper < math.inf else math.inf)
    for j, y in others.items():
        if y.shape == x.shape and lower <= y.min() and y.max() <= upper:
            nearing = line(y.astype(float), x - y, f"{names[j]} + t*{listed(x - y)}")
            yield replace(nearing, lower=0, upper=1)
    if (lower, upper) == (-math.inf, math.inf):
        yield line(x, np.ones(x.shape), f"{listed(x)} + t")
    yield from map(of_entry, range(1, min(x.size, _MOST_ENTRIES)))


def listed(x: Numbers) -> str:
    """An input in a few digits, and without the axes of length 1."""
    x = np.squeeze(x)
    if x.size > _MOST_LISTED:
        return "[...]"
    return f"[{', '.join(map(listed, x))}]" if x.ndim else f"{float(x) + 0:.4g}"
