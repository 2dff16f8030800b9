"""Rewriting a loss as a function of scores, which may be any real numbers."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from symloss import reading, terms
from symloss.algebra.calculus import derivative
from symloss.algebra.display import to_node
from symloss.algebra.factoring import factor
from symloss.analysis import JointAnalysis
from symloss.errors import LossError
from symloss.export.forms import depends_on_difference
from symloss.export.stabilise import curves
from symloss.formula.printing import to_text
from symloss.formula.tree import Node, apply, number, symbol
from symloss.model import Domain, Loss, Parameter, Variable
from symloss.parse.samples import per_sample
from symloss.pieces.evaluate import Evaluator
from symloss.pieces.floats import to_float
from symloss.prove.region import Region
from symloss.terms.budget import allowance
from symloss.training.links import IDENTITY_LINK, Link

BUDGET = 5_000_000
_ZERO = number(0)


class Scored(NamedTuple):
    """A loss on the whole line, and the links from its scores to the variables as written.

    It is in r, in z, in f and y, or in a vector of class scores. If `outputs` names the variables
    as written, it is in a score for each, and its data are the target and then the others.
    """

    loss: Loss
    links: tuple[Link, ...] = (IDENTITY_LINK,)
    outputs: tuple[str, ...] = ()

    @property
    def form(self) -> str | None:
        """The form of generated code that `Criterion` calls."""
        return None if self.outputs or self.loss.is_multivariate else "prediction"


def of_one_sample(source: object) -> Loss:
    """A loss, with its defaults set and without any sum or mean over the samples."""
    loss = reading.loss(source)
    parameters = (replace(p, default=None) if p.per_sample else p for p in loss.parameters)
    loss = replace(loss, parameters=tuple(parameters)).at_defaults()
    if (one := per_sample(loss)) is not loss:
        loss = reading.loss(one)
    return replace(loss, arguments=(), reduction="none")


def on_scores(loss: Loss) -> Scored:
    if not loss.is_entrywise:
        same = in_one_variable(loss)
        return Scored(loss) if same is loss else on_scores(same)
    loss = _with_values(loss)
    names = [variable.name for variable in loss.variables]
    data = [name for name in loss.data if name != "y"]
    if "y" in loss.free_parameters:
        data.insert(0, "y")  # Without a y, the first of the data is the target.
    if names in (["r"], ["z"], ["p"]) and "y" not in data:
        _check_values(loss, data)
        return _of_residual_or_margin(loss, data)
    if not data:
        raise LossError(
            f"{loss.title} does not say how a target enters. Write it in the residual r, the "
            "margin z, the probability p, or the predictions and the target y."
        )
    _check_values(loss, data)
    if len(names) == len(data) == 1:
        return _of_prediction(loss.renamed({names[0]: "f", data[0]: "y"}))
    return _of_outputs(loss, data)


def in_one_variable(loss: Loss) -> Loss:
    """A loss of class scores as -log(p), if it is proved to be that. Otherwise the loss itself.

    The softmax then needs K numbers for each row, where a general loss needs K^2.
    """
    (scores, *others), data = loss.variables, [p for p in loss.parameters if p.is_data]
    if others or len(scores.shape) != 1 or [p.label_of for p in data] != [scores.shape[0]]:
        raise LossError(
            f"{loss.title} is a loss of {loss.signature}, and not a sum over rows. To train a "
            "model, a loss of arrays takes only a vector of class scores and the true class, as "
            "in f[K]; y."
        )
    if scores.domain != Domain():
        raise LossError(
            f"{loss.title} is defined only on {scores.domain}, and scores are unbounded."
        )
    f, y = scores.name, data[0].name
    softmax = reading.loss(f"logsumexp({f}) - {f}[{y}]", var=f"{f}[{scores.shape[0]}]")
    is_softmax = JointAnalysis(loss).differs_by_constant(softmax).value is True
    return reading.loss("-log(p)") if is_softmax else loss


def _of_residual_or_margin(loss: Loss, data: list[str]) -> Scored:
    name = loss.variable.name
    if name == "r" and data:
        residual = apply("add", symbol("f"), apply("neg", symbol("y")))
        explicit = _rewritten(loss, "f", r=residual)
        return _of_outputs(
            replace(explicit, parameters=(*loss.parameters, Parameter("y"))), ["y", *data]
        )
    if data:
        raise LossError(
            f"A loss of {name} cannot take {data[0]} for each row. Write it in the score f and "
            "the label y, or use sample weights."
        )
    if name == "p":
        return Scored(_rewritten(loss, "z", p=_onto(Domain(_ZERO, number(1)), symbol("z"))))
    if _link(_domain(loss)) != IDENTITY_LINK:
        raise _confined(loss)
    return Scored(loss)


def _of_prediction(loss: Loss) -> Scored:
    domain = _domain(loss)
    if (link := _link(domain)) != IDENTITY_LINK:
        return Scored(_rewritten(loss, "f", f=_onto(domain, symbol("f"))), (link,))
    plain = replace(loss, parameters=(), assumptions=())
    with allowance(BUDGET):
        if depends_on_difference(loss):
            return Scored(_rewritten(plain, "r", f=symbol("r"), y=_ZERO))
        if _depends_on_product(loss):
            return Scored(_rewritten(plain, "z", f=symbol("z"), y=number(1)))
    return Scored(loss)


def _of_outputs(loss: Loss, data: list[str]) -> Scored:
    """Each variable becomes a rising function of its own score, within its domain."""
    outputs = tuple(variable.name for variable in loss.variables)
    domains = [v.domain for v in loss.variables] if len(outputs) > 1 else [_domain(loss)]
    on_data = tuple(a for a in loss.assumptions if not set(a.symbols()) & set(outputs))
    origins: dict[int, int] = {}
    for relation in (a for a in loss.assumptions if a not in on_data):
        later, origin, side = _ordering(loss, relation)
        if later in origins or domains[later] != Domain():
            raise _cannot_keep(loss, relation)
        origins[later], domains[later] = origin, side
    images: dict[str, Node] = {}
    scores = [f"{name}_score" for name in outputs]
    for k, name in enumerate(outputs):
        images[name] = _onto(domains[k], symbol(scores[k]))
        if k in origins:
            images[name] = apply("add", images[outputs[origins[k]]], images[name])
    scored = replace(
        loss,
        formula=loss.formula.substitute(images),
        variables=tuple(map(Variable, scores)),
        parameters=tuple(Parameter(name, per_sample=True) for name in data),
        assumptions=on_data,
    )
    links = (_link(domain)._replace(origin=origins.get(k)) for k, domain in enumerate(domains))
    return Scored(scored, tuple(links), outputs)


def _ordering(loss: Loss, relation: Node) -> tuple[int, int, Domain]:
    """From a < b: the later variable, the earlier one, and the range of their difference."""
    symbols = [symbol(variable.name) for variable in loss.variables]
    if relation.op not in ("<", "<=", ">", ">=") or not set(relation.args) <= set(symbols):
        raise _cannot_keep(loss, relation)
    low, high = map(symbols.index, relation.args if "<" in relation.op else relation.args[::-1])
    return (high, low, Domain(lower=_ZERO)) if low < high else (low, high, Domain(upper=_ZERO))


def _domain(loss: Loss) -> Domain:
    """Of the one variable. If it depends on the signs of the data, they are taken as positive.

    The rows are checked against the rewritten loss, which is then undefined for other signs.
    """
    for positive in ((), ("y",), loss.free_parameters):
        signs = (apply(">", symbol(n), _ZERO) for n in positive if n in loss.free_parameters)
        with allowance(BUDGET):
            boxes = curves(replace(loss, assumptions=(*loss.assumptions, *signs)))
            (lower, upper), *others = {(b.answer.domain.lo, b.answer.domain.hi) for b in boxes}
            if not (others or lower.symbols or upper.symbols):
                line = Domain()
                return Domain(
                    line.lower if lower.is_infinite else to_node(lower),
                    line.upper if upper.is_infinite else to_node(upper),
                )
    raise _confined(loss)


def _depends_on_product(loss: Loss) -> bool:
    """Whether a loss of f and y is a function of y*f, which is the margin for labels -1 and 1."""
    f, y = terms.symbol("f"), terms.symbol("y")
    found = [box.answer for box in curves(loss)]
    formulas = [piece.formula for each in found for piece in each.pieces]
    changes = [f.term * derivative(e, f) - y.term * derivative(e, y) for e in formulas]
    changes += [derivative(y.term * joint.at, y) for each in found for joint in each.joints[1:-1]]
    return not any(factor(change).coefficient for change in changes)


def _with_values(loss: Loss) -> Loss:
    """The same loss with its parameters' values put in, so that a new name clashes with none."""
    values = loss.values

    def bounded(variable: Variable) -> Variable:
        lower, upper = (
            e.substitute(values) for e in (variable.domain.lower, variable.domain.upper)
        )
        return replace(variable, domain=replace(variable.domain, lower=lower, upper=upper))

    open_ended = (a for a in loss.assumptions if not set(a.symbols()) <= set(values))
    return replace(
        loss,
        formula=loss.formula.substitute(values),
        variables=tuple(map(bounded, loss.variables)),
        parameters=tuple(p for p in loss.parameters if p.value is None),
        assumptions=tuple(a.substitute(values) for a in open_ended),
    )


