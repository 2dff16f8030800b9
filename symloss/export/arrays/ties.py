"""Derivatives at ties. Subgradients that are chosen apart need not add up where kinks cancel.

One step along a fixed direction leaves every tie at once, for a piece on which the loss is smooth.
The mean over that piece and the opposite one is right wherever the loss has the derivative.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cache, partial, reduce
from itertools import combinations

from symloss.algebra.calculus import rewrite
from symloss.multivariate.building import build, over, with_arguments
from symloss.multivariate.calculus import directional
from symloss.multivariate.indexed import (
    CONDITIONS,
    bound,
    compare,
    free,
    kernel_of,
    name_of,
    powers_in,
)
from symloss.multivariate.rules.steps import Moving, depends_on
from symloss.terms import ONE, ZERO, Atom, Exponent, Term, symbol, total

_CHOICES = {"abs": 1, "max": 1, "amax": 1, "min": -1, "amin": -1}


def without_false_kinks(term: Term) -> Term:
    """With u^2 for abs(u)^2, whose Hessian at 0 the chain rule would miss."""
    term = with_arguments(term, without_false_kinks)
    return rewrite(term, lambda a, e: a.arg**e if a.head == "abs" and e % 2 == 0 else None)


def from_both_sides(term: Term, directions: Mapping[str, str]) -> Term:
    """The same function. `directions` names the direction's array for each variable."""
    return total(_from_one_side(term, directions, way) / 2 for way in (1, -1))


def kinks_may_cancel(term: Term, moving: Moving, kinked_kernels: Collection[str]) -> bool:
    """Whether the gradient needs both sides. A tie that is shared evenly gives their mean."""
    kinks = dict.fromkeys(
        atom
        for atom, exponent in powers_in(term)
        if _is_kink(atom, exponent, moving)
        or (atom.head == "kernel" and kernel_of(atom)[0] in kinked_kernels)
    )

    def entries(kink: Atom) -> set[object]:
        found = (a for a in kink.term.all_atoms() if a.head in ("symbol", "entry"))
        return {
            (name_of(a), *(i.rational for i in a.args[1:]))
            for a in found
            if depends_on(a.term, moving)
        }

    def is_shared(kink: Atom) -> bool:
        is_pair = kink.head in ("max", "min") and [bool(a.symbols) for a in kink.args] == [
            True,
            True,
        ]
        is_innermost = kinks.keys().isdisjoint(kink.term.all_atoms()[:-1])
        return (is_pair or kink.head == "abs") and is_innermost

    def are_harmless(one: Atom, other: Atom) -> bool:
        is_one_choice = _is_operand(one, other) or _is_operand(other, one)
        return is_one_choice or (is_shared(one) and is_shared(other))

    return any(
        entries(a) == entries(b) and not are_harmless(a, b) for a, b in combinations(kinks, 2)
    )


def _is_operand(inner: Atom, outer: Atom) -> bool:
    """Whether they are one choice among more operands, as in max(0, 1 + max(f))."""
    if outer.head in ("abs", "kernel") or _CHOICES[outer.head] != _CHOICES.get(inner.head):
        return False
    return any(dict(arg.terms).get(((inner, 1),), 0) > 0 for arg in outer.args)


def _is_kink(atom: Atom, exponent: Exponent, moving: Moving) -> bool:
    """A power of abs is left as it is, for the sake of the norm that it may be in."""
    is_power = atom.head == "abs" and exponent != 1
    return atom.head in _CHOICES and depends_on(atom.term, moving) and not is_power


def _from_one_side(term: Term, directions: Mapping[str, str], way: int) -> Term:
    moving = frozenset(map(symbol, directions))

    def better(side: int, a: Term, b: Term) -> Term:
        """The greater, or with side -1 the less. NaN in either is passed on."""
        gains = build(">", side * way * directional(a - b, directions), ZERO)
        wins = build(">" if side > 0 else "<", a, b), build("==", a, b) * gains, build("!=", a, a)
        return build("piecewise", a, build("or", *(w for w in wins if w is not ZERO)), b)

    def best(atom: Atom, mask: Term, body: Term) -> Term:
        i, gain = bound(atom), _CHOICES[atom.head] * way * directional(body, directions)
        if i not in free(gain):
            return over(atom.head, i, mask, body)
        is_best = build("==", body, Atom(atom.head, i.term, mask, body).term)
        chosen = Atom("argmax", i.term, mask * is_best, gain).term
        return Atom("sum", i.term, ONE, compare("==", i.term, chosen) * body).term

    @cache
    def image(atom: Atom, exponent: Exponent) -> Term | None:
        if atom.head in ("symbol", "entry", "pow", *CONDITIONS) or not depends_on(
            atom.term, moving
        ):
            return None
        args = [rewrite(arg, image) for arg in atom.args]
        if not _is_kink(atom, exponent, moving):
            return build(atom.head, *args, name=atom.name) ** exponent
        if atom.head in ("amax", "amin"):
            return best(atom, *args[1:]) ** exponent
        if atom.head == "abs":
            args.append(-args[0])
        return reduce(partial(better, _CHOICES[atom.head]), args) ** exponent

    return rewrite(term, image)
