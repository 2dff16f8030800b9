"""A function, the loss that it is held to, and the lines along which they are compared."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from symloss.auditing.floats import FloatType
from symloss.auditing.guards import effects
from symloss.auditing.judging import Error, Judge
from symloss.auditing.lines import lines_through
from symloss.auditing.results import Fault, Guard, Place
from symloss.auditing.search import Sighting, Survey, sightings
from symloss.auditing.starts import Starts
from symloss.auditing.stated import diagnosis
from symloss.errors import LossError
from symloss.lazy import lazy
from symloss.model import Loss
from symloss.tracing.examples import Shapes
from symloss.tracing.subject import Inputs, Subject

_WORK = 2_400  # Lines, times the steps of the formula at one input.
_MOST_STEPS = 4_000
_FEWEST_LINES, _MOST_LINES = 6, 20
_OBJECTIVE_REACH = 1e8  # A booster's scores stay far inside this.
_ORDINARY = (0.2, 0.45, 0.8, -0.6, 1.7, -2.3)


class Auditor:
    def __init__(
        self,
        loss: Loss,
        subject: Subject,
        shapes: Shapes,
        floats: FloatType,
        is_objective: bool = False,
    ) -> None:
        self.loss, self._subject = loss, subject
        self.judge = Judge(loss, subject, floats, is_objective)
        self.starts = Starts(loss, subject, shapes, floats)
        fitting = self._fitting_starts()
        if self.judge.steps > _MOST_STEPS:
            raise LossError(
                f"At the least lengths that {subject.name} accepts, its formula has over "
                f"{_MOST_STEPS:,} steps. Audit a smaller instance, such as one with fewer classes."
            )
        count = min(max(_WORK // self.judge.steps, _FEWEST_LINES), _MOST_LINES)
        self._lines = lines_through(fitting, self.starts)[:count]

    def _fitting_starts(self) -> list[Inputs]:
        """One sample is plainest. But code may squeeze it away, and an objective may average."""
        for samples in (2,) if self.judge.is_objective else (1, 2):
            if fitting := list(filter(self._fits, self.starts.plainest(samples))):
                return fitting
        self._subject(self.starts.plainest(2)[0])  # If it raises an error, that is the one to show.
        raise LossError(f"{self._subject.name} does not return the shape of {self.loss.title}.")

    def _fits(self, start: Inputs) -> bool:
        got, exact = self.judge.computed(start), self.judge.exact(start)
        return bool(got) and all(np.size(x) == exact[quantity].size for quantity, x in got.items())

    @lazy
    def surveys(self) -> list[Survey]:
        reach = _OBJECTIVE_REACH if self.judge.is_objective else math.inf
        return [Survey(line, self.judge.piece, reach) for line in self._lines]

    @property
    def ordinary_inputs(self) -> list[Inputs]:
        lines = self._lines[:3]
        return [line.at(t) for line in lines for t in _ORDINARY if line.lower <= t <= line.upper]

    def _errors(self, inputs: Inputs) -> Mapping[Hashable, Error]:
        """An empty or a full mask is tried for its NaN, not for its last digits."""
        errors = self.judge.errors(inputs)
        if not self.starts.has_uniform_mask(inputs):
            return errors
        return {key: error for key, error in errors.items() if not math.isfinite(error.got)}

    def faults(self) -> Iterator[Fault]:
        """Rounding does not err at ordinary inputs or at single points: that is another formula."""
        for sighting in sightings(self.surveys, self._errors, self.judge.is_remote):
            is_isolated = all(lower == upper for lower, upper in sighting.ranges)
            is_different = sighting.seen.kind == "digits" and (sighting.is_ordinary or is_isolated)
            yield self._fault(sighting, is_different and not sighting.is_remote)

    def differences(self, own: Judge) -> Iterator[Fault]:
        """The errors that are not also errors in computing the function's own formula."""

        def look(inputs: Inputs) -> Mapping[Hashable, Error]:
            errors = [e for e in self.judge.errors(inputs).values() if e.kind != "tail"]
            numerical = {e.quantity for e in own.errors(inputs).values()} if errors else set()
            return {e.quantity.order: e for e in errors if e.quantity not in numerical}

        return (self._fault(sighting, True) for sighting in sightings(self.surveys, look))

    def _fault(self, sighting: Sighting[Error], is_different: bool) -> Fault:
        subject, (kind, quantity, got, expected) = self._subject, sighting.seen
        point = sighting.line.at(sighting.t)
        inputs = subject.arguments(point)
        if self.judge.is_objective:
            call = subject.library.reproduction(subject.name, inputs, None)
            reproduction = f"{call}[{quantity.order - 1}]"
        else:
            reproduction = subject.library.reproduction(subject.name, inputs, quantity.argument)
        if is_different:
            kind, hint = "difference", diagnosis(self.judge, quantity, self.ordinary_inputs)
        else:
            hint = self.judge.overflow(point) if kind != "tail" else None
        argument = None if quantity.argument is None else subject.names[quantity.argument]
        place = _place(sighting)
        return Fault(
            kind,
            quantity.order,
            argument,
            tuple(inputs),
            got,
            expected,
            place,
            reproduction,
            hint,
            sighting.is_remote,
        )

    def guard(self, text: str, unguarded: Loss) -> Guard:
        look = partial(effects, self.judge, Judge(unguarded, self._subject, self.judge.floats))
        places = {s.seen: _place(s) for s in sightings(self.surveys[:_FEWEST_LINES], look)}
        return Guard(text, places.get("changes"), places.get("kills"))


def _place(sighting: Sighting[Any]) -> Place:
    return Place(sighting.line.name, tuple(sighting.ranges), sighting.line.setting)
