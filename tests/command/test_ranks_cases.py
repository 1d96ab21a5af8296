"""`ranks` on a few ranks whose every time is known, and on odd input."""

import os
import random
from dataclasses import replace

import pytest
from command.collectives import carrier, collective
from command.driver import call, launch
from command.meeting_ranks import MS, TRANSFER_NS, Ranks, slower_on, usual
from command.test_formats import CONTROL, HOSTILE
from command.test_ranks import blamed
from support.tapefile import ALLOC, PAUSE, RESUME, START_NS, STEP, Tape, device, encode


def by_rank(answer):
    return {row["rank"]: row for row in answer["rows"]}


@pytest.mark.parametrize("count", [2, 3, 9])
def test_the_late_rank_has_the_shortest_collective(kerntape, count):
    Ranks(count).steps(slower_on(1)).write(kerntape)
    answer = kerntape.json("ranks")
    steps, rows = answer["summary"]["steps"], by_rank(answer)
    assert blamed(answer) == {1: "slower_kernels"} and steps >= 11
    assert (rows[1]["delay_ns"], rows[1]["slower_share"]) == (steps * 10 * MS, 0.5)
    assert (rows[1]["waiting_ns"], rows[0]["waiting_ns"]) == (0, steps * 10 * MS)
    assert rows[0]["transfer_ns"] == rows[1]["transfer_ns"] == steps * TRANSFER_NS
    assert (rows[0]["origin"], rows[1]["held_up"]) == (1, count - 1)


@pytest.mark.parametrize(("count", "odd"), [(3, {1}), (4, {1}), (5, {1, 2})])
def test_healthy_ranks_are_level_with_their_group(kerntape, count, odd):
    def work(rank, _):
        if rank.number in odd:
            rank.sleep(5 * MS)
            rank.compute(name="extra")
        rank.compute((15 if rank.number in odd else 10) * MS, count=2)

    Ranks(count).steps(work).write(kerntape)
    answer = kerntape.json("ranks")
    assert set(blamed(answer)) == odd
    for row in answer["rows"][len(odd) :]:
        for name in ("slower_ns", "work_ns", "host_ns", "late_ns", "extra_launches"):
            assert row[name] == 0, name


def ring(rank):
    return [("Send", (rank + 1) % 4), ("Recv", (rank - 1) % 4)]


def all_to_all(_):
    return [(operation, peer) for peer in range(4) for operation in ("Send", "Recv")]


@pytest.mark.parametrize("calls", [ring, all_to_all, lambda _: [("Broadcast", 0)]])
def test_other_ways_of_meeting(kerntape, calls):
    ranks = Ranks(4)
    ranks.steps(slower_on(2), meet=lambda: ranks.meet(calls)).write(kerntape)
    answer = kerntape.json("ranks")
    assert blamed(answer) == {2: "slower_kernels"}
    assert (answer["summary"]["groups"], answer["summary"]["unmatchable"]) == (1, 0)
    assert answer["rows"][0]["delay_ns"] == pytest.approx(answer["summary"]["steps"] * 10 * MS)


@pytest.mark.parametrize("names", [("Bcast", "Bcast"), ("Bcast", "Broadcast")])
def test_both_calls_of_a_broadcast_are_one_operation(kerntape, names):
    ranks = Ranks(4)
    ranks.steps(slower_on(2), meet=lambda: ranks.meet(lambda rank: [(names[rank % 2], 0)]))
    ranks.write(kerntape)
    answer = kerntape.json("ranks")
    assert blamed(answer) == {2: "slower_kernels"}
    assert {hop["operation"] for hop in answer["rows"][0]["hops"]} == {"Broadcast"}


def test_gpu_times_that_came_late_are_matched(kerntape):
    ranks = Ranks(3)
    ranks[0].frames_late = 3
    ranks.steps(slower_on(1)).write(kerntape, launches_per_frame=4)
    answer = kerntape.json("ranks")
    assert blamed(answer) == {1: "slower_kernels"} and answer["summary"]["matched"] >= 11


