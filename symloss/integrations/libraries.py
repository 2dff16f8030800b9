"""A loss as an objective for a boosting library, in this process or as a module of its own."""

from __future__ import annotations

import textwrap
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from symloss import reading
from symloss.errors import LossError
from symloss.export.forms import build
from symloss.export.targets import libraries, python
from symloss.export.targets.bundle import bundle
from symloss.export.targets.header import header
from symloss.integrations.scores import in_one_variable, on_scores
from symloss.integrations.shapes import criterion
from symloss.model import Loss

_CLASSES = {"xgboost": "XGBoostObjective", "lightgbm": "LightGBMObjective"}
LIBRARIES = tuple(_CLASSES)
_SHARED = ("criterion", "steps", "cohorts", "secants", "vectors", "classes", "boosting")
_USAGE = (
    "An objective for {0}. train(params, data, rounds) takes the arguments of {0}.train, and "
    "returns a booster that predicts scores. Turn those into targets with prediction(scores), or "
    "into class probabilities with probabilities(scores). To call {0} yourself, pass objective "
    "and metric."
)
_MAKER = '''def _objective() -> {name}:
    """The loss's functions, and the facts about it that choose the curvature."""
    code = types.SimpleNamespace({functions})
    shape = Shape(
{facts}
    )
    return {name}(Criterion(code, shape))
'''
_PUBLIC = """

objective = _objective()
train, metric = objective.train, objective.metric
prediction, probabilities = objective.prediction, objective.probabilities
"""


def objective(loss: object, library: str) -> Any:
    """A loss for the native interface of "xgboost" or "lightgbm". Its `train` is the library's."""
    name = _class_name(library)
    if find_spec(library) is None:
        raise LossError(f"{library} is not installed. Run: pip install {library}")
    return getattr(import_module(f"symloss.integrations.for_{library}"), name)(criterion(loss))


def source(loss: object, library: str) -> str:
    """The text of a module that holds the same objective, and does not import symloss."""
    name, read = _class_name(library), reading.loss(loss).at_defaults()
    shape = criterion(read).shape
    facts = (
        f"        {key}={fact!a},"
        for key, fact in shape._asdict().items()
        if fact != shape._field_defaults.get(key)
    )
    names = [
        "value",
        "gradient",
        "hessian",
        "evaluate" if shape.kind == "vector" else "derivatives",
    ]
    functions = f"\n        {', '.join(f'{each}={each}' for each in names)}\n    "
    maker = _MAKER.format(name=name, functions=functions, facts="\n".join(facts))
    own = [f"symloss.integrations.{module}" for module in (*_SHARED, f"for_{library}")]
    docstring, code = _functions(read, _USAGE.format(library))
    modules = [*libraries.TARGETS["numpy"].runtime, "symloss.errors", *own]
    return bundle(docstring, f"{maker}\n\n{code}", modules, imports=["types"]) + _PUBLIC


def _functions(loss: Loss, usage: str) -> tuple[str, str]:
    """The docstring, and the code of the loss's value and derivatives."""
    scalar = in_one_variable(loss) if loss.is_multivariate else loss
    if scalar.is_multivariate:
        docstring, _, code = criterion(loss).code.source.partition(
            "from __future__ import annotations"
        )
        return f'"""{textwrap.fill(usage, 92)}\n\n{docstring.strip()[3:]}', code
    program = build(on_scores(scalar)[0], "prediction")
    about = (f"{loss}.", usage, *program.description[1:])
    return f'"""{header(replace(program, description=about))}\n"""', python.code(program, "numpy")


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


def _class_name(library: str) -> str:
    if library not in _CLASSES:
        raise LossError(f"There is no library {library!r}. Choose one of {', '.join(_CLASSES)}.")
    return _CLASSES[library]
