"""One smooth piece: the search for its derivatives, and what that finds."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from symloss.algebra.calculus import derivative, substitute
from symloss.algebra.display import text
from symloss.algebra.terms import ONE, ZERO, Atom, Term, symbol, total
from symloss.export.expr import Expr, call, named, where
from symloss.export.program import CONTRACT, ORDERS, Accuracy, Partial, Result, Shortfall, combine
from symloss.export.stabilise import points
from symloss.export.stabilise.keys import Key, best_key, separated
from symloss.export.stabilise.lowering import lower
from symloss.export.stabilise.parameters import Draw, value_at
from symloss.export.stabilise.ranges import within
from symloss.export.stabilise.sample import Row, Sample
from symloss.export.stabilise.search import Search, Stretch
from symloss.export.stabilise.settling import settle
from symloss.pieces import Piece
from symloss.prove.region import Region


def differentiated(term: Term, partial: Partial) -> Term:
    return reduce(derivative, map(symbol, partial), term)


class StablePiece:
    """A piece's derivatives, each as stretches along a key: x, or a x + b if parameters vary."""

    def __init__(
        self,
        piece: Piece,
        partials: Sequence[Partial],
        regions: Sequence[Region],
        draws: Sequence[Draw],
        common: tuple[float, float],
    ) -> None:
        x, self.partials = piece.span.x, partials
        key = self.key = best_key(piece, regions)
        scale, shift = (ONE, ZERO) if key.may_vanish else (key.scale, key.shift)
        summands = list(piece.formula.summands())
        parts = [
            [key.rewritten(differentiated(s, p) / x.term ** key.outer_power(p)) for s in summands]
            for p in partials
        ]
        terms = list(map(total, parts))
        others = sorted({s for term in terms for s in term.symbols} - {x}, key=lambda s: s.name)
        ends = [piece.span.lo, piece.span.hi]
        spans = [
            sorted(value_at(scale, d) * value_at(end, d) + value_at(shift, d) for end in ends)
            for d in draws
        ]

        def values_of_others(u: float) -> set[Row]:
            pairs = zip(draws, spans, strict=True)
            return {tuple(draw[p] for p in others) for draw, (lo, hi) in pairs if lo < u < hi}

        lo, hi = min(lo for lo, _ in spans), max(hi for _, hi in spans)
        self.sample = Sample(terms, [x, *others], lo, hi, values_of_others)
        self.sample.add(points.ladder(lo, hi))
        images = (substitute(key.term, {x: end}) for end in ends if not end.is_infinite)
        origins = [end for end in images if not end.symbols]
        has_floats = len(self.sample.rows) > 1
        self.search = Search(self.sample, parts, origins, common) if has_floats else None
        if self.search and key == Key(x):
            self._offer_sums(self.search, separated(piece, regions), regions, draws, common)

    def _offer_sums(
        self,
        search: Search,
        parts: Sequence[Piece],
        regions: Sequence[Region],
        draws: Sequence[Draw],
        common: tuple[float, float],
    ) -> None:
        """Parts are searched along their own keys. They may cancel, so their sum is measured."""
        pieces = [StablePiece(part, self.partials, regions, draws, common) for part in parts]
        settle([piece.search for piece in pieces if piece.search])
        for k in range(len(self.partials)) if pieces else ():
            summands = (piece.result(k, False, False).general for piece in pieces)
            search.prefer(k, reduce(Expr.__add__, summands))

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
        return result

    def accuracy(self, is_mirrored: bool) -> Accuracy:
        if not self.search:
            return Accuracy()
        sample, found = self.sample, Accuracy(len(self.sample.rows))
        key = f"|{text(self.key.term)}|" if is_mirrored else text(self.key.term)
        for k, partial in enumerate(self.partials):
            whole = _chain(named(sample.x.name), self._stretches(k))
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
