"""Truncated expansions as s tends to infinity, with proved remainders.

A `Series` is a sum of coefficient * exp(scale), give or take at most bound * exp(scale) for each of
its errors. A bound is a function of where the tail starts, and is only ever called for terms
without parameters. A coefficient may hold sines and cosines of a phase: a symbol that stands for
an angle which grows.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cmp_to_key, reduce
from math import factorial
from typing import NamedTuple

from flint import arb, fmpq

from symloss.algebra.balls import enclose, taylor
from symloss.algebra.calculus import derivative, substitute
from symloss.functions import FUNCTIONS, Function
from symloss.prove.inspection import sign_by_inspection
from symloss.prove.region import Region
from symloss.prove.scales import LOG_S, S, as_powers, fastest, growth, known_growth
from symloss.terms import (
    ONE,
    OO,
    ZERO,
    Atom,
    Exponent,
    Term,
    distribute,
    exp,
    log,
    monomial,
    symbol,
    total,
)
from symloss.terms.budget import Undecided, spend

Bound = Callable[[fmpq], arb]
_T = symbol("_t")
_PHASE = "_phase"


class Series(NamedTuple):
    terms: dict[Term, Term]
    errors: dict[Term, Bound]


class Shallow(Undecided):
    def __init__(self) -> None:
        super().__init__("too many terms of an expansion cancel")


class Oscillating(Undecided):
    def __init__(self) -> None:
        super().__init__("an expression keeps oscillating")


def phases(coefficient: Term) -> list[Atom]:
    return [s for s in coefficient.symbols if s.name.startswith(_PHASE)]


def value_range(coefficient: Term) -> arb:
    """A ball around every value of a coefficient."""
    return enclose(coefficient, dict.fromkeys(phases(coefficient), arb(0, "inf")))


class Expander:
    """Expands terms in s, keeping `count` terms at each step."""

    def __init__(self, region: Region, count: int) -> None:
        self.region, self.count = region, count
        self._known: dict[object, Series] = {}
        self._angles: dict[Term, int] = {}

    def expand(self, term: Term) -> Series:
        if term not in self._known:
            summands = []
            for m, c in term.terms:
                constant = monomial({a: e for a, e in m if S not in a.symbols}, c)
                factors = (self._power(a, e) for a, e in m if S in a.symbols)
                summands.append(reduce(self._product, factors, _exactly(constant)))
            self._known[term] = self._sum(summands)
        return self._known[term]

    def split_lead(self, series: Series) -> tuple[Term, Term, Series]:
        """The top scale, its coefficient, and the rest. The coefficient is zero only for zero."""
        terms = dict(series.terms)
        while terms:
            top = fastest([*terms, *series.errors], self.region)
            if any(scale in series.errors for scale in top):
                raise Shallow
            coefficient = total(terms.pop(scale) for scale in top)
            if phases(coefficient) or self.region.sign(coefficient):
                return top[0], coefficient, Series(terms, series.errors)
        if series.errors:
            raise Shallow
        return ZERO, ZERO, Series({}, {})

    def steady_sign(self, coefficient: Term) -> int:
        """The sign of a coefficient that stays clear of zero."""
        if not phases(coefficient):
            return self.region.sign(coefficient)
        if sign := sign_by_inspection(coefficient, self.region.bounds):
            return sign
        if coefficient.symbols <= set(phases(coefficient)) and abs(value_range(coefficient)) > 0:
            return 1 if value_range(coefficient) > 0 else -1
        raise Oscillating

    def size(self, series: Series, scale: Term) -> Bound:
        """A bound on the series divided by a scale, which none of its own may outgrow."""

        def bound(start: fmpq) -> arb:
            parts = [(own, abs(value_range(c))) for own, c in series.terms.items()]
            parts += [(own, error(start)) for own, error in series.errors.items()]
            return sum((b * self._peak(own - scale, start) for own, b in parts), arb(0)).upper()

        return _cached(bound)

    def keeps_sign(self, term: Term, start: fmpq) -> bool:
        """Whether a term is proved not to vanish from `start` on."""
        scale, coefficient, rest = self.split_lead(self.expand(term))
        self.steady_sign(coefficient)
        defined = enclose(scale, {S: start}).is_finite()
        return defined and self.size(rest, scale)(start) < abs(value_range(coefficient))

    def _peak(self, scale: Term, start: fmpq) -> arb:
        """The greatest value from `start` on of exp(scale), which does not grow."""
        if growth(scale, ZERO, self.region) == 0:
            return arb(1)
        if (scale / LOG_S).rational is not None or self.keeps_sign(derivative(scale, S), start):
            return enclose(scale, {S: start}).upper().exp()
        return arb.nan()

    def _sum(self, parts: Iterable[Series]) -> Series:
        parts = list(parts)
        if len(parts) == 1:
            return parts[0]
        terms = (term for part in parts for term in part.terms.items())
        return self._gathered(terms, [error for part in parts for error in part.errors.items()])

    def _product(self, a: Series, b: Series) -> Series:
        spend(40 * (1 + len(a.terms)) * (1 + len(b.terms)))
        terms = [(m + n, distribute(c, d)) for m, c in a.terms.items() for n, d in b.terms.items()]
        errors = [
            (m + n, _times(error, other))
            for left, right in (
                (a.errors, _magnitudes(b)),
                (b.errors, _magnitudes(a._replace(errors={}))),
            )
            for m, error in left.items()
            for n, other in right
        ]
        return self._gathered(terms, errors, keep=self.count + 1)

    def _gathered(
        self, terms: Iterable[tuple[Term, Term]], errors: list[tuple[Term, Bound]], keep: int = 99
    ) -> Series:
        """Add up like terms, and let the errors absorb whatever they outgrow."""
        region = self.region
        like: dict[Term, list[Term]] = {}
        for scale, coefficient in terms:
            like.setdefault(scale, []).append(coefficient)
        kept = {scale: c for scale, parts in like.items() if (c := total(parts)) is not ZERO}
        if len(kept) > keep:
            order = sorted(kept, key=cmp_to_key(self._faster_first))
            errors += [(scale, _magnitude(kept.pop(scale))) for scale in order[keep:]]
        tops: list[Term] = []
        for scale, _ in errors:
            if not any(known_growth(scale, top, region) in (0, -1) for top in tops):
                tops = [top for top in tops if known_growth(scale, top, region) != 1] + [scale]
        absorbed: dict[Term, list[Series]] = {top: [] for top in tops}
        small = [Series({}, {scale: bound}) for scale, bound in errors]
        if tops:
            small += [Series({scale: c}, {}) for scale, c in kept.items()]
        for part in small:
            (scale,) = part.terms or part.errors
            top = next((t for t in tops if known_growth(scale, t, region) in (0, -1)), None)
            if top is not None:
                absorbed[top].append(part)
                if part.terms:
                    del kept[scale]
            elif part.errors:
                absorbed[scale] = [*absorbed.get(scale, []), part]
        return Series(kept, {top: self._total_size(parts, top) for top, parts in absorbed.items()})

    def _faster_first(self, a: Term, b: Term) -> int:
        return known_growth(b, a, self.region) or 0

    def _total_size(self, parts: list[Series], scale: Term) -> Bound:
        return _cached(lambda start: sum((self.size(p, scale)(start) for p in parts), arb(0)))

    def _power(self, atom: Atom, exponent: Exponent) -> Series:
        if (atom, exponent) not in self._known:
            if atom is S:
                series = Series({LOG_S * exponent: ONE}, {})
            elif atom.head == "exp":
                series = self._exp(self.expand(atom.arg * exponent))
            elif exponent == 1:
                series = self._function(atom)
            else:
                series = self._raised(self._power(atom, 1), exponent)
            self._known[atom, exponent] = series
        return self._known[atom, exponent]

    def _raised(self, base: Series, exponent: Exponent) -> Series:
        if exponent.denominator == 1 and exponent > 0:
            if exponent == 1:
                return base
            half = self._raised(base, exponent // 2)
            square = self._product(half, half)
            return self._product(square, base) if exponent % 2 else square
        scale, coefficient, small = self._normalised(base)
        front = Series({scale * exponent: coefficient**exponent}, {})
        return self._product(front, self._taylor(_T.term**exponent, ONE, small))

    def _normalised(self, series: Series) -> tuple[Term, Term, Series]:
        """The series as exp(scale) * coefficient * (1 + small)."""
        scale, coefficient, rest = self.split_lead(series)
        if not self.steady_sign(coefficient):
            raise Undecided("an expression is zero where it must not be")
        return scale, coefficient, self._product(rest, Series({-scale: coefficient**-1}, {}))

    def _parts(self, series: Series) -> tuple[dict[Term, Term], Term, Series]:
        """The growing terms, the constant, and what vanishes."""
        if any(growth(scale, ZERO, self.region) >= 0 for scale in series.errors):
            raise Shallow
        sides: dict[int, dict[Term, Term]] = {1: {}, 0: {}, -1: {}}
        for scale, coefficient in series.terms.items():
            sides[growth(scale, ZERO, self.region)][scale] = coefficient
        if any(map(phases, sides[1].values())):
            raise Oscillating
        growing = {scale: c for scale, c in sides[1].items() if self.region.sign(c)}
        return growing, total(sides[0].values()), Series(sides[-1], series.errors)

    def _exp(self, series: Series) -> Series:
        growing, constant, small = self._parts(series)
        front = Series(
            {total(distribute(c, exp(m)) for m, c in growing.items()): exp(constant)}, {}
        )
        return self._product(front, self._taylor(exp(_T.term), ZERO, small))

    def _function(self, atom: Atom) -> Series:
        head, u = atom.head, atom.arg
        series = self.expand(u)
        if head == "group":
            return series
        if head == "log":
            scale, coefficient, small = self._normalised(series)
            near_one = self._taylor(log(_T.term), ONE, small)
            return self._sum([Series(as_powers(scale), {}), _exactly(log(coefficient)), near_one])
        if (function := FUNCTIONS.get(head)) is None:
            raise Undecided("a point with no closed form moves with the variable")
        if head not in ("sin", "cos") and (direction := self._diverges(series)):
            return self._at_end(function, u, direction * OO)
        growing, constant, small = self._parts(series)
        if growing:
            # Rational multiples of one angle share a phase, in which they are then periodic.
            angle = total(distribute(c, exp(scale)) for scale, c in growing.items())
            frequency = next(angle.summands()).coefficient
            index = self._angles.setdefault(angle / frequency, len(self._angles))
            constant += symbol(f"{_PHASE}{index}").term * frequency
        for end in function.domain:
            if not end.is_infinite and not self.steady_sign(constant - end):
                return self._at_end(function, u, end)
        return self._taylor(function(_T.term), constant, small)

    def _diverges(self, series: Series) -> int:
        """1 or -1 if the series tends to that infinity, and 0 if it stays bounded."""
        if all(growth(scale, ZERO, self.region) <= 0 for scale in [*series.terms, *series.errors]):
            return 0
        scale, coefficient, _ = self.split_lead(series)
        return self.steady_sign(coefficient) if growth(scale, ZERO, self.region) > 0 else 0

    def _at_end(self, function: Function, u: Term, end: Term) -> Series:
        """The function of u, as u tends to an end of its domain."""
        if asymptotic := function.asymptotics.get(end):
            approximation, remainder = asymptotic(u, self.count)
        elif function.reflection and (asymptotic := function.asymptotics.get(-end)):
            mirrored, remainder = asymptotic(-u, self.count)
            approximation = function.reflection.apply(mirrored)
        elif function.definition:
            return self.expand(function.definition(u))
        else:
            raise Undecided(f"{function.name} has no expansion at that end of its domain")
        errors = self._as_errors(self.expand(remainder))
        return self._sum([self.expand(approximation), Series({}, errors)])

    def _as_errors(self, series: Series) -> dict[Term, Bound]:
        return self._gathered([], _magnitudes(series)).errors

    def _taylor(self, f: Term, centre: Term, small: Series) -> Series:
        """f(centre + small), where f is a term in `_T` that is analytic at the centre."""
        if not small.terms and not small.errors:
            return _exactly(substitute(f, {_T: centre}))
        parts, power, slope = [], _exactly(ONE), f
        for k in range(self.count):
            coefficient = substitute(slope, {_T: centre}) / factorial(k)
            parts.append(self._product(power, _exactly(coefficient)))
            power, slope = self._product(power, small), derivative(slope, _T)
        radius = self.size(small, ZERO)

        def next_coefficient(start: fmpq) -> arb:
            around = value_range(centre) + arb(0, 1) * radius(start)
            return abs(taylor(f, _T, around, self.count + 1)[-1]).upper()

        bound = _cached(next_coefficient)
        errors = {m: _times(error, bound) for m, error in self._as_errors(power).items()}
        return self._sum([*parts, Series({}, errors)])


def _exactly(constant: Term) -> Series:
    return Series({} if constant is ZERO else {ZERO: constant}, {})


def _magnitude(coefficient: Term) -> Bound:
    return lambda _: abs(value_range(coefficient))


def _magnitudes(series: Series) -> list[tuple[Term, Bound]]:
    return [*((scale, _magnitude(c)) for scale, c in series.terms.items()), *series.errors.items()]


def _times(a: Bound, b: Bound) -> Bound:
    return lambda start: a(start) * b(start)


def _cached(bound: Bound) -> Bound:
    """A cheaper `functools.cache`, for the many bounds that are never called."""
    last: list[object] = [None, None]

    def recall(start: fmpq) -> arb:
        if last[0] is not start:
            last[:] = start, bound(start)
        assert isinstance(last[1], arb)
        return last[1]

    return recall
