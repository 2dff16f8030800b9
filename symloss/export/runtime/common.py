"""Checks on the arguments of generated functions."""

from collections.abc import Sequence
from typing import Any, Literal

Reduction = Literal["none", "sum", "mean"]


def _unchanged(name: str, given: Any, default: Any) -> None:
    """An argument that was read at its default may have no other value."""
    if given is not default and not (isinstance(given, (int, float, str)) and given == default):
        raise ValueError(f"this code was generated for {name}={default!r}, and for no other value")


def _fits(part: Sequence[int], whole: Sequence[int]) -> bool:
    """Whether one shape broadcasts to another."""
    sizes = zip(reversed(part), reversed(whole), strict=False)
    return len(part) <= len(whole) and all(a == b or a == 1 for a, b in sizes)  # noqa: SIM109


def _check_weighting(weight: Any, result: Any, reduction: Reduction) -> None:
    if reduction not in ("none", "sum", "mean"):
        raise ValueError(f"reduction must be 'none', 'sum' or 'mean', not {reduction!r}")
    if weight is not None and not _fits(weight.shape, result.shape):
        raise ValueError(
            f"the weight has shape {tuple(weight.shape)}, but the loss has {tuple(result.shape)}"
        )
