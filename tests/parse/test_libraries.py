"""Every row of the table of libraries' names, against the library itself."""

import inspect
from importlib.util import find_spec

import numpy as np
import pytest
from parse.running import assert_same, draw, evaluate, generated, real_function

import symloss
from symloss import LossError
from symloss.parse import libraries, parse_formula

SPECS = {
    "a": "unit[N,K]",
    "b": "unit[N,K]",
    "c": "unit[N,K]",
    "real": "real[N,K]",
    "v": "unit[K]",
    "w": "unit[K]",
    "labels": "label[N]",
    "signs": "sign[N]",
}
INPUTS = {
    name: draw(spec, np.random.default_rng(k)) for k, (name, spec) in enumerate(SPECS.items())
}

# What a parameter is given, by its name. Other inputs are arrays, and other options 0.7.
ARGUMENTS = {
    **dict.fromkeys(("axis", "dim", "start_dim", "n", "ddof", "correction", "ignore_index"), "1"),
    **dict.fromkeys(("condition", "mask"), "c > 0.5"),
    **dict.fromkeys(("ord", "p", "base"), "3"),
    **dict.fromkeys(("a_min", "min", "min_val"), "0.3"),
    **dict.fromkeys(("weights", "b"), "b"),
    **dict.fromkeys(("weight", "pos_weight"), "w"),
    **dict.fromkeys(("fill_value", "value"), "0.7"),
    "reduction": "'sum'",
    "num_classes": "3",
    "shape": "(-1,)",
}
# The required arguments, by the last part of the name, where matrices in (0, 1) will not do.
REQUIRED = {
    "acosh arccosh": "a + 1",
    "dot inner vdot outer": "v, w",
    "mv": "a, v",
    "matmul": "a[:3], b[:3]",
    "mm": "a.T, b",
    "squeeze": "a[:, 0][:, None], 1",
    "trace diag": "a.T @ b",
    "logical_and logical_or": "a > 0.5, b > 0.5",
    "zeros ones": "a.shape",
    "arange": "5",
    "one_hot": "labels, 3",
    "gather": "a, 1, labels[:, None]",
    "take_along_axis take_along_dim": "a, labels[:, None], 1",
    "cross_entropy nll_loss softmax_cross_entropy_with_integer_labels": "real, labels",
    "margin_ranking_loss": "a[:, 0], b[:, 0], signs",
    "hinge_embedding_loss": "a[:, 0], signs",
    "cosine_embedding_loss": "real, b, signs",
    "abs absolute fabs sign sgn relu elu leaky_relu silu swish softsign hardtanh cbrt": "real",
    "huber pseudo_huber": "0.7, real",
    "huber_loss smooth_l1_loss hinge_loss heaviside": "real, b",
    "scatter": "a, 1, labels[:, None], 0.7",
    "lerp": "a, b, c",
    "cast": "a > 0.5, 'float64'",
    "sparse_softmax_cross_entropy_with_logits": "labels, real",
    "einsum": "'nk,mk->nm', a, b",
    "any all": "a > 0.5",
    "constant": "0.5",
}
REQUIRED = {name: text for names, text in REQUIRED.items() for name in names.split()}
# These only shape or wrap an array, and are met in whole losses instead.
NOT_NUMBERS = {
    "shape",
    "ravel",
    "flatten",
    "reshape",
    "masked_select",
    "zeros",
    "ones",
    "full_like",
}
NOT_NUMBERS |= {"zeros_like", "ones_like", "Parameter", "finfo", "unbind"}
NOT_NUMBERS |= {"floatx", "boolean_mask", "stack", "cat", "concat", "concatenate"}


def calls(name):
    """The row with its required arguments, then with each option, by position where it may be."""
    parameters = list(inspect.signature(libraries.ROWS[name]).parameters.values())
    required = [p for p in parameters if p.default is p.empty and p.kind is not p.VAR_POSITIONAL]
    arrays = iter(["a", "b", "c"])
    given = [(p.name != "b" and ARGUMENTS.get(p.name)) or next(arrays) for p in required]
    text = REQUIRED.get(name.rpartition(".")[2], ", ".join(given))
    yield text
    is_next = True
    for p in parameters[text.count(", ") + 1 - text.count(":, ") :]:
        if p.name == "dtype" or p.kind is p.VAR_POSITIONAL:
            is_next = False
            continue
        value = str(not p.default) if isinstance(p.default, bool) else ARGUMENTS.get(p.name, "0.7")
        if is_next and p.kind is not p.KEYWORD_ONLY:
            yield f"{text}, {value}"
        is_next = False
        if p.kind is not p.POSITIONAL_ONLY and not p.name.startswith("keepdim"):
            yield f"{text}, {p.name}={value}"


