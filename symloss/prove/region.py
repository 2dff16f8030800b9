"""Connected sets of parameter values, and intervals of a variable over them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cmp_to_key
from itertools import pairwise
from typing import Any, TypeVar

from flint import fmpq

from symloss.algebra.balls import between, visible_sign
from symloss.algebra.calculus import substitute
from symloss.lazy import lazy
from symloss.terms import MINUS_OO, OO, Atom, Term
from symloss.terms.budget import Interruption, Undecided, is_spent

T = TypeVar("T")
Bounds = dict[Atom, tuple[Term, Term]]

_MOST_SPLITS = 7  # On the way to one region. It stops a family of thresholds that never ends.
_MOST_REGIONS = 100
_CIRCULAR = Undecided("a proof would have to assume what it is to show")


class Split(Interruption):
    """The answer differs on the two sides of some values of a parameter.

    `explore` answers it by cutting the region there, and running the job again on each part.
    """

    def __init__(self, parameter: Atom, points: Iterable[Term]) -> None:
        super().__init__(f"the answer changes at too many values of {parameter.name}")
        self.parameter, self.points = parameter, tuple(points)


class Region:
    """Each parameter is `fixed`, or lies in an open interval that may depend on other ones."""

    def __init__(self, bounds: Bounds | None = None, fixed: dict[Atom, Term] | None = None) -> None:
        self.bounds, self.fixed = bounds or {}, fixed or {}
        self._last: Atom | None = None  # See `extended`.
        self._facts: dict[Hashable, Any] = {}
        self._failures: dict[Hashable, Undecided] = {}
        self._children: dict[Hashable, list[Region]] = {}

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._facts:
            if key in self._failures:
                raise self._failures[key].with_traceback(None)
            self._failures[key] = _CIRCULAR  # Until it is computed.
            try:
                self._facts[key] = compute()
            except Undecided as failure:
                self._failures[key] = failure
                raise
            finally:
                # With the budget spent, a later question may still have enough for it.
                if self._failures[key] is _CIRCULAR or is_spent():
                    del self._failures[key]
        fact: T = self._facts[key]
        return fact

    def recall(self, topic: Hashable) -> tuple[Any, ...]:
        facts: tuple[Any, ...] = self._facts.get(topic, ())
        return facts

    def learn(self, topic: Hashable, fact: object) -> None:
        self._facts[topic] = (*self.recall(topic), fact)

    def extended(self, parameter: Atom, lo: Term, hi: Term) -> Region:
        """The region with one more parameter, in which no threshold of the others is ever put.

        Whatever depends on it is then a piecewise function of it, on each part of this region.
        """
        wider = Region(self.bounds | {parameter: (lo, hi)}, self.fixed)
        wider._last, wider._facts = parameter, dict(self._facts)
        return wider

    def ancestors(self, parameter: Atom) -> set[Atom]:
        """The parameters that this one's interval depends on, or may come to."""
        if parameter is self._last:
            return set(self.bounds) - {parameter}
        parents = {p for end in self.bounds[parameter] for p in end.symbols}
        return parents.union(*map(self.ancestors, parents))

    @lazy
    def parameters(self) -> list[Atom]:
        """The free parameters, each after those that its interval depends on."""
        return sorted(self.bounds, key=lambda p: len(self.ancestors(p)))

    @lazy
    def point(self) -> dict[Atom, fmpq]:
        """One point of the region. It shows the sign of what is proved never to vanish."""
        point: dict[Atom, fmpq] = {}
        for parameter in self.parameters:
            point[parameter] = between(*self.bounds[parameter], point)
        return point

    def sign(self, constant: Term) -> int:
        """The sign that a term in the parameters has throughout the region."""
        if (value := constant.rational) is not None:
            return 1 if value > 0 else -1 if value < 0 else 0
        # A sign in one parameter is a chart over the others, so the two modules need each other.
        from symloss.prove.signs import decide_sign

        return self.remember(constant, lambda: decide_sign(constant, self))

    def compare(self, a: Term, b: Term) -> int:
        """The sign of a - b, either of which may be infinite."""
        if a is b:
            return 0
        if a.is_infinite or b.is_infinite:
            return 1 if a is OO or b is MINUS_OO else -1
        if a.rational is not None and b.rational is not None:
            return 1 if a.rational > b.rational else -1
        return self.sign(a - b)

    def order(self, a: Term, b: Term) -> int | None:
        """Like `compare`, but None rather than a split or a failure."""
        try:
            return self.compare(a, b)
        except Undecided:
            return None

    def sorted(self, points: Iterable[Term]) -> list[Term]:
        """The distinct points in order. Of equal ones, the shortest is kept."""
        ordered = sorted(sorted(set(points), key=_brevity), key=cmp_to_key(self.compare))
        return ordered[:1] + [b for a, b in pairwise(ordered) if self.compare(a, b)]

    def split(self, parameter: Atom, points: tuple[Term, ...]) -> list[Region]:
        if (parameter, points) not in self._children:
            lo, hi = self.bounds[parameter]
            children = [self._fixing(parameter, point) for point in points]
            for index, ends in enumerate(pairwise([lo, *points, hi])):
                child = Region(self.bounds | {parameter: ends}, self.fixed)
                child._last, child._facts = self._last, dict(self._facts)
                children.insert(2 * index, child)
            self._children[parameter, points] = children
        return self._children[parameter, points]

    def _fixing(self, parameter: Atom, value: Term) -> Region:
        def put(term: Term) -> Term:
            return substitute(term, {parameter: value})

        bounds = {
            p: (put(lo), put(hi)) for p, (lo, hi) in self.bounds.items() if p is not parameter
        }
        return Region(bounds, {p: put(v) for p, v in self.fixed.items()} | {parameter: value})


