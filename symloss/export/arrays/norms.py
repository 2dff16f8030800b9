"""Norms that neither overflow nor underflow.

For any constant m, norm(u) is m*norm(u/m). With m near the greatest entry and held fixed, powers
of m cancel symbolically in the derivatives, and in quotients such as a cosine.
"""

from __future__ import annotations

from typing import NamedTuple

from symloss.algebra.calculus import rewrite
from symloss.multivariate.building import build, opened, over, rebuilt, renamed, replaced
from symloss.multivariate.indexed import free, split
from symloss.multivariate.rules.steps import is_affine, power_sum
from symloss.terms import ZERO, Atom, Exponent, Term, as_exponent, monomial, total
from symloss.terms.budget import remembered

SIZE = "size"  # The name of a `whole` whose powers are taken as 0 where it is 0.


class _Norm(NamedTuple):
    """A sum of p-th powers."""

    whole: Term
    p: Exponent
    bases: list[Term]
    scale: Term

    def unit(self, base: Term) -> Term:
        return Atom("whole", base / self.scale).term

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
        if atom.head == "abs" and atom.arg.atom and (inner := self.beside(atom.arg.atom)):
            return self.scale * build("abs", inner / self.scale)
        return None


@remembered
def with_scaled_norms(term: Term) -> Term:
    """Each root or logarithm of a sum of powers has its scale taken out."""
    return total(map(_scaled, term.summands()))


def _scaled(summand: Term) -> Term:
    """So has a sum of powers that is divided by, if more of the scale stands above it."""
    norms = {
        atom: norm for atom, e in summand.powers if (e % 1 or e < 0) and (norm := _norm(atom.term))
    }
    own = {Atom("log", atom.term) for atom in summand.atoms()}  # u*log(u) has a simple slope.
    rest = split(summand, norms.__contains__)[0]
    result = rewrite(rest, lambda atom, exponent: None if atom in own else _inside(atom, exponent))
    for atom, exponent in ((a, e) for a, e in summand.powers if a in norms):
        norm = norms[atom]
        beside = replaced(result, norm.beside) if exponent < 0 else result
        scaled = beside * norm.scale ** (norm.p * exponent)
        vanishes = len(scaled.terms) == 1 and dict(scaled.powers).get(norm.scale.atoms()[0], 0) > 0
        if vanishes or exponent % 1:
            base = with_scaled_norms(norm.divided(norm.whole))
            held = Atom("whole", base, name=SIZE if vanishes or exponent > 0 else "")
            result = scaled * monomial({held: exponent})
        else:
            result *= rebuilt(atom, with_scaled_norms) ** exponent
    return result


def _inside(atom: Atom, exponent: Exponent) -> Term | None:
    if atom.head == "scale":
        return None
    if atom.head == "log" and (norm := _norm(atom.arg)) and norm.p > 1:
        scale, rest = (Atom("log", x).term for x in (norm.scale, norm.divided(norm.whole)))
        return (norm.p * scale + rest) ** exponent
    if atom.head == "pow" and _is_size(atom.arg):
        base = Atom("whole", with_scaled_norms(atom.arg), name=SIZE).term
        return Atom("pow", base, atom.args[1]).term ** exponent
    if exponent > 0 and exponent % 1 and (_is_size(atom.term) or _is_quadratic_form(atom.term)):
        return monomial({Atom("whole", with_scaled_norms(atom.term), name=SIZE): exponent})
    return rebuilt(atom, with_scaled_norms) ** exponent


def _is_quadratic_form(term: Term) -> bool:
    """Whether it is like x @ A @ x or an expanded distance, which a root takes to be a square."""
    sums = [atom for atom in term.all_atoms() if atom.head == "sum"]
    is_polynomial = all(a.head in ("sum", "group", "entry", "symbol") for a in term.all_atoms())
    if not is_polynomial or all(power_sum(atom.term) for atom in sums):
        return False
    arrays = {atom.arg.atoms()[0] for atom in term.all_atoms() if atom.head == "entry"}
    has_no_constant = all(not arrays.isdisjoint(part.symbols) for part in term.summands())
    return has_no_constant and not all(is_affine(term, frozenset([x])) for x in arrays)


def _is_size(term: Term) -> bool:
    """Whether each summand is least where it is 0, as w*r^2 is. A kernel may hide the power."""

    def is_least_at_zero(atom: Atom, exponent: Exponent) -> bool:
        if atom.head == "exp" or exponent < 0 or not atom.symbols:
            return False
        if exponent % 2 == 0 or atom.head == "abs":
            return True
        if atom.head == "sum" and any(a.head == "kernel" for a in atom.args[2].atoms()):
            return True
        inner = atom.args[2] if atom.head == "sum" else atom.arg if atom.args else None
        return atom.head in ("sum", "group", "whole", "pow", "piecewise") and _is_size(
            inner or ZERO
        )

    return bool(term.terms) and all(
        c > 0 and any(is_least_at_zero(*power) for power in powers) for powers, c in term.terms
    )


def _norm(term: Term) -> _Norm | None:
    powers = power_sum(term) if term.symbols else None
    if not powers or (p := powers[0].rational) is None or p < 1:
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
    sums = [atom for atom, exponent in summand.powers if atom.head == "sum" and exponent == 1]
    return sums[0] if len(sums) == 1 and power_sum(sums[0].args[2]) else None


def _weight_and_base(summand: Term) -> tuple[Term, Term]:
    powers = power_sum(summand)
    assert powers
    return powers[1][0]
