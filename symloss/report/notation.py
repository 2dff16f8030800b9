"""A verdict's values and conditions, which are text in SymPy's syntax, as trees again."""

from __future__ import annotations

import ast
import re
from fractions import Fraction
from functools import lru_cache

from symloss.formula.constants import rational
from symloss.formula.names import GREEK_NAMES
from symloss.formula.printing import number_text
from symloss.formula.tree import TRUE, Node, apply, number, symbol

# Prose and mathematics in turn. Each format escapes the one and prints the other.
Words = tuple[str | Node, ...]

_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "add",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.Pow: "pow",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.USub: "neg",
    ast.Invert: "not",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_NAMES = {"Abs": "abs", "Max": "max", "Min": "min", "Mod": "mod", "Eq": "==", "Ne": "!="}
_CONSTANTS = {"oo": Node("oo"), "pi": Node("pi"), "E": Node("e"), "True": TRUE}
_NAME = re.compile(r"(?<![\w.])(?=[A-Za-z_])")


@lru_cache(maxsize=1024)
def read(text: str) -> Words:
    """A formula, a list of points and intervals, or a word such as "none". Nothing is run."""
    if text.isalpha() and len(text) > 1 and text not in (*GREEK_NAMES, *_CONSTANTS):
        return (text,)
    try:
        # With a prefix, a parameter may be called lambda.
        source = _NAME.sub("_", text)
        return (_node(ast.parse(source, mode="eval").body, source),)
    except (SyntaxError, ValueError, KeyError, RecursionError):
        pass
    first, *others = _split(text)
    if others:
        return (*read(first), *(word for item in others for word in (", ", *read(item))))
    if text[:1] in "([" and text[-1:] in ")]" and len(ends := _split(text[1:-1])) == 2:
        return (text[0], *read(ends[0]), ", ", *read(ends[1]), text[-1])
    return (text.replace("**", "^"),)


def _split(text: str) -> list[str]:
    """The items between the commas that no bracket encloses."""
    depth, cuts = 0, [-1]
    for place, character in enumerate(text):
        depth += (character in "([") - (character in ")]")
        if character == "," and not depth:
            cuts.append(place)
    return [text[a + 1 : b].strip() for a, b in zip(cuts, [*cuts[1:], None], strict=True)]


def _tiny(above: Node, below: Node) -> Node | None:
    """As one number if the divisor has an exponent, since 1e-40 reads better than 1/1e40."""
    top, bottom = rational(above), below.value
    if top and isinstance(bottom, Fraction) and "e" in number_text(bottom, decimals=True):
        return number(top / bottom)
    return None


def _node(tree: ast.expr, source: str) -> Node:
    def nodes(*trees: ast.expr) -> list[Node]:
        return [_node(part, source) for part in trees]

    match tree:
        case ast.Constant(int(value)):
            return number(value)
        case ast.Constant(float()):
            return Node("decimal", value=ast.get_source_segment(source, tree))
        case ast.Name(name):
            return _CONSTANTS.get(name[1:]) or symbol(name[1:])
        case ast.UnaryOp(op, operand):
            return apply(_OPERATORS[type(op)], *nodes(operand))
        case ast.Compare(left, [relation], [right]):
            return apply(_OPERATORS[type(relation)], *nodes(left, right))
        case ast.BinOp(left, operator, right):
            name, (a, b) = _OPERATORS[type(operator)], nodes(left, right)
            if name == "div" and (ratio := _tiny(a, b)):
                return ratio
            earlier = a.args if a.op == name and name not in ("div", "pow") else (a,)
            return apply(name, *earlier, apply("neg", b) if isinstance(operator, ast.Sub) else b)
        case ast.Call(ast.Name("_Piecewise"), pairs, []):
            parts = (part for pair in pairs for part in getattr(pair, "elts", ()))
            return apply("piecewise", *nodes(*parts))
        case ast.Call(ast.Name(name), arguments, []):
            return apply(_NAMES.get(name[1:], name[1:]), *nodes(*arguments))
    raise ValueError("This is not one formula.")
