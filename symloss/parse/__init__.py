"""From what a user wrote to trees: formulas, assumptions, domains and parameter values."""

from __future__ import annotations

import re
import sys
import textwrap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from numbers import Rational, Real
from typing import TYPE_CHECKING

from symloss.errors import LossError
from symloss.formula.constants import rational, truth
from symloss.formula.tree import INFINITY, TRUE, Node, apply, number
from symloss.model import Domain, Loss
from symloss.parse import functions, limits
from symloss.parse.calls import Calls, Parsed
from symloss.parse.messages import error_at, quoted, within
from symloss.parse.tokens import QUALIFIED, plain
from symloss.parse.typed.parser import Parser
from symloss.parse.values import text

if TYPE_CHECKING:
    from symloss.parse.symbolic import FromSympy

# What \frac, \beta, \tau and \right become where a backslash starts an escape.
_LOST_BACKSLASH = re.compile(
    r"[\a\b\f\v](?=[a-z])|\t(?:au|ext|anh?|heta|imes|frac|ilde)(?![a-z(])|\r(?:ight|ho|[vV]ert)"
)
_DEFINITION = re.compile(r"^[ \t\ufeff\xa0]*+(?:def|class)[ \xa0]++\w++ *+[(:]", re.MULTILINE)
_CODE = rf"\b{QUALIFIED}|[\w)\]]\.[a-z]\w*\(|\.shape\b|\Alambda [\w ,=.-]++:"
_FENCE = r"(?m)^[ \t]*+```\w*+$"


def parse_formula(
    source: object,
    losses: Mapping[str, Loss] | None = None,
    declared: Collection[str] = (),
    values: Mapping[str, object] | None = None,
) -> Parsed:
    """Read typed text, Python, LaTeX or a SymPy expression, which may call any of `losses`.

    `declared` names have a value or a range. Python is read at the `values`, not its defaults.
    """
    calls = Calls(losses if losses is not None else {}, declared)
    if not isinstance(source, str):
        read = _from_sympy(source, "A loss is a name, a formula or a SymPy expression")
        parsed = replace(calls.parsed(read.tree), signs=read.signs, sympy_symbols=read.symbols)
    elif not source.strip():
        raise LossError("The formula is empty.")
    else:
        limits.check_length(source)
        calls.array_library = _array_library(source)
        parsed = _from_python(source, calls, values or {}) or _from_text(source, calls)
    if functions.is_condition(parsed.formula):
        raise LossError(functions.NUMBER_NEEDED)
    for node in (parsed.formula, *parsed.signs):
        _check_finite(node, "To rule out part of the line, give a domain.")
    return parsed


def _from_text(source: str, calls: Calls) -> Parsed:
    if _is_latex(source):
        from symloss.parse.latex import read_formula

        formula, arguments, signs = read_formula(source, calls)
        return replace(calls.parsed(formula, arguments), signs=signs)
    parser = Parser(source, calls)
    arguments = parser.heading()
    formula = parser.formula()
    parser.finish()
    return calls.parsed(formula, arguments)


def _from_python(source: str, calls: Calls, values: Mapping[str, object]) -> Parsed | None:
    """None, unless the text defines a function or a class, or is plainly a line of a script."""
    defines = _DEFINITION.search(source)
    may_be_line = source.isascii() and "^" not in source
    if not defines and not (may_be_line and re.search(_CODE, source)):
        return None
    from symloss.parse.python import read_python, syntax_tree

    source = textwrap.dedent(re.sub(_FENCE, "", "\n".join(plain(source).splitlines())))
    try:
        module = syntax_tree(source := source.strip())
    except LossError:
        if defines:
            raise
        return None
    given = {name: _setting(name, value) for name, value in values.items()}
    return read_python(source, module, calls, given)


def _setting(name: str, value: object) -> Node:
    """A value for an argument of code, which may also be a flag, a word or None."""
    if value is None or isinstance(value, bool):
        return {None: functions.NONE, True: TRUE, False: functions.FALSE}[value]
    if isinstance(value, str) and value.isalpha() and value not in functions.CONSTANTS:
        return text(value)
    with within(f"In the value of {name}"):
        return parse_value(value)


def _array_library(source: str) -> str | None:
    if re.search(r"\b(?:torch|F|nn)\.|\bTensor\b", source) and "jax" not in source:
        return "torch"
    return "numpy" if re.search(r"\b(?:j?np|numpy)\.", source) else None


def parse_settings(text: str, bracket: int, loss: Loss) -> dict[str, Node] | None:
    """The values in `huber(delta=2)`, from the bracket on. None if the variable is there too."""
    if _is_latex(text):
        return None
    parser = Parser(" " * bracket + text[bracket:])
    parser.text = text
    variables = {variable.name for variable in loss.variables}
    names = [token.text for token in parser.tokens if token.kind == "name"]
    by_name = (parser.ahead(1).kind, parser.ahead(2).kind) == ("name", "=")
    if names and (not by_name or variables & set(names)):
        return None
    args, named = parser.arguments("")
    parser.finish()
    if args:
        given = text[parser.tokens[1].start : parser.tokens[-2].start].split(",")[0]
        example = f"({loss.parameters[0].name}={given[:20]})" if loss.parameters else "(r)"
        raise parser.error(parser.tokens[1], f"Name the argument, as in {loss.title}{example}.")
    return named


