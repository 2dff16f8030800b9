import pytest
import sympy

import symloss
from symloss import LossError
from symloss.parse import parse_formula


def nested(before, after, times, core="r"):
    return before * times + core + after * times


def shared(times):
    expression = sympy.Symbol("r")
    for _ in range(times):
        expression = sympy.Add(expression, expression, evaluate=False)
    return expression


OVERSIZED = {
    "length": "r + " * 1_000_000 + "r",
    "length in LaTeX": r"\alpha + " * 500_000 + "r",
    "brackets": nested("(", ")", 5000),
    "calls": nested("exp(", ")", 2000),
    "bars": nested("|", "|", 5000),
    "signs": "-" * 9000 + "r",
    "negations": "1 if " + "not " * 4000 + "r > 0 else 0",
    "roots": "√" * 9000 + "r",
    "tower": "^".join("r" * 5000),
    "quotients": "/".join("r" * 5000),
    "braces": nested(r"\frac{1}{", "}", 1000),
    "functions in LaTeX": r"\log" * 4000 + " r",
    "quotients in LaTeX": "$" + "/".join("r" * 5000) + "$",
    "doubling shorthands": nested("acosh(", ")", 25),
    "doubling losses": nested("huber(", ")", 25),
    "many losses": "+".join([nested("huber(", ")", 5)] * 500),
    "names": "r + " + "+".join(f"a_{i}" for i in range(2000)),
    "digits": "r*" + "9" * 5000,
    "decimal exponent": "r*1e999999999",
    "endless decimal exponent": "r*1e" + "9" * 30,
    "constant tower": "r*9**9**9",
    "exponent": "(2*r)**(10**10)",
    "nested exponents": "((r^100)^100)^100",
    "root of a long number": "r*sqrt(10**4000 + 1)",
    "exponentials": "r*abs(sin(exp(exp(100))))",
    "product of long numbers": "r*" + "*".join(["1e999"] * 3000),
    "sum of long fractions": "r+" + "+".join(f"1/(1e990+{i})" for i in range(1000)),
    "shared SymPy parts": shared(40),
}


@pytest.mark.parametrize("kind", OVERSIZED)
def test_oversized_formulas_are_refused_with_the_limit(kind):
    with pytest.raises(LossError, match="the limit"):
        symloss.loss(OVERSIZED[kind])


@pytest.mark.parametrize(
    "options",
    [{"q": 10**10}, {"q": 10**5000}, {"assume": "q > 9^9^9"}, {"domain": "(0, 9^9^9)"}],
    ids=["value", "long value", "assumption", "domain"],
)
def test_oversized_options_are_refused_with_the_limit(options):
    with pytest.raises(LossError, match="the limit"):
        symloss.loss("abs(r)^q", **options)


@pytest.mark.parametrize(
    "text",
    [
        nested("exp(", ")", 55),
        nested(r"\exp\left(", r"\right)", 55),
        nested(r"\frac{1}{", "}", 55),
        " + ".join(f"r^{i}" for i in range(2000)),
        " else ".join(f"{i} if r < {i}" for i in range(500)) + " else r",
        "r*" + "9" * 1000,
    ],
    ids=lambda text: text[:20],
)
def test_large_formulas_within_the_limits_are_read(text):
    assert parse_formula(text).formula.symbols() == ("r",)
