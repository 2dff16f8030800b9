"""One loss's row of a table, and the job that makes it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from symloss.analysis import Analysis, analyze
from symloss.batch import properties, where
from symloss.batch.settings import Settings
from symloss.errors import LossError
from symloss.formula.printing import to_text
from symloss.formula.tree import Node
from symloss.model import Loss
from symloss.parse.messages import quoted
from symloss.verdict import Verdict

_LONGEST_TITLE = 200  # Of a line that could not be read.


@dataclass(frozen=True)
class Row:
    """`row["convex"]` is a `Verdict`. A row that failed has an `error` and no verdicts."""

    title: str
    loss: Loss | None = None
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    error: str | None = None
    line: int | None = None  # Its place in what was screened, counted from 1.
    passes: bool | None = True  # Whether it meets the filter. None is undecided.

    def __getitem__(self, name: str) -> Verdict:
        if self.error is not None:
            raise LossError(f"Line {self.line} has no verdicts: {self.error}")
        if name not in self.verdicts:
            raise LossError(f"This row has only {', '.join(self.verdicts)}, not {quoted(name)}.")
        return self.verdicts[name]

    def to_dict(self) -> dict[str, Any]:
        found: dict[str, Any] = {} if self.line is None else {"line": self.line}
        found["loss"] = self.title
        if (loss := self.loss) is None:
            return found | {"error": self.error}
        return found | {
            "name": loss.name,
            "formula": to_text(loss.formula),
            "variables": {v.name: str(v.domain) for v in loss.variables},
            "parameters": {p.name: p.value and to_text(p.value) for p in loss.parameters},
            "assumptions": [to_text(assumption) for assumption in loss.assumptions],
            "notes": list(map(str, loss.notes)),
            "properties": {name: verdict.to_dict() for name, verdict in self.verdicts.items()},
        }


class Item(NamedTuple):
    """Whatever `symloss.loss` reads, and its line. With an `error`, it is already known as bad."""

    line: int
    source: object
    error: str | None = None

    def failed(self, error: str) -> Row:
        text = self.source.label if isinstance(self.source, Loss) else str(self.source)
        title = f"{text[:_LONGEST_TITLE]}..." if len(text) > _LONGEST_TITLE else text
        return Row(title, error=error, line=self.line, passes=None)


@dataclass(frozen=True)
class Job:
    """What is asked of every loss."""

    properties: tuple[str, ...]
    test: Node | None
    settings: Settings

    @classmethod
    def of(
        cls, names: str | Iterable[str] | None, test: str | None, options: Mapping[str, Any]
    ) -> Job:
        return cls(
            properties.CORE if names is None else properties.chosen(names),
            None if test is None else where.parse(test),
            Settings(**options),
        )

    def row(self, analysis: Analysis, line: int | None = None) -> Row:
        passes = True if self.test is None else where.holds(self.test, analysis)
        verdicts = {n: properties.verdict(analysis, n) for n in self.properties if passes}
        return Row(analysis.loss.label, analysis.loss, verdicts, line=line, passes=passes)

    def attempt(self, item: Item) -> Row:
        """The row, whatever is wrong with the item."""
        if item.error:
            return item.failed(item.error)
        try:
            return self.row(analyze(self.settings.read(item.source)), item.line)
        except where.FilterError:
            raise
        except LossError as error:
            return item.failed(str(error))
        except Exception as error:
            return item.failed(f"symloss failed on it, with {error!r}.")
