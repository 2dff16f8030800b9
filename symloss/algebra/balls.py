"""Rigorous enclosures of terms and of their Taylor coefficients, by Arb."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from itertools import chain
from typing import cast

from flint import arb, arb_series, ctx, fmpq

from symloss.algebra.calculus import substitute
from symloss.functions import FUNCTIONS
from symloss.terms import (
    BOUND,
    MINUS_OO,
    OO,
    ZERO,
    Atom,
    Exponent,
    Term,
    as_fmpq,
    as_term,
    exp,
    has_root,
)
from symloss.terms.budget import LOCK, Undecided, remembered, spend

Point = Mapping[Atom, fmpq] | Mapping[Atom, arb]
PRECISIONS = (64, 256, 1024, 4096, 16384)
_MAX_ORDER = 64
_MOST_ROOT_BITS = 1024


@contextmanager
def precision(bits: int) -> Iterator[None]:
    with LOCK:
        before = ctx.prec, ctx.cap
        ctx.prec, ctx.cap = bits, _MAX_ORDER
        try:
            yield
        finally:
            ctx.prec, ctx.cap = before


def taylor(term: Term, x: Atom, at: arb, count: int, others: Point | None = None) -> list[arb]:
    """The first Taylor coefficients in x, at every point of a ball. NaN where not analytic."""
    values = {name: arb_series([value], prec=count) for name, value in (others or {}).items()}
    values[x] = arb_series([at, 1], prec=count)
    evaluator = SeriesEvaluator(values, count, others or {})
    try:
        series = evaluator.term(term)
    except (ValueError, ZeroDivisionError):
        return [arb.nan()] * count
    finally:
        spend(10 + evaluator.steps * (3 + count * (1 + (ctx.prec // 256) ** 2) // 4))
    return [series[k] for k in range(count)]


def enclose(term: Term, point: Point | None = None) -> arb:
    """The value at the working precision."""
    if term.rational is not None:
        return arb(term.rational)
    return taylor(term, _UNUSED, arb(0), 1, point)[0]


def with_growth_apart(term: Term, point: Point) -> Term:
    """For enclosing near a point, with each function of a large argument in its `Scaled` form."""
    forms = {}
    for atom in term.all_atoms():
        if (function := FUNCTIONS.get(atom.head)) and function.scaled:
            with precision(64):
                value = enclose(atom.arg, point)
            u = atom.arg if value > 0 else -atom.arg
            form = exp(function.scaled.exponent(u)) * Atom("scaled", u, name=atom.head).term
            if value > 2:
                forms[atom] = form
            elif value < -2 and function.reflection:
                forms[atom] = function.reflection.apply(form)
    return substitute(term, forms) if forms else term


def ball_sign(ball: arb) -> int:
    """1 or -1 if the whole ball has that sign, and otherwise 0, which proves nothing."""
    return 1 if ball > 0 else -1 if ball < 0 else 0


def visible_sign(term: Term, point: Point | None = None, most_bits: int = PRECISIONS[-1]) -> int:
    """The sign if enough precision shows it, and otherwise 0, which proves nothing."""
    for bits in PRECISIONS:
        if bits <= most_bits and not (bits > _MOST_ROOT_BITS and has_root(term)):
            with precision(bits):
                if sign := ball_sign(enclose(term, point)):
                    return sign
    return 0


def accurate(term: Term, point: Point | None = None, good_bits: int = 60) -> arb:
    """A non-zero value, with at least so many good bits."""
    for bits in PRECISIONS:
        with precision(bits + good_bits):
            ball = enclose(term, point)
        if ball.is_finite() and ball.rel_accuracy_bits() >= good_bits:
            return ball
    raise Undecided("a number cannot be evaluated accurately")


def exact(ball: arb) -> fmpq:
    """A ball's midpoint."""
    if ball.is_finite():
        mantissa, exponent = ball.mid().man_exp()
        if abs(exponent) < 1 << 17:
            return fmpq(mantissa) * fmpq(2) ** int(exponent)
    raise Undecided("a point is too far out to hold exactly")


