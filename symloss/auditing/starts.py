"""Small, plain inputs to start from, with the data at the values where losses tend to break."""

from __future__ import annotations

import math
from itertools import islice, product

import numpy as np

from symloss.auditing.floats import FloatType
from symloss.formula.constants import rational
from symloss.model import Loss, Parameter, Variable
from symloss.tracing.examples import Shapes, is_whole, lengths_in, normalised_axis, resized
from symloss.tracing.libraries.library import Numbers, kind_of
from symloss.tracing.subject import Inputs, Subject

_MOST_STARTS = 6
_MOST_COMBINATIONS = 4096
_PROBABILITY_NAMES = ("p", "q", "prob", "probs", "probability", "probabilities")


class Starts:
    def __init__(self, loss: Loss, subject: Subject, shapes: Shapes, floats: FloatType) -> None:
        self.subject, self.floats, self._loss, self._shapes = subject, floats, loss, shapes
        inputs: list[Variable | Parameter] = [*loss.variables, *loss.parameters]
        named = {each.name: each for each in inputs}
        # What each argument is in the formula, by position.
        self.roles = {k: named[a.stands_for] for k, a in enumerate(loss.arguments) if a.stands_for}
        arrays = (k for k, role in self.roles.items() if role.shape and k not in subject.wrt)
        self._masks = [k for k in arrays if np.isin(subject.examples[k], (0, 1)).all()]

    def drawn(self, samples: int) -> Inputs:
        """So many samples, each with three entries on its first axis and two on any other."""
        own: dict[str, None] = {}
        for k, role in self.roles.items():
            layout = self._loss.arguments[k].layout or range(len(self._shapes[k]))
            for axis in layout[len(layout) - len(role.shape) :]:
                if axis is not None and isinstance(size := self._shapes[k][axis], str):
                    own[size] = None
        lengths = dict.fromkeys(lengths_in(self.subject.examples, self._shapes), samples)
        lengths |= {name: 3 if k == 0 or name == "K" else 2 for k, name in enumerate(own)}
        return resized(self.subject, self._shapes, lengths, np.random.default_rng(3))

    def plainest(self, samples: int) -> list[Inputs]:
        choices = {k: self._choices(k, x) for k, x in self.drawn(samples).items()}
        picks = product(*(range(len(options)) for options in choices.values()))
        return [
            {k: self._typed(k, choices[k][n]) for k, n in zip(choices, pick, strict=True)}
            for pick in sorted(islice(picks, _MOST_COMBINATIONS), key=sum)[:_MOST_STARTS]
        ]

    def has_uniform_mask(self, inputs: Inputs) -> bool:
        return any(inputs[k].min() == inputs[k].max() for k in self._masks)

    def range_of(self, k: int) -> tuple[float, float]:
        """A variable's domain. One that looks like a probability is not taken beyond 0 and 1."""
        domain = next(v.domain for v in self._loss.variables if v is self.roles[k])
        ends = rational(domain.lower), rational(domain.upper)
        lower = -math.inf if ends[0] is None else float(ends[0])
        upper = math.inf if ends[1] is None else float(ends[1])
        return (max(lower, 0), min(upper, 1)) if self._is_probability(k) else (lower, upper)

    def _is_probability(self, k: int) -> bool:
        example, name = self.subject.examples[k], self.subject.names[k]
        if example.min() < 0 or example.max() > 1 or "logit" in name:
            return False
        if name in _PROBABILITY_NAMES or normalised_axis(example):
            return True
        # Beside classes it is a probability, unless the formula makes one of it.
        data = (x for j, x in self.subject.examples.items() if j not in self.subject.wrt)
        has_classes = any((is_whole(x) and x.max() > 0) or normalised_axis(x) for x in data)
        ops = {node.op for node in self._loss.formula.walk()}
        return has_classes and ops.isdisjoint(("exp", "logsumexp", "softmax", "log_softmax"))

    def _typed(self, k: int, x: Numbers) -> Numbers:
        if kind_of(self.subject.dtypes[k]) == "float":
            return np.asarray(self.floats.rounded(x))
        return x.astype(self.subject.examples[k].dtype)

    def _choices(self, k: int, drawn: Numbers) -> list[Numbers]:
        role = self.roles.get(k)
        if role is None:
            return [drawn]
        if isinstance(role, Parameter) and role.label_of is not None:
            labels = np.array(drawn)
            labels.flat[0] = 0  # So that the first line moves the score of the true class.
            return [labels]
        if not role.shape:
            return [np.full(drawn.shape, value) for value in self._plain_values(k)]
        if normalised := normalised_axis(self.subject.examples[k]):
            axis, is_logarithm = normalised
            if is_logarithm or k in self.subject.wrt:
                return [drawn]
            return [drawn, (np.indices(drawn.shape)[axis] == 0).astype(float)]
        if k in self._masks:
            return [drawn, np.zeros(drawn.shape), np.ones(drawn.shape)]
        return [np.vectorize(lambda x: float(f"{x:.2g}"))(drawn)]

    def _plain_values(self, k: int) -> list[float]:
        example = self.subject.examples[k].astype(float)
        if k in self.subject.wrt:
            lower, upper = self.range_of(k)
            return [0.5] if upper <= 1 else [1] if example.min() > 0 or lower >= 0 else [0]
        if np.isin(example, (-1, 0, 1)).all() and example.any():
            return [1, -1] if example.min() < 0 else [1, 0]
        if example.min() < 0 or not example.any():
            return [0, 1]
        if example.max() <= 1:
            return [0, 1, 0.5]
        return [1, 0 if is_whole(example) or example.min() == 0 else 0.1, 10]
