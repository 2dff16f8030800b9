"""The Python targets: how each spells its operations, and which runtime it draws on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from symloss.export.expr import Expr
from symloss.export.functions import spellings
from symloss.export.targets import torch_operators, xla_guards
from symloss.export.targets.statements import Language


@dataclass(frozen=True)
class Target:
    language: Language
    runtime: tuple[str, ...]  # The runtime modules that it draws on.
    lanes: str  # The type that a kernel computes on.
    array: str  # The type of a result.
    array_like: str  # The type of an input.
    differentiable: bool = False  # Whether it attaches derivatives for autodiff.
    rewrite: Callable[[Sequence[Expr]], list[Expr]] = list  # The last step before printing.


def _language(target: str, module: str, **special: str) -> Language:
    arities = dict.fromkeys(("abs", "sign", "rint", "sqrt", "isnan"), 1)
    arities |= {"power": 2, "minimum": 2, "maximum": 2, "clip": 3, "where": 3}
    calls = {f: f"{module}{f}({', '.join(['{0}', '{1}', '{2}'][:n])})" for f, n in arities.items()}
    common = {"and": "{0} & {1}", "or": "{0} | {1}", "horner": "_horner({0}, (\n{1}\n){3})"}
    common |= {"inf": f"{module or 'math.'}inf", "nan": f"{module or 'math.'}nan"}
    common |= {"ldexp": "_ldexp({0}, {1})"}
    common |= {"full": f"{module}full_like({{like}}, {{0}})", "copy": "{0}"}
    return Language(calls | spellings(target) | common | special)


def _choice(module: str) -> str:
    """A where between two numbers, which would otherwise be in float64."""
    return f"{module}.where({{0}}, {{like}}.dtype.type({{1}}), {{2}})"


_SHARED = ("common", "kernels", "reductions", "axes", "entrywise")
_ON_NUMPY = (*_SHARED, "on_numpy", "blocks", "numpy_calls")
_COMPILER = ("lanes", "polynomials", "elementary", "loops", "threads")
TENSOR_LOOPS = ("kernels", *_COMPILER, "native_tensors")
TARGETS = {
    "numpy": Target(
        _language("numpy", "np.", choice=_choice("np"), copy="{0}.copy()"),
        (*_ON_NUMPY, "numpy_kernels"),
        lanes="Array",
        array="Array",
        array_like="ArrayLike",
    ),
    "native": Target(
        _language("native", ""),
        (*_ON_NUMPY, *_COMPILER, "native_kernels"),
        lanes="Lanes",
        array="Array",
        array_like="ArrayLike",
    ),
    "torch": Target(
        _language(
            "torch",
            "torch.",
            power="torch.pow({0}, {1})",
            minimum="torch.clamp({0}, max={1})",
            maximum="torch.clamp({0}, min={1})",
            copy="{0}.clone()",
            rint="torch.round({0})",
            **torch_operators.SPELLINGS,
        ),
        (*_SHARED, "on_torch", "torch_kernels", "torch_autograd"),
        lanes="Tensor",
        array="Tensor",
        array_like="Any",
        differentiable=True,
        rewrite=torch_operators.with_compound_operators,
    ),
    "jax": Target(
        _language("jax", "jnp.", choice=_choice("jnp"), **xla_guards.SPELLINGS),
        (*_SHARED, "on_jax", "polynomials", "jax_kernels"),
        lanes="Array",
        array="Array",
        array_like="Any",
        differentiable=True,
        rewrite=xla_guards.with_guarded_quotients,
    ),
}
