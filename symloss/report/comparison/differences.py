"""A few plain sentences on how losses differ, each put together from their verdicts."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import product

from symloss import catalog
from symloss.analysis import Analysis
from symloss.formula.tree import symbol
from symloss.model import DEFAULT_DOMAINS, Domain
from symloss.parse.logit import takes_probability
from symloss.report.comparison.entries import Entry, Name, listed
from symloss.report.comparison.relations import Equivalents, Growth
from symloss.report.predictions import estimand_words, trait_words
from symloss.report.selection import MEANINGS
from symloss.report.words import Words, condition_words, joined
from symloss.verdict import Value, Verdict

# What is said of a loss. In its prose, "is|are" is the choice between singular and plural.
Predicate = Words
Classifier = Callable[..., str | None]

_MOST_NAMED = 5  # The largest group goes unnamed if it is larger.
_CONVEXITY = {True: "is|are convex", False: "is|are not convex"}
# "Both are not" can be read two ways.
_DENIALS: dict[Predicate, str] = {
    (_CONVEXITY[False],): "convex",
    ("is|are ", "not proper"): "proper",
    ("is|are ", "not calibrated"): "calibrated",
}


def differences(
    entries: Sequence[Entry], growth: Sequence[Growth], equivalents: Sequence[Equivalents]
) -> dict[str, list[Words]]:
    """The sentences, by topic."""

    def about(names: str, classify: Classifier) -> list[tuple[Name, Predicate] | None]:
        return [_classified(entry, names.split(), classify) for entry in entries]

    kinds = [(entry.name, _kind(entry)) for entry in entries]
    convexity = zip(map(_convex_if, entries), about("convex", _CONVEXITY.get), strict=True)
    topics = {
        "Scale": list(_scale(entries)),
        "Variables": _sentences(kinds, entries) if len({k for _, k in kinds}) > 1 else [],
        "Scope": _sentences([_scope(entry) for entry in entries], entries),
        "Convexity": _sentences([cases or whole for cases, whole in convexity], entries),
        "Smoothness": _sentences(about("smoothness", _smoothness), entries),
        "Outliers": _sentences(about("bounded redescending lipschitz", _robustness), entries),
        "Estimates": _sentences(list(map(_estimates, entries)), entries),
        "Properness": _sentences([_trait(entry, "proper") for entry in entries], entries),
        "Calibration": _sentences([_trait(entry, "calibrated") for entry in entries], entries),
        "Growth": list(_fastest(growth)),
        "Equivalence": list(map(_alike, equivalents)),
    }
    return {topic: sentences for topic, sentences in topics.items() if sentences}


def _scale(entries: Sequence[Entry]) -> Iterator[Words]:
    """Convexity, slopes and growth in a probability differ from those in its logit."""
    if moved := [entry.name for entry in entries if entry.in_logit]:
        verb = "are" if moved[1:] else "is"
        yield (*listed(moved), f" {verb} taken in the logit, which is what a model is trained in.")
    if kept := [entry.name for entry in entries if takes_probability(entry.loss)]:
        verb = "are" if kept[1:] else "is"
        yield (*listed(kept), f" {verb} taken in the probability, and not in its logit.")


def _estimates(entry: Entry) -> tuple[Name, Predicate] | None:
    estimand = estimand_words(entry.analysis)
    return (entry.name, ("estimates|estimate ", *estimand)) if estimand else None


def _trait(entry: Entry, name: str) -> tuple[Name, Predicate] | None:
    words = trait_words(entry.given_analysis, name)
    return (entry.name, ("is|are ", *words)) if words else None


def _kind(entry: Entry) -> Predicate:
    if entry.loss.is_multivariate:
        return ("takes|take several variables",)
    name = entry.loss.variable.name
    return (
        f"takes|take the {MEANINGS[name]} " if name in MEANINGS else "takes|take ",
        symbol(name),
    )


def _scope(entry: Entry) -> tuple[Name, Predicate] | None:
    """What the name leaves unsaid, and the other sentences would be false without."""
    loss, usual = entry.given, catalog.builtin().get(entry.loss.name or "")
    domains = {v.name: v.domain for v in usual.variables} if usual else DEFAULT_DOMAINS
    parts: list[Words] = [
        (symbol(v.name), f" in {v.domain}")
        for v in loss.variables
        if v.domain != domains.get(v.name, Domain())
    ]
    parts += [
        condition_words(assumption)
        for assumption in loss.assumptions
        if set(assumption.symbols()) & set(loss.free_parameters)
        and not (usual and assumption in usual.assumptions)
    ]
    return (entry.name, ("is|are taken for ", *joined(parts, " and "))) if parts else None


def _convex_if(entry: Entry) -> tuple[Name, Predicate] | None:
    verdict = entry.analysis["convex"]
    for case in verdict.cases:
        if case.value is True:
            start = "is|are convex exactly when " if verdict.complete else "is|are convex if "
            return entry.name, (start, *condition_words(case.when))
    return None


def _smoothness(order: Value | None) -> str | None:
    if order == "oo" or (isinstance(order, int) and order > 1):
        return "has|have a continuous Hessian"
    return {
        -1: "is|are discontinuous",
        0: "has|have a kink or an infinite slope",
        1: "has|have a continuous gradient, but not a continuous Hessian",
    }.get(order if isinstance(order, int) else 2)


def _robustness(bounded: Value | None, fades: Value | None, lipschitz: Value | None) -> str | None:
    if bounded is not False:
        return "is|are bounded above" if bounded else None
    if fades:
        return "is|are unbounded, but with a slope that fades to 0 far out"
    if lipschitz == "oo":
        return "is|are neither bounded nor Lipschitz"
    return None if lipschitz is None else "is|are unbounded, but with a bounded slope"


def _classified(
    entry: Entry, names: Sequence[str], classify: Classifier
) -> tuple[Name, Predicate] | None:
    """What holds for all values of the parameters or, failing that, for those that are drawn."""

    def values(analysis: Analysis, name: str) -> list[Value | None]:
        verdict = analysis[name] if name in analysis.titles else Verdict(None, "")
        found: list[Value | None] = [case.value for case in verdict.cases]
        if not found:
            return [verdict.value]
        return found if verdict.complete else [*found, None]

    for name, analysis in ((entry.name, entry.analysis), (entry.drawn_name, entry.drawn_analysis)):
        first, *others = {classify(*v) for v in product(*(values(analysis, n) for n in names))}
        if first and not others:
            return name, (first,)
    return None


def _sentences(
    said: Sequence[tuple[Name, Predicate] | None], entries: Sequence[Entry]
) -> list[Words]:
    """One for each thing that is said, of all the losses that it is said of."""
    groups: dict[Predicate, list[Name]] = {}
    for name, predicate in filter(None, said):
        groups.setdefault(predicate, []).append(name)
    subjects = {predicate: listed(names) for predicate, names in groups.items()}
    largest, names = max(groups.items(), key=lambda group: len(group[1]), default=((), []))
    if all(said) and len(names) > 1 and set(names) <= {entry.name for entry in entries}:
        if len(groups) == 1 and (denied := _DENIALS.get(largest)):
            return [(f"Neither is {denied}." if len(names) == 2 else f"None of them is {denied}.",)]
        if len(groups) == 1:
            subjects[largest] = ("Both" if len(names) == 2 else f"All {len(names)}",)
        elif len(names) > _MOST_NAMED:
            del subjects[largest]
            subjects[largest] = (f"The other {len(names)}",)
    return [(*who, " ", *_agreeing(what, len(groups[what])), ".") for what, who in subjects.items()]


def _agreeing(predicate: Predicate, count: int) -> Words:
    verb, space, rest = str(predicate[0]).partition(" ")
    singular, plural = verb.split("|")
    return ((plural if count > 1 else singular) + space + rest, *predicate[1:])


def _fastest(growth: Sequence[Growth]) -> Iterator[Words]:
    """Once for each variable, at the end where most losses grow."""
    ends = sorted(growth, key=lambda end: sum(map(len, end.ranking.tiers)))
    for end in {end.ranking.variable: end for end in ends}.values():
        if not end.ranking.tiers or end.ranking.unranked:
            continue
        names = [name for name, _ in end.tiers[0].members]
        claim = "grows|grow fastest" if end.tiers[1:] else "grows|grow alike, up to a factor"
        yield (
            "As ",
            *end.towards,
            ", ",
            *listed(names),
            " ",
            *_agreeing((claim,), len(names)),
            ".",
        )


def _alike(group: Equivalents) -> Words:
    names = listed([group.first, *(name for name, _ in group.others)])
    return (*names, " agree, up to a positive factor and an added constant.")
