"""Kernels inside graphs: listed with each launch, or timed on a copy."""

import pytest
from command.driver import copied, launch, replay
from command.records import by_launch, launch_rows
from support import tapefile
from support.tapefile import DRIVER_ERROR, GRAPH, NOT_TIMED, UNFINISHED, Tape, encode_frame, split

NAMES = ["a", "b", "a"]
DURATIONS = [1000, 2000, 3000]


def brief(rows):
    return [(row["name"], row["node"], row["timing"]) for row in rows]


def test_a_launch_lists_its_enabled_kernels(kerntape):
    kerntape.write([replay(["a", None, "b"]), replay([None]), replay(["a"], timing=NOT_TIMED)])
    answer = kerntape.json("dump")
    assert brief(answer["rows"]) == [
        *[("graph 1", None, "timed"), ("a", 0, "not_sampled"), ("b", 2, "not_sampled")],
        ("graph 1", None, "timed"),
        *[("graph 1", None, "not_timed"), ("a", 0, "not_timed")],
    ]
    assert [row["count"] for row in answer["rows"] if row["kind"] == "graph"] == [2, 0, 1]
    summary = answer["summary"]
    assert (summary["launches"], summary["graph_launches"], summary["graph_kernels"]) == (6, 3, 3)


@pytest.mark.parametrize("launches_per_frame", [1, 3, 4096])
@pytest.mark.parametrize("late", [0, 1, 5])
def test_every_field_survives_whichever_frame_has_the_timing(kerntape, late, launches_per_frame):
    tape = Tape()
    for n in range(4):
        tape.launches += [
            replay(NAMES, 7000, 40_000 * n, frames_late=late),
            launch("a", 500, 40_000 * n + 10_000),
            copied(
                ["a", None, "b"], DURATIONS, 40_000 * n + 20_000, weight=n + 1, frames_late=late
            ),
            replay([None, "c"], 900, 40_000 * n + 30_000, graph=2),
        ]
    failed = tape.launches[2].kernels[0]
    failed.timing, failed.gpu_start_ns, failed.gpu_ns = DRIVER_ERROR, 0, 0
    path = kerntape.write(tape, launches_per_frame=launches_per_frame)
    assert tapefile.read(path) == tape
    assert by_launch(kerntape.rows("dump")) == launch_rows(tape)


def ten_replays():
    """Two of them ran as the copy."""
    return [
        replay(NAMES, 6500, 10_000 * n) if n % 5 else copied(NAMES, DURATIONS, 10_000 * n, weight=5)
        for n in range(10)
    ]


def test_a_graph_has_a_row_beside_its_kernels_and_is_not_summed_twice(kerntape):
    kerntape.write(ten_replays())
    answer = kerntape.json("stats")
    assert [(r["name"], r["launches"], r["timed"], r["total_ns"]) for r in answer["rows"]] == [
        ("graph 1", 10, 8, 65_000),
        ("a", 20, 4, 40_000),
        ("b", 10, 2, 20_000),
    ]
    assert [row["share"] for row in answer["rows"]] == pytest.approx([None, 2 / 3, 1 / 3], abs=1e-5)
    summary = answer["summary"]
    assert (summary["kernel_sum_ns"], summary["busy_ns"]) == (60_000, 65_000)
    assert not summary["kernel_sum_at_least"]
    text = kerntape("stats").stdout
    assert "kernel time  ~60.0 µs" in text and "graph time   ~65.0 µs" in text


def test_kernels_that_were_never_timed_leave_the_sum_a_lower_bound(kerntape):
    kerntape.write([launch("a", 100), replay(NAMES, 6500, 1000)])
    answer = kerntape.json("stats")
    assert {row["name"]: (row["total_ns"], row["unestimated"]) for row in answer["rows"]} == {
        "graph 1": (6500, 0),
        "a": (100, 2),
        "b": (None, 1),
    }
    summary = answer["summary"]
    assert (summary["kernel_sum_ns"], summary["kernel_sum_high_ns"]) == (100, None)
    assert summary["kernel_sum_at_least"] and not summary["busy_at_least"]
    assert "≥100ns" in kerntape("stats").stdout


def test_a_graph_with_unknown_kernels_stands_for_them(kerntape):
    kerntape.write([launch(None, 300, kind=GRAPH, graph=1), launch("a", 100)])
    answer = kerntape.json("stats")
    assert [row["share"] for row in answer["rows"]] == [0.75, 0.25]
    assert answer["summary"]["kernel_sum_ns"] == 400


def test_a_copy_that_never_finished_is_not_left_out_of_the_sum(kerntape):
    stuck = replay(NAMES, timing=UNFINISHED, graph=2)
    launches = [launch("a", 100), stuck, copied(NAMES, DURATIONS, frames_late=1)]
    first, _ = split(Tape(launches))
    kerntape.write(encode_frame(first))
    graphs = [row for row in kerntape.rows("dump") if row["kind"] == "graph"]
    assert [(row["graph"], row["count"]) for row in graphs] == [(2, 3), (1, None)]
    assert kerntape.summary("stats", "--kernel", "graph 1")["kernel_sum_at_least"]


def test_an_unfinished_kernel_does_not_take_its_graphs_timing(kerntape):
    late = copied(NAMES, DURATIONS, frames_late=3)
    late.kernels[1].timing = UNFINISHED
    frames = split(Tape([late]))
    for name in ("graph_kernel", "site", "kernel"):
        frames[2][name], frames[3][name] = frames[3][name], []
    kerntape.write(b"".join(map(encode_frame, frames)))
    assert brief(kerntape.rows("dump")) == [
        *[("a", 0, "timed"), ("b", 1, "unfinished"), ("a", 2, "timed")],
        ("graph 1", None, "rough"),
    ]


def test_a_filter_that_keeps_kernels_without_their_graph(kerntape):
    kerntape.write(ten_replays())
    summary = kerntape.summary("stats", "--kernel", "b")
    assert (summary["kernel_sum_ns"], summary["busy_ns"]) == (20_000, None)
    assert "graph time" not in kerntape("stats", "--kernel", "b").stdout


def test_a_filter_that_keeps_a_graph_without_its_kernels(kerntape):
    kerntape.write(ten_replays())
    text = kerntape("stats", "--kernel", "graph").stdout
    assert "graph time   ~65.0 µs" in text and "kernel time" not in text


def test_kernels_of_an_unknown_kind_are_ignored(kerntape):
    (frame,) = split(Tape([replay(["future", "a"]), copied(["future", "a"], [1, 2])]))
    future = [row["name"] for row in frame["kernel"]].index("future")
    for site in frame["site"]:
        site["kind"] = 77 if site["kernel"] == future else site["kind"]
    kerntape.write(encode_frame(frame))
    assert [row["name"] for row in kerntape.rows("dump")] == ["graph 1", "a"] * 2
