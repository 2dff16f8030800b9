"""A loss as a learner sees it: a function of rows and scores, and what is known of its shape."""

from __future__ import annotations

from functools import cached_property
from math import inf
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from symloss.errors import LossError
from symloss.training.line_search import downhill_minimum
from symloss.training.links import IDENTITY_LINK, Link, invertible_range, solved_targets
from symloss.training.samples import Floats, Samples, checked_column, checked_weights

_STATE_VERSION = 1


class Facts(NamedTuple):
    """What training depends on. A property that was not proved is False.

    | kind     | The loss is a function of                         |
    |----------|---------------------------------------------------|
    | residual | score - target                                    |
    | margin   | label * score                                     |
    | general  | a score and a target                              |
    | joint    | several scores, or further data, and a target     |
    | vector   | a score for each class, and the true class        |
    """

    label: str
    kind: Literal["residual", "margin", "general", "joint", "vector"]
    convex: bool = False
    curved: bool = False  # Strictly convex, with a continuous second derivative.
    lipschitz: bool = False
    corners: tuple[float, ...] = ()  # The residuals or margins at which the slope jumps.
    links: tuple[Link, ...] = (IDENTITY_LINK,)  # From each score to what is predicted.
    estimates: str = ""  # What the loss is proved to estimate, in words.
    # Of a residual loss:
    valley: tuple[float, float] = (0.0, 0.0)  # It is least between these residuals.
    symmetric: bool = False
    quadratic: bool = False
    cusp: bool = False  # The slope is infinite in the valley.
    reach: float = inf  # How far from the valley a redescending loss starts to give up.
    # Of a margin loss:
    softmax: bool = False  # It is of a probability, and its slope is infinite at 0.
    # Of a general loss:
    log_linear: bool = False  # It is the likelihood of a model such as Poisson's, with a log link.
    overshoots: bool = False  # Large targets pull it from a flat end towards unbounded curvature.
    solved: bool = False  # No link gives the target for a score, so an equation is solved for it.
    targets: tuple[float, float] = (-inf, inf)  # The least and the greatest allowed.
    seen: tuple[float, float] = (-inf, inf)  # The least and the greatest in training, if solved.
    negative: float = -1.0  # The target that stands for the negative class.
    # Of a joint loss:
    outputs: tuple[str, ...] = ()
    data: tuple[str, ...] = ()  # Beside the target.
    assumptions: str = ""  # On the target and the data.


