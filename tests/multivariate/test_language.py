import pickle
import time

import numpy as np
import pytest

import symloss
from multivariate.references import CASES, CATALOGUE, sample
from symloss import LossError
from symloss.formula.latex import to_latex
from symloss.formula.printing import to_text


@pytest.mark.parametrize(
    ("source", "var", "signature"),
    [
        ("logsumexp(f/tau) - f[y]/tau", None, "f[K]; y"),
        ("np.mean((y_true - y_pred)**2)", None, "y_pred[N]; y_true[N]"),
        ("torch.linalg.norm(y - X @ w) + lam*norm(w, 1)", None, "w[D]; y[N], X[N, D]"),
        ("sum(norm(W, dim=1))", None, "W[N, D]"),
        ("x.T @ A @ x", None, "x[N]; A[N, N]"),
        ("trace(K.T @ K)", None, "K[N, D]"),
        ("(box[..., 2] - box[..., 0])*(box[3] - box[1])", None, "box[4]"),
        ("-log_softmax(keys @ q)[0]", "q", "q[D]; keys[N, D]"),
        ("norm(x - c[y])", "x, c", "x[N], c[K, N]; y"),
        ("sum(max(0, margin + f[j] - f[y]) for j in range(K) if j != y)/K", None, "f[K]; y"),
        ("sum((x[:, None] - x[None, :])^2)", None, "x[N]"),
        ("L(a, b) = norm(a - b)", None, "a[N], b[N]"),
        ("(y - mean)^2/std^2 + log(std)", ["mean", "std"], "mean, std; y"),
        ("sum((x - mu)^2)", "mu[]", "mu; x[N]"),
    ],
)
def test_shapes_are_inferred(source, var, signature):
    assert symloss.loss(source, var=var).signature == signature


@pytest.mark.parametrize(
    ("source", "meaning"),
    [
        ("sum(A @ x) + x @ A @ x", lambda x, a: (a @ x).sum() + x @ a @ x),
        ("sum(2*A @ x*x)", lambda x, a: (2 * a @ x * x).sum()),
        ("sum(A*x) + max(A.T @ x)", lambda x, a: (a * x).sum() + (a.T @ x).max()),
        ("min(sum(A*x[:, None], axis=0))", lambda x, a: (a * x[:, None]).sum(0).min()),
        ("sum(x[i]*A[j, i] for i < j)", lambda x, a: np.triu(x[:, None] * a.T, 1).sum()),
        (
            "mean(x[i]*A[i, j] for i, j if i != j)",
            lambda x, a: (x @ (a - np.diag(np.diag(a)))).sum() / 6,
        ),
        ("sum(sum(A[i, j] for j > i)*x[i] for i)", lambda x, a: x @ np.triu(a, 1).sum(1)),
        ("sum(x[j] for j if x[j] > A[j, 0])", lambda x, a: x[x > a[:, 0]].sum()),
        (
            "trace(A @ diag(x)) + norm(A - outer(x, x))",
            lambda x, a: np.diag(a) @ x + np.linalg.norm(a - np.outer(x, x)),
        ),
        (
            "norm(normalize(A) @ x, oo)",
            lambda x, a: abs(a / np.linalg.norm(a, axis=1)[:, None] @ x).max(),
        ),
        ("sum(softmax(A, axis=0) @ x)", lambda x, a: (np.exp(a) / np.exp(a).sum(0) @ x).sum()),
        ("sum(where(A > 0, x, tanh(x)))", lambda x, a: np.where(a > 0, x, np.tanh(x)).sum()),
    ],
)
@pytest.mark.parametrize("size", ["N", 3])
def test_operations_mean_what_they_do_in_numpy(source, meaning, size):
    loss = symloss.loss(source, var=f"x[{size}]; A[{size}, {size}]")
    inputs = sample(loss, np.random.default_rng(0)).values()
    assert symloss.lambdify(loss)(*inputs) == pytest.approx(meaning(*inputs))


