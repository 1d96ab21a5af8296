"""Progress marks tell the truth on a real GPU, and change nothing for the job."""

import pytest
from reference import job
from support.recording import BUILD, run

DRIVE = BUILD / "tests/hosts/drive"
ON = {"KERNTAPE_PROGRESS": "on"}


@pytest.mark.parametrize("connections", [1, 8])
@pytest.mark.parametrize("timing", ["off", "all"])
def test_a_kernel_runs_and_then_finishes(timing, connections, tapes):
    script = "stream:1 launch:a:1000 sync sleep:50 launch:a:1500000000 sync"
    variables = ON | {"KERNTAPE_TIMING": timing, "CUDA_DEVICE_MAX_CONNECTIONS": connections}
    assert tapes.record([DRIVE, *script.split()], **variables).stdout == ""
    seen = [row["progress"] for row in tapes.of_kind("progress") if row["launch_id"] == 1]
    assert seen[-2:] == ["running", "finished"]


@pytest.mark.alone
def test_streams_still_overlap_under_one_connection(tapes):
    script = "stream:1 launch:a:1000 stream:2 launch:b:1000 sync sleep:50 now "
    script += "stream:1 launch:a:400000000 sleep:30 stream:2 launch:b:400000000 sync now"
    variables = ON | {"KERNTAPE_TIMING": "off", "CUDA_DEVICE_MAX_CONNECTIONS": 1}
    start_ns, end_ns = map(int, tapes.record([DRIVE, *script.split()], **variables).stdout.split())
    assert end_ns - start_ns < 600e6 and len(tapes.of_kind("progress")) >= 2


def test_reading_them_breaks_no_capture(tapes):
    script = "stream:2 launch:b:600000000 stream:1 capture launch:a:1000 sleep:300 instantiate"
    done = tapes.record([DRIVE, *script.split(), "replay", "sync"], KERNTAPE_TIMING="off", **ON)
    assert done.stdout == "1 nodes\n" and tapes.counts() == {"a": 1, "b": 1}


@pytest.mark.parametrize("name", ["deterministic_llm", "decode", "jax_training"])
def test_results_are_the_same_with_marks_and_rotation(name, tapes):
    command = job(name, "--steps", 20)
    done = tapes.record(command, KERNTAPE_MAX_SIZE="256K")
    assert done.stdout == run(command).stdout and "kerntape:" not in done.stderr
    assert tapes.of_kind("progress") and tapes.info()["lost"] == 0
