"""An analysis in Markdown: as a document, and as a notebook shows it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from symloss.analysis import Analysis
from symloss.formula.latex import to_latex
from symloss.report import markup
from symloss.report.summary import Summary, summarise


def document(summary: Summary) -> str:
    return "\n\n".join(filter(None, _blocks(summary))) + "\n"


def notebook(analysis: Analysis) -> str:
    """The formulas typeset, then each verdict with its reason."""
    derivatives = (("L'", analysis.derivative(1)), ("L''", analysis.derivative(2)))
    formulas = [f"$${left} = {to_latex(node)}$$" for left, node in derivatives if node]
    rows = [
        [() if place else line.title, clause.words, (clause.reason,)]
        for section in summarise(analysis).sections.values()
        for line in section
        for place, clause in enumerate(line.clauses)
    ]
    cells = [[markup.markdown(words, typeset=True) for words in row] for row in rows]
    table = _table(["property", "verdict", "reason"], cells, rule=":--")
    return "\n\n".join([analysis.loss._repr_latex_(), *formulas, table])


def _blocks(summary: Summary) -> Iterator[str]:
    loss, text = summary.loss, markup.markdown
    domains = f", for {summary.domains}" if summary.domains else ""
    yield f"# {text((loss.name or loss.formula,))}"
    yield text((f"{summary.left_side} = ", loss.formula, domains))
    yield text((summary.source,))
    yield " ".join(map(text, summary.headline))
    yield from (f"**{label}:** {text(words)}" for label, words in summary.remarks)
    yield "## Derivatives"
    for when, headings, rows, kinks in summary.pieces:
        if when:
            yield f"{text(when)}:"
        cells = [[text(row[0]) or "everywhere", *map(text, row[1:])] for row in rows]
        yield _table(["where", *headings], cells)
        yield from map(text, kinks)
    for heading, section in summary.sections.items():
        yield f"## {heading}"
        cells = [
            [text(line.title), text(clause.words), text((clause.reason,))]
            for line in section
            for clause in line.clauses
        ]
        yield _table(["property", "verdict", "reason"], cells)
    yield text(summary.footnote)


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]], rule: str = "---") -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, [rule] * len(headings), *rows])
