"""Holds verdicts against high-precision evaluation. It shares only the parser with the engine."""

import operator
from copy import copy
from fractions import Fraction
from functools import partial, reduce
from itertools import pairwise

import mpmath
from flint import arb, ctx
from mpmath import mp, mpf

from symloss.formula.printing import to_text
from symloss.formula.tree import RELATIONS
from symloss.parse import parse_value

DIGITS = 120
_NOISE = mpf(10) ** -90
_CLOSE = mpf(10) ** -12  # Decimals in verdicts have 15 digits.


class OutOfReach(Exception):
    """The value is undefined, or too large or too small to evaluate."""


def _guarded(function):
    def apply(u):
        if abs(u) > 10**30:
            raise OutOfReach
        return function(u)

    return apply


def _by_arb(function):
    """At 2,000 digits mpmath takes seconds over these. The engine uses other routines of Arb."""

    def apply(u):
        with ctx.workprec(mp.prec + 30):
            if not (value := function(arb(u))).is_finite():
                raise OutOfReach
            return +mpf(value.mid())

    return apply


def _polygamma(order, u):
    return (-1) ** (order + 1) * arb.fac_ui(order) * arb(order + 1).zeta(u)


def _bessel(order, u):
    return (u / 2) ** order * (u * u / 4).hypgeom_0f1(order + 1, regularized=True)


_OPERATIONS = {
    "add": lambda *args: mpmath.fsum(args),
    "mul": lambda *args: mpmath.fprod(args),
    "div": operator.truediv,
    "pow": operator.pow,
    "neg": operator.neg,
    "abs": abs,
    "max": max,
    "min": min,
    "pi": lambda: +mp.pi,
    "e": lambda: +mp.e,
    "oo": lambda: mp.inf,
    "true": lambda: True,
    "false": lambda: False,
    "not": operator.not_,
    "and": lambda *args: reduce(operator.and_, args),
    "or": lambda *args: reduce(operator.or_, args),
    **{
        name: _guarded(getattr(mpmath, name))
        for name in ("exp", "sinh", "cosh", "tanh", "sech", "erfc", "gamma")
    },
    "lgamma": _by_arb(arb.lgamma),
    "digamma": _by_arb(arb.digamma),
    "trigamma": _by_arb(partial(_polygamma, 1)),
    "i0": _guarded(_by_arb(partial(_bessel, 0))),
    "i1": _guarded(_by_arb(partial(_bessel, 1))),
    **{f"polygamma{k}": _by_arb(partial(_polygamma, k)) for k in range(2, 9)},
    **{f"besseli{k}": _guarded(_by_arb(partial(_bessel, k))) for k in range(2, 9)},
}


def evaluate(node, values):
    if node.op == "number":
        return mpf(node.value.numerator) / node.value.denominator
    if node.op == "decimal":
        return mpf(node.value)
    if node.op == "symbol":
        return values[node.value]
    if node.op == "piecewise":
        cases = zip(node.args[::2], node.args[1::2], strict=True)
        return evaluate(next(value for value, when in cases if evaluate(when, values)), values)
    if node.op == "log" and node.args[0].op == "add" and node.args[0].args[0].value == 1:
        rest = mpmath.fsum(evaluate(arg, values) for arg in node.args[0].args[1:])
        if rest > -1:
            return mpmath.log1p(rest)
    args = [evaluate(arg, values) for arg in node.args]
    if node.op in RELATIONS:
        gap = args[0] - args[1]
        return (
            0 if abs(gap) <= abs(args[0]) * mpf(10) ** (8 - mp.dps) else int(mpmath.sign(gap))
        ) in RELATIONS[node.op]
    try:
        result = (_OPERATIONS.get(node.op) or getattr(mpmath, node.op))(*args)
    except ZeroDivisionError:
        raise OutOfReach from None
    if isinstance(result, mpmath.mpc):
        raise OutOfReach
    return result


def number(text):
    """A verdict's number."""
    if text in ("oo", "-oo"):
        return mpf(text.replace("oo", "inf"))
    return evaluate(parse_value(str(text)), {})


