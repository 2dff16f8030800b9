import itertools
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import psutil
import pytest

import symloss
from symloss import LossError

LOSSES = ["huber", "-log(p)", "abs(r)^q", "max(0, 1 - z)", "log(1 + r^2)", "r^2 + abs(r)/2"]


class Hazard:
    """A loss that makes a call in the process that receives it."""

    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def verdicts(rows):
    return [(row.title, dict(row.verdicts)) for row in rows]


def workers():
    children = psutil.Process().children()
    return [c for c in children if c.status() == "zombie" or "symloss.batch.worker" in c.cmdline()]


@pytest.fixture(scope="module")
def expected():
    return verdicts(symloss.table(LOSSES))


def test_rows_come_in_order_and_equal_those_of_a_table(expected):
    rows = list(symloss.screen(LOSSES * 10, jobs=2))
    assert verdicts(rows) == expected * 10
    assert [row.line for row in rows] == list(range(1, 61))
    assert not workers()


def test_an_endless_source_is_streamed_and_can_be_left():
    rows = symloss.screen((f"r^2 + {n}" for n in itertools.count()), "infimum", jobs=1)
    assert [next(rows)["infimum"].value for _ in range(3)] == ["0", "1", "2"]
    rows.close()
    assert not workers()


@pytest.mark.slow
def test_a_fresh_worker_takes_over_without_losing_a_row():
    rows = symloss.screen([f"r + {n}" for n in range(600)], "limit_upper", jobs=1)
    assert [row.title for row in rows] == [f"r + {n}" for n in range(600)]


def test_a_bad_item_is_logged_with_its_number_and_the_rest_go_on(caplog):
    rows = list(symloss.screen(["r^2", "r +", None, lambda r: r, "1/r", "abs(r)"], jobs=1))
    assert [row.error is None for row in rows] == [True, False, False, False, False, True]
    assert [message[:7] for message in caplog.messages] == [f"Line {n}:" for n in (2, 3, 4, 5)]
    with pytest.raises(LossError, match="Line 5 has no verdicts: .* pole"):
        rows[4]["convex"]


def test_a_filter_keeps_only_what_is_proved_to_meet_it():
    rows = symloss.screen([*LOSSES, "1/r"], "smoothness", where="convex and Lipschitz", jobs=1)
    assert [(row.line, list(row.verdicts)) for row in rows] == [(n, ["smoothness"]) for n in (1, 4)]
    assert rows.counts == {"kept": 2, "rejected": 3, "undecided": 1, "failed": 1}


def test_a_filter_that_makes_no_sense_ends_the_run():
    with pytest.raises(LossError, match="compare it"):
        list(symloss.screen(LOSSES, where="supremum", jobs=1))
    assert not workers()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("hazard", "cause"), [(Hazard(time.sleep, 600), "time limit"), (Hazard(os._exit, 1), "crashed")]
)
def test_a_hang_or_a_crash_costs_only_its_row(hazard, cause):
    sources = ["r^2"] * 40 + [hazard] + ["abs(r)"] * 10  # It falls inside a chunk.
    rows = list(symloss.screen(sources, "convex", jobs=1, timeout=2))
    assert len(rows) == 51
    assert [(row.line, cause in row.error) for row in rows if row.error] == [(41, True)]
    assert not workers()


@pytest.mark.slow
def test_a_worker_killed_from_outside_costs_nothing():
    rows = symloss.screen([f"r^2 + {n}" for n in range(600)], "infimum", jobs=1)
    first = next(rows)
    (worker,) = workers()
    worker.send_signal(signal.SIGTERM)
    assert [row["infimum"].value for row in (first, *rows)] == [str(n) for n in range(600)]


@pytest.mark.slow
def test_any_executor_gives_the_same_rows(expected):
    spawn = multiprocessing.get_context("spawn")
    for executor in (ThreadPoolExecutor(2), ProcessPoolExecutor(1, spawn)):
        with executor:
            assert verdicts(symloss.screen(LOSSES, executor=executor)) == expected


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_a_dask_cluster_gives_the_same_rows_and_survives_a_hang(expected, tmp_path):
    distributed = pytest.importorskip("distributed")
    os.mkfifo(stuck := tmp_path / "stuck.toml")
    options = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(**options, dashboard_address="127.0.0.1:0") as cluster,
        distributed.Client(cluster) as client,
    ):
        executor = client.get_executor()
        first, *rows = symloss.screen([str(stuck), *LOSSES], executor=executor, timeout=3)
    assert "time limit" in first.error
    assert verdicts(rows) == expected


THREADS = """
import sys, symloss
from concurrent.futures import ThreadPoolExecutor

def constants(n):
    losses = [f"log(1 + (r/{n})^2)", f"{n}*log(cosh(r))"]
    rows = symloss.screen(losses, jobs=1) if n < 4 else symloss.table(losses)
    return [row["lipschitz"].value for row in rows]

sys.setswitchinterval(1e-5)
with ThreadPoolExecutor(8) as pool:
    print(list(pool.map(constants, range(2, 40))))
"""


@pytest.mark.slow
def test_calls_from_several_threads_give_right_answers(tmp_path):
    """In a script with no main guard, and in a process of its own so that a deadlock can end."""
    (tmp_path / "script.py").write_text(THREADS)
    printed = subprocess.check_output([sys.executable, tmp_path / "script.py"], timeout=30)
    assert printed.decode().strip() == str([[f"1/{n}", str(n)] for n in range(2, 40)])
