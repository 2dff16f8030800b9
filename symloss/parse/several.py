"""Decide what each name is in a loss of several variables: a variable, data or a parameter."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from symloss.errors import LossError
from symloss.formula.constants import rational
from symloss.formula.names import PREDICTIONS, TARGETS, USUAL_VARIABLES
from symloss.formula.printing import to_text
from symloss.formula.tree import ARRAY_OPERATIONS, Node, apply, symbol
from symloss.model import DEFAULT_DOMAINS, Domain, Loss, Parameter, Shape, Variable
from symloss.parse import domain_between, limits, parse_assumptions, parse_domain
from symloss.parse.calls import Parsed
from symloss.parse.cursor import Cursor
from symloss.parse.functions import ONE, ZERO, relation
from symloss.parse.messages import within
from symloss.parse.ranks import guess_ranks
from symloss.parse.sizes import bounds_on, infer_shapes, labels_in, spelled
from symloss.parse.tokens import checked_name

_USUAL = (*USUAL_VARIABLES[:3], *PREDICTIONS, "logits", "scores", "box", "w", "x", "p")
_POSITIVE = Domain(ZERO)
_FEWEST_CORNERS = 4  # As parameters, so many would have too many cases.

Signature = dict[str, Shape | None]  # None leaves the shape to be guessed.


class _Datum(Parameter):
    """How release 0.1.0 pickled a corner of a true box."""

    is_coordinate = True


def new_loss(parsed: Parsed, var: str | None, valued: Collection[str]) -> Loss:
    names, notes = parsed.formula.symbols(), list(parsed.notes)
    variables, data = _signature(var) if var is not None else (_usual(parsed, valued), {})
    for name in {**variables, **data}.keys() - set(names):
        raise LossError(
            f"{name} is not in the formula, which has {', '.join(names) or 'no names'}."
        )
    declared = {n: shape for n, shape in {**variables, **data}.items() if shape is not None}
    shapes, labels, lengths, remarks = infer_shapes(
        parsed.formula, variables, declared, {*data}, valued
    )
    notes += remarks
    if guessed := [n for n in shapes if shapes[n] and n not in declared]:
        notes.append(f"The shape of {' and of '.join(guessed)} is inferred. Give var to change it.")
    if guessed and len(variables) == 1 and (one := _of_one_sample(parsed.formula)):
        notes.append(
            f"The verdicts are for all the samples together. The loss of one, {one}, has further "
            "properties, and is the form to plot, compare and train with."
        )

    constrained = {name for assumption in parsed.assumptions for name in assumption.symbols()}
    parameters = []
    for name in dict.fromkeys([*data, *names, *sorted(constrained)]):
        if name not in variables and name not in lengths:
            found = Parameter(
                name, shape=shapes.get(name, ()), label_of=labels.get(name), per_sample=name in data
            )
            is_real = found.is_data or name in (*constrained, *data, *TARGETS, "x")
            parameters.append(replace(found, presumed_positive=not is_real))
    usual = {} if {"a", "p", "n"} <= set(names) else DEFAULT_DOMAINS  # In a triplet, p is a point.
    moving = (Variable(n, usual.get(n, Domain()), shape=shapes[n]) for n in variables)
    loss = Loss(parsed.formula, tuple(moving), tuple(parameters), parsed.assumptions)
    formula = loss.formula if loss.is_multivariate else loss.formula.unnamed()
    return replace(loss, formula=formula, notes=tuple(notes))


def refined(loss: Loss, var: str | None, domain: object) -> Loss:
    """The loss with other variables, of which the former ones become data, or another domain."""
    if var is not None:
        loss = _with_variables(loss, var)
    if domain is None:
        return loss
    with within("In the domain"):
        names = [variable.name for variable in loss.variables]
        if not isinstance(domain, str) or domain.strip()[:1] in "([":
            spans, rest = dict.fromkeys(names, parse_domain(domain, names[0])), []
        else:
            conditions = parse_assumptions(domain)[0]
            spans = {n: domain_between(own, n) for n in names if (own := bounds_on(n, conditions))}
            rest = [c for c in conditions if not any(bounds_on(name, [c]) for name in names)]
        ends = (end for span in spans.values() for end in (span.lower, span.upper))
        known = {*names, *(parameter.name for parameter in loss.parameters)}
        if any(end.symbols() for end in ends) or any(set(c.symbols()) - known for c in rest):
            raise LossError("Its ends must be numbers, and its names must be in the formula.")
    variables = tuple(
        replace(v, domain=spans[v.name], domain_given=True) if v.name in spans else v
        for v in loss.variables
    )
    return replace(loss, variables=variables, assumptions=(*loss.assumptions, *rest))


def completed(loss: Loss) -> Loss:
    """The loss with the ranges that go without saying, such as sigma > 0 beside log(sigma)."""
    positive = set(_must_be_positive(spelled(loss).formula))
    spoken_of = {name for assumption in loss.assumptions for name in assumption.symbols()}
    notes, assumptions, variables = list(loss.notes), list(loss.assumptions), []
    for v in loss.variables:
        if v.name in positive and v.domain == Domain() and not v.domain_given:
            v = replace(v, domain=_POSITIVE)
            notes.append(f"{v.name} is taken as positive, since the formula needs that.")
        variables.append(v)
    probabilities = any(v.name == "p" and not v.domain_given for v in variables)
    for p in loss.parameters:
        has_range = bounds_on(p.name, loss.assumptions) if p.shape else p.name in spoken_of
        if has_range or p.value or p.label_of is not None:
            continue
        if p.name in positive:
            assumptions.append(apply(">", symbol(p.name), ZERO))
            notes.append(f"{p.name} is taken as positive, since the formula needs that.")
        elif probabilities and p.name in (*TARGETS, "q", "t", "g"):
            assumptions += [apply("<=", ZERO, symbol(p.name)), apply("<=", symbol(p.name), ONE)]
            notes.append(
                f"{p.name} is the target of a probability, so it is taken to lie in [0, 1]."
            )
    if len(corners := _corners(loss)) >= _FEWEST_CORNERS:
        notes.append(f"{', '.join(p.name for p in corners)} are taken as data, as a true box is.")
        data = (replace(p, is_coordinate=True) if p in corners else p for p in loss.parameters)
        loss = replace(loss, parameters=tuple(data))
    return replace(
        loss, variables=tuple(variables), assumptions=tuple(assumptions), notes=tuple(notes)
    )


def _text(var: object) -> str:
    return ", ".join(map(str, var)) if isinstance(var, list | tuple) else str(var)


def _signature(var: str) -> tuple[Signature, Signature]:
    """The variables and the data in text such as "mu[K, D]; X[N, D]". `s[]` is a scalar."""
    groups: list[Signature] = [{}]
    with within("In the variables"):
        cursor = Cursor(_text(var))
        while True:
            cursor.expect("name", "a name")
            name = checked_name(cursor.previous.text)
            if any(name in group for group in groups):
                raise cursor.error(cursor.previous, f"{name} is given twice.")
            groups[-1][name] = _shape(cursor) if cursor.skip("[") else None
            if len(groups) == 1 and cursor.skip(";"):
                groups.append({})
            elif not cursor.skip(","):
                break
        if cursor.next.kind != "end":
            raise cursor.unexpected("a comma")
    return groups[0], groups[-1] if len(groups) > 1 else {}


def _shape(cursor: Cursor) -> Shape:
    sizes: list[int | str] = []
    while not cursor.skip("]"):
        if sizes:
            cursor.expect(",", "',' or ']'")
        token = cursor.next
        if token.kind != "name" and not (token.text.isdigit() and token.value):
            raise cursor.unexpected("a length: a name, or a whole number above 0")
        if len(sizes) == limits.MAX_RANK:
            raise cursor.error(token, f"An array has at most {limits.MAX_RANK} axes.")
        sizes.append(checked_name(token.text) if token.kind == "name" else int(token.value))
        cursor.take()
    return tuple(sizes)


def _usual(parsed: Parsed, valued: Collection[str]) -> Signature:
    labels = labels_in(parsed.formula)
    names = [n for n in parsed.formula.symbols() if n not in valued and n not in labels]
    if heading := [name for name in parsed.arguments if name in names and name not in TARGETS]:
        return dict.fromkeys(heading)
    ranks = guess_ranks(parsed.formula, (), valued)
    arrays = [name for name in names if ranks[name] and name not in TARGETS] or names
    if usual := [name for name in _USUAL if name in arrays] or arrays * (len(arrays) == 1):
        return {usual[0]: None}
    listed = ", ".join(arrays[:10])
    raise LossError(f'Which names are the variables? List them with var, as in "{listed or "f"}".')


def _corners(loss: Loss) -> list[Parameter]:
    """The numbers without values that a max or a min sets against a variable."""
    moving = {symbol(variable.name) for variable in loss.variables if not variable.shape}
    choices = (node.args for node in loss.formula.unnamed().walk() if node.op in ("max", "min"))
    rivals = {arg for args in choices if moving.intersection(args) for arg in args}
    unset = (p for p in loss.parameters if not (p.value or p.default or p.is_data))
    return [p for p in unset if symbol(p.name) in rivals]


def _of_one_sample(formula: Node) -> str | None:
    """What a plain sum or mean is taken of, if it acts entry by entry."""
    if formula.op not in ("sum", "mean") or len(formula.args) != 1:
        return None
    is_plain = all(node.op not in ARRAY_OPERATIONS for node in formula.args[0].walk())
    return to_text(formula.args[0], caret=True) if is_plain else None


def _with_variables(loss: Loss, var: str) -> Loss:
    """What was known of each name, its shape and its range, stays known."""
    inputs: list[Variable | Parameter] = [*loss.variables, *loss.parameters]
    shapes, (chosen, data) = {each.name: each.shape for each in inputs}, _signature(var)
    for name, shape in {**chosen, **data}.items():
        if name not in shapes or shape not in (None, shapes[name]):
            raise LossError(f"{loss.title} takes {loss.signature}. Choose among those, by name.")
    variables = {v.name: v for v in loss.variables}
    assumptions, parameters = list(loss.assumptions), []
    for name, v in variables.items():
        if name not in chosen:
            parameters.append(Parameter(name, shape=v.shape, per_sample=True))
            below, above = ("<" + "=" * c for c in (v.domain.lower_closed, v.domain.upper_closed))
            ends = (
                relation(below, v.domain.lower, symbol(name)),
                relation(above, symbol(name), v.domain.upper),
            )
            assumptions += [end for end in ends if end.op != "true"]
    for p in loss.parameters:
        if p.name not in chosen:
            parameters.append(p)
        elif p.label_of is not None or p.value:
            raise LossError(f"{p.name} is a label or has a value, so it cannot be a variable.")
        else:
            own = bounds_on(p.name, assumptions)
            span = _POSITIVE if p.presumed_positive else domain_between(own, p.name)
            variables[p.name] = Variable(p.name, span, shape=p.shape)
            assumptions = [assumption for assumption in assumptions if assumption not in own]
    moving = tuple(variables[name] for name in chosen)
    known = {p.name: p for p in parameters}
    listed = [replace(known.pop(name), per_sample=True) for name in data]
    parameters = [*listed, *known.values()]
    return replace(
        loss, variables=moving, parameters=tuple(parameters), assumptions=tuple(assumptions)
    )


def _must_be_positive(node: Node) -> Iterator[str]:
    """The names that are factors of what is under a logarithm, a root or a fraction bar."""

    def factors(part: Node, odd_only: bool) -> Iterator[str]:
        if part.op in ("symbol", "entry") and all(i.op != "number" for i in part.args):
            yield str((part.args or (part,))[0].value)
        elif part.op in ("mul", "div") and not any((rational(a) or 0) < 0 for a in part.args):
            yield from (name for arg in part.args for name in factors(arg, odd_only))
        elif part.op == "pow" and not odd_only:
            yield from factors(part.args[0], odd_only)

    if node.op in ("log", "sqrt", "div"):
        yield from factors(node.args[-1], node.op == "sqrt")
    elif node.op == "pow" and ((k := rational(node.args[1])) is None or k < 0 or k.denominator > 1):
        yield from factors(node.args[0], True)
    for arg in node.args if node.op != "piecewise" else ():
        yield from _must_be_positive(arg)
