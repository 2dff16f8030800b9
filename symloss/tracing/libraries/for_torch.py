"""PyTorch: the function runs on real tensors, under a dispatch mode that follows each operator."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from symloss.tracing.libraries.aten import OPERATORS, SHAPED_OPERATORS, required, written_back
from symloss.tracing.libraries.library import (
    Computed,
    Function,
    Library,
    Numbers,
    Recording,
    kind_of,
    run,
)
from symloss.tracing.refusals import UNKNOWN_OPTIONS, Line, Untraceable, users_line
from symloss.tracing.symbolic import arithmetic as calc
from symloss.tracing.symbolic import indexing
from symloss.tracing.symbolic.arithmetic import ENTRYWISE
from symloss.tracing.symbolic.arrays import Array, lift, refused

_PLACEMENT = {"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking", "out"}
_READS: dict[str, Callable[..., Array]] = {
    "_local_scalar_dense": lambda x: x,
    "is_nonzero": lambda x: x,
    "equal": lambda a, b: calc.everywhere(ENTRYWISE["eq"](a, b)),
    "allclose": lambda a, b, *_: calc.everywhere(ENTRYWISE["eq"](a, b)),
}


@dataclass
class _Tracked:
    tensor: torch.Tensor  # Kept, so that its id is not reused.
    array: Array
    from_inputs: bool
    view: _View | None = None


@dataclass
class _View:
    """How a tensor shares another's memory, so that a write to either shows in both."""

    base: _Tracked
    seen: Array  # What the base held when the view's array was last made.
    of_base: Callable[[Array], Array]
    to_base: Callable[[Array, Array], Array]


@dataclass
class _Call:
    """One call of an operator, with symbolic arrays for its tensors."""

    func: Any
    name: str
    tensors: Sequence[torch.Tensor]
    operands: Sequence[Any]
    options: Mapping[str, Any]
    from_inputs: bool
    line: Line | None
    decomposed: Sequence[Array] = ()

    @property
    def title(self) -> str:
        return f"torch's {self.func.overloadpacket.__name__}"

    @property
    def is_known(self) -> bool:
        return self.name in OPERATORS or self.name in SHAPED_OPERATORS or self.name in ENTRYWISE

    @property
    def is_random(self) -> bool:
        return torch.Tag.nondeterministic_seeded in self.func.tags

    def refusal(self, lengths: Sequence[int], reason: Untraceable) -> Array:
        return refused(lengths, reason.at(self.title, self.line))

    def output(self, k: int, tensor: torch.Tensor) -> Array:
        try:
            return self._output(k, tensor).made_by(self.title, self.line)
        except Untraceable as reason:
            return self.refusal(tensor.shape, reason)
        except TypeError:
            return self.refusal(tensor.shape, Untraceable(UNKNOWN_OPTIONS))

    def _output(self, k: int, tensor: torch.Tensor) -> Array:
        kind = kind_of(tensor.dtype)
        if kind == "complex" or self.is_random:
            raise Untraceable(f"it has {'random' if self.is_random else 'complex'} numbers")
        if self.decomposed:
            return self.decomposed[k]
        if not self.is_known:
            if self.from_inputs:
                raise Untraceable
            return lift(LIBRARY.numbers(tensor))
        if self.name in SHAPED_OPERATORS:
            found = SHAPED_OPERATORS[self.name](tuple(tensor.shape), *self.operands, **self.options)
        else:
            found = (OPERATORS.get(self.name) or ENTRYWISE[self.name])(
                *self.operands, **self.options
            )
        array: Array = found if isinstance(found, Array) else found[k]
        if self.name in ("_to_copy", "copy"):
            return calc.converted(array, kind_of(self.tensors[-1].dtype), kind)
        return calc.converted(array, kind, kind) if kind == "bool" else array


