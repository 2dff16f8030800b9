"""Compare formulas by their values in plain floating point, which owes nothing to the parsers."""

import math
import operator
import random

OPERATIONS = {
    "add": lambda *a: sum(a),
    "mul": lambda *a: math.prod(a),
    "div": operator.truediv,
    "neg": operator.neg,
    "abs": abs,
    "max": max,
    "min": min,
    "sign": lambda a: (a > 0) - (a < 0),
    "sech": lambda a: 1 / math.cosh(a),
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "not": operator.not_,
    "and": lambda *a: all(a),
    "or": lambda *a: any(a),
    "true": lambda: True,
    "false": lambda: False,
    "pi": lambda: math.pi,
    "e": lambda: math.e,
}


def evaluate(node, point):
    if node.op == "number":
        return float(node.value)
    if node.op == "symbol":
        return point[node.value]
    if node.op == "piecewise":
        for value, condition in zip(node.args[::2], node.args[1::2], strict=True):
            if evaluate(condition, point):
                return evaluate(value, point)
        raise ValueError("no case holds")
    function = OPERATIONS.get(node.op) or getattr(math, node.op)
    return function(*(evaluate(arg, point) for arg in node.args))


def agreeing_points(first, second):
    """Assert that both agree wherever the second is real, and count those points."""
    rng, count = random.Random(0), 0
    names = sorted({*first.symbols(), *second.symbols()})
    for _ in range(40):
        point = {name: rng.uniform(-2, 3) for name in names}
        try:
            wanted = evaluate(second, point)
        except (ValueError, ArithmeticError):
            continue
        if math.isfinite(wanted):
            assert math.isclose(evaluate(first, point), wanted, rel_tol=1e-7, abs_tol=1e-9), point
            count += 1
    return count
