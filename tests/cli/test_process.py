"""What only a real process shows: imports, pipes, terminals and signals."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

pty = pytest.importorskip("pty")

SYMLOSS = [sys.executable, "-m", "symloss"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@pytest.fixture(autouse=True)
def buffered_output(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)


def on_a_terminal(*arguments, stdout=None):
    ours, theirs = pty.openpty()
    environment = {k: v for k, v in os.environ.items() if k != "NO_COLOR"} | {"TERM": "xterm"}
    process = subprocess.Popen(
        [*SYMLOSS, *arguments], stdout=stdout or theirs, stderr=theirs, env=environment
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while part := os.read(ours, 4096):
            shown += part
    os.close(ours)
    assert process.wait() == 0
    return shown.decode()


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"sympy", "flint", "numpy"}),
        (["list"], {"sympy", "numpy"}),
        (["analyze", "huber"], {"sympy", "numpy", "matplotlib"}),
        (["analyze", "log(1 + r^2)"], {"sympy", "numpy", "matplotlib"}),
    ],
)
def test_heavy_libraries_are_not_imported(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "symloss", *arguments]
    log = subprocess.run(command, check=True, **PIPES).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & unwanted


def test_a_terminal_gets_colour_and_a_users_text_is_not_obeyed(tmp_path):
    note = r"[red]x[/] :smile: \u001b[2J"
    (tmp_path / "a.toml").write_text(f'version = 1\n[mine]\nformula = "r^2"\nnote = "{note}"')
    shown = on_a_terminal("analyze", tmp_path / "a.toml")
    assert "\x1b[32myes" in shown
    assert "[red]x[/] :smile:" in shown
    assert "\x1b[2J" not in shown


@pytest.mark.slow
def test_the_progress_bar_stays_out_of_the_rows(tmp_path):
    (tmp_path / "in.txt").write_text("huber\nhinge\n")
    with open(tmp_path / "out", "w") as out:
        shown = on_a_terminal("table", "--from", tmp_path / "in.txt", "--format=json", stdout=out)
    assert "2/2" in shown
    assert len(json.loads((tmp_path / "out").read_text())) == 2


def test_a_terminal_that_lacks_a_letter_gets_an_escape(tmp_path):
    (tmp_path / "a.toml").write_text('version = 1\n["größe"]\nformula = "r^2"', encoding="utf-8")
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    result = subprocess.run([*SYMLOSS, "analyze", tmp_path / "a.toml"], env=environment, **PIPES)
    assert result.stdout.startswith(r"gr\xf6\xdfe(r) = r^2")


@pytest.mark.parametrize("arguments", [["list"], ["analyze", "huber"], ["table", "--from", "-"]])
def test_a_closed_pipe_ends_the_run_quietly(arguments):
    process = subprocess.Popen([*SYMLOSS, *arguments], stdin=subprocess.PIPE, **PIPES)
    process.stdout.close()
    assert process.communicate("huber\n" * 100, timeout=60)[1] == ""


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_its_rows_and_leaves_no_process(tmp_path, stop):
    stuck, out = tmp_path / "stuck.toml", tmp_path / "out.json"
    os.mkfifo(stuck)  # Reading it blocks, so the third line never finishes.
    (tmp_path / "in.txt").write_text(f"huber\nhinge\n{stuck}\nsquare\n")
    command = [*SYMLOSS, "table", "--from", tmp_path / "in.txt", "-j1", "-o", out]
    process = subprocess.Popen(command, start_new_session=True, **PIPES)
    with open(stuck, "w"):  # This returns once the worker has reached it.
        workers = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, stop)
        _, errors = process.communicate(timeout=60)
        assert workers and not any(worker.is_running() for worker in workers)
    assert (process.returncode, errors) == (128 + stop, "Stopped. Screened 2: 2 kept.\n")
    assert [row["loss"] for row in json.loads(out.read_text())] == ["huber", "hinge"]
