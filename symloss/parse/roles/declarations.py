"""What `var` says: the variables, and after a semicolon the data, as in "mu[K, D]; X[N, D]"."""

from __future__ import annotations

from typing import NamedTuple

from symloss.model import Shape
from symloss.parse import limits
from symloss.parse.messages import within
from symloss.parse.tokens import checked_name
from symloss.parse.typed.cursor import Cursor

Shapes = dict[str, Shape | None]  # None leaves the shape to be inferred.


class Roles(NamedTuple):
    """Every other name is a parameter, unless it turns out to be an array or a label."""

    variables: Shapes
    data: Shapes
    notes: tuple[str, ...] = ()

    @property
    def shapes(self) -> dict[str, Shape]:
        return {n: shape for n, shape in (self.variables | self.data).items() if shape is not None}


def lists_several(var: object) -> bool:
    return any(mark in str(var) for mark in ",;[")


def declared_roles(var: object) -> Roles:
    """`s[]` is a scalar."""
    if not lists_several(var):
        return Roles({checked_name(str(var)): None}, {})
    roles = Roles({}, {})
    group = roles.variables
    with within("In the variables"):
        cursor = Cursor(", ".join(map(str, var)) if isinstance(var, list | tuple) else str(var))
        while True:
            cursor.expect("name", "a name")
            name = checked_name(cursor.previous.text)
            if name in roles.variables or name in roles.data:
                raise cursor.error(cursor.previous, f"{name} is given twice.")
            group[name] = _shape(cursor) if cursor.skip("[") else None
            if group is roles.variables and cursor.skip(";"):
                group = roles.data
            elif not cursor.skip(","):
                break
        if cursor.next.kind != "end":
            raise cursor.unexpected("a comma")
    return roles


def _shape(cursor: Cursor) -> Shape:
    sizes: list[int | str] = []
    while not cursor.skip("]"):
        if sizes:
            cursor.expect(",", "',' or ']'")
        token = cursor.next
        if token.kind != "name" and not (token.text.isdigit() and token.value):
            raise cursor.unexpected("a length: a name, or a whole number above 0")
        if len(sizes) == limits.MAX_RANK:
            raise cursor.error(token, f"An array has at most {limits.MAX_RANK} axes.")
        sizes.append(checked_name(token.text) if token.kind == "name" else int(token.value))
        cursor.take()
    return tuple(sizes)
