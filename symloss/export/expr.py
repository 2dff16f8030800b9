"""Floating-point expressions: what the stabiliser builds and every target prints.

Expressions are interned, so equal subexpressions are one object and are computed once. Building
one applies only identities that change no rounding.

| `op`                         | `args`                                             |
|------------------------------|----------------------------------------------------|
| input, constant              | none; `value` is a name or a float                 |
| add, sub, mul, div, power    | two; the base of a power is not negative           |
| neg, abs, sign, rint, sqrt   | one                                                |
| each of `export.functions`   | one                                                |
| horner                       | one; `value` holds its `Coefficients`              |
| octave                       | one; about log2 of its size: whole, and finite     |
| ldexp                        | m and a whole e, not constant; it is m 2^e         |
| minimum, maximum             | two; NaN in the first gives NaN out                |
| clip                         | value, lowest, highest                             |
| <, <=, >, >=, ==, and, or    | two                                                |
| isnan                        | one                                                |
| where                        | condition, then, otherwise                         |
"""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import ClassVar
from weakref import WeakValueDictionary

# In additions. Each `Primitive` has its own, and any other operation counts as one.
OPERATION_COSTS = {"input": 0, "constant": 0, "neg": 0.5, "div": 3, "where": 3, "sign": 3}
OPERATION_COSTS |= {"sqrt": 5, "power": 36, "octave": 4, "ldexp": 8}
CONDITIONS = ("<", "<=", ">", ">=", "==", "and", "or", "isnan")

Payload = str | float | tuple[float, ...] | None


class Coefficients(tuple[float, ...]):
    """Those of a polynomial, highest first."""

    single: tuple[float, ...]  # The same function, to the precision of float32.


class Expr:
    __slots__ = ("__weakref__", "args", "op", "value")
    _interned: ClassVar[WeakValueDictionary[object, Expr]] = WeakValueDictionary()
    op: str
    args: tuple[Expr, ...]
    value: Payload

    def __new__(cls, op: str, args: tuple[Expr, ...] = (), value: Payload = None) -> Expr:
        key = (op, args, value)
        self = cls._interned.get(key)
        if self is None:
            self = cls._interned[key] = super().__new__(cls)
            self.op, self.args, self.value = key
        return self

    def __repr__(self) -> str:
        return f"{self.op}{self.args}" if self.args else str(self.value)

    @property
    def number(self) -> float | None:
        return self.value if isinstance(self.value, float) else None

    @property
    def is_negated(self) -> bool:
        """Whether it is written with a leading minus, so that its negation is as simple."""
        if self.op in ("mul", "div"):
            return self.args[0].is_negated
        return self.op == "neg" or (self.number or 0) < 0

    def __neg__(self) -> Expr:
        if self.number is not None:
            return constant(-self.number)
        if self.op == "neg":
            return self.args[0]
        if self.op == "sub":
            return self.args[1] - self.args[0]
        if self.op in ("mul", "div") and (self.is_negated or _leads_with_number(self)):
            return _BUILDERS[self.op](-self.args[0], self.args[1])
        return Expr("neg", (self,))

    def __add__(self, other: Expr | float) -> Expr:
        other = wrap(other)
        if ZERO in (self, other):
            return other if self is ZERO else self
        if other.is_negated:
            return Expr("sub", (self, -other))
        return Expr("sub", (other, -self)) if self.is_negated else Expr("add", (self, other))

    def __sub__(self, other: Expr | float) -> Expr:
        other = wrap(other)
        if other.is_negated or ZERO in (self, other):
            return self + -other
        return Expr("sub", (self, other))

    def __mul__(self, other: Expr | float) -> Expr:
        left, right = self, wrap(other)
        if right.number is not None:
            left, right = right, left
        if left.number in (1, -1):
            return right if left.number == 1 else -right
        if left.number is not None and right.number is not None:
            return constant(left.number * right.number)
        if right.op == "neg":
            return -left * right.args[0] if left.number else -(left * right.args[0])
        return -(left.args[0] * right) if left.op == "neg" else Expr("mul", (left, right))

    def __truediv__(self, other: Expr | float) -> Expr:
        if wrap(other) is ONE:
            return self
        return -(self.args[0] / other) if self.op == "neg" else Expr("div", (self, wrap(other)))

    def __radd__(self, other: float) -> Expr:
        return wrap(other) + self

    def __rsub__(self, other: float) -> Expr:
        return wrap(other) - self

    def __rmul__(self, other: float) -> Expr:
        return wrap(other) * self

    def __rtruediv__(self, other: float) -> Expr:
        return wrap(other) / self

    def substitute(self, replacements: Mapping[Expr, Expr]) -> Expr:
        built = dict(replacements)
        for node in ordered([self], known=replacements):
            built[node] = node.with_args([built[arg] for arg in node.args])
        return built[self]

    def with_args(self, args: Sequence[Expr]) -> Expr:
        if tuple(args) == self.args:
            return self
        build = _BUILDERS.get(self.op)
        return build(*args) if build else Expr(self.op, tuple(args), self.value)


def _leads_with_number(product: Expr) -> bool:
    while product.op in ("mul", "div"):
        product = product.args[0]
    return product.number is not None


def constant(value: float) -> Expr:
    # One NaN and one zero, so that interning finds them.
    return Expr("constant", value=math.nan if math.isnan(value) else float(value) + 0.0)


def named(name: str) -> Expr:
    return Expr("input", value=name)


def wrap(value: Expr | float) -> Expr:
    return value if isinstance(value, Expr) else constant(value)


def call(op: str, *args: Expr | float) -> Expr:
    return Expr(op, tuple(map(wrap, args)))


def where(condition: Expr, then: Expr | float, otherwise: Expr | float) -> Expr:
    same = wrap(then) is wrap(otherwise)
    return wrap(then) if same else call("where", condition, then, otherwise)


def magnitude(x: Expr) -> Expr:
    """abs(x), as one node for x and -x."""
    return call("abs", x.args[0] if x.op in ("neg", "abs") else x)


def horner(x: Expr, coefficients: Sequence[float], single: Sequence[float] = ()) -> Expr:
    """A polynomial, lowest coefficient first. `single` is a shorter one that serves float32."""
    if len(coefficients) > 3:
        payload = Coefficients(reversed(coefficients))
        payload.single = tuple(reversed(single or coefficients))
        return Expr("horner", (x,), payload)
    first, *rest = coefficients
    return first + x * horner(x, rest) if rest else constant(first)


def ordered(roots: Iterable[Expr], known: Container[Expr] = ()) -> list[Expr]:
    """The nodes needed to compute `roots` from `known`, each once and after its arguments."""
    seen: set[Expr] = set()
    order = []
    stack: list[tuple[Expr | None, Iterator[Expr]]] = [(None, iter(roots))]
    while stack:
        for node in stack[-1][1]:
            if node not in seen and node not in known:
                seen.add(node)
                stack.append((node, iter(node.args)))
                break
        else:
            if finished := stack.pop()[0]:
                order.append(finished)
    return order


ZERO, ONE, NAN = constant(0), constant(1), constant(math.nan)
_BUILDERS: dict[str, Callable[..., Expr]] = {
    "add": Expr.__add__,
    "sub": Expr.__sub__,
    "mul": Expr.__mul__,
    "div": Expr.__truediv__,
    "neg": Expr.__neg__,
    "where": where,
}
