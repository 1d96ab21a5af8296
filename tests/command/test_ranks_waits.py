"""Where `ranks` says that ranks waited, for whom and how long."""

from dataclasses import replace

import pytest
from command.meeting_ranks import MS, Ranks, slower_on, usual
from support.tapefile import STEP, UNFINISHED


def hops(row):
    return [(hop["depth"], hop["ranks"], hop["operation"]) for hop in row["hops"]]


@pytest.mark.parametrize("in_each_step", [False, True])
def test_the_operation_is_the_one_that_was_waited_in(kerntape, in_each_step):
    ranks = Ranks(3)

    def broadcast():
        ranks.meet(lambda _: [("Broadcast", 0)], size=10**9)

    def meet():
        ranks.meet()
        if in_each_step:
            broadcast()

    broadcast()
    ranks.steps(slower_on(1), meet=meet).write(kerntape)
    rows = kerntape.rows("ranks")
    assert {row["operation"] for row in rows} == {"AllReduce"}
    assert hops(rows[0]) == [(1, 2, "AllReduce")]


def test_collectives_that_never_finished_add_no_waiting(kerntape):
    ranks = Ranks(2).steps(slower_on(1))
    for rank in ranks:
        rank.tape.launches[-1] = replace(rank.tape.launches[-1], timing=UNFINISHED)
    ranks.write(kerntape)
    answer = kerntape.json("ranks", "--step", "3-12")
    first, other = answer["rows"]
    assert other["waiting_ns"] == first["hops"][0]["wait_ns"] == 9 * 10 * MS


def test_no_wait_is_longer_than_the_judged_time(kerntape):
    ranks = Ranks(2)
    for _ in range(12):  # the hosts never wait, so their steps are far shorter than the GPUs'
        for rank in ranks:
            rank.mark(STEP)
            rank.sleep(2 * MS)
            slower_on(1)(rank, 0)
        ranks.meet()
    ranks.write(kerntape)
    answer = kerntape.json("ranks", "--step", "3-10")
    summary, first = answer["summary"], answer["rows"][0]
    assert first["rank"] == 1 and summary["waiting_share"] + summary["transfer_share"] <= 1
    times = [first["delay_high_ns"], first["hops"][0]["wait_ns"]]
    times += [row["waiting_ns"] + row["transfer_ns"] for row in answer["rows"]]
    assert max(times) <= summary["judged_ns"]


def test_each_straggler_counts_all_that_waited_for_it(kerntape):
    def work(rank, step):
        if (rank.number, step) == (1, 6):
            rank.sleep(200 * MS)
        slower_on(2)(rank, step)

    Ranks(4).steps(work).write(kerntape)
    sleeper, slow, *_ = kerntape.rows("ranks", "--step", "2-11")
    assert (sleeper["rank"], slow["rank"]) == (1, 2)
    assert hops(sleeper) == hops(slow) == [(1, 3, "AllReduce")]
    assert sleeper["held_up"] == slow["held_up"] == 3


def test_a_straggler_holds_up_no_slower_one(kerntape):
    def work(rank, _):
        rank.compute({1: 20, 2: 15}.get(rank.number, 10) * MS, count=2)

    Ranks(6).steps(work).write(kerntape)
    rows = kerntape.rows("ranks")
    assert [(row["rank"], row["held_up"]) for row in rows[:2]] == [(1, 5), (2, 4)]


def test_stragglers_wait_in_operations_of_their_own(kerntape):
    ranks = Ranks(4)

    def meet():
        ranks.meet(lambda _: [("AllGather", None)])
        for rank in ranks:
            rank.compute((30 if rank.number == 2 else 10) * MS, "backward")
        ranks.meet(lambda _: [("ReduceScatter", None)])

    def work(rank, step):
        rank.sleep((40 if rank.number == 1 else 0) * MS)
        usual(rank, step)

    ranks.steps(work, meet=meet).write(kerntape)
    found = {row["rank"]: hops(row) for row in kerntape.rows("ranks")[:2]}
    assert found == {1: [(1, 3, "AllGather")], 2: [(1, 3, "ReduceScatter")]}
