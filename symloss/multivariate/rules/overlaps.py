"""The slopes of quotients of sums over entries between 0 and 1: Dice, Tversky, Jaccard and so on.

Such sums are combinations of the cells of a soft confusion matrix, such as sum(p*(1 - y)), which
are never negative. In those cells and the odds of some numbers between 0 and 1, a partial
derivative is a quotient of polynomials. If the denominator's coefficients are positive, it lies
between the least and the greatest ratio of like coefficients.
"""

from __future__ import annotations

from itertools import combinations
from typing import NamedTuple

from symloss.algebra.calculus import derivative, substitute
from symloss.algebra.factoring import factor, fraction
from symloss.multivariate.building import replaced, with_leaves
from symloss.multivariate.indexed import name_of
from symloss.multivariate.proof_context import ProofContext, once_per_context
from symloss.terms import (
    HALF,
    ONE,
    OO,
    ZERO,
    Atom,
    Term,
    collect,
    log,
    product,
    symbol,
    total,
)
from symloss.terms.budget import Undecided, allowance, optional

Arrays = frozenset[str]
_MOST_ARRAYS = 3
_BUDGET = 150_000


class _Slope(NamedTuple):
    """A partial derivative, in the `_entry` of each array and the `_moment` of each set of them."""

    quotient: Term
    subsets: list[Arrays]

    def cells(self, arrays: Arrays) -> Term:
        """A moment as the sum of the cells in which all its arrays are 1."""
        return total(_named("cell", each).term for each in self.subsets if arrays <= each)


def _named(kind: str, arrays: Arrays) -> Atom:
    return symbol(f"~{kind} {' '.join(sorted(arrays))}")


def _entry(name: str) -> Atom:
    """The entry that is differentiated in, as a number from 0 to 1."""
    return _named("share", frozenset([name]))


def _moment(arrays: Arrays) -> Atom:
    """The sum of the product of some arrays."""
    return _named("moment", arrays)


@once_per_context
def overlap_slope(context: ProofContext) -> Term:
    """A bound on the gradient's length, which is infinite if the loss is not of this kind."""
    problem = context.problem
    shape, *other_shapes = set(problem.shapes.values())
    if other_shapes or len(shape) != 1 or not isinstance(size := shape[0], str):
        return OO
    if len(problem.variables) > 1 or len(problem.shapes) > _MOST_ARRAYS:
        return OO
    with optional(), allowance(_BUDGET):
        slope = _slope(context, symbol(size).term)
        for relaxed in (_with_own_entry, _with_products_of_totals):
            if (most := _greatest_size(context, relaxed(slope))) is not OO:
                return most * symbol(size).term ** HALF
    return OO


def _slope(context: ProofContext, size: Term) -> _Slope:
    names, (variable,) = list(context.problem.shapes), context.problem.variables
    subsets = [frozenset(c) for k in range(len(names) + 1) for c in combinations(names, k)]
    products = {product(_entry(name).term for name in arrays): arrays for arrays in subsets}

    def in_moments(leaf: Atom) -> Term:
        if leaf.head != "sum" or leaf.args[1] is not ONE:
            raise Undecided("something other than a whole sum varies")
        numerator, denominator = fraction(_in_shares(context, leaf.args[2], leaf.arg))
        parts = collect(numerator, *map(_entry, names))
        if not context.is_constant(denominator) or not parts.keys() <= products.keys():
            raise Undecided("a sum is not affine in each array")
        moments = {
            part: _moment(products[part]).term if part is not ONE else size for part in parts
        }
        return total(parts[part] * moments[part] / denominator for part in parts)

    sums = context.varying(context.term)
    loss = with_leaves(context.term, {leaf: in_moments(leaf) for leaf in sums})
    if any(atom.head not in ("symbol", "group") for atom in loss.all_atoms()):
        raise Undecided("it is not a quotient of sums")
    share = _entry(variable)
    slope = total(derivative(loss, _moment(a)) * derivative(p, share) for p, a in products.items())
    if _holds_logits(context, variable):
        slope *= share.term * (1 - share.term)
    return _Slope(factor(slope).term, subsets)


def _holds_logits(context: ProofContext, name: str) -> bool:
    return context.ranges[name].lo.is_infinite and context.ranges[name].hi.is_infinite


def _in_shares(context: ProofContext, body: Term, index: Term) -> Term:
    """The body of a sum, where an array of any real numbers holds the logits of its shares."""

    def rule(atom: Atom) -> Term | None:
        if atom.head in ("group", "exp") or context.is_constant(atom.term):
            return None
        if atom.head != "entry" or atom.args[1:] != (index,):
            raise Undecided("a sum is not of a quotient of entries")
        span, share = context.ranges[name_of(atom)], _entry(name_of(atom)).term
        if _holds_logits(context, name_of(atom)):
            return log(share) - log(1 - share)
        if context.compare(span.lo, ZERO) < 0 or context.compare(span.hi, ONE) > 0:
            raise Undecided("an entry may lie outside [0, 1]")
        return share

    return replaced(body, rule)


def _with_own_entry(slope: _Slope) -> Term:
    """Each moment is what this entry adds, plus cells of the others."""
    moments = {
        _moment(arrays): product(_entry(name).term for name in arrays) + slope.cells(arrays)
        for arrays in slope.subsets
    }
    return substitute(slope.quotient, moments)


def _with_products_of_totals(slope: _Slope) -> Term:
    """Where the denominator may vanish, the numerator must be seen to vanish as fast.

    In it, y[i] is a share of sum(y), and sum(p*y) is a share of sum(p)*sum(y).
    """
    cells = {_moment(arrays): slope.cells(arrays) for arrays in slope.subsets}
    shares = dict(cells)
    for arrays in slope.subsets[1:]:
        share = _named("share", arrays)
        totals = product(slope.cells(frozenset([name])) for name in arrays)
        shares[share if len(arrays) == 1 else _moment(arrays)] = share.term * totals
    numerator, denominator = fraction(slope.quotient)
    if any(atom.name.startswith("~share") for atom in denominator.symbols):
        raise Undecided("an entry stands in the denominator")
    return substitute(numerator, shares) / substitute(denominator, cells)


def _greatest_size(context: ProofContext, quotient: Term) -> Term:
    """A bound on the absolute value, where each share is from 0 to 1 and each cell is positive."""
    unknowns = quotient.symbols - context.constants
    odds = {x: x.term / (1 + x.term) for x in unknowns if x.name.startswith("~share")}
    numerator, denominator = fraction(substitute(quotient, odds))
    above, below = (collect(part, *unknowns) for part in (numerator, fraction(denominator)[0]))
    signs = {context.region.order(coefficient, ZERO) for coefficient in below.values()}
    if signs not in ({1}, {-1}) or not above.keys() <= below.keys():
        return OO
    ratios = {factor(side * above[part] / below[part]).term for part in above for side in (1, -1)}
    greatest = [ZERO]
    for ratio in sorted(ratios, key=lambda ratio: (ratio.size, ratio.key)):
        orders = [context.region.order(ratio, other) for other in greatest]
        if 0 not in orders and -1 not in orders:
            greatest = [other for other, o in zip(greatest, orders, strict=True) if o is None]
            greatest.append(ratio)
    return greatest[0] if len(greatest) == 1 else Atom("max", *greatest).term
