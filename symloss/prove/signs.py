"""The sign of a constant, which may hold parameters."""

from symloss.algebra.balls import visible_sign
from symloss.algebra.calculus import in_kernels, substitute
from symloss.algebra.factoring import factor, linear_in
from symloss.algebra.identity import vanishes
from symloss.prove.inspection import sign_by_inspection
from symloss.prove.region import Region, Span, Split
from symloss.prove.zeros import zeros
from symloss.terms import BOUND, Atom, Term
from symloss.terms.budget import Undecided, spend


def decide_sign(constant: Term, region: Region) -> int:
    if not constant.symbols <= region.bounds.keys():
        raise Undecided("an expression that was taken for a constant holds the variable")
    spend(20 * constant.size)
    constant = in_kernels(constant)
    seen = visible_sign(constant, region.point, most_bits=64)
    if seen and not constant.symbols:
        return seen
    if not seen and vanishes(constant, region.sign):
        return 0
    if (beside_root := _beside_root(constant, region)) is not None:
        return beside_root
    if constant.symbols:
        for atom, exponent in factor(constant).powers:
            if atom.symbols and exponent > 0 and not atom.is_positive(exponent):
                _rule_out_zeros(atom.term, region)
    if sign := seen or visible_sign(constant, region.point):
        return sign
    raise Undecided("two numbers agree to hundreds of digits, but are not proved equal")


def _beside_root(constant: Term, region: Region) -> int | None:
    """Which side of a root a point lies on is the sign of the root's equation there."""
    for atom in constant.atoms():
        line = linear_in(constant, atom) if atom.head == "root" else None
        if line and line[0].rational is not None:
            slope, point = line[0], -line[1] / line[0]
            equation, lo, hi = atom.args
            if region.compare(point, lo) <= 0:
                return region.sign(slope)
            if region.compare(point, hi) >= 0:
                return -region.sign(slope)
            return -region.sign(slope) * region.sign(substitute(equation, {BOUND: point}))
    return None


def _rule_out_zeros(term: Term, region: Region) -> None:
    """Return if the term never vanishes in the region. Otherwise split the region."""
    if sign_by_inspection(term, region.bounds):
        return
    if any(atom.head in ("root", "max") and atom.symbols for atom in term.all_atoms()):
        raise Undecided("a point with no closed form moves with the parameters")

    def check(parameter: Atom) -> None:
        points = zeros(term, Span(parameter, *region.bounds[parameter], region))
        if any(atom.head == "root" and atom.symbols for p in points for atom in p.all_atoms()):
            raise Undecided("a threshold has no closed form")
        if points:
            raise Split(parameter, points)

    below = set().union(*map(region.ancestors, term.symbols))
    outermost = [p for p in reversed(region.parameters) if p in term.symbols and p not in below]
    outermost.sort(key=lambda p: linear_in(term, p) is None)
    for parameter in outermost[:-1]:
        try:
            check(parameter)
            return
        except Split:
            raise
        except Undecided:
            continue
    check(outermost[-1])
