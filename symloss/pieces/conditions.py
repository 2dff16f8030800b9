"""Merging regions of the parameters into the simplest conditions that describe them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations
from typing import Generic, TypeVar

from symloss.algebra.calculus import substitute
from symloss.algebra.display import tidy, to_node
from symloss.algebra.factoring import factor
from symloss.formula.tree import TRUE, Node, apply
from symloss.prove.region import Region
from symloss.terms import Atom, Term
from symloss.terms.budget import Undecided
from symloss.terms.interval import Interval

T = TypeVar("T")
# Whether the first answer, with values put into it, is the second.
Agree = Callable[[T, T, Mapping[Atom, Term]], bool]


@dataclass(frozen=True)
class Box(Generic[T]):
    """An interval for each parameter, and the answer there."""

    sides: dict[Atom, Interval]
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
    except Undecided:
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


def _condition(box: Box[T], given: Mapping[Atom, Interval]) -> Node:
    def relation(op: str, left: Term, right: Term) -> Node:
        return apply(op, to_node(tidy(left)), to_node(tidy(right)))

    parts = []
    for p, side in box.sides.items():
        known = given.get(p, Interval())
        below = (side.lo, side.lo_closed) != (known.lo, known.lo_closed) and not side.lo.is_infinite
        above = (side.hi, side.hi_closed) != (known.hi, known.hi_closed) and not side.hi.is_infinite
        if side.is_point:
            if side != known:
                parts.append(relation("==", p.term, side.lo))
            continue
        if below and above:
            parts.append(relation("<=" if side.lo_closed else "<", side.lo, p.term))
        elif below:
            parts.append(relation(">=" if side.lo_closed else ">", p.term, side.lo))
        if above:
            parts.append(relation("<=" if side.hi_closed else "<", p.term, side.hi))
    parts += [relation("!=", p.term, value) for p, value in box.holes]
    return apply("and", *parts) if len(parts) > 1 else parts[0] if parts else TRUE


def _punctured(a: Box[T], b: Box[T]) -> Box[T] | None:
    """The union of boxes that only one value of one parameter keeps apart."""
    differing = [p for p in a.sides if a.sides[p] != b.sides[p]]
    if len(differing) != 1:
        return None
    (p,) = differing
    left, right = a.sides[p], b.sides[p]
    apart = left.hi is right.lo and not left.hi_closed and not right.lo_closed
    if not apart or any(q is not p for q, _ in a.holes + b.holes):
        return None
    holes = (*a.holes, (p, left.hi), *b.holes)
    return replace(a, sides=a.sides | {p: _spanning(left, right)}, holes=holes)


def _spanning(left: Interval, right: Interval) -> Interval:
    return Interval(left.lo, right.hi, left.lo_closed, right.hi_closed)


def _box(region: Region, answer: T) -> Box[T]:
    sides = {p: Interval(lo, hi) for p, (lo, hi) in region.bounds.items()}
    sides |= {p: Interval.point(value) for p, value in region.fixed.items()}
    return Box(dict(sorted(sides.items(), key=lambda s: s[0].name)), answer, ((region, answer),))


def _union(a: Box[T], b: Box[T], agree: Agree[T]) -> Box[T] | None:
    """The union, if the boxes meet along one parameter and are alike in the others."""
    for p, mine in a.sides.items():
        theirs = b.sides[p]
        if mine.is_point or mine == theirs:
            continue
        if mine.hi is theirs.lo and mine.hi_closed != theirs.lo_closed:
            joined = _spanning(mine, theirs)
        elif theirs.is_point and mine.lo is theirs.hi and not mine.lo_closed:
            joined = _spanning(theirs, mine)
        else:
            continue
        values = {p: theirs.lo} if theirs.is_point else {}
        alike = all(_same_interval(a.sides[q], b.sides[q], values) for q in a.sides if q is not p)
        if alike and agree(a.answer, b.answer, values):
            return Box(a.sides | {p: joined}, a.answer, a.cells + b.cells)
    return None


def _same_interval(general: Interval, special: Interval, values: Mapping[Atom, Term]) -> bool:
    return (
        general.brackets == special.brackets
        and same_term(general.lo, special.lo, values)
        and same_term(general.hi, special.hi, values)
    )
