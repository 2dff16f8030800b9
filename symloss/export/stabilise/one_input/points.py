"""Where an interval is sampled. Most points are round numbers that float32 holds too."""

from collections.abc import Iterable

import numpy as np

_STEPS = (1, 1.5, 2, 3, 5, 7)
_DENSE = [step * 10.0**k for k in range(-3, 3) for step in _STEPS]
_DECADES = (3, 4, 5, 6, 7, 9, 12, 15, 18, 22, 27, 32, 37, 50, 75, 100, 150, 200, 250, 300)
_EXTREMES = (1e-320, 3e-308, 1e-44, 3e38, 1.7e308)
_SIZES = [*_DENSE, *(10.0**k for d in _DECADES for k in (d, -d - 1)), *_EXTREMES]
_OFFSETS = (0.3, 0.1, 0.03, 0.01, 1e-3, 1e-4, 1e-6, 1e-9, 1e-12)


def narrowed(x: float) -> float:
    """The nearest float32, if there is one anywhere near."""
    return float(np.float32(x)) if 1e-45 < abs(x) < 3.4e38 else x


def shortest(x: float) -> float:
    """The number that a point stands for: 0.1, rather than the float32 nearest to it."""
    return float(str(np.float32(x))) if 1e-45 < abs(x) < 3.4e38 and narrowed(x) == x else x


def ladder(lo: float, hi: float) -> list[float]:
    """Points of every magnitude, crowding towards the ends."""
    found = [0.0, *(narrowed(sign * size) for size in _SIZES for sign in (-1, 1))]
    for end in (lo, hi):
        if end and np.isfinite(end):
            found += around(end, min(abs(end), hi - lo))
    if np.isfinite(hi - lo):
        found += [_near(x, hi - lo) for x in np.linspace(lo, hi, 13)[1:-1].tolist()]
    return found


def around(centre: float, reach: float) -> list[float]:
    """Points on both sides of a centre, down to the neighbouring floats."""
    found = [_near(centre + side * reach * o, reach * o) for o in _OFFSETS for side in (-1, 1)]
    for dtype in (np.float32, np.float64):
        with np.errstate(over="ignore"):
            found += np.nextafter(dtype(centre), np.array([-np.inf, np.inf], dtype)).tolist()
    return found


def _near(x: float, distance: float) -> float:
    """A number of few digits, much nearer to x than the distance."""
    for digits in range(1, 7):
        if abs((rounded := float(f"{x:.{digits}g}")) - x) < distance / 50:
            return narrowed(rounded)
    return x


def between(a: float, b: float) -> list[float]:
    """A few points that divide a gap."""
    if a * b > 0 and max(a / b, b / a) > 3:
        return [_near(x, 10 * abs(x)) for x in np.geomspace(a, b, 7)[1:-1].tolist()]
    return [_near(a / 2 + b / 2, abs(b / 2 - a / 2))]


def scattered(points: Iterable[float], count: int, rng: np.random.Generator) -> list[float]:
    """Random points, distributed like the given ones, which are in order."""
    xs = np.array(list(points))
    gaps = rng.permutation(len(xs) - 1)[:count]
    a, b, share = xs[gaps], xs[gaps + 1], rng.uniform(size=len(gaps))
    spread = np.sign(a / 2 + b / 2) * np.abs(a) ** (1 - share) * np.abs(b) ** share
    return [narrowed(x) if k % 4 else x for k, x in enumerate(spread.tolist())]
