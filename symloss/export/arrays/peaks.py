"""Sums of exponentials with their greatest exponent, the peak, taken out so that none overflows.

The atoms here are made directly, since `build` would put the peak back.
"""

from __future__ import annotations

from collections.abc import Iterator

from symloss.multivariate.building import build, renamed
from symloss.multivariate.indexed import (
    CONDITIONS,
    bound,
    free,
    index,
    is_mask,
    leaves,
    lies_on,
    powers_in,
    size_of,
    split,
    weight_of,
)
from symloss.terms import (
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
from symloss.terms.budget import remembered

# The names of atoms. A scaled one is divided by the exponential of its peak, and a weighted one
# too, but its peak is among the operands whose weights are not 0.
PEAK, SCALED, WEIGHTED = "peak", "scaled", "weighted"
_LARGEST_EXPONENT = 80  # Its exponential is finite in float32.


def sealed(term: Term) -> Term:
    """The term as one summand, which no product opens up."""
    return term if len(term.terms) <= 1 else Atom("whole", term).term


def exp_below(operand: Term, peak: Term, is_weighted: bool) -> Term:
    return _bare_exp(_below(operand, peak, is_weighted))


@remembered
def exponents_and_rest(summand: Term) -> tuple[list[Term], Term]:
    """Some u and an r for which the summand is r times each exp(u), and r is of ordinary size.

    Probabilities that are merely multiplied stay apart, so that each is computed once.
    """
    exponent, rest = _exponent_and_rest(_distributed(summand), is_exposed=False)
    parts = []
    for peak in (atom for atom in exponent.atoms() if atom.name == PEAK):
        for ranked in _operands(peak, exponent):
            operand, weights = _unranked(ranked)
            if (times := min(_times(operand, exponent), -weight_of(peak, exponent))) > 0:
                is_weighted = bool(weights) and weights <= {a for a, e in rest.powers if e > 0}
                parts.append(times * _below(operand, peak.term, is_weighted))
                exponent -= times * (operand - peak.term)
    for share in (atom for atom in exponent.atoms() if atom.head == "log_share"):
        if (times := weight_of(share, exponent)) > 0:
            parts.append(times * share.term)
            exponent -= times * share.term
    if exponent is ZERO:
        return parts, rest
    peaks = total(weight_of(a, exponent) * a.term for a in exponent.atoms() if a.name == PEAK)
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
    ranked = _ranked(exponent, weight, i) if reduction.name == WEIGHTED else exponent
    j = index(size_of(i), (free(mask) | free(ranked)) - {i})
    mask, ranked = (renamed(part, {i: j.term}) for part in (mask, ranked))
    return exponent, weight, Atom("amax", j.term, mask, ranked, name=PEAK)


def _ranked(exponent: Term, weight: Term, i: Atom | None) -> Term:
    """The exponent as it competes for the peak: only where its weight is not 0."""
    varying = (a for a, e in weight.powers if e > 0 and a.symbols and (not i or i in free(a.term)))
    factors = [atom for atom in varying if atom.name != SCALED]
    present = product(
        a.term if a.head in CONDITIONS else build("!=", a.term, ZERO) for a in factors
    )
    if present is ONE:
        return exponent
    return Atom("piecewise", exponent, present, MINUS_OO, name=WEIGHTED).term


def _unranked(ranked: Term) -> tuple[Term, set[Atom]]:
    """The exponent, and the factors of its weight that may be 0."""
    if not ranked.atom or (ranked.atom.head, ranked.atom.name) != ("piecewise", WEIGHTED):
        return ranked, set()
    exponent, present, _ = ranked.atom.args
    tests = present.atoms()
    return exponent, {a.arg.atoms()[0] if a.head == "!=" and not a.name else a for a in tests}


def _exponential_part(summand: Term) -> tuple[Term, Term]:
    rest, exponentials = split(summand, lambda atom: atom.head == "exp" and bool(atom.symbols))
    return total(atom.arg * e for atom, e in exponentials.powers), sealed(rest)


def _distributed(summand: Term) -> Term:
    """exp(u)*(exp(a) + exp(b)) multiplied out, since u may cancel against a and b."""
    rest, exponentials = split(summand, lambda atom: atom.head == "exp" and bool(atom.symbols))
    if exponentials is ONE:
        return summand
    are_shares = all(a.head == "log_share" for e in exponentials.atoms() for a in e.arg.atoms())
    divisors = (atom for atom, power in sealed(rest).powers if power < 0 and atom.head == "sum")
    if are_shares and any(_apart(atom)[0] is not ZERO for atom in divisors):
        return summand  # A divisor's peak must cancel against theirs.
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
        if power := weight_of(atom, exponent):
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
    if atom.head in ("group", "whole") and not atom.name and not _is_moderate(atom.arg):
        pairs = [_exponent_and_rest(part, is_exposed=True) for part in atom.arg.summands()]
        exponents = {exponent for exponent, _ in pairs}
        if len(exponents) > 1:
            return _written_out_apart(pairs)
        if exponents - {ZERO}:
            return exponents.pop(), Atom("whole", total(r for _, r in pairs), name=SCALED).term
    return ZERO, atom.term


def _is_moderate(term: Term) -> bool:
    """Whether a sum needs no peak: masks choose in it, or it adds probabilities to a constant."""
    exponentials = ((a, e) for a, e in powers_in(term) if a.head == "exp" and a.symbols)
    are_shares = all(
        e > 0 and a.arg.atom and a.arg.atom.head == "log_share" for a, e in exponentials
    )
    has_shares = any(atom.head == "log_share" for atom in term.all_atoms())
    return any(map(is_mask, term.atoms())) or (term.constant_part > 0 and are_shares and has_shares)


def _written_out_apart(pairs: list[tuple[Term, Term]]) -> tuple[Term, Term]:
    """The same for a few summands, each of which is given as its exponent and its weight."""
    ranked = [_ranked(exponent, weight, None) for exponent, weight in pairs]
    peak = Atom("max", *dict.fromkeys(ranked), name=PEAK).term
    left = total(
        weight * exp_below(exponent, peak, is_weighted=rank is not exponent)
        for (exponent, weight), rank in zip(pairs, ranked, strict=True)
    )
    return peak, Atom("whole", left, name=SCALED).term


def _below(operand: Term, peak: Term, is_weighted: bool) -> Term:
    """The operand less the peak. It is rounded as it was for that, so the greatest gives 0.

    One whose weight is 0 may lie above the peak, and is then kept from overflowing.
    """
    ceiling = _LARGEST_EXPONENT * ONE
    difference = Atom("whole", sealed(operand) - peak, name=SCALED).term
    return Atom("min", difference, ceiling, name=SCALED).term if is_weighted else difference


def _bare_exp(exponent: Term) -> Term:
    return Atom("exp", exponent).term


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
    inside = (a for leaf in leaves(exponent) if leaf is not peak for a in leaf.term.all_atoms())
    subscripts = {s for a in inside if a.head == "entry" for s in a.args[1:]}
    for at in sorted(subscripts, key=lambda subscript: subscript.key):
        if free(at) <= free(exponent) and lies_on(at, i):
            yield renamed(body, {i: at})
