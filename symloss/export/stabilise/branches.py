"""A result as a tree of forms, each for the inputs that reach it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from symloss.export.expr import CONDITIONS, ZERO, Expr, where
from symloss.export.functions.primitive import Region
from symloss.export.stabilise.floats import Array
from symloss.terms import Term

Mask = Callable[[Expr], Array]


@dataclass(eq=False)
class Branch:
    """One form of a term. Once it is divided, it is `inside` where the `condition` holds."""

    term: Term
    expr: Expr
    regions: frozenset[Region] = frozenset()  # Those that all its inputs are known to be in.
    alternatives: list[Expr] = field(default_factory=list)  # The forms that it improved on.
    condition: Expr | None = None
    children: tuple[Branch, ...] = ()  # For inside the condition, and outside.

    def leaves(self, reached: Array, mask: Mask) -> Iterator[tuple[Branch, Array]]:
        """Each undivided branch, and the points that reach it."""
        if self.condition is None:
            yield self, reached
            return
        inside, outside = self.children
        holds = mask(self.condition)
        yield from inside.leaves(reached & holds, mask)
        yield from outside.leaves(reached & ~holds, mask)

    def without(self, leaf: Branch) -> Expr:
        """The whole, with 0 for one leaf."""
        if self.condition is None:
            return ZERO if self is leaf else self.expr
        return where(self.condition, *(child.without(leaf) for child in self.children))

    @property
    def whole(self) -> Expr:
        if self.condition is None:
            return self.expr
        return either(self.condition, *(child.whole for child in self.children))


def either(condition: Expr, a: Expr, b: Expr) -> Expr:
    """A choice, made as deep inside as the two expressions agree, so that they share more."""
    if a.args and (a.op, a.value) == (b.op, b.value) and a.op not in CONDITIONS:
        orders = [b.args, b.args[::-1]] if a.op in ("add", "mul") else [b.args]
        for others in orders:
            pairs = list(zip(a.args, others, strict=True))
            differing = [x for x, y in pairs if x is not y]
            if len(differing) == 1 and differing[0].op not in CONDITIONS:
                return a.with_args([x if x is y else either(condition, x, y) for x, y in pairs])
    return where(condition, a, b)
