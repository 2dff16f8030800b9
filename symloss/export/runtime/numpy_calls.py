"""Calling an entrywise loss on NumPy's arrays, which may be masked."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from symloss.export.runtime.common import Reduction
from symloss.export.runtime.entrywise import _Inputs, _results
from symloss.export.runtime.kernels import _Kernel
from symloss.export.runtime.numpy_kernels import _partials


def _call(
    inputs: _Inputs, kernel: _Kernel, given: Sequence[Any], weight: Any, reduction: Reduction
) -> Sequence[Any]:
    """A kernel's results. A masked entry has no weight, and its results are masked."""
    if not any(isinstance(x, np.ma.MaskedArray) for x in (*given, weight)):
        found = _results(_partials, inputs, kernel.partials, given, weight, reduction)
        if inputs.has_labels:
            _check_labels(given[0])
        return found
    mask = functools.reduce(np.logical_or, map(np.ma.getmaskarray, (*given, weight)))
    filled = [x.filled(0) if isinstance(x, np.ma.MaskedArray) else x for x in given]
    shares = np.where(mask, 0, 1 if weight is None else np.ma.getdata(weight))
    return [
        np.ma.array(x, mask=mask.copy()) if x.shape == mask.shape else x
        for x in _call(inputs, kernel, filled, shares, reduction)
    ]


def _check_labels(target: Any) -> None:
    labels = np.asarray(target)
    if labels.size and not (labels.min() >= 0 and labels.max() <= 1):
        wrong = labels[~((labels >= 0) & (labels <= 1) | (labels == -1))]
        if wrong.size:
            raise ValueError(f"a label must be from 0 to 1, or be -1, but one is {wrong[0]:g}")
