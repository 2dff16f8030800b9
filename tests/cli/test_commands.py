import csv
import json
import os
import runpy
from pathlib import Path

import numpy as np
import pytest

import symloss
from symloss import catalog


def test_json_is_the_analysis_as_python_gives_it(run):
    printed = run("analyze", "abs(r)^q", "--assume", "q > 1/2", "--format", "json").stdout
    assert json.loads(printed) == symloss.analyze("abs(r)^q", assume=["q > 1/2"]).to_dict()


def test_json_has_the_further_properties_and_the_scale_on_request(run):
    options = ["--param", "delta=1", "--all", "--efficiency", "0.95", "--format", "json"]
    found = json.loads(run("analyze", "huber", *options).stdout)
    assert found["properties"]["minimisers"]["value"] == "0"
    assert float(found["scale_for_efficiency"]["value"]) == pytest.approx(1.345, abs=1e-3)


@pytest.mark.parametrize("formula", ["-log(p)", "-r", "-p", "-1 + r^2", "-(r)", "-r^2", "-o*r"])
def test_a_leading_minus_needs_no_separator(run, formula):
    expected = symloss.analyze(formula).to_dict()
    assert json.loads(run("analyze", formula, "--format", "json").stdout) == expected
    assert json.loads(run("analyze", "--format=json", "--", formula).stdout) == expected


def test_an_option_takes_a_value_with_a_leading_minus(run):
    options = ["--param", "a=-1", "--assume", "-b > 0", "--domain", "-1 < r < 1"]
    found = json.loads(run("analyze", "a*b*r^2", *options, "--format", "json").stdout)
    assert found["properties"]["supremum"]["value"] == "-b"


def test_a_formula_is_named_if_it_is_in_the_catalogue(run):
    assert "L = 2*log_cosh + 1" in run("analyze", "2*log(cosh(r)) + 1").stdout
    assert "Equivalent" not in run("analyze", "log_cosh").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["analyze", "hubr"], "Did you mean huber?"),
        (["analyze", "r^2 +"], "the text ends"),
        (["analyze", "1/r"], "pole at r = 0"),
        (["analyze", "huber", "--param", "delta"], "NAME=VALUE"),
        (["analyze", "huber", "--param", "=1"], "NAME=VALUE"),
        (["analyze", "huber", "--param", "delta=1,c=2"], "one NAME=VALUE"),
        (["analyze", "huber", "--param", "delta=1", "--param", "delta=2"], "two values"),
        (["analyze", "huber", "--param", "domain=1"], "Use --domain"),
        (["analyze", "huber", "--param", "delta=-1"], "delta > 0"),
        (["analyze", "huber", "--efficiency", "90"], "between 0 and 1"),
        (["analyze", "huber", "--parm", "delta=1"], "--param"),
        (["analyze", "huber", "-o", "a.csv"], "symloss table"),
        (["analyze", "huber", "-o", "missing/a.md"], "no folder missing"),
        (["analyze", "huber", "-o", "."], "it is a folder"),
        (["list", "hubr"], "Did you mean huber?"),
        (["table", "huber", "--properties", "convx"], "Did you mean convex"),
        (["table", "huber", "--param", "detla=1"], "'detla'"),
        (["table", "huber", "--from", "a.txt"], "not both"),
        (["table", "--from", "a.txt"], "Cannot read a.txt"),
        (["table", "--from", "a.txt", "-o", "./a.txt"], "which is the input"),
        (["table", "--from", "a.txt", "--param", "timeout=1", "-j0"], "at least 1"),
        (["export", "huber", "--to", "fortran"], "c, xgboost"),
        (["export", "abs(r)^q"], "q has no value"),
    ],
)
def test_bad_input_exits_with_2_and_names_the_cause(run, arguments, cause):
    result = run(*arguments, status=2)
    assert cause in result.stderr
    assert not result.stdout


@pytest.mark.parametrize("command", ["analyze", "table", "export"])
def test_a_failed_run_leaves_the_output_as_it_was(run, command):
    Path("out").write_text("earlier")
    run(command, "1/r", "-o", "out", status=2)
    assert os.listdir() == ["out"]
    assert Path("out").read_text() == "earlier"


