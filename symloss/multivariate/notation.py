"""An indexed term as a person would write it: in whole vectors where that can be done."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, count

from symloss.algebra import display
from symloss.formula.constants import rational
from symloss.formula.printing import to_text
from symloss.formula.tree import RELATIONS, TRUE, Node, apply, number
from symloss.multivariate.building import opened, renamed, replaced
from symloss.multivariate.collecting import gathered
from symloss.multivariate.indexed import (
    CONDITIONS,
    REDUCTIONS,
    bound,
    compare,
    free,
    is_index,
    is_mask,
    leaves,
    length_of,
    lies_on,
    other_side,
    size_of,
    split,
    tidied,
)
from symloss.parse.functions import joined, logical
from symloss.terms import ONE, ZERO, Atom, Term, exp, symbol, total

_LONGEST = 60  # Characters of a term that a reason quotes.
_LONGEST_PLAIN = 150  # The size of a derivative that is printed without definitions.
_SHORTEST_NAMED = 8  # The size of a part that is worth a definition.


def scalar_node(term: Term) -> Node:
    """A term with no indices in it, as a readable formula."""
    return _conditions_restored(display.to_node(term))


def _conditions_restored(node: Node) -> Node:
    """A condition is a number in a term, but not in a formula."""
    if not node.args:
        return node
    if node.op == "piecewise":
        value, when, rest = node.args
        rest = _conditions_restored(rest)
        others = rest.args if rest.op == "piecewise" else (rest, TRUE)
        return apply("piecewise", _conditions_restored(value), _condition(when), *others)
    if node.op in (*RELATIONS, "or", "not"):
        return apply("piecewise", number(1), _condition(node), number(0), TRUE)
    return Node(node.op, tuple(map(_conditions_restored, node.args)), node.value)


def _condition(node: Node) -> Node:
    if node.op in RELATIONS:
        return apply(node.op, *map(_conditions_restored, node.args))
    if node.op in ("mul", "or", "not"):
        return apply("and" if node.op == "mul" else node.op, *map(_condition, node.args))
    return apply(">", _conditions_restored(node), number(0))  # It is 1 or 0.


def text(term: Term) -> str:
    return to_text(_Printer(term).node(term), caret=True)


def short_text(term: Term, otherwise: str) -> str:
    """The term as text, unless that would be long."""
    shown = text(term) if term.size < 4 * _LONGEST else ""
    return shown if 0 < len(shown) <= _LONGEST else otherwise


def array_node(term: Term, axes: Sequence[Atom]) -> Node:
    """The array that has this term as its entry at these indices."""
    printer = _Printer(term := gathered(term))
    if not axes:
        return printer.node(term)
    if len(axes) == 1 and _is_vector(term, axes[0]) and axes[0] in free(term):
        return printer.node(term, axes[0])
    if len(axes) == 2 and (matrix := printer.matrix(term, *axes)):
        return matrix
    names = [printer.letter(i) for i in axes]
    ranges = (
        apply("range", n, Node("symbol", value=size_of(i)))
        for n, i in zip(names, axes, strict=True)
    )
    return apply("list", apply("for", printer.node(term), TRUE, *ranges))


class Abbreviations:
    """Names for the long parts that recur in some terms, as a formula's definitions give them."""

    def __init__(self, terms: Sequence[Term]) -> None:
        uses: Counter[Atom] = Counter()
        is_long = sum(term.size for term in terms) > _LONGEST_PLAIN
        pending = list(terms) if is_long else []
        while pending:
            for atom in (atom for m, _ in pending.pop().terms for atom, _ in m):
                uses[atom] += 1
                if uses[atom] == 1:
                    pending += atom.args
        taken = {x.name for term in terms for x in term.symbols}
        names = (name for k in count(1) if (name := f"u{k}") not in taken)
        recurring = (
            a for a, n in uses.items() if n > 1 and a.size > _SHORTEST_NAMED and not free(a.term)
        )
        chosen = (a for a in recurring if a.head not in ("exp", "logsumexp", "argmax", *CONDITIONS))
        self.names = {a: symbol(next(names)).term for a in sorted(chosen, key=lambda a: a.key)}

    def shortened(self, term: Term, but: Atom | None = None) -> Term:
        return (
            replaced(term, lambda atom: None if atom is but else self.names.get(atom))
            if self.names
            else term
        )

    def around(self, body: Node) -> Node:
        parts = (
            Node("define", (array_node(self.shortened(a.term, a), ()),), str(x.atom))
            for a, x in self.names.items()
        )
        return apply("let", *parts, body) if self.names else body


