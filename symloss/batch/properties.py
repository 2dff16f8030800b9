"""The properties that a table can show, whichever kind of loss has them."""

from __future__ import annotations

import re
from collections.abc import Iterable

from symloss.analysis import Analysis
from symloss.errors import LossError
from symloss.parse.messages import quoted, suggestion
from symloss.verdict import Verdict

TITLES = dict(Analysis.titles)
CORE = Analysis.core
_GROUPS = {"core": CORE, "all": tuple(TITLES)}
_ABSENT = Verdict(None, "a loss of this kind has no such property", applicable=False)


def chosen(names: str | Iterable[str]) -> tuple[str, ...]:
    """Checked names, from a list or from text with commas. "core" and "all" stand for several."""
    items = [names] if isinstance(names, str) else names
    keys = [re.sub(r"[\s-]+", "_", key.strip().lower()) for s in items for key in s.split(",")]
    found = [name for key in keys if key for name in _GROUPS.get(key) or [checked(key)]]
    if not found:
        raise LossError("Name at least one property, such as convex.")
    return tuple(dict.fromkeys(found))


def checked(name: str) -> str:
    if name not in TITLES:
        hint = suggestion(name, TITLES) or f" There are: {', '.join(TITLES)}."
        raise LossError(f"There is no property {quoted(name)}.{hint}")
    return name


def verdict(analysis: Analysis, name: str) -> Verdict:
    return analysis[name] if name in analysis.titles else _ABSENT
