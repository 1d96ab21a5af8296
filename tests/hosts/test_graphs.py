"""Kernels inside graphs are counted, and timed on copies that run just what the job's would."""

import pytest
from scripts import drive, typical_ns

GRAPH = "stream:1 capture launch:a:32000 launch:b:64000 launch:a:96000 instantiate"
# Long enough for the recorder to take a copy back.
TURN = "replay:2 sync sleep:15"


def copies(tapes):
    return {row["launch_id"] for row in tapes.kernels() if row["timing"] == "timed"}


def the_jobs(truth):
    return [kernel for kernel in truth.kernels() if not kernel.name.startswith("kerntape_")]


def test_replays_count_as_launches_and_are_timed(tapes):
    tapes.record(drive(f"{GRAPH} repeat{{:20 {TURN} }}"), KERNTAPE_SIM_GRAPH_GAP_TIME="640")
    assert tapes.counts() == {"a": 80, "b": 40} and copies(tapes)
    rows = tapes.kernels()
    assert {(row["node"], row["name"], row["graph"]) for row in rows} == {
        (0, "a", 1),
        (1, "b", 1),
        (2, "a", 1),
    }
    assert typical_ns(rows, "b") == 64000 + 640
    assert tapes.by_kernel()["a"]["total_ns"] == 40 * (32000 + 96000 + 2 * 640)
    assert tapes.info()["kernel_sum_ns"] == 40 * (192000 + 3 * 640)


@pytest.mark.parametrize("variables", [{"KERNTAPE_TIMING": "off"}, {"KERNTAPE_GRAPHS": "whole"}])
def test_they_are_counted_without_copies_too(variables, tapes):
    tapes.record(drive(f"{GRAPH} repeat{{:5 {TURN} }}"), **variables)
    assert tapes.counts() == {"a": 20, "b": 10} and not copies(tapes)


CHANGES = {
    "setters": " ".join(f"set:{i % 3}:{'ab'[i % 2]}:{1000 + i} {TURN}" for i in range(30)),
    "a setter before every launch": " ".join(
        f"set:1:b:{1000 + i} replay:1 sync sleep:5" for i in range(60)
    ),
    "enabling": " ".join(f"enable:{i % 3}:{i // 3 % 2} {TURN}" for i in range(30)),
    "updates": " ".join(
        f"capture launch:b:{i + 1} launch:a:{i + 2} launch:b:{i + 3} update {TURN} set:0:a:7 {TURN}"
        for i in range(20)
    ),
    "pauses": " ".join(
        f"{TURN} replay:1 api:pause set:0:a:{1000 + i} replay:1 api:resume" for i in range(20)
    ),
    "streams": " ".join(
        f"stream:{1 + i % 3} replay:1" + " sleep:15" * (i % 4 == 3) for i in range(120)
    ),
    "a pause between streams": "repeat{:30 sleep:15 stream:1 replay:2 "
    "api:pause stream:2 replay:1 api:resume }",
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_same_work_runs_in_the_same_order(change, tapes, truth):
    command = drive(f"{GRAPH} {CHANGES[change]} destroy:graph sync")
    bare = tapes.record(command, KERNTAPE_DISABLE=1, **truth.variables).stdout
    expected = [(kernel.name, kernel.argument) for kernel in the_jobs(truth)]
    truth.path.unlink()

    assert tapes.record(command, KERNTAPE_TIMING="all", **truth.variables).stdout == bare
    ran = the_jobs(truth)
    assert [(kernel.name, kernel.argument) for kernel in ran] == expected
    assert all(a.end_ns <= b.start_ns for a, b in zip(ran, ran[1:], strict=False))
    assert len(copies(tapes)) >= 2
    if "pause" not in change:
        assert tapes.counts() == {name: [n for n, _ in expected].count(name) for name in "ab"}


@pytest.mark.parametrize(
    ("graph", "variables", "reason"),
    [
        (GRAPH.replace("launch:b", "launch:ncclDevKernel_AllReduce"), {}, "communication"),
        (GRAPH, {"KERNTAPE_SIM_DRIVER_VERSION": 14000}, "newer"),
        (GRAPH, {"KERNTAPE_SIM_FAULTS": "cuGraphClone:fail=801"}, "clone"),
        (GRAPH, {"KERNTAPE_SIM_FAULTS": "cuGraphRemoveDependencies:fail=1"}, "stamps"),
    ],
)
def test_some_graphs_are_timed_only_as_a_whole(graph, variables, reason, tapes):
    assert tapes.record(drive(f"{graph} repeat{{:5 {TURN} }}"), **variables).stdout == "3 nodes\n"
    assert tapes.counts().total() == 30 and not copies(tapes)
    assert typical_ns(tapes.of_kind("graph"), "graph 1") == 192000
    assert reason in tapes.of_kind("note")[0]["text"] and tapes.info()["kernel_sum_at_least"]


@pytest.mark.parametrize("ending", ["destroy:graph sync", "destroy:reset", "end:_exit"])
def test_a_copy_in_flight_outlives_its_graph(ending, tapes):
    tapes.record(drive(f"{GRAPH} launch:long:30000000 replay:2 {ending}"))
    assert tapes.counts() == {"a": 4, "b": 2, "long": 1}


def test_launches_behind_a_copy_in_flight_are_sampled_too(tapes):
    """If only the first replays of a burst could be timed, its total would be biased."""
    script = (
        "stream:1 capture launch:k:1000 instantiate repeat{:30 launch:dam:20000000 replay:50 sync }"
    )
    tapes.record(drive(script), KERNTAPE_TIMING="all")
    timed = [row for row in tapes.kernels() if row["graph"] and row["timing"] == "timed"]
    assert any(row["launch_id"] % 51 > 25 for row in timed)
    assert sum(row["weight"] for row in timed) > 1500 / 4
