"""Norms that neither overflow nor underflow.

For any constant m, norm(u) is m*norm(u/m). With m near the greatest entry and held fixed, powers
of m cancel symbolically in the derivatives, and in quotients such as a cosine.
"""

from __future__ import annotations

from typing import NamedTuple

from symloss.algebra.budget import remembered
from symloss.algebra.calculus import rewrite
from symloss.algebra.terms import Atom, Exponent, Term, as_exponent, monomial, total
from symloss.multivariate.building import build, opened, over, renamed, replaced
from symloss.multivariate.indexed import free, split
from symloss.multivariate.rules.steps import power_sum


class _Norm(NamedTuple):
    """A sum of p-th powers."""

    whole: Term
    p: Exponent
    bases: list[Term]
    scale: Term

    def unit(self, base: Term) -> Term:
        return Atom("tame", base / self.scale).term

    def divided(self, term: Term) -> Term:
        """Some of its summands, over scale^p."""
        parts = []
        for part in term.summands():
            if summed := _inner_sum(part):
                i, mask, body = opened(summed, free(self.scale))
                parts.append(part / summed.term * over("sum", i, mask, self.divided(body)))
            else:
                weight, base = _weight_and_base(part)
                unit = self.unit(base)
                parts.append(weight * (build("abs", unit) if self.p % 2 else unit) ** self.p)
        return total(parts)

    def beside(self, atom: Atom) -> Term | None:
        """A base elsewhere in a product, at any index, as the a[j] in dot(a, b)/norm(a)."""
        if atom.head == "scale":
            return atom.term
        places = [at for a in atom.term.all_atoms() if a.head == "entry" for at in a.args[1:]]
        for base in self.bases:
            indices = free(base) - free(self.whole)
            if atom.term in [base, *(renamed(base, {i: at}) for i in indices for at in places)]:
                return self.scale * self.unit(atom.term)
        return None


@remembered
def with_scaled_norms(term: Term) -> Term:
    """Each root or logarithm of a sum of powers has its scale taken out."""
    return total(map(_scaled, term.summands()))


def _scaled(summand: Term) -> Term:
    ((powers, coefficient),) = summand.terms
    roots = {atom: norm for atom, e in powers if e % 1 and (norm := _norm(atom.term))}
    result = rewrite(monomial({a: e for a, e in powers if a not in roots}, coefficient), _inside)
    for atom, exponent in ((a, e) for a, e in powers if a in roots):
        norm = roots[atom]
        result = replaced(result, norm.beside) if exponent < 0 else result
        rest = with_scaled_norms(norm.divided(norm.whole))
        root = monomial({rest.atom or Atom("group", rest): exponent})
        result *= norm.scale ** (norm.p * exponent) * root
    return result


def _inside(atom: Atom, exponent: Exponent) -> Term | None:
    if atom.head == "log" and (norm := _norm(atom.arg)):
        scale, rest = (Atom("log", x).term for x in (norm.scale, norm.divided(norm.whole)))
        return (norm.p * scale + rest) ** exponent
    args = atom.args if atom.head == "scale" else tuple(map(with_scaled_norms, atom.args))
    return None if args == atom.args else build(atom.head, *args, name=atom.name) ** exponent


def _norm(term: Term) -> _Norm | None:
    powers = power_sum(term) if term.symbols else None
    if not powers or (p := powers[0].rational) is None or p <= 1:
        return None
    bases = [base for _, base in powers[1]]
    return _Norm(term, as_exponent(p), bases, Atom("scale", _largest(term)).term)


def _largest(term: Term) -> Term:
    """The greatest size of a base in a sum of powers."""
    sizes = []
    for part in term.summands():
        if summed := _inner_sum(part):
            i, mask, body = summed.args
            sizes.append(Atom("amax", i, mask, _largest(body)).term)
        else:
            sizes.append(Atom("abs", _weight_and_base(part)[1]).term)
    return Atom("max", *sizes).term if sizes[1:] else sizes[0]


def _inner_sum(summand: Term) -> Atom | None:
    summed = split(summand, lambda atom: atom.head == "sum")[1].atom
    return summed if summed and power_sum(summed.args[2]) else None


def _weight_and_base(summand: Term) -> tuple[Term, Term]:
    powers = power_sum(summand)
    assert powers
    return powers[1][0]
