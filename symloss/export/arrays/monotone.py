"""Monotone functions of one number, such as a sigmoid, which a max or a min can pass through."""

from __future__ import annotations

from typing import NamedTuple

from symloss.errors import LossError
from symloss.functions import FUNCTIONS
from symloss.multivariate.building import over, replaced
from symloss.multivariate.indexed import bound
from symloss.multivariate.lines import T
from symloss.multivariate.rules.steps import Step, steps
from symloss.pieces.from_terms import curve_of
from symloss.prove.region import Region
from symloss.terms import ONE, ZERO, Atom, Term
from symloss.terms.budget import Undecided
from symloss.terms.interval import Interval


class Monotone(NamedTuple):
    """A step whose outer function is proved strictly monotone on the whole line."""

    step: Step
    rises: bool
    limits: frozenset[Term | None]

    def at(self, inner: Term) -> Term:
        return replaced(self.step.outer, {T: inner}.get)


def monotone(term: Term) -> Monotone | None:
    step = next(iter(steps(term, term.symbols)), None)
    if not step or not any(a.head in FUNCTIONS and a.symbols for a in step.outer.all_atoms()):
        return None
    try:
        piece, *others = curve_of(step.outer, T, Interval(), Region()).pieces
        if others or not (piece.span.lo.is_infinite and piece.span.hi.is_infinite):
            return None
        stretch, *turns = piece.chart(1)
        if turns or not stretch.sign:
            return None
        return Monotone(step, stretch.sign > 0, frozenset([piece.limit(-1), piece.limit(1)]))
    except (LossError, Undecided):
        return None


def is_probability(term: Term) -> bool:
    """Whether it is like a sigmoid, which runs from 0 to 1 and reaches neither."""
    found = monotone(term)
    return found is not None and found.limits == {ZERO, ONE}


def with_extremes_inside(term: Term) -> Term:
    """With sigmoid(max(f)) for max(sigmoid(f)), so that the function meets those around it."""
    return replaced(term, _inside)


def _inside(atom: Atom) -> Term | None:
    if atom.head not in ("amax", "amin") or not (found := monotone(atom.args[2])):
        return None
    head = "amax" if found.rises == (atom.head == "amax") else "amin"
    return found.at(over(head, bound(atom), atom.args[1], with_extremes_inside(found.step.inner)))
