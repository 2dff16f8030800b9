"""A term as a person would write it."""

from collections.abc import Iterable
from fractions import Fraction

from flint import fmpq

from symloss.algebra.balls import accurate
from symloss.algebra.decaying_form import in_decaying_form
from symloss.algebra.factoring import factor
from symloss.algebra.identity import Sign, canonical
from symloss.formula import tree
from symloss.formula.printing import to_text
from symloss.formula.tree import Node, apply, number
from symloss.functions import FUNCTIONS, QUOTIENTS
from symloss.terms import (
    HALF,
    ONE,
    ZERO,
    Atom,
    Exponent,
    Monomial,
    Term,
    as_exponent,
    as_term,
    collect,
    monomial,
    total,
)
from symloss.terms.budget import Undecided, optional, remembered

DIGITS = 15
_NAMELESS = "(a number with no closed form)"
_EXPONENTIALS = {f.exponential_of: name for name, f in FUNCTIONS.items() if f.exponential_of}


def text(term: Term) -> str:
    """For a sentence, which a number that cannot be printed must not hold up."""
    try:
        return to_text(to_node(tidy(term)), caret=True) if has_closed_form(term) else _NAMELESS
    except Undecided:
        return _NAMELESS


def has_closed_form(term: Term) -> bool:
    """False if the term holds a root that moves with the parameters, which cannot be written."""
    return not any(atom.head == "root" and atom.symbols for atom in term.all_atoms())


@remembered
def tidy(term: Term) -> Term:
    """The shortest of the term, its factorisation, and the sum of its summands' factorisations."""
    if term.size <= 2 or term.size > 3000:
        return term
    forms = [term]
    with optional():
        forms.insert(0, _signs_matched(term))
        if 1 < len(term.terms) <= 12:
            forms.append(total(_signs_matched(part) for part in term.summands()))

    def length(form: Term) -> float:
        # Taking out a common factor has to save a little more than its brackets cost.
        return _length(to_node(form)) + (0.5 if len(form.terms) == 1 else 0)

    return min(forms, key=length)


def _signs_matched(term: Term) -> Term:
    """The factorisation, with p - 1 turned into 1 - p where that merges or drops a minus."""
    coefficient, powers = factor(term)
    whole = [(a, e) for a, e in powers if a.head == "group" and e.denominator == 1]
    bases = {a.arg for a in term.all_atoms() if a.head == "log"}
    bases |= {a.arg for a, e in powers if a.head == "group" and e.denominator != 1}
    bases |= {a.arg for a in term.atoms() if a.head == "group" and -a.arg not in bases}
    result = monomial({a: e for a, e in powers if (a, e) not in whole}, coefficient)
    for atom, exponent in whole:
        flip = atom.arg not in bases and -atom.arg in bases
        result *= (-atom.arg) ** exponent * (-ONE) ** exponent if flip else atom.arg**exponent
    if len(result.terms) == 1 and result.coefficient < 0:
        for atom, exponent in result.powers:
            mixed = atom.head == "group" and len({c > 0 for _, c in atom.arg.terms}) == 2
            if mixed and exponent % 2 == 1 and atom.arg not in bases:
                return -result / atom.arg**exponent * (-atom.arg) ** exponent
    return result


def _length(node: Node) -> float:
    if isinstance(node.value, Fraction):
        return 0.6 + len(str(node.value)) / 4
    return (0.4 if node.op == "neg" else 1) + sum(map(_length, node.args))


@remembered
def to_node(term: Term) -> Node:
    if _is_implicit(term):
        return _decimal(term)
    if any(map(_is_implicit, (atom.term for atom in term.atoms()))):
        parts = [_scaled(c, m) for m, c in collect(term, *term.symbols).items()]
    else:
        parts = [_monomial(m, c) for m, c in _reading_order(term)]
    return _joined("add", parts, number(0))


def _is_implicit(term: Term) -> bool:
    return not term.symbols and any(a.head in ("root", "max") for a in term.all_atoms())


def _decimal(term: Term) -> Node:
    digits = accurate(term).str(DIGITS, radius=False)
    node = Node("decimal", value=digits.removeprefix("-"))
    return apply("neg", node) if digits.startswith("-") else node


def _scaled(coefficient: Term, part: Term) -> Node:
    if part is ONE or not _is_implicit(coefficient):
        return to_node(coefficient * part)
    above, below = _quotient(part.powers, part.coefficient)
    return _fraction([_decimal(coefficient), *above], below)


def _reading_order(term: Term) -> list[tuple[Monomial, fmpq]]:
    """Larger summands first, except that a sum opens with a plus, and 1 + x stays 1 + x."""

    def weight(summand: tuple[Monomial, fmpq]) -> tuple[bool, float, str]:
        m, c = summand
        bulk = sum(float(e) if atom.head == "symbol" else atom.size for atom, e in m)
        return (m != () or c != 1 or len(term.terms) > 2, -bulk, "".join(a.name for a, _ in m))

    ordered = sorted(term.terms, key=weight)
    first = next((summand for summand in ordered if summand[1] > 0), None)
    return sorted(ordered, key=lambda summand: summand is not first)


def _joined(op: str, parts: list[Node], empty: Node) -> Node:
    return apply(op, *parts) if len(parts) > 1 else parts[0] if parts else empty


def _fraction(above: list[Node], below: list[Node]) -> Node:
    top = _joined("mul", above, number(1))
    return apply("div", top, _joined("mul", below, number(1))) if below else top


