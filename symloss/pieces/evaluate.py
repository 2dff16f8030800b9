"""A formula as one smooth term, on a span or at a point."""

from fractions import Fraction
from functools import reduce

from symloss.algebra.calculus import substitute
from symloss.algebra.factoring import factor, linear_in
from symloss.algebra.identity import positive_factors, root
from symloss.formula.tree import RELATIONS, Node
from symloss.functions import FUNCTIONS, Function, call
from symloss.pieces.places import interval
from symloss.prove.chart import chart
from symloss.prove.region import Region, Span
from symloss.prove.zeros import zeros
from symloss.terms import (
    HALF,
    ONE,
    OO,
    PI,
    ZERO,
    Term,
    as_exponent,
    as_term,
    exp,
    log,
    power,
    product,
    symbol,
    total,
)
from symloss.terms.budget import Undecided, spend

# By identity, the nodes that are one term on some larger span, and so here too.
Known = dict[int, tuple[Node, Term]]
_CONSTANTS = {"pi": PI, "e": exp(ONE), "oo": OO}


class Cut(Exception):
    """The formula is not one smooth term on the span. A point may name a term that it zeroes."""

    def __init__(self, points: dict[Term, Term | None]) -> None:
        self.points = points


class Undefined(Exception):
    def __init__(self, node: Node, fault: str) -> None:
        self.node, self.fault = node, fault


class Evaluator:
    """Evaluates what holds only parameters. Subclasses know where the variable is."""

    def __init__(self, region: Region, known: Known | None = None) -> None:
        self.region, self.known = region, dict(known or {})
        self.may_jump = False  # Whether some step was taken at a discontinuity of that step.

    def sign(self, term: Term, strict: bool = False) -> int:
        """Unless `strict`, isolated zeros are overlooked."""
        return self.region.sign(term)

    def holds(self, node: Node) -> bool:
        if node.op in ("true", "false"):
            return node.op == "true"
        if node.op in ("and", "or"):
            return (all if node.op == "and" else any)(map(self.holds, node.args))
        if node.op == "not":
            return not self.holds(node.args[0])
        if id(node) not in self.known:
            self.known[id(node)] = node, ONE if self._relation(node) else ZERO
        return self.known[id(node)][1] is ONE

    def _relation(self, node: Node) -> bool:
        wanted, (left, right) = RELATIONS[node.op], map(self.term, node.args)
        if left.is_infinite or right.is_infinite:
            return self.region.compare(left, right) in wanted
        sign = self.sign(left - right)
        if (sign in wanted) != (0 in wanted):
            self.sign(left - right, strict=True)
        self.may_jump |= sign == 0
        return sign in wanted

    def term(self, node: Node) -> Term:
        if id(node) not in self.known:
            self.known[id(node)] = node, self._term(node)
        return self.known[id(node)][1]

    def _term(self, node: Node) -> Term:
        spend(20)
        if isinstance(node.value, Fraction):
            return as_term(node.value)
        if node.op == "symbol":
            atom = symbol(str(node.value))
            return self.region.fixed.get(atom, atom.term)
        if node.op == "piecewise":
            for value, condition in zip(node.args[::2], node.args[1::2], strict=True):
                if self.holds(condition):
                    return self.term(value)
            raise Undefined(node, "has no case that applies")
        return _CONSTANTS.get(node.op) or self._apply(node, *self._arguments(node))

    def _arguments(self, node: Node) -> list[Term]:
        """All the arguments' cuts are raised at once, so that a long sum is not read once a cut."""
        terms, points = [], {}
        for arg in node.args:
            try:
                terms.append(self.term(arg))
            except Cut as cut:
                points.update(cut.points)
            except Undefined:
                if not points:
                    raise
        if points:
            raise Cut(points)
        return terms

    def _apply(self, node: Node, u: Term, *others: Term) -> Term:
        match node.op:
            case "add":
                return total([u, *others])
            case "mul":
                return product([u, *others])
            case "neg":
                return -u
            case "div":
                return u / self._nonzero(others[0], node)
            case "pow":
                return self._power(u, others[0], node)
            case "sqrt":
                return self._power(u, as_term(HALF), node)
            case "stop_gradient":
                if u.symbols <= {*self.region.bounds}:
                    return u
                raise Undecided("stop_gradient makes the slope differ from that of the value")
            case "abs":
                return self.sign(u) * u
            case "sign":
                sign = self.sign(u, strict=True)
                self.may_jump |= sign == 0
                return as_term(sign)
            case "max" | "min":
                side = 1 if node.op == "max" else -1
                return reduce(lambda a, b: b if self.sign(b - a) == side else a, others, u)
            case "log":
                if self.sign(u) <= 0:
                    raise Undefined(node, "is not real" if self.sign(u) else "is infinite")
                return self._logarithm(u)
        if node.op not in FUNCTIONS:
            raise Undecided(f"there is no rule for {node.op}")
        return self._function(FUNCTIONS[node.op], u, node)

    def _function(self, function: Function, u: Term, node: Node) -> Term:
        if function.quotient:
            self._nonzero(call(function.quotient[1], u), node)
        inside = self.sign(function.clearance(u), strict=True)
        if inside > 0:
            return function(u)
        lower, upper = function.domain
        if inside == 0 and function.includes_ends:
            return function(upper if lower.is_infinite or self.sign(u - lower) else lower)
        closed = (not lower.is_infinite, not upper.is_infinite)
        ends = interval(lower, upper, closed if function.includes_ends else (False, False))
        raise Undefined(node, f"has its argument outside {ends}")

    def _nonzero(self, u: Term, node: Node) -> Term:
        if not self.sign(u, strict=True):
            raise Undefined(node, "divides by zero")
        return u

    def _power(self, base: Term, exponent: Term, node: Node) -> Term:
        k = None if exponent.rational is None else as_exponent(exponent.rational)
        if k is not None and k.denominator == 1:
            self.may_jump |= k == 0  # As 0^abs(x) does at 0.
            return (base if k >= 0 else self._nonzero(base, node)) ** k
        if (sign := self.sign(base)) < 0:
            raise Undefined(node, "is not real")
        if sign == 0:
            if (side := self.sign(exponent, strict=True)) < 0:
                raise Undefined(node, "divides by zero")
            self.may_jump |= side == 0
            return ZERO if side else ONE
        if k is None:
            return exp(exponent * self._logarithm(base)) if base is not ONE else ONE
        self.sign(base, strict=True)
        return root(base, k, self.sign) if _splits(base) else power(base, exponent)

    def _logarithm(self, u: Term) -> Term:
        self.sign(u, strict=True)
        parts = positive_factors(u, self.sign) if _splits(u) else [(u, 1)]
        return total(log(part) * exponent for part, exponent in parts)


