"""What losses of arrays need of JAX, whose autodiff follows the value's own code."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

_broadcast = jnp.broadcast_arrays
_contracted = jnp.einsum
_patched = jnp.where
_positive_part = jax.nn.relu
_total = jnp.sum
_largest = jnp.amax
_log_sigmoid = jax.nn.log_sigmoid
_compiled = functools.cache(jax.jit)


def _one(x: Any) -> Any:
    return jnp.ones((), x.dtype)


def _is_float(x: Any) -> bool:
    return bool(jnp.issubdtype(jnp.result_type(x), jnp.floating))


def _extremes(x: Any) -> tuple[Any, Any]:
    return x.min(), x.max()


def _integers(x: Any) -> Any:
    return x.astype(int)


def _positions(count: int, like: Any) -> Any:
    return jnp.arange(count)


def _of_each_row(x: Any, labels: Any) -> Any:
    return jnp.take_along_axis(x, labels[..., None], -1)[..., 0]


def _evaluated(kernel: Callable[..., Any], one: Any, arrays: list[Any], shapes: Any) -> Any:
    return _compiled(kernel)(one, *arrays)
