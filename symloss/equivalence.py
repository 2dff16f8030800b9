"""Whether two losses are the same up to a positive factor and an added constant."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace

from symloss import catalog
from symloss.algebra.calculus import derivative
from symloss.algebra.display import tidy, to_node
from symloss.errors import LossError
from symloss.formula.expression import tree_of
from symloss.formula.tree import Node, symbol
from symloss.functions import FUNCTIONS
from symloss.model import Domain, Loss, Parameter, Variable
from symloss.parse.functions import minus
from symloss.pieces import Curve, Family, family
from symloss.pieces.conditions import describe
from symloss.properties import comparison
from symloss.properties.cases import verdict
from symloss.properties.finding import Finding
from symloss.reading import loss as read_loss
from symloss.terms import Term
from symloss.terms import symbol as atom
from symloss.terms.budget import Undecided, allowance
from symloss.verdict import Verdict

_BUDGET = 150_000  # For each candidate. A true match takes far less.
_SWITCHES = {"abs", "sign", "max", "min", "<", "<=", ">", ">="}


def equivalent(first: object, second: object) -> Verdict:
    """Whether the first loss, L, is a M + b for the second, M, with a > 0.

    The constant b may depend on the data, such as the target y, but the factor a may not.
    Beside a loss of a prediction f and a target y, the residual r is f - y.

    Args:
        first: A loss of one variable, in any form that `loss` reads.
        second: Another. A name that is a free parameter of both stands for the same value in both.

    >>> symloss.equivalent("r^2/2 + 1", "square").reason
    'L = 1/2*M + 1'
    """
    return _equivalence(first, second, "M")


def _equivalence(first: object, second: object, called: str) -> Verdict:
    one, other = (_with_values(s if isinstance(s, Loss) else read_loss(s)) for s in (first, second))
    for loss in (one, other):
        if loss.is_multivariate:
            raise LossError(f"Only losses of one variable can be compared, unlike {loss.title}.")
    one, other = _over(one, other), _over(other, one)
    mine, theirs = _side_by_side(one, other)
    data = {*one.data, *other.data}
    found = verdict(mine, lambda curve: _compare(curve, theirs, data, called))
    if data:
        found = _for_all_data(
            found, mine, theirs, data, {*one.free_parameters, *other.free_parameters}
        )
    return found.in_symbols((*other.sympy_symbols, *one.sympy_symbols))


def _for_all_data(
    found: Verdict, mine: Family, theirs: Family, data: set[str], free: set[str]
) -> Verdict:
    """The verdict without cases on the data, since one factor must serve all of them."""
    listed = " and ".join(sorted(data))
    if found.value is True:
        factors = mine.explore(
            lambda curve: comparison.factor_between(curve, _curve(curve, theirs))
        )
        regions = [region for region, _ in factors]
        if len({factor for _, factor in factors} - {None}) <= 1:
            return found
        if all(data.isdisjoint(describe([region], mine.allowed).symbols()) for region in regions):
            return found
        numbers = {f.rational for _, f in factors if isinstance(f, Term)} - {None}
        if free <= data and len(numbers) > 1:
            return Verdict(False, f"the factor depends on {listed}: {found.reason}")
    else:
        conditions = (tree_of(case.when) for case in found.cases)
        if all(data.isdisjoint(condition.symbols()) for condition in conditions if condition):
            return found
        failure = next((case for case in found.cases if case.value is False), None)
        if free <= data and failure:
            return Verdict(False, f"for {failure.when}, {failure.reason}")
    return Verdict(
        None, f"it is not known whether one factor serves every {listed}", complete=False
    )


def lookalikes(source: object) -> list[tuple[Loss, Verdict]]:
    """The catalogue's losses, with values for their parameters, to which a loss is equivalent.

    Args:
        source: A loss of one variable, in any form that `loss` reads.

    >>> [match.label for match, _ in symloss.lookalikes("log(1 + r^2/4)")][0]
    'cauchy(c=2)'
    """
    loss = _with_values(source if isinstance(source, Loss) else read_loss(source))
    if loss.is_multivariate:
        return []
    found = []
    for candidate in _candidates(loss):
        # Whatever stops one comparison, such as a spent budget, only loses that suggestion.
        with suppress(LossError, Undecided), allowance(_BUDGET):
            for match in _fitted(loss, candidate):
                if (proof := _proof_by_name(loss, match)).value:
                    found.append((match, proof))
                    break
    # A loss with fewer parameters is the more telling name.
    return sorted(found, key=lambda pair: len(pair[0].parameters))


def _proof_by_name(loss: Loss, match: Loss) -> Verdict:
    """Its reason names the catalogue's loss, as in "L = 2*lp with the same q"."""
    shared = [p.name for p in match.parameters if p.value == symbol(p.name)]
    rest = replace(match, parameters=tuple(p for p in match.parameters if p.name not in shared))
    proof = _equivalence(loss, match, rest.label)
    same = f" with the same {' and '.join(shared)}" if shared else ""
    return replace(proof, reason=proof.reason + same)


