"""An indexed term as operations on arrays. `reducing` has those that take an axis away."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cache, reduce
from operator import add
from typing import NamedTuple

from symloss.export import expr
from symloss.export.arrays import guards, reducing
from symloss.export.arrays.entries import Entries
from symloss.export.arrays.norms import SIZE
from symloss.export.arrays.operations import (
    COMMON_FUNCTIONS,
    UNIT,
    Array,
    aligned,
    as_array,
    choice,
    chosen,
    operation,
    patched,
    together,
)
from symloss.export.arrays.peaks import PEAK, exponents_and_rest, sealed, with_peaks_apart
from symloss.export.expr import Expr, call, constant
from symloss.multivariate.building import opposite
from symloss.multivariate.indexed import (
    CONDITIONS,
    REDUCTIONS,
    is_leaf,
    is_mask,
    kernel_of,
    name_of,
    split,
)
from symloss.multivariate.problem import Problem
from symloss.multivariate.rules.steps import is_linear
from symloss.pieces.floats import to_float
from symloss.terms import ONE, ZERO, Atom, Exponent, Term, product, total


class Factor(NamedTuple):
    array: Array
    divides: bool = False


class Writer:
    """Code that `autodiff` will follow keeps to the `guards` that the methods are given."""

    def __init__(
        self, problem: Problem, inputs: Mapping[str, Expr], autodiff: bool, fused: bool = False
    ) -> None:
        self.autodiff = autodiff
        self.fused = fused  # Whether to use PyTorch's softmax kernels, which share no work.
        self._terms, self._atoms = cache(self._term), cache(self._atom)
        self.truth = cache(self._truth)
        # For what autodiff does not enter: conditions, peaks and scales.
        self.plain = Writer(problem, inputs, False, fused) if autodiff else self
        self.entries = Entries(problem, inputs, self.plain.term)
        logits = (atom.args[2] for atom in problem.term.all_atoms() if atom.head == "logsumexp")
        self._logits = {name_of(x) for logit in logits for x in logit.atoms() if x.head == "entry"}

    def term(self, term: Term, guard: Term = ONE) -> Array:
        return self._terms(term, guard)

    def atom(self, atom: Atom, guard: Term = ONE) -> Array:
        return self._atoms(atom, guard)

    def _term(self, term: Term, guard: Term) -> Array:
        if not term.symbols:
            infinity = math.copysign(math.inf, term.leading_sign)
            return Array(constant(infinity if term.is_infinite else to_float(term)))
        if halves := _on_both_sides(term):
            return self._piecewise(*halves, guard)
        # Logarithms come last, so that a peak first cancels against the entry that it equals.
        parts = sorted(with_peaks_apart(term).summands(), key=_lateness)
        values, axes = together([self.product(*self.factors(part, guard)) for part in parts])
        return Array(reduce(add, values), axes)

    def within(self, guard: Term, condition: Term, branch: Term) -> Term:
        return guards.within(guard, condition, branch) if self.autodiff else ONE

    def operand(self, term: Term, guard: Term, harmless: float = guards.HARMLESS) -> Array:
        """What an operation that is not linear is applied to."""
        if guard is ONE or term.symbols <= self.entries.lengths:
            return self.term(term)
        has_branches = any(atom.head == "piecewise" for atom in term.atoms())
        if not has_branches and not is_linear(term, term.symbols):  # Its own operands are guarded.
            return self.term(term, guard)
        return chosen(self.truth(guard), self.term(term, guard), harmless)

    def factors(self, summand: Term, guard: Term) -> tuple[list[Factor], Term]:
        """The factors, a constant first, and the conditions without which the summand is 0."""
        summand, mask = split(summand, lambda atom: atom.head in CONDITIONS)
        others, steps = split(sealed(summand), lambda atom: atom.head == "Heaviside")
        if guards.may_be_infinite(others):  # The losing side of a max has a step of 0.
            mask = product([mask, *(Atom("!=", step.term, ZERO).term for step in steps.atoms())])
        exponents, rest = exponents_and_rest(sealed(summand))
        scale, rest = split(rest, lambda atom: bool(atom.symbols))
        guard = self.within(guard, mask, summand)
        factors = [Factor(Array(constant(to_float(scale))))]
        for exponent in exponents:
            power, axes = self.operand(exponent, guard, -math.inf)
            factors.append(Factor(Array(operation("exp", power), axes)))
        powers = [(atom, e) for atom, e in sealed(rest).powers if atom.head != "scale"]
        if len(powers) == 1 and powers[0][1] == 1 and not exponents:
            factors.append(Factor(self.atom(powers[0][0], guard)))
        else:
            unbounded = [(a, e) for a, e in powers if e > 0 and self._may_be_ruled_out(a)]
            factors += [self._power(a, e, guard) for a, e in powers if (a, e) not in unbounded]
            weights = [array for array, divides in factors if array.axes and not divides]
            factors += [self._power(atom, e, guard, weights) for atom, e in unbounded]
        if scales := [(atom, e) for atom, e in sealed(rest).powers if atom.head == "scale"]:
            factors.append(Factor(self._ratio(scales)))
        return factors, mask

    def product(self, factors: Sequence[Factor], mask: Term = ONE) -> Array:
        """The factors with few axes are multiplied first."""
        result = Array(expr.ONE)
        for factor, divides in sorted(factors, key=lambda f: (f.divides, len(f.array.axes))):
            (a, b), axes = together([result, factor])
            result = Array(a / b if divides else a * b, axes)
        if mask is ONE:
            return result
        if result.value.number is not None:
            keep = self.truth(mask)
            return Array(result.value * operation("indicator", keep.value, UNIT), keep.axes)
        return self.choice(mask, result, 0)

    def choice(self, when: Term, then: Array, otherwise: Array | float) -> Array:
        other = otherwise if isinstance(otherwise, Array) else Array(constant(otherwise))
        if when.atom and is_mask(when.atom) and when.atom.head == "!=":
            return patched(self.truth(opposite(when.atom)), other, then)
        if when.atom and is_mask(when.atom) and when.atom.head == "==":
            return patched(self.truth(when), then, other)
        return chosen(self.truth(when), then, other)

    def _ratio(self, scales: Sequence[tuple[Atom, Exponent]]) -> Array:
        """Scales multiply and divide by turns, since a square may leave the floats."""
        values, axes = together([self.atom(atom) for atom, _ in scales])
        result, left = expr.ONE, [exponent for _, exponent in scales]
        while any(left):
            for k, value in sorted(enumerate(values), key=lambda pair: left[pair[0]] < 0):
                if step := max(-1, min(1, left[k])):
                    result *= value if step == 1 else operation("pow", value, float(step))
                    left[k] -= step
        return Array(result, axes)

    def _may_be_ruled_out(self, atom: Atom) -> bool:
        """Whether a logit of -inf, which rules a class out, makes it infinite."""
        if atom.head in ("group", "whole", "kernel"):
            return any(self._may_be_ruled_out(a) for arg in atom.args for a in arg.atoms())
        return atom.head == "log_share" or (atom.head == "entry" and name_of(atom) in self._logits)

    def _power(
        self, atom: Atom, exponent: Exponent, guard: Term, weights: Sequence[Array] = ()
    ) -> Factor:
        """Where one of the `weights` is 0, an infinite base or kernel's operand is taken as 0."""
        if atom.head == "kernel" and weights:
            operands = [_unless_weightless(self.operand(arg, guard), weights) for arg in atom.args]
            values, axes = together(operands)
            base, weights = self._function(atom, values), ()
        elif (is_leaf(atom) or atom.head == "group") and guard is not ONE:
            base, axes = self.operand(atom.term, guard)
        else:
            base, axes = self.atom(atom, guard)
        base = _unless_weightless(Array(base, axes), weights).value
        if (exponent < 0 or exponent % 1) and atom.name == SIZE:
            return Factor(Array(operation("root_or_zero", base, float(exponent)), axes))
        size = float(max(exponent, -exponent))
        plain = {0.5: operation("sqrt", base), 1: base, 2: base * base}
        return Factor(Array(plain.get(size) or operation("pow", base, size), axes), exponent < 0)

    def _truth(self, term: Term) -> Array:
        """A product of conditions, as booleans."""
        if not term.symbols:
            return Array(call(">", UNIT, int(term is ZERO)))
        values, axes = together([self._condition(atom) for atom in term.atoms()])
        return Array(reduce(lambda a, b: call("and", a, b), values), axes)

    def _condition(self, atom: Atom) -> Array:
        if atom.head in ("or", "not"):
            values, axes = together([self.truth(arg) for arg in atom.args])
        else:
            read = self.entries.integers if is_mask(atom) else self.plain.term
            values, axes = together([read(arg) for arg in atom.args])
        if atom.head in ("not", "!="):
            holds = values[0] if atom.head == "not" else call("==", *values)
            return Array(operation("logical_not", holds), axes)
        return Array(reduce(lambda a, b: call(atom.head, a, b), values), axes)

    def _piecewise(self, value: Term, when: Term, rest: Term, guard: Term) -> Array:
        then = self.term(value, self.within(guard, when, value))
        otherwise = self.term(rest, self.within(guard, Atom("not", when).term, rest))
        return self.choice(when, then, otherwise)

    def _atom(self, atom: Atom, guard: Term) -> Array:
        head = atom.head
        if self.autodiff and (head == "scale" or atom.name == PEAK):
            return self.plain.atom(atom)
        if head in ("symbol", "entry", "shift"):
            value, axes = self.entries.leaf(atom)
            is_integer = self.entries.is_integer(atom)
            return Array(operation("indicator", value, UNIT) if is_integer else value, axes)
        if head in REDUCTIONS:
            return reducing.reduction(self, atom, guard)
        if head in ("group", "whole"):
            return self.term(atom.arg, guard)
        if head == "piecewise":
            then, when, otherwise = atom.args
            return self._piecewise(then, when, otherwise, guard)
        if head == "log" and atom.arg.constant_part == 1:
            small, axes = self.operand(atom.arg - 1, guard)
            return Array(operation("log1p", small), axes)
        operands = atom.args
        if self.autodiff and head in ("max", "min") and not atom.name:
            side = 1 if head == "max" else -1
            operands = tuple(guards.contender(arg, _others(atom, arg), side) for arg in atom.args)
        values, axes = together([self.operand(arg, guard) for arg in operands])
        return Array(self._function(atom, values), axes)

    def _function(self, atom: Atom, values: list[Expr]) -> Expr:
        u = values[0]
        match atom.head:
            case "kernel":
                return operation("kernel", *map(as_array, values), options=kernel_of(atom))
            case "scale":
                return operation("scale_of", u)
            case "Heaviside":
                return 0.5 * operation("sign", u) + 0.5
            case "pow":
                op = "root_or_zero" if atom.arg.atom and atom.arg.atom.name == SIZE else "pow"
                return operation(op, *map(as_array, values))
            case "min" if atom.name:
                return operation("at_most", *values)
            case "max" | "min":
                ranked = sorted(values, key=lambda value: value.number is not None)
                best = reduce(lambda a, b: _better(atom.head, a, b), ranked)
                return operation("finite", best) if atom.name == PEAK else best
        return operation(COMMON_FUNCTIONS[atom.head], u)


