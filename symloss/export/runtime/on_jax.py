"""Support for the jax target: kernels as differentiable operations."""

import functools
import math
from collections.abc import Callable, Sequence
from string import ascii_lowercase
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.custom_derivatives import SymbolicZero

from symloss.export.runtime.common import Reduction, _check_weighting
from symloss.export.runtime.polynomials import _economised

_PARTIALS: dict[str, Callable[..., Array]] = {}  # Each generated module defines its own.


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


def _exp(x: Array) -> Any:
    """On a CPU, XLA would turn 1/exp(x) into a second exponential instead of sharing this one."""
    keep: Any = jax.lax.optimization_barrier
    return jax.lax.platform_dependent(jnp.exp(x), cpu=keep, default=lambda result: result)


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


def _unless_all(test: Array, usual: Array, general: Callable[[], Array]) -> Any:
    """`usual` if the test holds everywhere. Only if not does `general` run."""
    shape = jax.eval_shape(general).shape
    usual = jnp.broadcast_to(usual, shape)
    return jax.lax.cond(test.all(), lambda: usual, lambda: general().astype(usual.dtype))


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _partial(taken: str, *inputs: Array) -> Array:
    """A derivative of the loss, whose own derivatives are the next kernels."""
    with np.errstate(over="ignore"):  # A constant for float64's far tails overflows float32.
        result = _PARTIALS[taken](*inputs).astype(inputs[0].dtype)
    return jnp.broadcast_to(result, jnp.broadcast_shapes(*(x.shape for x in inputs)))


def _forward(taken: str, inputs: Sequence[Array], tangents: Sequence[Any]) -> tuple[Array, Array]:
    if len(taken) == 2:
        raise NotImplementedError("this loss has no exported third derivative")
    result, changes = _partial(taken, *inputs), []
    for position, tangent in enumerate(tangents):
        further = "".join(sorted(taken + ascii_lowercase[position]))
        if further in _PARTIALS and not isinstance(tangent, SymbolicZero):
            changes.append(_partial(further, *inputs) * tangent)
    return result, sum(changes[1:], changes[0]) if changes else jnp.zeros_like(result)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _compiled(taken: str, least: type, *inputs: Array) -> Array:
    if any(jnp.iscomplexobj(x) for x in inputs):
        raise TypeError("a loss takes real numbers, not complex ones")
    dtype = jnp.result_type(float, *[x for x in inputs if jnp.issubdtype(x.dtype, jnp.floating)])
    working = jax.dtypes.canonicalize_dtype(np.float64 if dtype.itemsize > 4 else least)
    if working.itemsize < np.dtype(least).itemsize:
        raise TypeError('this loss needs float64: call jax.config.update("jax_enable_x64", True)')
    # Attached here, because a module holds only the definitions that its functions refer to.
    _partial.defjvp(_forward, symbolic_zeros=True)
    return _partial(taken, *(x.astype(working) for x in inputs)).astype(dtype)


def _apply(taken: str, *inputs: Any, least: type = np.float32) -> Array:
    """A derivative, in the inputs' type. Integers and Python's floats follow the other inputs."""
    arrays = [x if isinstance(x, Array | float) else jnp.asarray(x) for x in inputs]
    result: Array = _compiled(taken, least, *arrays)
    return result


def _portions(result: Array, weight: Any, reduction: Reduction) -> Array:
    """Each element's share in the reduced loss, in float32 at least."""
    result = result.astype(jnp.promote_types(result.dtype, np.float32))
    weight = None if weight is None else jnp.asarray(weight, result.dtype)
    _check_weighting(weight, result, reduction)
    is_mean = reduction == "mean" and result.size
    if weight is None:
        return result * (1 / result.size) if is_mean else result
    if is_mean:
        peak = jax.lax.stop_gradient(jnp.abs(weight).max())
        weight = _ldexp(weight, -_octave(peak))  # So that the total cannot overflow.
        weight = weight / (weight.mean() * result.size)
    # A finite result stays, because it is the derivative in its weight.
    return jnp.multiply(jnp.where((weight == 0) & ~jnp.isfinite(result), 0, result), weight)


def _weighted(result: Array, weight: Any, reduction: Reduction) -> Array:
    return _portions(result, weight, reduction).astype(result.dtype)


def _reduced(value: Array, weight: Any, reduction: Reduction) -> Array:
    """Dividing comes first, so that the sum overflows only if the mean does."""
    shares = _portions(value, weight, reduction)
    if reduction != "none":
        shares = shares.mean() if reduction == "mean" and not value.size else shares.sum()
    return shares.astype(value.dtype)
