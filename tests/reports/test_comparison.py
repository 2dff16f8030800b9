import shutil
import subprocess
from dataclasses import replace
from html import escape
from html.parser import HTMLParser
from itertools import permutations

import pytest
from markdown_it import MarkdownIt

import symloss
from symloss.cli.compare import swept
from symloss.report.comparison.growth import rankings

MARKUP = r"<script>alert(1)</script> *a* [b](c) `d` $e$ | \input{f} %_&#"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def said(*losses, **options):
    return repr(symloss.compare(*losses, **options))


def test_the_opening_sentences_follow_from_the_verdicts():
    assert said("square", "absolute", "log(1 + r^2)", "1 if r < 0 else 0").splitlines() == [
        "Convexity: square and absolute are convex. "
        "log(1 + r^2) and 1 if r < 0 else 0 are not convex.",
        "Smoothness: square and log(1 + r^2) have a continuous Hessian. "
        "absolute has a kink or an infinite slope. 1 if r < 0 else 0 is discontinuous.",
        "Outliers: square is neither bounded nor Lipschitz. "
        "absolute is unbounded, but with a bounded slope. "
        "log(1 + r^2) is unbounded, but with a slope that fades to 0 far out. "
        "1 if r < 0 else 0 is bounded above.",
        "Estimates: square estimates the mean. absolute estimates the median. "
        "1 if r < 0 else 0 estimates nothing, since ever more extreme predictions do no worse.",
        "Growth: As r → ∞, square grows fastest.",
    ]


def test_a_sentence_that_holds_only_for_some_values_names_them():
    text = said("lp", "huber")
    assert "lp is convex exactly when q >= 1" in text
    assert "lp(q=1.5) and huber have a continuous gradient" in text
    assert "Both are convex" in said("lp(q=1.5)", "huber")


def test_what_holds_at_the_defaults_is_not_said_of_every_value():
    text = said("lp", "lp(q=1.5)")
    assert "Both" not in text and "lp (loss 1) with q=1.5 and lp(q=1.5) (loss 2) have" in text


def test_a_domain_or_an_assumption_that_the_verdicts_need_is_stated():
    assert "Scope: Both are taken for r in [0, 1]." in said("r^4", "huber", domain="[0, 1]")
    assert "Scope: lp is taken for q >= 1." in said(symloss.loss("lp", assume="q >= 1"), "huber")
    assert "Scope" not in said("lp", "logarithmic", "-log(p)", "contrastive_negative", "(f - y)^2")


def test_a_probability_is_taken_in_its_logit_beside_a_margin():
    text = said("focal(tau=1)", "-log(p)", "logistic")
    assert "Scale: focal(tau=1) and -log(p) are taken in the logit" in text
    assert "focal(tau=1) is convex exactly when gamma = 0" in text
    assert "-log(p) and sigmoid_cross_entropy are unbounded, but with a bounded slope" in text
    assert "focal(tau=1) is proper only if gamma = 0. -log(p) is proper." in text


def test_the_scale_is_named_and_can_be_chosen():
    assert "are taken in the probability" in said("brier", "-log(p)")
    assert "brier is not convex" in said("brier", "-log(p)", form="logit")
    assert "brier is taken in the probability" in said("brier", "hinge", form="variable")


def test_a_denial_of_all_is_not_ambiguous():
    assert "Convexity: Neither is convex." in said("cauchy", "welsch")


def test_a_wave_stays_finite():
    assert "r^2 grows fastest" in said("r^2", "1 - cos(r)")


def test_equivalent_losses_are_found_among_those_of_one_variable():
    twin = replace(symloss.loss("3*smooth_l1(r) + 1"), name="twin")
    page = symloss.compare("huber", "square", twin, "z^2", "r^2/2")
    classes = [[group.first, *(name for name, _ in group.others)] for group in page.equivalents]
    assert classes == [["huber(delta=1)", "twin"], ["square", "r^2/2"]]
    assert page.equivalents[0].others[0][1] == "L = 3*M + 1"


@pytest.mark.parametrize("order", list(permutations(range(4)))[::5])
def test_growth_is_ranked_whatever_the_order_given(order):
    fastest_first = ["exp(r)", "r^2*log(2 + r^2)", "r^2", "log(1 + r^2)"]
    others = ["3*r^2 + r", "atan(r)", "-r", "r*sin(r)"]
    formulas = [fastest_first[k] for k in order] + others
    *_, upper = rankings([symloss.loss(formula) for formula in formulas])
    tiers = [[formulas[place] for place in tier] for tier in upper.tiers]
    assert tiers == [["exp(r)"], ["r^2*log(2 + r^2)"], ["r^2", "3*r^2 + r"], ["log(1 + r^2)"]]
    assert (upper.finite, upper.falling, upper.unranked) == ([5], [6], [7])


