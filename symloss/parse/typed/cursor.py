"""A position in a list of tokens, and the errors for finding the wrong thing there."""

from __future__ import annotations

from symloss.errors import LossError
from symloss.parse.messages import error_at
from symloss.parse.tokens import Token, tokenize

CLOSING = {"(": ")", "[": "]", "{": "}", "|": "|"}

_HINTS = {
    "=": "To compare, write ==.",
    ";": "Only definitions, such as d = f - y, can come before the formula.",
    "//": "There is no floor division; to divide, write /.",
    ",": "A decimal is written with a point, as in 1.5, and without thousands separators.",
    "else": "It needs an 'if' before it, as in 'a if condition else b'.",
    "if": "A choice is written 'a if condition else b'.",
    "|": "To multiply by an absolute value, write * before it.",
    **dict.fromkeys(")]}", "A bracket is missing or extra, or something before it."),
}


class Cursor:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = tokenize(text)
        self.index = 0

    @property
    def next(self) -> Token:
        return self.tokens[self.index]

    @property
    def previous(self) -> Token:
        return self.tokens[self.index - 1]

    def ahead(self, count: int) -> Token:
        return self.tokens[min(self.index + count, len(self.tokens) - 1)]

    def take(self) -> Token:
        self.index += 1
        return self.previous

    def skip(self, kind: str) -> bool:
        found = self.next.kind == kind
        self.index += found
        return found

    def expect(self, kind: str, wanted: str) -> None:
        if not self.skip(kind):
            raise self.unexpected(wanted)

    def close(self, opening: Token) -> None:
        closing = CLOSING[opening.kind]
        if self.next.kind == "end":
            raise self.error(opening, f"This '{opening.text}' is never closed: add a '{closing}'.")
        self.expect(closing, f"'{closing}'")

    def finish(self) -> None:
        if self.next.kind in (")", "]", "}"):
            raise self.error(self.next, f"This '{self.next.text}' closes no bracket.")
        if self.next.kind != "end":
            raise self.unexpected("an operator")

    def error(self, token: Token, message: str) -> LossError:
        return error_at(self.text, token.start, message)

    def unexpected(self, wanted: str) -> LossError:
        token = self.next
        if token.kind == "end":
            return self.error(token, f"Expected {wanted}, but the text ends.")
        found = self.text[token.start : token.end][:20]
        message = f"Expected {wanted}, but found '{found}'. {_HINTS.get(token.kind, '')}"
        return self.error(token, message.strip())
