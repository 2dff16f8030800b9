"""Which names are the variables and the data, where `var` does not say."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from symloss.errors import LossError
from symloss.formula import names as usual
from symloss.formula.names import PREDICTIONS, USUAL_VARIABLES
from symloss.formula.tree import ARRAY_OPERATIONS, Node, symbol
from symloss.parse.calls import Parsed
from symloss.parse.functions import CONSTANTS
from symloss.parse.occurrences import labels_in
from symloss.parse.roles.declarations import Roles, declared_roles, lists_several

_PLAIN_VARIABLES = (*USUAL_VARIABLES[:3], *PREDICTIONS)
_USUAL_ARRAYS = (*_PLAIN_VARIABLES, "logits", "scores", "box", "w", "x", "p")
_NAME_THE_VARIABLE = f"Name the variable with var, or call it one of {', '.join(USUAL_VARIABLES)}."


def has_arrays(formula: Node) -> bool:
    return any(node.op in ARRAY_OPERATIONS for node in formula.walk())


def could_be_variable(name: str) -> bool:
    """Whether a bare word is a formula's usual variable, and so not a mistyped loss."""
    return name in (*USUAL_VARIABLES, *PREDICTIONS, *CONSTANTS)


def guess_roles(
    parsed: Parsed, var: str | None, declared: Collection[str], valued: Collection[str]
) -> Roles:
    """The roles that `var` gives, and the usual ones for the rest."""
    names = parsed.formula.symbols()
    if var is not None:
        roles = declared_roles(var)
        _check_present(roles, names, declared, lists_several(var))
    elif parsed.signature:
        roles = Roles(dict.fromkeys(_variables_of_code(parsed, valued)), {})
    else:
        _check_constant_e(parsed)
        if has_arrays(parsed.formula):
            roles = Roles(dict.fromkeys(_variables_of_arrays(parsed, valued)), {})
        else:
            roles = _one_variable(parsed, declared)
    if len(roles.variables) == 1 and not parsed.signature and not lists_several(var):
        (variable,) = roles.variables
        _check_lost_powers(variable, [name for name in names if name not in declared])
    order = dict.fromkeys([*(argument.stands_for for argument in parsed.signature), *names])
    rest = (name for name in order if name and name not in (*roles.variables, *roles.data, *valued))
    data = dict.fromkeys(name for name in rest if _is_datum(name, parsed))
    return roles._replace(data=roles.data | data)


def is_weight(name: str, formula: Node) -> bool:
    """Whether it weighs samples. In a product of arrays it is a model's weights instead."""
    products = (node for node in formula.walk() if node.op in ("matmul", "dot", "outer"))
    if any(name in product.symbols() for product in products):
        return False
    return usual.is_weight(name) or (name == "w" and _weighs_errors(formula))


def _weighs_errors(node: Node) -> bool:
    """Whether the formula sums w times something of a target."""
    if node.op in ("sum", "mean") and (term := node.args[0]).op == "mul":
        return symbol("w") in term.args and any(map(usual.is_target, term.symbols()))
    return node.op in ("add", "mul", "div", "neg") and any(map(_weighs_errors, node.args))


def _is_target(name: str, parsed: Parsed) -> bool:
    return usual.is_target(name) or name in parsed.targets or bool(parsed.signature and name == "t")


def _is_datum(name: str, parsed: Parsed) -> bool:
    if name in parsed.numbers:
        return False
    is_argument = any(argument.stands_for == name for argument in parsed.signature)
    return (
        _is_target(name, parsed)
        or is_weight(name, parsed.formula)
        or (is_argument and not usual.is_setting(name))
    )


def _check_present(
    roles: Roles, names: Collection[str], declared: Collection[str], is_list: bool
) -> None:
    """A formula with no names of its own may be a constant function of one variable."""
    for name in roles.variables | roles.data:
        if name not in names and (is_list or any(other not in declared for other in names)):
            listed = ", ".join(names) or "no names"
            subject = name if is_list else f"The variable {name}"
            raise LossError(f"{subject} is not in the formula, which has {listed}.")


def _variables_of_code(parsed: Parsed, valued: Collection[str]) -> list[str]:
    """The arguments that a model gives: its predictions, with any scales, or else all inputs."""
    labels = labels_in(parsed.formula)
    arguments = [
        name
        for argument in parsed.signature
        if (name := argument.stands_for) and name not in (*valued, *labels)
    ]
    inputs = [
        name
        for name in arguments
        if not (_is_target(name, parsed) or usual.is_weight(name) or name in parsed.numbers)
    ]
    moving = _names_with_slope(parsed.formula)
    inputs = [name for name in inputs if name in moving and not usual.is_given(name)] or inputs
    for letter in USUAL_VARIABLES[:2]:
        if inputs[:1] == [letter] and all(usual.is_setting(n) or len(n) == 1 for n in inputs):
            return [letter]
    plain = [name for name in inputs if not usual.is_setting(name)]
    predictions = [name for name in plain if name == "f" or usual.is_prediction(name)] or plain
    scales = [n for n in inputs if usual.is_spread(n) and (n in plain or _is_logged(n, parsed))]
    chosen = [name for name in inputs if name in (*predictions, *scales)]
    if not chosen and not arguments:
        raise LossError("The result does not depend on any argument of the function.")
    return chosen or inputs[:1] or arguments[:1]


def _names_with_slope(node: Node) -> set[str]:
    if node.op in ("symbol", "stop_gradient"):
        return set(node.symbols()) if node.op == "symbol" else set()
    return {name for arg in node.args for name in _names_with_slope(arg)}


def _is_logged(name: str, parsed: Parsed) -> bool:
    """Whether a term is the logarithm of this scale, as in a likelihood, and of no other input."""
    logarithms = (node for node in parsed.formula.walk() if node.op == "log")
    return any(set(node.symbols()) - parsed.numbers == {name} for node in logarithms)


