import pytest
from oracle import contradictions
from verdicts import known_cases, rows, same, value_at

import symloss

CASES = known_cases()
LITERATURE = rows("literature.txt", 3)


def analysis(case, values):
    options = {"var": case["var"], "domain": case["domain"], "assume": case["assume"]}
    return symloss.analyze(case["formula"], **options, **values)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_every_known_property_is_proved(case):
    for point in case["points"]:
        found = analysis(case, point["params"])
        for name, expected in point["expect"].items():
            assert same(found[name].value, expected), (point["params"], name, found[name])
        assert found.convex or len(found.convex.witness) == 3


@pytest.mark.slow
def test_free_parameters_give_the_same_properties_nearly_always():
    decided = []
    for case in (case for case in CASES if case["assume"]):
        found = analysis(case, {})
        for point in case["points"]:
            for name, expected in point["expect"].items():
                value = value_at(found[name], point["params"])
                assert value is None or same(value, expected, point["params"]), (case["id"], name)
                decided.append(value is not None)
    assert sum(decided) >= 0.97 * len(decided)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "formula", "domain"), LITERATURE, ids=[r[0] for r in LITERATURE])
def test_losses_beyond_the_catalogue_are_decided_and_agree_with_evaluation(name, formula, domain):
    found = symloss.analyze(formula, domain=domain or None)
    assert [key for key in found.core if found[key].value is None] == []
    assert contradictions(found) == []
    if name.endswith(("_threshold", "_past")):
        assert found.convex.value is name.endswith("_threshold")


@pytest.mark.parametrize(
    ("formula", "name", "expected"),
    [
        # Balls that overlap are not equal, and the value at a joint counts.
        ("x^2 if x < 1 else x^2 + 1e-80", "convex", False),
        ("5 if x == 1 else x^2", "convex", False),
        ("r^2/(1 + r^2)", "lipschitz", "3*sqrt(3)/8"),
        ("1 - exp(-r^2/2)", "lipschitz", "exp(-1/2)"),
        ("1/(1 + exp(2*z))^2", "lipschitz", "16/27"),
        # These cancel by more digits than the oracle has.
        ("lgamma(exp(x)) - lgamma(exp(x) + 1/2) + x/2", "limit_upper", "0"),
        ("lgamma(exp(x)) - lgamma(exp(x) + 1/2) + x/2", "lipschitz", "1/2"),
        ("digamma(x + 1) - digamma(x) - 1/x", "supremum", "0"),
        ("x^x", "infimum", "exp(-exp(-1))"),
        ("exp(x) - 2*x", "infimum", "2 - 2*log(2)"),
        ("erf(r)", "lipschitz", "2/sqrt(pi)"),
        ("max(exp(-z), z)", "infimum", "0.567143290409784"),
        ("r^2 - 1e13*exp(-(r - 1e6)^2)", "infimum", "-9000000000000.10"),
        ("r^2 - 1e13*exp(-(r - 1e6)^2)", "quasiconvex", False),
        ("abs(r - 5)^(3/2) + 3/2*(1 - exp(-r^2))", "quasiconvex", True),
        ("r^2*cos(r/1000)", "limit_upper", "none"),
        ("r^2*(1/2 + sin(r/1e400))", "infimum", "-oo"),
        ("r*(2 + cos(r/1000))", "limit_upper", "oo"),
        ("sin(r + r^2)", "limit_lower", "none"),
        ("1 - cos(w*r)", "supremum", "2"),
        ("a*(1 - cos(w*r))", "limit_upper", "none"),
        ("exp(abs(r)^5.5)/r^2 - 1/r^2", "smoothness", 3),
        ("sin(1/r) if r > 0 else 0", "supremum", "1"),
        ("1 - 0^abs(r)", "smoothness", -1),
        ("r^2*(1 + cos(r))", "symmetric", True),
        ("r^2*(1 - 1e-50) + 2*cos(r)", "convex", False),
        ("abs(r - pi) - abs(r - 3.14159265358979323846264338327950288419716)", "lipschitz", "2"),
        ("max(r^5 - r - 1, 0)^2", "infimum", "0"),
        ("(1 - cos(min(abs(r), pi)))*(1 - cos(min(abs(r - 3), pi)))", "infimum", "0"),
        ("exp(a*sin(r))", "supremum", "exp(a)"),
        ("acos(r)^2", "supremum", "pi**2"),
        ("exp(1e20*r) - r", "quasiconvex", True),
        ("1e-40*r + tanh(r)", "bounded", False),
        ("r*sin(r)", "limit_upper", "none"),
        ("r*sin(r)", "infimum", "-oo"),
        ("abs(sin(r))", "limit_lower", "none"),
        ("abs(sin(r))", "supremum", "1"),
        ("sin(r)^2 + cos(r)^2", "limit_upper", "1"),
        ("log(1 + exp(2*r)) - r", "symmetric", True),
        ("r/(exp(r) - 1) + r/2", "symmetric", True),
        ("abs(r)^101", "smoothness", 100),
        ("abs(r)^pi", "smoothness", 3),
        ("max(0, 1 - z)^20 + cos(z)", "smoothness", 19),
        ("abs(r)^3*log(r^2)", "smoothness", 2),
        ("r^4/log(1 + 1/abs(r))", "smoothness", 4),
        ("r^2*sin(1/r)", "smoothness", 0),
        ("exp(-1/r) if r > 0 else 0", "smoothness", "oo"),
        ("-log((1 - exp(-r^2/2))/r^2)", "smoothness", "oo"),
        ("max(-z, 0) + log(1 + exp(-abs(z)))", "smoothness", "oo"),
        ("min(r^2/(1/10 + r^2), abs(r)^(5/2))", "symmetric", True),
    ],
)
def test_values_are_exact_where_they_can_be(formula, name, expected):
    assert symloss.analyze(formula)[name].value == expected


def test_waves_of_different_angles_do_not_cancel():
    analysis = symloss.analyze("sin(r/log(r)) - sin(r/sqrt(log(r)))", domain="[3, oo)")
    assert analysis.limit_upper.value in (None, "none")
