"""The templates, and how they print words. Whatever a user wrote stays text."""

from __future__ import annotations

import re
from base64 import b64encode
from decimal import Decimal
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape
from markupsafe import Markup, escape

from symloss.formula.latex import to_latex
from symloss.formula.printing import chains, in_parts
from symloss.formula.tree import Node, apply
from symloss.report import markup
from symloss.report.comparison.entries import Name
from symloss.report.summary import Pieces
from symloss.report.words import Words, plain

_FOLDER = Path(__file__).with_name("templates")
_LONGEST_FORMULA = 1000  # No reader follows a longer formula, and it would swell the page.
_LONGEST_LINE, _SHORT_LINE = 125, 30
_TOO_LONG = "(too long to print here)"


@cache
def templates(folder: Path = _FOLDER) -> Environment:
    environment = Environment(
        loader=FileSystemLoader(folder),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "html": html,
        "md": markdown,
        "paragraph": paragraph,
        "equation": equation,
        "data": data_address,
    }
    environment.filters["primed"] = lambda text: text.replace("''", "″").replace("'", "′")
    environment.filters["layout"] = _layout
    environment.globals["font"] = (_FOLDER / "math.woff2").read_bytes()
    return environment


def html(words: Words | str | Node, large: bool = False) -> Markup:
    """Mathematics is MathML, with full-size fractions if `large`."""

    def printed(word: str | Node) -> Markup:
        if isinstance(word, Node) and (parts := _conditions(word))[1:]:
            return Markup(f" {word.op} ").join(map(printed, parts))  # So that a line can break.
        if isinstance(word, Node) and word.op == "let":
            lines = Markup(",<br>").join(map(printed, word.args[:-1]))
            return printed(word.args[-1]) + Markup(", where<br>") + lines
        if isinstance(word, Node) and markup.width(word) > _LONGEST_LINE:  # MathML never wraps.
            return Markup("<code>{}</code>").format(plain((word,)))
        if isinstance(word, Node):
            return _mathml(_with_short_decimals(word), large)
        text = escape(markup.printable(word))
        if isinstance(
            word, Name
        ):  # A line may break inside a long name, at an underscore or a bracket.
            return Markup("<b>{}</b>").format(Markup(re.sub(r"(?<=_)|(?=\()", "<wbr>", text)))
        return Markup(re.sub(r"\bC(?:([0-9]+)|-infinity)\b", _smoothness_class, text))

    shown = (in_parts(w) if isinstance(w, Node) else w for w in _printable(words))
    return Markup().join(map(printed, shown))


def markdown(words: Words | str | Node, typeset: bool = False) -> str:
    """Names are code, as mathematics is unless it is `typeset`."""

    def printed(word: str | Node) -> str:
        plain_name = isinstance(word, Name) and word.isprintable() and not set(word) & set("`|")
        return f"`{word}`" if plain_name else markup.markdown((word,), typeset)

    text = "".join(map(printed, _printable(words)))
    return _portable(text) if typeset else text


def paragraph(text: str) -> str:
    """Markdown for a line of its own, which no first character turns into a list or a rule."""
    return re.sub(r"^(\d*)([-+>.)])", r"\1\\\2", markdown(text.strip()))


def equation(formula: Node, left: str) -> str:
    """A displayed equation in Markdown. The left side is L with any primes, or a word."""
    if _printable(formula) != (formula,):
        return f"{left}: {_TOO_LONG}"
    left = left if left.startswith("L") else rf"\text{{{left}}}"
    return f"```math\n{left} = {_portable(to_latex(formula))}\n```"


def _portable(latex: str) -> str:
    """Some code hosts refuse this command."""
    return latex.replace(r"\operatorname", r"\mathrm")


def data_address(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"


def _printable(words: Words | str | Node) -> Words:
    return tuple(
        _TOO_LONG if isinstance(word, Node) and len(plain((word,))) > _LONGEST_FORMULA else word
        for word in (words if isinstance(words, tuple) else (words,))
    )


def _with_short_decimals(node: Node) -> Node:
    """Fifteen digits would overrun a table's cell."""
    if node.op == "decimal":
        return Node("decimal", value=f"{Decimal(str(node.value)):.6g}")
    return Node(node.op, tuple(map(_with_short_decimals, node.args)), node.value)


def _layout(table: Pieces) -> str:
    """Whether a table's rows are stacked on any screen, on a narrow one, or never."""
    cells = (
        [sum(markup.width(w) for w in c if isinstance(w, Node)) for c in row] for row in table.rows
    )
    width = sum(map(max, zip(*cells, strict=True)))
    return "stacked" if width > 0.65 * _LONGEST_LINE else "stacks" if width > _SHORT_LINE else ""


def _conditions(node: Node) -> list[Node]:
    """The parts of a condition that can be written apart without brackets."""
    if node.op == "and" and all(part.op != "or" for part in node.args):
        return [apply("and", *chain) if chain[1:] else chain[0] for chain in chains(node.args)]
    return list(node.args) if node.op == "or" else [node]


def _mathml(node: Node, large: bool) -> Markup:
    from latex2mathml.converter import convert

    text = convert(to_latex(node)).replace(' xmlns="http://www.w3.org/1998/Math/MathML"', "")
    # Browsers would space a leading minus as a subtraction, and a function's name not at all.
    text = re.sub(r"(?<=</mo>)<mo>(?=&#x02212;)", '<mo form="prefix">', text)
    text = text.replace("<mo>&#x0221E;</mo>", "<mn>&#x0221E;</mn>")
    text = re.sub(r"<(m[io])>([A-Za-z]{2,})</\1>", r'<mi class="function">\2</mi>', text)
    return Markup(text.replace("<math", '<math displaystyle="true"', 1) if large else text)


def _smoothness_class(match: re.Match[str]) -> str:
    return f"C<sup>{match[1] or '∞'}</sup>"