def simplest_between(lo: fmpq | None, hi: fmpq | None) -> fmpq:
    """The rational of least denominator and size in an open interval. None is an infinite end."""
    if (lo is None or lo < 0) and (hi is None or hi > 0):
        return fmpq(0)
    if lo is None or lo < 0:
        return -simplest_between(None if hi is None else -hi, None if lo is None else -lo)
    wholes = []
    while hi is not None and lo.floor() + 1 >= hi:
        whole = lo.floor()
        wholes.append(whole)
        lo, hi = 1 / (hi - whole), None if lo == whole else 1 / (lo - whole)
    return reduce(lambda tail, whole: whole + 1 / tail, reversed(wholes), fmpq(lo.floor() + 1))


def inner_ends(lo: Term, hi: Term, point: Point | None = None) -> tuple[fmpq | None, fmpq | None]:
    """Rationals at or just inside the ends of an interval. None is an infinite end."""
    for bits in PRECISIONS:
        with precision(bits):
            a = None if lo is MINUS_OO else _beside(lo, 1, point)
            b = None if hi is OO else _beside(hi, -1, point)
        if a is None or b is None or a < b:
            return a, b
    raise Undecided("two points are too close to tell apart")


def _beside(end: Term, side: int, point: Point | None) -> fmpq:
    if end.rational is not None:
        return end.rational
    ball = enclose(end, point)
    ball = ball if ball.is_finite() else accurate(end, point)
    return exact(ball.upper() if side > 0 else ball.lower())


def between(lo: Term, hi: Term, point: Point | None = None) -> fmpq:
    """A simple rational well inside an interval."""
    a, b = inner_ends(lo, hi, point)
    margin = fmpq(1, 4) if a is None or b is None else (b - a) / 4
    return simplest_between(None if a is None else a + margin, None if b is None else b - margin)


