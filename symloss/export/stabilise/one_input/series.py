"""Truncated series, for where a term cancels so badly that no exact rewrite will do.

Whatever is small at a probe is expanded, and whatever is too small to matter there is dropped.
What cannot be expanded (a logarithm, an exponential, a parameter) stays as a kernel, so one
routine serves a point, a tail and a singular end.
"""

from collections.abc import Iterable, Iterator
from functools import cache, reduce
from itertools import count, islice

from flint import arb, fmpq

from symloss.algebra.balls import exact, precision, simplest_between, taylor
from symloss.algebra.budget import Undecided, spend
from symloss.algebra.terms import (
    HALF,
    ONE,
    PI,
    Atom,
    Exponent,
    Term,
    as_fmpq,
    collect,
    exp,
    log,
    product,
    symbol,
    total,
)
from symloss.export.stabilise.one_input.dominance import Probe
from symloss.functions import FUNCTIONS, call

Series = dict[Term, arb]  # Monomials in the kernels, and their coefficients.

_MAX_ORDER = 60
_MAX_TERMS = 40
_U = symbol("_u")


class _Vanishes(Exception):
    """Everything that was kept of a series has cancelled."""


def expand(term: Term, probe: Probe, x: Atom, origin: Term, step: Term) -> Term:
    """A short sum that agrees with the term at the probe to a float's precision, with
    x = origin + step."""
    with precision(probe.bits):
        truth = probe.value(term)
        term = total(s for s in term.summands() if not abs(probe.value(s) / truth) < 2**-64)
        for depth in (66, 96, 160, 320, probe.bits - 64):
            expansion = _Expansion(probe, depth)
            try:
                series = expansion.with_variable(term, x, origin + step)
            except _Vanishes:
                continue
            if abs(expansion.value(series) - truth) < abs(truth) / 2**55:
                kept = {m: c for m, c in series.items() if abs(c * probe.value(m) / truth) > 2**-56}
                if len(kept) <= _MAX_TERMS:
                    return total(m * _rational(c) for m, c in kept.items())
                break
    raise Undecided("no short series is accurate here")


def _rational(ball: arb) -> fmpq:
    """A simple rational near the ball, so that equal coefficients become the same number."""
    middle = exact(ball)
    return simplest_between(middle - abs(middle) / 2**80, middle + abs(middle) / 2**80)


