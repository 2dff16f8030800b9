"""The ways to compute a term that are worth measuring, from the plainest to the most desperate."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

from flint import arb, fmpq

from symloss.algebra.balls import taylor
from symloss.algebra.budget import Undecided, allowance
from symloss.algebra.calculus import derivative, in_kernels, rebuild, rewrite, substitute
from symloss.algebra.display import tidy
from symloss.algebra.factoring import factor
from symloss.algebra.terms import ZERO, Atom, Exponent, Term, as_term, symbol, total
from symloss.export.expr import Expr, call, horner, named, ordered
from symloss.export.functions.fitting import fit
from symloss.export.stabilise.one_input.dominance import Probe, multiplied_out
from symloss.export.stabilise.one_input.logarithms import named_ratios
from symloss.export.stabilise.one_input.lowering import Style, lower
from symloss.export.stabilise.one_input.sample import rational
from symloss.export.stabilise.one_input.series import expand
from symloss.pieces.floats import to_float

Point = Mapping[Atom, fmpq]

_BUDGET = 60_000
_MAX_SIZE = 1500
_STEP = symbol("_step")


def _lowered(x: Atom, *forms: Callable[[], Term]) -> Iterator[Expr]:
    """Each form that can be had within a budget, in each style."""
    for form in forms:
        with suppress(Undecided, ZeroDivisionError), allowance(_BUDGET):
            term = form()
            found = [lower(term, x, style) for style in Style] if term.size < _MAX_SIZE else []
            yield from found
            yield from map(_unconditional, found)


def _unconditional(expr: Expr) -> Expr:
    """Without the tests for a parameter that is zero, which it often cannot be."""
    while tests := [node for node in ordered([expr]) if node.op == "where"]:
        expr = expr.substitute({node: node.args[2] for node in tests})
    return expr


def _factored(term: Term) -> Term:
    return factor(term).term if term.size < _MAX_SIZE else term


def _factored_inside(term: Term) -> Term:
    """The term with its radicands and logarithms factored, and its exponents in one spelling."""

    def rule(atom: Atom, exponent: Exponent) -> Term | None:
        if atom.head == "exp":
            return rebuild(atom, multiplied_out(atom.arg)) ** exponent
        if atom.head not in ("group", "log"):
            return None
        return rebuild(atom, _factored(_factored_inside(atom.arg))) ** exponent

    return rewrite(term, rule)


def spellings(parts: Sequence[Term], x: Atom) -> list[Expr]:
    """Rewrites of a sum that hold everywhere."""
    term = total(parts)
    found = _lowered(
        x,
        lambda: term,
        lambda: tidy(term),
        lambda: total(map(tidy, parts)),
        lambda: _factored(term),
        lambda: tidy(_factored_inside(term)),
        lambda: tidy(in_kernels(term)),
    )
    return [lower(term, x), *found, *_with_ratios(term, x)]


def _with_ratios(term: Term, x: Atom) -> list[Expr]:
    with suppress(Undecided), allowance(_BUDGET):
        renamed, meanings = named_ratios(term, x)
        return [e.substitute(meanings) for e in _lowered(x, lambda: renamed)] if meanings else []
    return []


def _mirrored(
    build: Callable[[Sequence[Term], Probe], list[Expr]],
    parts: Sequence[Term],
    x: Atom,
    point: Point,
) -> list[Expr]:
    """Build on the positive side. In abs(x), the two sides can share their work."""
    side, variable = 1 if point[x] > 0 else -1, named(x.name)
    found = build(
        [substitute(part, {x: side * x.term}) for part in parts],
        Probe({**point, x: side * point[x]}),
    )
    sizes = (side * variable, call("abs", variable))
    return [expr.substitute({variable: size}) for size in sizes for expr in found]


def rewrites(parts: Sequence[Term], x: Atom, point: Point) -> list[Expr]:
    """Exact rewrites of a sum that suit a point."""

    def build(parts: Sequence[Term], probe: Probe) -> list[Expr]:
        term, fitted = total(parts), probe.dominated

        def thorough(term: Term) -> Term:
            return fitted(_factored(in_kernels(fitted(term))))

        return list(
            _lowered(
                x,
                lambda: fitted(term),
                lambda: Probe(probe.point, sparing=True).dominated(term),
                lambda: fitted(tidy(term)),
                lambda: fitted(_factored(fitted(term))),
                lambda: fitted(_factored(fitted(_factored_inside(term)))),
                lambda: thorough(term),
                lambda: total(map(thorough, parts)),
            )
        )

    return _mirrored(build, parts, x, point)


def series(term: Term, x: Atom, point: Point, origin: Term) -> list[Expr]:
    """Series that are accurate at a point: in x or 1/x, and in the distance from an origin."""

    def build(parts: Sequence[Term], probe: Probe) -> list[Expr]:
        return list(_lowered(x, lambda: expand(probe.dominated(parts[0]), probe, x, ZERO, x.term)))

    if origin is ZERO:
        tails, variable = _mirrored(build, [term], x, point), named(x.name)
        for centre in _centres(term, x) - {point[x]}:
            moved = substitute(term, {x: x.term + as_term(centre)})
            about = _mirrored(build, [moved], x, {**point, x: point[x] - centre})
            tails += [expr.substitute({variable: variable - float(centre)}) for expr in about]
        return tails
    side = 1 if point[x] > arb(to_float(origin)) else -1
    probe = _Shifted(point, x, origin, side)
    found = _lowered(_STEP, partial(expand, term, probe, x, origin, side * _STEP.term))
    step = side * (named(x.name) - to_float(origin))
    return [expr.substitute({named(_STEP.name): step}) for expr in found]


def _centres(term: Term, x: Atom) -> set[fmpq]:
    """Each c of an error function of a (x - c), whose tail is a series in 1/(x - c)."""
    lines = (a.arg for a in term.all_atoms() if a.head in ("erf", "erfc") and x in a.symbols)
    slopes = {line: derivative(line, x) for line in lines}
    found = (
        (-substitute(line, {x: ZERO}) / slope).rational
        for line, slope in slopes.items()
        if slope is not ZERO and not slope.symbols
    )
    return {centre for centre in found if centre}


class _Shifted(Probe):
    """A probe that also knows the step from an origin, which need not be rational."""

    def __init__(self, point: Point, x: Atom, origin: Term, side: int) -> None:
        super().__init__(point)
        self._step = {_STEP: side * (x.term - origin)}

    def _value(self, term: Term) -> arb:
        return super()._value(substitute(term, self._step))


def fitted(term: Term, x: Atom, lo: float, hi: float) -> list[Expr]:
    """A polynomial that matches the term between two points."""
    centre, radius = lo / 2 + hi / 2, hi / 2 - lo / 2
    with suppress(Undecided):
        term = Probe({x: rational(centre)}).dominated(term) if centre else term
    coefficients = fit(lambda t: taylor(term, x, centre + radius * t, 1)[0])
    return [horner((named(x.name) - centre) * (1 / radius), coefficients)] if coefficients else []
