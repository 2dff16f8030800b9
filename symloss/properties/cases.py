"""From findings on many regions to one verdict, with its cases in their simplest form."""

import re
from collections.abc import Callable, Mapping

from symloss.algebra.budget import Undecided
from symloss.algebra.display import has_closed_form, simplest, to_node
from symloss.algebra.terms import ZERO, Atom, Term, has_root
from symloss.formula.printing import to_text
from symloss.pieces import Curve, Family
from symloss.pieces.conditions import describe, merge, same_term
from symloss.properties.finding import Finding, Phrase
from symloss.prove.region import Region
from symloss.verdict import Case, Value, Verdict

_MOST_REASONS = 3


def verdict(family: Family, decide: Callable[[Curve], Finding]) -> Verdict:
    cells = family.explore(lambda curve: writable(decide(curve), curve.region))
    return settled(cells, family.allowed)


def settled(cells: list[tuple[Region, Finding | Undecided]], given: list[Region]) -> Verdict:
    """The verdict of the findings on cells that cover the `given` regions."""
    found = sorted(
        ((r, f) for r, f in cells if isinstance(f, Finding)), key=lambda c: len(c[0].fixed)
    )
    obstacles = list(dict.fromkeys(str(f) for _, f in cells if isinstance(f, Undecided)))
    if not obstacles and all(_agree(found[0][1], f, region.fixed) for region, f in found):
        finding = found[0][1]
        witness = tuple(map(_written, finding.witness))
        return Verdict(_value(finding), _reason(found, given), witness=witness)
    groups: dict[Value, list[tuple[Region, Finding]]] = {}
    for box in merge(found, _agree):
        # A rounded threshold is worth stating as an edge of a range, but not as a case by itself.
        if obstacles and all(any(map(has_root, r.fixed.values())) for r in box.regions):
            continue
        groups.setdefault(_value(box.answer), []).extend(box.cells)
    cases = [
        Case(
            to_text(describe((region for region, _ in group), given)), value, _reason(group, given)
        )
        for value, group in sorted(groups.items(), key=lambda group: group[0] is not True)
    ]
    reason = obstacles[0] if obstacles else "it depends on the parameters"
    return Verdict(None, reason, tuple(cases), complete=not obstacles)


def writable(finding: Finding, region: Region) -> Finding:
    def plain(term: Term) -> Term:
        if not has_closed_form(term):
            raise Undecided("its value has no closed form in the parameters")
        is_nil = has_root(term) and region.order(term, ZERO) == 0
        term = ZERO if is_nil else simplest(term, region.sign)
        to_node(term)  # Raises Undecided now, if a decimal cannot be certified.
        return term

    value = finding.value
    if isinstance(value, Term):
        value = Phrase("{}", (value,))
    if isinstance(value, Phrase):
        value = Phrase(value.template, tuple(map(plain, value.terms)))
    return finding._replace(value=value)


def _written(term: Term | str) -> str:
    return term if isinstance(term, str) else to_text(to_node(term))


def _value(finding: Finding) -> Value:
    value = finding.value
    assert not isinstance(value, Term)
    return (
        value.template.format(*map(_written, value.terms)) if isinstance(value, Phrase) else value
    )


def _agree(general: Finding, special: Finding, values: Mapping[Atom, Term]) -> bool:
    a, b = general.value, special.value
    if isinstance(a, Phrase) and isinstance(b, Phrase):
        pairs = zip(a.terms, b.terms, strict=False)
        return a.template == b.template and all(same_term(s, t, values) for s, t in pairs)
    return type(a) is type(b) and a == b


def _reason(cells: list[tuple[Region, Finding]], given: list[Region]) -> str:
    """One reason if it holds throughout, and otherwise each with its condition."""
    regions: dict[str, list[Region]] = {}
    for region, finding in sorted(cells, key=lambda cell: len(cell[0].fixed)):
        general = (reason for reason in regions if _covers(reason, finding.reason, region))
        regions.setdefault(next(general, finding.reason), []).append(region)
    if len(regions) == 1:
        return next(iter(regions))
    parts = [
        f"for {to_text(describe(where, given), caret=True).replace('==', '=')}, {reason}"
        for reason, where in list(regions.items())[:_MOST_REASONS]
    ]
    rest = ["the other cases are proved one by one"] * (len(regions) > _MOST_REASONS)
    return "; ".join(parts + rest)


def _covers(general: str, special: str, region: Region) -> bool:
    """Whether two reasons are one sentence, with a parameter's name and with its value."""
    names = {p.name for p in (*region.fixed, *region.bounds)}
    one, other = (re.findall(r"\b[A-Za-z]\w*\b(?!\()|[<>]=?", text) for text in (general, special))
    divides = any(f"/{p.name}" in general for p, value in region.fixed.items() if value is ZERO)
    mentions_fixed = any(p.name in one for p in region.fixed) and not divides
    return mentions_fixed and [w for w in one if w not in names] == [
        w for w in other if w not in names
    ]
