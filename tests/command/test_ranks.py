"""`ranks` on modelled jobs with tensor, pipeline and data parallelism, at default sampling."""

import random
import re
from pathlib import Path

import pytest
from command.driver import BUILD
from support.cluster import generate
from support.tapefile import Tape

MS = 10**6
SHAPE = {"tensor": 4, "pipeline": 4, "data": 4, "unwritten": 6, "steps": 8}
DATA_ONLY = {"tensor": 1, "pipeline": 1, "data": 16, "overlap": 1}
MANUAL = (Path(__file__).parents[2] / "docs/ranks.md").read_text()


def job(kerntape, **options):
    return generate(BUILD, kerntape.folder / "kerntape-out", **SHAPE | options)


def blamed(answer):
    return {row["rank"]: row["cause"] for row in answer["rows"] if row["delay_ns"]}


@pytest.mark.parametrize("seed", range(1, 9))
def test_a_rank_that_is_5_percent_slow_is_found(kerntape, seed):
    slow = random.Random(seed).randrange(128)
    job(kerntape, tensor=8, seed=seed, slow=slow, missing=2)
    answer = kerntape.json("ranks")
    assert blamed(answer) == {slow: "slower_kernels"}
    first = answer["rows"][0]
    assert (first["rank"], first["host"]) == (slow, f"node{slow // 8:03}")
    assert (first["device"], first["uuid"][-3:]) == (slow % 8, f"{slow:03x}")
    assert first["sm_mhz"] < 0.98 * first["like_sm_mhz"]
    assert (first["throttle"], first["throttled_share"]) == ("software thermal slowdown", 1)


@pytest.mark.parametrize(
    "options",
    [{"seed": seed, "missing": 2} for seed in range(11, 15)]
    + [{"seed": 15, "unwritten": 0}, {"overlap": 1}, {"local": 1}, {"timing": 1}, DATA_ONLY]
    + [{"tensor": 1, "data": 1}, {"tensor": 2, "pipeline": 1, "data": 1}],
    ids=str,
)
def test_a_healthy_job_is_called_healthy(kerntape, options):
    job(kerntape, **options)
    answer = kerntape.json("ranks")
    assert (answer["summary"]["verdict"], blamed(answer)) == ("healthy", {})
    assert kerntape("ranks").stdout.startswith("No rank holds up the others")


LONG = {"tensor": 2, "pipeline": 2, "data": 4, "layers": 2, "microbatches": 4, "steps": 400}


@pytest.mark.parametrize("seed", range(1, 4))
def test_a_rank_that_became_10_percent_slow_is_found(kerntape, seed):
    slow = random.Random(seed).randrange(16)
    job(kerntape, seed=seed, slow=slow, by=0.1, slow_from=361, **LONG)
    answer = kerntape.json("ranks")
    assert blamed(answer) == {slow: "slower_kernels"} and answer["summary"]["first_step"] > 340


@pytest.mark.parametrize("seed", range(11, 15))
def test_the_end_of_a_healthy_job_is_healthy_too(kerntape, seed):
    job(kerntape, seed=seed, overlap=seed % 2, **LONG)
    summary = kerntape.summary("ranks")
    assert summary["verdict"] == "healthy"
    assert [each["blamed"] for each in summary["latest"]] == [0, 0]


