"""Generated source stands alone, is tidy, compiles as C, and holds no user's text as code."""

import ast
import ctypes
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from export.reference import BACKENDS, assert_accurate, points
from export.test_accuracy import EVERY_OPERATION

import symloss
from symloss.export import source
from symloss.export.targets.bundle import bundle

HOSTILE = '"""\nraise SystemExit\n""" */ int main; /* \\N{ \u202e ??/ \\'


def python(code, folder):
    run = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
    return run.stdout + run.stderr


def test_a_module_runs_with_numpy_alone(tmp_path):
    (tmp_path / "huber.py").write_text(source("huber(delta=2)", "numpy"))
    code = "import huber, sys; print(*huber.evaluate(3), {'symloss', 'flint'} & set(sys.modules))"
    assert python(code, tmp_path) == "4.0 2.0 0.0 set()\n"


def test_huber_reads_as_a_person_would_write_it():
    text = source("huber(delta=2)")
    assert "return np.where(size > 2.0, 2.0 * size - 2.0, 0.5 * (r * r))" in text
    assert "return np.clip(r, -2.0, 2.0)" in text
    assert "huber(r) = r^2/2 if abs(r) <= delta" in text and "least magnitude" in text


@pytest.mark.parametrize("target", BACKENDS)
def test_modules_are_typed_and_have_no_loose_ends(target):
    pytest.importorskip("ruff")
    for text in (
        source("log_cosh", target),
        source("hinge", target, form="prediction", arguments="s"),
    ):
        assert "import symloss" not in text and "from symloss" not in text
        rules = ["--isolated", "--select", "F,E3,ANN001,ANN201,ANN202", "--preview"]
        command = [sys.executable, "-m", "ruff", "check", *rules, "-"]
        assert subprocess.run(command, input=text, capture_output=True, text=True).returncode == 0


@pytest.mark.slow
def test_generation_does_not_depend_on_the_process(tmp_path):
    code = "import symloss.export as e; print(e.source('focal_logit'), end='')"
    assert python(code, tmp_path) == source("focal_logit")


@pytest.mark.slow
def test_a_missing_extra_says_how_to_install_it(tmp_path):
    code = "import sys, symloss; sys.modules['numba'] = None; symloss.lambdify('huber', 'native')"
    assert 'pip install ".[native]"' in python(code, tmp_path)


def test_a_name_stays_text():
    loss = symloss.loss("r^2")
    plain, hostile = (ast.parse(source(replace(loss, name=name))) for name in ("a", HOSTILE))
    assert list(map(ast.dump, plain.body[1:])) == list(map(ast.dump, hostile.body[1:]))


def test_awkward_names_get_an_underscore():
    names = ["lambda", "np", "t1", "weight"]
    f = symloss.lambdify("lambda*r^2 + np*t1*weight*r", form="prediction", arguments=names)
    assert f(0, 2, lambda_=1, np_=2, t1_=3, weight_=4, weight=0.5) == 26


def compiled(text, folder):
    if not (compiler := shutil.which("cc")):
        pytest.skip("there is no C compiler")
    (folder / "loss.c").write_text(text)
    flags = ["-std=c99", "-O2", "-Wall", "-Wextra", "-Werror", "-pedantic", "-shared", "-fPIC"]
    subprocess.run([compiler, *flags, "loss.c", "-o", "loss.so", "-lm"], cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "loss.so"))


@pytest.mark.parametrize("loss", [*EVERY_OPERATION, "abs(r)", "1 - z"])
@pytest.mark.slow
def test_c_is_accurate(loss, tmp_path):
    library = compiled(source(replace(symloss.loss(loss), name="my loss"), "c"), tmp_path)
    x = points(loss, np.float64)
    results = np.empty((3, len(x)))
    arrays = [ctypes.c_void_p(a.ctypes.data) for a in (x, *results)]
    library.my_loss_evaluate(ctypes.c_size_t(len(x)), *arrays)
    assert_accurate(loss, x, results)
    for order, result in zip(("value", "gradient", "hessian"), results, strict=True):
        scalar = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)((f"my_loss_{order}", library))
        np.testing.assert_allclose(list(map(scalar, x)), result, rtol=1e-12)
        assert np.isnan(scalar(np.nan))


def test_c_takes_targets_arguments_and_any_name(tmp_path):
    loss = replace(symloss.loss("double*r^2"), name=HOSTILE)
    text = source(loss, "c", form="prediction", arguments=["double"])
    name = next(word for word in text.replace("(", " ").split() if word.endswith("_gradient"))
    gradient = ctypes.CFUNCTYPE(*[ctypes.c_double] * 4)((name, compiled(text, tmp_path)))
    assert gradient(1, 4, 0.5) == 3


@pytest.mark.parametrize(
    ("loss", "options", "message"),
    [
        ("abs(r)^q", {}, "--param q=VALUE.*--argument q"),
        ("lambda*r^2 + lambda_*r", {"arguments": ["lambda", "lambda_"]}, "Rename one"),
        ("+".join(f"r^{k}" for k in range(99)), {"form": "logit"}, "logit form"),
        ("tanh(" * 25 + "r" + ")" * 25, {"arguments": ["q"]}, "not a parameter"),
    ],
)
def test_a_refusal_is_short_and_says_what_to_do(loss, options, message):
    with pytest.raises(symloss.LossError, match=message) as caught:
        source(loss, **options)
    assert len(str(caught.value)) < 160


@pytest.mark.parametrize(
    ("code", "modules"),
    [
        ("def _fits(): ...", ["common"]),
        ("np = 1", ["on_numpy"]),
        ("x = 1\nx = 2", []),
        ("x = xp", ["on_numpy", "on_torch"]),
    ],
)
def test_the_bundler_refuses_two_definitions_of_a_name(code, modules):
    with pytest.raises(ValueError, match="is defined both in"):
        bundle('"""A module."""', code, modules)
