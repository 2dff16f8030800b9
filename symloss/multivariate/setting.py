"""A problem over one region of its parameters, and the way to ask the one-variable engine."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from itertools import product
from typing import Concatenate, ParamSpec, TypeVar

from flint import arb

from symloss.algebra.budget import OutOfBudget, Undecided, allowance
from symloss.algebra.terms import MINUS_OO, ONE, OO, ZERO, Atom, Term, symbol
from symloss.errors import LossError
from symloss.lazy import lazy
from symloss.model import Domain, Variable
from symloss.multivariate.building import replaced
from symloss.multivariate.evaluation import sample_values
from symloss.multivariate.indexed import CONDITIONS, KINKED, is_mask, leaves
from symloss.multivariate.lines import Line, T
from symloss.multivariate.notation import scalar_node, text
from symloss.multivariate.problem import Problem, Range
from symloss.pieces import Curve
from symloss.pieces.build import build
from symloss.pieces.evaluate import Evaluator, Undefined
from symloss.prove.region import Region, Split

R = TypeVar("R")
P = ParamSpec("P")

_QUESTION = 80_000  # The budget of one question to the engine.
_MOST_CELLS = 60
_LIMIT = symbol("~limit")  # On the size of the data. Like a length, it is any number above 1.


class Setting:
    """`region` has the parameters, and each named size as a number above 1."""

    def __init__(
        self, problem: Problem, parameters: Region, ranges: Mapping[str, Range] = {}
    ) -> None:
        self.problem, self.parameters = problem, parameters
        self.ranges = {**problem.ranges, **ranges}
        ends = (end for span in self.ranges.values() for end in (span.lo, span.hi))
        extra = [_LIMIT] * any(_LIMIT in end.symbols for end in ends)
        self.sizes = dict.fromkeys([*map(symbol, problem.sizes), *extra], (ONE, OO))
        self.region = Region(parameters.bounds | self.sizes, parameters.fixed)
        self.constants = frozenset(self.region.bounds)
        self.values = sample_values(parameters)
        self.equations = dict(filter(None, map(_equation, problem.constraints)))
        self.is_rough = False
        self.memory: dict[Hashable, object] = {}
        self.heights: dict[tuple[Line, Term, Term], arb] = {}

    @lazy
    def term(self) -> Term:
        """The loss, with the parameters that are fixed here put in, and their kinks resolved."""
        return self.term_for_moving(())

    def term_for_moving(self, names: Collection[str]) -> Term:
        """The same, but these arrays may leave the equations that they are assumed to meet."""
        known, freed = {*self.constants, *self.parameters.fixed}, self.moving(names)
        equations = {x: value for x, value in self.equations.items() if freed.isdisjoint(x.symbols)}

        def rule(atom: Atom) -> Term | None:
            if atom.head in (*KINKED, *CONDITIONS) and atom.symbols <= known:
                return self.resolved(atom.term)
            return self.parameters.fixed.get(atom) or equations.get(atom)

        with failing_softly():
            return replaced(self.problem.term, rule)

    @lazy
    def interior(self) -> Setting:
        """The same, without the ends of the variables' ranges."""
        spans = {name: self.ranges[name] for name in self.problem.variables}
        return self.with_ranges({name: Range(span.lo, span.hi) for name, span in spans.items()})

    @lazy
    def with_bounded_data(self) -> Setting:
        """A finite bound here is one that holds for any given data."""
        limited = {}
        for name, span in self.ranges.items():
            if name not in self.problem.variables and {span.lo, span.hi} <= {MINUS_OO, ZERO, OO}:
                lo, hi = (
                    end if end is ZERO else side * _LIMIT.term
                    for side, end in ((-1, span.lo), (1, span.hi))
                )
                lo = 1 / _LIMIT.term if lo is ZERO and not span.lo_closed else lo
                limited[name] = span._replace(lo=lo, hi=hi)
        return self.with_ranges(limited)

    @lazy
    def rough(self) -> Setting:
        """Here a range is left wide, where a tight one would need cases in the parameters."""
        if not self.parameters.bounds:
            return self
        twin = Setting(self.problem, self.parameters, self.ranges)
        twin.is_rough, twin.region = True, self.region
        return twin

    def with_ranges(self, ranges: Mapping[str, Range]) -> Setting:
        changed = {**self.ranges, **ranges}
        return self if changed == self.ranges else Setting(self.problem, self.parameters, changed)

    @lazy
    def has_waves(self) -> bool:
        """With free parameters, they make for endless cases."""
        return any(atom.head in ("sin", "cos") for atom in self.term.all_atoms())

    @property
    def described_values(self) -> str:
        """What follows a point that was checked for one choice of the parameters."""
        return "".join(f", {p.name} = {text(value)}" for p, value in self.values.items())

    def are_equal(self, a: Term, b: Term) -> bool:
        return self.region.order(a, b) == 0

    def is_constant(self, term: Term) -> bool:
        return term.symbols <= self.constants

    def moving(self, names: Collection[str] | None = None) -> frozenset[Atom]:
        return frozenset(map(symbol, self.problem.variables if names is None else names))

    def varying(self, term: Term) -> list[Atom]:
        """The leaves, other than parameters and sizes."""
        return [atom for atom in leaves(term) if atom not in self.constants]

    def compare(self, a: Term, b: Term) -> int:
        """The sign of a - b for constants. It may split the parameters, but never the sizes."""
        try:
            return self.region.compare(a, b)
        except Split as split:
            raise self._outward(split) from None

    def resolved(self, constant: Term) -> Term:
        """A term in the parameters and the sizes, without kinks, which no region can compare."""
        if all(atom.head not in (*KINKED, *CONDITIONS) for atom in constant.all_atoms()):
            return constant
        try:
            with failing_softly():
                return Evaluator(self.region).term(scalar_node(constant))
        except Split as split:
            raise self._outward(split) from None

    def _outward(self, split: Split) -> Undecided:
        involved = {split.parameter}.union(*(point.symbols for point in split.points))
        if _is_implicit(*split.points):
            return Undecided("the answer changes at a value with no closed form")
        if involved <= set(self.parameters.bounds):
            return split
        return Undecided("the answer changes with the sizes or the data")

    def throughout(self, spans: Mapping[Atom, Range], job: Callable[[Region], R]) -> list[R]:
        """The job's answers on cells that cover the ranges of some further symbols."""
        pending = [self.region]
        if spans:
            choices = ([(x, side) for side in _sides(span)] for x, span in spans.items())
            pending = [
                Region(
                    self.region.bounds | {x: s for x, s in cell if isinstance(s, tuple)},
                    self.region.fixed | {x: s for x, s in cell if isinstance(s, Term)},
                )
                for cell in product(*choices)
            ]
        found: list[R] = []
        with allowance(_QUESTION), failing_softly():
            while pending:
                if len(found + pending) > _MOST_CELLS:
                    raise Undecided("the data fall into too many cases")
                cell = pending.pop(0)
                try:
                    found.append(job(cell))
                except Split as split:
                    if split.parameter in self.parameters.bounds or _is_implicit(*split.points):
                        raise self._outward(split) from None
                    pending += cell.split(split.parameter, split.points)
        return found

    def ask(
        self,
        g: Term,
        span: Range,
        question: Callable[[Curve], R],
        others: Mapping[Atom, Range] = {},
        part_will_do: bool = False,
        all_data: bool = False,
    ) -> list[R]:
        """The answers for a function of `T` on a range, for all values of its other symbols.

        Those that leave it no value anywhere are passed over, unless `all_data` must answer.
        """
        if not g.symbols <= {T, *self.constants, *others}:
            raise Undecided("a reduction is left in what should be a function of one number")
        if _is_implicit(g, span.lo, span.hi):
            raise Undecided("a part holds a number with no closed form")
        formula = scalar_node(g)
        variable = Variable(T.name, Domain(scalar_node(span.lo), scalar_node(span.hi), *span[2:]))

        def job(cell: Region) -> list[R]:
            try:
                curve = cell.remember((formula, variable), lambda: build(formula, variable, cell))
            except LossError:
                data = {x: cell.fixed[x] for x in others if x in cell.fixed}
                if not all_data and _has_no_value(g, data):
                    return []
                raise
            if curve.period and not part_will_do:
                raise Undecided("a part has endlessly many pieces")
            return [question(curve.within(cell))]

        return [answer for answers in self.throughout(others, job) for answer in answers]


