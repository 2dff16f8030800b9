"""Summands that take their limit of 0 where they have no value, as divergences need."""

from __future__ import annotations

from collections.abc import Sequence

from symloss.multivariate.building import build, with_arguments, with_leaves
from symloss.multivariate.indexed import CONDITIONS, leaves, scalar_atoms
from symloss.multivariate.rules.steps import Moving, depends_on
from symloss.terms import (
    ZERO,
    Atom,
    Exponent,
    Term,
    monomial,
    product,
    symbol,
    total,
)


def with_absent_summands(term: Term, moving: Moving = frozenset()) -> Term:
    """Each w*log(u) is left out, derivatives and all, where w and a factor of u are both 0.

    It stays if that factor is w itself and moves, since p*log(p) is infinitely steep at 0.
    """
    if not any(atom.head == "log" for atom in term.all_atoms()):
        return term
    term = with_arguments(term, lambda argument: with_absent_summands(argument, moving))
    return total(_masked(part, moving) for part in term.summands())


def with_removable_quotients(term: Term) -> Term:
    """A summand such as (p - q)^2/(p + q) is left out where all its denominator's entries are 0."""
    term = with_arguments(term, with_removable_quotients)
    return total(map(_without_origin, term.summands()))


def _without_origin(summand: Term) -> Term:
    for atom in (atom for atom, exponent in summand.powers if exponent < 0):
        entries = leaves(atom.term)
        is_entrywise = len(entries) > 1 and all(x.head == "entry" for x in entries)
        if is_entrywise and _degree(atom.term, entries) > 0 and _degree(summand, entries) > 0:
            return summand * build("or", *(build("!=", x.term, ZERO) for x in entries))
    return summand


def _degree(term: Term, entries: Sequence[Atom]) -> Exponent:
    """That of a term that is homogeneous in some entries, and otherwise 0."""
    factor = Atom("exp", symbol("~scale").term)
    scaled = with_leaves(term, {x: factor.term * x.term for x in entries})
    if len(scaled.terms) > 1:
        scaled = build("group", scaled)
    degree = dict(scaled.powers).get(factor, 0) if len(scaled.terms) == 1 else 0
    return degree if scaled is term * factor.term**degree else 0


def _masked(summand: Term, moving: Moving) -> Term:
    above = [atom for atom, exponent in summand.powers if exponent > 0 and atom.symbols]
    plain = (a for a in above if a.head not in ("exp", *CONDITIONS) and not _logarithms(a))
    weight = monomial(dict.fromkeys(plain, 1))
    own = [atom.term for atom in weight.atoms()] if depends_on(weight, moving) else []
    bases = (u for atom in above for log in _logarithms(atom) for u in _bases(log))
    nonzero = dict.fromkeys(build("!=", u, ZERO) for u in bases if u not in own)
    if not nonzero or not leaves(weight):
        return summand
    return summand * build("or", build("!=", weight, ZERO), product(nonzero))


def _bases(log: Atom) -> list[Term]:
    """The factors of its argument."""
    return [log.arg] if len(log.arg.terms) > 1 else [a.term for a in log.arg.atoms() if a.symbols]


def _logarithms(atom: Atom) -> list[Atom]:
    """Those in a factor whose argument may be 0, which a sum of exponentials is not."""
    inside = scalar_atoms(atom.term) if atom.head in ("log", "group") else ()
    logs = (a for a in inside if a.head == "log" and a.symbols)
    return [a for a in logs if all(inner.head != "exp" for inner in a.arg.all_atoms())]
