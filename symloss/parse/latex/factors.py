"""Things side by side in LaTeX: which multiply, and which are a function and its argument."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from lark import Token

from symloss.errors import LossError
from symloss.formula.tree import Node
from symloss.parse import functions
from symloss.parse.calls import Calls
from symloss.parse.functions import is_condition, joined
from symloss.parse.messages import error_at, pointing_at
from symloss.parse.tokens import is_letter

# Letters that papers use for functions, so that h(1 - z) is not safely a product.
_FUNCTION_LETTERS = {"f", "g", "h", "H", "L", "ell", "rho", "phi", "psi", "sigma", "Phi", "Gamma"}
_TRIGONOMETRIC = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_OFTEN_BARE = ("log", "ln", *_TRIGONOMETRIC)  # So their brackets may only group.
UNCLEAR_ARGUMENT = "It is unclear where this function's argument ends. Add brackets."


@dataclass(frozen=True)
class Factor:
    """One of the things that stand side by side, with its scripts not yet applied."""

    kind: str  # The terminal or the rule that it came from, or "call".
    start: Token
    items: tuple[Node, ...] = ()  # Several only in brackets with commas; none for a function.
    exponent: Node | None = None
    index: Node | None = None  # The base of a logarithm, or the condition of an indicator.


class Factors:
    def __init__(self, text: str, calls: Calls) -> None:
        self.text, self.calls = text, calls

    def grouped(self, factors: Sequence[Factor]) -> list[Factor]:
        """What is left to multiply once each function has taken its argument from its right."""
        later: list[Factor] = []  # Last first.
        for factor in reversed(factors):
            if factor.kind == "FUNCTION":
                factor = self._call(factor, later)
            elif later:
                factor = self._before(factor, later)
            later.append(factor)
        return later[::-1]

    def value(self, factor: Factor) -> Node:
        if len(factor.items) > 1:
            raise self._error(factor.start, "Only a function's brackets can hold a comma.")
        if factor.exponent is None:
            return factor.items[0]
        return functions.power(self.number(replace(factor, exponent=None)), factor.exponent)

    def number(self, factor: Factor) -> Node:
        """The factor as a number, which for a condition such as [z < 0] is 1 or 0."""
        node = self.value(factor)
        if not is_condition(node):
            return node
        if factor.start == "(":
            raise self._error(factor.start, functions.NUMBER_NEEDED)
        return functions.call("indicator", [node])

    def _before(self, factor: Factor, later: list[Factor]) -> Factor:
        """Check that the factor multiplies the next one, or else read them as f(x) or σ(z)."""
        after = later[-1]
        inner = after.items[0]
        numeral = after.kind == "NUMBER" or (after.kind == "group" and str(inner.value).isdigit())
        if numeral and not after.exponent:  # A lost caret in r 2, or an equation's number (2).
            raise self._error(after.start, r"An operator is missing here, such as \cdot or ^.")
        ratio = after.kind == "fraction" and all(arg.op == "number" for arg in inner.args)
        if factor.kind == "NUMBER" and ratio and not factor.exponent:
            raise self._error(after.start, r"Is this a mixed number? Put + or \cdot before it.")
        if factor.kind != "NAME" or after.kind != "group":
            return factor
        name = str(factor.items[0].value or factor.items[0].op)
        stem = name.partition("_")[0]
        if factor.exponent:
            # A factor such as the p of σ^{-1}(p) would need no brackets.
            if stem in _FUNCTION_LETTERS and after.start == "(" and inner.op not in ("add", "div"):
                problem = rf"Is this a power of a function {name}? To multiply, put \cdot after it."
                raise self._error(factor.start, problem)
            return factor
        if name == "I" and is_condition(inner):
            return self._call(Factor("FUNCTION", factor.start.update(value="indicator")), later)
        if name == "sigma" and len(after.items) == 1 and inner.op not in ("add", "div"):
            self.calls.conventions["sigma"] = "sigma(...) is read as the logistic function"
            sigmoid = Factor("FUNCTION", factor.start.update(value="sigmoid"))
            return self._call(sigmoid, later)
        if len(after.items) == 1 and (prediction := self.calls.prediction(name, str(inner.value))):
            return replace(later.pop(), kind="call", items=(prediction,))
        named_like_one = stem in _FUNCTION_LETTERS or not is_letter(name)
        if after.start == "(" and (named_like_one or inner.op == "symbol" or len(after.items) > 1):
            problem = rf"There is no function called {name}. To multiply, put \cdot after it."
            if name == "sigma":
                problem += r" For the logistic function, write \mathrm{sigmoid}."
            raise self._error(factor.start, problem)
        return factor

    def _call(self, function: Factor, later: list[Factor]) -> Factor:
        name, exponent = function.start.value, function.exponent
        if name == "indicator" and (index := function.index):
            counted = index.args[::2] == (functions.ONE, functions.ZERO) and index.op == "piecewise"
            args: tuple[Node, ...] = (index.args[1] if counted else index,)  # As in 1_{[z < 0]}.
        elif not later:
            raise self._error(function.start, f"{name} needs an argument.")
        elif later[-1].kind in ("group", "braces"):
            argument = later.pop()
            args = argument.items
            compound = args[0].op in ("add", "mul", "div") and name in _OFTEN_BARE
            if argument.exponent and (exponent or compound or argument.kind == "braces"):
                problem = "Is the power inside the function or outside? Add brackets."
                raise self._error(function.start, problem)
            exponent = exponent or argument.exponent
        else:
            args = (self._bare_argument(function, later),)
        if function.exponent and function.exponent.value == -1:
            if name not in _TRIGONOMETRIC:
                raise self._error(function.start, "Is this an inverse or a reciprocal?")
            name, exponent = f"a{name}", None
        if name == "log" and function.index:
            args = (*args, function.index)
        with pointing_at(self.text, function.start.start_pos or 0):
            return Factor("call", function.start, (self.calls.expand(name, args, {}),), exponent)

    def _bare_argument(self, function: Factor, later: list[Factor]) -> Node:
        """As in \\log p, \\log\\cosh r and \\cos m\\theta, but not \\log p q."""
        taken = [later.pop()]
        while later and later[-1].kind != "call":
            taken.append(later.pop())
        plain = all(factor.kind in ("NUMBER", "NAME") for factor in taken)
        unclear = len(taken) > 1 and not (plain and function.start in _TRIGONOMETRIC)
        if unclear or (later and taken[-1].kind == "NUMBER"):
            raise self._error(function.start, UNCLEAR_ARGUMENT)
        return joined("mul", *map(self.number, taken))

    def _error(self, token: Token, message: str) -> LossError:
        return error_at(self.text, token.start_pos or 0, message)
