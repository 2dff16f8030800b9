"""SymPy gets objects from an analysis, in the symbols of the loss's own expression."""

import json
import pickle

import pytest
import sympy
from sympy import sympify

import symloss
from symloss import catalog
from symloss.formula.symbolic import _counterpart
from symloss.functions import REALS, Function

ONE_VARIABLE = [name for name, loss in catalog.builtin().items() if not loss.is_multivariate]


def real(names):
    return sympy.symbols(names, real=True)


@pytest.mark.parametrize("name", ["focal", "huber", "barron", "rescaled_hinge", "poisson"])
def test_differentiating_the_gradient_gives_the_hessian(name):
    analysis = symloss.analyze(name)
    loss, x = analysis.loss, real(analysis.loss.variable.name)
    point = dict.fromkeys(loss.expression.free_symbols, sympy.Rational(3, 4)) | {x: 0.3}
    orders = loss.expression, sympify(analysis.gradient), sympify(analysis.hessian)
    for lower, higher in zip(orders, orders[1:], strict=False):
        assert float(higher.subs(point)) == pytest.approx(float(lower.diff(x).subs(point)))
        assert higher.subs(point) != 0


@pytest.mark.slow
@pytest.mark.parametrize("name", ONE_VARIABLE)
def test_every_core_value_and_condition_is_in_the_losss_symbols(name):
    analysis = symloss.analyze(name)
    for verdict in map(analysis.__getitem__, set(analysis.core) - {"sidedness"}):
        parts = [verdict.value, *(p for case in verdict.cases for p in (case.when, case.value))]
        for part in (part for part in parts if isinstance(part, str) and part != "none"):
            assert sympify(part).free_symbols <= analysis.loss.expression.free_symbols


def test_names_that_sympy_has_a_use_for_stay_symbols():
    analysis = symloss.analyze("gamma*abs(r) + lambda*r^2 + beta*N")
    assert sympify(analysis.gradient).free_symbols == set(real("gamma lambda r"))


def test_a_condition_can_be_evaluated():
    convex, other = symloss.analyze("abs(r)^q").convex.cases
    assert [sympify(case.when).subs(real("q"), 2) for case in (convex, other)] == [True, False]


def test_a_smoothness_that_depends_on_parity():
    orders = [sympify(case.value) for case in symloss.analyze("abs(r)^q").smoothness.cases]
    (general,) = (order for order in orders if order.free_symbols)
    assert [general.subs(real("q"), q) for q in (3, 4, sympy.Rational(9, 2))] == [2, sympy.oo, 4]


def test_sets_are_sets():
    analysis = symloss.analyze("max(0, abs(r) - 2)")
    assert sympify(analysis.minimisers.value) == sympy.Interval(-2, 2)
    assert sympify(analysis.kinks.value) == sympy.FiniteSet(-2, 2)
    assert sympify(analysis.jumps.value) == sympy.EmptySet
    assert sympify(analysis.rising_on.value) == sympy.Interval.open(2, sympy.oo)


def test_several_variables_give_arrays():
    analysis = symloss.analyze("(y - mu)^2*exp(-s) + s", var="mu, s")
    expression, variables = analysis.loss.expression, real("mu s")
    gradient = sympy.derive_by_array(expression, variables)
    assert not any(sympy.simplify(sympify(analysis.gradient) - gradient))
    hessian = sympy.Matrix(sympify(analysis.hessian)) - sympy.hessian(expression, variables)
    assert sympy.simplify(hessian).is_zero_matrix


@pytest.mark.parametrize(
    ("source", "variables"), [("tobit", "mu, sigma"), ("max(u, v)^2 + abs(u - 2*v)", "u, v")]
)
def test_a_gradient_with_steps_can_be_evaluated(source, variables):
    analysis = symloss.analyze(source, var=None if source == "tobit" else variables)
    expression = analysis.loss.expression
    point = {x: 0.3 * k for k, x in enumerate(sorted(expression.free_symbols, key=str), start=1)}
    expected = [float(expression.diff(x).subs(point)) for x in real(variables)]
    found = [float(part.subs(point)) for part in sympify(analysis.gradient)]
    assert found == pytest.approx(expected)


def test_results_still_compare_pickle_and_serialise_as_text():
    analysis = symloss.analyze("huber")
    value = analysis.lipschitz.value
    assert (value, repr(value), json.dumps(value), {value}) == (
        "delta",
        "'delta'",
        '"delta"',
        {"delta"},
    )
    assert sympify(pickle.loads(pickle.dumps(analysis)).lipschitz.value) == real("delta")
    found = analysis.to_dict()
    assert {type(found["gradient"]), type(found["properties"]["lipschitz"]["value"])} == {str}


def test_a_function_that_sympy_lacks_is_an_undefined_one():
    build, x = _counterpart(Function(name="wright", domain=REALS)), real("x")
    assert build(x).diff(x) == sympy.Derivative(sympy.Function("wright")(x), x)
