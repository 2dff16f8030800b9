"""One smooth piece: the search for its derivatives, and what that finds."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from symloss.algebra.calculus import derivative, substitute
from symloss.algebra.display import text
from symloss.algebra.terms import Atom, Term, as_term, symbol, total
from symloss.export.expr import Expr, call, named, where
from symloss.export.program import (
    CONTRACT,
    ORDERS,
    Accuracy,
    Partial,
    Range,
    Result,
    Shortfall,
    combine,
)
from symloss.export.stabilise.one_input import extremes, points
from symloss.export.stabilise.one_input.keys import Key, best_key, separated
from symloss.export.stabilise.one_input.landmarks import add_landmarks
from symloss.export.stabilise.one_input.lowering import lower
from symloss.export.stabilise.one_input.parameters import Draw, Draws, value_at
from symloss.export.stabilise.one_input.ranges import within
from symloss.export.stabilise.one_input.sample import Row, Sample, rational
from symloss.export.stabilise.one_input.search import Search, Stretch
from symloss.export.stabilise.one_input.settling import settle
from symloss.export.stabilise.wide import widened
from symloss.pieces import Piece
from symloss.pieces.floats import to_float


def differentiated(term: Term, partial: Partial) -> Term:
    return reduce(derivative, map(symbol, partial), term)


class StablePiece:
    """A piece's derivatives, each as stretches along a key: x, or a x + b if parameters vary."""

    def __init__(
        self, piece: Piece, partials: Sequence[Partial], draws: Draws, common: tuple[float, float]
    ) -> None:
        x, self.partials, self._piece, self._draws = piece.span.x, partials, piece, draws
        key = self.key = best_key(piece, draws.regions)
        summands = list(piece.formula.summands())
        parts = [
            [key.rewritten(differentiated(s, p) / x.term ** key.outer_power(p)) for s in summands]
            for p in partials
        ]
        terms = list(map(total, parts))
        others = sorted({s for term in terms for s in term.symbols} - {x}, key=lambda s: s.name)
        self._is_entangled = key.entanglement(piece.formula) > 0
        # Inside a function, a far parameter overflows where only wide arithmetic can help.
        far = () if self._is_entangled else (*draws.at(1e-3), *draws.at(1e3))
        spans = [(draw, *self._span(draw)) for draw in (*draws.moderate, *far)]

        def values_of_others(u: float) -> set[Row]:
            return {tuple(draw[p] for p in others) for draw, lo, hi in spans if lo < u < hi}

        lo, hi = min(lo for _, lo, _ in spans), max(hi for _, _, hi in spans)
        self.sample = Sample(terms, [x, *others], lo, hi, values_of_others)
        self.sample.add(points.ladder(lo, hi))
        self.search, self.wide = None, dict[int, tuple[Range, ...]]()
        if len(self.sample.rows) > 1:
            ends = (key.image(end) for end in (piece.span.lo, piece.span.hi) if not end.is_infinite)
            origins = [*self._landmarks(), *(end for end in ends if not end.symbols)]
            self.search = Search(self.sample, parts, origins, common)
            if key == Key(x):
                self._offer_sums(self.search, common)

    def _span(self, draw: Draw) -> tuple[float, float]:
        """The ends of the piece, along the key."""
        key, ends = self.key, (self._piece.span.lo, self._piece.span.hi)
        sign = 1 if key.may_vanish else math.copysign(1, value_at(key.scale, draw))
        lo, hi = sorted(
            sign * to_float(end) if end.is_infinite else value_at(key.image(end), draw)
            for end in ends
        )
        return lo, hi

    def _landmarks(self) -> list[Term]:
        """Turning points. Those of a loss that its key frees of parameters stay in place."""
        sample, (x, *others) = self.sample, self.sample.symbols
        if not others:
            return add_landmarks(sample)
        if self.key == Key(x) or self._is_entangled:
            return []
        values = {p: as_term(rational(self._draws.moderate[-1][p])) for p in others}
        shape = Sample([substitute(sample.terms[0], values)], [x], sample.lo, sample.hi)
        shape.add(sample.xs.tolist())
        found = add_landmarks(shape)
        sample.add(shape.xs.tolist())
        return found

    def _offer_sums(self, search: Search, common: tuple[float, float]) -> None:
        """Parts are searched along their own keys. They may cancel, so their sum is measured."""
        parts = separated(self._piece, self._draws.regions)
        pieces = [StablePiece(part, self.partials, self._draws, common) for part in parts]
        settle([piece.search for piece in pieces if piece.search])
        for k in range(len(self.partials)) if pieces else ():
            summands = (piece.result(k, False, False).general for piece in pieces)
            search.prefer(k, reduce(Expr.__add__, summands))

    def extend_to_extremes(self) -> None:
        """Fill `wide` with the terms that need wide arithmetic, and the ranges where they don't."""
        if not self.search:
            return
        sample, others, may_overflow = self.sample, self.sample.symbols[1:], self.key.scale.symbols
        is_entangled = self._is_entangled
        if others:
            tries = extremes.tries(
                self._draws, self._span, is_entangled or self.key == Key(sample.x)
            )
            sample.add_rows((u, *(draw[p] for p in others)) for u, draw in tries)
        for k in range(len(self.partials)):
            is_missed = extremes.misses(sample, self._whole(k), k).any()
            if others and (is_missed or is_entangled or may_overflow):
                self.search.chosen[k] = extremes.repaired(self.search, k, is_entangled)
            wrong = extremes.out_of_range(sample, self._whole(k), k)
            if may_overflow or wrong.any():
                self.wide[k] = tuple(extremes.usual_ranges(sample, self.key, wrong))

    def _whole(self, k: int) -> Expr:
        return _chain(named(self.sample.x.name), self._stretches(k))

    def _stretches(self, k: int) -> list[Stretch]:
        if self.search:
            return self.search.chosen[k]
        return [Stretch(lower(self.sample.terms[k], self.sample.x), math.inf, True)]

    def result(self, k: int, is_first: bool, is_last: bool) -> Result:
        """Term k. At an end of the domain, the stretches that few inputs reach are not usual."""
        stretches, u = self._stretches(k), named(self.sample.x.name)
        common = [i for i, stretch in enumerate(stretches) if stretch.is_common]
        first = common[0] if common and is_first else 0
        last = common[-1] if common and is_last else len(stretches) - 1
        general = usual = _chain(u, stretches[first : last + 1])
        lowest, highest = -math.inf, math.inf
        if first:
            lowest = stretches[first - 1].end
            general = where(_below(u, lowest), _chain(u, stretches[:first]), general)
        if beyond := stretches[last + 1 :]:
            highest = stretches[last].end
            general = where(call(">", u, highest), _chain(u, beyond), general)
        ranges = () if general is usual else (within(u, lowest, highest),)
        result = Result(general, usual, ranges).substitute({u: self.key.expr})
        for _ in range(self.key.outer_power(self.partials[k])):
            result = combine(u.__mul__, result)
        return replace(result, ranges=(*result.ranges, *self.wide.get(k, ())))

    def accuracy(self, is_mirrored: bool) -> Accuracy:
        if not self.search:
            return Accuracy()
        sample, found = self.sample, Accuracy(len(self.sample.rows))
        key = f"|{text(self.key.term)}|" if is_mirrored else text(self.key.term)
        for k, partial in enumerate(self.partials):
            whole = widened(self._whole(k)) if k in self.wide else self._whole(k)
            wide, narrow = sample.row_errors(whole, k, with_spread=False)
            missed, shortfalls = wide > CONTRACT, []
            if missed.any():
                lo, hi = np.array(sample.rows)[missed][[0, -1], 0]
                place = f"{key} = {lo:.6g}" if lo == hi else f"some {key} from {lo:.6g} to {hi:.6g}"
                shortfalls.append(Shortfall(_name(partial, sample.x), place, float(wide.max())))
            errors = np.concatenate([wide, narrow])
            worst = float(errors[errors <= CONTRACT].max(initial=0))
            found += Accuracy(0, worst, tuple(shortfalls), bool(np.any(narrow[~missed] > CONTRACT)))
        return found


def _name(partial: Partial, x: Atom) -> str:
    is_order = set(partial) <= {x.name}
    return ORDERS[len(partial)] if is_order else f"derivative in {', '.join(partial)}"


def _below(u: Expr, end: float) -> Expr:
    """An end that float32 rounds to zero leaves zero on its own side."""
    return call("<" if end < 0 else "<=", u, end)


def _chain(u: Expr, stretches: Sequence[Stretch]) -> Expr:
    first, *rest = stretches
    return where(_below(u, first.end), first.expr, _chain(u, rest)) if rest else first.expr