def _length(i: Atom) -> Term:
    return length_of(size_of(i))


def _spans_its_axis(i: Atom) -> bool:
    """One that runs over a slice does not, so its range must be printed."""
    return _length(i).constant_part == 0


def _is_vector(term: Term, i: Atom) -> bool:
    """Whether the index can be left out, because it is the last subscript wherever it stands."""

    def plain(atom: Atom) -> bool:
        if is_mask(atom):
            is_onehot = atom.head in ("==", "!=") and other_side(atom, i) is not None
            return is_onehot and free(atom.term) == {i}
        if atom.head != "entry" or atom.args[-1] is not i.term:
            return False
        return all(i not in free(subscript) for subscript in atom.args[:-1])

    return _spans_its_axis(i) and all(plain(a) for a in leaves(term) if i in free(a.term))


class _Printer:
    """Prints each leaf by itself, and the algebra around it with a symbol in its place."""

    def __init__(self, term: Term) -> None:
        self.letters: dict[Atom, Node] = {}
        self.taken = {atom.name for atom in term.symbols}

    def letter(self, i: Atom) -> Node:
        if i not in self.letters:
            used = self.taken | {node.value for node in self.letters.values()}
            names = chain("ijklmnuv", (f"i{k}" for k in count(1)))
            self.letters[i] = Node("bound", value=next(n for n in names if n not in used))
        return self.letters[i]

    def node(self, term: Term, hidden: Atom | None = None) -> Node:
        """The term, or with `hidden` the vector of its values over that index."""
        if term.atom and term.atom.head == "entry":
            return self._leaf(term.atom, hidden)
        if term.rational is not None:
            return display.to_node(term)
        parts: dict[str, Node] = {}

        def stand_in(node: Node) -> Term:
            parts[name := to_text(node)] = node
            return symbol(name).term

        def leaf(atom: Atom) -> Term | None:
            if atom.head == "shift":
                return replaced(total(atom.args), leaf)
            if atom.head in ("entry", *REDUCTIONS) or is_mask(atom) or is_index(atom):
                return stand_in(self._leaf(atom, hidden))
            if atom.head == "max":  # Or -max(a, b) would be turned into min(-a, -b).
                return stand_in(apply("max", *(self.node(arg, hidden) for arg in atom.args)))
            return None

        for normaliser, logit in softmaxes(term):
            if not _is_vector(normaliser.args[2], bound(normaliser)):
                continue
            at = self._subscript(logit[1], hidden)
            vector = apply("softmax", self.node(normaliser.args[2], bound(normaliser)))
            p = stand_in(apply("index", vector, at) if at else vector)
            term = _with_softmax(term, normaliser, logit[0], p)
        return _idiomatic(scalar_node(tidied(replaced(term, leaf))).substitute(parts))

    def _subscript(self, i: Term, hidden: Atom | None) -> Node | None:
        return None if hidden and i is hidden.term else self.node(i)

    def _leaf(self, atom: Atom, hidden: Atom | None) -> Node:
        if atom.head == "symbol":
            return self.letter(atom)
        shown = [] if atom.head in REDUCTIONS else [self._subscript(a, hidden) for a in atom.args]
        args = [node for node in shown if node]
        if atom.head == "entry":
            return apply("index", *args) if len(args) > 1 else args[0]
        if is_mask(atom) and len(args) == 1:
            hot = apply("onehot", *args)
            return hot if atom.head == "==" else apply("add", number(1), apply("neg", hot))
        if is_mask(atom):
            return apply("indicator", apply(atom.head, *args))
        i, mask, body = opened(atom, {*self.letters, *filter(None, [hidden])})
        if mask is ONE and _is_vector(body, i):
            return apply(atom.head, self.node(body, i))
        name, conditions = self.letter(i), mask.atoms()
        when = logical("and", *(apply(c.head, *map(self.node, c.args)) for c in conditions))
        header = name if _spans_its_axis(i) else apply("range", name, self.node(_length(i)))
        node = apply(atom.head, apply("for", self.node(body), when, header))
        del self.letters[i]
        return node

    def matrix(self, term: Term, i: Atom, j: Atom) -> Node | None:
        """A sum of diagonal matrices and outer products, if the term is one."""
        delta, diagonal, products = compare("==", i.term, j.term).atom, [], dict[Term, Term]()
        for part in _separated(term, i, j):
            if delta in part.atoms():
                diagonal.append(renamed(part, {j: i.term}))
                continue
            left, right = split(part, lambda atom: j in free(atom.term))
            if i in free(right):
                return None
            for normaliser, (logit, at) in softmaxes(part):
                if at is j.term and set(exp(logit).atoms()) <= set(right.atoms()):
                    left, right = left * exp(normaliser.term), right * exp(-normaliser.term)
            products[right] = products.get(right, ZERO) + left
        vectors = [
            (total(diagonal), i),
            *((v, i) for v in products.values()),
            *((v, j) for v in products),
        ]
        if not all(_is_vector(vector, k) for vector, k in vectors):
            return None

        def vector(entries: Term, k: Atom) -> Node:
            node = self.node(entries, k)
            if k in free(entries):
                return node
            ones = apply("ones", Node("symbol", value=size_of(k)))
            return ones if entries is ONE else apply("mul", node, ones)

        summands = []
        if (d := total(diagonal)) is not ZERO and i in free(d):
            summands.append(apply("diag", self.node(d, i)))
        elif d is not ZERO:
            eye = apply("eye", Node("symbol", value=size_of(i)))
            summands.append(self.node(d * _EYE.term).substitute({_EYE.name: eye}))
        for right, left in products.items():
            if side := left.leading_sign:
                outer = apply("outer", vector(side * left, i), vector(right, j))
                summands.append(outer if side > 0 else apply("neg", outer))
        return joined("add", *summands or [number(0)])


