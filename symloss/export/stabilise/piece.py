"""One smooth piece: the search for its derivatives, and what that finds."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from symloss.algebra.budget import Undecided
from symloss.algebra.calculus import derivative, substitute
from symloss.algebra.display import text
from symloss.algebra.factoring import factor
from symloss.algebra.terms import HALF, ONE, ZERO, Atom, Term, collect, product, symbol, total
from symloss.export.expr import Expr, call, named, where
from symloss.export.program import CONTRACT, ORDERS, Accuracy, Partial, Result, Shortfall
from symloss.export.stabilise import points
from symloss.export.stabilise.lowering import lower
from symloss.export.stabilise.parameters import Draw, value_at
from symloss.export.stabilise.ranges import within
from symloss.export.stabilise.sample import Row, Sample
from symloss.export.stabilise.search import Search, Stretch
from symloss.pieces import Piece
from symloss.prove.region import Region


def differentiated(term: Term, partial: Partial) -> Term:
    return reduce(derivative, map(symbol, partial), term)


def _linear_forms(term: Term, x: Atom, region: Region) -> Iterator[tuple[Term, Term]]:
    """Each a and b for which something in the term is a function of a x + b."""
    yield ONE, ZERO
    for atom in term.all_atoms():
        parts = collect(atom.arg, x) if atom.args else {}
        for part, scale in parts.items():
            if part is x.term**2:
                powers = [(a.term, e) for a, e in factor(scale).powers if a.symbols]
                sizes = (((region.order(a, ZERO) or 1) * a) ** (e * HALF) for a, e in powers)
                yield product(sizes), ZERO
            elif part is x.term and parts.keys() <= {part, ONE}:
                yield scale, ZERO
                # A shift has to take a parameter away with it, or x would be rebuilt from the key.
                shift = parts.get(ONE, ZERO)
                if shift.symbols - substitute(term, {x: (x.term - shift) / scale}).symbols:
                    yield scale, shift


def _key(piece: Piece, regions: Sequence[Region]) -> tuple[Term, Term]:
    """The a and b that leave the parameters least entangled with u = a x + b."""
    x = piece.span.x

    def entanglement(form: tuple[Term, Term]) -> float:
        try:
            if {region.order(form[0], ZERO) for region in regions} not in ({1}, {-1}):
                return math.inf
            atoms = substitute(piece.formula, {x: (x.term - form[1]) / form[0]}).all_atoms()
        except Undecided:
            return math.inf
        return sum(x in atom.symbols and len(atom.symbols) > 1 for atom in atoms)

    if not regions[0].bounds:
        return ONE, ZERO
    return min(_linear_forms(piece.formula, x, regions[0]), key=entanglement)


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
        scale, shift = _key(piece, regions)
        self.key = scale * x.term + shift
        keyed = {x: (x.term - shift) / scale}
        summands = list(piece.formula.summands())
        parts = [[substitute(differentiated(s, p), keyed) for s in summands] for p in partials]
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
        images = (substitute(self.key, {x: end}) for end in ends if not end.is_infinite)
        origins = [end for end in images if not end.symbols]
        has_floats = len(self.sample.rows) > 1
        self.search = Search(self.sample, parts, origins, common) if has_floats else None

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
        return Result(general, usual, ranges).substitute({u: lower(self.key, self.sample.x)})

    def accuracy(self, is_mirrored: bool) -> Accuracy:
        if not self.search:
            return Accuracy()
        sample, found = self.sample, Accuracy(len(self.sample.rows))
        key = f"|{text(self.key)}|" if is_mirrored else text(self.key)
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