def _check_values(loss: Loss, data: list[str]) -> None:
    if missing := [name for name in loss.free_parameters if name not in data]:
        raise LossError(
            f"{missing[0]} has no value. Give it one to train with {loss.title}, or list it after "
            "a semicolon in var if each row has its own."
        )
    ends = (end for v in loss.variables for end in (v.domain.lower, v.domain.upper))
    if any(end.symbols() for end in ends):
        raise _confined(loss)


def _rewritten(loss: Loss, variable: str, **replacements: Node) -> Loss:
    formula = loss.formula.substitute(replacements)
    return replace(loss, formula=formula, variables=(Variable(variable),))


def _link(domain: Domain) -> Link:
    line, exact = Domain(), Evaluator(Region()).term
    return Link(
        IDENTITY_LINK.lower if domain.lower == line.lower else to_float(exact(domain.lower)),
        IDENTITY_LINK.upper if domain.upper == line.upper else to_float(exact(domain.upper)),
    )


def _onto(domain: Domain, score: Node) -> Node:
    """`Link.value`, as a formula."""
    lower, upper, line = domain.lower, domain.upper, Domain()
    decay = apply("exp", apply("neg", score))
    if lower == line.lower:
        return score if upper == line.upper else apply("add", upper, apply("neg", decay))
    if upper == line.upper:
        return apply("add", lower, apply("exp", score))
    width = apply("add", upper, apply("neg", lower))
    return apply("add", lower, apply("div", width, apply("add", number(1), decay)))


def _confined(loss: Loss) -> LossError:
    names = " and ".join(variable.name for variable in loss.variables)
    return LossError(
        f"{loss.title} is defined only for some values of {names}, and a model cannot be kept to "
        "those. Extend it to the whole line, or to an interval with fixed ends."
    )


def _cannot_keep(loss: Loss, relation: Node) -> LossError:
    return LossError(
        f"A model cannot be kept to {to_text(relation, caret=True)}. Write {loss.title} in "
        "variables that each have an interval of their own."
    )
