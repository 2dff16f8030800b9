"""A loss as an objective for a boosting library, in this process or as a module of its own."""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from symloss.errors import LossError
from symloss.integrations.shapes import criterion

_CLASSES = {"xgboost": "XGBoostObjective", "lightgbm": "LightGBMObjective"}
LIBRARIES = tuple(_CLASSES)


def objective(loss: object, library: str) -> Any:
    """A loss for the native interface of "xgboost" or "lightgbm". Its `train` is the library's."""
    name = _class_name(library)
    if find_spec(library) is None:
        raise LossError(f'{library} is not installed. Run: pip install "symloss[{library}]"')
    return getattr(import_module(f"symloss.integrations.for_{library}"), name)(criterion(loss))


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
