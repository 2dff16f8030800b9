"""Code for random losses of arrays, against the same operations in PyTorch."""

import random
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import symloss
from symloss.export import AccuracyWarning

torch = pytest.importorskip("torch")

CLASSES = 4
# Each is a formula with a slot for each operand, the operands' kinds, and the same in PyTorch.
VECTORS = [
    ("({} + {})", "vv", torch.add),
    ("({} - {})", "vs", torch.sub),
    ("({}*{})", "vv", torch.mul),
    ("({}*{})", "sv", torch.mul),
    ("({})^2", "v", torch.square),
    ("exp({}/3)", "v", lambda a: (a / 3).exp()),
    ("tanh({})", "v", torch.tanh),
    ("abs({})", "v", torch.abs),
    ("max({}, {})", "vv", torch.maximum),
    ("softplus({})", "v", lambda a: a.exp().log1p()),
    ("lgamma(1 + ({})^2)", "v", lambda a: (1 + a**2).lgamma()),
    ("softmax({})", "v", lambda a: a.softmax(0)),
    ("log_softmax({})", "v", lambda a: a.log_softmax(0)),
    ("log(1 - softmax({}))", "v", lambda a: (1 - a.softmax(0)).log()),
    ("where(q > 0, {}, {})", "qvv", lambda q, a, b: torch.where(q > 0, a, b)),
    ("({} + onehot(y))", "hv", torch.add),
    ("(stop_gradient({})*f)", "fv", lambda f, a: a.detach() * f),
]
SCALARS = [
    ("sum({})", "v", torch.sum),
    ("mean({})", "v", torch.mean),
    ("max({})", "v", torch.amax),
    ("logsumexp({})", "v", lambda a: a.logsumexp(0)),
    ("norm({} + 0.3)", "v", lambda a: (a + 0.3).norm()),
    ("({})[y]", "yv", lambda y, a: a[y]),
    ("({})[-1]", "v", lambda a: a[-1]),
    ("sum(({})[1:]*f[:-1])", "fv", lambda f, a: a[1:] @ f[:-1]),
    ("sum(({})[:-1]*onehot(y)[:-1])", "hv", lambda hot, a: a[:-1] @ hot[:-1]),
    ("log(sum(q^2*exp({})))", "qv", lambda q, a: (q**2 @ a.exp()).log()),
    ("sum(q^2*sigmoid({}))^-1", "qv", lambda q, a: 1 / (q**2 @ a.sigmoid())),
    ("acos(cosine_similarity({} + 3, q))", "qv", lambda q, a: _cosine(a + 3, q).acos()),
    ("({} - {})", "ss", torch.sub),
    ("({}*{})", "ss", torch.mul),
    ("log(1 + exp({}))", "s", lambda a: a.exp().log1p()),
]


def _cosine(a, b):
    return a @ b / a.norm() / b.norm()


def drawn(chance, kind, depth):
    """A formula, and a function of the inputs by name that computes it."""
    if kind not in "vs":
        return None, lambda inputs: inputs[kind]
    if kind == "v" and depth <= 0:
        name = chance.choice("ffq")
        return name, lambda inputs: inputs[name]
    choices = VECTORS if kind == "v" else SCALARS if depth > 0 else SCALARS[:-3]
    pattern, kinds, operation = chance.choice(choices)
    texts, functions = zip(*(drawn(chance, each, depth - 1) for each in kinds), strict=True)
    text = pattern.format(*filter(None, texts))
    return text, lambda inputs: operation(*(function(inputs) for function in functions))


def check(seed):
    chance, numbers = random.Random(seed), np.random.default_rng(seed)
    text, reference = drawn(chance, "s", chance.choice([2, 3]))
    loss = symloss.loss(f"{text} + f[y]*q[y]", var="f[K]; q[K], y")
    f, q = torch.tensor(numbers.normal(size=(2, CLASSES)))
    y = torch.tensor(seed % CLASSES)

    def expected(x):
        return (
            reference({"f": x, "q": q, "y": y, "h": torch.eye(CLASSES)[y].double()}) + x[y] * q[y]
        )

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AccuracyWarning)
        ours = symloss.lambdify(loss, "torch")
    auto = torch.autograd.functional
    wanted = expected(f), auto.jacobian(expected, f), auto.hessian(expected, f)
    followed = ours(f, q, y), auto.jacobian(lambda x: ours(x, q, y), f)
    for found, right in zip((*ours.evaluate(f, q, y), *followed), wanted + wanted[:2], strict=True):
        assert_allclose(found.detach(), right.detach(), rtol=1e-6, atol=1e-8, err_msg=text)


@pytest.mark.parametrize("seed", range(4))
def test_a_few_random_losses(seed):
    check(seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4, 30))
def test_more_random_losses(seed):
    check(seed)
