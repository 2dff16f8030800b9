"""Compiling a kernel into a loop.

A kernel is ordinary arithmetic. It runs once, on `Lanes`, and Numba compiles the instructions that
this leaves behind. So every function is inlined and vectorised, whatever maths library there is.
"""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils

from symloss.export.runtime.elementary import where
from symloss.export.runtime.kernels import _inside, _Kernel, _several
from symloss.export.runtime.lanes import Lanes

# Several registers at a time, so that their chains of dependent instructions overlap.
_VECTOR_BYTES = 256 if binding.get_host_cpu_features().get("avx512f") else 64


def _on_lanes(kernel: _Kernel, inputs: list[Lanes]) -> tuple[Lanes, ...]:
    """A kernel's results. The general form runs only if one of the lanes needs it."""
    if kernel.usual is None:
        return _several(kernel.general(*inputs))
    usual, ranges = kernel.usual(*inputs)
    inside: Lanes = _inside(ranges)

    def patched() -> tuple[Lanes, ...]:
        pairs = zip(usual, _several(kernel.general(*inputs)), strict=True)
        return tuple(where(inside, *pair) for pair in pairs)

    return inside.unless_all(tuple(usual), patched)


def _write_loop(vector: Lanes, kernel: _Kernel, span: Any, operands: list[Any]) -> None:
    """Fill the last operands with the results, over a span. Each is a pointer or one number."""
    builder, (start, stop), count = vector.builder, span, len(kernel.partials)
    step, name = start.type(vector.count), f"v{vector.count}f{vector.info.bits}.p0"
    size, words = vector.info.bits // 8, ir.VectorType(ir.IntType(32), vector.count)

    def transfer(index: Any, whole: Callable[[], None], part: Callable[[Any], None]) -> None:
        left = builder.sub(stop, index)
        with builder.if_else(builder.icmp_signed(">=", left, step), likely=True) as (full, last):
            with full:
                whole()
            with last:
                limit = vector.spread(builder.trunc(left, words.element))
                part(builder.icmp_signed("<", words(list(range(vector.count))), limit))

    def at(pointer: Any, index: Any) -> Any:
        return builder.bitcast(builder.gep(pointer, [index]), vector.type.as_pointer())

    def load(operand: Any, index: Any) -> Lanes:
        if operand.type == vector.type.element:
            return vector.holding(vector.spread(operand))
        slot, source = cgutils.alloca_once(builder, vector.type), at(operand, index)
        padding = vector.spread(builder.load(builder.gep(operand, [index])))

        def part(mask: Any) -> None:
            args = source, words.element(size), mask, padding
            builder.store(vector.llvm(f"llvm.masked.load.{name}", vector.type, *args), slot)

        transfer(index, lambda: builder.store(builder.load(source, align=size), slot), part)
        return vector.holding(builder.load(slot))

    def store(result: Lanes, operand: Any, index: Any) -> None:
        args = result.value, at(operand, index), words.element(size)
        transfer(
            index,
            lambda: builder.store(*args[:2], align=size),
            lambda mask: vector.llvm(f"llvm.masked.store.{name}", ir.VoidType(), *args, mask),
        )

    with cgutils.for_range_slice(builder, start, stop, step) as (index, _):
        found = _on_lanes(kernel, [load(operand, index) for operand in operands[:-count]])
        for result, operand in zip(found, operands[-count:], strict=True):
            store(result, operand, index)


@functools.cache
def _loops(kernel: _Kernel, itemsize: int) -> tuple[Any, Any]:
    """A loop over so many floats, and one that gives each thread a stretch of a length.

    The operands are the inputs and then the outputs. Each is a flat array or its address, or else
    a float that stands for all of one.
    """
    dtype = numba.float64 if itemsize == 8 else numba.float32

    @numba.extending.intrinsic  # type: ignore[untyped-decorator]
    def body(_: Any, start: Any, stop: Any, operands: Any) -> Any:
        def write(context: Any, builder: Any, _: Any, args: Any) -> None:
            vector = Lanes(builder, np.finfo(dtype.name), _VECTOR_BYTES // itemsize)

            def opened(kind: Any, value: Any) -> Any:
                if isinstance(kind, numba.types.Array):
                    return context.make_array(kind)(context, builder, value).data
                if isinstance(kind, numba.types.Integer):
                    return builder.inttoptr(value, vector.type.element.as_pointer())
                return context.cast(builder, value, kind, dtype)

            values = cgutils.unpack_tuple(builder, args[2])
            _write_loop(vector, kernel, args[:2], list(map(opened, operands, values)))

        return numba.void(numba.intp, numba.intp, operands), write

    def loop(size: int, *operands: Any) -> None:
        body(0, size, operands)

    def threaded(size: int, length: int, *operands: Any) -> None:
        for i in numba.prange((size + length - 1) // length):
            body(i * length, min(size, (i + 1) * length), operands)

    return numba.njit(loop, nogil=True, _nrt=False), numba.njit(threaded, nogil=True, parallel=True)


@functools.cache
def _typed_loop(kernel: _Kernel, inputs: int, dtype: np.dtype[Any]) -> Any:
    """The loop for a tuple of vectors of one type, without Numba's search for their types."""
    operands = numba.types.UniTuple(numba.from_dtype(dtype)[::1], inputs + len(kernel.partials))
    return _loops(kernel, dtype.itemsize)[0].compile((numba.intp, operands))
