"""symloss.module, beside PyTorch's own losses."""

import copy
import math
import pickle

import pytest

import symloss

torch = pytest.importorskip("torch")
nn = torch.nn
GENERATOR = torch.Generator().manual_seed(0)
SCORES = torch.randn(6, 4, 3, generator=GENERATOR, dtype=torch.float64)
SHARES = torch.randn(6, 4, 3, generator=GENERATOR, dtype=torch.float64).softmax(1)
LABELS = torch.randint(4, (6, 3), generator=GENERATOR)
PADDED = LABELS.masked_fill(LABELS == 2, -100)
CLASS_WEIGHTS = torch.tensor([0.5, 2, 1, 3], dtype=torch.float64)
on_reductions = pytest.mark.parametrize("reduction", ["none", "sum", "mean"])


def assert_alike(ours, theirs, given, target):
    results = []
    for criterion in (ours, theirs):
        value = criterion(x := given.clone().requires_grad_(), target)
        results.append((value, *torch.autograd.grad(value.sum(), x)))
    torch.testing.assert_close(*results)


@on_reductions
@pytest.mark.parametrize("weight", [None, CLASS_WEIGHTS])
@pytest.mark.parametrize("target", [LABELS, PADDED, SHARES])
def test_class_scores_follow_cross_entropy_loss(target, weight, reduction):
    options = {"weight": weight, "reduction": reduction}
    ours = symloss.module("softmax_cross_entropy", **options)
    assert_alike(ours, nn.CrossEntropyLoss(**options), SCORES, target)
    assert_alike(ours, nn.CrossEntropyLoss(**options), SCORES[..., 0], target[..., 0])


@on_reductions
@pytest.mark.parametrize("weight", [None, CLASS_WEIGHTS[:3]])
@pytest.mark.parametrize("target", [SHARES.round(), SHARES])
def test_a_loss_of_a_probability_takes_logits(target, weight, reduction):
    options = {"weight": weight, "reduction": reduction}
    assert_alike(
        symloss.module("-log(p)", **options), nn.BCEWithLogitsLoss(**options), SCORES, target
    )


def test_it_takes_probabilities_on_request():
    ours = symloss.module("-log(p)", form="prediction")
    assert_alike(ours, nn.BCELoss(), SCORES.sigmoid(), SHARES)


@pytest.mark.parametrize(
    ("name", "options", "given", "target"),
    [
        ("NLLLoss", {}, SCORES[..., 0], torch.tensor([0, 1, -100, 3, -100, 2])),
        ("MSELoss", {"reduction": "none"}, SCORES, SHARES),
        ("CrossEntropyLoss", {"ignore_index": 0}, SCORES[..., 0], torch.arange(6) % 4),
        ("NLLLoss", {"ignore_index": 1, "reduction": "none"}, SCORES[..., 0], torch.arange(6) % 4),
    ],
)
def test_a_pytorch_class_reduces_as_its_options_say(name, options, given, target):
    listed = ", ".join(f"{key}={value!r}" for key, value in options.items())
    ours = symloss.module(f"nn.{name}({listed})")
    assert_alike(ours, getattr(nn, name)(**options), given, target)


def test_a_pytorch_class_keeps_its_scale_once_it_is_read():
    read = symloss.loss("nn.BCELoss()")
    for loss in ("nn.BCELoss()", read, symloss.loss(read), 0.5 * read + 0.5 * read):
        assert_alike(symloss.module(loss), nn.BCELoss(), SCORES.sigmoid(), SHARES)


@on_reductions
def test_a_loss_of_a_probability_takes_classes_too(reduction):
    options = {"weight": CLASS_WEIGHTS, "reduction": reduction}
    theirs = nn.CrossEntropyLoss(**options)
    assert_alike(symloss.module("cross_entropy", **options), theirs, SCORES, PADDED)
    of_shares = symloss.module("cross_entropy", form="prediction", **options)
    assert_alike(lambda x, y: of_shares(x.softmax(1), y), theirs, SCORES, PADDED)
    with pytest.raises(ValueError, match="target has shape"):
        symloss.module("hinge")(SCORES[:4, :, 0], LABELS[:4, 0])


def test_variables_without_data_may_be_separate_arguments():
    criterion, triplet = symloss.module("triplet"), SCORES.unbind(-1)
    assert criterion(*triplet) == criterion(triplet)


def test_a_residual_and_an_explicit_target():
    assert_alike(symloss.module("huber(delta=0.5)"), nn.HuberLoss(delta=0.5), SCORES, SHARES)
    assert_alike(symloss.module("poisson"), nn.PoissonNLLLoss(), SCORES, SHARES)


