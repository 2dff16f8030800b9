"""Variants of an expression that take its exponentials and powers from ones computed anyway."""

from collections.abc import Callable, Iterable
from fractions import Fraction

import numpy as np

from symloss.export.expr import ONE, Expr, call, ordered
from symloss.export.stabilise.one_input.products import raised
from symloss.export.stabilise.one_input.rounding import Array

_MOST_BASES = 4
_MOST_DEGREE = 8


def _exp_from(node: Expr, base: Expr, values: Callable[[Expr], Array]) -> Expr | None:
    """exp(k u + c) as a multiple of exp(u)^k. The relation is only guessed, and then measured."""
    u, v = values(base.args[0]), values(node.args[0])
    with np.errstate(all="ignore"):
        slope = float((v[-1] - v[0]) / (u[-1] - u[0]))
        k = Fraction(round(2 * slope), 2) if 0.4 < abs(slope) <= _MOST_DEGREE else Fraction(0)
        shifts = v - float(k) * u
        if not k or not np.ptp(shifts) < 1e-12 or abs(shifts[0]) > 40:
            return None
    scale = float(np.exp(round(float(shifts[0]), 13)))
    return scale * raised(base, k) if k > 0 else scale / raised(base, -k)


def _power_from(node: Expr, other: Expr) -> Expr | None:
    base, exponent = node.args
    if (other.op == "log" and other.args[0] is base) or (
        other.op == "log1p" and ONE + other.args[0] is base
    ):
        return call("exp", exponent * other)
    if other.op == "power" and other.args[0] is base and exponent.number and other.args[1].number:
        step = round(exponent.number - other.args[1].number, 12)
        if step.is_integer() and 0 < abs(step) <= _MOST_DEGREE:
            whole = raised(base, int(abs(step)))
            return other * whole if step > 0 else other / whole
    return None


def variants(expr: Expr, computed: Iterable[Expr], values: Callable[[Expr], Array]) -> list[Expr]:
    """`values` evaluates an expression at a few ordinary inputs."""
    nodes, found = ordered([expr]), []
    known = [
        n for n in dict.fromkeys([*computed, *nodes]) if n.op in ("exp", "log", "log1p", "power")
    ]
    powers = {}
    for node in (node for node in nodes if node.op == "power"):
        if image := next(filter(None, (_power_from(node, other) for other in known)), None):
            powers[node] = image
    exponentials = [node for node in nodes if node.op == "exp"]
    for base in [None, *[node for node in known if node.op == "exp"][:_MOST_BASES]]:
        images = {e: _exp_from(e, base, values) for e in exponentials if base and e is not base}
        replacements = {node: image for node, image in images.items() if image}
        if replacements or (powers and not base):
            found.append(expr.substitute(powers).substitute(replacements))
    return found
