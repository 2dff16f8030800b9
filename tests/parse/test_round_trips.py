"""Whatever a formula is printed as, reading that gives the same function back."""

import math
from fractions import Fraction

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.mathtext import MathTextParser
from parse.agreement import agreeing_points

import symloss
from symloss import LossError, catalog
from symloss.formula.latex import to_latex
from symloss.formula.printing import to_text
from symloss.formula.symbolic import to_sympy
from symloss.formula.tree import TRUE, Node, apply, number, symbol
from symloss.parse import parse_formula

NUMBERS = st.sampled_from([2, 3, 12, -2, Fraction(1, 2), Fraction(-2, 3), Fraction(3, 10**7)])
NAMES = st.sampled_from(["r", "f", "sigma", "c_1", "scale", "y_hat"])
UNARY = st.sampled_from(["neg", "abs", "sqrt", "log", "atan", "tanh", "erf", "sign"])


def extended(trees):
    comparisons = st.builds(apply, st.sampled_from(["<", "<=", ">", ">=", "!="]), trees, trees)
    conditions = (
        comparisons
        | st.builds(apply, st.just("not"), comparisons)
        | st.builds(apply, st.sampled_from(["and", "or"]), comparisons, comparisons)
    )
    return (
        st.builds(apply, UNARY, trees)
        | st.builds(apply, st.sampled_from(["add", "mul", "div", "max"]), trees, trees)
        | st.builds(apply, st.sampled_from(["add", "mul"]), trees, trees, trees)
        | st.builds(apply, st.just("pow"), trees, NUMBERS.filter(lambda n: n < 9).map(number))
        | st.builds(apply, st.just("piecewise"), trees, conditions, trees, st.just(TRUE))
    )


TREES = st.recursive(NUMBERS.map(number) | NAMES.map(symbol), extended, max_leaves=10)
PRINTERS = {
    "sympy text": to_text,
    "typed": lambda node: to_text(node, caret=True),
    "latex": lambda node: f"${to_latex(node)}$",
}


@pytest.mark.parametrize("printer", PRINTERS)
@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(tree=TREES)
def test_random_trees(printer, tree):
    agreeing_points(parse_formula(PRINTERS[printer](tree)).formula, tree)


@pytest.mark.parametrize(
    "name", [e.name for e in catalog.builtin().entries if not e.is_multivariate]
)
def test_catalogue_losses(name):
    loss = catalog.builtin()[name]
    if len(loss.variables) > 1 or "sum" in to_text(loss.formula):
        pytest.skip("not a loss of one scalar")
    for printer in (*PRINTERS.values(), to_sympy):
        assert agreeing_points(parse_formula(printer(loss.formula)).formula, loss.formula)


def test_sympy_expressions_in_and_out():
    r, c = sympy.symbols("r c", real=True)
    loss = symloss.loss(c**2 * sympy.log(1 + 0.1 * (r / c) ** 2), c=sympy.Rational(1, 2))
    assert loss.expression == sympy.log(1 + 2 * r**2 / 5) / 4


def test_what_sympy_assumed_of_a_symbol_is_kept():
    x, a = sympy.Symbol("x", positive=True), sympy.Symbol(r"\alpha", negative=True)
    loss = symloss.loss(a * abs(x))
    assert str(loss).endswith("for x in (0, oo), alpha < 0")


def test_a_case_that_cannot_hold_is_left_out_of_the_expression():
    expression = symloss.loss("barron", alpha=0, c=1).expression
    assert float(expression.subs(sympy.Symbol("r", real=True), 2)) == pytest.approx(math.log(3))


@pytest.mark.parametrize(
    "expression",
    [
        sympy.I * sympy.Symbol("r"),
        sympy.zeta(sympy.Symbol("r")),
        sympy.Function("exp")(sympy.Symbol("r")),
        sympy.Symbol("r") + sympy.Symbol("r", real=True),
        sympy.Symbol("r") * sympy.Symbol("e"),
        sympy.Symbol("exit()"),
        sympy.Symbol("r") > 0,
        sympy.Symbol("r") * sympy.Float("1e5000"),
        sympy.Tuple(1, 2),
    ],
    ids=str,
)
def test_sympy_that_is_not_a_real_formula_is_refused(expression):
    with pytest.raises(LossError):
        symloss.loss(expression)


def test_results_with_decimals_and_other_calls_print():
    node = apply("add", apply("ceiling", symbol("q")), Node("decimal", value="-1.50e-7"))
    assert to_text(node) == "ceiling(q) - 1.50e-7"
    assert to_latex(node) == r"\left\lceil q\right\rceil - 1.50 \cdot 10^{-7}"
    assert float(to_sympy(node).subs(to_sympy(symbol("q")), 0.5)) == pytest.approx(1 - 1.5e-7)


def test_names_stay_text_in_latex():
    assert to_latex(symbol("input")) == r"\mathrm{input}"
    assert to_latex(symbol("alpha_def")) == r"\alpha_{\mathrm{def}}"
    assert to_latex(symbol("a_b_c")) == r"\mathrm{a\_b\_c}"
    assert to_latex(symbol(r"}\end")) == r"\mathrm{??end}"


def test_matplotlib_typesets_formulas_without_cases():
    formula = parse_formula("max(0, abs(r) - eps)^2/delta + erf(sqrt(y_hat))*1e-9").formula
    assert MathTextParser("path").parse(f"${to_latex(formula)}$").width > 0
