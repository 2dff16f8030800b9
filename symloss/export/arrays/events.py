"""The chance that an event does not happen, when it is nearly certain that it does.

The event's own chance is a product of probabilities, as in a noisy or, or a mean of them.
"""

from __future__ import annotations

from symloss.export.arrays.complements import with_complements
from symloss.export.arrays.mixtures import in_logarithms, is_positive, with_factors_in_logarithms
from symloss.export.arrays.monotone import is_probability
from symloss.multivariate.building import build, over, replaced
from symloss.multivariate.indexed import bound, compare, leaves, split
from symloss.multivariate.notation import softmaxes
from symloss.terms import ONE, ZERO, Atom, Term, exp, log, product, total


def with_opposite_events(term: Term) -> Term:
    return with_complements(replaced(term, _logarithm), _not_all)


def _logarithm(atom: Atom) -> Term | None:
    if atom.head != "log" or not atom.symbols:
        return None
    if surprises := _surprises(atom.arg):
        return -total(surprises)
    if atom.arg.constant_part != 1:
        return None
    if surprises := _surprises(chance := 1 - atom.arg):
        # Their sum underflows long before its logarithm is large, so that is the operand.
        summed = total(map(in_logarithms, surprises)) if surprises[1:] else surprises[0]
        return log(1 - exp(-exp(Atom("whole", with_factors_in_logarithms(log(summed))).term)))
    if rest := _opposite(chance):
        return build("piecewise", build("log", rest), build(">", chance, ONE / 2), atom.term)
    return None


def _not_all(chance: Term, side: int) -> Term | None:
    surprises = _surprises(chance) if side > 0 else []
    return 1 - exp(-Atom("whole", total(surprises)).term) if surprises else None


def _surprises(chance: Term) -> list[Term]:
    """For a product of several probabilities, positive terms that add up to -log of it."""
    if len(chance.terms) != 1 or chance.coefficient != 1:
        return []
    factors = [atom.term**exponent for atom, exponent in chance.powers]
    if len(factors) > 1 and all(map(is_probability, factors)):
        return [-build("log", factor) for factor in factors]
    match chance.powers:
        case [(Atom(head="exp") as atom, exponent)] if exponent < 0 and _is_positive_sum(atom.arg):
            return [-exponent * atom.arg]
    return []


def _is_positive_sum(term: Term) -> bool:
    if not term.atom or term.atom.head != "sum" or term.atom.args[1] is not ONE:
        return False
    body = term.atom.args[2]
    return len(body.terms) == 1 and body.coefficient > 0 and all(map(is_positive, body.atoms()))


def _opposite(chance: Term) -> Term | None:
    """1 less a chance, in a form that keeps its digits when it is small."""
    if rest := _other_classes(chance) or _other_summands(chance):
        return rest
    if len(chance.terms) != 1:
        return None
    return _mean_of_complements(chance) or _at_least_one(chance)


def _other_classes(chance: Term) -> Term | None:
    """For the probability of several given classes under a softmax, that of the rest."""
    classes = [(lse, *place) for lse, place in softmaxes(chance) if place[1].rational is not None]
    if len(classes) < 2 or len({lse for lse, _, _ in classes}) > 1:
        return None
    normaliser = classes[0][0]
    if total(exp(logit - normaliser.term) for _, logit, _ in classes) is not chance:
        return None
    i = bound(normaliser)
    others = product(compare("!=", i.term, at) for _, _, at in classes)
    return exp(over("logsumexp", i, others, normaliser.args[2]) - normaliser.term)


def _other_summands(chance: Term) -> Term | None:
    """The same for a softmax that is written out, as (a + b)/(a + b + c)."""
    for whole in (atom for atom in chance.atoms() if atom.head == "group" and is_positive(atom)):
        parts = {part / whole.term: part for part in whole.arg.summands()}
        chosen = set(chance.summands())
        if len(leaves(whole.term)) > 2 and chosen < parts.keys():
            return total(part for share, part in parts.items() if share not in chosen) / whole.term
    return None


def _at_least_one(none: Term) -> Term | None:
    """For a product of some 1 - p, 1 less it as a sum in which nothing cancels."""
    are_complements = (a.head == "group" and a.arg.constant_part == e == 1 for a, e in none.powers)
    if none.coefficient != 1 or len(none.powers) < 2 or not all(are_complements):
        return None
    some = ZERO
    for factor in none.atoms():
        some = Atom("whole", 1 - factor.arg + Atom("whole", factor.arg).term * some).term
    return some


def _mean_of_complements(mean: Term) -> Term | None:
    """For sum(p*w), where p is a softmax or is uniform: sum(p*(1 - w))."""
    for atom in (atom for atom, power in mean.powers if atom.head == "sum" and power == 1):
        i, mask, body = bound(atom), *atom.args[1:]
        if len(body.terms) != 1:
            continue
        outside = mean / atom.term
        value, weight = split(body, lambda factor: factor.head == "exp")
        if over("sum", i, mask, outside * weight) is not ONE:
            continue
        if is_probability(value):
            return outside * over("sum", i, mask, weight * in_logarithms(1 - value))
        if weight is not ONE:
            return outside * over("sum", i, mask, weight * Atom("whole", 1 - value).term)
    return None