class Criterion:
    """`code` has the generated functions, of (target, score) or of (*scores, target, *data)."""

    def __init__(self, code: Any, facts: Facts) -> None:
        self.code, self.facts = code, facts

    def state(self) -> dict[str, Any]:
        """What is pickled: the code, which pickles as its text, and the facts as plain values."""
        facts = self.facts._asdict() | {"links": tuple(map(tuple, self.facts.links))}
        return {"version": _STATE_VERSION, "code": self.code, "facts": facts}

    @staticmethod
    def from_state(state: dict[str, Any]) -> Criterion:
        if state["version"] > _STATE_VERSION:
            raise LossError("This was stored by a later symloss. Upgrade symloss to open it.")
        links = tuple(Link(*link) for link in state["facts"]["links"])
        return Criterion(state["code"], Facts(**state["facts"] | {"links": links}))

    def value(self, samples: Samples, *scores: Any) -> Floats:
        if self.facts.kind == "joint":
            return np.asarray(self.code.value(*scores, samples.target, *samples.data))
        return np.asarray(self.code.value(samples.target, *scores))

    def slopes(self, samples: Samples, *scores: Any) -> tuple[Floats, ...]:
        """The derivative in each score."""
        if self.facts.kind != "joint":
            return (self.code.gradient(samples.target, *scores),)
        slopes = self.code.gradient(*scores, samples.target, *samples.data)
        return tuple(slopes) if len(scores) > 1 else (slopes,)

    def samples(self, target: ArrayLike, weight: Any = None, data: Any = None) -> Samples:
        """The rows, checked. `data` gives a column by its name, as a dict or a data frame does."""
        targets = np.asarray(target, float)
        if targets.ndim != 1 or not targets.size:
            raise LossError(f"Give one target for each row, not an array of shape {targets.shape}.")
        columns = (checked_column(n, self._column(n, data), len(targets)) for n in self.facts.data)
        samples = Samples(targets, checked_weights(weight, len(targets)), tuple(columns))
        if data is not None and len(data) and not self.facts.data:
            raise LossError(
                f"{self.facts.label} takes no data beside the target. List the names of any after "
                'a semicolon, as in var="f; y, exposure".'
            )
        for requirement, holds in self._requirements(samples).items():
            if not holds.all():
                row = holds.argmin()
                found = ["NaN" if np.isnan(targets[row]) else f"{targets[row]:g}"]
                named = zip(self.facts.data, samples.data, strict=True)
                found += [f"{name} = {column[row]:g}" for name, column in named]
                raise LossError(
                    f"{self.facts.label} needs {requirement}, but row {row} has {', '.join(found)}."
                )
        return samples

    def fitted_to(self, target: ArrayLike) -> Criterion:
        """The same, with the range of the targets if predictions need it."""
        if not self.facts.solved:
            return self
        targets = np.asarray(target, float)
        seen = float(targets.min()), float(targets.max())
        return Criterion(self.code, self.facts._replace(seen=seen))

    def class_targets(self, is_positive: NDArray[np.bool_]) -> Floats:
        return np.where(is_positive, 1.0, self.facts.negative)

    def prediction(self, score: ArrayLike) -> Floats:
        """Scores on the scale of the targets, or as the variables of a joint loss."""
        scores, facts = np.asarray(score, float), self.facts
        if facts.solved:
            found = solved_targets(
                self.code.gradient, scores.ravel(), self._solved_range, facts.seen
            )
            return found.reshape(scores.shape)
        if len(facts.links) == 1:
            return facts.links[0].value(scores)
        columns: list[Floats] = []
        for link, column in zip(facts.links, scores.T, strict=True):
            columns.append(
                link.value(column) + (0 if link.origin is None else columns[link.origin])
            )
        return np.array(columns).T

    @property
    def explanation(self) -> str:
        """What a regressor predicts."""
        facts = self.facts
        if facts.outputs:
            links = zip(facts.outputs, facts.links, strict=True)
            listed = ", ".join(f"{name} ({link.name} link)" for name, link in links)
            return f"{facts.label} predicts {listed}."
        estimates = f" It estimates {facts.estimates}." if facts.estimates else ""
        if facts.solved:
            return (
                f"{facts.label} has a link of its own: a prediction is the target for which the "
                f"score would be best.{estimates}"
            )
        return f"{facts.label} predicts through the {facts.links[0].name} link.{estimates}"

    @property
    def has_link(self) -> bool:
        """Whether a score differs from what it predicts."""
        return self.facts.solved or self.facts.links != (IDENTITY_LINK,)

    @property
    def classifies(self) -> bool:
        """Whether it takes nothing but classes."""
        return self.facts.kind in ("margin", "vector")

    @cached_property
    def threshold(self) -> float:
        """The score above which the positive class is the more likely."""
        if self.classifies:
            return 0.0
        if self.facts.kind == "residual" and self.facts.symmetric:
            return 0.0
        classes = np.array([self.facts.negative, 1.0])
        return downhill_minimum(lambda at: self.code.gradient(classes, at).sum(), 0.0, 1.0)

    @cached_property
    def _solved_range(self) -> tuple[float, float]:
        if found := invertible_range(self.code.gradient, self.facts.targets):
            return found
        raise LossError(
            f"Under {self.facts.label}, different targets have the same best score, so a score "
            "does not tell which to predict. Assume a range of y in which they do not."
        )

    def _column(self, name: str, data: Any) -> Any:
        try:
            return data[name]
        except (LookupError, TypeError, ValueError):
            raise LossError(
                f'{self.facts.label} needs {name} for each row. Pass data={{"{name}": ...}}, and '
                "a list of the same as eval_data for any validation sets."
            ) from None

    def _requirements(self, samples: Samples) -> dict[str, NDArray[np.bool_]]:
        """What each row must have, and which rows have it."""
        facts, targets = self.facts, samples.target
        found = {"a finite target": np.isfinite(targets)}
        if facts.kind == "margin":
            found["the labels 0 and 1, or -1 and 1"] = (np.abs(targets) == 1) | (targets == 0)
        elif facts.kind == "joint":
            values = self.value(samples, *np.zeros(len(facts.links)))
            found[facts.assumptions or "rows at which it is defined"] = ~np.isnan(values)
        elif facts.kind == "general":
            are_labels = np.isin(targets, (facts.negative, 1)).all()
            is_solved = facts.solved and not are_labels
            least, greatest = self._solved_range if is_solved else facts.targets
            found[f"targets of at least {least:g}"] = targets >= least
            found[f"targets of at most {greatest:g}"] = targets <= greatest
            found["targets at which it is defined"] = ~np.isnan(self.value(samples, 0.0))
            far, further = (
                np.fmin(*(self.value(samples, s) for s in (-d, d))) for d in (1e9, 1e18)
            )
            found["targets at which it is bounded below"] = ~(further < far - 1) & (far != -inf)
        return found
