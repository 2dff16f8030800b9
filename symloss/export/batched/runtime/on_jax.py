"""Batches in JAX, whose autodiff follows the value's own code."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

xp = jnp
_take = jnp.take_along_axis
_broadcast = jnp.broadcast_arrays
_contracted = jnp.einsum
_total = jnp.sum
_largest = jnp.amax
_held = jax.lax.stop_gradient
_remembered = functools.lru_cache(64)
_jitted = functools.cache(jax.jit)


def _converted(
    inputs: list[Any], are_labels: tuple[bool, ...], wide: bool
) -> tuple[Any, Any, list[Any]]:
    """A 1 of the type to compute in, the results' type, and the inputs as arrays."""
    arrays = [jnp.asarray(x) for x in inputs]
    for x, is_label in zip(arrays, are_labels, strict=True):
        if jnp.iscomplexobj(x) or (is_label and not jnp.issubdtype(x.dtype, jnp.integer)):
            raise TypeError(
                f"a {'label is a whole' if is_label else 'loss takes a real'} number, not {x.dtype}"
            )
    dtype = jnp.result_type(float, *[x for x in arrays if jnp.issubdtype(x.dtype, jnp.floating)])
    working = jax.dtypes.canonicalize_dtype("float64" if wide or dtype.itemsize > 4 else "float32")
    ready = [
        x if is_label else x.astype(working) for x, is_label in zip(arrays, are_labels, strict=True)
    ]
    return jnp.ones((), working), dtype, ready


def _evaluated(kernel: Callable[..., Any], one: Any, arrays: list[Any], layout: Any) -> Any:
    return _jitted(kernel)(one, *arrays)


def _cast(x: Any, dtype: Any) -> Any:
    return x.astype(dtype)


def _can_read(x: Any) -> bool:
    return not isinstance(x, jax.core.Tracer)


def _positions(count: int, one: Any) -> Any:
    return jnp.arange(count)


def _through(kernels: Callable[[int], Any], order: int, x: Any) -> Any:
    """A function of one number, whose derivative is the next of its kernels."""
    if order > 2:
        raise NotImplementedError("this loss has no exported third derivative")

    @jax.custom_jvp
    def function(t: Any) -> Any:
        with np.errstate(over="ignore"):  # A constant for float64's far tails overflows float32.
            return kernels(order)(t).astype(t.dtype)

    function.defjvps(lambda change, _, t: change * _through(kernels, order + 1, t))
    return function(x)


def _checked(label: Any, count: int) -> tuple[Any, Any]:
    """Labels that are safe to index with, and where those given were not."""
    safe = label.clip(0, count - 1)
    return safe, safe != label
