"""The front door: a name, a formula or a file becomes a `Loss`."""

from __future__ import annotations

import os
import re
import textwrap
from collections.abc import Iterable
from dataclasses import replace

from symloss import catalog
from symloss.errors import LossError
from symloss.model import Loss
from symloss.parse import limits, parse_formula, parse_settings
from symloss.parse.logit import in_form
from symloss.parse.messages import quoted, within
from symloss.parse.roles import assumed_names, could_be_variable, given_names, new_loss, refined
from symloss.parse.stop_gradient import without_stop_gradient
from symloss.parse.tokens import ascii_name
from symloss.terms.budget import forget

_FILE = re.compile(r"(?P<path>.*\.toml)(?::(?P<name>.*))?", re.IGNORECASE)
_TORCH_CLASS = re.compile(
    r"(?:(?:torch\.)?nn\.|(?=(?:BCE|BCEWithLogits|CrossEntropy|NLL|SmoothL1|KLDiv)Loss))"
    r"(?P<name>\w+Loss)(?P<options>\([^()]*+\))?"
)
# The classes that are, with no other options than their parameters, a loss of the catalogue.
_TORCH_CLASSES = {
    "L1Loss": "absolute",
    "MSELoss": "square",
    "HuberLoss": "huber",
    "SmoothL1Loss": "smooth_l1",
    "BCELoss": "logarithmic",
    "BCEWithLogitsLoss": "sigmoid_cross_entropy",
    "SoftMarginLoss": "sigmoid_cross_entropy",
    "CrossEntropyLoss": "softmax_cross_entropy",
}
_NAME = re.compile(r"(?P<name>\w[\w '’–-]*+)(?P<arguments>\([^()]*+(?:\([^()]*+\)[^()]*+)*+\))?")


def loss(
    source: object,
    /,
    *,
    var: str | None = None,
    domain: str | None = None,
    assume: object = (),
    form: str | None = None,
    **values: object,
) -> Loss:
    """Read a loss, or raise a `LossError` that says what is wrong and where.

    Args:
        source: A catalogue name, `"huber(delta=2)"`, a typed or LaTeX formula, Python source, a
            SymPy expression, a loss file's path (`"file.toml:name"` for one of many), a `Loss`,
            or a function of one array, which is traced.
        var: The variable. By default the first present of r, z, f, x and p, or the only name.
            Several are listed, with any shapes and then the data: `"mu[K, D]; X[N, D]"`.
        domain: The variable's interval, such as `"(0, 1]"`.
        assume: Conditions on the parameters, such as `["q > 0"]`.
        form: `"logit"` takes a loss of a probability in its logit.
        values: The parameters' values. A parameter without one is left free.

    >>> symloss.loss("abs(x)^q", assume=["q >= 1"])
    <Loss L(x) = abs(x)^q, for q >= 1>
    """
    if isinstance(assume, str) or not isinstance(assume, Iterable):
        assume = [] if assume is None else [assume]
    assumptions = list(assume)
    if isinstance(source, str):
        limits.check_length(source)
        source = textwrap.dedent(source).strip()
        if match := _TORCH_CLASS.fullmatch(source):
            source = f"nn.{match['name']}{match['options'] or '()'}"
    if (found := _look_up(source, var)) is None:
        declared = {*assumed_names(assumptions), *given_names(values)}
        listed = re.findall(r"\w+", str(var).partition(";")[2])
        parsed = parse_formula(source, catalog.builtin(), {*declared, *listed}, values)
        values = {name: value for name, value in values.items() if name not in parsed.settled}
        bounded = re.findall(r"\w+", domain) if isinstance(domain, str) else []
        found, var = new_loss(parsed, var, declared, given_names(values), bounded), None
    if isinstance(source, str) and _TORCH_CLASS.fullmatch(source):
        found = replace(found, is_torch_class=True)
    found = _validated(refined(found, var, domain, assumptions, values))
    return found if form is None else _validated(in_form(found, form))


