"""A line through a sample, on which a loss is a function of one number."""

from __future__ import annotations

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import count, pairwise

from symloss.algebra.factoring import linear_in
from symloss.lazy import lazy
from symloss.multivariate.building import replaced
from symloss.multivariate.indexed import compare, entry, name_of
from symloss.multivariate.samples import Instance, Point, is_within
from symloss.prove.region import Region
from symloss.terms import ONE, ZERO, Atom, Term, as_term, symbol, total
from symloss.terms.budget import remembered
from symloss.terms.interval import Interval

__all__ = ["Line", "Point", "T", "line_through", "lines_of"]

T = symbol("~t")  # No name in a formula can be this.

_GRID = [as_term(Fraction(k, 4)) for k in (-16, -4, -1, 0, 1, 4, 16)]
_FAR = (2**12, 2**36)


@dataclass(frozen=True, eq=False)
class Line:
    """The points origin + t*direction, for the t in `span`, which are those that are allowed."""

    instance: Instance
    origin: Point
    direction: Point
    span: Interval

    def at(self, t: Term) -> Point:
        return {**self.origin, **{x: self.origin[x] + t * d for x, d in self.direction.items()}}

    def along(self, term: Term) -> Term:
        """The term as a function of `T`."""
        return self.instance.at(term, self.at(T.term))

    def along_every_size(self, term: Term) -> Term:
        """The same where the last entry along each axis is repeated, so that sizes stay open."""
        point, instance = self.at(T.term), self.instance

        def value(name: str, wanted: tuple[Term, ...], chosen: tuple[Term, ...] = ()) -> Term:
            if (k := len(chosen)) == len(wanted):
                return point[entry(name, *chosen).atoms()[0]]
            places = [as_term(n) for n in range(instance.lengths(name)[k])]
            *first, last = (value(name, wanted, (*chosen, place)) for place in places)
            pairs = zip(places, first, strict=False)
            return last + total(compare("==", wanted[k], at) * (v - last) for at, v in pairs)

        def rule(atom: Atom) -> Term | None:
            return value(name_of(atom), atom.args[1:]) if atom.head == "entry" else point.get(atom)

        labels = {symbol(name): as_term(k) for name, k in instance.labels.items()}
        return replaced(replaced(term, labels.get), rule)

    @lazy
    def grid(self) -> list[Term]:
        """Some values of t near 0, in order, with the ends if they are allowed."""
        lo, hi, lo_closed, hi_closed = self.span
        inside = [t for t in _GRID if is_within(t, Interval(lo, hi))]
        return [*([lo] if lo_closed else []), *inside, *([hi] if hi_closed else [])]

    @property
    def is_uniform(self) -> bool:
        """Whether each array has one value throughout, at every t."""
        courses = {(name_of(x), start, self.direction.get(x)) for x, start in self.origin.items()}
        return len(courses) == len(self.instance.entries)

    def from_start(self) -> Line:
        """The same line with t = 0 at its lower end, which suits the prover on a sinusoid."""
        lo, hi = self.span.lo, self.span.hi
        if lo.is_infinite or hi.is_infinite:
            return self
        return replace(self, origin=self.at(lo), span=self.span._replace(lo=ZERO, hi=hi - lo))

    def towards(self, side: int) -> list[Term]:
        """Two values of t, ever nearer to an end."""
        edge = self.span.hi if side > 0 else self.span.lo
        return [as_term(side * k) if edge.is_infinite else edge - Fraction(side, k) for k in _FAR]

    @property
    def letter(self) -> str:
        """The name of t in a sentence, which is not that of any array."""
        return next(n for k in count() if (n := f"t{k or ''}") not in self.instance.entries)

    def __str__(self) -> str:
        return self.instance.describe(self.at(symbol(self.letter).term))


def lines_of(
    instance: Instance, origin: Point, names: tuple[str, ...], seed: int
) -> Iterator[Line]:
    """Along some axes, along whole arrays, and then at random."""
    arrays = [instance.entries[name] for name in names]
    every = [x for array in arrays for x in array]
    found = [{array[k]: 1} for k in (0, -1) for array in arrays]
    found += [dict.fromkeys(xs, 1) for xs in (*arrays, every)]
    found += [{xs[0]: 1, xs[-1]: -1} for xs in (*arrays, every) if len(xs) > 1]
    found += [{a[0]: 1, b[0]: -1} for a, b in pairwise(arrays)]
    chance = random.Random(seed)
    for steps in ((-1, 1), (-2, -1, 0, 1, 2)):
        found.append({x: k for x in every if (k := chance.choice(steps))})
    for direction in dict.fromkeys(tuple(each.items()) for each in found if each):
        if line := _known_line(instance, tuple(origin.items()), direction):
            yield line


@remembered
def _known_line(
    instance: Instance, origin: tuple[tuple[Atom, Term], ...], steps: tuple[tuple[Atom, int], ...]
) -> Line | None:
    return line_through(instance, dict(origin), {x: as_term(k) for x, k in steps})


def line_through(instance: Instance, origin: Point, direction: Point) -> Line | None:
    """None if the t that are allowed are not plainly an interval."""
    moved = {x: origin[x] + T.term * d for x, d in direction.items()}
    floors: list[tuple[Term, bool]] = []  # Each is above 0, or may also be 0.
    for x, value in moved.items():
        lo, hi, lo_closed, hi_closed = instance.problem.ranges[name_of(x)]
        ends = (1, lo, lo_closed), (-1, hi, hi_closed)
        floors += [
            (side * (value - end), closed) for side, end, closed in ends if not end.is_infinite
        ]
    for constraint in instance.constraints:
        if moved.keys().isdisjoint(constraint.all_atoms()):
            continue
        if (rule := replaced(constraint, {**origin, **moved}.get)) is not ONE:
            if not rule.atom or rule.atom.head[0] not in "<>":
                return None
            gap = rule.atom.args[0] - rule.atom.args[1]
            floors.append((gap if rule.atom.head[0] == ">" else -gap, "=" in rule.atom.head))
    span = _solved(tuple(floor for floor in floors if floor[0].symbols))
    return span and Line(instance, origin, direction, span)


@remembered
def _solved(floors: tuple[tuple[Term, bool], ...]) -> Interval | None:
    span, region = Interval(), Region()
    for gap, closed in floors:
        if gap.symbols != {T} or not (line := linear_in(gap, T)):
            return None
        slope, end = region.compare(line[0], ZERO), -line[1] / line[0]
        least = 1 if closed else 0  # An open end also replaces an equal one.
        if slope > 0 and region.compare(end, span.lo) >= least:
            span = span._replace(lo=end, lo_closed=closed)
        elif slope < 0 and region.compare(span.hi, end) >= least:
            span = span._replace(hi=end, hi_closed=closed)
    return span if region.compare(span.lo, span.hi) < 0 else None
