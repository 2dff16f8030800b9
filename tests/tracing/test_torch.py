"""Tracing PyTorch code: the formulas, the traps and the refusals."""

import math

import pytest

import symloss
from symloss.tracing.guessing import described

torch = pytest.importorskip("torch")
F, nn = torch.nn.functional, torch.nn

PAIR, SCORES, VECTORS = "real[N] real[N]", "real[N,K] label[N]", "real[N,K] real[N,K]"
PIXELS = "real[N,K,H,W] label[N,H,W]"


def traced(function, description, dtype="float32", **options):
    return symloss.trace(function, *described(description, "torch", dtype), **options)


def shifted_softmax(x, y):
    e = (x - x.max(1, keepdim=True).values.detach()).exp()
    return -(F.one_hot(y, x.shape[1]) * (e / e.sum(1, keepdim=True)).log()).sum() / len(x)


def shifted_softplus(x, y):
    return (x.clamp(min=0) - x * y + (-x.abs()).exp().log1p()).sum()


def assigned_by_mask(f, y):
    size = (f - y).abs()
    result, small = size - 0.5, size < 1
    result[small] = size[small] ** 2 / 2
    return result


def checked_variance(mean, variance, y):
    if torch.any(variance <= 0):
        raise ValueError("the variance must be positive")
    return (y - mean) ** 2 / variance


def dice_by_class(x, y):
    p, total = x.softmax(1), 0
    for c in range(x.shape[1]):
        total = total + (p[:, c] * (y == c)).sum() / p[:, c].sum()
    return total / x.shape[1]


def smoothed_by_scatter(x, y):
    target = torch.full_like(x, 0.1 / (x.size(1) - 1)).scatter_(1, y[:, None], 0.9)
    return -(target * x.log_softmax(1)).sum(1).mean()


def written_through_a_view(x):
    z = x.clone()
    z[:, 0] *= 2
    return z.square().sum()


def contrastive(a, b):
    z, n = torch.cat([a, b]), len(a)
    scores = (z @ z.T).masked_fill(torch.eye(2 * n, dtype=torch.bool), -math.inf)
    return F.cross_entropy(scores, torch.cat([torch.arange(n) + n, torch.arange(n)]))


def weighted_without_grad(f, y):
    with torch.no_grad():
        weight = torch.sigmoid(f)
    return (weight * (f - y) ** 2).mean()


def next_token(x, y):
    return F.cross_entropy(x[:, :-1].reshape(-1, x.shape[-1]), y[:, 1:].reshape(-1))


def overlap(a, b):
    sides = (torch.min(a[:, 2:], b[:, 2:]) - torch.max(a[:, :2], b[:, :2])).clamp(min=0)
    return sides[:, 0] * sides[:, 1]


def flat_dice(x, y):
    p = x.softmax(1).flatten(2)
    hot = F.one_hot(y.flatten(1), x.shape[1]).permute(0, 2, 1)
    return (1 - 2 * (p * hot).sum((0, 2)) / (p.sum((0, 2)) + hot.sum((0, 2)))).mean()


@pytest.mark.parametrize(
    ("function", "inputs", "formula", "reduction"),
    [
        (nn.L1Loss(), PAIR, "L(f) = abs(f - y)", "mean"),
        (nn.MSELoss(reduction="sum"), VECTORS, "L(f) = (f - y)^2", "sum"),
        (shifted_softplus, PAIR, "L(f) = log(1 + exp(f)) - f*y", "sum"),
        (shifted_softmax, SCORES, "L(x[K]; y) = logsumexp(x) - x[y]", "mean"),
        (lambda x, y: F.cross_entropy(x, y), PIXELS, "L(x[K]; y) = logsumexp(x) - x[y]", "mean"),
        (
            assigned_by_mask,
            PAIR,
            "L(f) = (f - y)^2/2 if abs(f - y) < 1 else abs(f - y) - 0.5",
            "none",
        ),
        (
            lambda x: x.sum(1) / math.sqrt(x.shape[1]),
            "real[N,K]",
            "L(x[K]) = sum(x)/sqrt(K)",
            "none",
        ),
        (
            lambda x: x * x + math.log(2 * math.pi) / 2,
            "real[N]",
            "L(x) = x^2 + log(2*pi)/2",
            "none",
        ),
        (
            lambda x: (x[:, 1:] - x[:, :-1]).abs().sum(),
            "real[N,K]",
            "L(x[K]) = sum(abs(x[1:] - x[:-1]))",
            "sum",
        ),
    ],
)
def test_a_trace_reads_as_a_person_would_write_it(function, inputs, formula, reduction):
    loss = traced(function, inputs)
    assert (str(loss), loss.reduction) == (formula, reduction)


