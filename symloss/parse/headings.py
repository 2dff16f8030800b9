"""What comes before the formula in typed text: `L(r) =`, `lambda r:` or `def loss(r):`."""

from __future__ import annotations

import re
from abc import ABC

from symloss.formula.tree import Node
from symloss.parse import functions
from symloss.parse.messages import pointing_at
from symloss.parse.subscripts import ArraySyntax
from symloss.parse.tokens import checked_name


class Headings(ArraySyntax, ABC):
    def heading(self) -> tuple[str, ...]:
        """Skip the heading, if there is one, and return the arguments that it names."""
        shape = "".join("n" if t.kind == "name" else t.kind[:2] for t in self.tokens[:40])
        if self.next.text == "def" and shape.startswith("nn("):
            return self._function_heading()
        if model := re.match(r"n\((?:n,)?n\(n\)(?:,n)?\)=(?!=)", shape):  # L(y, f(x)) =
            self.index = model.end()
            return ()
        match = re.match(r"n(?:\((?P<names>n(?:,n)*)(?:;n(?:,n)*)?\))?=(?!=)", shape)
        if self.next.text == "lambda":
            match = match or re.match(r"n(?P<names>n(?:,n)*):", shape)
        if match is None or self.next.text in functions.FUNCTIONS:
            return ()
        start, stop = match.span("names")
        if start < 0 and any(t.text == self.next.text for t in self.tokens[1:]):
            return ()  # A definition, or an equation such as r = 2*r, which is then refused.
        self.index = match.end()
        return tuple(token.text for token in self.tokens[start:stop:2])

    def _function_heading(self) -> tuple[str, ...]:
        """An argument with a default stands for that value."""
        self.index += 3
        names = []
        while not self.skip(")"):
            argument = self.next
            self.expect("name", "the name of an argument")
            with pointing_at(self.text, argument.start):
                name = checked_name(argument.text)
            if self.skip(":"):
                self.expect("name", "a type")
            if self.skip("="):
                self.definitions[name] = Node("named", (self.number(),), name)
            elif name != "self":
                names.append(name)
            if self.next.kind != ")":
                self.expect(",", "',' or ')'")
        if self.skip("-"):
            self.expect(">", "'->'")
            self.expect("name", "a type")
        self.expect(":", "':'")
        return tuple(names)
