"""Pasted functions and classes, against what they give when they are run."""

import random
import re
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from parse.running import assert_same, draw, generated, real_function
from pytest import approx

import symloss
from symloss import LossError
from symloss.parse import parse_formula
from symloss.parse.roles import new_loss, refined

_TEXT = Path(__file__).with_name("pasted_losses.txt").read_text()
_PARTS = re.split(r"^# inputs: (.*)\n", _TEXT, flags=re.MULTILINE)[1:]
PASTED = {
    re.findall(r"^(?:def|class) (\w+)", source, re.MULTILINE)[-1]: (source, specs.split())
    for specs, source in zip(_PARTS[::2], _PARTS[1::2], strict=True)
}
QUICK = ("pinball", "DiceLoss", "huber_by_masks", "make_expectile", "ridge", "squeezed")


@pytest.mark.parametrize(
    "name", [n if n in QUICK else pytest.param(n, marks=pytest.mark.slow) for n in PASTED]
)
def test_a_pasted_loss_gives_what_it_gives_when_run(name):
    source, specs = PASTED[name]
    inputs = [draw(spec, np.random.default_rng(k)) for k, spec in enumerate(specs)]
    assert_same(generated(source)(*inputs), real_function(source)(*inputs))


@pytest.mark.parametrize(
    ("name", "signature", "reduction"),
    [
        ("FocalLoss", "f", "mean"),
        ("multiclass_focal", "logits[K]; labels", "mean"),
        ("distillation", "student[D]; teacher[D]", "mean"),
        ("negative_binomial", "mu, theta; y", "sum"),
        ("ppo", "log_probs; old_log_probs, advantages", "mean"),
        ("negative_cosine", "p[D]; z[D]", "none"),
        ("ridge", "w[D]; X[N, D], y[N]", "none"),
        ("smape", "f", "mean"),
    ],
)
def test_the_roles_of_its_arguments(name, signature, reduction):
    loss = symloss.loss(PASTED[name][0])
    assert (loss.signature, loss.reduction) == (signature, reduction)


@pytest.mark.parametrize(
    ("source", "inputs", "value"),
    [
        ("def f(pred, target): return torch.max(0.9*(target - pred), 0.1*(pred - target))",
         (1.0, 3.0), 1.8),
        ("def f(y_true, y_pred): return np.mean(np.maximum(y_true - y_pred, 0))", ([3.], [1.]), 2),
        ("def f(pred, target, s): return (torch.exp(-s)*(pred - target)**2 + s).mean()",
         ([1.0], [3.0], [0.0]), 4),
        ("def f(x, eps): return torch.clip(x, 1 - eps, 1 + eps).mean()", ([1.0, 2.0], 0.2), 1.1),
        ("def f(pred, unused, target): return (pred - target)**3", (1.0, None, 3.0), -8),
        ("def f(r, c=2, weight=1): return abs(c*r*weight)", (1.0, -2.0, -3.0), 6),
        ("def f(r, gamma=2): return abs(r)**gamma", (3.0, 0.0), 1),
        ("def f(p, y): return p - y*np.log(p)", (np.e, 2.0), np.e - 2),
        ("def f(x, t): return (2*F.mse_loss(x, t)).mean()", ([1.0, 3.0], [0.0, 0.0]), 10),
        ("lambda target, pred: (pred - target)**3", (1.0, 3.0), 8),
    ],
)  # fmt: skip
def test_a_function_keeps_its_signature(source, inputs, value):
    assert symloss.lambdify(source)(*inputs) == approx(value)


@pytest.mark.parametrize(
    ("body", "formula"),
    [
        ('"""A docstring with $\\alpha$."""; return r**2', "r^2"),
        ("r = abs(r); return r**3", "abs(r)^3"),
        ("d = r + 1; d *= 2; return d**2", "((r + 1)*2)^2"),
        ("small = abs(r) < 1; return torch.where(small, r**2, 1)", "r^2 if abs(r) < 1 else 1"),
        ("e = r - 1; pi = 2; clip = e**pi; return clip", "(r - 1)^2"),
        ("d = r.clone(); d.abs_().mul_(3); return d + r", "abs(r)*3 + r"),
        ("accuracy = r.argmax(); return r**2", "r^2"),
        ("c = r.abs().item(); return c*r", "stop_gradient(abs(r))*r"),
    ],
)
def test_ordinary_python_is_read(body, formula):
    assert symloss.loss(f"def g(r): {body}").formula == symloss.loss(formula).formula


