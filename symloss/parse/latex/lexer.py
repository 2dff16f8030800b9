"""LaTeX as the grammar's terminals. Fonts, sizes and spacing end here, and bars are paired."""

from __future__ import annotations

import re
from collections.abc import Iterator

from lark import Token

from symloss.errors import LossError
from symloss.formula.names import GREEK_NAMES
from symloss.parse import functions, limits
from symloss.parse.calls import Calls
from symloss.parse.latex.vocabulary import ADVICE, CLOSERS, FONTS, INVISIBLE, SYMBOLS, TERMINALS
from symloss.parse.messages import error_at, quoted, suggestion
from symloss.parse.tokens import ascii_name

BRACED = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
_LETTER = rf"(?:{FONTS}\s*+\{{\s*+\\?[A-Za-z]++\s*+\}}|\\[A-Za-z]++|[^\W\d_])"
_POWER = r"\s*+\^\s*+(?:\d|\{(?:\d++|-1)\})"  # Of a function: Γ^{-1/2}(y - f) is a product.
_BRACKET = r"\s*+(?:\\!)?(?:\{\s*+)?(?:\\left\s*+|\\[bB]igg?l?)?\("
_TABLE = r"\{(?:array|aligned|matrix|gathered)\}"
_TOKEN = re.compile(
    rf"""(?P<invisible>{INVISIBLE})
    | (?P<BEGIN>\\begin\{{d?cases\*?\}}
        | \\left\s*+\\(?:\{{|lbrace)[\s{{]*+\\begin{_TABLE}(?:(?<=array\}})\s*+{BRACED})?)
    | (?P<END>\\end\{{d?cases\*?\}} | \\end{_TABLE}[\s}}]*+\\right\s*+\.)
    | (?P<_NEWROW>\\\\\[[\d.\s]++[a-z]{{2}}\])
    | (?P<size>\\(?:left|right|[bB]igg?[lr]?)(?![A-Za-z]))
    | (?P<NUMBER>(?:[0-9]++(?:\.[0-9]++)?|\.[0-9]++)(?:[eE][-+]?[0-9]++(?![A-Za-z]))?)
    | (?P<REALS>\\mathbb\s*+\{{?R\}}?)
    | (?P<indicator>\\math(?:bbm?|ds|bf)\s*+(?:\{{[1I]\}}|[1I]))
    | (?P<special>\\(?:Gamma|Phi)|I_(?:\d|\{{\d++\}})|\\psi\^\{{\(\d++\)\}})
        (?=(?:{_POWER})?{_BRACKET})
    | (?P<POSITIVE_PART>[_^]\s*+(?:\+|\{{\s*+\+\s*+\}}))
    | (?P<subscript>_\s*+(?:{BRACED}|{_LETTER}|[0-9]))
    | \\(?:wide)?(?P<accent>hat|bar|tilde)(?![A-Za-z])\s*+(?:{BRACED}|{_LETTER})
    | {FONTS}\s*+\{{\s*+(?P<word>\\?[A-Za-z](?:[A-Za-z0-9]|\\_)*+)\s*+\}}
    | (?P<letters>o\.w\.|[A-Za-z]++)
    | (?P<other>\\[A-Za-z]++|\\.|[<>=!]=|.)""",
    re.VERBOSE | re.DOTALL,
)
_GOES_ON = re.compile(rf"(?:{INVISIBLE}|&)*+(?:[-+]|\\cdot|\\times)")
_OPERAND_ENDS = {"NUMBER", "NAME", "SUBSCRIPT", "POSITIVE_PART", *CLOSERS.values()}
_ROW_BREAKS = {"_WHEN", "OTHERWISE", "_NEWROW", "END"}


def lex(text: str, visible: str, calls: Calls) -> list[Token]:
    """The terminals of `visible`, which is `text` with the parts already dealt with blanked."""
    lexer = _Lexer(text, visible, calls)
    return _without_layout(lexer.run())


