import importlib.util
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import symloss
from symloss import LossError, catalog

spec = importlib.util.spec_from_file_location(
    "formulas", Path(__file__).parents[2] / "benchmarks" / "formulas.py"
)
formulas = importlib.util.module_from_spec(spec)
spec.loader.exec_module(formulas)

NEAR_ZERO = np.geomspace(1e-9, 1, 200)
GRID = np.unique(np.r_[np.linspace(-40, 40, 16001), NEAR_ZERO, -NEAR_ZERO])
TARGETS = np.r_[np.random.default_rng(0).normal(0, 3, 30), 0, 1, -1]
RESIDUAL = [
    name
    for name, loss in catalog.builtin().items()
    if not loss.is_multivariate and loss.variable.name == "r"
]
AWKWARD = [
    "abs(r)^0.1",
    "0 if r == 0 else 1",
    "1 if r <= 0.1 else 0",
    "abs(r) + (2 if r > 1 else 0)",
    "1 - cos(r)",
    "abs(sin(r))",
    "r^2/10 + sin(5*r)",
    "abs(r) + sin(r)^2",
    "sqrt(r)",
    "-log(p)",
    "brier",
]


def assert_global(formula, steps=(0.03, 1, 7.3)):
    prox, loss = symloss.proximal_operator(formula), symloss.lambdify(formula)
    for step in steps:
        x = prox(TARGETS, step)
        best = np.nanmin(loss(GRID) + (GRID - TARGETS[:, None]) ** 2 / (2 * step), axis=1)
        reached = loss(x) + (x - TARGETS) ** 2 / (2 * step)
        assert np.all(reached <= best + 1e-7 * (1 + abs(best))), (formula, step)


@pytest.mark.parametrize("formula", RESIDUAL + AWKWARD)
def test_no_point_of_a_fine_grid_does_better(formula):
    assert_global(formula)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The code for")
@pytest.mark.parametrize("formula", formulas.random_formulas(8, seed=6))
def test_random_losses_get_their_global_minimum_or_have_none(formula):
    try:
        assert_global(formula, steps=(0.1, 3))
    except LossError as error:
        assert "falls too fast" in str(error)
        far = symloss.lambdify(formula)(np.array([-1e6, 1e6]))
        assert np.min(far) + 1e12 / (2 * 3) < 0


@given(st.floats(-1e300, 1e300), st.sampled_from([0.25, 1, 8]))
def test_the_textbook_operators_come_out_exactly(v, step):
    soft, hard, ridge = (
        symloss.proximal_operator(f) for f in ("abs(r)", "0 if r == 0 else 1", "r^2")
    )
    assert soft(v, step) == np.sign(v) * max(abs(v) - step, 0)
    assert ridge(v, step) == v / (1 + 2 * step)
    assert hard(v, step) == (v if abs(v) > np.sqrt(2 * step) else 0) or v * v == 2 * step


@pytest.mark.parametrize(
    "formula", ["abs(r)^0.1", "r^2 + sqrt(abs(r))", "cauchy", "linex", "brier", "tukey"]
)
def test_it_never_falls_as_v_grows_across_all_floats(formula):
    sizes = np.geomspace(1e-300, 1e300, 601)
    x = symloss.proximal_operator(formula)(np.r_[-sizes[::-1], 0, sizes], 2)
    assert np.all(np.isfinite(x)) and np.all(np.diff(x) >= -1e-15 * abs(x[1:]))


def test_a_smooth_loss_is_solved_to_rounding():
    v = np.linspace(-5, 5, 41)
    x = symloss.proximal_operator("-log(x)", domain="(0, oo)")(v, 0.5)
    np.testing.assert_allclose(x, (v + np.sqrt(v**2 + 2)) / 2, rtol=1e-13)


def test_an_infimum_that_is_only_approached_gives_the_next_float():
    assert symloss.proximal_operator("1 if r <= 1 else 0")(0.5) == np.nextafter(1, 2)


@pytest.mark.parametrize("formula", ["1 - exp(-r^2)", "min(abs(r), 1)", "(1 if r <= 1 else 0)"])
def test_an_added_constant_changes_nothing(formula):
    plain, raised = (symloss.proximal_operator(formula + more) for more in ("", " + 1e20"))
    for step in (1, 10):
        np.testing.assert_allclose(raised(TARGETS, step), plain(TARGETS, step), rtol=1e-12)


def test_a_narrow_type_is_not_rounded_across_a_jump_or_out_of_the_domain():
    assert symloss.proximal_operator("1 if r <= 1 else 0")(np.float32(0.5)) > 1
    assert symloss.proximal_operator("-log(p)")(np.float32(-1e30), 1e-20) > 0


def test_a_huge_step_does_not_overflow():
    assert symloss.proximal_operator("r^2")(1e308, 1e308) == 0.5


def test_shapes_types_and_missing_values_survive():
    prox = pickle.loads(pickle.dumps(symloss.proximal_operator("huber", delta=2)))
    assert prox(np.ones((2, 3), np.float32)).dtype == np.float32
    assert prox(np.ones((0, 3))).shape == (0, 3)
    assert prox(7) == 5 and prox([1, 7]).tolist() == [0.5, 5]
    assert np.isnan(prox([np.nan, np.inf])).all()


@pytest.mark.parametrize(
    ("formula", "v", "step", "message"),
    [
        ("-r^2", 1, 1, "falls too fast"),
        ("log(r)", 1, 1, "tends to -oo at 0"),
        ("r*sin(r)", 1, 1, "cannot be certified"),
        ("abs(r)^q", 1, 1, "q needs a value"),
        ("huber", 1, 0, "one positive number"),
        ("huber", 1, [1, 2], "one positive number"),
        ("huber", "one", 1, "real numbers"),
        ("huber", [[1], [1, 2]], 1, "cannot read"),
        pytest.param("huber", 1, 10**400, "cannot read", id="step past the floats"),
        ("triplet", 1, 1, "several variables"),
    ],
)
def test_what_has_no_answer_is_an_error(formula, v, step, message):
    with pytest.raises(LossError, match=message):
        symloss.proximal_operator(formula)(v, step)


def test_a_pickle_of_the_first_release_finds_its_class():
    found = pickle.loads(b"csymloss.proximal\nProximalOperator\n.")
    assert found(symloss.loss("abs(r)"))(3.0) == 2
