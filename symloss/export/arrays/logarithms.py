"""The convention that 0*log(0) is 0, as entropies and divergences need."""

from __future__ import annotations

from symloss.algebra.terms import ZERO, Atom, Term, monomial, product, total
from symloss.multivariate.building import build, with_arguments
from symloss.multivariate.indexed import CONDITIONS, leaves, scalar_atoms
from symloss.multivariate.rules.steps import Moving, depends_on


def with_absent_summands(term: Term, moving: Moving = frozenset()) -> Term:
    """Each w*log(u) is left out, derivatives and all, where w and a factor of u are both 0.

    It stays if that factor is w itself and moves, since p*log(p) is infinitely steep at 0.
    """
    if not any(atom.head == "log" for atom in term.all_atoms()):
        return term
    term = with_arguments(term, lambda argument: with_absent_summands(argument, moving))
    return total(_masked(summand, moving) for summand in term.summands())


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
