import json
import pickle
from functools import cache

import pytest
import sympy

import symloss
from multivariate.references import CASES, CATALOGUE
from symloss import catalog


@cache
def analysis(name):
    return symloss.analyze(CASES[name].loss())


def check(found, facts):
    assert {name: found[name].value for name in facts} == facts


FACTS = {
    "softmax_cross_entropy": {
        "convex": True,
        "strictly_convex": False,
        "smoothness": "oo",
        "bounded": False,
        "infimum": "0",
        "lipschitz": "sqrt(2)",
        "shift_invariant": True,
        "scale_invariant": False,
        "decision_boundary": "f[0] - f[1] = 0",
    },
    "square_error": {"convex": False, "convex_given_assignments": True, "smoothness": 0},
    "distance_error": {
        "convex": False,
        "smoothness": 0,
        "kinks": "only where norm(Z[i] - Z[j]) = 0",
        "shift_invariant": True,
        "rotation_invariant": True,
    },
    "reconstruction_error": {"convex": False, "smoothness": "oo", "infimum": "0"},
    "reconstruction_error_lle": {"convex": True, "strictly_convex": False},
    "negative_variance": {"concave": True, "convex": False, "supremum": "0", "infimum": "-oo"},
    "iou": {"convex": False, "smoothness": 0, "bounded": False, "scale_invariant": True},
    "giou": {
        "convex": False,
        "smoothness": 0,
        "infimum": "0",
        "supremum": "2",
        "scale_invariant": True,
        "shift_invariant": True,
        "symmetric_in_box_truth": True,
    },
    "triplet": {"convex": False, "convex_in_a": True, "convex_in_p": True, "convex_in_n": False},
    "center": {"convex": True, "smoothness": "oo", "strictly_convex": False},
    "a_softmax": {"convex": False, "quasiconvex": False, "rises_until": "pi/m"},
    "am_softmax": {
        "convex": False,
        "convex_in_cosines": True,
        "bounded": True,
        "rises_until": "pi",
    },
    "arcface": {
        "convex": False,
        "quasiconvex": False,
        "rises_until": "pi - m",
        "bounded_influence": True,
        "bounded_influence_in_cosines": False,
    },
    "diou": {"convex": False, "smoothness": 0, "infimum": "0", "supremum": "2"},
    "ciou": {"convex": False, "smoothness": 0, "bounded": True},
    "dice": {"convex": False, "quasiconvex": True, "infimum": "0", "supremum": "1"},
    "tversky": {
        "quasiconvex": True,
        "convex": False,
        "smoothness": "oo",
        "infimum": "0",
        "supremum": "1",
    },
    "label_smoothing": {"convex": True, "strictly_convex": False, "shift_invariant": True},
    "soft_labels": {"convex": True, "infimum": "0", "bounded_influence": True},
    "info_nce": {"convex": False, "convex_in_q": True, "convex_in_K": True, "infimum": "0"},
    "info_nce_cosine": {
        "lipschitz": "oo",
        "convex": False,
        "bounded": True,
        "scale_invariant": True,
    },
    "gaussian": {"convex": False, "convex_in_mu": True, "convex_in_s": True, "infimum": "-oo"},
    "laplace": {"convex": False, "convex_in_mu": True, "convex_in_b": False, "smoothness": 0},
    "kl": {"convex": True, "strictly_convex": False, "symmetric_in_p_q": False},
    "js": {"convex": True, "infimum": "0", "supremum": "N*log(2)/2", "symmetric_in_p_q": True},
    "hellinger": {"strictly_convex": True, "bounded": True, "lipschitz": "oo"},
    "cosine_distance": {"convex": False, "infimum": "0", "supremum": "2", "scale_invariant": True},
    "weston_watkins": {"convex": True, "smoothness": 0, "infimum": "0"},
    "crammer_singer": {"convex": True, "lipschitz": "sqrt(2)", "shift_invariant": True},
    "focal": {"convex": False, "quasiconvex": True, "smoothness": "oo", "infimum": "0"},
    "brier": {"convex": False, "bounded": True},
    "bpr": {"convex": False, "convex_in_u": True, "convex_in_a": True},
    "group_lasso": {"convex": True, "smoothness": 0, "strictly_convex": False},
    "elastic_net": {"strictly_convex": True, "smoothness": 0},
    "pairwise_ranking": {"convex": True, "lipschitz": "sqrt(2)"},
    "logistic_regression": {"convex": True, "bounded_influence": True},
    "mean_huber": {"convex": True, "smoothness": 1, "lipschitz": "1/sqrt(N)"},
    "mean_log_cosh": {"strictly_convex": True, "smoothness": "oo"},
    "three_norm": {"convex": True, "smoothness": 0},
    "three_logits": {"convex": True, "infimum": "0"},
    "kl_to_unit_gaussian": {"strictly_convex": True, "infimum": "0"},
}


@pytest.mark.parametrize("name", FACTS)
def test_known_facts(name):
    check(analysis(name), FACTS[name])


def test_the_catalogue_holds_these_losses():
    assert {e.name for e in catalog.builtin().entries if e.is_multivariate} >= set(CATALOGUE)


def test_contrastive_loss_depends_on_the_pair_s_label():
    cases = analysis("contrastive").convex.cases
    assert [(case.when, case.value) for case in cases] == [("Eq(Y, 1)", True), ("Y < 1", False)]
    check(symloss.analyze("contrastive", Y=0), {"supremum": "m**2/2", "lipschitz": "sqrt(2)*m"})


def test_the_giou_loss_never_reaches_its_supremum():
    assert analysis("giou").supremum.reason.startswith("L < 2")


def test_the_iou_loss_says_where_it_has_no_value():
    assert "may have none" in analysis("iou").smoothness.reason
    assert "no finite value" in analysis("iou").warnings[0] and not analysis("giou").warnings


