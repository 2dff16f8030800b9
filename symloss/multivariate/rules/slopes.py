"""An upper bound on the Lipschitz constant, in the Euclidean norm of all that moves."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from itertools import combinations

from flint import fmpq

from symloss.algebra.factoring import factor
from symloss.multivariate.building import opened, over, replaced
from symloss.multivariate.indexed import REDUCTIONS, bound, free, leaves, name_of, size_of, split
from symloss.multivariate.lines import T
from symloss.multivariate.proof_context import ProofContext, once_per_context
from symloss.multivariate.rules.gradients import squared_gradient
from symloss.multivariate.rules.identities import expanded
from symloss.multivariate.rules.intervals import NONNEGATIVE, innermost, outermost
from symloss.multivariate.rules.overlaps import overlap_slope
from symloss.multivariate.rules.ranges import over_data, range_of
from symloss.multivariate.rules.regularity import Regularity, regularity
from symloss.multivariate.rules.steps import (
    Moving,
    depends_on,
    in_margin,
    is_affine,
    is_linear,
    power_sum,
    steps,
)
from symloss.pieces import Curve
from symloss.properties.bounds import lipschitz
from symloss.terms import (
    HALF,
    ONE,
    OO,
    ZERO,
    Atom,
    Term,
    as_exponent,
    distribute,
    log,
    symbol,
    total,
)
from symloss.terms.budget import optional, unless_stuck
from symloss.terms.interval import Interval

_LARGEST_SUM = 60  # Each choice in a sum doubles the work.


@once_per_context
def slope_bound(context: ProofContext) -> Term:
    """`steepest` of the whole loss. A logsumexp is also tried outside a sum(q) that equals 1."""
    term, moving = context.term, context.moving()
    inside = (a for atom in leaves(term) if atom.head == "sum" for a in leaves(atom.args[2]))
    found = steepest(context, term, moving)
    if any(atom.head == "logsumexp" and depends_on(atom.term, moving) for atom in inside):
        with optional():
            apart = replaced(expanded(term), context.equations.get)
            return _least(context, steepest(context, apart, moving), found)
    return overlap_slope(context) if found is OO else found


@once_per_context
def steepest(context: ProofContext, term: Term, moving: Moving) -> Term:
    """An upper bound on the term's Lipschitz constant. It may be infinite."""
    if not depends_on(term, moving):
        return ZERO
    if (exact := _of_entries(context, term, moving)) is not None:
        return exact
    if is_affine(term, moving):
        return _by_gradient(context, term, moving)
    for step in steps(term, moving):
        with optional() if context.avoids_cases else unless_stuck():
            outer, inner = in_margin(step) or step
            if (found := _of_step(context, outer, inner, moving)) is not OO:
                return found
    if len(term.terms) > 1:
        for part in term.summands():
            # Beside a max or a logsumexp, the other summands belong to each of its operands.
            scale, rest = split(part, lambda atom: not context.is_constant(atom.term))
            if rest.atom and (operands := _operands(rest.atom, term)):
                whole = (term - part + distribute(scale, operand) for operand in operands)
                return _greatest(context, [steepest(context, each, moving) for each in whole])
        return _of_summands(context, term, moving)
    weight, rest = split(term, lambda atom: depends_on(atom.term, moving))
    if weight is not ONE:
        return _product(_size(context, weight), steepest(context, rest, moving))
    if (atom := term.atom) and atom.head == "sum":
        count, body = over("sum", bound(atom), atom.args[1], ONE), atom.args[2]
        count = count if context.is_constant(count) else symbol(size_of(bound(atom))).term
        scale = count**HALF if _is_separable(atom, moving) else count
        found = _product(scale, steepest(context, body, moving))
        is_tight = found is OO or scale is not count
        return found if is_tight else _least(context, _by_gradient(context, term, moving), found)
    if atom and (operands := _operands(atom, term)):
        return _greatest(context, [steepest(context, operand, moving) for operand in operands])
    return OO


def _of_summands(context: ProofContext, term: Term, moving: Moving) -> Term:
    """The lesser of the summands' bounds added up, and the norm of the bounds in each variable."""
    bounds = [steepest(context, part, moving) for part in term.summands()]
    if OO in bounds or len(moving & term.symbols) < 2:
        return OO if OO in bounds else total(bounds)
    each = [steepest(context, term, frozenset([x])) for x in sorted(moving, key=lambda x: x.name)]
    joint = OO if OO in each else total(slope**2 for slope in each) ** HALF
    return _least(context, total(bounds), joint)


def _by_gradient(context: ProofContext, term: Term, moving: Moving) -> Term:
    """For a term that is continuous, and smooth but for its kinks."""
    with optional():
        most = range_of(context, squared_gradient(context.problem, term, moving)).hi
        return OO if most is OO else factor(most).term ** HALF
    return OO


