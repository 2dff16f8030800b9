"""The classes of torch.distributions, for their log-densities.

A distribution is a node whose first argument is its log-density at a placeholder, and whose others
are its parameters.
"""

from __future__ import annotations

from symloss.errors import LossError
from symloss.formula.tree import Node
from symloss.parse import library_losses as losses
from symloss.parse import operations as ops
from symloss.parse import parse_formula
from symloss.parse.functions import ONE, ZERO, div, log, negative
from symloss.parse.libraries.binding import Rows, spelled

_NORMAL = "-(x - m)^2/(2*s^2) - log(s) - log(2*pi)/2"
_LOG_NORMAL = "-(log(x) - m)^2/(2*s^2) - log(s) - log(x) - log(2*pi)/2"
_LAPLACE = "-abs(x - m)/s - log(s) - log(2)"
_CAUCHY = "-log1p(((x - m)/s)^2) - log(s) - log(pi)"
_STUDENT = "-(n + 1)/2*log1p(((x - m)/s)^2/n) - log(s) - log(n)/2 - lbeta(n/2, 1/2)"
_GAMMA = "a*log(b) + (a - 1)*log(x) - b*x - lgamma(a)"
_BETA = "(a - 1)*log(x) + (b - 1)*log(1 - x) - lbeta(a, b)"
_NORMAL_DIVERGENCE = "log(t) - log(s) + (s^2 + (m - n)^2)/(2*t^2) - 1/2"

_OUTCOME = Node("outcome")


def log_prob(distribution: Node, value: Node) -> Node:
    def at_value(node: Node) -> Node:
        args = tuple(map(at_value, node.args))
        return value if node == _OUTCOME else Node(node.op, args, node.value)

    return at_value(distribution.args[0])


def _with_density(logarithm: str, **parameters: Node) -> Node:
    density = parse_formula(logarithm).formula.substitute({"x": _OUTCOME, **parameters})
    return Node("distribution", (density, *parameters.values()), logarithm)


def _bernoulli(probs: Node | None = None, logits: Node | None = None) -> Node:
    loss = losses.logistic if probs is None else losses.binary_cross_entropy
    return Node("distribution", (negative(loss(_either(probs, logits), _OUTCOME)),))


def _categorical(probs: Node | None = None, logits: Node | None = None) -> Node:
    scores = _either(probs, logits)
    if probs is None:
        return Node("distribution", (negative(losses.cross_entropy(scores, _OUTCOME)),))
    share = div(ops.pick(scores, _OUTCOME), ops.reduce("sum", scores, -1))
    return Node("distribution", (log(share),))


def _either(probs: Node | None, logits: Node | None) -> Node:
    given = [each for each in (probs, logits) if each is not None]
    if len(given) != 1:
        raise LossError("Give either probs or logits.")
    return given[0]


def _divergence(p: Node, q: Node) -> Node:
    if not p.value == q.value == _NORMAL:
        raise LossError("Only the divergence between two Normal distributions is read.")
    (_, m, s), (_, n, t) = p.args, q.args
    return parse_formula(_NORMAL_DIVERGENCE).formula.substitute({"m": m, "s": s, "n": n, "t": t})


# Each class, after the module that defines it.
_CLASSES: Rows = {
    "normal.Normal": lambda loc, scale: _with_density(_NORMAL, m=loc, s=scale),
    "log_normal.LogNormal": lambda loc, scale: _with_density(_LOG_NORMAL, m=loc, s=scale),
    "laplace.Laplace": lambda loc, scale: _with_density(_LAPLACE, m=loc, s=scale),
    "cauchy.Cauchy": lambda loc, scale: _with_density(_CAUCHY, m=loc, s=scale),
    "studentT.StudentT": lambda df, loc=ZERO, scale=ONE: _with_density(
        _STUDENT, n=df, m=loc, s=scale
    ),
    "exponential.Exponential": lambda rate: _with_density("log(b) - b*x", b=rate),
    "poisson.Poisson": lambda rate: _with_density("x*log(b) - b - lgamma(x + 1)", b=rate),
    "gamma.Gamma": lambda concentration, rate: _with_density(_GAMMA, a=concentration, b=rate),
    "beta.Beta": lambda concentration1, concentration0: _with_density(
        _BETA, a=concentration1, b=concentration0
    ),
    "bernoulli.Bernoulli": _bernoulli,
    "categorical.Categorical": _categorical,
    "kl.kl_divergence": _divergence,
}
ROWS = spelled(
    {f"{name} {name.partition('.')[2]}": row for name, row in _CLASSES.items()},
    "torch.distributions",
)
