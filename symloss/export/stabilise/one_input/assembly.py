"""Putting a curve's pieces together, so that its joints, its ends and NaN come out right too."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from symloss.algebra.calculus import derivative, in_kernels
from symloss.algebra.terms import ZERO, Atom, Term
from symloss.errors import LossError
from symloss.export.expr import NAN, Expr, call, named, ordered, where
from symloss.export.program import Accuracy, Partial, Range, Result, combine
from symloss.export.stabilise.one_input.joints import Requirement
from symloss.export.stabilise.one_input.parameters import Draws, value_at
from symloss.export.stabilise.one_input.piece import StablePiece, differentiated
from symloss.export.stabilise.one_input.ranges import up_to
from symloss.export.stabilise.one_input.rounding import Floats
from symloss.export.stabilise.one_input.settling import settle
from symloss.export.stabilise.one_input.symmetry import unfold
from symloss.pieces import Curve, Joint, Piece
from symloss.pieces.conditions import Box, same_term
from symloss.pieces.floats import to_float

_COMMON_SIZE = 16.0  # Most inputs are smaller than this, or than twice the farthest joint.
_COMMON_MARGIN = 1e-6  # And few are nearer than this to an end of the domain.


def _same(a: Term | None, b: Term | None) -> bool:
    return same_term(in_kernels(a), in_kernels(b), {}) if a and b else a is b


def _right_half(curve: Curve) -> Curve | None:
    """The curve for x >= 0, if it is seen to be even."""
    image = curve.mirrored()
    pairs = [
        *((a.at, b.at) for a, b in zip(curve.joints, image.joints, strict=True)),
        *((a.formula, b.formula) for a, b in zip(curve.pieces, image.pieces, strict=True)),
        *zip(curve.values, image.values, strict=True),
    ]
    if not all(_same(a, b) for a, b in pairs):
        return None
    middle, is_split = divmod(len(curve.pieces) + 1, 2)
    if is_split:
        return Curve(curve.pieces[middle:], curve.values[middle:])
    centre = curve.pieces[middle - 1]
    half = Piece(centre.span.part(ZERO, centre.span.hi), centre.formula)
    return Curve((half, *curve.pieces[middle:]), (centre.at(ZERO), *curve.values[middle:]))


def _reduced(x: Expr, period: Term) -> Expr:
    """The point of the central period that x corresponds to."""
    if period.symbols:
        raise LossError("A parameter that changes the period of endless joints needs a value.")
    length = to_float(period)
    return call("clip", x - length * call("rint", x / length), -length / 2, length / 2)


def _exponents(curve: Curve) -> set[Atom]:
    """The parameters that a function of x is raised to. Such a power is held as exp(q log(u))."""
    atoms = (atom for piece in curve.pieces for atom in piece.formula.all_atoms())
    factors = (atom.arg.atoms() for atom in atoms if atom.head == "exp")
    return {
        factor
        for each in factors
        if any(a.head == "log" and curve.x in a.symbols for a in each)
        for factor in each
    }


class Assembly:
    """The derivatives of one curve. Only the right half of an even curve is searched."""

    def __init__(self, box: Box[Curve], partials: Sequence[Partial]) -> None:
        half, regions = _right_half(box.answer), [region for region, _ in box.cells]
        self.box, self.partials, self.is_mirrored = box, partials, half is not None
        self.curve, self.x = half or box.answer, named(box.answer.x.name)
        draws = Draws(regions, _exponents(self.curve))
        self._draw = draws.moderate[-1]
        self._common = self._common_inputs()
        self.pieces = [StablePiece(p, partials, draws, self._common) for p in self.curve.pieces]
        settle([piece.search for piece in self.pieces if piece.search])
        for piece in self.pieces:
            piece.extend_to_extremes()

    def is_wide(self, k: int) -> bool:
        """Whether the general form of a result has to be computed in wide arithmetic."""
        return any(k in piece.wide for piece in self.pieces)

    def _common_inputs(self) -> tuple[float, float]:
        lo, *joints, hi = (value_at(joint.at, self._draw) for joint in self.curve.joints)
        size = max(_COMMON_SIZE, *(2 * abs(x) for x in (lo, *joints, hi, 0) if math.isfinite(x)))
        margin = _COMMON_MARGIN * min(1, hi - lo)
        return max(-size, lo + margin), min(size, hi - margin)

    def accuracy(self) -> Accuracy:
        info = np.finfo(np.float32)
        sizes = [abs(to_float(joint.at)) for joint in self.curve.joints if not joint.at.symbols]
        is_lost = any(0 < x < float(info.tiny) or float(info.max) < x < math.inf for x in sizes)
        start = Accuracy(needs_float64=is_lost)
        return sum((piece.accuracy(self.is_mirrored) for piece in self.pieces), start)

    def result(self, k: int) -> Result:
        partial, last = self.partials[k], len(self.pieces) - 1
        is_odd = self.is_mirrored and partial.count(str(self.x.value)) == 1
        parts = [piece.result(k, i == 0, i == last) for i, piece in enumerate(self.pieces)]
        start, *joints, stop = self.curve.joints
        result = parts.pop()
        for joint in reversed(joints):
            result = self._joined(joint, partial, parts.pop(), result)
        ends = {-1: Requirement(start, partial, self.box, is_odd)}
        ends[1] = Requirement(stop, partial, self.box, False)
        result = self._ended(ends, result)
        if self.is_mirrored:
            ranges = tuple(r._replace(key=unfold(r.key, self.x, False)) for r in result.ranges)
            general, usual = (unfold(e, self.x, is_odd) for e in (result.general, result.usual))
            result = Result(general, usual, ranges)
        if period := self.box.answer.period:
            result = result.substitute({self.x: _reduced(self.x, period)})
        return self._passing_nan(result)

    def _joined(self, joint: Joint, partial: Partial, left: Result, right: Result) -> Result:
        need = Requirement(joint, partial, self.box, False)
        side = need.best([left.general, right.general])
        extreme = self._extreme(joint, partial) if side is not None else None

        def join(a: Expr, b: Expr) -> Expr:
            if extreme:
                return call(extreme, *sorted((a, b), key=lambda e: self.x not in ordered([e])))
            joined = where(call("<" if side else "<=", self.x, need.at), a, b)
            if side is None and need.wanted:
                return where(call("==", self.x, need.at), need.wanted, joined)
            return joined

        return combine(join, left, right)

    def _extreme(self, joint: Joint, partial: Partial) -> str | None:
        """Whether the last two pieces are lines that meet, and so a maximum or a minimum."""
        left, right = (differentiated(piece.formula, partial) for piece, _ in joint.sides())
        slopes = [derivative(term, self.curve.x) for term in (left, right)]
        if joint is not self.curve.joints[-2] or any(slope.symbols for slope in slopes):
            return None
        bend = slopes[1] - slopes[0]
        if bend is ZERO or not _same(right - left, bend * (self.curve.x.term - joint.at)):
            return None
        return "maximum" if to_float(bend) > 0 else "minimum"

    def _ended(self, ends: Mapping[int, Requirement], result: Result) -> Result:
        """The result with its limits at the ends of the domain, and NaN beyond them."""
        general, ranges, inside = result.general, list(result.ranges), []
        for side, need in ends.items():
            end = need.at.number
            if is_wrong := need.wanted is not None and need.best([general]) is None:
                general = where(call("==", self.x, need.at), need.wanted or NAN, general)
            if is_edge := math.isfinite(end or 0) and not (self.is_mirrored and side < 0):
                inside.append(call("<=" if side > 0 else ">=", self.x, need.at))
            if is_wrong or is_edge:
                ranges.append(up_to(self.x, need.at, side, not is_wrong))
        if inside:
            general = where(call("and", *inside) if len(inside) > 1 else inside[0], general, NAN)
        return Result(general, result.usual, tuple(ranges))

    def _passing_nan(self, result: Result) -> Result:
        """The result, giving NaN for NaN. A parameter with a range has its own test."""
        values = {named(p.name): value for p, value in self._draw.items()}
        values[self.x] = self._common[1]
        free = [p for p, ends in self.box.sides.items() if all(e.at.is_infinite for e in ends)]
        for name in (*(named(p.name) for p in free), self.x):
            if not np.isnan(Floats(values | {name: math.nan}, np.float64).value(result.general)):
                ranges = (*result.ranges, Range(name, -math.inf, math.inf))
                result = Result(
                    where(call("isnan", name), NAN, result.general), result.usual, ranges
                )
        return result
