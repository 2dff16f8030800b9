"""The properties that a table can show, whichever kind of loss has them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache

from symloss.analysis import Analysis
from symloss.errors import LossError
from symloss.parse.messages import quoted, suggestion
from symloss.verdict import Verdict

CORE, TITLES = Analysis.core, Analysis.titles  # Of a loss of one variable.
# What the screen calls a property, and other spellings of it.
SYNONYMS = {
    "bounded_loss": "bounded",
    "lipschitz_constant": "lipschitz",
    "minimizers": "minimisers",
}
_GROUPS = {"core": CORE, "all": tuple(TITLES)}
_GROUPS["statistics"] = ("estimates", "proper", "calibrated", "link", "bayes_risk", "psi")
_ABSENT = Verdict(None, "a loss of this kind has no such property", applicable=False)
# Only some losses of several variables have these, and some are named after a variable.
_OCCASIONAL = re.compile(
    r"(convex|symmetric|bounded_influence)_in_\w+|decision_boundary|rises_until"
)


@cache
def _all_titles() -> dict[str, str]:
    from symloss.multivariate.properties import COMMON

    return {name: each.title for name, each in COMMON.items()} | TITLES


def title(name: str) -> str:
    return TITLES.get(name) or _all_titles().get(name) or name.replace("_", " ")


def chosen(names: str | Iterable[str]) -> tuple[str, ...]:
    """Checked names, from a list or from text with commas. A group such as "core" is several."""
    items = [names] if isinstance(names, str) else names
    keys = [re.sub(r"[\s-]+", "_", key.strip()) for item in items for key in item.split(",")]
    found = [name for key in keys if key for name in _GROUPS.get(key) or [checked(key)]]
    if not found:
        raise LossError("Name at least one property, such as convex.")
    return tuple(dict.fromkeys(found))


def checked(name: str) -> str:
    """Case matters only in the name of a variable."""
    if _OCCASIONAL.fullmatch(name):
        return name
    key = SYNONYMS.get(name.lower(), name.lower())
    if key == "robust":
        raise LossError("Robust has two senses. Write bounded (the loss) or bounded_influence.")
    if key not in TITLES and key not in _all_titles():
        hint = suggestion(name, _all_titles()) or f" There are: {', '.join(_all_titles())}."
        raise LossError(f"There is no property {quoted(name)}.{hint}")
    return key


def verdict(analysis: Analysis, name: str) -> Verdict:
    return analysis[name] if name in analysis.titles else _ABSENT
