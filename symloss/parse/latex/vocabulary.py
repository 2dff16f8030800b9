"""Each LaTeX spelling's terminal in the grammar, and advice for those that have none."""

from __future__ import annotations

import re

from symloss.formula.names import GREEK, GREEK_NAMES
from symloss.functions import FUNCTIONS
from symloss.parse.functions import ONE_SAMPLE

VARIANTS = ("epsilon", "phi", "theta", "rho")  # Each also has a \var form.

_SPELLINGS = {
    ("SIGN", "+"): "+",
    ("SIGN", "-"): "-",
    ("TIMES", "*"): r"* \cdot \times \ast \cdotp",
    ("SLASH", "/"): r"/ \div",
    ("RELATION", "<"): r"< \lt",
    ("RELATION", ">"): r"> \gt",
    ("RELATION", "<="): r"<= ≤ \le \leq \leqslant \leqq",
    ("RELATION", ">="): r">= ≥ \ge \geq \geqslant \geqq",
    ("RELATION", "=="): "= ==",
    ("RELATION", "!="): r"!= ≠ \ne \neq",
    ("_IN", ""): r"∈ \in",
    ("_AND", ""): r"and \land \wedge",
    ("_OR", ""): r"or \lor \vee",
    ("_NOT", ""): r"\neg \lnot",
    ("_COMMA", ","): ", ;",
    ("STOP", "."): ".",
    ("_OVER", ""): r"\over",
    ("_WHEN", "&"): "&",
    ("_WHEN", "if"): "if for when",
    ("_NEWROW", ""): r"\\ \cr",
    ("OTHERWISE", ""): "otherwise else elsewhere o.w.",
    ("CARET", ""): "^",
    ("FRAC", ""): r"\frac \dfrac \tfrac \cfrac \nicefrac",
    ("SQRT", ""): r"\sqrt",
    ("LPAR", "("): "(",
    ("RPAR", ")"): ")",
    ("LSQUARE", "["): r"[ \lbrack \llbracket",
    ("RSQUARE", "]"): r"] \rbrack \rrbracket",
    ("LSET", r"\{"): r"\{ \lbrace",
    ("RSET", r"\}"): r"\} \rbrace",
    ("LBRACE", "{"): "{",
    ("RBRACE", "}"): "}",
    ("BAR", "|"): r"| \vert \mid",
    ("BAR", r"\|"): r"\| \Vert",
    ("LBAR", "|"): r"\lvert",
    ("RBAR", "|"): r"\rvert",
    ("LBAR", r"\|"): r"\lVert",
    ("RBAR", r"\|"): r"\rVert",
    ("NAME", "oo"): r"∞ \infty",
    ("NAME", "ell"): r"\ell",
    ("NAME", "y_hat"): "ŷ",
}
TERMINALS = {
    **{word: terminal for terminal, words in _SPELLINGS.items() for word in words.split()},
    **{letter: ("NAME", name) for letter, name in GREEK.items()},
    **{rf"\{name}": ("NAME", name) for name in GREEK_NAMES},
    **{rf"\var{name}": ("NAME", name) for name in VARIANTS},
}
# The functions that are written with a letter, as Γ(x) is. The keys have no braces.
SYMBOLS = {re.sub("[{}]", "", f.latex): name for name, f in FUNCTIONS.items() if f.latex}
SYMBOLS[r"\Phi"] = "normal_cdf"
CLOSERS = {
    "LPAR": "RPAR",
    "LSQUARE": "RSQUARE",
    "LSET": "RSET",
    "LBRACE": "RBRACE",
    "LBAR": "RBAR",
    "BEGIN": "END",
}

FONTS = (
    r"\\(?:text(?:rm|it|bf|sf|tt|normal|up)?|math(?:rm|it|bf|sf|tt|cal|scr)"
    r"|mbox|operatorname\*?|boldsymbol|bm)(?![A-Za-z])"
)
INVISIBLE = (
    r"[\s~]|\\[,;:!\s]|\\(?:label|tag|hspace|phantom)\*?\{[^{}]*\}"
    r"|\\(?:q?quad|enspace|thinspace|(?:display|text)style|nonumber|notag|rm|bf|it)(?![A-Za-z])"
)

ADVICE = {
    **dict.fromkeys((r"\sum", r"\prod", r"\int", r"\mathbb"), ONE_SAMPLE),
    **dict.fromkeys((r"\top", r"\langle"), "Write the score or the residual as one variable."),
    **dict.fromkeys((r"\lfloor", r"\lceil"), "There is no rounding."),
    **dict.fromkeys((r"\partial", r"\nabla"), "Write the loss itself, not its derivative."),
    r"\begin": "The one environment inside a formula is cases.",
    "$": "Give one formula, with dollar signs around the whole or none.",
    "%": "A formula cannot hold a comment.",
}
