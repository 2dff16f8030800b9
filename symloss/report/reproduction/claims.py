"""The papers' claims about formulas, each put to the engine."""

from __future__ import annotations

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

from symloss.analysis import JointAnalysis, analyze
from symloss.formula.expression import tree_of
from symloss.multivariate.slices import slice_of
from symloss.report.reproduction.pages import Files, page
from symloss.report.selection import slice_place
from symloss.report.words import Clause, clauses, plain, value_words
from symloss.verdict import Value, Verdict

_PAPERS = ("wang2020.toml", "nie2018.toml")
_OPTIONS = {"domain": " on ", "assume": ", for "}


class Outcome(Enum):
    """In the order of the report. Each is a heading."""

    ERROR = "Errors"
    CONDITIONAL = "True only for some values of the parameters"
    REREAD = "True only on a kinder reading"
    UNDECIDED = "Undecided"
    TRUE = "True as stated"


class Evidence(NamedTuple):
    """A verdict on one property, and the values that the claim needs of it or rules out."""

    subject: str
    name: str
    title: str
    verdict: Verdict
    values: list[Value]
    wanted: bool = True

    @property
    def clauses(self) -> list[Clause]:
        return [clause for clause in clauses(self.name, self.verdict) if clause.kind != "defaults"]

    @property
    def needs(self) -> str:
        words = " or ".join(plain(value_words(self.name, value)) for value in self.values)
        return words if self.wanted else "some" if words == "none" else f"anything but {words}"

    def agrees(self, clause: Clause) -> bool | None:
        """Whether a case bears the claim out, if that is known."""
        if clause.value is None:
            return None
        formula = tree_of(clause.value)
        is_number = formula and all(node.op != "interval" for node in formula.walk())
        if formula and is_number and formula.symbols() and int in map(type, self.values):
            return None  # It may equal that number for some values of the parameters.
        return (str(clause.value) in map(str, self.values)) is self.wanted

    @property
    def answers(self) -> set[bool | None]:
        return set(map(self.agrees, self.clauses))


@dataclass(frozen=True)
class Claim:
    paper: str
    section: str
    says: str
    evidence: list[Evidence]
    reading: str | None
    evidence_for_reading: list[Evidence]

    @property
    def outcome(self) -> Outcome:
        answers = [evidence.answers for evidence in self.evidence]
        if {False} in answers:
            if not self.reading:
                return Outcome.ERROR
            reread = {answer for e in self.evidence_for_reading for answer in e.answers}
            if False in reread:
                return Outcome.ERROR
            return Outcome.UNDECIDED if None in reread else Outcome.REREAD
        if any({True, False} <= answer for answer in answers):
            return Outcome.CONDITIONAL
        return Outcome.UNDECIDED if any(None in answer for answer in answers) else Outcome.TRUE


def stated() -> Iterator[dict[str, Any]]:
    """The claims as they are written down."""
    for name in _PAPERS:
        file = tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))
        yield from ({"paper": file["paper"], **claim} for claim in file["claim"])


def decided(claim: Mapping[str, Any]) -> Claim:
    reading = claim.get("reading", {})
    return Claim(
        *(claim["paper"], claim["section"], claim["says"]),
        evidence=_evidence(claim["tests"]),
        reading=reading.get("says"),
        evidence_for_reading=_evidence(reading.get("tests", ())),
    )


def files(claims: Sequence[Claim]) -> Files:
    groups = {outcome.value: [c for c in claims if c.outcome is outcome] for outcome in Outcome}
    return {"claims.md": page("claims.md", groups={k: v for k, v in groups.items() if v})}


def _evidence(tests: Sequence[Mapping[str, Any]]) -> list[Evidence]:
    return [evidence for test in tests for evidence in _tested(dict(test))]


def _tested(test: dict[str, Any]) -> Iterator[Evidence]:
    loss = subject = test.pop("loss")
    if "slice" in test:
        loss = slice_of(loss, **test.pop("slice"))
        subject += f" {slice_place(loss)}"
    options = {name: test.pop(name) for name in _OPTIONS if name in test}
    subject += "".join(f"{_OPTIONS[name]}{value}" for name, value in options.items())
    analysis = analyze(loss, **options)
    if isinstance(analysis, JointAnalysis) and (pair := test.pop("differs_by_constant", None)):
        title = f"{pair['other']} differs by a constant, for orthonormal {pair['orthonormal']}"
        yield Evidence(subject, "", title, analysis.differs_by_constant(**pair), [True])
    ruled_out = test.pop("not", {})
    for wanted, needs in ((True, test), (False, ruled_out)):
        for name, given in needs.items():
            values = given if isinstance(given, list) else [given]
            yield Evidence(subject, name, analysis.titles[name], analysis[name], values, wanted)
