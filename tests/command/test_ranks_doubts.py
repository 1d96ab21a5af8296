"""What `ranks` says that the tapes lack."""

from dataclasses import replace

import pytest
from command.collectives import KERNEL_NAME, collective
from command.driver import replay
from command.meeting_ranks import MS, STREAM, Ranks, usual
from command.test_ranks import blamed
from support.tapefile import NOT_TIMED


def text_of(kerntape):
    return " ".join(kerntape("ranks").stdout.split())


@pytest.mark.parametrize(("lost", "verdict"), [(2, "healthy"), (3, "cannot_tell")])
def test_a_tenth_of_the_tapes_may_be_missing(kerntape, lost, verdict):
    ranks = Ranks(20).steps(usual)
    del ranks[:lost]
    ranks.write(kerntape)
    summary = kerntape.summary("ranks")
    assert (summary["verdict"], summary["missing"]) == (verdict, [{"first": 0, "last": lost - 1}])


def test_a_tape_without_collectives_is_not_missing(kerntape):
    ranks = Ranks(5).steps(usual)
    for rank in ranks[1:3]:
        rank.tape.calls = []
    ranks.pop()
    ranks.write(kerntape)
    summary = kerntape.summary("ranks")
    assert summary["missing"] == [{"first": 4, "last": 4}]
    assert summary["without_collectives"] == [{"first": 1, "last": 2}]
    assert "no tape rank 4 not seen no collective is on the tape of ranks 1-2" in text_of(kerntape)


@pytest.mark.parametrize("count", [2, 4])
def test_timing_that_was_off_on_some_ranks(kerntape, count):
    ranks = Ranks(count).steps(usual)
    ranks[0].tape.launches = [replace(each, timing=NOT_TIMED) for each in ranks[0].tape.launches]
    ranks.write(kerntape)
    assert f"timing was off (KERNTAPE_TIMING=off) on 1 of {count} ranks" in text_of(kerntape)


def with_graphs(work, also_outside=False):
    """Each step ends in a graph with two collectives, which takes as long on every rank."""
    ranks = Ranks(3)

    def meet():
        ranks.batch += 2
        end_ns = max(rank.next_start_ns() for rank in ranks) + 30 * MS
        for rank in ranks:
            start_ns = rank.next_start_ns()
            graph = replay(["gemm", KERNEL_NAME, KERNEL_NAME], end_ns - start_ns, stream=STREAM)
            rank.add(replace(graph, batch=ranks.batch), start_ns)
            for node in (1, 2):
                where = {"rank": rank.number, "graph": 1, "node": node, "stream": STREAM}
                rank.add(collective(ranks.batch, ranks=3, sequence=ranks.batch - 3 + node, **where))
            rank.gpu_ns = end_ns
        if also_outside:
            ranks.meet()

    return ranks.steps(work, meet=meet)


@pytest.mark.parametrize("also_outside", [False, True])
def test_collectives_inside_graphs_hide_a_straggler(kerntape, also_outside):
    with_graphs(lambda *_: None, also_outside).write(kerntape)
    summary = kerntape.summary("ranks")
    assert summary["verdict"] == "cannot_tell" and "inside CUDA graphs" in summary["headline"]


def test_kernels_outside_those_graphs_are_compared(kerntape):
    def work(rank, _):
        rank.compute((15 if rank.number == 1 else 10) * MS, "adam", count=2)

    with_graphs(work).write(kerntape)
    assert blamed(kerntape.json("ranks")) == {1: "slower_kernels"}


@pytest.mark.parametrize(
    ("closed", "quiet_ms", "command"),
    [(False, 6000, "hang"), (False, 900, "report"), (True, 6000, "report")],
)
def test_a_job_that_has_stopped_is_sent_to_hang(kerntape, closed, quiet_ms, command):
    ranks = Ranks(3, closed=closed).steps(usual)
    for rank in ranks:
        rank.host_ns += quiet_ms * MS
    ranks.write(kerntape)
    text = text_of(kerntape)
    assert text.endswith(f"Next: kerntape {command}")
    assert ("no rank called a collective in the last" in text) == (command == "hang")
