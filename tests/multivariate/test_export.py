import ast
import pickle
import subprocess
import sys
import tracemalloc
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import symloss
from multivariate.references import CASES, sample
from symloss import LossError, export

torch = pytest.importorskip("torch")
F = torch.nn.functional

QUICK = ("softmax_cross_entropy", "square_error", "center", "triplet", "dice", "focal")
NAMES = [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in CASES]


@cache
def function(name, backend="numpy"):
    return symloss.lambdify(CASES[name].loss(), backend)


def flat(found):
    return [x for part in found for x in flat(part)] if isinstance(found, tuple) else [found]


def close(found, expected):
    for one, other in zip(flat(found), flat(expected), strict=True):
        assert np.shape(one) == np.shape(other)
        assert_allclose(np.asarray(one), np.asarray(other), rtol=1e-8, atol=1e-9)


def tensors(inputs):
    return [torch.as_tensor(x) for x in inputs]


def batch_of(name, batch=(3,)):
    loss = CASES[name].loss()
    return list(sample(loss, np.random.default_rng(0), batch).values()), len(loss.variables)


@pytest.mark.parametrize("name", NAMES)
def test_derivatives_agree_with_autodiff_of_a_reference(name):
    inputs, count = batch_of(name)
    f, vectors = function(name), tuple(np.cos(7 * x) for x in inputs[:count])
    found = (*f.evaluate(*inputs), f.hvp(*inputs, vectors if count > 1 else vectors[0]))
    close(found[:3], (f(*inputs), f.gradient(*inputs), f.hessian(*inputs)))
    close(found[:2], f.value_and_gradient(*inputs))
    for k in range(3):
        row = tensors(x[k] for x in inputs)

        def reference(*moving, data=row[count:]):
            return CASES[name].reference(*moving, *data)

        auto, at = torch.autograd.functional, tuple(row[:count])
        product = auto.vhp(reference, at, tuple(tensors(v[k] for v in vectors)))
        expected = (
            product[0],
            auto.jacobian(reference, at),
            auto.hessian(reference, at),
            product[1],
        )
        close(tuple(x[k] for x in flat(found)), expected)


