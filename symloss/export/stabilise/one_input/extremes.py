"""Inputs that overflow on the way, above all the parameters beyond those the search saw.

What ordinary floats get wrong there is computed in wide arithmetic. That is slow, so the inputs
that do not need it are described by ranges.
"""

import math
from collections.abc import Callable, Iterator
from itertools import chain, pairwise

import numpy as np

from symloss.export.expr import Expr, call, named, where
from symloss.export.program import CONTRACT, Range
from symloss.export.stabilise.one_input import points
from symloss.export.stabilise.one_input.keys import Key
from symloss.export.stabilise.one_input.parameters import Draw, Draws
from symloss.export.stabilise.one_input.ranges import within
from symloss.export.stabilise.one_input.rounding import Array
from symloss.export.stabilise.one_input.sample import Sample
from symloss.export.stabilise.one_input.search import Search, Stretch
from symloss.export.stabilise.wide import widened

_REACHES = (1e12, 1e6, 1e3, 10.0)  # How far from 1 the usual parameters may lie, at best.
_DECADES = (20, 28, 36, 60, 110, 170, 300)
_SEAMS = (-30.0, -3.0, -0.5, 0.0, 0.5, 3.0, 30.0)  # Few, so that none is fitted to chance.
_RIVALS = ((1.001, 0.7), (-0.9, -200), (0.9999, 30), (-1.001, 400), (0.7, -3))  # Ratios and gaps.
_MOST_WHOLE = 12  # Candidates that are tried on a whole piece.
_ORDINARY_SPAN = 1e-9, 1e6  # The sizes of the key that ordinary data has.
_SAFE_SPAN = 1e-30, 1e30  # A key between these has neither underflowed nor overflowed.