def _unless_weightless(array: Array, weights: Sequence[Array]) -> Array:
    value, axes = array
    own = [aligned(weight, axes) for weight in weights if set(weight.axes) <= set(axes)]
    return Array(operation("unless_weightless", value, *own), axes) if own else array


def _others(extreme: Atom, operand: Term) -> Term:
    first, *rest = (arg for arg in extreme.args if arg is not operand)
    return Atom(extreme.head, first, *rest).term if rest else first


def _better(head: str, a: Expr, b: Expr) -> Expr:
    """The max or the min. A number takes a tie, so that there is no slope."""
    if b.number is None:
        return operation(f"{head}imum", a, b)
    if (head, b.number) == ("max", 0):
        return operation("positive_part", a)
    return choice(call("<=" if head == "max" else ">=", a, b), b, a)


def _on_both_sides(term: Term) -> tuple[Term, Term, Term] | None:
    """For m*a + (1 - m)*b with a mask m: a, m and b."""
    for mask in filter(is_mask, term.atoms()):
        parts: dict[Atom | None, list[Term]] = {mask: [], opposite(mask).atom: []}
        for summand in term.summands():
            rest, side = split(summand, parts.__contains__)
            parts.setdefault(side.atom, []).append(rest)
        if len(parts) == 2 and all(parts.values()):
            then, otherwise = map(total, parts.values())
            return then, mask.term, otherwise
    return None


def _lateness(summand: Term) -> tuple[bool, bool]:
    return any(atom.head == "log" for atom in summand.atoms()), summand.coefficient < 0
