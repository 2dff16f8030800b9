"""How a smooth term behaves at one end of a span: the lower (`side` -1) or the upper (1)."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import product
from typing import NamedTuple, TypeVar

from flint import fmpq

from symloss.algebra.balls import accurate, approach, exact, precision
from symloss.algebra.calculus import derivative, guards, in_kernels, substitute
from symloss.algebra.decaying_form import in_decaying_form
from symloss.algebra.factoring import factor
from symloss.algebra.identity import canonical, expand_angles
from symloss.prove.periods import period
from symloss.prove.region import Region, Span
from symloss.prove.scales import S, fastest, growth
from symloss.prove.series import Expander, Oscillating, Shallow, phases
from symloss.terms import OO, ZERO, Atom, Term, as_term, total

T = TypeVar("T")
_COUNTS = (2, 4, 7, 12)


def is_regular(f: Term, x: Atom, at: Term, region: Region) -> bool:
    """Whether every part of f is analytic at a point, so that the point can be put in."""
    return all(region.sign(substitute(guard, {x: at})) for guard in guards(f, x))


class Ending(NamedTuple):
    escapes: set[int]  # 1 if f is unbounded above there, and -1 if it is unbounded below.
    limit: Term | None  # None if there is none.
    settled: bool = True  # If not, f is bounded, and may or may not have a limit.


def limit(f: Term, span: Span, side: int) -> Term | None:
    """The limit, which may be infinite, or None if there is none."""
    if value := _plain_value(f, span, side):
        return value
    if not (ending := _ending(f, span, side)).settled:
        raise Oscillating
    return ending.limit


def escapes(f: Term, span: Span, side: int) -> set[int]:
    return set() if _plain_value(f, span, side) else _ending(f, span, side).escapes


def side_sign(f: Term, span: Span, side: int) -> int:
    """The sign of f near enough to the end."""
    if span.x not in f.symbols:
        return span.region.sign(f)
    value = _plain_value(f, span, side)
    return span.region.sign(value or ZERO) or _at_end(_eventual_sign, f, span, side)


def expansion(f: Term, span: Span, side: int, count: int) -> list[tuple[Term, Term]]:
    """The first scales and coefficients, in s = |x| or s = 1/|x - end|. Fewer only if f ends."""

    def first_terms(expander: Expander, term: Term) -> list[tuple[Term, Term]]:
        found, rest = [], expander.expand(term)
        for _ in range(count):
            scale, coefficient, rest = expander.split_lead(rest)
            if phases(coefficient):
                raise Oscillating
            if coefficient is not ZERO:
                found.append((scale, coefficient))
        return found

    return _at_end(first_terms, f, span, side)


def last_zero(f: Term, span: Span, side: int) -> fmpq:
    """A point with no zero of f at it or between it and the end. f has no parameters."""
    end = span.end(side)

    def search(expander: Expander, term: Term) -> fmpq:
        for at in approach(end, -side, as_term(span.point[span.x])):
            with precision(128):
                gap = as_term(abs(at)) if end.is_infinite else 1 / (side * (end - at))
                start = gap.rational if gap.rational is not None else _below(gap)
                on_tail = start > 1 and (at * side > 0 or not end.is_infinite)
                if on_tail and expander.keeps_sign(term, start):
                    return at
        raise Shallow

    return _at_end(search, f, span, side)


def _ending(f: Term, span: Span, side: int) -> Ending:
    if span.end(side).is_infinite and (length := period(f, span)):
        slope, region = derivative(f, span.x), span.region
        slopes = (substitute(slope, {span.x: length * fmpq(k, 12)}) for k in (3, 0, 2, 1, 5))
        if any(region.order(value, ZERO) for value in slopes):
            return Ending(set(), None)
    return _at_end(_behaviour, f, span, side)


def _plain_value(f: Term, span: Span, side: int) -> Term | None:
    end = span.end(side)
    if span.x not in f.symbols:
        return f
    regular = not end.is_infinite and is_regular(f, span.x, end, span.region)
    return substitute(f, {span.x: end}) if regular else None


def _below(value: Term) -> fmpq:
    return exact(accurate(value).lower())


def _at_end(question: Callable[[Expander, Term], T], f: Term, span: Span, side: int) -> T:
    """Ask of ever longer expansions, and of ever tidier forms of f, until enough terms survive."""
    region, end = span.region, span.end(side)

    def answer() -> T:
        moved = side * S.term if end.is_infinite else end - side / S.term
        term = in_decaying_form(
            substitute(in_kernels(f), {span.x: moved}), region.point | {S: fmpq(2**64)}
        )
        for count in _COUNTS[:-1]:
            with suppress(Shallow, Oscillating):
                return question(_expander(region, count), term)
            term = factor(term).term
            if count == _COUNTS[1]:
                term = canonical(term, lambda u: side_sign(u, Span(S, ZERO, OO, region), 1))
        return question(_expander(region, _COUNTS[-1]), term)

    return region.remember((question, f, span.x, end, side), answer)


def _expander(region: Region, count: int) -> Expander:
    return region.remember((Expander, count, region), lambda: Expander(region, count))


def _eventual_sign(expander: Expander, term: Term) -> int:
    return expander.steady_sign(expander.split_lead(expander.expand(term))[1])


def _behaviour(expander: Expander, term: Term) -> Ending:
    region, series = expander.region, expander.expand(term)
    while True:
        top = fastest({ZERO: None} | series.terms | series.errors, region)
        if any(scale in series.errors for scale in top):
            raise Shallow
        coefficient = total(series.terms.get(scale, ZERO) for scale in top)
        if growth(top[0], ZERO, region) == 0:
            if not phases(coefficient):
                return Ending(set(), coefficient)
            slope = expand_angles(derivative(coefficient, phases(coefficient)[0]))
            if not factor(slope).coefficient:
                raise Oscillating  # It is constant in disguise, which a tidier form will show.
            return Ending(set(), None, settled=any(_signs_taken(coefficient, 1, region)))
        if phases(coefficient) and {-1, 1} <= set(_signs_taken(coefficient, 0, region)):
            return Ending({-1, 1}, None)
        if sign := expander.steady_sign(coefficient):
            return Ending({sign}, sign * OO)
        series = series._replace(terms={m: c for m, c in series.terms.items() if m not in top})


def _signs_taken(coefficient: Term, order: int, region: Region) -> Iterator[int | None]:
    """Signs that sinusoids in one phase, or their slope, take again and again."""
    phase, *others = phases(coefficient)
    if others:
        return
    sinusoid = derivative(coefficient, phase) if order else coefficient
    angles = (a.arg for a in coefficient.all_atoms() if a.head in ("sin", "cos"))
    rates = {rate for angle in angles if (rate := derivative(angle, phase).rational)}
    for rate, k in product(sorted(rates), range(14)):
        yield region.order(substitute(sinusoid, {phase: as_term(fmpq(k * k, 7) / rate)}), ZERO)
