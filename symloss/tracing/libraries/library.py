"""What tracing and auditing need of an array library."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from symloss.tracing.refusals import Line, users_line
from symloss.tracing.symbolic.arrays import Array

Function = Callable[..., Any]
Numbers = np.ndarray[Any, Any]


class Computed(NamedTuple):
    value: Numbers
    gradients: dict[int, Numbers]  # Of the sum of the values, by position. NumPy gives none.


class Read(NamedTuple):
    """A number or a truth that Python took out of an array."""

    array: Array
    value: bool | float
    line: Line | None


@dataclass
class Recording:
    """What one run of a function did, besides giving a result."""

    answers: Mapping[int, bool | float] = field(default_factory=dict)  # False ones, for some reads.
    reads: list[Read] = field(default_factory=list)
    required: list[Array] = field(default_factory=list)  # Conditions that the library insists on.
    holds_parameters: bool = False  # It used tensors that are learned, but are not arguments.

    def read(self, array: Array, value: Any) -> Any:
        """What Python is told that an array holds."""
        self.reads.append(Read(array, value, users_line()))
        return self.answers.get(len(self.reads) - 1, value)


class Library(ABC):
    name: str

    @abstractmethod
    def numbers(self, array: Any) -> Numbers:
        """The array in NumPy, with floats as float64."""

    @abstractmethod
    def array(self, numbers: Numbers, dtype: str) -> Any: ...

    @abstractmethod
    def record(
        self,
        function: Function,
        inputs: Sequence[Any],
        symbolic: Mapping[int, Array],
        wrt: Sequence[int],
        recording: Recording,
    ) -> Array | None:
        """The result in terms of the symbolic inputs, or None if it is not one array."""

    @abstractmethod
    def differentiated(self, function: Function, wrt: Sequence[int]) -> Callable[..., Computed]:
        """The function, giving its value and its library's gradient in NumPy."""

    @abstractmethod
    def reproduction(self, name: str, inputs: Sequence[Any], slope_in: int | None) -> str:
        """One line of Python that gives the function's value, or its gradient in one input."""

    def compiled(self, function: Function, wrt: Sequence[int]) -> Callable[..., Computed]:
        """As `differentiated`, for a few calls on many shapes. It may round in another way."""
        return self.differentiated(function, wrt)

    def dtype(self, array: Any) -> str:
        return str(array.dtype).removeprefix("torch.")

    def with_float64(self) -> AbstractContextManager[Any]:
        """A context in which arrays may have 64 bits."""
        return nullcontext()

    def listed(self, array: Any) -> str:
        """The entries as nested lists, each with just the digits that its type needs."""
        dtype = self.dtype(array)
        shortest = np.dtype(dtype if dtype in ("float16", "float64") else "float32").type

        def text(entry: Any) -> str:
            if isinstance(entry, list):
                return f"[{', '.join(map(text, entry))}]"
            return str(shortest(entry) if isinstance(entry, float) else entry)

        return text(self.numbers(array).tolist())


def run(function: Function, inputs: Sequence[Any]) -> Any:
    """Every call of the user's code starts here, which is where the search for its lines ends."""
    return function(*inputs)


def kind_of(dtype: object) -> str:
    """One of float, int, bool and complex."""
    return next((kind for kind in ("bool", "int", "complex") if kind in str(dtype)), "float")


def widened(numbers: Any) -> Numbers:
    array = np.array(numbers)
    return array.astype(np.float64) if kind_of(array.dtype) == "float" else array
