"""Examples for a function that came without any, from a description or by trying the usual ones."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from scipy.special import expit, log_softmax, softmax

from symloss.errors import LossError
from symloss.formula.names import is_prediction, is_spread, is_target, is_weight
from symloss.tracing.libraries import LIBRARIES, library_named
from symloss.tracing.libraries.library import Function, Numbers
from symloss.tracing.subject import Raised, Subject, parameters

_CLASSES = 5
_LENGTHS = {"N": 8, "K": _CLASSES, "H": 6, "W": 7}
_OTHER_LENGTH = 9

# Each kind of input, from normal deviates.
KINDS: dict[str, Callable[[Numbers], Any]] = {
    "real": lambda x: x,
    "positive": lambda x: np.exp(x / 3),
    "unit": expit,
    "simplex": partial(softmax, axis=-1),
    "log_simplex": partial(log_softmax, axis=-1),
    "flag": lambda x: (x > 0).astype(float),
    "sign": np.sign,
    "count": lambda x: np.floor(np.exp(x / 2)),
    "label": lambda x: np.arange(x.size).reshape(x.shape) % _CLASSES,
    "box": lambda x: np.concatenate([x[..., :2] / 6, x[..., :2] / 6 + np.exp(x[..., 2:] / 6)], -1),
}
# A prediction and its target. Those that accept the fewest functions come first.
_PAIRS = (
    ("real[N,K]", "label[N]"),
    ("simplex[N,K]", "label[N]"),
    ("real[N]", "real[N]"),
    ("real[N]", "flag[N]"),
    ("unit[N]", "flag[N]"),
    ("positive[N]", "positive[N]"),
    ("real[N,K]", "real[N,K]"),
    ("real[N,K]", "simplex[N,K]"),
    ("simplex[N,K]", "simplex[N,K]"),
    ("real[N,K,H,W]", "label[N,H,W]"),
    ("real[N,K,H,W]", "flag[N,K,H,W]"),
    ("box[N,4]", "box[N,4]"),
)


def described(description: str, library: str, dtype: str = "float32") -> list[Any]:
    """Examples from text such as "real[N,K] label[N]"."""
    rng, examples = np.random.default_rng(0), []
    for word in re.sub(r"\s+(?=[^\[]*\])", "", description).split():
        match = re.fullmatch(r"(\w+)\[((?:(?:[A-Z]|[1-9]\d{0,2}),?){1,5})\],?", word)
        if not match or match[1] not in KINDS or (match[1] == "box" and not match[2].endswith("4")):
            raise LossError(
                f"{word!r} does not describe an input. Write a kind and a shape, as in real[N,K] "
                f"or box[N,4]. The kinds are {', '.join(KINDS)}."
            )
        sizes = re.findall(r"[A-Z]|\d+", match[2])
        shape = [int(n) if n.isdigit() else _LENGTHS.get(n, _OTHER_LENGTH) for n in sizes]
        numbers = KINDS[match[1]](2 * rng.normal(size=shape))
        whole = "int32" if library == "jax" else "int64"
        examples.append(
            library_named(library).array(numbers, whole if match[1] == "label" else dtype)
        )
    return examples


def libraries_for(function: Function) -> list[str]:
    """The libraries that a function may be written in, the likeliest first."""
    inner = function.func if isinstance(function, partial) else inspect.unwrap(function)
    owners = [*type(inner).__mro__, inner]
    if code := getattr(inner, "__code__", None):
        cells = inspect.getclosurevars(inner).nonlocals
        named = [inner.__globals__.get(name) for name in code.co_names]
        owners += [*cells.values(), *named, *inner.__globals__.values()]
    sources = (
        x.__name__ if isinstance(x, ModuleType) else getattr(x, "__module__", "") for x in owners
    )
    packages = (str(source).partition(".")[0].replace("optax", "jax") for source in sources)
    return list(dict.fromkeys([*(name for name in packages if name in LIBRARIES), "numpy"]))


def _descriptions(names: Sequence[str], takes_logits: bool) -> Iterator[str]:
    target = next((k for k, name in enumerate(names) if is_target(name)), len(names) - 1)
    first = names[int(target == 0 and len(names) > 1)]
    is_probability = first == "p" or ("prob" in first and "log" not in first)

    def fits_name(pair: tuple[str, str]) -> bool:
        if is_probability:
            return pair[0].startswith(("unit", "simplex"))
        return takes_logits and pair[0].startswith("real") and not pair[1].startswith("real")

    for prediction, truth in sorted(_PAIRS, key=lambda pair: not fits_name(pair)):
        words = []
        for k, name in enumerate(names):
            word = truth if k == target and len(names) > 1 else prediction
            if is_weight(name):
                word = re.sub(r"^\w+", "flag" if "mask" in name else "positive", truth)
            elif is_spread(name) and "log" not in name and not is_prediction(name):
                word = re.sub(r"^\w+", "positive", prediction)
            words.append(word)
        if len(names) > 1 or "," not in prediction or "label" not in truth:
            yield " ".join(words)


def guessed(
    function: Function, names: Sequence[str] | None = None, libraries: Sequence[str] | None = None
) -> tuple[str, str]:
    """A library and a description of inputs that give finite results, and best none negative."""
    names = names or [p.name for p in parameters(function) if p.default is p.empty] or ["x"]
    code = getattr(getattr(function, "forward", function), "__code__", None)
    words = " ".join([*names, *getattr(code, "co_names", ())])
    takes_logits = "logit" in words or "sigmoid" in words
    finite, errors = [], []
    for library in libraries or libraries_for(function):
        for description in dict.fromkeys(_descriptions(names, takes_logits)):
            examples = described(description, library)
            floats = [k for k, word in enumerate(description.split()) if "label" not in word]
            subject = Subject.of(function, examples, floats[0])
            try:
                value = subject.value(subject.examples)
            except Raised as error:
                errors.append(f"On {description}, {error}")
                continue
            if np.isfinite(value).all():
                if value.min() >= 0:
                    return library, description
                finite.append((library, description))
        if finite:
            return finite[0]
    reason = errors[0] if errors else "It gives NaN or infinity on all the usual ones"
    raise LossError(f"Cannot tell which inputs the function takes. {reason}.")
