"""What comes before the formula in typed text: `L(r) =` or `lambda r:`."""

from __future__ import annotations

import re
from abc import ABC

from symloss.parse import functions
from symloss.parse.typed.subscripts import ArraySyntax


class Headings(ArraySyntax, ABC):
    def heading(self) -> tuple[str, ...]:
        """Skip the heading, if there is one, and return the arguments that it names."""
        shape = "".join("n" if t.kind == "name" else t.kind[:2] for t in self.tokens[:40])
        if model := re.match(r"n\((?:n,)?n\(n\)(?:,n)?\)=(?!=)", shape):  # L(y, f(x)) =
            self.index = model.end()
            return ()
        match = re.match(r"n(?:\((?P<names>n(?:,n)*)(?:;n(?:,n)*)?\))?=(?!=)", shape)
        if self.next.text == "lambda":
            match = match or re.match(r"n(?P<names>n(?:,n)*):", shape)
        if match is None or self.next.text in functions.RESERVED:
            return ()
        start, stop = match.span("names")
        if start < 0 and any(t.text == self.next.text for t in self.tokens[1:]):
            return ()  # A definition, or an equation such as r = 2*r, which is then refused.
        self.index = match.end()
        return tuple(token.text for token in self.tokens[start:stop:2])
