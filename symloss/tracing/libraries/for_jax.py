"""JAX: its own tracer gives a jaxpr, which is then run on symbolic arrays."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal, jaxpr_as_fun

from symloss.tracing.libraries.library import (
    Computed,
    Function,
    Library,
    Numbers,
    Recording,
    kind_of,
    run,
    widened,
)
from symloss.tracing.libraries.primitives import PRIMITIVES, SHAPED_PRIMITIVES
from symloss.tracing.refusals import DATA_BRANCH, Line, Untraceable, is_users, users_line
from symloss.tracing.symbolic import arithmetic as calc
from symloss.tracing.symbolic.arithmetic import ENTRYWISE
from symloss.tracing.symbolic.arrays import Array, lift, refused

# The primitives that only call a jaxpr, such as jit, and the parameter that holds it.
_CALLS = {
    **dict.fromkeys(("jit", "pjit", "checkpoint", "remat2"), "jaxpr"),
    **dict.fromkeys(("closed_call", "custom_jvp_call", "custom_vjp_call"), "call_jaxpr"),
}
_QUICKLY: dict[str, Any] = {"xla_backend_optimization_level": 0}
_NEEDS_VALUES = (
    jax.errors.ConcretizationTypeError,
    jax.errors.NonConcreteBooleanIndexError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)


def _evaluated(program: Any, operands: Sequence[Array], caller: Line | None = None) -> list[Array]:
    """A library's jaxpr is cached with the lines of its first use, so it takes its `caller`'s."""
    jaxpr, constants = getattr(program, "jaxpr", program), getattr(program, "consts", ())
    known = dict(zip(jaxpr.invars, operands, strict=True))
    known |= {v: lift(widened(c)) for v, c in zip(jaxpr.constvars, constants, strict=True)}

    def read(variable: Any) -> Array:
        return lift(widened(variable.val)) if isinstance(variable, Literal) else known[variable]

    for equation in jaxpr.eqns:
        frames = getattr(equation.source_info.traceback, "frames", ())
        line = caller or users_line(Line(frame.file_name, frame.line_num) for frame in frames)
        try:
            outputs = _applied(equation, [read(variable) for variable in equation.invars], line)
        except Untraceable as refusal:
            outputs = [refused(variable.aval.shape, refusal) for variable in equation.outvars]
        for variable, output in zip(equation.outvars, outputs, strict=True):
            known[variable] = output.made_by(f"JAX's {equation.primitive.name}", line)
    return [read(variable) for variable in jaxpr.outvars]


def _applied(equation: Any, operands: Sequence[Array], line: Line | None) -> Sequence[Array]:
    name, parameters = equation.primitive.name, equation.params
    if not equation.outvars:
        return []
    result = equation.outvars[0].aval
    if name in _CALLS:
        program = parameters[_CALLS[name]]
        source = getattr(program, "jaxpr", program).debug_info.func_filename
        return _evaluated(program, operands, None if is_users(source or "") else line)
    if kind_of(result.dtype) == "complex" or (name, kind_of(result.dtype)) == ("div", "int"):
        raise Untraceable
    if name == "convert_element_type":
        kinds = kind_of(equation.invars[0].aval.dtype), kind_of(result.dtype)
        return [calc.converted(operands[0], *kinds)]
    if name in SHAPED_PRIMITIVES:
        return [SHAPED_PRIMITIVES[name](result.shape, *operands, **parameters)]
    if name in PRIMITIVES:
        found = PRIMITIVES[name](*operands, **parameters)
        return [found] if isinstance(found, Array) else found
    if (name := name.removeprefix("bessel_")) in ENTRYWISE:
        return [ENTRYWISE[name](*operands)]
    raise Untraceable


def _of_arrays(function: Function, inputs: Sequence[Any]) -> tuple[Function, list[int]]:
    """The function of its array inputs alone, and their positions."""
    positions = [k for k, x in enumerate(inputs) if isinstance(x, jax.Array)]

    def partial(*arrays: Any) -> Any:
        given = dict(zip(positions, arrays, strict=True))
        return run(function, [given.get(k, x) for k, x in enumerate(inputs)])

    return partial, positions


def _differentiated(
    function: Function, wrt: Sequence[int], staged: Callable[[Function, Sequence[Any]], Function]
) -> Callable[..., Computed]:
    programs: dict[object, Function] = {}

    def computed(*inputs: Any) -> Computed:
        partial, positions = _of_arrays(function, inputs)
        arrays = [inputs[k] for k in positions]

        def total(*arrays: Any) -> tuple[Any, Any]:
            value = partial(*arrays)
            return jnp.sum(value), value

        def results(*arrays: Any) -> list[Any]:
            slopes, value = jax.grad(total, tuple(map(positions.index, wrt)), has_aux=True)(*arrays)
            return [value, *slopes]

        key = tuple((x.shape, x.dtype) for x in arrays)
        if key not in programs:
            try:
                programs[key] = staged(results, arrays)
            except _NEEDS_VALUES:
                programs[key] = results
        value, *slopes = map(widened, programs[key](*arrays))
        return Computed(value, dict(zip(wrt, slopes, strict=True)))

    return computed


class Jax(Library):
    name = "jax"

    def numbers(self, array: Any) -> Numbers:
        return widened(array)

    def array(self, numbers: Numbers, dtype: str) -> Any:
        return jax.device_put(np.asarray(numbers).astype(jnp.dtype(dtype)))

    def with_float64(self) -> AbstractContextManager[Any]:
        home: Any = jax if hasattr(jax, "enable_x64") else jax.experimental  # It moved in JAX 0.8.
        context: AbstractContextManager[Any] = home.enable_x64(True)
        return context

    def record(
        self,
        function: Function,
        inputs: Sequence[Any],
        symbolic: Mapping[int, Array],
        wrt: Sequence[int],
        recording: Recording,
    ) -> Array | None:
        partial, positions = _of_arrays(function, inputs)
        try:
            program, shapes = jax.make_jaxpr(partial, return_shape=True)(
                *(inputs[k] for k in positions)
            )
        except _NEEDS_VALUES as error:
            frames = traceback.extract_tb(error.__traceback__)[::-1]
            line = users_line(Line(frame.filename, frame.lineno or 0) for frame in frames)
            raise Untraceable(DATA_BRANCH).at("a use of an array's value", line) from None
        if not hasattr(shapes, "shape"):
            return None
        return _evaluated(program, [symbolic[k] for k in positions])[0]

    def differentiated(self, function: Function, wrt: Sequence[int]) -> Callable[..., Computed]:
        # Replaying a jaxpr rounds as eager code does, which `jit` would not, at less cost.
        return _differentiated(function, wrt, lambda f, x: jaxpr_as_fun(jax.make_jaxpr(f)(*x)))

    def compiled(self, function: Function, wrt: Sequence[int]) -> Callable[..., Computed]:
        return _differentiated(function, wrt, lambda f, x: jax.jit(f).lower(*x).compile(_QUICKLY))

    def reproduction(self, name: str, inputs: Sequence[Any], slope_in: int | None) -> str:
        def text(x: Any) -> str:
            return (
                f"jnp.array({self.listed(x)}, '{x.dtype}')" if isinstance(x, jax.Array) else repr(x)
            )

        if slope_in is None:
            return f"{name}({', '.join(map(text, inputs))})"
        others = ", ".join("x" if k == slope_in else text(x) for k, x in enumerate(inputs))
        return f"jax.grad(lambda x: {name}({others}).sum())({text(inputs[slope_in])})"


LIBRARY = Jax()
