"""Progress marks, and the line that reports a stall."""

import contextlib
import os
import subprocess

import pytest
from scripts import MS, drive
from support.recording import environment, run

ON = {"KERNTAPE_PROGRESS": "on", "KERNTAPE_TIMING": "off"}
WAYS = [ON, ON | {"KERNTAPE_TIMING": "all"}]
WAYS.append(WAYS[1] | {"CUDA_DEVICE_MAX_CONNECTIONS": 1})


def progress(tapes):
    """The name of each row's launch, and how far it had got."""
    rows = tapes.dump()
    names = {row["launch_id"]: row["name"] for row in rows if row["node"] is None and row["name"]}
    return [(names[row["launch_id"]], row["progress"]) for row in rows if row["progress"]]


@pytest.mark.parametrize("way", WAYS)
def test_a_collective_is_queued_then_running_then_finished(way, tapes):
    script = f"launch:a sync sleep:20 launch:long:{1500 * MS} "
    script += f"launch:ncclDevKernel_AllReduce:{1500 * MS} sync"
    tapes.record(drive(script), **way)
    seen = progress(tapes)
    assert seen[-1] == ("ncclDevKernel_AllReduce", "finished")
    assert [state for name, state in seen if name == "long"] == ["running", "finished"]
    assert ("ncclDevKernel_AllReduce", "running") in seen


def test_a_collective_behind_a_stuck_kernel_has_not_been_reached(tapes):
    script = f"launch:a launch:stuck:{60_000 * MS} launch:ncclDevKernel_AllReduce:1000:3 "
    tapes.record(drive(script + "sleep:1500 api:flush end:_exit"), **ON)
    seen = progress(tapes)
    # On a busy machine the stuck kernel may come late enough for marks of its own.
    assert seen[-1] in [("ncclDevKernel_AllReduce", "queued"), ("stuck", "running")]
    assert not {("ncclDevKernel_AllReduce", state) for state in ("running", "finished")} & {*seen}


def test_graph_launches_are_marked_and_captures_are_left_alone(tapes):
    script = f"stream:2 launch:other:{300 * MS} stream:1 capture launch:a:{900 * MS} sleep:100 "
    done = tapes.record(drive(script + "instantiate replay sync"), **ON)
    assert done.stdout == "1 nodes\n"
    assert [state for name, state in progress(tapes) if name == "graph 1"] == [
        "running",
        "finished",
    ]


def test_a_launch_after_another_call_gets_its_marks(tapes):
    tapes.record(drive(f"repeat{{:40 launch:a:{20 * MS} sync }}"), **ON)
    assert tapes.of_kind("progress")[-1]["launch_id"] == 39


def test_a_frame_names_only_the_newest_launch_of_each_stream(tapes):
    script = "repeat{:300 stream:1 launch:ncclDevKernel_A:1000 stream:2 "
    tapes.record(drive(script + "launch:ncclDevKernel_B:1000 sleep:3 } sync"), **ON)
    rows = tapes.of_kind("progress")
    assert len(rows) <= 2 * tapes.info()["frames"]
    assert {row["launch_id"] for row in rows[-2:]} == {598, 599}


@pytest.mark.parametrize("way", WAYS[:2])
def test_a_fault_is_told_after_the_last_launch_known_to_have_finished(way, tapes):
    script = f"launch:good:1000 sync sleep:700 launch:slow:{50 * MS} launch:trap "
    script += "launch:ncclDevKernel_A sync"
    assert tapes.record(drive(script), **way).stdout == run(drive(script)).stdout
    rows = tapes.of_kind("progress")
    assert ("good", "finished") in progress(tapes) and ("trap", "finished") not in progress(tapes)
    assert (rows[-1]["progress"], rows[-1]["result"]) == ("faulted", 719)


