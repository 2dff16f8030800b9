"""The slope S(f, y) in the prediction, where it is one formula or two in a constant ratio."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from symloss.algebra.calculus import derivative
from symloss.algebra.factoring import factor
from symloss.prove.limits import limit
from symloss.prove.region import Span
from symloss.terms import ONE, ZERO, Term
from symloss.theory.separation import is_finite, slope, without
from symloss.theory.sweep import Branch, is_analytic, merged, steady_sign
from symloss.theory.targets import Cell, OfTarget, Targets


class MovingJoint(NamedTuple):
    """The prediction f = k(y) at which the two formulas meet."""

    at: Term
    targets: Span  # Those for which it is inside the domain.
    direction: int  # 1 if it rises with the target, and -1 if it falls.
    ratio: Term  # The slope below it, over the slope above it.

    @property
    def level(self) -> Term:
        """The level of the quantile or expectile at which errors on the two sides balance."""
        size = self.targets.region.sign(self.ratio) * self.ratio
        return factor((size if self.direction > 0 else ONE) / (1 + size)).term


class SlopeForm(NamedTuple):
    targets: Targets
    domain: Span  # Of the prediction.
    closed: dict[int, bool]  # Whether that holds its lower (-1) and its upper (1) end.
    above: OfTarget  # S above the joint, or everywhere if there is none.
    joint: MovingJoint | None = None

    @property
    def typical(self) -> Term:
        """S on the last open interval of the targets where it is not zero."""
        return max(self.above[::-1], key=lambda s: (not s.is_point, s.answer is not ZERO)).answer


def slope_form(targets: Targets, cells: list[Cell]) -> SlopeForm | None:
    """For cells that all have one domain. None if the slope has no such form."""
    if all(cell.is_point for cell in cells) or any(len(c.answer.pieces) > 2 for c in cells):
        return None
    y, region = targets.y, targets.region
    domain = replace(cells[0].answer.domain, region=region)
    ends = ((-1, 0), (1, -1))
    closed = {side: all(cell.answer.values[end] for cell in cells) for side, end in ends}
    slopes = [[slope(piece, y) for piece in cell.answer.pieces] for cell in cells]
    above = [Branch(cell.lo, cell.hi, s[-1]) for cell, s in zip(cells, slopes, strict=True)]
    jointed = [index for index, both in enumerate(slopes) if len(both) == 2]
    if any(ZERO in slopes[index] for index in jointed):
        return None
    ratios = {without(slopes[index][0] / slopes[index][1], domain.x, y) for index in jointed}
    if ratios <= {ONE}:
        return SlopeForm(targets, domain, closed, above)
    ratio, *others = ratios
    if others or ratio is None or not is_finite(ratio, region) or not region.sign(ratio):
        return None
    start, stop = jointed[0], jointed[-1] + 1
    if stop - start != len(jointed) or not (joint := _joint(targets, cells[start:stop], ratio)):
        return None

    # For the other targets the joint must have left the domain, so they have one side of it.
    for side, indices in ((-1, range(start)), (1, range(stop, len(cells)))):
        exit_side = side * joint.direction
        if any(above[index].answer is not ZERO for index in indices):
            last = limit(joint.at, joint.targets, side)
            if not last or region.compare(last, domain.end(exit_side)):
                return None
        if exit_side > 0:
            for index in indices:
                above[index] = replace(above[index], answer=factor(slopes[index][0] / ratio).term)
    return SlopeForm(targets, domain, closed, above, joint)


def _joint(targets: Targets, cells: list[Cell], ratio: Term) -> MovingJoint | None:
    places = [Branch(cell.lo, cell.hi, cell.answer.joints[1].at) for cell in cells]
    place, *others = merged(places, targets.line)
    if others or place.is_point or not is_analytic(place.answer, span := targets.span(place)):
        return None
    direction = steady_sign(derivative(place.answer, targets.y), span)
    return MovingJoint(place.answer, span, direction, ratio) if direction else None