def remembered(rule: Callable[Concatenate[Setting, P], R]) -> Callable[Concatenate[Setting, P], R]:
    """A rule that is worked out once in each setting, whether or not it is stuck."""

    @wraps(rule)
    def recalled(setting: Setting, /, *args: P.args, **named: P.kwargs) -> R:
        if (key := (rule, *args)) not in setting.memory:
            try:
                setting.memory[key] = rule(setting, *args, **named)
            except OutOfBudget:
                raise
            except Undecided as obstacle:
                setting.memory[key] = obstacle
        if isinstance(found := setting.memory[key], Undecided):
            raise found.with_traceback(None)
        return found  # type: ignore[return-value]

    return recalled


@contextmanager
def failing_softly() -> Iterator[None]:
    """A part of a loss may have no value where the whole is never taken."""
    try:
        yield
    except (LossError, Undefined, ZeroDivisionError):
        raise Undecided("a part of the formula may have no value") from None


@contextmanager
def unless_stuck() -> Iterator[None]:
    """Go on past a dead end, but not past a need for cases or the end of the budget."""
    try:
        yield
    except (Split, OutOfBudget):
        raise
    except Undecided:
        pass


def _has_no_value(g: Term, data: Mapping[Atom, Term]) -> bool:
    """Whether the data leave it none anywhere, as q = 0 does q*log(q/t). A pole is not that."""
    try:
        replaced(g, data.get)
    except ZeroDivisionError:
        return all(atom.head != "piecewise" for atom in g.all_atoms())
    return False


def _is_implicit(*terms: Term) -> bool:
    return any(atom.head == "root" for term in terms for atom in term.all_atoms())


def _sides(span: Range) -> list[tuple[Term, Term] | Term]:
    ends = [end for end, closed in ((span.lo, span.lo_closed), (span.hi, span.hi_closed)) if closed]
    return [span.lo] if span.lo is span.hi else [(span.lo, span.hi), *ends]


def _equation(constraint: Term) -> tuple[Atom, Term] | None:
    """The leaf that a constraint such as sum(q) == 1 makes a number."""
    if constraint.atom and constraint.atom.head == "==" and not is_mask(constraint.atom):
        for left, right in (constraint.atom.args, constraint.atom.args[::-1]):
            if left.atom and left.atom.head == "sum" and not right.symbols:
                return left.atom, right
    return None
