"""The audit finds planted faults, accuses no sound function, and reports them usefully."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import symloss
from symloss.cli import app
from symloss.tracing.guessing import described

torch = pytest.importorskip("torch")
F = torch.nn.functional
PLANTED = runpy.run_path(str(Path(__file__).with_name("planted.py")))
FAULTY, SOUND = PLANTED["FAULTY"], PLANTED["SOUND"]


def audited(function, description="real[N] real[N]", **options):
    return symloss.audit(function, *described(description, "torch"), **options)


def log_cosh(pred, target):
    return torch.log(torch.cosh(pred - target)).mean()


def cases(names):
    long = {"angle of near vectors", "expanded square", "softmax overflows", "zero log zero"}
    long |= {"margins", "smoothed cross-entropy", "cross-entropy"}
    return [pytest.param(n, marks=pytest.mark.slow) if n in long else n for n in names]


@pytest.mark.parametrize("name", cases(FAULTY))
def test_a_planted_fault_is_found_and_its_line_reproduces_it(name):
    function, inputs, kind, order = FAULTY[name]
    faults = audited(function, inputs, name="loss").faults
    assert (kind, order) in [(fault.kind, fault.order) for fault in faults]
    for fault in faults:
        result = eval(fault.reproduction, {"torch": torch, "loss": function})
        entries = (result[0] if fault.order else result).detach().double().numpy()
        assert np.isclose(entries, fault.got, rtol=0, atol=0, equal_nan=True).any()


@pytest.mark.parametrize("name", cases(SOUND))
def test_a_sound_function_is_not_accused(name):
    assert audited(*SOUND[name]).faults == ()


def test_a_fault_has_its_mildest_input_and_its_range():
    overflow = audited(log_cosh).faults[0]
    assert overflow.inputs[0].item() == 89.5  # cosh passes 3.4e38 at 89.416.
    assert overflow.expected == pytest.approx(89.5 - np.log(2), rel=1e-15)
    assert str(overflow.place) == "pred <= -89.5 or pred >= 89.5, with target = 0"


@pytest.mark.slow
def test_sixteen_bits_are_audited_on_request():
    def damped(r):
        return torch.log1p(r * r)

    (overflow, *_) = audited(damped, "real[N]", dtype=torch.float16).faults
    assert (overflow.inputs[0].dtype, overflow.inputs[0].item()) == (torch.float16, 256)
    assert audited(F.l1_loss, dtype="bfloat16").faults == ()


def test_digits_lost_only_in_a_tail_are_no_fault():
    found = audited(F.cross_entropy, "real[N,K] label[N]")
    assert found.faults == ()
    assert {fault.order for fault in found.minor} == {0, 1}


def test_an_error_only_at_remote_inputs_is_no_fault():
    def normal(scale, y):
        return -torch.distributions.Normal(0.0, scale).log_prob(y)

    found = audited(normal, "positive[N] real[N]")
    assert found.faults == ()
    assert {"nan", "infinity"} <= {fault.kind for fault in found.minor if fault.is_remote}


def test_a_remote_error_does_not_hide_a_fault_of_its_kind():
    def loss(v):  # Its second term overflows from -44.4 down, where the loss is 1e19.
        return v.cosh().log() + (-2 * v).exp().sqrt()

    values = [fault for fault in audited(loss, "real[N]").faults if fault.order == 0]
    assert [(fault.kind, fault.inputs[0].item()) for fault in values] == [("infinity", 89.5)]


def test_guards_are_reported_apart_from_faults():
    found = audited(lambda p: -p.clamp(min=1e-4).log(), "unit[N]")
    (guard,) = found.guards
    assert found.faults == ()
    assert guard.text == "max(p, 0.0001)"
    assert guard.kills_gradient.ranges[0][1] == pytest.approx(1e-4, rel=0.02)
    assert str(found.unguarded).startswith("L(p) = -log(p)")


@pytest.mark.slow
def test_a_function_is_held_to_a_stated_loss():
    def focal(logits, y, gamma=2):
        margin = logits * (2 * y - 1)
        return (torch.sigmoid(-margin) ** gamma * F.softplus(-margin)).mean()

    inputs, stated = "real[N] flag[N]", "-(1 - p)^2*log(p)"
    assert audited(focal, inputs, against=stated).faults == ()
    cubed = audited(lambda f, y: focal(f, y, 3), inputs, against=stated)
    assert [(fault.kind, fault.order) for fault in cubed.faults] == [
        ("difference", k) for k in (0, 1)
    ]
    assert audited(F.mse_loss, against="r^2/2").faults[0].hint == "It is 2 times what it should be."


@pytest.mark.slow
def test_code_without_a_formula_can_still_be_held_to_one():
    def huber(f, y):
        size = (f - y).abs().sum()
        return size**2 / 2 if size < 1 else size - 1

    with pytest.raises(symloss.LossError, match="against"):
        audited(huber)
    assert audited(huber, against="huber(delta=1)").faults[0].kind == "difference"


def test_reports_are_short_and_text_stays_text():
    found = audited(log_cosh, name="<b>")
    assert len(str(found).splitlines()) < 16
    assert "&lt;b&gt;(torch.tensor" in found._repr_html_()
    parsed = json.loads(found.to_json(), parse_constant=pytest.fail)
    assert parsed["faults"][0]["got"] == "inf"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("losses.py").write_text(
        "import torch\n"
        "def log_cosh(pred, target):\n"
        "    return torch.log(torch.cosh(pred - target)).mean()\n"
        "class Naive(torch.nn.Module):\n"
        "    def forward(self, logits, labels):\n"
        "        return -logits.softmax(1).gather(1, labels[:, None]).log().mean()\n"
    )

    def invoke(*arguments, status):
        result = CliRunner().invoke(app, ["audit", *arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.mark.parametrize("name", ["log_cosh", pytest.param("Naive", marks=pytest.mark.slow)])
def test_the_command_writes_a_replacement_that_passes_its_own_audit(run, name):
    result = run(f"losses.py:{name}", "-o", "better.py", status=1)
    report = result.stdout
    assert "It passes its audit" in result.stderr
    assert "False infinity in the value" in report
    assert "Lost digits in the value" in report
    assert "import symloss" not in Path("better.py").read_text()
    assert json.loads(run(f"better.py:{name}", "--format", "json", status=0).stdout)["faults"] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.py:f"], "no Python file"),
        (["losses.py:logcosh"], "It has log_cosh"),
        (["losses.py"], "Name a function"),
        (["losses.py:log_cosh", "--inputs", "reel[N]"], "The kinds are"),
        (["losses.py:log_cosh", "--inputs", "real[N]"], "raised TypeError"),
        (["losses.py:log_cosh", "--dtype", "float8"], "no float type"),
        (["losses.py:log_cosh", "-o", "losses.py"], "of its own"),
    ],
)
def test_the_command_explains_bad_input(run, arguments, message):
    assert message in run(*arguments, status=2).stderr
