"""Logarithms as log1p of a factored term, which keeps its digits where they cancel."""

from symloss.algebra.factoring import common_step
from symloss.export.stabilise.atoms import log, log1p, mapped, without
from symloss.export.stabilise.normal_forms import (
    by_functions,
    collected,
    factored,
    in_arguments,
    is_algebraic,
    multiplied_out,
    normal,
)
from symloss.export.stabilise.signs import Signs
from symloss.terms import (
    ONE,
    ZERO,
    Atom,
    Exponent,
    Term,
    as_exponent,
    distribute,
    product,
    total,
)

_MAX_FACTORS = 8  # Under a combined logarithm.


def tidied(term: Term, signs: Signs) -> Term:
    """The term and each argument in it collected, where that is much shorter.

    A logarithm such as log(k/(k + m)) becomes -log1p(m/k).
    """

    def shorter(u: Term) -> Term:
        found = normal(collected(u, signs), signs)
        return found if found.size < 0.85 * u.size else u

    def argument(u: Term) -> Term:
        """Squares of inner variables, as in a mixture's exponent, cancel only once opened."""
        if sum(atom.head == "held" for atom in u.atoms()) > 1:
            opened = factored(without("held", u))
            if opened.size <= u.size:
                return opened
        return shorter(u)

    def near_one(atom: Atom) -> Term | None:
        if (
            atom.head == "log"
            and len(atom.arg.terms) == 1
            and is_algebraic(Atom("group", atom.arg))
        ):
            for side in (1, -1):
                rise = factored(atom.arg**side - 1)
                if rise.size < atom.arg.size and rise.symbols and signs.sign(rise) > 0:
                    return side * log1p(rise)
        return None

    return normal(shorter(in_arguments(mapped(term, near_one), argument)), signs)


def _logarithm_of(atom: Atom | None) -> Term | None:
    if atom and atom.head in ("log", "log1p"):
        return atom.arg if atom.head == "log" else 1 + atom.arg
    return None


def with_logarithms_combined(term: Term, signs: Signs) -> Term:
    """Logarithms that have a common factor as one logarithm, which is accurate near 1."""
    rest, by_factor = [], dict[Term, list[tuple[Term, Exponent]]]()
    for functions, coefficient in by_functions(term, signs).items():
        logs = [a for a, e in functions.powers if e == 1 and _logarithm_of(a)]
        if len(logs) != 1:
            rest.append(functions * factored(coefficient))
            continue
        for part in multiplied_out(coefficient).summands():
            key = functions / logs[0].term * (part / part.coefficient)
            by_factor.setdefault(key, []).append((logs[0].term, as_exponent(part.coefficient)))
    combined = total(distribute(key, _combined(logs)) for key, logs in by_factor.items())
    return total(rest) + collected(combined, signs)


def _combined(logs: list[tuple[Term, Exponent]]) -> Term:
    step = common_step(weight for _, weight in logs)
    powers = [int(weight / step) for _, weight in logs]
    is_quotient = min(powers) < 0 < max(powers) and sum(map(abs, powers)) <= _MAX_FACTORS
    if len(logs) > 1 and not is_quotient:
        return total(_combined([each]) for each in logs)
    if len(logs) == 1:
        ((alone, step),), powers = logs, [1]
        u = _logarithm_of(alone.atom) or ONE
        if len(u.terms) > 1 or not min(e for _, e in u.powers) < 0 < max(e for _, e in u.powers):
            return alone * step
    arguments = (_logarithm_of(each.atom) or ONE for each, _ in logs)
    ratio = product(u**power for u, power in zip(arguments, powers, strict=True))
    rise = factored(ratio - 1)
    return step * (log1p(rise) if rise.symbols else log(1 + rise) if rise is not ZERO else ZERO)
