"""The parser of typed formulas: Python's expressions, and the mathematics that people add."""

from __future__ import annotations

import re

from symloss.formula.tree import INFINITY, RELATIONS, Node, apply, number, symbol
from symloss.model import Domain
from symloss.parse import functions, limits
from symloss.parse.calls import Calls
from symloss.parse.functions import CONSTANTS, is_condition, joined, logical, negative, relation
from symloss.parse.messages import pointing_at
from symloss.parse.tokens import MODULES, Token, ascii_name, is_letter, read_number
from symloss.parse.typed.cursor import CLOSING
from symloss.parse.typed.headings import Headings
from symloss.parse.typed.juxtaposition import check_juxtaposition
from symloss.parse.values import is_numeric, kind_of

_CHOICE, _OR, _AND, _NOT, _RELATION, _SUM = range(6)
_PAIRS = {"/": "div", "@": "matmul"}
_REALS = ("R", "real", "reals", "Reals")


class Parser(Headings):
    """Each method reads one construct, starting at the next token."""

    def __init__(self, text: str, calls: Calls | None = None) -> None:
        super().__init__(text)
        self.calls = calls or Calls()
        self.depth = 0
        self.in_bars = False
        self.names: list[str] = []  # Each that has been read.

    def number(self, level: int = _CHOICE) -> Node:
        return self._as_number(self.next, self.expression(level))

    def condition(self, level: int = _CHOICE) -> Node:
        return self._as_condition(self.next, self.expression(level))

    def interval(self) -> Domain:
        if self.next.text in _REALS:
            self.take()
            return Domain()
        if self.next.kind not in ("(", "["):
            raise self.unexpected("an interval such as (0, 1]")
        opening, lower = self.take(), self.number()
        self.expect(",", "a comma between the interval's ends")
        upper = self.number()
        if self.next.kind not in (")", "]"):
            raise self.unexpected("')' or ']'")
        lower_closed = opening.kind == "[" and lower != functions.MINUS_INFINITY
        return Domain(lower, upper, lower_closed, self.take().kind == "]" and upper != INFINITY)

    def expression(self, level: int = _CHOICE) -> Node:
        """A number or condition whose operators bind at least as tightly as `level`."""
        start = self.next
        self._descend()
        if level <= _NOT and self.skip("not"):
            node = apply("not", self.condition(_NOT))
        else:
            node = self._sum()
            if level <= _RELATION:
                node = self._comparisons(start, node)
        for op, binding in (("and", _AND), ("or", _OR)):
            parts = [node]
            while level <= binding and (self.skip(op) or (op == "or" and self._skip_or_bar())):
                self._as_condition(start, node)
                parts.append(self.condition(binding + 1))
            node = logical(op, *parts) if len(parts) > 1 else node
        if level == _CHOICE and self.next.kind == "if":
            node = self._choice(self._as_number(start, node))
        self.depth -= 1
        return node

    def _skip_or_bar(self) -> bool:
        return not self.in_bars and self.skip("|")

    def _choice(self, value: Node) -> Node:
        cases: list[Node] = []
        while self.skip("if"):
            cases += [value, self.condition(_OR)]
            self.expect("else", "'else'")
            value = self.number(_OR)
        return apply("piecewise", *cases[:-2], *functions.choice(cases[-1], cases[-2], value).args)

    def _comparisons(self, start: Token, left: Node) -> Node:
        links = []
        while self.next.kind in RELATIONS:
            op, right = self.take().kind, self.number(_SUM)
            links.append(relation(op, self._as_number(start, left), right))
            left = right
        if not links and self.skip("in"):
            left, span = self._as_number(start, left), self.interval()
            links.append(relation("<=" if span.lower_closed else "<", span.lower, left))
            links.append(relation("<=" if span.upper_closed else "<", left, span.upper))
        return logical("and", *links) if links else left

    def _sum(self) -> Node:
        start, terms = self.next, [self._product()]
        while self.next.kind in ("+", "-"):
            self._as_number(start, terms[0])
            sign = self.take()
            term = self._as_number(self.next, self._product())
            terms.append(negative(term) if sign.kind == "-" else term)
        return joined("add", *terms)

    def _product(self) -> Node:
        start = last = self.next
        factors, op = [self._factor()], "*"
        while True:
            if self.next.kind in ("*", "/", "@"):
                op = self.take().kind
            elif self._juxtaposed(factors[-1]):
                check_juxtaposition(self, last, after_slash=op == "/")
                op = "*"
            else:
                return joined("mul", *factors)
            self._as_number(start, factors[0])
            last = self.next
            factor = self._as_number(last, self._factor())
            if op in _PAIRS:
                factors = [apply(_PAIRS[op], joined("mul", *factors), factor)]
            else:
                factors.append(factor)

    def _juxtaposed(self, left: Node) -> bool:
        if self.next.kind == "|":  # As in 2|r|, but not in a > 0 | b > 0.
            glued = self.next.end == self.ahead(1).start and self.ahead(1).kind != "end"
            return glued and not self.in_bars and not is_condition(left)
        return self.next.kind in ("number", "name", "(", "√")

    def _factor(self) -> Node:
        start = self.next
        if start.kind in ("-", "+"):
            self.take()
            operand = self._nested_factor()
            return negative(operand) if start.kind == "-" else operand
        node = self.subscripted(self._atom())
        if self.skip("_+"):
            node = functions.call("relu", [self._as_number(start, node)])
        if self.next.kind not in ("superscript", "^"):
            return node
        base = self._as_number(start, node)
        exponent = self._superscript() if self.next.kind == "superscript" else self._exponent()
        if self.skip("_+"):  # Both scripts of (1 - z)^2_+ are the bracket's.
            base = functions.call("relu", [base])
        elif self.previous.kind == "_+":
            raise self.error(self.previous, "Is _+ on the base or the exponent? Use max(0, ...).")
        return functions.power(base, exponent)

    def _exponent(self) -> Node:
        caret, first, second = self.take(), self.next, self.ahead(1)
        if (caret.text, first.text, second.kind, self.ahead(2).kind) == ("^", "1", "/", "number"):
            raise self.error(first, "A fraction as an exponent needs brackets: r^(1/2).")
        if first.kind == "-" and second.kind in ("+", "-"):
            raise self.error(first, "For the negative part of r, write max(0, -r).")
        if first.kind == "number" and second.text in ("_+", "₊"):
            return self._atom()
        return self._nested_factor()

    def _nested_factor(self) -> Node:
        self._descend()
        node = self._as_number(self.next, self._factor())
        self.depth -= 1
        return node

    def _superscript(self) -> Node:
        token = self.take()
        match = re.fullmatch(r"([-+]?)(\d{0,9})([^\W\d]?)", token.text)
        if match is None or not (match[2] or match[3]) or self.next.kind == "^":
            raise self.error(token, "Write this exponent with ^ and brackets, as in e^(1 - z).")
        factors = [number(read_number(match[2]))] if match[2] else []
        if name := ascii_name(match[3]):
            factors.append(CONSTANTS.get(name) or symbol(name))
        exponent = joined("mul", *factors)
        return negative(exponent) if match[1] == "-" else exponent

    def _atom(self) -> Node:
        token = self.next
        if token.kind == "number":
            return number(self.take().value)
        if token.kind == "name":
            return self._name()
        if token.kind == "√":
            return self._root()
        if token.kind not in CLOSING:
            raise self.unexpected("a number, a name or '('")
        position = self.index
        self.take()
        outer, self.in_bars = self.in_bars, token.kind == "|"
        node = apply("abs", self.number()) if self.in_bars else self.expression()
        self.in_bars = outer
        self.close(token)
        neighbours = {self.tokens[position - 1].kind, self.next.kind}
        if is_condition(node) and neighbours & set("+-*/"):  # r*(r > 0), as NumPy reads it.
            return functions.call("indicator", [node])
        return node

    def _root(self) -> Node:
        self.take()
        self._descend()
        radicand = self._as_number(self.next, self._atom())
        self.depth -= 1
        if self.next.kind in ("^", "superscript"):
            raise self.error(self.next, "Is the power inside the root or outside? Use sqrt(...).")
        return apply("sqrt", radicand)

    def _name(self) -> Node:
        token = self.take()
        name = token.text
        if name in self.definitions and self.next.kind != "(":
            return self.definitions[name]
        if "." in name:
            return self._qualified(token)
        one_word = (self.next.kind, self.ahead(2).kind) == ("(", ")")
        if one_word and (prediction := self.calls.prediction(name, self.ahead(1).text)):
            self.index += 3
            return prediction
        if self.next.kind == "(" or (self.next.kind in ("{", "[") and name in functions.RESERVED):
            return self._piecewise() if name == "Piecewise" else self._call(token)
        if name in functions.RESERVED and self.next.kind in ("^", "superscript"):
            raise self.error(token, f"Put the power after the argument, as in {name}(r)^2.")
        whole = f"{name}_{self.ahead(1).text}"
        hyphenated = len(name) > 2 and (self.next.kind, self.ahead(2).kind) == ("-", "(")
        if hyphenated and whole in self.calls.losses:
            raise self.error(self.next, f"Is this a minus? To call the loss, write {whole}(r).")
        with pointing_at(self.text, token.start):
            self.calls.check_name(name)
        if name == "e" and re.match(r"[-−][A-Za-z]", self.text[token.end :]):
            raise self.error(token, "Is this a power? Write exp(-...), or put spaces around the -.")
        if name in CONSTANTS:
            return CONSTANTS[name]
        self.names.append(name)
        return symbol(name)

    def _qualified(self, token: Token) -> Node:
        """A library's constant or call, such as np.pi or F.softplus(r), or `self.delta`."""
        prefix, *path = token.text.split(".")
        if prefix == "self":
            if self.next.kind == "(" or path[0] in CONSTANTS:
                raise self.error(token, f"To say what {token.text} is, paste the whole class.")
            return symbol(path[0])
        found = self.calls.member(".".join([MODULES[prefix], *path]))
        while self.next.kind == "(" and not is_numeric(found):
            args, named = self.arguments(token.text)
            with pointing_at(self.text, token.start):
                found = self.calls.library(found, args, named)
        return found

    def _call(self, token: Token) -> Node:
        name = token.text
        if name not in functions.RESERVED and is_letter(name) and token.end < self.next.start:
            advice = f"To multiply, write {name}*(...)."
            raise self.error(token, f"Is this a product or a call of {name}? {advice}")
        with pointing_at(self.text, token.start):
            self.calls.check_function(name)
        args, named = self.arguments(name)
        with pointing_at(self.text, token.start):
            return self.calls.expand(name, args, named)

    def method(self, token: Token, receiver: Node) -> Node:
        args, named = self.arguments(f".{token.text}")
        with pointing_at(self.text, token.start):
            return self.calls.method(token.text, receiver, args, named)

    def arguments(self, name: str) -> tuple[list[Node], dict[str, Node]]:
        """What a call of `name` has in its brackets: by position, and by name."""
        opening, outer, self.in_bars = self.take(), self.in_bars, False
        args: list[Node] = []
        named: dict[str, Node] = {}
        commas = []
        while self.next.kind not in (CLOSING[opening.kind], "end"):
            if self._keyword_follows(name, named):
                key = self.take().text
                self.take()
                named[key] = self._argument(name)
            elif named:
                raise self.error(self.next, "An argument without a name follows a named one.")
            else:
                args.append(self._argument(name))
            if not self.skip(","):
                break
            commas.append(self.index - 1)
        self.in_bars = outer
        self.close(opening)
        self._check_commas(name, len(args), commas)
        return args, named

    def _keyword_follows(self, function: str, named: dict[str, Node]) -> bool:
        if (self.next.kind, self.ahead(1).kind) != ("name", "=") or function == "where":
            return False
        if self.next.text in named:
            raise self.error(self.next, f"{self.next.text} is given twice.")
        return True

    def _argument(self, function: str) -> Node:
        if self.next.text == "None" and ("." in function or function in ("clip", "clamp")):
            self.take()
            if self.next.kind not in (",", ")"):
                raise self.unexpected("',' or ')'")
            return functions.NONE
        return self.generator() or self.expression()

    def _check_commas(self, name: str, count: int, commas: list[int]) -> None:
        """Refuse log(r + 0,5), where a decimal comma would pass for a separator."""
        spaced = any(self.tokens[i].end < self.tokens[i + 1].start for i in commas)
        for i in commas:
            left, comma, right = self.tokens[i - 1 : i + 2]
            glued = right.start - left.end == 1 and (left.text + right.text).isdigit()
            if glued and (spaced or count == 2) and self.calls.accepts(name, count - 1):
                problem = "Is this a decimal comma? Write a point, or a space after the comma."
                raise self.error(comma, problem)

    def _piecewise(self) -> Node:
        opening, outer, self.in_bars = self.take(), self.in_bars, False
        cases: list[Node] = []
        while not cases or (self.skip(",") and self.next.kind != ")"):
            pair = self.next
            self.expect("(", "a pair (value, condition)")
            cases.append(self.number())
            self.expect(",", "a comma and a condition")
            cases.append(self.condition())
            self.close(pair)
        self.in_bars = outer
        self.close(opening)
        return apply("piecewise", *cases)

    def _descend(self) -> None:
        self.depth += 1
        if self.depth > limits.MAX_DEPTH:
            raise self.error(self.next, limits.TOO_DEEP)

    def _as_number(self, start: Token, node: Node) -> Node:
        if is_condition(node):
            raise self.error(start, functions.NUMBER_NEEDED)
        if not is_numeric(node):
            raise self.error(start, f"A number is needed here, not {kind_of(node)}.")
        return node

    def _as_condition(self, start: Token, node: Node) -> Node:
        if is_condition(node):
            return node
        if self.next.kind == "=":
            raise self.unexpected("a comparison")
        raise self.error(start, functions.CONDITION_NEEDED)
