"""Clamps and epsilons: the parts of a formula that are there for the floats' sake."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from fractions import Fraction
from typing import Literal, NamedTuple

import numpy as np

from symloss.auditing.judging import VALUE, Judge
from symloss.formula.constants import rational
from symloss.formula.printing import to_text
from symloss.formula.tree import Node, apply, number
from symloss.parse.functions import joined
from symloss.tracing.subject import Inputs
from symloss.tracing.tidying import simplified
from symloss.tracing.trees import is_constant, parts, rebuilt

Effect = Literal["changes", "kills"]  # The loss, and the gradient.

_EPSILON = Fraction(1, 1000)  # The most that is added as an epsilon.
_NEAR_EDGE = Fraction(1, 100)  # A clamp this close to 0 or 1 keeps off a pole,
_FAR_OUT = 10  # and one this far out keeps off an overflow. The others shape the loss.
_NOTICEABLE = 0.01  # A relative change.
_LONGEST_TEXT = 48


class Site(NamedTuple):
    """Every use of one constant in one way."""

    op: str
    constant: Fraction


def find_sites(formula: Node) -> dict[Site, str]:
    """The guards of a tidy trace, each with the text of its shortest use."""
    texts: dict[Site, list[str]] = {}
    for node in parts(formula):
        for arg in node.args:
            if site := _site(node, arg):
                texts.setdefault(site, []).append(_text(node, arg))
    return {site: min(uses, key=len) for site, uses in texts.items()}


def _site(node: Node, arg: Node) -> Site | None:
    if node.op not in ("add", "max", "min") or is_constant(node) or not is_constant(arg):
        return None
    constant = rational(arg) or Fraction(0)
    excess = abs(constant - round(constant)) if abs(constant) < 2 else 0
    if node.op == "add":
        is_guard = 0 < excess <= _EPSILON
    else:
        is_guard = 0 < excess <= _NEAR_EDGE or abs(constant) >= _FAR_OUT
    return Site(node.op, constant) if is_guard else None


def _text(node: Node, constant: Node) -> str:
    def plain(part: Node) -> Node:
        if part.op == "over":
            return apply(str(part.value), part.args[2])
        return part.args[0] if part.op == "entry" else part

    text = to_text(rebuilt(node, plain), caret=True)
    if len(text) > _LONGEST_TEXT:
        return to_text(apply(node.op, Node("symbol", value="..."), constant), caret=True)
    return text


def without(formula: Node, sites: Collection[Site]) -> Node:
    def rule(node: Node) -> Node:
        guards = [arg for arg in node.args if _site(node, arg) in sites]
        kept = [arg for arg in node.args if arg not in guards]
        if guards and node.op == "add":
            kept += [number(round(rational(guard) or 0)) for guard in guards]
        return simplified(joined(node.op, *kept) if guards else node)

    return rebuilt(formula, rule)


def effects(guarded: Judge, unguarded: Judge, inputs: Inputs) -> dict[Hashable, Effect]:
    """What a guard does at one input, in exact arithmetic."""
    before, after = guarded.exact(inputs), unguarded.exact(inputs)
    found: dict[Hashable, Effect] = {}
    for quantity, ideal in after.items():
        if quantity == VALUE and np.isnan(ideal).any() and np.isfinite(before[VALUE]).all():
            found["changes"] = "changes"  # Without the guard there is no value here.
        worst = int(np.nan_to_num(np.abs(before[quantity] - ideal)).argmax())
        actual, wanted = float(before[quantity].flat[worst]), float(ideal.flat[worst])
        if not guarded.floats.smallest < abs(actual - wanted) < guarded.floats.largest:
            continue
        if quantity == VALUE and abs(actual - wanted) > _NOTICEABLE * abs(wanted):
            found["changes"] = "changes"
        elif quantity != VALUE and actual == 0:
            found["kills"] = "kills"
    return found