class Graph:
    """A loss with values, sampled on a fixed grid and beside its joints and witnesses."""

    def __init__(self, loss, extra=()):
        self.formula, self.name = loss.formula.substitute(loss.values), loss.variable.name
        domain = loss.variable.domain
        self.lo, self.hi = (
            evaluate(e.substitute(loss.values), {}) for e in (domain.lower, domain.upper)
        )
        grid = [Fraction(k, 12) + Fraction(1, 997) for k in range(-96, 97)]
        grid += [side * Fraction(k, 3) for k in range(25, 160) for side in (1, -1)]
        grid += [side * Fraction(3, 2) ** k for k in range(-20, 36) for side in (1, -1)]
        points = [mpf(q.numerator) / q.denominator for q in grid]
        if mpmath.isfinite(self.hi - self.lo):
            points += mpmath.linspace(self.lo, self.hi, 151)[1:-1]
        marks = [p for p in (*extra, mpf(0), self.lo, self.hi) if mpmath.isfinite(p)]
        points += [p + s * mpf(10) ** -k for p in marks for s in (1, -1) for k in (3, 9, 20, 40)]
        points += [mpf(0)]
        points = [p for p in points if self.lo < p < self.hi]
        points += [self.lo] * domain.lower_closed + [self.hi] * domain.upper_closed
        self.samples = [(x, y) for x in sorted(set(points)) if (y := self.at(x)) is not None]

    def at(self, x):
        try:
            value = evaluate(self.formula, {self.name: x})
        except OutOfReach:
            return None
        return value if mpmath.isfinite(value) else None

    def slope_at(self, x):
        step = min(1, x - self.lo, self.hi - x) * mpf(10) ** -30
        u, v = self.at(x - step), self.at(x + step)
        return None if None in (u, v) else (v - u) / (2 * step)

    def slopes(self):
        """The slope of each chord, and how far rounding could have moved it."""
        return [
            ((v - u) / (b - a), _NOISE * (1 + abs(u) + abs(v)) / (b - a))
            for (a, u), (b, v) in pairwise(self.samples)
        ]

    def curvatures(self):
        """Twice each second divided difference, which is a mean of L'', and its rounding."""
        points = [x for x, _ in self.samples]
        return [
            (2 * (t - s) / (c - a), 2 * (e + f) / (c - a))
            for ((s, e), (t, f)), a, c in zip(
                pairwise(self.slopes()), points, points[2:], strict=False
            )
        ]

    def within(self, lo, hi):
        """The graph strictly between two points that may have been rounded."""
        part = copy(self)
        part.samples = [
            (x, y) for x, y in self.samples if lo < x < hi and not (_near(lo, x) or _near(hi, x))
        ]
        return part

    def towards(self, side, measure=None):
        """Values ever nearer to one end, of L or of another measure."""
        end = self.hi if side > 0 else self.lo
        for k in (1, 2, 4, 8, 16, 29):
            with mp.workdps(DIGITS + 4 * k):
                x = side * mpf(10) ** k if mpmath.isinf(end) else end - side * mpf(10) ** (-3 * k)
                if self.lo < x < self.hi and (value := (measure or self.at)(x)) is not None:
                    yield value


def _near(a, b, slack=_CLOSE):
    return abs(a - b) <= slack * (1 + abs(b))


def contradictions(analysis, every_property=False):
    """The verdicts on a loss with values that evaluation shows to be wrong."""
    with mp.workdps(DIGITS):
        joints = [row.hi for case in analysis.derivatives for row in case.rows[:-1]]
        graph = Graph(analysis.loss, [_decimal(joint) for joint in joints])
        names = analysis.titles if every_property else analysis.core
        verdicts = {name: analysis[name] for name in names}
        return [
            name
            for name, verdict in verdicts.items()
            if name in _CHECKS
            and verdict.value is not None
            and not _CHECKS[name](graph, verdict, verdicts)
        ]


def _decimal(node):
    return number(to_text(node))


def _witness(graph, verdict):
    with mp.workdps(2000):
        points = [number(text) for text in verdict.witness]
        inside = all(graph.lo <= p <= graph.hi for p in points) and points == sorted(set(points))
        return [(p, graph.at(p)) for p in points] if inside else []


