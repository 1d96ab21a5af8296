"""`kerntape hang` on recorded jobs that hang on the simulator: live, and after all were killed."""

import contextlib

import pytest
from command.driver import wait_until
from support.hanging import ask, await_plant, await_verdicts, running, verdicts
from support.recording import BUILD, Tapes

JOB = BUILD / "tests/hang_job"
STALL_S = 1
MODES = {
    "default": {},
    "timing alone": {"KERNTAPE_PROGRESS": "off"},
    "marks alone": {"KERNTAPE_PROGRESS": "on", "KERNTAPE_TIMING": "off"},
    "neither": {"KERNTAPE_TIMING": "off"},
}
# The verdict on rank 1, and more of its row.
CASES = {
    "sleep": ("never_entered", {"sequence": 5, "last": "cuCtxSynchronize"}),
    "graph": ("never_entered", {"sequence": 5}),
    "abort": ("never_entered", {"sequence": 5}),
    "skip": ("skipped", {"sequence": 7, "skipped_sequence": 5}),
    "size": ("size_mismatch", {"sequence": 5, "bytes": 4096, "own_bytes": 2048}),
    "order": ("order_mismatch", {"sequence": 5, "own_operation": "AllGather"}),
    "spin": ("kernel_stuck", {"sequence": 5}),
    "call": ("call_stuck", {"sequence": 5, "call": "cuMemAllocManaged"}),
    "fault": ("fault", {"sequence": 5, "error": 719, "last_finished": "work"}),
    "kill": ("died", {}),  # its last half second is lost
    "exit": ("exited", {"sequence": 5}),
}

pytestmark = pytest.mark.skipif(not JOB.exists(), reason="built without nccl.h")


def expected(scenario, mode):
    if (scenario, mode) == ("spin", "neither"):
        return "cannot_tell", [(None, "cannot_tell")]
    return "hang", [(1, CASES[scenario][0])]


def check(answer, scenario, mode):
    assert verdicts(answer) == expected(scenario, mode), mode
    (row,), more = answer["rows"], CASES[scenario][1]
    if row["verdict"] == "cannot_tell":
        assert row["marks_would_tell"] and row["group_ranks"] == "0-2"
        return
    assert {name: row[name] for name in more} == more, mode
    assert (row["operation"], row["victim_ranks"]) == ("AllReduce", "0,2"), mode
    suspects = [each["name"] for each in row["suspects"]]
    if scenario == "spin":
        assert "endless" in suspects and row["marks_would_tell"] == (mode == "timing alone")
    if scenario == "fault":
        assert suspects == ["raise_trap"]
    if scenario == "sleep" and row["site"]:  # which takes libunwind
        assert "nccl_rank.c" in row["site"] or "hang_job" in row["site"]


@pytest.mark.parametrize("scenario", CASES)
def test_live_and_after_all_were_killed(scenario, tmp_path):
    folders = {mode: Tapes(tmp_path / mode) for mode in MODES}
    with contextlib.ExitStack() as stack:
        for mode, tapes in folders.items():
            await_plant(stack.enter_context(running(tapes, [JOB, scenario], **MODES[mode])))
        for mode, tapes in folders.items():
            most_open = 1 if scenario == "abort" else 3
            answer = await_verdicts(tapes, STALL_S, expected(scenario, mode), most_open=most_open)
            check(answer, scenario, mode)
    for mode, tapes in folders.items():
        check(ask(tapes, STALL_S), scenario, mode)


def test_a_tape_that_has_rotated(tapes):
    script = "repeat{:200 launch:a:1000:1000 sync ballast:1600 sleep:2 } "
    script += "launch:endless:100000000000 sync"
    variables = {"KERNTAPE_MAX_SIZE": "256K", "KERNTAPE_TIMING": "all"}
    with running(tapes, [BUILD / "tests/hosts/drive", *script.split()], **variables):
        wait_until(lambda: len(tapes.files()) > 1)
        (row,) = await_verdicts(tapes, STALL_S, ("hang", [(None, "kernel_stuck")]))["rows"]
    assert [each["name"] for each in row["suspects"]] == ["endless"]
    assert tapes.info()["summarised"] > 0


@pytest.mark.parametrize("mode", MODES)
def test_a_healthy_job(mode, tapes):
    tapes.record([JOB, "healthy"], **MODES[mode])
    assert verdicts(ask(tapes, STALL_S)) == ("no_hang", [])


@pytest.mark.parametrize(
    "scenario", ["groups", "sendrecv", "split", "nonblocking-graph", "failing", "pause"]
)
def test_every_use_of_nccl_is_in_step(scenario, tapes):
    tapes.record([BUILD / "tests/nccl_job", scenario, 3], KERNTAPE_PROGRESS="on")
    assert verdicts(ask(tapes, 30)) == ("no_hang", [])
