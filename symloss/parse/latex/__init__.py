"""LaTeX as papers print it: text, to terminals, to a parse tree, to a formula."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import cache
from typing import Any

from lark import Lark, UnexpectedToken

from symloss.errors import LossError
from symloss.formula.names import USUAL_VARIABLES
from symloss.formula.tree import Node
from symloss.parse import functions, limits
from symloss.parse.calls import Calls
from symloss.parse.latex.lexer import BRACED, lex
from symloss.parse.latex.meaning import Meaning
from symloss.parse.latex.vocabulary import FONTS, INVISIBLE, VARIANTS
from symloss.parse.messages import error_at, quoted
from symloss.parse.tokens import plain

_DISPLAY = r"(?:equation|align|aligned|eqnarray|gather|split|displaymath)\*?"
_WRAPPER = re.compile(
    rf"\s*+(?P<open>\$\$?|\\[\[(]|\\begin\{{{_DISPLAY}\}})"
    rf".*?(?P<close>\$\$?|\\[\])]|\\end\{{{_DISPLAY}\}})[\s.,;]*+\Z",
    re.DOTALL,
)
_WIKIPEDIA = re.compile(
    r"\s*+(?P<open>\{\\(?:display|text)style).*(?P<close>\})[\s.,;]*+\Z", re.DOTALL
)
_PROSE = re.compile(rf"(?P<outer>\{{)?{FONTS}\s*+(?P<words>{BRACED})(?(outer)\}})")
_KEYWORD = re.compile(r"\b(?:if|for|when|and|or|else|elsewhere|otherwise)\b|o\.w\.", re.IGNORECASE)
_HEADING = re.compile(
    rf"""(?:{INVISIBLE})*+
    (?P<name>(?:(?!\\(?:left|big|coloneqq|triangleq|equiv))\\?[^\W\d_]++
        | [_^]?{BRACED} | _(?:\w|(?=\\)) | \s)++)
    (?:(?:\\left|\\big+l?)?\((?P<arguments>(?:[^()=]|\([^()=]*+\))*+)\))?
    (?:{INVISIBLE}|&)*+(?::=|=(?!=)|\\(?:coloneqq|triangleq|equiv))""",
    re.VERBOSE,
)


def read_formula(text: str, calls: Calls) -> tuple[Node, tuple[str, ...], tuple[Node, ...]]:
    """The formula, the arguments that a leading `L(r) =` names, and the ranges that follow it."""
    if re.search(r"\\\\[a-z]{2}", text) and not re.search(r"(?<!\\)\\[a-z]", text):
        raise error_at(text, text.index("\\\\"), "The backslashes are doubled. Write each once.")
    visible = _unwrapped(text)
    names: list[str] = []
    arguments: tuple[str, ...] = ()
    while len(names) < 3 and (heading := _HEADING.match(visible)) and _is_a_name(heading["name"]):
        if names and not heading["arguments"]:  # CE(p, y) = CE(p_t) = ... but not L = r = 2.
            break
        names.append("" if heading["arguments"] else heading["name"].strip())
        arguments = _arguments(heading["arguments"] or "")
        visible = _blanked(visible, *heading.span())
    meaning, (first, *later) = Meaning(text, calls), _parse(text, visible, calls).children
    formula, ranges = meaning.of(first), meaning.ranges(later, arguments[:1] or USUAL_VARIABLES)
    for node in (formula, *ranges):
        limits.check_tree(node)
    if functions.is_condition(formula) or set(names) & set(formula.symbols()):
        raise LossError("This is an equation or a condition. Give one formula, as in L(r) = r^2.")
    return formula, arguments, ranges


def read_conditions(text: str) -> Node:
    return Meaning(text, Calls()).condition(_parse(text, _unwrapped(text), Calls()))


@cache
def _grammar() -> Lark:
    return Lark.open("grammar.lark", rel_to=__file__, parser="lalr", lexer="basic")


def _parse(text: str, visible: str, calls: Calls) -> Any:
    parser: Any = _grammar().parse_interactive()
    try:
        for token in lex(text, visible, calls):
            parser.feed_token(token)
        return parser.feed_eof().children[0]
    except UnexpectedToken as error:
        if error.token.type == "$END":
            raise error_at(text, len(visible.rstrip()), "The formula ends too soon.") from None
        start = error.token.start_pos or 0
        found = re.findall(r"\\[A-Za-z]+|\\?.", text[start:], re.DOTALL)[0]
        if error.token.type in ("_WHEN", "OTHERWISE"):
            problem = "A condition cannot stand here. Put it in cases, or a range after a comma."
            raise error_at(text, start, problem) from None
        advice = " Put braces around the exponent." * text[:start].rstrip().endswith("^")
        raise error_at(text, start, f"{quoted(found)} cannot stand here.{advice}") from None


def _blanked(text: str, start: int, stop: int) -> str:
    """Spaces in place of a part, so that errors still point at the right column."""
    return text[:start] + " " * (stop - start) + text[stop:]


def _unwrapped(text: str) -> str:
    """The text without the display around it, and with `\\text{if $x$}` as `if x`."""

    def prose(match: re.Match[str]) -> str:
        if not _KEYWORD.search(match["words"]):
            return match[0]
        inner = _KEYWORD.sub(lambda word: word[0].lower(), match["words"][1:-1].replace("$", " "))
        return f"{inner} ".rjust(len(match[0]))

    for letter in VARIANTS:
        if rf"\{letter}" in text and (position := text.find(rf"\var{letter}")) >= 0:
            raise error_at(text, position, f"Both forms of {letter} are one name. Rename one.")
    text = _PROSE.sub(prose, plain(text))
    for _ in range(3):
        if wrapper := _WRAPPER.match(text) or _WIKIPEDIA.match(text):
            text = _blanked(text, *wrapper.span("open"))
            text = _blanked(text, wrapper.start("close"), len(text))
    return text


def _is_a_name(text: str) -> bool:
    """Whether the left of an equals sign is a name such as L_\\delta, and not \\log p or r^{2}."""
    commands = re.findall(r"\\([A-Za-z]+)", re.sub(BRACED, "", text))
    operators = [c for c in commands if c in functions.FUNCTIONS or c.endswith(("frac", "begin"))]
    return bool(text.strip()) and not operators and not re.search(r"\^\{\d+\}", text)


def _arguments(text: str) -> tuple[str, ...]:
    """The names in `y, \\hat{y}; \\delta` before the semicolon; none unless all are names."""
    text = re.sub(r"\\(?:right|big+r?)\s*$", "", text).partition(";")[0]
    with suppress(LossError):
        meaning = Meaning(text, Calls())
        nodes = [meaning.of(part) for part in _parse(text, text, Calls()).children]
        if all(node.op == "symbol" for node in nodes):
            return tuple(str(node.value) for node in nodes)
    return ()
