"""`hang` calls a rank "still working" only if it is, and says when the tapes do not tell."""

from dataclasses import replace
from pathlib import Path

import pytest
from command.hung_job import EVIDENCE, MS, NEVER, Job, S, at, brief, examine, train
from support import tapefile as tf

KILL = Path(__file__).parents[1] / "tapes/hang/kill"


def test_real_victims_whose_tapes_end_on_either_side_of_the_stall(kerntape):
    rows = kerntape.rows("hang", KILL / "0.ktape", KILL / "2.ktape")
    assert brief(rows, "rank verdict certainty victim_ranks") == [(1, "no_tape", "likely", "0,2")]


@pytest.mark.parametrize("late_s", [2, 5.5])
@pytest.mark.parametrize("evidence", EVIDENCE)
def test_a_victim_that_came_later_is_not_waited_for(kerntape, evidence, late_s):
    def plant(rank, step, _):
        if step == 5:
            rank.sleep((0, NEVER, int(late_s * S))[rank.number]).kernel().sync()

    tapes = train(Job(3, evidence), plant=plant).play(int((6 - late_s) * S))
    rows, summary = examine(kerntape, tapes[::2])
    if late_s == 2:
        assert brief(rows[:1], "rank verdict victim_ranks") == [(1, "no_tape", "0,2")]
        assert summary["outcome"] == ("hang" if evidence in ("marks", "all") else "cannot_tell")
    elif evidence == "marks":
        assert brief(rows[:1], "rank verdict certainty") == [(1, "no_tape", "possible")]
        assert summary["outcome"] == "cannot_tell"


def test_a_rank_that_came_later_to_make_a_communicator(kerntape):
    job = Job(3)
    job[2].sleep(2 * S)
    for rank in job:
        rank.kernel().sync()
        rank.sleep() if rank.number == 1 else rank.stick("ncclCommInitRank", tf.NCCL)
    rows, summary = examine(kerntape, job.play(4 * S))
    assert brief(rows, "rank verdict certainty victim_ranks") == [
        (1, "never_entered", "likely", "0,2")
    ]
    assert summary["outcome"] == "hang"


@pytest.mark.parametrize(("wait_s", "outcome"), [(1, "cannot_tell"), (3, "hang")])
def test_a_collective_gets_time_once_its_last_rank_has_come(kerntape, wait_s, outcome):
    job = Job(2)
    job[1].sleep(10 * S)
    for rank in job:
        rank.kernel().sync().collective(job.world).sync()
        rank.program[-2][1].ns = NEVER
    rows, summary = examine(kerntape, job.play(wait_s * S))
    assert brief(rows, "verdict group_ranks") == [("all_entered", "0-1")]
    assert summary["outcome"] == outcome


@pytest.mark.parametrize(
    ("act", "words"),
    [
        (lambda rank: rank.sleep(), "which has started no work for 3.00 s"),
        (lambda rank: rank.stick(), "which has itself waited 3.00 s"),
        (lambda rank: rank.kernel("spin", NEVER).sync(), "which has itself waited 3.00 s"),
    ],
)
def test_a_rank_that_has_been_quiet_for_less_than_the_stall(kerntape, act, words):
    job = train(Job(3), plant=at(1, 5, lambda rank: act(rank.sleep(4 * S).kernel().sync())))
    rows, summary = examine(kerntape, job.play(3 * S))
    assert (rows, summary["outcome"]) == ([], "cannot_tell")
    assert summary["headline"] == f"Cannot tell yet: ranks have waited 7.00 s for rank 1, {words}."


def test_a_circle_in_which_one_rank_has_not_stalled_yet(kerntape):
    job = Job(2)
    job[1].sleep(4 * S)
    for rank in job:
        rank.collective(job.world, "Recv", peer=1 - rank.number).sync()
    _, summary = examine(kerntape, job.play(3 * S))
    assert summary["outcome"] == "cannot_tell" and "has itself waited" in summary["headline"]


def killed_early(step, offset_s=0, wait_s=10):
    """Rank 1, alone on its host, has written only its first frame."""
    job = train(Job(3, per_host=1), plant=at(1, step, lambda rank: rank.die()))
    job.offsets[1] = offset_s * S
    tapes = job.play(wait_s * S)
    tapes[1] = replace(
        tapes[1], launches=[], calls=[], progress=[], end_ns=tapes[1].start_ns + 10 * MS
    )
    return tapes


@pytest.mark.parametrize("offset_s", [-20, 0, 10, 100])
def test_a_death_before_any_collective_reached_the_tape(kerntape, offset_s):
    rows, summary = examine(kerntape, killed_early(5, offset_s))
    assert brief(rows, "rank verdict certainty victim_ranks") == [(1, "died", "likely", "0,2")]
    assert summary["outcome"] == "hang"


def test_a_death_that_a_clock_could_explain(kerntape):
    (row,), summary = examine(kerntape, killed_early(0))
    assert brief([row], "rank verdict certainty") == [(1, "died", "possible")]
    assert summary["outcome"] == "cannot_tell" and "clock is behind" in row["evidence"]
    _, summary = examine(kerntape, killed_early(0, offset_s=10))
    assert summary["outcome"] == "cannot_tell" and "shows no work" in summary["headline"]
    (row,), summary = examine(kerntape, killed_early(0, wait_s=40))
    assert (row["verdict"], row["certainty"], summary["outcome"]) == ("died", "likely", "hang")


def test_a_living_rank_whose_collectives_were_not_seen_has_not_died(kerntape):
    tapes = train(Job(3, per_host=1), plant=at(1, 5, lambda rank: rank.sleep())).play()
    tapes[1].calls = [each for each in tapes[1].calls if each.site.kind == tf.SYNC]
    assert brief(examine(kerntape, tapes)[0], "rank verdict") == [(1, "never_entered")]


def test_a_rank_that_warms_up_on_another_host_is_still_working(kerntape):
    def warm_up(rank):
        for _ in range(10):
            rank.sleep(S).kernel("tune").sync()
        rank.sleep()

    rows, summary = examine(kerntape, train(Job(3, per_host=1), plant=at(1, 0, warm_up)).play(S))
    assert (rows, summary["outcome"]) == ([], "no_hang") and "still working" in summary["headline"]