def installed_as(name):
    """Where today's release has a name of TensorFlow 1 or Keras 2."""
    if name == "tensorflow.log":
        return "tensorflow.compat.v1.log"
    is_old = name.startswith("keras.backend") or name.endswith(
        ("MSE", "MAE", "mse", "mae", "logcosh")
    )
    return f"tensorflow.{name}" if is_old and name.startswith("keras") else name


def inputs_for(expression):
    is_scalar = expression.startswith("math.")
    return {name: x[0, 0] if is_scalar and x.ndim == 2 else x for name, x in INPUTS.items()}


def by_library(expression):
    inputs = inputs_for(expression)
    return real_function(f"def f({', '.join(inputs)}): return {expression}")(*inputs.values())


def check(expression, wanted=None):
    wanted = by_library(expression) if wanted is None else wanted
    found = evaluate(parse_formula(f"1*({expression})").formula, inputs_for(expression))
    assert np.shape(found) == wanted.shape, expression
    np.testing.assert_allclose(found, wanted, rtol=1e-6, err_msg=expression)


@pytest.mark.parametrize(
    "library",
    [
        "math",
        "numpy",
        "scipy",
        "torch",
        *(pytest.param(n, marks=pytest.mark.slow) for n in ("jax", "optax")),
        # TensorFlow is too large to be a dependency of the tests.
        *(pytest.param(n, marks=pytest.mark.slow) for n in ("tensorflow", "keras") if find_spec(n)),
    ],
)
def test_each_row_means_what_the_library_means(library):
    for name in libraries.ROWS:
        is_number = name.rpartition(".")[2] not in NOT_NUMBERS and "distributions" not in name
        if name.startswith(f"{library}.") and is_number:
            checked = 0
            for arguments in calls(name):
                # The library itself may refuse a call, such as a matrix's norm of order 3.
                try:
                    wanted = by_library(f"{installed_as(name)}({arguments})")
                except (TypeError, RuntimeError, ValueError):
                    continue
                call = f"{name}({arguments})"
                if not name.endswith((".max", ".min")) or "dim" not in arguments:
                    check(call, wanted)
                    checked += 1
            assert checked, name


@pytest.mark.parametrize(
    "density",
    [
        *(f"{name}(a, b).log_prob(c)" for name in ["Normal", "LogNormal", "Laplace", "Cauchy"]),
        *(f"{name}.log_prob(c)" for name in ("Gamma(a, b)", "Beta(a, b)", "StudentT(a, real, b)")),
        *(f"{name}(a).log_prob((c > 0.5).double())" for name in ("Poisson", "Bernoulli")),
        "Bernoulli(logits=real).log_prob((c > 0.5).double())",
        "exponential.Exponential(a).log_prob(c)",
        "Categorical(a).log_prob(labels)",
        "Categorical(logits=real).log_prob(labels)",
        "kl_divergence(torch.distributions.Normal(a, b), torch.distributions.Normal(real, c))",
    ],
)
def test_each_distribution(density):
    check(f"torch.distributions.{density}")


@pytest.mark.parametrize("name", libraries.CLASSES)
def test_each_class_passes_its_options_to_its_function(name):
    function, *positional = libraries.CLASSES[name].split()
    options = (
        "True" if word in ("keepdim", "log_input") else ARGUMENTS.get(word, "0.7")
        for word in positional
    )
    check(f"{name}({', '.join(options)})({next(calls(function))})")


@pytest.mark.parametrize(
    "expression",
    [
        "torch.max(a, b) + torch.max(a) + torch.min(a, 1)[0][:, None] + a.max(dim=0).values",
        "np.max(a, 1)[:, None] + a.min(0) + a.var() + a.std(ddof=1) + a.clip(0.2, 0.6)",
        "torch.sum(a, (0, 1)) + a.var() + a.std(1, keepdim=True) + a.norm(1) + a.sum(axis=0)",
        "torch.exp(a).where(a > b, b).masked_fill(b > 0.8, 2) + (a > b).float() + a.t().T",
        "np.sum(a[a > b]) + np.mean((a - b)[b > 0.5]**2) + len(a[a > 0.5]) + a.size + a.shape[1]",
        "torch.masked_select(a, a > b).mean() + a.numel() + a.size(-1) + torch.ones_like(a)*a",
        "np.linalg.norm(v, np.inf) + np.linalg.norm(a, 'fro') + np.linalg.norm(a, 1, -1)",
        "F.kl_div(a, b, reduction='batchmean') + F.cross_entropy(real, a.softmax(1))",
        "torch.stack([a, b]).mean(0) + torch.stack([a, b], 2).amax(2) + torch.stack([a, c]).sum()",
        "(2*torch.cat([a, b[:, :2]], 1)).logsumexp(1) + torch.cat([v, w[:1]]).exp().mean()",
        "np.einsum('nk,k->n', a, v) + np.concatenate([a, b], axis=1).mean(axis=1)",
        "np.zeros(a.shape) + np.full_like(a, 2) + (a > b)*(b > c) + ((a > b) | (b > c))*a",
    ],
)
def test_methods_masks_and_overloads(expression):
    check(expression)


