"""Evidence survives the end of the process, and a GPU or a driver that hangs."""

import signal

import pytest
from scripts import MS, drive, has_outcome

KILLED = {"status": -signal.SIGKILL, "KERNTAPE_TIMING": "all"}


@pytest.mark.parametrize("how", ["exit", "_exit", "_Exit", "quick_exit", "handler"])
def test_an_orderly_end_loses_nothing(how, tapes):
    status = signal.SIGTERM if how == "handler" else 0
    done = tapes.record(drive(f"launch:a:1000:500 sync end:{how}"), status=status)
    assert done.stderr == "" and tapes.info()["closed"]
    assert [has_outcome(row) for row in tapes.kernels()] == [True] * 500


def test_a_launch_from_a_late_exit_handler_is_recorded(tapes):
    tapes.record(drive("atexit{ launch:late } launch:a"))
    assert tapes.counts() == {"a": 1, "late": 1}


def test_sigkill_keeps_what_is_a_second_old(tapes):
    tapes.record(drive("launch:a:1000:300:2000000 sleep:1000 end:kill"), **KILLED)
    assert [has_outcome(row) for row in tapes.kernels()] == [True] * 300
    assert not tapes.info()["closed"]


@pytest.mark.parametrize(
    ("call", "verb"), [("cuCtxSynchronize", "sync"), ("cuLaunchKernel", "launch:a")]
)
def test_a_fault_is_written_before_the_job_can_die_of_it(call, verb, tapes):
    script = f"launch:a sync {verb} end:kill"
    variables = {"KERNTAPE_TIMING": "off", "KERNTAPE_SIM_FAULTS": f"{call}:fail=710@2"}
    tapes.record(drive(script), status=-signal.SIGKILL, **variables)
    assert [row["api"] for row in tapes.dump() if row["result"] == 710] == [call]


def test_a_stuck_kernel_holds_back_nothing_and_not_the_exit(tapes):
    script = "stream:1 launch:stuck:900000000000 stream:2 launch:a:1000:50 sync:stream"
    tapes.record(drive(script), timeout=60)
    rows = tapes.kernels()
    assert [row["timing"] for row in rows if row["name"] == "stuck"] == ["unfinished"]
    assert [has_outcome(row) for row in rows if row["name"] == "a"] == [True] * 50


@pytest.mark.parametrize("ending", ["end:exit", "destroy:reset"])
def test_a_resolver_stuck_in_the_driver_holds_back_nothing(ending, tapes):
    faults = "cuEventElapsedTime:block=900s"
    tapes.record(drive(f"launch:a:1000:50 sync {ending}"), KERNTAPE_SIM_FAULTS=faults, timeout=60)
    assert tapes.counts() == {"a": 50} and tapes.info()["closed"]


def test_a_call_that_does_not_return_is_noted(tapes):
    script = "init background{ name:blocked launch:a:900000000000 } sleep:1500 end:kill"
    tapes.record(drive(script), CUDA_LAUNCH_BLOCKING=1, **KILLED)
    (call,) = tapes.of_kind("open_call")
    assert (call["name"], call["thread"], call["api"]) == ("a", "blocked", "cuLaunchKernel")
    assert call["host_ns"] >= 200 * MS
