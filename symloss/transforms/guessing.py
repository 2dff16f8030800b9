"""SymPy as a source of guesses. It gets a counted amount of work, and is never believed."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from typing import Any

from symloss.algebra.display import to_node
from symloss.errors import LossError
from symloss.formula.tree import Node, apply
from symloss.pieces.evaluate import Cut, OnSpan, Undefined
from symloss.prove.region import Region, Span
from symloss.terms import ZERO, Atom, Term, has_root
from symloss.terms.budget import spend, unless_stuck

# From an expression and its variable to some expressions, all of SymPy.
Method = Callable[[Any, Any], list[Any]]

_MOST_CALLS = 3_000_000  # Of functions, by one method. That is a few seconds.
_CALLS_IN_A_UNIT = 4  # Of the prover's budget.


class _OutOfWork(BaseException):
    """No `Exception`, since SymPy catches those and carries on."""


def guesses(method: Method, term: Term, span: Span) -> Iterator[Node]:
    """What the method makes of a term on a span, as far as a formula can say it."""
    import sympy

    from symloss.formula.symbolic import to_sympy
    from symloss.parse.symbolic import from_sympy

    if has_root(term):
        return
    region = Region(span.region.bounds | {span.x: (span.lo, span.hi)})
    signed = {
        sympy.Symbol(atom.name, real=True): sympy.Symbol(atom.name, **_known_sign(atom, region))
        for atom in region.bounds
    }
    expression = to_sympy(to_node(term)).xreplace(signed)
    x = signed[sympy.Symbol(span.x.name, real=True)]
    for guess in _within_budget(lambda: method(expression, x)):
        try:
            formula = from_sympy(guess).tree
        except LossError:  # It has a function that losses lack, or is not real.
            continue
        yield formula


def smooth_term(formula: Node, span: Span) -> Term | None:
    """The guess as one analytic term on the span, if it is one. A logarithm is of the magnitude."""
    with suppress(Cut, Undefined), unless_stuck():
        return OnSpan(span).term(_with_real_logarithms(formula))
    return None


def _with_real_logarithms(node: Node) -> Node:
    args = tuple(map(_with_real_logarithms, node.args))
    return (
        apply("log", apply("abs", *args)) if node.op == "log" else Node(node.op, args, node.value)
    )


def _known_sign(symbol: Atom, region: Region) -> dict[str, bool]:
    sign = region.order(symbol.term, ZERO)
    return {"positive" if sign == 1 else "negative" if sign == -1 else "real": True}


def _within_budget(compute: Callable[[], list[Any]]) -> list[Any]:
    """In a thread of its own, whose calls can be counted without disturbing a profiler."""
    calls = count()

    def count_call(*_: object) -> None:
        if next(calls) > _MOST_CALLS:
            raise _OutOfWork

    def counted() -> list[Any]:
        sys.setprofile(count_call)
        try:
            return compute()
        except (_OutOfWork, Exception):  # However SymPy fails, that only means no guess.
            return []
        finally:
            sys.setprofile(None)

    with ThreadPoolExecutor(1) as pool:
        found = pool.submit(counted).result()
    spend(next(calls) // _CALLS_IN_A_UNIT)
    return found
