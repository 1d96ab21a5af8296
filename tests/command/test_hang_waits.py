"""`hang` follows waits to their root, whatever the clocks say and however the job was ended."""

import random
from dataclasses import replace

import pytest
from command.driver import call
from command.hung_job import EVIDENCE, MS, NEVER, SIDE, Job, S, at, brief, examine, grid, train
from support import tapefile as tf

PLANTS = {
    "never_entered": lambda rank: rank.sleep(),
    "kernel_stuck": lambda rank: rank.kernel("spin", NEVER),
    "call_stuck": lambda rank: rank.stick(),
    "died": lambda rank: rank.die(),
}


def asleep(evidence="marks"):
    return train(Job(4, evidence), plant=at(1, 5, PLANTS["never_entered"]))


def trial(seed, evidence, verdict):
    """24 ranks: 2 shards, 3 stages and 4 replicas, on hosts whose clocks are minutes apart."""
    draw = random.Random(f"{seed} {verdict}")
    job, culprit = Job(24, evidence, seed, per_host=4), draw.randrange(24)
    job.offsets.update({host: draw.randrange(-200, 200) * S for host in range(6)})
    return grid(job, 2, 3, plant=at(culprit, 2, PLANTS[verdict], draw.randrange(4))), culprit


@pytest.mark.parametrize("verdict", PLANTS)
@pytest.mark.parametrize("evidence", EVIDENCE)
def test_only_the_root_is_named_in_three_kinds_of_parallelism(kerntape, evidence, verdict):
    for seed in range(4):
        job, culprit = trial(seed, evidence, verdict)
        rows, _ = examine(kerntape, job)
        if verdict == "kernel_stuck" and evidence in ("sampled", "off") and rows[0]["rank"] is None:
            assert brief(rows, "verdict marks_would_tell") == [("cannot_tell", True)]
            continue
        assert brief(rows, "rank verdict") == [(culprit, verdict)]
        assert evidence != "marks" or rows[0]["victims"] == 23


@pytest.mark.parametrize("evidence", EVIDENCE)
def test_a_healthy_job_at_any_moment(kerntape, evidence):
    job = Job(12, evidence)
    tapes = grid(job, 2, 3, plant=lambda rank, *_: rank.kernel(ns=300 * MS)).play()
    examine(kerntape, tapes)
    for moment in range(1, 13):
        summary = kerntape.summary("hang", "--to", f"{moment}s")
        assert summary["outcome"] == "no_hang" and summary["open_tapes"] == 12


@pytest.mark.parametrize("evidence", EVIDENCE)
@pytest.mark.parametrize("turn", range(6))
def test_any_call_of_a_step_is_left_out(kerntape, evidence, turn):
    """Its rank goes on to another communicator, and the waits close in a circle."""
    job = grid(Job(12, evidence), 2, 3)
    steps = [step for step in job[5].program if step[0] == "launch" and step[1].calls]
    job[5].program.remove(steps[2 * 8 + turn])
    (row,), _ = examine(kerntape, job)
    if evidence in ("sampled", "off") and row["rank"] is None:  # all calls were made, in the end
        assert (row["verdict"], row["marks_would_tell"]) == ("cannot_tell", True)
    else:
        assert row["rank"] == 5 and row["verdict"] in ("skipped", "order_mismatch")
        assert row["certainty"] != "possible"


@pytest.mark.parametrize("verdict", ["skipped", "order_mismatch"])
def test_a_host_that_runs_ahead_shows_whether_it_skipped_or_swapped(kerntape, verdict):
    job = Job(2)
    a, b, c = job.world, job.comm(0, 1), job.comm(0, 1)
    for rank in job:
        for step in range(6):
            odd = [b, c] if verdict == "skipped" else [b, a, c]
            for comm in odd if (rank.number, step) == (1, 3) else [a, b, c]:
                rank.collective(comm)
        rank.sync()
    assert brief(examine(kerntape, job)[0]) == [(1, verdict, "AllReduce", 3)]


def test_a_death_is_named_though_the_rank_that_waits_for_it_left_no_tape(kerntape):
    tapes = grid(Job(4), 1, 4, plant=at(3, 2, PLANTS["died"])).play()
    rows, _ = examine(kerntape, tapes[:2] + tapes[3:])
    assert brief(rows, "rank verdict") == [(3, "died")]


