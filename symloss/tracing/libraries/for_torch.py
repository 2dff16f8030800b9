"""PyTorch: the function runs on real tensors, under a dispatch mode that follows each operator."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from symloss.tracing import arithmetic as calc
from symloss.tracing import indexing
from symloss.tracing.arithmetic import ENTRYWISE
from symloss.tracing.arrays import Array, lift, refused
from symloss.tracing.libraries.aten import OPERATORS, SHAPED_OPERATORS, written_back
from symloss.tracing.libraries.library import (
    Computed,
    Function,
    Library,
    Numbers,
    Recording,
    kind_of,
    run,
)
from symloss.tracing.refusals import Untraceable, users_line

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


class _Tracer(TorchDispatchMode):
    def __init__(self, recording: Recording) -> None:
        super().__init__()
        self.recording = recording
        self.tracked: dict[int, _Tracked] = {}
        self._stopped: set[int] | None = None  # In a decomposition: the operands without a slope.

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Shielding the mode from the compiler would import it, which takes seconds."""
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, spelling = kwargs or {}, func.overloadpacket.__name__
        name = spelling.removeprefix("special_").removesuffix("_")
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        from_inputs = any(self._find(x).from_inputs for x in tensors)
        operands = tree_map_only(
            torch.Tensor, self.operand, self._with_masks_as_indices(name, args)
        )
        options = {key: value for key, value in kwargs.items() if key not in _PLACEMENT}
        options = tree_map_only(torch.Tensor, self.operand, options)
        if name in _READS:
            value = func(*args, **kwargs)
            return self.recording.read(_READS[name](*operands), value) if from_inputs else value
        if name == "binary_cross_entropy":
            self.recording.required += [
                ENTRYWISE[op](x, end) for x in operands[:2] for op, end in (("ge", 0), ("le", 1))
            ]

        is_known = name in OPERATORS or name in SHAPED_OPERATORS or name in ENTRYWISE
        decomposed = []
        if from_inputs and not is_known and torch.Tag.nondeterministic_seeded not in func.tags:
            decomposed = self._decomposed(func, args, kwargs, tensors)
        result = func(*args, **kwargs)
        outputs = [x for x in tree_leaves(result) if isinstance(x, torch.Tensor)]
        operation, line = f"torch's {spelling}", users_line()

        def applied(k: int, first: Sequence[Array] = ()) -> Array:
            """One output, from the operands or with another in the first one's place."""
            output = outputs[k]
            try:
                if is_known:
                    array = _outputs(
                        name, tuple(output.shape), [*first, *operands[len(first) :]], options
                    )[k]
                    array = _in_type_of(output, array, name, tensors)
                elif decomposed:
                    array = decomposed[k]
                elif torch.Tag.nondeterministic_seeded in func.tags:
                    raise Untraceable("it draws random numbers")
                elif from_inputs:
                    raise Untraceable
                else:
                    array = lift(LIBRARY.numbers(output))
            except Untraceable as refusal:
                array = refused(output.shape, refusal)
            return array.made_by(operation, line)

        for k, output in enumerate(outputs):
            if any(output is x for x in tensors) and func._schema.is_mutable:
                self._write(self._find(output), applied(k), from_inputs, spelling)
            elif id(output) not in self.tracked:
                self.tracked[id(output)] = own = _Tracked(output, applied(k), from_inputs)
                if func.is_view and is_known:
                    self._follow(
                        own, self._find(args[0]), lambda x, k=k: applied(k, [x]), name, args[1:]
                    )
                elif func.is_view:
                    self._follow_blindly(own, self._find(args[0]), operation)
        return result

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

    def _decomposed(
        self, func: Any, args: Any, kwargs: Any, tensors: Sequence[torch.Tensor]
    ) -> list[Array]:
        """The outputs by PyTorch's own definition in simpler operators, if it has one."""
        decomposition = decomposition_table.get(func, func.decompose)
        outer = self._stopped
        self._stopped = {id(x) for x in tensors if self._is_stopped(self._find(x))}
        try:
            with self:
                # It may write to its first operand, and the operator itself is still to run.
                own = (args[0].clone(), *args[1:]) if func._schema.is_mutable else args
                result = decomposition(*own, **kwargs)
            return [self.operand(x) for x in tree_leaves(result) if isinstance(x, torch.Tensor)]
        finally:
            self._stopped = outer

    def _follow(
        self,
        view: _Tracked,
        base: _Tracked,
        of_base: Callable[[Array], Array],
        name: str,
        args: Any,
    ) -> None:
        def to_base(old: Array, values: Array) -> Array:
            return written_back(name, old, of_base, values, *args)

        view.view, view.array = _View(base, base.array, of_base, to_base), of_base(base.array)

    def _follow_blindly(self, view: _Tracked, base: _Tracked, operation: str) -> None:
        """A view whose layout is not known spoils whichever side is not written to."""
        refusal = Untraceable().at(operation, users_line())
        lengths = view.array.lengths
        view.view = _View(
            base,
            base.array,
            lambda _: refused(lengths, refusal),
            lambda old, _: refused(old.lengths, refusal),
        )

    def _write(self, target: _Tracked, values: Array, from_inputs: bool, spelling: str) -> None:
        is_recorded = torch.is_grad_enabled() and target.tensor.requires_grad
        if values.lengths != target.array.lengths and target.view:  # Such as squeeze_ on a view.
            target.view = None
        while view := target.view:
            target.from_inputs |= from_inputs
            target = _refreshed(view.base)
            values = view.to_base(target.array, values).made_by(f"torch's {spelling}", users_line())
        if target.tensor.requires_grad and not is_recorded and self._stopped is None:
            # Autograd does not see the change, so the old value's slope passes straight through.
            values = calc.add(target.array, calc.stop_gradient(calc.subtract(values, target.array)))
        target.array, target.from_inputs = values, target.from_inputs or from_inputs


def _refreshed(tracked: _Tracked) -> _Tracked:
    view = tracked.view
    if view and _refreshed(view.base).array is not view.seen:
        view.seen, tracked.array = view.base.array, view.of_base(view.base.array)
        tracked.from_inputs |= view.base.from_inputs
    return tracked


def _outputs(
    name: str, lengths: tuple[int, ...], operands: Sequence[Any], options: Mapping[str, Any]
) -> Sequence[Array]:
    if name in SHAPED_OPERATORS:
        return [SHAPED_OPERATORS[name](lengths, *operands, **options)]
    found = (OPERATORS.get(name) or ENTRYWISE[name])(*operands, **options)
    return [found] if isinstance(found, Array) else found


def _in_type_of(
    output: torch.Tensor, array: Array, name: str, tensors: Sequence[torch.Tensor]
) -> Array:
    kind = kind_of(output.dtype)
    if kind == "complex":
        raise Untraceable("it has complex numbers")
    if name in ("_to_copy", "copy"):
        return calc.converted(array, kind_of(tensors[-1].dtype), kind)
    return calc.converted(array, "bool", kind) if kind == "bool" else array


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
