"""Expressions as statements, in any language that a table of spellings describes."""

from __future__ import annotations

import itertools
import keyword
import math
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from symloss.export.expr import CONDITIONS, Expr, ordered
from symloss.export.functions import spellings

CHOICE, OR, AND, RELATION, SUM, PRODUCT, SIGNED, ATOM = range(8)
_INFIX = {"add": ("+", SUM), "sub": ("-", SUM), "mul": ("*", PRODUCT), "div": ("/", PRODUCT)}
_INFIX |= {op: (op, RELATION) for op in ("<", "<=", ">", ">=", "==")}
_WIDTH = 72  # A longer expression has its parts named.
_DEPTH = 40  # So has a deeper one, before it is printed, which bounds the recursion.

_WORDS_OF_C = (
    "auto case char const default do double enum extern float goto inline int long register "
    "restrict short signed sizeof static struct switch typedef union unsigned void volatile bool "
    "true false NULL NAN INFINITY size_t pow fabs horner octave scaled count i"
)
_WORDS_OF_MODULES = (
    "np jnp jax torch math value gradient hessian general weight reduction out size isnan clip "
    "where minimum maximum full_like power rint arctan Array ArrayLike Lanes Tensor Reduction"
)
_FUNCTIONS = ("abs", "sign", "sqrt", *spellings("c"))
_RESERVED = {*keyword.kwlist, *_FUNCTIONS, *_WORDS_OF_C.split(), *_WORDS_OF_MODULES.split()}


def identifier(name: str) -> str:
    """A user's name as one that is safe in every target."""
    safe = re.sub(r"\W", "_", name, flags=re.ASCII)
    if not safe[:1].isalpha():
        return f"v{safe}"
    return f"{safe}_" if safe.rstrip("_") in _RESERVED or re.fullmatch(r"t\d+_*", safe) else safe


def _rows(numbers: Sequence[float]) -> str:
    return textwrap.indent(textwrap.fill(", ".join(map(repr, numbers)) + ",", 80), "    ")


@dataclass(frozen=True)
class Language:
    """`spellings` has a format for each function, for where, and, or, horner, inf and nan.

    {0}, {1} and {2} are the arguments, and {like} is an input. A function that is left out is
    called as _NAME, for the target to define. For horner, {1} is the coefficients, {2} their
    number, and {3} an option that has fewer for float32.
    The optional "choice" is a where between numbers.
    """

    spellings: Mapping[str, str]
    assignment: str = "{name} = {text}"
    truth_assignment: str = "{name} = {text}"


class Statements:
    """Writes the assignments that some expressions need, computing each node once."""

    def __init__(self, language: Language, inputs: Sequence[str], roots: Iterable[Expr]) -> None:
        self.language, self.like = language, identifier(inputs[0])
        self.names: dict[Expr, str] = {}
        self._lines: list[str] = []
        self._numbers = itertools.count(1)
        roots = list(roots)
        self._uses = Counter([*roots, *(arg for node in ordered(roots) for arg in node.args)])

    def take(self) -> list[str]:
        """The statements written since the last call."""
        lines, self._lines = self._lines, []
        return lines

    def text(self, node: Expr, level: int = CHOICE) -> str:
        """A node as an operand that binds at least as tightly as `level`."""
        self._name_deep_parts(node)
        return self._operand(node, level)

    def name(self, node: Expr, name: str | None = None) -> str:
        """Give a node a name, unless it has one."""
        if node.args and node not in self.names:
            self._name_deep_parts(node)
            self._assign(node, self._operation(node)[0], name)
        return self.text(node)

    def _name_deep_parts(self, root: Expr) -> None:
        depths: dict[Expr, int] = {}
        for node in ordered(root.args, known=self.names):
            depths[node] = 1 + max((depths.get(arg, 0) for arg in node.args), default=0)
            if depths[node] == _DEPTH:
                self._assign(node, self._operation(node)[0])
                del depths[node]

    def _operand(self, node: Expr, level: int = CHOICE) -> str:
        text, binds = self._printed(node)
        return text if binds >= level else f"({text})"

    def _assign(self, node: Expr, text: str, name: str | None = None) -> str:
        if not name and node.op == "abs" and "size" not in self.names.values():
            name = "size"
        name = self.names[node] = name or f"t{next(self._numbers)}"
        form = self.language.truth_assignment if node.op in CONDITIONS else self.language.assignment
        self._lines += form.format(name=name, text=text).splitlines()
        return name

    def _printed(self, node: Expr) -> tuple[str, int]:
        if node.op == "input":
            return self.names.get(node) or identifier(str(node.value)), ATOM
        if (number := node.number) is not None:
            size = repr(abs(number))
            text = size if math.isfinite(number) else self.language.spellings[size]
            return (f"-{text}", SIGNED) if number < 0 else (text, ATOM)
        if node not in self.names:
            text, binds = self._operation(node)
            if self._uses[node] == 1 and node.op != "horner":
                return text, binds
            self._assign(node, text)
        return self.names[node], ATOM

    def _operation(self, node: Expr) -> tuple[str, int]:
        spelling, levels, binds = self._spelling(node)
        parts = [self._operand(arg, level) for arg, level in zip(node.args, levels, strict=False)]
        if isinstance(node.value, tuple):
            single = getattr(node.value, "single", node.value)
            shorter = f", single=(\n{_rows(single)}\n)" if len(single) < len(node.value) else ""
            return spelling.format(parts[0], _rows(node.value), len(node.value), shorter), binds
        while len(text := spelling.format(*parts, like=self.like)) > _WIDTH:
            open_ = [i for i, arg in enumerate(node.args) if arg.args and arg not in self.names]
            if not open_:
                break
            i = max(open_, key=lambda i: len(parts[i]))
            parts[i] = self._assign(node.args[i], self._operand(node.args[i]))
        return text, binds

    def _spelling(self, node: Expr) -> tuple[str, Sequence[int], int]:
        """A node's format, how tightly each argument must bind, and how tightly it does."""
        spellings = self.language.spellings
        if node.op in _INFIX:
            symbol, level = _INFIX[node.op]
            return f"{{0}} {symbol} {{1}}", (level, level + 1), level
        if node.op == "neg":
            return "-{0}", [ATOM if node.args[0].op == "neg" else PRODUCT], PRODUCT
        if node.op in ("and", "or"):
            return spellings[node.op], (ATOM, ATOM), OR
        spelling = spellings.get(node.op, f"_{node.op}({{0}})")
        if node.op == "where" and all(arg.number is not None for arg in node.args[1:]):
            spelling = spellings.get("choice", spelling)
        if "?" in spelling:
            return spelling, [OR] * 3, CHOICE
        return spelling, [CHOICE] * len(node.args), ATOM
