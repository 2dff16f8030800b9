"""Cheap bounds on a term, from the ranges of its inputs. They show signs, where they can."""

import math
from collections.abc import Mapping

from symloss.export.functions import PRIMITIVES
from symloss.export.functions.primitive import REALS, Interval, Region
from symloss.export.stabilise.balls import to_float
from symloss.terms import ZERO, Atom, Exponent, Term


def _product(a: Interval, b: Interval) -> Interval:
    corners = [x * y if x and y else 0.0 for x in a for y in b]
    return min(corners), max(corners)


def _raised(x: float, exponent: Exponent) -> float:
    try:
        return float(x ** float(exponent))
    except (OverflowError, ZeroDivisionError):
        return math.inf


def _power(base: Interval, exponent: Exponent) -> Interval:
    lo, hi = base
    if exponent % 2 == 1 and lo < 0:
        if hi <= 0:
            least, most = _power((-hi, -lo), exponent)
            return -most, -least
        return (-_raised(-lo, exponent), _raised(hi, exponent)) if exponent > 0 else REALS
    sizes = (max(lo, -hi, 0.0), max(-lo, hi)) if exponent % 2 == 0 else (max(lo, 0.0), max(hi, 0.0))
    least, most = sorted(_raised(size, exponent) for size in sizes)
    return least, most


class Signs:
    """`ranges` are closed. The `positives` are the terms that the open ends keep above 0."""

    def __init__(self, ranges: Mapping[Atom, Interval], positives: frozenset[Term]) -> None:
        self._ranges, self._positives = ranges, positives
        self._known: dict[Term, Interval] = {}

    def bounds(self, term: Term) -> Interval:
        if term not in self._known:
            self._known[term] = self._bounds(term)
        return self._known[term]

    def sign(self, term: Term) -> int:
        """1 if the term is never negative, -1 if it is never positive, and else 0."""
        lo, hi = self.bounds(term)
        return 1 if lo >= 0 else -1 if hi <= 0 else 0

    def is_positive(self, term: Term) -> bool:
        if term in self._positives or self.bounds(term)[0] > 0:
            return True
        if self.sign(term) <= 0:
            return False
        if len(term.terms) > 1:
            parts = list(term.summands())
            return all(self.sign(p) > 0 for p in parts) and any(map(self.is_positive, parts))
        return bool(term.terms) and all(self._is_never_zero(atom) for atom, _ in term.powers)

    def holds(self, region: Region) -> bool:
        """Whether every input is in the region, or on its edge."""
        lo, hi = self.bounds(region.key)
        return region.lowest <= lo and hi <= region.highest

    def _is_never_zero(self, atom: Atom) -> bool:
        primitive = PRIMITIVES.get(atom.head)
        if primitive and not primitive.keeps_sign:
            return 0 in primitive.bounds and primitive.at_zero is not ZERO
        inner = atom.arg if atom.args else atom.term
        is_plain = primitive or atom.head in ("group", "held", "abs")
        tests = self.is_positive if is_plain else self._positives.__contains__
        return not atom.symbols or tests(inner) or tests(-inner)

    def _bounds(self, term: Term) -> Interval:
        if not term.symbols:
            value = to_float(term)
            return REALS if math.isnan(value) else (value, value)
        lo = hi = 0.0
        for powers, coefficient in term.terms:
            part = self.bounds(Term({(): coefficient}))
            for atom, exponent in powers:
                part = _product(part, _power(self._of_atom(atom), exponent))
            lo, hi = lo + part[0], hi + part[1]
        return -math.inf if math.isnan(lo) else lo, math.inf if math.isnan(hi) else hi

    def _of_atom(self, atom: Atom) -> Interval:
        if atom.head == "symbol":
            return self._ranges.get(atom, REALS)
        if not atom.symbols:
            return self.bounds(atom.term)
        lo, hi = self.bounds(atom.arg)
        match atom.head:
            case "group" | "held" | "stop_gradient":
                return lo, hi
            case "abs":
                return max(lo, -hi, 0.0), max(-lo, hi)
            case "sign" | "side":
                return -1.0, 1.0
            case "choice":
                return self._of_choice(*atom.args)
            case "exp":
                return 0.0 if lo < 0 else 1.0, 1.0 if hi <= 0 else math.inf
            case "log":
                return 0.0 if lo >= 1 else -math.inf, 0.0 if hi <= 1 else math.inf
        if not (primitive := PRIMITIVES.get(atom.head)):
            return REALS
        least, most = primitive.bounds
        if primitive.keeps_sign:
            return 0.0 if lo >= 0 else least, 0.0 if hi <= 0 else most
        return least, most

    def _of_choice(self, u: Term, then: Term, otherwise: Term) -> Interval:
        lows, highs = zip(self.bounds(then), self.bounds(otherwise), strict=True)
        lowest = max(lows) if then - otherwise is u else min(lows)  # That of a maximum.
        return lowest, min(highs) if otherwise - then is u else max(highs)
