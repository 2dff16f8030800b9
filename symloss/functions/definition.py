"""What can be said of a function of one real argument. A fact that is left out is unknown."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from flint import arb, arb_series

from symloss.terms import (
    MINUS_OO,
    ONE,
    OO,
    POSITIVE_HEADS,
    ZERO,
    Atom,
    Term,
    distribute,
)
from symloss.terms.budget import Singular, Undecided, remembered

Rule = Callable[[Term], Term]

REALS = (MINUS_OO, OO)
POSITIVES = (ZERO, OO)


class Reflection(NamedTuple):
    """f(-u) = offset + factor*f(u)."""

    offset: int
    factor: int

    def apply(self, value: Term) -> Term:
        return self.offset + self.factor * value


EVEN, ODD = Reflection(0, 1), Reflection(0, -1)


class Monotone(NamedTuple):
    """A function that strictly rises (1) or falls (-1), and its limits at its domain's ends."""

    direction: int
    lower_limit: Term
    upper_limit: Term


class Asymptotic(NamedTuple):
    """|f(u) - approximation| <= |remainder|. With no remainder it is an identity."""

    approximation: Term
    remainder: Term = ZERO


class Scaled(NamedTuple):
    """f(u) over exp(exponent(u)), which varies slowly, so that wide balls enclose it tightly."""

    exponent: Rule
    enclosure: Callable[[arb_series], arb_series]


def _no_derivative(_: Term) -> Term:
    raise Undecided("a derivative of too high an order is needed")


@dataclass(frozen=True, kw_only=True)
class Function:
    name: str  # The operation in a tree, and the head of an atom.

    # How it is written.
    aliases: tuple[str, ...] = ()  # Its other bare names in a formula.
    library_names: tuple[str, ...] = ()  # Such as "scipy.special.gammaln".
    sympy: str | None = None  # SymPy's name, if it is another.
    order: int | None = None  # If set, SymPy's function takes this first, as besseli(0, u) does.
    has_own_name: bool = True  # If not, a formula gives it by SymPy's name and its order.
    latex: str | None = None  # What stands before the bracket, if not \operatorname{name}.

    # Where it is, and what it is. It needs an `enclosure`, a `definition` or a `quotient`.
    domain: tuple[Term, Term]  # The open interval where it is real and analytic.
    includes_ends: bool = False  # It is continuous up to the finite ends, with a `closed_form`.
    derivative: Rule = _no_derivative
    enclosure: Callable[[arb_series], arb_series] | None = None  # NaN outside the domain.
    scaled: Scaled | None = None  # If it grows or decays exponentially as u rises.
    definition: Rule | None = None  # The same function, in other ones.
    is_kernel: bool = True  # If not, the prover sees only the definition.
    quotient: tuple[str | None, str] | None = None  # It is only a name for this quotient.
    exponential_of: str | None = None  # It is only a name for exp of this function.

    # Its values.
    known_point: tuple[Term, Term] | None = None  # A point of its graph.
    closed_form: Callable[[Term], Term | None] | None = None  # A simpler term, at some arguments.
    bounds: tuple[Term, Term] = REALS  # An open interval that holds all its values.
    monotone: Monotone | None = None
    inverse: Rule | None = None

    # Its identities.
    family: str | None = None  # The function that stands for it and its relatives, if another.
    reflection: Reflection | None = None
    increment: Rule | None = None  # f(u + 1) - f(u), throughout a domain that runs to infinity.

    # For an end of the domain, an expansion in u with at least so many terms. One for oo must hold
    # for all u > 0, one for -oo for all u < 0, and one for a finite end throughout the domain.
    asymptotics: Mapping[Term, Callable[[Term, int], Asymptotic]] = field(default_factory=dict)

    def __call__(self, argument: Term) -> Term:
        return call(self.name, argument)

    @property
    def parity(self) -> int:
        """1 if it is even, -1 if it is odd, and otherwise 0."""
        return self.reflection.factor if self.reflection and not self.reflection.offset else 0

    def clearance(self, argument: Term) -> Term:
        """A term that is positive where the argument is in the domain, and zero at its ends."""
        lower, upper = self.domain
        above = ONE if lower.is_infinite else argument - lower
        return above if upper.is_infinite else distribute(above, upper - argument)


FUNCTIONS: dict[str, Function] = {}


def define(function: Function) -> Function:
    FUNCTIONS[function.name] = function
    least = function.bounds[0].rational
    if least is not None and least >= 0:
        POSITIVE_HEADS.add(function.name)
    return function


@remembered
def call(name: str, argument: Term) -> Term:
    """The function of a term, in closed form if it has one, and with any symmetry applied.

    Raises Singular at a number that is plainly outside the domain.
    """
    function = FUNCTIONS[name]
    if function.quotient:
        numerator, denominator = function.quotient
        return (call(numerator, argument) if numerator else ONE) / call(denominator, argument)
    if function.exponential_of:
        return call("exp", call(function.exponential_of, argument))
    if function.known_point and argument is function.known_point[0]:
        return function.known_point[1]
    if function.parity and argument.leading_sign < 0:
        return function.parity * call(name, -argument)
    if function.closed_form and (value := function.closed_form(argument)):
        return value
    if argument.rational is not None:
        clearance = function.clearance(argument).rational
        if clearance is not None and clearance <= 0:
            raise Singular
    return Atom(name, argument).term


def offset_reflection(atom: Atom) -> Reflection | None:
    """A reflection such as erfc(-u) = 2 - erfc(u). `call` leaves it, as it would lengthen terms."""
    function = FUNCTIONS.get(atom.head)
    return function.reflection if function and not function.parity else None


def indexed(name: str) -> dict[int, Function]:
    """By order, the functions that SymPy writes as name(order, u)."""
    return {f.order: f for f in FUNCTIONS.values() if f.sympy == name and f.order is not None}


def in_libraries(name: str, modules: str) -> tuple[str, ...]:
    """The name in each of some modules, which are separated by spaces."""
    return tuple(f"{module}.{name}" for module in modules.split())


def between_ends(coefficients: Callable[[arb], list[arb]], ball: arb) -> list[arb]:
    """Enclose monotone functions by their values at a ball's ends, where Arb would overestimate."""
    if ball.rel_accuracy_bits() > 30:
        return coefficients(ball)
    ends = zip(coefficients(ball.lower()), coefficients(ball.upper()), strict=True)
    return [a.union(b) for a, b in ends]


def whole_bits(ball: arb) -> int:
    """The bits before the binary point, which is what a cancellation of its size loses."""
    return int(abs(ball).upper().floor().unique_fmpz() or 0).bit_length()


def composed(coefficients: Iterable[arb], argument: arb_series) -> arb_series:
    """f(argument), from the Taylor coefficients of f about the argument's constant term."""
    step = arb_series([0, *argument.coeffs()[1:]], prec=argument.prec)
    result = arb_series([], prec=argument.prec)
    for coefficient in reversed(list(coefficients)):
        result = result * step + coefficient
    return arb_series(result.coeffs(), prec=argument.prec)
