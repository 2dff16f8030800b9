"""An analysis as a notebook shows it."""

from __future__ import annotations

from symloss.analysis import Analysis
from symloss.formula.latex import to_latex
from symloss.report import markup
from symloss.report.words import clauses


def markdown(analysis: Analysis) -> str:
    """The formulas typeset, then each core verdict with its reason."""
    derivatives = (("L'", analysis.derivative(1)), ("L''", analysis.derivative(2)))
    formulas = [f"$${left} = {to_latex(node)}$$" for left, node in derivatives if node]
    rows = [
        [(analysis.titles[name] * (not place),), clause.words, (clause.reason,)]
        for name in analysis.core
        if analysis[name].applicable
        for place, clause in enumerate(clauses(name, analysis[name]))
    ]
    cells = (" | ".join(markup.markdown(words, typeset=True) for words in row) for row in rows)
    table = ["| property | verdict | reason |", "|:--|:--|:--|", *(f"| {row} |" for row in cells)]
    return "\n\n".join([analysis.loss._repr_latex_(), *formulas, "\n".join(table)])
