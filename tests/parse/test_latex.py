from pathlib import Path

import pytest
from parse.agreement import agreeing_points

import symloss
from symloss import LossError, catalog
from symloss.formula.printing import to_text
from symloss.parse import parse_formula
from symloss.parse.roles import new_loss

LINES = Path(__file__).with_name("papers.txt").read_text(encoding="utf-8").splitlines()
PAPERS = [line.split(" ==> ") for line in LINES if not line.startswith("#")]

REFUSED = [
    (r"\Phi^{-1}(p)", "inverse or a reciprocal", r"\Phi"),
    (r"\Gamma^{-1}(x)", "inverse or a reciprocal", r"\Gamma"),
    (r"\sigma^{-1}(p)", "power of a function", r"\sigma"),
    (r"\sigma^2(-z)", "power of a function", r"\sigma"),
    (r"\psi^{2}(x)", "power of a function", r"\psi"),
    (r"$r^2 + (r-1$", "never closed", "(r-1"),
    (r"\left( r \right]", "cannot stand", "]"),
    (r"\frac{r}", "ends too soon", ""),
    (r"\farc{r}{2}", r"Did you mean \\frac", r"\farc"),
    (r"\sum_i r_i^2", "one sample", r"\sum"),
    (r"$r^10$", "first digit", "10"),
    (r"$e^-z$", "braces around the exponent", "-z"),
    (r"$r^2^3$", "second exponent", "^3"),
    (r"r^2/2\sigma^2", r"Use \\frac", "/2"),
    (r"\log p \cdot \log p q", "argument ends", r"\log"),
    (r"\log p / 2", "argument ends", "/ 2"),
    (r"\log 2 \cosh r", "argument ends", r"\log"),
    (r"\log(1 + r)^2", "inside the function or outside", r"\log"),
    (r"\log{r}^2", "inside the function or outside", r"\log"),
    (r"\log^{-1} r", "inverse or a reciprocal", r"\log"),
    (r"2\frac{1}{2} r", "mixed number", r"\frac"),
    (r"$2{r + 1}$", "Braces do not print", "r + 1"),
    (r"${1 - p}^2$", "Braces do not print", "1 - p"),
    (r"$|r - 2|r| - 1|$", "which bars", "| - 1"),
    (r"$|r|_\epsilon$", "subscript", r"_\eps"),
    (r"\phi(1 - z)", "no function called phi", r"\phi"),
    (r"\alpha(r)", "no function called alpha", r"\alpha"),
    (r"\max(0, margin - z)", "one name or a product", "margin"),
    (r"$c_max r$", "one letter", "_max"),
    (r"\max_k r", "subscript on max", "_k"),
    (r"$w^T x$", "transpose", "^T"),
    (r"$y^{(i)} - f$", "index", "^{(i)}"),
    (r"r^2 \qquad (3)", "operator is missing", "(3)"),
    (r"r^2, \quad \delta", "comma", r"\delta"),
    (r"\alpha r^2, \alpha \in \mathbb{R}", "alpha real", r"\alpha \in"),
    (r"r^2, r \neq 0", "one interval", r"r \neq"),
    (r"\frac{d}{dr} r^2", "derivative", r"\frac"),
    (r"\frac{\mathrm{d}^2 L}{\mathrm{d} r^2}", "derivative", r"\frac"),
    (r"\\frac{1}{2} r^2", "doubled", r"\\frac"),
    (r"r^2 \\ r^4", "cannot stand", r"\\ r"),
    (r"$r^2$ $r$", "dollar signs", "$ $"),
    (r"\varepsilon r^2 + \epsilon", "one name", r"\varepsilon"),
    (r"\text{if } r", "cannot stand", "if"),
    (r"\input{r}", "no meaning", r"\input"),
]


def read(text):
    return new_loss(parse_formula(text, catalog.builtin()), None, ())


@pytest.mark.parametrize(("latex", "typed"), PAPERS)
def test_formulas_as_papers_print_them(latex, typed):
    found, wanted = read(latex), read(typed)
    assert found.variable == wanted.variable
    assert agreeing_points(found.formula, wanted.formula)


@pytest.mark.parametrize(("text", "cause", "place"), REFUSED)
def test_what_could_be_misread_is_refused_at_its_place(text, cause, place):
    with pytest.raises(LossError, match=cause) as error:
        symloss.loss(text)
    *_, line, caret = str(error.value).splitlines()
    assert line[caret.index("^") :].startswith(place)


@pytest.mark.parametrize("text", [r"\log p = r", r"$z = 1 - z$", r"r^{2} = 1", r"$L = r = 2$"])
def test_an_equation_is_not_a_heading(text):
    with pytest.raises(LossError):
        symloss.loss(text)


def test_conventions_that_were_relied_on_are_noted():
    notes = " ".join(symloss.loss(r"-\log \sigma(y f(x))").notes)
    assert "logistic function" in notes
    assert "prediction f" in notes


@pytest.mark.parametrize("text", [r"\sigma(2r)^2 + \sigma^2", "$f(x)^2 + x$"])
def test_a_convention_is_refused_where_its_name_has_another_use(text):
    with pytest.raises(LossError, match="cannot also stand alone"):
        symloss.loss(text)


def test_assumptions_and_domains_in_latex():
    loss = symloss.loss(r"\tau x^2", assume=r"\tau \in (0, 1]", domain=r"[0, \infty)")
    assert [to_text(a) for a in loss.assumptions] == ["0 < tau", "tau <= 1"]
    assert str(loss.variable.domain) == "[0, oo)"


def test_ranges_may_follow_the_formula():
    found = symloss.loss(r"L(r) = |r|^q, \quad 1 \le q < 2, \; r \in [0, c].")
    assert found == symloss.loss("abs(r)^q", assume="1 <= q < 2", domain="[0, c]")
    assert symloss.loss(r"L(r) = r^2, \quad r \in \mathbb{R}") == symloss.loss("r^2")


@pytest.mark.parametrize("ranges", ["r < r", "1 < r < 0", r"c < 2\infty", "|r| < 1"])
def test_a_range_that_is_no_interval_is_refused(ranges):
    with pytest.raises(LossError, match=r"domain"):
        symloss.loss(f"c r^{{2}}, {ranges}")


def test_ranges_reach_a_loss_of_several_variables():
    found = symloss.loss(r"c \cdot a^{2}/b, \quad b > 1, c < 0", var="a,b")
    assert found == symloss.loss("c*a^2/b", var="a,b", domain="b > 1", assume="c < 0")


@pytest.mark.parametrize(
    ("latex", "typed"),
    [
        (r"\Gamma^{2}(x)", "gamma(x)^2"),
        (r"\Phi^2(x)", "normal_cdf(x)^2"),
        (r"\log I_0^{2}\left(x\right)", "log(i0(x)^2)"),
        (r"\log\Gamma{\left(x \right)}", "lgamma(x)"),
        (r"\psi^{(0)}{(x)}", "digamma(x)"),
        (r"\sigma^{-2}(x - 1)^2", "sigma^(-2)*(x - 1)^2"),
        (r"\log^2(1 + r^2)", "log(1 + r^2)^2"),
        (r"\Gamma^{1/2}(x - 1)", "Gamma^(1/2)*(x - 1)"),
        (r"\Gamma^{2} x", "Gamma^2*x"),
    ],
)
def test_a_function_keeps_its_argument_past_a_power_or_a_brace(latex, typed):
    assert symloss.loss(latex).formula == symloss.loss(typed).formula
