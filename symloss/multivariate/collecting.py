"""Adding up the weights of a part that a term holds more than once."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from symloss.multivariate.building import over
from symloss.multivariate.indexed import bound, free, leaves, split
from symloss.terms import ZERO, Atom, Term, total

_MOST_BRACKETS = 3  # In one summand, since each may double the work.


def collected(term: Term, is_weight: Callable[[Atom], bool]) -> Term:
    """With (1 - c)*(u + v) + c*u as u + (1 - c)*v."""

    def opened(part: Term) -> Iterator[Term]:
        powers = part.powers
        brackets = [atom for atom, e in powers if e == 1 and len(_summands(atom)) > 1]
        is_alone = sum(not is_weight(atom) for atom, _ in powers) == 1
        chosen = [atom for atom in brackets if is_alone or is_weight(atom)]
        if not chosen or len(brackets) > _MOST_BRACKETS:
            yield part
            return
        rest = split(part, lambda atom: atom is chosen[0])[0]
        for summand in _summands(chosen[0]):
            yield from (each for piece in (rest * summand).summands() for each in opened(piece))

    weights: dict[Term, list[Term]] = {}
    for part in (each for summand in term.summands() for each in opened(summand)):
        weight, rest = split(part, lambda atom: not is_weight(atom))
        weights.setdefault(rest, []).append(weight)
    return total(rest * total(parts) for rest, parts in weights.items())


def _summands(atom: Atom) -> list[Term]:
    """The parts that a bracket opens into. A sum opens into its constant and its varying part."""
    if atom.head == "sum":
        i, (mask, body) = bound(atom), atom.args[1:]
        same = total(part for part in body.summands() if i not in free(part))
        return [over("sum", i, mask, part) for part in (same, body - same) if part is not ZERO]
    return list(atom.arg.summands()) if atom.head == "group" else []


def gathered(term: Term) -> Term:
    """The shortest of some spellings, such as c*(a - d) for c*(a - b) + c*(b - d)."""
    brackets: dict[Term, list[Term]] = {}
    for part in term.summands():
        groups = [a for a, e in part.powers if a.head == "group" and e == 1]
        scale, factor = split(part, set(part.atoms()).difference(groups[-1:]).__contains__)
        brackets.setdefault(factor, []).append(scale)
    forms = [term, total(factor * total(parts) for factor, parts in brackets.items())]
    has_indices = any(arg.symbols for leaf in leaves(term) for arg in leaf.args[1:])
    if has_indices:  # Written-out terms are too long to open.
        forms.append(collected(term, lambda a: all(x.head == "symbol" for x in leaves(a.term))))
    return min(forms, key=lambda form: form.size)
