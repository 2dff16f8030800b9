"""Inputs like the examples at other lengths, and which lengths a function leaves free."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from itertools import chain, count
from typing import Any

import numpy as np

from symloss.model import Shape
from symloss.tracing.constants import Lengths
from symloss.tracing.libraries.library import Numbers, kind_of
from symloss.tracing.subject import Inputs, Subject

Shapes = Mapping[int, Shape]  # Of each array argument. A name is a length that may change.

_PRIMES = (5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61, 67, 71, 73)
_TRACES = 4  # Two fit a number to the lengths, and two confirm the fit.
# The usual names of the axes, by their number.
_LETTERS = {1: "N", 2: "NK", 3: "NHK", 4: "NKHW", 5: "NKDHW"}


def groupings(examples: Inputs) -> Iterator[Shapes]:
    """Guesses at which axes have one length. Lengths that are equal by chance are parted first."""
    keys: list[Callable[[Numbers, int], Hashable]] = [
        lambda x, axis: (x.shape[axis], axis),  # Lined up from the front,
        lambda x, axis: (x.shape[axis], axis - x.ndim),  # from the back,
        lambda x, axis: (x.shape[axis], axis - x.ndim if axis else 0),  # or so behind a batch,
        lambda x, axis: (x.shape[axis], axis == 0),  # or only kept apart from the batch.
        lambda x, axis: x.shape[axis],
    ]
    seen = []
    for key in keys:
        if (shapes := _named(examples, key)) not in seen:
            seen.append(shapes)
            yield shapes


def _named(examples: Inputs, key: Callable[[Numbers, int], Hashable]) -> Shapes:
    names: dict[Hashable, str] = {}

    def length(x: Numbers, axis: int) -> int | str:
        if x.shape[axis] == 1 and axis:
            return 1
        if key(x, axis) not in names:
            letters = chain(_LETTERS[x.ndim][axis], "MDPQ", (f"N{k}" for k in count(1)))
            names[key(x, axis)] = next(name for name in letters if name not in names.values())
        return names[key(x, axis)]

    widest_first = sorted(examples, key=lambda k: -examples[k].ndim)
    shapes = {
        k: tuple(length(examples[k], axis) for axis in range(examples[k].ndim))
        for k in widest_first
    }
    return dict(sorted(shapes.items()))


def lengths_in(examples: Inputs, shapes: Shapes) -> dict[str, int]:
    pairs = (pair for k, x in examples.items() for pair in zip(shapes[k], x.shape, strict=True))
    return {name: length for name, length in pairs if isinstance(name, str)}


def with_fixed(shapes: Shapes, lengths: Lengths) -> Shapes:
    return {k: tuple(lengths.get(str(size), size) for size in shape) for k, shape in shapes.items()}


def telling_lengths(examples: Inputs, shapes: Shapes, least: int | None = None) -> list[Lengths]:
    """Sets of distinct primes, so that a length, or a product of some, tells which it is."""
    names = list(lengths_in(examples, shapes))
    fixed = [size for shape in shapes.values() for size in shape if isinstance(size, int)]
    least = least or (7 if len(names) < 4 else 5)  # Their product is the size of an input.
    usable = [p for p in _PRIMES if p >= least and all(size % p for size in fixed)]
    primes = usable[: max(len(names) + 1, _TRACES)]
    return [
        {name: primes[(k + shift) % len(primes)] for k, name in enumerate(names)}
        for shift in range(_TRACES)
    ]


def is_whole(x: Numbers) -> bool:
    return bool((x == np.round(x)).all())


def resized(
    subject: Subject, shapes: Shapes, lengths: Lengths, rng: np.random.Generator
) -> dict[int, Numbers]:
    """Fresh inputs that keep what the examples have: their ranges, their sums and their labels."""
    inputs = {}
    for k, x in subject.examples.items():
        sizes = shapes[k]
        new = [lengths.get(str(size), old) for size, old in zip(sizes, x.shape, strict=True)]
        free = [axis for axis, size in enumerate(sizes) if size in lengths]
        drawn = _resampled(x, new, free, rng)
        if is_whole(x) and k not in subject.wrt:
            others = {name: length for name, length in lengths.items() if name not in sizes}
            drawn = _relabelled(x, drawn, lengths_in(subject.examples, shapes), others, rng)
        else:
            # A mixture has no ties, and keeps any convex relation along a fixed axis, as a box has.
            share = rng.uniform(size=[n if axis in free else 1 for axis, n in enumerate(new)])
            drawn = share * drawn + (1 - share) * _resampled(x, new, free, rng)
        inputs[k] = _with_same_sums(x, np.asarray(drawn), free, rng)
    return inputs


def _relabelled(
    x: Numbers, drawn: Numbers, before: Lengths, axes: Lengths, rng: np.random.Generator
) -> Numbers:
    """If x may label one of some axes: random classes, the last among them, and its padding."""
    longest = max(before.values(), default=0)
    top = int(x.astype(int).max(initial=0, where=x < longest))
    classes = [length for name, length in axes.items() if before[name] > top]
    is_label = kind_of(x.dtype) == "int" or top + 1 in before.values()
    if top < 2 or not classes or not is_label:
        return drawn
    labels, is_class = np.array(drawn), (drawn >= 0) & (drawn < longest)
    chosen = rng.integers(min(classes), size=int(is_class.sum()))
    chosen[:1] = min(classes) - 1
    labels[is_class] = chosen
    return labels


def _resampled(x: Numbers, lengths: list[int], free: list[int], rng: np.random.Generator) -> Any:
    """Entries of x, whose places on the fixed axes are kept. All are used before any repeats."""
    front, wanted = list(range(len(free))), [lengths[axis] for axis in free]
    moved = np.moveaxis(x, free, front)
    rows = moved.reshape(-1, *moved.shape[len(free) :])
    order = rng.choice(len(rows), min(len(rows), math.prod(wanted)), replace=False)
    drawn = rows[rng.permutation(np.resize(order, math.prod(wanted)))]
    return np.moveaxis(drawn.reshape((*wanted, *rows.shape[1:])), front, free).copy()


def normalised_axis(x: Numbers) -> tuple[int, bool] | None:
    """An axis along which the entries are probabilities, or their logarithms, that sum to 1."""
    if x.ndim == 1 and is_whole(x):  # Flags of which just one happens to be set.
        return None
    for axis in reversed(range(x.ndim)):
        for is_logarithm in (False, True):
            shares = np.exp(np.minimum(x, 1)) if is_logarithm else x.astype(float)
            sums_to_one = np.allclose(shares.sum(axis), 1, atol=1e-5)
            if sums_to_one and x.shape[axis] > 1 and shares.min() >= 0:
                return axis, is_logarithm
    return None


def _with_same_sums(
    x: Numbers, drawn: Numbers, free: list[int], rng: np.random.Generator
) -> Numbers:
    axis, is_logarithm = normalised_axis(x) or (None, False)
    if axis not in free:
        return drawn
    if is_whole(x):
        scores = np.asarray(rng.uniform(size=drawn.shape))
        return np.asarray(scores == scores.max(axis, keepdims=True), drawn.dtype)
    if is_logarithm:
        return np.asarray(drawn - np.log(np.exp(drawn).sum(axis, keepdims=True)))
    drawn = drawn + (drawn.sum(axis, keepdims=True) == 0)
    return np.asarray(drawn / drawn.sum(axis, keepdims=True))
