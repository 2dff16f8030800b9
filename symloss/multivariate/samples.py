"""A loss at one size, at exact points and along lines. Samples refute; they never prove."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import islice, product
from math import prod

from symloss.algebra.budget import Undecided, spend
from symloss.algebra.calculus import derivative
from symloss.algebra.terms import ONE, ZERO, Atom, Term, as_term, exp, log, symbol, total
from symloss.model import Shape
from symloss.multivariate.evaluation import Values, holds
from symloss.multivariate.indexed import (
    REDUCTIONS,
    bound,
    build,
    compare,
    entry,
    name_of,
    renamed,
    replaced,
    size_of,
)
from symloss.multivariate.notation import text
from symloss.multivariate.problem import Problem, Range
from symloss.prove.region import Region

T = symbol("~t")  # No name in a formula can be this.
Point = Mapping[Atom, Term]  # A value for each entry of each array.

_SPREAD = [Fraction(n, 2) for n in (0, 2, -2, 1, 4, -4, -1, 6, 3, -6, 10)]
_REACH = [Fraction(n, 4) for n in (4, 8, 2, 16, 1, 12, 6)]
_SHARES = [Fraction(n, 8) for n in (4, 2, 6, 1, 7, 3, 5)]
_MOST_ENTRIES = 400
_DRAWS = 40


@dataclass(frozen=True, eq=False)
class Instance:
    """A problem with a number for each size and each label."""

    problem: Problem
    sizes: Mapping[str, int]
    labels: Mapping[str, int]

    def lengths(self, shape: Shape) -> list[int]:
        return [size if isinstance(size, int) else self.sizes[size] for size in shape]

    @cached_property
    def entries(self) -> dict[str, list[Atom]]:
        """Those of each array, row by row."""
        return {
            name: [
                entry(name, *map(as_term, position)).atoms()[0]
                for position in product(*map(range, self.lengths(shape)))
            ]
            for name, shape in self.problem.shapes.items()
        }

    @lru_cache(64)  # noqa: B019
    def written_out(self, term: Term) -> Term:
        """The term with each reduction replaced by its operands."""
        numbers = {symbol(name): as_term(n) for name, n in {**self.sizes, **self.labels}.items()}

        def rule(atom: Atom) -> Term | None:
            if atom.head not in REDUCTIONS:
                return numbers.get(atom)
            positions = map(as_term, range(self.sizes[size_of(bound(atom))]))
            rows = ([renamed(part, {bound(atom): k}) for part in atom.args[1:]] for k in positions)
            parts = [replaced(body, rule) for mask, body in rows if replaced(mask, rule) is ONE]
            if atom.head == "sum":
                return total(parts)
            if not parts:
                raise ZeroDivisionError
            return (
                log(total(map(exp, parts)))
                if atom.head == "logsumexp"
                else build(atom.head[1:], *parts)
            )

        return replaced(term, rule)

    def at(self, term: Term, point: Point) -> Term:
        spend(10 * (written := self.written_out(term)).size)
        return replaced(written, point.get)

    def allows(self, point: Point, parameters: Values) -> bool:
        """Whether the point is in the domain, and its data are as assumed."""
        inside = all(
            is_within(value, self.problem.ranges[name_of(x)]) for x, value in point.items()
        )
        return inside and all(holds(c, point, parameters) for c in self.constraints)

    @cached_property
    def constraints(self) -> list[Term]:
        return [self.written_out(constraint) for constraint in self.problem.constraints]

    def describe(self, point: Mapping[Atom, Term], names: list[str] | None = None) -> str:
        """Such as "f = [0, 1], y = 0"."""

        def nested(values: list[Term], lengths: list[int]) -> str:
            if not lengths:
                return text(values[0])
            step = len(values) // lengths[0]
            rows = (nested(values[k : k + step], lengths[1:]) for k in range(0, len(values), step))
            return f"[{', '.join(rows)}]"

        shapes = self.problem.shapes
        parts = [
            f"{n} = {nested([point.get(x, ZERO) for x in self.entries[n]], self.lengths(shapes[n]))}"
            for n in names or shapes
        ]
        labels = [] if names else [f"{name} = {k}" for name, k in self.labels.items()]
        return ", ".join(parts + labels)

    def points(self, parameters: Values, interior: bool = False) -> Iterator[Point]:
        """Allowed points, the simplest first. They are the same on every run."""
        ranges, shapes = self.problem.ranges, self.problem.shapes
        moving = self.problem.variables if interior else ()
        palettes = {name: _palette(ranges[name], name not in moving) for name in shapes}
        chance, seen = random.Random(0), set()

        def drawn(name: str, choose: Callable[[list[Term]], Term]) -> dict[Atom, Term]:
            """Entries that meet the constraints on this array alone, if that is soon done."""
            own = [
                c for c in self.constraints if {s.name for s in c.symbols} & set(shapes) == {name}
            ]
            for draw in range(_DRAWS):
                values = [choose(palettes[name]) for _ in self.entries[name]]
                if draw % 2:
                    values[-1] = 1 - total(values[:-1])
                found = dict(zip(self.entries[name], values, strict=True))
                if all(holds(c, found, parameters) for c in own):
                    break
                choose = lambda palette, k=3 + draw // 4: chance.choice(palette[:k])  # noqa: E731
            return found

        for turn in range(_DRAWS):
            point: dict[Atom, Term] = {}
            for name in shapes:
                if turn < 4:
                    point |= drawn(name, lambda palette: palette[turn % len(palette)])  # noqa: B023
                else:
                    point |= drawn(name, lambda palette: chance.choice(palette[: turn - 1]))  # noqa: B023
            for candidate in (self._alike(point), point) if turn % 4 == 0 else (point,):
                key = tuple(candidate.values())
                if key not in seen and self.allows(candidate, parameters):
                    seen.add(key)
                    yield candidate

    def _alike(self, point: Point) -> Point:
        """The point with all arrays of one shape made equal, as for a perfect prediction."""
        first = {shape: name for name, shape in reversed(self.problem.shapes.items())}
        return {
            x: point[twin]
            for name, shape in self.problem.shapes.items()
            for x, twin in zip(self.entries[name], self.entries[first[shape]], strict=True)
        }

    def directions(self, names: tuple[str, ...], seed: int) -> Iterator[Point]:
        """Along some axes, along whole arrays, and then at random."""
        arrays = [self.entries[name] for name in names]
        every = [x for array in arrays for x in array]
        found: list[Point] = [{array[k]: ONE} for k in (0, -1) for array in arrays]
        found += [dict.fromkeys(xs, ONE) for xs in (*arrays, every)]
        found += [{xs[0]: ONE, xs[-1]: -ONE} for xs in (*arrays, every) if len(xs) > 1]
        chance = random.Random(seed)
        for steps in ((-1, 1), (-2, -1, 0, 1, 2)):
            found.append({x: as_term(k) for x in every if (k := chance.choice(steps))})
        yield from {tuple(d.items()): d for d in found if d}.values()

    def lines(
        self, names: tuple[str, ...], parameters: Values, most: int, interior: bool = False
    ) -> Iterator[Line]:
        for seed, point in enumerate(islice(self.points(parameters, interior), most)):
            yield from (Line(self, point, direction) for direction in self.directions(names, seed))


@lru_cache(16)
def instances(problem: Problem) -> list[Instance]:
    """The sizes to sample: 2 or the least that the formula allows, and one more."""
    found = []
    for extra in (0, 1) if problem.sizes else (0,):
        sizes = {name: max(2, least) + extra for name, least in problem.sizes.items()}
        lengths = {name: sizes.get(str(n)) or int(n) for name, n in problem.labels.items()}
        labels = {name: k % n for k, (name, n) in enumerate(lengths.items())}
        instance = Instance(problem, sizes, labels)
        if sum(prod(instance.lengths(s)) for s in problem.shapes.values()) > _MOST_ENTRIES:
            break
        try:
            instance.written_out(problem.term)
        except (ZeroDivisionError, Undecided):  # An axis is too short for its masks.
            continue
        found.append(instance)
    return found


@dataclass(frozen=True, eq=False)
class Line:
    """The points origin + t*direction."""

    instance: Instance
    origin: Point
    direction: Point

    def at(self, t: Term) -> Point:
        return {**self.origin, **{x: self.origin[x] + t * d for x, d in self.direction.items()}}

    def along(self, term: Term) -> Term:
        """The term as a function of t."""
        return self.instance.at(term, self.at(T.term))

    def along_every_size(self, term: Term) -> Term:
        """The same where the last entry along each axis is repeated, so that sizes stay open."""
        point, instance = self.at(T.term), self.instance

        def value(name: str, given: tuple[Term, ...], chosen: tuple[Term, ...] = ()) -> Term:
            if len(chosen) == len(given):
                return point[entry(name, *chosen).atoms()[0]]
            length, i = (
                instance.lengths(instance.problem.shapes[name])[len(chosen)],
                given[len(chosen)],
            )
            *first, last = (value(name, given, (*chosen, as_term(k))) for k in range(length))
            return last + total(
                compare("==", i, as_term(k)) * (v - last) for k, v in enumerate(first)
            )

        def rule(atom: Atom) -> Term | None:
            if atom.head == "entry":
                return value(name_of(atom), atom.args[1:])
            return point.get(atom)

        labels = {symbol(name): as_term(k) for name, k in instance.labels.items()}
        return replaced(replaced(term, labels.get), rule)

    @cached_property
    def span(self) -> Range | None:
        """The t for which the point is allowed. None if that is not plainly an interval."""
        floors: list[tuple[Term, bool]] = []  # Each is at least 0, or above it.
        for x, value in self.at(T.term).items():
            lo, hi, *closed = self.instance.problem.ranges[name_of(x)]
            ends = zip((1, -1), (lo, hi), closed, strict=True)
            floors += [(side * (value - end), c) for side, end, c in ends if not end.is_infinite]
        for constraint in self.instance.constraints:
            rule = replaced(constraint, self.at(T.term).get)
            if rule is not ONE:
                if not rule.atom or rule.atom.head[0] not in "<>":
                    return None
                gap = rule.atom.args[0] - rule.atom.args[1]
                floors.append((gap if rule.atom.head[0] == ">" else -gap, "=" in rule.atom.head))
        return _solved([floor for floor in floors if floor[0].symbols])

    def __str__(self) -> str:
        return self.instance.describe(self.at(symbol("t").term))


def _solved(floors: list[tuple[Term, bool]]) -> Range | None:
    span, region = Range(), Region()
    for gap, closed in floors:
        if gap.symbols != {T} or any(atom is not T and atom.symbols for atom in gap.atoms()):
            return None
        if (slope := derivative(gap, T)).symbols:
            return None
        end = T.term - gap / slope if slope.rational else -(gap - slope * T.term) / slope
        if region.sign(slope) > 0 and region.compare(end, span.lo) >= closed:
            span = span._replace(lo=end, lo_closed=closed)
        elif region.sign(slope) < 0 and region.compare(span.hi, end) >= closed:
            span = span._replace(hi=end, hi_closed=closed)
    return span if region.compare(span.lo, span.hi) < 0 else None


@lru_cache(1024)
def is_within(value: Term, span: Range) -> bool:
    above, below = Region().compare(value, span.lo), Region().compare(span.hi, value)
    return above + span.lo_closed > 0 and below + span.hi_closed > 0


def _palette(span: Range, with_ends: bool) -> list[Term]:
    """Simple values in a range, which binary floats hold exactly if its ends are such."""
    lo, hi, lo_closed, hi_closed = span
    if lo.is_infinite and hi.is_infinite:
        return list(map(as_term, _SPREAD))
    if lo.is_infinite or hi.is_infinite:
        first, *rest = (hi - k if lo.is_infinite else lo + k for k in _REACH)
    else:
        first, *rest = (lo + (hi - lo) * k for k in _SHARES)
    ends = [end for end, closed in ((lo, lo_closed), (hi, hi_closed)) if closed and with_ends]
    return [first, *ends, *rest]
