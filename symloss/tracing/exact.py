"""A loss's exact value and gradient at some arrays, in ball arithmetic on its formula.

No generated code is involved, so this can judge both a trace and the code that it came from.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from symloss.algebra.balls import precision
from symloss.model import Argument, Loss, Parameter, Variable
from symloss.parse.sizes import scalarised
from symloss.tracing.libraries.library import Numbers
from symloss.tracing.subject import Inputs
from symloss.tracing.tape import Tape

_PRECISIONS = (192, 640, 2560)
_POSITIONS = -1  # The place among the inputs of a label that runs along an axis.
_GOOD_BITS = 56
_STEP = 2.0**-700  # Its square, which a central difference errs by, is below any float.


class Exact(NamedTuple):
    """Rounded to float64. NaN is where the formula has no value, or none could be certified."""

    value: Numbers
    gradients: dict[int, Numbers]  # Of the sum of the values, by the position of the argument.
    on_kink: bool  # If so, the gradient is that of one of the pieces that meet here.
    piece: tuple[int, ...]  # The sign of each quantity at whose zero the formula changes.


class _Enclosed(NamedTuple):
    values: list[arb]
    shape: tuple[int, ...]
    steps: list[tuple[str, arb]]
    slopes: dict[int, list[arb]]
    on_kink: bool
    piece: tuple[int, ...]


class Reference:
    """A loss that is called as the function that it came from is."""

    def __init__(self, loss: Loss, negligible: float = 1e-50) -> None:
        """An error below `negligible` does not call for more precision."""
        self.loss, self._negligible = loss, negligible
        self._formula = scalarised(loss).formula
        inputs: list[Variable | Parameter] = [*loss.variables, *loss.parameters]
        self._shapes = {each.name: each.shape for each in inputs}
        self._variables = [variable.name for variable in loss.variables]
        self._labels = {p.name for p in loss.parameters if p.label_of is not None}
        self._arguments = {
            str(argument.stands_for): (k, argument)
            for k, argument in enumerate(loss.arguments)
            if argument.stands_for
        }
        self._positions = {
            k: each.position for k, each in enumerate(loss.arguments) if each.position
        }
        for position in self._positions.values():
            self._arguments[position.name] = _POSITIONS, Argument(position.name, position.name)
        self._tapes: dict[object, Tape] = {}

    @property
    def steps(self) -> int:
        return max(map(len, self._tapes.values()), default=1)

    def __call__(self, inputs: Inputs, nudges: Inputs | None = None) -> Exact:
        """`nudges` are added to some inputs without rounding."""
        for bits in _PRECISIONS:
            with precision(bits):
                found = self._enclosed(inputs, nudges or {})
                value = self._rounded(found.values).reshape(found.shape)
                gradients = {
                    k: self._rounded(own).reshape(np.shape(inputs[k]))
                    for k, own in found.slopes.items()
                }
            if not any(np.isnan(x).any() for x in (value, *gradients.values())):
                break
        return Exact(value, gradients, found.on_kink, found.piece)

    def intermediates(self, inputs: Inputs) -> list[tuple[str, arb]]:
        """Each operation of the formula in turn, and its result."""
        with precision(_PRECISIONS[1]):
            return self._enclosed(inputs).steps

    def curvature(self, inputs: Inputs, k: int, nudges: Inputs | None = None) -> Numbers:
        """The second derivative of an entrywise loss, from its slopes a tiny step apart."""
        step = np.full(np.shape(inputs[k]), _STEP)
        with precision(_PRECISIONS[-1]):
            above, below = (
                self._enclosed(inputs, nudges or {}, {k: side * step}).slopes[k] for side in (1, -1)
            )
            quotients = [(a - b) / (2 * _STEP) for a, b in zip(above, below, strict=True)]
            return self._rounded(quotients).reshape(step.shape)

    def _enclosed(self, inputs: Inputs, *nudges: Inputs) -> _Enclosed:
        """At the working precision."""
        for k, position in self._positions.items():
            lengths_kept = [np.shape(inputs[k])[axis] for axis in position.result_axes]
            counting = np.indices(lengths_kept)[position.result_axes.index(position.axis)]
            inputs = {**inputs, _POSITIONS: counting}
        balls, places, lengths = {}, {}, dict[int | str, int]()
        for name, (k, argument) in self._arguments.items():
            balls[name] = [arb(float(x)) for x in np.ravel(inputs[k])]
            for moves in (np.ravel(each[k]) for each in nudges if k in each):
                balls[name] = [x + float(move) for x, move in zip(balls[name], moves, strict=True)]
            numbered = np.arange(len(balls[name])).reshape(np.shape(inputs[k]))
            places[name] = _laid_out(numbered, argument)
            lengths |= dict(zip(self._shapes[name][::-1], places[name].shape[::-1], strict=False))
        batch, places = self._broadcast(places)

        slopes = {name: [arb(0)] * len(balls[name]) for name in self._variables}
        share = arb(1) / math.prod(batch) if self.loss.reduction == "mean" else arb(1)
        losses, steps, signs, on_kink = [], list[tuple[str, arb]](), list[int](), False
        for sample in product(*map(range, batch)):
            own = {name: places[name][sample] for name in places}
            labels = {n: np.ravel(inputs[self._arguments[n][0]])[own[n]] for n in self._labels}
            tape = self._tape(lengths, labels)
            slots = [(name, own[name][subscripts]) for name, subscripts in tape.inputs]
            run = tape.run([balls[name][k] for name, k in slots])
            losses.append(share * run.value)
            steps += run.steps
            signs += run.signs
            on_kink |= run.on_kink
            for (name, k), slope in zip(slots, run.gradient, strict=True):
                if name in slopes:
                    slopes[name][k] += share * slope
        if self.loss.reduction != "none":
            losses, batch = [sum(losses, arb(0))], ()
        by_position = {self._arguments[name][0]: own for name, own in slopes.items()}
        return _Enclosed(losses, batch, steps, by_position, on_kink, tuple(signs))

    def _broadcast(
        self, arrays: Mapping[str, Numbers]
    ) -> tuple[tuple[int, ...], dict[str, Numbers]]:
        """The shape of the batch, and the arrays with all of it in front of their own axes."""
        ranks = {name: x.ndim - len(self._shapes[name]) for name, x in arrays.items()}
        batches = {x.shape[: ranks[name]] for name, x in arrays.items()}
        if len(batches) == 1:
            return batches.pop(), dict(arrays)
        batch = np.broadcast_shapes(*batches)
        return batch, {
            n: np.broadcast_to(x, batch + x.shape[ranks[n] :]) for n, x in arrays.items()
        }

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