def _convex(graph, verdict, _):
    if verdict.value:
        return all(s <= t + e + f for (s, e), (t, f) in pairwise(graph.slopes()))
    with mp.workdps(2000):
        if len(found := _witness(graph, verdict)) != 3:
            return False
        (a, u), (b, v), (c, w) = found
        return None in (u, v, w) or v * (c - a) > u * (c - b) + w * (b - a)


def _strictly_convex(graph, verdict, verdicts):
    if verdict.value or not verdicts["convex"].value:
        return verdict.value == verdicts["convex"].value or verdicts["convex"].value is None
    (a, u), (b, v), (c, w) = _witness(graph, verdict)
    return _near(v * (c - a), u * (c - b) + w * (b - a), _NOISE)


def _quasiconvex(graph, verdict, _):
    if verdict.value:
        signs = [s > 0 for s, error in graph.slopes() if abs(s) > error]
        return signs == sorted(signs)
    values = [value for _, value in _witness(graph, verdict)]
    return len(values) == 3 and (None in values or values[1] > max(values[0], values[2]))


def _smoothness(graph, verdict, verdicts):
    """A claimed break is there to see, and a claimed derivative has no visible jump."""
    if verdict.value == "oo" or not verdict.witness or "." in verdict.witness[0]:
        return verdict.value != -1 or verdicts["lipschitz"].value in ("oo", None)
    point = number(verdict.witness[0])

    def mismatch(order, digits):
        step = mpf(10) ** -digits
        sides = [[graph.at(point + s * k * step) for k in range(1, order + 2)] for s in (-1, 1)]
        if order == 0:
            sides.append([sides[0][0] if graph.at(point) is None else graph.at(point)])
        slopes = [
            mpmath.difference(v, order) / (s * step) ** order
            for s, v in zip((-1, 1, 1), sides, strict=False)
        ]
        return max(slopes) - min(slopes), max(map(abs, slopes))

    with mp.workdps(600):
        (gap, size), (finer_gap, finer_size) = (mismatch(verdict.value + 1, d) for d in (50, 100))
        breaks = finer_gap > gap / 1000 or finer_size > size * 1.01 or finer_gap > _CLOSE
        if verdict.value < 0:
            return breaks
        before, after = (mismatch(verdict.value, digits)[0] for digits in (50, 100))
        return breaks and after <= before * 0.9 + _NOISE


def _extreme(direction):
    def check(graph, verdict, _):
        claimed = direction * number(verdict.value)
        ends = [[direction * y for y in graph.towards(side)] for side in (-1, 1)]
        best, where = max((direction * y, x) for x, y in graph.samples)
        if mpmath.isinf(claimed):
            return claimed > 0 and (any(_runs_off(e) for e in ends) or best > 100)
        if max([best, *(y for end in ends for y in end[-1:])]) > claimed + _CLOSE * (
            1 + abs(claimed)
        ):
            return False
        nearby = [
            direction * (graph.at(where + k * max(1, abs(where)) / mpf(90)) or 0)
            for k in range(-30, 31)
        ]
        reached = max([best, *nearby, *(y for end in ends for y in end)])
        return _near(reached, claimed, 0.02) or any(_closes_in(end, claimed) for end in ends)

    return check


def _runs_off(values):
    """Too few values to tell also count, since only what overflows has so few."""
    return len(values) < 3 or (values[-1] > values[-2] and not _near(values[-1], values[-2], 1e-14))


def _closes_in(values, target):
    gaps = [abs(value - target) for value in values[-2:]]
    return len(gaps) < 2 or _near(values[-1], target) or gaps[1] < 0.9 * gaps[0]


def _limit(side, of_slope=False):
    def check(graph, verdict, _):
        values = list(graph.towards(side, graph.slope_at if of_slope else None))
        if verdict.value == "none":
            return not _near(values[-1], values[-2])
        claimed = number(verdict.value)
        if mpmath.isinf(claimed):
            return _runs_off([value * mpmath.sign(claimed) for value in values])
        return _closes_in(values, claimed)

    return check


