"""Sums that are divided by, or whose logarithm is taken, with their operands in logarithms.

Such a sum is exposed: its relative error shows however small it is. Once each factor that could
underflow is an exponential, `peaks` keeps the sum in range.
"""

from __future__ import annotations

from symloss.algebra.calculus import rewrite
from symloss.multivariate.building import rebuilt
from symloss.multivariate.indexed import powers_in, scalar_atoms
from symloss.terms import POSITIVE_HEADS, Atom, Exponent, Term, exp

_HIGH_POWER = 5


def exposed_sums(term: Term) -> set[Atom]:
    return {atom for part in _exposed(term) for atom in part.atoms() if atom.head == "sum"}


def _exposed(term: Term) -> list[Term]:
    arguments = [atom.arg for atom in term.all_atoms() if atom.head == "log"]
    return arguments + [atom.term for atom, exponent in powers_in(term) if exponent < 0]


def with_factors_in_logarithms(term: Term) -> Term:
    """Each factor of an exposed sum that may underflow as exp(log(.)), and its like elsewhere.

    A sum that something is added to, as in the denominator of Dice, is left as it is.
    """
    sums = (a for part in _exposed(term) if len(part.terms) == 1 for a in part.atoms())
    bodies = [a.args[2] for a in sums if a.head == "sum" and len(a.args[2].terms) == 1]
    chosen = {_kind(a) for body in bodies for a, e in body.powers if _may_underflow(a, e)}

    def changed(part: Term) -> Term:
        return rewrite(part, image)

    def image(atom: Atom, exponent: Exponent) -> Term | None:
        if _kind(atom) not in chosen or not _may_underflow(atom, exponent):
            return None if atom.head == "exp" else rebuilt(atom, changed) ** exponent
        if atom.head == "pow":
            return exp(Atom("whole", atom.args[1] * Atom("log", atom.arg).term).term) ** exponent
        return in_logarithms(atom.term) ** exponent

    return changed(term) if chosen else term


def in_logarithms(positive: Term) -> Term:
    """As exp(log(.)), which algebra does not undo."""
    return exp(Atom("whole", Atom("log", positive).term).term)


def _kind(atom: Atom) -> tuple[str, ...]:
    """What an atom has in common with itself at other subscripts."""
    return tuple(sorted(inner.head for inner in scalar_atoms(atom.term)))


def _may_underflow(atom: Atom, exponent: Exponent) -> bool:
    """Whether a power is positive and may be exponentially small, but is no exponential."""
    if atom.head == "exp" or not atom.symbols or not is_positive(atom):
        return False
    if atom.head == "pow" or not -_HIGH_POWER < exponent < _HIGH_POWER:
        return True
    return any(inner.head in POSITIVE_HEADS and inner.symbols for inner in scalar_atoms(atom.term))


def is_positive(atom: Atom) -> bool:
    if atom.head not in ("group", "log"):
        return atom.head in (*POSITIVE_HEADS, "pow")
    summands = list((atom.arg - 1 if atom.head == "log" else atom.arg).summands())
    signs = [_least_sign(summand) for summand in summands]
    return min(signs, default=-1) >= 0 and max(signs) > 0


def _least_sign(summand: Term) -> int:
    """1 if it is positive, 0 if it is never negative, and -1 if neither is plain."""
    others = [exponent for atom, exponent in summand.powers if not is_positive(atom)]
    if summand.coefficient < 0 or any(exponent % 2 == 1 for exponent in others):
        return -1
    return 0 if others else 1
