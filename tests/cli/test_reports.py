from pathlib import Path

import pytest


def test_compare_prints_markdown_and_sweeps_a_parameter(run):
    page = run("compare", "huber", "-log(p)", "--param", "delta=0.5,2", "--param", "delta=3").stdout
    assert all(f"| huber(delta={value}) | yes |" in page for value in (0.5, 2, 3))
    assert "![" not in page and not list(Path().iterdir())


def test_compare_writes_html_or_markdown_with_its_figures(run):
    run("compare", "huber", "hinge", "-o", "page.html", "--properties", "kinks")
    assert 'data-title="kinks"' in Path("page.html").read_text()
    run("compare", "huber", "hinge", "-o", "my page.md")
    assert "(my%20page-2.svg)" in Path("my page.md").read_text()
    assert "<svg" in Path("my page-2.svg").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")]
)
def test_plot_writes_the_same_picture_each_time(run, name, start):
    pictures = set()
    for _ in range(2):
        run("plot", "huber", "ramp", "-o", name, "--show", "loss", "--xlim", "-3,3")
        pictures.add(Path(name).read_bytes())
    assert len(pictures) == 1 and pictures.pop().startswith(start)


@pytest.mark.parametrize(
    ("arguments", "name", "message"),
    [
        (["compare", "huber", "hubr"], "out.html", "Did you mean"),
        (["compare", "huber", "abs(r)^q"], "out.md", "q has no value"),
        (["compare", "huber"], "out.docx", "html (.html) or markdown (.md)"),
        (["compare", "huber", "--param", "delta=1,"], "out.html", "delta"),
        (["plot", "huber", "1/r"], "out.png", "r = 0"),
        (["plot", "huber"], "out.gif", ".png, .svg or .pdf"),
        (["plot", "huber", "--xlim", "wide"], "out.png", "two finite numbers"),
        (["report"], "out", "Cannot make the folder"),
    ],
)
def test_a_failed_run_leaves_the_output_as_it_was(run, arguments, name, message):
    Path(name).write_text("before")
    assert message in run(*arguments, "-o", name, status=2).stderr
    assert [(file.name, file.read_text()) for file in Path().iterdir()] == [(name, "before")]


def test_a_figure_that_cannot_be_written_leaves_the_page_as_it_was(run):
    Path("out.md").write_text("before")
    Path("out-1.svg").mkdir()
    assert "it is a folder" in run("compare", "huber", "-o", "out.md", status=2).stderr
    assert Path("out.md").read_text() == "before"
