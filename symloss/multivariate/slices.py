"""A loss of several variables along one line, as a loss of one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count

from symloss import reading
from symloss.algebra.budget import LOCK, Undecided
from symloss.algebra.terms import ONE, ZERO, Atom, Term, symbol
from symloss.errors import LossError
from symloss.formula.tree import Node, apply, number
from symloss.formula.tree import symbol as named
from symloss.model import Domain, Loss, Variable
from symloss.multivariate.evaluation import Values, ball, sample_values
from symloss.multivariate.indexed import replaced
from symloss.multivariate.notation import scalar_node, text
from symloss.multivariate.problem import Problem, lower, problem
from symloss.multivariate.samples import Instance, Line, Point, T, instances
from symloss.parse import parse_value
from symloss.parse.messages import quoted, within
from symloss.pieces.family import parameter_regions

_MOST_ENTRIES = 200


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
    """
    loss = reading.loss(source)
    if not loss.is_multivariate:
        return loss
    with LOCK:
        loss = _with_defaults(loss)
        whole, given = problem(loss), dict(at or {})
        instance = _instance(whole, given, {} if isinstance(along, str | None) else along)
        parameters = {symbol(n): lower(value) for n, value in loss.at_defaults().values.items()}
        for line in _lines(instance, along, _entries(instance, given), parameters):
            try:
                return reading.loss(_restricted(loss, line))
            except (ZeroDivisionError, Undecided):
                continue
    raise LossError(f"{loss.title} has no value there, or the point is outside its domain.")


def in_cosines(loss: Loss) -> Loss | None:
    """A loss of one vector of angles in [0, pi], as a function of their cosines."""
    angles, *others = loss.variables
    if others or not angles.shape or angles.domain != Domain(number(0), Node("pi"), True, True):
        return None
    name = _unused("cosine", loss)
    cosines = Variable(name, Domain(number(-1), number(1), True, True), True, angles.shape)
    inner = {angles.name: apply("acos", named(name))}
    rules = tuple(rule.substitute(inner) for rule in loss.assumptions)
    return replace(
        loss, formula=loss.formula.substitute(inner), variables=(cosines,), assumptions=rules
    )


def _unused(stem: str, loss: Loss) -> str:
    taken = {p.name for p in loss.parameters if not p.is_data} | {
        *(stem != "t") * loss.formula.symbols()
    }
    return next(name for k in count() if (name := stem + "_" * k) not in taken)


def _with_defaults(loss: Loss) -> Loss:
    """A parameter with no default gets a value that is allowed, so that the slice can be drawn."""
    region = min(parameter_regions(loss.at_defaults()), key=lambda region: -len(region.fixed))
    chosen = {p.name: scalar_node(value) for p, value in sample_values(region).items()}
    filled = (replace(p, default=p.default or chosen.get(p.name)) for p in loss.parameters)
    return replace(loss, parameters=tuple(filled))


def _instance(whole: Problem, at: Mapping[str, object], along: Mapping[str, object]) -> Instance:
    """The sizes that the given arrays have, and small ones for the rest."""
    if not (smallest := instances(whole)):
        raise LossError(f"{whole.loss.title} has too many entries to take a slice of.")
    sizes, labels = dict(smallest[0].sizes), dict(smallest[0].labels)
    for name, value in (*at.items(), *along.items()):
        if name not in (*whole.shapes, *labels):
            raise LossError(f"{whole.loss.title} takes {whole.loss.signature}, not {quoted(name)}.")
        for size, length in zip(whole.shapes.get(name, ()), _lengths(value), strict=False):
            sizes |= {size: max(length, whole.sizes[size])} if isinstance(size, str) else {}
    instance = Instance(whole, sizes, labels)
    for name in labels.keys() & at.keys():
        (length,) = instance.lengths((whole.labels[name],))
        if at[name] not in range(length):
            raise LossError(f"The label {name} must be a whole number from 0 to {length - 1}.")
        labels[name] = range(length).index(at[name])  # type: ignore[arg-type]
    if (
        max(sizes.values(), default=0) > _MOST_ENTRIES
        or sum(map(len, instance.entries.values())) > _MOST_ENTRIES
    ):
        raise LossError(
            f"The arrays are too large for a slice: the limit is {_MOST_ENTRIES} entries."
        )
    return instance


def _rows(value: object) -> Sequence[object] | None:
    value = value.tolist() if hasattr(value, "tolist") else value
    return value if isinstance(value, list | tuple) else None


def _lengths(value: object) -> list[int]:
    rows = _rows(value)
    return [] if rows is None else [len(rows), *(_lengths(rows[0]) if rows else ())]


def _entries(instance: Instance, arrays: Mapping[str, object]) -> dict[Atom, Term]:
    def flat(value: object, lengths: list[int]) -> list[Term]:
        rows = _rows(value)
        if (rows and len(rows)) != (lengths[0] if lengths else None):
            raise LossError(f"Its shape must be {tuple(wanted)}.")
        return (
            [x for row in rows for x in flat(row, lengths[1:])]
            if rows
            else [lower(parse_value(value))]
        )

    found: dict[Atom, Term] = {}
    for name in arrays.keys() & instance.entries.keys():
        wanted = instance.lengths(instance.problem.shapes[name])
        with within(f"In the value of {name}"):
            found |= zip(instance.entries[name], flat(arrays[name], wanted), strict=True)
    return found


def _lines(
    instance: Instance, along: str | Mapping[str, object] | None, given: Point, parameters: Values
) -> Iterator[Line]:
    """Lines that suit the request. Those through a point with nothing special about it come first."""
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
    points = [{**point, **given} for point in instance.points(parameters, interior=True)]

    def is_dull(point: Point) -> bool:
        nearby = (Line(instance, point, direction).at(ONE * k / 16) for k in (-1, 0, 1))
        before, here, after = (ball(term, near, parameters) for near in nearby)
        return not here.is_finite() or (before.overlaps(here) and here.overlaps(after))

    for point in sorted(points, key=lambda point: (is_dull(point), len(set(point.values())) < 2)):
        if instance.allows(point, parameters):
            yield Line(instance, {**point, **start}, direction)


def _restricted(loss: Loss, line: Line) -> Loss:
    if (span := line.span) is None:
        raise Undecided("the line leaves the domain at once")
    name = _unused("t", loss)
    formula = replaced(line.along(line.instance.problem.term), {T: symbol(name).term}.get)
    scalars = tuple(p for p in loss.parameters if not p.is_data)
    known = {p.name for p in scalars}
    return replace(
        loss,
        formula=scalar_node(formula),
        variables=(Variable(name, Domain(scalar_node(span.lo), scalar_node(span.hi), *span[2:])),),
        parameters=scalars,
        assumptions=tuple(a for a in loss.assumptions if set(a.symbols()) <= known),
        notes=(f"It is the slice at {line.instance.describe(line.at(symbol(name).term))}.",),
    )