def _monomial(m: Monomial, c: fmpq) -> Node:
    if not m:
        return _rational(as_exponent(c))
    if c == -1 and len(m) == 1 and m[0][0].head == "max" and m[0][1] == 1:
        return apply("min", *(to_node(tidy(-arg)) for arg in m[0][0].args))
    m, c = _bases_matched(m, c)
    above, below = _quotient(m, abs(c))
    node = _fraction(above, below)
    return apply("neg", node) if c < 0 else node


def _bases_matched(m: Monomial, c: fmpq) -> tuple[Monomial, fmpq]:
    """Beside (-x)^q, write x as -(-x), so that the two powers become one."""
    powers = dict(m)
    for base in (b.arg for a, _ in m if a.head == "exp" for b in a.arg.atoms() if b.head == "log"):
        opposite = (-base).atom or Atom("group", -base)
        if opposite in powers and powers[opposite].denominator == 1 and not base.atom:
            exponent, own = powers.pop(opposite), Atom("group", base)
            powers[own] = powers.get(own, 0) + exponent
            c = -c if exponent % 2 else c
    return tuple(powers.items()), c


def _rational(value: Exponent) -> Node:
    """A number node may print as a decimal, which suits 4.685 but not 1/2."""
    if value.denominator == 1 or value.denominator % 10 == 0:
        return number(value)
    ratio = apply("div", number(abs(value.numerator)), number(value.denominator))
    return ratio if value > 0 else apply("neg", ratio)


def _quotient(m: Monomial, c: fmpq) -> tuple[list[Node], list[Node]]:
    """The factors above and below the fraction bar."""
    powers = dict(sorted(m, key=lambda p: (bool(p[0].symbols), p[0].size, p[0].name)))
    factors = [*_surds(powers), *_named_quotients(powers), *_named_exponentials(powers)]
    exponentials = _exponentials(powers)
    factors += [(_atom(atom), exponent) for atom, exponent in powers.items()]
    factors.sort(key=lambda f: (f[0].op != "number", f[0].op != "symbol", f[0].op == "add"))
    whole = [(number(int(n)), e) for n, e in ((c.p, 1), (c.q, -1)) if n != 1]
    above = [_raised(base, e) for base, e in whole + factors if e > 0]
    return above + exponentials, [_raised(base, -e) for base, e in whole + factors if e < 0]


def _surds(powers: dict[Atom, Exponent]) -> list[tuple[Node, Exponent]]:
    """Take out the roots of primes, so that sqrt(2)*sqrt(3) reads sqrt(6)."""
    bases: dict[Exponent, int] = {}
    for atom in [a for a in powers if a.head == "group" and a.arg.rational is not None]:
        exponent = powers.pop(atom)
        bases[exponent] = bases.get(exponent, 1) * int(atom.arg.coefficient.p)
    return [(number(base), exponent) for exponent, base in bases.items()]


def _named_quotients(powers: dict[Atom, Exponent]) -> Iterable[tuple[Node, Exponent]]:
    """Take out sinh/cosh as tanh, and so on."""
    for name, (top, bottom) in QUOTIENTS.items():
        for divisor in [a for a in powers if a.head == bottom]:
            dividend = Atom(top, divisor.arg) if top else None
            count = min(-powers[divisor], powers.get(dividend, 0)) if dividend else -powers[divisor]
            if count > 0 and count.denominator == 1:
                powers[divisor] += count
                if dividend:
                    powers[dividend] -= count
                yield apply(name, to_node(divisor.arg)), count


def _named_exponentials(powers: dict[Atom, Exponent]) -> Iterable[tuple[Node, Exponent]]:
    """Take out exp(loggamma(u)) as gamma(u)."""
    for atom in [a for a in powers if a.head == "exp"]:
        if (inner := atom.arg.atom) and inner.head in _EXPONENTIALS:
            yield apply(_EXPONENTIALS[inner.head], to_node(inner.arg)), powers.pop(atom)


def _exponentials(powers: dict[Atom, Exponent]) -> list[Node]:
    """Take out the exponentials as one exp, and exp(q*log(x))/x as x^(q - 1)."""
    exponents: dict[Term, Term] = {}
    rest = ZERO
    for atom in [a for a in powers if a.head == "exp"]:
        part = atom.arg * powers.pop(atom)
        logs = [a for a, e in part.powers if a.head == "log" and e == 1]
        if logs:
            exponents[logs[0].arg] = exponents.get(logs[0].arg, ZERO) + part / logs[0].term
        else:
            rest += part
    nodes = []
    for base, exponent in exponents.items():
        exponent += as_term(powers.pop(base.atom or Atom("group", base), 0))
        if (exponent := tidy(exponent)) is ONE:
            nodes.append(to_node(base))
        elif exponent is not ZERO:
            nodes.append(apply("pow", to_node(base), to_node(exponent)))
    if rest is not ZERO:
        nodes.append(Node("e") if rest is ONE else apply("exp", to_node(tidy(rest))))
    return nodes


def _raised(base: Node, exponent: Exponent) -> Node:
    if exponent == HALF:
        return apply("sqrt", base)
    return base if exponent == 1 else apply("pow", base, _rational(exponent))


def _atom(atom: Atom) -> Node:
    if atom.head == "symbol":
        return tree.symbol(atom.name)
    if atom.head == "group":
        return to_node(atom.arg)
    return apply(atom.head, *map(to_node, atom.args))


def simplest(term: Term, sign: Sign) -> Term:
    """Like `tidy`, but a constant may also have its roots and logarithms rearranged."""
    forms = [tidy(term)]
    if 2 < term.size < 200 and all(a.head not in ("max", "abs") for a in term.all_atoms()):
        with optional():
            forms.append(tidy(canonical(term, sign)))
            if not term.symbols:
                forms.append(tidy(in_decaying_form(term, {})))
    return min(forms, key=lambda form: (_is_implicit(form), form.size))