@pytest.mark.parametrize("name", NAMES)
def test_torch_gives_the_same_and_so_does_its_autograd(name):
    inputs, count = batch_of(name)
    given, f = tensors(inputs), function(name, "torch")
    close(f.evaluate(*given), function(name).evaluate(*inputs))
    moving = [x.requires_grad_() for x in given[:count]]
    slopes = torch.autograd.grad(f(*given, reduction="mean"), moving)
    close(slopes, function(name).gradient(*inputs, reduction="mean"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["softmax_cross_entropy", "square_error", "iou", "center", "arcface", "focal"]
)
def test_jax_gives_the_same_and_so_does_its_autodiff(name):
    jax = pytest.importorskip("jax")
    inputs, _ = batch_of(name)
    with jax.enable_x64():
        f = function(name, "jax")
        close(f.evaluate(*inputs), function(name).evaluate(*inputs))
        slope = jax.jit(jax.grad(lambda *xs: f(*xs, reduction="sum")))(*inputs)
        close(slope, flat(function(name).gradient(*inputs))[0])


def test_pytorch_s_own_losses():
    chance = np.random.default_rng(1)
    a, b, c = chance.normal(size=(3, 6, 5))
    y, p = chance.integers(5, size=6), np.exp(b) / np.exp(b).sum(1, keepdims=True)
    ta, tb, tc, ty, tp = tensors([a, b, c, y, p])
    ta.requires_grad_()

    def squared(u, v):
        return (u - v).square().sum(-1)

    triplet = F.triplet_margin_with_distance_loss
    pairs = [
        ("softmax_cross_entropy", (a, y), F.cross_entropy(ta, ty)),
        ("label_smoothing", (a, y), F.cross_entropy(ta, ty, label_smoothing=0.1)),
        ("soft_labels", (a, p), F.cross_entropy(ta, tp)),
        ("weston_watkins", (a, y), 5 * F.multi_margin_loss(ta, ty)),
        ("triplet", (a, b, c), triplet(ta, tb, tc, distance_function=squared, margin=0.2)),
        ("gaussian", (a, b, c), F.gaussian_nll_loss(ta, tc, tb.exp())),
        ("mean_huber", (a, b), F.huber_loss(ta, tb)),
    ]
    for name, inputs, expected in pairs:
        value, slopes = function(name).value_and_gradient(*inputs, reduction="mean")
        close((value, flat(slopes)[0]), (expected.detach(), *torch.autograd.grad(expected, ta)))


@pytest.mark.parametrize("backend", ["numpy", "torch"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["softmax_cross_entropy", "label_smoothing", "focal", "brier"])
def test_huge_logits(name, dtype, backend):
    f, y = (
        np.array([[1e4, -1e4, 0], [1e4, 1e4 - 1, -1e4], [-1e4, 1e4, 1e4]], dtype),
        np.zeros(3, int),
    )
    found = function(name, backend).evaluate(*(tensors([f, y]) if backend == "torch" else (f, y)))
    assert all(np.isfinite(np.asarray(x)).all() and np.asarray(x).dtype == dtype for x in found)
    expected = [
        CASES[name].reference(*row) for row in zip(*tensors([f.astype(float), y]), strict=True)
    ]
    assert_allclose(found[0], expected, rtol=20 * np.finfo(dtype).eps, atol=1e-30)


@pytest.mark.parametrize(
    ("name", "inputs", "value"),
    [
        ("contrastive", ([1.0, 2.0], [1.0, 2.0], 0.0), 0.5),
        ("distance_error", (np.ones((3, 2)), np.ones((3, 3))), 3),
        ("group_lasso", (np.zeros((2, 2)), np.zeros((3, 2)), np.ones((3, 2))), 0),
        ("three_norm", ([1.0, 2.0], [1.0, 2.0]), 0),
        ("giou", ([0.0, 0, 1, 1], [0.0, 0, 1, 1]), 0),
    ],
)
def test_where_points_coincide_the_gradient_is_zero(name, inputs, value):
    found, slopes, bends = function(name).evaluate(*inputs)
    assert (
        found == value
        and not np.any(flat(slopes))
        and all(np.isfinite(h).all() for h in flat(bends))
    )
    given = [torch.tensor(x, dtype=float, requires_grad=True) for x in inputs]
    function(name, "torch")(*given).backward()
    assert not given[0].grad.any()


def test_touching_and_disjoint_boxes():
    boxes, truth = np.array([[1.0, 0, 2, 1], [1, 1, 2, 2], [3, 0, 4, 1]]), [0, 0, 1, 1]
    value, slope, bend = function("giou").evaluate(boxes, truth)
    assert_allclose(value, [1, 1.5, 1.5])
    assert np.isfinite(slope).all() and np.isfinite(bend).all() and slope[2, 0] > 0
    assert np.all(function("iou")(boxes, truth) == np.inf)


@pytest.mark.parametrize("name", ["a_softmax", "am_softmax", "arcface"])
def test_cosines_at_and_just_past_the_ends(name):
    cosine = np.array([[0.5, 1, -1], [-0.9, 1 + 1e-6, 1], [0.999, -1, -1]], np.float32)
    assert all(np.isfinite(x).all() for x in function(name).evaluate(cosine, 0))
    given = torch.tensor(cosine, requires_grad=True)
    function(name, "torch")(given, 0, reduction="sum").backward()
    assert_allclose(given.grad, function(name).gradient(cosine, 0), rtol=1e-3, atol=1e-4)
    angles = symloss.lambdify(name, form="variable")(np.arccos(cosine.clip(-1, 1).astype(float)), 0)
    assert_allclose(function(name)(cosine, 0), angles, rtol=1e-3, atol=1e-30)


def test_arcface_is_infinitely_steep_at_a_cosine_of_one():
    assert function("arcface").gradient([1.0, 0.9], 0)[0] == -np.inf


def test_a_shared_variable_has_its_gradients_summed():
    (x, c, y), _ = batch_of("center", (5,))
    weight = np.arange(5.0)
    each = function("center").gradient(x, c[0], y)[1]
    total = function("center").gradient(x, c[0], y, weight=weight, reduction="mean")[1]
    assert each.shape == c.shape
    assert_allclose(total, np.average(each, 0, weight))


@pytest.mark.slow
def test_parameters_can_stay_arguments():
    inputs, _ = batch_of("arcface")
    f = symloss.lambdify("arcface", arguments=["s", "m"])
    close(f.evaluate(*inputs), function("arcface").evaluate(*inputs))
    close(f(*inputs, s=2, m=0.1), symloss.lambdify("arcface(s=2, m=0.1)")(*inputs))


@pytest.mark.parametrize(
    ("name", "inputs", "error", "cause"),
    [
        ("softmax_cross_entropy", (np.ones((2, 3)), [0, 3]), ValueError, r"0 <= y < 3.*\[1\]"),
        ("softmax_cross_entropy", (np.ones((2, 3)), [-1, 0]), ValueError, "0 <= y < 3"),
        ("softmax_cross_entropy", (np.ones((2, 3)), [0.0, 1.0]), TypeError, "whole"),
        ("softmax_cross_entropy", (np.ones((2, 3)), [[0], [1]]), ValueError, "batch"),
        ("softmax_cross_entropy", (np.ones((2, 3)), [0, 1, 2]), ValueError, "batch"),
        ("softmax_cross_entropy", (1.0, 0), ValueError, r"must have \(..., K\)"),
        ("softmax_cross_entropy", (np.ones((2, 0)), [0, 0]), ValueError, "K >= 1"),
        ("triplet", (np.ones(3), np.ones(3), np.ones(4)), ValueError, "D = 3 in a"),
        ("giou", ([0, 0, 1], [0, 0, 1, 1]), ValueError, r"must have \(..., 4\)"),
        ("giou", ([0, 0, 0, 1], [0, 0, 1, 1]), ValueError, r"box\[0\] < box\[2\]"),
        ("iou", ([0, 0, 1, 1], [0, 2, 1, 1]), ValueError, r"truth\[1\] < truth\[3\]"),
        ("arcface", ([0.5, 2.0], 0), ValueError, "cosine <= 1"),
        ("contrastive", ([0.0], [1.0], -1), ValueError, "0 <= Y"),
    ],
)
@pytest.mark.parametrize("backend", ["numpy", "torch"])
def test_bad_inputs_are_named(name, inputs, error, cause, backend):
    with pytest.raises(error, match=cause):
        function(name, backend)(*inputs)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["softmax_cross_entropy", "arcface"])
def test_torch_s_transforms(name):
    (x, y), f = tensors(batch_of(name)[0]), function(name, "torch")
    close(torch.vmap(torch.func.hessian(f.value))(x, y), f.hessian(x, y))
    compiled = torch.compile(f.value, backend="aot_eager", fullgraph=True)
    compiled(x.requires_grad_(), y).sum().backward()
    close(x.grad, f.gradient(x.detach(), y))


@pytest.mark.slow
def test_compiled_code_takes_a_short_batch_with_padding():
    f = function("softmax_cross_entropy", "torch")
    compiled = torch.compile(
        lambda *inputs: f(*inputs, reduction="mean"), fullgraph=True, backend="aot_eager"
    )
    for rows in (8, 5):
        scores = torch.linspace(0, 9, 3 * rows).reshape(rows, 3).requires_grad_()
        y = torch.tensor([-100, *[1] * (rows - 1)])
        assert compiled(scores, y).item() == pytest.approx(F.cross_entropy(scores, y).item())


def test_a_large_batch_gives_what_its_samples_do():
    (x, c, y), f = batch_of("center", (9000,))[0], function("center")
    found = flat(f.value_and_gradient(x, c[0], y))
    close(tuple(each[-3:] for each in found), f.value_and_gradient(x[-3:], c[0], y[-3:]))


def test_traced_code_gives_nan_for_a_bad_label():
    f, y = torch.zeros(2, 3), torch.tensor([0, 3])
    assert torch.vmap(function("softmax_cross_entropy", "torch").value)(f, y).isnan().tolist() == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ("giou", {"target": "c"}, "numpy, torch, jax"),
        ("giou", {"form": "cosine"}, "only variable"),
        ("triplet", {"arguments": ["a"]}, "not a parameter"),
        ("logsumexp(f/tau)", {}, "tau has no value"),
    ],
)
def test_what_cannot_be_exported_is_refused(source, options, cause):
    with pytest.raises(LossError, match=cause):
        export.source(source, **options)


@pytest.mark.slow
def test_second_derivatives_that_are_too_large_are_left_out():
    f = symloss.lambdify("sum(softmax(softmax(softmax(softmax(f))))^2)")
    assert f([0.0, 0.0]) == pytest.approx(0.5)
    with pytest.raises(NotImplementedError, match="too large"):
        f.hessian([0.0, 0.0])


def test_an_empty_batch():
    value, slope = function("softmax_cross_entropy").value_and_gradient(np.ones((0, 3)), [])
    assert (value.shape, slope.shape) == ((0,), (0, 3))


def test_memory_is_linear_in_the_classes():
    f, soft = np.zeros((2, 10_000)), function("softmax_cross_entropy")
    tracemalloc.start()
    soft.value_and_gradient(f, [0, 1]), soft.hvp(f, [0, 1], f)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * f.nbytes


def test_a_module_stands_alone_and_pickles(tmp_path):
    f = pickle.loads(pickle.dumps(function("arcface")))
    (tmp_path / "face.py").write_text(f.source)
    script = "import face, sys; print(face.value([0.3, 0.1], 0), 'symloss' in sys.modules, sep=',')"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert ast.literal_eval(printed) == (f([0.3, 0.1], 0), False)
