"""An indexed term at one point, as a ball that is sure to hold its value."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce

from flint import arb

from symloss.algebra.balls import enclose
from symloss.formula.tree import RELATIONS
from symloss.multivariate.evaluation import applied, raised
from symloss.multivariate.indexed import (
    CONDITIONS,
    REDUCTIONS,
    bound,
    free,
    is_index,
    is_mask,
    length_of,
    name_of,
    size_of,
)
from symloss.terms import Atom, Term
from symloss.terms.budget import Undecided, spend

Place = tuple[str, tuple[int, ...]]  # An input's name, and subscripts.
Indices = Mapping[Atom, int]


class Reference:
    """It raises Undecided at a tie, where a derivative is a matter of convention."""

    def __init__(self, point: Mapping[Place, arb]) -> None:
        self._point = point
        self._known: dict[object, arb] = {}

    def term(self, term: Term, at: Indices) -> arb:
        if term.is_infinite:
            return term.leading_sign * arb.pos_inf()
        result = arb(0)
        for powers, coefficient in term.terms:
            if all(self._atom(atom, at) == 1 for atom, _ in powers if atom.head in CONDITIONS):
                summand = arb(coefficient)
                for atom, exponent in powers:
                    value = self._atom(atom, at)
                    summand *= value if exponent == 1 else raised(value, exponent)
                result += summand
        return result

    def _integer(self, term: Term, at: Indices) -> int:
        return round(float(self.term(term, at)))

    def _atom(self, atom: Atom, at: Indices) -> arb:
        key = atom, *(at[i] for i in free(atom.term))
        if key not in self._known:
            spend(10)
            self._known[key] = self._computed(atom, at)
        return self._known[key]

    def _computed(self, atom: Atom, at: Indices) -> arb:
        if not atom.symbols:
            return enclose(atom.term)
        if is_index(atom):
            return arb(at[atom])
        if atom.head in ("symbol", "entry"):
            return self._point[name_of(atom), tuple(self._integer(s, at) for s in atom.args[1:])]
        if atom.head in REDUCTIONS:
            return self._reduction(atom, at)
        if atom.head == "piecewise":
            return self.term(atom.args[0 if self.term(atom.args[1], at) == 1 else 2], at)
        u, *others = (self.term(arg, at) for arg in atom.args)
        if atom.head in ("exp", "shift"):  # Only exp may be given an infinity.
            return u.exp() if atom.head == "exp" else u + others[0]
        if atom.head in ("sign", "Heaviside"):
            return arb(_side(u) if atom.head == "sign" else max(_side(u), 0))
        if atom.head in RELATIONS:
            may_tie = is_mask(atom) or atom.head in ("==", "!=")
            side = 0 if may_tie and u == others[0] else _side(u - others[0])
            return arb(int(side in RELATIONS[atom.head]))
        return applied(atom.head, u, *others)

    def _reduction(self, atom: Atom, at: Indices) -> arb:
        i, mask, body = bound(atom), *atom.args[1:]
        places = ({**at, i: k} for k in range(self._integer(length_of(size_of(i)), at)))
        values = {p[i]: self.term(body, p) for p in places if self.term(mask, p) == 1}
        if atom.head == "sum":
            return sum(values.values(), arb(0))
        if atom.head == "logsumexp":
            return sum((value.exp() for value in values.values()), arb(0)).log()
        if not values:
            raise Undecided("no entry is left to choose from")
        if atom.head == "argmax":
            return arb(reduce(lambda j, k: j if _side(values[j] - values[k]) > 0 else k, values))
        return reduce(arb.max if atom.head == "amax" else arb.min, values.values())


def _side(value: arb) -> int:
    if not (value > 0 or value < 0):
        raise Undecided("the point is at a tie")
    return 1 if value > 0 else -1
