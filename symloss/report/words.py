"""Verdicts in words for people. Every screen, table and report takes its wording from here."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from symloss.formula.expression import tree_of
from symloss.formula.printing import condition_text, to_text
from symloss.formula.tree import Node
from symloss.verdict import Case, Value, Verdict

# Prose and mathematics in turn. Each format escapes the one and prints the other.
Words = tuple[str | Node, ...]

UNKNOWN, NOT_APPLICABLE = "unknown", "not applicable"
_CLASSES = {"-1": "discontinuous", "oo": "C-infinity"}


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
    found = [clause for case in verdict.cases for clause in _case_clauses(name, case)]
    if not verdict.complete or not found:
        words = (f"otherwise {UNKNOWN}" if found else UNKNOWN,)
        found.append(Clause(words, verdict.reason, kind="unknown"))
    if (beside := verdict.at_defaults) is not None and beside.value is not None:
        words = (*value_words(name, beside.value), " at the defaults")
        found.append(Clause(words, beside.reason, beside.value, "defaults", beside.witness))
    return found


def verdict_words(name: str, verdict: Verdict) -> Words:
    """The clauses in one line, as in "yes if q >= 1; no if q < 1"."""
    return joined((clause.words for clause in clauses(name, verdict)), "; ")


def value_words(name: str, value: Value | Node) -> Words:
    if isinstance(value, bool):
        return ("yes" if value else "no",)
    words = as_words(value)
    if name != "smoothness":
        return words
    if (order := plain(words)) in _CLASSES or order.isdigit():
        return (_CLASSES.get(order) or f"C{order}",)
    return ("C(", *words, ")")


def as_words(value: Value | Node) -> Words:
    """A formula or a set is mathematics, a word is prose, and a phrase has both."""
    match value if isinstance(value, Node) else tree_of(value):
        case None | Node("union", ()):
            return (to_text(value) if isinstance(value, Node) else str(value),)
        case Node("phrase", parts, str(wording)):
            first, *later = wording.split("{}")
            return (first, *(word for pair in zip(parts, later, strict=True) for word in pair))
        case tree:
            return (tree,)


def condition_words(condition: str | Node) -> Words:
    words = as_words(condition)
    return tuple(word if isinstance(word, str) else _without_gaps(word) for word in words)


def joined(parts: Iterable[Words], separator: str = ", ") -> Words:
    return tuple(word for part in parts for word in (separator, *part))[1:]


def plain(words: Words) -> str:
    """As a person would type it."""
    return "".join(word if isinstance(word, str) else condition_text(word) for word in words)


def _case_clauses(name: str, case: Case) -> list[Clause]:
    """A value that is itself a choice, such as the smoothness of abs(r)^q, makes two clauses."""
    when = condition_words(case.when)
    match as_words(case.value) if name == "smoothness" else (), when:
        case (Node("piecewise", (first, test, other, Node("true"))),), (Node() as given,):
            both = condition_words(Node("and", (given, test)))
            return [
                Clause((*value_words(name, first), " if ", *both), case.reason, case.value),
                Clause(
                    (*value_words(name, other), " for any other ", given), case.reason, case.value
                ),
            ]
    return [Clause((*value_words(name, case.value), " if ", *when), case.reason, case.value)]


def _without_gaps(condition: Node) -> Node:
    """`q < 1 or q > 1` as `q != 1`."""
    match condition:
        case Node("or", (Node("<", below), Node(">", above))) if below == above:
            return Node("!=", below)
    return condition
