"""Seeded random losses: sums, products and compositions of the parts that losses are made of."""

import random

_NUMBERS = ["1", "2", "3", "1/2", "1/3", "3/2", "1/4", "5", "1/10", "5/2"]
_POWERS = ["1/2", "3/2", "2", "3", "4", "1/3", "5/2"]
# Each is defined for every real u. c stands for a positive number, and q for an exponent.
_SHAPES = [
    "({u})^2",
    "abs({u})",
    "abs({u})^({q})",
    "max(0, {c} - ({u}))",
    "max(0, {u})^2",
    "min({u}, {c})",
    "max(0, abs({u}) - {c})",
    "log(1 + ({u})^2)",
    "log(1 + exp(-({u})))",
    "log(1 + abs({u}))",
    "log(cosh({u}))",
    "sqrt({c} + ({u})^2)",
    "exp(-({u}))",
    "(1 - exp(-({u})^2))",
    "(exp({u}) - ({u}) - 1)",
    "({u})^2/({c} + ({u})^2)",
    "abs({u})/({c} + abs({u}))",
    "1/(1 + exp({u}))",
    "tanh({u})",
    "atan({u})",
    "({u})*atan({u})",
    "erf({u})",
    "asinh({u})",
    "(({u})^2/2 if abs({u}) <= {c} else {c}*abs({u}) - ({c})^2/2)",
    "({c}*({u}) if {u} > 0 else -({u}))",
    "(1 - (1 - ({u})^2)^3 if abs({u}) < 1 else 1)",
    "(1 - cos({u}) if abs({u}) < pi else 2)",
    "({c} if {u} < 0 else 0)",
    "lgamma({c} + abs({u}))",
    "lgamma({c} + ({u})^2)",
    "digamma({c} + exp({u}))",
    "trigamma({c} + abs({u}))",
    "log(i0({u}))",
    "i1({u})/i0({u})",
    "log(erfc({u}))",
]
_ARGUMENTS = ["r", "r", "r", "r", "-r", "{c}*r", "r - {c}", "{c}*r + {d}"]


def random_formulas(count, seed=0):
    """Formulas in r, each real and finite on the whole line."""
    generator = random.Random(seed)
    return [random_formula(generator) for _ in range(count)]


def random_formula(generator, numbers=_NUMBERS, powers=_POWERS):
    """One formula. Put names among the numbers or the powers to get free parameters."""

    def number():
        return generator.choice(numbers)

    def shape(u=None):
        u = u or generator.choice(_ARGUMENTS).format(c=number(), d=number())
        return generator.choice(_SHAPES).format(u=u, c=number(), q=generator.choice(powers))

    forms = [
        shape,
        lambda: f"{shape()} + {number()}*{shape()}",
        lambda: f"{shape()} + {number()}*{shape()}",
        lambda: f"{shape()} - {number()}*{shape()}",
        lambda: f"{shape()}*{shape()}",
        lambda: shape(shape()),
        lambda: shape(shape()),
        lambda: f"{shape(shape())} + {number()}*{shape()}",
        lambda: f"{generator.choice(['min', 'max'])}({shape()}, {shape()})",
    ]
    return generator.choice(forms)()
