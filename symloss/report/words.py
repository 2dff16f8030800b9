"""Verdicts in words for people. Every screen, table and report takes its wording from here."""

from __future__ import annotations

from typing import NamedTuple

from symloss.formula.printing import to_text
from symloss.formula.tree import Node
from symloss.report.notation import Words, read
from symloss.verdict import Value, Verdict

UNKNOWN, NOT_APPLICABLE = "unknown", "not applicable"
_CLASSES: dict[Value, str] = {-1: "discontinuous", "-1": "discontinuous", "oo": "C-infinity"}


class Clause(NamedTuple):
    """One statement, such as "yes if q >= 1", and why it holds."""

    words: Words
    reason: str
    value: Value | None = None
    kind: str = "proved"  # Or "unknown", "inapplicable", or "defaults" if proved only for those.
    witness: tuple[str, ...] = ()


def clauses(name: str, verdict: Verdict) -> list[Clause]:
    """All that a verdict on the property `name` says: its value, or its cases and what is left."""
    if not verdict.applicable:
        return [Clause((NOT_APPLICABLE,), verdict.reason, kind="inapplicable")]
    if verdict.value is not None:
        words = value_words(name, verdict.value)
        return [Clause(words, verdict.reason, verdict.value, witness=verdict.witness)]
    found = [
        Clause((*value_words(name, c.value), " if ", *condition_words(c.when)), c.reason, c.value)
        for c in verdict.cases
    ]
    if not verdict.complete or not found:
        words = (f"otherwise {UNKNOWN}" if found else UNKNOWN,)
        found.append(Clause(words, verdict.reason, kind="unknown"))
    if (beside := verdict.at_defaults) is not None and beside.value is not None:
        words = (*value_words(name, beside.value), " at the defaults")
        found.append(Clause(words, beside.reason, beside.value, "defaults", beside.witness))
    return found


def verdict_words(name: str, verdict: Verdict) -> Words:
    """The clauses in one line, as in "yes if q >= 1; no if q < 1"."""
    return tuple(word for c in clauses(name, verdict) for word in ("; ", *c.words))[1:]


def value_words(name: str, value: Value) -> Words:
    if isinstance(value, bool):
        return ("yes" if value else "no",)
    if name != "smoothness":
        return read(str(value))
    if value in _CLASSES or str(value).isdigit():
        return (_CLASSES.get(value) or f"C{value}",)
    return ("Ck with k = (", *read(str(value)), ")")


def condition_words(condition: str | Node) -> Words:
    words = read(condition) if isinstance(condition, str) else (condition,)
    return tuple(word if isinstance(word, str) else _without_gaps(word) for word in words)


def plain(words: Words) -> str:
    """As a person would type it."""
    return "".join(w if isinstance(w, str) else to_text(w, caret=True) for w in words)


def _without_gaps(condition: Node) -> Node:
    """`q < 1 or q > 1` as `q != 1`."""
    match condition:
        case Node("or", (Node("<", below), Node(">", above))) if below == above:
            return Node("!=", below)
    return condition