def _variables_of_arrays(parsed: Parsed, valued: Collection[str]) -> list[str]:
    from symloss.parse.ranks import guess_ranks  # Numbers alone start without it.

    labels = labels_in(parsed.formula)
    names = [name for name in parsed.formula.symbols() if name not in (*valued, *labels)]
    if heading := [n for n in parsed.arguments if n in names and not _is_datum(n, parsed)]:
        return heading
    ranks = guess_ranks(parsed.formula, (), valued)
    arrays = [n for n in names if ranks[n] and not _is_datum(n, parsed)] or names
    known = [*(n for n in _USUAL_ARRAYS if n in arrays), *filter(usual.is_prediction, arrays)]
    if known or len(arrays) == 1:
        return (known or arrays)[:1]
    listed = ", ".join(arrays[:10])
    raise LossError(f'Which names are the variables? List them with var, as in "{listed or "f"}".')


def _one_variable(parsed: Parsed, declared: Collection[str]) -> Roles:
    names = parsed.formula.symbols()
    if len(parsed.arguments) == 1:
        roles = declared_roles(parsed.arguments[0])
        _check_present(roles, names, declared, is_list=False)
        return roles
    pool = [name for name in parsed.arguments if name in names] or names
    undeclared = [name for name in pool if name not in declared]
    known = [name for name in (*_PLAIN_VARIABLES, "x", "p") if name in pool]
    # With a value or a range, or in an exponent, p may well be a power and not a probability.
    is_doubtful = "p" in declared or _is_an_exponent("p", parsed.formula)
    if is_doubtful and any(name != "p" and not usual.is_target(name) for name in undeclared):
        known = [name for name in known if name != "p"]
    if known:
        return Roles({next((name for name in known if name not in declared), known[0]): None}, {})
    candidates = [name for name in undeclared if not _is_datum(name, parsed)] or undeclared
    if len(predictions := list(filter(usual.is_prediction, candidates))) == 1:
        candidates = predictions
    if len(candidates) > 1:
        raise LossError(
            f"Which of {', '.join(candidates[:10])} is the variable? {_NAME_THE_VARIABLE} "
            "Several are named with commas between them."
        )
    if not candidates and names:
        raise LossError(f"Every name in the formula is a parameter. {_NAME_THE_VARIABLE}")
    if not candidates:
        note = "The formula has no variable, so it is taken as a constant function of r."
        return Roles({"r": None}, {}, (note,))
    for letter in USUAL_VARIABLES:
        _check_lost_powers(letter, undeclared)
    return Roles({candidates[0]: None}, {}, (f"{candidates[0]} is taken as the variable.",))


def _is_an_exponent(name: str, formula: Node) -> bool:
    return any(node.op == "pow" and name in node.args[1].symbols() for node in formula.walk())


def _check_constant_e(parsed: Parsed) -> None:
    """Refuse a formula that may be using e for its residual. A base as in e^u is plain."""
    formula, names = parsed.formula, parsed.formula.symbols()
    if not parsed.mentions_e or (parsed.arguments and "e" not in parsed.arguments):
        return
    ops = {node.op for node in formula.walk()}
    has_power_of_e = any(node.op == "exp" and not node.symbols() for node in formula.walk())
    is_bent = any(
        node.op in ("abs", "sign", "<", "<=", ">", ">=") and Node("e") in node.args[:1]
        for node in formula.walk()
    )
    has_variable = any(name in _PLAIN_VARIABLES for name in names)
    has_variable |= "x" in names and not has_power_of_e
    has_probability = "p" in names and not _is_an_exponent("p", formula)
    if is_bent or (("e" in ops or has_power_of_e) and not (has_variable or has_probability)):
        raise LossError(
            "Is e the residual or the constant 2.718...? Call the residual r, "
            "or write the constant as exp(1)."
        )


def _check_lost_powers(variable: str, undeclared: list[str]) -> None:
    """Refuse r2, which is what r² becomes when it is copied from a PDF."""
    for name in undeclared:
        if re.fullmatch(f"{variable}[2-9]", name) and f"{variable}1" not in undeclared:
            raise LossError(
                f"Is {name} a power or a name? Write {variable}^{name[-1]} for the power, "
                f"or {variable}_{name[-1]} for the name."
            )


def without_sample_indices(parsed: Parsed, declared: Collection[str]) -> Parsed:
    """Read p_t and pt as p, and y_i - y_hat_i as y - y_hat, where a paper numbers its samples."""
    if has_arrays(parsed.formula):
        return parsed
    stems = {name: re.sub("_[ijnt]$|(?<=^p)t$", "", name) for name in parsed.formula.symbols()}
    counts = Counter(stems.values())
    names = {
        name: stem
        for name, stem in stems.items()
        if stem in (*USUAL_VARIABLES, "y", "y_hat") and stem != name
        if counts[stem] == 1 and name not in (*declared, *parsed.numbers)
    }
    images = {name: symbol(stem) for name, stem in names.items()}
    signature = (
        replace(a, stands_for=names[a.stands_for]) if a.stands_for in names else a
        for a in parsed.signature
    )
    return replace(
        parsed,
        formula=parsed.formula.substitute(images),
        arguments=tuple(names.get(name, name) for name in parsed.arguments),
        assumptions=tuple(assumption.substitute(images) for assumption in parsed.assumptions),
        notes=(*parsed.notes, *(f"{name} is read as {stem}." for name, stem in names.items())),
        signs=tuple(sign.substitute(images) for sign in parsed.signs),
        sympy_symbols=tuple((names.get(name, name), s) for name, s in parsed.sympy_symbols),
        signature=tuple(signature),
    )
