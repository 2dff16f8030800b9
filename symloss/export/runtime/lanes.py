"""Vectors whose arithmetic writes LLVM instructions instead of computing."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from llvmlite import ir

Operand: TypeAlias = "Lanes | float"
Results = TypeVar("Results")


def _arithmetic(name: str, swap: bool = False) -> Callable[["Lanes", Operand], "Lanes"]:
    def method(self: "Lanes", other: Operand) -> "Lanes":
        operands = (self.value, self.like(other).value)[:: -1 if swap else 1]
        # Contraction to fused multiply-adds is the only liberty that LLVM is given.
        return self.holding(getattr(self.builder, name)(*operands, flags=("contract",)))

    return method


def _comparison(relation: str) -> Callable[["Lanes", Operand], "Lanes"]:
    def method(self: "Lanes", other: Operand) -> "Lanes":
        return self.holding(self.builder.fcmp_ordered(relation, self.value, self.like(other).value))

    return method


class Lanes:
    """`count` floats of one type, or the truth values that comparing them gives."""

    def __init__(self, builder: Any, info: np.finfo[Any], count: int, value: Any = None) -> None:
        self.builder, self.info, self.count, self.value = builder, info, count, value
        self.dtype = info.dtype
        self.type = ir.VectorType(ir.DoubleType() if info.bits == 64 else ir.FloatType(), count)

    def holding(self, value: Any) -> "Lanes":
        return Lanes(self.builder, self.info, self.count, value)

    def like(self, other: Operand) -> "Lanes":
        """A number in every lane, rounded to this vector's type."""
        if isinstance(other, Lanes):
            return other
        with np.errstate(over="ignore"):
            return self.holding(self.spread(self.type.element(float(self.info.dtype.type(other)))))

    def spread(self, scalar: Any) -> Any:
        index, vector = ir.IntType(32), ir.VectorType(scalar.type, self.count)
        first = self.builder.insert_element(vector(None), scalar, index(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(index, self.count)(None))

    def llvm(self, name: str, result: Any, *args: Any) -> Any:
        module = self.builder.module
        signature = ir.FunctionType(result, [arg.type for arg in args])
        return self.builder.call(
            module.globals.get(name) or ir.Function(module, signature, name), args
        )

    def intrinsic(self, name: str, *others: Operand) -> "Lanes":
        args = [self.like(operand).value for operand in (self, *others)]
        return self.holding(
            self.llvm(f"llvm.{name}.v{self.count}f{self.info.bits}", self.type, *args)
        )

    def bitwise(self, name: str, other: "Lanes | int") -> "Lanes":
        """An integer instruction, applied to the bits of the floats."""
        integers = ir.VectorType(ir.IntType(self.info.bits), self.count)
        if isinstance(other, Lanes):
            right = self.builder.bitcast(other.value, integers)
        else:
            right = self.spread(integers.element(other))
        bits = getattr(self.builder, name)(self.builder.bitcast(self.value, integers), right)
        return self.holding(self.builder.bitcast(bits, self.type))

    def unless_all(self, usual: Results, otherwise: Callable[[], Results]) -> Results:
        """`usual` if every lane is true. Only if not does the code of `otherwise` run."""
        builder, start = self.builder, self.builder.block
        everywhere = self.llvm(f"llvm.vector.reduce.and.v{self.count}i1", ir.IntType(1), self.value)
        with builder.if_then(builder.not_(everywhere), likely=False):
            others, end = otherwise(), builder.block

        def merged(one: Any, other: Any) -> Any:
            if isinstance(one, tuple):
                return tuple(map(merged, one, other))
            phi = builder.phi(self.type)
            phi.add_incoming(one.value, start)
            phi.add_incoming(other.value, end)
            return self.holding(phi)

        return cast(Results, merged(usual, others))

    __add__ = __radd__ = _arithmetic("fadd")
    __mul__ = __rmul__ = _arithmetic("fmul")
    __sub__, __rsub__ = _arithmetic("fsub"), _arithmetic("fsub", swap=True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv"), _arithmetic("fdiv", swap=True)
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    __eq__ = _comparison("==")  # type: ignore[assignment]

    def __neg__(self) -> "Lanes":
        return self.holding(self.builder.fneg(self.value, flags=("contract",)))

    def __abs__(self) -> "Lanes":
        return self.intrinsic("fabs")

    def __invert__(self) -> "Lanes":
        return self.holding(self.builder.xor(self.value, self.spread(ir.IntType(1)(1))))

    def __and__(self, other: "Lanes") -> "Lanes":
        return self.holding(self.builder.and_(self.value, other.value))

    def __or__(self, other: "Lanes") -> "Lanes":
        return self.holding(self.builder.or_(self.value, other.value))
