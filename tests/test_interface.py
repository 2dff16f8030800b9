"""What an editor, a type checker and `help()` show of the public interface."""

import doctest
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import symloss
from symloss import catalog
from symloss.properties.attributes import VerdictAttributes

PROGRAM = """
import symloss
analysis = symloss.analyze("huber")
reveal_type(analysis.convex)
reveal_type(symloss.loss("huber").title)
symloss.analyse("huber")
analysis.convx
symloss.analyze()
"""


def test_importing_symloss_imports_no_engine():
    code = "import sys, symloss; print(*{'numpy', 'sympy', 'flint'} & set(sys.modules), end='')"
    assert subprocess.check_output([sys.executable, "-c", code]) == b""


def test_every_property_is_declared_and_no_other():
    found = {name for loss in catalog.builtin().values() for name in symloss.analyze(loss).titles}
    declared = set(VerdictAttributes.__annotations__)
    assert declared <= found
    assert [name for name in found - declared if "_in_" not in name] == []


@pytest.mark.slow
def test_a_type_checker_catches_misspellings(monkeypatch, tmp_path):
    api = pytest.importorskip("mypy.api")
    monkeypatch.chdir(Path(symloss.__file__).parents[1])  # For the project's settings and cache.
    (program := tmp_path / "program.py").write_text(PROGRAM)
    report, *_ = api.run([str(program)])
    verdict, title, *errors = (line for line in report.splitlines() if "program.py:" in line)
    assert verdict.endswith('"symloss.verdict.Verdict"') and title.endswith('str"')
    expected = ['no attribute "analyse"', '"Analysis" has no attribute "convx"', "argument"]
    assert all(words in error for words, error in zip(expected, errors, strict=True))


@pytest.mark.parametrize("name", symloss.__all__)
def test_help_gives_each_argument_and_an_example_that_runs(name, tmp_path, monkeypatch):
    try:
        function = getattr(symloss, name)
    except ImportError as missing:
        pytest.skip(str(missing))
    if not inspect.isfunction(function):
        assert function.__doc__
        return
    text = inspect.getdoc(function)
    described = text.partition("Args:")[2]
    assert [p for p in inspect.signature(function).parameters if p not in described] == []
    monkeypatch.chdir(tmp_path)
    namespace = {"symloss": symloss, name: function}
    example = doctest.DocTestParser().get_doctest(text, namespace, name, name, 0)
    assert example.examples
    for library in ("torch", "jax", "sklearn", "lightgbm", "xgboost", "statsmodels"):
        if any(library in line.source for line in example.examples):
            pytest.importorskip(library)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.DocTestRunner(optionflags=flags).run(example).failed == 0
