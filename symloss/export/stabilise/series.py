"""A function near 0 as the first terms of its Taylor series and an exact remainder."""

from functools import cache
from math import factorial

from flint import arb

from symloss.algebra.terms import ZERO, Term, symbol, total
from symloss.export.expr import Expr
from symloss.export.functions import PRIMITIVES
from symloss.export.functions.fitting import approximation
from symloss.export.functions.primitive import Primitive, define
from symloss.export.stabilise.atoms import derivative, replaced
from symloss.export.stabilise.balls import Balls

_X = symbol("_x")


@cache
def _derivative(name: str, order: int) -> Term:
    return derivative(_derivative(name, order - 1), _X) if order else PRIMITIVES[name](_X.term)


@cache
def _coefficient(name: str, order: int) -> Term:
    if PRIMITIVES[name].parity == (-1) ** (order + 1):
        return ZERO
    return replaced(_derivative(name, order), {_X: ZERO}) / factorial(order)


@cache
def _remainder(name: str, order: int, radius: float) -> Primitive:
    """What the series leaves from one order on, divided by that power."""
    function = PRIMITIVES[name]

    def enclosure(x: arb) -> arb:
        assert function.enclosure is not None
        rest = function.enclosure(x)
        for k in range(order):
            rest -= Balls({}).value(_coefficient(name, k)) * x**k
        return rest / x**order

    in_square = approximation(lambda square: enclosure(square.sqrt()), 0, radius**2)

    def even(x: Expr) -> Expr:
        return in_square(x * x)

    plain = approximation(enclosure, -radius, radius)
    return define(
        Primitive(
            name=f"{name}_from{order}",
            definition=even if function.parity else plain,
            parity=abs(function.parity),
        )
    )


def radius(name: str, order: int) -> float:
    """The less that is to cancel, the nearer to 0 a series is needed, and the shorter it is."""
    return PRIMITIVES[name].radius / (2 if order <= 2 else 1)


def expanded(name: str, u: Term, order: int) -> Term:
    """A primitive at u, within the radius, with the powers below an order written out."""
    reach = radius(name, order)
    if PRIMITIVES[name].parity == (-1) ** (order + 1):
        order += 1
    head = total(_coefficient(name, k) * u**k for k in range(order))
    return head + u**order * _remainder(name, order, reach)(u)
