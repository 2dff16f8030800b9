"""A formula written out at given lengths, as a list of steps on balls with reverse-mode slopes."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from itertools import combinations
from typing import Any, NamedTuple

from flint import arb

from symloss.algebra.balls import ball_sign, taylor
from symloss.formula.tree import RELATIONS, Node, cases
from symloss.functions import call
from symloss.model import Shape
from symloss.terms import as_fmpq, symbol

_ARGUMENT = symbol("argument")
_NAN, _ZERO, _ONE = arb.nan(), arb(0), arb(1)
_EITHER = arb(0.5, 0.5)  # The weight of an operand of max that may or may not be the greatest.
_OWN = "own"  # Marks a step that is only how a logsumexp is written out.
_MOST_RIVALS = 8  # Operands of a max whose ties are looked for.
_BETWEEN_TERMS = {"sum": "add", "logsumexp": "add", "max": "max", "min": "min"}

Slopes = Sequence[tuple[int, arb]]  # Some operands of a step, and its slope in each.


class _Step(NamedTuple):
    op: str
    operands: tuple[int, ...] = ()
    value: Any = None


class Run(NamedTuple):
    value: arb
    steps: list[tuple[str, arb]]  # Each operation on the way, and its result.
    gradient: list[arb]  # In each of the tape's inputs.
    on_kink: bool
    signs: list[int]


class Tape:
    def __init__(
        self,
        formula: Node,
        variables: Collection[str],
        shapes: Mapping[str, Shape],
        lengths: Mapping[Any, int],
        labels: Mapping[str, Any],
    ) -> None:
        """`formula` is written entry by entry. The labels' values are built into the steps."""
        self._variables, self._shapes, self._lengths, self._labels = (
            variables,
            shapes,
            lengths,
            labels,
        )
        self._slots: dict[_Step, int] = {}
        self._steps: list[_Step] = []
        self._varies: list[bool] = []
        self._known: dict[object, int] = {}
        self._indices: dict[int, frozenset[object]] = {}
        self._result = self._written(formula, {})
        self._input_slots = [k for k, step in enumerate(self._steps) if step.op == "input"]
        self.inputs: list[tuple[str, tuple[int, ...]]] = [
            self._steps[k].value for k in self._input_slots
        ]

    def __len__(self) -> int:
        return len(self._steps)

    def _step(self, op: str, *operands: int, value: Any = None) -> int:
        step = _Step(op, operands, value)
        if step not in self._slots:
            self._slots[step] = len(self._steps)
            self._steps.append(step)
            passes_slope = op != "stop_gradient" and any(self._varies[k] for k in operands)
            self._varies.append(value[0] in self._variables if op == "input" else passes_slope)
        return self._slots[step]

    def _number(self, value: int | Fraction) -> int:
        return self._step("number", value=Fraction(value))

    def _free(self, node: Node) -> frozenset[object]:
        if id(node) not in self._indices:
            found = frozenset([node.value] if node.op == "bound" else ()).union(
                *map(self._free, node.args)
            )
            self._indices[id(node)] = found - {node.args[0].value} if node.op == "over" else found
        return self._indices[id(node)]

    def _written(self, node: Node, scope: Mapping[object, int]) -> int:
        key = (id(node), *(scope[index] for index in self._free(node)))
        if key not in self._known:
            self._known[key] = self._first_written(node, scope)
        return self._known[key]

    def _first_written(self, node: Node, scope: Mapping[object, int]) -> int:
        if node.op == "number":
            return self._step("number", value=node.value)
        if node.op == "bound":
            return self._number(scope[node.value])
        if node.op == "symbol" and node.value in self._lengths:
            return self._number(self._lengths[node.value])
        if node.op in ("symbol", "entry"):
            name = str(node.args[0].value if node.args else node.value)
            return self._entry(name, [self._whole(position, scope) for position in node.args[1:]])
        if node.op == "over":
            return self._reduction(node, scope)
        if node.op == "piecewise":
            slot = self._step("nan")
            for value, condition in reversed(cases(node)):
                slot = self._step(
                    "where", *(self._written(n, scope) for n in (condition, value)), slot
                )
            return slot
        operands = [self._written(arg, scope) for arg in node.args]
        return self._sum(operands) if node.op == "add" else self._step(node.op, *operands)

    def _sum(self, terms: list[int]) -> int:
        """With x - x left out, since it is exactly 0, and a distance to oneself has no slope."""
        for term in list(terms):
            step = self._steps[term]
            if step.op == "neg" and term in terms and step.operands[0] in terms:
                terms.remove(term)
                terms.remove(step.operands[0])
        return self._step("add", *terms)

    def _whole(self, node: Node, scope: Mapping[object, int]) -> int:
        """A subscript or a length."""
        if node.op == "add":
            return sum(self._whole(arg, scope) for arg in node.args)
        if node.op == "neg":
            return -self._whole(node.args[0], scope)
        if node.op in ("max", "min"):
            return (max if node.op == "max" else min)(self._whole(arg, scope) for arg in node.args)
        return int(self._steps[self._written(node, scope)].value)

    def _entry(self, name: str, subscripts: list[int]) -> int:
        lengths = [self._lengths[size] for size in self._shapes[name]]
        if not all(0 <= k < length for k, length in zip(subscripts, lengths, strict=True)):
            return self._step("nan")
        if name in self._labels:
            return self._number(int(self._labels[name][tuple(subscripts)]))
        return self._step("input", value=(name, tuple(subscripts)))

    def _reduction(self, node: Node, scope: Mapping[object, int]) -> int:
        (index, condition, body), op = node.args, _BETWEEN_TERMS[str(node.value)]
        infinity = self._step("oo")
        absent = {"add": self._number(0), "min": infinity, "max": self._step("neg", infinity)}[op]
        terms = []
        for k in range(self._whole(index.args[0], scope)):
            inner = {**scope, index.value: k}
            term = self._written(body, inner)
            if node.value == "logsumexp":
                term = self._step("exp", term, value=_OWN)
            if condition.op != "true":
                term = self._step("where", self._written(condition, inner), term, absent)
            terms.append(term)
        if node.value == "logsumexp":
            return self._step("log", self._step(op, *terms, value=_OWN))
        return self._step(op, *terms)

    def run(self, inputs: Sequence[arb]) -> Run:
        """At the working precision."""
        values: list[arb] = []
        slopes: list[Slopes] = []
        given, signs, tied = iter(inputs), list[int](), set()
        for slot, step in enumerate(self._steps):
            operands = [values[k] for k in step.operands]
            value, own = (next(given), ()) if step.op == "input" else self._applied(step, operands)
            values.append(value)
            slopes.append(own)
            if self._varies[slot]:
                gaps = _critical(step.op, operands, value)
                signs += map(ball_sign, gaps)
                if step.op in ("abs", "sign", "max", "min", *RELATIONS) and any(
                    g == 0 for g in gaps
                ):
                    tied.add(slot)
        adjoints, on_kink = {self._result: _ONE}, False
        for slot in reversed(range(len(values))):
            if slot in adjoints:
                on_kink |= slot in tied
                for position, slope in slopes[slot]:
                    if self._varies[k := self._steps[slot].operands[position]]:
                        adjoints[k] = adjoints.get(k, _ZERO) + adjoints[slot] * slope
        results = zip(self._steps, values, strict=True)
        steps = [(step.op, value) for step, value in results if step.value is None]
        gradient = [adjoints.get(slot, _ZERO) for slot in self._input_slots]
        return Run(values[self._result], steps, gradient, on_kink, signs)

    def _applied(self, step: _Step, operands: list[arb]) -> tuple[arb, Slopes]:
        if step.op == "number":
            return arb(as_fmpq(step.value)), ()
        if step.op == "mul":
            for k, factor in zip(step.operands, operands, strict=True):
                if factor == 0 and not self._varies[k]:  # As a mask or a weight of 0 drops a term.
                    return _ZERO, ()
        return _value_and_slopes(step.op, operands)


