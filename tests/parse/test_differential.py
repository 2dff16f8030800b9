"""Random NumPy and PyTorch functions: symloss gives the same numbers, or seldom refuses."""

import random

import numpy as np
import pytest
from parse.running import draw, generated, real_function

from symloss import LossError

# Each is defined for all real arguments.
SHARED = {
    1: ["-{}", "abs({})", "{}**2", "{m}.abs({})", "{m}.square({})", "{m}.tanh({})", "{m}.sin({})",
        "{m}.exp(-{m}.abs({}))", "{m}.log1p({}**2)", "{m}.sqrt(1 + {}**2)", "{m}.sign({})",
        "{m}.log({m}.cosh({}))", "{m}.arctan({})", "{m}.clip({}, -1, 0.5)", "{}.clip(min=0)",
        "{}/2", "(1 - {})", "math.pi*{}", "c*{}", "({} + c)"],
    2: ["({} + {})", "({} - {})", "{}*{}", "{}/(1 + {}**2)", "{m}.maximum({}, {})",
        "{m}.minimum({}, {})", "{m}.logaddexp({}, {})", "({} > 0.3)*{}"],
    3: ["{m}.where({} < 0.5, {}, {})"],
}  # fmt: skip
OWN = {
    "np": {1: ["np.power({}, 3)", "scipy.special.expit({})", "scipy.special.erf({})",
               "np.fabs({})", "scipy.special.huber(0.7, {})", "np.maximum(0, {})",
               "({} >= 0).astype(float)", "scipy.special.gammaln(1 + {}**2)"]},
    "torch": {1: ["F.relu({})", "F.softplus({})", "torch.sigmoid({})", "{}.pow(2)", "F.elu({})",
                  "F.logsigmoid({})", "{}.clamp(max=1)", "({} >= 0).double()", "{}.detach()"],
              2: ["torch.max({}, {})", "F.smooth_l1_loss({}, {}, reduction='none', beta=0.5)",
                  "F.mse_loss({}, {}, reduction='none')"]},
}  # fmt: skip
ENDINGS = ["{}", "{}.mean()", "{m}.sum({})", "2*{m}.mean({}) + 1", "{m}.sqrt(({}**2).mean() + 1)",
           "{}.sum(1).mean()", "{m}.mean({}, axis=-1)", "{m}.amax({}, 1).sum()",
           "{}.sum()/{first}.shape[0]"]  # fmt: skip
SIGNATURES = ["pred, target", "y_true, y_pred", "x, y", "input, target, weight", "u, v", "p, t"]


def expression(rng, library, names, depth):
    if depth == 0:
        return rng.choice(names)
    arity = rng.choices([1, 2, 3], [6, 4, 1])[0]
    template = rng.choice(SHARED[arity] + OWN[library].get(arity, []))
    parts = (
        expression(rng, library, names, depth - 1 - (k > 0) * (depth > 1)) for k in range(arity)
    )
    return f"({template.format(*parts, m=library)})"


def function(rng, library):
    """Its source, and the names of its arguments."""
    arguments = rng.choice(SIGNATURES).split(", ")
    local = rng.choice(["d", "e", "pi", "clip", "loss"])
    lines = [
        rng.choice(['"""A loss."""', "# A loss.", "assert c != 0"]),
        f"{local} = {arguments[0]} - {arguments[1]}",
        f"{local} {rng.choice(['=', '= ' + local + ' +', '+=', '*='])} "
        + expression(rng, library, [local, local, *arguments], 1),
        "return "
        + rng.choice(ENDINGS).format(
            expression(rng, library, [local], 2), m=library, first=arguments[0]
        ),
    ]
    heading = f"def f({', '.join(arguments)}, c: float = {rng.choice([0.5, 2, -1.5])}):"
    return "\n    ".join([heading, *lines]), arguments


def refusals(library, seeds):
    refused = []
    for seed in seeds:
        source, arguments = function(random.Random(seed), library)
        rng = np.random.default_rng(seed)
        inputs = [draw("unit[N,K]" if n == "weight" else "real[N,K]", rng) for n in arguments]
        wanted = real_function(f"# {library}.\n{source}")(*(x.copy() for x in inputs))
        try:
            found = generated(source)(*inputs)
        except LossError as error:
            refused.append(f"{source}\n{error}")
        else:
            assert np.shape(found) == wanted.shape, source
            np.testing.assert_allclose(found, wanted, rtol=1e-7, atol=1e-9, err_msg=source)
    return refused


@pytest.mark.parametrize("library", ["np", "torch"])
def test_a_few_random_functions(library):
    assert not refusals(library, range(4))


@pytest.mark.slow
@pytest.mark.parametrize("library", ["np", "torch"])
def test_many_random_functions(library):
    refused = refusals(library, seeds := range(4, 84))
    assert len(refused) < 0.05 * len(seeds), "\n\n".join(refused)
