"""The facts of each mathematical function, in one table."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

from symloss.algebra.budget import remembered
from symloss.algebra.terms import (
    HALF,
    MINUS_OO,
    ONE,
    OO,
    PI,
    ZERO,
    Atom,
    Term,
    as_exponent,
    exp,
    log,
)

Rule = Callable[[Term], Term]


@dataclass(frozen=True)
class Function:
    """FLINT encloses a function by the method of the same name, or else by its `definition`."""

    derivative: Rule
    landmark: tuple[Term, Term] = (ZERO, ZERO)  # A point of its graph.
    parity: int = 0  # 1 if even, -1 if odd.
    domain: tuple[Term, Term] = (MINUS_OO, OO)  # Where it is analytic.
    ends: tuple[Term, Term] | None = None  # Its limits there, if it is monotone.
    inverse: Rule | None = None
    definition: Rule | None = None
    is_kernel: bool = True  # If not, the prover sees only the definition.


@remembered
def call(name: str, argument: Term) -> Term:
    """A function of the table, with exact values and symmetries applied."""
    if name in ("exp", "log"):
        return exp(argument) if name == "exp" else log(argument)
    function = FUNCTIONS[name]
    if argument is function.landmark[0]:
        return function.landmark[1]
    if function.parity and argument.terms[-1][1] < 0:
        return function.parity * call(name, -argument)
    exact = _wave(name, argument) if name in ("sin", "cos") else _ANGLES.get((name, argument))
    return exact or Atom(name, argument).term


def tan(argument: Term) -> Term:
    return call("sin", argument) / call("cos", argument)


FUNCTIONS: dict[str, Function] = {
    "exp": Function(exp, (ZERO, ONE), ends=(ZERO, OO), inverse=log),
    "log": Function(
        lambda u: 1 / u, (ONE, ZERO), domain=(ZERO, OO), ends=(MINUS_OO, OO), inverse=exp
    ),
    "sin": Function(lambda u: call("cos", u), parity=-1),
    "cos": Function(lambda u: -call("sin", u), (ZERO, ONE), parity=1),
    "atan": Function(lambda u: 1 / (1 + u**2), parity=-1, ends=(-PI / 2, PI / 2), inverse=tan),
    "asin": Function(
        lambda u: (1 - u**2) ** -HALF,
        parity=-1,
        domain=(-ONE, ONE),
        ends=(-PI / 2, PI / 2),
        inverse=lambda v: call("sin", v),
        definition=lambda u: 2 * call("atan", u / (1 + (1 - u**2) ** HALF)),
    ),
    "asinh": Function(
        lambda u: (1 + u**2) ** -HALF,
        parity=-1,
        ends=(MINUS_OO, OO),
        inverse=lambda v: (exp(v) - exp(-v)) / 2,
        definition=lambda u: log(u + (1 + u**2) ** HALF),
    ),
    "erfc": Function(lambda u: -2 * exp(-(u**2)) / PI**HALF, (ZERO, ONE), ends=(2 * ONE, ZERO)),
    "erf": Function(
        lambda u: 2 * exp(-(u**2)) / PI**HALF,
        parity=-1,
        definition=lambda u: 1 - call("erfc", u),
        is_kernel=False,
    ),
    "acos": Function(
        lambda u: -((1 - u**2) ** -HALF),
        (ONE, ZERO),
        domain=(-ONE, ONE),
        definition=lambda u: PI / 2 - call("asin", u),
        is_kernel=False,
    ),
    "sinh": Function(
        lambda u: call("cosh", u),
        parity=-1,
        definition=lambda u: (exp(u) - exp(-u)) / 2,
        is_kernel=False,
    ),
    "cosh": Function(
        lambda u: call("sinh", u),
        (ZERO, ONE),
        parity=1,
        definition=lambda u: (exp(u) + exp(-u)) / 2,
        is_kernel=False,
    ),
}

# Each is numerator/denominator, and is shown under its own name.
QUOTIENTS = {"tan": ("sin", "cos"), "tanh": ("sinh", "cosh"), "sech": (None, "cosh")}

# sin(pi*angle), for the angles in [0, 1/2] where it is a simple surd.
_SINES = {
    Fraction(0): ZERO,
    Fraction(1, 6): ONE / 2,
    Fraction(1, 4): (ONE / 2) ** HALF,
    Fraction(1, 3): (3 * ONE / 4) ** HALF,
    Fraction(1, 2): ONE,
}


def _wave(name: str, argument: Term) -> Term | None:
    """A sine or cosine, less whole quarter turns, or of an angle that has a closed form."""
    turn = next((as_exponent(c) for m, c in argument.terms if m == PI.terms[0][0]), 0)
    rest = argument - PI * turn
    if quarters := (2 * turn) // 1:
        quarters += name == "cos"
        reduced = call("cos" if quarters % 2 else "sin", rest + PI * (turn % HALF))
        return reduced if quarters % 4 < 2 else -reduced
    if rest is ZERO:
        return _SINES.get(Fraction(turn) if name == "sin" else HALF - turn)
    if argument.atom and argument.atom.head in ("asin", "atan"):
        u = argument.atom.arg
        if argument.atom.head == "asin":
            return u if name == "sin" else (1 - u**2) ** HALF
        return (u if name == "sin" else ONE) * (1 + u**2) ** -HALF
    return None


_ANGLES = {("asin", sine): PI * angle for angle, sine in _SINES.items()}
_ANGLES |= {
    ("acos", s * sine): PI * (HALF - s * angle) for angle, sine in _SINES.items() for s in (1, -1)
}
_ANGLES |= {
    ("atan", sine / _SINES[HALF - angle]): PI * angle
    for angle, sine in _SINES.items()
    if angle < HALF
}