_EYE = symbol("~eye")


def _idiomatic(node: Node) -> Node:
    """With norm(u) for the root of sum(u^2), and indicator(c) for 1 if c else 0."""
    if not node.args:
        return node
    node = Node(node.op, tuple(map(_idiomatic, node.args)), node.value)
    match node:
        case Node("sum", (Node("pow", (inner, Node(value=2))),)):
            return apply("pow", apply("norm", inner), number(2))
        case Node("sqrt", (Node("pow", (Node("norm") as norm, Node(value=2))),)):
            return norm
        case Node("pow", (Node("pow", (Node("norm") as norm, Node(value=2))), exponent)):
            return apply("pow", norm, number(2 * k)) if (k := rational(exponent)) else node
        case Node("piecewise", (Node(value=1), condition, Node(value=0), _)):
            return apply("indicator", condition)
    return node


def _separated(term: Term, i: Atom, j: Atom) -> Iterator[Term]:
    """The summands, with each bracket that holds both indices multiplied out."""
    for part in term.summands():
        brackets = (atom.arg for atom, e in part.powers if atom.head == "group" and e == 1)
        mixed = next((bracket for bracket in brackets if {i, j} <= free(bracket)), None)
        if mixed is None:
            yield part
            continue
        for inner in mixed.summands():
            yield from _separated(part / mixed * inner, i, j)


def softmaxes(term: Term) -> Iterator[tuple[Atom, tuple[Term, Term]]]:
    """Each logsumexp over a vector, with each of its logits that the term holds, and where."""
    subscripts = {s for atom in term.all_atoms() if atom.head == "entry" for s in atom.args[1:]}
    for atom in leaves(term):
        if atom.head != "logsumexp" or atom.args[1] is not ONE:
            continue
        for at in sorted(subscripts, key=lambda subscript: subscript.key):
            if lies_on(at, bound(atom)):
                logit = renamed(atom.args[2], {bound(atom): at})
                if set(leaves(logit)) <= set(leaves(term)):
                    yield atom, (logit, at)


def _with_softmax(term: Term, normaliser: Atom, logit: Term, p: Term) -> Term:
    """Put p for each exp(logit - normaliser)."""
    unit = exp(logit - normaliser.term)

    def inside(atom: Atom) -> Term | None:
        return _with_softmax(atom.arg, normaliser, logit, p) if atom.head == "group" else atom.term

    parts = []
    for part in replaced(term, inside).summands():
        while all(dict(part.powers).get(a, 0) / e >= 1 for a, e in unit.powers):
            part = part / unit * p
        parts.append(part)
    return total(parts)
