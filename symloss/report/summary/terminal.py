"""An analysis laid out for a terminal."""

from __future__ import annotations

import textwrap
from collections.abc import Collection, Iterator

from symloss.formula.printing import in_parts, to_text
from symloss.report.summary import Line, Pieces, Summary
from symloss.report.words import Clause, Words, as_words, plain
from symloss.report.wrapping import wrap
from symloss.verdict import Reasons

# A line of the screen: pieces of text, each with the name of a Rich style.
Styled = list[tuple[str, str]]

_WIDEST_PAGE = 110
_NARROWEST_VALUE, _WIDEST_VALUE = 9, 17
_LONGEST_WITNESS = 30  # The JSON has every one.
# Unless everything is asked for:
_MOST_RANGES, _MOST_PIECES, _LONGEST_FORMULA, _LONGEST_REASON = 4, 8, 400, 90
_REMARK_STYLES = {"Warning": "bold yellow", "Note": "bold", "Equivalent": "bold cyan"}


def styled_lines(summary: Summary, width: int, everything: bool = False) -> Iterator[Styled]:
    width = min(width, _WIDEST_PAGE)
    yield from ([(line, "bold")] for line in _definition(summary, width))
    if summary.domains:
        yield from _paragraph(f"for {summary.domains}", width, margin="  ")
    if summary.source:
        yield from _paragraph(summary.source, width, "dim", margin="  ")
    if summary.headline:
        yield []
    for sentence in summary.headline:
        yield from _paragraph(plain(sentence), width, "bold")
    if summary.remarks:
        yield []
    for label, words in summary.remarks:
        first, *later = wrap(f"{label}: {plain(words)}", width, "  ")
        yield [(f"{label}:", _REMARK_STYLES[label]), (first[len(label) + 1 :], "")]
        yield from ([(line, "")] for line in later)

    yield from ([], [("Derivatives", "bold")])
    shown = summary.pieces if everything else summary.pieces[:_MOST_RANGES]
    for pieces in shown:
        yield from _pieces(pieces, width, everything)
    yield from _left_out(len(summary.pieces) - len(shown), "ranges of the parameters")
    if not shown:
        yield [("  unknown", "yellow")]

    lines = [line for section in summary.sections.values() for line in section]
    values = [len(plain(clause.words)) for line in lines for clause in line.clauses]
    title_width = max(len(plain(line.title)) for line in lines)
    value_width = max(n for n in [_NARROWEST_VALUE, *values] if n <= _WIDEST_VALUE)
    for heading, section in summary.sections.items():
        yield from ([], [(heading, "bold")])
        said: set[str] = set()
        for line in section:
            yield from _verdict(line, said, title_width, value_width, width, everything)
            said |= _arguments(line)
    if summary.footnote:
        yield from ([], *_paragraph(plain(summary.footnote), width))


