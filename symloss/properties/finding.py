"""What a property is on one curve, and the words to say why."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from symloss.algebra.display import text
from symloss.formula.tree import Node, symbol
from symloss.pieces import Curve, Joint, Piece
from symloss.pieces.places import place
from symloss.prove.chart import Stretch
from symloss.terms import Term

ENDLESS = "L has endlessly many pieces"
_LONGEST_FORMULA = 48


class Template(NamedTuple):
    """A value that is more than one term: an outline, some of whose symbols stand for parts.

    Its terms stay terms until the verdict is settled, so that cases can be compared and merged.
    """

    outline: Node | Term
    parts: Mapping[str, Part]


Part = Term | Template | Node


def compound(op: str, *parts: Part, value: str | None = None) -> Template:
    """The tree operation on these parts, such as `compound("Quantile", level, weight)`."""
    gaps = {f"#{place}": part for place, part in enumerate(parts)}
    return Template(Node(op, tuple(map(symbol, gaps)), value), gaps)


class Finding(NamedTuple):
    value: bool | int | str | Part  # Text is a word such as "none", and never a formula.
    reason: str
    witness: tuple[Term | str, ...] = ()  # A point of several variables is text.


def named(order: int) -> str:
    return "L" + "'" * order if order < 4 else f"L^({order})"


def spelled(piece: Piece, order: int) -> str:
    """Such as "L'' = sech(r)^2", or just "L''" if that would be long."""
    term = piece.term(order)
    shown = text(term) if term.size < 150 else ""
    return f"{named(order)} = {shown}" if 0 < len(shown) <= _LONGEST_FORMULA else named(order)


def at(curve: Curve, point: Term) -> str:
    return f"at {curve.x.name} = {text(point)}"


def towards(piece: Piece, side: int) -> str:
    return f"as {piece.span.x.name} -> {text(piece.span.end(side))}"


def over(piece: Piece, stretch: Stretch) -> str:
    where = place(piece.span.part(stretch.lo, stretch.hi))
    if stretch.sign is not None:
        return where
    return "at some points" if where == "everywhere" else f"at some points with {where[4:]}"


def listed(parts: Iterable[str]) -> str:
    *first, last = parts
    return f"{', '.join(first)} and {last}" if first else last


def shown(value: Term | None) -> str:
    return "no limit" if value is None else text(value)


def break_at(curve: Curve, joint: Joint, order: int) -> str | None:
    """How a derivative fails to be continuous at a joint, if it does."""
    limits, where = joint.limits(order), at(curve, joint.at)
    name = "the slope" if order == 1 else named(order)
    if None in limits:
        return f"{name} has no limit {where}"
    values = [value for value in limits if value]
    if any(value.is_infinite for value in values):
        return f"{name} is infinite {where}"
    first, last = values[0], values[-1]
    if curve.region.compare(first, last):
        size = f" by {text(last - first)}" if order == 0 else ""
        return f"{name} jumps{size} {where}, from {text(first)} to {text(last)}"
    if order == 0 and joint.value and curve.region.compare(first, joint.value):
        return f"L is {text(joint.value)} {where}, but tends to {text(first)} there"
    return None
