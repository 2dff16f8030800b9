"""Arrays of labels, padding, slices, masks and stop_gradient, against PyTorch's own operations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import symloss
from symloss import LossError

torch = pytest.importorskip("torch")
F = torch.nn.functional

slow = pytest.mark.slow
chance = np.random.default_rng(0)
PADDED = torch.tensor([1, -100, 3, 0, -100])


def real(*shape):
    return torch.tensor(chance.normal(size=shape))


def labels(classes, *shape):
    return torch.tensor(chance.integers(classes, size=shape))


def next_token(f, y):
    return F.cross_entropy(f[:, :-1].flatten(0, 1), y[:, 1:].flatten(), reduction="sum")


def batch_hard(d, y):
    same = y[:, None] == y
    return (d.masked_fill(~same, -np.inf).amax(1) - d.masked_fill(same, np.inf).amin(1)).sum()


def cox(f, t):
    return (f.expand(5, 5).masked_fill(t < t[:, None], -np.inf).logsumexp(1) - f).sum()


def case(source, var, reference, *inputs, marks=slow):
    return pytest.param(source, var, reference, inputs, id=source[:50], marks=marks)


CASES = [
    case(
        "-mean(log_softmax(f)[arange(len(y)), y])",
        None,
        F.cross_entropy,
        *(real(5, 4), labels(4, 5)),
        marks=(),
    ),
    case(
        "-sum(w[y[i]]*log_softmax(f[i])[y[i]] for i if y[i] >= 0)/sum(w[y[i]] for i if y[i] >= 0)",
        "f[N, K]; y[N], w[K]",
        lambda f, y, w: F.cross_entropy(f, y, w),
        *(real(5, 4), PADDED, real(4).exp()),
        marks=(),
    ),
    case(
        "sum(where(y != -100, -sum(onehot(where(y != -100, y, 0))*log_softmax(f), axis=-1), 0))",
        "f[N, K]; y[N]",
        lambda f, y: F.cross_entropy(f, y, reduction="sum"),
        *(real(5, 4), PADDED),
    ),
    case(
        "-sum(log_softmax(f, axis=1)[i, y[i, h], h] for i for h)/size(y)",
        "f[N, K, H]; y[N, H]",
        F.cross_entropy,
        *(real(2, 4, 3), labels(4, 2, 3)),
    ),
    case(
        "-sum(onehot(y[..., 1:])*log_softmax(f[:, :-1]))",
        "f[N, H, K]; y[N, H]",
        next_token,
        *(real(2, 4, 3), labels(3, 2, 4)),
    ),
    case(
        "sum((x[2:] - 2*x[1:-1] + x[:-2])^2) + x[-1]*sum(x[-2:])",
        "x[N]",
        lambda x: x.diff(2).square().sum() + x[-1] * x[-2:].sum(),
        real(5),
        marks=(),
    ),
    case("logsumexp(x[:-1]) - x[-1]", None, lambda x: x[:-1].logsumexp(0) - x[-1], real(4)),
    case(
        "sum(softmax(f)[j]*abs(j - y) for j)",
        None,
        lambda f, y: f.softmax(0) @ (torch.arange(4) - y).abs().double(),
        *(real(4), labels(4)),
    ),
    case(
        "sum(norm(X[i] - c[y[i]])^2 for i)",
        "c[K, D]; X[N, D], y[N]",
        lambda c, x, y: (x - c[y]).square().sum(),
        *(real(3, 2), real(5, 2), labels(3, 5)),
    ),
    case(
        "sum(max(d[i, j] for j if y[i] == y[j]) - min(d[i, j] for j if y[i] != y[j]) for i)",
        "d[N, N]; y[N]",
        batch_hard,
        *(real(5, 5), torch.tensor([0.0, 1, 0, 1, 2]).double()),
    ),
    case("sum(logsumexp(f[j] for j if t[j] >= t[i]) - f[i] for i)", "f[N]; t[N]", cox, *real(2, 5)),
    case(
        "-log_softmax(where(m > 0, f, -oo))[y]",
        "f[K]; m[K], y",
        lambda f, m, y: -f.masked_fill(m <= 0, -np.inf).log_softmax(0)[y],
        *(real(4), torch.tensor([1.0, 0, 1, 1]).double(), torch.tensor(2)),
    ),
    case(
        "-stop_gradient(1 - softmax(f)[y])^2*log_softmax(f)[y]",
        None,
        lambda f, y: -((1 - f.softmax(0)[y]).detach() ** 2) * f.log_softmax(0)[y],
        *(real(4), labels(4)),
        marks=(),
    ),
    case(
        "sum(lgamma(a)) - lgamma(sum(a)) - sum((a - 1)*log(q))",
        "a[K]; q[K]",
        lambda a, q: a.lgamma().sum() - a.sum().lgamma() - (a - 1) @ q.log(),
        *real(2, 3).exp(),
    ),
    case("sum(abs(X @ X.T - 1))", "X[16, 16]", lambda x: (x @ x.T - 1).abs().sum(), real(16, 16)),
]


@pytest.mark.parametrize(("source", "var", "reference", "inputs"), CASES)
def test_every_order_agrees_with_pytorch(source, var, reference, inputs):
    loss, (x, *data), auto = symloss.loss(source, var=var), inputs, torch.autograd.functional

    def results(function):
        def of_x(moving):
            return function(moving, *data)

        return of_x(x), auto.jacobian(of_x, x), auto.hessian(of_x, x)

    batch = symloss.lambdify(loss).evaluate(*(np.stack([each, each]) for each in inputs))
    followed = results(symloss.lambdify(loss, "torch"))
    for explicit, automatic, expected in zip(batch, followed, results(reference), strict=True):
        assert_allclose(explicit[1], expected, atol=1e-9)
        assert_allclose(automatic, expected, atol=1e-9)


def test_a_label_may_be_out_of_range_only_where_it_is_masked():
    f = symloss.lambdify("logsumexp(f) - f[y] if y != 255 else 0")
    assert_allclose(f(np.zeros((2, 3)), [255, 1]), [0, np.log(3)])
    with pytest.raises(ValueError, match=r"0 <= y < K must hold, but fails at sample \[1\]"):
        f(np.zeros((2, 3)), [255, 3])


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize(
    ("target", "options"),
    [(PADDED, {}), (PADDED.clamp(min=0), {"ignore_index": 0}), (real(5, 4).softmax(1), {})],
)
def test_ignored_and_soft_labels_are_as_in_pytorch(target, options, reduction):
    scores, options = real(5, 4).requires_grad_(), {**options, "reduction": reduction}
    ours = symloss.lambdify("softmax_cross_entropy", "torch")
    found, expected = ours(scores, target, **options), F.cross_entropy(scores, target, **options)
    slope, wanted = (torch.autograd.grad(x.sum(), scores)[0] for x in (found, expected))
    assert_allclose(found.detach(), expected.detach())
    assert_allclose(slope, wanted, atol=1e-12)
    assert_allclose(ours.gradient(scores.detach(), target, **options), wanted, atol=1e-12)


def test_the_fused_softmax_can_be_differentiated_again_and_twice():
    scores, y = real(3, 20).requires_grad_(), labels(20, 3)
    f = symloss.lambdify("softmax_cross_entropy", "torch")
    total = f(scores, y, reduction="sum")
    for _ in range(2):
        slope = torch.autograd.grad(total, scores, retain_graph=True)[0]
        assert_allclose(slope, f.gradient(scores.detach(), y))
    assert torch.autograd.gradgradcheck(lambda x: f(x, y), scores)


def test_stopped_data_get_no_gradient():
    f = symloss.lambdify(symloss.loss("sum((x - stop_gradient(t))^2) + sum(t)", var="x"), "torch")
    x, t = (real(3).requires_grad_() for _ in range(2))
    f(x, t).backward()
    assert t.grad.tolist() == [1, 1, 1]


def test_only_verdicts_on_values_apply_under_stop_gradient():
    analysis = symloss.analyze("stop_gradient(abs(r))*r^2")
    assert analysis.gradient == "2*r*Abs(stop_gradient(r))"
    assert analysis.infimum.value == "0"
    assert not analysis.convex.applicable and not analysis.lipschitz.applicable


def test_stopped_data_change_no_verdict():
    assert symloss.analyze("sum((f - stop_gradient(y))^2)").convex.value is True


@pytest.mark.parametrize(
    ("source", "var", "cause"),
    [
        ("sum(x[1:] - x)", "x[N]", "different lengths"),
        ("sum(w*x[1:])", "x", "as long as a slice"),
        ("sum(x[..., 0, ...])", "x[N, D]", "more than one ellipsis"),
        ("sum(x[y, :, y])", "x[K, D, K]; y[N]", "between arrays of labels"),
        ("sum(where(x > 0, x, oo))", None, "Infinity"),
    ],
)
def test_mistakes_are_named(source, var, cause):
    with pytest.raises(LossError, match=cause):
        symloss.loss(source, var=var)


@pytest.mark.parametrize("lead", [-200, -30, 0, 30, 200])
def test_the_fused_softmax_keeps_the_digits_of_both_shares(lead):
    f = symloss.lambdify("-log(softmax(f)[y]) - log(1 - softmax(f)[y])/2", "torch")
    scores, y = torch.tensor([[lead, 0.5, -1.0]], requires_grad=True), torch.tensor([0])
    found = f(scores, y)
    value, slope = f.value_and_gradient(scores.detach().double(), y)
    assert_allclose(found.detach(), value, rtol=1e-5)
    assert_allclose(torch.autograd.grad(found, scores)[0], slope, rtol=1e-5)
