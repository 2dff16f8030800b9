"""Reading verdicts the way an outside program would, with SymPy."""

import json
import re
from pathlib import Path

import sympy

_DATA = Path(__file__).parent / "engine"
_WORDS = {"bilateral", "unilateral", "asymmetric", "neither", "none"}


def known_cases():
    """Model-labelled properties, derived by reasoning and recomputed at over 100 digits."""
    files = sorted(_DATA.glob("*.jsonl"))
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def rows(name, width):
    lines = [line for line in (_DATA / name).read_text().splitlines() if not line.startswith("#")]
    return [([cell.strip() for cell in line.split("|")] + [""] * width)[:width] for line in lines]


def bind(text, values=None):
    names = set(re.findall(r"(?<![\w.])[A-Za-z_]\w*\b(?!\()", str(text)))
    symbols = {n: sympy.Symbol(n, real=True) for n in names - {"oo", "pi", "E", "True", "False"}}
    given = {symbols[n]: sympy.sympify(v) for n, v in (values or {}).items() if n in symbols}
    return sympy.sympify(str(text), locals=symbols, rational=True).subs(given)


def value_at(verdict, values):
    """What a verdict says for some values of its parameters, or None."""
    matching = [case.value for case in verdict.cases if bind(case.when, values) == sympy.true]
    assert len(matching) <= 1, f"{verdict} has overlapping cases at {values}"
    return matching[0] if matching else verdict.value


def same(found, expected, values=None):
    if isinstance(found, bool) or isinstance(expected, bool) or {found, expected} & {None, *_WORDS}:
        return type(found) is type(expected) and found == expected
    found, expected = bind(found, values), bind(expected, values)
    if not (found.is_finite and expected.is_finite):
        return found == expected
    return bool(abs(sympy.N(found - expected, 30)) <= 1e-12 * abs(sympy.N(expected, 30)))