def _lipschitz(graph, verdict, _):
    claimed = number(verdict.value)
    return all(abs(s) <= claimed * (1 + _CLOSE) + error for s, error in graph.slopes()) and (
        mpmath.isinf(claimed) or _steepest(graph) > 0.9 * claimed - _NOISE
    )


def _steepest(graph):
    far = [side * mpf(10) ** k for side in (-1, 1) for k in (3, 8, 25)]
    slopes = [abs(s) for s, _ in graph.slopes()]
    index = slopes.index(max(slopes))
    around = graph.samples[max(0, index - 1)][0], graph.samples[min(index + 2, len(slopes))][0]
    for x in [*mpmath.linspace(*around, 60), *far]:
        u, v = (graph.at(p) if graph.lo < p < graph.hi else None for p in (x, x + _CLOSE))
        slopes.append(0 if u is None or v is None else abs(v - u) / _CLOSE)
    return max(slopes)


def _symmetric(graph, verdict, _):
    if verdict.value:
        mirrored = ((y, graph.at(-x)) for x, y in graph.samples[::7] if 1e-6 < abs(x) < 20)
        return graph.lo == -graph.hi and all(z is None or _near(y, z, _NOISE) for y, z in mirrored)
    with mp.workdps(2000):
        return all(y != graph.at(-x) for x, y in _witness(graph, verdict))


def _sidedness(graph, verdict, verdicts):
    names = ("symmetric", "infimum", "limit_lower", "limit_upper")
    symmetric, least, *ends = values = [verdicts[name].value for name in names]
    if None in values:
        return True
    if symmetric:
        outwards = [
            (s, e) for (x, _), (s, e) in zip(graph.samples, graph.slopes(), strict=False) if x >= 0
        ]
        rises = all(s >= -e for s, e in outwards) and any(s > e for s, e in outwards)
        return verdict.value == "neither" or (verdict.value == "bilateral" and rises)
    if "none" in ends:
        return verdict.value == "neither"
    least, (low, high) = number(least), sorted(map(number, ends))
    if least >= 0 and low == 0 < high:
        return verdict.value == "unilateral"
    return verdict.value == ("asymmetric" if low > least else "neither") or _near(low, least)


def _intervals(verdict):
    """The ends of each part of a set. Those of a point are the same."""
    tree = verdict.value.tree
    parts = tree.args if tree.op == "union" else [tree]
    return [[evaluate(e, {}) for e in (p.args if p.op == "interval" else (p, p))] for p in parts]


def _convex_on(graph, verdict, verdicts):
    parts = _intervals(verdict)
    if verdicts["convex"].value and len(parts) != 1:
        return False
    return all(c >= -e for ends in parts for c, e in graph.within(*ends).curvatures())


def _monotone_on(direction):
    def check(graph, verdict, verdicts):
        parts = _intervals(verdict)
        inside = all(direction * s >= -e for ends in parts for s, e in graph.within(*ends).slopes())
        if verdicts["jumps"].value != "none":
            return inside
        ends = [graph.lo, *(end for part in parts for end in part), graph.hi]
        gaps = [graph.within(lo, hi) for lo, hi in zip(ends[::2], ends[1::2], strict=True)]
        return inside and all(direction * s <= e for gap in gaps for s, e in gap.slopes())

    return check


def _breaks(order):
    def check(graph, verdict, verdicts):
        """The first derivative to break does so somewhere, and no earlier one does."""
        smoothness = verdicts["smoothness"].value
        inner = [x for x, _ in _intervals(verdict) if graph.lo < x < graph.hi]
        if smoothness is None or (order == 1 and smoothness == -1):
            return True
        return bool(inner) == (smoothness == order - 1)

    return check


def _minimisers(graph, verdict, verdicts):
    if (least := verdicts["infimum"].value) is None:
        return True
    points = [
        lo if lo == hi else (max(lo, min(hi, 0) - 2) + min(hi, max(lo, 0) + 2)) / 2
        for lo, hi in _intervals(verdict)
    ]
    if "." in verdict.value and verdicts["lipschitz"].value == "oo":
        return True  # Rounding the point may move the value by any amount.
    return all(graph.at(x) is None or _near(graph.at(x), number(least), 1e-9) for x in points)


