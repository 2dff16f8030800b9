"""A loss of a probability p as a loss of its logit, which is what a model is trained in."""

from __future__ import annotations

from dataclasses import replace

from symloss.errors import LossError
from symloss.formula.constants import truth
from symloss.formula.tree import INFINITY, Node, apply, number, symbol
from symloss.model import Domain, Loss, Variable
from symloss.parse.functions import joined
from symloss.parse.messages import quoted

FORMS = ("variable", "logit")
_ONE = number(1)


def in_form(loss: Loss, form: str | None) -> Loss:
    """The loss in its own variable, or in the logit. A margin is a logit already."""
    check_form(form)
    if form != "logit" or [variable.name for variable in loss.variables] == ["z"]:
        return loss
    if not takes_probability(loss):
        problem = f"Only a loss of a probability p has a logit form, and {quoted(loss.title)}"
        raise LossError(f"{problem} is not one.")
    return in_logit(loss)


def check_form(form: str | None) -> None:
    if form is not None and form not in FORMS:
        raise LossError(f"There is no form {quoted(str(form))}. Use {' or '.join(FORMS)}.")


def takes_probability(loss: Loss) -> bool:
    """Whether its one variable is called p, or has an unusual name and a domain within [0, 1]."""
    variable, *others = loss.variables
    if others or not loss.is_entrywise or variable.name in ("r", "z", "f"):
        return False
    lower, upper = (
        e.substitute(loss.values) for e in (variable.domain.lower, variable.domain.upper)
    )
    is_within = truth(apply(">=", lower, number(0))) and truth(apply("<=", upper, _ONE))
    return variable.name == "p" or bool(is_within)


def in_logit(loss: Loss) -> Loss:
    """The logit is the margin z or, beside a target y, the prediction f."""
    (variable,) = loss.variables
    names = {parameter.name for parameter in loss.parameters}
    name = "f" if "y" in names else "z"
    if name in names:
        raise LossError(f"The logit is called {name}, and so is a parameter. Rename the parameter.")
    p = variable.name
    note = f"It is taken in the logit {name} = log({p}/(1 - {p}))."
    return replace(
        loss,
        formula=_with_sigmoid(loss.formula, symbol(p), symbol(name)),
        variables=(Variable(name, _logits_of(variable.domain, loss), variable.domain_given),),
        notes=(*loss.notes, note),
        arguments=(),  # They were those of a function of the probability.
    )


def _with_sigmoid(formula: Node, p: Node, logit: Node) -> Node:
    """With 1/(1 + exp(-z)) for p, and the short forms of 1 - p, log(p) and log(1 - p)."""
    complement = apply("add", _ONE, apply("neg", p))
    images = {}
    for probability, exponent in ((p, apply("neg", logit)), (complement, logit)):
        reciprocal = apply("add", _ONE, apply("exp", exponent))
        images[probability] = apply("div", _ONE, reciprocal)
        images[apply("log", probability)] = apply("neg", apply("log", reciprocal))
        images[apply("neg", apply("log", probability))] = apply("log", reciprocal)

    def replaced(node: Node) -> Node:
        if node in images:
            return images[node]
        return _tidied(Node(node.op, tuple(map(replaced, node.args)), node.value))

    return replaced(formula)


def _tidied(node: Node) -> Node:
    """-a*(-b) as a*b, and a*(1/b) as a/b."""
    match node:
        case Node("neg", (Node("neg", (inner,)),)):
            return inner
        case Node("mul", (*others, Node("div", (Node(value=1), divisor)))):
            return apply("div", joined("mul", *others), divisor)
        case Node("mul", factors):
            product = apply("mul", *(f.args[0] if f.op == "neg" else f for f in factors))
            is_negative = sum(factor.op == "neg" for factor in factors) % 2
            return apply("neg", product) if is_negative else product
    return node


def _logits_of(domain: Domain, loss: Loss) -> Domain:
    """An end beyond which there is no probability goes to infinity."""

    def logit(end: Node, beyond: str, edge: int) -> Node | None:
        if INFINITY in end.walk() or truth(
            apply(beyond, end.substitute(loss.values), number(edge))
        ):
            return None
        return apply("log", apply("div", end, apply("add", _ONE, apply("neg", end))))

    lower, upper, line = logit(domain.lower, "<=", 0), logit(domain.upper, ">=", 1), Domain()
    closed = bool(lower) and domain.lower_closed, bool(upper) and domain.upper_closed
    return Domain(lower or line.lower, upper or line.upper, *closed)
