"""Holds verdicts against high-precision evaluation. It shares only the parser with the engine."""

import operator
from fractions import Fraction
from functools import reduce
from itertools import pairwise

import mpmath
from mpmath import mp, mpf

import symloss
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
        for name in ("exp", "sinh", "cosh", "tanh", "sech", "erfc")
    },
}


def evaluate(node, values):
    if node.op == "number":
        return mpf(node.value.numerator) / node.value.denominator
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
        grid += [side * Fraction(3, 2) ** k for k in range(-20, 26) for side in (1, -1)]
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

    def slopes(self):
        """The slope of each chord, and how far rounding could have moved it."""
        return [
            ((v - u) / (b - a), _NOISE * (1 + abs(u) + abs(v)) / (b - a))
            for (a, u), (b, v) in pairwise(self.samples)
        ]

    def towards(self, side):
        """Values ever nearer to one end."""
        end = self.hi if side > 0 else self.lo
        for k in (1, 2, 4, 8, 16, 29):
            with mp.workdps(DIGITS + 4 * k):
                x = side * mpf(10) ** k if mpmath.isinf(end) else end - side * mpf(10) ** (-3 * k)
                if self.lo < x < self.hi and (value := self.at(x)) is not None:
                    yield value


def _near(a, b, slack=_CLOSE):
    return abs(a - b) <= slack * (1 + abs(b))


def contradictions(loss):
    """The verdicts on a loss with values that evaluation shows to be wrong."""
    analysis = symloss.analyze(loss)
    with mp.workdps(DIGITS):
        joints = [row.hi for case in analysis.derivatives for row in case.rows[:-1]]
        graph = Graph(analysis.loss, [_decimal(joint) for joint in joints])
        verdicts = {name: analysis[name] for name in analysis.core}
        return [
            name
            for name, verdict in verdicts.items()
            if verdict.value is not None and not _CHECKS[name](graph, verdict, verdicts)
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


def _limit(side):
    def check(graph, verdict, _):
        values = list(graph.towards(side))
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


_CHECKS = {
    "convex": _convex,
    "strictly_convex": _strictly_convex,
    "quasiconvex": _quasiconvex,
    "smoothness": _smoothness,
    "bounded": lambda _, v, all_: (
        all_["supremum"].value is None or v.value == (all_["supremum"].value != "oo")
    ),
    "supremum": _extreme(1),
    "infimum": _extreme(-1),
    "lipschitz": _lipschitz,
    "symmetric": _symmetric,
    "sidedness": _sidedness,
    "limit_lower": _limit(-1),
    "limit_upper": _limit(1),
}
