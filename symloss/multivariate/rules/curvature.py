"""Proving convexity by composition (Boyd and Vandenberghe 2004, section 3.2).

Nothing is known here of any scalar function: the one-variable prover is asked about each.
A proof is its clauses, from the outside in. A `side` of 1 is convex, and -1 concave.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from typing import NamedTuple

from symloss.algebra.calculus import derivative, substitute
from symloss.algebra.factoring import factor
from symloss.multivariate.building import build, over, replaced
from symloss.multivariate.calculus import directional
from symloss.multivariate.collecting import collected
from symloss.multivariate.indexed import KINKED, bound, is_leaf, split
from symloss.multivariate.lines import T
from symloss.multivariate.notation import short_text, text
from symloss.multivariate.proof_context import ProofContext, once_per_context
from symloss.multivariate.rules.identities import expanded
from symloss.multivariate.rules.intervals import NONNEGATIVE, has_sign
from symloss.multivariate.rules.ranges import as_symbols, range_of, reaches_end, with_data
from symloss.multivariate.rules.regularity import Regularity, are_weights, regularity
from symloss.multivariate.rules.steps import (
    Moving,
    Step,
    depends_on,
    exponent_of,
    in_margin,
    is_affine,
    moving_leaves,
    power_sum,
    steps,
)
from symloss.pieces import Curve
from symloss.properties.convexity import convex
from symloss.properties.slopes import known, rises_and_falls
from symloss.prove.chart import chart
from symloss.prove.region import Region, Split, first_found
from symloss.terms import ONE, OO, ZERO, Atom, Term, exp, symbol, total
from symloss.terms.budget import Undecided, spend
from symloss.terms.interval import Interval

Proof = tuple[str, ...]
WORDS = {1: "convex", -1: "concave"}


class Goal(NamedTuple):
    moving: Moving
    side: int = 1
    choices_fixed: bool = False  # Each min over an axis chooses the same operand throughout.

    def flipped(self, sign: int) -> Goal:
        return self._replace(side=sign * self.side)


@once_per_context
def curved(context: ProofContext, term: Term, goal: Goal) -> Proof | None:
    """A proof that the term is convex or concave, or None. An affine term needs no clause."""
    spend(100)
    if is_affine(term, goal.moving):
        return ()
    rules = (_by_parts, _by_step, _as_quadratic, _by_minors, _by_collecting, _by_total)
    return first_found(partial(rule, context, term, goal) for rule in rules)


def _all(proofs: Iterator[Proof | None]) -> Proof | None:
    clauses: Proof = ()
    for proof in proofs:
        if proof is None:
            return None
        clauses += proof
    return clauses


def _attempt(context: ProofContext, term: Term, goal: Goal) -> Proof | None:
    """Like `curved`, where being stuck leaves another way open."""
    try:
        return curved(context, term, goal)
    except Split:
        raise
    except Undecided:
        return None


def _by_parts(context: ProofContext, term: Term, goal: Goal) -> Proof | None:
    if len(term.terms) > 1:
        proofs = {part: _attempt(context, part, goal) for part in term.summands()}
        stuck = moving_leaves(total(p for p, proof in proofs.items() if proof is None), goal.moving)
        unproved = total(
            p
            for p in proofs
            if depends_on(p, goal.moving) and moving_leaves(p, goal.moving) <= stuck
        )
        if unproved is term:
            return None
        return _all(
            curved(context, part, goal) for part in (unproved, *(term - unproved).summands())
        )
    weight, rest = split(term, lambda atom: depends_on(atom.term, goal.moving))
    if weight is not ONE:
        span = range_of(context, weight)
        signs = [sign for sign in (1, -1) if has_sign(context, span, sign)][:1] or [1, -1]
        return _all(curved(context, rest, goal.flipped(sign)) for sign in signs)
    if not (atom := term.atom):
        return None
    if atom.head == "sum":
        return curved(context, atom.args[2], goal)
    if atom.head == "piecewise" and not depends_on(atom.args[1], goal.moving):
        return _all(curved(context, branch, goal) for branch in atom.args[::2])
    keeps = {"max": 1, "amax": 1, "logsumexp": 1, "min": -1, "amin": -1}.get(atom.head)
    if keeps == goal.side or (atom.head == "amin" and goal.choices_fixed):
        operands = atom.args[2:] if is_leaf(atom) else atom.args
        if (proof := _all(curved(context, operand, goal) for operand in operands)) is not None:
            kind, name = WORDS[goal.side] if proof else "affine", atom.head.removeprefix("a")
            clause = f"a {name} of {kind} terms is {WORDS[goal.side]}"
            return (clause, *proof) if keeps == goal.side else proof
    return None


def _by_collecting(context: ProofContext, term: Term, goal: Goal) -> Proof | None:
    """Add up the weights of a part that recurs, since 1 - c and c have a sum of known sign."""
    other = collected(term, lambda atom: context.is_constant(atom.term))
    return curved(context, other, goal) if other is not term else None


class _View(NamedTuple):
    """A term as a function of t, with the proofs that t is convex (1) and concave (-1)."""

    step: Step
    span: Interval
    proofs: dict[int, Proof]


def _views(context: ProofContext, step: Step, goal: Goal) -> Iterator[_View]:
    """t is the inner term itself; or its root, if that is a norm; or its logarithm."""
    outer, inner = step
    moving, upward = goal.moving, goal._replace(side=1)
    if (powers := power_sum(inner, moving)) and context.is_constant(p := powers[0]):
        inside = _all(_size_is_convex(context, a, upward) for _, a in powers[1])
        is_norm = inside is not None and are_weights(context, [c for c, _ in powers[1]], moving)
        if is_norm and context.compare(p, ONE) >= 0:
            of_norm = replaced(outer, {T: build("pow", T.term, p)}.get)
            proof = ("a norm is convex", *(inside or ()))
            yield _View(Step(of_norm, build("pow", inner, 1 / p)), NONNEGATIVE, {1: proof})
    proofs = {side: _attempt(context, inner, goal._replace(side=side)) for side in (1, -1)}
    if usable := {side: proof for side, proof in proofs.items() if proof is not None}:
        yield _View(step, range_of(context, inner), usable)
    logits = [exponent_of(part, moving) for part in inner.summands()]
    weights = [part / exp(logit) for part, logit in zip(inner.summands(), logits, strict=True)]
    if len(logits) == 1 or not are_weights(context, weights, moving):
        return
    if (inside := _all(_attempt(context, logit, upward) for logit in logits)) is not None:
        step = Step(replaced(outer, {T: exp(T.term)}.get), build("log", inner))
        yield _View(step, Interval(), {1: ("a logsumexp of convex terms is convex", *inside)})


def _size_is_convex(context: ProofContext, term: Term, goal: Goal) -> Proof | None:
    if is_affine(term, goal.moving):
        return ()
    return _attempt(context, term, goal) if has_sign(context, range_of(context, term), 1) else None


def _by_step(context: ProofContext, term: Term, goal: Goal) -> Proof | None:
    def attempt(view: _View) -> Proof | None:
        def trend(curve: Curve) -> int | None:
            """1 or -1 if g must rise or fall and does, 0 if it need do neither, and else None."""
            if not convex(curve).value:
                return None
            if len(view.proofs) == 2:
                return 0
            (needed,) = view.proofs
            signs = {move.stretch.sign for move in known(rises_and_falls(curve))}
            return (
                needed if reaches_end(curve, view.span, -needed) and -needed not in signs else None
            )

        trends = with_data(context, goal.side * view.step.outer, view.span, trend)
        if None in trends or not trends:
            return None
        how = {0: "", 1: " and never falls", -1: " and never rises"}[goal.side * (trends[0] or 0)]
        inner = next(iter(view.proofs.values()))
        return f"{view.step} is {WORDS[goal.side]}{how}", *inner

    def attempts() -> Iterator[Callable[[], Proof | None]]:
        found = steps(term, goal.moving)
        for step in (*found, *filter(None, map(in_margin, found))):
            yield from (partial(attempt, view) for view in _views(context, step, goal))

    return first_found(attempts())


def _as_quadratic(context: ProofContext, term: Term, goal: Goal) -> Proof | None:
    """For a polynomial, the sign of its second derivative along any direction."""
    atoms = (atom for atom in term.all_atoms() if depends_on(atom.term, goal.moving))
    polynomial = all(atom.head in ("symbol", "entry", "sum", "group") for atom in atoms)
    if not polynomial or term.size > 80 or regularity(context, term, goal.moving) != Regularity():
        return None
    tangents = {x.name: f"~{x.name}" for x in goal.moving}
    bend = directional(directional(term, tangents), tangents)
    if not depends_on(bend, goal.moving):
        bend = min(bend, expanded(bend), key=lambda form: form.size)
    if not has_sign(context, range_of(context, bend), goal.side):
        return None
    name = short_text(term, "the polynomial")
    return (
        f"{name} is {'affine' if bend is ZERO else WORDS[goal.side]}, by its second derivative",
    )


def _by_total(context: ProofContext, term: Term, goal: Goal) -> Proof | None:
    """sum(g(x)) - g(sum(x)) is convex for x > 0 if g'' > 0 and t*g''(t) never rises.

    Then sum(1/g''(x)) <= 1/g''(sum(x)), and Cauchy's inequality bounds the Hessian. With log-gamma
    for g, this is the log-partition function of the beta and Dirichlet distributions.
    """

    def qualifies(curve: Curve) -> bool:
        piece = curve.pieces[0]
        if (piece.span.lo, piece.span.hi) != (ZERO, OO) or convex(curve).value is not True:
            return False
        trend = chart(derivative(T.term * piece.term(2), T), piece.span)
        return all(stretch.sign in (-1, 0) for stretch in trend)

    for of_total, _, rest in sums_less_totals(context, term, goal.moving):
        g = -goal.side * of_total
        if context.ask(g, Interval(ZERO), qualifies) == [True]:
            proof = curved(context, rest, goal)
            name = short_text(replaced(g, {T: symbol("t").term}.get), "a function")
            clause = f"sum(g(x)) - g(sum(x)) is convex for g(t) = {name}, as t*g'' never rises"
            return None if proof is None else (clause, *proof)
    return None


def sums_less_totals(
    context: ProofContext, term: Term, moving: Moving
) -> Iterator[tuple[Term, Term, Term]]:
    """Each h, sum(x) and rest for which the term is h(sum(x)) - sum(h(x)) + rest, with x > 0."""

    def is_positive(part: Term) -> bool:
        return has_sign(context, range_of(context, part), 1, strictly=True)

    if len(term.terms) < 2:
        return
    for summand in term.summands():
        for outer, inner in steps(summand, moving):
            whole = inner.atom if inner.atom and inner.atom.head == "sum" else None
            parts = [whole.args[2]] if whole else list(inner.summands())
            if not is_affine(inner, moving) or not (whole or parts[1:]):
                continue
            if context.varying(outer) != [T] or not all(map(is_positive, parts)):
                continue
            each = total(replaced(-outer, {T: part}.get) for part in parts)
            each = over("sum", bound(whole), whole.args[1], each) if whole else each
            if (rest := expanded(term - summand - each)).size < expanded(term - summand).size:
                yield outer, inner, rest


def _by_minors(context: ProofContext, term: Term, goal: Goal) -> Proof | None:
    minors = principal_minors(context, goal.side * term, goal.moving)
    if minors is None or min(minors) < 0:
        return None
    names = ", ".join(sorted(text(leaf.term) for leaf in moving_leaves(term, goal.moving)))
    kind = "positive" if goal.side > 0 else "negative"
    return (f"the Hessian of {short_text(term, 'a part')} in ({names}) is {kind} semidefinite",)


@once_per_context
def principal_minors(context: ProofContext, term: Term, moving: Moving) -> set[int] | None:
    """The signs of the Hessian's principal minors, for a function of two or three affine terms."""
    inner, xs = context.interior, moving_leaves(term, moving)
    if not 2 <= len(xs) <= 3 or len(context.varying(term)) > 4 or term.size > 120:
        return None
    if (
        not all(is_affine(x.term, moving) for x in xs)
        or regularity(inner, term, moving) != Regularity()
    ):
        return None
    function, spans = as_symbols(inner, term)
    if any(atom.head in KINKED for atom in function.all_atoms()):
        return None
    axes = [y for x, y in zip(context.varying(term), spans, strict=True) if x in xs]
    hessian = {(x, y): derivative(derivative(function, x), y) for x in axes for y in axes}

    def determinant(rows: tuple[Atom, ...], columns: tuple[Atom, ...]) -> Term:
        others = (columns[:k] + columns[k + 1 :] for k in range(len(columns)))
        parts = (
            hessian[rows[0], y] * determinant(rows[1:], rest)
            for y, rest in zip(columns, others, strict=True)
        )
        return total((-1) ** k * part for k, part in enumerate(parts)) if rows else ONE

    def signs(minor: Term) -> set[int]:
        def sign(cell: Region) -> int:
            if (found := cell.sign(substitute(minor, cell.fixed))) < 0:
                raise _Indefinite
            return found

        return set(context.throughout({x: s for x, s in spans.items() if x in minor.symbols}, sign))

    chosen = (rows for k in range(len(axes)) for rows in combinations(axes, k + 1))
    try:
        return set().union(*(signs(factor(determinant(rows, rows)).term) for rows in chosen))
    except _Indefinite:
        return {-1}


class _Indefinite(Exception):
    """Ends the search as soon as one minor is negative."""
