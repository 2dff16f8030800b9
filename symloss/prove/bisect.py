"""Zeros of a term without parameters, isolated by ball arithmetic."""

from flint import arb, fmpq

from symloss.algebra.balls import (
    ball_sign,
    enclose,
    exact,
    middle,
    precision,
    simplest_between,
    taylor,
    visible_sign,
    with_growth_apart,
)
from symloss.algebra.calculus import substitute
from symloss.algebra.decaying_form import dominant_exponential, in_decaying_form
from symloss.prove.limits import last_zero
from symloss.prove.region import Span
from symloss.prove.solve import implicit
from symloss.terms import Atom, Term, as_term, distribute
from symloss.terms.budget import Undecided

_ORDER = 10
_MOST_BOXES = 700
_FINEST = 2**44  # A box this much narrower than its position holds a multiple zero.
_NEAREST = fmpq(1, 2**16384)  # A box at 0 shrinks by squaring, which doubles its digits.


class _ExactZero(Exception):
    def __init__(self, at: fmpq) -> None:
        self.at = as_term(at)


def bisect(f: Term, span: Span) -> list[Term]:
    """At least all the zeros, on a span of positive numbers."""
    try:
        a, b = _clear_end(f, span, -1), _clear_end(f, span, 1)
        return _isolate(f, span, a, b) if a < b else []
    except _ExactZero as zero:
        return [zero.at, *(point for part in span.cut([zero.at]) for point in bisect(f, part))]


def _clear_end(f: Term, span: Span, side: int) -> fmpq:
    """A rational with no zero at it, nor between it and one end."""
    if not (end := span.end(side)).is_infinite:
        with precision(128):
            ball = enclose(end)
            if ball_sign(taylor(f, span.x, ball, 1)[0]):
                inner = ball.lower() if side > 0 else ball.upper()
                return exact(inner) if end.rational is None else end.rational
    return last_zero(f, span, side)


def _isolate(f: Term, span: Span, a: fmpq, b: fmpq) -> list[Term]:
    zeros: list[Term] = []
    boxes = [(a, b, _normalised(f, span.x, middle(a, b)))]
    for _ in range(_MOST_BOXES):
        if not boxes:
            return zeros
        a, b, scaled = boxes.pop()
        if b > 2 and 4 * b > 5 * a:
            scaled = _normalised(f, span.x, middle(a, b))
        signed, direction = _examine(scaled, span.x, a, b)
        if direction and not signed:
            if _sign_at(f, span, a) != _sign_at(f, span, b):
                zeros.append(_zero_between(f, span, a, b, direction))
        elif not signed:
            if (b - a) * 256 < b:
                _sign_at(f, span, simplest_between(a, b))
            if (b - a) * _FINEST < b or b < _NEAREST:
                break
            cut = middle(a, b) if a or b > fmpq(1, 16) else b * b
            boxes += [(cut, b, scaled), (a, cut, scaled)]
    raise Undecided("the zeros of an expression could not be isolated")


def _normalised(f: Term, x: Atom, at: fmpq) -> Term:
    """Divided by its largest exponential, f changes slowly enough for wide boxes."""
    oriented = in_decaying_form(with_growth_apart(f, {x: at}), {x: at})
    return distribute(oriented, dominant_exponential(oriented, {x: at}) ** -1)


def _examine(f: Term, x: Atom, a: fmpq, b: fmpq) -> tuple[int, int]:
    """The signs of f and of its slope on [a, b], each 0 unless proved."""
    for bits in (64, 256, 1024):
        with precision(bits):
            box = arb(a).union(arb(b))
            wide = taylor(f, x, box, _ORDER + 1)
            if ball_sign(wide[0]) or ball_sign(wide[1]) or not wide[-1].is_finite():
                return ball_sign(wide[0]), ball_sign(wide[1])
            centre = box.mid()
            series = [*taylor(f, x, centre, _ORDER), wide[-1]]
            step, value, slope = box - centre, arb(0), arb(0)
            for k in range(_ORDER, -1, -1):
                value = value * step + series[k]
                slope = slope * step + k * series[k] if k else slope
            if max(term.rel_accuracy_bits() for term in series[:2]) > 12:
                break
    return ball_sign(value), ball_sign(slope)


def _sign_at(f: Term, span: Span, at: fmpq) -> int:
    sign = visible_sign(f, {span.x: at}, most_bits=256)
    if not (sign := sign or span.region.sign(substitute(f, {span.x: as_term(at)}))):
        raise _ExactZero(at)
    return sign


def _zero_between(f: Term, span: Span, a: fmpq, b: fmpq, direction: int) -> Term:
    return recognised(implicit(f, span.x, as_term(a), as_term(b), direction), span)


def recognised(zero: Term, span: Span) -> Term:
    """A root, as a simple rational if it is one."""
    if not zero.symbols:
        with precision(64):
            ball = enclose(zero)
        slack = abs(exact(ball)) / 2**40 + exact(ball.rad())
        guess = simplest_between(exact(ball) - slack, exact(ball) + slack)
        if guess.height_bits() < 12 and span.region.order(as_term(guess), zero) == 0:
            return as_term(guess)
    return zero
