"""Extending an expression from x > 0 to an even or an odd function, as cheaply as it can be."""

from functools import cache

from symloss.export.expr import ZERO, Expr, call, ordered, where
from symloss.export.functions import PRIMITIVES, cost

_PARITIES = {"abs": 1, "sign": -1, "rint": -1} | {n: p.parity for n, p in PRIMITIVES.items()}


def unfold(expr: Expr, x: Expr, odd: bool) -> Expr:
    """The even or odd function of x that `expr` is for x > 0."""
    size = call("abs", x)

    @cache
    def even(node: Expr) -> Expr:
        if node is x:
            return size
        loses_sign = node.op in ("mul", "div") or _PARITIES.get(node.op) == 1
        forms = [all_odd(node.args) if loses_sign else None, [even(arg) for arg in node.args]]
        return min((node.with_args(f) for f in forms if f is not None), key=lambda e: cost([e]))

    def all_odd(args: tuple[Expr, ...]) -> list[Expr] | None:
        found = [signed for arg in args if (signed := naturally_odd(arg))]
        return found if len(found) == len(args) else None

    @cache
    def naturally_odd(node: Expr) -> Expr | None:
        """The odd extension, if it needs no sign function."""
        if node in (x, ZERO):
            return node
        if node.op in ("add", "sub", "neg") or _PARITIES.get(node.op) == -1:
            found = all_odd(node.args)
            return node.with_args(found) if found else None
        if node.op in ("mul", "div"):
            left, right = node.args
            if signed := naturally_odd(left):
                return node.with_args([signed, even(right)])
            if signed := naturally_odd(right):
                return node.with_args([even(left), signed])
        if node.op == "minimum" and node.args[0] is x and x not in ordered(node.args[1:]):
            return call("clip", x, -node.args[1], node.args[1])
        if node.op == "where" and any(map(naturally_odd, node.args[1:])):
            return where(even(node.args[0]), *map(made_odd, node.args[1:]))
        return None

    def made_odd(node: Expr) -> Expr:
        if node.op == "where" and not naturally_odd(node) and node.args[2].op == "where":
            return where(even(node.args[0]), *map(made_odd, node.args[1:]))
        return naturally_odd(node) or call("sign", x) * even(node)

    return made_odd(expr) if odd else even(expr)