@pytest.mark.parametrize("seed", range(4))
def test_a_kernel_of_two_sizes_is_no_sign_of_a_slow_gpu(kerntape, seed):
    def work(rank, step):
        sizes = random.Random(seed * 1000 + step * 10 + rank.number).sample([1, 3] * 10, 20)
        for size in [*sizes, 1 + 2 * (step == 5 and rank.number % 2)]:
            rank.compute(size * MS)

    Ranks(4).steps(work, count=30).write(kerntape)
    assert kerntape.summary("ranks")["verdict"] == "healthy"


def test_a_gpu_that_is_slow_at_times(kerntape):
    def work(rank, step):
        rank.compute((2 if rank.number == 1 and step % 5 == 0 else 1) * MS, count=20)

    Ranks(3).steps(work, count=30).write(kerntape)
    answer = kerntape.json("ranks")
    assert blamed(answer) == {1: "slower_kernels"}
    assert answer["rows"][0]["slower_share"] == pytest.approx(0.2, abs=0.01)


def test_a_short_spell_of_slow_kernels_explains_its_delay(kerntape):
    def work(rank, step):
        rank.compute((20 if rank.number == 1 and 40 <= step < 55 else 10) * MS)

    Ranks(2).steps(work, count=100).write(kerntape)
    answer = kerntape.json("ranks")
    assert blamed(answer) == {1: "slower_kernels"}
    assert answer["rows"][0]["slower_ns"] == pytest.approx(15 * 10 * MS, rel=0.1)


def test_a_host_that_lingers_after_the_last_collective_holds_up_no_one(kerntape):
    ranks = Ranks(3).steps(usual, count=50)
    for rank in ranks:
        rank.tape.marks.pop()
        rank.sleep((8000 if rank.number < 1 else 0) * MS)
        rank.compute(MS)
        rank.sync()
        rank.host_ns = ranks[0].host_ns
        rank.mark(STEP)
    ranks.write(kerntape)
    assert blamed(kerntape.json("ranks")) == {}


def test_larger_shapes_are_more_work(kerntape):
    def work(rank, _):
        size = 2 if rank.number == 1 else 1
        rank.compute(size * 10 * MS, count=2, grid=(size * 100, 1, 1))

    Ranks(3).steps(work).write(kerntape)
    answer = kerntape.json("ranks")
    assert blamed(answer) == {1: "more_work"} and "larger shapes" in answer["rows"][0]["evidence"]


def test_a_stall_behind_the_gpus_queue_costs_nothing(kerntape):
    def work(rank, _):
        rank.compute(count=4)
        if rank.number == 0:
            rank.sleep(30 * MS)
        rank.compute()

    Ranks(3).steps(work).write(kerntape)
    answer = kerntape.json("ranks")
    assert answer["summary"]["verdict"] == "healthy"
    assert by_rank(answer)[0]["host_ns"] == answer["summary"]["steps"] * 30 * MS


def test_the_site_is_the_one_that_the_others_lack(kerntape):
    def work(rank, _):
        rank.sleep(50 * MS, "everyone")
        rank.compute(MS, "first")
        if rank.number == 2:
            rank.sleep(20 * MS, "log")
        rank.compute(MS, "second")

    Ranks(3).steps(work).write(kerntape)
    first = kerntape.rows("ranks")[0]
    assert (first["rank"], first["cause"], first["site"]) == (2, "host_stall", "train.py:5 (log)")


def test_ranks_that_stall_in_turn(kerntape):
    def work(rank, step):
        if step % 4 == rank.number:
            rank.sleep(30 * MS, "collect")
        rank.compute(count=2)

    Ranks(4).steps(work, count=24).write(kerntape)
    answer = kerntape.json("ranks")
    summary = answer["summary"]
    assert (summary["verdict"], summary["scattered_ranks"], blamed(answer)) == ("scattered", 4, {})
    assert summary["scattered_ns"] == pytest.approx(summary["steps"] * 30 * MS, rel=0.05)
    assert "train.py:5 (collect)" in summary["headline"]


def test_slow_allocations_are_the_hosts_time(kerntape):
    def work(rank, _):
        rank.add(call(ALLOC, "cudaMalloc", (40 if rank.number == 1 else 1) * MS))
        rank.compute(count=2)

    Ranks(3).steps(work).write(kerntape)
    assert blamed(kerntape.json("ranks")) == {1: "host_stall"}


