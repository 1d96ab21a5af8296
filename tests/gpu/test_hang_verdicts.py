"""`kerntape hang` on PyTorch ranks that share one GPU: live, and after all were killed."""

import fcntl
import sys
from pathlib import Path

import pytest
from support.hanging import ask, await_plant, await_verdicts, running, verdicts

JOB = Path(__file__).with_name("jobs") / "hanging.py"
RANKS = 3
STALL_S = 5
MODES = {"default": {}, "unmarked": {"KERNTAPE_PROGRESS": "off"}}
# The verdict on rank 1, and the outcomes that it may come with: NCCL lets some mismatches through,
# and peers may leave as soon as a socket closes.
CASES = {
    "sleep": ("never_entered", ["hang"]),
    "skip": ("skipped", ["hang", "failure"]),
    "size": ("size_mismatch", ["hang", "failure"]),
    "spin": ("kernel_stuck", ["hang"]),
    "kill": ("died", ["hang", "failure"]),
    "fault": ("fault", ["hang", "failure"]),
}

pytestmark = pytest.mark.alone


@pytest.fixture(autouse=True)
def turn_on_the_gpu():
    """A kernel that spins would spoil the times of `record_alone`, but not another verdict."""
    with Path(__file__).with_name("conftest.py").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield


def check(row, scenario):
    if scenario in ("sleep", "spin"):
        assert (row["operation"], row["sequence"], row["victim_ranks"]) == ("AllReduce", 5, "0,2")
    if scenario == "sleep":
        assert row["site"].startswith("hanging.py:")
    if scenario == "skip":
        assert row["skipped_sequence"] == 5
    if scenario == "size":
        assert (row["sequence"], 2 * row["own_bytes"]) == (5, row["bytes"])
    if scenario in ("spin", "fault"):
        name = "spin" if scenario == "spin" else "index"
        assert any(name in suspect["name"] for suspect in row["suspects"]), row


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("scenario", CASES)
def test_live_and_after_all_were_killed(scenario, mode, tapes, tmp_path):
    verdict, outcomes = CASES[scenario]
    accepted = [(outcome, [(1, verdict)]) for outcome in outcomes]
    command = [sys.executable, JOB, scenario, RANKS, tmp_path / "store"]
    with running(tapes, command, **MODES[mode]) as job:
        await_plant(job)
        check(await_verdicts(tapes, STALL_S, *accepted)["rows"][0], scenario)
    answer = ask(tapes, STALL_S)
    assert verdicts(answer) in accepted
    check(answer["rows"][0], scenario)
    print(tapes.read("hang", form="text"))


@pytest.mark.parametrize("mode", MODES)
def test_a_healthy_job(mode, tapes, tmp_path):
    command = [sys.executable, JOB, "healthy", RANKS, tmp_path / "store"]
    tapes.record(command, timeout=180, **MODES[mode])
    assert verdicts(ask(tapes, STALL_S)) == ("no_hang", [])
