"""From findings on many regions to one verdict, with its cases in their simplest form."""

from collections.abc import Callable, Mapping

from symloss.algebra.display import has_closed_form, simplest, to_node
from symloss.formula.expression import Expression
from symloss.formula.tree import Node
from symloss.pieces import Curve, Family
from symloss.pieces.conditions import describe, merge, same_term
from symloss.properties.finding import Finding, Part, Template
from symloss.prove.region import Region
from symloss.terms import ZERO, Atom, Term, has_root
from symloss.terms.budget import Undecided
from symloss.verdict import Case, Reasons, Value, Verdict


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
        witness = tuple(
            w if isinstance(w, str) else Expression(to_node(w)) for w in finding.witness
        )
        return Verdict(_value(finding), _reason(found, given), witness=witness)
    groups: dict[Value, list[tuple[Region, Finding]]] = {}
    for box in merge(found, _agree):
        # A rounded threshold is worth stating as an edge of a range, but not as a case by itself.
        if obstacles and all(any(map(has_root, r.fixed.values())) for r in box.regions):
            continue
        groups.setdefault(_value(box.answer), []).extend(box.cells)
    cases = [
        Case(
            Expression(describe((region for region, _ in group), given)),
            value,
            _reason(group, given),
        )
        for value, group in sorted(groups.items(), key=lambda group: group[0] is not True)
    ]
    reason = obstacles[0] if obstacles else "it depends on the parameters"
    return Verdict(None, reason, tuple(cases), complete=not obstacles)


def writable(finding: Finding, region: Region) -> Finding:
    """The finding with each term in its simplest form. Raises Undecided if one has no form."""

    def simplified(part: Part) -> Part:
        if isinstance(part, Node):
            return part
        if isinstance(part, Template):
            outline = simplified(part.outline)
            assert not isinstance(outline, Template)
            return Template(outline, {name: simplified(p) for name, p in part.parts.items()})
        if not has_closed_form(part):
            raise Undecided("its value has no closed form in the parameters")
        is_zero = has_root(part) and region.order(part, ZERO) == 0
        term = ZERO if is_zero else simplest(part, region.sign)
        to_node(term)  # Raises Undecided now, if a decimal cannot be certified.
        return term

    value = finding.value
    return finding if isinstance(value, int | str) else finding._replace(value=simplified(value))


def to_tree(part: Part) -> Node:
    if isinstance(part, Template):
        parts = {name: to_tree(inner) for name, inner in part.parts.items()}
        return to_tree(part.outline).substitute(parts)
    return part if isinstance(part, Node) else to_node(part)


def _value(finding: Finding) -> Value:
    value = finding.value
    return value if isinstance(value, int | str) else Expression(to_tree(value))


def _agree(general: Finding, special: Finding, values: Mapping[Atom, Term]) -> bool:
    """Whether the general value, with these values of the parameters, is the special one."""

    def same(a: object, b: object) -> bool:
        if isinstance(a, Term) and isinstance(b, Term):
            return same_term(a, b, values)
        if isinstance(a, Template) and isinstance(b, Template):
            return (
                a.parts.keys() == b.parts.keys()
                and same(a.outline, b.outline)
                and all(same(part, b.parts[name]) for name, part in a.parts.items())
            )
        return type(a) is type(b) and a == b

    return same(general.value, special.value)


def _reason(cells: list[tuple[Region, Finding]], given: list[Region]) -> str:
    """One reason if it holds throughout, and otherwise each with its condition."""
    regions: dict[str, list[Region]] = {}
    for region, finding in sorted(cells, key=lambda cell: len(cell[0].fixed)):
        regions.setdefault(finding.reason, []).append(region)
    if len(regions) == 1:
        return next(iter(regions))
    return Reasons(tuple((describe(where, given), reason) for reason, where in regions.items()))
