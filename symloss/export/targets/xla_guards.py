"""Keeping XLA from regrouping quotients, which would undo the care taken against overflow."""

from __future__ import annotations

from collections.abc import Sequence

from symloss.export.expr import Expr, call, ordered

SPELLINGS = {"kept": "_kept({0})"}


def with_guarded_quotients(roots: Sequence[Expr]) -> list[Expr]:
    """The same expressions. XLA would turn (a/b)/c into a/(b*c), and a/(b/c) into (a*c)/b."""
    built: dict[Expr, Expr] = {}
    for node in ordered(roots):
        args = [built[arg] for arg in node.args]
        if node.op == "div":
            args = [call("kept", arg) if arg.op in ("div", "power") else arg for arg in args]
        built[node] = Expr(node.op, tuple(args), node.value)
    return [built[root] for root in roots]