def parse_assumptions(source: object) -> tuple[tuple[Node, ...], tuple[str, ...]]:
    """The conditions in text such as "0 < a < b, c real", and the names that it speaks of."""
    names: list[str] = []
    if not isinstance(source, str):
        condition = _from_sympy(source, "An assumption is text such as 'q > 0'").tree
    elif _is_latex(source):
        from symloss.parse.latex import read_conditions

        condition = read_conditions(source)
    else:
        parser, parts = Parser(source), list[Node]()
        parser.tokens = [t._replace(kind="==") if t.kind == "=" else t for t in parser.tokens]
        while not parts or parser.skip(",") or parser.skip(";"):
            if parser.next.kind == "name" and parser.ahead(1).text == "real":
                names.append(parser.take().text)
                parser.take()
                parts.append(TRUE)
            else:
                parts.append(parser.condition())
        names += parser.names  # Also those of a condition that always holds, such as a < oo.
        parser.finish()
        condition = functions.logical("and", *parts)
    if not functions.is_condition(condition):
        raise LossError("An assumption is a condition, such as q > 0.")
    limits.check_tree(condition)
    _check_finite(condition, "It can only be compared with.")
    conditions = condition.args if condition.op == "and" else (condition,)
    kept = tuple(c for c in conditions if c.op != "true")
    return kept, tuple(dict.fromkeys([*names, *condition.symbols()]))


def parse_domain(source: object, variable: str) -> Domain:
    """Read an interval, "(0, 1]", or bounds on the variable, "0 < p <= 1"."""
    domain = source if isinstance(source, Domain) else _read_domain(source, variable)
    for end, infinity in ((domain.lower, functions.MINUS_INFINITY), (domain.upper, INFINITY)):
        limits.check_tree(end)
        if end != infinity:
            _check_finite(end, "A domain can only start at -oo or end at oo.")
        if variable in end.symbols():
            raise LossError(f"The domain's ends cannot depend on the variable {variable}.")
    if truth(apply("<", domain.lower, domain.upper)) is False:
        raise LossError(f"The domain {domain} is empty: its lower end must be below its upper.")
    return domain


def _read_domain(source: object, variable: str) -> Domain:
    if _is_sympy(source):
        from symloss.parse.symbolic import interval_from_sympy

        return interval_from_sympy(source) or domain_between(parse_assumptions(source)[0], variable)
    if not isinstance(source, str):
        raise LossError("A domain is text such as '(0, 1]', which says which ends belong to it.")
    source = re.sub(r"\\(?=infty|pi)", " ", source)
    parser = Parser(source)
    if any(token.kind in ("<", "<=", ">", ">=", "in") for token in parser.tokens):
        return domain_between(parse_assumptions(source)[0], variable)
    domain = parser.interval()
    parser.finish()
    return domain


def parse_value(value: object) -> Node:
    """A parameter's value, exactly. A float stands for its shortest decimal."""
    if isinstance(value, Node):
        node = value
    elif isinstance(value, str):
        node = parse_formula(value).formula
    elif isinstance(value, bool):
        raise LossError(f"{value} is not a number.")
    elif isinstance(value, Rational):
        node = number(Fraction(int(value.numerator), int(value.denominator)))
    elif isinstance(value, Real | Decimal) and not _is_sympy(value):
        decimal = Decimal(str(value))
        if not decimal.is_finite():
            raise LossError(f"{value} is not a finite number.")
        node = number(limits.exact(decimal))
    else:
        node = parse_formula(_checked_sympy(value, "A value is a number or text")).formula
    limits.check_tree(node)
    if names := node.symbols():
        raise LossError(f"A value must be a number, but {quoted(names[0])} is a name.")
    exact = rational(node)
    return node if exact is None else number(exact)


def domain_between(conditions: Sequence[Node], variable: str) -> Domain:
    """The interval that bounds such as 0 < p and p <= 1 leave."""
    ends: dict[str, tuple[Node, bool]] = {}
    for condition in conditions:
        sides = [arg.value for arg in condition.args]
        if condition.op[0] not in "<>" or variable not in sides:
            raise LossError(f"A domain is an interval, or bounds on the variable {variable}.")
        on_left = sides[0] == variable
        end = "upper" if on_left == (condition.op[0] == "<") else "lower"
        if end in ends:
            raise LossError(f"The domain has two {end} ends.")
        ends[end] = condition.args[on_left], condition.op.endswith("=")
    lower, lower_closed = ends.get("lower", (functions.MINUS_INFINITY, False))
    upper, upper_closed = ends.get("upper", (INFINITY, False))
    return Domain(lower, upper, lower_closed, upper_closed)


def _has_infinity(node: Node, may_mask: bool = False) -> bool:
    """Whether it has one that does not just mask entries out, as in max(where(keep, f, -oo))."""
    may_mask = may_mask or node.op in ("amax", "amin", "logsumexp", "softmax", "log_softmax")
    masks = (INFINITY, functions.MINUS_INFINITY) if may_mask and node.op == "piecewise" else ()
    return node.op == "oo" or any(_has_infinity(a, may_mask) for a in node.args if a not in masks)


def _check_finite(node: Node, advice: str) -> None:
    if _has_infinity(node):
        raise LossError(f"Infinity is not a number that a formula can take. {advice}")


def _is_latex(text: str) -> bool:
    limits.check_length(text)
    if lost := _LOST_BACKSLASH.search(text):
        advice = "Write LaTeX as r'...' in Python, and in 'single quotes' in TOML."
        raise error_at(text, lost.start(), f"A backslash was read as an escape here. {advice}")
    return bool(re.search(r"\\(?!\r?\n)|\$|[_^]\{", text))


def _is_sympy(source: object) -> bool:
    return "sympy" in sys.modules and isinstance(source, sys.modules["sympy"].Basic)


def _checked_sympy(source: object, expected: str) -> object:
    if not _is_sympy(source):
        raise LossError(f"{expected}, not {type(source).__name__}.")
    return source


def _from_sympy(source: object, expected: str) -> FromSympy:
    _checked_sympy(source, expected)
    from symloss.parse.symbolic import from_sympy

    return from_sympy(source)
