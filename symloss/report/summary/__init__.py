"""What `symloss analyze` says of one loss, before it is laid out in any format."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from symloss.analysis import Analysis
from symloss.formula.printing import to_text
from symloss.formula.tree import INFINITY, TRUE, Node, apply, symbol
from symloss.model import Domain, Loss
from symloss.properties.derivatives import Kink, Row
from symloss.report.predictions import STATISTICAL, prediction_words
from symloss.report.words import Clause, Words, clauses, condition_words, joined, plain, value_words
from symloss.verdict import Verdict

_MOST_LOOKALIKES, _MOST_VARIABLES = 3, 4
_LONGEST_SENTENCE = 160
_ROBUST = ("bounded", "bounded_influence")


class Line(NamedTuple):
    title: Words
    clauses: list[Clause]


class Pieces(NamedTuple):
    """A table of derivatives, for the parameters that satisfy `when`."""

    when: Words
    headings: tuple[str, ...]
    rows: list[tuple[Words, ...]]  # The first cell of each says where it holds.
    kinks: list[Words]


@dataclass(frozen=True)
class Summary:
    loss: Loss
    scope: Words  # Such as "for every delta > 0".
    headline: list[Words]  # Its sentences.
    remarks: list[tuple[str, Words]]  # Each has a label, such as "Note".
    pieces: list[Pieces]
    sections: dict[str, list[Line]]
    footnote: Words

    @property
    def left_side(self) -> str:
        return f"{self.loss.name or 'L'}({self.loss.signature})"

    @property
    def domains(self) -> str:
        bounded = (variable for variable in self.loss.variables if variable.domain != Domain())
        return ", ".join(f"{variable.name} in {variable.domain}" for variable in bounded)

    @property
    def source(self) -> str:
        citation = self.loss.citation and f"({self.loss.citation})"
        return " ".join(filter(None, [self.loss.family, citation]))


def summarise(
    analysis: Analysis,
    everything: bool = False,
    efficiency: tuple[float, Verdict] | None = None,
    lookalikes: Sequence[tuple[Loss, Verdict]] = (),
) -> Summary:
    def lines(names: Iterable[str]) -> list[Line]:
        return [Line(_title(analysis, name), clauses(name, analysis[name])) for name in names]

    loss = analysis.loss
    # With a few variables, convexity in each belongs with convexity in all.
    each = [name for name in analysis.titles if name.startswith("convex_in_")]
    convex, *others = analysis.core
    main = [convex, *(each if len(each) <= _MOST_VARIABLES else []), *others]
    shown = (name for name in main if everything or analysis[name].applicable)
    sections = {
        "Properties": lines(name for name in shown if name not in _ROBUST),
        "Robustness": _robustness(analysis),
        "Statistics": _statistics(analysis, everything),
    }
    if everything:
        above = {*main, *_ROBUST, *STATISTICAL}
        sections["Further properties"] = lines(n for n in analysis.titles if n not in above)
    if efficiency:
        wanted, scale = efficiency
        sections["Efficiency"] = [Line((f"scale for {100 * wanted:.10g}%",), clauses("", scale))]
    kinds = {c.kind for section in sections.values() for line in section for c in line.clauses}
    defaults = [_equals(p.name, p.default) for p in loss.parameters if p.default and not p.value]
    return Summary(
        loss,
        _scope(loss),
        _headline(analysis),
        [
            *(("Warning", (warning,)) for warning in analysis.warnings),
            *(("Note", (note,)) for note in loss.notes),
            *(
                ("Equivalent", (proof.reason, ", from the catalogue."))
                for _, proof in lookalikes[:_MOST_LOOKALIKES]
            ),
        ],
        _all_pieces(analysis),
        {title: section for title, section in sections.items() if section},
        ("The defaults are ", *joined(defaults), ".") if "defaults" in kinds else (),
    )


def _equals(name: str, value: Node) -> Words:
    return (symbol(name), " = ", value)


def _scope(loss: Loss) -> Words:
    free = loss.free_parameters
    assumed = [a for a in loss.assumptions if set(a.symbols()) & set(free)]
    bounded = {name for assumption in assumed for name in assumption.symbols()}
    ranges: list[Words] = [("real ", symbol(name)) for name in free if name not in bounded]
    if assumed:
        ranges.append(condition_words(apply("and", *assumed) if assumed[1:] else assumed[0]))
    given = [_equals(name, value) for name, value in loss.values.items()]
    parts = [*given, ("every ", *joined(ranges, " and "))] if ranges else given
    return ("For ", *joined(parts, ", ")) if parts else ()


def _headline(analysis: Analysis) -> list[Words]:
    """A sentence on the loss's shape, and one on what it makes a model predict."""
    shape = joined(filter(None, [_scope(analysis.loss), _shape(analysis)]), ": ")
    sentences: list[Words] = []
    if shape:
        opening = str(shape[0])
        sentences.append((opening[0].upper() + opening[1:], *shape[1:], "."))
    if (predicts := prediction_words(analysis)) and len(plain(predicts)) <= _LONGEST_SENTENCE:
        sentences.append(("It ", *predicts, "."))
    return sentences


