"""The sine, the cosine, the tangent and their inverses."""

from fractions import Fraction
from functools import partial

from flint import arb_series

from symloss.functions.definition import (
    EVEN,
    ODD,
    REALS,
    Asymptotic,
    Function,
    Monotone,
    define,
)
from symloss.terms import HALF, ONE, OO, PI, ZERO, Term, as_exponent

_JUST_OVER_ONE = ONE + ONE / 2**20  # Bounds are open, and 1 itself is reached.

# sin(pi*turn), for the turns in [0, 1/2] where it is a simple surd.
_SINES = {
    Fraction(0): ZERO,
    Fraction(1, 6): ONE / 2,
    Fraction(1, 4): (ONE / 2) ** HALF,
    Fraction(1, 3): (3 * ONE / 4) ** HALF,
    Fraction(1, 2): ONE,
}
_ARCSINES = {sine: PI * turn for turn, sine in _SINES.items()}
_ARCCOSINES = {
    side * sine: PI * (HALF - side * turn) for turn, sine in _SINES.items() for side in (1, -1)
}
_ARCTANGENTS = {
    sine / _SINES[HALF - turn]: PI * turn for turn, sine in _SINES.items() if turn < HALF
}


def _reduced(angle: Term, is_cosine: bool) -> Term | None:
    """A sine or cosine less whole quarter turns, or of an angle that gives it a closed form."""
    turn = next((as_exponent(c) for m, c in angle.terms if m == PI.powers), 0)
    rest = angle - PI * turn
    if quarters := (2 * turn) // 1:
        if is_cosine:
            quarters += 1
        reduced = (cos if quarters % 2 else sin)(rest + PI * (turn % HALF))
        return reduced if quarters % 4 < 2 else -reduced
    if rest is ZERO:
        return _SINES.get(HALF - turn if is_cosine else Fraction(turn))
    if angle.atom and angle.atom.head == "asin":
        u = angle.atom.arg
        return (1 - u**2) ** HALF if is_cosine else u
    if angle.atom and angle.atom.head == "atan":
        u = angle.atom.arg
        return (ONE if is_cosine else u) * (1 + u**2) ** -HALF
    return None


sin: Function = define(
    Function(
        name="sin",
        latex=r"\sin",
        domain=REALS,
        derivative=lambda u: cos(u),
        enclosure=arb_series.sin,
        known_point=(ZERO, ZERO),
        closed_form=partial(_reduced, is_cosine=False),
        bounds=(-_JUST_OVER_ONE, _JUST_OVER_ONE),
        reflection=ODD,
    )
)

cos: Function = define(
    Function(
        name="cos",
        family="sin",
        latex=r"\cos",
        domain=REALS,
        derivative=lambda u: -sin(u),
        enclosure=arb_series.cos,
        known_point=(ZERO, ONE),
        closed_form=partial(_reduced, is_cosine=True),
        bounds=(-_JUST_OVER_ONE, _JUST_OVER_ONE),
        reflection=EVEN,
    )
)

tan = define(
    Function(name="tan", family="sin", latex=r"\tan", domain=REALS, quotient=("sin", "cos"))
)

atan: Function = define(
    Function(
        name="atan",
        aliases=("arctan",),
        latex=r"\arctan",
        domain=REALS,
        derivative=lambda u: 1 / (1 + u**2),
        enclosure=arb_series.atan,
        known_point=(ZERO, ZERO),
        closed_form=_ARCTANGENTS.get,
        monotone=Monotone(1, -PI / 2, PI / 2),
        inverse=tan,
        reflection=ODD,
        asymptotics={OO: lambda u, _: Asymptotic(PI / 2 - atan(1 / u))},
    )
)

asin = define(
    Function(
        name="asin",
        family="atan",
        aliases=("arcsin",),
        latex=r"\arcsin",
        domain=(-ONE, ONE),
        includes_ends=True,
        derivative=lambda u: (1 - u**2) ** -HALF,
        definition=lambda u: 2 * atan(u / (1 + (1 - u**2) ** HALF)),
        known_point=(ZERO, ZERO),
        closed_form=_ARCSINES.get,
        monotone=Monotone(1, -PI / 2, PI / 2),
        inverse=sin,
        reflection=ODD,
    )
)

acos = define(
    Function(
        name="acos",
        family="atan",
        aliases=("arccos",),
        latex=r"\arccos",
        domain=(-ONE, ONE),
        includes_ends=True,
        derivative=lambda u: -((1 - u**2) ** -HALF),
        definition=lambda u: PI / 2 - asin(u),
        is_kernel=False,
        closed_form=_ARCCOSINES.get,
    )
)
