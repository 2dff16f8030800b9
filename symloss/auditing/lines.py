"""Where to look: lines through small, plain inputs, on which a fault is easy to read."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, product

import numpy as np

from symloss.auditing.floats import FloatType
from symloss.formula.constants import rational
from symloss.model import Loss, Parameter, Variable
from symloss.tracing.examples import Shapes, is_whole, lengths_in, normalised_axis, resized
from symloss.tracing.libraries.library import Numbers, kind_of
from symloss.tracing.subject import Inputs, Subject

_MOST_STARTS = 6
_PROBABILITY_NAMES = ("p", "q", "prob", "probs", "probability", "probabilities")


@dataclass(frozen=True, eq=False)
class Line:
    """The inputs `origin + t*direction`, for t from `lower` to `upper`."""

    origin: Inputs
    direction: Inputs
    floats: FloatType
    name: str  # Of t.
    setting: str  # What t is, and what the other inputs are.
    landmarks: tuple[float, ...] = (0.0,)  # The values of t that are special without any formula.
    lower: float = -math.inf
    upper: float = math.inf

    def at(self, t: float) -> Inputs:
        moved = {k: self.floats.rounded(self.origin[k] + t * d) for k, d in self.direction.items()}
        return {**self.origin, **moved}


class Planner:
    def __init__(self, loss: Loss, subject: Subject, shapes: Shapes, floats: FloatType) -> None:
        self._loss, self._subject, self._shapes, self._floats = loss, subject, shapes, floats
        inputs: list[Variable | Parameter] = [*loss.variables, *loss.parameters]
        by_name = {each.name: each for each in inputs}
        self._inputs = {
            k: by_name[a.stands_for] for k, a in enumerate(loss.arguments) if a.stands_for
        }
        self._names = subject.names
        self._masks = [
            k
            for k, each in self._inputs.items()
            if each.shape and k not in subject.wrt and np.isin(subject.examples[k], (0, 1)).all()
        ]

    def has_uniform_mask(self, inputs: Inputs) -> bool:
        return any(inputs[k].min() == inputs[k].max() for k in self._masks)

    def lengths(self, samples: int) -> dict[str, int]:
        """So many samples, each with three entries on its first axis and two on any other."""
        lengths = dict.fromkeys(lengths_in(self._subject.examples, self._shapes), samples)
        own: dict[str, None] = {}
        for k, each in self._inputs.items():
            layout = self._loss.arguments[k].layout or range(len(self._shapes[k]))
            for axis in layout[len(layout) - len(each.shape) :]:
                if axis is not None and isinstance(size := self._shapes[k][axis], str):
                    own[size] = None
        return lengths | {name: 3 if k == 0 or name == "K" else 2 for k, name in enumerate(own)}

    def drawn(self, samples: int) -> Inputs:
        return resized(self._subject, self._shapes, self.lengths(samples), np.random.default_rng(3))

    def starts(self, samples: int) -> list[Inputs]:
        """Plain inputs, with the data at the values where losses tend to break."""
        choices = {k: self._choices(k, x) for k, x in self.drawn(samples).items()}
        picks = product(*(range(len(options)) for options in choices.values()))
        simplest = sorted(islice(picks, 4096), key=sum)[:_MOST_STARTS]
        return [
            {k: self._typed(k, choices[k][n]) for k, n in zip(choices, pick, strict=True)}
            for pick in simplest
        ]

    def _typed(self, k: int, x: Numbers) -> Numbers:
        is_float = kind_of(self._subject.dtypes[k]) == "float"
        return np.asarray(
            self._floats.rounded(x) if is_float else x.astype(self._subject.examples[k].dtype)
        )

    def _choices(self, k: int, drawn: Numbers) -> list[Numbers]:
        example, each = self._subject.examples[k], self._inputs.get(k)
        if each is None:
            return [drawn]
        if getattr(each, "label_of", None) is not None:
            return [np.where(np.arange(drawn.size).reshape(drawn.shape) == 0, 0, drawn)]
        if not each.shape:
            return [np.full(drawn.shape, value) for value in self._plain_values(k)]
        if normalised := normalised_axis(example):
            axis, is_logarithm = normalised
            first = np.indices(drawn.shape)[axis] == 0
            return (
                [drawn] if is_logarithm or k in self._subject.wrt else [drawn, first.astype(float)]
            )
        short = np.vectorize(lambda x: float(f"{x:.2g}"))(drawn)
        return [short, np.zeros(drawn.shape), np.ones(drawn.shape)] if k in self._masks else [short]

    def _plain_values(self, k: int) -> list[float]:
        example = self._subject.examples[k].astype(float)
        if k in self._subject.wrt:
            lower, upper = self._range(k)
            return [0.5] if upper <= 1 else [1.0] if example.min() > 0 or lower >= 0 else [0.0]
        if is_whole(example) and (values := set(np.unique(example))) <= {-1, 0, 1}:
            return [1.0, -1.0] if -1 in values else [0.0, 1.0] if values == {0} else [1.0, 0.0]
        if example.min() < 0:
            return [0.0, 1.0]
        if example.max() <= 1:
            return [0.0, 1.0, 0.5]
        return [1.0, 0.0 if is_whole(example) or example.min() == 0 else 0.1, 10.0]

    def _range(self, k: int) -> tuple[float, float]:
        """A variable's domain. One that looks like a probability is not taken beyond 0 and 1."""
        variable, examples = self._inputs[k], self._subject.examples
        assert isinstance(variable, Variable)
        lower, upper = rational(variable.domain.lower), rational(variable.domain.upper)
        ends = (
            -math.inf if lower is None else float(lower),
            math.inf if upper is None else float(upper),
        )
        if examples[k].min() < 0 or examples[k].max() > 1 or "logit" in self._names[k]:
            return ends
        has_classes = any(
            j not in self._subject.wrt and (is_whole(x) and x.max() > 0 or normalised_axis(x))
            for j, x in examples.items()
        )
        if (
            self._names[k] in _PROBABILITY_NAMES
            or normalised_axis(examples[k])
            or (has_classes and not self._has_exponential())
        ):
            return max(ends[0], 0.0), min(ends[1], 1.0)
        return ends

    def _has_exponential(self) -> bool:
        return any("exp" in node.op or "softmax" in node.op for node in self._loss.formula.walk())

    def lines(self, starts: list[Inputs]) -> list[Line]:
        """The most telling first: each start's first lines come before any start's later ones."""
        families = [list(self._through(start, k)) for start in starts for k in self._subject.wrt]
        longest = max(map(len, families), default=0)
        return [family[n] for n in range(longest) for family in families if n < len(family)]

    def _through(self, start: Inputs, k: int) -> Iterator[Line]:
        x, name, (lower, upper) = start[k], self._names[k], self._range(k)

        def line(
            origin: Numbers, direction: Numbers, t: str, meaning: list[str], *rest: object
        ) -> Line:
            others = (f"{self._names[j]} = {listed(start[j])}" for j in self._inputs if j != k)
            setting = ", ".join([*meaning, *others])
            return Line({**start, k: origin}, {k: direction}, self._floats, t, setting, *rest)  # type: ignore[arg-type]

        numbers = (float(y.flat[0]) for j, y in start.items() if j != k and y.size == x.size)
        landmarks = tuple({0.0, *(end for end in (lower, upper) if math.isfinite(end))})
        if not self._inputs[k].shape:
            yield line(
                0 * x, np.ones(x.shape), name, [], tuple({*landmarks, *numbers}), lower, upper
            )
            return
        entries = []
        for index in islice(np.ndindex(x.shape), 4):
            unit = np.zeros(x.shape)
            unit[index] = 1
            meaning = f"{name} = {listed(np.where(unit == 1, np.nan, x)).replace('nan', 't')}"
            entries.append(line(x * (1 - unit), unit, "t", [meaning], landmarks, lower, upper))
        wholes = [
            line(
                0 * x,
                x,
                "t",
                [f"{name} = t*{listed(x)}"],
                (0.0,),
                0.0,
                1.0 if upper < math.inf else math.inf,
            )
        ]
        for j, other in start.items():
            if j != k and other.shape == x.shape and lower <= other.min() and other.max() <= upper:
                meaning = f"{name} = {self._names[j]} + t*{listed(x - other)}"
                wholes.append(
                    line(other.astype(float), x - other, "t", [meaning], (0.0,), 0.0, 1.0)
                )
        if (lower, upper) == (-math.inf, math.inf):
            wholes.append(line(x, np.ones(x.shape), "t", [f"{name} = {listed(x)} + t"]))
        yield from chain(entries[:1], wholes, entries[1:])


def listed(x: Numbers) -> str:
    """An input in a few digits, and without the axes of length 1."""
    x = np.squeeze(x)
    if x.size > 12:
        return "[...]"
    return f"[{', '.join(map(listed, x))}]" if x.ndim else f"{float(x) + 0:.4g}"
