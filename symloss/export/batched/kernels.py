"""The delicate functions of one number in a term, which the stabiliser compiles."""

from __future__ import annotations

from contextlib import suppress
from functools import cache

from symloss.algebra.budget import Undecided
from symloss.algebra.terms import (
    ONE,
    ZERO,
    Atom,
    Term,
    log,
    monomial,
    product,
    symbol,
    total,
)
from symloss.errors import LossError
from symloss.export.forms import build as build_program
from symloss.export.program import Program
from symloss.formula.tree import number
from symloss.functions import FUNCTIONS
from symloss.model import Domain, Loss, Variable
from symloss.multivariate.building import build, replaced
from symloss.multivariate.indexed import CONDITIONS, free, is_leaf, leaves, powers_in
from symloss.multivariate.lines import T
from symloss.multivariate.notation import scalar_node
from symloss.multivariate.rules.steps import Step, clusters, in_margin, of_root, power_sum, steps
from symloss.pieces import validate
from symloss.pieces.build import build as build_curve
from symloss.prove.region import Region


class Kernels:
    """Hands each delicate function of one number, such as log(cosh(t)), to the stabiliser."""

    def __init__(self) -> None:
        self.programs: dict[Term, Program] = {}
        self.compiled = cache(self._compiled)

    @property
    def kinked(self) -> list[str]:
        """The names of those that are written with kinks."""
        return [str(k) for k, outer in enumerate(self.programs, 1) if _kinks(outer)]

    def _compiled(self, term: Term) -> Term:
        """The term with a `kernel` atom for each such function."""
        if not term.symbols:
            return term
        if all(atom.head in CONDITIONS for atom in term.atoms()):  # A truth stays one.
            return replaced(term, self._inside)
        for step in steps(term, term.symbols):
            if kernel := self._kernel(step):
                return kernel
        if len(term.terms) > 1:
            return total(map(self.compiled, clusters(term, term.symbols)))
        alike: dict[frozenset[Atom], Term] = {}
        for atom, exponent in term.terms[0][0]:
            key = frozenset(leaves(atom.term) if atom.head != "exp" else ())
            alike[key] = alike.get(key, ONE) * monomial({atom: exponent})
        if len(alike) > 1:
            return product(map(self.compiled, alike.values())) * term.terms[0][1]
        return replaced(term, self._inside)

    def _inside(self, atom: Atom) -> Term:
        if atom.head in ("symbol", "entry") or not atom.args:
            return atom.term
        if atom.head in ("erf", "erfc") and atom.symbols:  # NumPy has neither.
            return self._kernel(Step(build(atom.head, T.term), atom.arg)) or atom.term
        kept = atom.args[:-1] if is_leaf(atom) else ()
        return build(atom.head, *kept, *map(self.compiled, atom.args[len(kept) :]), name=atom.name)

    def _kernel(self, step: Step) -> Term | None:
        (outer, inner), size = step, None
        roots = [atom for atom, exponent in powers_in(outer) if exponent % 1 and atom.head != "exp"]
        if _is_delicate(outer) and (roots or not free(inner)):
            # A probability rounds to 1 long before its margin leaves the floats. A margin for
            # every class takes K^2 numbers, which only a root, being steep at 0, is worth.
            outer, inner = in_margin(step) or step
        powers = power_sum(inner)
        if powers and powers[0].rational and (T in roots or _is_squared_length(step)):
            # A norm and the slope in it are finite where those of its power are not.
            outer, inner = of_root(outer, powers[0]), build("pow", inner, 1 / powers[0])
            size = step.inner if powers[0].rational == 2 else None
        bend = ZERO if size is None else _bend_at_zero(outer)
        if bend is ZERO and (not _is_delicate(outer) or _is_log1p(outer)):
            return None
        with suppress(LossError, Undecided):
            if outer not in self.programs:
                formula = scalar_node(replaced(outer, {T: symbol("t").term}.get))
                self.programs[outer] = build_program(validate(Loss(formula, (Variable("t"),))))
            name = str(list(self.programs).index(outer) + 1)
            kernel = Atom("kernel", self.compiled(inner), ZERO, name=name).term
            if size is None or bend is ZERO:
                return kernel
            # A norm passes on no derivatives at 0. This adds nothing but the Hessian there.
            return kernel + build("==", inner, ZERO) * size * bend / 2
        return None


def _is_squared_length(step: Step) -> bool:
    """Whether a delicate function is taken of a sum of squares, as in log(1 + norm(u)^2)."""
    p, squares = power_sum(step.inner) or (ZERO, [])
    is_plain = all((weight.rational or 0) > 0 for weight, _ in squares)
    return p.rational == 2 and is_plain and _is_delicate(step.outer)


def _bend_at_zero(function: Term) -> Term:
    """The second derivative just above 0, if the slope is 0 there. Otherwise 0."""
    with suppress(LossError, Undecided):
        above = Variable(T.name, Domain(number(0)))
        first = build_curve(scalar_node(function), above, Region()).pieces[0]
        if first.span.lo is ZERO and first.limit(-1, 1) is ZERO:
            return bend if (bend := first.limit(-1, 2)) and not bend.is_infinite else ZERO
    return ZERO


def _is_delicate(function: Term) -> bool:
    """Whether functions meet in it, to overflow or cancel. In 2*cos(t + 1) they do not."""
    calls = [atom for atom in function.all_atoms() if atom.head in FUNCTIONS and atom.symbols]
    roots = [
        a for m, _ in function.terms for a, e in m if a.head == "group" and a.symbols and e % 1
    ]
    special = any(
        a.head in ("erf", "erfc") or (a.head == "log" and len(a.arg.terms) > 1) for a in calls
    )
    summed = len(function.terms) > 1 or any(atom.head == "group" for atom in function.atoms())
    if _kinks(function) > 1:
        return True  # Kinks may cancel, where their subgradients do not add up to the slope.
    return special or len(calls) > 1 or (bool(calls or roots) and summed and not _is_wave(calls))


def _is_log1p(function: Term) -> bool:
    """Whether every library has it. It then stays a logarithm, whose weight may be 0."""
    return any((function / log(1 + side * T.term)).rational for side in (1, -1))


def _kinks(function: Term) -> int:
    return sum(a.head in ("abs", "max", "min") for a in function.all_atoms() if a.symbols)


def _is_wave(calls: list[Atom]) -> bool:
    return bool(calls) and all(atom.head in ("sin", "cos") for atom in calls)
