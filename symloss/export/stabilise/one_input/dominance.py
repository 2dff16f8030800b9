"""Exact rewrites that suit the neighbourhood of one point.

Each sum is written as its largest summand there times 1 + u, and each function in the form that
decays there. Then nothing overflows on the way to a moderate result, and the large parts cancel
symbolically.
"""

from collections.abc import Mapping
from functools import cache

from flint import arb, fmpq

from symloss.algebra.balls import ball_sign, enclose, precision
from symloss.algebra.budget import Undecided
from symloss.algebra.calculus import rebuild, rewrite
from symloss.algebra.factoring import fraction
from symloss.algebra.terms import (
    PI,
    Atom,
    Exponent,
    Term,
    as_term,
    distribute,
    exp,
    log,
    monomial,
    product,
    total,
)
from symloss.functions import FUNCTIONS, call


def _is_linear(term: Term) -> bool:
    """Such a sum overflows no sooner than its symbols do."""
    return all(e == 1 and a.head == "symbol" for m, _ in term.terms for a, e in m if a.symbols)


def multiplied_out(term: Term) -> Term:
    """A polynomial without its brackets, so that exp((x - 1)^2) and exp((1 - x)^2) are one."""
    numerator, denominator = fraction(term)
    return term if denominator.symbols else distribute(numerator, denominator**-1)


class Probe:
    """A point, at which the sizes of terms are compared.

    If `sparing`, it leaves sums of moderate size alone, which keeps a deeply nested term small.
    """

    def __init__(self, point: Mapping[Atom, fmpq], sparing: bool = False) -> None:
        self.point, self._sparing = point, sparing
        # Enough to see a few powers of x, or of exp(-x), beside 1.
        octaves = max(abs(v.p.bit_length() - v.q.bit_length()) for v in point.values())
        self.bits = 320 + 3 * octaves + min(2000, 3 * int(max(map(abs, point.values())).floor()))
        self.value = cache(self._value)
        self._rule = cache(self._rewritten)

    def _value(self, term: Term) -> arb:
        with precision(self.bits):
            return enclose(term, self.point)

    def sign(self, term: Term) -> int:
        if sign := ball_sign(self.value(term)):
            return sign
        raise Undecided("a sign does not show")

    def positive_parts(self, term: Term) -> list[tuple[Term, Exponent]]:
        """The size of a monomial, as powers of terms that are positive here."""
        ((m, c),) = term.terms
        signs = [1 if a.is_positive(e) else self.sign(a.term) for a, e in m]
        return [
            (as_term(abs(c)), 1),
            *((s * a.term, e) for s, (a, e) in zip(signs, m, strict=True)),
        ]

    def dominated(self, term: Term) -> Term:
        """The term with every sum inside it divided through by its largest summand."""
        return rewrite(term, self._rule)

    def _split(self, term: Term) -> tuple[Term, Term]:
        """The largest summand that has the sum's sign, and the sum divided by it."""
        summands, sign = list(term.summands()), ball_sign(self.value(term))
        if not summands:
            raise Undecided("a sum vanishes")
        same = [part for part in summands if ball_sign(self.value(part)) == sign] or summands
        largest = max(same, key=lambda part: abs(self.value(part).mid()))
        return largest, total(part / largest for part in summands)

    def _rewritten(self, atom: Atom, exponent: Exponent) -> Term | None:
        if not atom.symbols or not (atom.head == "group" or atom.head in FUNCTIONS):
            return None
        if atom.head == "exp":
            return exp(self.dominated(multiplied_out(atom.arg)) * exponent)
        argument = self.dominated(atom.arg)
        if self._sparing and 1e-6 < abs(self.value(argument)) < 1e6:
            return rebuild(atom, argument) ** exponent
        if atom.head == "log":
            return self._logarithm(argument) ** exponent
        if atom.head != "group":
            return self._decaying(atom, argument) ** exponent
        if exponent.denominator == 1 and _is_linear(argument):
            return argument**exponent
        largest, rest = self._split(argument)
        if exponent.denominator == 1:
            return largest**exponent * rest**exponent
        return product(u ** (e * exponent) for u, e in [*self.positive_parts(largest), (rest, 1)])

    def _logarithm(self, argument: Term) -> Term:
        largest, rest = self._split(argument)
        powers, parts = dict(largest.terms[0][0]), [log(rest)]
        for atom in [a for a in powers if a.head == "erfc" and self.value(a.arg) > 1]:
            level = Atom("log", atom.term * exp(distribute(atom.arg, atom.arg))).term
            parts.append((level - distribute(atom.arg, atom.arg)) * powers.pop(atom))
        others = self.positive_parts(monomial(powers, largest.terms[0][1]))
        return total([*parts, *(log(u) * e for u, e in others)])

    def _decaying(self, atom: Atom, argument: Term) -> Term:
        """A function of a large argument, as its limit and what is left."""
        if not abs(self.value(argument)) > 1:
            return rebuild(atom, argument)
        sign = self.sign(argument)
        if atom.head == "atan":
            return sign * PI / 2 - call("atan", self.dominated(1 / argument))
        if atom.head == "erf":
            return sign * (1 - call("erfc", sign * argument))
        if atom.head == "erfc" and sign < 0:
            return 2 - call("erfc", -argument)
        if definition := FUNCTIONS[atom.head].definition:
            parity = FUNCTIONS[atom.head].parity if sign < 0 else 1
            return parity * self.dominated(definition(sign * argument))
        return rebuild(atom, argument)
