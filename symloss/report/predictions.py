"""What a loss makes a model predict, in words that follow its name."""

from __future__ import annotations

from symloss.analysis import Analysis
from symloss.report.words import Words, clauses, condition_words, joined
from symloss.theory.words import NO_CLOSED_FORM

STATISTICAL = ("estimates", "proper", "calibrated", "link")


def prediction_words(analysis: Analysis) -> Words:
    """Such as "estimates the 0.9 quantile" or "is proper only if gamma = 0". It may be empty."""
    if estimand := estimand_words(analysis):
        return ("estimates ", *estimand)
    traits = [words for name in ("proper", "calibrated") if (words := trait_words(analysis, name))]
    return ("is ", *joined(traits, ", and ")) if traits else ()


def estimand_words(analysis: Analysis) -> Words:
    """Each case of what it estimates, of which something can be said."""
    if "estimates" not in analysis.titles:
        return ()
    found = clauses("estimates", analysis.estimates_in_words)
    telling = (c.words for c in found if c.kind == "proved" and c.value != NO_CLOSED_FORM)
    return joined(telling, ", and ")


def trait_words(analysis: Analysis, name: str) -> Words:
    """A property that is true or false, as in "proper", "not proper" or "proper if q = 0"."""
    if name not in analysis.titles:
        return ()
    verdict, title = analysis[name], analysis.titles[name]
    if verdict.value is not None:
        return (title if verdict.value else f"not {title}",)
    for case in verdict.cases:
        if case.value:
            return (title, " only if " if verdict.complete else " if ", *condition_words(case.when))
    return ()
