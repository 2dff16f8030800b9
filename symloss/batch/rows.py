"""One loss's row of a table: its verdicts on the chosen properties."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from symloss.model import Loss
from symloss.verdict import Verdict


@dataclass(frozen=True)
class Row:
    """`row["convex"]` is a `Verdict`. A row that failed has an `error` and no verdicts."""

    title: str
    loss: Loss | None = None
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    error: str | None = None
    line: int | None = None

    def __getitem__(self, name: str) -> Verdict:
        return self.verdicts[name]
