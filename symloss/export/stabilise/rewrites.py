"""The exact rewrites that the search chooses from. Each sets apart something that may cancel."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import combinations
from typing import NamedTuple

from symloss.export.functions import PRIMITIVES
from symloss.export.functions.primitive import Identity, Region, positive, small
from symloss.export.stabilise import normal_forms as forms
from symloss.export.stabilise import series
from symloss.export.stabilise.atoms import (
    applied,
    exp,
    functions_in,
    log,
    log1p,
    mapped,
    replaced,
    without,
)
from symloss.export.stabilise.exponentials import as_product, factored_in_decays, has_exponentials
from symloss.export.stabilise.inputs import Inputs
from symloss.export.stabilise.logarithms import with_logarithms_combined
from symloss.export.stabilise.signs import Signs
from symloss.terms import ONE, Atom, Term, as_term, distribute, total

Moves = dict[Atom, tuple[Term, Term]]  # An argument near to the atom's own, and its own.
Test = Callable[[Region], bool]

_MAX_SUMMANDS = 3  # Of a sum that is divided through by each of them.
_MAX_FACTORED = 400  # The size of a term that is put over one denominator.
_HUGE = 1e12  # A few powers of it leave float32.
_SWITCHES = ("choice", "abs", "side", "sign")
_SERIES_ORDERS = (2, 4)


class Rewrite(NamedTuple):
    result: Callable[[], Term]
    needs: tuple[Region, ...] = ()  # It can be computed only in all of these.
    helps: tuple[Region, ...] = ()  # It is meant for the inputs in all of these.
    is_final: bool = False  # It leaves functions that have no rewrites of their own.


def unchanged(term: Term) -> Rewrite:
    return Rewrite(lambda: term)


def complements(term: Term) -> Iterator[Term]:
    """The term with one function as its complement, such as exp(u) as 1 + expm1(u)."""
    for atom in functions_in(term):
        for image in PRIMITIVES[atom.head].complements(atom.arg):
            yield replaced(term, {atom: image})


def _substituted(term: Term, images: dict[Atom, Term]) -> Term:
    """Atoms are replaced within the images too, where they came from the arguments."""

    def rule(atom: Atom) -> Term | None:
        if atom not in images:
            return None
        inner = {a: images[a] for arg in atom.args for a in arg.all_atoms() if a in images}
        return _substituted(images[atom], inner) if inner else images[atom]

    return mapped(term, rule)


def arrangements(term: Term, signs: Signs) -> Iterator[Callable[[], Term | None]]:
    """The term itself and its normal forms, each computed only when it is called."""
    atoms = term.all_atoms()
    yield lambda: term
    if len(term.terms) < 2 and all(atom.head not in ("group", "log") for atom in term.atoms()):
        return
    yield partial(forms.collected, term, signs)
    if any(atom.head in ("log", "log1p") for atom in atoms):
        yield partial(with_logarithms_combined, term, signs)
    if term.size > _MAX_FACTORED:
        return
    yield partial(factored_in_decays, term, signs)
    if any(a.head == "log" and len(a.arg.terms) > 1 and functions_in(a.arg) for a in atoms):
        yield partial(forms.in_arguments, term, partial(factored_in_decays, signs=signs))
    if any(atom.head == "abs" for atom in atoms):
        yield partial(forms.in_sides, term, signs)
    if has_exponentials(term):
        yield partial(as_product, term, signs, True)
        yield partial(forms.in_both_sigmoids, term)
    if forms.roots_in(term):
        yield partial(forms.rationalised, term)


def all_of(term: Term, inputs: Inputs, at_probe: Test) -> Iterator[Rewrite]:
    """`at_probe` tells whether a region holds one of the points where the term loses digits."""
    atoms = functions_in(term)
    yield unchanged(term)
    yield from _inner_arrangements(term, inputs.signs)
    yield from _identities(term, atoms, inputs.signs, at_probe)
    for order in _SERIES_ORDERS:
        yield from series_of(term, atoms, at_probe, order)
    yield from differences(term, atoms, at_probe)
    yield from _leading_summands(term, inputs.signs, at_probe)
    yield from _close_variables(term, inputs.signs, at_probe)
    yield from special_cases(term, inputs, at_probe)


def _inner_arrangements(term: Term, signs: Signs) -> Iterator[Rewrite]:
    opened = without("held", term)
    for each in dict.fromkeys([term, opened]):
        if any(len(atom.arg.terms) > 1 or atom.arg.size > 8 for atom in functions_in(each)):
            combined = partial(with_logarithms_combined, signs=signs)
            for arrange in (forms.factored, combined, forms.rationalised):
                yield Rewrite(partial(forms.in_arguments, each, arrange))
    if opened is not term:
        yield unchanged(opened)


def _together(term: Term, chosen: dict[Atom, Identity]) -> Rewrite:
    regions = [(i.region, i.holds_everywhere) for i in chosen.values() if i.region]
    return Rewrite(
        partial(_substituted, term, {atom: identity.term for atom, identity in chosen.items()}),
        tuple(dict.fromkeys(region for region, everywhere in regions if not everywhere)),
        tuple(dict.fromkeys(region for region, everywhere in regions if everywhere)),
    )


def _identities(
    term: Term, atoms: Sequence[Atom], signs: Signs, at_probe: Test
) -> Iterator[Rewrite]:
    """Those of one kind, for one region, for the probe, and for all inputs."""
    groups: dict[object, dict[Atom, Identity]] = {}
    for atom in atoms:
        for k, identity in enumerate(PRIMITIVES[atom.head].identities(atom.arg)):
            kind, _, region, _ = identity
            groups.setdefault((kind, region or (atom, k)), {}).setdefault(atom, identity)
            if not region or at_probe(region):
                groups.setdefault((kind, "at the probe"), {}).setdefault(atom, identity)
            if not region or signs.holds(region):
                groups.setdefault((kind, "everywhere"), {}).setdefault(atom, identity)
    for chosen in {tuple(group.items()): group for group in groups.values()}.values():
        yield _together(term, chosen)


def series_of(term: Term, atoms: Sequence[Atom], at_probe: Test, order: int) -> Iterator[Rewrite]:
    """Taylor series, for multiples of one argument and for all that are small at the probe."""

    def result(chosen: dict[Atom, Region]) -> Term:
        closed = {atom: applied("held", atom.term) for atom in chosen}
        images = {a: series.expanded(a.head, a.arg, order, replaced(a.arg, closed)) for a in chosen}
        # Arguments are left as they are, unless all the functions are inside arguments.
        found = term if images.keys() & forms.outer_atoms(term) else replaced(term, images)
        while images.keys() & forms.outer_atoms(found):
            found = mapped(found, lambda a: None if a.head == "group" else images.get(a, a.term))
        return found

    groups: dict[Term | None, dict[Atom, Region]] = {}
    for atom in atoms:
        if radius := series.radius(atom.head, order):
            *_, last = atom.arg.summands()
            region = small(atom.arg / last.coefficient, radius / abs(float(last.coefficient)))
            groups.setdefault(region.key, {})[atom] = region
            if at_probe(region):
                groups.setdefault(None, {})[atom] = region
    for chosen in {tuple(group): group for group in groups.values()}.values():
        widest_first = sorted(chosen.values(), key=lambda region: region.lowest)
        needs = tuple({region.key: region for region in widest_first}.values())
        yield Rewrite(partial(result, chosen), needs, is_final=True)


def differences(term: Term, atoms: Sequence[Atom], at_probe: Test) -> Iterator[Rewrite]:
    """Where a function has two arguments that are close, one value as the other plus a step."""
    pairs: dict[tuple[Term, Term], None] = {}
    for one, other in combinations(sorted(atoms, key=lambda atom: atom.key), 2):
        primitive = PRIMITIVES[one.head]
        if one.head == other.head and primitive.small_step and one.arg is not -other.arg:
            is_two_sided = primitive.domain[0] == -primitive.domain[1] and one.head != "exp"
            for side in (1, -1) if is_two_sided else (1,):
                turn = other.arg.leading_sign
                pairs[turn * side * one.arg, turn * other.arg] = None

    def result(moves: Moves) -> Term:
        images = {}
        for atom, (start, end) in moves.items():
            step = forms.factored(without("held", end - start) if start.size < 12 else end - start)
            images[atom] = _stepped(atom.head, start, step, atoms)
        return replaced(term, images)

    def needs(moves: Moves) -> tuple[Region, ...]:
        steps = ((PRIMITIVES[atom.head].small_step, *move) for atom, move in moves.items())
        return tuple({small((end - u) / most(u)): None for most, u, end in steps if most})

    def rewrite(moves: Moves) -> Rewrite:
        is_integrated = not all(PRIMITIVES[atom.head].difference for atom in moves)
        return Rewrite(partial(result, moves), needs(moves), is_final=is_integrated)

    together: Moves = {}
    for start, end in pairs:
        moves = {
            atom: (start if atom.arg is end else -start, atom.arg)
            for atom in atoms
            if PRIMITIVES[atom.head].small_step and atom.arg in (end, -end)
        }
        yield rewrite(moves)
        is_chained = any(atom.arg in (start, -start) for atom in together)
        if not is_chained and all(map(at_probe, needs(moves))):
            together = moves | together
    if together:
        yield rewrite(together)


def _stepped(name: str, u: Term, step: Term, atoms: Sequence[Atom]) -> Term:
    primitive = PRIMITIVES[name]
    start = primitive(u)
    if start.atom not in atoms:  # Its mirror image is, and must be seen to cancel.
        mirror = primitive(-u).atom
        start = next((c for c in primitive.complements(u) if mirror in c.atoms()), start)
    if primitive.difference:
        return start + primitive.difference(u, step)
    return start + step * applied("mean_slope", u, step, name=name)


def _leading_summands(term: Term, signs: Signs, at_probe: Test) -> Iterator[Rewrite]:
    """A sum under a logarithm, a root or a line, divided through by its largest summand."""
    roots = forms.roots_in(term)
    for atom in term.all_atoms():
        if atom.head not in ("log", "log1p", "group") or not atom.symbols:
            continue
        whole = 1 + atom.arg if atom.head == "log1p" else atom.arg
        if not 1 < len(whole.terms) <= _MAX_SUMMANDS:
            continue
        for lead in whole.summands():
            rest = forms.normal(distribute(whole - lead, 1 / lead), signs)
            if atom.head != "group":
                images = [] if lead is ONE else [log(lead) + log1p(rest)]
            elif atom in roots:
                images = [lead * (1 + rest), lead * exp(log1p(rest))]
            elif has_exponentials(whole) or not at_probe(small(lead, _HUGE)):
                images = [lead * (1 + rest)]
            else:
                images = []
            needs = (positive(lead),) if atom.head != "group" or atom in roots else ()
            for image in images if not needs or signs.sign(lead) >= 0 else []:
                yield Rewrite(partial(replaced, term, {atom: image}), needs, (small(rest),))


def _close_variables(term: Term, signs: Signs, at_probe: Test) -> Iterator[Rewrite]:
    """The coefficients in terms of the gap between two variables, or between one and 1."""

    def result(x: Atom, other: Term) -> Term:
        images = {x: other + applied("held", x.term - other)}
        images |= {a: a.term for a in term.all_atoms() if a.head == "held" and a is not x}

        def gapped(u: Term) -> Term:
            may_cancel = not signs.sign(u) and all(map(forms.is_algebraic, u.atoms()))
            return forms.factored(replaced(u, images)) if may_cancel else u

        parts = forms.by_functions(forms.in_arguments(term, gapped), signs).items()
        return total(functions * forms.factored(replaced(c, images)) for functions, c in parts)

    variables = [a for a in term.all_atoms() if a.head in ("symbol", "held")]
    for k, x in enumerate(variables):
        for other in (ONE, *(each.term for each in variables[:k])):
            close = small(x.term / other - 1, 0.5)
            if at_probe(small(close.key, 0.1)):
                yield Rewrite(partial(result, x, other), helps=(close,), is_final=True)


def special_cases(term: Term, inputs: Inputs, at_probe: Test) -> Iterator[Rewrite]:
    """The term at a closed end of a range, where a variable is 0, and on each side of a switch."""
    atoms = term.all_atoms()
    places = [(x.symbol, end) for x in inputs for end in {*x.closed_ends, 0} if x.symbol in atoms]
    at_ends: dict[Region, dict[Atom, Term]] = {}
    for atom, end in [*places, *((a, 0) for a in atoms if a.head == "held")]:
        value = as_term(Fraction(end))
        at_ends[Region(atom.term - value, 0, 0)] = {atom: value}
    switches = dict.fromkeys(a.arg for a in atoms if a.head in _SWITCHES)
    sides = {positive(side * u): (u, side) for u in switches for side in (1, -1)}

    def result(regions: Sequence[Region]) -> Term:
        found = term
        for region in reversed(regions):  # An outer switch may have an inner one in it.
            found = (
                on_side(found, *sides[region])
                if region in sides
                else replaced(found, at_ends[region])
            )
        return found

    for cases in (at_ends, sides):
        together = tuple(filter(at_probe, cases))
        for regions in dict.fromkeys([*((region,) for region in cases), together]):
            yield Rewrite(partial(result, regions), regions)


def on_side(term: Term, switch: Term, side: int) -> Term:
    """The term where a switch has one sign."""

    def rule(atom: Atom) -> Term | None:
        if atom.head not in _SWITCHES or atom.arg is not switch:
            return None
        if atom.head == "abs":
            return side * switch
        branches = (on_side(branch, switch, side) for branch in atom.args[1:])
        return applied(atom.head, as_term(side), *branches, name=atom.name)

    return mapped(term, rule)
