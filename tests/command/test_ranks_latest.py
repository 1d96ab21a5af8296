"""`ranks` on a job in which a rank has become slow, too late to show in the mean."""

import random

import pytest
from command.meeting_ranks import MS, Ranks, slower_on, usual
from command.test_ranks import MANUAL, blamed
from command.test_ranks_doubts import text_of


def slower(rank):
    rank.compute(12 * MS, count=2)


def more_work(rank):
    rank.compute(count=2)
    rank.compute(4 * MS, "extra")


def stall(rank):
    rank.sleep(4 * MS)
    rank.compute(count=2)


def from_step(first, fault, otherwise=usual):
    return lambda rank, step: (
        fault(rank) if rank.number == 1 and step >= first else otherwise(rank, step)
    )


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(slower, "slower_kernels"), (more_work, "more_work"), (stall, "host_stall")],
)
def test_a_recent_fault_is_found(kerntape, fault, cause):
    Ranks(3).steps(from_step(286, fault), count=300).write(kerntape)
    answer = kerntape.json("ranks")
    summary = answer["summary"]
    assert (summary["verdict"], blamed(answer)) == ("straggler", {1: cause})
    assert summary["first_step"] >= 286 and summary["whole_ns"] > 20 * summary["judged_ns"]
    assert answer["rows"][0]["delay_ns"] == pytest.approx(summary["steps"] * 4 * MS, rel=0.02)
    assert "% of the last " in summary["headline"] and "that is the end of" in text_of(kerntape)
    assert [name for name in summary["latest"][0] if f"`{name}`" not in MANUAL] == []
    assert kerntape.summary("ranks", "--step", "2-300")["verdict"] == "healthy"


def test_a_job_with_more_steps_than_are_kept(kerntape):
    Ranks(2).steps(from_step(5988, slower), count=6000).write(kerntape)
    answer = kerntape.json("ranks")
    assert blamed(answer) == {1: "slower_kernels"} and 8 <= answer["summary"]["steps"] <= 13


def test_a_job_without_steps(kerntape):
    def work(rank, step):
        for name in random.Random(step).sample(range(50), 1 + step % 3):
            rank.compute((12 if rank.number == 1 and step > 2250 else 10) * MS, f"kernel{name}")

    ranks = Ranks(2).steps(work, count=2500, marked=False)
    for rank in ranks:
        rank.tape.calls = [each for each in rank.tape.calls if each.site.api != "cuCtxSynchronize"]
    ranks.write(kerntape)
    answer = kerntape.json("ranks", "--step-range", "none")
    assert (answer["summary"]["steps"], blamed(answer)) == (0, {1: "slower_kernels"})
    assert answer["summary"]["judged_ns"] < answer["summary"]["whole_ns"] / 7


def test_a_new_straggler_is_named_beside_an_old_one(kerntape):
    def fault(rank):
        rank.compute(18 * MS, count=2)

    Ranks(5).steps(from_step(592, fault, slower_on(3)), count=600).write(kerntape)
    answer = kerntape.json("ranks")
    assert blamed(answer) == {3: "slower_kernels"}
    assert answer["summary"]["latest"][-1]["rank"] == 1
    assert " lately Rank 1 " in text_of(kerntape)


@pytest.mark.parametrize(
    "once", [lambda rank: rank.sleep(60 * MS), lambda rank: rank.compute(name="eval", count=6)]
)
def test_one_checkpoint_near_the_end_makes_no_straggler(kerntape, once):
    def work(rank, step):
        if (rank.number, step) == (0, 297):
            once(rank)
        usual(rank, step)

    Ranks(3).steps(work, count=300).write(kerntape)
    assert kerntape.summary("ranks")["verdict"] == "healthy"
    assert "lately no rank stands out in the last" in text_of(kerntape)


def test_a_tape_that_ends_early_gets_no_rank_blamed(kerntape):
    ranks = Ranks(4).steps(usual, count=296)
    longer = Ranks(4).steps(usual, count=300)
    longer[3] = ranks[3]
    longer.write(kerntape)
    assert blamed(kerntape.json("ranks")) == {}


@pytest.mark.parametrize("idle_ms", [0, 200])
@pytest.mark.parametrize("which", [None, 0, 1])
def test_what_it_says_would_show_does(kerntape, which, idle_ms):
    def write(first, by):
        def work(rank, step):
            rank.sleep(idle_ms * MS)
            pace = 1 + by if rank.number == 1 and step >= first else 1
            for _ in range(4):
                rank.compute(int(5 * MS * pace * rng.uniform(0.99, 1.01)) // 1024 * 1024)

        rng = random.Random(1)
        Ranks(3).steps(work, count=160).write(kerntape)

    write(0, 0)
    summary = kerntape.summary("ranks")
    claim = summary if which is None else summary["latest"][which]
    write(claim["first_step"], 1.1 * claim["sensitivity"])
    assert blamed(kerntape.json("ranks")) == {1: "slower_kernels"}