def one_forward_one_backward(job, batches=6, steps=3):
    """Each stage warms up for another length, and sends and receives in one group after that."""
    last = len(job.ranks) - 1
    for rank in job:
        stage, warm = rank.number, last - rank.number

        def exchange(*calls, rank=rank):
            calls = [(job.world, name, 64, peer) for name, peer in calls if 0 <= peer <= last]
            return rank.group(*calls) if calls else rank

        up, down = stage - 1, stage + 1
        for _ in range(steps):
            for _ in range(warm):
                exchange(("Recv", up)).kernel("forward")
                exchange(("Send", down))
            exchange(("Recv", up))
            for more in reversed(range(batches - warm)):
                rank.kernel("forward")
                exchange(("Send", down), ("Recv", down)).kernel("backward")
                exchange(("Send", up), *[("Recv", up)] * bool(more))
            for _ in range(warm):
                exchange(("Recv", down)).kernel("backward")
                exchange(("Send", up))
            rank.collective(job.world).sync()
        rank.exit()
    return job


@pytest.mark.parametrize("evidence", ["marks", "sampled"])
def test_a_stage_that_stops_anywhere_in_a_pipeline(kerntape, evidence):
    assert examine(kerntape, one_forward_one_backward(Job(4, evidence)))[0] == []
    for seed in range(24):
        job, stage = one_forward_one_backward(Job(4, evidence, seed)), seed % 4
        program = job[stage].program
        program.insert(random.Random(seed).randrange(len(program) - 3), ("sleep", NEVER))
        rows, _ = examine(kerntape, job)
        assert brief(rows, "rank verdict") == [(stage, "never_entered")]
        assert evidence != "marks" or rows[0]["victims"] == 3


def test_two_separate_causes(kerntape):
    def plant(rank, step, _):
        if step == 5 and rank.number in (1, 2):
            PLANTS["died" if rank.number == 1 else "kernel_stuck"](rank.sync())

    rows, _ = examine(kerntape, train(Job(4), plant=plant))
    assert sorted(brief(rows, "rank verdict")) == [(1, "died"), (2, "kernel_stuck")]
    assert "kernel_stuck" in kerntape("hang").stdout


def test_the_missing_tape_is_told_from_others_that_are_missing(kerntape):
    tapes = grid(Job(16), 4, 1, plant=at(6, 2, PLANTS["never_entered"])).play()
    rows, summary = examine(kerntape, [tape for tape in tapes if tape.rank not in (6, 13)])
    assert summary["missing_ranks"] == "6,13" and (6, "no_tape") in brief(rows, "rank verdict")
    assert {row["rank"] for row in rows} <= {6, 13, None}


@pytest.mark.parametrize("evidence", EVIDENCE)
@pytest.mark.parametrize("size", [2, 5])
def test_communicators_in_another_order(kerntape, size, evidence):
    job = Job(size, evidence)
    comms = [job.world, job.comm(*range(size))]
    for rank in job:
        for step in range(4):
            for comm in comms[:: -1 if (rank.number, step) == (1, 3) else 1]:
                rank.kernel().collective(comm).sync()
    (row,), summary = examine(kerntape, job)
    assert brief([row], "rank verdict sequence victims") == [(1, "order_mismatch", 3, size - 1)]
    assert [int(row[name], 16) for name in ("communicator", "own_communicator")] == [
        comm.identity for comm in comms
    ]
    assert summary["outcome"] == "hang"


def test_two_ranks_that_both_receive_first(kerntape):
    job = Job(2)
    for rank in job:
        for operation in "Recv", "Send":
            rank.collective(job.world, operation, peer=1 - rank.number).sync()
    rows, _ = examine(kerntape, job)
    assert brief(rows) == [(0, "order_mismatch", "Recv", 0), (1, "order_mismatch", "Recv", 0)]


def test_a_receive_that_was_posted_early_is_no_deadlock(kerntape):
    job = Job(2)
    for rank in job:
        rank.collective(job.world, "Recv", peer=1 - rank.number, stream=SIDE)
    job[0].sleep()
    job[1].join().sync()
    assert brief(examine(kerntape, job)[0], "rank verdict") == [(0, "never_entered")]


def test_a_send_of_another_size(kerntape):
    job = Job(2)
    for size in 100, 100, 100, 7:
        job[0].collective(job.world, "Send", size, 1).sync()
        job[1].collective(job.world, "Recv", 100, 0).sync()
    assert brief(examine(kerntape, job)[0], "rank verdict own_bytes") == [(0, "size_mismatch", 7)]


