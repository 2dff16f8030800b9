"""The delicate entrywise parts of a term, which the stabiliser compiles into kernels."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache

from symloss.errors import LossError
from symloss.export.arrays.mixtures import exposed_sums
from symloss.export.arrays.operations import COMMON_FUNCTIONS
from symloss.export.forms import build as build_program
from symloss.export.program import Accuracy, Program
from symloss.formula.tree import Node
from symloss.functions import FUNCTIONS
from symloss.model import Domain, Loss, Variable
from symloss.multivariate.building import build, rebuilt, replaced, with_arguments, with_leaves
from symloss.multivariate.indexed import (
    CONDITIONS,
    kernel,
    leaves,
    name_of,
    powers_in,
    scalar_atoms,
    split,
)
from symloss.multivariate.lines import T
from symloss.multivariate.notation import scalar_node, text
from symloss.multivariate.problem import Problem
from symloss.multivariate.rules.steps import Step, clusters, of_root, power_sum, steps
from symloss.pieces import validate
from symloss.pieces.from_terms import as_formula, curve_of
from symloss.prove.region import Region
from symloss.terms import ONE, OO, ZERO, Atom, Term, log, monomial, product, symbol, total
from symloss.terms.budget import Undecided
from symloss.terms.interval import Interval

_MOST_INPUTS = 4


class Kernels:
    """Hands each delicate entrywise function, such as log(cosh(t)), to the stabiliser.

    With `joint`, so are those of several numbers. The programs' names start with `name`.
    """

    def __init__(self, term: Term, problem: Problem, joint: bool, name: str) -> None:
        self._problem, self._joint, self._name = problem, joint, name
        self._names: dict[Loss, str] = {}
        self.programs: dict[str, Program] = {}
        self.kinked: set[str] = set()  # The programs that are written with kinks.
        self._exposed = exposed_sums(term)
        self.compiled = cache(self._compiled)
        self.term = self.compiled(term)

    @property
    def accuracy(self) -> Accuracy:
        return sum((program.accuracy for program in self.programs.values()), Accuracy())

    @property
    def has_joint_part(self) -> bool:
        return any(len(program.inputs) > 1 for program in self.programs.values())

    def _compiled(self, term: Term) -> Term:
        """The term with a `kernel` atom for each such function."""
        if not term.symbols:
            return term
        if all(atom.head in CONDITIONS for atom in term.atoms()):  # A truth stays one.
            return replaced(term, self._inside)
        for step in steps(term, term.symbols):
            if found := self._of_one_number(step):
                return found
        if self._joint and (found := self._of_several_numbers(term)):
            return found
        if len(term.terms) > 1:
            return total(map(self.compiled, clusters(term, term.symbols)))
        alike: dict[frozenset[Atom], Term] = {}
        for atom, exponent in term.powers:
            key = frozenset(leaves(atom.term) if atom.head != "exp" else ())
            alike[key] = alike.get(key, ONE) * monomial({atom: exponent})
        if len(alike) > 1:
            return product(map(self.compiled, alike.values())) * term.coefficient
        return replaced(term, self._inside)

    def _inside(self, atom: Atom) -> Term:
        if _is_uncommon(atom):
            function = build(atom.head, T.term)
            if found := self._kernel(function, {T: atom.arg}):
                return found
            raise LossError(f"{text(atom.term)} cannot be exported.")
        is_exposed = atom in self._exposed and len(atom.args[2].terms) == 1
        return rebuilt(atom, self._beside_exponentials if is_exposed else self.compiled)

    def _beside_exponentials(self, summand: Term) -> Term:
        """They stay out of kernels, so that a sum of them can have its peak taken out."""
        rest, exponentials = split(summand, lambda atom: atom.head == "exp")
        return self.compiled(rest) * with_arguments(exponentials, self.compiled)

    def _of_one_number(self, step: Step) -> Term | None:
        if _is_logarithm_of_exponentials(step):
            return None
        (outer, inner), square = step, None
        has_root = any(atom is T and exponent % 1 for atom, exponent in powers_in(outer))
        powers = power_sum(inner)
        if powers and powers[0].rational and (has_root or _is_squared_length(step)):
            # A norm and the slope in it are finite where those of its power are not.
            outer, inner = of_root(outer, powers[0]), build("pow", inner, 1 / powers[0])
            square = step.inner if powers[0].rational == 2 else None
        curvature = ZERO if square is None else _curvature_at_zero(outer)
        if curvature is ZERO and (not _is_delicate(outer) or _is_log1p(outer)):
            return None
        found = self._kernel(outer, {T: inner})
        if found is None or square is None or curvature is ZERO:
            return found
        # A norm passes on no derivatives at 0. This adds nothing but the Hessian there.
        return found + build("==", inner, ZERO) * square * curvature / 2

    def _of_several_numbers(self, term: Term) -> Term | None:
        inputs, atoms = leaves(term), scalar_atoms(term)
        is_entrywise = all(atom.head in ("symbol", "entry") for atom in inputs)
        has_function = any(atom.head in FUNCTIONS and atom.symbols for atom in atoms)
        is_one_call = len(term.terms) == 1 and len(term.powers) == 1
        if not is_entrywise or not has_function or is_one_call:
            return None
        if not 1 < len(inputs) <= _MOST_INPUTS:
            return None
        names = {atom: symbol(f"t{k}") for k, atom in enumerate(inputs)}
        function = with_leaves(term, {atom: name.term for atom, name in names.items()})
        return self._kernel(function, {name: atom.term for atom, name in names.items()})

    def _kernel(self, function: Term, operands: Mapping[Atom, Term]) -> Term | None:
        """The function of some symbols at some operands, if the stabiliser takes it."""
        if OO.atom in function.all_atoms():
            return None
        names = {x: f"u{k}" for k, x in enumerate(operands)}
        images = {x.name: Node("symbol", value=name) for x, name in names.items()}
        is_joint = len(operands) > 1  # For one number, the stabiliser finds the domain.
        variables = (
            Variable(names[x], self._domain(u) if is_joint else Domain())
            for x, u in operands.items()
        )
        try:
            loss = Loss(scalar_node(function).substitute(images), tuple(variables))
            if loss not in self._names:
                program = build_program(loss if is_joint else validate(loss), "variable")
                self._names[loss] = name = f"{self._name}{len(self._names) + 1}"
                self.programs[name] = program
        except (LossError, Undecided):  # It is then computed as it is written.
            return None
        if _kinks(function):
            self.kinked.add(self._names[loss])
        return kernel(self._names[loss], (), *map(self.compiled, operands.values()))

    def _domain(self, operand: Term) -> Domain:
        span = self._problem.ranges.get(name_of(operand.atoms()[0]))
        return Domain(as_formula(span.lo), as_formula(span.hi), *span[2:]) if span else Domain()


def _is_uncommon(atom: Atom) -> bool:
    """Whether it is a function that some library lacks."""
    return atom.head in FUNCTIONS and atom.head not in COMMON_FUNCTIONS and bool(atom.symbols)


def _is_logarithm_of_exponentials(step: Step) -> bool:
    """Whether a kernel would hide from `peaks` that the logarithm of such a sum is taken."""
    calls = {
        atom.head for atom in step.outer.all_atoms() if atom.head in FUNCTIONS and atom.symbols
    }
    sums = [step.inner, *(atom.args[2] for atom in step.inner.atoms() if atom.head == "sum")]
    return calls == {"log"} and any(atom.head == "exp" for part in sums for atom in part.atoms())


def _is_squared_length(step: Step) -> bool:
    """Whether a delicate function is taken of a sum of squares, as in log(1 + norm(u)^2)."""
    p, squares = power_sum(step.inner) or (ZERO, [])
    is_plain = all((weight.rational or 0) > 0 for weight, _ in squares)
    return p.rational == 2 and is_plain and _is_delicate(step.outer)


def _curvature_at_zero(function: Term) -> Term:
    """The second derivative just above 0, if the slope is 0 there. Otherwise 0."""
    try:
        first = curve_of(function, T, Interval(ZERO), Region()).pieces[0]
        is_flat = first.span.lo is ZERO and first.limit(-1, 1) is ZERO
        curvature = first.limit(-1, 2) if is_flat else None
    except (LossError, Undecided):
        return ZERO
    return curvature if curvature and not curvature.is_infinite else ZERO


def _is_delicate(function: Term) -> bool:
    """Whether functions meet in it, to overflow, cancel or give 0/0. In 2*cos(t + 1) none do."""
    if _kinks(function) > 1:
        return True  # Kinks may cancel, where their subgradients do not add up to the slope.
    calls = [atom for atom in function.all_atoms() if atom.head in FUNCTIONS and atom.symbols]
    if len(calls) > 1 or any(
        _is_uncommon(a) or (a.head == "log" and len(a.arg.terms) > 1) for a in calls
    ):
        return True
    rows = [[(a, e) for a, e in powers if a.symbols] for powers, _ in function.terms]
    is_quotient = any(
        len(row) > 1 and any(e < 0 and a.head != "exp" for a, e in row) for row in rows
    )
    has_root = any(a.head == "group" and e % 1 for row in rows for a, e in row)
    is_sum = len(rows) > 1 or any(atom.head == "group" for atom in function.atoms())
    return is_quotient or ((bool(calls) or has_root) and is_sum and not _are_sinusoids(calls))


def _is_log1p(function: Term) -> bool:
    """Whether every library has it. It then stays a logarithm, whose weight may be 0."""
    return any((function / log(1 + side * T.term)).rational for side in (1, -1))


def _kinks(function: Term) -> int:
    return sum(a.head in ("abs", "max", "min") for a in function.all_atoms() if a.symbols)


def _are_sinusoids(calls: list[Atom]) -> bool:
    return bool(calls) and all(atom.head in ("sin", "cos") for atom in calls)
