"""The README and the manual run as written, page by page, in an empty folder."""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXTRAS = [
    "torch",
    "jax",
    "numba",
    "sklearn",
    "scipy",
    "xgboost",
    "lightgbm",
    "statsmodels",
    "dask",
    "distributed",
]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)


def run_console(text):
    """Each `$` line is a command, and the lines after it, if any, are its output."""
    for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
        line = re.sub(r"(^|\| *)symloss ", rf'\1"{sys.executable}" -m symloss ', command)
        done = subprocess.run(line, shell=True, capture_output=True, encoding="utf-8")
        output = done.stdout + done.stderr
        if shown.strip():
            assert doctest.OutputChecker().check_output(shown, output, FLAGS), (command, output)
        else:
            assert done.returncode == 0, (command, output)


def run_python(text, namespace, name):
    if not text.startswith(">>>"):
        exec(compile(text, name, "exec"), namespace)
        return
    test = doctest.DocTestParser().get_doctest(text, namespace, name, name, 0)
    assert doctest.DocTestRunner(optionflags=FLAGS).run(test, clear_globs=False).failed == 0
    namespace.update(test.globs)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("PYTHONUTF8", "1")
    namespace = {"__name__": "example"}
    for language, text in blocks(page):
        for extra in EXTRAS if language in ("python", "console") else ():
            if re.search(rf"(import|from|backend=.|--to) ?{extra}\b", text):
                pytest.importorskip(extra)
        if language in ("toml", "text") and (named := re.match(r"# ([\w-]+\.\w+)\n", text)):
            Path(named[1]).write_text(text, "utf-8")
        elif language == "console":
            run_console(text)
        elif language == "python":
            run_python(text, namespace, page.name)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```$|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.M | re.S)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