@pytest.mark.parametrize("ignored", [-1.0, math.nan])
def test_an_ignored_target_has_no_part(ignored):
    kept = SHARES > 0.2
    assert_alike(
        symloss.module("r^2", ignore_index=ignored),
        lambda x, _: (x - SHARES)[kept].square().mean(),
        SCORES,
        SHARES.where(kept, ignored),
    )


def test_several_variables_come_as_a_tuple_or_as_columns():
    loss = symloss.loss("(y - mu)^2*exp(-s)/2 + s/2", var="mu, s; y")
    criterion, target = symloss.module(loss), SHARES[..., 0]

    def gaussian(x, y):
        return nn.GaussianNLLLoss()(x[..., 0], y, x[..., 1].exp())

    assert_alike(criterion, gaussian, SCORES[..., :2], target)
    assert_alike(lambda x, y: criterion(x.unbind(-1), y), gaussian, SCORES[..., :2], target)


def test_a_learned_parameter_finds_its_best_value():
    loss = symloss.loss("r^2/(2*s^2) + log(s)", s=3, assume="s > 0")
    criterion = symloss.module(loss, learn="s")
    assert criterion.learned["s"].item() == pytest.approx(3)
    optimiser = torch.optim.Adam(criterion.parameters(), 0.1)
    for _ in range(200):
        optimiser.zero_grad()
        criterion(SCORES, SHARES).backward()
        optimiser.step()
    best = (SCORES - SHARES).square().mean().sqrt().item()
    assert criterion.learned["s"].item() == pytest.approx(best, rel=1e-2)


@pytest.mark.parametrize("raw", [-1e4, 1e4])
def test_a_learned_parameter_stays_in_its_range(raw):
    criterion = symloss.module("quantile(gamma=0.25)", learn=["gamma"])
    assert criterion.learned["gamma"].item() == pytest.approx(0.25)
    criterion.load_state_dict({"raw_gamma": torch.tensor(raw)})
    assert 0 < criterion.learned["gamma"] < 1
    assert criterion(SCORES.float(), SHARES.float()).isfinite()


def test_copies_keep_what_was_learned():
    criterion, fresh = (symloss.module("huber", learn="delta", weight=[1, 2, 3]) for _ in range(2))
    criterion.raw_delta.data += 1
    fresh.load_state_dict(criterion.state_dict())
    for other in (fresh, copy.deepcopy(criterion), pickle.loads(pickle.dumps(criterion))):
        assert_alike(other, criterion, SCORES, SHARES)


@pytest.mark.parametrize(
    ("loss", "target"), [("log_cosh", SHARES), ("softmax_cross_entropy", PADDED)]
)
def test_autocast_gives_float32(loss, target):
    criterion, half = symloss.module(loss, reduction="none"), SCORES.bfloat16()
    target = target.bfloat16() if target.is_floating_point() else target
    with torch.autocast("cpu", torch.bfloat16):
        found = criterion(half, target)
    torch.testing.assert_close(found, criterion(half.float(), target))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loss", "options", "target"),
    [
        ("huber", {"learn": "delta", "ignore_index": 0}, SHARES),
        ("softmax_cross_entropy", {"weight": CLASS_WEIGHTS}, PADDED),
    ],
)
def test_it_compiles_whole_for_any_batch(loss, options, target):
    criterion = symloss.module(loss, **options)
    compiled = torch.compile(criterion, fullgraph=True, backend="aot_eager")
    for rows in (6, 5, 3):
        assert_alike(compiled, criterion, SCORES[:rows], target[:rows])


@pytest.mark.parametrize(
    ("loss", "options", "cause"),
    [
        ("huber", {"learn": "scale"}, "Its parameters are delta"),
        ("huber", {"reduction": "average"}, "reduction must be"),
        ("huber", {"form": "logit"}, "logit form"),
        ("triplet", {"weight": [1, 2]}, "neither classes nor entries"),
        (symloss.loss("a*r^2 + b*abs(r)", a=2, b=1, assume="a > b"), {"learn": ["a", "b"]}, "ties"),
    ],
)
def test_a_refusal_names_its_cause(loss, options, cause):
    with pytest.raises(symloss.LossError, match=cause):
        symloss.module(loss, **options)


def test_an_axis_is_never_guessed():
    with pytest.raises(ValueError, match="dim="):
        symloss.module(symloss.loss("norm(f - y)", var="f[D]; y[D]"))(SCORES, SHARES)
