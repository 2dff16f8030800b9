"""What export needs to know of a function of one real argument."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from symloss.export.functions.fitting import Approximation, Enclosure
from symloss.terms import ZERO, Atom, Term
from symloss.terms.budget import Undecided

Rule = Callable[[Term], Term]
Interval = tuple[float, float]

REALS, POSITIVES, NEGATIVES = (-math.inf, math.inf), (0.0, math.inf), (-math.inf, 0.0)


class Region(NamedTuple):
    """The inputs at which lowest < key < highest."""

    key: Term
    lowest: float = -math.inf
    highest: float = math.inf


def positive(u: Term) -> Region:
    return Region(u, lowest=0)


def small(u: Term, radius: float = 1) -> Region:
    return Region(-u if u.leading_sign < 0 else u, -radius, radius)


class Identity(NamedTuple):
    """Another way to write f(u), which sets apart what may cancel against the rest of a sum.

    Identities of one `kind` and region are applied together, to every function that has one.
    """

    kind: str
    term: Term
    region: Region | None = None  # Where it helps.
    holds_everywhere: bool = True  # If not, it can be computed only in its region.


def no_derivative(_: Term) -> Term:
    raise Undecided("a derivative of too high an order is needed")


@dataclass(frozen=True, kw_only=True)
class Primitive:
    """A function that generated code computes to nearly the last digit."""

    name: str  # The operation in an `Expr`, and the head of an atom.

    # How it is computed. A target without a spelling uses the definition.
    spellings: Mapping[str, str] = field(default_factory=dict)  # By target, with {0} for u.
    definition: Approximation | None = None
    cost: float = 0  # In additions. If it is left out, the definition is counted.

    # What it is.
    enclosure: Enclosure | None = None
    derivative: Rule = no_derivative
    parity: int = 0  # 1 if it is even, and -1 if it is odd.
    flips_at_pi: bool = False  # f(u + pi) = -f(u).
    at_zero: Term | None = None
    domain: Interval = REALS
    bounds: Interval = REALS
    keeps_sign: bool = False  # Its value has the sign of its argument.

    # How it is rewritten.
    identities: Callable[[Term], Iterable[Identity]] = lambda _: ()
    radius: float = 0  # How far from 0 it is replaced by its Taylor series and a remainder.
    at_one_plus: str | None = None  # The primitive that is f(1 + u), for u >= 0.
    # The logarithm of a sum in terms of this function, if the sum is of the kind that defines it.
    from_logarithm: Callable[[Term], Term | None] | None = None
    logarithm: Rule | None = None  # Its logarithm, if its values may leave the floats.
    in_exponentials: Rule | None = None  # The same function, if it is rational in exp(u).
    # f(u + h) - f(u) for a small h. Without it, the derivative is integrated over the step.
    difference: Callable[[Term, Term], Term] | None = None
    small_step: Rule | None = None  # How large an h is small, at u.

    def complements(self, argument: Term) -> list[Term]:
        """The function as a simple part plus another function, such as 1 - sigmoid(-u)."""
        return [each.term for each in self.identities(argument) if each.kind == "complement"]

    def __call__(self, argument: Term) -> Term:
        if argument is ZERO and self.at_zero is not None:
            return self.at_zero
        if self.parity and argument.leading_sign < 0:
            return self.parity * self(-argument)
        return Atom(self.name, argument).term


PRIMITIVES: dict[str, Primitive] = {}
# The functions of a formula that go by another name here, or are written in others.
SYNONYMS: dict[str, Rule] = {}


def define(primitive: Primitive) -> Primitive:
    PRIMITIVES[primitive.name] = primitive
    return primitive


def in_libraries(name: str, *, c: str | None = None, lacking: str = "") -> dict[str, str]:
    """The spellings of a function that every target has, apart from those that are named."""
    names = {"numpy": f"np.{name}", "native": name, "torch": f"torch.{name}", "jax": f"jnp.{name}"}
    names["c"] = c or name
    return {target: f"{name}({{0}})" for target, name in names.items() if target not in lacking}