def load_losses(path: str | os.PathLike[str]) -> dict[str, Loss]:
    """Every loss in a loss file, by name and in the file's order.

    Args:
        path: The file, which is TOML.

    >>> from importlib.resources import files
    >>> symloss.load_losses(files("symloss.catalog") / "regression.toml")["square"]
    <Loss square(r) = r^2>
    """
    losses, checked = catalog.read_file(path), {}
    for entry in losses.entries:
        found = losses[entry.name]
        with within(entry.place()):
            checked[entry.name] = _validated(found)
    return checked


def _validated(found: Loss) -> Loss:
    from symloss.pieces import validate  # It brings in flint, which bad input need not wait for.

    forget()
    if not found.is_multivariate:
        return replace(validate(without_stop_gradient(found)), formula=found.formula)
    from symloss.pieces.family import parameter_regions

    parameter_regions(found)  # Refuses values that are out of range.
    return found


def _look_up(source: object, var: str | None) -> Loss | None:
    """The loss that the source names, or None if it is a formula."""
    if isinstance(source, Loss):
        return source
    if isinstance(source, os.PathLike):
        source = os.fsdecode(source)
        if not _FILE.fullmatch(source):
            return _from_file(source, None)
    if callable(source) and not type(source).__module__.startswith("sympy"):
        from symloss.tracing import trace_of_one_array

        return trace_of_one_array(source)
    if not isinstance(source, str):
        return None
    if file := _FILE.fullmatch(source):
        return _from_file(file["path"], file["name"])
    if found := _TORCH_CLASS.fullmatch(source):
        return _torch_class(found["name"], found["options"])
    match = _NAME.fullmatch(source)
    if match is None or re.search(r"\s[-–]|[-–]\s", match["name"]):
        return None
    losses, name = catalog.builtin(), match["name"].strip()
    words = [ascii_name(word) for word in re.split(r"[\s–-]+", name)]
    if name in losses and var not in words:
        return _with_settings(losses[name], source, match.start("arguments"))
    if match["arguments"] or any(word == var or could_be_variable(word) for word in words):
        return None
    if not re.search("[A-Za-z][A-Za-z0-9]", name) or re.search("[²³¹⁰-⁹]", name):
        return None
    hint = losses.suggestion(name) or " `symloss list` shows them all."
    raise LossError(f"There is no loss called {quoted(name)} in the catalogue.{hint}")


def _torch_class(name: str, options: str) -> Loss | None:
    """The catalogue's loss, at PyTorch's defaults, or None if the options make it another."""
    if name not in _TORCH_CLASSES:
        return None
    named = catalog.builtin()[_TORCH_CLASSES[name]]
    given = [option.partition("=")[0].strip() for option in options[1:-1].split(",")]
    if not set(given) <= {"", *(parameter.name for parameter in named.parameters)}:
        return None
    found = _with_settings(named, options, 0)
    return found and refined(found, values=found.at_defaults().values)


def _from_file(path: str, wanted: str | None) -> Loss:
    losses = catalog.read_file(path)
    first, *others = losses
    listed = ", ".join([first, *others[:9]]) + (", ..." if others[9:] else "")
    if not wanted:
        if others:
            raise LossError(f"{path} has several losses: {listed}. Name one, as in {path}:{first}.")
        return losses[first]
    name = wanted.partition("(")[0]
    if name not in losses:
        hint = losses.suggestion(name) or f" It has {listed}."
        raise LossError(f"There is no loss called {quoted(name)} in {path}.{hint}")
    if (found := _with_settings(losses[name], wanted, wanted.find("("))) is None:
        raise LossError(f"Give only parameters after the name, as in {path}:{name}(c=2).")
    return found


def _with_settings(named: Loss, text: str, bracket: int) -> Loss | None:
    """The loss of `huber(delta=2)`; None for `huber(r, delta=2)`, which is a formula."""
    if bracket < 0:
        return named
    settings = parse_settings(text, bracket, named)
    return None if settings is None else refined(named, values=settings)
