"""An upper bound on the Lipschitz constant, in the Euclidean norm of all that moves."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations

from symloss.algebra.budget import Undecided
from symloss.algebra.terms import HALF, ONE, OO, ZERO, Atom, Term, distribute, symbol, total
from symloss.multivariate.building import opened, over, replaced
from symloss.multivariate.indexed import REDUCTIONS, bound, free, name_of, size_of, split
from symloss.multivariate.lines import T
from symloss.multivariate.problem import Range
from symloss.multivariate.rules.intervals import NONNEGATIVE, outermost
from symloss.multivariate.rules.ranges import over_data, range_of
from symloss.multivariate.rules.regularity import Regularity, regularity
from symloss.multivariate.rules.steps import Moving, is_linear, moves, power_sum, steps
from symloss.multivariate.setting import Setting, remembered
from symloss.pieces import Curve
from symloss.properties.bounds import lipschitz

_LARGEST_SUM = 60  # Each choice in a sum doubles the work.


@remembered
def steepest(setting: Setting, term: Term, moving: Moving) -> Term:
    """A constant, which may be infinite."""
    if not moves(term, moving):
        return ZERO
    if (exact := _of_entries(setting, term, moving)) is not None:
        return exact
    for outer, inner in steps(term, moving):
        with suppress(Undecided):
            if (found := _of_step(setting, outer, inner, moving)) is not OO:
                return found
    if len(term.terms) > 1:
        for part in term.summands():
            # Beside a max or a logsumexp, the other summands belong to each of its operands.
            scale, rest = split(part, lambda atom: not setting.is_constant(atom.term))
            if rest.atom and (operands := _operands(rest.atom, term)):
                whole = (term - part + distribute(scale, operand) for operand in operands)
                return _greatest(setting, [steepest(setting, each, moving) for each in whole])
        bounds = [steepest(setting, part, moving) for part in term.summands()]
        return OO if OO in bounds else total(bounds)
    weight, rest = split(term, lambda atom: moves(atom.term, moving))
    if weight is not ONE:
        return _product(_size(setting, weight), steepest(setting, rest, moving))
    if (atom := term.atom) and atom.head == "sum":
        count, body = over("sum", bound(atom), atom.args[1], ONE), atom.args[2]
        count = count if setting.is_constant(count) else symbol(size_of(bound(atom))).term
        scale = count**HALF if _is_separable(atom, moving) else count
        return _product(scale, steepest(setting, body, moving))
    if atom and (operands := _operands(atom, term)):
        return _greatest(setting, [steepest(setting, operand, moving) for operand in operands])
    return OO


def _operands(atom: Atom, whole: Term) -> Sequence[Term]:
    """What a max, a min or a logsumexp chooses among. Its gradient is a mean of theirs."""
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
    if squares and squares[0].rational == 2 and len(squares[1]) == 1 and squares[1][0][0] is ONE:
        nested, count = atom, ONE  # How many of a norm's operands may share an entry.
        while nested and nested.head == "sum":
            count *= ONE if _is_separable(nested, moving) else symbol(size_of(bound(nested))).term
            nested = nested.args[2].atom
        if atom and nested is None:
            slope = _product(count**HALF, of(replaced(outer, {T: T.term**2}.get), NONNEGATIVE))
            return _product(slope, steepest(setting, squares[1][0][1], moving))
    if (slope := steepest(setting, inner, moving)) is OO:
        return OO
    return _product(of(outer, range_of(setting, inner)), slope)
