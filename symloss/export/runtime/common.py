"""What the modules of every Python target share."""

from collections.abc import Sequence
from typing import Any, Literal

Reduction = Literal["none", "sum", "mean"]


def _horner(x: Any, coefficients: Sequence[float]) -> Any:
    """A polynomial, highest coefficient first."""
    total = coefficients[0] * x
    for coefficient in coefficients[1:-1]:
        total += coefficient
        total *= x
    return total + coefficients[-1]


def _fits(part: Sequence[int], whole: Sequence[int]) -> bool:
    """Whether one shape broadcasts to another."""
    sizes = zip(reversed(part), reversed(whole), strict=False)
    return len(part) <= len(whole) and all(a == 1 or a == b for a, b in sizes)  # noqa: SIM109


def _check_shapes(target: Sequence[int], prediction: Sequence[int]) -> None:
    """A column against a row would silently give every pair of elements."""
    if not _fits(target, prediction) and not _fits(prediction, target):
        raise ValueError(
            f"the target has shape {tuple(target)}, but the prediction has {tuple(prediction)}"
        )


def _check_weighting(weight: Any, result: Any, reduction: Reduction) -> None:
    if reduction not in ("none", "sum", "mean"):
        raise ValueError(f"reduction must be 'none', 'sum' or 'mean', not {reduction!r}")
    if weight is not None and not _fits(weight.shape, result.shape):
        raise ValueError(
            f"the weight has shape {tuple(weight.shape)}, but the loss has {tuple(result.shape)}"
        )
