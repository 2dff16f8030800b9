"""Making a term safe in floating point, without changing its value."""

from __future__ import annotations

from contextlib import suppress
from functools import cache

from symloss.algebra.budget import Undecided
from symloss.algebra.calculus import rewrite
from symloss.algebra.functions import FUNCTIONS
from symloss.algebra.terms import (
    ONE,
    ZERO,
    Atom,
    Exponent,
    Term,
    as_exponent,
    exp,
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
from symloss.model import Domain, Loss, Variable
from symloss.multivariate.building import build, replaced
from symloss.multivariate.indexed import bound, free, is_leaf, is_mask, leaves, powers_in, split
from symloss.multivariate.lines import T
from symloss.multivariate.notation import scalar_node, softmaxes
from symloss.multivariate.rules.steps import Step, clusters, moves, power_sum, steps
from symloss.pieces import validate
from symloss.pieces.build import build as build_curve
from symloss.prove.region import Region


class Kernels:
    """Hands each delicate function of one number, such as log(cosh(t)), to the stabiliser."""

    def __init__(self) -> None:
        self.programs: dict[Term, Program] = {}
        self.compiled = cache(self._compiled)

    def _compiled(self, term: Term) -> Term:
        """The term with a `kernel` atom for each such function."""
        if not term.symbols:
            return term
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
        has_root = any(atom is T and exponent % 1 for atom, exponent in powers_in(outer))
        if has_root and (powers := power_sum(inner)) and powers[0].rational:
            # The slope in a norm is finite where that in its power is not. exp keeps t positive.
            outer = replaced(
                replaced(outer, {T: exp(powers[0] * T.term)}.get), {T: log(T.term)}.get
            )
            inner = build("pow", inner, 1 / powers[0])
            size = step.inner if powers[0].rational == 2 else None
        if not _is_delicate(outer):
            return None
        with suppress(LossError, Undecided):
            if outer not in self.programs:
                formula = scalar_node(replaced(outer, {T: symbol("t").term}.get))
                self.programs[outer] = build_program(validate(Loss(formula, (Variable("t"),))))
            name = str(list(self.programs).index(outer) + 1)
            kernel = Atom("kernel", self.compiled(inner), ZERO, name=name).term
            if size is None or (bend := _bend_at_zero(outer)) is ZERO:
                return kernel
            # A norm passes on no derivatives at 0. This adds nothing but the Hessian there.
            return kernel + build("==", size, ZERO) * size * bend / 2
        return None


def _bend_at_zero(function: Term) -> Term:
    """The second derivative just above 0, if the slope is 0 there. Otherwise 0."""
    with suppress(LossError, Undecided):
        above = Variable(T.name, Domain(number(0)))
        first = build_curve(scalar_node(function), above, Region()).pieces[0]
        if first.span.lo is ZERO and first.limit(-1, 1) is ZERO:
            return bend if (bend := first.limit(-1, 2)) and not bend.is_infinite else ZERO
    return ZERO


def without_false_kinks(term: Term) -> Term:
    """With u^2 for abs(u)^2, whose Hessian at 0 the chain rule would miss."""

    def image(atom: Atom, exponent: Exponent) -> Term | None:
        args = tuple(map(without_false_kinks, atom.args))
        if atom.head == "abs" and exponent % 2 == 0:
            return args[0] ** exponent
        return None if args == atom.args else build(atom.head, *args, name=atom.name) ** exponent

    return rewrite(term, image)


def with_absent_logarithms(term: Term, moving: frozenset[Atom]) -> Term:
    """With y*log(p) as 0 where the datum y is 0 and the logarithm has no value, as is usual."""

    def guarded(part: Term) -> Term:
        weight, rest = split(part, lambda atom: atom.head == "log" or moves(atom.term, moving))
        logs = [atom for atom in rest.atoms() if atom.head == "log" and atom.symbols]
        is_data = any(leaf.head == "entry" for leaf in leaves(weight))
        if not is_data or len(logs) != 1 or any(a.head == "exp" for a in logs[0].arg.atoms()):
            return part
        present = build("or", build("!=", weight, ZERO), build(">", logs[0].arg, ZERO))
        return present * part

    def inside(atom: Atom) -> Term | None:
        if atom.head != "sum":
            return None
        body = total(map(guarded, replaced(atom.args[2], inside).summands()))
        return build("sum", *atom.args[:2], body)

    return replaced(term, inside)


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
    if sum(a.head in ("abs", "max", "min") for a in function.all_atoms() if a.symbols) > 1:
        return True  # Kinks may cancel, where their subgradients do not add up to the slope.
    return special or len(calls) > 1 or (bool(calls or roots) and summed and not _is_wave(calls))


def _is_wave(calls: list[Atom]) -> bool:
    return bool(calls) and all(atom.head in ("sin", "cos") for atom in calls)


def exponent_and_rest(summand: Term) -> tuple[Term, Term]:
    """u and r with r*exp(u) the summand. The peak of each sum of exponentials goes into u."""
    rest, exponentials = split(summand, lambda atom: atom.head == "exp" and bool(atom.symbols))
    exponent = total(atom.arg * e for atom, e in exponentials.terms[0][0])
    for atom, power in rest.terms[0][0] if len(rest.terms) == 1 else ():
        if atom.head in ("group", "sum") and not atom.name and (scaled := _scaled(atom)):
            exponent, rest = (
                exponent + power * scaled[0],
                rest * monomial({atom: -power, scaled[1]: power}),
            )
    for normaliser, (logit, _) in softmaxes(exponent):
        unit = logit - normaliser.term
        if free(unit) - free(exponent - unit) and free(exponent - unit):
            exponent, rest = exponent - unit, rest * Atom("tame", exp(unit)).term
    for m, c in exponent.terms:
        if (
            len(m) == 1
            and m[0][0].head == "logsumexp"
            and m[0][1] == 1
            and (scaled := _scaled(m[0][0]))
        ):
            exponent += c * (scaled[0] - m[0][0].term)
            rest *= monomial({scaled[1]: as_exponent(c)})
    return exponent, rest


def with_peaks_apart(term: Term) -> Term:
    """Each logarithm of a sum of exponentials as the peak, plus the logarithm of a tame sum."""
    parts = []
    for part in term.summands():
        weight, rest = split(part, lambda atom: atom.head in ("logsumexp", "log"))
        scaled = _scaled(rest.atom) if rest.atom else None
        parts.append(weight * (scaled[0] + Atom("log", scaled[1].term).term) if scaled else part)
    return total(parts)


def _scaled(atom: Atom) -> tuple[Term, Atom] | None:
    """For a sum of exponentials: the greatest exponent, and the sum after it is taken from each.

    The atoms are made directly, since `build` would put the peak back.
    """
    if atom.head == "logsumexp":
        peak = Atom("amax", *atom.args, name="peak").term
        return peak, Atom("sum", *atom.args[:2], exp(atom.args[2] - peak), name="tame")
    if atom.head == "sum":
        i, mask, body = atom.args
        exponent, rest = exponent_and_rest(body) if len(body.terms) == 1 else (ZERO, body)
        if bound(atom) not in free(exponent):
            return None
        never_empty = all(each.head == "!=" for each in mask.atoms())
        peak = Atom("amax", i, mask if never_empty else ONE, exponent, name="peak").term
        return peak, Atom("sum", i, mask, rest * exp(exponent - peak), name="tame")
    exponents = [
        total(a.arg * e for a, e in m if a.head == "exp" and a.symbols) for m, _ in atom.arg.terms
    ]
    if len(set(exponents)) < 2 or any(map(is_mask, atom.arg.atoms())):
        return None
    peak = Atom("max", *dict.fromkeys(exponents), name="peak").term
    return peak, Atom("tame", total(part * exp(-peak) for part in atom.arg.summands()))
