"""The gradient where the loss has a kink.

It is a blend of the gradients just ahead of the point and just behind it, along one direction for
all the switches: that of the first variable, with ties broken by the next (Nesterov, 2005).
Choosing each switch's side apart could combine branches that no input takes together.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from symloss.algebra.factoring import factor, linear_in
from symloss.export.expr import Expr, call, where
from symloss.export.program import Result
from symloss.export.stabilise.atoms import derivative, replaced
from symloss.export.stabilise.lowering import Lowering
from symloss.export.stabilise.normal_forms import normal
from symloss.export.stabilise.rewrites import on_side
from symloss.terms import ONE, ZERO, Atom, Term
from symloss.terms.budget import optional

Blend = Callable[[Expr, Expr], Expr]


def least_magnitude(a: Expr, b: Expr) -> Expr:
    """The number between two slopes that is nearest to 0."""
    return call("maximum", call("minimum", a, b), call("minimum", call("maximum", a, b), 0))


def mean(a: Expr, b: Expr) -> Expr:
    return 0.5 * a + 0.5 * b


def _is_switch(atom: Atom) -> bool:
    return atom.head in ("abs", "side") or (atom.head == "choice" and atom.name != "==")


def _switches(term: Term) -> list[Term]:
    """What a term branches on, inner ones first."""
    return list(dict.fromkeys(atom.arg for atom in term.all_atoms() if _is_switch(atom)))


def _norms(term: Term) -> Iterator[Atom]:
    """Each sum of even powers, such as a^2 + b^2, that has a root taken of it."""
    parts = [term, *(arg for atom in term.all_atoms() for arg in atom.args)]
    powers = (power for part in parts for factors, _ in part.terms for power in factors)
    for atom in dict.fromkeys(atom for atom, exponent in powers if 0 < exponent < 1):
        if atom.head in ("group", "held") and all(map(_is_even_power, atom.arg.summands())):
            yield atom


def _is_even_power(part: Term) -> bool:
    even = (e > 1 and (e % 2 == 0 or atom.head == "abs") for atom, e in part.powers)
    return part.coefficient > 0 and any(even)


class Kinks:
    """Those of a loss, given as equal `values`. If it `has_joints`, they are put right later."""

    def __init__(
        self, values: Sequence[Term], variables: Sequence[Atom], lower: Lowering, has_joints: bool
    ) -> None:
        self._values, self._variables, self._lower = values, variables, lower
        self._has_joints = has_joints
        switches = _switches(values[0])
        self._is_single = len(switches) == 1
        # Across a kink in two variables, the least slope in each would not be a subgradient.
        self._is_coupled = any(len(u.symbols & set(variables)) > 1 for u in switches)
        self._jumps = {u for value in values for u in self._jumps_of(value)}

    def mended(self, result: Result, slopes: Sequence[Term], x: Atom) -> Result:
        """The derivative in x, right at kinks too. `slopes` are the forms that it came from."""
        direction = self._variables if self._is_coupled and x in self._variables else [x]
        result, kinks = self._simplified(result, slopes, direction)
        if self._has_joints:
            return result
        blend: Blend = mean if self._is_coupled else least_magnitude
        ahead, behind = (self._sides(kinks, direction, way) for way in (1, -1))

        def blended(expr: Expr) -> Expr:
            a, b = expr.substitute(behind), expr.substitute(ahead)
            return a if a is b else blend(a, b)

        return self._at_tips(result.map(blended), x)

    def _simplified(
        self, result: Result, slopes: Sequence[Term], direction: Sequence[Atom]
    ) -> tuple[Result, list[Term]]:
        """The result with the switches mended that cost nothing, and those that are left."""
        lower, mends, left_over = self._lower, {}, []
        atoms = {
            atom: slope
            for slope in reversed(slopes)
            for atom in slope.all_atoms()
            if _is_switch(atom) and atom.head != "abs"
        }
        for u, slope in {atom.arg: slope for atom, slope in atoms.items()}.items():
            if u in self._jumps:  # The slope is that of the branch that gives the value.
                continue
            left, right = ZERO, ONE  # They differ, unless the sides show otherwise.
            with optional():
                left, right = on_side(slope, u, -1), on_side(slope, u, 1)
            strict, weak = lower.compared(">", u), lower.compared(">=", u)
            is_smooth = self._vanishes_on(right - left, u)
            is_odd = left is -right and (self._is_single or not self._is_coupled)
            if (is_smooth or is_odd) and all(a.head == "side" for a in atoms if a.arg is u):
                mends[where(strict, 1, -1)] = call("sign", lower(u))
            elif is_smooth:  # Either side will do, if all take the same.
                mends[weak] = strict
            elif not u.symbols.isdisjoint(direction):
                left_over.append(u)
        return result.substitute(mends), left_over

    def _sides(
        self, switches: Iterable[Term], direction: Sequence[Atom], way: int
    ) -> dict[Expr, Expr]:
        """For each test of a switch, the test a little way ahead (1) or behind (-1)."""
        tests: dict[Expr, Expr] = {}
        for u in dict.fromkeys(each for outer in switches for each in (*_switches(outer), outer)):
            if u not in self._jumps:
                strict, weak = self._lower.compared(">", u), self._lower.compared(">=", u)
                rates = [way * normal(derivative(u, x), self._lower.signs) for x in direction]
                tests[strict] = tests[weak] = self._is_above(rates, strict, weak, tests)
        return tests

    def _is_above(
        self, rates: Sequence[Term], strict: Expr, weak: Expr, inner: dict[Expr, Expr]
    ) -> Expr:
        """Whether a switch is positive, or is 0 and the first of its rates that is not 0 is."""
        found, signs = strict, self._lower.signs
        for rate in reversed([rate for rate in rates if rate is not ZERO]):
            if signs.is_positive(rate) or signs.is_positive(-rate):
                found = weak if signs.is_positive(rate) else strict
                continue
            size = self._lower(rate).substitute(inner)
            rises = call("and", weak, call(">=" if found is weak else ">", size, 0))
            if found not in (strict, weak):
                rises = call("or", rises, call("and", found, call("==", size, 0)))
            found = call("or", strict, rises)
        return found

    def _at_tips(self, result: Result, x: Atom) -> Result:
        """Where a norm is 0 its slope is 0/0. Taking it for 0 gives a subgradient."""
        value = self._values[-1]
        for norm in (norm for norm in _norms(value) if x in norm.symbols):
            with optional():
                rest = normal(derivative(replaced(value, {norm: ZERO}), x), self._lower.signs)
                is_tip, slope = call("==", self._lower(norm.arg), 0), self._lower(rest)
                general, usual = (
                    where(call("and", is_tip, call("isnan", form)), slope, form)
                    for form in (result.general, result.usual)
                )
                result = Result(general, usual, result.ranges)
        return result

    def _jumps_of(self, value: Term) -> Iterator[Term]:
        """The switches across which the value is not seen to be continuous."""
        for atom in value.all_atoms():
            if atom.head == "choice" and _is_switch(atom):
                u, then, otherwise = atom.args
                is_continuous = u in (then - otherwise, otherwise - then)
                with optional():
                    is_continuous = (
                        is_continuous
                        or self._vanishes_on(then - otherwise, u)
                        or self._vanishes_on(on_side(value, u, 1) - on_side(value, u, -1), u)
                    )
                if not is_continuous:
                    yield u

    def _vanishes_on(self, term: Term, switch: Term) -> bool:
        """Whether a term is seen to be 0 wherever the switch is."""
        for atom in switch.atoms():
            with optional():
                slope, rest = linear_in(switch, atom) or (ZERO, ZERO)
                there = normal(replaced(term, {atom: -rest / slope}), self._lower.signs)
                if not factor(there).coefficient:
                    return True
        return False
