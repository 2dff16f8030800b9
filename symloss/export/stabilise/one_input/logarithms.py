"""The logarithm of a ratio, in a form that stays accurate where the ratio is near 1."""

from itertools import combinations

from symloss.algebra.calculus import rewrite
from symloss.algebra.factoring import linear_in
from symloss.algebra.terms import ZERO, Atom, Exponent, Term, monomial, symbol
from symloss.export.expr import Expr, call, named, where
from symloss.export.stabilise.one_input.lowering import lower


def _log_of_ratio(a: Term, b: Term, x: Atom) -> Expr:
    gap, above, below = (lower(term, x) for term in (a - b, a, b))
    lesser = where(call("<", gap / below, 0), above, below)
    return call("sign", gap / below) * call("log1p", call("abs", gap / lesser))


def named_ratios(term: Term, x: Atom) -> tuple[Term, dict[Expr, Expr]]:
    """The term with a symbol for each log(a/b) or log(a) - log(b), and what each stands for."""
    meanings: dict[Expr, Expr] = {}

    def ratio(a: Term, b: Term) -> Term:
        name = f"_ratio{len(meanings)}"
        meanings[named(name)] = _log_of_ratio(a, b, x)
        return symbol(name).term

    def inside(atom: Atom, exponent: Exponent) -> Term | None:
        if atom.head == "log" and len(atom.arg.terms) == 1:
            below = monomial({a: -e for a, e in atom.arg.terms[0][0] if e < 0})
            if below.symbols and (above := atom.arg * below).symbols:
                return ratio(above, below) ** exponent
        return renamed(atom.arg) ** exponent if atom.head == "group" else None

    def renamed(term: Term) -> Term:
        term = rewrite(term, inside)
        for a, b in combinations([a for a in term.atoms() if a.head == "log" and a.symbols], 2):
            outer = linear_in(term, a)
            if outer and (inner := linear_in(outer[1], b)) and outer[0] + inner[0] is ZERO:
                term = outer[0] * ratio(a.arg, b.arg) + inner[1]
        return term

    return renamed(term), meanings
