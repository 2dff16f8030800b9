"""Names with a meaning of their own: Greek letters, and the usual names of variables."""

import re

_SMALL = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega"
)
_CAPITAL = "Gamma Delta Theta Lambda Xi Phi Psi Omega"

GREEK = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΦΨΩ", f"{_SMALL} {_CAPITAL}".split(), strict=True))
GREEK_NAMES = frozenset(GREEK.values())

USUAL_VARIABLES = ("r", "z", "f", "x", "p")
PREDICTIONS = ("y_hat", "yhat", "y_pred", "ypred", "y_predicted", "pred", "preds", "prediction")
TARGETS = ("y", "y_true", "ytrue", "target", "targets", "label", "labels")

_PREDICTION = r"(\w+_)?(pred(s|icted|ictions?)?|outputs?|inputs?|logits?|hat)(_\w+)?"
_TARGET = r"(\w+_)?(targets?|labels?|true|truth|gt|actuals?|obs|observed|tgt)(_\w+)?|ytrue|y|Y|y_i"
_GIVEN = r"(\w+_)?(teacher|ref|reference|old|adv|advantages?|rewards?|returns)(_\w+)?|X"
_WEIGHT = r"(\w+_)?masks?|(sample_)?weights?|valid"
_SPREAD = r"(\w+_)?(log_?)?(var|variance|std|sigma|scale)s?"
_SETTING = (
    r"(\w+_)?(eps|epsilon|lam|lamb|lmbda|margin|smooth|smoothing|temp|temperature|threshold|thresh"
    r"|quantile|level|scale|coeff?|factor|power|clip|ratio|num_classes|alpha|beta|gamma|delta|tau"
    r"|kappa|lambda|nu|omega|rho|eta|sigma)_?\d?|(lambda|lam|clip|num|n)_\w+|[ckqT]"
)


def is_prediction(name: str) -> bool:
    return name in PREDICTIONS or bool(re.fullmatch(_PREDICTION, name) and not is_target(name))


def is_target(name: str) -> bool:
    return bool(re.fullmatch(_TARGET, name)) and not is_weight(name) and "smooth" not in name


def is_given(name: str) -> bool:
    """Whether it is an input that training leaves alone, though it is no target."""
    return bool(re.fullmatch(_GIVEN, name))


def is_weight(name: str) -> bool:
    """Whether it says how much each sample counts, as a mask does."""
    return bool(re.fullmatch(_WEIGHT, name))


def is_spread(name: str) -> bool:
    """Whether it is a scale, such as a model predicts beside a mean."""
    return bool(re.fullmatch(_SPREAD, name))


def is_setting(name: str) -> bool:
    """Whether code would use it for a hyperparameter."""
    return bool(re.fullmatch(_SETTING, name))