@pytest.mark.parametrize(
    ("shape", "rank"), [({}, 21), ({"overlap": 1}, 50), (DATA_ONLY, 3)], ids=str
)
@pytest.mark.parametrize(
    ("fault", "cause"), [("slow", "slower_kernels"), ("work", "more_work"), ("stall", "host_stall")]
)
def test_the_cause_and_its_cost(kerntape, shape, rank, fault, cause):
    healthy = job(kerntape, **shape)
    truth = job(kerntape, by=0.2, stall_ms=80, **shape | {fault: rank})
    answer = kerntape.json("ranks")
    assert blamed(answer) == {rank: cause}
    first = answer["rows"][0]
    # A pipeline's bubbles absorb some of a delay, so the others wait more than the job loses.
    lost_ns = sum(truth["steps_ns"]) - sum(healthy["steps_ns"])
    assert 0.7 * lost_ns < first["delay_ns"] < 1.7 * lost_ns
    assert first["delay_low_ns"] <= first["delay_ns"] <= first["delay_high_ns"]
    if fault == "work":
        assert (first["kernel"], first["extra_launches"]) == ("extra_work", 8 * 16 * 4)
    assert first["site"] == ("pretrain.py:88 (get_batch)" if fault == "stall" else None)


def test_waits_are_followed_through_every_kind_of_communicator(kerntape):
    job(kerntape, slow=21, by=0.3, timing=1, local=1)
    rows = {row["rank"]: row for row in kerntape.rows("ranks")}
    assert rows[21]["held_up"] == 63
    assert {row["origin"] for rank, row in rows.items() if rank != 21} == {21}
    assert (rows[20]["waits_for"], rows[25]["waits_for"], rows[37]["waits_for"]) == (21, 21, 21)
    way = [63]  # another tensor rank, replica and stage
    while way[-1] != 21:
        way.append(rows[way[-1]]["waits_for"])
    assert len(way) == 5
    assert {hop["operation"] for hop in rows[21]["hops"]} == {"AllReduce", "SendRecv"}
    assert rows[20]["late_ns"] > rows[21]["delay_ns"] / 4  # late too, and not to blame


