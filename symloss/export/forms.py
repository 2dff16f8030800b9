"""The forms in which a loss is called: on its own variable, or on a target and a prediction."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement

from symloss.algebra.calculus import derivative
from symloss.algebra.factoring import factor
from symloss.errors import LossError
from symloss.export import expr, labels
from symloss.export.expr import Expr, call, named, where
from symloss.export.program import Accuracy, Partial, Program, Result, combine
from symloss.export.stabilise import curves, stabilise
from symloss.export.stabilise.balls import to_float
from symloss.export.stabilise.formulas import term_of
from symloss.formula import tree
from symloss.formula.constants import truth
from symloss.formula.tree import Node, apply, number
from symloss.model import Domain, Loss, Variable
from symloss.parse.messages import quoted
from symloss.terms import ONE, ZERO, symbol

FORMS = ("variable", "prediction", "logit")
TARGET, PREDICTION = named("target"), named("prediction")

Results = dict[Partial, Result]
_P = tree.symbol("p")


def build(
    loss: Loss, form: str | None = None, arguments: tuple[str, ...] = (), autodiff: bool = False
) -> Program:
    """The program of a loss. For `autodiff` it has derivatives in every input, not just one."""
    arguments = tuple(dict.fromkeys(arguments))
    variables = tuple(variable.name for variable in loss.variables)
    data = tuple(name for name in loss.data if name not in arguments)
    has_target = variables == ("f",) and "y" in loss.free_parameters and "y" not in arguments
    form = form or ("prediction" if has_target and set(data) <= {"y"} else "variable")
    if form not in FORMS:
        raise LossError(f"There is no form {form!r}. Choose one of {', '.join(FORMS)}.")
    has_target &= form != "variable"
    loss = _bound(loss, arguments, (*data, "y") if has_target else data)
    defaults = {p.name: to_float(term_of(p.default)) for p in loss.parameters if p.default}
    keywords = {name: defaults.get(name) for name in arguments}
    if form == "variable":
        builder = _Builder((*data, *arguments), autodiff)
        results = builder.derivatives(loss)
        inputs = (*variables, *data)
        return Program((f"{loss}.",), inputs, variables, results, builder.accuracy, keywords)
    if len(variables) > 1:
        raise LossError(f"{quoted(loss.title)} has several variables, so it has no {form} form.")
    if clash := {"target", "prediction"} & {*arguments, *data}:
        raise LossError(f"An argument cannot be called {clash.pop()} in this form.")
    data = tuple(name for name in data if not (has_target and name == "y"))
    builder = _Builder(("y", *data, *arguments) if has_target else (*data, *arguments), autodiff)
    method, meaning, has_labels = _pair_form(loss, form)
    results = method(builder, loss)
    description = (f"{loss}.", f"{meaning} {labels.MEANING}" if has_labels else meaning)
    inputs, variables = ("target", "prediction", *data), ("prediction",)
    return Program(description, inputs, variables, results, builder.accuracy, keywords, has_labels)


def _bound(loss: Loss, arguments: Sequence[str], data: Sequence[str]) -> Loss:
    """The loss with only its arguments and its data left free."""
    loss, names = loss.at_defaults(), [p.name for p in loss.parameters]
    for name in arguments:
        if name not in names:
            known = f"Its parameters are {', '.join(names)}." if names else "It has none."
            title = loss.name or quoted(loss.title)
            raise LossError(f"{name} is not a parameter of {title}. {known}")
    for name in loss.free_parameters:
        if name not in arguments and name not in data:
            raise LossError(
                f"{name} has no value. Give it one (--param {name}=VALUE), "
                f"or keep it as an argument (--argument {name})."
            )
    freed = (
        replace(p, value=None, default=p.value) if p.name in arguments else p
        for p in loss.parameters
    )
    return replace(loss, parameters=tuple(freed))


def _pair_form(loss: Loss, form: str) -> tuple[Callable[[_Builder, Loss], Results], str, bool]:
    """How the form is built, what its variable means, and whether its target is a label."""
    match loss.variables[0].name, form:
        case "r", "prediction":
            return _Builder.residual, "Here r = prediction - target.", False
        case "z", "prediction":
            return (
                _Builder.margin,
                "Here z is the prediction, negated for the negative class.",
                True,
            )
        case "p", "prediction":
            return _Builder.probability, "The prediction is the positive class's probability.", True
        case "p", "logit":
            return _Builder.logit, "The prediction is the positive class's logit.", True
        case "f", "prediction" if "y" in loss.free_parameters:
            return _Builder.explicit, "Here f is the prediction and y the target.", False
    if form == "logit":
        raise LossError(
            f"Only a loss of a probability p has a logit form, and {quoted(loss.title)} is not."
        )
    raise LossError(
        f"{quoted(loss.title)} does not say how a target enters. Write it in the residual r, "
        "the margin z, the probability p, "
        "or the prediction f and a target y that has no value."
    )


def _one_plus(node: Node) -> Node:
    return apply("add", number(1), node)


def _complement(node: Node) -> Node:
    """1 - node, which may be an infinite end."""
    if node.op == "neg" and node.args[0] == tree.INFINITY:
        return tree.INFINITY
    return apply("neg", node) if node == tree.INFINITY else _one_plus(apply("neg", node))


def _logit(end: Node, beyond: str, edge: int) -> Node | None:
    """The logit of an end of the domain, unless no probability lies beyond that end."""
    if tree.INFINITY in end.walk() or truth(apply(beyond, end, number(edge))):
        return None
    return apply("log", apply("div", end, _complement(end)))


def _composed(loss: Loss, inner: Node, domain: Domain) -> Loss:
    name = loss.variable.name
    formula = loss.formula.substitute({name: inner})
    return replace(loss, formula=formula, variables=(Variable(name, domain),))


def depends_on_difference(loss: Loss) -> bool:
    """Whether a loss of f and y is a function of f - y."""
    f, y = symbol("f"), symbol("y")
    for box in curves(loss):
        pieces, ends = box.answer.pieces, [j.at for j in box.answer.joints if not j.at.is_infinite]
        changes = [derivative(p.formula, f) + derivative(p.formula, y) for p in pieces]
        changes += [derivative(end, y) - ONE for end in ends]
        changes += [derivative(value or ZERO, y) for value in box.answer.values]
        bounded = not (box.sides[y].lo.is_infinite and box.sides[y].hi.is_infinite)
        if bounded or any(factor(change).coefficient for change in changes):
            return False
    return True


def _through(results: Results, loss: Loss, inner: Expr, slope: Expr) -> Results:
    """The derivatives of L(inner) in the prediction, where inner's slope is 1 or -1."""
    x, found = loss.variables[0].name, {}
    for partial, result in results.items():
        result = result.substitute({named(x): inner})
        renamed = tuple("prediction" if name == x else name for name in partial)
        found[renamed] = combine(slope.__mul__, result) if partial.count(x) == 1 else result
    return found


