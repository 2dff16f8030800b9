"""Sums of exponentials with their greatest exponent, the peak, taken out so that none overflows.

The atoms here are made directly, since `build` would put the peak back.
"""

from __future__ import annotations

from collections.abc import Iterator

from symloss.algebra.budget import remembered
from symloss.algebra.terms import (
    MINUS_OO,
    ONE,
    ZERO,
    Atom,
    Exponent,
    Term,
    as_exponent,
    distribute,
    exp,
    monomial,
    product,
    total,
)
from symloss.multivariate.building import build, renamed
from symloss.multivariate.indexed import (
    CONDITIONS,
    bound,
    free,
    index,
    is_index,
    is_mask,
    leaves,
    size_of,
    split,
)

# The names of atoms. A scaled one is divided by the exponential of its peak, and a weighted one
# too, but its peak is among the operands whose weights are not 0.
PEAK, SCALED, WEIGHTED = "peak", "scaled", "weighted"


def sealed(term: Term) -> Term:
    """The term as one summand, which no product opens up."""
    return term if len(term.terms) <= 1 else Atom("whole", term).term


def exp_below(operand: Term, peak: Term, ceiling: int | None = None) -> Term:
    """exp(operand - peak), with a limit on that difference if one is given."""
    difference = _below(operand, peak)
    return _bare_exp(difference if ceiling is None else Atom("min", difference, ceiling * ONE).term)


@remembered
def exponents_and_rest(summand: Term) -> tuple[list[Term], Term]:
    """Some u and an r for which the summand is r times each exp(u), and r is of ordinary size.

    Probabilities that are merely multiplied stay apart, so that each is computed once.
    """
    exponent, rest = _exponent_and_rest(_distributed(summand), is_exposed=False)
    parts = []
    for peak in (atom for atom in exponent.atoms() if atom.name == PEAK):
        for operand in _operands(peak, exponent):
            if (times := min(_times(operand, exponent), -_weight(peak, exponent))) > 0:
                parts.append(times * _below(operand, peak.term))
                exponent -= times * (operand - peak.term)
    for share in (atom for atom in exponent.atoms() if atom.head == "log_share"):
        if (times := _weight(share, exponent)) > 0:
            parts.append(times * share.term)
            exponent -= times * share.term
    if exponent is ZERO:
        return parts, rest
    peaks = total(_weight(a, exponent) * a.term for a in exponent.atoms() if a.name == PEAK)
    return [total([*parts, sealed(peaks), exponent - peaks])], rest


def with_peaks_apart(term: Term) -> Term:
    """Each logarithm of a sum of exponentials as its peak, plus the logarithm of what is left."""
    parts = []
    for part in term.summands():
        weight, rest = split(part, lambda atom: atom.head in ("logsumexp", "log"))
        if rest.atom and rest.atom.name != SCALED:
            argument = exp(rest) if rest.atom.head == "logsumexp" else sealed(rest.atom.arg)
            peak, left = _exponent_and_rest(argument, is_exposed=True)
            if peak is not ZERO:
                part = weight * (peak + Atom("log", left, name=SCALED).term)
        parts.append(part)
    return total(parts)


def scaled_body(reduction: Atom) -> tuple[Term, Term, Atom]:
    """The exponent and the weight in a scaled or weighted sum's body, and its peak."""
    i, mask, body = bound(reduction), *reduction.args[1:]
    exponent, weight = _exponent_and_rest(sealed(body), is_exposed=True)
    ranked = exponent
    if reduction.name == WEIGHTED and (present := _where_nonzero(weight, i)) is not ONE:
        ranked = Atom("piecewise", exponent, present, MINUS_OO, name=WEIGHTED).term
    j = index(size_of(i), (free(mask) | free(ranked)) - {i})
    mask, ranked = (renamed(part, {i: j.term}) for part in (mask, ranked))
    return exponent, weight, Atom("amax", j.term, mask, ranked, name=PEAK)


def _where_nonzero(weight: Term, i: Atom) -> Term:
    factors = [a for a, e in weight.powers if e > 0 and i in free(a.term) and a.name != SCALED]
    return product(a.term if a.head in CONDITIONS else build("!=", a.term, ZERO) for a in factors)


def _exponential_part(summand: Term) -> tuple[Term, Term]:
    rest, exponentials = split(summand, lambda atom: atom.head == "exp" and bool(atom.symbols))
    return total(atom.arg * e for atom, e in exponentials.powers), sealed(rest)


def _distributed(summand: Term) -> Term:
    """exp(u)*(exp(a) + exp(b)) multiplied out, since u may cancel against a and b."""
    rest, exponentials = split(summand, lambda atom: atom.head == "exp" and bool(atom.symbols))
    if exponentials is ONE:
        return summand
    are_shares = all(a.head == "log_share" for e in exponentials.atoms() for a in e.arg.atoms())
    for atom, power in sealed(rest).powers:
        if power != 1 or atom.head not in ("group", "whole") or atom.name:
            continue
        has_masks = any(map(is_mask, atom.arg.atoms()))
        exponents = (_exponent_and_rest(part, is_exposed=True)[0] for part in atom.arg.summands())
        if not (has_masks and are_shares) and any(u is not ZERO for u in exponents):
            others = split(sealed(rest), {atom}.__contains__)[0]
            opened = Atom("whole", distribute(exponentials, atom.arg), name=SCALED)
            return sealed(others) * opened.term
    return summand


