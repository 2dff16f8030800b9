"""An upper bound on the Lipschitz constant, in the Euclidean norm of all that moves."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import combinations

from flint import fmpq

from symloss.algebra.budget import Undecided
from symloss.algebra.factoring import factor
from symloss.algebra.terms import (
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
from symloss.multivariate.building import opened, over, replaced
from symloss.multivariate.indexed import REDUCTIONS, bound, free, leaves, name_of, size_of, split
from symloss.multivariate.lines import T
from symloss.multivariate.problem import Range
from symloss.multivariate.rules.gradients import squared_gradient
from symloss.multivariate.rules.identities import expanded
from symloss.multivariate.rules.intervals import NONNEGATIVE, innermost, outermost
from symloss.multivariate.rules.ranges import over_data, range_of
from symloss.multivariate.rules.regularity import Regularity, regularity
from symloss.multivariate.rules.steps import (
    Moving,
    in_margin,
    is_affine,
    is_linear,
    moves,
    power_sum,
    steps,
)
from symloss.multivariate.setting import Setting, remembered
from symloss.pieces import Curve
from symloss.properties.bounds import lipschitz

_LARGEST_SUM = 60  # Each choice in a sum doubles the work.


@remembered
def slope_bound(setting: Setting) -> Term:
    """Of the whole loss. A normaliser inside a sum is also brought out, to meet the weights."""
    term, moving = setting.term, setting.moving()
    inside = (a for atom in leaves(term) if atom.head == "sum" for a in leaves(atom.args[2]))
    found = steepest(setting, term, moving)
    if any(atom.head == "logsumexp" and moves(atom.term, moving) for atom in inside):
        with suppress(Undecided):
            apart = replaced(expanded(term), setting.equations.get)
            return _least(setting, steepest(setting, apart, moving), found)
    return found


@remembered
def steepest(setting: Setting, term: Term, moving: Moving) -> Term:
    """A constant, which may be infinite."""
    if not moves(term, moving):
        return ZERO
    if (exact := _of_entries(setting, term, moving)) is not None:
        return exact
    if is_affine(term, moving):
        return _by_gradient(setting, term, moving)
    for step in steps(term, moving):
        with suppress(Undecided):
            outer, inner = in_margin(step) or step
            if (found := _of_step(setting, outer, inner, moving)) is not OO:
                return found
    if len(term.terms) > 1:
        for part in term.summands():
            # Beside a max or a logsumexp, the other summands belong to each of its operands.
            scale, rest = split(part, lambda atom: not setting.is_constant(atom.term))
            if rest.atom and (operands := _operands(rest.atom, term)):
                whole = (term - part + distribute(scale, operand) for operand in operands)
                return _greatest(setting, [steepest(setting, each, moving) for each in whole])
        return _of_summands(setting, term, moving)
    weight, rest = split(term, lambda atom: moves(atom.term, moving))
    if weight is not ONE:
        return _product(_size(setting, weight), steepest(setting, rest, moving))
    if (atom := term.atom) and atom.head == "sum":
        count, body = over("sum", bound(atom), atom.args[1], ONE), atom.args[2]
        count = count if setting.is_constant(count) else symbol(size_of(bound(atom))).term
        scale = count**HALF if _is_separable(atom, moving) else count
        found = _product(scale, steepest(setting, body, moving))
        is_tight = found is OO or scale is not count
        return found if is_tight else _least(setting, _by_gradient(setting, term, moving), found)
    if atom and (operands := _operands(atom, term)):
        return _greatest(setting, [steepest(setting, operand, moving) for operand in operands])
    return OO


def _of_summands(setting: Setting, term: Term, moving: Moving) -> Term:
    """Their bounds add up. With several variables, those in each add up as squares."""
    bounds = [steepest(setting, part, moving) for part in term.summands()]
    if OO in bounds or len(moving & term.symbols) < 2:
        return OO if OO in bounds else total(bounds)
    each = [steepest(setting, term, frozenset([x])) for x in sorted(moving, key=lambda x: x.name)]
    joint = OO if OO in each else total(slope**2 for slope in each) ** HALF
    return _least(setting, total(bounds), joint)


def _by_gradient(setting: Setting, term: Term, moving: Moving) -> Term:
    """For a term that is continuous, and smooth but for its kinks."""
    with suppress(Undecided):
        most = range_of(setting, squared_gradient(setting.problem, term, moving)).hi
        return OO if most is OO else factor(most).term ** HALF
    return OO


def _operands(atom: Atom, whole: Term) -> Sequence[Term]:
    """What a max, a min or a logsumexp chooses among. Its gradient is a mean of theirs."""
    parts = list(atom.arg.summands()) if atom.head == "log" else []
    are_exponentials = all(a.head == "exp" for part in parts for a in part.atoms())
    if parts[1:] and are_exponentials and all(part.terms[0][1] > 0 for part in parts):
        return list(map(log, parts))
    if atom.head in ("amax", "amin", "logsumexp"):
        return opened(atom, free(whole))[2:]
    return atom.args if atom.head in ("max", "min") and whole.size < _LARGEST_SUM else ()


def is_lipschitz_on_compacts(setting: Setting, term: Term, moving: Moving) -> bool:
    """Whether the domain is bounded, and the term is smooth even at its edge."""
    closed = {x.name: Range(*setting.ranges[x.name][:2], True, True) for x in moving}
    if any(span.lo.is_infinite or span.hi.is_infinite for span in closed.values()):
        return False
    rules = (a for rule in setting.problem.constraints for a in rule.atoms() if moves(rule, moving))
    if any(rule.head in ("<", ">") for rule in rules):  # The ranges would leave that edge out.
        return False
    return regularity(setting.with_ranges(closed), term, moving) == Regularity()


def _product(a: Term, b: Term) -> Term:
    return OO if OO in (a, b) else a * b


def _greatest(setting: Setting, values: list[Term]) -> Term:
    return outermost(setting, [(value, True) for value in values], 1)[0]


def _least(setting: Setting, *values: Term) -> Term:
    return innermost(setting, [(value, True) for value in values], 1)[0]


def _size(setting: Setting, term: Term) -> Term:
    span = range_of(setting, term)
    return _greatest(setting, [-span.lo, span.hi])


def _of_entries(setting: Setting, term: Term, moving: Moving) -> Term | None:
    """For a combination of entries: the length of its coefficients, whichever entries coincide."""
    parts = [split(p, lambda a: moves(a.term, moving)) for p in term.summands() if moves(p, moving)]
    entries = [
        rest.atom for _, rest in parts if rest.atom and rest.atom.head in ("entry", "symbol")
    ]
    if not is_linear(term, moving) or len(entries) < len(parts):
        return None
    squares = [_product(size, size) for size in (_size(setting, weight) for weight, _ in parts)]
    for (a, (c, _)), (b, (d, _)) in combinations(zip(entries, parts, strict=True), 2):
        if name_of(a) == name_of(b) and (a is b or not _differ(a, b)):
            squares.append(
                _product(2 * ONE, _greatest(setting, [ZERO, range_of(setting, c * d).hi]))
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


def _of_step(setting: Setting, outer: Term, inner: Term, moving: Moving) -> Term:
    def constant(curve: Curve) -> Term:
        return found if isinstance(found := lipschitz(curve).value, Term) else OO

    def of(function: Term, span: Range) -> Term:
        return over_data(setting, function, span, constant, 1)

    squares, atom = power_sum(inner, moving), inner.atom
    p = as_exponent(squares[0].rational or fmpq(0)) if squares else 0
    if atom and squares and p > 1 and [weight for weight, _ in squares[1]] == [ONE]:
        # A p-norm grows as N^(1/p) if its N operands share entries. If not, they also share the
        # length of a step.
        nested: Atom | None = atom
        growth = ONE
        while nested and nested.head == "sum":
            rate = max(1 / Fraction(p) - HALF * _is_separable(nested, moving), Fraction(0))
            growth *= symbol(size_of(bound(nested))).term ** rate
            nested = nested.args[2].atom
        if nested is None and atom.head == "sum":
            slope = _product(growth, of(replaced(outer, {T: T.term**p}.get), NONNEGATIVE))
            return _product(slope, steepest(setting, squares[1][0][1], moving))
    if (slope := steepest(setting, inner, moving)) is OO:
        return OO
    return _product(of(outer, range_of(setting, inner)), slope)