def middle(a: fmpq, b: fmpq) -> fmpq:
    """Where to bisect: halfway, or halfway in magnitude if that is far from it."""
    if a < 0 < b:
        return fmpq(0)
    if b <= 0:
        return -middle(-b, -a)
    if a > 0 and b > 8 * a:
        return a * (1 << (b / a).floor().bit_length() // 2)
    return (a + b) / 2


class SeriesEvaluator:
    def __init__(self, values: dict[Atom, arb_series], count: int, point: Point) -> None:
        self.atoms, self.count, self.point, self.steps = values, count, point, 0
        self.terms: dict[Term, arb_series] = {}
        self.powers: dict[tuple[Atom, Exponent], arb_series] = {}

    def term(self, term: Term) -> arb_series:
        if (result := self.terms.get(term)) is None:
            result = arb_series([], prec=self.count)
            for m, c in term.terms:
                self.steps += 1 + len(m)
                part: arb_series | fmpq = c
                for power in m:
                    if (value := self.powers.get(power)) is None:
                        value = self.powers[power] = self.power(*power)
                    part = value * part
                result += part
            self.terms[term] = result
        return result

    def power(self, atom: Atom, exponent: Exponent) -> arb_series:
        if atom.head == "exp":
            return (self.term(atom.arg) * as_fmpq(exponent)).exp()
        if (base := self.atoms.get(atom)) is None:
            base = self.atoms[atom] = self.atom(atom)
        if exponent.denominator == 1:
            return _whole_power(base if exponent > 0 else 1 / base, abs(exponent.numerator))
        if not base[0] > 0:
            raise ValueError("a root of what may not be positive")
        return (base.log() * as_fmpq(exponent)).exp()

    def atom(self, atom: Atom) -> arb_series:
        if atom.head == "group":
            return self.term(atom.arg)
        if atom.head == "scaled" and (scaled := FUNCTIONS[atom.name].scaled):
            result = scaled.enclosure(self.term(atom.arg))
        elif (function := FUNCTIONS.get(atom.head)) is None:
            return arb_series([self.constant(atom)], prec=self.count)
        elif function.enclosure:
            result = function.enclosure(self.term(atom.arg))
        elif function.definition:
            return self.term(function.definition(atom.arg))
        else:
            raise Undecided(f"{atom.head} has no enclosure")
        if atom.head == "log" and atom.arg.constant_part == 1:
            result[0] = self.term(_less_one(atom.arg))[0].log1p()
        if not result[0].is_finite():
            raise ValueError("outside the domain")
        return result

    def constant(self, atom: Atom) -> arb:
        if atom.head == "pi":
            return arb.pi()
        if atom.head == "max":
            return reduce(arb.max, (self.term(arg)[0] for arg in atom.args))
        values = {name: as_term(cast(fmpq, self.point[name])) for name in atom.symbols}
        bits = max(64, 1 << (ctx.prec - 1).bit_length())
        f, lo, hi = (substitute(arg, values) for arg in atom.args)
        a, b = _root(f, lo, hi, bits)
        return arb(a).union(arb(b))


@remembered
def _less_one(term: Term) -> Term:
    return term - 1


def _whole_power(base: arb_series, exponent: int) -> arb_series:
    if exponent == 1:
        return base
    half = _whole_power(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


@remembered
def _root(f: Term, lo: Term, hi: Term, bits: int) -> tuple[fmpq, fmpq]:
    """Newton's method inside a bracket that only proved signs of f ever narrow."""

    def sign(x: fmpq) -> int:
        return visible_sign(f, {BOUND: x}, most_bits=max(1024, 4 * bits))

    a, b = _root(f, lo, hi, bits // 2) if bits > 64 else _bracket(f, lo, hi)
    x = middle(a, b)
    for step in range(200 + bits):
        with precision(2 * bits):
            value, slope = taylor(f, BOUND, arb(x), 2)
            guess = arb(x) - value.mid() / slope.mid()
            width = max(abs(x), fmpq(1, 2**bits)) / 2**bits
            if b - a <= 4 * width:
                return a, b
            guess = guess if abs(guess) > width**2 else arb(width**2)
            inside = guess > a and guess < b and step % 8 != 7
            settled = abs(guess - x) < width
        for probe in (x - width, x + width) if settled or not ball_sign(value) else (x,):
            if a < probe < b and (side := ball_sign(value) if probe == x else sign(probe)):
                a, b = (probe, b) if side < 0 else (a, probe)
        x = exact(guess) if inside and a < exact(guess) < b else middle(a, b)
    raise Undecided("a zero cannot be located accurately")


def _bracket(f: Term, lo: Term, hi: Term) -> tuple[fmpq, fmpq]:
    """Rationals around the root, at which f is negative and positive."""
    start = as_term(between(lo, hi))
    return _with_sign(f, lo, start, 1), _with_sign(f, hi, start, -1)


def _with_sign(f: Term, end: Term, start: Term, side: int) -> fmpq:
    the_end = [] if end.rational is None else [end.rational]
    for x in chain(the_end, approach(end, side, start)):
        if visible_sign(f, {BOUND: x}, most_bits=4096) == -side:
            return x
    raise Undecided("a zero lies too near the end of its interval")


def approach(
    end: Term, side: int, start: Term = ZERO, point: Point | None = None
) -> Iterator[fmpq]:
    """Rationals from `start` ever nearer to an end, on its `side` (1 is the right)."""
    for k in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512, 1024, 2048):
        with precision(64 + 2 * k):
            origin = _beside(start, -side, point)
            if end.is_infinite:
                x = fmpq(origin.floor() - side * 2**k)
            else:
                edge = _beside(end, side, point)
                gap = (origin - edge) / 2**k
                if gap * side <= 0:
                    continue
                x = simplest_between(*sorted((edge + gap / 2, edge + gap * fmpq(9, 8))))
        yield x


_UNUSED = Atom("symbol", name="_unused")
