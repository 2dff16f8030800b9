"""A loss as an objective for a boosting library, in this process or as a module of its own."""

from __future__ import annotations

import textwrap
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from symloss.errors import LossError
from symloss.export.forms import build
from symloss.export.targets import libraries, python
from symloss.export.targets.bundle import bundle
from symloss.export.targets.header import header
from symloss.training.criterion import Facts
from symloss.training.preparation import prepared
from symloss.training.scores import of_one_sample, on_scores

_CLASSES = {"xgboost": "XGBoostObjective", "lightgbm": "LightGBMObjective"}
LIBRARIES = tuple(_CLASSES)
# What an exported objective carries a copy of, each after the modules that it imports.
_METHOD = (
    *("samples", "links", "line_search", "criterion", "start", "probabilities", "curvature"),
    *("slopes", "trust_region", "classes", "diagnosis", "run"),
)
_ADAPTER = ("objective", "metrics", "for_{library}")
_USAGE = (
    "An objective for {library}. train(params, rows, rounds) takes the arguments of "
    "{library}.train, and returns a booster that predicts scores. Turn those into targets with "
    "prediction(scores), or into class probabilities with probabilities(scores). To call "
    "{library} yourself, pass objective and metric."
)
_MAKER = '''def _objective() -> {name}:
    """The loss's functions, and the facts about it that choose the curvature."""
    code = types.SimpleNamespace(
        {functions}
    )
    facts = Facts(
{facts}
    )
    return {name}(Criterion(code, facts))
'''
_PUBLIC = """

objective = _objective()
train, metric = objective.train, objective.metric
prediction, probabilities = objective.prediction, objective.probabilities
"""


def objective(loss: object, library: str) -> Any:
    """A loss for a boosting library's native interface. Its `train` takes the library's arguments.

    Args:
        loss: A `Loss`, or whatever `symloss.loss` reads.
        library: "xgboost" or "lightgbm".

    >>> import numpy as np, xgboost
    >>> rows = xgboost.DMatrix(np.array([[0], [1]] * 50), [2, 7] * 50)
    >>> poisson = objective("poisson", "xgboost")
    >>> poisson.prediction(poisson.train({}, rows, 50).predict(rows)[:2]).round(1)
    array([2., 7.])
    """
    name = _class_name(library)
    if find_spec(library) is None:
        raise LossError(f"{library} is not installed. Run: pip install {library}")
    return getattr(import_module(f"symloss.integrations.for_{library}"), name)(prepared(loss))


def source(loss: object, library: str) -> str:
    """The text of a module that holds the same objective, and does not import symloss."""
    name, read, usage = _class_name(library), of_one_sample(loss), _USAGE.format(library=library)
    criterion, scored = prepared(read), on_scores(read)
    maker = _maker(name, criterion.facts)
    modules = ["symloss.errors", *(f"symloss.training.{module}" for module in _METHOD)]
    modules += [f"symloss.integrations.{module.format(library=library)}" for module in _ADAPTER]
    if not scored.loss.is_entrywise:  # Its generated module is complete, and follows whole.
        generated: str = criterion.code.source
        docstring, _, code = generated.partition("from __future__ import annotations")
        docstring = f'"""{textwrap.fill(usage, 92)}\n\n{docstring.strip()[3:]}'
        return bundle(docstring, maker, modules, imports=["types"]) + code + _PUBLIC
    program = build(scored.loss, scored.form)
    about = [f"{read}.", usage, *program.description[1:]]
    if criterion.facts.data:
        about.append(f"Give train {', '.join(criterion.facts.data)} as data= and eval_data=.")
    docstring = f'"""{header(replace(program, description=tuple(about)))}\n"""'
    code = f"{maker}\n\n{python.code(program, 'numpy')}"
    modules = [*libraries.TARGETS["numpy"].runtime, *modules]
    return bundle(docstring, code, modules, imports=["types"]) + _PUBLIC


def library_of(estimator: object) -> str:
    bases = {(c.__module__.partition(".")[0], c.__name__) for c in type(estimator).__mro__}
    for library, prefix in (("xgboost", "XGB"), ("lightgbm", "LGBM")):
        if {(library, f"{prefix}Regressor"), (library, f"{prefix}Classifier")} & bases:
            return library
    raise LossError(
        "with_loss takes an instance of XGBRegressor, XGBClassifier, LGBMRegressor or "
        f"LGBMClassifier, not {type(estimator).__name__}. For a linear model, there are "
        "symloss.LinearRegressor and symloss.LinearClassifier."
    )


def _maker(name: str, facts: Facts) -> str:
    """The function that builds the objective in an exported module."""
    last = "evaluate" if facts.kind == "vector" else "derivatives"
    functions = ", ".join(f"{each}={each}" for each in ("value", "gradient", "hessian", last))
    lines = (
        f"        {key}={fact!a},"
        for key, fact in facts._asdict().items()
        if fact != Facts._field_defaults.get(key)
    )
    return _MAKER.format(name=name, functions=functions, facts="\n".join(lines))


def _class_name(library: str) -> str:
    if library not in _CLASSES:
        raise LossError(f"There is no library {library!r}. Choose one of {', '.join(_CLASSES)}.")
    return _CLASSES[library]
