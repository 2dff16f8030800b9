"""Covering an interval with the cheapest run of candidates that are accurate where they are used.

Gap i lies between points i and i + 1, and a candidate serves it if it is accurate at both.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from symloss.export.stabilise.one_input.rounding import Array

ALLOWED = 44  # Units, for an error and its spread together. The contract allows 64.
_COMFORTABLE = 12
_COMMON_WEIGHT = 6  # How much more an operation costs where most inputs fall.
_BRANCH_COST = 8


def _by_gap(errors: Array) -> Array:
    return np.maximum(errors[..., :-1], errors[..., 1:])


def uncovered(errors: Array) -> list[tuple[int, int]]:
    """The first and last point of each run of gaps that nothing serves.

    `errors` is indexed by candidate, float type and point.
    """
    bad = _by_gap(errors.max(axis=1)).min(axis=0) > ALLOWED
    edges = np.flatnonzero(np.diff(bad, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def _serving(errors: Array) -> Array:
    """Who serves each gap: in both types if any does, or else in float64, or else nearly best."""
    both, wide = _by_gap(errors.max(axis=1)), _by_gap(errors[:, 0])
    nearly = wide / 30 <= wide.min(axis=0)
    fallback = np.where(wide.min(axis=0) <= ALLOWED, wide <= ALLOWED, nearly)
    return np.where(both.min(axis=0) <= ALLOWED, both <= ALLOWED, fallback)


def cover(errors: Array, costs: Sequence[float], common: range) -> list[tuple[int, int, bool]]:
    """Each chosen candidate, the last point it is used at, and whether it meets `common` gaps."""
    serves = _serving(errors)
    worst = errors.max(axis=1)
    runs = _cheapest_runs(serves, worst, costs, common)
    found, start = [], 0
    for (left, first, last), (right, _, beyond) in pairwise(runs):
        begin, earliest = start, last
        while earliest > start + 1 and serves[right, earliest - 1]:
            earliest -= 1
        overlap = np.arange(earliest, last + 1)
        ours, theirs = worst[left, overlap], worst[right, overlap]
        # The candidate that is needed for common inputs keeps as much as it handles well.
        if _touches(first, last, common) and not _touches(last, beyond, common):
            good = (ours <= np.maximum(_COMFORTABLE, theirs)) | (overlap <= common.stop)
            start = int(overlap[good].max(initial=earliest))
        elif _touches(last, beyond, common) and not _touches(first, last, common):
            good = theirs <= np.maximum(_COMFORTABLE, ours)
            start = int(overlap[good].min(initial=last))
        else:
            risk = np.maximum(ours, theirs)
            calm = overlap[risk <= max(_COMFORTABLE, 1.1 * risk.min())]
            start = int(calm[len(calm) // 2])
        found.append((left, start, _touches(begin, start, common)))
    candidate, _, last = runs[-1]
    return [*found, (candidate, last, _touches(start, last, common))]


def _touches(first: int, last: int, common: range) -> bool:
    return first < common.stop and last > common.start


def _cheapest_runs(
    serves: Array, errors: Array, costs: Sequence[float], common: range
) -> list[tuple[int, int, int]]:
    """A shortest path, whose steps are a candidate and its first and last point."""
    gaps = serves.shape[1]
    failures = np.where(serves, gaps, np.arange(gaps))
    reaches = np.minimum.accumulate(failures[:, ::-1], axis=1)[:, ::-1]
    # Between candidates of about one cost, the one that is accurate on more points wins.
    doubts = np.mean(np.minimum(errors, ALLOWED), axis=1) / ALLOWED
    prices = (np.array(costs) + _BRANCH_COST + 2 * doubts).tolist()
    best: dict[int, tuple[float, list[tuple[int, int, int]]]] = {0: (0, [])}
    for first in range(gaps):
        if first not in best:
            continue
        spent, path = best[first]
        for candidate, reach in enumerate(reaches[:, first].tolist()):
            for last in {reach, min(reach, common.start)}:
                weight = _COMMON_WEIGHT if _touches(first, last, common) else 1
                price = spent + weight * prices[candidate]
                if last > first and (last not in best or price < best[last][0]):
                    best[last] = price, [*path, (candidate, first, last)]
    return best[gaps][1]
