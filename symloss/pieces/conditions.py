"""Merging regions of the parameters into the simplest conditions that describe them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import permutations
from typing import Generic, NamedTuple, TypeVar

from symloss.algebra.budget import Undecided
from symloss.algebra.calculus import substitute
from symloss.algebra.display import tidy, to_node
from symloss.algebra.factoring import factor
from symloss.algebra.terms import Atom, Term
from symloss.formula.tree import TRUE, Node, apply, symbol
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

    def condition(self, given: Box[T] | None = None) -> Node:
        """The box as a condition, less what holds throughout a larger one."""
        parts = []
        for p, (lo, hi) in self.sides.items():
            x, known = symbol(p.name), given.sides[p] if given else (None, None)
            if lo == hi and known != (lo, hi):
                parts.append(apply("==", x, to_node(tidy(lo.at))))
                continue
            below, above = (
                e != k and not e.at.is_infinite for e, k in zip((lo, hi), known, strict=True)
            )
            start, stop = to_node(tidy(lo.at)), to_node(tidy(hi.at))
            if below:
                closed = "=" * lo.closed
                parts.append(
                    apply("<" + closed, start, x) if above else apply(">" + closed, x, start)
                )
            if above:
                parts.append(apply("<" + "=" * hi.closed, x, stop))
        return apply("and", *parts) if len(parts) > 1 else parts[0] if parts else TRUE


def same_term(general: Term, special: Term, values: Mapping[Atom, Term]) -> bool:
    try:
        general = substitute(general, values)
        finite = not general.is_infinite and not special.is_infinite
        return general is special or (finite and not factor(general - special).coefficient)
    except (ZeroDivisionError, Undecided):
        return False


def merge(cells: Iterable[tuple[Region, T]], agree: Agree[T]) -> list[Box[T]]:
    """Join neighbouring regions with the same answer, for as long as the result is a box."""
    boxes = [_box(region, answer) for region, answer in cells]
    while True:
        pairs = permutations(enumerate(boxes), 2)
        found = next(((i, j, u) for (i, a), (j, b) in pairs if (u := _union(a, b, agree))), None)
        if found is None:
            return boxes
        boxes[found[0]] = found[2]
        del boxes[found[1]]


def outline(regions: Iterable[Region]) -> list[Box[None]]:
    return merge(((region, None) for region in regions), lambda *_: True)


def any_of(conditions: list[Node]) -> Node:
    return apply("or", *conditions) if len(conditions) > 1 else conditions[0]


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