def tries(
    draws: Draws, span: Callable[[Draw], tuple[float, float]], may_compete: bool
) -> Iterator[tuple[float, Draw]]:
    """Values of the key, each with parameters that are extreme, or that compete with it."""
    sizes = [(reach**sign, 4) for reach in _REACHES for sign in (1, -1)]
    sizes += [(10.0 ** (sign * decade), 14) for decade in _DECADES for sign in (1, -1)]
    for i, (size, step) in enumerate(sizes):
        for j, draw in enumerate((*draws.at(size), *draws.at(-size))):
            lo, hi = span(draw)
            ladder = sorted(u for u in points.ladder(lo, hi) if lo < u < hi)
            yield from ((u, draw) for u in ladder[(i // 2 + j * step // 2) % step :: step])
    for draw in draws.with_exponents():
        lo, hi = span(draw)
        yield from ((u, draw) for u in points.ladder(lo, hi) if lo < u < hi)
    for i, u in enumerate(sorted(points.ladder(-math.inf, math.inf)) if may_compete else ()):
        ratio, gap = _RIVALS[i % len(_RIVALS)]
        for draw in (*draws.at(ratio * u), *draws.at(u + gap)):
            lo, hi = span(draw)
            yield from [(u, draw)] * (lo < u < hi)


def misses(sample: Sample, expr: Expr, k: int) -> Array:
    """For each float type and row, whether an expression misses the contract."""
    return sample.row_errors(expr, k, with_spread=False) > CONTRACT


def out_of_range(sample: Sample, expr: Expr, k: int) -> Array:
    """The rows that wide arithmetic puts right. Float32 counts unless it will be unused anyway."""
    double, single = plain = misses(sample, expr, k)
    if plain.any():
        still_double, still_single = misses(sample, widened(expr), k)
        is_unused = (still_single & ~still_double).any()
        return np.asarray((double & ~still_double) | (single & ~still_single & ~is_unused))
    return np.asarray(double)


def repaired(search: Search, k: int, is_entangled: bool) -> list[Stretch]:
    """Term k's stretches, with a better candidate for each that wide arithmetic leaves wrong.

    A constant may hold only for moderate parameters, so it comes last. So does any approximation
    of a term whose functions mix the key with a parameter.
    """
    sample, stretches, candidates = search.sample, search.chosen[k], search.candidates(k)
    doubtful = search.approximations if is_entangled else set()
    us = np.array(sample.rows)[:, 0]

    def penalties(expr: Expr) -> Array:
        """Float64 matters most, as it can stand in for float32."""
        double, single = misses(sample, widened(expr), k)
        return np.asarray(len(us) * double + single)

    def best(own: Expr, lo: float, hi: float) -> tuple[float, list[tuple[Expr, float]]]:
        """The least penalty on an interval, and the expressions and ends that give them."""
        inside, fewest, found = (us > lo) & (us <= hi), math.inf, [(own, hi)]
        options = dict.fromkeys([own, *(stretch.expr for stretch in stretches), *candidates])
        for each in sorted(options, key=lambda each: (each.number is not None, each in doubtful)):
            if fewest and (count := penalties(each)[inside].sum()) < fewest:
                fewest, found = count, [(each, hi)]
        if fewest and (seams := [seam for seam in _SEAMS if lo < seam < hi]):
            middle = seams[len(seams) // 2]
            (left, first), (right, second) = best(own, lo, middle), best(own, middle, hi)
            if left + right < fewest:
                return left + right, first + second
        return fewest, found

    # Where the parameters compete with the key, few rows lie near any one stretch's weak spot.
    exact = [c for c in candidates if c not in doubtful][:_MOST_WHOLE] if is_entangled else []
    for each, tried in chain(zip(exact, exact, strict=True), ((c, widened(c)) for c in exact)):
        if not misses(sample, tried, k).any():
            return [Stretch(each, sample.hi, True)]
    result: list[Stretch] = []
    ends = [-math.inf, *(stretch.end for stretch in stretches[:-1]), math.inf]
    for (own, _, is_common), span in zip(stretches, pairwise(ends), strict=True):
        for expr, end in best(own, *span)[1]:
            if result and (result[-1].expr, result[-1].is_common) == (expr, is_common):
                result.pop()
            result.append(Stretch(expr, end, is_common))
    return result


def usual_ranges(sample: Sample, key: Key, wrong: Array) -> Iterator[Range]:
    """Bounds on the sizes of the key and the parameters, which keep the `wrong` rows out."""
    keys, *columns = np.array(sample.rows).T
    us, sizes = (
        np.abs(keys),
        np.abs([np.where(c == 0, 1, c) for c in columns]).reshape(-1, len(keys)),
    )
    distances = np.abs(np.log(sizes)).max(axis=0, initial=0)

    def clear_span(reach: float) -> tuple[float, float]:
        is_near = distances < 1.001 * math.log(reach)
        is_edge = is_near & (distances > 0.999 * math.log(reach))
        return _clear_span(us[wrong & is_near], us[is_edge if is_edge.any() else is_near])

    # Parameters get the widest reach that costs ordinary keys nothing.
    least, most = clear_span(_REACHES[-1])
    for reach in _REACHES:
        lo, hi = clear_span(reach)
        if lo <= max(_ORDINARY_SPAN[0], 10 * least) and hi >= min(_ORDINARY_SPAN[1], most / 2):
            break
    large, small = sizes > 1.01 * reach, sizes < 0.99 / reach
    if key.scale.symbols:
        lo, hi = max(lo, _SAFE_SPAN[0]), min(hi, _SAFE_SPAN[1])
    yield from _sized(key.expr, key.offset, lo, hi)
    wrong = wrong & (us <= hi) & ((us >= lo) | (us == 0))
    unexplained = wrong & ~large.any(axis=0)
    for symbol, column, above, below in zip(sample.symbols[1:], columns, large, small, strict=True):
        lowest = 1 / reach if (below & unexplained).any() else 1 / _REACHES[0]
        highest = reach if (above & wrong).any() else _REACHES[0]
        name = named(symbol.name)
        if column.min() > 0:
            yield within(name, lowest, highest)
        else:
            yield from _sized(name, name, lowest, highest)


def _clear_span(wrong: Array, tried: Array) -> tuple[float, float]:
    """The widest span about 1 that ends at tried sizes and holds no wrong one."""
    below, above = wrong[wrong <= 1], wrong[wrong > 1]
    lo = tried[tried > below.max()].min(initial=math.inf) if below.size else 0
    hi = tried[tried < above.min()].max(initial=0) if above.size else math.inf
    return points.shortest(float(lo)), points.shortest(float(hi))


def _sized(value: Expr, source: Expr, lowest: float, highest: float) -> Iterator[Range]:
    """Bounds on a size. A value is also usual where it is zero because its source is."""
    if highest < math.inf:
        yield within(value, -highest, highest)
    if lowest:
        yield within(where(call("==", source, 0), 1, call("abs", value)), lowest, math.inf)