QUICK = [
    (dice_by_class, SCORES),
    (smoothed_by_scatter, SCORES),
    (written_through_a_view, "real[N,K]"),
    (weighted_without_grad, PAIR),
    (lambda x, q: -q * x.log_softmax(1), "real[N,K] simplex[N,K]"),
    (nn.CrossEntropyLoss(reduction="none"), PIXELS),
    (lambda x, w: (w[:, None] * x.abs()).mean(), "real[N,K] positive[N]"),
    (lambda f, y: (f - y)[y > 0].square().mean(), VECTORS),
]
SLOW = [
    (contrastive, VECTORS),
    (next_token, "real[N,H,K] label[N,H]"),
    (overlap, "box[N,4] box[N,4]"),
    (flat_dice, PIXELS),
    (nn.CrossEntropyLoss(weight=torch.tensor([1, 2, 3, 4, 5.0]).double()), SCORES),
    (nn.MultiMarginLoss(), SCORES),
    (lambda a, b: F.cross_entropy(a @ b.T, torch.arange(len(a)), reduction="none"), VECTORS),
    (lambda x, y: F.one_hot(y, x.shape[1]).movedim(-1, 1) * x.log_softmax(1), PIXELS),
    (nn.KLDivLoss(reduction="batchmean"), "log_simplex[N,K] simplex[N,K]"),
    (lambda a, b: F.cosine_similarity(a, b), VECTORS),
    (lambda a, b: torch.cdist(a, b).min(1).values.mean(), "real[N,K] real[H,K]"),
    (lambda p, q: (p.cumsum(1) - q.cumsum(1)).square().mean(), "simplex[N,K] simplex[N,K]"),
    (lambda x: x.std(0).mean(), "real[N,K]"),
    (lambda x: x.square().sum(1, keepdim=True), "real[N,K]"),
    (lambda c, y: -torch.distributions.Dirichlet(c).log_prob(y), "positive[N,K] simplex[N,K]"),
]


@pytest.mark.filterwarnings("ignore::symloss.export.AccuracyWarning")
@pytest.mark.parametrize(
    ("function", "inputs"), [*QUICK, *(pytest.param(*c, marks=pytest.mark.slow) for c in SLOW)]
)
def test_generated_code_matches_at_other_lengths(function, inputs, same_results):
    same_results(function, traced(function, inputs, "float64"), inputs, "torch")


def test_the_mean_of_one_samples_loss_has_every_property():
    found = symloss.analyze(traced(nn.HuberLoss(delta=2), PAIR))
    assert (found.convex.value, found.lipschitz.value) == (True, "2")


def test_a_plain_function_of_one_tensor_is_a_loss():
    assert symloss.analyze(lambda r: torch.log(torch.cosh(r))).lipschitz.value == "1"
    with pytest.raises(symloss.LossError, match="symloss.trace"):
        symloss.analyze(F.mse_loss)


def test_a_check_that_raises_becomes_a_range():
    loss = traced(checked_variance, "real[N] positive[N] real[N]", wrt=(0, 1))
    assert str(loss.variables[1].domain) == "(0, oo)"


@pytest.mark.slow
def test_a_reduction_can_be_changed_only_if_it_means_the_same():
    f, y = described("real[N,K] flag[N,K]", "torch")
    squared = symloss.lambdify(symloss.trace(F.mse_loss, f, y), backend="torch")
    assert torch.allclose(squared(f, y, reduction="none"), (f - y) ** 2)
    # This one takes a mean over the classes whatever the reduction.
    margin = symloss.lambdify(symloss.trace(F.multilabel_soft_margin_loss, f, y), backend="torch")
    with pytest.raises(ValueError, match="reduction"):
        margin(f, y, reduction="sum")


def test_padding_in_the_examples_is_kept():
    x, y = described(SCORES, "torch", "float64")
    y[2] = -100
    code = symloss.lambdify(symloss.trace(F.cross_entropy, x, y), backend="torch")
    assert code(x[:4], y[:4]).item() == pytest.approx(F.cross_entropy(x[:4], y[:4]).item())


def test_padding_that_the_examples_lack_is_rejected():
    code = symloss.lambdify(traced(F.cross_entropy, SCORES), backend="torch")
    with pytest.raises(ValueError, match="0 <= target < 3"):
        code(torch.zeros(2, 3), torch.tensor([1, -100]))


