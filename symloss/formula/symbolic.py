"""A tree as a SymPy expression."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import partial
from typing import Any

import sympy

from symloss.formula.constants import truth
from symloss.formula.expression import SymPySymbols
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
    name = function.sympy or function.name
    build: Callable[..., Any] = getattr(sympy, name, None) or sympy.Function(name)
    return build if function.order is None else partial(build, function.order)


def _union(*parts: Any) -> Any:
    """A set of points and intervals. A single point is the number that it prints as."""
    if len(parts) == 1:
        return parts[0]
    return sympy.Union(*(p if isinstance(p, sympy.Set) else sympy.FiniteSet(p) for p in parts))


def _array(*parts: Any) -> Any:
    """A gradient or a Hessian: an `Array` if its parts are of one shape, and else a `Tuple`."""
    shapes = {getattr(part, "shape", ()) for part in parts}
    is_regular = len(shapes) == 1 and not any(isinstance(part, sympy.Tuple) for part in parts)
    return sympy.Array(parts) if is_regular else sympy.Tuple(*parts)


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
    "ceiling": sympy.ceiling,
    "floor": sympy.floor,
    "mod": sympy.Mod,
    "Heaviside": sympy.Heaviside,
    "indicator": lambda condition: sympy.Piecewise((1, condition), (0, True), evaluate=False),
    "named": lambda value: value,
    "equation": partial(sympy.Eq, evaluate=False),
    "phrase": sympy.Tuple,
    "union": _union,
    "tuple": _array,
    "list": _array,
}


def to_sympy(node: Node, symbols: SymPySymbols = ()) -> Any:
    """The formula in the given symbols, and otherwise in real ones.

    An operation that SymPy lacks is an undefined function.
    """
    return _converted(node, dict(symbols))


def _converted(node: Node, names: Mapping[str, Any]) -> Any:
    if isinstance(node.value, Fraction):
        return sympy.Rational(node.value.numerator, node.value.denominator)
    if (settled := truth(node)) is not None:
        return sympy.true if settled else sympy.false
    match node.op:
        case "symbol" if node.value in names:
            return names[str(node.value)]
        case "symbol" | "bound":
            return sympy.Symbol(node.value, real=True)
        case "decimal":
            return sympy.Float(node.value)
        case "piecewise":
            return _piecewise(node, names)
        case "let":
            *definitions, body = node.args
            for definition in definitions:
                names = {**names, str(definition.value): _converted(definition.args[0], names)}
            return _converted(body, names)
    args = [_converted(arg, names) for arg in node.args]
    if node.op == "interval":
        opening, closing = list(str(node.value))
        return sympy.Interval(*args, left_open=opening == "(", right_open=closing == ")")
    if node.op in _COMPARING and all(arg.is_Rational for arg in args):
        return _COMPARING[node.op](*args)
    return (_BUILDERS.get(node.op) or sympy.Function(node.op))(*args)


def _piecewise(node: Node, names: Mapping[str, Any]) -> Any:
    pairs = []
    for value, condition in cases(node):
        if (holds := _converted(condition, names)) is not sympy.false:
            pairs.append((_converted(value, names), holds))
        if holds is sympy.true:
            break
    if not pairs or pairs[0][1] is sympy.true:
        return pairs[0][0] if pairs else sympy.nan
    return sympy.Piecewise(*pairs, evaluate=False)
