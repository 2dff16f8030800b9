"""A tree as a SymPy expression."""

from __future__ import annotations

import operator
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

import sympy

from symloss.formula.constants import truth
from symloss.formula.tree import RELATIONS, Node, cases
from symloss.functions import FUNCTIONS, Function

# SymPy decides comparisons in floating point while it builds them, sometimes wrongly, so
# whatever compares is left unevaluated.
_COMPARING = {
    "abs": sympy.Abs,
    "sign": sympy.sign,
    "max": sympy.Max,
    "min": sympy.Min,
    **{op: partial(sympy.Rel, rop=op) for op in RELATIONS},
}


def _counterpart(function: Function) -> Callable[..., Any]:
    build: Callable[..., Any] = getattr(sympy, function.sympy or function.name)
    return build if function.order is None else partial(build, function.order)


_BUILDERS: dict[str, Callable[..., Any]] = {
    **{name: _counterpart(function) for name, function in FUNCTIONS.items()},
    "sqrt": sympy.sqrt,
    **{op: partial(build, evaluate=False) for op, build in _COMPARING.items()},
    "add": sympy.Add,
    "mul": sympy.Mul,
    "pow": sympy.Pow,
    "div": operator.truediv,
    "neg": operator.neg,
    "and": sympy.And,
    "or": sympy.Or,
    "not": partial(sympy.Not, evaluate=False),
    "pi": lambda: sympy.pi,
    "e": lambda: sympy.E,
    "oo": lambda: sympy.oo,
}


def to_sympy(node: Node) -> Any:
    """The formula in real symbols. An operation that SymPy lacks is an undefined function."""
    if isinstance(node.value, Fraction):
        return sympy.Rational(node.value.numerator, node.value.denominator)
    if node.op in ("symbol", "bound"):
        return sympy.Symbol(node.value, real=True)
    if node.op == "named":
        return to_sympy(node.args[0])
    if node.op == "decimal":
        return sympy.Float(node.value)
    if (settled := truth(node)) is not None:
        return sympy.true if settled else sympy.false
    if node.op == "piecewise":
        return _piecewise(node)
    args = [to_sympy(arg) for arg in node.args]
    if node.op in _COMPARING and all(arg.is_Rational for arg in args):
        return _COMPARING[node.op](*args)
    if node.op in ("ceiling", "floor"):
        return getattr(sympy, node.op)(*args)
    return (_BUILDERS.get(node.op) or sympy.Function(node.op))(*args)


def _piecewise(node: Node) -> Any:
    pairs = []
    for value, condition in cases(node):
        if (holds := to_sympy(condition)) is not sympy.false:
            pairs.append((to_sympy(value), holds))
        if holds is sympy.true:
            break
    if not pairs or pairs[0][1] is sympy.true:
        return pairs[0][0] if pairs else sympy.nan
    return sympy.Piecewise(*pairs, evaluate=False)
