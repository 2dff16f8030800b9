"""A tree as LaTeX for math mode, with amsmath. The LaTeX parser reads it back."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fractions import Fraction

from symloss.formula.names import GREEK_NAMES
from symloss.formula.printing import (
    AND,
    ARRAY_NAMES,
    ATOM,
    CHOICE,
    NOT,
    OR,
    POWER,
    PRODUCT,
    RELATION,
    SUM,
    Printed,
    chains,
    negated,
    number_text,
)
from symloss.formula.tree import Node, cases
from symloss.functions import FUNCTIONS

_CONSTANTS = {
    "pi": r"\pi",
    "e": "e",
    "oo": r"\infty",
    "true": r"\text{true}",
    "false": r"\text{false}",
}
_RELATIONS = {"<": "<", "<=": r"\leq", ">": ">", ">=": r"\geq", "==": "=", "!=": r"\neq"}
_COMMANDS = {"max": r"\max", "min": r"\min"} | {name: f.latex for name, f in FUNCTIONS.items()}
_FENCES = {
    "abs": ("|", "|"),
    "ceiling": (r"\lceil ", r"\rceil"),
    "floor": (r"\lfloor ", r"\rfloor"),
}


def to_latex(node: Node) -> str:
    """The formula without dollar signs. Only a piecewise one needs more than Matplotlib has."""
    return _print(node.with_definitions())[0]


def name_to_latex(name: str) -> str:
    """A Greek name as its letter and what follows an underscore as a subscript, never a command."""
    stem, _, subscript = name.partition("_")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)?", name):
        return rf"\mathrm{{{_escaped(name)}}}"
    if subscript in ("hat", "bar", "tilde"):
        return rf"\{subscript}{{{_word(stem)}}}"
    return f"{_word(stem)}_{{{_word(subscript)}}}" if subscript else _word(stem)


def _word(word: str) -> str:
    if word in GREEK_NAMES:
        return rf"\{word}"
    return word if len(word) == 1 or word.isdigit() else rf"\mathrm{{{word}}}"


def _escaped(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "?", text).replace("_", r"\_")


def _bracketed(text: str) -> str:
    return rf"\left({text}\right)"


def _at(level: int, node: Node) -> str:
    text, holds = _print(node)
    return text if holds >= level else _bracketed(text)


def _unsigned(node: Node) -> str:
    """An operand after a sign or another factor, where a minus needs brackets."""
    text = _at(PRODUCT, node)
    return _bracketed(text) if text.startswith("-") else text


def _print(node: Node) -> Printed:
    op, args = node.op, node.args
    if op in ("symbol", "bound", "named"):
        return name_to_latex(str(node.value)), ATOM
    if printed := _array_or_result(node):
        return printed
    if rest := negated(node):
        return f"-{_unsigned(rest)}", PRODUCT
    if node.value is not None:
        return _number(node.value)
    if op in _CONSTANTS:
        return _CONSTANTS[op], ATOM
    if op == "add":
        later = (
            f"- {_unsigned(n)}" if (n := negated(a)) else f"+ {_unsigned(a)}" for a in args[1:]
        )
        return " ".join([_at(SUM, args[0]), *later]), SUM
    if op == "mul":
        return _product(args), PRODUCT
    if op == "div":
        return rf"\frac{{{_at(SUM, args[0])}}}{{{_at(SUM, args[1])}}}", POWER
    if op == "pow":
        return f"{_at(ATOM, args[0])}^{{{_at(SUM, args[1])}}}", POWER
    if op == "sqrt":
        return rf"\sqrt{{{_at(SUM, args[0])}}}", POWER
    if op in _FENCES:
        opening, closing = _FENCES[op]
        return rf"\left{opening}{_at(SUM, args[0])}\right{closing}", ATOM
    if op == "piecewise":
        rows = r" \\ ".join(f"{_at(SUM, value)} & {_when(c)}" for value, c in cases(node))
        return rf"\begin{{cases}} {rows} \end{{cases}}", CHOICE
    if op in _RELATIONS or op in ("and", "or", "not"):
        return _condition(node)
    return _command(op) + _bracketed(_listed(args)), POWER


def _command(op: str) -> str:
    return _COMMANDS.get(ARRAY_NAMES.get(op, op)) or rf"\operatorname{{{_escaped(op)}}}"


def _listed(nodes: Iterable[Node]) -> str:
    return ", ".join(_at(CHOICE, node) for node in nodes)


def _array_or_result(node: Node) -> Printed | None:
    """Vectors, matrices and sets, which the LaTeX parser does not read back."""
    match node.op, node.args:
        case "index", (base, *subscripts):
            return f"{{{_at(ATOM, base)}}}_{{{_listed(subscripts)}}}", POWER
        case "slice", ends:
            return ":".join("" if end.op == "none" else _at(SUM, end) for end in ends), ATOM
        case "ellipsis", _:
            return r"\ldots", ATOM
        case "none", _:
            return r"\cdot", ATOM
        case "transpose", (base,):
            return rf"{{{_at(ATOM, base)}}}^{{\top}}", POWER
        case "matmul", (left, right):
            return rf"{_at(PRODUCT, left)} \, {_at(POWER, right)}", PRODUCT
        case "norm", (inner,):
            return rf"\left\Vert {_at(SUM, inner)} \right\Vert", ATOM
        case "define", (value,):
            return f"{name_to_latex(str(node.value))} = {_at(CHOICE, value)}", CHOICE
        case "let", (*definitions, body):
            return rf"{_at(CHOICE, body)} \text{{ where }} {_listed(definitions)}", CHOICE
        case "interval", ends:
            opening, closing = list(str(node.value))
            return rf"\left{opening}{_listed(ends)}\right{closing}", ATOM
        case "union", parts:
            return _listed(parts) or r"\emptyset", CHOICE
        case "equation", sides:
            return " = ".join(_at(SUM, side) for side in sides), CHOICE
        case "keyword", (value,):
            return rf"\mathrm{{{node.value}}} = {_at(SUM, value)}", CHOICE
        case "for", (body, *_):
            return rf"{_at(SUM, body)} \mid {_limits(node)}", CHOICE
        case op, (Node("for") as generator,):
            command = {"sum": r"\sum", "prod": r"\prod"}.get(op) or _command(op)
            if op != "list":
                return rf"{command}_{{{_limits(generator)}}} {_at(PRODUCT, generator.args[0])}", SUM
    if node.op in ("list", "tuple"):
        return rf"\left[{_listed(node.args)}\right]", ATOM
    return None


def _limits(generator: Node) -> str:
    _, condition, *indices = generator.args
    names = _listed(index.args[0] if index.op == "range" else index for index in indices)
    return names if condition.op == "true" else rf"{names} : {to_latex(condition)}"


def _number(value: Fraction | str) -> Printed:
    text = number_text(value, decimals=True) if isinstance(value, Fraction) else value
    if "/" in text:
        return r"\frac{{{}}}{{{}}}".format(*text.split("/")), POWER
    digits, _, exponent = text.partition("e")
    if not exponent:
        return text, ATOM
    power = f"10^{{{int(exponent)}}}"
    return (power, POWER) if digits == "1" else (rf"{digits} \cdot {power}", PRODUCT)


def _product(factors: tuple[Node, ...]) -> str:
    text = previous = _unsigned(factors[0])
    for factor in map(_unsigned, factors[1:]):
        # Side by side, 2 3 would be a number, 2 1/2 a mixed number and f (x + 1) a call.
        numeric = factor[0].isdigit() or (previous[-1].isdigit() and factor.startswith(r"\frac"))
        call = factor.startswith(r"\left(") and not previous.endswith((")", "|", *"0123456789"))
        text += (r" \cdot " if numeric or call else " ") + factor
        previous = factor
    return text


def _when(condition: Node) -> str:
    return r"\text{otherwise}" if condition.op == "true" else rf"\text{{if }} {to_latex(condition)}"


def _condition(node: Node) -> Printed:
    def link(relation: Node) -> str:
        return f" {_RELATIONS[relation.op]} {_at(SUM, relation.args[1])}"

    if node.op == "not":
        return rf"\neg {_at(ATOM, node.args[0])}", NOT
    if node.op == "or":
        return r" \text{ or } ".join(_at(OR, arg) for arg in node.args), OR
    if node.op == "and":
        parts = (_at(AND, first) + "".join(map(link, rest)) for first, *rest in chains(node.args))
        return r" \text{ and } ".join(parts), AND
    return _at(SUM, node.args[0]) + link(node), RELATION
