"""The prover by itself, on terms."""

import pytest
from flint import fmpq

from symloss.algebra.balls import accurate, visible_sign
from symloss.algebra.display import text
from symloss.parse import parse_formula
from symloss.pieces.evaluate import OnSpan
from symloss.prove.chart import chart, is_zero
from symloss.prove.limits import last_zero, limit
from symloss.prove.region import Region, Span, explore
from symloss.prove.zeros import zeros
from symloss.terms import MINUS_OO, OO, ZERO, symbol
from symloss.terms.budget import OutOfBudget, allowance

X, A = symbol("x"), symbol("a")


def on_positives(formula, region=None):
    span = Span(X, ZERO, OO, region or Region())
    return OnSpan(span).term(parse_formula(formula).formula), span


@pytest.mark.parametrize(
    ("formula", "side", "expected"),
    [
        ("(1 + 1/x)^x", 1, "e"),
        ("sqrt(x^2 + x) - x", 1, "1/2"),
        ("exp(x)*(log(1 + exp(x)) - x)", 1, "1"),
        ("exp(x + exp(-x)) - exp(x)", 1, "1"),
        ("x*exp(x^2)*erfc(x)", 1, "1/sqrt(pi)"),
        ("log(log(2 + x))/log(2 + x)^(1/1000)", 1, "0"),
        ("x*(pi/2 - atan(x))", 1, "1"),
        ("x + 2*sin(x)", 1, "oo"),
        ("(x - sin(x))/x^3", -1, "1/6"),
        ("x^x", -1, "1"),
        ("(asinh(x) - x)/x^3", -1, "-1/6"),
        ("x*sin(1/x)", -1, "0"),
    ],
)
def test_limits(formula, side, expected):
    assert text(limit(*on_positives(formula), side)) == expected


def test_a_wave_has_no_limit():
    assert limit(*on_positives("sin(x) + 1/x"), 1) is None


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("x^2 - 2", [2**0.5]),
        ("x^3 - 3*x + 1", [0.347296355333861, 1.532088886237956]),
        ("x*exp(x) - 1", [0.567143290409784]),
        ("log(x) - x/3", [1.857183860207835, 4.536403654973527]),
        ("log(x) - x/e", [2.718281828459045]),
        ("x - 1e-30*exp(x)", [1e-30, 73.3731103138230]),
        ("exp(x) - 1 - x - x^2/2", []),
    ],
)
def test_zeros(formula, expected):
    found = [float(accurate(zero)) for zero in zeros(*on_positives(formula))]
    assert found == pytest.approx(expected, rel=1e-12, abs=0)


def test_a_double_zero_is_no_change_of_sign():
    assert [stretch.sign for stretch in chart(*on_positives("log(x) - x/e"))] == [-1]


@pytest.mark.parametrize(
    "formula", ["1e6*x^9 - exp(x/50)", "log(1 + x) - 9*atan(x)", "1/x^2 - 100*erfc(x/30)"]
)
def test_a_tail_starts_beyond_the_last_zero(formula):
    f, span = on_positives(formula)
    start = last_zero(f, span, 1)
    assert len({visible_sign(f, {X: start * fmpq(5, 4) ** k}) for k in range(60)}) == 1


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("log(x^2 + 2*x + 1) - 2*log(x + 1)", True),
        ("cosh(2*x) - 2*sinh(x)^2 - 1", True),
        ("sin(3*x) - 3*sin(x) + 4*sin(x)^3", True),
        ("atan(x) + atan(1/x) - pi/2", True),
        ("erf(x) + erf(-x)", True),
        ("log(1 + exp(x)) - x - log(1 + exp(-x)) + 1e-300", False),
    ],
)
def test_identities(formula, expected):
    assert is_zero(*on_positives(formula)) is expected


def test_a_region_splits_where_the_number_of_zeros_changes():
    def count(region):
        return len(chart(*on_positives("exp(x) - a*x", region))) - 1

    found = explore(Region({A: (MINUS_OO, OO)}), count)
    assert [text(region.bounds[A][0]) for region, zeros in found if zeros == 2] == ["e"]
    assert {zeros for _, zeros in found} == {0, 2}


def test_work_stops_at_its_allowance():
    with pytest.raises(OutOfBudget), allowance(100):
        on_positives("log(17 + exp(23*x) - x/29)")
