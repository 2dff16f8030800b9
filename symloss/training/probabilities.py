"""The class probabilities under which some scores have the least expected loss."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from symloss.errors import LossError
from symloss.training.criterion import Criterion
from symloss.training.samples import Floats

_MATRIX_ENTRIES = 1 << 17  # How many entries of the rows' K by K matrices are held at a time.


def has_probabilities(criterion: Criterion) -> bool:
    if criterion.facts.kind == "vector":
        return not criterion.facts.corners
    lowest, highest = _informative_scores(criterion)
    return lowest < criterion.threshold < highest


def why_no_probabilities(criterion: Criterion) -> str:
    return (
        f"The best score under {criterion.facts.label} tells which class is more likely, but not "
        "how likely. Use the scores, or calibrate them with CalibratedClassifierCV."
    )


def class_probabilities(
    criterion: Criterion, scores: ArrayLike, may_use_softmax: bool = True
) -> Floats:
    """A column for each class, from one score for each row or one for each class."""
    scores = np.asarray(scores, float)
    is_softmax = may_use_softmax and criterion.facts.softmax and scores.ndim > 1
    if not is_softmax and not has_probabilities(criterion):
        raise LossError(why_no_probabilities(criterion))
    if criterion.facts.kind == "vector":
        chances = _vector_probabilities(criterion, scores)
    elif is_softmax:  # Each is inversely proportional to the slope in that class's softmax output.
        every = (own_entries(np.full(len(scores), k)) for k in range(scores.shape[1]))
        odds = np.column_stack([log_odds(scores, own)[0] for own in every]).clip(-60, 60)
        slopes = np.abs(criterion.code.gradient(1.0, odds)).clip(1e-200)
        chances = 1 / (np.cosh(odds / 2) ** 2 * slopes)
    else:
        chances = _balance(criterion, scores.clip(*_informative_scores(criterion))).clip(0, 1)
        if scores.ndim == 1:
            return np.column_stack([1 - chances, chances])
        chances += 1e-300
    return np.asarray(chances / chances.sum(1, keepdims=True))


def own_entries(labels: ArrayLike) -> NDArray[np.intp]:
    """Where each row's own class is, in flattened scores that have a row for each class."""
    classes = np.asarray(labels, np.intp)
    return classes * len(classes) + np.arange(len(classes))


def log_odds(scores: Floats, own: NDArray[np.intp], dtype: type = float) -> tuple[Floats, Floats]:
    """Of each row's class, and each other class's share of the rest, with a row for each class."""
    others: Floats = np.array(scores.T, dtype, order="C")
    odds, others.ravel()[own] = others.ravel()[own], -np.inf
    greatest = others.max(0)
    others -= greatest
    total = np.exp(others, out=others).sum(0)
    others /= total
    return odds - greatest - np.log(total), others


def class_scores(scores: Floats) -> Floats:
    """With two classes a booster keeps one score, which is the difference between theirs."""
    return np.column_stack([-scores / 2, scores / 2]) if scores.ndim == 1 else scores


def matrix_blocks(scores: Floats) -> list[slice]:
    """Runs of rows, short enough to hold a K by K matrix for each row."""
    size = max(_MATRIX_ENTRIES // scores.shape[1] ** 2, 1)
    return [slice(first, first + size) for first in range(0, len(scores), size)]


def _vector_probabilities(criterion: Criterion, scores: Floats) -> Floats:
    """For each row, the probabilities under which the expected gradient is nearest to 0."""
    scores = class_scores(scores)
    chances, classes = np.empty_like(scores), range(scores.shape[1])
    for rows in matrix_blocks(scores):
        slopes = np.stack([criterion.code.gradient(scores[rows], k) for k in classes], axis=2)
        # The last equation says that they add up to 1.
        system = np.concatenate([slopes, np.ones_like(slopes[:, :1])], axis=1)
        chances[rows] = np.linalg.pinv(system)[:, :, -1]
    return chances.clip(1e-300)


@np.errstate(all="ignore")
def _balance(criterion: Criterion, scores: Floats) -> Floats:
    """The p that solves p L'(positive) + (1 - p) L'(negative) = 0."""
    negative = criterion.code.gradient(criterion.facts.negative, scores)
    return np.asarray(negative / (negative - criterion.code.gradient(1.0, scores)))


def _informative_scores(criterion: Criterion) -> tuple[float, float]:
    """The scores between which a higher score means a higher probability."""
    ends, distances = [], np.append(0, np.geomspace(1e-4, 1e4, 800))
    for side in (-1, 1):
        scores = criterion.threshold + side * distances
        leads = np.nan_to_num(side * (_balance(criterion, scores) - 0.5), nan=-1).clip(-1, 1)
        rises = (np.diff(leads) > 1e-9 * leads[1:].clip(1e-3)) | (leads[1:] > 0.499)
        rises &= (leads[:-1] < 0.5) & (np.diff(leads) >= 0)
        rises[0] &= leads[1] < 0.49  # A leap to certainty says nothing.
        ends.append(float(scores[np.append(rises, False).argmin()]))
    return ends[0], ends[1]
