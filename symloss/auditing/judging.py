"""Whether what code gave at one input is wrong, given the exact result.

An error is the code's fault only if rounding the inputs could not have caused it. So it is set
against how much the exact result moves when each input moves by a few units in its last place.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from itertools import islice, product
from typing import Literal, NamedTuple

import numpy as np

from symloss.auditing.floats import FloatType
from symloss.formula.tree import Node, number
from symloss.model import Loss
from symloss.tracing.exact import Reference
from symloss.tracing.libraries.library import Numbers, kind_of
from symloss.tracing.subject import Inputs, Raised, Subject
from symloss.tracing.trees import literal, rebuilt

Kind = Literal["nan", "infinity", "digits", "tail", "difference"]

_STEPS = {"add": "sum", "mul": "product", "div": "quotient", "pow": "power"}
_ULPS = 8  # By which each input is moved.
_MOST_NUDGES = 12
_APPROACH = (1e-50, 1e-100)  # The distances at which a limit is read,
_SETTLED = 1e-9  # and how well they must agree.
_FARTHEST_ROUNDING = 100  # A tail may err by the rounding of an input up to this size.


class Quantity(NamedTuple):
    order: int  # Of the derivative.
    argument: int | None = None  # The position of the variable that it is in.


Results = Mapping[Quantity, Numbers]
VALUE = Quantity(0)


class Error(NamedTuple):
    kind: Kind
    quantity: Quantity
    got: float  # At the worst entry.
    expected: float


class Judge:
    def __init__(
        self, loss: Loss, subject: Subject, floats: FloatType, is_objective: bool = False
    ) -> None:
        """An objective gives a gradient and a Hessian, stacked, in place of a value."""
        self.subject, self.floats, self.is_objective = subject, floats, is_objective
        negligible = floats.smallest * floats.eps
        self._reference = Reference(loss, negligible)
        self._as_stored = Reference(
            replace(loss, formula=rebuilt(loss.formula, self._stored)), negligible
        )
        self._known: dict[bytes, tuple[Results, bool, Hashable]] = {}

    def _stored(self, node: Node) -> Node:
        value = literal(node)
        return number(Fraction(self.floats.rounded(float(value)))) if value and value % 1 else node

    def _evaluated(
        self, reference: Reference, inputs: Inputs, nudges: Inputs | None = None
    ) -> tuple[Results, bool, Hashable]:
        exact = reference(inputs, nudges)
        results = {Quantity(1, k): slope for k, slope in exact.gradients.items()} | {
            VALUE: exact.value
        }
        if self.is_objective:
            (k,) = self.subject.wrt
            results[Quantity(2, k)] = reference.curvature(inputs, k, nudges)
        signs = (tuple(np.nan_to_num(np.sign(x), nan=2).ravel()) for x in results.values())
        return results, exact.on_kink, (exact.piece, *signs)

    def _remembered(self, inputs: Inputs) -> tuple[Results, bool, Hashable]:
        key = b"".join(np.asarray(x).tobytes() for x in inputs.values())
        if key not in self._known:
            self._known[key] = self._evaluated(self._reference, inputs)
        return self._known[key]

    @property
    def steps(self) -> int:
        """How long the formula is, written out for the inputs so far."""
        return self._reference.steps

    def exact(self, inputs: Inputs) -> Results:
        return self._remembered(inputs)[0]

    def piece(self, inputs: Inputs) -> Hashable:
        """It changes at each joint of the formula, and at each zero of the loss or its slope."""
        return self._remembered(inputs)[2]

    def overflow(self, inputs: Inputs) -> str | None:
        """A sentence on the first step of the formula whose result does not fit the float type."""
        for op, ball in self._reference.intermediates(inputs):
            step = _STEPS.get(op, op)
            if ball.is_finite() and abs(ball) > self.floats.largest:
                return f"The {step} in it overflows."
        return None

    def is_remote(self, inputs: Inputs) -> bool:
        """Whether an input, or the loss itself, has a size that only a diverged model gives."""
        sizes = np.abs(np.concatenate([np.ravel(x) for x in inputs.values()]))
        sizes, reach = sizes[sizes > 0], self.floats.reach
        has_diverged = (np.abs(self.exact(inputs)[VALUE]) > reach).any()
        return bool(has_diverged or (sizes > reach).any() or (sizes < 1 / reach).any())

    def computed(self, inputs: Inputs) -> Results:
        """Nothing, if the function refuses the inputs."""
        try:
            value, gradients = self.subject(inputs)
        except Raised:
            return {}
        if self.is_objective:
            return {Quantity(order, self.subject.wrt[0]): value[order - 1] for order in (1, 2)}
        return {VALUE: value} | {Quantity(1, k): slope for k, slope in gradients.items()}

    def errors(self, inputs: Inputs) -> dict[Hashable, Error]:
        exact, on_kink, _ = self._remembered(inputs)
        has_value = not np.isnan(exact[VALUE]).any() or self._limit(inputs, VALUE)
        if not has_value or self._is_beyond_type(exact[VALUE]):
            return {}
        found: dict[Hashable, Error] = {}
        spreads: Mapping[Quantity, float] | None = None
        for quantity, got in self.computed(inputs).items():
            expected, slack = exact[quantity], self.floats.smallest
            if np.isnan(expected).any() or (on_kink and quantity.order):
                if not (limit := self._limit(inputs, quantity)):
                    continue
                expected, slack = limit[0], slack + limit[1]
            got, expected = np.ravel(got), np.ravel(expected)
            if self._is_beyond_type(expected):
                continue
            errors = np.nan_to_num(np.abs(got - expected), nan=np.inf, posinf=np.inf)
            worst = int(errors.argmax())
            error = errors[worst] - slack
            if error <= self.floats.tolerance * np.abs(expected).max():
                continue
            kind: Kind = "nan" if np.isnan(got[worst]) else "infinity"
            if np.isfinite(got[worst]):
                if not expected.any() and error <= _ULPS * self.floats.eps:
                    continue  # An exact 0 has no digits to lose.
                spreads = spreads or self._spreads(inputs, exact)
                if error <= spreads[quantity] or error <= self._nearby_jump(inputs, quantity):
                    continue
                kind = "tail" if self._is_in_tail(inputs, quantity, error) else "digits"
            found[kind, quantity.order] = Error(
                kind, quantity, float(got[worst]), float(expected[worst])
            )
        return found

    def _is_beyond_type(self, expected: Numbers) -> bool:
        return bool((np.abs(expected) > self.floats.largest / self.floats.headroom).any())

    def _is_in_tail(self, inputs: Inputs, quantity: Quantity, error: float) -> bool:
        """Whether a result dies away further out, and errs by no more than the input's rounding."""
        size = max(float(np.abs(inputs[k]).max()) for k in self.subject.wrt)
        scale = 1 if quantity.order else min(size, _FARTHEST_ROUNDING)
        if error > _ULPS * self.floats.eps * scale:
            return False
        further = {k: 4 * x if k in self.subject.wrt else x for k, x in inputs.items()}
        here, there = (np.abs(self.exact(at)[quantity]).max() for at in (inputs, further))
        return bool(there <= here / 2)

    def _spreads(self, inputs: Inputs, exact: Results) -> dict[Quantity, float]:
        """How far rounding the inputs, and the formula's constants, can move each result."""
        spreads = dict.fromkeys(exact, 0.0)

        def moves(other: Results) -> Iterator[tuple[Quantity, float]]:
            for quantity, x in exact.items():
                yield quantity, float(np.nan_to_num(np.abs(other[quantity] - x)).max())

        for quantity, move in moves(self._evaluated(self._as_stored, inputs)[0]):
            spreads[quantity] += 2 * move
        for k, nudge in islice(self._nudges(inputs), _MOST_NUDGES):
            sides = (
                self._evaluated(self._reference, inputs, {k: side * nudge}) for side in (1, -1)
            )
            both = [dict(moves(results)) for results, *_ in sides]
            for quantity in spreads:
                spreads[quantity] += max(side[quantity] for side in both)
        return spreads

    def _nearby_jump(self, inputs: Inputs, quantity: Quantity) -> float:
        """How much a slope jumps at a kink too near to tell from here, as in max(1 + x, 1)."""
        if (k := quantity.argument) is None or quantity.order != 1:
            return 0
        here, piece = self.exact(inputs)[quantity], self._reference(inputs).piece
        x, jumps = np.asarray(inputs[k]), [0.0]
        step = _ULPS * self.floats.eps * max(1, np.abs(x).max())
        for place, side in product(range(min(x.size, _MOST_NUDGES)), (1, -1)):
            nudge = side * step * (np.arange(x.size) == place).reshape(x.shape)
            there = self._reference(inputs, {k: nudge})
            if there.piece != piece:
                jumps.append(float(np.nan_to_num(np.abs(there.gradients[k] - here)).max()))
        return max(jumps) if max(jumps) > self.floats.tolerance else 0

    def _nudges(self, inputs: Inputs) -> Iterator[tuple[int, Numbers]]:
        for k in sorted(inputs, key=lambda k: k not in self.subject.wrt):
            x = np.asarray(inputs[k])
            if kind_of(self.subject.dtypes[k]) != "float":
                continue
            for place in np.flatnonzero(x):
                nudge = np.zeros(x.shape)
                nudge.flat[place] = _ULPS * self.floats.eps * x.flat[place]
                if k in self.subject.wrt or not self._is_compared(inputs, k, nudge):
                    yield k, nudge

    def _is_compared(self, inputs: Inputs, k: int, nudge: Numbers) -> bool:
        """Whether the loss jumps when a datum moves, as it does for a flag that picks a case."""
        moved = (self._reference(inputs, {k: nudge * step}).value for step in (1e-30, -1e-30))
        value = self.exact(inputs)[VALUE]
        return any((np.abs(x - value) > 1e-9 * np.abs(value) + 1e-20).any() for x in moved)

    def _limit(self, inputs: Inputs, quantity: Quantity) -> tuple[Numbers, float] | None:
        """At a kink or a removable singularity: the mean of the limits, and how far they differ."""
        rng, limits = np.random.default_rng(4), []
        directions = [
            {k: rng.uniform(0.5, 1.5, np.shape(inputs[k])) for k in self.subject.wrt}
            for _ in range(1 if quantity.order else 2)  # A value must not depend on the approach.
        ]
        for direction, side in product(directions, (1, -1)):
            nudges = ({k: side * step * d for k, d in direction.items()} for step in _APPROACH)
            near, nearer = (
                self._evaluated(self._reference, inputs, n)[0][quantity] for n in nudges
            )
            if np.isnan(near).all() and np.isnan(nearer).all():
                continue  # That side is outside the domain.
            if not np.allclose(near, nearer, rtol=_SETTLED, atol=_SETTLED):
                return None
            limits.append(np.where(np.abs(nearer) < np.abs(near) / 2, 0, nearer))
        if not limits:
            return None
        jump = float(np.ptp(limits, axis=0).max())
        return None if jump > _SETTLED and quantity == VALUE else (np.mean(limits, axis=0), jump)
