import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import symloss
from symloss import LossError, catalog
from symloss.report.plots.sketch import Sketch
from symloss.report.selection import sliced, with_values

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")


def drawn(*losses, show="loss", **options):
    return symloss.plot(*losses, ax=Figure().subplots(), show=show, **options)


def curves(ax):
    return ax.get_legend_handles_labels()[0]


def marks(ax, kind):
    return [line.get_xydata().tolist() for line in ax.lines if line.get_gid() == kind]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The code for")
@pytest.mark.parametrize("name", list(catalog.builtin())[::7])
def test_the_lines_are_the_exported_functions(name):
    loss = sliced(with_values(symloss.loss(name)))
    sketch = Sketch(loss, name)
    function = symloss.lambdify(loss, form="variable")
    for trace, order in zip(sketch.traces(sketch.window), ("value", "gradient"), strict=False):
        inside = ~np.isnan(np.roll(trace.x, 1) + trace.x + np.roll(trace.x, -1))
        expected = getattr(function, order)(trace.x[inside])
        assert inside.sum() > 100
        np.testing.assert_allclose(trace.y[inside], expected, rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize(
    ("formula", "show", "at"),
    [
        ("zero_one", "loss", 0),
        ("r^2 + (1 if r > 1/3 else 0)", "loss", 1 / 3),
        ("absolute", "gradient", 0),
        ("abs(r)^0.5", "gradient", 0),
        ("huber", "hessian", -1),
        ("abs(sin(r))", "gradient", np.pi),
    ],
)
def test_no_line_crosses_a_jump(formula, show, at):
    x, y = curves(drawn(formula, show=show))[0].get_data()
    segments = ~np.isnan(y[1:] + y[:-1])
    assert segments.sum() > 100
    assert np.all(((x[1:] <= at) | (x[:-1] >= at)) & (x[1:] > x[:-1]) | ~segments)


def test_a_jump_shows_its_value_and_its_other_limit():
    ax = drawn("zero_one")
    assert (marks(ax, "value"), marks(ax, "limit")) == ([[[0, 0]]], [[[0, 1]]])


def test_kinks_are_marked_and_those_that_break_convexity_twice():
    ax = drawn("ramp")
    assert marks(ax, "kink") == [[[-1, 2], [1, 0]]]
    assert marks(ax, "concave") == [[[-1, 2]]]
    assert not marks(drawn("huber"), "kink")


def test_the_stretches_that_are_not_convex_are_marked():
    x, y = np.array(marks(drawn("cauchy", c=2), "concave")[0]).T
    assert np.array_equal(~np.isnan(y), abs(x) >= 2)
    assert not marks(drawn("log_cosh"), "concave")


def test_asymptotes_are_level_slanted_or_upright():
    assert {y for line in marks(drawn("welsch"), "asymptote") for _, y in line} == {0.5}
    for x, y in np.concatenate(marks(drawn("log_cosh"), "asymptote")):
        assert y == pytest.approx(abs(x) - np.log(2))
    assert [x for x, _ in marks(drawn("-log(p)"), "asymptote")[0]] == [0, 0]
    assert not marks(drawn("huber"), "asymptote")


@pytest.mark.parametrize("scale", ["1e-6", 1, 5000])
@pytest.mark.parametrize("formula", ["huber(r, delta=c)", "cauchy(r, c=c)", "log(cosh(r/c))"])
def test_the_range_follows_the_scale_of_the_loss(formula, scale):
    lo, hi = drawn(formula, c=scale).get_xlim()
    assert lo == -hi and 1.2 < hi / float(scale) < 5


def test_a_steep_loss_does_not_flatten_the_others():
    assert drawn("exp(r^2)", "huber", "cauchy").get_ylim()[1] < 10


def test_a_large_constant_does_not_flatten_a_loss():
    assert np.ptp(drawn("r^2 + 1e6").get_ylim()) < 20


@pytest.mark.parametrize("formula", ["-log(max(p, 1e-7))", "-log(p + 1e-9)"])
def test_a_clipped_pole_does_not_flatten_the_gradient(formula):
    assert -50 < drawn(formula, show="gradient").get_ylim()[0] < -5


def test_a_narrow_steep_piece_stays_in_view():
    ax = drawn("1000*min(max(r, 0), 0.001) + abs(r - 5)", show="gradient")
    assert ax.get_ylim()[1] > 999


@pytest.mark.parametrize(
    ("formula", "domain", "exact"),
    [
        ("sin(1000*r)", "[0, 1]", lambda x: 1000 * np.cos(1000 * x)),
        ("sin(100*r) + r^2", None, lambda x: 100 * np.cos(100 * x) + 2 * x),
    ],
)
def test_a_fast_sine_is_not_drawn_as_a_slow_one(formula, domain, exact):
    x, y = curves(drawn(symloss.loss(formula, domain=domain), show="gradient"))[0].get_data()
    between = np.linspace(x[0], x[-2], 5003)
    assert abs(np.interp(between, x[:-1], y[:-1]) - exact(between)).max() < 0.1 * y[:-1].max()


def test_axes_are_taken_and_returned():
    axes = Figure().subplots(1, 3)
    assert symloss.plot("huber", "cauchy", ax=axes, xlim=(-9, 9)) is axes
    assert [ax.get_title() for ax in axes] == ["Loss", "Gradient", "Hessian"]
    symloss.plot("square", ax=axes[0])
    assert len({line.get_color() for line in curves(axes[0])}) == 3
    assert axes[0].get_xlim()[1] >= 9


def test_each_variable_gets_its_own_axes_and_none_is_crowded():
    assert symloss.plot("huber").get_xlabel() == "residual r"
    axes = symloss.plot("huber", "hinge", "cauchy", "poisson")
    assert [len(curves(ax)) for ax in axes] == [2, 1, 1]
    assert curves(axes[2])[0].get_label() == "poisson(y=1)"
    assert [len(curves(ax)) for ax in symloss.plot("huber", delta=range(1, 9))] == [4, 4]


def test_a_loss_of_several_variables_is_a_slice_that_says_where():
    ax = drawn("softmax_cross_entropy")
    assert ax.get_legend().get_title().get_text().startswith("Slice at f")
    assert len(curves(drawn("arcface", m=[0.2, 0.5]))) == 2


@pytest.mark.parametrize(
    ("losses", "options", "message"),
    [
        (["abs(r)^q"], {}, "q has no value"),
        (["huber", "hinge"], {}, "separate axes"),
        (["huber"], {"show": "slope"}, "no panel 'slope'"),
        (["huber"], {"show": "all"}, "must be 3 Matplotlib axes"),
        (["huber"], {"xlim": (2, 1)}, "the smaller first"),
        (["-log(p)"], {"xlim": (2, 3)}, "nothing to draw from 2 to 3"),
        (["huber"], {"c": 1}, "None of these losses has a parameter"),
        (["huber"], {"delta": []}, "empty"),
        (["huber"], {"delta": range(1, 10**9)}, "At most 100"),
        ([], {}, "at least one loss"),
    ],
)
def test_bad_requests_are_named(losses, options, message):
    with pytest.raises(LossError, match=message):
        drawn(*losses, **options)


def link_of(source):
    ax = symloss.plot(source, ax=Figure().subplots(), show="link")
    return ax.get_legend_handles_labels()[0][0].get_data()


def test_a_link_in_closed_form_is_drawn_against_the_true_probability():
    eta, score = link_of("exponential")
    np.testing.assert_allclose(score, np.log(eta / (1 - eta)) / 2)
    assert set(np.nan_to_num(link_of("hinge(s=5)")[1])) == {-5, 0, 5}


def test_an_implicit_link_makes_the_risk_level():
    eta, p = link_of("focal(gamma=2)")

    def slope(p):
        return 2 * (1 - p) * np.log(p) - (1 - p) ** 2 / p

    np.testing.assert_allclose(eta, slope(1 - p) / (slope(p) + slope(1 - p)), atol=2e-3)


def test_only_a_classification_loss_has_a_link():
    with pytest.raises(symloss.LossError, match="has a link"):
        link_of("huber")
