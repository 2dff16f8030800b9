"""An audit of the losses that PyTorch, torchvision and Optax ship.

Each fault is confirmed against the textbook formula in mpmath, which shares nothing with the trace
or with the ball arithmetic that found it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any, NamedTuple

import mpmath
import numpy as np

from symloss.auditing import Audit, Fault, Guard, audit
from symloss.errors import LossError
from symloss.report.reproduction import textbook
from symloss.report.reproduction.pages import page
from symloss.tracing.guessing import described

PAGE = "library-losses.md"
PACKAGES = ("torch", "torchvision", "optax", "jax")

_PAIR, _BINARY, _SIGNED = "real[N] real[N]", "real[N] flag[N]", "real[N] sign[N]"
_SCORES, _SOFT = "real[N,K] label[N]", "real[N,K] simplex[N,K]"
_VECTORS, _BOXES = "real[N,K] real[N,K]", "box[N,4] box[N,4]"
_LOGARITHMS = "log_simplex[N,K] simplex[N,K]"
_DIGITS = 400
_OWN_BACKWARD = (
    "Its value clamps the logarithm at -100, and its backward pass has a floor of its own. So at "
    "the very ends the gradient is not that of the value, and stays finite."
)


class Case(NamedTuple):
    library: str
    name: str  # As the reproducing line calls it.
    function: Callable[..., Any]
    inputs: str
    formula: Callable[..., Any] | None = None  # Of one sample. It is needed if there is a fault.
    remark: str = ""


class Finding(NamedTuple):
    case: Case
    audit: Audit

    @property
    def guards(self) -> list[Guard]:
        """Those that were seen to matter."""
        return [guard for guard in self.audit.guards if guard.changes or guard.kills_gradient]

    @property
    def tails(self) -> list[Fault]:
        return [fault for fault in self.audit.minor if fault.kind == "tail"]

    @property
    def remote(self) -> list[Fault]:
        return [fault for fault in self.audit.minor if fault.kind != "tail"]


def _torch_cases() -> Iterator[Case]:
    from torch.nn import functional

    def case(name: str, inputs: str, formula: Callable[..., Any] | None = None) -> Case:
        return Case("torch", f"F.{name}", getattr(functional, name), inputs, formula)

    yield from (case(f"{name}_loss", _PAIR) for name in ("l1", "mse", "huber", "smooth_l1"))
    clamped = case("binary_cross_entropy", "unit[N] flag[N]", textbook.binary_cross_entropy)
    yield clamped._replace(remark=_OWN_BACKWARD)
    yield case("binary_cross_entropy_with_logits", _BINARY)
    yield case("soft_margin_loss", _SIGNED, textbook.soft_margin)
    yield case("multilabel_soft_margin_loss", "real[N,K] flag[N,K]")
    yield case("cross_entropy", _SCORES)
    yield case("nll_loss", "log_simplex[N,K] label[N]")
    yield case("multi_margin_loss", _SCORES)
    yield case("kl_div", _LOGARITHMS)
    yield case("poisson_nll_loss", "real[N] count[N]")
    yield case("gaussian_nll_loss", f"{_PAIR} positive[N]")
    yield case("margin_ranking_loss", f"{_PAIR} sign[N]")
    yield case("hinge_embedding_loss", "positive[N] sign[N]")
    yield case("cosine_embedding_loss", f"{_VECTORS} sign[N]", textbook.cosine_embedding)
    yield case("triplet_margin_loss", f"{_VECTORS} real[N,K]", textbook.shifted_triplet)


def _torchvision_cases() -> Iterator[Case]:
    import torch

    if torch.version.cuda is None:
        # Beside a CPU build its compiled operators may not load. Its losses need none of them.
        for name in ("nms", "qnms"):
            if not hasattr(torch.ops.torchvision, name):
                schema = "(Tensor dets, Tensor scores, float iou_threshold) -> Tensor"
                torch.library.define(f"torchvision::{name}", schema)
    from torchvision import ops

    yield Case("torch", "ops.sigmoid_focal_loss", ops.sigmoid_focal_loss, _BINARY)
    for kind in ("generalized", "distance", "complete"):
        name, formula = f"{kind}_box_iou_loss", partial(textbook.box_loss, kind)
        yield Case("torch", f"ops.{name}", getattr(ops, name), _BOXES, formula)


def _optax_cases() -> Iterator[Case]:
    from optax import losses

    def case(name: str, inputs: str, formula: Callable[..., Any] | None = None) -> Case:
        return Case("jax", f"optax.losses.{name}", getattr(losses, name), inputs, formula)

    yield case("l2_loss", _PAIR)
    yield case("huber_loss", _PAIR, textbook.huber)
    yield case("log_cosh", _PAIR, textbook.log_cosh)
    yield case("hinge_loss", _SIGNED)
    yield case("sigmoid_binary_cross_entropy", _BINARY)
    yield case("sigmoid_focal_loss", _BINARY)
    yield case("softmax_cross_entropy", _SOFT)
    yield case("softmax_cross_entropy_with_integer_labels", _SCORES)
    yield case("poly_loss_cross_entropy", _SOFT)
    yield case("multiclass_hinge_loss", _SCORES)
    yield case("kl_divergence", _LOGARITHMS)
    yield case("cosine_distance", _VECTORS, textbook.cosine_distance)
    yield case("triplet_margin_loss", f"{_VECTORS} real[N,K]", textbook.softened_triplet)


def cases() -> list[Case]:
    if missing := [name for name in PACKAGES if find_spec(name) is None]:
        raise LossError(f"This audit needs {' and '.join(missing)}. Install them with pip.")
    return [*_torch_cases(), *_torchvision_cases(), *_optax_cases()]


def examined(case: Case) -> Finding:
    found = audit(case.function, *described(case.inputs, case.library), wrt=0, name=case.name)
    finding = Finding(case, found)
    for fault in (*found.faults, *finding.remote):
        if not is_confirmed(case, fault):
            raise LossError(f"mpmath does not confirm this of {case.name}: {fault.summary}")
    return finding


def is_confirmed(case: Case, fault: Fault) -> bool:
    """Whether the textbook formula gives what the fault says was expected."""
    if (formula := case.formula) is None:
        return False
    rows = [[mpmath.mpf(float(x)) for x in np.ravel(array)] for array in fault.inputs]

    def moved(entry: int, step: Any) -> Any:
        first = [x + step if k == entry else x for k, x in enumerate(rows[0])]
        return formula(first, *rows[1:])

    with mpmath.workdps(_DIGITS):
        step = mpmath.mpf(10) ** (-_DIGITS // 4)
        if fault.order == 0:
            exact = [moved(0, 0)]
        else:
            exact = [(moved(k, 2 * step) - moved(k, step)) / step for k in range(len(rows[0]))]
    return any(math.isclose(x, fault.expected, rel_tol=1e-6, abs_tol=1e-45) for x in exact)


def report(findings: list[Finding]) -> str:
    versions = {name: version(name).partition("+")[0] for name in PACKAGES}
    return page(PAGE, findings=findings, versions=versions)