def test_files_families_and_lists_of_values_stand_for_many_losses(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text('version = 1\n[one]\nformula = "r^4"\n[two]\nformula = "r^6"\n')
    page = symloss.compare(file, "huber", "huber", "Robust-Regression", delta=[1, 2])
    names = [entry.name for entry in page.entries]
    assert names[:4] == ["one", "two", "huber(delta=1)", "huber(delta=2)"]
    assert {"pseudo_huber(delta=2)", "cauchy", "barron"} <= set(names)
    assert len(set(names)) == len(names)


def test_a_list_of_values_is_not_split_inside_a_call():
    assert swept(["delta=max(1,2),3,(1+2)/4"], None, None, None)["delta"] == [
        "max(1,2)",
        "3",
        "(1+2)/4",
    ]


def test_long_and_clashing_names_are_numbered():
    long = " + ".join(f"abs(r - {k})" for k in range(9))
    page = symloss.compare("r^2", symloss.loss("r^2", domain="(0, 1)"), long)
    assert [entry.name for entry in page.entries] == ["r^2 (loss 1)", "r^2 (loss 2)", "loss 3"]


def test_the_page_needs_nothing_else_and_is_the_same_each_time():
    html = symloss.compare("huber", "hinge", "softmax_cross_entropy").to_html()
    page = Page(html)
    assert len(page.addresses) == 10 and all(a.startswith("data:") for a in page.addresses)
    assert "math" in page.tags and "script" not in page.tags and "://" not in html
    assert symloss.analyze("hinge").smoothness.reason in page.text
    assert html == symloss.compare("huber", "hinge", "softmax_cross_entropy").to_html()


@pytest.fixture(scope="module")
def with_markup():
    named = replace(symloss.loss("huber"), name=MARKUP, family=MARKUP, notes=(MARKUP,))
    return symloss.compare(named, "r^2 if r<1 else a_b*r", a_b=1)


def test_markup_stays_text_in_html(with_markup):
    page = Page(with_markup.to_html())
    assert "script" not in page.tags and page.text.count(MARKUP) > 5
    assert Page(with_markup._repr_html_()).tags == {"iframe"}


def test_markup_stays_text_in_markdown(with_markup):
    page = Page(MarkdownIt("commonmark").enable("table").render(with_markup.to_markdown(["a.svg"])))
    assert not page.tags & {"script", "em", "a"} and page.text.count(MARKUP) > 5


@pytest.mark.parametrize("citation", ["---", "1. First", "> Quoted", "+ More", "     Indented"])
def test_a_citation_stays_a_paragraph_in_markdown(citation):
    text = symloss.compare(replace(symloss.loss("r^2"), citation=citation)).to_markdown()
    assert f"<p>{escape(citation.strip())}</p>" in MarkdownIt("commonmark").render(text)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_table_compiles_with_booktabs(with_markup, tmp_path):
    tables = [with_markup.table, symloss.compare("lp", "barron", "focal", "iou").table]
    preamble = r"\documentclass{article}\usepackage{amsmath,booktabs}\begin{document}"
    body = "\n\n".join(table.to_latex() for table in tables)
    (tmp_path / "table.tex").write_text(f"{preamble}\n{body}\\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "table.tex"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=60)
    assert (tmp_path / "table.pdf").stat().st_size


def test_a_loss_and_an_analysis_typeset_themselves_in_a_notebook():
    assert symloss.loss("-log(p)*c", c=2)._repr_latex_() == (
        r"$$L(p) = -\log\left(p\right) c, \quad p \in (0, 1], \quad c = 2$$"
    )
    shown = symloss.analyze("abs(r)^q")._repr_markdown_()
    assert r"$$L' = \begin{cases}" in shown and r"| convex | yes if $q \geq 1$ |" in shown
    assert not any(word in shown for word in ("True", "False", "**", "`"))
    assert "$$L'' = " in symloss.analyze("softmax_cross_entropy")._repr_markdown_()
    assert "<" not in replace(symloss.loss("r^2"), name=MARKUP)._repr_latex_()
