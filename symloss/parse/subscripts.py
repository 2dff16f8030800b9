"""The syntax that vectors and matrices bring: subscripts, `for`, and definitions."""

from __future__ import annotations

from abc import ABC, abstractmethod

from symloss.formula.tree import RELATIONS, TRUE, Node, apply, symbol
from symloss.parse import limits
from symloss.parse.cursor import Cursor
from symloss.parse.functions import NONE, logical
from symloss.parse.messages import pointing_at
from symloss.parse.tokens import checked_name


class ArraySyntax(Cursor, ABC):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.definitions: dict[str, Node] = {}
        self._has_for = any(token.kind == "for" for token in self.tokens)

    @abstractmethod
    def number(self) -> Node: ...

    @abstractmethod
    def condition(self) -> Node: ...

    def formula(self) -> Node:
        """Any definitions, as in `d = norm(a - b); d^2`, and then the formula that uses them."""
        used: set[str] = set()
        while (self.next.kind, self.ahead(1).kind) == ("name", "="):
            name = self.next
            if not any(token.kind == ";" for token in self.tokens[self.index :]):
                self.index += 2 * bool(self.definitions)  # The last line may be `L = ...`.
                break
            self.index += 2
            node = self.number()
            self.expect(";", "';' after the definition")
            with pointing_at(self.text, name.start):
                checked_name(name.text)
                limits.check_tree(node)
            used.update(node.symbols())
            if name.text in used or name.text in self.definitions:
                raise self.error(name, f"{name.text} already has a meaning. Choose another name.")
            self.definitions[name.text] = node
        return self.number()

    def subscripted(self, node: Node) -> Node:
        """The node, with any `[...]` and `.T` that follow it."""
        while self.next.kind in (".T", "[") and node.op != "number":
            opening = self.take()
            if opening.kind == ".T":
                node = apply("transpose", node)
                continue
            if self.skip("..."):  # It stands for the batch, which exported code adds by itself.
                self.expect(",", "a comma and a subscript")
            subscripts = [self._subscript()]
            while self.skip(","):
                subscripts.append(self._subscript())
            self.close(opening)
            node = apply("index", node, *subscripts)
        return node

    def _subscript(self) -> Node:
        if self.next.text in ("None", "newaxis"):
            self.take()
            return NONE
        start = NONE if self.next.kind == ":" else self.number()
        if not self.skip(":"):
            return start
        return apply("slice", start, NONE if self.next.kind in (",", "]") else self.number())

    def generator(self) -> Node | None:
        """An argument such as `f[j] for j != y` or `x[i] for i in range(N) if i < j`, if it is one."""
        if not self._for_follows():
            return None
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
                indices += self._indices(conditions)
        names = [str((index.args or (index,))[0].value) for index in indices]
        if len(set(names)) < len(names):
            raise self.error(self.previous, "An index is named twice.")
        generator = apply("for", body, logical("and", *conditions), *indices)
        limits.check_tree(generator)
        return generator.substitute({name: Node("bound", value=name) for name in names})

    def _indices(self, conditions: list[Node]) -> list[Node]:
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
        is_new = token.kind == "name" and op[0] in "<>" and not self._is_bound_later(token.text)
        return [index, other] if is_new else [index]

    def _for_follows(self) -> bool:
        """Whether the argument that starts here has a `for` outside any brackets."""
        depth = 0
        for position in range(self.index, len(self.tokens)) if self._has_for else ():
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
