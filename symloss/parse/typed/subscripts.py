"""The syntax that vectors and matrices bring: subscripts, `for`, and definitions."""

from __future__ import annotations

from abc import ABC, abstractmethod

from symloss.errors import LossError
from symloss.formula.names import TARGETS
from symloss.formula.tree import RELATIONS, TRUE, Node, apply, symbol
from symloss.parse import limits
from symloss.parse.functions import NONE, logical
from symloss.parse.messages import pointing_at
from symloss.parse.tokens import Token, checked_name
from symloss.parse.typed.cursor import Cursor

_USUAL_INDICES = ("i", "j")


class ArraySyntax(Cursor, ABC):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.definitions: dict[str, Node] = {}
        self._used: set[str] = set()
        self._written = 0
        self._has_for = any(token.kind == "for" for token in self.tokens)

    @abstractmethod
    def number(self) -> Node: ...

    @abstractmethod
    def condition(self) -> Node: ...

    @abstractmethod
    def method(self, token: Token, receiver: Node) -> Node: ...

    def formula(self) -> Node:
        """With any definitions: `d = norm(a - b); d^2`, or `d^2 where d = norm(a - b)`."""
        start, kinds = self.index, [token.kind for token in self.tokens]
        if "where" in kinds:
            self.index = kinds.index("where") + 1
            self._define()
            while self.skip(",") or self.skip(";"):
                self._define()
            stop, self.index = self.index, start
            node = self.number()
            self.skip(",")
            self.expect("where", "an operator")
            self.index = stop
            return node
        while self.ahead(1).kind == "=" and ";" in kinds[self.index :]:
            self._define()
            self.expect(";", "';' after the definition")
        if self.definitions and self.ahead(1).kind == "=":  # A last `L =`.
            self.index += 2
        return self.number()

    def _define(self) -> None:
        name = self.next
        self.expect("name", "a name to define")
        self.expect("=", "'='")
        node = self.number()
        with pointing_at(self.text, name.start):
            checked_name(name.text)
            self._written += limits.check_tree(node)
            if self._written > 4 * limits.MAX_SIZE:
                raise LossError(limits.TOO_LARGE)
        self._used.update(node.symbols())
        if name.text in self._used or name.text in self.definitions:
            raise self.error(name, f"{name.text} is already in use. Define it first, and once.")
        self.definitions[name.text] = Node("named", (node,), name.text)

    def subscripted(self, node: Node) -> Node:
        """The node, with any `[...]`, `.T` and `.abs()` that follow it."""
        while self.next.kind == "method" or (self.next.kind in (".T", "[") and node.op != "number"):
            opening = self.take()
            if opening.kind == "method":
                node = self.method(opening, node)
                limits.check_tree(node)  # A chain nests without brackets.
                continue
            if opening.kind == ".T":
                node = apply("transpose", node)
                continue
            subscripts = [self._subscript()]
            while self.skip(","):
                subscripts.append(self._subscript())
            self.close(opening)
            node = apply("index", node, *subscripts)
        return node

    def _subscript(self) -> Node:
        if self.skip("..."):
            return Node("ellipsis")
        if self.next.text in ("None", "newaxis"):
            self.take()
            return NONE
        start = NONE if self.next.kind == ":" else self.number()
        if not self.skip(":"):
            return start
        return apply("slice", start, NONE if self.next.kind in (",", "]") else self.number())

    def generator(self) -> Node | None:
        """An argument such as `f[j] for j != y` or `x[i] for i in range(N) if i < j`."""
        if not self._for_follows():
            return None
        start = self.index
        body, indices, conditions = self.number(), list[Node](), [TRUE]
        if self.next.kind != "for":
            raise self.unexpected("'for'")
        while self.next.kind in ("for", "if", ","):
            if self.next.kind == "," and (
                self.ahead(1).kind != "name" or self.ahead(2).kind == "="
            ):
                break
            if self.take().kind == "if":
                conditions.append(self.condition())
            else:
                indices += self._indices(conditions, start)
        names = [str((index.args or (index,))[0].value) for index in indices]
        if len(set(names)) < len(names):
            raise self.error(self.previous, "An index is named twice.")
        generator = apply("for", body, logical("and", *conditions), *indices)
        limits.check_tree(generator)
        return generator.substitute({name: Node("bound", value=name) for name in names})

    def _indices(self, conditions: list[Node], start: int) -> list[Node]:
        """After `for`: `j`, `j in range(K)`, `j != y`, or `i < j`, which runs over both."""
        if self.next.kind != "name":
            raise self.unexpected("the name of an index")
        index = symbol(self.take().text)
        if self.skip("in"):
            if self.take().text != "range" or not self.skip("("):
                raise self.error(self.previous, "Write 'for j' or 'for j in range(K)', and x[j].")
            count = self.number()
            self.expect(")", "')'. To leave some out, add a condition such as 'if j > i'")
            return [apply("range", index, count)]
        if self.next.kind not in RELATIONS:
            return [index]
        op = self.take().kind
        if self.next.kind not in ("name", "number"):
            raise self.unexpected("an index or a label")
        token = self.take()
        other = symbol(token.text) if token.kind == "name" else Node("number", value=token.value)
        conditions.append(apply(op, index, other))
        return [index, other] if self._is_new_index(token, op, start) else [index]

    def _is_new_index(self, token: Token, op: str, start: int) -> bool:
        """Whether `for i < j` or `for i != j` runs over j too. Its generator is from `start`."""
        name = token.text
        if token.kind != "name" or name in TARGETS or self._is_bound_later(name):
            return False
        if name in _USUAL_INDICES:
            return op != "=="
        outside = [*self.tokens[:start], *self.tokens[self.index :]]
        return op[0] in "<>" and all(other.text != name for other in outside)

    def _for_follows(self) -> bool:
        """Whether the argument that starts here has a `for` outside any brackets."""
        if not self._has_for:
            return False
        depth = 0
        for position in range(self.index, len(self.tokens)):
            kind = self.tokens[position].kind
            depth += (kind in ("(", "[", "{")) - (kind in (")", "]", "}"))
            if depth < 0 or (depth == 0 and kind in ("for", ",")):
                return kind == "for"
        return False

    def _is_bound_later(self, name: str) -> bool:
        """Whether an enclosing generator runs over the name, as i in `sum(.. for j > i) for i`."""
        depth = lowest = 0
        for token, after in zip(
            self.tokens[self.index :], self.tokens[self.index + 1 :], strict=False
        ):
            depth += (token.kind in ("(", "[", "{")) - (token.kind in (")", "]", "}"))
            lowest = min(lowest, depth)
            if depth == lowest and token.kind == "for" and after.text == name:
                return True
        return False
