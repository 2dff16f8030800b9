"""Functions with a known fault, and sound ones. Each comes with its inputs."""

import math

import torch
import torch.nn.functional as F

PAIR, ONE, SCORES = "real[N] real[N]", "real[N]", "real[N,K] label[N]"
BINARY, VECTORS = "real[N] flag[N]", "real[N,K] real[N,K]"


class CubeWithWrongSlope(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x.abs() ** 3

    @staticmethod
    def backward(context, slope):
        (x,) = context.saved_tensors
        return 3 * x * x * slope


def naive_cross_entropy(x, y):
    return -(x.exp() / x.exp().sum(1, keepdim=True)).gather(1, y[:, None]).log().mean()


def split_logistic(x, y):
    return (x.clamp(min=0) - x * y + torch.log1p(torch.exp(-x.abs()))).mean()


def expanded_distance(a, b):
    return ((a * a).sum(1) - 2 * (a * b).sum(1) + (b * b).sum(1)).mean()


def angle(a, b):
    return torch.acos((a * b).sum(1) / (a.norm(dim=1) * b.norm(dim=1))).mean()


# The function, its inputs, and the kind and order of a fault that it has.
FAULTY = {
    "cosh overflows": (lambda f, y: torch.log(torch.cosh(f - y)).mean(), PAIR, "infinity", 0),
    "sigmoid underflows": (lambda z: -torch.log(torch.sigmoid(z)), ONE, "infinity", 0),
    "zero times infinity": (
        lambda f, y: -(y * f.sigmoid().log() + (1 - y) * (1 - f.sigmoid()).log()).mean(),
        BINARY,
        "nan",
        0,
    ),
    "softmax overflows": (naive_cross_entropy, SCORES, "nan", 0),
    "softmax underflows": (lambda x, y: F.nll_loss(x.softmax(1).log(), y), SCORES, "infinity", 0),
    "no expm1": (lambda f, y: 1 - torch.exp(-((f - y) ** 2)), PAIR, "digits", 0),
    "no log1p": (lambda p: -torch.log(1 - p), "unit[N]", "digits", 0),
    "root minus one": (lambda r: torch.sqrt(1 + r * r) - 1, ONE, "digits", 0),
    "slope cancels": (lambda r: torch.exp(r) - r, ONE, "digits", 1),
    "root of zero": (lambda a, b: ((a - b) ** 2).sum(1).sqrt().mean(), VECTORS, "nan", 1),
    "unused branch": (lambda r: torch.where(r > 1, r.sqrt(), (r + 1) / 2), ONE, "nan", 1),
    "overflow in an unused branch": (lambda r: torch.where(r < 0, r.exp(), 1 + r), ONE, "nan", 1),
    "zero log zero": (
        lambda p, q: (q * (q / p).log()).sum(1),
        "simplex[N,K] simplex[N,K]",
        "nan",
        0,
    ),
    "removable singularity": (lambda r: 1 + r / torch.tanh(r), ONE, "nan", 0),
    "kinks that should cancel": (split_logistic, BINARY, "difference", 1),
    "expanded square": (expanded_distance, VECTORS, "digits", 0),
    "variance in one pass": (lambda x: (x * x).mean(1) - x.mean(1) ** 2, "real[N,K]", "digits", 0),
    "empty masks": (
        lambda p, y: 1 - 2 * (p * y).sum() / (p.sum() + y.sum()),
        "unit[N] flag[N]",
        "nan",
        0,
    ),
    "wrong backward": (CubeWithWrongSlope.apply, ONE, "difference", 1),
    "infinity over infinity": (lambda r: r.exp() / (1 + r.exp()), ONE, "nan", 0),
    "gamma overflows": (lambda x: torch.lgamma(x).exp().log(), "positive[N]", "infinity", 0),
    "normal tail": (
        lambda z: -torch.log((1 + torch.erf(z / math.sqrt(2))) / 2),
        ONE,
        "infinity",
        0,
    ),
    "deviance near its minimum": (
        lambda f, y: y / f - torch.log(y / f) - 1,
        "positive[N] positive[N]",
        "digits",
        0,
    ),
    "angle of near vectors": (angle, VECTORS, "digits", 0),
}

SOUND = {
    "squared": (F.mse_loss, PAIR),
    "absolute": (F.l1_loss, PAIR),
    "huber": (F.huber_loss, PAIR),
    "smooth l1": (torch.nn.SmoothL1Loss(beta=0.3), PAIR),
    "huber by hand": (lambda r: torch.where(r.abs() < 1, r * r / 2, r.abs() - 0.5), ONE),
    "pinball": (lambda f, y: torch.maximum(0.9 * (y - f), -0.1 * (y - f)).mean(), PAIR),
    "insensitive": (lambda f, y: F.relu((f - y).abs() - 0.1), PAIR),
    "hinge": (lambda f, y: F.relu(1 - y * f).mean(), "real[N] sign[N]"),
    "squared hinge": (lambda z: F.relu(1 - z) ** 2, ONE),
    "logistic": (lambda z: F.softplus(-z), ONE),
    "exponential": (lambda z: torch.exp(-z), ONE),
    "binary cross-entropy": (F.binary_cross_entropy_with_logits, BINARY),
    "preference": (lambda a, b: -F.logsigmoid(0.1 * (a - b)).mean(), PAIR),
    "cross-entropy": (F.cross_entropy, SCORES),
    "smoothed cross-entropy": (torch.nn.CrossEntropyLoss(label_smoothing=0.1), SCORES),
    "margins": (F.multi_margin_loss, SCORES),
    "greatest margin": (
        lambda x, y: (x + 1 - F.one_hot(y, x.shape[1])).amax(1) - x.gather(1, y[:, None])[:, 0],
        SCORES,
    ),
    "poisson": (F.poisson_nll_loss, "real[N] count[N]"),
    "hypotenuse": (lambda r: torch.hypot(r, torch.ones_like(r)), ONE),
    "log1p": (lambda r: torch.log1p(r.abs()), ONE),
    "cauchy": (lambda f, y: torch.log1p((f - y) ** 2), PAIR),
    "charbonnier": (lambda r: torch.sqrt(r * r + 1e-6), ONE),
    "clamped logarithm": (lambda p: -p.clamp(1e-7, 1 - 1e-7).log(), "unit[N]"),
    "smoothed dice": (
        lambda p, y: 1 - (2 * (p * y).sum() + 1) / (p.sum() + y.sum() + 1),
        "unit[N] flag[N]",
    ),
    "relative": (lambda f, y: ((f - y).abs() / y).mean(), "real[N] positive[N]"),
}