def _critical(op: str, operands: Sequence[arb], value: arb) -> list[arb]:
    """The quantities at whose zeros a step has a joint, a pole, an edge or a zero."""
    if op in RELATIONS:
        return [operands[0] - operands[1]]
    if op in ("max", "min"):
        return [a - b for a, b in combinations(operands[:_MOST_RIVALS], 2)]
    if op in ("abs", "sign", "sqrt", "pow", "exp"):
        return [operands[0]]
    return [value] if op == "log" else [operands[1]] if op == "div" else []


def _value_and_slopes(op: str, operands: list[arb]) -> tuple[arb, Slopes]:
    """A condition is 1 or 0. Its slope of 0 lets the reverse pass see a tie in it."""
    u, v = (*operands, _NAN, _NAN)[:2]
    match op:
        case "add":
            return sum(operands, _ZERO), [(k, _ONE) for k in range(len(operands))]
        case "mul":
            others = (operands[:k] + operands[k + 1 :] for k in range(len(operands)))
            return _product(operands), list(enumerate(map(_product, others)))
        case "neg":
            return -u, [(0, -_ONE)]
        case "div":
            return u / v, [(0, 1 / v), (1, -u / v / v)]
        case "exp":
            value = u.exp()
            return value, [(0, value)]
        case "log":
            return u.log(), [(0, 1 / u)]
        case "sqrt":
            value = u.sqrt()
            return value, [(0, 1 / (2 * value))]
        case "pow":
            value = _power(u, v)
            return value, [(0, v * _power(u, v - 1)), (1, _ZERO if value == 0 else value * u.log())]
        case "abs":
            return abs(u), [(0, u.sgn())]
        case "sign":
            return u.sgn(), [(0, _ZERO)]
        case "max" | "min":
            return _extreme(operands, 1 if op == "max" else -1)
        case "where":
            taken = 1 if u == 1 else 2
            return operands[taken] if u.is_finite() else _NAN, [(0, _ZERO), (taken, _ONE)]
        case "stop_gradient":
            return u, ()
        case "and" | "or" | "not":
            return _logical(op, operands), [(k, _ZERO) for k in range(len(operands))]
        case _ if op in RELATIONS:
            sign = 1 if u > v else -1 if u < v else 0 if u == v else None
            return _NAN if sign is None else arb(int(sign in RELATIONS[op])), ()
        case _ if not operands:
            constants = {"pi": arb.pi, "e": arb.const_e, "oo": arb.pos_inf, "nan": arb.nan}
            return constants[op]() if op in constants else arb(int(op == "true")), ()
    value, slope = taylor(call(op, _ARGUMENT.term), _ARGUMENT, u, 2)
    return value, [(0, slope)]


def _product(factors: Sequence[arb]) -> arb:
    return math.prod(factors, start=_ONE)


def _power(base: arb, exponent: arb) -> arb:
    if base == 0:
        return _ZERO if exponent > 0 else _ONE if exponent == 0 else _NAN
    return base * base if exponent == 2 else base**exponent


def _extreme(operands: Sequence[arb], direction: int) -> tuple[arb, Slopes]:
    if any(u.is_nan() for u in operands):
        return _NAN, ()
    signed = [direction * u for u in operands]
    candidates = [k for k, u in enumerate(signed) if not any(other > u for other in signed)]
    value = signed[candidates[0]]
    for k in candidates[1:]:
        value = value.max(signed[k])
    is_decided = len(candidates) == 1 or all(signed[k].is_exact() for k in candidates)
    weight = _ONE / len(candidates) if is_decided else _EITHER
    return direction * value, [(k, weight) for k in candidates]


def _logical(op: str, conditions: Sequence[arb]) -> arb:
    if op == "not":
        return 1 - conditions[0]
    decisive = arb(int(op == "or"))
    if any(condition == decisive for condition in conditions):
        return decisive
    return 1 - decisive if all(condition.is_finite() for condition in conditions) else _NAN
