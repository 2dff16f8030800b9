"""Generated functions take the arguments of the function that a loss came from."""

import inspect
from dataclasses import replace

import numpy as np
import pytest
from export.reference import BACKENDS, library

import symloss
from symloss.formula.tree import Node, number
from symloss.model import Argument

PINBALL = symloss.loss("max(q*(y - f), (q - 1)*(y - f))", q=0.9, assume="0 < q < 1")
PAIR = Argument("pred", "f"), Argument("target", "y")


def function(*arguments, backend="numpy", **fields):
    library(backend)
    return symloss.lambdify(replace(PINBALL, arguments=arguments, **fields), backend)


@pytest.mark.parametrize("backend", BACKENDS)
def test_arguments_go_by_position_or_by_name(backend):
    f = function(*PAIR, Argument("level", "q", number(1)), backend=backend, reduction="mean")
    assert float(f([1.0, 1.0], [3.0, 5.0])) == pytest.approx(2.7)
    assert float(f(target=[3.0], pred=[1.0], level=0.25)) == pytest.approx(0.5)
    np.testing.assert_allclose(f([1.0], [3.0], 0.5, reduction="none"), [1])


def test_a_function_s_own_names_come_before_the_options():
    reduction = Argument("reduction", None, Node("text", value="sum"))
    f = function(Argument("weight", "f"), Argument("np", "y"), reduction, reduction="sum")
    assert list(inspect.signature(f.value).parameters) == ["weight", "np", "reduction", "weight_"]
    assert f([1.0, 1.0], 3.0) == pytest.approx(3.6)
    assert f([1.0, 1.0], 3.0, "mean") == pytest.approx(1.8)


def test_an_argument_with_no_part_is_ignored_or_held_to_its_default():
    hostile = Node("text", value='"""\nraise SystemExit')
    f = function(Argument("model", None), *PAIR, Argument("mode", None, hostile))
    assert f(object(), 1.0, 3.0, hostile.value) == pytest.approx(1.8)
    with pytest.raises(ValueError, match="generated for mode="):
        f(None, 1.0, 3.0, mode="other")


@pytest.mark.parametrize("backend", ["numpy", "torch", "jax"])
def test_a_gradient_has_the_caller_s_axes(backend):
    f = function(Argument("pred", "f", layout=(2, 0)), PAIR[1], backend=backend)
    pred, target = np.arange(6.0).reshape(2, 1, 3), np.full((3, 2), 1.5)
    np.testing.assert_allclose(f.gradient(pred, target), np.where(pred < 1.5, -0.9, 0.1))
    with pytest.raises(ValueError, match="does not fit"):
        f(np.ones((2, 2, 3)), target)


def test_the_prediction_form_takes_the_target_first():
    f = symloss.lambdify(replace(PINBALL, arguments=PAIR), form="prediction")
    assert f(3.0, 1.0) == pytest.approx(1.8)
