"""The ranges that go without saying. Each yields to whatever the user states."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from symloss.formula.constants import rational
from symloss.formula.names import is_target
from symloss.formula.tree import Node, apply, symbol
from symloss.functions import FUNCTIONS
from symloss.model import Domain, Loss, Parameter, Presumption, Variable
from symloss.parse.functions import ONE, ZERO, minus
from symloss.parse.occurrences import bounds_on
from symloss.parse.roles.enclosures import NONNEGATIVE, bounds_from, enclosure
from symloss.parse.roles.guessing import is_weight

PROBABILITY_TARGETS = ("q", "t", "g")  # Besides the usual names of targets.
POSITIVE = Domain(ZERO)

_NEEDED = "{} is taken as positive, since the formula needs that."
_NOTES = {
    "positive": "{} has no value or assumption, so it is taken as positive.",
    "nonnegative": "{} is a weight or a mask, so it is taken as nonnegative.",
    "probability": "{} is the target of a probability, so it is taken to lie in [0, 1].",
    "real": "{} is the target, and may be any real number.",
}


def conditions(name: str, presumed: Presumption | None) -> list[Node]:
    x = symbol(name)
    match presumed:
        case "positive":
            return [apply(">", x, ZERO)]
        case "nonnegative":
            return [apply(">=", x, ZERO)]
        case "probability":
            return [apply("<=", ZERO, x), apply("<=", x, ONE)]
    return []


def without_presumptions(loss: Loss) -> Loss:
    """The loss with only what was stated of it."""
    made = [c for p in loss.parameters for c in conditions(p.name, p.presumed)]
    names = [v.name for v in loss.variables] + [p.name for p in loss.parameters]
    notes = {note.format(name) for note in (_NEEDED, *_NOTES.values()) for name in names}
    variables = (
        replace(v, domain=Domain()) if _NEEDED.format(v.name) in loss.notes else v
        for v in loss.variables
    )
    return replace(
        loss,
        variables=tuple(variables),
        assumptions=tuple(a for a in loss.assumptions if a not in made),
        notes=tuple(note for note in loss.notes if note not in notes),
    )


def with_presumptions(loss: Loss) -> Loss:
    """The loss with a range for each name of which nothing is stated, and a note that says so."""
    needed = _needed_positive(loss)
    spoken_of = {n for a in loss.assumptions if not _normalises(a) for n in a.symbols()}
    variables = [
        v.name
        for v in loss.variables
        if v.name in needed - spoken_of and v.domain == Domain() and not v.domain_given
    ]
    ranges = {
        p.name: _presumption(p, loss, needed)
        for p in loss.parameters
        if p.presumed and p.name not in spoken_of and p.label_of is None
        if p.value is None or any(a.stands_for == p.name for a in loss.arguments)
    }
    positive = {*variables, *(name for name, presumed in ranges.items() if presumed == "positive")}
    contradicted = _contradicted(loss, positive)
    variables = [name for name in variables if name not in contradicted]
    domains = dict.fromkeys(contradicted, Domain()) | dict.fromkeys(variables, POSITIVE)
    ranges |= dict.fromkeys(contradicted & ranges.keys(), "real")

    notes = [_NEEDED.format(name) for name in variables]
    for p in loss.parameters:
        presumed = ranges.get(p.name)
        is_the_target = (loss.signature, p.name) == ("f", "y")
        if presumed and not p.value and (presumed != "real" or is_the_target):
            is_needed = presumed == "positive" and (p.is_data or p.per_sample)
            notes.append((_NEEDED if is_needed else _NOTES[presumed]).format(p.name))
    assumptions = (c for name, presumed in ranges.items() for c in conditions(name, presumed))
    return replace(
        loss,
        variables=tuple(replace(v, domain=domains.get(v.name, v.domain)) for v in loss.variables),
        parameters=tuple(replace(p, presumed=ranges.get(p.name)) for p in loss.parameters),
        assumptions=tuple(dict.fromkeys([*loss.assumptions, *assumptions])),
        notes=(*loss.notes, *notes),
    )


def _normalises(assumption: Node) -> bool:
    """Whether it is such as sum(q) == 1, which is said of an array that is not negative."""
    match assumption:
        case Node("==", (Node("sum", (Node("symbol"),)), total)):
            return total == ONE
    return False


def _presumption(p: Parameter, loss: Loss, needed: Collection[str]) -> Presumption:
    if p.value is not None:  # The default of an argument, for which a call may pass another value.
        value = rational(p.value)
        return "real" if value is None or value < 0 else "positive" if value else "nonnegative"
    is_datum = p.is_data or p.per_sample
    if p.name in needed and not (is_datum and loss.arguments):
        return "positive"
    if is_datum and is_weight(p.name, loss.formula):
        return "nonnegative"
    if p.presumed == "probability" or _is_a_probability(p, loss):
        return "probability"
    return "real" if is_datum or (p.name == "x" and loss.is_multivariate) else "positive"


def _is_a_probability(p: Parameter, loss: Loss) -> bool:
    """Whether it is the target of a probability: of p or, in code, of any that has a logarithm."""
    beside_p = any(map(_is_presumed_probability, loss.variables))
    may_be_target = p.name in PROBABILITY_TARGETS
    if beside_p and (is_target(p.name) or (may_be_target and (p.is_data or p.per_sample))):
        return True
    products = (node for node in loss.formula.walk() if node.op == "mul")
    logarithmic = (node for node in products if any(part.op == "log" for part in node.walk()))
    factors = {f.args[0] if f.op == "neg" else f for node in logarithmic for f in node.args}
    weighs_both = {symbol(p.name), minus(ONE, symbol(p.name))} <= factors
    is_named_so = may_be_target or is_target(p.name)
    return weighs_both and is_named_so and (beside_p or bool(loss.arguments))


def _needed_positive(loss: Loss) -> set[str]:
    """In several variables, the names that are factors under a logarithm, a root or a bar.

    Code has a value wherever it runs, so there a name must be all that is under a logarithm.
    """
    if not loss.is_multivariate:
        return set()
    from symloss.parse.sizes import scalarised  # A loss of one variable starts without it.

    found: set[str] = set()
    # A divisor that is also in an exponent is a shape, as in Box-Cox, and may have either sign.
    exponents = (node.args[1] for node in loss.formula.walk() if node.op == "pow")
    shapes = {name for exponent in exponents for name in exponent.symbols()}
    for op, operand in _restricted(scalarised(loss).formula):
        factors = list(
            _factors(operand, through_powers=op in ("log", "div") and not loss.arguments)
        )
        if not loss.arguments or (op == "log" and len(set(operand.symbols())) == 1):
            found.update(name for name in factors if op != "div" or name not in shapes)
    return found


def _restricted(node: Node) -> Iterator[tuple[str, Node]]:
    """Each operand that may not be any number, outside the branches of a choice."""
    if node.op in ("sqrt", "div"):
        yield node.op, node.args[-1]
    elif node.op in FUNCTIONS and FUNCTIONS[node.op].domain == FUNCTIONS["log"].domain:
        yield "log", node.args[0]
    elif node.op == "pow":
        exponent = rational(node.args[1])
        if exponent is None or exponent < 0 or exponent.denominator > 1:
            yield "pow", node.args[0]
    if node.op != "piecewise":
        for arg in node.args:
            yield from _restricted(arg)


def _factors(node: Node, through_powers: bool) -> Iterator[str]:
    if node.op == "symbol":
        yield str(node.value)
    elif node.op == "entry" and all(index.op != "number" for index in node.args):
        yield str(node.args[0].value)
    elif node.op in ("mul", "div") and all((rational(arg) or 0) >= 0 for arg in node.args):
        if all(arg.op != "neg" for arg in node.args):
            yield from (name for arg in node.args for name in _factors(arg, through_powers))
    elif node.op == "pow" and through_powers:
        yield from _factors(node.args[0], through_powers)


def _contradicted(loss: Loss, positive: Collection[str]) -> set[str]:
    """The names with a presumed range that leaves a logarithm, a root or the domain nothing."""
    bounds = {
        p.name: bounds_from(p.name, bounds_on(p.name, loss.assumptions)) for p in loss.parameters
    }
    for v in loss.variables:
        bounds[v.name] = enclosure(v.domain.lower, {})[0], enclosure(v.domain.upper, {})[1]
    bounds |= {name: enclosure(value, {}) for name, value in loss.values.items()}
    bounds |= dict.fromkeys(set(positive) - loss.values.keys(), NONNEGATIVE)
    operands = [operand for op, operand in _restricted(loss.formula) if op in ("log", "sqrt")]
    widths = [minus(v.domain.upper, v.domain.lower) for v in loss.variables]
    empty = (node for node in (*operands, *widths) if enclosure(node, bounds)[1] <= 0)
    presumed = {*positive, *(v.name for v in loss.variables if _is_presumed_probability(v))}
    return presumed.intersection(name for node in empty for name in node.symbols())


def _is_presumed_probability(variable: Variable) -> bool:
    return variable.name == "p" and variable.domain != Domain() and not variable.domain_given
