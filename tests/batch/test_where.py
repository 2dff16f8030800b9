import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symloss
from symloss import LossError
from symloss.batch.where import holds, parse


@pytest.mark.parametrize(
    ("loss", "test", "expected"),
    [
        ("huber", "convex and Lipschitz", True),
        ("huber", "strictly convex or bounded", False),
        ("huber", "not Strictly-Convex and (bilateral or bounded)", True),
        ("huber", "smoothness >= 1 and smoothness < oo and infimum = 0", True),
        ("huber", "supremum == inf and sidedness != 'unilateral' and kinks == none", True),
        ("huber", "convex && !bounded loss & (Lipschitz constant | bounded)", True),
        ("huber", "smoothness ≥ C1 and smoothness != C-infinity", True),
        ("huber", "convex == True and bounded == False", True),
        ("huber", "lipschitz <= 1", None),
        ("huber", "calibrated", None),
        ("r^2", "lipschitz", False),
        ("r^2", "gradient_lipschitz and smoothness > 100", True),
        ("r^2/(1 + r^2)", "lipschitz < 0.65 and lipschitz > 0.649", True),
        ("r^2/(1 + r^2)", "lipschitz == sqrt(27)/8", True),
        ("sin(r)", "limit_upper >= 0", False),
        ("-exp(r)", "infimum > -oo", False),
        ("abs(r)^q", "convex", None),
        ("abs(r)^q", "not convex", None),
        ("abs(r)^q", "convex and bounded", False),
        ("abs(r)^q", "convex or symmetric", True),
        ("expectile", "smoothness >= 1", True),
    ],
)
def test_a_filter_holds_only_where_that_is_proved(loss, test, expected):
    assert holds(parse(test), symloss.analyze(loss)) is expected


@pytest.mark.parametrize(
    "test",
    ["", "convex and", "convx", "sidedness > 1", "1 < 2", "exit()", "infimum < c", "(" * 500],
)
def test_a_malformed_filter_is_refused(test):
    with pytest.raises(LossError, match="In the filter"):
        parse(test)


FACTS = {"convex": True, "bounded": False, "lipschitz": True, "strictly_convex": False}
FILTERS = st.recursive(
    st.sampled_from(list(FACTS)),
    lambda inner: (
        st.builds("not {}".format, inner)
        | st.builds("({} {} {})".format, inner, st.sampled_from(["and", "or"]), inner)
    ),
)


@settings(derandomize=True, deadline=None)
@given(FILTERS)
def test_decided_properties_combine_as_in_python(test):
    assert holds(parse(test), symloss.analyze("huber")) is eval(test, {}, FACTS)


def test_a_rejected_loss_is_asked_nothing_more():
    analysis = symloss.analyze("cauchy")
    assert holds(parse("convex and lipschitz"), analysis) is False
    assert list(analysis._verdicts) == ["convex"]


@pytest.mark.parametrize(
    ("test", "kept"),
    [
        ("estimates == mean", ["square"]),
        ("estimates = Mean(y)", ["square"]),
        ("estimates == median", ["absolute"]),
        ("estimates == quantile(0.9)", ["quantile(gamma=0.9)"]),
        ("estimates == quantile", ["absolute", "quantile", "quantile(gamma=0.9)"]),
        ("estimates != median", ["square", "quantile(gamma=0.9)"]),
        ("estimates == implicit", ["huber"]),
        ("proper and exp_concavity >= 1/2", ["brier"]),
        ("calibrated and not proper", ["1 - p", "focal(tau=1, gamma=2)"]),
        ("not link > 0", []),
    ],
)
def test_what_a_loss_estimates_can_be_asked_for(test, kept):
    sources = ["square", "absolute", "quantile", "quantile(gamma=0.9)", "huber"]
    sources += ["brier", "1 - p", "focal(gamma=2, tau=1)"]
    assert [row.title for row in symloss.table(sources, "convex", where=test)] == kept
