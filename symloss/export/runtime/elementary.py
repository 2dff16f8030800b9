"""The elementary functions on `Lanes`, without branches, and good to 2 ulp.

Results below the least normal number are flushed to zero.
"""

import math
from collections.abc import Callable

from symloss.export.runtime.lanes import Lanes, Operand
from symloss.export.runtime.polynomials import _economised

Span = tuple[float, float]

# The head has trailing zero bits, so that its product with an exponent is exact.
_LN2_HEAD = {32: 0.693359375, 64: 0.6931471803691238}
_LN2_TAIL = {32: -2.1219444005469057e-4, 64: 1.9082149292705877e-10}
_HALF_PI = {
    32: (1.5707963705062866, -4.371138828673793e-8, -1.7151245100058819e-15),
    64: (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33),
}


def where(condition: Lanes, then: Operand, otherwise: Operand) -> Lanes:
    choices = condition.like(then).value, condition.like(otherwise).value
    return condition.holding(condition.builder.select(condition.value, *choices))


def full_like(x: Lanes, number: float) -> Lanes:
    return x.like(number)


def isnan(x: Lanes) -> Lanes:
    return ~(x == x)  # noqa: SIM201


def minimum(x: Lanes, bound: Operand) -> Lanes:
    return where(x > bound, bound, x)


def maximum(x: Lanes, bound: Operand) -> Lanes:
    return where(x < bound, bound, x)


def clip(x: Lanes, lowest: Operand, highest: Operand) -> Lanes:
    return minimum(maximum(x, lowest), highest)


def sign(x: Lanes) -> Lanes:
    return where(abs(x) > 0.0, x.like(1.0).intrinsic("copysign", x), x)


def rint(x: Lanes) -> Lanes:
    return x.intrinsic("rint")


def sqrt(x: Lanes) -> Lanes:
    return x.intrinsic("sqrt")


def _series(x: Lanes, term: Callable[[int], float], span: Span, counts: tuple[int, int]) -> Lanes:
    """A Taylor series on a span, in as many terms as float32 or float64 needs."""
    return x.like(_economised(x, term, span, counts[x.info.bits == 64]))


def _rounded(x: Lanes) -> tuple[Lanes, Lanes]:
    """The nearest whole number k, and a float whose lowest bits hold k."""
    shift = 1.5 * 2.0**x.info.nmant
    shifted = x + shift
    return shifted - shift, shifted


def _half_power_of_two(bits: Lanes) -> Lanes:
    """2^(k - 1), from the bits of k. The half keeps the greatest k from overflowing."""
    return bits.bitwise("add", bits.info.maxexp - 2).bitwise("shl", bits.info.nmant)


def _small_expm1(r: Lanes) -> Lanes:
    return r + r * r * _series(r, lambda n: 1 / math.factorial(n + 2), (-0.35, 0.35), (5, 11))


def _exp_parts(x: Lanes) -> tuple[Lanes, Lanes]:
    """h and m with exp(x) = 2 h (1 + m)."""
    x = clip(x, x.info.minexp * math.log(2), (x.info.maxexp + 0.25) * math.log(2))
    k, bits = _rounded(x * (1 / math.log(2)))
    r = x - k * _LN2_HEAD[x.info.bits] - k * _LN2_TAIL[x.info.bits]
    return _half_power_of_two(bits), _small_expm1(r)


def exp(x: Lanes) -> Lanes:
    h, m = _exp_parts(x)
    return 2.0 * (h * m + h)


def expm1(x: Lanes) -> Lanes:
    h, m = _exp_parts(x)
    return 2.0 * (h * m + (h - 0.5))


def _exponent(x: Lanes) -> tuple[Lanes, Lanes]:
    """The k that puts x/2^k within a factor of sqrt(2) of 1, and k in the exponent's bits."""
    bits = x.bitwise("sub", x.like(math.sqrt(0.5))).bitwise("ashr", x.info.nmant)
    shift = x.like(1.5 * 2.0**x.info.nmant)
    return bits.bitwise("add", shift) - shift, bits.bitwise("shl", x.info.nmant)


def _octave(x: Lanes) -> Lanes:
    return _exponent(abs(x))[0]


