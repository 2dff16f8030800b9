import csv
import re
from pathlib import Path

import numpy as np
import pytest

from symloss.report.reproduction import claims, contents, lowrank, recovery
from symloss.report.reproduction.claims import Outcome

REPORTS = Path(__file__).parents[2] / "reports"
STALE = "reports/ is stale. Delete it, and run: symloss report -o reports"


@pytest.fixture(scope="module")
def recorded():
    with (REPORTS / "recovery.csv").open() as file:
        rows = list(csv.DictReader(file))
    return [
        recovery.Result(case, float(row["error"]), int(row["recovered"]))
        for case, row in zip(recovery.CASES, rows, strict=True)
    ]


@pytest.mark.slow
def test_the_committed_reports_are_up_to_date(recorded):
    fresh = contents(recorded)
    committed = {path.relative_to(REPORTS).as_posix() for path in REPORTS.rglob("*.*")}
    assert committed == {*fresh, "library-losses.md"}, STALE
    for name, text in fresh.items():
        if isinstance(text, str):
            assert (REPORTS / name).read_text(encoding="utf-8") == text, STALE
            assert set(re.findall(r"\]\(([\w/-]+\.\w+)\)", text)) <= committed


@pytest.mark.slow
def test_the_recorded_recovery_comes_out_again_for_the_smallest_matrices(recorded):
    for result in (result for result in recorded if result.case.m == 100):
        # A run that stalls ends where rounding takes it, which differs between machines.
        assert recovery.run(result.case).error == pytest.approx(result.error, rel=0.5), STALE


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["tukey(c=3)", "sqrt(abs(r))", "min(r^2, 4)", "quantile"])
def test_other_residual_losses_recover_a_matrix_too(loss):
    random = np.random.default_rng(0)
    truth = random.normal(size=(60, 2)) @ random.normal(size=(2, 60))
    noisy = truth + 5 * lowrank.outliers(random, truth.shape, 5)
    assert np.abs(lowrank.approximate(noisy, 2, loss) - truth).max() < 0.05
    assert np.abs(lowrank.approximate(noisy, 2, "square") - truth).max() > 1


def test_the_square_loss_gives_the_truncated_svd():
    matrix = np.random.default_rng(0).normal(size=(20, 30))
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    best = left[:, :3] * values[:3] @ right[:3]
    np.testing.assert_allclose(lowrank.approximate(matrix, 3, "square"), best, atol=1e-8)


def test_every_claim_is_decided_and_the_errors_are_the_known_ones():
    decided = [claims.decided(claim) for claim in claims.stated()]
    assert not [claim.says for claim in decided if claim.outcome is Outcome.UNDECIDED]
    errors = [claim.says for claim in decided if claim.outcome is Outcome.ERROR]
    topics = ["perceptron", "pinball", "ArcFace", "unilateral Huber", "lp(r)", "square loss"]
    assert all(topic in says for topic, says in zip(topics, errors, strict=True))


@pytest.mark.parametrize(
    ("test", "reading", "outcome"),
    [
        ({"loss": "huber", "convex": True}, None, Outcome.TRUE),
        ({"loss": "cauchy", "convex": True}, None, Outcome.ERROR),
        ({"loss": "lp", "convex": True}, None, Outcome.CONDITIONAL),
        ({"loss": "cauchy", "convex": True}, "quasiconvex", Outcome.REREAD),
        ({"loss": "cauchy", "convex": True}, "bounded", Outcome.ERROR),
        ({"loss": "pinball", "not": {"slope_upper": 0}}, None, Outcome.UNDECIDED),
        ({"loss": "huber", "calibrated": True}, None, Outcome.UNDECIDED),
    ],
)
def test_the_engine_alone_settles_a_claim(test, reading, outcome):
    claim = {"paper": "", "section": "", "says": "", "tests": [test]}
    if reading:
        claim["reading"] = {"says": reading, "tests": [{"loss": test["loss"], reading: True}]}
    assert claims.decided(claim).outcome is outcome