class _Lexer:
    def __init__(self, text: str, visible: str, calls: Calls) -> None:
        self.text, self.visible, self.calls = text, visible, calls
        self.tokens: list[Token] = []
        self.open: list[Token] = []  # The brackets not yet closed.
        self.position = self.start = 0
        self.side = ""  # "L" after \left and "R" after \right.

    def run(self) -> list[Token]:
        while match := _TOKEN.match(self.visible, self.position):
            self.start, self.position = match.span()
            for kind, value in self._terminals(match):
                self._add(Token(self._bar(value) if kind == "BAR" else kind, value, self.start))
                self.side = ""
        if self.open:
            self.start = self.open[-1].start_pos or 0
            raise self._error(f"This {quoted(self.open[-1])} is never closed.")
        return self.tokens

    def _terminals(self, match: re.Match[str]) -> Iterator[tuple[str, str]]:
        kind, word = str(match.lastgroup), match.group()
        if kind == "size":
            self.side = {"left": "L", "right": "R"}.get(word[1:]) or word[4:].strip("g").upper()
        elif kind == "NUMBER":
            yield self._number(word)
        elif kind == "indicator":
            yield "FUNCTION", "indicator"
        elif kind == "special":
            yield "FUNCTION", SYMBOLS.get(re.sub("[{}]", "", word)) or self._unknown(word)[1]
        elif kind == "subscript":
            yield self._subscript(word)
        elif kind == "accent":
            letter, _, index = word[match.end(kind) - self.start :].partition("_")
            indices = [self._flattened(index)] if index else []
            yield "NAME", "_".join([self._flattened(letter), match[kind], *indices])
        elif kind == "word":
            name = match[kind].replace(r"\_", "_")
            yield self._known(name) or ("NAME", self._flattened(name))
        elif kind == "letters":
            yield from self._letters(word)
        elif kind == "other":
            yield self._known(word) or self._unknown(word)
        elif kind != "invisible":
            yield kind, word

    def _known(self, word: str) -> tuple[str, str] | None:
        if word in TERMINALS:
            return TERMINALS[word]
        name = word.removeprefix("\\")
        for spelling in (name, name.lower()):
            if spelling in functions.RESERVED:
                return "FUNCTION", spelling
        called = re.compile(_BRACKET).match(self.visible, self.position)
        return ("FUNCTION", name) if called and len(name) > 2 and self.calls.knows(name) else None

    def _unknown(self, word: str) -> tuple[str, str]:
        commands = [*TERMINALS, *(rf"\{name}" for name in functions.FUNCTIONS)]
        advice = f" {ADVICE[word]}" if word in ADVICE else suggestion(word, commands)
        raise self._error(f"{quoted(word)} has no meaning in a loss's formula.{advice}")

    def _letters(self, word: str) -> list[tuple[str, str]]:
        if known := self._known(word):
            return [known]
        if word in GREEK_NAMES:
            raise self._error(rf"In LaTeX, write \{word}, or put \cdot between factors.")
        if len(word) > 2:
            advice = rf"Write \mathrm{{{word[:20]}}} for a name, or put \cdot between factors."
            raise self._error(f"Is {quoted(word)} one name or a product? {advice}")
        return [("NAME", letter) for letter in word]

    def _number(self, digits: str) -> tuple[str, str]:
        """Without braces TeX takes one digit: \\frac12 is a half, and r^10 is not r^{10}."""
        before = [token.type for token in self.tokens[-2:]]
        if before[-1:] == ["FRAC"] or before == ["FRAC", "NUMBER"]:
            if not digits[:2].isdigit() and len(digits) > 1:
                raise self._error("Put braces around both parts of this fraction.")
            digits, self.position = digits[0], self.start + 1
        elif before[-1:] in (["CARET"], ["SQRT"]) and len(digits) > 1:
            raise self._error(f"TeX takes only the first digit here. Write {{{digits[:20]}}}.")
        elif digits == "1" and self.visible.startswith("_", self.position):
            return "FUNCTION", "indicator"
        return "NUMBER", digits

    def _subscript(self, word: str) -> tuple[str, str]:
        if self.tokens and self.tokens[-1].type == "FUNCTION":
            if self.tokens[-1] not in ("log", "indicator"):
                raise self._error(f"A subscript on {self.tokens[-1]} has no meaning here.")
            self.position = self.start + 1
            return "UNDERSCORE", "_"
        if word[-1] != "}" and re.match("[A-Za-z]{2}", self.visible[self.position :][:2]):
            raise self._error("TeX lowers only one letter here. Put braces around the subscript.")
        return "SUBSCRIPT", self._flattened(word[1:])

    def _flattened(self, letters: str) -> str:
        """The plain name for letters in any font, such as `{\\text{max}}`."""
        name = ascii_name(re.sub(rf"{FONTS}|\\rm\b|\\var|[\\{{}}\s,]", "", letters))
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_]*", name):
            raise self._error("Only letters and digits can be part of a name.")
        return name

    def _bar(self, bar: str) -> str:
        """A plain bar closes if it follows an operand and one is open; otherwise it opens."""
        if self.side:
            return f"{self.side}BAR"
        if not self.tokens or self.tokens[-1].type not in _OPERAND_ENDS:
            return "LBAR"
        if self.open and self.open[-1] == bar:
            return "RBAR"
        for token in reversed(self.tokens[-20:-1]):
            if token.type == "RBAR":  # |a - b|c| - d| pairs up in two ways.
                raise self._error(r"It is unclear which bars are pairs. Use \left| and \right|.")
            if token.type not in ("NAME", "NUMBER", "SUBSCRIPT", "CARET"):
                break
        return "LBAR"

    def _add(self, token: Token) -> None:
        if token.type in CLOSERS:
            self.open.append(token)
            if len(self.open) > limits.MAX_DEPTH:
                raise self._error(limits.TOO_DEEP)
        elif token.type in CLOSERS.values():
            if not self.open:
                raise self._error(f"This {quoted(token)} closes no bracket.")
            self.open.pop()
        elif self._only_aligns(token):
            return
        self.tokens.append(token)

    def _only_aligns(self, token: Token) -> bool:
        """Outside cases, & is layout, and so is a line break before an operator."""
        goes_on = token.type == "_NEWROW" and _GOES_ON.match(self.visible, self.position)
        return bool(token == "&" or goes_on) and all(b.type != "BEGIN" for b in self.open)

    def _error(self, message: str) -> LossError:
        return error_at(self.text, self.start, message)


def _without_layout(tokens: list[Token]) -> list[Token]:
    """Drop the sentence's punctuation, and leave one separator between the parts of a row."""
    kept: list[Token] = []
    for token in tokens:
        if token.type in _ROW_BREAKS:
            while kept and kept[-1].type in ("_COMMA", "STOP", "_WHEN"):
                kept.pop()
            if token.type == "END" and kept[-1].type == "_NEWROW":
                kept.pop()
        elif token.type == "RBRACE" and kept[-1].type in ("_COMMA", "STOP"):
            kept.pop()
        if token != "&" or kept[-1].type not in ("BEGIN", "_NEWROW"):
            kept.append(token)
    while kept and kept[-1].type in ("_COMMA", "STOP", "_NEWROW"):
        kept.pop()
    return kept