@pytest.mark.parametrize("when", ["", "@2", "@3+"])
@pytest.mark.parametrize("call", ["cuEventCreate", "cuEventRecord", "cuEventQuery"])
def test_marks_that_fail_say_nothing_false(call, when, tapes):
    script = f"launch:ncclDevKernel_A:{60_000 * MS}:6 sleep:100 api:flush end:_exit"
    done = tapes.record(drive(script), KERNTAPE_SIM_FAULTS=f"{call}:fail=999{when}", **ON)
    assert done.stdout == "flushed 1\n" and tapes.info()["launches"] == 6
    assert not {"finished", "faulted"} & {state for _, state in progress(tapes)}


def test_marks_survive_threads_and_the_end_of_their_context(tapes):
    script = "together{:3 stream:1 launch:ncclDevKernel_A:1000:2000 sync } "
    script += f"context launch:ncclDevKernel_B:{300 * MS} destroy:context"
    done = tapes.record(drive(script), KERNTAPE_PROGRESS="on")
    assert (done.stdout, done.stderr, tapes.info()["launches"]) == ("", "", 6001)


@pytest.mark.parametrize("variable", ["KERNTAPE_PROGRESS", "KERNTAPE_TIMING", "NEITHER"])
def test_there_are_marks_unless_they_or_timing_are_off(variable, tapes):
    tapes.record(drive(f"launch:ncclDevKernel_A:{400 * MS} sync"), **{variable: "off"})
    assert bool(tapes.of_kind("progress")) == (variable == "NEITHER")


def test_each_stall_gets_one_line_and_a_note(tapes):
    script = f"repeat{{:2 launch:a:{2500 * MS} sync }}"
    done = tapes.record(drive(script), KERNTAPE_STALL="700ms", KERNTAPE_TIMING="off", RANK=4)
    lines = done.stderr.splitlines()
    assert len(lines) == 2 and done.stdout == ""
    for line in lines:
        assert "rank 4" in line and "cuCtxSynchronize" in line
        assert line.endswith(f"kerntape hang {tapes.folder}")
    assert sum("has not returned" in row["text"] for row in tapes.of_kind("note")) == 2


STALL = {"KERNTAPE_STALL": "200ms"}


def test_a_stderr_that_nobody_reads_costs_no_record(tapes):
    read_end, write_end = os.pipe()
    os.set_blocking(write_end, False)
    with contextlib.suppress(BlockingIOError):
        while os.write(write_end, bytes(4096)):
            continue
    os.set_blocking(write_end, True)
    command = drive(f"launch:a:{1500 * MS} sync launch:b:1000:100 sync")
    subprocess.run(
        command, env=environment(**tapes.variables, **STALL), stderr=write_end, timeout=60
    )
    os.close(read_end), os.close(write_end)
    assert tapes.info()["launches"] == 101 and tapes.info()["closed"]
    assert any("has not" in note["text"] for note in tapes.info()["notes"])


def test_the_line_stays_out_of_a_file_that_took_the_place_of_stderr(tapes, tmp_path):
    tapes.record(drive(f"stderr:{tmp_path}/data launch:a:{1500 * MS} sync"), **STALL)
    assert (tmp_path / "data").read_text() == ""
    assert any("has not" in note["text"] for note in tapes.info()["notes"])


def test_a_stuck_kernel_is_a_stall_though_no_thread_waits(tapes):
    script = f"launch:a:{2000 * MS} sleep:2100"
    (line,) = tapes.record(drive(script), KERNTAPE_STALL="0.7s").stderr.splitlines()
    assert "has not finished the work in stream" in line


@pytest.mark.parametrize(
    ("script", "limit"),
    [
        ("launch:a sync sleep:2500", "2s"),
        (f"launch:a:{50 * MS}:50 sleep:2600", "2s"),
        (f"launch:a:{500 * MS} sync", "off"),
        (f"launch:a:{500 * MS} sync", "2min"),
    ],
)
def test_no_stall(script, limit, tapes):
    assert tapes.record(drive(script), KERNTAPE_STALL=limit).stderr == ""
