"""A filter such as "convex and lipschitz", in a logic of true, false and undecided."""

from __future__ import annotations

import ast
import re
from contextlib import suppress
from fractions import Fraction

from symloss.analysis import Analysis
from symloss.batch import properties
from symloss.errors import LossError
from symloss.formula.constants import with_exact_decimals
from symloss.formula.expression import tree_of
from symloss.formula.tree import INFINITY, Node, apply, number, symbol
from symloss.parse import parse_value
from symloss.parse.messages import quoted, within
from symloss.pieces.evaluate import Evaluator, Undefined
from symloss.prove.region import Region
from symloss.terms.budget import allowance, optional
from symloss.verdict import Value

_LONGEST = 1000
_RELATIONS: dict[type[ast.AST], str] = {
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
_SIGNS = {"&": "and", "|": "or", "≤": "<=", "≥": ">=", "≠": "!="}
_INFINITIES = {"oo": INFINITY, "-oo": apply("neg", INFINITY)}
_WORDS = ("bilateral", "unilateral", "asymmetric", "neither", "none", "implicit")
_STATISTICS = {
    "mean": apply("Mean", symbol("y")),
    "median": apply("Quantile", number(Fraction(1, 2))),
    "quantile": apply("Quantile"),
    "expectile": apply("Expectile"),
}
_NOT_NUMBERS = ("union", "interval", "equation", "phrase")
_FINITE_IF_BARE = ("lipschitz", "gradient_lipschitz")
_EXAMPLE = '"convex and not bounded" or "smoothness >= 1"'


class FilterError(LossError):
    """The filter asks a question that no loss can answer, so it ends the run and not one row."""


def parse(text: str) -> Node:
    """The filter as a tree of and, or and not, over properties and their comparisons."""
    source = " ".join(re.sub(r"&+|\|+|[~¬]|!(?!=)|[≤≥≠]", _spelled_out, text).split())
    source = re.sub(r"\bC(\d+|-infinity)\b", lambda order: order[1].lstrip("-"), source)
    for word in (*properties.TITLES, *properties.SYNONYMS, *_WORDS, "and", "or", "not"):
        source = re.sub(rf"(?i)\b{word.replace('_', '[ _-]')}\b", word, source)
    source = re.sub(r"(?<![<>=!])=(?!=)", "==", source).replace("^", "**")
    with within("In the filter"):
        if len(source) > _LONGEST:
            raise LossError(f"It is too long: the limit is {_LONGEST:,} characters.")
        try:
            return _tree(ast.parse(source, mode="eval").body, source)
        except (SyntaxError, RecursionError):
            raise LossError(f"{quoted(text)} is not a condition such as {_EXAMPLE}.") from None


def holds(test: Node, analysis: Analysis) -> bool | None:
    """True or False if that is proved for every value of the parameters, and otherwise None."""
    if test.op == "not":
        inner = holds(test.args[0], analysis)
        return None if inner is None else not inner
    if test.op in ("and", "or"):
        decisive = test.op == "or"
        result: bool | None = not decisive
        for part in test.args:
            if (found := holds(part, analysis)) is decisive:
                return decisive  # The later properties are never worked out.
            if found is None:
                result = None
        return result
    verdict = properties.verdict(analysis, test.symbols()[0])
    values = [case.value for case in verdict.cases] if verdict.value is None else [verdict.value]
    answers = {_passes(test, value) for value in values}
    return answers.pop() if verdict.complete and len(answers) == 1 else None


def _spelled_out(sign: re.Match[str]) -> str:
    return f" {_SIGNS.get(sign[0][0], 'not')} "


def _tree(part: ast.expr, source: str) -> Node:
    match part:
        case ast.BoolOp(op, values):
            parts = (_tree(value, source) for value in values)
            return apply("and" if isinstance(op, ast.And) else "or", *parts)
        case ast.UnaryOp(ast.Not(), operand):
            return apply("not", _tree(operand, source))
        case ast.Name(name) if name in _WORDS[:3]:
            return apply("==", symbol("sidedness"), symbol(name))
        case ast.Name(name):
            key = symbol(properties.checked(name))
            return apply("<", key, INFINITY) if key.value in _FINITE_IF_BARE else key
        case ast.Compare(ast.Name(name), [ast.Eq()], [ast.Constant(bool(wanted))]):
            test = _tree(ast.Name(name), source)
            return test if wanted else apply("not", test)
        case ast.Compare(ast.Name(name), [op], [right]) if type(op) in _RELATIONS:
            text = str(ast.get_source_segment(source, right)).strip("'\"")
            if text in _WORDS and isinstance(op, ast.Eq | ast.NotEq):
                bound = symbol(text)
            elif name == "estimates":
                is_equality = isinstance(op, ast.Eq | ast.NotEq)
                bound = _statistic(right if is_equality else part, source)
            elif name == "sidedness":
                raise LossError(f"Compare sidedness, by == or !=, with {', '.join(_WORDS[:4])}.")
            else:
                bound = _number(re.sub(r"\binf(inity)?\b", "oo", text))
            return apply(_RELATIONS[type(op)], symbol(properties.checked(name)), bound)
    raise SyntaxError


def _passes(test: Node, value: Value) -> bool | None:
    name = test.symbols()[0]
    if isinstance(value, bool) != (test.op == "symbol"):
        wrong = "is true or false: write it alone, or after not"
        if test.op == "symbol":
            example = "mean" if name == "estimates" else value
            wrong = f"has a value, so compare it, as in {name} == {example}"
        raise FilterError(f"In the filter: {name} {wrong}.")
    if isinstance(value, bool):
        return value
    tree, bound = tree_of(value), test.args[1]
    if bound.op == "symbol":
        return (value == bound.value) == (test.op == "==")
    if name == "estimates":
        is_same = _estimates(value, bound)
        return None if is_same is None else is_same == (test.op == "==")
    if value == "implicit":
        return None
    if tree is None or value == "none":
        return test.op == "!="
    if tree.op == "union" and len(tree.args) == 1:
        (tree,) = tree.args
    if any(part.op in _NOT_NUMBERS for part in tree.walk()):
        return None
    if bound in _INFINITIES.values() and INFINITY not in tree.walk():
        tree = number(0)  # It is finite, even if it is a formula in the parameters.
    return _compares(apply(test.op, tree, bound))


def _estimates(value: Value, wanted: Node) -> bool | None:
    """Whether the estimand is the wanted statistic. One given no level stands for any."""
    found = tree_of(value)
    if found is None:
        return False if value == "none" else None  # An equation may define it in disguise.
    if found.op == wanted.op and len(found.args) == 1:
        if not wanted.args or found == wanted:
            return True
        if found.op != "Mean":
            return _compares(apply("==", *found.args, *wanted.args))
    return False if set(found.symbols()) <= {"y"} else None


def _compares(relation: Node) -> bool | None:
    if not relation.symbols():
        with suppress(Undefined), optional(), allowance(100_000):
            return Evaluator(Region()).holds(with_exact_decimals(relation))
    return None


def _statistic(part: ast.expr, source: str) -> Node:
    match part:
        case ast.Name(name) | ast.Constant(str(name)) if name.lower() in _STATISTICS:
            return _STATISTICS[name.lower()]
        case ast.Call(ast.Name(name), [ast.Name("y")], []) if name.lower() == "mean":
            return _STATISTICS["mean"]
        case ast.Call(ast.Name(name), [level], []) if name.lower() in ("quantile", "expectile"):
            return apply(name.title(), _number(str(ast.get_source_segment(source, level))))
    known = ", ".join([*_STATISTICS, "quantile(0.9)", "implicit"])
    raise LossError(f"Compare estimates, by == or !=, with one of {known}.")


def _number(text: str) -> Node:
    return _INFINITIES.get(text) or parse_value(text)
