"""Every fact in every function's definition, held against Arb's values at points."""

import pytest
import sympy
from flint import arb, arb_series, fmpq

import symloss
from symloss.algebra.balls import enclose, precision, taylor, with_growth_apart
from symloss.formula.printing import to_text
from symloss.formula.symbolic import to_sympy
from symloss.formula.tree import apply, number
from symloss.formula.tree import symbol as name_of
from symloss.functions import FUNCTIONS, Function
from symloss.terms import HALF, MINUS_OO, OO, PI, ZERO, as_term, exp, symbol
from symloss.terms.budget import Undecided

U = symbol("u")
_SIZES = [fmpq(*q) for q in ((1, 1000), (2, 7), (1, 2), (9, 10), (1, 1), (5, 2), (7, 1), (83, 2))]
_POINTS = sorted([fmpq(0), *_SIZES, *(-size for size in _SIZES)])

every_function = pytest.mark.parametrize(
    "f", [f for f in FUNCTIONS.values() if (f.order or 0) <= 4], ids=lambda f: f.name
)


@pytest.fixture(autouse=True)
def many_bits():
    with precision(3000):
        yield


def truth(f, u):
    """By Arb's routine for one value, which the definitions do not use."""
    u = arb(u)
    if f.sympy == "besseli":
        return (u / 2) ** f.order * (u * u / 4).hypgeom_0f1(f.order + 1, regularized=True)
    if f.sympy == "polygamma" and f.order:
        return (-1) ** (f.order + 1) * arb.fac_ui(f.order) * arb(f.order + 1).zeta(u)
    return getattr(u, f.name)()


def points(f):
    return [q for q in _POINTS if enclose(f.clearance(as_term(q))) > 0]


def agree(a, b, digits=40):
    return abs(a - b) < (1 + abs(b)) / 10**digits


def at(term, u):
    return enclose(term, {U: u})


@every_function
def test_values_and_closed_forms(f):
    for q in points(f):
        assert agree(at(f(U.term), q), truth(f, q))
        assert agree(enclose(f(as_term(q))), truth(f, q))
        assert not f.definition or agree(at(f.definition(U.term), q), truth(f, q))
    if f.known_point:
        assert agree(enclose(f.known_point[1]), truth(f, enclose(f.known_point[0])))


@every_function
def test_the_derivative_and_the_taylor_coefficients(f):
    step = fmpq(1, 10**60)
    for q in points(f):
        before, here, after = (truth(f, q + k * step) for k in (-1, 0, 1))
        _, slope, half_curvature = taylor(f(U.term), U, arb(q), 3)
        assert agree(slope, (after - before) / (2 * step))
        assert agree(half_curvature, (after - 2 * here + before) / (2 * step**2))
        if not (f.quotient or f.exponential_of):
            assert agree(at(f.derivative(U.term), q), slope)


@every_function
def test_a_wide_ball_encloses_all_its_points(f):
    term = f(U.term)
    for a, b in zip(points(f), points(f)[2:], strict=False):
        for form in (term, *(with_growth_apart(term, {U: end}) for end in (a, b))):
            with precision(64):
                wide = taylor(form, U, arb(a).union(arb(b)), 6)
            for q in (a, (2 * a + b) / 3, b):
                assert all(map(arb.overlaps, wide, taylor(term, U, arb(q), 6)))
                value = at(form, q)
                assert agree(value, truth(f, q)) or not value.is_finite()


@every_function
def test_there_is_no_value_outside_the_domain(f):
    for q in set(_POINTS) - set(points(f)):
        if f.includes_ends and f.clearance(as_term(q)) is ZERO:
            assert agree(enclose(f(as_term(q))), truth(f, q))
            continue
        assert not at(f(U.term), q).is_finite()
        with pytest.raises(symloss.LossError):
            symloss.loss(f"r + {to_text(apply(f.name, number(0)))[:-2]}{q})")


@every_function
def test_bounds_monotonicity_and_the_inverse(f):
    values = [truth(f, q) for q in points(f)]
    lowest, highest = f.bounds
    assert lowest is MINUS_OO or all(value > enclose(lowest) for value in values)
    assert highest is OO or all(value < enclose(highest) for value in values)
    if f.monotone:
        steps = (b - a for a, b in zip(values, values[1:], strict=False))
        assert all(f.monotone.direction * step > 0 for step in steps)
    if f.inverse:
        assert all(agree(at(f.inverse(U.term), truth(f, q)), arb(q)) for q in points(f))


@every_function
def test_limits_at_the_ends_of_the_domain(f):
    if not f.monotone:
        return
    for side, end, limit in zip((-1, 1), f.domain, f.monotone[1:], strict=True):
        near = side * arb(10) ** 30 if end.is_infinite else enclose(end) - side * arb(10) ** -30
        if limit.is_infinite:
            assert truth(f, near) * limit.leading_sign > 50
        else:
            assert agree(truth(f, near), enclose(limit), digits=10)


@every_function
def test_identities(f):
    for q in points(f):
        if f.reflection:
            assert agree(truth(f, -q), at(f.reflection.apply(f(U.term)), q))
        if f.increment:
            assert agree(truth(f, q + 1) - truth(f, q), at(f.increment(U.term), q))


@every_function
def test_an_expansion_errs_by_no_more_than_its_remainder(f):
    for end, expansion in f.asymptotics.items():
        valid = [q for q in points(f) if not end.is_infinite or q * end.leading_sign > 0]
        if end.is_infinite:
            valid.append(fmpq(1000 * end.leading_sign))
        for count in (2, 4, 7, 12):
            approximation, remainder = expansion(U.term, count)
            for q in valid:
                error = abs(truth(f, q) - at(approximation, q))
                assert error < abs(at(remainder, q)) or (remainder is ZERO and agree(error, 0))


@every_function
def test_it_is_read_back_and_is_the_same_in_sympy(f):
    tree = apply(f.name, name_of("x"))
    q = points(f)[-2]
    for text in (to_text(tree), to_text(tree, caret=True)):
        assert symloss.loss(text, domain="(1/4, 1/2)").formula == tree
    value = to_sympy(tree).subs(sympy.Symbol("x", real=True), sympy.Rational(str(q)))
    assert agree(arb(str(value.evalf(50))), truth(f, q))


def test_a_fact_that_is_left_out_gives_unknown(monkeypatch):
    bare = Function(
        name="erfi",
        domain=(MINUS_OO, OO),
        derivative=lambda u: 2 * exp(u**2) / PI**HALF,
        enclosure=arb_series.erfi,
    )
    monkeypatch.setitem(FUNCTIONS, "erfi", bare)
    loss = symloss.Loss(apply("erfi", name_of("r")), symloss.loss("r").variables)
    analysis = symloss.analyze(loss)
    assert analysis.convex.value is False
    assert {analysis[name].value for name in ("bounded", "limit_lower", "limit_upper")} == {None}
    with pytest.raises(Undecided):
        Function(name="f", domain=(MINUS_OO, OO)).derivative(U.term)
