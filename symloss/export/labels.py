"""Soft labels: a target between 0 and 1 mixes the losses of the two classes."""

from __future__ import annotations

from collections.abc import Mapping

from symloss.export.expr import NAN, ZERO, Expr, call, magnitude, named, ordered, where
from symloss.export.program import Partial, Range, Result

MEANING = (
    "The target is 1 for the positive class, and 0 or -1 for the other. "
    "One between 0 and 1 is the positive class's share."
)
_TARGET = named("target")
_SHARE = call("maximum", _TARGET, 0)
_IS_LABEL = call("or", call("==", _SHARE, _TARGET), call("==", _TARGET, -1))
_IS_VALID = call("and", _IS_LABEL, call("<=", _TARGET, 1))
_HARD = Range(_TARGET * (_TARGET * _TARGET - 1), 0, 0)


def _sharing_sizes(expr: Expr) -> Expr:
    """With abs(x) for abs(-x), so that the two classes share what they compute from it."""
    sizes = (node for node in ordered([expr]) if node.op == "abs")
    return expr.substitute({n: magnitude(*n.args) for n in sizes if magnitude(*n.args) is not n})


def _weighted(share: Expr, loss: Expr) -> Expr:
    """A class with no share adds nothing, even if its loss is infinite."""
    return where(call("==", share, 0), 0, share * loss)


def _mixed(positive: Expr, negative: Expr) -> Expr:
    mixture = _weighted(_SHARE, positive) + _weighted(1 - _SHARE, _sharing_sizes(negative))
    return where(_IS_VALID, mixture, NAN)


def with_soft_labels(
    hard: Mapping[Partial, Result],
    positive: Mapping[Partial, Result],
    negative: Mapping[Partial, Result],
    autodiff: bool,
) -> dict[Partial, Result]:
    """The results for any label, from those for a hard one and for each class.

    For `autodiff` they include the derivatives in the target.
    """
    found = {}
    for partial, usual in hard.items():
        one, other = positive[partial], negative[partial]
        general = _mixed(one.general, other.general)
        found[partial] = Result(general, usual.usual, (*usual.ranges, _HARD))
        if autodiff and len(partial) < 2:
            change = where(_IS_VALID, one.general - _sharing_sizes(other.general), NAN)
            found[("target", *partial)] = Result(change, change)
    if autodiff:
        found[("target", "target")] = Result(ZERO, ZERO)
    return found
