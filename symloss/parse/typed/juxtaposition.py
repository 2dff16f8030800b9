"""Which factors may stand side by side, with no operator between them."""

from __future__ import annotations

import re

from symloss.parse.tokens import Token, is_letter
from symloss.parse.typed.cursor import Cursor


def check_juxtaposition(cursor: Cursor, first: Token, after_slash: bool) -> None:
    """Allow 2r and (1 - p)^2 log(p), but nothing that can be read in two ways."""
    left, right = cursor.previous, cursor.next
    glued, pair = left.end == right.start, left.text + right.text
    before = cursor.tokens[cursor.index - 2] if cursor.index > 1 else left
    bare = left.kind in ("number", "name") and left is not first
    if right.kind == "number" or "\n" in cursor.text[left.end : right.start]:
        problem = "An operator is missing here, such as * or ^."
    elif not glued and re.match(r"\(\d+\)\W*$", cursor.text[right.start : right.start + 9]):
        problem = "Is this an equation's number? Leave it out, or to multiply, write *."
    elif left.kind == "number" and left.text.endswith(".") and not glued:
        problem = f"Is {left.text} the number of an item? Leave it out, or to multiply, write *."
    elif (before.kind, left.text) == ("^", "T"):
        problem = "Is ^T a transpose? Write a.T @ b or dot(a, b), or after a power, write *."
    elif after_slash:
        problem = "a/b c can mean (a/b)*c or a/(b*c). Add brackets or a *."
    elif bare and (before.kind == "√" or (before.kind == "^" and glued)):
        problem = "It is unclear where the root or exponent ends. Add brackets or a *."
    elif bare and before.kind in ("-", "+") and before is not first:
        problem = "It is unclear where the exponent ends. Add brackets or a *."
    elif left.kind == "|" and right.kind != "(" and cursor.ahead(1).kind == "|":
        problem = "It is unclear which bars are pairs. Write abs(...) or add a *."
    elif left.kind == "name" and len(left.text) > 1 and not is_letter(left.text):
        problem = f"An operator is missing after {left.text}. To multiply, write *."
    elif left.kind == "number" and glued and _number_suffix(cursor, pair):
        problem = f"{pair} can be a number or a product. To multiply, write *."
    else:
        return
    raise cursor.error(right, problem)


def _number_suffix(cursor: Cursor, pair: str) -> bool:
    """Whether the pair looks like 2e-r, 0x1F, 2j or 0.5f."""
    if re.fullmatch(r"[\d._]+[eE]", pair):
        return cursor.ahead(1).kind not in ("^", "superscript")
    return bool(re.fullmatch(r"0[xXbBoO]\w+|[\d._]+[jJ]|\d*\.\d*[fF]", pair))
