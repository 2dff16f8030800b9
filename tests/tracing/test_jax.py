"""Tracing and auditing JAX code."""

import pytest

import symloss
from symloss.tracing.guessing import described

jax = pytest.importorskip("jax")
jnp = jax.numpy

SCORES = "real[N,K] label[N]"


def cross_entropy(x, y):
    return -jnp.take_along_axis(jax.nn.log_softmax(x), y[:, None], 1).mean()


def by_rows(x, y):
    return jax.vmap(lambda row, k: jax.nn.logsumexp(row) - row[k])(x, y).mean()


def by_arange(x, y):
    return -jax.nn.log_softmax(x)[jnp.arange(len(y)), y].mean()


def by_assignment(x, y):
    hot = jnp.zeros_like(x).at[jnp.arange(len(y)), y].set(1)
    return -jnp.sum(hot * jax.nn.log_softmax(x)) / len(y)


@pytest.mark.parametrize(
    "function",
    [
        cross_entropy,
        *(pytest.param(f, marks=pytest.mark.slow) for f in (by_rows, by_arange, by_assignment)),
    ],
)
def test_every_spelling_of_cross_entropy_has_one_formula(function):
    loss = symloss.trace(function, *described(SCORES, "jax"))
    assert (str(loss), loss.reduction) == ("L(x[K]; y) = logsumexp(x) - x[y]", "mean")


def test_the_librarys_own_care_is_tidied_away():
    loss = symloss.trace(jax.jit(lambda z: jax.nn.softplus(-z)), jnp.array([0.5, -1.0]))
    assert str(loss) == "L(z) = log(1 + exp(-z))"


@pytest.mark.slow
def test_generated_code_keeps_a_stopped_gradient(same_results):
    def loss(a, b):
        return jnp.mean(jax.lax.stop_gradient(jnp.tanh(a)) * (a @ b.T @ b))

    inputs = "real[N,K] real[H,K]"
    with jax.enable_x64(True):
        traced = symloss.trace(loss, *described(inputs, "jax", "float64"), wrt=(0, 1))
        same_results(loss, traced, inputs, "jax", (0, 1))


def branching(x):
    return x.sum() if x.max() > 9 else x.mean()


def median(x):
    return jnp.sort(x)[len(x) // 2]


@pytest.mark.parametrize(
    ("function", "message"),
    [(branching, "test_jax.py: return x.sum"), (median, r"JAX's sort(.|\n)*return jnp.sort")],
)
def test_a_refusal_names_the_line(function, message):
    with pytest.raises(symloss.LossError, match=message):
        symloss.trace(function, jnp.array([0.5, -1.0, 2.0]))


@pytest.mark.slow
def test_an_audits_line_reproduces_the_fault():
    def root(x):
        return jnp.where(x > 1, jnp.sqrt(x), (x + 1) / 2)

    (fault,) = symloss.audit(root, jnp.array([0.5, -1.0, 2.0])).faults
    assert (fault.kind, fault.order, fault.expected) == ("nan", 1, 0.5)
    assert jnp.isnan(eval(fault.reproduction, {"jax": jax, "jnp": jnp, "root": root})).all()
