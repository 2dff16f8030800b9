"""Damaged input gives a loss or a LossError. SYMLOSS_FUZZ sets how many of each kind to try."""

import os
import random
import re
from pathlib import Path

import pytest

from symloss import LossError, catalog
from symloss.formula.latex import to_latex
from symloss.formula.printing import to_text
from symloss.parse import parse_formula
from symloss.parse.roles import assumed_names, new_loss, refined

COUNT = int(os.environ.get("SYMLOSS_FUZZ", "2000"))
PAPERS = Path(__file__).with_name("papers.txt").read_text(encoding="utf-8").splitlines()[1:]
LATEX, TYPED = zip(*(line.split(" ==> ") for line in PAPERS), strict=True)
TYPED += tuple(to_text(loss.formula) for loss in catalog.builtin().values())
ODD = [
    *"()[]{}|,;.:=<>^_+-*/&~!$'\"#\\\n\t\0²⁻√½δ∞∈₁ŷ٣𝑟\ud800",
    *("1e999", "0", "oo", "None", "True", " if ", " else ", " in ", " real", "not ", "np.", "e"),
]
FILE = """version = 1
[mine]
formula = "a*huber(u, delta=b) + u^2"
variable = "u"
domain = "(-1, oo)"
assume = ["0 < a <= 1", "b > a"]
defaults = { a = 0.5, b = "3/2" }
aliases = ["my loss"]
[other]
formula = '\\operatorname{mine}(r) + \\frac{r}{2}'
note = "Twice."
"""


def pieces(text):
    return re.findall(r"\\?[A-Za-z]+|\\.|\d+|.", text, re.DOTALL)


def damaged(rng, text, spare):
    parts = pieces(text)
    for _ in range(rng.choice([1, 1, 2, 4])):
        start = rng.randrange(len(parts) + 1)
        new = [rng.choice(rng.choice([spare, spare, ODD])) for _ in range(rng.choice([0, 1, 1, 3]))]
        parts[start : start + rng.choice([0, 1, 1, 3])] = new
    return "".join(parts)


def check_both_outcomes_occur(read, originals):
    rng, spare = random.Random(0), pieces(" ".join(originals))
    refused = 0
    for _ in range(COUNT):
        text = damaged(rng, rng.choice(originals), spare)
        try:
            read(text)
        except LossError:
            refused += 1
        except Exception as error:
            error.add_note(repr(text))
            raise
    assert 0.01 * COUNT < refused < 0.99 * COUNT


@pytest.mark.parametrize("originals", [TYPED, LATEX], ids=["typed", "latex"])
def test_formulas(originals):
    def read(text):
        loss = new_loss(parse_formula(text, catalog.builtin()), None, ())
        assert str(loss)
        assert to_latex(loss.formula)

    check_both_outcomes_occur(read, originals)


def test_assumptions_domains_and_values():
    loss = new_loss(parse_formula("a*r^b"), None, ())

    def read(text):
        assume, domain, value = [*text.split("@"), "", ""][:3]
        assumed_names([assume])
        assert str(refined(loss, None, domain, [assume], {"b": value}))

    originals = ["0 < a <= b, b real@(0, a]@3/2", r"a \in [0, 1)@-1 < r <= oo@sqrt(2)"]
    check_both_outcomes_occur(read, originals)


def test_loss_files(tmp_path):
    def read(text):
        path = tmp_path / "losses.toml"
        path.write_bytes(text.encode(errors="surrogatepass"))
        assert all(map(str, catalog.read_file(path).values()))

    check_both_outcomes_occur(read, [FILE])
