"""Pausing, resuming, marking and flushing, from inside the job and with `kerntape ctl`."""

import os
import signal
import subprocess
import sys
import time

import pytest
from scripts import drive
from support.recording import KERNTAPE, LIBRARY, environment, preload, run

EVERY_CALL = (
    "api:step launch:a api:pause launch:hidden api:step api:resume api:step launch:b api:flush"
)


def test_pause_resume_and_step(tapes):
    assert tapes.record(drive(EVERY_CALL)).stdout == "flushed 1\n"
    rows = sorted(tapes.dump(), key=lambda row: row["host_start_ns"])
    rows = [row for row in rows if row["kind"] not in ("context", "module", "card", "progress")]
    assert [row["name"] or row["kind"] for row in rows] == ["a", "pause", "resume", "step", "b"]


def test_a_pause_may_come_before_cuda(tapes):
    tapes.record(drive("api:pause launch:hidden api:resume launch:a"))
    assert tapes.counts() == {"a": 1} and tapes.info()["pauses"] == 1


def test_our_kernels_are_loaded_at_the_first_launch_even_in_a_pause(tapes, truth):
    tapes.record(drive("api:pause launch:hidden api:resume launch:a sync"), **truth.variables)
    names = [kernel.name for kernel in truth.kernels()]
    assert "kerntape_probe" in names[: names.index("hidden")]


def test_steps_from_a_signal_handler_disturb_no_launch(tapes):
    script = "api:step launch:a ticks:300 launch:a:0:30000 ticks sync"
    steps = int(tapes.record(drive(script), KERNTAPE_TIMING="all").stdout)
    assert tapes.counts() == {"a": 30001} and tapes.info()["steps"] == steps > 0


def test_the_calls_are_harmless_without_the_preload():
    done = run(drive(EVERY_CALL))
    assert (done.stdout, done.stderr) == ("flushed 0\n", "")


def test_flush_puts_finished_launches_on_the_tape_at_once(tapes):
    tapes.record(drive("launch:a:1000:9 sync api:flush end:kill"), status=-signal.SIGKILL)
    assert [row["gpu_ns"] is not None for row in tapes.kernels()] == [True] * 9


def test_time_all_waives_the_budget(tapes):
    script = (
        "launch:a:1000:20000 api:time_all:60 launch:b:1000:3000 api:time_all:0 launch:c:1000:3000"
    )
    tapes.record(drive(script), KERNTAPE_BUDGET="0.01%")
    chosen = [row["name"] for row in tapes.kernels() if row["weight"]]
    assert chosen.count("b") == 3000 and chosen.count("c") < 1000


def test_through_ctypes(tapes):
    program = (
        "import ctypes\n"
        f"for library in ctypes.CDLL(None), ctypes.CDLL({str(LIBRARY)!r}):\n"
        "    print(getattr(library, 'kerntape_flush', lambda: None)())"
    )
    quiet = {"ASAN_OPTIONS": "detect_leaks=0"}
    assert tapes.record([sys.executable, "-c", program], **quiet).stdout == "0\n0\n"
    alone = run([sys.executable, "-c", program], LD_PRELOAD=preload() or None, **quiet)
    assert alone.stdout.endswith("0\n") and not tapes.folder.exists()


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def job(tapes):
    variables = environment(**tapes.variables, KERNTAPE_BUDGET="0.001%", RANK=2)
    with subprocess.Popen(drive("launch:a:1000:120000:500000"), env=variables) as process:
        wait_for(lambda: tapes.files() and tapes.files()[0].stat().st_size)
        yield process
        process.kill()


def ctl(tapes, *words, status=0):
    return run([KERNTAPE, "ctl", *words, tapes.folder], status=status)


def test_ctl_pauses_and_resumes(job, tapes):
    assert ctl(tapes, "pause").stdout == "pause: done by 1 process.\n"
    ctl(tapes, "resume", "--rank", "2")
    ctl(tapes, "flush")
    wait_for(lambda: tapes.of_kind("resume"))
    (paused,), (resumed,) = (tapes.of_kind(kind) for kind in ("pause", "resume"))
    during = range(paused["host_start_ns"], resumed["host_start_ns"])
    # A launch may have begun between the request's time and its effect.
    assert sum(row["host_start_ns"] in during for row in tapes.kernels()) < 100
    assert os.listdir(tapes.folder) == [tapes.files()[0].name]


def test_ctl_times_everything(job, tapes):
    ctl(tapes, "all", "--for", "100s")
    wait_for(lambda: [row["weight"] for row in tapes.kernels()[-200:]] == [1] * 200)
    assert "100000 ms" in tapes.of_kind("note")[0]["text"]


def test_a_request_that_others_could_have_written_is_ignored(job, tapes):
    draft = tapes.folder / "draft"
    draft.write_text("pause\n")
    draft.chmod(0o666)
    draft.rename(f"{tapes.files()[0]}.ctl")
    wait_for(lambda: tapes.of_kind("note"))
    assert "ignored" in tapes.of_kind("note")[0]["text"] and not tapes.of_kind("pause")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["pause"], "no running job"),
        (["stop"], "needs one of"),
        (["pause", "--for", "1s"], "only with"),
    ],
)
def test_ctl_errors(words, message, tapes):
    tapes.record(drive("launch:a"))
    assert message in ctl(tapes, *words, status=2).stderr
    assert len(os.listdir(tapes.folder)) == 1
