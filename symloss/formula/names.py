"""Names with a meaning of their own: Greek letters, and the usual names of variables."""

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
