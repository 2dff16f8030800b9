"""The global proximal operator of a loss, derived from its pieces.

The minimiser of L(x) + (x - v)^2/(2 t) is a joint, or solves x + t L'(x) = v on a stretch where
1 + t L'' > 0. The prover finds those stretches, so each has one solution at most and none is
missed. The exported functions then solve the equations, and the lowest candidate wins.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cmp_to_key, lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from flint import arb
from numpy.typing import ArrayLike, NDArray

from symloss import reading
from symloss.algebra.balls import precision, taylor
from symloss.algebra.display import text
from symloss.errors import LossError
from symloss.export import lambdify
from symloss.model import Loss
from symloss.pieces import Curve, Joint, Piece
from symloss.pieces.floats import finite_curve, to_float
from symloss.properties.bounds import lowest_sign
from symloss.prove.chart import Stretch, chart
from symloss.prove.limits import limit
from symloss.prove.periods import period
from symloss.terms import ZERO, Term, as_term
from symloss.terms.budget import Undecided, allowance
from symloss.transforms.assembly import refuse_stop_gradient

Floats = NDArray[np.float64]

_BUDGET = 6_000_000
_BLOCK = 32_768  # Elements at a time, so that the temporary arrays stay in the cache.
_MOST_STEPS = 200  # Halving reaches any float in 64 steps, and one step in two at least halves.
_EPSILON = 2 * np.finfo(float).eps
_TIE_BITS = 2200  # Enough for the difference of any two floats.


class Candidate(NamedTuple):
    """A joint or a stretch, from lo to hi, that holds a local minimum if v is in `serves`."""

    lo: float
    hi: float
    serves: tuple[float, float]
    formula: Term  # The loss there.
    level: float | None = None  # Its value, at a joint.
    line: tuple[float, float] | None = None  # L' = a + b x, where L is quadratic.


def proximal_operator(loss: object, /, **options: Any) -> ProximalOperator:
    """The global proximal operator, (v, step) -> the x that minimises L(x) + (x - v)^2/(2*step).

    Args:
        loss: A loss of one variable, or whatever `symloss.loss` reads. It need not be convex.
        options: Those of `symloss.loss`. A parameter without a value takes its default.

    >>> proximal_operator("abs(r)")([-3, 0.5, 2], step=1)
    array([-2.,  0.,  1.])
    """
    return ProximalOperator(reading.loss(loss, **options).at_defaults())


class ProximalOperator:
    """`prox(v, step)` is the x that minimises L(x) + (x - v)^2/(2 step), for each element of v."""

    def __init__(self, loss: Loss) -> None:
        refuse_stop_gradient(loss)
        self.loss, self._curve = loss, finite_curve(loss)
        self._period = _period_of(self._curve)
        self._function = lambdify(loss, form="variable")
        self._candidates = lru_cache(1024)(self._find_candidates)

    def __repr__(self) -> str:
        return f"<ProximalOperator of {self.loss.label}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return ProximalOperator, (self.loss,)

    def __call__(self, v: ArrayLike, step: float = 1.0) -> Any:
        if not isinstance(step, Real) or not 0 < step < math.inf:
            raise LossError(f"The step is one positive number, unlike {step!r}.")
        try:
            given, step = np.asarray(v), float(step)
        except (ValueError, OverflowError) as error:
            raise LossError(f"The proximal operator cannot read its input: {error}") from None
        if given.dtype.kind not in "biuf":
            raise LossError(f"The proximal operator takes real numbers, not {given.dtype.name}.")
        flat = given.astype(float, copy=False).ravel()
        with np.errstate(all="ignore"):
            blocks = np.array_split(flat, flat.size // _BLOCK + 1)
            found = np.concatenate([self._within_one_period(block, step) for block in blocks])
            return self._rounded(found, np.result_type(given, 1.0)).reshape(given.shape)[()]

    def _rounded(self, x: Floats, dtype: np.dtype[Any]) -> NDArray[Any]:
        """In a narrower type, but never onto or across a joint, where the loss may jump."""
        rounded = x.astype(dtype, copy=False)
        if dtype.itemsize < x.itemsize:
            for at in (to_float(joint.at) for joint in self._curve.joints):
                side = np.sign(x - at)
                crossed = (side * (rounded.astype(float) - at) <= 0) & (side != 0)
                away = (side[crossed] * math.inf).astype(dtype)
                rounded[crossed] = np.nextafter(rounded[crossed], away)
        return rounded

    def _within_one_period(self, v: Floats, step: float) -> Floats:
        """A periodic loss has a minimiser within half a period of v, so one period serves."""
        if not (length := self._period):
            return self._minimise(v, step)
        near = np.where(abs(v) < length / 2, v, (v + length / 2) % length - length / 2)
        return self._minimise(near, step) + (v - near)

    def _minimise(self, v: Floats, step: float) -> Floats:
        best, levels = np.full_like(v, np.nan), np.full_like(v, np.nan)
        finite, winners = np.isfinite(v), np.zeros(v.size, np.intp)
        try:
            try:
                candidates = self._candidates(step, None)
            except Undecided:
                candidates = self._candidates(step, self._window(v[finite], step))
        except Undecided as obstacle:
            problem = f"The global minimum for {self.loss.label} cannot be certified"
            raise LossError(f"{problem} at the step {step:g}: {obstacle}.") from None
        for place, candidate in enumerate(candidates):
            index = np.flatnonzero(finite & (candidate.serves[0] <= v) & (v <= candidate.serves[1]))
            if not index.size:
                continue
            targets = v[index]
            if candidate.level is None:
                x = self._solve(candidate, targets, step)
                level = self._function(x)
            else:
                x, level = (np.full_like(targets, at) for at in (candidate.lo, candidate.level))
            # The difference of the two objectives, in a form that a large v does not swamp.
            incumbent = best[index]
            farther = (x - incumbent) * ((x + incumbent) / 2 - targets) / step
            gap = (level - levels[index]) + farther
            # Nor may a large loss swamp it. In a tie with the float beside it, a joint stays.
            doubtful = abs(gap) < 8 * _EPSILON * (abs(level) - abs(farther))
            gap[doubtful] = 0
            for k in np.flatnonzero(doubtful & (abs(x - incumbent) > 4 * np.spacing(abs(x)))):
                other = candidates[winners[index[k]]]
                gap[k] = self._rise(other, incumbent[k], candidate, x[k]) + farther[k]
            wins = ~(gap >= 0)
            won = index[wins]
            best[won], levels[won], winners[won] = x[wins], level[wins], place
        return best

    def _rise(self, first: Candidate, a: float, second: Candidate, b: float) -> float:
        """L(b) - L(a), without the rounding of either."""
        with precision(_TIE_BITS):
            (low,), (high,) = (
                taylor(candidate.formula, self._curve.x, arb(x), 1)
                for candidate, x in ((first, a), (second, b))
            )
            return float(high - low)

    def _solve(self, stretch: Candidate, v: Floats, step: float) -> Floats:
        """The root of x + t L'(x) = v by Newton's method, halving wherever that is slow."""
        if stretch.line:
            offset, slope = stretch.line
            unit = 1 if math.isfinite(step * offset + step * slope) else step
            x = (v / unit - step / unit * offset) / (1 / unit + step / unit * slope)
            return np.clip(x, stretch.lo, stretch.hi)
        roots, index = np.empty_like(v), np.arange(v.size)
        lo, hi = np.full_like(v, stretch.lo), np.full_like(v, stretch.hi)
        x, stride = np.clip(v, lo, hi), np.full_like(v, np.inf)
        for _ in range(_MOST_STEPS):
            excess = (x - v) + step * self._function.gradient(x)
            lo, hi = np.where(excess < 0, x, lo), np.where(excess < 0, hi, x)
            after = x - excess / (1 + step * self._function.hessian(x))
            slow = ~((lo < after) & (after < hi) & (abs(after - x) < stride / 2))
            roots[index] = x
            going = (abs(excess) > _EPSILON * (abs(v) + abs(x))) & (np.nextafter(lo, hi) < hi)
            after[slow] = _halfway(lo[slow], hi[slow])
            if not going.any():
                break
            stride = np.where(slow, np.inf, abs(after - x))[going]
            x, v, lo, hi, index = (array[going] for array in (after, v, lo, hi, index))
        return roots

    def _window(self, v: Floats, step: float) -> float:
        """A bound on the minimisers' size, for a loss that bends infinitely often."""
        with allowance(_BUDGET):
            depths = (2.0**k for k in (0, 4, 16, 64))
            floor = next((-d for d in depths if self._stays_above(-d)), None)
        if floor is None:
            raise Undecided("it bends infinitely often, and has no known lower bound")
        # No point further from v than this can beat the domain's point nearest to v.
        inner = to_float(self._curve.domain.lo), to_float(self._curve.domain.hi)
        near = np.clip(v, np.nextafter(inner[0], inner[1]), np.nextafter(inner[1], inner[0]))
        reach = np.sqrt((near - v) ** 2 + 2 * step * (self._function(near) - floor))
        if not np.isfinite(size := np.max(abs(v) + reach, initial=1)):
            raise Undecided("it bends infinitely often, and the input is too large")
        return float(2 ** math.ceil(math.log2(size)))

    def _stays_above(self, floor: float) -> bool:
        gaps = (chart(p.formula - _exact(floor), p.span) for p in self._curve.pieces)
        try:
            return lowest_sign(self._curve, _exact(floor)) >= 0
        except Undecided:
            values = [to_float(value) for value in self._curve.values if value]
            above = all(stretch.sign == 1 for gap in gaps for stretch in gap)
            return above and min(values, default=0) >= floor

    def _find_candidates(self, step: float, window: float | None) -> list[Candidate]:
        with allowance(_BUDGET):
            joints = [found for joint in self._curve.joints for found in self._at(joint, step)]
            pieces = self._curve.pieces
            return joints + [found for p in pieces for found in self._along(p, step, window)]

    def _at(self, joint: Joint, step: float) -> Iterator[Candidate]:
        at = to_float(joint.at)
        if math.isinf(at):
            return
        if None in (limits := joint.limits()):
            raise Undecided(f"the loss has no limit at {at:g}")
        terms = [term for term in (joint.value, *limits) if term]
        compare = self._curve.domain.region.compare
        least = min(terms, key=cmp_to_key(compare))
        if (level := to_float(least)) == -math.inf:
            raise LossError(f"{self.loss.label} has no proximal point: it tends to -oo at {at:g}.")
        below, above = np.nextafter(at, [-math.inf, math.inf])
        points = {at: joint.value} | {
            (above if side < 0 else below): piece.limit(side) for piece, side in joint.sides()
        }
        lowest = [x for x, term in points.items() if term and not compare(term, least)]
        if len(lowest) == len(terms) and joint.left and joint.right:
            serves = self._stationary_for(below, step), self._stationary_for(above, step)
            yield Candidate(at, at, serves, least, level)
            return
        # Where the least level is only approached, the next float on that side stands for it.
        middle = (level + min({*map(to_float, terms)} - {level}, default=math.inf)) / 2
        point = min((*lowest, at, below, above), key=lambda x: not self._function(x) <= middle)
        yield Candidate(point, point, (-math.inf, math.inf), least, level)

    def _along(self, piece: Piece, step: float, window: float | None) -> Iterator[Candidate]:
        for stretch in self._stretches(piece, step, window):
            if stretch.sign is None:
                raise Undecided(f"the sign of 1 + t L'' is not known: {stretch.obstacle}")
            lo = float(np.nextafter(to_float(stretch.lo), math.inf))
            hi = float(np.nextafter(to_float(stretch.hi), -math.inf))
            if stretch.sign > 0 and lo <= hi:
                serves = (
                    -math.inf if stretch.lo.is_infinite else self._stationary_for(lo, step),
                    math.inf if stretch.hi.is_infinite else self._stationary_for(hi, step),
                )
                line = None
                if piece.term(3) is ZERO:
                    line = to_float(piece.at(ZERO, 1)), to_float(piece.term(2))
                yield Candidate(lo, hi, serves, piece.formula, line=line)

    def _stretches(self, piece: Piece, step: float, window: float | None) -> list[Stretch]:
        """The sign chart of 1 + t L''."""
        span, t = piece.span, _exact(step)
        for side in (side for side in (-1, 1) if span.end(side).is_infinite):
            if window:
                edge = _exact(side * window)
                if span.region.compare(edge, span.end(-side)) != side:
                    return []
                span = span.part(span.lo, edge) if side > 0 else span.part(edge, span.hi)
            elif (image := limit(span.x.term + t * piece.term(1), span, side)) is None:
                raise Undecided("its slope keeps oscillating")
            elif image is not span.end(side):
                fall = (
                    f"{self.loss.label} falls too fast as {span.x.name} -> {text(span.end(side))}"
                )
                raise LossError(f"There is no proximal point at the step {step:g}: {fall}.")
        if all(stretch.sign in (0, 1) for stretch in piece.chart(2)):
            return [Stretch(span.lo, span.hi, 1, (1,))]
        return chart(1 + t * piece.term(2), span)

    def _stationary_for(self, x: float, step: float) -> float:
        """The v for which x is stationary."""
        return float(x + step * self._function.gradient(x))


def _period_of(curve: Curve) -> float | None:
    whole, (piece, *others) = curve.domain, curve.pieces
    smooth = not others and whole.lo.is_infinite and whole.hi.is_infinite
    with allowance(_BUDGET):
        length = curve.period or (period(piece.formula, whole) if smooth else None)
    return to_float(length) if length else None


def _exact(value: float) -> Term:
    return as_term(Fraction(repr(value)))


def _halfway(lo: Floats, hi: Floats) -> Floats:
    """The float with as many floats below it as above, whatever the interval's scale."""
    a, b = (np.where(x < 0, -1, 1) * abs(x).view(np.int64) for x in (lo, hi))
    middle = (a >> 1) + (b >> 1) + (a & b & 1)
    return np.asarray(np.copysign(abs(middle).view(np.float64), middle))
