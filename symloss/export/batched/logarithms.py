"""The convention that 0*log(0) is 0, as entropies and divergences need."""

from __future__ import annotations

from collections.abc import Callable

from symloss.algebra.calculus import rewrite
from symloss.algebra.terms import ONE, ZERO, Atom, Exponent, Term, monomial, product, total
from symloss.multivariate.building import build, with_leaves
from symloss.multivariate.indexed import CONDITIONS, leaves, scalar_atoms
from symloss.multivariate.rules.steps import Moving, moves


def with_absent_summands(term: Term, moving: Moving) -> Term:
    """Each w*log(u) is left out, derivatives and all, where w and a factor of u are both 0.

    It stays if that factor is a moving w itself, since p*log(p) is infinitely steep at 0.
    """

    def masked(summand: Term, weight: Term, logs: list[Atom]) -> Term:
        own = [atom.term for atom in weight.atoms()] if moves(weight, moving) else []
        others = [build("!=", u, ZERO) for log in logs for u in _bases(log) if u not in own]
        if not others:
            return summand
        return summand * build("or", build("!=", weight, ZERO), product(dict.fromkeys(others)))

    return _each_weighted(term, masked)


def with_finite_logarithms(term: Term) -> Term:
    """In w*log(u), a factor of u is taken as 1 where it and w are 0, so autodiff is finite too."""

    def finite(summand: Term, weight: Term, logs: list[Atom]) -> Term:
        def guarded(base: Term) -> Term:
            present = build("or", build("!=", weight, ZERO), build("!=", base, ZERO))
            if is_beside_one(base):  # The 1 stays apart, for log1p.
                return 1 + build("piecewise", base - 1, present, ZERO)
            return build("piecewise", base, present, ONE)

        def argument(log: Atom) -> Term:
            if len(log.arg.terms) > 1:
                return guarded(log.arg)
            return rewrite(log.arg, lambda a, e: guarded(a.term) ** e if a.symbols else None)

        return with_leaves(summand, {log: Atom("log", argument(log)).term for log in logs})

    return _each_weighted(term, finite)


def is_beside_one(argument: Term) -> bool:
    """Whether it is 1 + u, whose logarithm is log1p(u)."""
    return len((argument - 1).terms) < len(argument.terms)


def _bases(log: Atom) -> list[Term]:
    """The factors of its argument."""
    return [log.arg] if len(log.arg.terms) > 1 else [a.term for a in log.arg.atoms() if a.symbols]


def _logarithms(atom: Atom) -> list[Atom]:
    """Those in a factor whose argument may be 0, which a sum of exponentials is not."""
    inside = scalar_atoms(atom.term) if atom.head in ("log", "group") else ()
    logs = (a for a in inside if a.head == "log" and a.symbols)
    return [a for a in logs if all(inner.head != "exp" for inner in a.arg.atoms())]


def _each_weighted(term: Term, change: Callable[[Term, Term, list[Atom]], Term]) -> Term:
    """Change each summand, at any depth, in which logarithms have a weight that may be 0."""
    if not any(atom.head == "log" for atom in term.all_atoms()):
        return term

    def inside(atom: Atom, exponent: Exponent) -> Term | None:
        args = tuple(_each_weighted(arg, change) for arg in atom.args)
        return (
            None if args == atom.args else Atom(atom.head, *args, name=atom.name).term ** exponent
        )

    def changed(summand: Term) -> Term:
        above = [atom for atom, exponent in summand.terms[0][0] if exponent > 0 and atom.symbols]
        logs = [log for atom in above for log in _logarithms(atom)]
        plain = (a for a in above if a.head not in ("exp", *CONDITIONS) and not _logarithms(a))
        weight = monomial(dict.fromkeys(plain, 1))
        return change(summand, weight, logs) if logs and leaves(weight) else summand

    return total(map(changed, rewrite(term, inside).summands()))
