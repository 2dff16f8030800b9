"""A loss of a probability, taken in its logit."""

import math

import pytest

import symloss
from symloss import LossError


@pytest.mark.parametrize(
    "formula",
    [
        "focal(gamma=3/2, tau=1/4)",
        "brier",
        "generalized_cross_entropy(q=0.7)",
        "-log(p) + 2*(1 - p)",
        "-3*(-log(1 - p))*(-p)*p",
        "-log(max(p, 0.2))",
    ],
)
def test_it_is_the_loss_at_the_sigmoid(formula):
    given, logit = (symloss.loss(formula, form=form).expression for form in (None, "logit"))
    for z in (-3, -0.4, 0, 2.5):
        p = 1 / (1 + math.exp(-z))
        expected = given.subs(*given.free_symbols, p)
        assert float(logit.subs(*logit.free_symbols, z)) == pytest.approx(float(expected))


def test_focal_loss_is_convex_in_the_logit_only_without_its_focus():
    verdict = symloss.analyze("focal(tau=1)", form="logit").convex
    assert {case.when: case.value for case in verdict.cases} == {
        "Eq(gamma, 0)": True,
        "gamma > 0": False,
    }


def test_the_log_loss_becomes_the_logistic_loss():
    assert symloss.equivalent(symloss.loss("-log(p)", form="logit"), "logistic")


def test_beside_a_target_the_logit_is_the_prediction():
    loss = symloss.loss("-y*log(p) - (1 - y)*log(1 - p)", form="logit")
    assert loss.variable.name == "f"


def test_a_narrower_domain_is_carried_over():
    loss = symloss.loss("-log(q)", var="q", domain="[1/2, 1)", form="logit")
    assert symloss.analyze(loss).supremum.value == "log(2)"


def test_among_several_losses_it_goes_to_those_of_a_probability():
    rows = symloss.table(["-log(p)", "hinge", "huber"], "lipschitz", form="logit")
    assert [row["lipschitz"].value for row in rows] == ["1", "1", "delta"]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("huber", {"form": "logit"}, "Only a loss of a probability"),
        ("brier", {"form": "logits"}, "There is no form"),
        ("-z*log(p)", {"form": "logit", "var": "p"}, "so is a parameter"),
    ],
)
def test_what_has_no_logit_is_refused(source, options, message):
    with pytest.raises(LossError, match=message):
        symloss.loss(source, **options)
