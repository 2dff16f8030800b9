"""Running kernels in JAX as differentiable operations, and the functions that they call."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.custom_derivatives import SymbolicZero

from symloss.export.runtime.common import Reduction
from symloss.export.runtime.entrywise import _Inputs, _results
from symloss.export.runtime.kernels import (
    Partial,
    _computed,
    _further,
    _inside,
    _Kernel,
    _listed,
    _several,
)
from symloss.export.runtime.polynomials import _economised


def _logarithm(x: Array, rise: Array | None = None) -> Array:
    """log(x), given x - 1 if that is known more accurately."""
    whole, shift = np.dtype(f"i{x.dtype.itemsize}"), int(np.finfo(x.dtype).nmant)
    bits = jax.lax.bitcast_convert_type(x, whole)
    k = (bits - np.array(0.5**0.5, x.dtype).view(whole)) >> shift
    f = jax.lax.bitcast_convert_type(bits - (k << shift), x.dtype) - 1
    f = f if rise is None else jnp.where(k == 0, rise, f)
    # The series in f/(f + 2) is shorter, but XLA would store that quotient as a whole array.
    tail = _economised(-f, lambda n: 1 / (n + 2), (-0.415, 0.293), 9 if shift < 52 else 21)
    finite = k.astype(np.int32).astype(x.dtype) * math.log(2) + (f - f * f * tail)
    return jnp.where(x > 0, jnp.where(x < jnp.inf, finite, x), jnp.where(x == 0, -jnp.inf, jnp.nan))


# On a CPU, XLA's own logarithms are slow, and its log1p loses two digits near -0.4.
def _log(x: Array) -> Any:
    return jax.lax.platform_dependent(x, cpu=_logarithm, default=jnp.log)


def _log1p(x: Array) -> Any:
    return jax.lax.platform_dependent(x, cpu=lambda x: _logarithm(1 + x, x), default=jnp.log1p)


def _kept(x: Any) -> Array:
    """The same numbers, behind an operation that XLA's algebra does not look through."""
    info = np.finfo(jnp.result_type(x))
    return jax.lax.reduce_precision(x, info.nexp, info.nmant)


def _exp(x: Array) -> Array:
    """XLA would turn 1/exp(x) into a second exponential instead of sharing this one."""
    return _kept(jnp.exp(x))


def _expm1(x: Array) -> Array:
    """XLA's own takes a hyperbolic tangent as well as an exponential that it does not share."""
    count = 7 if x.dtype.itemsize < 8 else 13
    near = x + x * x * _economised(x, lambda n: 1 / math.factorial(n + 2), (-0.7, 0.7), count)
    return jnp.where(jnp.abs(x) < 0.7, near, _exp(x) - 1)


def _octave(x: Array) -> Array:
    """The exponent of the power of two that is nearest to x in ratio."""
    whole, shift = np.dtype(f"i{x.dtype.itemsize}"), int(np.finfo(x.dtype).nmant)
    bits = jax.lax.bitcast_convert_type(jnp.abs(x), whole)
    return ((bits - np.array(0.5**0.5, x.dtype).view(whole)) >> shift).astype(x.dtype)


def _ldexp(m: Array | float, e: Array) -> Array:
    """m 2^e, in three steps that are each a normal number."""
    info, whole = np.finfo(jnp.result_type(m, e)), f"i{jnp.result_type(m, e).itemsize}"
    e = jnp.clip(e, 3 * info.minexp + 6, -3 * info.minexp - 6)
    third = jnp.rint(e * (1 / 3))
    biased = (k.astype(whole) + (info.maxexp - 1) for k in (third, e - 2 * third))
    step, last = (jax.lax.bitcast_convert_type(k << info.nmant, info.dtype) for k in biased)
    return m * step * step * last


def _run(kernel: _Kernel, arrays: Sequence[Array]) -> Any:
    """A kernel's results. The general form runs only if one of the entries needs it."""

    def whole(results: Any) -> list[Array]:
        """In the inputs' type, shape and sharding. A later sum must not take their loop apart."""
        found = [_kept(x.astype(arrays[0].dtype)) for x in _several(results)]
        return jnp.broadcast_arrays(*found, *arrays)[: len(found)]

    def general() -> list[Array]:
        return whole(kernel.general(*arrays))

    def either(usual: Callable[..., Any]) -> Any:
        # XLA sums floats faster than truths. It would copy results made outside the branch.
        misses = jnp.where(_inside(usual(*arrays)[1]), np.float32(0), np.float32(1)).sum()
        return jax.lax.cond(misses == 0, lambda: whole(usual(*arrays)[0]), general)

    with np.errstate(over="ignore"):  # A constant for float64's far tails overflows float32.
        if kernel.usual is None:
            return general()
        branch = functools.partial(either, kernel.usual)
        if kernel.saves_much:
            return branch()
        return jax.lax.platform_dependent(cpu=branch, default=general)


def _tangents(
    program: str, wanted: tuple[Partial, ...], primals: Sequence[Any], tangents: Sequence[Any]
) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
    """Some partials and their changes, from one pass that also gives the next derivatives."""
    (weight, *arrays), tangents = primals, tangents[1:]
    moving = [i for i, tangent in enumerate(tangents) if not isinstance(tangent, SymbolicZero)]
    needed = tuple(dict.fromkeys([*wanted, *_further(program, wanted, moving)]))
    found = dict(zip(needed, _partials(program, needed, *arrays, weight=weight), strict=True))

    def slope(partial: Partial, position: int) -> Array:
        x = found[_listed(program, (*partial, position))]
        return x if weight is None else jnp.where(jnp.logical_not(weight) & ~jnp.isfinite(x), 0, x)

    def change(partial: Partial) -> Array:
        terms = [slope(partial, i) * tangents[i] for i in moving]
        return functools.reduce(jnp.add, terms) if terms else jnp.zeros_like(found[partial])

    return tuple(found[partial] for partial in wanted), tuple(map(change, wanted))


@functools.cache
def _differentiable(program: str, wanted: tuple[Partial, ...]) -> Any:
    function = jax.custom_jvp(lambda _, *arrays: _computed(_run, program, wanted, arrays))
    function.defjvp(functools.partial(_tangents, program, wanted), symbolic_zeros=True)
    return function


def _partials(
    program: str, wanted: tuple[Partial, ...], *arrays: Array, weight: Any = None
) -> tuple[Array, ...]:
    """Some of a program's partial derivatives. Their own derivatives are the next kernels.

    Where `weight` is 0, autodiff passes over a slope that is not finite.
    """
    return tuple(_differentiable(program, wanted)(weight, *arrays))


@functools.partial(jax.jit, static_argnames=("inputs", "wanted", "reduction"))
def _jitted(
    inputs: _Inputs, wanted: tuple[Partial, ...], given: Any, weight: Any, reduction: Reduction
) -> Sequence[Array]:
    partials = functools.partial(_partials, weight=weight)
    return _results(partials, inputs, wanted, given, weight, reduction)


def _call(
    inputs: _Inputs, kernel: _Kernel, given: Sequence[Any], weight: Any, reduction: Reduction
) -> Sequence[Array]:
    """A kernel's results, from one compiled call."""
    *arrays, weight = (
        x if x is None or isinstance(x, Array | float) else jnp.asarray(x) for x in (*given, weight)
    )
    found: Sequence[Array] = _jitted(inputs, kernel.partials, arrays, weight, reduction)
    return found
