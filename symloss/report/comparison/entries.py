"""One loss as a comparison shows it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from symloss import reading
from symloss.analysis import Analysis, analyze
from symloss.batch import properties
from symloss.formula.printing import to_text
from symloss.formula.tree import symbol
from symloss.lazy import lazy
from symloss.model import Domain, Loss
from symloss.parse.logit import check_form, takes_probability
from symloss.report.selection import with_values
from symloss.report.summary import Pieces, Summary, summarise
from symloss.report.words import Words, joined
from symloss.verdict import Verdict

_LONGEST_NAME = 48  # A longer formula goes by a number.
_MOST_RANGES, _MOST_PIECES = 4, 12


class Name(str):
    """A loss's name within prose, which a page may set apart."""


class Entry:
    """Verdicts hold for all values of the free parameters. `drawn` has a value for each."""

    def __init__(self, given: Loss, alias: str | None = None, in_logit: bool = False) -> None:
        self.given, self.in_logit = given, in_logit
        loss = reading.loss(given, form="logit") if in_logit else given
        self.loss, self.drawn = loss, with_values(loss)
        self.analysis = analyze(loss)
        self.drawn_analysis = self.analysis if self.drawn == loss else analyze(self.drawn)
        self.name, self.drawn_name = Name(given.label), Name(with_values(given).label)
        if alias:
            filled = {k: v for k, v in self.drawn.values.items() if k not in loss.values}
            values = ", ".join(f"{k}={to_text(v, caret=True)}" for k, v in filled.items())
            self.name, self.drawn_name = (
                Name(alias),
                Name(f"{alias} with {values}" if values else alias),
            )

    @lazy
    def given_analysis(self) -> Analysis:
        return analyze(self.given) if self.in_logit else self.analysis

    def verdict(self, name: str) -> Verdict:
        """On the comparison's scale, except that only a loss of a probability can be proper."""
        return properties.verdict(self.given_analysis if name == "proper" else self.analysis, name)

    @property
    def source(self) -> str:
        return ". ".join(filter(None, [self.loss.family, self.loss.citation]))

    @property
    def definition(self) -> Words:
        return (symbol("L"), " = ", self.loss.formula)

    @property
    def remarks(self) -> list[Words]:
        """The domain and the parameters' ranges, then what was noticed in reading the loss."""
        summary, variables = self._summary, self.loss.variables
        ranges: list[Words] = [
            (symbol(v.name), f" is in {v.domain}.") for v in variables if v.domain != Domain()
        ]
        if self.loss.is_multivariate:
            ranges.insert(0, (f"A function of {self.loss.signature.replace(';', ', given')}.",))
        if summary.scope:
            ranges.append((*summary.scope, "."))
        found = [joined(ranges, " ")] if ranges else []
        found += [(f"{label}: ", *words) for label, words in summary.remarks]
        if self.pieces != summary.pieces:
            found.append(("Some pieces are left out here. symloss analyze --all shows them all.",))
        return found

    @property
    def pieces(self) -> list[Pieces]:
        return [
            table._replace(rows=table.rows[:_MOST_PIECES], kinks=table.kinks[:_MOST_PIECES])
            for table in self._summary.pieces[:_MOST_RANGES]
        ]

    @lazy
    def _summary(self) -> Summary:
        return summarise(self.analysis)


def entries(losses: Sequence[Loss], form: str | None) -> list[Entry]:
    """On one scale, and each under a name that fits a line and that no other has."""
    check_form(form)
    has_margin = any([variable.name for variable in loss.variables] == ["z"] for loss in losses)
    to_logit = has_margin if form is None else form == "logit"
    drawn = {loss: with_values(loss).label for loss in losses}
    uses = Counter(drawn[loss] for loss in losses)
    uses.update(loss.label for loss in losses if loss.label != drawn[loss])

    def alias(number: int, loss: Loss) -> str | None:
        if not loss.name and len(loss.label) > _LONGEST_NAME:
            return f"loss {number}"
        clashes = max(uses[loss.label], uses[drawn[loss]]) > 1
        return f"{loss.label} (loss {number})" if clashes else None

    return [
        Entry(loss, alias(number, loss), to_logit and takes_probability(loss))
        for number, loss in enumerate(losses, 1)
    ]


def listed(names: Iterable[str]) -> Words:
    """As in "a, b and c"."""
    *first, last = names
    return (*joined((name,) for name in first), " and ", last) if first else (last,)
