"""Checks on the arguments of generated functions."""

from collections.abc import Sequence
from typing import Any, Literal

Reduction = Literal["none", "sum", "mean"]


def _unchanged(name: str, given: Any, default: Any) -> None:
    """An argument that was read at its default may have no other value."""
    plain = tuple(given) if isinstance(given, list) else given
    is_equal = isinstance(plain, (int, float, str, tuple)) and plain == default
    if given is not default and not is_equal:
        raise ValueError(f"this code was generated for {name}={default!r}, and for no other value")


def _as_generated(holds: Any, condition: str) -> None:
    """A parameter that is an array is not looked at here, and gives NaN instead."""
    if holds is False:
        raise ValueError(f"this code was generated for {condition}, which does not hold")


def _fits(part: Sequence[int], whole: Sequence[int]) -> bool:
    """Whether one shape broadcasts to another."""
    sizes = zip(reversed(part), reversed(whole), strict=False)
    return len(part) <= len(whole) and all(a == b or a == 1 for a, b in sizes)  # noqa: SIM109
