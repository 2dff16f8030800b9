"""A tree as text, in the order it was typed and with no needless brackets."""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

from symloss.formula.tree import RELATIONS, Node, apply, cases, number, symbol
from symloss.functions import FUNCTIONS

# How tightly each kind of text holds together, loosest first.
CHOICE, OR, AND, NOT, RELATION, SUM, PRODUCT, SIGNED, POWER, ATOM = range(10)

Printed = tuple[str, int]

_SYMPY_NAMES = {"abs": "Abs", "max": "Max", "min": "Min", "e": "E", "==": "Eq", "!=": "Ne"}
_SYMPY_NAMES |= {"mod": "Mod"}
ARRAY_NAMES = {"amax": "max", "amin": "min"}


def to_text(node: Node, caret: bool = False) -> str:
    """The formula in SymPy's syntax or, with `caret`, as a person would type it."""
    return _print(node.with_definitions(), caret)[0]


def in_parts(node: Node) -> Node:
    """A `let` whose parts can be printed one by one, if the formula names any of its parts."""

    def by_name(part: Node) -> Node:
        if part.op == "named":
            return symbol(str(part.value))
        return Node(part.op, tuple(map(by_name, part.args)), part.value)

    return by_name(node.with_definitions())


def condition_text(condition: Node) -> str:
    """For a sentence, where an equation has one equals sign. Inside a formula it needs two."""

    def with_equations(node: Node) -> Node:
        if node.op in ("and", "or"):
            return apply(node.op, *map(with_equations, node.args))
        return apply("equation", *node.args) if node.op == "==" else node

    return to_text(with_equations(condition), caret=True)


def number_text(value: Fraction, decimals: bool) -> str:
    """A number as an integer or p/q or, if `decimals` and that is about as short, a decimal."""
    # Decimal prints integers of any length, which str does not.
    ratio = f"{Decimal(value.numerator):f}"
    if value.denominator > 1:
        ratio += f"/{Decimal(value.denominator):f}"
    places = value.denominator.bit_length()
    if not decimals or not value or pow(10, places, value.denominator):
        return ratio
    digits = f"{Decimal(int(abs(value) * 10**places)):f}"
    kept = digits.rstrip("0")
    sign = "-" if value < 0 else ""
    exact = Decimal(f"{sign}{kept}e{len(digits) - len(kept) - places}")
    plain, scientific = f"{exact:f}", f"{exact:e}".replace("+", "")
    decimal = plain if len(plain) <= len(scientific) + 2 else scientific
    return decimal if len(decimal) <= len(ratio) + 2 else ratio


def negated(node: Node) -> Node | None:
    """If the term is written with a leading minus, the term without it."""
    if node.op == "neg":
        return node.args[0]
    if isinstance(node.value, Fraction) and node.value < 0:
        return number(-node.value)
    if node.op == "decimal" and str(node.value).startswith("-"):
        return Node("decimal", value=str(node.value)[1:])
    if node.op in ("mul", "div") and (first := negated(node.args[0])):
        return apply(node.op, first, *node.args[1:])
    return None


def chains(conditions: tuple[Node, ...]) -> list[list[Node]]:
    """The conditions, with neighbours such as 0 < q and q < 1 put together."""
    groups: list[list[Node]] = []
    for condition in conditions:
        last = groups[-1][-1] if groups else None
        if (
            last
            and last.op[0] in "<>"
            and last.op[0] == condition.op[0]
            and last.args[1] == condition.args[0]
        ):
            groups[-1].append(condition)
        else:
            groups.append([condition])
    return groups


