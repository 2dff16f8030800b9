"""PyTorch's compound operators, which do in one pass over memory what would take two."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from symloss.export.expr import Expr, call, ordered

SPELLINGS = {
    "add_multiple": "torch.add({0}, {1}, alpha={2})",
    "less_multiple": "torch.rsub({1}, {0}, alpha={2})",
    "add_mul": "torch.addcmul({0}, {1}, {2})",
    "sub_mul": "torch.addcmul({0}, {1}, {2}, value=-1)",
    "add_div": "torch.addcdiv({0}, {1}, {2})",
    "sub_div": "torch.addcdiv({0}, {1}, {2}, value=-1)",
    "number_over": "torch.div({0}, {1})",
    "rounded": "{like}.new_ones(()).mul({0})",
}
_HUGE = 3e38  # As an operator's option, a larger number is an error in float32.


def _is_huge(node: Expr) -> bool:
    return node.number is not None and _HUGE < abs(node.number) < float("inf")


def _sum(op: str, first: Expr, second: Expr) -> Expr | None:
    """first + second or first - second as one operator, if the second is a product or quotient."""
    if second.op not in ("mul", "div") or any(map(_is_huge, (first, *second.args))):
        return None
    left, right = second.args
    if second.op == "mul" and left.number is not None:
        multiple = left if op == "add" else -left
        if first.number is None:
            return call("add_multiple", first, right, multiple)
        return call("less_multiple", first, right, -multiple)
    is_of_tensors = all(each.number is None for each in (first, left, right))
    return call(f"{op}_{second.op}", first, left, right) if is_of_tensors else None


def with_compound_operators(roots: Sequence[Expr]) -> list[Expr]:
    """The same expressions. A product that only one sum uses becomes a part of that."""
    nodes = ordered(roots)
    uses = Counter([*roots, *(arg for node in nodes for arg in node.args)])
    built: dict[Expr, Expr] = {}
    for node in nodes:
        args, compound = [built[arg] for arg in node.args], None
        if node.op in ("add", "sub") and uses[node.args[1]] == 1:
            compound = _sum(node.op, *args)
        if node.op == "add" and uses[node.args[0]] == 1:
            compound = compound or _sum("add", *args[::-1])
        if node.op == "div" and args[0].number is not None:
            compound = call("number_over", *args)
        if node.op in ("where", "minimum", "maximum", "clip") and any(map(_is_huge, args)):
            is_bound = node.op != "where"  # Bounds must be all tensors, or all numbers.
            args = [
                call("rounded", arg)
                if _is_huge(arg) or (is_bound and arg.op == "constant")
                else arg
                for arg in args
            ]
        built[node] = compound or Expr(node.op, tuple(args), node.value)
    return [built[root] for root in roots]