@pytest.mark.parametrize("lose", [-1, 21])
def test_each_stage_is_compared_with_itself(kerntape, lose):
    job(kerntape, lose=lose)
    rows = kerntape.rows("ranks")
    assert {(row["rank"] // 16, row["group"]) for row in rows} == {(n, n) for n in range(4)}
    assert {row["extra_launches"] for row in rows} == {0}


def test_two_stragglers_come_in_order(kerntape):
    job(kerntape, slow=5, by=0.1, stall=58, stall_ms=150)
    answer = kerntape.json("ranks")
    assert list(blamed(answer).items()) == [(58, "host_stall"), (5, "slower_kernels")]
    rows = {row["rank"]: row for row in answer["rows"]}
    assert rows[58]["held_up"] >= 3 <= rows[5]["held_up"]
    assert [rows[rank]["origin"] for rank in (4, 6, 7, 56, 57, 59)] == [5] * 3 + [58] * 3


@pytest.mark.parametrize("timing", [0, 2])
def test_one_stall_is_found_whether_or_not_its_wait_was_timed(kerntape, timing):
    job(kerntape, stall=21, stall_step=4, stall_ms=900, timing=timing)
    assert blamed(kerntape.json("ranks")) == {21: "host_stall"}
    (first,) = kerntape.rows("ranks", "--top", "1")
    assert first["delay_ns"] == pytest.approx(900 * MS, rel=0.15)
    assert blamed(kerntape.json("ranks", "--step", "6-8")) == {}
    assert blamed(kerntape.json("ranks", "--from", "3s")) == {}


def test_a_slow_link_is_put_on_the_rank_that_its_communicators_share(kerntape):
    job(kerntape, link=21)
    answer = kerntape.json("ranks")
    assert blamed(answer) == {21: "slow_transfer"}
    assert answer["rows"][0]["transfer_ratio"] == pytest.approx(3, rel=0.1)


def test_one_slow_communicator_leaves_its_members_as_suspects(kerntape):
    job(kerntape, pipeline=1, link=5)
    assert blamed(kerntape.json("ranks")) == dict.fromkeys([1, 5, 9, 13], "slow_transfer")
    text = " ".join(kerntape("ranks").stdout.split())
    assert text.count("Any of 4 ranks may be the cause") == 1


def test_a_straggler_without_a_tape_is_named(kerntape):
    job(kerntape, slow=21, lose=21, by=0.2)
    answer = kerntape.json("ranks")
    assert blamed(answer) == {21: "no_tape"}
    assert answer["summary"]["missing"] == [{"first": 21, "last": 21}]


def test_lateness_with_no_cause_on_the_tape_is_not_called_healthy(kerntape):
    job(kerntape, idle=21, by=0.3)
    assert blamed(kerntape.json("ranks")) == {21: "unexplained"}


def test_a_slow_host_is_one_finding(kerntape):
    job(kerntape, data=8, slow=40, whole_host=1, by=0.08)
    assert blamed(kerntape.json("ranks")) == dict.fromkeys(range(40, 48), "slower_kernels")
    text = kerntape("ranks").stdout
    assert text.count("holds up") == 1 and "7 more ranks of this host" in text


def test_without_timings_it_cannot_tell(kerntape):
    job(kerntape, slow=21, by=0.3, timing=2)
    answer = kerntape.json("ranks")
    assert answer["summary"]["verdict"] == "cannot_tell"
    assert "timing was off" in answer["summary"]["headline"]
    assert {(row["delay_ns"], row["cause"]) for row in answer["rows"]} == {(None, None)}


def test_one_hosts_tapes_do_not_show_a_job_to_be_healthy(kerntape):
    job(kerntape, slow=21, by=0.2)
    summary = kerntape.summary("ranks", *kerntape.folder.glob("kerntape-out/node000*"))
    assert summary["verdict"] == "cannot_tell" and "only 8 of 64 ranks" in summary["headline"]
    assert blamed(kerntape.json("ranks", *kerntape.folder.glob("kerntape-out/node002*"))) == {
        21: "slower_kernels"
    }


def test_ranks_thin_the_timings_of_a_long_job_alike(kerntape):
    shape = {"tensor": 2, "pipeline": 1, "data": 1, "layers": 32, "microbatches": 32, "steps": 24}
    truth = job(kerntape, timing=1, slow=1, spread=0, **shape)
    for number in range(500):  # which take their share of the memory
        kerntape.write(Tape(pid=number), f"kerntape-out/idle{number}.ktape")
    answer = kerntape.json("ranks", "--attempt", "all")
    assert blamed(answer) == {1: "slower_kernels"}
    assert 4000 < answer["summary"]["matched"] < 9000 < truth["launches"] / 20
    late = answer["rows"][0]
    assert late["late_ns"] == pytest.approx(late["slower_ns"], rel=0.2)


def test_attempts_are_kept_apart(kerntape):
    job(kerntape, slow=21, by=0.2)
    job(kerntape, stall=40, restart=1)
    assert blamed(kerntape.json("ranks")) == {40: "host_stall"}
    result = kerntape("ranks")
    assert "2 attempts" in result.stderr and result.stdout.endswith("--rank 40 --attempt 2\n")
    assert blamed(kerntape.json("ranks", "--attempt", "1")) == {21: "slower_kernels"}


def test_the_formats(kerntape):
    job(kerntape, slow=21, by=0.2, missing=3)
    rows = kerntape.csv("ranks")
    assert list(rows[0])[:4] == ["rank", "host", "delay_ns", "cause"] and len(rows) == 61
    delays = [int(row["delay_ns"]) for row in rows]
    assert delays == sorted(delays, reverse=True)
    assert kerntape.csv("ranks", "--rank", "21") == rows[:1]
    lines = kerntape("ranks").stdout.splitlines()
    assert re.match(r"Rank 21 on node002 holds up the others by ~\d+ ms", lines[0])
    assert len(lines) <= 30 and max(map(len, lines)) <= 100
    assert lines[-1] == "Next: kerntape info --rank 21"
    answer = kerntape.json("ranks")
    first, summary = answer["rows"][0], answer["summary"]
    names = [*first, *first["hops"][0], *summary, *summary["clocks"][0]]
    assert [name for name in names if f"`{name}`" not in MANUAL] == []