def _operands(atom: Atom, whole: Term) -> Sequence[Term]:
    """What a max, a min or a logsumexp chooses among. Its gradient is a mean of theirs."""
    parts = list(atom.arg.summands()) if atom.head == "log" else []
    are_exponentials = all(a.head == "exp" for part in parts for a in part.atoms())
    if parts[1:] and are_exponentials and all(part.coefficient > 0 for part in parts):
        return list(map(log, parts))
    if atom.head in ("amax", "amin", "logsumexp"):
        return opened(atom, free(whole))[2:]
    return atom.args if atom.head in ("max", "min") and whole.size < _LARGEST_SUM else ()


def is_lipschitz_on_compacts(context: ProofContext, term: Term, moving: Moving) -> bool:
    """Whether the domain is bounded, and the term is smooth even at its edge."""
    closed = {x.name: Interval(*context.ranges[x.name][:2], True, True) for x in moving}
    if any(span.lo.is_infinite or span.hi.is_infinite for span in closed.values()):
        return False
    rules = (
        a for rule in context.problem.constraints for a in rule.atoms() if depends_on(rule, moving)
    )
    if any(rule.head in ("<", ">") for rule in rules):  # The ranges would leave that edge out.
        return False
    return regularity(context.with_ranges(closed), term, moving) == Regularity()


def _product(a: Term, b: Term) -> Term:
    return OO if OO in (a, b) else a * b


def _greatest(context: ProofContext, values: list[Term]) -> Term:
    return outermost(context, [(value, True) for value in values], 1)[0]


def _least(context: ProofContext, *values: Term) -> Term:
    return innermost(context, [(value, True) for value in values], 1)[0]


def _size(context: ProofContext, term: Term) -> Term:
    span = range_of(context, term)
    return _greatest(context, [-span.lo, span.hi])


def _of_entries(context: ProofContext, term: Term, moving: Moving) -> Term | None:
    """For a combination of entries: the length of its coefficients, whichever entries coincide."""
    parts = [
        split(p, lambda a: depends_on(a.term, moving))
        for p in term.summands()
        if depends_on(p, moving)
    ]
    entries = [
        rest.atom for _, rest in parts if rest.atom and rest.atom.head in ("entry", "symbol")
    ]
    if not is_linear(term, moving) or len(entries) < len(parts):
        return None
    squares = [_product(size, size) for size in (_size(context, weight) for weight, _ in parts)]
    for (a, (c, _)), (b, (d, _)) in combinations(zip(entries, parts, strict=True), 2):
        if name_of(a) == name_of(b) and (a is b or not _differ(a, b)):
            squares.append(
                _product(2 * ONE, _greatest(context, [ZERO, range_of(context, c * d).hi]))
            )
    return OO if OO in squares else total(squares) ** HALF


def _differ(a: Atom, b: Atom) -> bool:
    return any((i - j).rational for i, j in zip(a.args, b.args, strict=True))


def _is_separable(reduction: Atom, moving: Moving) -> bool:
    """Whether each value of the index has entries of its own."""
    entries = [
        a for a in reduction.args[2].all_atoms() if a.head == "entry" and a.arg.symbols <= moving
    ]
    scalars = {x for x in moving & reduction.symbols if all(name_of(a) != x.name for a in entries)}
    places = {
        (name_of(a), (*a.args, bound(reduction).term).index(bound(reduction).term), len(a.args))
        for a in entries
    }
    rebound = any(
        a.head in REDUCTIONS and bound(a) is bound(reduction) for a in reduction.args[2].all_atoms()
    )
    once = len(places) == len({name for name, *_ in places})
    return once and not scalars and not rebound and all(k < rank for _, k, rank in places)


def _of_step(context: ProofContext, outer: Term, inner: Term, moving: Moving) -> Term:
    def constant(curve: Curve) -> Term:
        return found if isinstance(found := lipschitz(curve).value, Term) else OO

    def of(function: Term, span: Interval) -> Term:
        return over_data(context, function, span, constant, 1)

    squares, atom = power_sum(inner, moving), inner.atom
    p = as_exponent(squares[0].rational or fmpq(0)) if squares else 0
    if atom and squares and p > 1 and [weight for weight, _ in squares[1]] == [ONE]:
        # A p-norm grows as N^(1/p) if its N operands share entries. If not, they also share the
        # length of a step.
        nested: Atom | None = atom
        growth = ONE
        while nested and nested.head == "sum":
            rate = max(
                1 / Fraction(p) - (HALF if _is_separable(nested, moving) else 0), Fraction(0)
            )
            growth *= symbol(size_of(bound(nested))).term ** rate
            nested = nested.args[2].atom
        if nested is None and atom.head == "sum":
            slope = _product(growth, of(replaced(outer, {T: T.term**p}.get), NONNEGATIVE))
            return _product(slope, steepest(context, squares[1][0][1], moving))
    if (slope := steepest(context, inner, moving)) is OO:
        return OO
    return _product(of(outer, range_of(context, inner)), slope)
