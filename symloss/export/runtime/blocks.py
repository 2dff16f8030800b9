"""Walking over NumPy arrays of any shape and layout."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symloss.export.runtime.on_numpy import Array

_BLOCK = 8192  # Elements at a time, so that intermediate arrays stay in the cache.


def _blockwise(fill: Callable[..., object], arrays: Sequence[Array], count: int) -> list[Array]:
    """`count` new arrays, from calling fill(*inputs, *outputs) on contiguous blocks."""
    outputs = [np.empty(np.broadcast(*arrays).shape, arrays[0].dtype) for _ in range(count)]
    access: Any = [["readonly"]] * len(arrays) + [["writeonly", "contig"]] * count
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    with np.nditer([*arrays, *outputs], flags, access, buffersize=_BLOCK) as iterator:
        for blocks in iterator:
            fill(*map(np.ascontiguousarray, blocks))
    return outputs
