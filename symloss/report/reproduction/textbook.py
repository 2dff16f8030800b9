"""Some libraries' losses in mpmath, as their documentation defines them, for one sample.

Each argument is a list of that sample's numbers.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mpmath import atan, cosh, exp, fdot, log, mpf, norm, pi, sqrt

Row = Sequence[Any]


def binary_cross_entropy(p: Row, y: Row) -> Any:
    def floored_log(x: Any) -> Any:
        return max(log(x), -100) if x > 0 else mpf(-100)

    return -y[0] * floored_log(p[0]) - (1 - y[0]) * floored_log(1 - p[0])


def soft_margin(f: Row, y: Row) -> Any:
    return log(1 + exp(-y[0] * f[0]))


def huber(f: Row, y: Row) -> Any:
    size = abs(f[0] - y[0])
    return size**2 / 2 if size <= 1 else size - 0.5


def log_cosh(f: Row, y: Row) -> Any:
    return log(cosh(f[0] - y[0]))


def _cosine(a: Row, b: Row, eps: Any = 0) -> Any:
    return fdot(a, b) / sqrt((fdot(a, a) + eps) * (fdot(b, b) + eps))


def cosine_distance(a: Row, b: Row) -> Any:
    return 1 - _cosine(a, b)


def cosine_embedding(a: Row, b: Row, y: Row) -> Any:
    cosine = _cosine(a, b, mpf("1e-12"))
    return 1 - cosine if y[0] == 1 else max(cosine, 0)


def _differences(a: Row, b: Row, shift: Any = 0) -> Row:
    return [x - y + shift for x, y in zip(a, b, strict=True)]


def shifted_triplet(anchor: Row, near: Row, far: Row) -> Any:
    close, distant = (norm(_differences(anchor, x, mpf("1e-6"))) for x in (near, far))
    return max(close - distant + 1, 0)


def softened_triplet(anchor: Row, near: Row, far: Row) -> Any:
    close, distant = (sqrt(norm(_differences(anchor, x)) ** 2 + mpf("1e-6")) for x in (near, far))
    return max(close - distant + 1, 0)


def box_loss(kind: str, a: Row, b: Row) -> Any:
    overlap_loss, uncovered, distance, aspect = _box_terms(a, b)
    if kind == "generalized":
        return overlap_loss + uncovered
    if kind == "distance":
        return overlap_loss + distance
    # The weight has no gradient, so it is taken at the floats that a tiny step started from.
    held_loss, _, _, held_aspect = _box_terms([mpf(float(x)) for x in a], b)
    weight = held_aspect / (held_loss + held_aspect + mpf("1e-7"))
    return overlap_loss + distance + weight * aspect


def _box_terms(a: Row, b: Row) -> tuple[Any, Any, Any, Any]:
    eps, axes = mpf("1e-7"), (0, 1)
    sides = [[box[k + 2] - box[k] for k in axes] for box in (a, b)]
    shared = [max(min(a[k + 2], b[k + 2]) - max(a[k], b[k]), 0) for k in axes]
    hull = [max(a[k + 2], b[k + 2]) - min(a[k], b[k]) for k in axes]
    union = sum(width * height for width, height in sides) - shared[0] * shared[1]
    offsets = [(a[k] + a[k + 2] - b[k] - b[k + 2]) / 2 for k in axes]
    angles = [atan(width / height) for width, height in sides]
    return (
        1 - shared[0] * shared[1] / (union + eps),
        (hull[0] * hull[1] - union) / (hull[0] * hull[1] + eps),
        fdot(offsets, offsets) / (fdot(hull, hull) + eps),
        4 / pi**2 * (angles[0] - angles[1]) ** 2,
    )
