"""A symmetry is proved by putting the moved arrays into the formula, and refuted at a point."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from itertools import islice, permutations
from typing import NamedTuple

from symloss.formula.tree import RELATIONS
from symloss.multivariate.building import over, replaced
from symloss.multivariate.evaluation import ball
from symloss.multivariate.indexed import entry, free, index, name_of
from symloss.multivariate.proof_context import ProofContext, undefined_as_unknown
from symloss.multivariate.properties.search import (
    Inapplicable,
    everywhere,
    exactly,
    sampled,
    simplified,
)
from symloss.multivariate.rules.identities import are_equal
from symloss.multivariate.samples import Instance, Point
from symloss.properties.finding import Finding, listed
from symloss.prove.region import Split, first_found
from symloss.terms import (
    MINUS_OO,
    ONE,
    OO,
    ZERO,
    Atom,
    Term,
    as_term,
    distribute,
    exp,
    symbol,
)
from symloss.terms.budget import Undecided, allowance
from symloss.terms.interval import Interval

Image = Callable[[Atom], Term]  # What an entry becomes.

_AMOUNT, _SHIFT, _TURN = symbol("~amount"), "~shift", "~turn"
_ROTATION = [[Fraction(3, 5), Fraction(-4, 5)], [Fraction(4, 5), Fraction(3, 5)]]
_MOST_POINTS = 16


class _Move(NamedTuple):
    words: str  # With {} for the arrays that it moves.
    image: Image


_SCALING = _Move("multiplying {} by a positive number", lambda x: x.term * exp(_AMOUNT.term))


def symmetric(context: ProofContext) -> Finding:
    """Negating all the variables, about their targets if any, keeps the domain and L."""
    problem = context.problem
    for name in problem.variables:
        lo, hi, lo_closed, hi_closed = problem.ranges[name]
        if lo is not -hi or lo_closed != hi_closed:
            return Finding(False, f"the range of {name} is not symmetric about 0")
    move = _Move("negating {}", lambda x: -x.term)
    rules = [c for c in problem.constraints if not context.moving().isdisjoint(c.symbols)]
    for instance in sampled(context)[: len(rules)]:  # Without constraints the ranges settle it.
        for point in islice(instance.points(context.values), _MOST_POINTS):
            if not instance.allows(
                _moved(instance, point, move, problem.variables), context.values
            ):
                return Finding(
                    False, f"the domain holds {instance.describe(point)}, but not its negative"
                )
    if any(_applied(rule, move, problem.variables) is not rule for rule in rules):
        raise Undecided("the domain was not shown to be symmetric")
    return _invariant(context, [move], [(*problem.variables, *_targets(context))])


def _targets(context: ProofContext) -> Iterator[str]:
    """The data that only shift a variable, as y does in a function of y - f."""
    problem = context.problem
    real = [name for name, span in problem.ranges.items() if span == Interval()]
    if problem.constraints:
        return
    for name, target in permutations(real, 2):
        is_pair = name in problem.variables and target not in problem.variables
        if is_pair and problem.shapes[name] == problem.shapes[target]:
            shift = _Move("", partial(_plus, target))
            if symbol(target) not in _applied(context.term, shift, (name,)).symbols:
                yield target


def _plus(name: str, x: Atom) -> Term:
    return x.term + entry(name, *x.args[1:])


def shift_invariant(context: ProofContext) -> Finding:
    moves = [_Move("adding one number to every entry of {}", lambda x: x.term + _AMOUNT.term)]
    shapes = [context.problem.shapes[name] for name in context.problem.variables]
    if _last_axis(context) and sum(map(len, shapes)) > 1:
        moves.insert(
            0, _Move("adding one vector to {}", lambda x: x.term + entry(_SHIFT, x.args[-1]))
        )
    with_targets = (*context.problem.variables, *_targets(context))
    return _invariant(context, moves, list(dict.fromkeys([*_groups(context), with_targets])))


def scale_invariant(context: ProofContext) -> Finding:
    return _invariant(context, [_SCALING], _groups(context))


def ignores_scale(context: ProofContext, names: tuple[str, ...]) -> bool:
    """Whether these arrays can be scaled, within the domain and with no change in L."""
    problem = context.problem

    def is_kept(rule: Atom) -> bool:
        gap = rule.args[0] - rule.args[1] if rule.head in RELATIONS else rule.term
        return _applied(gap, _SCALING, names) in (gap, distribute(gap, exp(_AMOUNT.term)))

    ends = {end for name in names for end in problem.ranges[name][:2]}
    rules = (rule for constraint in problem.constraints for rule in constraint.atoms())
    if not ends <= {MINUS_OO, ZERO, OO} or not all(map(is_kept, rules)):
        return False
    return _applied(context.term, _SCALING, names) is context.term


def rotation_invariant(context: ProofContext) -> Finding:
    if not isinstance(size := _last_axis(context), str):
        raise Inapplicable("the variables do not share a last axis of any length")

    def turned(x: Atom) -> Term:
        *row, last = x.args[1:]
        j = index(size, free(x.term))
        return over("sum", j, ONE, entry(name_of(x), *row, j.term) * entry(_TURN, last, j.term))

    return _invariant(context, [_Move("rotating or reflecting {}", turned)], _groups(context))


def swap_symmetric(context: ProofContext, pair: tuple[str, str]) -> Finding:
    other = dict([pair, pair[::-1]])
    move = _Move("swapping {}", lambda x: entry(other[name_of(x)], *x.args[1:]))
    return _invariant(context, [move], [pair])


def _last_axis(context: ProofContext) -> int | str | None:
    sizes = {(None, *context.problem.shapes[name])[-1] for name in context.problem.variables}
    return sizes.pop() if len(sizes) == 1 else None


def _groups(context: ProofContext) -> list[tuple[str, ...]]:
    """The variables alone, and then with the data that lie in the same space, such as a target."""
    problem, size = context.problem, _last_axis(context)
    last_axis = (size,) if size else ()
    alike = tuple(name for name, shape in problem.shapes.items() if shape[-1:] == last_axis)
    alike = alike if set(problem.variables) <= set(alike) else ()
    return list(dict.fromkeys([problem.variables, alike or problem.variables]))


def _applied(term: Term, move: _Move, names: tuple[str, ...]) -> Term:
    def rule(atom: Atom) -> Term | None:
        if atom.head not in ("symbol", "entry"):
            return None
        return move.image(atom) if name_of(atom) in names else atom.term

    with undefined_as_unknown():
        return replaced(term, rule)


def _invariant(context: ProofContext, moves: list[_Move], groups: list[tuple[str, ...]]) -> Finding:
    """Whether one of the moves, made on one of the groups of arrays, leaves L as it is.

    The last move is a special case of the others, so a point that refutes it refutes them all.
    """
    for names in groups:
        if next(_suspects(context, moves[-1], names, sampled(context)[:1]), None) is None:
            term = context.term_for_moving(names) if context.equations else context.term
            for move in moves:
                if are_equal(_applied(term, move, names), term, _TURN):
                    how = move.words.format(listed(names))
                    return Finding(True, f"{how} leaves L as it is, {everywhere(context)}")
    first, *others = (_refuted(context, moves[-1], names) for names in groups)
    if first and all(others):
        return first
    raise Undecided("the formula does not come back as it was, but no point was found to differ")


def _suspects(
    context: ProofContext, move: _Move, names: tuple[str, ...], instances: list[Instance]
) -> Iterator[tuple[Instance, Point, Point]]:
    """Points at which the move changes L numerically, at sample parameters."""
    for instance in instances:
        written = instance.written_out(context.term)
        for point in islice(instance.points(context.values), _MOST_POINTS):
            moved = _moved(instance, point, move, names)
            before, after = (ball(written, p, context.values) for p in (point, moved))
            if (before < after or before > after) and instance.allows(moved, context.values):
                yield instance, point, moved


def _refuted(context: ProofContext, move: _Move, names: tuple[str, ...]) -> Finding | None:
    """A point whose value the move changes, or which it takes out of the domain."""
    how = move.words.format(listed(names))

    def differs(instance: Instance, *points: Point) -> Finding | None:
        if not context.term.symbols.isdisjoint(context.parameters.bounds):
            try:
                with allowance(10_000):
                    values = [exactly(context, instance, simplified(context), p) for p in points]
                    if not context.compare(*values):
                        return None
            except Undecided as obstacle:
                if isinstance(obstacle, Split) and not context.has_sinusoids:
                    raise
                return None
        witness = tuple(map(instance.describe, points))
        return Finding(False, f"{how} changes L at {witness[0]}", witness)

    suspects = islice(_suspects(context, move, names, sampled(context)), _MOST_POINTS // 2)
    if found := first_found(partial(differs, *suspect) for suspect in suspects):
        return found
    for instance in sampled(context)[:1]:
        equations = [c for c in instance.constraints if c.atom and c.atom.head == "=="]
        if not equations:
            break
        for point in islice(instance.points(context.values), _MOST_POINTS):
            moved = _moved(instance, point, move, names)
            if any(ball(equation, moved, context.values) == 0 for equation in equations):
                at = instance.describe(point)
                return Finding(False, f"{how} breaks an equation that holds at {at}", (at,))
    return None


def _moved(instance: Instance, point: Point, move: _Move, names: tuple[str, ...]) -> Point:
    """The point after one such move: by 1/8, by a factor 1/2, or by turning the first two axes."""

    def value(atom: Atom) -> Term | None:
        if atom.head == "entry" and name_of(atom) == _TURN:
            i, j = (int(subscript.rational or 0) for subscript in atom.args[1:])
            return as_term(_ROTATION[i][j] if max(i, j) < 2 else int(i == j))
        if atom.head == "exp":
            return ONE / 2
        return ONE / 8 if atom is _AMOUNT else point.get(atom)

    return {
        x: replaced(instance.written_out(move.image(x)), value) if name_of(x) in names else held
        for x, held in point.items()
    }