class _Tracer(TorchDispatchMode):  # type: ignore[no-untyped-call]
    def __init__(self, recording: Recording) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.recording = recording
        self.tracked: dict[int, _Tracked] = {}
        self._stopped: set[int] | None = None  # In a decomposition: the operands without a slope.

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Shielding the mode from the compiler would import it, which takes seconds."""
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        call = self._call(func, args, kwargs)
        if call.name in _READS:
            value = func(*args, **kwargs)
            read = _READS[call.name](*call.operands)
            return self.recording.read(read, value) if call.from_inputs else value
        self.recording.required += required(call.name, call.operands)
        if call.from_inputs and not call.is_known and not call.is_random:
            call.decomposed = self._decomposed(call, args, kwargs)
        result = func(*args, **kwargs)
        for k, output in enumerate(_tensors_in(result)):
            if func._schema.is_mutable and any(output is x for x in call.tensors):
                self._write(self._find(output), call.output(k, output), call)
            elif id(output) not in self.tracked:
                tracked = _Tracked(output, call.output(k, output), call.from_inputs)
                tracked.view = self._view(call, k, output) if func.is_view else None
                self.tracked[id(output)] = tracked
        return result

    def _call(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> _Call:
        name = func.overloadpacket.__name__.removeprefix("special_").removesuffix("_")
        tensors = _tensors_in((args, kwargs))
        options = {key: value for key, value in kwargs.items() if key not in _PLACEMENT}
        given = self._with_masks_as_indices(name, args), options
        operands, options = tree_map_only(torch.Tensor, self.operand, given)
        from_inputs = any(self._find(x).from_inputs for x in tensors)
        return _Call(func, name, tensors, operands, options, from_inputs, users_line())

    def _find(self, tensor: torch.Tensor) -> _Tracked:
        if id(tensor) not in self.tracked:
            self.recording.holds_parameters |= tensor.requires_grad
            self.tracked[id(tensor)] = _Tracked(tensor, lift(LIBRARY.numbers(tensor)), False)
        return _refreshed(self.tracked[id(tensor)])

    def operand(self, tensor: torch.Tensor) -> Array:
        """Autograd's own record says where a slope stops, whatever `detach` or `no_grad` did."""
        tracked = self._find(tensor)
        return calc.stop_gradient(tracked.array) if self._is_stopped(tracked) else tracked.array

    def _is_stopped(self, tracked: _Tracked) -> bool:
        if self._stopped is not None:
            return id(tracked.tensor) in self._stopped
        is_float = tracked.tensor.is_floating_point()
        return (
            is_float
            and tracked.from_inputs
            and torch.is_grad_enabled()
            and not tracked.tensor.requires_grad
        )

    def _with_masks_as_indices(self, name: str, args: Sequence[Any]) -> list[Any]:
        if name not in ("index", "index_put", "_index_put_impl"):
            return list(args)
        indices: list[Any] = []
        for index in args[1]:
            if index is not None and index.dtype in (torch.bool, torch.uint8):
                indices += indexing.nonzero(self.operand(index), int(index.count_nonzero()))
            else:
                indices.append(index)
        return [args[0], indices, *args[2:]]

    def _decomposed(self, call: _Call, args: Any, kwargs: Any) -> list[Array]:
        """The outputs by PyTorch's own definition in simpler operators, if it has one."""
        func, outer = call.func, self._stopped
        self._stopped = {id(x) for x in call.tensors if self._is_stopped(self._find(x))}
        try:
            with self:
                # It may write to its first operand, and the operator itself is still to run.
                own = (args[0].clone(), *args[1:]) if func._schema.is_mutable else args
                result = decomposition_table.get(func, func.decompose)(*own, **kwargs)
            return [self.operand(x) for x in _tensors_in(result)]
        finally:
            self._stopped = outer

    def _view(self, call: _Call, k: int, output: torch.Tensor) -> _View:
        """A view that has no rule here spoils whichever side is not written to."""

        def of_base(array: Array) -> Array:
            if not call.is_known:
                return call.refusal(output.shape, Untraceable())
            return replace(call, operands=[array, *call.operands[1:]]).output(k, output)

        def to_base(old: Array, values: Array) -> Array:
            if not call.is_known:
                return call.refusal(old.lengths, Untraceable())
            return written_back(call.name, old, of_base, values, *call.operands[1:])

        base = self._find(call.tensors[0])
        return _View(base, base.array, of_base, to_base)

    def _write(self, target: _Tracked, values: Array, call: _Call) -> None:
        is_recorded = torch.is_grad_enabled() and target.tensor.requires_grad
        if values.lengths != target.array.lengths:  # Such as squeeze_, which changes no entry.
            target.view = None
        while view := target.view:
            target.from_inputs |= call.from_inputs
            target = _refreshed(view.base)
            values = view.to_base(target.array, values).made_by(call.title, call.line)
        if target.tensor.requires_grad and not is_recorded and self._stopped is None:
            # Autograd does not see the change, so the old value's slope passes straight through.
            values = calc.add(target.array, calc.stop_gradient(calc.subtract(values, target.array)))
        target.array = values
        target.from_inputs |= call.from_inputs