def _splits(u: Term) -> bool:
    """Whether a root or logarithm of u hides a simpler one, as sqrt(x^2) hides abs(x)."""
    powers = [(a, e) for a, e in factor(u).powers if a.symbols and a.head != "exp"]
    return any(e > 1 or (e < -1 and (a.head != "symbol" or len(u.terms) == 1)) for a, e in powers)


class OnSpan(Evaluator):
    def __init__(self, span: Span, known: Known | None = None) -> None:
        super().__init__(span.region, known)
        self.span = span

    def sign(self, term: Term, strict: bool = False) -> int:
        if self.span.x not in term.symbols:
            return self.region.sign(term)
        if (line := linear_in(term, self.span.x)) and line[0].rational is not None:
            return self._sign_of_line(term, *line)
        first, *others = stretches = chart(term, self.span)
        for stretch in stretches:
            if stretch.obstacle:
                raise stretch.obstacle
        if others:
            raise Cut({stretch.lo: term for stretch in others})
        if strict and first.sign and (points := zeros(term, self.span)):
            raise Cut(dict.fromkeys(points))
        return first.seen[0]

    def _sign_of_line(self, term: Term, slope: Term, intercept: Term) -> int:
        zero = -intercept / slope
        if zero in self.span:
            raise Cut({zero: term})
        beyond = self.region.order(zero, self.span.hi) in (0, 1)
        return self.region.sign(slope) * (-1 if beyond else 1)


class AtPoint(Evaluator):
    """Terms keep the variable, so that a switch known to vanish here is recognised."""

    def __init__(self, span: Span, at: Term, switch: Term | None, known: Known) -> None:
        super().__init__(span.region, known)
        self.values, self.switch = {span.x: at}, switch

    def sign(self, term: Term, strict: bool = False) -> int:
        if self.switch is not None and term in (self.switch, -self.switch):
            return 0
        return self.region.sign(substitute(term, self.values))

    def value(self, node: Node) -> Term:
        return substitute(self.term(node), self.values)
