"""Merging regions of the parameters into the simplest conditions that describe them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations
from typing import Generic, NamedTuple, TypeVar

from symloss.algebra.budget import Undecided
from symloss.algebra.calculus import substitute
from symloss.algebra.display import tidy, to_node
from symloss.algebra.factoring import factor
from symloss.algebra.terms import Atom, Term
from symloss.formula.tree import TRUE, Node, apply
from symloss.prove.region import Region

T = TypeVar("T")
# Whether the first answer, with values put into it, is the second.
Agree = Callable[[T, T, Mapping[Atom, Term]], bool]


class End(NamedTuple):
    at: Term
    closed: bool


@dataclass(frozen=True)
class Box(Generic[T]):
    """An interval for each parameter, and the answer there."""

    sides: dict[Atom, tuple[End, End]]
    answer: T
    cells: tuple[tuple[Region, T], ...]
    holes: tuple[tuple[Atom, Term], ...] = ()

    @property
    def regions(self) -> list[Region]:
        return [region for region, _ in self.cells]


def same_term(general: Term, special: Term, values: Mapping[Atom, Term]) -> bool:
    try:
        general = substitute(general, values)
        finite = not general.is_infinite and not special.is_infinite
        return general is special or (finite and not factor(general - special).coefficient)
    except (ZeroDivisionError, Undecided):
        return False


def merge(cells: Iterable[tuple[Region, T]], agree: Agree[T]) -> list[Box[T]]:
    """Join neighbouring regions with the same answer, for as long as the result is a box."""
    return _joined([_box(region, answer) for region, answer in cells], partial(_union, agree=agree))


def _joined(boxes: list[Box[T]], union: Callable[[Box[T], Box[T]], Box[T] | None]) -> list[Box[T]]:
    while True:
        pairs = permutations(enumerate(boxes), 2)
        found = next(((i, j, both) for (i, a), (j, b) in pairs if (both := union(a, b))), None)
        if found is None:
            return boxes
        boxes[found[0]] = found[2]
        del boxes[found[1]]


def _outline(regions: Iterable[Region]) -> list[Box[None]]:
    return merge(((region, None) for region in regions), lambda *_: True)


def describe(regions: Iterable[Region], given: list[Region]) -> Node:
    """The regions as one condition, less what holds throughout those that are given."""
    whole, *several = _outline(given)
    boxes = _joined(_outline(regions), _punctured)
    conditions = [_condition(box, {} if several else whole.sides) for box in boxes]
    return apply("or", *conditions) if len(conditions) > 1 else conditions[0]


def _condition(box: Box[T], given: Mapping[Atom, tuple[End, End]]) -> Node:
    def relation(op: str, left: Term, right: Term) -> Node:
        return apply(op, to_node(tidy(left)), to_node(tidy(right)))

    parts = []
    for p, (lo, hi) in box.sides.items():
        known = given.get(p, ())
        below, above = (end not in known and not end.at.is_infinite for end in (lo, hi))
        if lo == hi:
            parts += [relation("==", p.term, lo.at)] * (known != (lo, hi))
        elif below and above:
            parts.append(relation("<" + "=" * lo.closed, lo.at, p.term))
            parts.append(relation("<" + "=" * hi.closed, p.term, hi.at))
        elif below or above:
            op, end = (">", lo) if below else ("<", hi)
            parts.append(relation(op + "=" * end.closed, p.term, end.at))
    parts += [relation("!=", p.term, value) for p, value in box.holes]
    return apply("and", *parts) if len(parts) > 1 else parts[0] if parts else TRUE


def _punctured(a: Box[T], b: Box[T]) -> Box[T] | None:
    """The union of boxes that only one value of one parameter keeps apart."""
    differing = [p for p in a.sides if a.sides[p] != b.sides[p]]
    if len(differing) != 1:
        return None
    (p,) = differing
    (lo, hi), (start, stop) = a.sides[p], b.sides[p]
    if hi != start or hi.closed or any(q is not p for q, _ in a.holes + b.holes):
        return None
    return replace(a, sides=a.sides | {p: (lo, stop)}, holes=(*a.holes, (p, hi.at), *b.holes))


def _box(region: Region, answer: T) -> Box[T]:
    sides = {p: (End(lo, False), End(hi, False)) for p, (lo, hi) in region.bounds.items()}
    sides |= {p: (End(value, True), End(value, True)) for p, value in region.fixed.items()}
    return Box(dict(sorted(sides.items(), key=lambda s: s[0].name)), answer, ((region, answer),))


def _union(a: Box[T], b: Box[T], agree: Agree[T]) -> Box[T] | None:
    for p, (lo, hi) in a.sides.items():
        start, stop = b.sides[p]
        if lo == hi or (start, stop) == (lo, hi):
            continue
        if hi.at is start.at and hi.closed != start.closed:
            joined = lo, stop
        elif start == stop and lo.at is stop.at and not lo.closed:
            joined = stop, hi
        else:
            continue
        values = {p: start.at} if start == stop else {}
        others = (
            pair for q in a.sides if q is not p for pair in zip(a.sides[q], b.sides[q], strict=True)
        )
        alike = all(e.closed == f.closed and same_term(e.at, f.at, values) for e, f in others)
        if alike and agree(a.answer, b.answer, values):
            return Box(a.sides | {p: joined}, a.answer, a.cells + b.cells)
    return None
