"""Keeping autodiff finite through masked entries and branches that are not taken.

Autodiff multiplies the slope of an unused result by 0, which gives NaN if that slope is not finite.
A guard is the product of the conditions under which a result is used. Outside it, whatever is not
linear is given a harmless operand, by a choice that also stops any NaN on its way back.
"""

from __future__ import annotations

from symloss.export.arrays.norms import SIZE
from symloss.multivariate.indexed import bound, free, is_mask, powers_in
from symloss.terms import ONE, OO, Atom, Term, monomial

HARMLESS = 0.5  # It is inside the domain of every function.
_UNBOUNDED = ("exp", "log", "pow", "kernel", "asin", "acos", "sinh", "cosh")


def may_be_infinite(term: Term) -> bool:
    """Whether it or its slope may be, at finite entries."""
    for atom, exponent in powers_in(term):
        is_singular = (exponent < 0 or exponent % 1) and atom.name != SIZE and atom.head != "scale"
        if atom.symbols and (is_singular or atom.head in _UNBOUNDED):
            return True
    return False


def within(guard: Term, condition: Term, branch: Term) -> Term:
    """The guard of a branch."""
    if not _is_needed(condition, branch):
        return guard
    return monomial(dict.fromkeys((guard * condition).atoms(), 1))


def inside(guard: Term, reduction: Atom) -> Term:
    """The guard of a reduction's operands, or 1 if it is enough to guard its result."""
    body = reduction.args[2]
    fits = free(guard) <= free(body) - {bound(reduction)} and not is_matrix_product(body)
    return guard if fits and reduction not in guard.all_atoms() and _is_needed(guard, body) else ONE


def contender(operand: Term, best: Term, side: int) -> Term:
    """An operand of a max (1) or a min (-1), as a branch that is not taken where it loses."""
    if not may_be_infinite(operand):
        return operand
    loses = Atom("<" if side > 0 else ">", operand, best).term
    return Atom("piecewise", operand, Atom("not", loses).term, -side * OO).term


def is_matrix_product(summand: Term) -> bool:
    """Whether its factors together have more axes than any one, so that a guard would be larger."""
    if len(summand.terms) != 1:
        return False
    exponentials = {j for a in summand.atoms() if a.head == "exp" for j in free(a.term)}
    widths = [exponentials, *(free(atom.term) for atom in summand.atoms())]
    return all(width < free(summand) for width in widths)


def _is_needed(condition: Term, branch: Term) -> bool:
    """A condition on data may hide NaN in them. One on subscripts does not."""
    return may_be_infinite(branch) or not all(map(is_mask, condition.atoms()))
