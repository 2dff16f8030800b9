"""Differences from 1 that have a form of their own, such as 1 - p for a probability p."""

from __future__ import annotations

from collections.abc import Callable

from symloss.multivariate.building import with_arguments
from symloss.terms import Term

# For a product x with no coefficient: an accurate form of 1 - side*x, if there is one.
Complement = Callable[[Term, int], Term | None]


def with_complements(term: Term, complement: Complement) -> Term:
    """Each c - k*x, at any depth and with c at least k, as c - k + k*(1 - x)."""
    term = with_arguments(term, lambda argument: with_complements(argument, complement))
    constant = term.constant_part
    for part in term.summands():
        k = part.coefficient
        if part.symbols and abs(k) <= abs(constant):
            side = 1 if k * constant < 0 else -1
            if rest := complement(part / k, side):
                return term - part + side * k * (1 - rest)
    return term