@pytest.mark.parametrize(
    "wrapped",
    [
        "```python\n{}\n```",
        "\ufeff{}\r\n",
        "import torch\nEPS = 1\n\n{}\n\nif __name__ == '__main__':\n    print(f(1))",
    ],
)
def test_what_comes_along_with_a_pasted_function(wrapped):
    source = wrapped.format("def f(r):\r\n\u00a0\u00a0return r**2")
    assert symloss.loss(source).formula == symloss.loss("r^2").formula


def test_methods_may_be_pasted_without_their_class():
    source = """
        def __init__(self, pi=0.5):
            self.pi = pi

        def forward(self, r):
            return torch.sqrt(r**2 + self.e) + self.pi*self.clip
    """
    loss = symloss.loss(source, e=5, clip=2)
    assert symloss.lambdify(loss)(2.0) == approx(4)


def test_a_reduction_argument_is_kept():
    source, specs = PASTED["weighted_l1"]
    inputs = [draw(spec, np.random.default_rng(k)) for k, spec in enumerate(specs)]
    function, wanted = generated(source), real_function(f"# torch.\n{source}")
    for reduction in ("none", "sum", "mean"):
        assert_same(function(*inputs, None, reduction), wanted(*inputs, reduction=reduction))


def test_an_optional_argument_is_read_at_its_default_unless_it_is_declared():
    source = PASTED["weighted_l1"][0]
    with pytest.raises(ValueError, match="weight"):
        generated(source)([1.0], [3.0], [2.0])
    assert generated(source, var="input; target, weight")([1.0], [3.0], [2.0]) == 4


def test_settings_come_from_the_caller_or_from_a_last_line():
    source = PASTED["FocalLoss"][0]
    loss = symloss.loss(source, gamma=3, reduce=False)
    assert (loss.values["gamma"].value, loss.reduction) == (3, "none")
    assert symloss.loss(f"{source}criterion = FocalLoss(1, 3, reduce=False)").reduction == "none"


def test_a_branch_on_a_parameter_limits_its_range():
    source = PASTED["sigmoid_focal"][0]
    with pytest.raises(LossError, match="out of range"):
        symloss.loss(symloss.loss(source), alpha=-1)
    assert "alpha" not in symloss.loss(source, alpha=-1).formula.symbols()


def test_an_array_of_another_rank_is_not_taken_for_a_batch():
    function = generated("def f(x): return x.softmax(1)[:, 0].mean()")
    with pytest.raises(ValueError, match="x"):
        function(np.zeros((2, 3, 3)))


OVERLAP = "1 - 2*(pred*target).sum()/(pred.sum() + target.sum())"


@pytest.mark.parametrize(
    ("body", "accepted", "refused"),
    [
        (f"return {OVERLAP}", "N,1 N,1", "N,1 N"),
        ("return (pred*target).sum() + (pred**2).sum()", "N,K N,1", "N,1 N"),
        ("return ((pred.squeeze(1) - target)**2).mean()", "N,1 N", "N,1 N,1"),
        ("return ((pred - target.view_as(pred))**2).mean()", "N,1 N", "N,K N"),
        ("return ((pred - target)**2).sum()/pred.size(0)", "K,K,1 K,K,1", "K,K,1 K,K"),
        ("return (pred**2)[target > 0.5].sum()", "K,K K,K", "K,K K"),
        ("d = pred**2; d[target > 0.5] = 0; return d.mean()", "K,K K,K", "K,K K"),
    ],
)
def test_shapes_that_the_function_would_pair_otherwise_are_refused(body, accepted, refused):
    def arrays(shapes):
        rng = np.random.default_rng(0)
        return [draw(f"unit[{shape}]", rng) for shape in shapes.split()]

    source = f"def f(pred, target):  # In torch.\n    {body}"
    function = generated(source)
    assert_same(function(*arrays(accepted)), real_function(source)(*arrays(accepted)))
    with pytest.raises(ValueError, match="shape"):
        function(*arrays(refused))


def test_a_value_that_takes_the_other_branch_is_refused():
    function = generated("def f(r, scale=2): return r**2*scale if scale > 0 else r**2")
    assert function(3.0, scale=0.5) == 4.5
    for scale in (0, -1.0):
        with pytest.raises(ValueError, match="generated for scale > 0"):
            function(3.0, scale=scale)