@pytest.mark.parametrize("evidence", EVIDENCE)
def test_graph_replays_advance_the_sequence(kerntape, evidence):
    job = Job(3, evidence)
    for rank in job:
        for _ in range(5 if rank.number == 2 else 9):
            rank.graph(*[(job.world, "AllReduce", 64, None)] * 2).collective(job.world)
        rank.sync().sleep()
    assert brief(examine(kerntape, job)[0]) == [(2, "never_entered", "AllReduce", 15)]


def test_marks_do_not_see_into_a_graph(kerntape):
    job = Job(3)
    for rank in job:
        rank.graph((job.world, "AllReduce", 64, None)).sync()
        rank.program[0][1].ns = NEVER
    assert brief(examine(kerntape, job)[0], "verdict marks_would_tell") == [("cannot_tell", False)]


def test_ranks_that_wait_to_make_a_communicator(kerntape):
    job = Job(4)
    for rank in job:
        rank.kernel().sync()
        rank.sleep() if rank.number == 3 else rank.stick("ncclCommInitRankConfig", tf.NCCL)
    tapes = job.play()
    expected = [(3, "never_entered", "ncclCommInitRankConfig", None)]
    assert brief(examine(kerntape, tapes)[0]) == expected
    assert brief(examine(kerntape, tapes[:3], folder="few")[0], "rank verdict") == [(3, "no_tape")]


@pytest.mark.parametrize("evidence", ["marks", "all", "off"])
@pytest.mark.parametrize(("size", "certainty"), [(2, "possible"), (4, "likely")])
def test_a_rank_that_blocks_in_a_call_of_its_own(kerntape, evidence, size, certainty):
    plant = at(1, 5, lambda rank: rank.sync(None).stick("ncclAllGather", tf.NCCL))
    rows, _ = examine(kerntape, train(Job(size, evidence), plant=plant))
    assert brief(rows[:1], "rank verdict call certainty sequence marks_would_tell") == [
        (1, "call_stuck", "ncclAllGather", certainty, 5, False)
    ]


def test_a_rank_that_destroys_the_communicator_early(kerntape):
    job = train(Job(4), plant=at(1, 5, lambda rank: rank.stick("ncclCommDestroy", tf.NCCL)))
    assert brief(examine(kerntape, job)[0], "rank verdict call") == [
        (1, "never_entered", "ncclCommDestroy")
    ]


@pytest.mark.parametrize("offset_s", [-100, 100])
def test_a_wrong_clock_neither_kills_nor_revives(kerntape, offset_s):
    def busy(rank):
        for _ in range(80):
            rank.kernel().sleep(S)
        rank.sleep()

    for act, verdict in (busy, "never_entered"), (PLANTS["died"], "died"):
        job = train(Job(4, per_host=1), plant=at(1, 5, act))
        job.offsets[1] = offset_s * S
        rows, _ = examine(kerntape, job.play(S if act is busy else 30 * S))
        assert brief(rows, "rank verdict") == [(1, verdict)]


@pytest.mark.parametrize("first", [0, 1])
def test_a_timeout_that_ends_the_ranks_in_turn(kerntape, first):
    tapes = asleep().play(600 * S)
    tapes[first].end_ns -= 40 * S
    assert brief(examine(kerntape, tapes)[0], "rank verdict victims") == [(1, "never_entered", 3)]


def abort(tape, after_ns):
    """Its stuck kernel and its wait end, and the process exits."""
    when = tape.launches[-1].host_start_ns - tf.START_NS + after_ns
    for each in tape.launches:
        if each.timing == tf.UNFINISHED:
            each.timing, each.gpu_start_ns = tf.TIMED, each.host_start_ns
            each.gpu_ns = tf.START_NS + when + MS - each.host_start_ns
            if not each.batch:
                each.gpu_start_ns, each.gpu_ns = tf.START_NS + when + 2 * MS, 1024
    began = tape.open_calls[0]["start_ns"] - tf.START_NS
    tape.add(call(tf.SYNC, "cuStreamSynchronize", when + 3 * MS - began, began))
    tape.add(call(tf.NCCL, "ncclCommAbort", 4 * MS, when, tid=101, stream=None))
    return replace(tape, closed=True, end_ns=tf.START_NS + when + 200 * MS)


