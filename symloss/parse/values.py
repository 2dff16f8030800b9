"""What code passes around besides numbers. These are trees too, but none may reach a formula.

| `op`        | Stands for                                                             |
|-------------|------------------------------------------------------------------------|
| none, text  | None, and the string in `value`                                        |
| tuple       | A tuple or a list of its arguments                                     |
| library     | The module, function or type whose full name is `value`                |
| configured  | An instance of the library's class in `value`, with keyword nodes      |
| shape       | The shape of its argument                                              |
| extremes    | PyTorch's pair of values, its argument, and their indices              |
| columns     | What `unbind` makes of its argument's last axis                        |
| distribution| One of torch.distributions: see `libraries.distributions`              |
| opaque      | Something that may be passed on but not used, described by `value`     |
"""

from __future__ import annotations

import re

from symloss.formula.tree import Node

_KINDS = {
    "none": "None",
    "text": "a string",
    "tuple": "a tuple or a list",
    "shape": "a shape",
    "slice": "a slice",
    "ellipsis": "an ellipsis",
    "columns": "a tuple of columns",
    "distribution": "a distribution (take its .log_prob)",
    "extremes": "a pair of values and indices (take its .values)",
}
_NUMBER_TYPES = {
    "float": r"b?float\d*|floatx|float_|double|half|(Float|Double)Tensor",
    "int": r"u?int\d*|int_|long|(Long|Int)Tensor",
    "bool": r"bool_?",
}


def text(string: str) -> Node:
    return Node("text", value=string)


def opaque(description: str) -> Node:
    return Node("opaque", value=description)


EACH_SAMPLE = opaque("the index of a loop over the samples")


def is_numeric(value: Node) -> bool:
    """Whether it is a number, an array or a condition."""
    return value.op not in (*_KINDS, "library", "configured", "opaque")


def kind_of(value: Node) -> str:
    return _KINDS.get(value.op) or str(value.value)


def number_type(value: Node) -> str | None:
    """Which of float, int and bool a dtype is, in any library's spelling."""
    if value.op not in ("text", "library", "symbol"):
        return None
    word = str(value.value).rpartition(".")[2]
    return next((kind for kind, words in _NUMBER_TYPES.items() if re.fullmatch(words, word)), None)