def test_a_function_of_p_has_its_values_beyond_the_probabilities():
    assert generated("def f(p): return (1 - p)**2")([-1.0, 3.0]).tolist() == [4, 4]
    assert generated("def f(p): return p - np.log(p)")(2.0) == approx(2 - np.log(2))


def test_a_whole_exponent_keeps_its_values_at_a_negative_base():
    function = generated("def f(pred, target, power=2): return (pred - target)**power")
    assert function([-3.0, 2.0], 0.0).tolist() == [9, 4]
    with pytest.raises(ValueError, match="power"):
        function(1.0, 0.0, 3)


def test_the_code_is_not_run(tmp_path):
    path = tmp_path / "made"
    source = f"made = open({str(path)!r}, 'w')\ndef f(r, c=open({str(path)!r}, 'w')): return r**2"
    assert symloss.loss(source).formula == symloss.loss("r^2").formula
    assert not path.exists()


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def f(r):\n  return r^2", r"Line 2: .*Write \*\*"),
        ("def f(r):\n  return r +", "Line 2 is not valid Python"),
        ("def f(r):\n  d = helper(r)\n  return d", "Line 2: There is no function called helper"),
        ("def f(r):\n  d = r\n  d *= 2\n  return r", "also changes another name"),
        ("def f(r):\n  r[0] = 1\n  return r.sum()", "can be assigned"),
        ("def f(r):\n  while r > 1: r = r/2\n  return r", "kind of statement"),
        ("def f(r):\n  if r > 0: return r", "both sides|None"),
        ("def f(r):\n  d = r**2", "gives None"),
        ("def f(r): return r**2, r", "a tuple"),
        ("def f(r):\n  a = b = []\n  a.append(r)\n  return sum(b)", "another name"),
        ("def f(r):\n  a = [0]\n  for x in r: a.append(x)\n  return sum(a)", "append needs"),
        ("def f(r, w): return (w*torch.cat([r, r])).sum()", "Joined arrays"),
        ("def f(pred, target): return (pred - target.long())**2", "Rounding"),
        ("def f(r): return torch.stack([r, -r])", "Joined arrays"),
        ("def f(r): return torch.einsum('ij,ji->', r, r)", "swap or repeat"),
        ("def f(r): return r[r > 0]", "summed or averaged"),
        ("def f(r): return f(r)", "20 deep"),
        ("def f(r): return r**2\ndef g(r): return r", "Which of f, g"),
        ("@halved\ndef f(r): return r**2", "decorator"),
        ("def f(r):\n  rescale(r)\n  return r", "may change the loss"),
        ("class A:\n  def forward(self, r):\n    self.n += 1\n    return r", "its own state"),
        ("def f(r):\n" + "  r = r*r + r\n" * 40 + "  return r", "too large"),
        ("def f(r):\n" + "  if r > 1: r = r + 1\n" * 40 + "  return r", "too large"),
        ("def f(r):\n  for i in range(10**9): pass\n  return r", "too large|written out"),
        ("def f(r):\n  for i in range(999):\n    for j in range(999): pass", "too large"),
        ("def f(r): return " + "-" * 5000 + "r", "too deeply"),
    ],
)
def test_what_cannot_be_followed_is_refused(source, cause):
    start = time.process_time()
    with pytest.raises(LossError, match=cause):
        symloss.loss(source)
    assert time.process_time() - start < 5


def mutated(rng):
    """A pasted loss with one of its words or signs swapped for another of them, or left out."""
    source = rng.choice(list(PASTED.values()))[0]
    words = list(re.finditer(r"\w+|\*\*|[-+*/<>]|\([\w =,-]*\)|\[[\w :,]*\]", source))
    old, new = rng.choice(words), rng.choice([*(w[0] for w in words), "", "None", "()", "[]", "''"])
    return source[: old.start()] + new + source[old.end() :]


@pytest.mark.parametrize("count", [150, pytest.param(1500, marks=pytest.mark.slow)])
def test_damaged_code_is_read_or_refused(count):
    rng = random.Random(count)
    for _ in range(count):
        with suppress(LossError):
            refined(new_loss(parse_formula(mutated(rng)), None, ()))