def test_warm_up_is_left_out(kerntape):
    def work(rank, step):
        if (rank.number, step) == (1, 1):
            rank.compute()
            rank.sleep(5000 * MS)
        rank.compute(count=2)

    Ranks(3).steps(work).write(kerntape)
    assert kerntape.summary("ranks")["verdict"] == "healthy"
    assert blamed(kerntape.json("ranks", "--step", "1-5")) == {1: "host_stall"}


def test_one_lag_beside_the_work_is_not_counted_in_each_bucket(kerntape):
    ranks = Ranks(4)

    def buckets():
        for _ in range(40):
            for rank in ranks:
                rank.compute(5 * MS + (50 * 1024 if rank.number == 1 else 0))
            ranks.meet(aside=True)

    ranks.steps(usual, meet=buckets).write(kerntape)
    answer = kerntape.json("ranks")
    assert by_rank(answer)[0]["waiting_ns"] > 0.15 * answer["summary"]["judged_ns"]
    assert answer["summary"]["verdict"] == "healthy"


def test_a_job_without_steps(kerntape):
    def work(rank, step):
        for name in random.Random(step).sample(range(500), 1 + step % 7):
            rank.compute((3 if rank.number == 1 else 2) * MS, f"kernel{name}")

    ranks = Ranks(3)
    ranks.steps(work, count=60, marked=False)
    for rank in ranks:
        rank.tape.calls = [each for each in rank.tape.calls if each.site.api != "cuCtxSynchronize"]
    ranks.write(kerntape)
    answer = kerntape.json("ranks", "--step-range", "none")
    assert (answer["summary"]["steps"], blamed(answer)) == (0, {1: "slower_kernels"})


@pytest.mark.parametrize("paused", [False, True])
def test_a_tape_with_a_part_missing_is_neither_idle_nor_stalled(kerntape, paused):
    ranks = Ranks(3).steps(usual, count=20)
    tape = ranks[1].tape
    from_ns = tape.marks[8]["time_ns"]
    to_ns = tape.marks[14]["time_ns"] if paused else 2 * START_NS
    kept = [each for _, each in tape.merged() if not from_ns <= each.host_start_ns < to_ns]
    marks = [each for each in tape.marks if not from_ns <= each["time_ns"] < to_ns]
    if paused:
        marks += [{"kind": PAUSE, "time_ns": from_ns, "tid": 0}]
        marks += [{"kind": RESUME, "time_ns": to_ns, "tid": 0}]
    ranks[1].tape = replace(tape, launches=[], calls=[], marks=marks).add(*kept)
    ranks.write(kerntape)
    answer = kerntape.json("ranks")
    assert answer["summary"]["verdict"] == "healthy"
    assert {row["work_ns"] for row in answer["rows"]} == {0}


def test_turns_on_one_gpu_do_not_hide_more_work(kerntape):
    def work(rank, _):
        rank.compute((4 if rank.number == 0 else 1) * MS, count=5)
        if rank.number == 1:
            rank.compute(20 * MS, "extra", count=5)

    Ranks(2, devices=[device()]).steps(work).write(kerntape)
    answer = kerntape.json("ranks")
    assert blamed(answer) == {1: "more_work"} and "shares its GPU" in answer["rows"][0]["evidence"]
    assert answer["rows"][0]["delay_ns"] == answer["summary"]["steps"] * 85 * MS


def test_one_process_with_several_gpus(kerntape):
    whole = Tape(devices=[device(0), device(1), device(2)])
    for rank in Ranks(3).steps(slower_on(2)):
        whole.marks = rank.tape.marks
        for _, each in rank.tape.merged():
            batch = each.batch and 3 * each.batch + rank.number
            whole.add(replace(each, site=replace(each.site, device=rank.number), batch=batch))
    kerntape.write(whole)
    first = kerntape.rows("ranks")[0]
    assert (first["rank"], first["device"], first["cause"]) == (2, 2, "slower_kernels")


def test_a_copy_of_a_tape_is_not_another_member(kerntape):
    ranks = Ranks(3).steps(slower_on(1)).write(kerntape)
    kerntape.write(ranks[0].tape, "kerntape-out/copy.ktape")
    assert blamed(kerntape.json("ranks", "--attempt", "all")) == {1: "slower_kernels"}