def test_a_module_treats_padding_as_the_traced_code_does_or_rejects_it():
    def over_all_samples(x, y):
        return F.cross_entropy(x, y, reduction="none").mean()

    x, y = described(SCORES, "torch", "float64")
    padded = y.index_fill(0, torch.tensor(2), -100)
    unaware = symloss.trace(over_all_samples, x, y)
    with pytest.raises(ValueError, match="must hold"):
        symloss.module(unaware)(x, padded)
    told = symloss.module(unaware, ignore_index=-100)
    torch.testing.assert_close(told(x, padded), F.cross_entropy(x, padded))
    for function in (over_all_samples, F.cross_entropy):
        aware = symloss.module(symloss.trace(function, x, padded))
        torch.testing.assert_close(aware(x, padded), function(x, padded))


@pytest.mark.parametrize(
    ("limit", "shape"), [(128, (4,)), (2048, (4,)), (10_000, (20_000,)), (200_000, (500, 500))]
)
def test_a_branch_on_a_great_length_is_refused(limit, shape):
    def loss(r):
        return (r * r).mean() * (2 if r.numel() > limit else 1)

    with pytest.raises(symloss.LossError, match="an axis of"):
        symloss.trace(loss, torch.linspace(-1, 2, math.prod(shape)).view(shape))


def test_other_steps_to_the_same_loss_on_long_inputs_are_accepted():
    def loss(r):
        return r.square().sum() / len(r) if len(r) < 1000 else torch.dot(r, r / len(r))

    assert str(symloss.trace(loss, torch.linspace(-1, 2, 5000))) == "L(r) = r^2"


def test_lengths_that_are_equal_by_chance_are_told_apart():
    loss = symloss.trace(F.cross_entropy, torch.randn(3, 3), torch.tensor([0, 2, 1]))
    assert loss.variables[0].shape == ("K",)


def test_a_test_for_nan_is_kept():
    def ratio(p, y):
        return torch.nan_to_num((p * y).sum(1) / y.sum(1))

    code = symloss.lambdify(traced(ratio, "unit[N,K] flag[N,K]"), backend="torch")
    assert code(torch.ones(1, 2), torch.zeros(1, 2)).tolist() == [0]


def test_a_mask_of_ones_does_not_hide_a_count_of_it():
    def masked(x, mask):
        chosen = x[mask]
        return chosen.square().sum() / len(chosen)

    with pytest.raises(symloss.LossError, match="Cannot trace"):
        symloss.trace(masked, torch.randn(6), torch.ones(6, dtype=torch.bool))


def test_work_that_the_result_ignores_need_not_be_traceable():
    def logged(x):
        x.sort().values[0].item()
        return x.abs().mean()

    assert str(traced(logged, "real[N]")) == "L(x) = abs(x)"


def branching(x):
    if x.abs().max() > 1000:
        return x.abs().mean()
    return x.square().mean()


def rescaled(x):
    return x.square().mean() / x.abs().max().item()


def hardest(x):
    return x.topk(2).values.mean()


def noisy(x):
    return (x + torch.randn_like(x)).square().mean()


class Reversed(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x.exp())
    backward = staticmethod(lambda context, slope: -slope)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (branching, r"control flow(.|\n)*test_torch.py: if x.abs\(\).max\(\) > 1000"),
        (rescaled, r"test_torch.py: return x.square\(\).mean\(\) / x.abs"),
        (hardest, r"torch's topk(.|\n)*test_torch.py: return x.topk"),
        (noisy, "random"),
        (Reversed.apply, "its gradient"),
        (lambda x: torch.tensor(x.detach().numpy() ** 2).sum() + x.sum(), "Cannot trace"),
        (lambda x: (x, x), "one array"),
        (lambda x: x @ torch.ones(2), "raised RuntimeError"),
    ],
)
def test_what_has_no_formula_is_refused(function, message):
    with pytest.raises(symloss.LossError, match=message):
        traced(function, "real[N]")


@pytest.mark.parametrize(
    ("examples", "options", "message"),
    [
        ((), {}, "Give an example"),
        ((torch.tensor([1, 2]),), {}, "arrays of floats"),
        ((torch.ones(2),), {"wrt": (3,)}, "arrays of floats"),
        ((torch.tensor([math.nan]),), {}, "finite"),
        ((torch.ones(0),), {}, "at least one"),
    ],
)
def test_bad_examples_are_explained(examples, options, message):
    with pytest.raises(symloss.LossError, match=message):
        symloss.trace(torch.abs, *examples, **options)
