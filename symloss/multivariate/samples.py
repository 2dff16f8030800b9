"""A loss at one size, and exact points of it. Samples refute; they never prove."""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping
from copy import copy
from fractions import Fraction
from functools import cache, lru_cache
from itertools import product, tee
from math import prod

from symloss.lazy import lazy
from symloss.multivariate.building import build, renamed, replaced
from symloss.multivariate.evaluation import Values, holds
from symloss.multivariate.indexed import REDUCTIONS, bound, entry, name_of, size_of
from symloss.multivariate.notation import text
from symloss.multivariate.problem import Problem
from symloss.prove.region import Region
from symloss.terms import ONE, Atom, Term, as_term, exp, log, symbol, total
from symloss.terms.budget import remembered
from symloss.terms.interval import Interval

Point = Mapping[Atom, Term]  # A value for each entry of each array.

MOST_ENTRIES = 300
_SPREAD = [Fraction(n, 2) for n in (0, 2, -2, 1, 4, -4, -1, 6, 3, -6, 10)]
_REACH = [Fraction(n, 4) for n in (4, 8, 2, 16, 1, 12, 6)]
_SHARES = [Fraction(n, 8) for n in (4, 2, 6, 1, 7, 3, 5)]
_DRAWS = 40
_UNIFORM = 4  # So many of the first points have one value throughout each array.


class Instance:
    """A problem with a number for each size and each label."""

    def __init__(
        self, problem: Problem, sizes: Mapping[str, int], labels: Mapping[str, int]
    ) -> None:
        self.problem, self.sizes, self.labels = problem, sizes, labels
        self.written_out = cache(self._written_out)
        self._drawn: dict[object, Iterator[Point]] = {}

    def lengths(self, name: str) -> list[int]:
        return [n if isinstance(n, int) else self.sizes[n] for n in self.problem.shapes[name]]

    @property
    def is_small(self) -> bool:
        return sum(prod(self.lengths(name)) for name in self.problem.shapes) <= MOST_ENTRIES

    @lazy
    def entries(self) -> dict[str, list[Atom]]:
        """Those of each array, row by row."""
        places = {name: product(*map(range, self.lengths(name))) for name in self.problem.shapes}
        return {n: [entry(n, *map(as_term, at)).atoms()[0] for at in places[n]] for n in places}

    @lazy
    def constraints(self) -> list[Term]:
        return [self.written_out(constraint) for constraint in self.problem.constraints]

    def _written_out(self, term: Term) -> Term:
        """The term with each reduction replaced by its operands."""
        numbers = {symbol(name): as_term(n) for name, n in {**self.sizes, **self.labels}.items()}

        def rule(atom: Atom) -> Term | None:
            if atom.head not in REDUCTIONS:
                return numbers.get(atom)
            places = map(as_term, range(self.sizes[size_of(bound(atom))]))
            rows = ([renamed(part, {bound(atom): k}) for part in atom.args[1:]] for k in places)
            parts = [self.written_out(body) for mask, body in rows if self.written_out(mask) is ONE]
            if atom.head == "sum":
                return total(parts)
            if not parts:
                raise ZeroDivisionError
            if atom.head == "logsumexp":
                return log(total(map(exp, parts)))
            return build(atom.head.removeprefix("a"), *parts)

        return replaced(term, rule)

    def at(self, term: Term, point: Point) -> Term:
        return replaced(self.written_out(term), point.get)

    def allows(self, point: Point, parameters: Values) -> bool:
        """Whether the point is in the domain, and its data are as assumed."""
        ranges = self.problem.ranges
        inside = all(is_within(value, ranges[name_of(x)]) for x, value in point.items())
        return inside and all(holds(rule, point, parameters) for rule in self.constraints)

    def describe(self, point: Point) -> str:
        """Such as "f = [0, 1], y = 0"."""

        def nested(values: list[Term], lengths: list[int]) -> str:
            if not lengths:
                return _shown(values[0])
            step = len(values) // lengths[0]
            rows = (nested(values[k : k + step], lengths[1:]) for k in range(0, len(values), step))
            return f"[{', '.join(rows)}]"

        arrays = {
            n: nested([point[x] for x in xs], self.lengths(n)) for n, xs in self.entries.items()
        }
        return ", ".join(f"{name} = {value}" for name, value in {**arrays, **self.labels}.items())

    def points(self, parameters: Values, interior: bool = False) -> Iterator[Point]:
        """Allowed points, the simplest first. They are the same on every run."""
        relevant = {
            p: v for p, v in parameters.items() if any(p in c.symbols for c in self.constraints)
        }
        if (key := (interior, *relevant.items())) not in self._drawn:
            self._drawn[key] = tee(self._points(relevant, interior), 1)[0]
        return copy(self._drawn[key])

    def _points(self, parameters: Values, interior: bool) -> Iterator[Point]:
        problem, chance, seen = self.problem, random.Random(0), set()
        pools = {
            name: _simple_values(span, with_ends=not (interior and name in problem.variables))
            for name, span in problem.ranges.items()
        }

        def drawn(name: str, turn: int, before: Point) -> dict[Atom, Term]:
            """With entries for one more array, which meet its constraints if that is soon done."""
            xs, pool, known = self.entries[name], pools[name], {name, *map(name_of, before)}
            own = [c for c in self.constraints if {name} <= _arrays_in(c, problem) <= known]
            for draw in range(_DRAWS):
                uniform = turn < _UNIFORM and draw < 2
                choices = pool[turn : turn + 1] if uniform else pool[: max(turn, 3) + draw // 4]
                values = [chance.choice(choices) for _ in xs]
                if draw % 2 and len(xs) > 1:  # For probabilities, which add up to 1.
                    values[-1] = 1 - total(values[:-1])
                found = {**before, **dict(zip(xs, values, strict=True))}
                in_range = is_within(values[-1], problem.ranges[name])
                if in_range and all(holds(rule, found, parameters) for rule in own):
                    break
            return found

        for turn in range(_DRAWS):
            point: Point = {}
            for name in problem.shapes:
                point = drawn(name, turn, point)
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


@lru_cache(16)
def instances(problem: Problem) -> list[Instance]:
    """The sizes to sample: 2 or the least that the formula allows, and one more."""
    found = []
    for extra in (0, 1) if problem.sizes else (0,):
        sizes = {name: max(2, least) + extra for name, least in problem.sizes.items()}
        lengths = {name: sizes.get(str(n)) or int(n) for name, n in problem.labels.items()}
        labels = {name: (k ^ extra) % n for k, (name, n) in enumerate(lengths.items())}
        if (instance := Instance(problem, sizes, labels)).is_small:
            found.append(instance)
    return found[1:] if found and _is_too_short(found[0]) else found


def _is_too_short(instance: Instance) -> bool:
    """Whether a mask leaves some reduction with nothing to reduce."""
    try:
        instance.written_out(instance.problem.term)
    except ZeroDivisionError:
        return True
    return False


def _arrays_in(term: Term, problem: Problem) -> set[str]:
    return {atom.name for atom in term.symbols} & problem.shapes.keys()


_shown = remembered(text)


@remembered
def is_within(value: Term, span: Interval) -> bool:
    above, below = Region().compare(value, span.lo), Region().compare(span.hi, value)
    return above >= (0 if span.lo_closed else 1) and below >= (0 if span.hi_closed else 1)


def _simple_values(span: Interval, with_ends: bool) -> list[Term]:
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
