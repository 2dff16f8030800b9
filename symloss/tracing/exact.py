"""A loss's exact value and gradient at some arrays, in ball arithmetic on its formula.

No generated code is involved, so this can judge both a trace and the code that it came from.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from symloss.algebra.balls import precision
from symloss.model import Argument, Loss, Parameter, Variable
from symloss.parse.sizes import spelled
from symloss.tracing.tape import Tape

Numbers = np.ndarray[Any, Any]

_PRECISIONS = (192, 640, 2560)
_GOOD_BITS = 56


class Exact(NamedTuple):
    """Rounded to float64. NaN is where the formula has no value, or none could be certified."""

    value: Numbers
    gradients: dict[int, Numbers]  # Of the sum of the values, by the position of the argument.
    on_kink: bool  # If so, the gradient is that of one of the pieces that meet here.
    piece: tuple[int, ...]  # The sign of each quantity at whose zero the formula changes.


class Reference:
    """A loss that is called as the function that it came from is."""

    def __init__(self, loss: Loss, negligible: float = 1e-50) -> None:
        """An error below `negligible` does not call for more precision."""
        self.loss, self._negligible = loss, negligible
        self._formula = spelled(loss).formula
        inputs: list[Variable | Parameter] = [*loss.variables, *loss.parameters]
        self._shapes = {each.name: each.shape for each in inputs}
        self._variables = [variable.name for variable in loss.variables]
        self._labels = {p.name for p in loss.parameters if p.label_of is not None}
        self._arguments = {
            str(argument.stands_for): (k, argument)
            for k, argument in enumerate(loss.arguments)
            if argument.stands_for
        }
        self._tapes: dict[object, Tape] = {}

    def __call__(
        self, inputs: Mapping[int, Numbers], nudges: Mapping[int, Numbers] | None = None
    ) -> Exact:
        """`nudges` are added to some inputs without rounding."""
        values, places, lengths = {}, {}, {}
        for name, (k, argument) in self._arguments.items():
            values[name] = np.ravel(inputs[k])
            places[name] = _laid_out(
                np.arange(values[name].size).reshape(np.shape(inputs[k])), argument
            )
            lengths |= dict(zip(self._shapes[name][::-1], places[name].shape[::-1], strict=False))
        ranks = {name: own.ndim - len(self._shapes[name]) for name, own in places.items()}
        batch = np.broadcast_shapes(*(own.shape[: ranks[name]] for name, own in places.items()))
        places = {
            n: np.broadcast_to(own, batch + own.shape[ranks[n] :]) for n, own in places.items()
        }
        for bits in _PRECISIONS:
            with precision(bits):
                balls = {name: self._balls(name, own, nudges or {}) for name, own in values.items()}
                found, is_sharp = self._evaluated(batch, lengths, places, values, balls)
            if is_sharp:
                break
        shaped = {k: own.reshape(np.shape(inputs[k])) for k, own in found.gradients.items()}
        return found._replace(gradients=shaped)

    def _balls(self, name: str, values: Numbers, nudges: Mapping[int, Numbers]) -> list[arb]:
        balls, k = [arb(float(value)) for value in values], self._arguments[name][0]
        if k not in nudges:
            return balls
        return [ball + float(step) for ball, step in zip(balls, nudges[k].ravel(), strict=True)]

    def _evaluated(
        self,
        batch: tuple[int, ...],
        lengths: Mapping[Any, int],
        places: Mapping[str, Numbers],
        values: Mapping[str, Numbers],
        balls: Mapping[str, list[arb]],
    ) -> tuple[Exact, bool]:
        slopes = {name: [arb(0)] * len(balls[name]) for name in self._variables}
        share = arb(1) / math.prod(batch) if self.loss.reduction == "mean" else arb(1)
        losses, signs, on_kink = [], list[int](), False
        for sample in np.ndindex(batch):
            own = {name: places[name][sample] for name in places}
            tape = self._tape(lengths, {name: values[name][own[name]] for name in self._labels})
            slots = [(name, own[name][subscripts]) for name, subscripts in tape.inputs]
            run = tape.run([balls[name][k] for name, k in slots])
            losses.append(share * run.value)
            signs += run.signs
            on_kink |= run.on_kink
            for (name, k), slope in zip(slots, run.gradient, strict=True):
                if name in slopes:
                    slopes[name][k] += share * slope
        if self.loss.reduction != "none":
            losses, batch = [sum(losses, arb(0))], ()
        value = self._rounded(losses).reshape(batch)
        gradients = {self._arguments[name][0]: self._rounded(own) for name, own in slopes.items()}
        is_sharp = not any(np.isnan(found).any() for found in (value, *gradients.values()))
        return Exact(value, gradients, on_kink, tuple(signs)), is_sharp

    def _tape(self, lengths: Mapping[Any, int], labels: Mapping[str, Numbers]) -> Tape:
        key = (*lengths.items(), *(own.tobytes() for own in labels.values()))
        if key not in self._tapes:
            self._tapes[key] = Tape(self._formula, self._variables, self._shapes, lengths, labels)
        return self._tapes[key]

    def _rounded(self, balls: Sequence[arb]) -> Numbers:
        def rounded(ball: arb) -> float:
            if ball.is_finite() and ball.rel_accuracy_bits() >= _GOOD_BITS:
                return float(ball)
            return 0.0 if abs(ball) < self._negligible else math.nan

        return np.array([rounded(ball) for ball in balls])


def _laid_out(array: Numbers, argument: Argument) -> Numbers:
    if argument.layout is None:
        return array
    kept = [axis for axis in argument.layout if axis is not None]
    moved = array.transpose([*kept, *(axis for axis in range(array.ndim) if axis not in kept)])
    return moved.reshape([1 if axis is None else array.shape[axis] for axis in argument.layout])