def _ldexp(m: Operand, e: Lanes) -> Lanes:
    """m 2^e, in three steps that are each a normal number."""
    e = clip(e, 3 * e.info.minexp + 6, -3 * e.info.minexp - 6)
    third = rint(e * (1 / 3))
    step, last = (_half_power_of_two(_rounded(k + 1.0)[1]) for k in (third, e - 2.0 * third))
    return m * step * step * last


def _small_log1p(f: Lanes) -> Lanes:
    s = f / (f + 2.0)
    return f - s * (f - s * s * _series(s * s, lambda n: 2 / (2 * n + 3), (0, 0.03), (3, 7)))


def _log_parts(x: Lanes) -> tuple[Lanes, Lanes]:
    """k and f with log(x) = k log(2) + f, for a finite x > 0."""
    subnormal = x < float(x.info.tiny)
    x = where(subnormal, x * 2.0**64, x)
    k, bits = _exponent(x)
    return where(subnormal, k - 64.0, k), _small_log1p(x.bitwise("sub", bits) - 1.0)


def _log_of(x: Lanes, k: Lanes, f: Lanes) -> Lanes:
    finite = k * _LN2_HEAD[x.info.bits] + (f + k * _LN2_TAIL[x.info.bits])
    return where(x > 0.0, where(x < math.inf, finite, x), where(x == 0.0, -math.inf, math.nan))


def log(x: Lanes) -> Lanes:
    return _log_of(x, *_log_parts(x))


def log1p(x: Lanes) -> Lanes:
    k, bits = _exponent(x + 1.0)
    # (1 + x)/2^k - 1, without rounding 1 + x. The 4 keeps 2^-k a normal number.
    f = x.bitwise("sub", bits) + (0.25 * x.like(4.0).bitwise("sub", bits) - 1.0)
    return _log_of(x + 1.0, k, _small_log1p(f))


def power(x: Lanes, exponent: Operand) -> Lanes:
    """x^a for x >= 0. The large part of a log2(x) is carried in twice the precision."""
    a, (k, f) = x.like(exponent), _log_parts(x)
    rough = a * _log_of(x, k, f) * (1 / math.log(2))
    n, bits = _rounded(clip(rough, x.info.minexp, x.info.maxexp))
    r = a.intrinsic("fma", k, -n) * math.log(2) + a * f
    h = _half_power_of_two(bits)
    result = where(rough < x.info.minexp, 0.0, 2.0 * (h * _small_expm1(r) + h))
    return where(a == 0.0, 1.0, where(rough > x.info.maxexp, math.inf, result))


def _sine_or_cosine(x: Lanes, name: str) -> Lanes:
    k, bits = _rounded(x * (2 / math.pi))
    r = x
    for part in _HALF_PI[x.info.bits]:
        r = k.intrinsic("fma", -part, r)
    u, span = -(r * r), (-0.62, 0.0)
    sine = r + r * u * _series(u, lambda n: 1 / math.factorial(2 * n + 3), span, (4, 7))
    cosine = 1.0 + u * _series(u, lambda n: 1 / math.factorial(2 * n + 2), span, (4, 7))
    quarter = bits.bitwise("add", int(name == "cos"))
    odd = quarter.bitwise("shl", x.info.bits - 1).bitwise("or_", x.like(1.0)) < 0.0
    flip = quarter.bitwise("lshr", 1).bitwise("shl", x.info.bits - 1)
    result = where(odd, cosine, sine).bitwise("xor", flip)
    near = abs(x) < 2.0 ** (x.info.nmant // 2)
    return near.unless_all(result, lambda: where(near, result, x.intrinsic(name)))


def sin(x: Lanes) -> Lanes:
    return _sine_or_cosine(x, "sin")


def cos(x: Lanes) -> Lanes:
    return _sine_or_cosine(x, "cos")


def arctan(x: Lanes) -> Lanes:
    a = abs(x)
    middle, far = a > math.sqrt(2) - 1, a > math.sqrt(2) + 1
    top = where(far, -1.0, where(middle, a - 1.0, a))
    t = top / where(far, a, where(middle, a + 1.0, 1.0))
    u = -(t * t)
    angle = t + t * u * _series(u, lambda n: 1 / (2 * n + 3), (-0.172, 0), (6, 11))
    quarters, (head, tail, _) = where(far, 1.0, where(middle, 0.5, 0.0)), _HALF_PI[x.info.bits]
    return (quarters * head + (quarters * tail + angle)).intrinsic("copysign", x)