def _exponent_and_rest(summand: Term, is_exposed: bool) -> tuple[Term, Term]:
    """u and r with r*exp(u) the summand. The peaks of its sums go into u if it `is_exposed`.

    They do too if its factors could overflow or vanish while it does not.
    """
    exponent, rest = _exponential_part(summand)
    normalisers = [atom for atom in exponent.atoms() if atom.head == "logsumexp"]
    peaks = {_scaled(atom)[0] for atom in normalisers}
    apart = {a: found for a, _ in rest.powers if (found := _apart(a, *peaks))[0] is not ZERO}
    powers = {a: e for a, e in rest.powers if a in apart}
    if is_exposed or exponent is not ZERO or list(powers.values()) != [1]:
        rest = monomial({a: e for a, e in rest.powers if a not in apart}, rest.coefficient)
        for atom, power in powers.items():
            exponent, rest = exponent + power * apart[atom][0], rest * apart[atom][1] ** power
    for atom in normalisers:
        if power := _weight(atom, exponent):
            peak, left = _scaled(atom)
            exponent, rest = exponent + power * (peak - atom.term), rest * left**power
    return exponent, sealed(rest)


def _scaled(normaliser: Atom) -> tuple[Term, Term]:
    """A logsumexp's peak, and its sum of exponentials over that of the peak."""
    i, mask, body = normaliser.args
    scaled = Atom("sum", i, mask, _bare_exp(body), name=SCALED)
    return scaled_body(scaled)[2].term, scaled.term


@remembered
def _apart(atom: Atom, *at_hand: Term) -> tuple[Term, Term]:
    """For a sum of exponentials, its peak and what is left; for other atoms, 0 and the atom.

    A peak that is `at_hand` is used even if its operand has no weight, since it will cancel.
    """
    if atom.head == "sum" and not atom.name:
        plain, weighted = (Atom("sum", *atom.args, name=name) for name in (SCALED, WEIGHTED))
        exponent, _, peak = scaled_body(plain)
        if bound(atom) in free(exponent):
            scaled = plain if peak.term in at_hand else weighted
            return scaled_body(scaled)[2].term, scaled.term
    if atom.head == "piecewise" and atom.args[2] is ZERO:
        exponent, rest = _exponent_and_rest(sealed(atom.arg), is_exposed=True)
        if exponent is not ZERO:
            return exponent, Atom("piecewise", rest, *atom.args[1:]).term
    if (
        atom.head in ("group", "whole")
        and not atom.name
        and not any(map(is_mask, atom.arg.atoms()))
    ):
        pairs = [_exponent_and_rest(part, is_exposed=True) for part in atom.arg.summands()]
        exponents = list(dict.fromkeys(exponent for exponent, _ in pairs))
        if len(exponents) > 1:
            peak = Atom("max", *exponents, name=PEAK).term
            left = total(rest * exp_below(exponent, peak) for exponent, rest in pairs)
            return peak, Atom("whole", left, name=SCALED).term
        if exponents not in ([], [ZERO]):
            return exponents[0], Atom("whole", total(r for _, r in pairs), name=SCALED).term
    return ZERO, atom.term


def _below(operand: Term, peak: Term) -> Term:
    """The operand is rounded as it was for the peak, so that the greatest gives exactly 0."""
    return Atom("whole", sealed(operand) - peak, name=SCALED).term


def _bare_exp(exponent: Term) -> Term:
    return Atom("exp", exponent).term


def _weight(atom: Atom, term: Term) -> Exponent:
    """The coefficient of the summand that is just the atom."""
    return next((as_exponent(c) for powers, c in term.terms if powers == ((atom, 1),)), 0)


def _times(part: Term, term: Term) -> Exponent:
    """How many times the term holds at least half of the part's summands."""
    coefficients = dict(term.terms)
    ratios = [coefficients.get(powers, 0) / c for powers, c in part.terms if powers]
    positive = [ratio for ratio in ratios if ratio > 0]
    return as_exponent(min(positive)) if positive and 2 * len(positive) >= len(ratios) else 0


def _operands(peak: Atom, exponent: Term) -> Iterator[Term]:
    """What a peak is the greatest of, at each subscript that an exponent holds."""
    if peak.head == "max":
        yield from peak.args
        return
    i, body = bound(peak), peak.args[2]
    if body.atom and body.atom.head == "piecewise" and body.atom.name == WEIGHTED:
        body = body.atom.arg
    inside = (a for leaf in leaves(exponent) if leaf is not peak for a in leaf.term.all_atoms())
    subscripts = {s for a in inside if a.head == "entry" for s in a.args[1:]}
    for at in sorted(subscripts, key=lambda subscript: subscript.key):
        is_on_another_axis = at.atom and is_index(at.atom) and size_of(at.atom) != size_of(i)
        if free(at) <= free(exponent) and not is_on_another_axis:
            yield renamed(body, {i: at})
