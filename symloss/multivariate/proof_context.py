"""What a proof may assume of a loss, and how it asks the one-variable prover about a part."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from itertools import product
from typing import Concatenate, ParamSpec, TypeVar

from flint import arb

from symloss.errors import LossError
from symloss.lazy import lazy
from symloss.multivariate.building import replaced
from symloss.multivariate.evaluation import sample_values
from symloss.multivariate.indexed import CONDITIONS, KINKED, is_mask, leaves
from symloss.multivariate.lines import Line, T
from symloss.multivariate.notation import text
from symloss.multivariate.problem import Problem
from symloss.pieces import Curve
from symloss.pieces.evaluate import Evaluator, Undefined
from symloss.pieces.from_terms import as_formula, curve_of
from symloss.prove.region import Region, Split
from symloss.terms import MINUS_OO, ONE, OO, ZERO, Atom, Term, has_root, symbol
from symloss.terms.budget import OutOfBudget, Undecided, allowance
from symloss.terms.interval import Interval

R = TypeVar("R")
P = ParamSpec("P")

_QUESTION_BUDGET = 80_000
_MOST_CELLS = 60
_DATA_BOUND = symbol("~limit")  # On the size of the data. Like a length, it is any number above 1.


class ProofContext:
    """A problem over one region of its parameters, with a range for the entries of each array.

    `region` adds each named size to the parameters, as a number above 1.
    """

    def __init__(
        self, problem: Problem, parameters: Region, ranges: Mapping[str, Interval] = {}
    ) -> None:
        self.problem, self.parameters = problem, parameters
        self.ranges = {**problem.ranges, **ranges}
        ends = (end for span in self.ranges.values() for end in (span.lo, span.hi))
        extra = [_DATA_BOUND] if any(_DATA_BOUND in end.symbols for end in ends) else []
        self.sizes = dict.fromkeys([*map(symbol, problem.sizes), *extra], (ONE, OO))
        self.region = Region(parameters.bounds | self.sizes, parameters.fixed)
        self.constants = frozenset(self.region.bounds)
        self.values = sample_values(parameters)
        self.equations = dict(filter(None, map(_equation, problem.constraints)))
        self.avoids_cases = False
        self.memory: dict[Hashable, object] = {}
        self.values_on_lines: dict[tuple[Line, Term, Term], arb] = {}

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

        with undefined_as_unknown():
            return replaced(self.problem.term, rule)

    @lazy
    def interior(self) -> ProofContext:
        """The same, without the ends of the variables' ranges."""
        spans = {name: self.ranges[name] for name in self.problem.variables}
        return self.with_ranges({name: Interval(span.lo, span.hi) for name, span in spans.items()})

    @lazy
    def with_bounded_data(self) -> ProofContext:
        """The same with the data in a bounded set, so a finite bound holds for any given data."""
        limited = {}
        for name, span in self.ranges.items():
            if name not in self.problem.variables and {span.lo, span.hi} <= {MINUS_OO, ZERO, OO}:
                lo, hi = (
                    end if end is ZERO else side * _DATA_BOUND.term
                    for side, end in ((-1, span.lo), (1, span.hi))
                )
                lo = 1 / _DATA_BOUND.term if lo is ZERO and not span.lo_closed else lo
                limited[name] = span._replace(lo=lo, hi=hi)
        return self.with_ranges(limited)

    @lazy
    def without_cases(self) -> ProofContext:
        """The same, but a range is left wide where a tight one would split the parameters."""
        if not self.parameters.bounds:
            return self
        twin = ProofContext(self.problem, self.parameters, self.ranges)
        twin.avoids_cases, twin.region = True, self.region
        return twin

    def with_ranges(self, ranges: Mapping[str, Interval]) -> ProofContext:
        changed = {**self.ranges, **ranges}
        return (
            self if changed == self.ranges else ProofContext(self.problem, self.parameters, changed)
        )

    @lazy
    def has_sinusoids(self) -> bool:
        """With free parameters, a sine or a cosine can make for endlessly many cases."""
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
            raise self._as_callers_split(split) from None

    def resolved(self, constant: Term) -> Term:
        """A term in the parameters and the sizes, without kinks, which no region can compare."""
        if all(atom.head not in (*KINKED, *CONDITIONS) for atom in constant.all_atoms()):
            return constant
        try:
            with undefined_as_unknown():
                return Evaluator(self.region).term(as_formula(constant))
        except Split as split:
            raise self._as_callers_split(split) from None

    def _as_callers_split(self, split: Split) -> Undecided:
        """The split itself if a verdict can have it as a case, and otherwise a dead end."""
        involved = {split.parameter}.union(*(point.symbols for point in split.points))
        if any(map(has_root, split.points)):
            return Undecided("the answer changes at a value with no closed form")
        if involved <= set(self.parameters.bounds):
            return split
        return Undecided("the answer changes with the sizes or the data")

    def throughout(self, spans: Mapping[Atom, Interval], job: Callable[[Region], R]) -> list[R]:
        """The job's answers on cells that cover the ranges of some further symbols."""
        pending = [self.region]
        if spans:
            choices = (
                [(x, side) for side in _interior_and_ends(span)] for x, span in spans.items()
            )
            pending = [
                Region(
                    self.region.bounds | {x: s for x, s in cell if isinstance(s, tuple)},
                    self.region.fixed | {x: s for x, s in cell if isinstance(s, Term)},
                )
                for cell in product(*choices)
            ]
        found: list[R] = []
        with allowance(_QUESTION_BUDGET), undefined_as_unknown():
            while pending:
                if len(found + pending) > _MOST_CELLS:
                    raise Undecided("the data fall into too many cases")
                cell = pending.pop(0)
                try:
                    found.append(job(cell))
                except Split as split:
                    if split.parameter in self.parameters.bounds or any(
                        map(has_root, split.points)
                    ):
                        raise self._as_callers_split(split) from None
                    pending += cell.split(split.parameter, split.points)
        return found

    def ask(
        self,
        g: Term,
        span: Interval,
        question: Callable[[Curve], R],
        others: Mapping[Atom, Interval] = {},
        one_period_will_do: bool = False,
        all_data: bool = False,
    ) -> list[R]:
        """The answers for a function of `T` on a range, for all values of its other symbols.

        Values for which it is nowhere defined are passed over, or with `all_data` are an obstacle.
        """
        if not g.symbols <= {T, *self.constants, *others}:
            raise Undecided("a reduction is left in what should be a function of one number")
        if any(map(has_root, (g, span.lo, span.hi))):
            raise Undecided("a part holds a number with no closed form")

        def job(cell: Region) -> list[R]:
            try:
                curve = curve_of(g, T, span, cell)
            except LossError:
                data = {x: cell.fixed[x] for x in others if x in cell.fixed}
                if not all_data and _has_no_value(g, data):
                    return []
                raise
            if curve.period and not one_period_will_do:
                raise Undecided("a part has endlessly many pieces")
            return [question(curve)]

        return [answer for answers in self.throughout(others, job) for answer in answers]


