"""An analysis in LaTeX, to put into a paper."""

from __future__ import annotations

from collections.abc import Iterator

from symloss.formula.latex import name_to_latex, to_latex
from symloss.formula.printing import in_parts
from symloss.formula.tree import Node, apply, cases
from symloss.model import Domain
from symloss.report import markup
from symloss.report.summary import Line, Pieces, Summary
from symloss.report.words import Words, condition_words, joined

_TABLE = r"""\begin{center}\small\renewcommand{\arraystretch}{1.2}
\begin{tabular}{@{}l p{0.62\linewidth}@{}}
\toprule
%s\bottomrule
\end{tabular}
\end{center}"""
_RAGGED = "\\begin{flushleft}\n%s\n\\end{flushleft}"
_MOST_ROWS = 30  # A tabular cannot break across pages.


def document(summary: Summary) -> str:
    """A fragment for the packages amsmath and booktabs. Reasons are left out."""
    heading = "% Needs the packages amsmath and booktabs.\n"
    return heading + "\n\n".join(filter(None, _blocks(summary))) + "\n"


def _blocks(summary: Summary) -> Iterator[str]:
    loss = summary.loss
    inputs = ", ".join(name_to_latex(variable.name) for variable in loss.variables)
    called = (loss.name or "").replace("_", " ").removesuffix("loss").strip()
    opening = markup.latex((f"The {called} loss is" if called else "The loss is",))
    ranges = [
        rf"{name_to_latex(variable.name)} \in {variable.domain.latex}"
        for variable in loss.variables
        if variable.domain != Domain()
    ]
    where = f"for ${', '.join(ranges)}$. " if ranges else ""
    formula = _equation(f"L({inputs})", in_parts(loss.formula))
    headline = " ".join(map(markup.latex, summary.headline))
    yield f"{opening}\n{formula}\n{where}{headline}"
    # An axis of fixed length nests the derivatives by entry, and not only by variable.
    is_nested = any(isinstance(size, int) for v in loss.variables for size in v.shape)
    for pieces in summary.pieces:
        if len(loss.variables) > 1 and not is_nested:
            yield "\n".join(_partial_derivatives(pieces, [v.name for v in loss.variables]))
        else:
            yield "\n".join(_derivatives(pieces, inputs))
    yield from _tables(summary.sections)
    yield markup.latex(summary.footnote)


def _derivatives(pieces: Pieces, inputs: str) -> Iterator[str]:
    start = (*pieces.when, ", its") if pieces.when else ("Its",)
    yield r"\noindent " + markup.latex((*start, " derivatives are"))
    names = {"L'": "L'", "L''": "L''", "gradient": r"\nabla L", "Hessian": r"\nabla^2 L"}
    for column, heading in enumerate(pieces.headings, start=1):
        if heading in names:
            yield _equation(f"{names[heading]}({inputs})", _piecewise(pieces, column))
    yield from map(markup.latex, pieces.kinks)


def _partial_derivatives(pieces: Pieces, names: list[str]) -> Iterator[str]:
    """An equation for each variable, and for each pair of them."""
    partials = [rf"\partial {name_to_latex(name)}" for name in names]
    for column, heading in enumerate(pieces.headings, start=1):
        formula = _piecewise(pieces, column)
        *definitions, parts = formula.args if formula.op == "let" else [formula]
        yield rf"\noindent Its {heading} is given by"
        for i, part in enumerate(parts.args):
            if heading == "gradient":
                yield _equation(rf"\frac{{\partial L}}{{{partials[i]}}}", part)
                continue
            for j, entry in list(enumerate(part.args))[i:]:
                below = f"{partials[i]}^2" if i == j else rf"{partials[i]} \, {partials[j]}"
                yield _equation(rf"\frac{{\partial^2 L}}{{{below}}}", entry)
        if definitions:
            listed = markup.latex(("where ", *joined((each,) for each in definitions), "."))
            yield _RAGGED % listed


def _piecewise(pieces: Pieces, column: int) -> Node:
    """A column of formulas as one. A single row says nothing of where it holds."""
    cells = (cell for row in pieces.rows for cell in (*row[column], *row[0]))
    first, *others = (cell for cell in cells if isinstance(cell, Node))
    return apply("piecewise", first, *others) if others else first


def _equation(left: str, formula: Node) -> str:
    """Displayed if it fits a line. Otherwise it is set as text, which TeX can break."""
    if markup.width(formula) <= markup.LATEX_LINE:
        return f"\\[ {left} = {to_latex(formula)} \\]"
    lines = " \\\\[1ex]\n".join(map(markup.latex, _lines(formula)))
    return _RAGGED % f"${left} =$ {lines}"


def _lines(formula: Node) -> Iterator[Words]:
    """One for each case or definition."""
    if formula.op == "piecewise":
        for value, condition in cases(formula):
            if condition.op == "true":
                yield (value, " otherwise")
            else:
                yield (value, " if ", *condition_words(condition))
    elif formula.op == "let":
        *definitions, body = formula.args
        yield from _lines(body)
        yield from (("where ", definition) for definition in definitions)
    else:
        yield (formula,)


def _tables(sections: dict[str, list[Line]]) -> Iterator[str]:
    rows = [
        f"{markup.latex(() if place else line.title)} & \\raggedright "
        f"{markup.latex(clause.words)} \\tabularnewline\n"
        for section in sections.values()
        for line in section
        for place, clause in enumerate(line.clauses)
        if clause.kind != "inapplicable"
    ]
    for start in range(0, len(rows), _MOST_ROWS):
        heading = "property & verdict \\\\\n\\midrule\n"
        yield _TABLE % "".join([heading, *rows[start : start + _MOST_ROWS]])
