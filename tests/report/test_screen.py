from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symloss
from symloss import Verdict, catalog
from symloss.formula.expression import Expression
from symloss.formula.tree import apply, number, symbol
from symloss.report.summary import summarise
from symloss.report.summary.markdown import document
from symloss.report.summary.terminal import styled_lines
from symloss.report.words import plain, verdict_words
from symloss.report.wrapping import wrap
from symloss.verdict import Case


def lines(summary, width=80, everything=False):
    return ["".join(text for text, _ in line) for line in styled_lines(summary, width, everything)]


def flowed(source, everything=False):
    shown = lines(summarise(symloss.analyze(source), everything), 80, everything)
    return " ".join(" ".join(shown).split())


@pytest.mark.slow
@pytest.mark.parametrize("name", catalog.builtin())
def test_every_catalogue_loss_fits_the_page_in_a_persons_notation(name):
    summary = summarise(symloss.analyze(name))
    for width in (60, 80):
        shown = lines(summary, width)
        assert shown[0].startswith(f"{name}(")
        assert max(map(len, shown)) <= width
        assert not any(word in " ".join(shown) for word in ("**", "Abs(", "Eq(", "True", "None"))


@pytest.mark.parametrize(
    ("source", "phrase"),
    [
        ("huber", "For every delta > 0: convex, C1, Lipschitz constant delta."),
        ("huber", "-delta < r < delta r^2/2 r 1"),
        ("huber", "bounded loss no"),
        ("huber", "bounded influence yes"),
        ("huber(delta=1.5)", "For delta = 1.5: convex"),
        ("zero_one", "bounded loss yes"),
        ("zero_one", "bounded influence no"),
        ("abs(r)^q", "convex if q >= 1, not convex if q < 1"),
        ("abs(r)^q", "Note: q has no value or assumption, so it is taken as positive."),
        ("abs(r)^q", "bounded influence yes if q = 1"),
        ("min(r^2, 1e-40)", "Lipschitz constant 2e-20."),
        ("log(cosh(r))", "L' = tanh(r)"),
        ("max(0, 1 - z)", "At z = 1 the slope is -1 on the left and 0 on the right."),
        ("r^2 if abs(r) < 1 else 2*abs(r)", "Warning: L jumps by"),
        ("r^2*sin(1/r)", "At r = 0 the slope has no limit on the left"),
        ("-log(p)", "for p in (0, 1]"),
        ("-log(p)", "limit at 0 oo"),
        ("softmax_cross_entropy", "softmax_cross_entropy(f[K]; y) = logsumexp(f) - f[y]"),
        ("softmax_cross_entropy", "gradient = softmax(f) - onehot(y)"),
        ("triplet", "convex in a alone yes"),
        ("(f - y)^2", "For every real y"),
        ("quantile(gamma=0.9)", "It estimates the 0.9 quantile."),
        ("linex", "It estimates less than the mean."),
        ("linex", "estimates -log(Mean(exp(-a*y)))/a"),
        ("focal(tau=1)", "It is proper only if gamma = 0, and calibrated."),
        ("logistic", "link log(eta) - log(1 - eta)"),
        ("exp(x)", "estimates not applicable"),
        ("hinge", "strictly convex no for s > 0, L is linear for z > s quasiconvex"),
        ("cauchy", "strictly convex no L is not convex quasiconvex"),
    ],
)
def test_the_screen_says(source, phrase):
    assert phrase in flowed(source)


def test_the_further_properties_come_on_request():
    assert "minimisers" not in flowed("huber")
    shown = flowed("huber", everything=True)
    assert "calibrated not applicable" in shown
    assert "Gaussian efficiency unknown" in shown
    assert "0.903124 at the defaults" in shown
    assert shown.endswith("The defaults are delta = 1.")


def test_many_pieces_are_cut_short_unless_everything_is_asked_for():
    formula = " + ".join(f"abs(r - {n})" for n in range(12))
    assert "and 5 more pieces" in flowed(formula)
    assert "r > 11" in flowed(formula, everything=True).partition("Properties")[0]


def test_a_users_text_stays_text_in_markdown():
    loss = replace(symloss.loss("r^2"), name="<b>", notes=("[a](b) *c*",))
    page = document(summarise(symloss.analyze(loss)))
    assert "<b>" not in page
    assert r"\[a\](b) \*c\*" in page


Q = symbol("q")
Q_IN_RANGE = Expression(apply("and", apply("<", number(1), Q), apply("<", Q, number(2))))


@pytest.mark.parametrize(
    ("name", "verdict", "expected"),
    [
        ("convex", Verdict(False, ""), "no"),
        ("smoothness", Verdict(0, ""), "C0"),
        ("smoothness", Verdict(-1, ""), "discontinuous"),
        ("smoothness", Verdict("oo", ""), "C-infinity"),
        ("supremum", Verdict(Expression(apply("max", Q, apply("e"))), ""), "max(q, e)"),
        ("infimum", Verdict("-1.20000000000000e-30", ""), "-1.20000000000000e-30"),
        ("rising_on", symloss.analyze("(r - c^2)^2").rising_on, "(c^2, oo)"),
        ("calibrated", Verdict(None, "", applicable=False), "not applicable"),
        (
            "convex",
            Verdict(None, "", (Case(Q_IN_RANGE, True, ""),), complete=False),
            "yes if 1 < q < 2; otherwise unknown",
        ),
        (
            "convex",
            Verdict(None, "", complete=False, at_defaults=Verdict(False, "")),
            "unknown; no at the defaults",
        ),
    ],
)
def test_a_verdict_in_words(name, verdict, expected):
    assert plain(verdict_words(name, verdict)) == expected


@settings(derandomize=True, deadline=None)
@given(st.text(" ()*+;<=ab", max_size=200), st.integers(14, 60))
def test_wrapping_fits_and_loses_only_spaces(text, width):
    wrapped = wrap(text, width, "  ")
    assert max(map(len, wrapped)) <= width
    assert "".join(wrapped).replace(" ", "") == text.replace(" ", "")


def test_many_variables_do_not_flood_the_screen():
    names = [f"u_{i}" for i in range(50)]
    analysis = symloss.analyze(" + ".join(f"{name}^2" for name in names), var=",".join(names))
    shown = lines(summarise(analysis))
    assert len(shown) < 150 and "alone" not in "".join(shown)
    assert "convex in u_49 alone" in "".join(lines(summarise(analysis, True), everything=True))
