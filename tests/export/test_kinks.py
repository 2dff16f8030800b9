"""Gradients of losses of several inputs, at kinks and at jumps."""

import numpy as np
import pytest

import symloss


@pytest.mark.parametrize(
    ("formula", "point", "gradient"),
    [
        # At a jump, the slope of the branch that gives the value.
        ("(a - y)^2 + b if y > 0 else 3*a^2 + 5*b", (1, 1, 0), (6, 5)),
        ("(a - y)^2 + b if y >= 1 else 3*a^2 + 5*b", (2, 1, 1), (2, 1)),
        ("a + y if a > b else 3*a", (1, 1, 1), (3, 0)),
        # Ties of several switches at once.
        ("max(a, b, y)", (1, 1, 1), (0.5, 0)),
        ("max(abs(a), abs(b)) + y", (0, 0, 0), (0, 0)),
        ("max(a, y, 2*a - y) + b", (1, 1, 1), (0, 1)),
        ("max(min(y*a, 2*b - a), b) - (2*b - a)", (0, 0, 1), (1, -1)),
        # The tip of a norm.
        ("sqrt((a - y)^2 + b^2) + a", (1, 0, 1), (1, 0)),
        ("(abs(a)^3 + abs(b)^3)^(1/3) + y", (0, 0, 1), (0, 0)),
    ],
)
def test_the_gradient_where_it_is_not_continuous(formula, point, gradient):
    f = symloss.lambdify(symloss.loss(formula, var="a, b; y"))
    np.testing.assert_array_equal(f.gradient(*point), gradient)