class _Expansion:
    def __init__(self, probe: Probe, depth: int) -> None:
        self.probe, self.negligible = probe, arb(2) ** -depth
        self.known: dict[Atom, Series] = {}
        self.power = cache(self._power)
        self.size = cache(lambda m: abs(probe.value(m).mid()))

    def with_variable(self, term: Term, x: Atom, value: Term) -> Series:
        self.known[x] = self.kernels(value)
        return self.term(term)

    def value(self, series: Series) -> arb:
        return sum((c * self.probe.value(m) for m, c in series.items()), arb(0))

    def weight(self, series: Series) -> arb:
        return sum((abs(c.mid()) * self.size(m) for m, c in series.items()), arb(0))

    def kernels(self, term: Term) -> Series:
        """A term as it stands, with nothing in it expanded."""
        return {m: self.probe.value(c) for m, c in collect(term, *term.symbols).items()}

    def sum(self, summands: Iterable[tuple[Term, arb]]) -> Series:
        series: Series = {}
        for m, c in summands:
            series[m] = series[m] + c if m in series else c
        sizes = {m: abs(c.mid()) * self.size(m) for m, c in series.items() if not c.contains(0)}
        least = max(sizes.values(), default=arb(0)) * self.negligible
        return {m: series[m] for m, size in sizes.items() if size > least}

    def times(self, left: Series, right: Series) -> Series:
        spend(4 * len(left) * len(right))
        return self.sum((m * n, c * d) for m, c in left.items() for n, d in right.items())

    def term(self, term: Term) -> Series:
        products = (
            reduce(self.times, (self.power(*power) for power in m), {ONE: arb(c)})
            for m, c in term.terms
        )
        return self.sum(item for series in products for item in series.items())

    def composed(self, coefficients: Iterable[arb], u: Series) -> Series:
        """A power series in something small."""
        summands: list[tuple[Term, arb]] = []
        power, least = {ONE: arb(1)}, arb(0)
        for coefficient in islice(coefficients, _MAX_ORDER):
            if not coefficient.contains(0):
                size = abs(coefficient.mid()) * self.weight(power)
                if size <= least:
                    return self.sum(summands)
                least = max(least, (size * self.negligible).mid())
                summands += [(m, coefficient * c) for m, c in power.items()]
                floor = least / abs(coefficient)
                power = {m: c for m, c in power.items() if abs(c) * self.size(m) > floor}
            power = self.times(power, u)
        raise Undecided("a series converges too slowly")

    def one_plus(self, series: Series) -> tuple[Term, arb, Series]:
        """m, c and u such that the series is c m (1 + u)."""
        if not series:
            raise _Vanishes
        m = max(series, key=lambda m: (abs(series[m].mid()) * self.size(m)).mid())
        return m, series[m], {n / m: c / series[m] for n, c in series.items() if n is not m}

    def raised(self, series: Series, exponent: Exponent) -> Series | None:
        if exponent.denominator == 1 and 0 < exponent <= 12:
            return reduce(self.times, [series] * exponent.numerator)
        m, c, u = self.one_plus(series)
        if not self.weight(u) < 0.4:
            return None
        if exponent.denominator == 1:
            scale, head = c**exponent.numerator, m**exponent
        else:
            scale = abs(c) ** arb(as_fmpq(exponent))
            head = product(v ** (e * exponent) for v, e in self.probe.positive_parts(m))
        tail = self.composed(_binomials(as_fmpq(exponent), scale), u)
        return self.times(self.kernels(head), tail)

    def _power(self, atom: Atom, exponent: Exponent) -> Series:
        found = None
        if atom.head == "exp" and atom.symbols:
            found = self.exponential(self.term(atom.arg * exponent))
        elif atom.symbols and (base := self.atom(atom)) is not None:
            found = self.raised(base, exponent)
        return self.kernels(atom.term**exponent) if found is None else found

    def exponential(self, argument: Series) -> Series:
        scale = argument.pop(ONE, arb(0)).exp()
        small = {m: c for m, c in argument.items() if self.weight({m: c}) <= 1}
        kernel = exp(total(m * _rational(c) for m, c in argument.items() if m not in small))
        coefficients = (scale / arb.fac_ui(k) for k in count())
        return self.times(self.kernels(kernel), self.composed(coefficients, small))

    def logarithm(self, argument: Series) -> Series | None:
        m, c, u = self.one_plus(argument)
        if not self.weight(u) < 0.4:
            return None
        head = self.kernels(total(log(v) * e for v, e in self.probe.positive_parts(m)))
        tail = self.composed((arb(fmpq(-((-1) ** k), k) if k else 0) for k in count()), u)
        return self.sum([(ONE, abs(c).log()), *head.items(), *tail.items()])

    def atom(self, atom: Atom) -> Series | None:
        """An atom's series, or None if it is a kernel."""
        if atom.head != "group" and atom.head not in FUNCTIONS:
            return self.known.get(atom)
        argument = self.term(atom.arg)
        if atom.head in ("group", "log"):
            return argument if atom.head == "group" else self.logarithm(argument)
        if atom.head == "erfc" and self.value(argument) > 7:
            return self.far_erfc(atom.arg)
        centre = argument.pop(ONE, arb(0))
        if not self.weight(argument) < (0.4 if atom.head[0] == "a" else 1):
            return None
        coefficients = taylor(call(atom.head, _U.term), _U, centre, _MAX_ORDER)
        if coefficients[1].is_finite():
            return self.composed(coefficients, argument)
        definition = FUNCTIONS[atom.head].definition
        return self.term(definition(atom.arg)) if definition else None

    def far_erfc(self, u: Term) -> Series:
        terms = (c * arb.fac_ui(k) for k, c in enumerate(_binomials(fmpq(-1, 2), arb(1))))
        return self.times(
            self.term(exp(-(u**2)) / u / PI**HALF), self.composed(terms, self.term(u**-2))
        )


def _binomials(exponent: fmpq, coefficient: arb) -> Iterator[arb]:
    for k in count():
        yield coefficient
        coefficient = coefficient * (exponent - k) / (k + 1)
