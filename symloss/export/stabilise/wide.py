"""An expression in arithmetic whose range has no ends, so that only its result can overflow.

Each value is held as m 2^e exp(t), in three ordinary floats: m is moderate and e is whole.
An exponential stays in t until it has met everything that it is multiplied by or added to.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from symloss import terms
from symloss.export.expr import CONDITIONS, ONE, ZERO, Expr, call, constant, ordered, where
from symloss.export.functions import PRIMITIVES
from symloss.export.stabilise.floats import DOUBLE, Floats

_LN2 = math.log(2)
_SMALL, _LARGE = 1e-18, 1e18  # Beyond these a function is its leading term, in either float type.
_FAR = 1e6  # The exponential of more than this outweighs any e.


class Wide(NamedTuple):
    m: Expr
    e: Expr = ZERO
    t: Expr = ZERO

    @property
    def narrow(self) -> Expr:
        """The nearest ordinary float."""
        m, e = self.m, self.e
        if self.t is ZERO and m.op == "ldexp" and m.args[1] is -e:
            return m.args[0]
        if self.t is not ZERO:
            t = call("clip", self.t, -_FAR, _FAR)
            whole = call("rint", t * (1 / _LN2))
            m, e = m * call("exp", t - _LN2 * whole), e + whole
        return m if e is ZERO else call("ldexp", m, e)


def _split(x: Expr, e: Expr = ZERO, t: Expr = ZERO) -> Wide:
    """x 2^e exp(t), with a moderate m."""
    if x.number is None:
        k = call("octave", x)
        return Wide(call("ldexp", x, -k), e + k, t)
    m, shift = math.frexp(x.number)
    return Wide(x, e, t) if abs(shift) < 10 else Wide(constant(m), _plus(e, constant(shift)), t)


def _plus(a: Expr, b: Expr) -> Expr:
    if a.number is not None and b.number is not None:
        return constant(a.number + b.number)
    return ZERO if a is -b or b is -a else a + b


def _gap(a: Expr, b: Expr) -> Expr:
    """a - b, where two that have overflowed alike count as equal."""
    return _plus(a, -b) if ZERO in (a, b) or a is b else where(call("==", a, b), 0, a - b)


def _scaled(factor: Expr | float, x: Expr) -> Expr:
    return x if x is ZERO else x * factor


def _either(condition: Expr, a: Wide, b: Wide) -> Wide:
    return Wide(*(where(condition, p, q) for p, q in zip(a, b, strict=True)))


def _negated(a: Wide) -> Wide:
    return a._replace(m=-a.m)


def _product(a: Wide, b: Wide) -> Wide:
    return Wide(a.m * b.m, _plus(a.e, b.e), _plus(a.t, b.t))


def _quotient(a: Wide, b: Wide) -> Wide:
    return Wide(a.m / b.m, _plus(a.e, -b.e), _gap(a.t, b.t))


def _sum(a: Wide, b: Wide) -> Wide:
    """The lesser summand is brought to the scale of the greater. A zero has no scale."""
    e, t = _plus(b.e, -a.e), _gap(b.t, a.t)
    lead = _plus(_scaled(_LN2, e), t)
    if lead.number is not None:
        return _split(a.m + Wide(b.m, e).narrow, a.e, a.t)
    leads = call("<=", lead, 0)
    if not a.m.number:
        leads = call("and", leads, call(">", call("abs", a.m), 0))
    if not b.m.number:
        leads = call("or", leads, call("==", b.m, 0))
    greater, lesser = _either(leads, a, b), _either(leads, Wide(b.m, e, t), Wide(a.m, -e, -t))
    return _split(greater.m + lesser.narrow, greater.e, greater.t)


def _root(a: Wide) -> Wide:
    half = call("rint", 0.5 * a.e)
    return Wide(call("sqrt", Wide(a.m, _plus(a.e, -2 * half)).narrow), half, _scaled(0.5, a.t))


def _raised(m: Expr, q: Expr) -> Expr:
    """Not every target has powers of a constant."""
    return call("power", m, q) if m.number is None else call("exp", q * call("log", m))


def _power(a: Wide, exponent: Wide) -> Wide:
    """The exponent's head has few bits, so that its product with e is exact."""
    a, q = _split(*a), exponent.narrow
    head = call("rint", 256 * q) * (1 / 256)
    whole = call("rint", head * a.e)
    rest = (head * a.e - whole) + (q - head) * a.e
    return _split(_raised(a.m, q), whole, _scaled(q, a.t) + _LN2 * rest)