class _Builder:
    def __init__(self, others: tuple[str, ...], autodiff: bool) -> None:
        self.others, self.autodiff, self.accuracy = others, autodiff, Accuracy()

    def derivatives(self, loss: Loss) -> Results:
        names = [variable.name for variable in loss.variables]
        if self.autodiff:
            names += [name for name in self.others if name not in loss.values]
        partials = [p for k in range(3) for p in combinations_with_replacement(names, k)]
        results, accuracy = stabilise(loss, tuple(partials))
        self.accuracy += accuracy
        return results

    def residual(self, loss: Loss) -> Results:
        found = _through(self.derivatives(loss), loss, PREDICTION - TARGET, expr.ONE)
        if not self.autodiff:
            return found
        for partial, result in list(found.items()):
            for k in range(1, partial.count("prediction") + 1):
                found[("target",) * k + partial[k:]] = (
                    combine(Expr.__neg__, result) if k == 1 else result
                )
        return found

    def margin(self, loss: Loss) -> Results:
        label = call("sign", TARGET - 0.5)
        results = self.derivatives(loss)
        hard, positive, negative = (
            _through(results, loss, sign * PREDICTION, sign)
            for sign in (label, expr.ONE, -expr.ONE)
        )
        return labels.with_soft_labels(hard, positive, negative, self.autodiff)

    def logit(self, loss: Loss) -> Results:
        sigmoid = apply("div", number(1), _one_plus(apply("exp", apply("neg", _P))))
        span, whole = loss.variable.domain, Domain()
        lower = _logit(span.lower.substitute(loss.values), "<=", 0)
        upper = _logit(span.upper.substitute(loss.values), ">=", 1)
        closed = bool(lower) and span.lower_closed, bool(upper) and span.upper_closed
        domain = Domain(lower or whole.lower, upper or whole.upper, *closed)
        return self.margin(_composed(loss, sigmoid, domain))

    def probability(self, loss: Loss) -> Results:
        """L(1 - p) is stabilised by itself, because forming 1 - p would lose a small p."""
        span = loss.variable.domain
        lower, upper = _complement(span.upper), _complement(span.lower)
        domain = Domain(lower, upper, span.upper_closed, span.lower_closed)
        positive = _through(self.derivatives(loss), loss, PREDICTION, expr.ONE)
        other = _composed(loss, _complement(_P), domain)
        negative = _through(self.derivatives(other), other, PREDICTION, expr.ONE)
        choose = functools.partial(where, call(">", TARGET, 0))
        hard = {p: combine(choose, positive[p], negative[p]) for p in positive}
        return labels.with_soft_labels(hard, positive, negative, self.autodiff)

    def explicit(self, loss: Loss) -> Results:
        found = _through(self.derivatives(loss), loss, PREDICTION, expr.ONE)
        return {
            tuple("target" if name == "y" else name for name in partial): result.substitute(
                {named("y"): TARGET}
            )
            for partial, result in found.items()
        }