@pytest.mark.parametrize("evidence", ["all", "off"])
def test_victims_that_aborted_and_exited(kerntape, evidence):
    tapes = [t if t.rank == 1 else abort(t, 600 * S) for t in asleep(evidence).play(610 * S)]
    (row,), summary = examine(kerntape, tapes)
    assert brief([row]) == [(1, "never_entered", "AllReduce", 5)] and summary["outcome"] == "hang"
    assert row["waited_ns"] == pytest.approx(600 * S, rel=0.01)


@pytest.mark.parametrize(("early_ns", "victims"), [(5 * MS, "0,2-3"), (S, "0,3")])
def test_a_kernel_that_seems_to_end_before_its_abort(kerntape, early_ns, victims):
    tapes = [t if t.rank == 1 else abort(t, 600 * S) for t in asleep("all").play(610 * S)]
    [each for each in tapes[2].launches if each.batch][-1].gpu_ns -= early_ns
    rows, _ = examine(kerntape, tapes)
    assert brief(rows, "rank verdict victim_ranks") == [(1, "never_entered", victims)]


def test_a_death_that_its_peers_noticed_at_once(kerntape):
    tapes = train(Job(4, "all"), plant=at(1, 5, PLANTS["died"])).play()
    rows, summary = examine(kerntape, [t if t.rank == 1 else abort(t, S) for t in tapes])
    assert brief(rows, "rank verdict") == [(1, "died")] and summary["outcome"] == "failure"


def test_a_launcher_that_killed_the_rest_at_once(kerntape):
    job = train(Job(4, per_host=4), plant=at(1, 5, PLANTS["died"]))
    rows, summary = examine(kerntape, job.play(2 * S))
    assert (rows, summary["outcome"], summary["first_to_end"]) == ([], "no_hang", 1)


def test_a_hang_that_is_over_can_be_looked_up(kerntape):
    job = train(Job(4, "all"), plant=at(1, 5, lambda rank: rank.kernel("spin", 40 * S)))
    assert examine(kerntape, job)[0] == []
    (row,) = kerntape.rows("hang", "--to", "20s")
    assert brief([row], "rank verdict certainty") == [(1, "kernel_stuck", "certain")]
    assert brief(row["suspects"], "name") == [("spin",)]


def test_children_copies_and_earlier_attempts_are_not_blamed(kerntape):
    tapes = asleep().play()
    child = replace(tapes[0], pid=5, launches=[], calls=[], open_calls=[], progress=[])
    before = train(Job(4), plant=at(2, 5, PLANTS["died"]))
    before.offsets.update({0: -1000 * S, 1: -1000 * S})
    rows, summary = examine(kerntape, [*tapes, child, tapes[2], *before.play()])
    assert (
        brief(rows, "rank verdict victims") == [(1, "never_entered", 3)] and summary["tapes"] == 5
    )
    assert brief(kerntape.rows("hang", "--attempt", "1"), "rank verdict") == [(2, "died")]


def test_processes_without_ranks(kerntape):
    tapes = [replace(tape, rank=None, world_size=None) for tape in asleep().play()]
    rows, summary = examine(kerntape, tapes)
    assert brief(rows, "rank pid verdict") == [(None, 1001, "never_entered")]
    assert summary["headline"].startswith("Hang: process 1001 never entered")


def test_one_process_with_two_gpus(kerntape):
    job = train(Job(2, "all"), plant=at(1, 5, PLANTS["kernel_stuck"]))
    both = replace(job.play()[0], launches=[], calls=[], devices=[tf.device(0), tf.device(1)])
    for device, rank in enumerate(job):
        for _, event in rank.tape.merged():
            site = replace(event.site, device=device, tid=100 + device)
            both.add(replace(event, site=site, batch=event.batch and event.batch + 1000 * device))
    rows, _ = examine(kerntape, [replace(both, world_size=1)])
    assert brief(rows, "device verdict sequence victims") == [(1, "kernel_stuck", 5, 1)]


def test_nccl_whose_calls_were_not_seen(kerntape):
    tapes = asleep("all").play()
    for tape in tapes:
        tape.calls = [each for each in tape.calls if each.site.kind == tf.SYNC]
        tape.launches = [replace(each, batch=0) for each in tape.launches]
    assert brief(examine(kerntape, tapes)[0], "rank verdict certainty") == [
        (1, "never_entered", "likely")
    ]
