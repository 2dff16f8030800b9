"""Kernels as operations that PyTorch differentiates by running the next kernels."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from symloss.export.runtime.common import Reduction
from symloss.export.runtime.entrywise import _Inputs, _results
from symloss.export.runtime.kernels import _PROGRAMS, Partial, _computed, _further, _Kernel, _listed
from symloss.export.runtime.reductions import _scaled
from symloss.export.runtime.torch_kernels import _run

# For training on a CPU, symloss.lambdify adds a function that gives compiled loops, or None.
_LOOPS: list[Callable[[], Any]] = []
_PLAIN = (Tensor, torch.nn.Parameter)
_WORKING_TYPES = (torch.float32, torch.float64)


def _slopes(
    program: str, partials: Sequence[Partial], moving: Sequence[int], tensors: Sequence[Tensor]
) -> dict[tuple[Partial, int], Tensor]:
    """The derivative of each partial in each moving input."""
    further = tuple(_further(program, partials, moving))
    found = dict(zip(further, _traced_whole(program, further, *tensors), strict=True))
    return {(p, i): found[_listed(program, (*p, i))] for p in partials for i in moving}


def _backward(
    program: str, outer: dict[Partial, Tensor], needed: Sequence[bool], tensors: Sequence[Tensor]
) -> tuple[Tensor | None, ...]:
    """The gradients that are needed, given those in some partials. They can be differentiated."""
    moving = [i for i, is_needed in enumerate(needed) if is_needed and outer]
    slopes = _slopes(program, list(outer), moving, tensors) if moving else {}
    found: list[Tensor | None] = [None] * len(tensors)
    for i in moving:
        terms = [_scaled(slopes[partial, i], factor) for partial, factor in outer.items()]
        found[i] = functools.reduce(torch.add, terms).sum_to_size(tensors[i].shape)
    return None, None, *found


def _forward_mode(ctx: Any, *tangents: Any) -> tuple[Tensor, ...]:
    given = {i: tangent for i, tangent in enumerate(tangents[2:]) if tangent is not None}
    # PyTorch turns forward mode off here, so an enclosing forward pass would see a constant.
    # Leaving inference mode turns it on again, along with reverse mode, which is put back.
    records = torch.is_grad_enabled()
    with torch.inference_mode(False), torch.set_grad_enabled(records):
        tensors = [forward_ad.unpack_dual(x).primal for x in ctx.saved_tensors]
        slopes = _slopes(ctx.program, ctx.wanted, list(given), tensors)
        return tuple(
            functools.reduce(torch.add, [_scaled(slopes[p, i], each) for i, each in given.items()])
            for p in ctx.wanted
        )


class _Wanted:
    """Some partials. torch.func would take a tuple of them for so many arguments."""

    def __init__(self, partials: tuple[Partial, ...]) -> None:
        self.partials = partials


class _Derivatives(torch.autograd.Function):
    """Some partial derivatives, in any mode of differentiation and under any transform."""

    jvp = staticmethod(_forward_mode)

    @staticmethod
    def forward(program: str, wanted: _Wanted, *tensors: Tensor) -> tuple[Tensor, ...]:
        return _computed(_run, program, wanted.partials, tensors)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.program, ctx.wanted = inputs[0], inputs[1].partials
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*inputs[2:])
        ctx.save_for_forward(*inputs[2:])

    @staticmethod
    def backward(ctx: Any, *outer: Tensor | None) -> Any:
        used = {p: each for p, each in zip(ctx.wanted, outer, strict=True) if each is not None}
        return _backward(ctx.program, used, ctx.needs_input_grad[2:], ctx.saved_tensors)

    @staticmethod
    def vmap(info: Any, dims: Any, program: str, wanted: _Wanted, *tensors: Tensor) -> Any:
        pairs = zip(tensors, dims[2:], strict=True)
        fronted = [x.unsqueeze(0) if dim is None else x.movedim(dim, 0) for x, dim in pairs]
        rank = max(x.ndim for x in fronted)
        aligned = [x.reshape(x.shape[:1] + (1,) * (rank - x.ndim) + x.shape[1:]) for x in fronted]
        return _traced_whole(program, wanted.partials, *aligned), (0,) * len(wanted.partials)


def _are_plain(tensors: Sequence[Tensor]) -> bool:
    """Whether a compiled loop may read them: nothing else then needs to see their operations."""
    for x in tensors:
        if type(x) not in _PLAIN or not x.is_cpu or x.dtype not in _WORKING_TYPES:
            return False
    return not torch.overrides.has_torch_function(tensors) and not torch.jit.is_tracing()


def _products(loops: Any, slopes: Sequence[Tensor], factor: Tensor) -> Any:
    """Each slope times a factor, where 0 times anything is 0."""
    if loops and _are_plain([factor]):
        try:
            return loops.scaled(slopes, factor)
        except RuntimeError:  # A batch of factors has no storage.
            pass
    # In one pass, this operator puts 0 wherever the factor is 0.
    return [torch.ops.aten.hardshrink_backward(slope * factor, factor, 0.0) for slope in slopes]


class _Training(torch.autograd.Function):
    """The value in plain eager training, where the slopes are cheapest computed along with it."""

    @staticmethod
    def forward(ctx: Any, program: str, wanted: tuple[Partial, ...], *tensors: Tensor) -> Any:
        loops = _LOOPS[0]() if _LOOPS and _are_plain(tensors) else None
        if loops:
            value, *slopes = loops.partials(program, wanted, tensors)
        else:
            value, *slopes = _computed(_run, program, wanted, tensors)
        ctx.facts = program, wanted[1:], loops
        ctx.save_for_backward(*tensors, *slopes)
        return value

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> Any:
        (program, firsts, loops), saved = ctx.facts, ctx.saved_tensors
        tensors, slopes = saved[: -len(firsts)], saved[-len(firsts) :]
        if torch.is_grad_enabled():
            return _backward(program, {(): outer[0]}, ctx.needs_input_grad[2:], tensors)
        found: list[Tensor | None] = [None] * len(tensors)
        for (position,), product in zip(firsts, _products(loops, slopes, outer[0]), strict=True):
            found[position] = product
        return None, None, *found


def _linearised(program: str, tensors: Sequence[Tensor]) -> Any:
    """The value, in plain operations whose autodiff gives its slopes: export keeps nothing else."""
    listed = (partial for kernel in _PROGRAMS[program] for partial in kernel.partials)
    firsts = sorted({partial for partial in listed if len(partial) == 1})
    held = [x.detach() for x in tensors]
    value, *slopes = _computed(_run, program, ((), *firsts), held)
    for (i,), slope in zip(firsts, slopes, strict=True):
        value = value + slope.nan_to_num() * (tensors[i] - held[i]).nan_to_num()
    return value


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _traced_whole(program: str, wanted: tuple[Partial, ...], *tensors: Tensor) -> Any:
    """The compiler traces this as it runs, rather than by reading it."""
    if wanted == ((),) and torch.compiler.is_exporting():
        return (_linearised(program, tensors),)
    return _Derivatives.apply(program, _Wanted(wanted), *tensors)


def _partials(program: str, wanted: tuple[Partial, ...], *tensors: Tensor) -> Any:
    """Some of a program's partial derivatives, in the shape that its inputs broadcast to."""
    if wanted == ((),) and not torch.compiler.is_compiling() and torch.is_grad_enabled():
        slopes = [(i,) for i, x in enumerate(tensors) if x.requires_grad]
        try:
            if slopes:
                return (_Training.apply(program, ((), *slopes), *tensors),)
        except RuntimeError:  # It serves neither torch.func nor forward mode. Other errors recur.
            pass
    return _traced_whole(program, wanted, *tensors)


def _call(
    inputs: _Inputs, kernel: _Kernel, given: Sequence[Any], weight: Any, reduction: Reduction
) -> Sequence[Tensor]:
    return _results(_partials, inputs, kernel.partials, given, weight, reduction)
