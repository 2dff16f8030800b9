"""Sums of exponentials with their greatest exponent taken out, so that none overflows."""

from __future__ import annotations

from symloss.algebra.terms import (
    ONE,
    ZERO,
    Atom,
    Term,
    as_exponent,
    exp,
    monomial,
    total,
)
from symloss.multivariate.building import replaced
from symloss.multivariate.indexed import bound, free, is_mask, split
from symloss.multivariate.notation import softmaxes
from symloss.multivariate.rules.steps import of_the_others


def with_exact_complements(term: Term) -> Term:
    """In (1 - p)^q for a softmax p and a q that is an input, 1 - p is the others' share."""

    def rule(atom: Atom) -> Term | None:
        for normaliser, (logit, at) in softmaxes(atom.arg) if atom.head == "pow" else ():
            if atom.arg is 1 - exp(logit - normaliser.term):
                return exp(atom.args[1] * (of_the_others(normaliser, at) - normaliser.term))
        return None

    return replaced(term, rule)


def exponent_and_rest(summand: Term) -> tuple[Term, Term]:
    """u and r with r*exp(u) the summand. The peak of each sum of exponentials goes into u."""
    rest, exponentials = split(summand, lambda atom: atom.head == "exp" and bool(atom.symbols))
    exponent = total(atom.arg * e for atom, e in exponentials.terms[0][0])
    for atom, power in rest.terms[0][0] if len(rest.terms) == 1 else ():
        if atom.head in ("group", "sum") and not atom.name and (scaled := _scaled(atom)):
            exponent, rest = (
                exponent + power * scaled[0],
                rest * monomial({atom: -power, scaled[1]: power}),
            )
    for normaliser, (logit, _) in softmaxes(exponent):
        unit = logit - normaliser.term
        divides = dict(exponent.terms).get(((normaliser, 1),), 0) < 0
        if divides and free(unit) - free(exponent - unit) and free(exponent - unit):
            exponent, rest = exponent - unit, rest * Atom("tame", exp(unit)).term
    for m, c in exponent.terms:
        if (
            len(m) == 1
            and m[0][0].head == "logsumexp"
            and m[0][1] == 1
            and (scaled := _scaled(m[0][0]))
        ):
            exponent += c * (scaled[0] - m[0][0].term)
            rest *= monomial({scaled[1]: as_exponent(c)})
    return exponent, rest


def with_peaks_apart(term: Term) -> Term:
    """Each logarithm of a sum of exponentials as the peak, plus the logarithm of a tame sum."""
    parts = []
    for part in term.summands():
        weight, rest = split(part, lambda atom: atom.head in ("logsumexp", "log"))
        scaled = _scaled(rest.atom) if rest.atom else None
        parts.append(weight * (scaled[0] + Atom("log", scaled[1].term).term) if scaled else part)
    return total(parts)


def _scaled(atom: Atom) -> tuple[Term, Atom] | None:
    """For a sum of exponentials: the greatest exponent, and the sum after it is taken from each.

    The atoms are made directly, since `build` would put the peak back.
    """
    if atom.head == "logsumexp":
        peak = Atom("amax", *atom.args, name="peak").term
        return peak, Atom("sum", *atom.args[:2], exp(atom.args[2] - peak), name="tame")
    if atom.head == "sum":
        i, mask, body = atom.args
        exponent, rest = exponent_and_rest(body) if len(body.terms) == 1 else (ZERO, body)
        if bound(atom) not in free(exponent):
            return None
        never_empty = all(each.head == "!=" for each in mask.atoms())
        peak = Atom("amax", i, mask if never_empty else ONE, exponent, name="peak").term
        return peak, Atom("sum", i, mask, rest * exp(exponent - peak), name="tame")
    exponents = [
        total(a.arg * e for a, e in m if a.head == "exp" and a.symbols) for m, _ in atom.arg.terms
    ]
    if len(set(exponents)) < 2 or any(map(is_mask, atom.arg.atoms())):
        return None
    peak = Atom("max", *dict.fromkeys(exponents), name="peak").term
    return peak, Atom("tame", total(part * exp(-peak) for part in atom.arg.summands()))