def _statistics(analysis: Analysis, everything: bool) -> list[Line]:
    """What a model that minimises the loss will predict."""
    names = [name for name in STATISTICAL if name in analysis.titles]
    if not everything:
        otherwise = [] if analysis.loss.is_multivariate else names[:1]
        names = [name for name in names if analysis[name].applicable] or otherwise
        if "link" in names and analysis["link"].value in (None, "implicit"):
            names.remove("link")
    return [Line((analysis.titles[name],), clauses(name, analysis[name])) for name in names]


def _shape(analysis: Analysis) -> Words:
    """Convexity with its cases, then whatever else is true throughout."""
    values = {name: analysis[name].value for name in analysis.core}
    cases: list[Words] = []
    for clause in clauses("convex", analysis["convex"]):
        if clause.kind == "proved":
            strictly = "strictly " if values.get("strictly_convex") else ""
            cases.append((f"{strictly}convex" if clause.value else "not convex", *clause.words[1:]))
    parts = [joined(cases)] if cases else []
    if (smoothness := values.get("smoothness")) is not None:
        parts.append(value_words("smoothness", smoothness))
    if values.get("bounded") is True:
        parts.append(("bounded",))
    if (constant := values.get("lipschitz")) is not None:
        finite = ("Lipschitz constant ", *value_words("lipschitz", constant))
        parts.append(("not Lipschitz",) if constant == "oo" else finite)
    return joined(parts, "; " if any(" if " in part for part in parts) else ", ")


def _title(analysis: Analysis, name: str) -> Words:
    """With the domain's ends spelled out, where they are short."""
    title, domain = analysis.titles[name], analysis.loss.variables[0].domain
    if analysis.loss.is_multivariate:
        return (title,)
    for side, end in (("lower end", domain.lower), ("upper end", domain.upper)):
        if title.endswith(side) and len(to_text(end, caret=True)) <= len(side):
            return (title.removesuffix(side), end)
    return (title,)


def _robustness(analysis: Analysis) -> list[Line]:
    """The word has two senses in the literature, and a loss can have either without the other."""
    size, influence = _ROBUST
    return [
        Line(("bounded loss",), clauses(size, analysis[size])),
        Line(("bounded influence",), clauses(influence, analysis[influence])),
    ]


def _all_pieces(analysis: Analysis) -> list[Pieces]:
    """Ranges of the parameters that give the same formulas share a table."""
    ranges: dict[tuple[tuple[Row, ...], tuple[Kink, ...]], list[Node]] = {}
    for found in analysis.derivatives:
        ranges.setdefault((found.rows, found.kinks), []).append(found.when)
    tables = [_pieces(analysis.loss, *key, when) for key, when in ranges.items()]
    return tables or _whole(analysis)


def _pieces(loss: Loss, rows: Sequence[Row], kinks: Sequence[Kink], ranges: list[Node]) -> Pieces:
    x = symbol(loss.variable.name)
    when = () if TRUE in ranges else ("If ", *joined(map(condition_words, ranges), " or "))
    cells = [(_where(row, x), *((node,) for node in row.orders)) for row in rows]
    if len({row.orders for row in rows}) == 1:
        cells = [((), *cells[0][1:])]
    return Pieces(when, ("L", "L'", "L''"), cells, [_kink(kink, x) for kink in kinks])


def _whole(analysis: Analysis) -> list[Pieces]:
    """The derivatives of a loss that is not a row of pieces, as with several variables."""
    found = {"gradient": analysis.derivative(1), "Hessian": analysis.derivative(2)}
    known = {title: (node,) for title, node in found.items() if node}
    names = [variable.name for variable in analysis.loss.variables]
    order = (f"In the order {', '.join(names)}",) if len(names) > 1 else ()
    return [Pieces(order, tuple(known), [((), *known.values())], [])] if known else []


def _where(row: Row, x: Node) -> Words:
    if row.hi == INFINITY:
        return (apply(">", x, row.lo),)
    below = apply("<", x, row.hi)
    return (below if row.lo == Domain().lower else apply("and", apply("<", row.lo, x), below),)


def _kink(kink: Kink, x: Node) -> Words:
    left: Words = ("is ", kink.left) if kink.left else ("has no limit",)
    right: Words = ("" if kink.left else "is ", kink.right) if kink.right else ("has no limit",)
    slopes = (*left, " on the left and ", *right, " on the right.")
    return ("At ", x, " = ", kink.at, " the slope ", *slopes)