def _definition(summary: Summary, width: int) -> list[str]:
    """A formula too long for one line breaks between its cases. Its named parts come after it."""
    start, formula = f"{summary.left_side} = ", in_parts(summary.loss.formula)
    *definitions, body = formula.args if formula.op == "let" else [formula]
    margin = " " * (len(start) if len(start) <= width // 3 else 4)
    text = start + to_text(body, caret=True)
    if len(text) <= width or body.op != "piecewise":
        lines = wrap(text, width, margin)
    else:
        first, *others = text.split(" else ")
        parts = [first, *(f"{margin}else {part}" for part in others)]
        lines = [line for part in parts for line in wrap(part, width, f"{margin}     ")]
    for place, part in enumerate(definitions):
        word = "  and" if place else "where"
        lines += wrap(f"  {word} {to_text(part, caret=True)}", width, " " * 12)
    return lines


def _paragraph(text: str, width: int, style: str = "", margin: str = "") -> list[Styled]:
    return [[(margin + line, style)] for line in wrap(text, width - len(margin), "  ")]


def _left_out(count: int, what: str) -> list[Styled]:
    return [[(f"  ... and {count} more {what}, which --all shows", "dim")]] if count else []


def _pieces(pieces: Pieces, width: int, everything: bool) -> Iterator[Styled]:
    """A grid if it fits the page, and otherwise a block for each piece."""

    def spelled(words: Words) -> str:
        text = plain(words)
        short = everything or len(text) <= _LONGEST_FORMULA
        return text if short else f"({len(text):,} characters, which --all shows)"

    most = None if everything else _MOST_PIECES
    margin = "    " if pieces.when else "  "
    if pieces.when:
        yield from _paragraph(f"{plain(pieces.when)}:", width, margin="  ")
    whole = [["", *pieces.headings], *(list(map(spelled, row)) for row in pieces.rows[:most])]
    # The formula stands above, so L itself is what gives way to the derivatives.
    lean = [[row[0], *row[-2:]] for row in whole] if "L" in pieces.headings else whole
    grids = (_grid(rows, margin) for rows in (whole, lean) if whole[1][0])
    if grid := next((lines for lines in grids if max(map(len, lines)) <= width), None):
        yield from ([(line, "" if place else "dim")] for place, line in enumerate(grid))
    else:
        yield from ([(line, "")] for line in _blocks(lean, margin, width))
    yield from _left_out(len(pieces.rows) - len(whole[1:]), "pieces")
    for kink in pieces.kinks[:most]:
        yield from _paragraph(plain(kink), width, margin=margin)
    yield from _left_out(len(pieces.kinks[most or len(pieces.kinks) :]), "kinks")


def _grid(rows: list[list[str]], margin: str) -> list[str]:
    widths = [max(map(len, column)) + 3 for column in zip(*rows, strict=True)]
    return [margin + "".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _blocks(rows: list[list[str]], margin: str, width: int) -> Iterator[str]:
    (_, *headings), *pieces = rows
    size = max(map(len, headings))
    for where, *formulas in pieces:
        inner = margin
        if where:
            yield from wrap(f"{margin}for {where}", width, margin * 2)
            inner += "  "
        for heading, formula in zip(headings, formulas, strict=True):
            yield from wrap(f"{inner}{heading:{size}} = {formula}", width, inner + " " * (size + 3))


def _verdict(
    line: Line,
    said: Collection[str],
    title_width: int,
    value_width: int,
    width: int,
    everything: bool,
) -> Iterator[Styled]:
    """Title, value and reason in columns. A value too long for its column has its own line."""
    value_at = title_width + 4
    reason_at = min(value_at + value_width + 2, width - 24)
    title = f"  {plain(line.title)}"
    reason = None
    for clause in line.clauses:
        values = wrap(plain(clause.words), max(width - value_at, 12), "  ")
        earlier, reason = reason, clause.reason if everything else _cut(_brief(clause.reason, said))
        if everything and clause.witness and len("".join(clause.witness)) <= _LONGEST_WITNESS:
            reason += f" (witness: {'; '.join(plain(as_words(point)) for point in clause.witness)})"
        reasons = [] if reason == earlier else wrap(reason, width - reason_at)
        for value in values:
            parts = [(title.ljust(value_at), ""), (value, _style(clause))]
            if reasons and len(values) == 1 and (gap := reason_at - value_at - len(value)) >= 2:
                parts.append((" " * gap + reasons.pop(0), "dim"))
            title = ""
            yield parts
        yield from ([(" " * reason_at + part, "dim")] for part in reasons)


def _brief(reason: str, said: Collection[str]) -> str:
    """Without what the lines above have `said`, and with only the most general of long cases."""

    def unrepeated(text: str) -> str:
        return min([text, *(text.removesuffix(f": {earlier}") for earlier in said)], key=len)

    if not isinstance(reason, Reasons):
        return unrepeated(reason)
    parts = tuple((when, unrepeated(why)) for when, why in reason.parts)
    if len({why for _, why in parts}) == 1:
        return parts[0][1]
    # Single values of a parameter mostly repeat the argument for the range beside them.
    ranges = tuple(part for part in parts if all(node.op != "==" for node in part[0].walk()))
    parts = ranges or parts
    whole = Reasons(parts)
    return whole if len(whole) <= _LONGEST_REASON else f"{Reasons(parts[:1])}; --all shows more"


def _arguments(line: Line) -> set[str]:
    """Its reasons, each without its range of the parameters."""
    found: set[str] = set()
    for reason in (clause.reason for clause in line.clauses):
        found |= {why for _, why in reason.parts} if isinstance(reason, Reasons) else {reason}
    return found


def _cut(reason: str) -> str:
    return textwrap.shorten(reason, _LONGEST_FORMULA, placeholder=" ...; --all shows the rest")


def _style(clause: Clause) -> str:
    if clause.kind != "proved":
        return {"unknown": "yellow", "inapplicable": "dim", "defaults": "italic"}[clause.kind]
    return "green" if clause.value is True else "red" if clause.value is False else "cyan"
