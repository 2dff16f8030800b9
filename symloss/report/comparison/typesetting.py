"""The templates, and how they print words. Whatever a user wrote stays text."""

from __future__ import annotations

import re
from base64 import b64encode
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape
from markupsafe import Markup, escape

from symloss.formula.latex import to_latex
from symloss.formula.tree import Node
from symloss.report import markup
from symloss.report.comparison.entries import Name
from symloss.report.notation import Words

_FOLDER = Path(__file__).with_name("templates")
_MOST_NODES = 250  # No reader follows a longer formula, and it would swell the page.
_MOST_IN_A_LINE = 110
_TOO_LONG = "(too long to print here)"


@cache
def templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_FOLDER),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"html": html, "md": markdown, "latex": to_latex, "data": data_address}
    environment.filters["primed"] = lambda text: text.replace("''", "″").replace("'", "′")
    environment.tests["wide"] = lambda table: max(map(_size, table.rows)) > _MOST_IN_A_LINE
    environment.globals["font"] = (_FOLDER / "math.woff2").read_bytes()
    return environment


def html(words: Words | str | Node, large: bool = False) -> Markup:
    """Mathematics is MathML, with full-size fractions if `large`."""

    def printed(word: str | Node) -> Markup:
        if isinstance(word, Node):
            return _mathml(word, large)
        text = escape(markup.printable(word))
        if isinstance(word, Name):  # A line may break inside a long name, at its seams.
            return Markup("<b>{}</b>").format(Markup(re.sub(r"(?<=_)|(?=\()", "<wbr>", text)))
        return Markup(re.sub(r"\bC(?:([0-9]+)|-infinity)\b", _smoothness_class, text))

    return Markup().join(map(printed, _printable(words)))


def markdown(words: Words | str | Node, typeset: bool = False) -> str:
    """Names are code, as mathematics is unless it is `typeset`."""

    def printed(word: str | Node) -> str:
        plain_name = isinstance(word, Name) and word.isprintable() and not set(word) & set("`|")
        return f"`{word}`" if plain_name else markup.markdown((word,), typeset)

    return "".join(map(printed, _printable(words)))


def data_address(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"


def _printable(words: Words | str | Node) -> Words:
    return tuple(
        _TOO_LONG if _size([(word,)]) > _MOST_NODES else word
        for word in (words if isinstance(words, tuple) else (words,))
    )


def _size(cells: Iterable[Words]) -> int:
    return sum(1 for cell in cells for w in cell if isinstance(w, Node) for _ in w.walk())


def _mathml(node: Node, large: bool) -> Markup:
    from latex2mathml.converter import convert

    text = convert(to_latex(node)).replace(' xmlns="http://www.w3.org/1998/Math/MathML"', "")
    # Browsers would space a leading minus as a subtraction, and a function's name not at all.
    text = re.sub(r"(?<=</mo>)<mo>(?=&#x02212;)", '<mo form="prefix">', text)
    text = re.sub(r"<(m[io])>([a-z]{2,})</\1>", r'<mi class="function">\2</mi>', text)
    return Markup(text.replace("<math", '<math displaystyle="true"', large))


def _smoothness_class(match: re.Match[str]) -> str:
    return f"C<sup>{match[1] or '∞'}</sup>"
