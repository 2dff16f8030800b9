"""Arrays in JAX. The names mean what they do for NumPy."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

xp: Any = jnp
_array = jnp.asarray
_broadcast_shapes = jnp.broadcast_shapes
_held = jax.lax.stop_gradient


def _has_float64(inputs: Sequence[Any]) -> bool:
    return bool(jax.dtypes.canonicalize_dtype(np.float64) == np.float64)


def _converted(
    inputs: Sequence[Any], labels: tuple[int, ...] = (), needs_float64: bool = False
) -> tuple[list[Any], Any]:
    """The inputs in the type to compute in, and the results' type. `labels` stay whole numbers."""
    arrays = [jnp.asarray(x) for x in inputs]
    for position, x in enumerate(arrays):
        if jnp.iscomplexobj(x):
            raise TypeError(f"a loss takes real numbers, not {x.dtype}")
        if position in labels and not jnp.issubdtype(x.dtype, jnp.integer):
            raise TypeError(f"a label is a whole number, not {x.dtype}")
    dtype = jnp.result_type(float, *[x for x in arrays if jnp.issubdtype(x.dtype, jnp.floating)])
    if needs_float64 and not _has_float64(inputs):
        raise TypeError('this loss needs float64: call jax.config.update("jax_enable_x64", True)')
    working = np.float64 if needs_float64 or dtype.itemsize > 4 else np.float32
    return [x if k in labels else x.astype(working) for k, x in enumerate(arrays)], dtype


def _like(x: Any, other: Array) -> Any:
    return _converted([x])[0][0].astype(other.dtype)


def _cast(x: Array, dtype: Any) -> Array:
    return x.astype(dtype)


def _can_read(x: Any) -> bool:
    return not isinstance(x, jax.core.Tracer)


def _full_precision(x: Any) -> AbstractContextManager[Any]:
    """On an accelerator, products of matrices would otherwise drop digits."""
    context: AbstractContextManager[Any] = jax.default_matmul_precision("highest")
    return context