def test_the_answer_is_the_same_on_one_core(kerntape):
    Ranks(9).steps(slower_on(1)).write(kerntape)
    one = {min(os.sched_getaffinity(0))}
    alone = kerntape.json("ranks", preexec_fn=lambda: os.sched_setaffinity(0, one))
    assert alone == kerntape.json("ranks")


@pytest.mark.parametrize(
    ("events", "reason"),
    [
        ([launch()], "no NCCL collective"),
        ([collective(1, sequence=0, communicator=0), carrier(1)], "can be matched"),
        ([collective(1, sequence=0), carrier(1)], "no two of the tapes"),
    ],
)
def test_it_says_why_it_cannot_tell(kerntape, events, reason):
    kerntape.write(events)
    summary = kerntape.summary("ranks")
    assert summary["verdict"] == "cannot_tell" and reason in summary["headline"]
    assert kerntape("ranks").stdout.startswith("Cannot tell")
    assert kerntape("ranks", "--format", "csv").stdout.startswith("rank,host,delay_ns,cause,")


@pytest.mark.parametrize("flags", ["--kernel x", "--stream 7", "--device 0", "--step 1,5"])
def test_filters_that_make_no_sense_are_refused(kerntape, flags):
    kerntape.write([launch()])
    assert flags.split()[0] in kerntape("ranks", *flags.split(), status=2).stderr


def test_bad_files_are_named_and_the_rest_is_judged(kerntape):
    ranks = Ranks(4).steps(slower_on(1)).write(kerntape)
    kerntape.write(encode(ranks[3].tape, 8)[:-40], "kerntape-out/3.ktape")
    kerntape.write(b"", "kerntape-out/empty.ktape")
    kerntape.write(b"not a tape, by any means at all", "kerntape-out/foreign.ktape")
    result = kerntape("ranks", status=2)
    assert result.stdout.startswith("Rank 1 ")
    for words in ("3.ktape: cut or damaged", "empty.ktape: no intact", "foreign.ktape: not a"):
        assert words in result.stderr
    piped = kerntape("ranks", "/dev/stdin", feed=encode(ranks[0].tape, 8), status=2)
    assert "/dev/stdin: ranks reads a tape twice" in piped.stderr


def test_text_from_the_job_stays_text(kerntape):
    def work(rank, _):
        rank.sleep((50 if rank.number == 0 else 0) * MS, HOSTILE)
        rank.compute(count=5 if rank.number == 1 else 2, name=HOSTILE)

    Ranks(5, host=HOSTILE).steps(work).write(kerntape)
    assert blamed(kerntape.json("ranks")) == {0: "host_stall", 1: "more_work"}
    for form in ("text", "csv", "json"):
        assert not CONTROL.search(kerntape("ranks", "--format", form).stdout)


@pytest.mark.parametrize("seed", range(20))
def test_wild_numbers_do_no_harm(kerntape, seed):
    rng = random.Random(seed)

    def wild(usual, step=1):
        values = [0, 1, 2**31, 2**53, 2**62, 2**63 - 2**10]
        return rng.choice(values) // step * step if rng.random() < 0.05 else usual

    def spoil(each):
        site = replace(
            each.site,
            **{name: wild(getattr(each.site, name)) for name in ("size", "rank", "bytes")},
        )
        times = {name: wild(getattr(each, name), 128) for name in ("host_start_ns", "host_ns")}
        times |= {name: wild(getattr(each, name), 32) for name in ("gpu_start_ns", "gpu_ns")}
        return replace(
            each, site=site, batch=wild(each.batch), sequence=wild(each.sequence), **times
        )

    ranks = Ranks(4).steps(slower_on(1), marked=seed % 2)
    for rank in ranks:
        events = [spoil(each) for _, each in rank.tape.merged()]
        facts = {"host": f"node{rank.number}", "rank": wild(rank.number), "world_size": wild(4)}
        rank.tape = replace(rank.tape, launches=[], calls=[], **facts).add(*events)
    ranks.write(kerntape)
    assert kerntape.summary("ranks", "--attempt", "all")["tapes"] == 4
    assert kerntape("ranks", "--attempt", "all").stdout.splitlines()[-1].startswith("Next:")
    kerntape("export", "-o", "trace.json")
