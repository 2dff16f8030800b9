"""NumPy: the function runs on arrays that follow it through NumPy's dispatch protocols."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from symloss.tracing.libraries.library import (
    Computed,
    Function,
    Library,
    Numbers,
    Recording,
    kind_of,
    run,
    widened,
)
from symloss.tracing.libraries.routines import (
    ROUTINES,
    SHAPED_ROUTINES,
    UNDISPATCHED,
    assigned,
    subscripted,
)
from symloss.tracing.refusals import UNKNOWN_OPTIONS, Untraceable, users_line
from symloss.tracing.symbolic import arithmetic as calc
from symloss.tracing.symbolic.arithmetic import ENTRYWISE
from symloss.tracing.symbolic.arrays import Array, lift, refused

_PLACEMENT = {"dtype", "order", "copy", "subok", "casting", "out"}
_METHODS = (
    "sum mean prod max min var std clip dot squeeze ravel swapaxes cumsum any all copy argmax"
)


class Tracer(NDArrayOperatorsMixin):
    """A real array, and the symbolic one that it is an instance of."""

    def __init__(self, value: Any, array: Array, recording: Recording) -> None:
        self.value, self.array, self.recording = np.asarray(value), array, recording
        self.shape, self.ndim, self.size = self.value.shape, self.value.ndim, self.value.size
        self.dtype = self.value.dtype

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        (target,) = options.pop("out", [None])
        result = _traced(self.recording, name, getattr(ufunc, method), *args, **options)
        if not isinstance(target, Tracer):
            return result  # The name is rebound, which is all that `table += x` needs.
        target[...] = result
        return target

    def __array_function__(self, function: Function, _: Any, args: Any, options: Any) -> Any:
        return _traced(self.recording, function.__name__, function, *args, **options)

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise Untraceable("NumPy does not say what becomes of it").at(
            "a conversion to a plain array", users_line()
        )

    def __getitem__(self, key: Any) -> Any:
        return _followed(
            self.recording,
            "a subscript",
            self.value[_values(key)],
            lambda: subscripted(self.array, _keys(key)),
        )

    def __setitem__(self, key: Any, values: Any) -> None:
        value, old = self.value.copy(), self.array
        value[_values(key)] = _values(values)
        changed = _followed(
            self.recording,
            "an assignment",
            value,
            lambda: assigned(old, _keys(key), _arrays(values)),
        )
        self.value, self.array = changed.value, changed.array

    def __len__(self) -> int:
        return len(self.value)

    def item(self) -> Any:
        return self.recording.read(self.array, self.value.item())

    def __bool__(self) -> bool:
        return bool(self.recording.read(self.array, bool(self.value)))

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __getattr__(self, name: str) -> Any:
        if name not in _METHODS.split():
            raise (
                AttributeError(name)
                if name.startswith("_")
                else Untraceable().at(f"NumPy's {name}", users_line())
            )
        return partial(getattr(np, name), self)

    @property
    def T(self) -> Any:
        return self.transpose()

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, np.ravel(axes).tolist() or None)

    def reshape(self, *lengths: Any) -> Any:
        return np.reshape(self, np.ravel(lengths).tolist())

    def flatten(self) -> Any:
        return self.reshape(-1)

    def astype(self, dtype: Any, **_: Any) -> Tracer:
        array = calc.converted(self.array, kind_of(self.dtype), kind_of(np.dtype(dtype)))
        return _followed(self.recording, "NumPy's astype", self.value.astype(dtype), lambda: array)


def _mapped(change: Callable[[Any], Any], x: Any) -> Any:
    return type(x)(_mapped(change, each) for each in x) if type(x) in (list, tuple) else change(x)


_values = partial(_mapped, lambda x: x.value if isinstance(x, Tracer) else x)
_arrays = partial(
    _mapped,
    lambda x: x.array if isinstance(x, Tracer) else lift(x) if isinstance(x, np.ndarray) else x,
)


def _keys(key: Any) -> list[Any]:
    """Subscripts, with each array beside its real value, which says what kind of index it is."""
    parts = key if isinstance(key, tuple) else (key,)
    parts = tuple(np.asarray(part) if isinstance(part, list | range) else part for part in parts)
    return [(_arrays(p), _values(p)) if isinstance(p, Tracer | np.ndarray) else p for p in parts]


def _followed(
    recording: Recording, operation: str, value: Any, rule: Callable[[], Array]
) -> Tracer:
    try:
        array = rule()
    except Untraceable as refusal:
        array = refused(np.shape(value), refusal)
    return Tracer(value, array.made_by(operation, users_line()), recording)


def _traced(recording: Recording, name: str, function: Function, *args: Any, **options: Any) -> Any:
    value = function(*_values(args), **{key: _values(x) for key, x in options.items()})
    if not isinstance(value, np.ndarray | np.generic):
        if name in ("shape", "ndim", "size", "result_type"):
            return value
        raise Untraceable().at(f"NumPy's {name}", users_line())

    def rule() -> Array:
        named = {key: _arrays(x) for key, x in options.items() if key not in _PLACEMENT}
        if name in SHAPED_ROUTINES:
            operation = partial(SHAPED_ROUTINES[name], value, *_arrays(args))
        elif name in ROUTINES or name in ENTRYWISE:
            operation = partial(ROUTINES.get(name) or ENTRYWISE[name], *_arrays(args))
        else:
            raise Untraceable
        try:
            array: Array = operation(**named)
        except TypeError:
            raise Untraceable(UNKNOWN_OPTIONS) from None
        sources = {kind_of(x.dtype) for x in args if isinstance(x, Tracer)}
        return calc.converted(array, "float" if "float" in sources else "int", kind_of(value.dtype))

    return _followed(recording, f"NumPy's {name}", value, rule)


class _Namespace:
    """A module as traced code sees it: what NumPy does not dispatch is traced too."""

    def __init__(self, module: ModuleType, recording: Recording) -> None:
        self._module, self._recording = module, recording

    def __getattr__(self, name: str) -> Any:
        return _as_seen(getattr(self._module, name), self._recording)


def _as_seen(value: Any, recording: Recording) -> Any:
    source = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    if str(source).partition(".")[0] not in ("numpy", "scipy"):
        return value
    if isinstance(value, ModuleType):
        return _Namespace(value, recording)
    name = getattr(value, "__name__", None)
    return partial(_traced, recording, name, value) if name in UNDISPATCHED else value


def _with_traced_globals(function: Function, recording: Recording) -> Function:
    """A copy of a function, and of its neighbours, for which `np.asarray` keeps a tracer."""
    if isinstance(function, partial):
        return partial(
            _with_traced_globals(function.func, recording), *function.args, **function.keywords
        )
    if not isinstance(function, FunctionType):
        return function
    names: dict[str, Any] = {"float": _Float}

    def copied(f: FunctionType) -> FunctionType:
        copy = FunctionType(f.__code__, names, f.__name__, f.__defaults__, f.__closure__)
        copy.__kwdefaults__ = f.__kwdefaults__
        return copy

    for name, value in function.__globals__.items():
        is_neighbour = isinstance(value, FunctionType) and value.__globals__ is function.__globals__
        names[name] = copied(value) if is_neighbour else _as_seen(value, recording)
    return copied(function)


class _Float(float):
    """Stands for `float`, so that a loss may end with float(np.mean(...))."""

    dtype = np.dtype(float)

    def __new__(cls, x: Any = 0.0) -> Any:
        return x if isinstance(x, Tracer) else float(x)


class NumPy(Library):
    name = "numpy"

    def numbers(self, array: Any) -> Numbers:
        return widened(array)

    def array(self, numbers: Numbers, dtype: str) -> Any:
        return np.array(numbers).astype(dtype)

    def record(
        self,
        function: Function,
        inputs: Sequence[Any],
        symbolic: Mapping[int, Array],
        wrt: Sequence[int],
        recording: Recording,
    ) -> Array | None:
        tracers = [
            Tracer(x, symbolic[k], recording) if k in symbolic else x for k, x in enumerate(inputs)
        ]
        result = run(_with_traced_globals(function, recording), tracers)
        return result.array if isinstance(result, Tracer) else None

    def differentiated(self, function: Function, wrt: Sequence[int]) -> Callable[..., Computed]:
        return lambda *inputs: Computed(widened(run(function, inputs)), {})

    def reproduction(self, name: str, inputs: Sequence[Any], slope_in: int | None) -> str:
        def text(x: Any) -> str:
            if not isinstance(x, np.ndarray):
                return repr(x)
            is_default = x.dtype in (np.float64, np.int64, np.bool_)
            return f"np.array({self.listed(x)}" + (")" if is_default else f", '{x.dtype}')")

        return f"{name}({', '.join(map(text, inputs))})"


LIBRARY = NumPy()
