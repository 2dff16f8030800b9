"""A result's tiers: a cheap form for ordinary data, the full one, and one in wide arithmetic."""

from __future__ import annotations

import math

import numpy as np

from symloss.export.expr import Expr, magnitude, named, ordered
from symloss.export.functions import cost, spelled_out
from symloss.export.program import CONTRACT, Range, Result
from symloss.export.stabilise.branches import Branch, either
from symloss.export.stabilise.floats import Array
from symloss.export.stabilise.inputs import Box, Inputs
from symloss.export.stabilise.sample import Screen
from symloss.export.stabilise.search import Search
from symloss.export.stabilise.wide import widened

_LIMIT = 40  # The error allowed on a screen.
_MARGIN = 8  # A range stops short of the nearest failure by this factor.
_TINY, _MODERATE = 1e-9, 1e6
_MAX_WIDENED = 120  # Operations. Wide arithmetic takes about ten for each.


class Tiers:
    """`ordinary` has ordinary data only, and `screen` has data of every size."""

    def __init__(self, inputs: Inputs, ordinary: Screen, screen: Screen) -> None:
        self._inputs, self._ordinary, self._screen = inputs, ordinary, screen
        self._moderate = [x.within(1 / _MODERATE, _MODERATE) for x in inputs]
        self._known: set[Expr] = set()  # What the usual forms so far compute.

    def result(self, search: Search) -> Result:
        whole = search.root.whole
        general = self._widened(search, whole) or whole
        usual = self._pruned(search.root)
        if general is not whole and _any_within(
            self._failures(search, usual, whole), self._moderate
        ):
            usual = whole  # Wide arithmetic is too slow for data that is merely large.
        is_cheaper = cost([usual], self._known) < 0.85 * cost([general], self._known) - 2
        failing, ranges = self._apart_from_zero(self._failures(search, usual, general))
        if not is_cheaper or _any_within(failing, self._inputs.ordinary):
            self._known.update(ordered([general]))
            return Result(general, general)
        self._known.update(ordered([usual]))
        sides = zip(self._inputs, self._widest_box(failing), strict=True)
        ranges += [Range(named(x.symbol.name), *side) for x, side in sides if side != x.interval]
        return Result(general, usual, tuple(ranges))

    def _apart_from_zero(self, failing: Array) -> tuple[Array, list[Range]]:
        """Ranges that leave out the tiny inputs among moderate ones, and the other failures."""
        ranges = []
        for k, x in enumerate(self._inputs):
            is_tiny = (np.abs(failing[k]) < _TINY) & (failing[k] != 0)
            if _any_within(failing[:, is_tiny], self._moderate):
                ranges.append(Range(magnitude(named(x.symbol.name)), _TINY, math.inf))
                failing = failing[:, ~is_tiny]
        return failing, ranges

    def _failures(self, search: Search, expr: Expr, better: Expr) -> Array:
        """The points at which an expression misses, and is worse than another."""
        screen, truth = self._screen, self._screen.truth(search.root.whole)
        screened = screen.errors(expr, truth) > np.maximum(CONTRACT, screen.errors(better, truth))
        sampled = search.errors(expr) > np.maximum(CONTRACT, search.errors(better))
        return np.hstack([screen.points[:, screened], search.sample.points[:, sampled.any(axis=0)]])

    def _widened(self, search: Search, whole: Expr) -> Expr | None:
        """The expression in wide arithmetic, if that cures most of its gross errors."""
        truth = self._screen.truth(whole)
        are_tied = self._inputs.are_tied(np.hstack([self._screen.points, search.sample.points]))

        def misses(expr: Expr) -> int:
            screened, sampled = self._screen.errors(expr, truth), search.errors(expr).max(axis=0)
            return int(np.sum((np.hstack([screened, sampled]) > 4 * CONTRACT) & ~are_tied))

        elementary = spelled_out(whole, "native")
        if not misses(whole) or len(ordered([elementary])) > _MAX_WIDENED:
            return None
        return wide if misses(wide := widened(elementary)) < misses(whole) / 2 else None

    def _pruned(self, root: Branch) -> Expr:
        """The cheapest part of a tree that is accurate on ordinary data."""
        screen = self._ordinary
        truth = screen.truth(root.whole)
        limit = np.maximum(_LIMIT, screen.errors(root.whole, truth))

        def visit(branch: Branch, reached: Array) -> Expr:
            forms = [branch.expr, *branch.alternatives]
            found = [e for e in forms if np.all((screen.errors(e, truth) <= limit)[reached])]
            if branch.condition is None:
                found.append(branch.expr)
            else:
                holds, (inside, outside) = screen.single.value(branch.condition), branch.children
                parts = visit(inside, reached & holds), visit(outside, reached & ~holds)
                is_mixed = (reached & holds).any() and (reached & ~holds).any()
                found.append(either(branch.condition, *parts))
                if not is_mixed:
                    found.append(parts[0] if (reached & holds).any() else parts[1])
            return min(found, key=lambda expr: cost([expr], self._known))

        return (
            visit(root, np.ones(screen.points.shape[1], bool)) if screen.points.size else root.whole
        )

    def _widest_box(self, failing: Array) -> Box:
        """The box of ordinary data, with each side moved out as far as the failing points allow."""
        box = self._inputs.ordinary
        for reach in (2.0**5, 2.0**10, 2.0**20, math.inf):
            for k, x in enumerate(self._inputs):
                wanted, tested = (x.within(1 / (32 * r), 16 * r) for r in (reach, _MARGIN * reach))
                if not _any_within(failing, [*box[:k], (tested[0], box[k][1]), *box[k + 1 :]]):
                    box[k] = min(box[k][0], wanted[0]), box[k][1]
                if not _any_within(failing, [*box[:k], (box[k][0], tested[1]), *box[k + 1 :]]):
                    box[k] = box[k][0], max(box[k][1], wanted[1])
        return box


def _any_within(points: Array, box: Box) -> bool:
    lows, highs = np.transpose(box)[:, :, None]
    return bool(np.any(np.all((lows <= points) & (points <= highs), axis=0)))