@pytest.mark.parametrize(
    ("theirs", "numpy"),
    [
        ("tf.nn.l2_loss(a)", "np.sum(a**2)/2"),
        ("tf.reduce_max(a, 1) + K.mean(a, -1)", "a.max(1) + a.mean(1)"),
        ("tf.clip_by_value(a, 0.2, 0.6) + K.clip(b, K.epsilon(), 0.5)",
         "a.clip(0.2, 0.6) + b.clip(1e-7, 0.5)"),
        ("K.switch(K.less(a, b), a, tf.cast(a > c, tf.float32))", "np.where(a < b, a, a > c)"),
        ("tf.keras.losses.mse(a, b)", "np.mean((a - b)**2, -1)"),
        ("tf.nn.sigmoid_cross_entropy_with_logits(labels=a, logits=real)",
         "np.maximum(real, 0) - real*a + np.log1p(np.exp(-abs(real)))"),
        ("tf.nn.weighted_cross_entropy_with_logits(a, real, 2)",
         "(1 - a)*real + (1 + a)*np.log1p(np.exp(-real))"),
    ],
)  # fmt: skip
def test_tensorflow_where_it_is_not_installed(theirs, numpy):
    assert_same(evaluate(parse_formula(theirs).formula, INPUTS), eval(numpy, {"np": np, **INPUTS}))


@pytest.mark.parametrize(
    ("name", "specs"),
    [
        ("nn.L1Loss()", "real[N] real[N]"),
        ("nn.MSELoss()", "real[N] real[N]"),
        ("nn.HuberLoss()", "real[N] real[N]"),
        ("nn.SmoothL1Loss()", "real[N] real[N]"),
        ("nn.SmoothL1Loss(beta=0.5)", "real[N] real[N]"),
        ("nn.BCELoss()", "unit[N] flag[N]"),
        ("nn.BCEWithLogitsLoss()", "real[N] flag[N]"),
        ("nn.BCEWithLogitsLoss(pos_weight=torch.tensor(3.0))", "real[N] unit[N]"),
        ("nn.SoftMarginLoss()", "real[N] sign[N]"),
        ("nn.PoissonNLLLoss()", "real[N] count[N]"),
        ("nn.CrossEntropyLoss()", "real[N,K] label[N]"),
        ("nn.CrossEntropyLoss(label_smoothing=0.1)", "real[N,K] label[N]"),
        ("nn.NLLLoss()", "real[N,K] label[N]"),
    ],
)
def test_a_class_alone_names_the_loss_of_one_sample(name, specs):
    prediction, target = (
        draw(spec, np.random.default_rng(k)) for k, spec in enumerate(specs.split())
    )
    wanted = real_function(f"def f(x, t): return {name}(x, t)")(prediction, target)
    if symloss.loss(name).is_entrywise:
        found = symloss.lambdify(name, form="prediction")(target, prediction)
    else:
        found = generated(name)(prediction, target)
    assert found.shape == (5,)
    assert_same(found.mean(), wanted)


def test_a_call_takes_its_inputs_in_order_and_reduces_as_the_library_does():
    assert symloss.analyze("F.huber_loss(x, t)").lipschitz.value == "1"
    assert generated("F.l1_loss(out, t, reduction='sum')")([1.0, 5], t=[0.0, 2]) == 4


@pytest.mark.parametrize(
    ("text", "var", "cause"),
    [
        ("np.quantile(r, 0.9)", None, "does not read numpy.quantile"),
        ("torch.sigmod(r)", None, "Did you mean sigmoid"),
        ("nn.CTCLoss()", None, "torch.nn.CTCLoss"),
        ("np.log(r, 2)", None, "no other form"),
        ("F.mse_loss(f, y, True)", None, "no other form"),
        ("F.mse_loss(f, y, reduction='max')", None, "reduction is"),
        ("torch.max(X, 1).sum()", None, "values"),
        ("np.linalg.norm(X, np.inf)", "X[N, K]", "2 axes"),
        ("np.sum(np.inner(X, B))", "X[N, N]; B[N, N]", "2 axes"),
        ("np.sum(np.vdot(X, B))", "X[N, N]; B[N, N]", "2 axes"),
        ("sum(inner(X, B)) + norm(X, oo)", "X[N, N]; B[N, N]", "2 axes"),
        ("x.std()", None, "Libraries differ"),
        ("np.sum(x, axis=0.5)", None, "whole number"),
        ("np.exp + r", None, "numpy.exp"),
        ("(r > 0).float() + ((r > 1) + (r > 2))", None, "two conditions"),
    ],
)
def test_what_is_not_in_the_table_is_refused(text, var, cause):
    with pytest.raises(LossError, match=cause):
        symloss.loss(text, var=var)
