"""Answers that are functions of one more number, such as the target or the class probability.

The number joins the region as its last parameter. Where the prover splits the region at values of
it, the answer is a piecewise function; a split of any other parameter is left to the caller.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from symloss.algebra.calculus import guards, in_kernels, rewrite, substitute
from symloss.algebra.display import has_closed_form, text, tidy
from symloss.algebra.factoring import factor, fraction
from symloss.algebra.identity import canonical
from symloss.formula.tree import TRUE
from symloss.properties.finding import Part, compound
from symloss.prove.chart import chart, is_zero
from symloss.prove.limits import limit
from symloss.prove.region import Region, Span, Split
from symloss.prove.solve import solve
from symloss.prove.zeros import zeros
from symloss.terms import (
    Atom,
    Exponent,
    Term,
    distribute,
    has_root,
    monomial,
    symbol,
    total,
)
from symloss.terms.budget import Undecided, allowance, optional

T = TypeVar("T")
_MOST_SPLITS = 6
_TIDYING = 50_000  # The budget of `shortest`.


@dataclass(frozen=True)
class Branch(Generic[T]):
    """The answer on an open interval, or at a point if the ends are the same."""

    lo: Term
    hi: Term
    answer: T

    @property
    def is_point(self) -> bool:
        return self.lo is self.hi


def unused_symbol(name: str, region: Region, *taken: Atom) -> Atom:
    """The symbol of this name, or `name_1` if a parameter has the name, and so on."""
    names = {atom.name for atom in (*region.bounds, *region.fixed, *taken)}
    spellings = [name, *(f"{name}_{k + 1}" for k in range(len(names)))]
    return symbol(next(spelling for spelling in spellings if spelling not in names))


def sweep(span: Span, job: Callable[[Region], T], points: bool = True) -> list[Branch[T]]:
    """The job's answers across a span, in order. Those at single points may be left out."""
    x, outer = span.x, span.region

    def across(region: Region, splits: int) -> list[Branch[T]]:
        if x in region.fixed:
            return [Branch(region.fixed[x], region.fixed[x], job(region))] if points else []
        try:
            return [Branch(*region.bounds[x], job(region))]
        except Split as split:
            if split.parameter is not x:
                raise
            if splits == _MOST_SPLITS:
                raise Undecided(str(split)) from None
            parts = region.split(x, split.points)
        return [branch for part in parts for branch in across(part, splits + 1)]

    whole = outer.remember((sweep, span, outer), lambda: outer.extended(x, span.lo, span.hi))
    return across(whole, 0)


def merged(branches: Sequence[Branch[Term]], span: Span) -> list[Branch[Term]]:
    """The branches, with neighbours joined where one formula serves for both."""

    def serves(general: Branch[Term], other: Branch[Term], side: int) -> bool:
        if general.answer is other.answer:
            return True
        if general.is_point or general.answer.is_infinite or other.answer.is_infinite:
            return False
        if not other.is_point:
            return not factor(general.answer - other.answer).coefficient
        if general.lo is not other.lo and general.hi is not other.lo:
            return False
        end = limit(general.answer, span.part(general.lo, general.hi), side)
        return end is not None and span.region.order(end, other.answer) == 0

    joined = list(branches[:1])
    for branch in branches[1:]:
        if serves(joined[-1], branch, 1):
            joined[-1] = Branch(joined[-1].lo, branch.hi, joined[-1].answer)
        elif serves(branch, joined[-1], -1):
            joined[-1] = Branch(joined[-1].lo, branch.hi, branch.answer)
        else:
            joined.append(branch)
    return joined


def piecewise(branches: Sequence[Branch[Term]], x: Term) -> Part:
    """One value for branches that are in order."""
    parts: list[Part] = []
    for branch, following in zip(branches, branches[1:], strict=False):
        relation = "<" if following.is_point else "<="
        parts += [branch.answer, compound(relation, x, branch.hi)]
    last = branches[-1].answer
    return compound("piecewise", *parts, last, TRUE) if parts else last


def shortest(term: Term, span: Span) -> Term:
    """Of a few equal forms of a function on a span, the one that is shortest to write."""

    def regrouped(whole: Term) -> Term:
        """With the summands that hold the same logarithms, roots and so on taken together."""
        alike: dict[Term, list[Term]] = {}
        for summand in rewrite(whole, inside).summands():
            functions = {a: e for a, e in summand.powers if a.args and span.x in a.symbols}
            alike.setdefault(monomial(functions), []).append(summand)
        return total(tidy(total(summands)) for summands in alike.values())

    def inside(atom: Atom, exponent: Exponent) -> Term | None:
        return regrouped(atom.arg) ** exponent if atom.head == "group" else None

    forms = [term]
    if not term.is_infinite and has_closed_form(term):
        with optional(), allowance(_TIDYING):
            forms.append(normal := canonical(in_kernels(term), span.sign))
            numerator, denominator = fraction(normal)
            forms += [regrouped(normal), regrouped(distribute(numerator, denominator**-1))]
    return min(forms, key=lambda form: len(text(form)))


def odd_extension(below: Term, above: Term, negatives: Span) -> Term | None:
    """sign(x)*above(abs(x)), if that is `below` for negative x."""
    x = negatives.x
    if not is_zero(below + substitute(above, {x: -x.term}), negatives):
        return None
    return Atom("sign", x.term).term * substitute(above, {x: Atom("abs", x.term).term})


def steady_sign(term: Term, span: Span) -> int | None:
    """The sign that a term has throughout a span, isolated zeros aside, or None if it changes."""
    stretches = chart(term, span)
    for stretch in stretches:
        if stretch.obstacle:
            raise stretch.obstacle
    return stretches[0].sign if len(stretches) == 1 else None


def is_analytic(term: Term, span: Span) -> bool:
    """Whether a term that is analytic somewhere in a span is so throughout."""
    return not any(zeros(guard, span) for guard in guards(term, span.x))


def inverse(rising: Term, span: Span, values: Span) -> Term | None:
    """The inverse of a strictly rising function, on `values` that it takes, as one closed form."""

    def preimage(region: Region) -> Term | None:
        gap = in_kernels(rising) - values.x.term
        inner = Span(span.x, span.lo, span.hi, region)
        if solve(gap, inner) is None:
            return None
        stretches = chart(gap, inner)
        crosses = [stretch.sign for stretch in stretches] == [-1, 1]
        return stretches[0].hi if crosses and not has_root(stretches[0].hi) else None

    first, *others = sweep(values, preimage, points=False)
    if first.answer is None or any(other.answer is None for other in others):
        return None
    if others and not is_analytic(first.answer, values):
        return None
    gaps = ((first.answer - o.answer, values.part(o.lo, o.hi)) for o in others if o.answer)
    return first.answer if all(is_zero(gap, part) for gap, part in gaps) else None