def test_an_output_keeps_its_link_and_its_permissions(run):
    Path("real.json").touch(mode=0o600)
    Path("link.json").symlink_to("real.json")
    run("analyze", "huber", "-o", "link.json")
    assert json.loads(Path("real.json").read_text())["name"] == "huber"
    assert Path("real.json").stat().st_mode & 0o777 == 0o600


def test_list_shows_every_loss(run):
    assert set(catalog.builtin()) <= set(run("list").stdout.split())
    listed = json.loads(run("list", "--format", "json").stdout)
    assert {entry["name"] for entry in listed} == set(catalog.builtin())
    assert "absolute" in run("list", "MAE").stdout


@pytest.mark.slow
def test_a_table_of_no_losses_is_the_catalogue(run):
    run("table", "--properties", "convex", "-o", "all.csv")
    with open("all.csv") as file:
        assert [row["loss"] for row in csv.DictReader(file)] == list(catalog.builtin())


def test_a_value_goes_to_the_losses_that_have_the_parameter(run):
    options = ["--param", "delta=2", "--properties", "lipschitz", "--format", "json"]
    rows = json.loads(run("table", "huber", "cauchy", *options).stdout)
    assert [row["properties"]["lipschitz"]["value"] for row in rows] == ["2", "c/2"]


def test_a_bad_line_has_its_row_and_sets_the_status(run):
    Path("in.txt").write_text("huber\n\n1/r\n-log(p)\n")
    result = run("table", "--from", "in.txt", "-j1", "--format", "json", status=2)
    rows = json.loads(result.stdout)
    assert [(row["line"], "error" in row) for row in rows] == [(1, False), (3, True), (4, False)]
    assert "2 kept, 1 failed" in result.stderr


def test_equivalent_gives_the_cases(run):
    assert "yes if delta = 1" in run("equivalent", "smooth_l1", "huber").stdout
    printed = run("equivalent", "mae", "quantile", "--param", "gamma=0.5", "--format", "json")
    assert json.loads(printed.stdout)["value"] is True


def test_an_exported_module_runs(run):
    run("export", "huber", "--form", "prediction", "--argument", "delta", "-o", "huber.py")
    gradient = runpy.run_path("huber.py")["gradient"]
    assert gradient(np.zeros(2), np.array([1.0, 5.0]), delta=2).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("analyze r^2 + 1", "'+ 1' is left over. Put quotation marks"),
        ("analyze huber delta=2", "--param"),
        ("analyze huber cauchy", "symloss table"),
        ("table losses.txt", "--from losses.txt"),
        ("table huber --where robust", "two senses"),
        ("table huber -o a.xlsx", "cannot be written as .xlsx"),
        ("analyze huber -o a.pdf", "cannot be written as .pdf"),
        ("export huber --to c -o a.py", "does not belong in a .py file"),
        ("export huber --to jax -o a.c", "does not belong in a .c file"),
    ],
)
def test_a_slip_gets_advice_and_no_file(run, tmp_path, arguments, advice):
    assert advice in run(*arguments.split(), status=2).stderr
    assert not any(tmp_path.iterdir())


def test_a_c_file_gets_c(run, tmp_path):
    run("export", "r^2", "-o", "a.c")
    assert (tmp_path / "a.c").read_text() == run("export", "r^2", "--to", "c").stdout


@pytest.mark.parametrize("word", ["log-cosh", "Log Cosh", "logcosh"])
def test_list_finds_a_name_however_it_is_spelled(run, word):
    assert "log_cosh" in run("list", word).stdout


def test_the_help_cuts_no_summary_short(run):
    assert "..." not in run("--help").stdout.partition("Commands:")[2]


def test_a_lookalike_with_the_same_parameter_says_so(run):
    assert "L = 2*lp with the same q, from" in run("analyze", "2*abs(r)^q").stdout


def test_a_parameter_called_m_is_not_taken_for_the_lookalike(run):
    assert "L = M*hinge(s=1), from" in run("analyze", "M*max(0, 1 - z)").stdout
