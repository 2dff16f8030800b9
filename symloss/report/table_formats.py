"""A table in each format, as a stream of whole lines that needs only one row at a time."""

from __future__ import annotations

import csv
import io
import json
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, pairwise, zip_longest

from symloss.batch import properties
from symloss.batch.rows import Row
from symloss.formula.printing import to_text
from symloss.formula.tree import apply, symbol
from symloss.report import markup
from symloss.report.words import NOT_APPLICABLE, Words, clauses, plain, verdict_words
from symloss.report.wrapping import terminal_width, wrap

Names = Sequence[str]

_SHORT_TITLES = {"lipschitz": "Lipschitz", "bounded": "bounded loss"}
_SHORT_VALUES = {NOT_APPLICABLE: "n/a", "discontinuous": "jumps"}
_LEAST_WIDTHS = {"sidedness": len("unilateral")}
_NUMBER, _WIDEST_TITLE, _WIDEST_CELL = 5, 48, 30
# What fits a page of LaTeX's article class, in characters, columns and lines.
_LONGEST_LATEX_TITLE, _LONGEST_LATEX_CELL, _LATEX_LINE = 21, 16, 220
_LATEX_COLUMNS, _LATEX_HEIGHT = 5, 40
_TABULAR = "{\\small\\setlength{\\tabcolsep}{4pt}\\noindent\n\\begin{tabular}"
_END_TABULAR = "\\bottomrule\n\\end{tabular}}\n"