def _print(node: Node, caret: bool) -> Printed:
    def at(level: int, part: Node) -> str:
        text, holds = _print(part, caret)
        return text if holds >= level else f"({text})"

    def later_factor(level: int, part: Node) -> str:
        text = at(level, part)
        return f"({text})" if text.startswith("-") else text

    op, args = node.op, node.args
    if op in _SYNTAX:
        return _SYNTAX[op](node, at)
    if node.value is not None:
        value = node.value
        text = number_text(value, caret) if isinstance(value, Fraction) else value
        if op == "symbol":
            return text, ATOM
        return text, PRODUCT if "/" in text else SIGNED if text.startswith("-") else ATOM
    if op == "add":
        text = at(SUM, args[0])
        for term in args[1:]:
            rest = negated(term)
            text += (
                f" - {later_factor(SUM if rest.op == 'matmul' else PRODUCT, rest)}"
                if rest
                else f" + {at(SUM, term)}"
            )
        return text.replace(" + -", " - "), SUM
    if op == "neg":
        return f"-{later_factor(PRODUCT, args[0])}", PRODUCT
    if op == "mul":
        factors = [at(PRODUCT, args[0]), *(later_factor(PRODUCT, a) for a in args[1:])]
        return "*".join(factors), PRODUCT
    if op == "div":
        return f"{at(PRODUCT, args[0])}/{later_factor(POWER, args[1])}", PRODUCT
    if op == "pow":
        return f"{at(ATOM, args[0])}{'^' if caret else '**'}{at(ATOM, args[1])}", POWER
    if op in RELATIONS and (caret or op not in _SYMPY_NAMES):
        return f"{at(SUM, args[0])} {op} {at(SUM, args[1])}", RELATION
    if op in ("true", "false"):
        return op.title(), ATOM
    if op == "not":
        return (f"not {at(NOT, args[0])}" if caret else f"~{at(ATOM, args[0])}"), NOT
    if op in ("and", "or") and not caret:
        return (" & " if op == "and" else " | ").join(at(ATOM, a) for a in args), OR
    if op == "or":
        return " or ".join(at(OR, a) for a in args), OR
    if op == "and":
        links = [
            at(AND, first) + "".join(f" {c.op} {at(SUM, c.args[1])}" for c in rest)
            for first, *rest in chains(args)
        ]
        return " and ".join(links), AND
    if op == "piecewise":
        *earlier, (last, condition) = pairs = cases(node)
        if caret and earlier and condition.op == "true":
            branches = (f"{at(OR, v)} if {at(OR, c)} else " for v, c in earlier)
            return "".join(branches) + at(CHOICE, last), CHOICE
        listed = ", ".join(f"({at(CHOICE, v)}, {at(CHOICE, c)})" for v, c in pairs)
        return f"Piecewise({listed})", ATOM
    if (function := FUNCTIONS.get(op)) and not (caret and function.has_own_name):
        op = function.sympy or op
        args = args if function.order is None else (number(function.order), *args)
    name = ARRAY_NAMES.get(op) or (op if caret else _SYMPY_NAMES.get(op, op))
    return (f"{name}({_listed(args, at)})" if args else name), ATOM


_At = Callable[[int, Node], str]


def _listed(nodes: tuple[Node, ...], at: _At) -> str:
    return ", ".join(at(CHOICE, node) for node in nodes)


def _generator(node: Node, at: _At) -> Printed:
    body, condition, *indices = node.args
    tail = "" if condition.op == "true" else f" if {_print(condition, True)[0]}"
    return f"{at(OR, body)} for {' for '.join(at(CHOICE, i) for i in indices)}{tail}", CHOICE


def _interval(node: Node, at: _At) -> Printed:
    opening, closing = list(str(node.value))
    return f"{opening}{_listed(node.args, at)}{closing}", ATOM


def _phrase(node: Node, at: _At) -> Printed:
    return str(node.value).format(*(at(CHOICE, part) for part in node.args)), CHOICE


# The operations of arrays and of results, each of which has a syntax of its own.
_SYNTAX: dict[str, Callable[[Node, _At], Printed]] = {
    "index": lambda n, at: (f"{at(ATOM, n.args[0])}[{_listed(n.args[1:], at)}]", ATOM),
    "slice": lambda n, at: (":".join(at(SUM, a) if a.op != "none" else "" for a in n.args), ATOM),
    "none": lambda n, at: ("None", ATOM),
    "ellipsis": lambda n, at: ("...", ATOM),
    "transpose": lambda n, at: (f"{at(ATOM, n.args[0])}.T", ATOM),
    # It binds as a product does, but always has brackets beside one, since a*(B @ c) != a*B @ c.
    "matmul": lambda n, at: (
        f"{at(SUM if n.args[0].op == 'matmul' else POWER, n.args[0])} @ {at(POWER, n.args[1])}",
        SUM,
    ),
    "keyword": lambda n, at: (f"{n.value}={at(OR, n.args[0])}", CHOICE),
    "range": lambda n, at: (f"{at(ATOM, n.args[0])} in range({at(CHOICE, n.args[1])})", CHOICE),
    "for": _generator,
    "named": lambda n, at: (str(n.value), ATOM),
    "define": lambda n, at: (f"{n.value} = {at(CHOICE, n.args[0])}", CHOICE),
    "let": lambda n, at: (f"{at(CHOICE, n.args[-1])} where {_listed(n.args[:-1], at)}", CHOICE),
    "list": lambda n, at: (f"[{_listed(n.args, at)}]", ATOM),
    "tuple": lambda n, at: (f"({_listed(n.args, at)})", ATOM),
    "interval": _interval,
    "union": lambda n, at: (_listed(n.args, at) or "none", CHOICE),
    "equation": lambda n, at: (" = ".join(at(SUM, side) for side in n.args), RELATION),
    "phrase": _phrase,
}
