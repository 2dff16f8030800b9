"""Sums and multiples of losses."""

import pytest
from pytest import approx

from symloss import LossError, analyze, lambdify, loss


@pytest.mark.parametrize(
    ("make", "shown"),
    [
        (lambda: loss("square") + 0.5 * loss("absolute"), "L(r) = r^2 + 0.5*abs(r)"),
        (lambda: sum(loss("c*r^2", c=c) for c in (1, 2)), "L(r) = 1*r^2 + 2*r^2"),
        (lambda: loss("c*r^2") + loss("c*r", assume="c > 1"), "L(r) = c*r^2 + c*r, for c > 1"),
        (lambda: loss("square") * 2 + loss("exp(f) - y*f"), "L(f) = 2*(f - y)^2 + exp(f) - y*f"),
        (
            lambda: loss("x^2", domain="[0, 2]") + loss("x", domain="(1, oo)") + 1,
            "L(x) = x^2 + x + 1, for x in (1, 2]",
        ),
    ],
)
def test_a_combination_is_the_formula_that_one_would_write(make, shown):
    assert str(make()) == shown


def test_a_combination_is_analysed_and_exported():
    both = loss("huber", delta=1) + 2 * loss("quantile", gamma=0.75)
    assert analyze(both).convex.value is True
    assert lambdify(both)(3.0) == approx(2.5 + 2 * lambdify("quantile(gamma=0.75)")(3.0))


def test_functions_keep_their_arguments():
    one, other = (
        loss(f"def f(pred, target): return ((pred - target)**{k}).mean()") for k in (2, 3)
    )
    assert lambdify(one + 2 * other)([3.0], [1.0]) == approx(20)


@pytest.mark.parametrize(
    ("one", "other", "cause"),
    [
        ("huber", "hinge", "Losses of r and of z"),
        ("log(x)", "log(-x)", "do not overlap"),
        ("F.mse_loss(f, y)", "abs(f - y)", "different reductions"),
        ("F.mse_loss(f, y)", "lambda y, f: np.mean(f - y)", "different inputs"),
    ],
)
def test_what_cannot_be_added_is_refused(one, other, cause):
    with pytest.raises(LossError, match=cause):
        loss(one) + loss(other)