def text(rows: Iterable[Row], names: Names, numbered: bool) -> Iterator[str]:
    """Columns that fit the rows, in as many blocks as the page needs.

    Numbered rows come one by one, so their columns are fixed and the loss goes last.
    """
    widths = {n: max(_LEAST_WIDTHS.get(n, 7), *map(len, _title(n).split())) for n in names}
    if numbered:
        yield from _grid(rows, _NUMBER, widths, numbered)
        return
    rows, room = list(rows), terminal_width()
    left = room - sum(width + 2 for width in widths.values())
    longest = max([len("loss"), *(len(row.title) for row in rows)])
    first = min(longest, _WIDEST_TITLE, max(left, room // 4))
    blocks: list[dict[str, int]] = [{}]

    def spare(block: dict[str, int]) -> int:
        return room - first - sum(width + 2 for width in block.values())

    for name, width in widths.items():
        if blocks[-1] and spare(blocks[-1]) < width + 2:
            blocks.append({})
        blocks[-1][name] = width
    for block in blocks:
        for name, width in _fitting_widths(rows, block):
            if block[name] < width <= min(block[name] + spare(block), _WIDEST_CELL):
                block[name] = width
        if block is not blocks[0]:
            yield "\n"
        yield from _grid(rows, first, block, numbered)


def _fitting_widths(rows: Sequence[Row], widths: dict[str, int]) -> Iterator[tuple[str, int]]:
    """The widths at which cells fit with a case to a line, then in one line: the cheapest first."""
    cells = [(name, _text_cell(row, name)) for row in rows for name in widths]
    stacked = [(name, max(map(len, cell))) for name, cell in cells]
    whole = [(name, len("; ".join(cell))) for name, cell in cells]
    for fits in (stacked, whole):
        yield from sorted(fits, key=lambda fit: fit[1] - widths[fit[0]])


def _grid(
    rows: Iterable[Row], first: int, columns: dict[str, int], numbered: bool
) -> Iterator[str]:
    """What is too long for its cell, even with a case to a line, goes below the row."""
    page, widths = terminal_width(), list(columns.values())

    def line(number: str, title: str, cells: Iterable[str]) -> str:
        start, end = (number, title) if numbered else (title, "")
        return "  ".join([start.ljust(first), *map(str.ljust, cells, widths), end]).rstrip() + "\n"

    headings = [textwrap.wrap(_title(name), width)[::-1] for name, width in columns.items()]
    lowest, *upper = zip_longest(*headings, fillvalue="")
    yield "".join(line("", "", cells) for cells in reversed(upper)) + line("line", "loss", lowest)
    yield line("-" * first, "-" * first, ("-" * width for width in widths))
    for row in rows:
        title, cells = markup.printable(row.title), []
        below = [_error(row)] if row.error else []
        for name, width in columns.items():
            whole = "; ".join(cases := _text_cell(row, name))
            ways = ([whole], cases, [f"~{_rounded(whole, width - 4)}"])
            if not (cell := next((way for way in ways if max(map(len, way)) <= width), None)):
                below.append(f"{_title(name)}: {whole}")
            cells.append(cell or [_placeholder(row, name)])
        if len(title) > first and not numbered:
            yield "".join(f"{part}\n" for part in wrap(title, page, "  "))
            title = ""
        margin = " " * (first + 2 if numbered else 4)
        notes = (part for note in below for part in wrap(margin + note, page, f"{margin}  "))
        top, *lower = zip_longest(*cells, fillvalue="")
        lines = [line(str(row.line), title, top), *(line("", "", more) for more in lower)]
        yield "".join([*lines, *(f"{note}\n" for note in notes)])


def markdown(
    rows: Iterable[Row], names: Names, numbered: bool, typeset: bool = False
) -> Iterator[str]:
    def line(cells: Iterable[Words]) -> str:
        return f"| {' | '.join(markup.markdown(cell, typeset) for cell in cells)} |\n"

    headings = _headings(names, numbered)
    yield line(headings) + "|---" * len(headings) + "|\n"
    for row in rows:
        cells = _cells(row, names)
        if row.error:
            cells[0] = (_error(row),)
        yield line([*_leading(row, numbered), *cells])


def latex(rows: Iterable[Row], names: Names, numbered: bool) -> Iterator[str]:
    """A tabular cannot break, so there are as many as it takes for each to fit a page."""
    blocks = [names]
    if not numbered:  # Numbered rows come only once.
        rows = list(rows)
        blocks = [names[i : i + _LATEX_COLUMNS] for i in range(0, len(names), _LATEX_COLUMNS)]
    yield "% Needs the packages amsmath and booktabs.\n"
    for block in blocks:
        titles = _headings(block, numbered)
        headings = " & ".join(map(_stacked, titles))
        start = f"{_TABULAR}{{@{{}}{'l' * len(titles)}@{{}}}}\n"
        start += f"\\toprule\n{headings} \\\\\n\\midrule\n"
        yield start if block is blocks[0] else f"\n\\bigskip\n{start}"
        height = 0
        for lines in (_latex_lines(row, block, numbered) for row in rows):
            needed = sum(1 + len(line) // _LATEX_LINE for line in lines)
            if height and height + needed > _LATEX_HEIGHT:
                yield f"{_END_TABULAR}\n\\bigskip\n{start}"
                height = 0
            height += needed
            yield "".join(lines)
        yield _END_TABULAR


def _latex_lines(row: Row, names: Names, numbered: bool) -> list[str]:
    """A long title is set across the table above its row, and cases and long values below it."""

    def across(words: Words, indent: str = "") -> str:
        column = rf"@{{{indent}}}p{{0.9\linewidth}}@{{}}"
        count = len(_headings(names, numbered))
        return rf"\multicolumn{{{count}}}{{{column}}}{{{markup.latex(words)}}} \\" "\n"

    *number, title = _leading(row, numbered)
    room = _LONGEST_LATEX_TITLE - (_NUMBER if numbered else 0)
    above = [title] if len(plain(title)) > room else []
    cells = _cells(row, names)
    below: list[Words] = [(_error(row),)] if row.error else []
    for place, name in enumerate(names):
        text = plain(cells[place])
        if text in _SHORT_VALUES:
            cells[place] = (_SHORT_VALUES[text],)
        elif len(rounded := _rounded(text, 6)) < len(text) - 1:
            cells[place] = (f"~{rounded}",)
        elif row.loss and (row[name].cases or len(text) > _LONGEST_LATEX_CELL):
            below.append((f"{_title(name)}: ", *cells[place]))
            cells[place] = (_placeholder(row, name),)
    line = " & ".join(map(markup.latex, [*number, () if above else title, *cells])) + " \\\\\n"
    return [*map(across, above), line, *(across(note, r"\hspace{1.5em}") for note in below)]


def _stacked(heading: Words) -> str:
    lines = [markup.latex((line,)) for line in textwrap.wrap(plain(heading), 11)]
    return r"\shortstack[l]{{{}}}".format(r"\\".join(lines)) if lines[1:] else lines[0]


def comma_separated(rows: Iterable[Row], names: Names, numbered: bool) -> Iterator[str]:
    def line(number: object, cells: Iterable[str], error: str) -> str:
        record = [str(number), *cells, error] if numbered else cells
        csv.writer(out := io.StringIO(), lineterminator="\n").writerow(
            map(markup.spreadsheet, record)
        )
        return out.getvalue()

    yield line("line", ["loss", "formula", *names], "error")
    for row in rows:
        formula = to_text(row.loss.formula, caret=True) if row.loss else ""
        cause = (row.error or "").partition("\n")[0]
        yield line(row.line, [row.title, formula, *map(plain, _cells(row, names))], cause)


def json_array(rows: Iterable[Row], _names: Names, _numbered: bool) -> Iterator[str]:
    """A row to a line. Each waits for the next, which decides whether it ends in a comma."""
    yield "[\n"
    lines = chain((json.dumps(row.to_dict()) for row in rows), [None])
    yield from (f"{line}{',' if after else ''}\n" for line, after in pairwise(lines))
    yield "]\n"


FORMATS: dict[str, Callable[[Iterable[Row], Names, bool], Iterator[str]]] = {
    "text": text,
    "markdown": markdown,
    "csv": comma_separated,
    "latex": latex,
    "json": json_array,
}


def _title(name: str) -> str:
    return _SHORT_TITLES.get(name) or properties.title(name)


def _headings(names: Names, numbered: bool) -> list[Words]:
    leading = ("line", "loss") if numbered else ("loss",)
    return [(title,) for title in (*leading, *map(_title, names))]


def _leading(row: Row, numbered: bool) -> list[Words]:
    """The line's number, and the loss as a name or as mathematics."""
    title: Words = (row.title,)
    if (loss := row.loss) and not loss.name:
        given = [apply("==", symbol(name), value) for name, value in loss.values.items()]
        title = (loss.formula, " with ", apply("and", *given)) if given else (loss.formula,)
    return [(str(row.line),), title] if numbered else [title]


def _cells(row: Row, names: Names) -> list[Words]:
    return [() if row.error else verdict_words(name, row[name]) for name in names]


def _text_cell(row: Row, name: str) -> list[str]:
    """Its cases."""
    cases = [""] if row.error else [plain(clause.words) for clause in clauses(name, row[name])]
    return [_SHORT_VALUES.get(case, case) for case in cases]


def _rounded(text: str, digits: int) -> str:
    """A decimal to so many digits. Anything else stays as it is."""
    return f"{float(text):.{digits}g}" if re.fullmatch(r"-?[0-9]+\.[0-9]+", text) else text


def _placeholder(row: Row, name: str) -> str:
    verdict = row[name]
    return "cases" if verdict.cases else "unknown" if verdict.value is None else "below"


def _error(row: Row) -> str:
    return "error: " + str(row.error).partition("\n")[0]
