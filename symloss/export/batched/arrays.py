"""An indexed term as operations on arrays, with an axis for each free index behind the batch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache, reduce
from operator import add
from string import ascii_letters
from typing import NamedTuple

from symloss.algebra.budget import remembered
from symloss.algebra.terms import ONE, ZERO, Atom, Exponent, Term
from symloss.export import expr
from symloss.export.batched.logarithms import is_beside_one
from symloss.export.batched.peaks import exponent_and_rest, with_peaks_apart
from symloss.export.expr import Expr, call, constant, named
from symloss.export.targets.statements import ATOM, CHOICE, Language, Statements
from symloss.multivariate.indexed import (
    CONDITIONS,
    REDUCTIONS,
    bound,
    free,
    name_of,
    size_of,
    split,
)
from symloss.multivariate.problem import Problem
from symloss.multivariate.rules.steps import power_sum
from symloss.pieces.floats import to_float

UNIT = named("one")  # A 1 of the type to compute in, on the inputs' device.
Axes = tuple[Atom, ...]

_DEEPEST = 40
_NAMES = {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "asinh": "arcsinh"}


class Array(NamedTuple):
    value: Expr
    axes: Axes = ()


class Lines(Statements):
    """An operation of this module is its own spelling."""

    def __init__(self, roots: Sequence[Expr]) -> None:
        spellings = {"and": "{0} & {1}", "or": "{0} | {1}", "inf": "xp.inf", "nan": "xp.nan"}
        super().__init__(Language(spellings), ["one"], roots)
        depths: dict[Expr, int] = {}
        for node in expr.ordered(roots):  # Naming a deep part first keeps the recursion shallow.
            depths[node] = 1 + max((depths[arg] for arg in node.args), default=0)
            if depths[node] > _DEEPEST:
                depths[node] = 0
                self.name(node)

    def _spelling(self, node: Expr) -> tuple[str, Sequence[int], int]:
        if "{0}" not in node.op:
            return super()._spelling(node)
        return node.op, [ATOM if node.op.startswith("{0}") else CHOICE] * len(node.args), ATOM


def spelled(name: str, *args: Expr | float, options: str = "") -> Expr:
    slots = [f"{{{k}}}" for k in range(len(args))]
    return call(f"{name}({', '.join([*slots, *filter(None, [options])])})", *args)


def aligned(array: Array, axes: Axes) -> Expr:
    """With its axes in this order, and one of length 1 for each that it lacks."""
    value, own = array
    if own != (wanted := tuple(i for i in axes if i in own)):
        value = _einsum("xp.einsum", [array], wanted)
    if wanted == axes or value.number is not None:
        return value
    if value.op == "neg":
        return -aligned(Array(-value, wanted), axes)
    return call(f"{{0}}[..., {', '.join(':' if i in own else 'None' for i in axes)}]", value)


def _together(arrays: Sequence[Array]) -> tuple[list[Expr], Axes]:
    widest = sorted(arrays, key=lambda array: -len(array.axes))
    axes = tuple(dict.fromkeys(i for array in widest for i in array.axes))
    return [aligned(array, axes) for array in arrays], axes


def _einsum(function: str, arrays: Sequence[Array], result: Axes) -> Expr:
    letters = dict(
        zip(dict.fromkeys(i for a in arrays for i in a.axes), ascii_letters, strict=False)
    )
    *given, wanted = (
        "..." + "".join(letters[i] for i in axes) for axes in (*(a.axes for a in arrays), result)
    )
    slots = ", ".join(f"{{{k}}}" for k in range(len(arrays)))
    return call(f'{function}("{",".join(given)}->{wanted}", {slots})', *(a.value for a in arrays))


def as_array(value: Expr) -> Expr:
    return value if value.number is None else expr.Expr("mul", (value, UNIT))


def _where(condition: Expr, then: Expr, otherwise: Expr | float) -> Expr:
    both = expr.wrap(otherwise).number is not None
    return spelled("xp.where", condition, as_array(then) if both else then, otherwise)


class Writer:
    def __init__(self, problem: Problem, inputs: Mapping[str, Expr]) -> None:
        self.problem, self.inputs = problem, inputs
        self.term, self.atom = cache(self._term), cache(self._atom)
        self.poles = _poles(problem.term)

    def _term(self, term: Term) -> Array:
        if not term.symbols:
            return Array(constant(to_float(term)))
        # Logarithms come last, so that a peak first cancels against the entry that it equals.
        parts = sorted(with_peaks_apart(term).summands(), key=_lateness)
        values, axes = _together([self._product(*self._factors(part)) for part in parts])
        return Array(reduce(add, values), axes)

    def _factors(self, summand: Term) -> tuple[list[tuple[Array, bool]], Array | None]:
        """Each factor, with whether it divides; and where the summand is not masked out."""
        exponent, rest = exponent_and_rest(summand)
        if len(rest.terms) > 1:
            rest = Atom("tame", rest).term
        scale, rest = split(rest, lambda atom: bool(atom.symbols))
        powers = rest.terms[0][0] if len(rest.terms) == 1 else ((Atom("tame", rest), 1),)
        mask = self._all([self._condition(a) for a, _ in powers if a.head in CONDITIONS])
        factors = [(Array(constant(to_float(scale))), False)]
        if exponent is not ZERO:
            power = self.term(exponent)
            if mask and set(mask.axes) <= set(power.axes):  # Autodiff must not meet an overflow.
                power = Array(
                    _where(aligned(mask, power.axes), power.value, -float("inf")), power.axes
                )
            factors.append((Array(spelled("xp.exp", power.value), power.axes), False))
        factors += [self._power(a, e) for a, e in powers if a.head not in ("scale", *CONDITIONS)]
        if scales := [(a, e) for a, e in powers if a.head == "scale"]:
            factors.append((self._ratio(scales), False))
        return factors, mask

    def _ratio(self, scales: list[tuple[Atom, Exponent]]) -> Array:
        """Scales multiply and divide by turns, since a square may leave the floats."""
        values, axes = _together([self.atom(atom) for atom, _ in scales])
        result, left = expr.ONE, [exponent for _, exponent in scales]
        while any(left):
            for k, value in sorted(enumerate(values), key=lambda pair: left[pair[0]] < 0):
                if step := max(-1, min(1, left[k])):
                    result *= value if step == 1 else spelled("_power_of_size", value, float(step))
                    left[k] -= step
        return Array(result, axes)

    def _product(self, factors: list[tuple[Array, bool]], mask: Array | None) -> Array:
        """The factors with few axes are multiplied first."""
        result = Array(expr.ONE)
        for factor, divides in sorted(factors, key=lambda f: (f[1], len(f[0].axes))):
            (a, b), axes = _together([result, factor])
            result = Array(a / b if divides else a * b, axes)
        if mask is None:
            return result
        (value, keep), axes = _together([result, mask])
        if value.number is not None:
            return Array(value * spelled("_cast", keep, call("{0}.dtype", UNIT)), axes)
        return Array(_where(keep, value, 0), axes)

    def _power(self, atom: Atom, exponent: Exponent) -> tuple[Array, bool]:
        base, axes = self.atom(atom)
        if (exponent < 0 or exponent % 1) and atom not in self.poles and _is_size(atom.term):
            return Array(spelled("_power_of_size", base, float(exponent)), axes), False
        size = float(max(exponent, -exponent))
        plain = {0.5: spelled("xp.sqrt", base), 1: base, 2: base * base}
        base = plain.get(size) or spelled("xp.pow", base, size)
        return Array(base, axes), exponent < 0

    def _all(self, conditions: list[Array]) -> Array | None:
        values, axes = _together(conditions)
        return Array(reduce(lambda a, b: call("and", a, b), values), axes) if values else None

    def truth(self, term: Term) -> Array:
        """A product of conditions, as booleans."""
        return self._all([self._condition(atom) for atom in term.atoms()]) or Array(
            call(">", UNIT, int(term is ZERO))
        )

    def _condition(self, atom: Atom) -> Array:
        logical = atom.head in ("or", "not")
        sides = (
            self.truth(a) if logical else self._subscript(a) if atom.name else self.term(a)
            for a in atom.args
        )
        values, axes = _together(list(sides))
        if atom.head in ("not", "!="):
            return Array(
                spelled("xp.logical_not", values[0] if logical else call("==", *values)), axes
            )
        return Array(reduce(lambda a, b: call(atom.head, a, b), values), axes)

    def _subscript(self, term: Term) -> Array:
        if term.atom and "#" in term.atom.name:
            return Array(spelled("_positions", self.length(size_of(term.atom)), UNIT), (term.atom,))
        return self.term(term)

    def length(self, size: str) -> Expr:
        name, shape = next(pair for pair in self.problem.shapes.items() if size in pair[1])
        return call(f"{{0}}.shape[{shape.index(size) - len(shape)}]", named(name))

    def _atom(self, atom: Atom) -> Array:
        head = atom.head
        if head == "symbol":
            is_size = atom.name in self.problem.sizes
            return Array(self.length(atom.name) * UNIT if is_size else self.inputs[atom.name])
        if head == "entry":
            return self._entry(atom)
        if head in REDUCTIONS:
            return self._sum(atom) if head == "sum" else self._choice(atom)
        if head in ("group", "tame"):
            return self.term(atom.arg)
        if head == "piecewise":
            parts = [self.truth(atom.args[1]), *map(self.term, atom.args[::2])]
            (when, then, otherwise), axes = _together(parts)
            return Array(_where(when, then, otherwise), axes)
        if head == "log" and is_beside_one(atom.arg):
            small, axes = self.term(atom.arg - 1)
            return Array(spelled("xp.log1p", small), axes)
        values, axes = _together([self.term(arg) for arg in atom.args])
        return Array(self._function(atom, values), axes)

    def _function(self, atom: Atom, values: list[Expr]) -> Expr:
        u = values[0]
        if atom.head == "kernel":
            return call(f"_through(_kernels_{atom.name}, {atom.args[1]!r}, {{0}})", u)
        if atom.head == "scale":
            return spelled("_scale_of", u)
        if atom.head == "Heaviside":
            return 0.5 * spelled("xp.sign", u) + 0.5
        if atom.head == "pow":
            guarded = _is_size(atom.arg) and atom.arg.atom not in self.poles
            return spelled("_power_of_size" if guarded else "xp.pow", *map(as_array, values))
        if atom.head not in ("max", "min"):
            return spelled(f"xp.{_NAMES.get(atom.head, atom.head)}", u)

        def better(a: Expr, b: Expr) -> Expr:
            if b.number is None:
                return spelled(f"xp.{atom.head}imum", a, b)
            return _where(
                call("<=" if atom.head == "max" else ">=", a, b), b, a
            )  # No slope at a tie.

        best = reduce(better, sorted(values, key=lambda value: value.number is not None))
        return spelled("_held", best) if atom.name == "peak" else best

    def _entry(self, atom: Atom) -> Array:
        value, subscripts = self.inputs[name_of(atom)], list(atom.args[1:])
        for k, subscript in reversed(list(enumerate(subscripts))):
            after = len(subscripts) - k - 1
            if subscript.rational is not None:
                value = call(f"{{0}}[..., {subscript!r}{', :' * after}]", value)
            elif "#" not in repr(subscript):
                value = spelled(
                    "_picked", value, self.term(subscript).value, UNIT, options=f"{k}, {after}"
                )
            else:
                continue
            del subscripts[k]
        axes = tuple(subscript.atoms()[0] for subscript in subscripts)
        distinct = tuple(dict.fromkeys(axes))
        return Array(
            value if axes == distinct else _einsum("xp.einsum", [Array(value, axes)], distinct),
            distinct,
        )

    def _sum(self, atom: Atom) -> Array:
        i, whole = bound(atom), atom.args[1] * atom.args[2]
        if len(parts := list(whole.summands())) > 1:
            if all(map(_is_matrix_product, parts)) and all(i in free(part) for part in parts):
                sums = (Atom("sum", i.term, ONE, part) for part in parts)
                values, axes = _together([self._sum(each) for each in sums])
                return Array(reduce(add, values), axes)
            return _reduced("_total", self.term(whole), i)
        factors, mask = self._factors(whole)
        axes = tuple(dict.fromkeys(j for array, _ in factors for j in array.axes))
        if mask or all(len(array.axes) in (0, len(axes)) for array, _ in factors):
            return _reduced("_total", self._product(factors, mask), i)
        # The factors differ in their axes, so this is a product of matrices.
        (scale, _), *rest = factors
        arrays = [Array(1 / a.value, a.axes) if divides else a for a, divides in rest]
        kept = tuple(j for j in axes if j is not i)
        return Array(scale.value * _einsum("_contracted", arrays, kept), kept)

    def _choice(self, atom: Atom) -> Array:
        if atom.head == "logsumexp":
            return self.term(atom.term)
        body = self.term(atom.args[2])
        if atom.args[1] is not ONE:
            (value, keep), axes = _together([body, self.truth(atom.args[1])])
            body = Array(_where(keep, value, float("inf" if atom.head == "amin" else "-inf")), axes)
        value, axes = _reduced(
            "_largest" if atom.head == "amax" else f"xp.{atom.head}", body, bound(atom)
        )
        return Array(spelled("_held", value) if atom.name == "peak" else value, axes)


def _reduced(function: str, array: Array, i: Atom) -> Array:
    axis = array.axes.index(i) - len(array.axes)
    return Array(
        spelled(function, array.value, options=f"{axis}"),
        tuple(j for j in array.axes if j is not i),
    )


@remembered
def _poles(term: Term) -> frozenset[Atom]:
    """What its value is divided by. A condition only chooses."""
    powers = [pair for m, _ in term.terms for pair in m if pair[0].head not in CONDITIONS]
    inner = (_poles(arg) for atom, _ in powers for arg in atom.args)
    return frozenset(atom for atom, exponent in powers if exponent < 0).union(*inner)


def _is_size(term: Term) -> bool:
    """Whether it is a sum of powers, as under a norm. A compiled function may hide the power."""
    is_sum = term.atom is not None and term.atom.head == "sum"
    return bool(power_sum(term)) or (is_sum and any(a.head == "kernel" for a in term.all_atoms()))


def _lateness(summand: Term) -> tuple[bool, bool]:
    return any(atom.head == "log" for atom in summand.atoms()), summand.terms[0][1] < 0


def _is_matrix_product(summand: Term) -> bool:
    """Whether its factors together have more axes than any one of them."""
    return all(free(atom.term) < free(summand) for atom in summand.atoms())
