"""Words for each kind of document. Whatever a user wrote stays text in all of them."""

from __future__ import annotations

import re
from itertools import groupby

from symloss.formula.latex import name_to_latex, to_latex
from symloss.formula.names import GREEK, GREEK_NAMES
from symloss.formula.tree import Node, apply, number
from symloss.report.words import Words, plain

LATEX_LINE = 54  # The `width` that fits a line of the article class.
_LATEX = {
    **{character: rf"\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # After \\ they would be options.
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    **{letter: f"${name_to_latex(name)}$" for letter, name in GREEK.items()},
}


def printable(text: str) -> str:
    """In one line, and with nothing that a terminal would obey."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def markdown(words: Words, typeset: bool = False) -> str:
    """Safe in a table's cell too. Mathematics is code, or LaTeX between dollars if `typeset`."""

    def mathematics(node: Node) -> str:
        if typeset:
            return "${}$".format(to_latex(node).replace("|", r"\vert{}"))
        return f"`{plain((node,))}`"

    return "".join(
        mathematics(word) if isinstance(word, Node) else _markdown_prose(word)
        for word in _joined(words)
    )


def latex(words: Words) -> str:
    """For text mode, with amsmath."""
    text = "".join(
        f"${_breakable(word)}$" if isinstance(word, Node) else _latex_prose(word)
        for word in _joined(words)
    )
    text = re.sub(r"^\\textasciitilde\{\}([-+\d.e]+)$", r"$\\approx \1$", text)
    return re.sub(r"\bC\(\$([^$]*)\$\)", r"$C^{\1}$", text)


def width(node: Node) -> float:
    """About how many characters it takes across, where fractions and cases are stacked."""
    widths = [width(arg) for arg in node.args]
    if node.op == "piecewise":
        return max(widths[::2]) + max(widths[1::2]) + 6
    if node.op == "div":
        return max(widths)
    if node.op == "pow":
        return widths[0] + 0.7 * widths[1] + (2 if node.args[0].args else 0)
    if node.op == "mul":
        return sum(widths) + 3 * sum(arg.op == "add" for arg in node.args)
    if node.op in ("add", "neg"):
        return sum(widths) + 1.5 * len(widths) - 1
    if node.op == "symbol" and node.value in GREEK_NAMES:
        return 1
    return sum(widths) + len(node.op) + 2 if widths else len(plain((node,)))


def spreadsheet(text: str) -> str:
    """A leading apostrophe keeps what starts like a formula from being evaluated."""
    text = printable(text).strip()
    is_number = re.fullmatch(r"-[0-9]+(\.[0-9]+)?(e[+-]?[0-9]+)?", text)
    is_fraction = re.fullmatch(r"[0-9]+/[0-9]+", text)  # 1/2 would become a date.
    return f"'{text}" if is_fraction or (text.startswith(tuple("=+-@")) and not is_number) else text


def _breakable(node: Node) -> str:
    """TeX breaks a line neither in a fraction nor between stretchy brackets."""

    def unstacked(part: Node) -> Node:
        args = tuple(map(unstacked, part.args))
        if part.op == "div" and width(part) > LATEX_LINE:
            return apply("mul", args[0], apply("pow", args[1], number(-1)))
        return Node(part.op, args, part.value)

    if width(node) <= LATEX_LINE:
        return to_latex(node)
    text = re.sub(r"\\(left|right)(?=[()\[\]])", r"\\big", to_latex(unstacked(node)))
    return text.replace(", ", r",\allowbreak ")


def _joined(words: Words) -> list[str | Node]:
    runs = [list(run) for _, run in groupby(words, key=type)]
    return [w for run in runs for w in (run if isinstance(run[0], Node) else [plain(tuple(run))])]


def _markdown_prose(text: str) -> str:
    # An underscore inside a word is no emphasis, and names are full of them.
    escaped = re.sub(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;")


def _latex_prose(text: str) -> str:
    # Past Latin letters, what pdflatex can set depends on the document's packages.
    escaped = "".join(_LATEX.get(c) or (c if c < "\u0100" else "?") for c in printable(text))
    return re.sub(r"\bC(?:([0-9]+)|-infinity)\b", _smoothness_class, escaped)


def _smoothness_class(match: re.Match[str]) -> str:
    return "$C^{{{}}}$".format(match[1] or r"\infty")
