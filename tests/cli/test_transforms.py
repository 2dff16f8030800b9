import pytest

import symloss

SHIFTED = symloss.loss("(r - a)^2", assume="a real")


def test_the_new_loss_is_printed(run):
    assert run("from-gradient", "tanh(r)").stdout.startswith("L(r) = log(cosh(r))\n")
    assert "r in [-2, 2]" in run("conjugate", "huber", "--param", "delta=2").stdout


@pytest.mark.parametrize(
    ("command", "made"),
    [
        (["conjugate", "quantile"], lambda: symloss.conjugate("quantile")),
        (["conjugate", "-log(p)"], lambda: symloss.conjugate("-log(p)")),
        (["envelope", "abs(f - y)", "--step", "t"], lambda: symloss.envelope("abs(f - y)", "t")),
        (["envelope", "ramp", "--step", "1/3"], lambda: symloss.envelope("ramp", "1/3")),
        (["conjugate", "(r - a)^2", "--assume", "a real"], lambda: symloss.conjugate(SHIFTED)),
        (["conjugate", "r^2 + 0*a"], lambda: symloss.conjugate("r^2")),
        (["smooth", "huber", "--width", "0.1"], lambda: symloss.smooth("huber", 0.1)),
    ],
)
def test_a_loss_file_holds_the_same_loss(run, command, made):
    run(*command, "-o", "new.toml")
    saved, expected = symloss.loss("new.toml"), made()
    assert symloss.equivalent(saved, expected).reason == "L = M"
    assert saved.at_defaults().values == expected.at_defaults().values
    assert not any(parameter.presumed_positive for parameter in saved.parameters)


def test_a_refusal_leaves_no_file(run, tmp_path):
    assert "No closed form" in run("conjugate", "cauchy", "-o", "a.toml", status=2).stderr
    assert ".toml" in run("conjugate", "huber", "-o", "a.py", status=2).stderr
    assert not list(tmp_path.iterdir())
