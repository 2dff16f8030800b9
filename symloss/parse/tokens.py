"""Typed text as tokens. Unicode spellings end here: later steps see only ASCII."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from typing import NamedTuple

from symloss.errors import LossError
from symloss.formula.names import GREEK, GREEK_NAMES
from symloss.parse import limits
from symloss.parse.functions import CONSTANTS, RESERVED
from symloss.parse.messages import error_at, pointing_at, quoted

_SIGNS = {
    **dict.fromkeys("−–—‐‑‒", "-"),
    **dict.fromkeys("·⋅∙•×∗", "*"),
    **dict.fromkeys("÷⁄∕", "/"),
    **dict.fromkeys("∣‖∥", "|"),
    **dict.fromkeys("\u200b\u200c\u200d\u2060\u2061\ufeff", " "),
    "\u2062": "*",
    "ˆ": "^",
    "⩽": "≤",
    "⩾": "≥",
    "≦": "≤",
    "≧": "≥",
    "ℝ": "R",
}
_OPERATORS = {
    "**": "^",
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
    ":=": "=",
    "₊": "_+",
    "^+": "_+",
    "∈": "in",
    "&": "and",
    "&&": "and",
    "∧": "and",
    "∨": "or",
    "~": "not",
    "¬": "not",
}
_KEYWORDS = {"if", "else", "and", "or", "not", "in", "for"}
# What each prefix stands for, in code that does not import it.
MODULES = {
    **{name: name for name in ("math", "numpy", "scipy", "sympy", "torch", "jax", "optax")},
    **{name: name for name in ("tensorflow", "keras", "torchvision", "sklearn")},
    "np": "numpy",
    "jnp": "jax.numpy",
    "lax": "jax.lax",
    "sp": "sympy",
    "special": "scipy.special",
    "linalg": "numpy.linalg",
    "nn": "torch.nn",
    "F": "torch.nn.functional",
    "functional": "torch.nn.functional",
    "tf": "tensorflow",
    "K": "keras.backend",
}
_MEMBER = r"\.(?!T\b)[A-Za-z][A-Za-z0-9_]*+"
QUALIFIED = rf"(?:(?:{'|'.join(MODULES)})(?:{_MEMBER})+|self{_MEMBER})"
# r_+ is a positive part, but c_+r is a sum.
_UNDERSCORE = r"_(?!\+)|(?<=lambda)_|_(?=\+\s*[\w.(|√])"
_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_TOKEN = re.compile(
    rf"""(?P<space>\s+|\\\r?\n|\#.*)
    | (?P<number>(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?[0-9]+)?)
    | (?P<fraction>[¼-¾⅐-⅞])
    | (?P<superscript>[⁰¹²³⁴-⁹⁺⁻⁽⁾ⁿⁱʰʲʳʷʸˡˢˣᵃᵇᵈᵉᵍᵏᵐᵒᵖᵗᵘᵛᵝᵞᵟᶜᶠᶻ]+)
    | (?P<where>where\b(?=\s+\w+\s*=(?!=)))
    | (?P<qualified>{QUALIFIED})
    | \.(?P<method>[a-z][a-z0-9_]*)(?=\()
    | (?P<name>(?:ŷ|y\u0302|∞|[{"".join(GREEK)}]|[A-Za-z](?:[A-Za-z0-9]|{_UNDERSCORE})*)
        (?:_?[₀-₉]+|(?<=[^\x00-\x7f])(?:_[A-Za-z0-9]+|[0-9]+)|(?<=_)[{"".join(GREEK)}])?)
    | (?P<operator>\^\+(?![\w.(])
        |\*\*|//|[<>=!:]=|&&|_\+|\.T\b|\.\.\.|[-+*/@^<>=()\[\]{{}},;:|&~√≤≥≠₊∈∧∨¬])""",
    re.VERBOSE,
)
_HINTS = {
    "%": "There is no remainder or percent operator.",
    "!": "Write 'not' to negate a condition; there is no factorial.",
    "?": "Write a choice as 'a if condition else b'.",
    ".": "Write a name without its object, a power with ^, and a product with *.",
    **dict.fromkeys("'\"`‘’“”", "Leave out the quotation marks."),
}


class Token(NamedTuple):
    kind: str  # number, name, superscript, end, or the operator or keyword itself.
    text: str
    start: int
    end: int
    value: Fraction = Fraction(0)


def plain(text: str) -> str:
    """The text with look-alike characters (italic letters, dashes) replaced one for one."""
    return text if text.isascii() else "".join(map(_plain_character, text))


def _plain_character(character: str) -> str:
    if character in _SIGNS:
        return _SIGNS[character]
    if unicodedata.decomposition(character).startswith(("<super>", "<sub>", "<circle>")):
        return character
    simple = unicodedata.normalize("NFKC", character)
    return _SIGNS.get(simple, simple) if len(simple) == 1 else character


def ascii_name(name: str) -> str:
    """The name that a formula gives to δ, c₁ or ŷ."""
    if name.isascii():
        return name
    name = re.sub("_?(?<![₀-₉])(?=[₀-₉])", "_", plain(name), count=1)
    name = unicodedata.normalize("NFKC", name).replace("ŷ", "y_hat").replace("∞", "oo")
    return "".join(GREEK.get(character, character) for character in name)


def checked_name(text: str) -> str:
    """A name from outside a formula, if a formula could hold it."""
    name = ascii_name(text.strip())
    reserved = name in CONSTANTS or name in RESERVED or name in _KEYWORDS
    if reserved or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise LossError(f"{quoted(name)} cannot be the name of a variable or a parameter.")
    return name


def is_letter(name: str) -> bool:
    """Whether the name is one Latin or Greek letter, with or without a subscript."""
    stem = name.partition("_")[0]
    return len(stem) == 1 or stem in GREEK_NAMES


def read_number(digits: str) -> Fraction:
    try:
        return limits.exact(Decimal(digits))
    except InvalidOperation:  # The exponent is beyond even Decimal.
        raise LossError(limits.TOO_MANY_DIGITS) from None


def tokenize(text: str) -> list[Token]:
    """All of the text's tokens, then one of kind `end`."""
    limits.check_length(text)
    simple, tokens, start = plain(text), [], 0
    while start < len(text):
        match = _TOKEN.match(simple, start)
        if match is None:
            raise error_at(text, start, _unknown_character(simple[start]))
        kind, word, end = match.lastgroup, match.group(), match.end()
        if kind == "number":
            with pointing_at(text, start):
                tokens.append(Token("number", word, start, end, read_number(word)))
        elif kind == "fraction":
            value = Fraction(unicodedata.normalize("NFKC", word).replace("⁄", "/"))
            tokens.append(Token("number", word, start, end, value))
        elif kind == "superscript":
            lowered = unicodedata.normalize("NFKC", word).replace("−", "-")
            tokens.append(Token("_+" if lowered == "+" else "superscript", lowered, start, end))
        elif kind == "method":
            tokens.append(Token(kind, word[1:], start, end))
        elif kind == "qualified":
            tokens.append(Token("name", word, start, end))
        elif kind == "name":
            tokens.append(Token(word if word in _KEYWORDS else kind, ascii_name(word), start, end))
        elif kind in ("operator", "where"):
            tokens.append(Token(_OPERATORS.get(word, word), word, start, end))
        start = end
    return [*_separated(tokens, text), Token("end", "", start, start)]


def _separated(tokens: list[Token], text: str) -> Iterator[Token]:
    """Lines of code as `d = f - y; d^2`: with a semicolon between statements, and no `return`."""
    depth = 0
    for before, token, after in zip([None, *tokens], tokens, [*tokens[1:], None], strict=False):
        returns = token.text == "return"
        if before and before.kind not in (":", ";", ",", "where"):
            assigns = token.kind == "name" and after and after.kind == "="
            if not depth and (returns or assigns) and "\n" in text[before.end : token.start]:
                yield Token(";", "", before.end, before.end)
            else:
                returns = False
        depth += (token.kind in ("(", "[", "{")) - (token.kind in (")", "]", "}"))
        if not returns:
            yield token


def _unknown_character(character: str) -> str:
    name = unicodedata.name(character, "unnamed").lower()
    shown = f"'{character}'" if character.isprintable() else f"U+{ord(character):04X}"
    described = shown if character.isascii() else f"{shown} ({name})"
    return f"The character {described} has no meaning here. {_HINTS.get(character, '')}".strip()
