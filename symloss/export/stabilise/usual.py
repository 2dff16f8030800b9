"""The cheaper form of a result that serves ordinary data, and the ranges in which it does."""

from __future__ import annotations

import math

import numpy as np

from symloss.export.expr import Expr, named
from symloss.export.functions import cost
from symloss.export.program import Range
from symloss.export.stabilise.branches import Branch, either
from symloss.export.stabilise.floats import Array
from symloss.export.stabilise.inputs import Inputs
from symloss.export.stabilise.reference import Truth
from symloss.export.stabilise.sample import Screen

_LIMIT = 40
_MARGIN = 8  # A range stops short of the nearest failure by this factor.

Box = list[tuple[float, float]]


def clipped(points: Array, box: Box) -> Array:
    """The points, moved into a box. Many then lie on its edges, where forms fail first."""
    lows, highs = np.transpose(box)[:, :, None]
    return np.asarray(np.clip(points, lows, highs).astype(np.float32).astype(float))


def pruned(root: Branch, screen: Screen, known: set[Expr]) -> Expr:
    """The cheapest part of a tree that is accurate on the screen."""
    truth = screen.truth(root.whole)
    limit = np.maximum(_LIMIT, screen.errors(root.whole, truth))

    def visit(branch: Branch, reached: Array) -> Expr:
        forms = [branch.expr, *branch.alternatives]
        found = [e for e in forms if np.all((screen.errors(e, truth) <= limit)[reached])]
        if branch.condition is None:
            found.append(branch.expr)
        else:
            holds, (inside, outside) = screen.single.value(branch.condition), branch.children
            a, b = visit(inside, reached & holds), visit(outside, reached & ~holds)
            found.append(either(branch.condition, a, b))
        return min(found, key=lambda expr: cost([expr], known))

    return visit(root, np.ones(screen.points.shape[1], bool))


def failures(expr: Expr, truth: Truth, screen: Screen) -> Array:
    return screen.points[:, screen.errors(expr, truth) > _LIMIT]


def widened_box(inputs: Inputs, failing: Array) -> Box:
    """The box of ordinary data, with each side moved out as far as the failing points allow."""
    box = [x.ordinary for x in inputs]
    for reach in (2.0**5, 2.0**10, math.inf):
        for k, x in enumerate(inputs):
            lo, hi = box[k]
            wanted, tested = (x.within(1 / (32 * r), 16 * r) for r in (reach, _MARGIN * reach))
            for new, wider in (
                ((wanted[0], hi), (tested[0], hi)),
                ((lo, wanted[1]), (lo, tested[1])),
            ):
                trial = np.transpose([*box[:k], wider, *box[k + 1 :]])[:, :, None]
                if not np.any(np.all((trial[0] <= failing) & (failing <= trial[1]), axis=0)):
                    box[k] = min(box[k][0], new[0]), max(box[k][1], new[1])
    return box


def ranges_of(inputs: Inputs, box: Box) -> list[Range]:
    sides = zip(inputs, box, strict=True)
    return [
        Range(named(x.symbol.name), *side) for x, side in sides if side != (-math.inf, math.inf)
    ]