def _tensors_in(nested: Any) -> list[torch.Tensor]:
    return [x for x in tree_leaves(nested) if isinstance(x, torch.Tensor)]


def _refreshed(tracked: _Tracked) -> _Tracked:
    view = tracked.view
    if view and _refreshed(view.base).array is not view.seen:
        view.seen, tracked.array = view.base.array, view.of_base(view.base.array)
        tracked.from_inputs |= view.base.from_inputs
    return tracked


class Torch(Library):
    name = "torch"

    def numbers(self, array: Any) -> Numbers:
        tensor = torch.as_tensor(array).detach().cpu()
        return np.array((tensor.double() if tensor.is_floating_point() else tensor).numpy())

    def array(self, numbers: Numbers, dtype: str) -> Any:
        return torch.tensor(numbers, dtype=getattr(torch, dtype))

    def record(
        self,
        function: Function,
        inputs: Sequence[Any],
        symbolic: Mapping[int, Array],
        wrt: Sequence[int],
        recording: Recording,
    ) -> Array | None:
        tracer = _Tracer(recording)
        with torch.enable_grad():
            # A copy is no leaf, so the function may write to it.
            inputs = [x.requires_grad_().clone() if k in wrt else x for k, x in enumerate(inputs)]
            tracer.tracked = {
                id(inputs[k]): _Tracked(inputs[k], x, True) for k, x in symbolic.items()
            }
            with tracer:
                result = run(function, inputs)
            return tracer.operand(result) if isinstance(result, torch.Tensor) else None

    def differentiated(self, function: Function, wrt: Sequence[int]) -> Callable[..., Computed]:
        def computed(*inputs: Any) -> Computed:
            leaves = {k: inputs[k].requires_grad_() for k in wrt}
            with torch.enable_grad():
                value = run(function, [x.clone() if k in wrt else x for k, x in enumerate(inputs)])
                if isinstance(value, torch.Tensor) and value.requires_grad:
                    slopes = torch.autograd.grad(
                        value.sum(), list(leaves.values()), materialize_grads=True
                    )
                else:
                    slopes = tuple(map(torch.zeros_like, leaves.values()))
            return Computed(
                self.numbers(value), dict(zip(wrt, map(self.numbers, slopes), strict=True))
            )

        return computed

    def reproduction(self, name: str, inputs: Sequence[Any], slope_in: int | None) -> str:
        def text(k: int, x: Any) -> str:
            if not isinstance(x, torch.Tensor):
                return repr(x)
            is_default = x.dtype in (torch.get_default_dtype(), torch.int64, torch.bool)
            options = "" if is_default else f", dtype={x.dtype}"
            if k == slope_in:
                return f"x := torch.tensor({self.listed(x)}{options}, requires_grad=True)"
            return f"torch.tensor({self.listed(x)}{options})"

        call = f"{name}({', '.join(text(k, x) for k, x in enumerate(inputs))})"
        return call if slope_in is None else f"torch.autograd.grad({call}.sum(), x)"


LIBRARY = Torch()
