"""Short forms of the terms that a construction leaves."""

from __future__ import annotations

from collections.abc import Iterable

from symloss.algebra.calculus import rewrite
from symloss.algebra.display import text, tidy, to_node
from symloss.algebra.factoring import factor, fraction, remainder
from symloss.algebra.identity import Sign, canonical
from symloss.terms import Atom, Exponent, Term, distribute, exp
from symloss.terms.budget import optional


def shortest(terms: Iterable[Term]) -> Term:
    """A divisor counts extra, since it may vanish at an end of the domain."""

    def length(term: Term) -> int:
        divisors = [node for node in to_node(tidy(term)).walk() if node.op == "div"]
        return len(text(term)) + 10 * sum(bool(node.args[1].symbols()) for node in divisors)

    return min(terms, key=length)


def simplified(term: Term, sign: Sign) -> Term:
    """The shortest of some equal terms. `sign` is that of a factor which cannot vanish."""
    forms = [term]
    with optional():
        forms.append(canonical(_with_proper_exponents(term), sign))
        numerator, denominator = fraction(forms[-1])
        forms.append(distribute(numerator, 1 / denominator))
    return term if term.is_infinite else shortest(forms)


def _with_proper_exponents(term: Term) -> Term:
    """With x^(q/(q - 1)) as x*x^(1/(q - 1)), so that the powers of x have a common factor."""

    def divided(atom: Atom, exponent: Exponent) -> Term | None:
        if atom.head == "group":
            return _with_proper_exponents(atom.arg) ** exponent
        if atom.head != "exp":
            return None
        numerator, denominator = fraction(atom.arg)
        rest = remainder(numerator, fraction(denominator)[0])
        whole = factor((numerator - rest) / denominator).term
        return exp((whole + distribute(rest, 1 / denominator)) * exponent)

    return rewrite(term, divided)
