"""Losses of several variables as a user would type them, each beside the same in PyTorch.

A reference takes the inputs of one sample, in the order of the exported functions. `torch` is
imported by whoever calls one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import symloss


class Case(NamedTuple):
    source: str
    reference: Callable
    options: dict = {}

    def loss(self):
        return symloss.loss(self.source, **self.options)


def _overlap(b, g):
    inter = (b[2:].minimum(g[2:]) - b[:2].maximum(g[:2])).relu().prod()
    union = (b[2:] - b[:2]).prod() + (g[2:] - g[:2]).prod() - inter
    return inter / union, union, b[2:].maximum(g[2:]) - b[:2].minimum(g[:2])


def _giou(b, g):
    iou, union, hull = _overlap(b, g)
    return 1 - iou + (hull.prod() - union) / hull.prod()


def _diou(b, g):
    iou, _, hull = _overlap(b, g)
    return 1 - iou + ((b[:2] + b[2:] - g[:2] - g[2:]) / 2).square().sum() / hull.square().sum()


def _ciou(b, g):
    slant = [((x[2] - x[0]) / (x[3] - x[1])).atan() for x in (g, b)]
    v = 4 / np.pi**2 * (slant[0] - slant[1]) ** 2
    return _diou(b, g) + v**2 / (1 - _overlap(b, g)[0] + v)


def _angular(scale, margin):
    def reference(cosine, y):
        logits = cosine.clone()
        logits[y] = margin(cosine[y].acos())
        return -(scale * logits).log_softmax(0)[y]

    return reference


def _stress(z, d):
    pairs = ((i, j) for j in range(len(z)) for i in range(j))
    return sum(((z[i] - z[j]).norm() - d[i, j]) ** 2 for i, j in pairs)


def _cosine(a, b):
    return (a * b).sum(-1) / a.norm(dim=-1) / b.norm(dim=-1)


def _huber(r):
    return r.abs().clamp(max=1) * (r.abs() - r.abs().clamp(max=1) / 2)


def _others(x, y):
    return x[[k for k in range(len(x)) if k != y]]


CATALOGUE = {
    "softmax_cross_entropy": lambda f, y: -f.log_softmax(0)[y],
    "square_error": lambda mu, x: (x[:, None] - mu).square().sum(2).amin(1).sum(),
    "distance_error": _stress,
    "reconstruction_error": lambda w, x: (x - x @ w @ w.T).square().sum(),
    "reconstruction_error_lle": lambda z, w: (z - w @ z).square().sum(),
    "negative_variance": lambda w, x: -(x @ w).square().sum(),
    "iou": lambda b, g: -_overlap(b, g)[0].log(),
    "giou": _giou,
    "contrastive": lambda a, b, y: (
        (y * (a - b).norm() ** 2 + (1 - y) * (1 - (a - b).norm()).relu() ** 2) / 2
    ),
    "triplet": lambda a, p, n: ((a - p).square().sum() - (a - n).square().sum() + 0.2).relu(),
    "center": lambda x, c, y: (x - c[y]).square().sum() / 2,
    "a_softmax": _angular(30, lambda angle: (4 * angle).cos()),
    "am_softmax": _angular(30, lambda angle: angle.cos() - 0.35),
    "arcface": _angular(64, lambda angle: (angle + 0.5).cos()),
}

_BOX_PARTS = """
I = prod(max(min(b[2:], g[2:]) - max(b[:2], g[:2]), 0));
U = prod(b[2:] - b[:2]) + prod(g[2:] - g[:2]) - I;
far = norm(b[:2] + b[2:] - g[:2] - g[2:])^2/(4*norm(max(b[2:], g[2:]) - min(b[:2], g[:2]))^2);
"""
_SLANT = "v = 4/pi^2*(atan((g[2] - g[0])/(g[3] - g[1])) - atan((b[2] - b[0])/(b[3] - b[1])))^2;"
_BOXES = {
    "var": "b[4]; g[4]",
    "domain": "b[0] < b[2], b[1] < b[3]",
    "assume": ["g[0] < g[2]", "g[1] < g[3]"],
}

USERS = {
    "diou": Case(f"{_BOX_PARTS} 1 - I/U + far", _diou, _BOXES),
    "ciou": Case(f"{_BOX_PARTS} {_SLANT} 1 - I/U + far + v^2/(1 - I/U + v)", _ciou, _BOXES),
    "dice": Case("1 - 2*sum(p*y)/(sum(p) + sum(y))", lambda p, y: 1 - 2 * p @ y / (p + y).sum()),
    "tversky": Case(
        "1 - TP/(TP + 0.3*sum(p*(1 - y)) + 0.7*sum((1 - p)*y)) where TP = dot(p, y)",
        lambda p, y: 1 - p @ y / (p @ y + 0.3 * p @ (1 - y) + 0.7 * (1 - p) @ y),
    ),
    "label_smoothing": Case(
        "-sum(((1 - eps)*onehot(y) + eps/len(f))*log_softmax(f))",
        lambda f, y: -0.9 * f.log_softmax(0)[y] - 0.1 * f.log_softmax(0).mean(),
        {"eps": 0.1},
    ),
    "soft_labels": Case(
        "-sum(q*log(softmax(f)))", lambda f, q: -q @ f.log_softmax(0), {"assume": "q >= 0"}
    ),
    "info_nce": Case(
        "-log_softmax(K @ q/tau)[y]",
        lambda q, k, y: -(2 * k @ q).log_softmax(0)[y],
        {"var": "q, K", "tau": 0.5},
    ),
    "info_nce_cosine": Case(
        "own = exp(2*cosine_similarity(q, k));"
        "-log(own/(own + sum(exp(2*cosine_similarity(q, M[j])) for j)))",
        lambda q, k, m: (2 * _cosine(q, m) - 2 * _cosine(q, k)).exp().sum().log1p(),
        {"var": "q"},
    ),
    "gaussian": Case(
        "(y - mu)^2*exp(-s)/2 + s/2",
        lambda mu, s, y: (y - mu) ** 2 / s.exp() / 2 + s / 2,
        {"var": "mu, s"},
    ),
    "laplace": Case(
        "abs(y - mu)/b + log(2*b)",
        lambda mu, b, y: (y - mu).abs() / b + (2 * b).log(),
        {"var": "mu, b"},
    ),
    "kl": Case("sum(q*log(q/p))", lambda p, q: q @ (q / p).log(), {"var": "p, q"}),
    "js": Case(
        "sum(p*log(p/m) + q*log(q/m))/2 where m = (p + q)/2",
        lambda p, q: (p @ (2 * p / (p + q)).log() + q @ (2 * q / (p + q)).log()) / 2,
        {"var": "p, q", "domain": "(0, 1]"},
    ),
    "hellinger": Case(
        "sum((sqrt(p) - sqrt(q))^2)/2", lambda p, q: (p.sqrt() - q.sqrt()).square().sum() / 2
    ),
    "cosine_distance": Case(
        "1 - dot(a, b)/(norm(a)*norm(b))", lambda a, b: 1 - _cosine(a, b), {"var": "a, b"}
    ),
    "weston_watkins": Case(
        "sum(max(0, 1 + f[j] - f[y]) for j != y)",
        lambda f, y: (1 + _others(f, y) - f[y]).relu().sum(),
    ),
    "crammer_singer": Case(
        "max(1 - onehot(y) + f) - f[y]", lambda f, y: (1 + _others(f, y).max() - f[y]).relu()
    ),
    "focal": Case(
        "-(1 - p)^gamma*log(p) where p = softmax(f)[y]",
        lambda f, y: -((1 - f.softmax(0)[y]) ** 2) * f.log_softmax(0)[y],
        {"gamma": 2},
    ),
    "brier": Case(
        "sum((softmax(f) - onehot(y))^2)",
        lambda f, y: f.softmax(0).square().sum() - 2 * f.softmax(0)[y] + 1,
    ),
    "bpr": Case(
        "-log(sigmoid(dot(u, a) - dot(u, b)))",
        lambda u, a, b: (u @ (b - a)).exp().log1p(),
        {"var": "u, a, b"},
    ),
    "group_lasso": Case(
        "norm(Y - X @ W)^2/2 + lam*sum(norm(W, axis=1))",
        lambda w, y, x: (y - x @ w).square().sum() / 2 + w.norm(dim=1).sum() / 4,
        {"var": "W", "lam": 0.25},
    ),
    "elastic_net": Case(
        "mean((y - X @ w)^2) + norm(w, 1) + norm(w)^2",
        lambda w, y, x: (y - x @ w).square().mean() + w.abs().sum() + w @ w,
    ),
    "pairwise_ranking": Case(
        "log(1 + sum(exp(u[i] - v[j]) for i for j))",
        lambda u, v: (u[:, None] - v).exp().sum().log1p(),
        {"var": "u, v"},
    ),
    "logistic_regression": Case(
        "sum(log(1 + exp(-y*(X @ w))))", lambda w, y, x: (-y * (x @ w)).exp().log1p().sum()
    ),
    "mean_huber": Case("mean(huber(f - y))", lambda f, y: _huber(f - y).mean()),
    "mean_log_cosh": Case(
        "np.mean(np.log(np.cosh(y_pred - y_true)))", lambda f, y: (f - y).cosh().log().mean()
    ),
    "three_norm": Case("norm(f - y, 3)", lambda f, y: (f - y).norm(3)),
    "three_logits": Case(
        "log(exp(a) + exp(b) + exp(2*c)) - a",
        lambda a, b, c: (a.exp() + b.exp() + (2 * c).exp()).log() - a,
        {"var": "a, b, c"},
    ),
    "pairwise_means": Case(
        "sum(min(cdist(X, mu)^2, axis=1))", CATALOGUE["square_error"], {"var": "mu"}
    ),
    "kl_to_unit_gaussian": Case(
        "sum(mu^2 + exp(s) - 1 - s)/2",
        lambda mu, s: (mu**2 + s.exp() - 1 - s).sum() / 2,
        {"var": "mu, s"},
    ),
}
CASES = {name: Case(name, reference) for name, reference in CATALOGUE.items()} | USERS


def sample(loss, chance, batch=(), sizes=None):
    """Inputs inside the domain, by name and in the order of the exported functions."""
    loss = loss.at_defaults()
    lengths = dict(sizes or {})
    free = [p for p in loss.parameters if p.value is None]
    found = {}
    for each in (*loss.variables, *sorted(free, key=lambda p: not p.is_data)):
        shape = tuple(
            n if isinstance(n, int) else lengths.setdefault(n, 3 + len(lengths)) for n in each.shape
        )
        draw = chance.uniform(0.05, 0.95, batch + shape)
        limited = any(each.name in rule.symbols() for rule in loss.assumptions)
        limited |= hasattr(each, "domain") and str(each.domain) != "(-oo, oo)"
        if getattr(each, "label_of", None):
            found[each.name] = chance.integers(lengths[each.label_of], size=batch)
        elif shape[-1:] == each.shape == (4,):
            found[each.name] = draw + [0, 0, 1, 1]
        else:
            found[each.name] = draw if limited else 2 * draw - 1
    return found
