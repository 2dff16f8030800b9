"""A loss of several variables along one line, as a loss of one."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from numbers import Integral

from symloss import reading
from symloss.errors import LossError
from symloss.formula.tree import Node, apply, number
from symloss.formula.tree import symbol as named
from symloss.model import Domain, Loss, Variable
from symloss.multivariate.building import replaced
from symloss.multivariate.evaluation import Values, ball, sample_values
from symloss.multivariate.lines import Line, T, line_through
from symloss.multivariate.notation import scalar_node, text
from symloss.multivariate.problem import Problem, lower, problem
from symloss.multivariate.samples import MOST_ENTRIES, Instance, Point, instances
from symloss.parse import parse_value
from symloss.parse.messages import quoted, within
from symloss.pieces.family import parameter_regions
from symloss.terms import ONE, ZERO, Atom, Term, symbol
from symloss.terms.budget import LOCK, optional


class SliceNote(str):
    """The note that says where a slice lies. A plot shows just its `place`."""

    place: str

    def __new__(cls, place: str) -> SliceNote:
        self = super().__new__(cls, f"It is the slice at {place}.")
        self.place = place
        return self

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return SliceNote, (self.place,)


def slice_of(
    source: object,
    /,
    along: str | Mapping[str, object] | None = None,
    at: Mapping[str, object] | None = None,
) -> Loss:
    """The loss as a function of one number t, for `analyze`, `lambdify` and the plots.

    Args:
        source: A loss, or whatever `symloss.loss` reads. A loss of one variable is its own slice.
        along: The entry that is t, such as `"f[0]"`, by default the first of the first variable.
            Or a direction for each variable that moves, such as `{"f": [1, -1]}`.
        at: Values for the arrays and labels, such as `{"f": [0, 2], "y": 0}`. What is left out is
            given simple values. The slice's notes say which.

    >>> print(slice_of("softmax_cross_entropy", along="f[0]", at={"f": [0, 0, 0], "y": 0}))
    softmax_cross_entropy(t) = log(exp(t) + 2) - t
    """
    loss = reading.loss(source)
    if not loss.is_multivariate:
        return loss
    if obstacle := problem(loss).obstacle:
        raise LossError(f"{quoted(loss.title)} cannot be sliced: {obstacle}.")
    with LOCK:
        loss, given = _with_defaults(loss), dict(at or {})
        steps = {} if isinstance(along, str | None) else along
        instance = _instance(problem(loss), [*given.items(), *steps.items()])
        parameters = {symbol(name): lower(v) for name, v in loss.at_defaults().values.items()}
        for line in _lines(instance, along, _entries(instance, given), parameters):
            with optional():
                return reading.loss(_restricted(loss, line))
    raise LossError(f"{loss.title} has no value on that line, or the line is outside its domain.")


def in_cosines(loss: Loss) -> Loss | None:
    """A loss of one vector of angles in [0, pi], as a function of their cosines."""
    angles, *others = loss.variables
    if others or not angles.shape or angles.domain != Domain(number(0), Node("pi"), True, True):
        return None
    name = _unused("cosine", loss.formula.symbols())
    cosines = Variable(name, Domain(number(-1), number(1), True, True), True, angles.shape)
    inner = {angles.name: apply("acos", named(name))}
    rules = tuple(rule.substitute(inner) for rule in loss.assumptions)
    formula = loss.formula.substitute(inner)
    return replace(loss, formula=formula, variables=(cosines,), assumptions=rules)


def _unused(stem: str, taken: Collection[str]) -> str:
    return next(name for k in count() if (name := stem + "_" * k) not in taken)


def _with_defaults(loss: Loss) -> Loss:
    """A parameter with no default gets a value that is allowed, so that the slice can be drawn."""
    region = max(parameter_regions(loss.at_defaults()), key=lambda region: len(region.fixed))
    chosen = {p.name: scalar_node(value) for p, value in sample_values(region).items()}
    filled = (replace(p, default=p.default or chosen.get(p.name)) for p in loss.parameters)
    return replace(loss, parameters=tuple(filled))


def _instance(whole: Problem, given: list[tuple[str, object]]) -> Instance:
    """The sizes and the labels that are given, and small ones for the rest."""
    too_large = LossError(
        f"The arrays are too large to slice: the limit is {MOST_ENTRIES} entries."
    )
    if not (smallest := instances(whole)):
        raise too_large
    sizes, labels = dict(smallest[0].sizes), dict(smallest[0].labels)
    for name, value in given:
        if name not in (*whole.shapes, *labels):
            raise LossError(f"{whole.loss.title} takes {whole.loss.signature}, not {quoted(name)}.")
        for size, length in zip(whole.shapes.get(name, ()), _lengths(value), strict=False):
            sizes |= {size: max(length, whole.sizes[size], 1)} if isinstance(size, str) else {}
    for name, size in whole.labels.items():
        allowed = list(range(size if isinstance(size, int) else sizes[size]))
        label = dict(given).get(name, labels[name] % len(allowed))
        if not isinstance(label, Integral) or int(label) not in allowed:
            raise LossError(f"The label {name} must be a whole number from 0 to {allowed[-1]}.")
        labels[name] = int(label)
    if not (instance := Instance(whole, sizes, labels)).is_small:
        raise too_large
    return instance


def _rows(value: object) -> Sequence[object] | None:
    value = value.tolist() if hasattr(value, "tolist") else value
    return value if isinstance(value, list | tuple) else None


def _lengths(value: object) -> list[int]:
    rows = _rows(value)
    return [] if rows is None else [len(rows), *(_lengths(rows[0]) if rows else ())]


def _entries(instance: Instance, arrays: Mapping[str, object]) -> dict[Atom, Term]:
    found: dict[Atom, Term] = {}
    for name in (name for name in arrays if name in instance.entries):
        values, shape = [arrays[name]], tuple(instance.lengths(name))
        with within(f"In the value of {name}"):
            for length in shape:
                if any(len(_rows(value) or ()) != length for value in values):
                    raise LossError(f"Its shape must be {shape}.")
                values = [row for value in values for row in _rows(value) or ()]
            found |= zip(instance.entries[name], map(lower, map(parse_value, values)), strict=True)
    return found


def _lines(
    instance: Instance, along: str | Mapping[str, object] | None, given: Point, parameters: Values
) -> Iterator[Line]:
    """Lines that suit the request. Those on which the loss is finite and varies come first."""
    moving = [x for name in instance.problem.variables for x in instance.entries[name]]
    if isinstance(along, str | None):
        by_name = {text(x.term).replace(" ", ""): x for x in moving}
        if (axis := moving[0] if along is None else by_name.get(along.replace(" ", ""))) is None:
            example = text(moving[0].term)
            raise LossError(f"{quoted(str(along))} is not an entry of a variable, as {example} is.")
        direction, start = {axis: ONE}, {axis: ZERO}
    else:
        direction, start = {x: d for x, d in _entries(instance, along).items() if d is not ZERO}, {}
        if not direction or not set(direction) <= set(moving):
            raise LossError("A direction must move the variables, and only them.")
    term = instance.written_out(instance.problem.term)

    def is_flat_or_uniform(point: Point) -> tuple[bool, bool]:
        a, b, c = (ball(term, point, parameters, (ONE * k / 16, direction)) for k in (-1, 0, 1))
        return not b.is_finite() or (a.overlaps(b) and b.overlaps(c)), len(set(point.values())) < 2

    points = [{**point, **given} for point in instance.points(parameters, interior=True)]
    for point in sorted(points, key=is_flat_or_uniform):
        line = line_through(instance, {**point, **start}, direction)
        if line and instance.allows(point, parameters):
            yield line


def _restricted(loss: Loss, line: Line) -> Loss:
    scalars = {p.name: p for p in loss.parameters if not p.is_data}
    t, (lo, hi, *closed) = symbol(_unused("t", scalars)), line.span
    formula = replaced(line.along(line.instance.problem.term), {T: t.term}.get)
    return replace(
        loss,
        formula=scalar_node(formula),
        variables=(Variable(t.name, Domain(scalar_node(lo), scalar_node(hi), *closed)),),
        parameters=tuple(scalars.values()),
        assumptions=tuple(a for a in loss.assumptions if set(a.symbols()) <= set(scalars)),
        notes=(SliceNote(line.instance.describe(line.at(t.term))),),
    )
