"""Sums and products taken apart and put together, in the order that they were written."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

from symloss.formula.tree import Node, apply, number
from symloss.parse.functions import ONE, TWO, ZERO, joined, negative
from symloss.tracing.trees import is_constant, literal

Summands = dict[Node, Fraction]  # The coefficient of each term. That of `ONE` is the constant.


class Product(NamedTuple):
    coefficient: Fraction
    above: list[Node]
    below: list[Node]

    @classmethod
    def of(cls, node: Node) -> Product:
        if (value := literal(node)) is not None:
            return cls(value, [], [])
        if node.op == "neg":
            inner = cls.of(node.args[0])
            return inner._replace(coefficient=-inner.coefficient)
        if node.op == "div" and (divisor := cls.of(node.args[1])).coefficient:
            top = cls.of(node.args[0])
            above, below = top.above + divisor.below, top.below + divisor.above
            return cls(top.coefficient / divisor.coefficient, above, below)
        if node.op == "pow" and node.args[0].op == "symbol" and node.args[1] == TWO:
            return cls(Fraction(1), [node.args[0], node.args[0]], [])  # So that lengths cancel.
        if node.op != "mul":
            return cls(Fraction(1), [node], [])
        coefficient, above, below = Fraction(1), [], []
        for factor in map(cls.of, node.args):
            coefficient *= factor.coefficient
            above += factor.above
            below += factor.below
        return cls(coefficient, above, below)

    def without(self, factor: Node) -> Product:
        return self._replace(above=without(self.above, factor))

    def split(self, belongs: Callable[[Node], bool]) -> tuple[Product, Product]:
        """The coefficient with the factors that pass a test, and the other factors."""
        sides = (self.above, self.below)
        chosen = ([factor for factor in side if belongs(factor)] for side in sides)
        others = ([factor for factor in side if not belongs(factor)] for side in sides)
        return Product(self.coefficient, *chosen), Product(Fraction(1), *others)

    @property
    def tree(self) -> Node:
        size, above, below = abs(self.coefficient), list(self.above), list(self.below)
        for factor in self.above:  # Only a constant is sure not to be 0.
            if factor in below and is_constant(factor):
                above.remove(factor)
                below.remove(factor)
        if not size or not (above or below):
            return number(self.coefficient)
        if _is_best_as_decimal(size):
            above.insert(0, number(size))
        elif size.denominator > 1 and size.numerator > 9 and _is_best_as_decimal(1 / size):
            below.insert(0, number(1 / size))  # As for a temperature of 0.07.
        else:
            above.insert(0, number(size.numerator))
            below.insert(0, number(size.denominator))
        top, bottom = _with_powers(above), _with_powers(below)
        whole = top if bottom == ONE else apply("div", top, bottom)
        return negative(whole) if self.coefficient < 0 else whole


def without(factors: list[Node], one: Node) -> list[Node]:
    return factors[: factors.index(one)] + factors[factors.index(one) + 1 :]


def _is_best_as_decimal(value: Fraction) -> bool:
    """As 0.7 and 0.1 are, and 1/2 and 2/3 are not."""
    terminates = pow(10, value.denominator.bit_length(), value.denominator) == 0
    return terminates and (value.numerator > 1 or value.denominator > 4)


def _with_powers(factors: Sequence[Node]) -> Node:
    counts = Counter(factor for factor in factors if factor != ONE)
    powers = [f if n == 1 else apply("pow", f, number(n)) for f, n in counts.items()]
    return joined("mul", *powers or [ONE])


def summands(node: Node) -> Summands:
    """Like terms are collected. A multiple of a sum stays in its brackets."""
    found: Summands = {}
    for term, coefficient in _terms(node, 1):
        found[term] = found.get(term, Fraction(0)) + coefficient
    return {term: coefficient for term, coefficient in found.items() if coefficient}


def _terms(node: Node, sign: int) -> Iterable[tuple[Node, Fraction]]:
    if node.op in ("add", "neg"):
        inner = -sign if node.op == "neg" else sign
        return [term for arg in node.args for term in _terms(arg, inner)]
    product = Product.of(node)
    return [(product._replace(coefficient=Fraction(1)).tree, sign * product.coefficient)]


def scaled(term: Node, coefficient: Fraction) -> Node:
    product = Product.of(term)
    return product._replace(coefficient=coefficient * product.coefficient).tree


def total(terms: Summands) -> Node:
    """The sum, which starts with a positive term if it has one."""
    listed = [(term, coefficient) for term, coefficient in terms.items() if coefficient]
    first = next((k for k, (_, coefficient) in enumerate(listed) if coefficient > 0), 0)
    ordered = [*listed[first : first + 1], *listed[:first], *listed[first + 1 :]]
    return joined("add", *[scaled(*pair) for pair in ordered] or [ZERO])
