"""Losses evaluated by SymPy and NumPy alone, and random ones, to hold constructions against."""

import numpy as np
import sympy
from hypothesis import strategies as st

import symloss
from symloss.formula.symbolic import to_sympy


def with_values(loss):
    """At its defaults. A parameter that has none is 3/2."""
    loss = loss.at_defaults()
    return symloss.loss(loss, **dict.fromkeys(loss.free_parameters, "3/2"))


def evaluator(loss):
    x = sympy.Symbol(loss.variable.name, real=True)
    function = sympy.lambdify(x, with_values(loss).expression, ["scipy", "numpy"])

    def evaluate(points):
        with np.errstate(all="ignore"):
            return function(points) + np.zeros_like(points)

    return evaluate


def inner_points(loss, reach, count):
    domain, values = loss.variable.domain, with_values(loss).values
    lo, hi = (float(to_sympy(end.substitute(values))) for end in (domain.lower, domain.upper))
    return np.linspace(max(lo, -reach), min(hi, reach), count)[1:-1]


@st.composite
def piecewise_quadratics(draw):
    """Parabolas that meet anyhow. The outer ones open upwards."""
    small = st.integers(-2, 2)
    joints = sorted(draw(st.sets(small, min_size=1, max_size=3)))
    bends = [1, *(draw(small) for _ in joints[1:]), 2]
    *inner, last = (f"{a}*r^2 + {draw(small)}*r + {draw(small)}" for a in bends)
    return "".join(f"{f} if r < {at} else " for f, at in zip(inner, joints, strict=True)) + last