def _log(a: Wide) -> Wide:
    return _split(call("log", a.m) + _scaled(_LN2, a.e) + a.t)


def _log_of_sum(a: Wide, b: Wide, whole: Wide) -> Wide:
    """A summand too small to change the sum may still be all that its logarithm is."""
    leads = call("<=", call("abs", _quotient(b, a).narrow), 1)
    greater = _either(leads, a, b)
    ratio = _quotient(_either(leads, b, a), greater)
    apart = _sum(_log(_split(*greater)), _function("log1p", ratio))
    return _either(call("<", call("abs", ratio.narrow), 0.25), apart, _log(whole))


def _function(op: str, a: Wide) -> Wide:
    """A function whose argument or value may be beyond the floats."""
    x = a.narrow
    found = _split(call(op, x))
    if op == "expm1":
        found = _either(call(">", x, 40), Wide(ONE, t=x), found)
    elif op == "log1p":
        found = _either(call(">", x, _LARGE), _log(a), found)
    if op in PRIMITIVES and PRIMITIVES[op].at_zero is terms.ZERO:  # These all have a slope of 1.
        found = _either(call("<", call("abs", x), _SMALL), a, found)
    return found


def _compared(op: str, *args: Wide) -> Expr:
    """A test against zero reads m, which cannot have underflowed."""
    if op == "isnan" or any(a.m is ZERO for a in args):
        return call(op, *(a.m for a in args))
    return call(op, *(a.narrow for a in args))


def _bounded(op: str, a: Wide, bound: Wide) -> Wide:
    return _either(_compared(op, a, bound), bound, a)


_RULES: dict[str, Callable[..., Wide]] = {
    "add": _sum,
    "sub": lambda a, b: _sum(a, _negated(b)),
    "mul": _product,
    "div": _quotient,
    "neg": _negated,
    "abs": lambda a: a._replace(m=call("abs", a.m)),
    "sign": lambda a: Wide(call("sign", a.m)),
    "sqrt": _root,
    "power": _power,
    "exp": lambda a: Wide(ONE, t=a.narrow),
    "log": _log,
    "where": lambda test, a, b: _either(test.m, a, b),
    "minimum": lambda a, bound: _bounded(">", a, bound),
    "maximum": lambda a, bound: _bounded("<", a, bound),
    "clip": lambda a, lowest, highest: _bounded(">", _bounded("<", a, lowest), highest),
}


def _folded(expr: Expr) -> Expr:
    """Without operations on constants alone, which the targets' functions do not take."""
    built: dict[Expr, Expr] = {}
    for node in ordered([expr]):
        new = node.with_args([built[arg] for arg in node.args])
        numbers = [arg.number for arg in new.args]
        if numbers and None not in numbers:
            new = constant(float(Floats({}, DOUBLE).value(new)))
        elif new.op == "where" and numbers[0] is not None:
            new = new.args[1 if numbers[0] else 2]
        elif new.op == "ldexp" and (e := numbers[1]) is not None:
            new = 2.0 ** (e // 2) * (2.0 ** (e - e // 2) * new.args[0])
        built[node] = new
    return built[expr]


@lru_cache(1024)
def widened(expr: Expr) -> Expr:
    """The same elementary operations, without overflow or underflow on the way."""
    found: dict[Expr, Wide] = {}
    for node in ordered([expr]):
        args = [found[arg] for arg in node.args]
        if not args:
            found[node] = _split(node)
        elif node.op in CONDITIONS:
            found[node] = Wide(_compared(node.op, *args))
        elif node.op == "log" and node.args[0].op == "add":
            a, b = (found[summand] for summand in node.args[0].args)
            found[node] = _log_of_sum(a, b, args[0])
        elif isinstance(node.value, tuple):
            found[node] = _split(node.with_args([args[0].narrow]))
        else:
            found[node] = _RULES[node.op](*args) if node.op in _RULES else _function(node.op, *args)
    return _folded(found[expr].narrow)
