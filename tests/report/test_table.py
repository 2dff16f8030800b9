import csv
import io
import json
import shutil
import subprocess
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

import symloss
from symloss import LossError, catalog
from symloss.batch.rows import Row

SAMPLE = [*list(catalog.builtin())[::8], "lp", "barron", "contrastive"]
NAMES = ["=1+1", "@SUM(A1)", "a|b", "*a* _b_ `c` [d](e) ~~f~~ $g$", "<b>&amp;", r"\input{x}%#^~"]


@pytest.fixture(autouse=True)
def narrow_page(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


@pytest.fixture(scope="module")
def sample():
    return symloss.table(SAMPLE)


@pytest.fixture(scope="module")
def marked_up():
    return symloss.table([replace(symloss.loss("r^2"), name=name) for name in NAMES])


def markdown_rows(text):
    """The cells as a reader sees them, having checked that they hold only text and code."""
    rows = []
    for token in MarkdownIt().enable(["table", "strikethrough"]).parse(text):
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline":
            assert {child.type for child in token.children} <= {"text", "code_inline"}
            rows[-1].append("".join(child.content for child in token.children))
    return rows


def csv_rows(table):
    return list(csv.DictReader(io.StringIO(table.to_csv())))


def test_a_row_holds_the_verdicts_of_the_analysis():
    (row,) = symloss.table("abs(r)^q", ["convex", "Strictly convex"], assume="q >= 1")
    analysis = symloss.analyze("abs(r)^q", assume="q >= 1")
    assert row.verdicts == {"convex": analysis.convex, "strictly_convex": analysis.strictly_convex}
    assert row.to_dict()["properties"] == analysis.to_dict(row.verdicts)["properties"]


def test_a_property_that_a_loss_lacks_is_not_applicable():
    table = symloss.table(["huber", "triplet"], "minimisers,shift_invariant,convex_in_a")
    rows = [list(record.values())[2:] for record in csv_rows(table)]
    assert rows == [["0", "not applicable", "not applicable"], ["not applicable", "yes", "yes"]]


def test_every_property_of_the_catalogue_can_be_a_column():
    names = {name for loss in catalog.builtin() for name in symloss.analyze(loss).titles}
    assert set(symloss.table([], names).properties) == names


def test_every_format_has_every_loss(sample):
    titles = SAMPLE
    assert [row["loss"] for row in json.loads(sample.to_json())] == titles
    assert [row["loss"] for row in csv_rows(sample)] == titles
    assert [row[0] for row in markdown_rows(sample.to_markdown())[1:]] == titles
    assert set(titles) <= set(sample.to_text().split())


def test_markdown_and_csv_say_the_same(sample):
    table = symloss.Table(sample.rows, sample.properties)
    records = [list(record.values())[2:] for record in csv_rows(table)]
    expected = [[cell.removeprefix("'") for cell in record] for record in records]
    assert [row[1:] for row in markdown_rows(table.to_markdown())[1:]] == expected


def test_text_fits_the_page_however_many_columns_there_are(sample):
    text = symloss.Table(sample.rows, "core").to_text()
    assert max(map(len, text.splitlines())) <= 80
    assert "convex: yes if q >= 1; no if q < 1" in text
    assert "**" not in text


def test_a_rounded_number_is_marked_as_such():
    text = symloss.Table(symloss.screen(["tangent"], "lipschitz")).to_text()
    assert text.splitlines()[-1].split() == ["1", "~6.1686", "tangent"]


def test_names_stay_text_in_markdown(marked_up):
    assert [row[0] for row in markdown_rows(marked_up.to_markdown())[1:]] == NAMES


def test_a_spreadsheet_finds_no_formula_to_run(marked_up):
    assert [row["loss"] for row in csv_rows(marked_up)[:2]] == ["'=1+1", "'@SUM(A1)"]
    log, line = csv_rows(symloss.table(["-log(p)", "abs(r)/2 - 1"]))
    assert log["loss"] == log["formula"] == "'-log(p)"
    assert (line["infimum"], line["lipschitz"]) == ("-1", "'1/2")


def test_a_notebook_gets_typeset_mathematics():
    shown = symloss.table(["abs(r)^q"])._repr_markdown_()
    assert r"yes if $q \geq 1$" in shown
    assert len({line.count("|") for line in shown.splitlines()}) == 1


def test_names_stay_text_in_latex(marked_up):
    assert r"\textbackslash{}input\{x\}\%\#" in marked_up.to_latex()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles_and_fits_the_page(sample, marked_up, tmp_path):
    failed = Row("[δ ж & \\", error="No $ or _ here.")
    further = symloss.table(["tukey", "-log(p)", "abs(r)^lambda"], "all")
    tables = [symloss.Table(sample.rows * 3), symloss.Table([*marked_up.rows, failed]), further]
    body = "\n\n".join(table.to_latex() for table in tables)
    start = r"\documentclass{article}\usepackage{amsmath,booktabs}\begin{document}"
    (tmp_path / "a.tex").write_text(f"{start}\n{body}\\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "a.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, input=b"")
    assert result.returncode == 0, result.stdout[-800:]
    assert b"Overfull" not in result.stdout


def test_saving_goes_by_the_suffix(marked_up, tmp_path):
    marked_up.save(tmp_path / "a.CSV")
    assert (tmp_path / "a.CSV").read_text() == marked_up.to_csv()
    with pytest.raises(LossError, match="no format 'xls'"):
        marked_up.save(tmp_path / "a.CSV", "xls")


def test_a_loss_file_or_a_family_stands_for_its_losses(tmp_path):
    (path := tmp_path / "a.toml").write_text('version=1\n[a]\nformula="r"\n[b]\nformula="-r"')
    family = [entry.name for entry in catalog.builtin().entries if entry.family == "unsupervised"]
    table = symloss.table([path, "unsupervised"], "symmetric")
    assert [row.title for row in table] == ["a", "b", *family]


def test_a_filter_names_the_losses_that_it_cannot_decide(caplog):
    assert len(symloss.table(["huber", "cauchy", "abs(r)^q"], where="convex")) == 1
    assert caplog.text.endswith(": abs(r)^q.\n")


def test_short_cases_stay_in_their_column():
    *_, first, second = (
        symloss.table("abs(r)^q", "convex,lipschitz,bounded_influence").to_text().splitlines()
    )
    assert first.endswith("yes if q = 1") and second.strip() == "no if q != 1"


def test_a_row_is_found_by_its_title():
    table = symloss.table(["huber", "cauchy"], "convex")
    assert table["cauchy"] is table[1]
    with pytest.raises(LossError, match="Did you mean huber"):
        table["hubr"]
    with pytest.raises(LossError, match="only convex"):
        table["huber"]["bounded"]
