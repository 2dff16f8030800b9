"""A summary laid out for a terminal, or as Markdown."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence

from symloss.formula.printing import to_text
from symloss.model import Domain, Loss
from symloss.report import markup
from symloss.report.summary import Line, Pieces, Summary
from symloss.report.words import Clause, Words, as_words, plain
from symloss.report.wrapping import wrap

# A line of the screen: pieces of text, each with the name of a Rich style.
Styled = list[tuple[str, str]]

_WIDEST_PAGE = 110
_NARROWEST_VALUE, _WIDEST_VALUE = 9, 17
_LONGEST_WITNESS = 30  # The JSON has every one.
# Unless everything is asked for:
_MOST_RANGES, _MOST_PIECES, _LONGEST_FORMULA, _LONGEST_REASON = 4, 8, 400, 120
_REMARK_STYLES = {"Warning": "bold yellow", "Note": "bold", "Equivalent": "bold cyan"}


def screen(summary: Summary, width: int, everything: bool = False) -> Iterator[Styled]:
    width = min(width, _WIDEST_PAGE)
    loss = summary.loss
    yield from ([(line, "bold")] for line in _definition(loss, width))
    if domains := _domains(loss):
        yield from _paragraph(f"for {domains}", width, margin="  ")
    if about := _about(loss):
        yield from _paragraph(about, width, "dim", margin="  ")
    if headline := _headline(summary, plain):
        yield from ([], *_paragraph(headline, width, "bold"))
    yield from [[]] * bool(summary.remarks)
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
    title_width = max(len(line.title) for line in lines)
    value_width = max(n for n in [_NARROWEST_VALUE, *values] if n <= _WIDEST_VALUE)
    for heading, section in summary.sections.items():
        yield from ([], [(heading, "bold")])
        for line in section:
            yield from _verdict(line, title_width, value_width, width, everything)
    if summary.footnote:
        yield from ([], *_paragraph(plain(summary.footnote), width))


def markdown(summary: Summary) -> Iterator[str]:
    def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        return "\n".join(f"| {' | '.join(r)} |" for r in [headings, ["---"] * len(headings), *rows])

    loss, text = summary.loss, markup.markdown
    domains = _domains(loss)
    yield f"# {text((loss.name or loss.formula,))}"
    yield text((f"{_left_side(loss)} = ", loss.formula, f", for {domains}" * bool(domains)))
    yield from filter(None, [text((_about(loss),)), _headline(summary, text)])
    yield from (f"**{label}:** {text(words)}" for label, words in summary.remarks)
    yield "## Derivatives"
    for when, headings, rows, kinks in summary.pieces:
        yield from [f"{text(when)}:"] * bool(when)
        cells = [[text(row[0]) or "everywhere", *map(text, row[1:])] for row in rows]
        yield table(["where", *headings], cells)
        yield from map(text, kinks)
    for heading, section in summary.sections.items():
        yield f"## {heading}"
        cells = [
            [text((line.title,)), text(clause.words), text((clause.reason,))]
            for line in section
            for clause in line.clauses
        ]
        yield table(["property", "verdict", "reason"], cells)
    yield from [text(summary.footnote)] * bool(summary.footnote)


def _about(loss: Loss) -> str:
    return " ".join(filter(None, [loss.family, loss.citation and f"({loss.citation})"]))


def _left_side(loss: Loss) -> str:
    return f"{loss.name or 'L'}({loss.signature})"


def _domains(loss: Loss) -> str:
    return ", ".join(f"{v.name} in {v.domain}" for v in loss.variables if v.domain != Domain())


def _headline(summary: Summary, spell: Callable[[Words], str]) -> str:
    sentence = ": ".join(spell(part) for part in (summary.scope, summary.headline) if part)
    return sentence and f"{sentence[0].upper()}{sentence[1:]}."


def _definition(loss: Loss, width: int) -> list[str]:
    """A formula too long for one line breaks between its cases. Its named parts come after it."""
    start = f"{_left_side(loss)} = "
    formula, *named = re.split(r"(?: where|,) (?=\w+ = )", to_text(loss.formula, caret=True))
    margin = " " * (len(start) if len(start) <= width // 3 else 4)
    if len(start + formula) <= width or loss.formula.op != "piecewise":
        lines = wrap(start + formula, width, margin)
    else:
        first, *others = formula.split(" else ")
        parts = [start + first, *(f"{margin}else {part}" for part in others)]
        lines = [line for part in parts for line in wrap(part, width, f"{margin}     ")]
    for place, part in enumerate(named):
        lines += wrap(f"  {'  and' if place else 'where'} {part}", width, " " * 12)
    return lines


def _paragraph(text: str, width: int, style: str = "", margin: str = "") -> list[Styled]:
    return [[(margin + line, style)] for line in wrap(text, width - len(margin), "  ")]


def _left_out(count: int, what: str) -> list[Styled]:
    return [[(f"  ... and {count} more {what}, which --all shows", "dim")]] * (count > 0)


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
        yield from wrap(f"{margin}for {where}", width, margin * 2) if where else ()
        inner = margin + "  " * bool(where)
        for heading, formula in zip(headings, formulas, strict=True):
            yield from wrap(f"{inner}{heading:{size}} = {formula}", width, inner + " " * (size + 3))


def _verdict(
    line: Line, title_width: int, value_width: int, width: int, everything: bool
) -> Iterator[Styled]:
    """Title, value and reason in columns. A value too long for its column has its own line."""
    value_at = title_width + 4
    reason_at = min(value_at + value_width + 2, width - 24)
    title = f"  {line.title}"
    reason = None
    for clause in line.clauses:
        values = wrap(plain(clause.words), max(width - value_at, 12), "  ")
        earlier, reason = reason, clause.reason if everything else _cut(_brief(clause.reason))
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


def _brief(reason: str) -> str:
    """Without what the line above has said, and with only the first of many long cases."""
    reason = re.sub(r"(?<=L is not convex): [^;]*", "", reason)
    first, *others = cases = reason.split("; for ")
    if others and len(alike := {case.partition(", ")[2] for case in cases}) == 1:
        return alike.pop() if first.startswith("for ") else reason
    long = others and len(reason) > _LONGEST_REASON
    return f"{first}; --all shows the other cases" if long else reason


def _cut(reason: str) -> str:
    return textwrap.shorten(reason, _LONGEST_FORMULA, placeholder=" ...; --all shows the rest")


def _style(clause: Clause) -> str:
    if clause.kind != "proved":
        return {"unknown": "yellow", "inapplicable": "dim", "defaults": "italic"}[clause.kind]
    return "green" if clause.value is True else "red" if clause.value is False else "cyan"