def _form_gaps(graph, form, level):
    def gap(x):
        try:
            value, claimed = graph.at(x), evaluate(form.tree, {graph.name: x})
        except OutOfReach:
            return None
        if value is None:
            return None
        rounding = (_CLOSE if "." in form else _NOISE) * (1 + abs(value))
        return 0 if abs(value - claimed) < rounding else abs(value - claimed) / abs(claimed - level)

    return gap


def _end_form(side):
    def check(graph, verdict, _):
        gaps = list(graph.towards(side, _form_gaps(graph, verdict.value, -_NOISE)))
        return _closes_in(gaps, 0)

    return check


def _form_at_minimum(graph, verdict, verdicts):
    if verdict.value == "none" or None in (verdicts[n].value for n in ("minimisers", "infimum")):
        return True
    ((point, _),) = _intervals(verdicts["minimisers"])
    gap = _form_gaps(graph, verdict.value, number(verdicts["infimum"].value) - _NOISE)
    for side in (-1, 1):
        nearby = (point + side * mpf(10) ** -k for k in (6, 12, 30))
        gaps = [g for x in nearby if graph.lo < x < graph.hi and (g := gap(x)) is not None]
        if gaps and min(gaps) > 0.1:
            return False
    return True


def _redescending(graph, verdict, verdicts):
    ends = {"slope_lower": graph.lo, "slope_upper": graph.hi}
    slopes = [verdicts[name].value for name, end in ends.items() if mpmath.isinf(end)]
    if None in slopes or not any(abs(s) > e for s, e in graph.slopes()):
        return True
    vanish = bool(slopes) and set(slopes) == {"0"}
    return verdict.value == vanish or (vanish and verdicts["jumps"].value != "none")


def _strong_convexity(graph, verdict, _):
    claimed = number(verdict.value)
    return claimed == 0 or all(c >= claimed * (1 - _CLOSE) - e for c, e in graph.curvatures())


def _gradient_lipschitz(graph, verdict, _):
    claimed = number(verdict.value)
    return all(abs(c) <= claimed * (1 + _CLOSE) + e for c, e in graph.curvatures())


def _bounds_zero_one(graph, verdict, _):
    return not verdict.value or all(y >= (x < 0) - _NOISE for x, y in graph.samples)


def _noise_tolerant(graph, verdict, _):
    pairs = ((y, graph.at(-x)) for x, y in graph.samples[::5] if 1e-6 < abs(x) < 20)
    first, *sums = [y + z for y, z in pairs if z is not None]
    return not verdict.value or all(_near(first, other) for other in sums)


def _is_finite(name):
    return lambda _, v, all_: all_[name].value is None or v.value == (all_[name].value != "oo")


_CHECKS = {
    "convex": _convex,
    "strictly_convex": _strictly_convex,
    "quasiconvex": _quasiconvex,
    "smoothness": _smoothness,
    "bounded": _is_finite("supremum"),
    "supremum": _extreme(1),
    "infimum": _extreme(-1),
    "lipschitz": _lipschitz,
    "symmetric": _symmetric,
    "sidedness": _sidedness,
    "limit_lower": _limit(-1),
    "limit_upper": _limit(1),
    "bounded_influence": _is_finite("lipschitz"),
    "form_lower": _end_form(-1),
    "form_upper": _end_form(1),
    "form_at_minimum": _form_at_minimum,
    "slope_lower": _limit(-1, of_slope=True),
    "slope_upper": _limit(1, of_slope=True),
    "redescending": _redescending,
    "convex_on": _convex_on,
    "rising_on": _monotone_on(1),
    "falling_on": _monotone_on(-1),
    "kinks": _breaks(1),
    "jumps": _breaks(0),
    "minimisers": _minimisers,
    "strong_convexity": _strong_convexity,
    "gradient_lipschitz": _gradient_lipschitz,
    "bounds_zero_one": _bounds_zero_one,
    "noise_tolerant": _noise_tolerant,
    "gaussian_efficiency": lambda _, v, __: v.value == "none" or 0 <= number(v.value) <= 1,
}