def once_per_context(
    rule: Callable[Concatenate[ProofContext, P], R],
) -> Callable[Concatenate[ProofContext, P], R]:
    """Keep a rule's result, or the obstacle that it met, for as long as its context."""

    @wraps(rule)
    def recalled(context: ProofContext, /, *args: P.args, **named: P.kwargs) -> R:
        if (key := (rule, *args)) not in context.memory:
            try:
                context.memory[key] = rule(context, *args, **named)
            except OutOfBudget:
                raise
            except Undecided as obstacle:
                context.memory[key] = obstacle
        if isinstance(found := context.memory[key], Undecided):
            raise found.with_traceback(None)
        return found  # type: ignore[return-value]

    return recalled


@contextmanager
def undefined_as_unknown() -> Iterator[None]:
    """A part of a formula that is undefined somewhere stops a proof, and is no user's error."""
    try:
        yield
    except (LossError, Undefined, ZeroDivisionError):
        raise Undecided("a part of the formula may have no value") from None


def _has_no_value(g: Term, data: Mapping[Atom, Term]) -> bool:
    """Whether the data make g undefined for every t, as q = 0 does to q*log(q/t)."""
    try:
        replaced(g, data.get)
    except ZeroDivisionError:
        return all(atom.head != "piecewise" for atom in g.all_atoms())
    return False


def _interior_and_ends(span: Interval) -> list[tuple[Term, Term] | Term]:
    ends = [end for end, closed in ((span.lo, span.lo_closed), (span.hi, span.hi_closed)) if closed]
    return [span.lo] if span.lo is span.hi else [(span.lo, span.hi), *ends]


def _equation(constraint: Term) -> tuple[Atom, Term] | None:
    """The leaf that a constraint such as sum(q) == 1 makes a number."""
    if constraint.atom and constraint.atom.head == "==" and not is_mask(constraint.atom):
        for left, right in (constraint.atom.args, constraint.atom.args[::-1]):
            if left.atom and left.atom.head == "sum" and not right.symbols:
                return left.atom, right
    return None
