"""What a parsed piece of LaTeX means. Where print can be read in two ways, it is refused."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

from lark import Token, Tree

from symloss.errors import LossError
from symloss.formula.tree import TRUE, Node, apply, number, symbol
from symloss.parse import functions
from symloss.parse.calls import Calls
from symloss.parse.functions import CONSTANTS, is_condition, joined, logical, negative, relation
from symloss.parse.latex.factors import UNCLEAR_ARGUMENT, Factor, Factors
from symloss.parse.messages import error_at, pointing_at
from symloss.parse.tokens import read_number

_SECOND_FORMULA = "One formula is needed here, but a comma starts another."


class Meaning:
    """Each method named after a rule of the grammar turns that rule's children into a node."""

    def __init__(self, text: str, calls: Calls) -> None:
        self.text, self.calls = text, calls
        self.factors = Factors(text, calls)

    def of(self, part: Any) -> Node:
        if isinstance(part, Tree):
            node: Node = getattr(self, f"_{part.data}")(*part.children)
            return node
        with pointing_at(self.text, part.start_pos):
            return number(read_number(part)) if part.type == "NUMBER" else self._name(part.value)

    def number(self, part: Any) -> Node:
        if is_condition(node := self.of(part)):
            raise self._error(part, functions.NUMBER_NEEDED)
        return node

    def condition(self, part: Any) -> Node:
        if not is_condition(node := self.of(part)):
            raise self._error(part, functions.CONDITION_NEEDED)
        return node

    def ranges(self, parts: Sequence[Any], variables: Sequence[str]) -> tuple[Node, ...]:
        """What follows a formula, as in `|r|^q, q \\geq 1`."""
        conditions = [self.of(part) for part in parts]
        for part, condition in zip(parts, conditions, strict=True):
            if not is_condition(condition):
                raise self._error(part, _SECOND_FORMULA)
            if condition == TRUE and (name := _first(part).value) not in variables:
                raise self._error(part, f'Leave this out, and assume "{name} real".')
            if condition.op == "!=" and set(condition.symbols()) & set(variables):
                raise self._error(part, "A domain is one interval, so it cannot leave out a point.")
        whole = logical("and", *conditions)
        parts = whole.args if whole.op == "and" else (whole,)
        return tuple(part for part in parts if part != TRUE)

    def _phrases(self, *parts: Any) -> Node:
        nodes = [self.of(part) for part in parts]
        if len(nodes) > 1 and not all(map(is_condition, nodes)):
            raise self._error(parts[1], _SECOND_FORMULA)
        return logical("and", *nodes) if len(nodes) > 1 else nodes[0]

    def _disjunction(self, *parts: Any) -> Node:
        return logical("or", *map(self.condition, parts))

    def _conjunction(self, *parts: Any) -> Node:
        return logical("and", *map(self.condition, parts))

    def _negation(self, group: Any) -> Node:
        return apply("not", self.condition(group.children[1]))

    def _comparison(self, *parts: Any) -> Node:
        sides, ops = [self.number(side) for side in parts[::2]], [op.value for op in parts[1::2]]
        return logical("and", *map(relation, ops, sides, sides[1:]))

    def _membership(self, member: Any, interval: Any) -> Node:
        x = self.number(member)
        if len(interval.children) == 1:
            return TRUE
        opening, lower, upper, closing = interval.children
        above = relation("<=" if opening == "[" else "<", self.number(lower), x)
        below = relation("<=" if closing == "]" else "<", x, self.number(upper))
        return logical("and", above, below)

    def _sum(self, *parts: Any) -> Node:
        if len(parts) == 1:
            return self.of(parts[0])
        signed = parts if len(parts) % 2 == 0 else ("+", *parts)
        terms = []
        for sign, term in zip(signed[::2], signed[1::2], strict=True):
            if sign == "-":
                self._check_visible(term)
            terms.append(negative(self.number(term)) if sign == "-" else self.number(term))
        return joined("add", *terms)

    def _term(self, first: Any, *rest: Any) -> Node:
        if not rest:
            return self.of(first)
        factors, previous = [self._operand(first)], first
        for operator, run in zip(rest[::2], rest[1::2], strict=True):
            if operator == "*":
                factors.append(self._operand(run))
            elif _ends_in_bare_argument(previous):
                raise self._error(operator, UNCLEAR_ARGUMENT)
            elif len(below := self._side_by_side(run.children)) > 1:
                raise self._error(operator, r"a/b c can mean (a/b) c or a/(b c). Use \frac.")
            else:
                self._check_visible(run)
                factors = [apply("div", joined("mul", *factors), self.factors.number(below[0]))]
            previous = run
        return joined("mul", *factors)

    def _operand(self, run: Any) -> Node:
        self._check_visible(run)
        return joined("mul", *map(self.factors.number, self._side_by_side(run.children)))

    def _run(self, *parts: Any) -> Node:
        factors = self._side_by_side(parts)
        if len(factors) == 1 and factors[0].start != "[":
            return self.factors.value(factors[0])
        return joined("mul", *map(self.factors.number, factors))

    def _side_by_side(self, parts: Sequence[Any]) -> list[Factor]:
        factors = []
        for before, part in zip([None, *parts], parts, strict=False):
            if len(parts) > 1 and not (before and _is_function(before)):
                self._check_visible(part)
            factors.append(self._factor(*part.children))
        return self.factors.grouped(factors)

    def _factor(self, base: Any, *scripts: Any) -> Factor:
        kind = str(base.type if isinstance(base, Token) else base.data)
        factor = Factor(kind, _first(base))
        lowered = [s for s in scripts if getattr(s, "type", "") == "SUBSCRIPT"]
        if kind in ("group", "braces"):
            factor = replace(factor, items=tuple(map(self.of, base.children[1].children)))
        elif kind == "NAME" and len(lowered) == 1:
            factor = replace(factor, items=(self.of(base.update(value=f"{base}_{lowered[0]}")),))
        elif kind != "FUNCTION":
            factor = replace(factor, items=(self.of(base),))
        # Every norm of a number is its absolute value.
        norm = kind == "bars" and base.children[0] != "|" and lowered in (["1"], ["2"])
        if lowered and not norm and (kind != "NAME" or len(lowered) > 1):
            raise self._error(lowered[0], "This subscript has no meaning here.")
        for script in scripts:
            self._check_visible(base, loose=("sum", "term", "run"))
            factor = self._scripted(factor, script)
        return factor

    def _scripted(self, factor: Factor, script: Any) -> Factor:
        if isinstance(script, Token):
            if script.type == "SUBSCRIPT":
                return factor
            if factor.kind not in ("group", "bars", "NAME") or factor.start == "e":
                raise self._error(script, "Put brackets around what this is the positive part of.")
            if factor.exponent and script[0] == "^":
                raise self._error(script, "This is a second exponent. Add brackets.")
            positive = functions.call("relu", [self.factors.number(replace(factor, exponent=None))])
            return replace(factor, kind="positive", items=(positive,))
        marker, argument = script.children
        if script.data == "index":
            return replace(factor, index=self.of(argument))
        if factor.exponent:
            raise self._error(marker, "This is a second exponent. Add brackets.")
        exponent = self.number(argument)
        bracketed = self.text[marker.start_pos :][1:3].lstrip("{ ").startswith("(")
        if (bracketed and exponent.op in ("symbol", "number")) or exponent.value == "T":
            raise self._error(marker, "This looks like an index or a transpose, not a power.")
        return replace(factor, exponent=exponent)

    def _name(self, name: str) -> Node:
        self.calls.check_name(name)
        return CONSTANTS.get(name) or symbol(name)

    def _braces(self, _: Token, inner: Any, __: Token) -> Node:
        return self.of(inner)

    def _over(self, _: Token, above: Any, below: Any, __: Token) -> Node:
        return apply("div", self.number(above), self.number(below))

    def _fraction(self, bar: Token, above: Any, below: Any) -> Node:
        top, bottom = self.number(above), self.number(below)
        if bottom.op == "mul" and bottom.args[0].value == "d" == next(iter(top.symbols()), None):
            raise self._error(bar, "This looks like a derivative. Write the loss itself.")
        return apply("div", top, bottom)

    def _bars(self, opening: Token, inner: Any, closing: Token) -> Node:
        if opening.value != closing.value:
            raise self._error(closing, f"This does not close the '{opening}' before it.")
        return apply("abs", self.number(inner))

    def _root(self, _: Token, *parts: Any) -> Node:
        x, degree = self.number(parts[-1]), self.of(parts[1]).value if parts[1:] else 2
        if degree == 2:
            return apply("sqrt", x)
        if not isinstance(degree, Fraction) or degree < 1 or degree.denominator > 1:
            raise self._error(parts[1], "A root's degree must be a positive whole number.")
        if degree % 2:  # An odd root of a negative number is real.
            return apply("mul", apply("sign", x), apply("pow", apply("abs", x), number(1 / degree)))
        return apply("pow", x, number(1 / degree))

    def _cases(self, _: Token, *rows: Any) -> Node:
        args: list[Node] = []
        for value, when in (row.children for row in rows[:-1]):
            if args and args[-1] is TRUE:
                raise self._error(value, "This case comes after one that always holds.")
            args += [self.number(value), TRUE if isinstance(when, Token) else self.condition(when)]
        return apply("piecewise", *args)

    def _check_visible(self, part: Any, loose: Sequence[str] = ("sum",)) -> None:
        """Refuse 2{a + b} and {2r}^2, which print as 2a + b and 2r^2."""
        braced = False
        while isinstance(part, Tree) and (part.data == "braces" or len(part.children) == 1):
            braced |= part.data == "braces"
            part = part.children[part.data == "braces"]
        if braced and isinstance(part, Tree) and part.data in loose:
            raise self._error(part, "Braces do not print. Put brackets around this.")

    def _error(self, part: Any, message: str) -> LossError:
        return error_at(self.text, _first(part).start_pos or 0, message)


def _first(part: Any) -> Token:
    while not isinstance(part, Token):
        part = part.children[0]
    return part


def _is_function(factor: Any) -> bool:
    return getattr(factor.children[0], "type", "") == "FUNCTION"


def _ends_in_bare_argument(run: Any) -> bool:
    """Whether the run ends like \\log p, so that a slash after it could belong to the argument."""
    bases = [factor.children[0] for factor in run.children]
    called = [i for i, factor in enumerate(run.children[:-1]) if _is_function(factor)]
    return bool(called) and getattr(bases[called[-1] + 1], "data", "") not in ("group", "braces")