def _with_values(loss: Loss) -> Loss:
    """The loss with its values written in, so that only its free parameters keep their names."""
    return _renamed(loss, loss.values, [p for p in loss.parameters if p.value is None])


def _renamed(loss: Loss, images: dict[str, Node], parameters: list[Parameter]) -> Loss:
    return replace(loss.substitute(images), parameters=tuple(parameters))


def _side_by_side(one: Loss, other: Loss) -> tuple[Family, Family]:
    """Two families in one variable, over the same regions."""
    name = one.variable.name
    if name in other.free_parameters:
        raise LossError(f"{name} is the variable of one loss, and a parameter of the other.")
    shared = {
        "parameters": tuple({p.name: p for p in (*one.parameters, *other.parameters)}.values()),
        "assumptions": (*one.assumptions, *other.assumptions),
    }
    mine = family(replace(one, **shared))  # type: ignore[arg-type]
    formula = other.formula.substitute({other.variable.name: symbol(name)})
    return mine, Family(formula, replace(other.variable, name=name), mine.allowed)


def _curve(mine: Curve, theirs: Family) -> Curve:
    """The other loss in the same region of the parameters."""
    other = theirs.curve(mine.region)
    if isinstance(other, LossError):
        raise Undecided(str(other))
    return other


def _compare(
    curve: Curve, theirs: Family, data: Collection[str] = (), called: str = "M"
) -> Finding:
    other = _curve(curve, theirs)
    found = comparison.equivalent(curve, other, called)
    factor = comparison.factor_between(curve, other) if found.value and data else None
    for name in sorted(data):
        if factor and curve.region.sign(derivative(factor, atom(name))):
            return Finding(False, f"the factor depends on {name}: {found.reason}")
    return found


def _candidates(loss: Loss) -> Iterator[Loss]:
    """The catalogue's losses that are built of the same families of function."""
    name, losses = loss.variable.name, catalog.builtin()
    curves = [curve for _, curve in family(loss).cells if isinstance(curve, Curve)]
    families, kinked = _families(loss), {len(curve.pieces) > 1 for curve in curves}
    for candidate in losses.values():
        if candidate.is_multivariate or not curves:
            continue
        role = candidate.variable.name
        fits = name == role or name not in "rzpf" or (name, role) == ("f", "r")
        switches = bool(_SWITCHES & {node.op for node in _varying(candidate)})
        if fits and _families(candidate) == families and switches <= max(kinked):
            yield candidate


def _varying(loss: Loss) -> Iterator[Node]:
    return (node for node in loss.formula.walk() if loss.variable.name in node.symbols())


def _families(loss: Loss) -> set[str]:
    """The families of function in it, which no rearrangement gets rid of."""
    name = loss.variable.name
    raised = ("exp" for n in _varying(loss) if n.op == "pow" and name in n.args[1].symbols())
    called = (FUNCTIONS[node.op] for node in _varying(loss) if node.op in FUNCTIONS)
    return {*raised, *(function.family or function.name for function in called)}


def _over(candidate: Loss, loss: Loss) -> Loss:
    """A residual loss as one of the prediction f and the target y, if the other loss is that."""
    has_target = loss.variable.name == "f" and "y" in loss.free_parameters
    is_of_residual = candidate.variable.name == "r" and candidate.variable.domain == Domain()
    if not (has_target and is_of_residual) or {"f", "y"} & {*candidate.free_parameters}:
        return candidate
    formula = candidate.formula.substitute({"r": minus(symbol("f"), symbol("y"))})
    target = next(p for p in loss.parameters if p.name == "y")
    variables, parameters = (Variable("f", Domain()),), (*candidate.parameters, target)
    return replace(candidate, formula=formula, variables=variables, parameters=parameters)


def _fitted(loss: Loss, candidate: Loss) -> Iterator[Loss]:
    """The candidate, at values of its parameters for which it is equivalent somewhere."""
    own = [p.name for p in candidate.parameters if p.name != "y" or "y" not in loss.free_parameters]
    unknowns = {name: symbol(f"{name}_") for name in own}
    parameters = [Parameter(f"{name}_") for name in own]
    mine, theirs = _side_by_side(loss, _over(_renamed(candidate, unknowns, parameters), loss))

    def matches(curve: Curve) -> bool:
        other = theirs.curve(curve.region)
        alike = isinstance(other, Curve) and len(other.pieces) in (1, len(curve.pieces))
        return alike and _compare(curve, theirs).value is True

    regions = [region for region, found in mine.explore(matches) if found is True]
    for region in sorted(regions, key=lambda region: len(region.fixed))[:3]:
        solved = {name: region.fixed.get(atom(f"{name}_")) for name in own}
        values = {name: to_node(tidy(value)) for name, value in solved.items() if value}
        defaults = {f"{p.name}_": values.get(p.name) or p.default for p in candidate.parameters}
        known = {name: value for name, value in defaults.items() if value}
        filled = (
            replace(p, value=known[f"{p.name}_"].substitute(known)) if f"{p.name}_" in known else p
            for p in candidate.parameters
        )
        yield replace(candidate, parameters=tuple(filled))
