"""The sine and the cosine, and the inverse functions."""

from flint import arb

from symloss.export.expr import call
from symloss.export.functions.exponential import unit_step
from symloss.export.functions.primitive import (
    SYNONYMS,
    Identity,
    Primitive,
    Region,
    define,
    in_libraries,
)
from symloss.terms import HALF, ONE, PI, ZERO, Term


def _from_end(u: Term) -> Term:
    """arccos(abs(u)), which vanishes like a square root."""
    return arcsin((1 - u**2) ** HALF)


sin: Primitive = define(
    Primitive(
        name="sin",
        spellings=in_libraries("sin"),
        cost=20,
        enclosure=arb.sin,
        derivative=lambda u: cos(u),
        parity=-1,
        at_zero=ZERO,
        flips_at_pi=True,
        bounds=(-1, 1),
        radius=1,
        difference=lambda u, h: 2 * cos(u + h / 2) * sin(h / 2),
        small_step=unit_step,
    )
)
cos: Primitive = define(
    Primitive(
        name="cos",
        spellings=in_libraries("cos"),
        cost=20,
        enclosure=arb.cos,
        derivative=lambda u: -sin(u),
        parity=1,
        at_zero=ONE,
        flips_at_pi=True,
        bounds=(-1, 1),
        identities=lambda u: [
            Identity("complement", 1 - 2 * sin(u / 2) ** 2),
            Identity("complement", 2 * cos(u / 2) ** 2 - 1),
        ],
        radius=1,
        difference=lambda u, h: -2 * sin(u + h / 2) * sin(h / 2),
        small_step=unit_step,
    )
)
arctan: Primitive = define(
    Primitive(
        name="arctan",
        spellings=in_libraries("arctan", c="atan"),
        cost=24,
        enclosure=arb.atan,
        derivative=lambda u: 1 / (1 + u**2),
        parity=-1,
        at_zero=ZERO,
        bounds=(-1.58, 1.58),
        keeps_sign=True,
        identities=lambda u: [
            Identity("large", side * PI / 2 - arctan(1 / u), Region(side * u, 1), False)
            for side in (1, -1)
        ],
        radius=0.5,
        difference=lambda u, h: arctan(h / (1 + u * (u + h))),
        small_step=lambda u: (1 + u**2) ** HALF / 2,
    )
)
arcsin: Primitive = define(
    Primitive(
        name="arcsin",
        spellings=in_libraries("arcsin", c="asin", lacking="native"),
        definition=lambda x: call("arctan", x / call("sqrt", (1 - x) * (1 + x))),
        cost=30,
        enclosure=arb.asin,
        derivative=lambda u: (1 - u**2) ** -HALF,
        parity=-1,
        at_zero=ZERO,
        domain=(-1, 1),
        bounds=(-1.58, 1.58),
        keeps_sign=True,
        identities=lambda u: [
            Identity("end", side * (PI / 2 - _from_end(u)), Region(side * u, 0.7), False)
            for side in (1, -1)
        ],
        radius=0.5,
        small_step=lambda u: (1 - u**2) / 32,
    )
)
arccos: Primitive = define(
    Primitive(
        name="arccos",
        spellings=in_libraries("arccos", c="acos", lacking="native"),
        definition=lambda x: 2 * call("arctan", call("sqrt", (1 - x) / (1 + x))),
        cost=30,
        enclosure=arb.acos,
        derivative=lambda u: -((1 - u**2) ** -HALF),
        at_zero=PI / 2,
        domain=(-1, 1),
        bounds=(0, 3.15),
        identities=lambda u: [
            Identity("end", _from_end(u), Region(u, 0.7), holds_everywhere=False),
            Identity("end", PI - _from_end(u), Region(-u, 0.7), holds_everywhere=False),
        ],
        radius=0.5,
        small_step=arcsin.small_step,
    )
)
SYNONYMS.update(atan=arctan, asin=arcsin, acos=arccos)
