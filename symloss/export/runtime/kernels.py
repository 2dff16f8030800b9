"""A program's kernels, and which of them give the derivatives that are wanted."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

Partial = tuple[int, ...]  # The positions of the inputs that it is taken in: () is the value.
Ranges = Sequence[tuple[Any, float, float]]  # Each is an array, and its least and greatest value.


class _Kernel(NamedTuple):
    """Some partial derivatives, computed together from arrays of one float type."""

    partials: tuple[Partial, ...]
    general: Callable[..., Any]  # Right for every input.
    # Cheaper. It also returns ranges, and is right where they all hold.
    usual: Callable[..., tuple[Any, Ranges]] | None = None
    saves_much: bool = False  # Whether `usual` is worth waiting for a device to test the ranges.


_PROGRAMS: dict[str, list[_Kernel]] = {}  # Each generated module adds its own.


def _several(found: Any) -> tuple[Any, ...]:
    """A kernel's results as a tuple, even if there is only one."""
    return found if isinstance(found, tuple) else (found,)


def _for_type(x: Any, coefficients: Sequence[float], single: Sequence[float]) -> Sequence[float]:
    """A polynomial's coefficients, of which float32 may need fewer."""
    return single if single and x.dtype.itemsize == 4 else coefficients


def _inside(ranges: Ranges) -> Any:
    """Where all the ranges hold. NaN lies in none."""
    tests = [x <= highest for x, _, highest in ranges if highest < math.inf]
    tests += [x >= lowest for x, lowest, top in ranges if lowest > -math.inf or top == math.inf]
    return functools.reduce(operator.and_, tests)


@functools.cache
def _listed(program: str, partial: Partial) -> Partial:
    """A derivative as the kernels list it: a symmetric one is there in one order only."""
    if len(partial) > 2:
        raise NotImplementedError("this loss has no exported third derivative")
    for order in (partial, partial[::-1]):
        if any(order in kernel.partials for kernel in _PROGRAMS[program]):
            return order
    places = " and ".join(str(position + 1) for position in partial)
    raise NotImplementedError(f"this loss has no exported derivative in input {places}")


def _further(program: str, partials: Sequence[Partial], moving: Sequence[int]) -> list[Partial]:
    """The derivatives of some partials in the inputs at some positions, each once."""
    found = (_listed(program, (*partial, i)) for partial in partials for i in moving)
    return list(dict.fromkeys(found))


@functools.cache
def _chosen(program: str, wanted: tuple[Partial, ...]) -> tuple[list[_Kernel], list[int]]:
    """The fewest and smallest kernels for some partials, and where each is in their results."""
    listed = [_listed(program, partial) for partial in wanted]
    kernels, missing = [], set(listed)
    while missing:
        by_size = sorted(_PROGRAMS[program], key=lambda kernel: len(kernel.partials))
        gains = [len(missing.intersection(kernel.partials)) for kernel in by_size]
        kernels.append(by_size[gains.index(max(gains))])
        missing.difference_update(kernels[-1].partials)
    computed = [partial for kernel in kernels for partial in kernel.partials]
    return kernels, [computed.index(partial) for partial in listed]


def _computed(
    run: Callable[[_Kernel, Sequence[Any]], Sequence[Any]],
    program: str,
    wanted: tuple[Partial, ...],
    inputs: Sequence[Any],
) -> tuple[Any, ...]:
    """Some partial derivatives, given the target's way to run a kernel."""
    kernels, places = _chosen(program, wanted)
    if kernels[0].partials == wanted:
        return tuple(run(kernels[0], inputs))
    found = [result for kernel in kernels for result in run(kernel, inputs)]
    return tuple([found[place] for place in places])
