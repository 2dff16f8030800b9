"""A SymPy expression as a tree, read from its structure and never from its text."""

from __future__ import annotations

import re
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import sympy
from sympy.core.function import AppliedUndef

from symloss.errors import LossError
from symloss.formula.printing import negated
from symloss.formula.tree import INFINITY, TRUE, Node, apply, number, symbol
from symloss.model import Domain
from symloss.parse import functions, limits
from symloss.parse.functions import ONE, ZERO, joined, negative
from symloss.parse.messages import quoted
from symloss.parse.tokens import checked_name

_CONSTANTS = {
    sympy.pi: Node("pi"),
    sympy.E: functions.E,
    sympy.true: TRUE,
    sympy.false: functions.FALSE,
    sympy.oo: INFINITY,
    -sympy.oo: functions.MINUS_INFINITY,
}
_SIGNS = {
    "positive": ">",
    "negative": "<",
    "nonnegative": ">=",
    "nonpositive": "<=",
    "nonzero": "!=",
}


class FromSympy(NamedTuple):
    tree: Node
    signs: tuple[Node, ...]  # Those that its symbols were declared with, which SymPy has relied on.
    symbols: tuple[tuple[str, Any], ...]  # The symbol of each name.


def interval_from_sympy(domain: Any) -> Domain | None:
    """None if it is no set, but perhaps a condition."""
    if not isinstance(domain, sympy.Set):
        return None
    if not isinstance(domain, sympy.Interval):
        raise LossError(f"A domain is one interval, not {quoted(str(domain))}.")
    lower, upper = (from_sympy(end).tree for end in (domain.start, domain.end))
    return Domain(lower, upper, not domain.left_open, not domain.right_open)


def from_sympy(expression: Any) -> FromSympy:
    reader = _Reader()
    node = reader.read(expression, 0)
    signs = []
    for name, declared in reader.symbols.items():
        ops = [op for fact, op in _SIGNS.items() if declared.assumptions0.get(fact)]
        signs += [apply(op, symbol(name), ZERO) for op in ops[:1]]
    return FromSympy(node, tuple(signs), tuple(reader.symbols.items()))


class _Reader:
    def __init__(self) -> None:
        self.symbols: dict[str, Any] = {}
        self.size = 0

    def read(self, e: Any, depth: int) -> Node:
        self.size += 1
        if depth > limits.MAX_DEPTH or self.size > limits.MAX_SIZE:
            raise LossError(limits.TOO_DEEP if depth > limits.MAX_DEPTH else limits.TOO_LARGE)
        if isinstance(e, sympy.Symbol):
            return self._symbol(e)
        if isinstance(e, sympy.Rational):
            return number(Fraction(e.p, e.q))
        if isinstance(e, sympy.Float):
            return number(limits.exact(_decimal(e)))
        if not e.args and e in _CONSTANTS:
            return _CONSTANTS[e]
        if isinstance(e, sympy.Piecewise):
            return apply("piecewise", *(self.read(x, depth + 1) for pair in e.args for x in pair))
        kind = type(e).__name__
        known = kind in functions.FUNCTIONS or kind in ("Add", "Mul") or e.is_Relational
        if not known or isinstance(e, AppliedUndef):
            raise LossError(f"SymPy's {quoted(kind)} has no counterpart in a loss's formula.")
        args = [self.read(arg, depth + 1) for arg in e.args]
        if e.is_Relational:
            return functions.relation(e.rel_op, *args)
        if kind == "Add":  # SymPy keeps -1 + r where a person writes r - 1.
            return joined("add", *sorted(args, key=lambda term: negated(term) is not None))
        if kind == "Mul":
            return _product(args)
        return _power(*args) if kind == "Pow" else functions.call(kind, args)

    def _symbol(self, e: Any) -> Node:
        name = checked_name(re.sub(r"[\\{}]", "", e.name))
        if self.symbols.setdefault(name, e) != e:
            raise LossError(f"Two different SymPy symbols are both called {name}.")
        return symbol(name)


def _decimal(e: Any) -> Decimal:
    """A Float made from a Python float stands for that float's shortest decimal."""
    if not e.is_zero and not 10.0**-300 < abs(float(e)) < 10.0**300:
        if abs(sympy.log(abs(e))) > 3 * limits.MAX_DIGITS:
            raise LossError(limits.TOO_MANY_DIGITS)
    elif e == sympy.Float(float(e)):
        return Decimal(repr(float(e)))
    return Decimal(str(e))


def _power(base: Node, exponent: Node) -> Node:
    if isinstance(exponent.value, Fraction) and exponent.value < 0:
        return apply("div", ONE, _power(base, number(-exponent.value)))
    if exponent.value == Fraction(1, 2):
        return apply("sqrt", base)
    return base if exponent.value == 1 else functions.power(base, exponent)


def _product(factors: list[Node]) -> Node:
    """SymPy's (-1/2)*r*c^-1 as a person writes it, -r/(2*c)."""
    above, below, sign = [], [], 1
    for factor in factors:
        if isinstance(factor.value, Fraction):
            sign *= -1 if factor.value < 0 else 1
            above.append(number(abs(factor.value.numerator)))
            below.append(number(factor.value.denominator))
        elif factor.op == "div" and factor.args[0].value == 1:
            below.append(factor.args[1])
        else:
            above.append(factor)
    above, below = ([n for n in side if n.value != 1] for side in (above, below))
    node = joined("mul", *(above or [ONE]))
    node = apply("div", node, joined("mul", *below)) if below else node
    return negative(node) if sign < 0 else node
