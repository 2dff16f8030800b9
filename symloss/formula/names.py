"""Greek letters, and the names that stand for them in a formula."""

_SMALL = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega"
)
_CAPITAL = "Gamma Delta Theta Lambda Xi Phi Psi Omega"

GREEK = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΦΨΩ", f"{_SMALL} {_CAPITAL}".split(), strict=True))
GREEK_NAMES = frozenset(GREEK.values())
