"""The function under study, with what its examples say about how to call it."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from symloss.errors import LossError
from symloss.parse.limits import MAX_RANK
from symloss.tracing.libraries import library_named, library_of
from symloss.tracing.libraries.library import Computed, Function, Library, Numbers, kind_of, run

Inputs = Mapping[int, Numbers]  # The array arguments, by position.


class Raised(LossError):
    """The function itself raised an exception."""


def parameters(function: Function) -> list[inspect.Parameter]:
    """Those that have names, of a function or of a module's `forward`."""
    try:
        signature = inspect.signature(getattr(function, "forward", function))
    except (TypeError, ValueError):  # Compiled functions have none.
        return []
    return [
        p for p in signature.parameters.values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]


def _name_of(function: Function) -> str:
    function = function.func if isinstance(function, partial) else function
    name = getattr(function, "__name__", "")
    return name if name.isidentifier() else "loss"


def argument_names(function: Function, count: int) -> list[str]:
    given = [p.name for p in parameters(function) if p.kind is not p.KEYWORD_ONLY]
    return [given[k] if k < len(given) else f"x{k + 1}" if count > 1 else "x" for k in range(count)]


@dataclass(frozen=True)
class Subject:
    function: Function
    name: str
    library: Library
    examples: Inputs
    dtypes: Mapping[int, str]
    settings: Mapping[int, Any]  # The arguments that are not arrays, which keep their values.
    wrt: tuple[int, ...]
    _differentiated: Callable[..., Computed] = field(repr=False)
    wrappers: Mapping[int, Function] = field(default_factory=dict)  # For arrays passed in objects.

    @classmethod
    def of(cls, function: Function, examples: Sequence[Any], wrt: int | Sequence[int]) -> Subject:
        if not callable(function) or isinstance(function, type):
            advice = (
                "Make an instance of it first"
                if callable(function)
                else "For a formula, use symloss.loss"
            )
            raise LossError(f"A function or a module is needed, not {function!r:.60}. {advice}.")
        found = {k: name for k, x in enumerate(examples) if (name := library_of(x))}
        if not found:
            raise LossError("Give an example of each argument, as arrays of PyTorch, JAX or NumPy.")
        names = set(found.values()) - {"numpy"} or {"numpy"}
        if len(names) > 1:
            raise LossError("The examples are a mix of PyTorch's and JAX's arrays. Use one kind.")
        library = library_named(names.pop())
        positions = (wrt,) if isinstance(wrt, int) else tuple(dict.fromkeys(wrt))
        subject = cls(
            function,
            _name_of(function),
            library,
            {k: library.numbers(examples[k]) for k in found},
            {k: library.dtype(examples[k]) for k in found},
            {k: x for k, x in enumerate(examples) if k not in found},
            positions,
            library.differentiated(function, positions),
        )
        subject._check_examples()
        return subject

    def _check_examples(self) -> None:
        if not self.wrt or any(kind_of(self.dtypes.get(k, "bool")) != "float" for k in self.wrt):
            floats = [k for k, dtype in self.dtypes.items() if kind_of(dtype) == "float"]
            raise LossError(
                f"wrt={self.wrt} must give the positions of the variables, which are arrays of "
                f"floats. The examples have those at {floats or 'no position'}."
            )
        for k, x in self.examples.items():
            if not x.size or x.ndim > MAX_RANK or np.iscomplexobj(x) or not np.isfinite(x).all():
                raise LossError(
                    f"The example of {self.names[k]} must be finite and real, with at least one "
                    f"entry and at most {MAX_RANK} axes."
                )

    @property
    def names(self) -> list[str]:
        return argument_names(self.function, len(self.examples) + len(self.settings))

    @property
    def float_type(self) -> str:
        return self.dtypes[self.wrt[0]]

    def in_floats(self, dtype: str) -> Subject:
        """With every array of floats in one type."""
        dtypes = {k: dtype if kind_of(own) == "float" else own for k, own in self.dtypes.items()}
        return replace(self, dtypes=dtypes)

    def compiled(self) -> Subject:
        """For a few calls on many shapes, where the last digits do not matter."""
        return replace(self, _differentiated=self.library.compiled(self.function, self.wrt))

    def running_as(self, wrapper: Function) -> Subject:
        """With the function's own name and arguments, but the results of a wrapper."""
        return replace(self, _differentiated=self.library.differentiated(wrapper, self.wrt))

    def arguments(self, inputs: Inputs) -> list[Any]:
        arrays = {k: self.library.array(x, self.dtypes[k]) for k, x in inputs.items()}
        arrays |= {k: wrapper(arrays[k]) for k, wrapper in self.wrappers.items()}
        return [x for _, x in sorted({**self.settings, **arrays}.items())]

    def rounded(self, inputs: Inputs) -> dict[int, Numbers]:
        """The inputs as the function receives them."""
        with np.errstate(all="ignore"):
            return {
                k: self.library.numbers(self.library.array(x, self.dtypes[k]))
                for k, x in inputs.items()
            }

    def __call__(self, inputs: Inputs) -> Computed:
        with self.running():
            return self._differentiated(*self.arguments(inputs))

    def value(self, inputs: Inputs) -> Numbers:
        """Without the gradient."""
        with self.running():
            return self.library.numbers(run(self.function, self.arguments(inputs)))

    @contextmanager
    def running(self) -> Iterator[None]:
        """Overflow is silent here, and whatever the function raises becomes `Raised`."""
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            try:
                yield
            except (LossError, RecursionError):
                raise
            except Exception as error:
                summary = str(error).strip().partition("\n")[0][:300]
                raise Raised(f"{self.name} raised {type(error).__name__}: {summary}") from error
