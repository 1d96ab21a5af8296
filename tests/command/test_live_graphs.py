"""What top and metrics make of graphs that are timed only as a whole."""

import pytest
from command.collectives import KERNEL_NAME, MS
from command.driver import copied, replay
from command.running import Rank, write
from support.prometheus import Page
from support.tapefile import COLLECTIVE, Call, call_site

COMMUNICATOR = 0xA11


def play(rank, launch):
    launch.host_start_ns = launch.gpu_start_ns = rank.now
    for kernel in launch.kernels:
        kernel.gpu_start_ns = rank.now
    rank.tape.add(launch)
    return rank.wait(launch.gpu_ns).sync()


def captured(number, warm_up_ns=MS):
    """A step runs once by itself, and then as a graph."""
    rank = Rank(number).launch("work", 10 * MS).collective(warm_up_ns, COMMUNICATOR).sync()
    facts = {"communicator": COMMUNICATOR, "size": 4, "bytes": 4096, "graph": 1}
    for n in range(1, 201):
        start_ns = rank.now
        play(rank, replay(["work", KERNEL_NAME], 15 * MS))
        rank.tape.add(
            Call(call_site(COLLECTIVE, "ncclAllReduce", **facts), start_ns, sequence=n, node=1)
        )
    return rank


def test_the_graph_stands_for_its_kernels(kerntape):
    write(kerntape, captured(0))
    answer, page = kerntape.json("top"), Page(kerntape("metrics").stdout)
    graph, *kernels = answer["summary"]["kernels"]
    assert (graph["name"], graph["launches"], graph["total_ns"]) == ("graph 1", 200, 3000 * MS)
    assert (graph["recent_share"], graph["recent_mean_ns"]) == (1, 15 * MS)
    assert [(own["launches"], own["recent_mean_ns"]) for own in kernels] == [(201, None)] * 2
    assert answer["rows"][0]["kernel_sum_ns"] == 3011 * MS
    assert page.total("gpu_time_seconds_total") == pytest.approx(3.011)
    assert page.total("kernel_time_seconds_total") == pytest.approx(3.011)
    assert page.total("kernel_time_seconds_total", kernel="graph 1") == 3
    assert page.total("unestimated_launches") == 0


def test_its_waits_are_unknown_whatever_the_warm_up_took(kerntape):
    write(kerntape, captured(0, 5 * MS), captured(1))
    for row in kerntape.rows("top"):
        assert [row[f"{name}_share"] for name in ("compute", "nccl", "late")] == [None] * 3
    page = Page(kerntape("metrics").stdout)
    assert page.total("collectives_total") == 402
    for name in "compute", "nccl", "collective", "communication":
        assert not page.find(f"{name}_ratio")


def test_a_kernel_that_is_timed_in_another_graph_counts_once(kerntape):
    rank = Rank()
    for _ in range(10):
        play(rank, copied(["work"], [2 * MS], graph=1))
        play(rank, replay(["work", "work"], 5 * MS, graph=2))
    write(kerntape, rank)
    answer = kerntape.json("top")
    totals = [(own["name"], own["total_ns"]) for own in answer["summary"]["kernels"]]
    assert totals == [("graph 2", 50 * MS), ("work", 20 * MS)]
    assert answer["rows"][0]["compute_share"] == pytest.approx(1, rel=0.01)
    assert Page(kerntape("metrics").stdout).total("gpu_time_seconds_total") == pytest.approx(0.07)
