"""Stream capture is left alone, and a graph launch is timed as a whole."""

import pytest
from scripts import MS, US, drive, typical_ns
from support.recording import run

GRAPH = "capture launch:a:300000 launch:b:700000 instantiate"


def test_a_captured_launch_is_no_launch(tapes):
    assert tapes.record(drive(f"stream:1 launch:before {GRAPH} sync")).stdout == "2 nodes\n"
    assert tapes.counts() == {"before": 1}


def test_a_graph_launch_is_timed_as_a_whole(tapes):
    tapes.record(drive(f"stream:1 {GRAPH} replay:20 sync"))
    rows = tapes.of_kind("graph")
    assert [row["api"] for row in rows] == ["cuGraphLaunch"] * 20
    assert typical_ns(rows, "graph 1") == pytest.approx(1 * MS, abs=10 * US)


def test_a_reused_handle_is_a_new_graph(tapes):
    tapes.record(drive(f"repeat{{:2 stream:1 {GRAPH} replay:1 sync destroy:graph }}"))
    assert [row["graph"] for row in tapes.of_kind("graph")] == [1, 2]


def test_a_global_capture_survives_the_resolver_and_other_threads(tapes):
    command = drive(
        "stream:2 launch:slow:100000000 stream:1 capture launch:a "
        "in_turn{:1 stream:3 launch:beside:1000:50 } sleep:50 launch:b instantiate replay:1 sync"
    )
    assert tapes.record(command).stdout == run(command).stdout == "2 nodes\n"
    assert tapes.counts()["beside"] == 50