@pytest.mark.parametrize("name", CASES)
def test_a_formula_is_printed_as_it_can_be_read(name):
    loss = CASES[name].loss()
    assert pickle.loads(pickle.dumps(loss)) == loss
    for caret in (True, False):
        again = symloss.loss(to_text(loss.formula, caret), var=loss.signature)
        assert to_text(again.formula) == to_text(loss.formula)
    assert to_latex(loss.formula).count("{") == to_latex(loss.formula).count("}")


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ("softmax(f)", {}, "is a vector, but a loss is one number"),
        ("norm(a - b)", {}, "Which names are the variables"),
        ("norm(a - b)", {"var": "a, c"}, "c is not in the formula"),
        ("norm(a - b)", {"var": "a, a"}, "given twice"),
        ("norm(a - b)", {"var": "a[3], b[4]"}, "different lengths, 3 and 4"),
        ("norm(a - b)", {"var": "a[N], b[D]"}, "different lengths"),
        ("norm(a)", {"var": "a[0]"}, "a length"),
        ("norm(a)", {"var": "a[100]"}, "give the axis a name"),
        ("x[4]", {"var": "x[4]"}, "has 4 entries"),
        ("x[1/2]", {}, "subscript"),
        ("prod(x)", {}, "fixed length"),
        ("x[0, 1]", {"var": "x[N]"}, "too many subscripts"),
        ("sum(x, axis=1)", {"var": "x[N]"}, "no such axis"),
        ("norm(X, 1)", {"var": "X[N, D]"}, "ambiguous"),
        ("sum(f for j)", {}, "loss|never a subscript"),
        ("exp(f[j] for j)", {}, "belongs directly inside"),
        ("sum(sum(f[j] for j) for j)", {}, "around it"),
        ("sum(v for v in f)", {}, "for j in range"),
        ("d^2 where d = norm(x), d = 2", {}, "already in use"),
        ("sum(x)/0", {}, "divides by zero"),
        ("sum(f*y)", {"y": 1, "var": "f; y[N]"}, "cannot have a value"),
        ("triplet", {"alpha": -1}, "out of range"),
        ("triplet", {"var": "z"}, "Choose among"),
        ("sum(x^2)", {"domain": "(0, c)"}, "ends must be numbers"),
        ("sum(x*w)", {"var": "x", "assume": ["w > 2", "w < 1"]}, "empty"),
        ("sum(" + "softmax(" * 25 + "f" + ")" * 26, {}, "too large"),
        ("; ".join(f"a{k + 1} = a{k}*a{k}" for k in range(40)) + "; sum(a40)", {}, "too large"),
    ],
)
def test_mistakes_are_named(source, options, cause):
    start = time.process_time()
    with pytest.raises(LossError, match=cause):
        symloss.analyze(source, **options)
    assert time.process_time() - start < 5


def test_ranges_that_go_without_saying_are_noted():
    loss = symloss.loss("(y - mu)^2/sigma^2 + log(sigma)", var="mu, sigma")
    assert (
        str(loss.variables[1].domain) == "(0, oo)" and "sigma is taken as positive" in loss.notes[0]
    )
    assert "[0, 1]" in CASES["dice"].loss().notes[-1]


def test_choosing_other_variables_makes_the_rest_data():
    assert symloss.loss("triplet", var="a").signature == "a[D]; p[D], n[D]"
    assert symloss.analyze("triplet", var="a").convex.value is True
    assert symloss.loss("huber", var="r, delta").signature == "r, delta"


def test_a_formula_can_call_a_loss_of_several_variables():
    loss = symloss.loss("softmax_cross_entropy(f/2, y) + giou(b, g)", var="f, b")
    value = symloss.lambdify(loss)([0, 0], [0, 0, 1, 1], 0, [0, 0, 1, 2])
    assert value == pytest.approx(np.log(2) + 0.5)


def test_a_loss_file_can_hold_one(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('version = 1\n[nll]\nformula = "(y - mu)^2*exp(-s) + s"\nvariable = "mu, s"\n')
    assert symloss.analyze(symloss.load_losses(path)["nll"]).convex_in_s.value is True


@pytest.mark.parametrize("name", CATALOGUE)
def test_a_slice_needs_no_arguments(name):
    line = symloss.slice_of(name)
    assert not line.is_multivariate and not line.at_defaults().free_parameters
    assert line.notes[0].startswith("It is the slice at ")


def test_a_slice_is_the_loss_on_a_line():
    at = {"f": [0, 0.5, 2], "y": 1}
    line = symloss.slice_of("softmax_cross_entropy", along={"f": [1, -1, 0]}, at=at)
    expected = symloss.lambdify("softmax_cross_entropy")([0.25, 0.25, 2], 1)
    assert float(line.expression.subs(*line.expression.free_symbols, 0.25)) == pytest.approx(
        expected
    )


def test_softmax_of_two_classes_is_the_logistic_loss():
    line = symloss.slice_of("softmax_cross_entropy", "f[0]", {"f": [0, 0], "y": 0})
    assert symloss.equivalent(line, "log(1 + exp(-t))").value is True


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"along": "truth[0]"}, "not an entry of a variable"),
        ({"along": {"box": [0, 0, 0, 0]}}, "must move"),
        ({"at": {"box": [0, 0, 1]}}, "shape must be"),
        ({"at": {"truth": [0, 0, 0, 0]}}, "outside its domain"),
        ({"at": {"boxes": 1}}, "takes box"),
    ],
)
def test_a_bad_slice_is_refused(options, cause):
    with pytest.raises(LossError, match=cause):
        symloss.slice_of("giou", **options)


def test_a_printed_reduction_over_a_slice_has_its_range():
    gradient = symloss.analyze("(logsumexp(x[:-1]) - x[-1])^2").gradient
    assert "logsumexp(x[j] for j in range(N - 1))" in gradient and "for j)" not in gradient
    assert "sum(x[j]**2 for j in range(N - 1))" in symloss.analyze("sum(x[:-1]^2)*x[-1]").gradient
