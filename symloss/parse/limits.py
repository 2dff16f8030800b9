"""How large a formula may be. Everything downstream may rely on these limits."""

from __future__ import annotations

import math
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from symloss.errors import LossError
from symloss.formula.constants import combine
from symloss.formula.printing import to_text
from symloss.formula.tree import Node
from symloss.parse.messages import quoted

MAX_LENGTH = 20_000  # Characters of text.
MAX_DEPTH = 60  # Brackets and operations inside one another.
MAX_SIZE = 10_000  # Nodes, once shorthands and called losses are written out.
MAX_DIGITS = 1_000  # Of a number, written out or computed.
MAX_POWER = 2_000  # A constant exponent, or the product of nested ones.
MAX_EXP = 1_000_000  # A constant inside exp, sinh, cosh or sech.
MAX_NAMES = 1_000
MAX_RANK = 5  # Axes of an array.
MAX_AXIS = 16  # The length of an axis that is given as a number. One with a name has no limit.
MAX_FILE_LENGTH = 2_000_000  # Characters in a loss file.
MAX_CALLS = 20  # Losses of a file that call one another in a chain.

TOO_DEEP = f"The formula is nested too deeply: the limit is {MAX_DEPTH} levels."
TOO_LARGE = f"The formula is too large: the limit is {MAX_SIZE:,} operations and operands."
TOO_MANY_DIGITS = f"A number is too long: the limit is {MAX_DIGITS:,} digits."

_ESTIMATES: dict[str, Callable[..., float]] = {
    "pi": lambda: math.pi,
    "e": lambda: math.e,
    "add": lambda *terms: sum(terms),
    "mul": lambda *factors: math.prod(factors),
    "div": lambda a, b: a / b,
    "neg": lambda a: -a,
    "sign": lambda a: math.copysign(1, a),
    "sech": lambda a: 1 / math.cosh(a),
    "abs": abs,
    "max": max,
    "min": min,
}


class _Extent(NamedTuple):
    value: Fraction | float | None  # Exact where rational; None unless the node is a constant.
    power: float  # The highest power to which anything in the node is raised.


def check_length(text: str) -> None:
    if len(text) > MAX_LENGTH:
        raise LossError(f"The text has {len(text):,} characters: the limit is {MAX_LENGTH:,}.")


def exact(value: Decimal) -> Fraction:
    """A finite decimal as a fraction, refused before it is expanded if that would be too long."""
    _, digits, exponent = value.as_tuple()
    if max(len(digits), len(digits) + int(exponent), -int(exponent)) > MAX_DIGITS:
        raise LossError(TOO_MANY_DIGITS)
    return Fraction(value)


def check_tree(root: Node) -> int:
    """The tree's size. One beyond the limits is refused before the work it asks for is done."""
    level, size, names = [root], 1, set()
    for _ in range(MAX_DEPTH):
        size += sum(len(node.args) for node in level)
        if size > MAX_SIZE:
            raise LossError(TOO_LARGE)
        names |= {node.value for node in level if node.op == "symbol"}
        if not (level := [arg for node in level for arg in node.args]):
            break
    else:
        raise LossError(TOO_DEEP)
    if len(names) > MAX_NAMES:
        raise LossError(f"The formula has {len(names):,} names: the limit is {MAX_NAMES:,}.")
    _extent(root)
    return size


def _extent(node: Node) -> _Extent:
    if isinstance(node.value, Fraction):
        if _digits(node.value) > MAX_DIGITS:
            raise LossError(TOO_MANY_DIGITS)
        return _Extent(node.value, 0)
    parts = [_extent(arg) for arg in node.args]
    values = [part.value for part in parts if part.value is not None]
    constant = len(values) == len(parts) and node.op != "symbol"
    power = max((part.power for part in parts), default=1)
    fractions = [value for value in values if isinstance(value, Fraction)]

    digits = sum(map(_digits, fractions)) if node.op == "mul" else 0
    if node.op == "add":
        digits = sum(map(math.log10, {value.denominator for value in fractions}))
    if node.op == "pow" and (exponent := parts[1].value) is not None:
        times = max(exponent, -exponent)
        if times > MAX_POWER or (power := parts[0].power * times) > MAX_POWER:
            raise _refusal(node, f"An exponent is too large: the limit is {MAX_POWER:,}.")
        power = max(power, parts[0].power)
        if isinstance(parts[0].value, Fraction):
            digits = _digits(parts[0].value) * times
    if digits > 2 * MAX_DIGITS:  # A bound, before cancellation; the result is checked below.
        raise _refusal(node, TOO_MANY_DIGITS)
    exponential = constant and node.op in ("exp", "sinh", "cosh", "sech")
    if exponential and not -MAX_EXP <= values[0] <= MAX_EXP:
        raise _refusal(node, f"A constant is too large: the limit in {node.op} is {MAX_EXP:,}.")

    if not constant:
        return _Extent(None, power)
    result = combine(node.op, fractions) if len(fractions) == len(parts) else None
    if result is None:
        return _Extent(_estimate(node.op, values), power)
    if _digits(result) > MAX_DIGITS:
        raise _refusal(node, TOO_MANY_DIGITS)
    return _Extent(result, 0)


def _estimate(op: str, values: list[Fraction | float]) -> float | None:
    function = _ESTIMATES.get(op) or getattr(math, op, None)
    try:
        estimate = function(*map(float, values)) if function else None
    except OverflowError:
        return math.inf
    except (ValueError, ZeroDivisionError, TypeError):
        return None
    return math.inf if estimate is not None and math.isnan(estimate) else estimate


def _digits(value: Fraction) -> float:
    return math.log10(max(abs(value.numerator), value.denominator))


def _refusal(node: Node, message: str) -> LossError:
    return LossError(f"{message} See {quoted(to_text(node, caret=True))}.")