def test_the_two_readings_of_pca_differ_by_a_constant():
    variance = analysis("negative_variance")
    assert variance.differs_by_constant("reconstruction_error", orthonormal="W").value is True
    assert variance.differs_by_constant("reconstruction_error").value is None


@pytest.mark.parametrize(
    ("source", "lead"),
    [
        ("a_softmax", "s*(cos(m*a) - cos(b))"),
        ("am_softmax", "s*(cos(a) - m - cos(b))"),
        ("arcface", "s*(cos(a + m) - cos(b))"),
    ],
)
def test_decision_boundaries_of_two_classes(source, lead):
    found = analysis(source).decision_boundary.value.removesuffix(" = 0")
    found = found.replace("theta[0]", "a").replace("theta[1]", "b")
    assert sympy.expand(sympy.sympify(found) - sympy.sympify(lead)) == 0


@pytest.mark.parametrize(
    ("source", "options", "facts"),
    [
        # Convex in each variable is not jointly convex.
        ("(a*b - 1)^2", {"var": "a, b"}, {"convex": False, "convex_in_a": True}),
        ("a^2/b", {"var": "a, b"}, {"convex": True, "strictly_convex": False}),
        ("a^2 + a*b + b^2", {"var": "a, b"}, {"strictly_convex": True}),
        ("sum((x - y)^2)", {"var": "x[3]"}, {"strictly_convex": True}),
        # This one is convex with two entries, and not with three.
        ("2*sum(x^2) - sum(x)^2", {}, {"convex": False}),
        # The spelling does not matter.
        ("-log(exp(f[y])/sum(exp(f)))", {}, {"convex": True, "lipschitz": "sqrt(2)"}),
        ("sqrt(1 + dot(r, r)) - 1", {}, {"convex": True, "smoothness": "oo", "lipschitz": "1"}),
        ("huber(norm(r))", {}, {"convex": True, "smoothness": 1}),
        ("norm(r)^3", {}, {"convex": True, "smoothness": 2}),
        ("log(1 + norm(r)^2)", {}, {"convex": False, "quasiconvex": True, "symmetric": True}),
        ("norm(r, q)", {"assume": "q > 1"}, {"convex": True, "smoothness": 0}),
        ("norm(x*w)", {"var": "x"}, {"convex": True}),
        ("logsumexp(x)^2", {"domain": "[-2, 3]"}, {"convex": False}),
        ("max(x)^2", {}, {"convex": False, "smoothness": 0}),
        ("sum(abs(sin(x)))", {}, {"smoothness": 0, "bounded": True, "infimum": "0"}),
        ("max(x) - min(x)", {}, {"convex": True, "smoothness": 0, "shift_invariant": True}),
        # A fault that lies far from the points that are sampled.
        ("sum(min(x^2, 10^6))", {}, {"convex": False, "smoothness": 0, "supremum": "1000000*N"}),
        ("sum(q*log(q/p))", {"domain": "sum(p) == 1", "assume": "sum(q) == 1"}, {"infimum": "0"}),
        ("sum((x - mu)^2)", {"var": "mu[]"}, {"convex": True}),
        ("sum(x) - sum(x)", {}, {"convex": True, "lipschitz": "0", "supremum": "0"}),
    ],
)
def test_formulas(source, options, facts):
    check(symloss.analyze(source, **options), facts)


def test_an_index_that_is_reused_inside_a_reduction_is_another_index():
    loss = symloss.loss("-sum(q*log_softmax(f))", assume=["q >= 0", "sum(q) == 1"])
    assert symloss.analyze(loss).lipschitz.value in (None, "sqrt(2)")


def test_a_negative_base_under_a_free_exponent_is_not_overlooked():
    assert symloss.analyze("(a - b)^q", var="a, b").infimum.value is None


def test_a_threshold_with_no_closed_form_is_not_taken_for_a_case():
    found = symloss.analyze("log(1 + exp(s^c)) + u", var="u, s").to_dict()["properties"]
    assert found["bounded"]["value"] is False


def test_cases_in_a_parameter():
    cases = symloss.analyze("sum(abs(r)^q)").convex.cases
    assert [(case.when, case.value) for case in cases] == [("q >= 1", True), ("q < 1", False)]


def test_a_verdict_says_what_it_covers():
    assert analysis("center").convex.reason.startswith(
        "in x and c jointly, for all y and D, K >= 2"
    )
    assert analysis("triplet").convex_in_a.reason.startswith("in a, for all p, n and D >= 2")


def test_not_applicable_is_not_unknown():
    found = analysis("triplet").to_dict()["properties"]
    assert list(found) == list(symloss.Analysis.core)
    assert [name for name in found if not found[name].get("applicable", True)] == [
        *("sidedness", "limit_lower", "limit_upper")
    ]


def test_derivatives_are_written_in_whole_vectors():
    softmax = analysis("softmax_cross_entropy")
    assert softmax.gradient == "softmax(f) - onehot(y)"
    assert softmax.hessian == "diag(softmax(f)) - outer(softmax(f), softmax(f))"
    assert symloss.analyze("norm(a - b)^2/2", var="a, b").gradient == "(a - b, b - a)"
    assert analysis("triplet").gradient.split(", ")[0].endswith("(n - p)")
    assert softmax.rays.value.startswith("oo as f[0] -> -oo; 0 as f[0] -> oo; ")


@pytest.mark.parametrize("name", CATALOGUE)
def test_an_analysis_is_complete_json_and_pickles(name):
    found = analysis(name).to_dict()
    assert found["gradient"] and found["hessian"] and analysis(name).derivatives == ()
    assert json.loads(json.dumps(found)) == pickle.loads(pickle.dumps(analysis(name))).to_dict()