def _brevity(term: Term) -> tuple[int, int]:
    return term.size, term.key


def explore(region: Region, job: Callable[[Region], T]) -> list[tuple[Region, T | Undecided]]:
    """Run a job, on ever smaller parts of the region until it has one answer on each."""
    found: list[tuple[Region, T | Undecided]] = []
    pending = [(region, 0)]
    while pending:
        part, depth = pending.pop(0)
        try:
            try:
                found.append((part, job(part)))
            except Split as split:
                if (
                    depth >= _MOST_SPLITS + len(region.bounds)
                    or len(found + pending) >= _MOST_REGIONS
                ):
                    raise
                pending += [(c, depth + 1) for c in part.split(split.parameter, split.points)]
        except Undecided as failure:
            found.append((part, failure))
    return found


def first_found(searches: Iterable[Callable[[], T | None]]) -> T | None:
    """The first result that is not None. A search that is stuck matters only if there is none."""
    obstacles = []
    for search in searches:
        try:
            if (result := search()) is not None:
                return result
        except Undecided as obstacle:
            obstacles.append(obstacle)
    if obstacles:
        raise max(obstacles, key=lambda obstacle: isinstance(obstacle, Split))
    return None


def first_conclusive(searches: Iterable[Callable[[], T | None]]) -> T:
    """Like `first_found`, where finding nothing leaves the question open."""
    if (result := first_found(searches)) is None:
        raise Undecided("it meets none of the conditions that are known to settle it")
    return result


@dataclass(frozen=True)
class Span:
    """The open interval lo < x < hi, for every point of a region."""

    x: Atom
    lo: Term
    hi: Term
    region: Region = field(compare=False)
    depth: int = 0  # How many times Rolle's theorem was used on the way here.

    @lazy
    def point(self) -> dict[Atom, fmpq]:
        return self.region.point | {self.x: between(self.lo, self.hi, self.region.point)}

    def end(self, side: int) -> Term:
        return self.hi if side > 0 else self.lo

    def __contains__(self, point: Term) -> bool:
        if self.region.order(point, self.hi) in (0, 1):
            return False
        return self.region.compare(self.lo, point) < 0 and self.region.compare(point, self.hi) < 0

    def covers(self, other: Span) -> bool:
        order = self.region.order
        return order(self.lo, other.lo) in (-1, 0) and order(other.hi, self.hi) in (-1, 0)

    def part(self, lo: Term, hi: Term) -> Span:
        return replace(self, lo=lo, hi=hi)

    def cut(self, points: Iterable[Term]) -> Iterator[Span]:
        """The parts between points, which must be inside and in order."""
        return (self.part(lo, hi) for lo, hi in pairwise([self.lo, *points, self.hi]))

    def sign(self, term: Term) -> int:
        """The sign of a term that is proved not to vanish here."""
        if sign := visible_sign(term, self.point):
            return sign
        raise Undecided("a value is too close to zero to evaluate")
