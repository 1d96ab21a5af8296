"""What top says, read once."""

from pathlib import Path

import pytest
from command.collectives import MS
from command.running import LONG_AGO_NS, NOW_NS, SECOND, Rank, long_hang, write
from support.tapefile import (
    FAULTED,
    FINISHED,
    NOT_SAMPLED,
    PAUSE,
    QUEUED,
    RANGE,
    RUNNING,
    STEP,
    UNFINISHED,
    Call,
    call_site,
    card,
    nested,
)

STALL = 60 * SECOND
TAPES = Path(__file__).parents[1] / "tapes"
TENSOR, DATA = 0x7000, 0xD000


def finding(kerntape, *flags):
    return kerntape("top", *flags).stdout.splitlines()[0]


def paused(rank):
    rank.tape.marks.append({"kind": PAUSE, "time_ns": rank.now, "tid": 0})
    return rank


def unseen(rank, name="spin"):
    return rank.launch(name, timing=NOT_SAMPLED)


def hung_collective(rank):
    return rank.collective(timing=NOT_SAMPLED)


def test_a_healthy_job(kerntape):
    write(kerntape, *(Rank(n).train() for n in range(4)))
    answer = kerntape.json("top")
    assert [(row["rank"], row["state"]) for row in answer["rows"]] == [
        (n, "running") for n in range(4)
    ]
    for row in answer["rows"]:
        assert row["step_ns"] == pytest.approx(100 * MS, rel=0.001)
        assert row["compute_share"] == pytest.approx(0.9, rel=0.001)
        assert row["nccl_share"] == pytest.approx(0.1, rel=0.001)
        assert (row["launches_per_s"], row["launches"], row["behind"]) == (30, 60, 0)
    gemm = answer["summary"]["kernels"][0]
    assert (gemm["name"], gemm["launches"], gemm["total_ns"]) == ("gemm", 80, 80 * 89 * MS)
    assert gemm["recent_share"] == pytest.approx(0.89)
    text = kerntape("top").stdout
    assert text.startswith("The job runs, and no rank stands out.\njob 77, 4 ranks: 4 running; ")
    assert "\x1b" not in text and max(map(len, text.splitlines())) <= 100
    assert list(kerntape.csv("top")[0]) == list(answer["rows"][0])


@pytest.mark.parametrize(
    ("state", "kernel", "play"),
    [
        ("idle", "AllReduce", lambda rank: rank),
        ("in_call", "spin", lambda rank: unseen(rank).block()),
        ("idle", "spin", lambda rank: unseen(rank).block().wait(SECOND).sync()),
        ("unfinished", "spin", lambda rank: unseen(rank.launch("spin", timing=UNFINISHED), "b")),
        ("in_kernel", "spin", lambda rank: unseen(unseen(rank).mark(RUNNING), "b").block()),
        ("in_kernel", "AllReduce", lambda rank: hung_collective(rank).mark(QUEUED)),
        ("in_collective", "AllReduce", lambda rank: hung_collective(rank).mark(RUNNING).block()),
        (
            "in_collective",
            "AllReduce",
            lambda rank: unseen(hung_collective(rank).mark(RUNNING)).mark(QUEUED),
        ),
        ("idle", "spin", lambda rank: unseen(rank).mark(RUNNING).mark(FINISHED)),
        ("idle", "gemm", lambda rank: rank.launch("lost", timing=UNFINISHED).launch()),
        ("faulted", "spin", lambda rank: unseen(rank).mark(FAULTED, result=719)),
        ("faulted", "spin", lambda rank: unseen(rank).sync(result=700).end()),
        ("idle", "spin", lambda rank: unseen(rank).sync(result=400)),
        ("idle", "gemm", lambda rank: unseen(rank).sync(result=700).wait(2 * SECOND).launch()),
        ("paused", "AllReduce", paused),
        ("ended", "AllReduce", Rank.end),
    ],
)
def test_states(kerntape, state, kernel, play):
    write(kerntape, play(Rank().train()).wait(STALL))
    (row,) = kerntape.rows("top")
    assert row["state"] == state and kernel in row["kernel"]
    assert row["stall_ns"] == (0 if state in ("paused", "ended") else pytest.approx(STALL, 0.03))
    assert kerntape.rows("top", "--stall", "2m")[0]["state"] == (
        state if state in ("faulted", "paused", "ended") else "running"
    )


def test_a_long_queue_that_moves_is_no_stall(kerntape):
    rank = unseen(Rank().train()).block()
    write(kerntape, rank.wait(STALL).mark(FINISHED).wait(SECOND))
    assert kerntape.rows("top")[0]["state"] == "running"


@pytest.mark.parametrize(("heartbeat_ns", "state"), [(2 * SECOND, "silent"), (0, "unknown")])
def test_a_tape_that_has_stopped(kerntape, heartbeat_ns, state):
    write(kerntape, Rank(0, LONG_AGO_NS, heartbeat_ns=heartbeat_ns).train())
    (row,) = kerntape.rows("top")
    assert row["state"] == state and row["age_ns"] > 28 * 86400 * SECOND
    assert finding(kerntape).startswith("Rank 0 on node0 has" if heartbeat_ns else "Cannot tell")


def test_the_rank_that_is_behind_comes_before_those_that_it_holds_up(kerntape):
    """Rank 3 holds up 2 in their tensor group, so 2 is missing from its data group too."""
    ranks = [Rank(n) for n in range(4)]
    for n, rank in enumerate(ranks):
        for communicator in [TENSOR + n // 2, DATA + n % 2] * 2:
            if n < 2 or len(rank.tape.launches) < {2: 3, 3: 2}[n]:
                rank.collective(communicator=communicator)
        (rank.block() if n < 3 else rank).wait(STALL)
    write(kerntape, *ranks)
    assert [(row["rank"], row["behind"]) for row in kerntape.rows("top")] == [
        (3, 1),
        (0, 0),
        (1, 0),
        (2, 1),
    ]
    assert finding(kerntape) == "Rank 3 on node0 is 1 collective behind its peers; 3 others wait."
    assert kerntape("top").stdout.endswith("Next: kerntape hang\n")


def test_a_rank_that_ended_early_is_named(kerntape):
    write(kerntape, Rank(1).train().end(), hung_collective(Rank(0).train()).block().wait(STALL))
    assert finding(kerntape).startswith("Rank 1 on node0 has ended 1 collective behind")


@pytest.mark.parametrize("late", [0, 2])
def test_the_late_rank_is_found_through_those_that_pass_the_delay_on(kerntape, late):
    for n in range(4):
        rank = Rank(n)
        for _ in range(390):
            rank.launch(gpu_ns=(98 if n == 3 else 78) * MS)
            rank.collective((21 if n == 2 else 1) * MS, TENSOR + n // 2, late=late)
            rank.collective((21 if n < 2 else 1) * MS, DATA + n % 2).sync()
        kerntape.write(rank.tape, f"kerntape-out/{n}.ktape", launches_per_frame=7)
    rows = kerntape.rows("top")
    assert [(row["rank"], round(row["late_share"], 2)) for row in rows] == [
        (3, 0.2),
        (0, 0),
        (1, 0),
        (2, 0),
    ]
    assert "Rank 3 on node0 is late: its peers spend about 20%" in finding(kerntape)


def test_a_rank_of_a_job_that_has_ended_was_late(kerntape):
    write(kerntape, Rank(0).train(40, 70 * MS, 30 * MS).end(), Rank(1).train(40).end())
    text = kerntape("top").stdout
    assert text.startswith("Rank 1 on node0 was late: its peers spent about 20% of their time")
    assert "its peers waited for it" in text


@pytest.mark.parametrize("api", ["ncclBroadcast", "ncclRecv"])
def test_unequal_waits_that_are_by_design_blame_nobody(kerntape, api):
    for n in range(2):
        rank = Rank(n)
        for _ in range(20):
            rank.launch(gpu_ns=(90 - 50 * n) * MS).collective((10 + 50 * n) * MS, api=api)
        write(kerntape, rank)
    assert finding(kerntape) == "The job runs, and no rank stands out."


def test_figures_are_recent(kerntape):
    rank = Rank().train(600)
    for _ in range(150):
        rank.launch("conv", 50 * MS).launch("adam").wait(149 * MS).sync()
    write(kerntape, rank)
    answer = kerntape.json("top")
    (row,) = answer["rows"]
    assert 10 * SECOND <= row["recent_ns"] <= 21 * SECOND
    assert row["step_ns"] == pytest.approx(200 * MS, rel=0.001)
    assert (row["compute_share"], row["nccl_share"]) == (pytest.approx(0.255, rel=0.02), 0)
    assert [each["name"] for each in answer["summary"]["kernels"][:3]] == ["conv", "adam", "gemm"]
    assert [each["name"] for each in kerntape.summary("top", "--kernel", "gem")["kernels"]] == [
        "gemm"
    ]


@pytest.mark.parametrize(("bits", "first"), [(0x40, 1), (0x4, 0), (0x1, 0)])
def test_a_hot_card_comes_first_and_a_power_cap_does_not(kerntape, bits, first):
    ranks = Rank(0).train(), Rank(1).train()
    ranks[1].tape.cards += [
        card(NOW_NS, sm_mhz=1980),
        card(NOW_NS, sm_mhz=900, throttle_reasons=bits),
    ]
    write(kerntape, *ranks)
    rows = kerntape.rows("top")
    assert rows[0]["rank"] == first and rows[1 - first]["sm_mhz"] == 900
    assert ("hardware thermal" in finding(kerntape)) == bool(first)


@pytest.mark.parametrize(
    "name", ["accumulating", "decode", "jax_training", "launch_bound", "llm", "overlap", "resnet"]
)
def test_step_time_is_that_of_steps_on_real_tapes(kerntape, name):
    path = TAPES / f"steps/{name}.ktape"
    steps = [row for row in kerntape.rows("steps", path) if row["phase"] == "steady"][-32:]
    # What lies between two steps counts here, and a step ends elsewhere.
    span_ns = steps[-1]["start_ns"] + steps[-1]["duration_ns"] - steps[0]["start_ns"]
    assert kerntape.rows("top", path)[0]["step_ns"] == pytest.approx(span_ns / len(steps), rel=0.1)


def test_steps_that_the_job_tells(kerntape):
    ranged, marked = Rank(0), Rank(1)
    for _ in range(10):
        start_ns = ranged.now
        for names in [("iteration", "step"), ("iteration", "step"), ("iteration", "batch")]:
            ranged.train(1)
            site = call_site(RANGE, "nvtxRangePushA")
            ranged.tape.add(Call(site, ranged.now - MS, range=nested(*names)))
        ranged.train(1).tape.add(
            Call(site, start_ns, host_ns=ranged.now - start_ns, range=nested("iteration"))
        )
        marked.tape.marks.append({"kind": STEP, "time_ns": marked.now, "tid": 100})
        marked.train(5)
    write(kerntape, ranged, marked)
    assert [round(row["step_ns"] / MS) for row in kerntape.rows("top")] == [400, 500]
    told = kerntape.rows("top", "--step-range", "batch")
    assert (round(told[0]["step_ns"] / MS), told[1]["step_ns"]) == (400, None)


def test_steps_are_learnt_anew_when_training_follows_another_loop(kerntape):
    rank = Rank()
    for _ in range(20_000):
        rank.launch("decode", 2 * MS).sync()
    for _ in range(600):
        for n in range(99):
            rank.launch(f"layer{n}")
        rank.launch("adam").sync()
    write(kerntape, rank)
    assert kerntape.rows("top")[0]["step_ns"] == pytest.approx(100 * MS, rel=0.001)


def test_ranks_of_one_job_may_have_unlike_steps(kerntape):
    """The pattern that one has learnt is offered to the others."""
    for n, layers in enumerate([40, 40, 44, 7, 100, 40]):
        rank = Rank(n, world_size=6)
        for _ in range(12):
            for layer in range(layers):
                rank.launch(f"layer{layer}")
            rank.launch("adam").launch("adam").sync()
        write(kerntape, rank)
    assert [round(row["step_ns"] / MS) for row in kerntape.rows("top")] == [42, 42, 46, 9, 102, 42]


def test_only_the_last_attempt_and_running_jobs_are_shown(kerntape):
    write(kerntape, *(Rank(n, LONG_AGO_NS, job="old").train() for n in range(4)))
    write(kerntape, *(Rank(n, restart=0).train() for n in range(4)))
    write(kerntape, *(Rank(n, NOW_NS + STALL, pid=200 + n, restart=1).train() for n in range(4)))
    write(kerntape, Rank(0, NOW_NS - STALL, job="beside", world_size=1).train(1000))
    answer = kerntape.json("top")
    assert [(row["job"], row["pid"]) for row in answer["rows"]] == [
        *(("77", 200 + n) for n in range(4)),
        ("beside", 100),
    ]
    assert (answer["summary"]["tapes"], answer["summary"]["attempts"]) == (13, 4)


def test_the_suggested_report_leaves_out_earlier_attempts(kerntape):
    write(kerntape, Rank(0, world_size=1).train(600))
    assert kerntape("top").stdout.endswith("Next: kerntape report\n")
    write(kerntape, Rank(0, LONG_AGO_NS, job="old", world_size=1).train())
    assert kerntape("top").stdout.endswith("Next: kerntape report --attempt 2\n")


def suggestion(kerntape, *flags):
    return kerntape("top", *flags).stdout.splitlines()[-1].split()[2:]


@pytest.mark.parametrize("flags", [(), ("--host", "node0"), ("--rank", "0-1")])
def test_the_suggested_hang_judges_the_job_that_hangs(kerntape, flags):
    """The filters hide the first of three jobs, and `hang` still counts it."""
    write(kerntape, Rank(8, LONG_AGO_NS, job="old").train().end())
    stuck = [Rank(n, job="stuck", world_size=2).train() for n in range(2)]
    write(kerntape, hung_collective(stuck[0]).block().wait(STALL), stuck[1].wait(STALL))
    write(kerntape, *(Rank(n, NOW_NS + SECOND, world_size=2).train(600) for n in range(2)))
    assert finding(kerntape, *flags).startswith("Rank 1 on node0 is 1 collective behind")
    assert suggestion(kerntape, *flags) == ["hang", "--attempt", "2"]
    assert [row["rank"] for row in kerntape.rows("hang", "--attempt", "2")] == [1]


@pytest.mark.parametrize("restarted", [False, True])
def test_the_suggested_ranks_judges_the_stretch_in_which_a_rank_was_late(kerntape, restarted):
    if restarted:
        write(kerntape, *(Rank(n, LONG_AGO_NS, job="old").train() for n in range(2)))
    for n in range(4):
        rank = Rank(n)
        for work_ms, wait_ms in [(89, 10)] * 900 + [(109, 10) if n == 1 else (89, 30)] * 200:
            rank.launch(gpu_ns=work_ms * MS).collective(wait_ms * MS, place=n).launch("adam").sync()
        write(kerntape, rank)
    *words, flag, start = suggestion(kerntape)
    assert (words, flag) == (["ranks", *["--attempt", "2"] * restarted], "--from")
    assert 90 <= int(start.removesuffix("s")) <= 104
    rows = kerntape.rows(*words, flag, start)
    assert rows[0]["rank"] == 1 and rows[0]["delay_ns"]


def test_a_short_run_is_judged_whole(kerntape):
    write(kerntape, Rank(0).train(100, 70 * MS, 30 * MS), Rank(1).train(100))
    assert suggestion(kerntape) == ["ranks"]


def test_a_child_that_inherited_its_rank_is_no_stall(kerntape):
    child = Rank(0, NOW_NS + SECOND, pid=999).launch().block().wait(STALL)
    write(kerntape, Rank(0).train(600), Rank(1).train(600), child)
    assert [row["pid"] for row in kerntape.rows("top")] == [100, 101, 999]
    assert finding(kerntape) == "The job runs, and no rank stands out."


def test_the_worst_of_1024_ranks_is_on_the_first_screen(kerntape):
    for n in range(1024):
        times = (95 * MS, 5 * MS) if n == 777 else (75 * MS, 25 * MS)
        write(kerntape, Rank(n, world_size=1024).train(6, *times))
    lines = kerntape("top").stdout.splitlines()
    assert lines[0].startswith("Rank 777 on node97 is late") and len(lines) <= 30
    assert lines[4].split()[:2] == ["777", "node97"] and "1,024 ranks: 1,024 running" in lines[1]
    own = kerntape("top", "--host", "node9.example.org").stdout
    assert "8 of 1,024 ranks" in own and "node97" not in own
    assert [row["rank"] for row in kerntape.rows("top", "--rank", "5-6")] == [5, 6]


@pytest.mark.parametrize("frames_per_file", [10_000, 150])
def test_it_skips_to_the_launches_before_a_long_hang(kerntape, frames_per_file):
    for name, data in long_hang(frames_per_file).items():
        kerntape.write(data, name)
    answer = kerntape.json("top")
    (row,) = answer["rows"]
    assert (row["state"], row["kernel"], row["step_ns"]) == ("unfinished", "spin", SECOND)
    assert row["stall_ns"] == pytest.approx(600 * SECOND)
    assert (row["launches"], row["lost"], answer["summary"]["kernels"][0]["total_ns"]) == (
        None,
        0,
        None,
    )


def test_a_few_long_steps_that_are_cut_unequally_blame_nobody(kerntape):
    write(kerntape, Rank(0).train(3, 600 * MS, 400 * MS))
    write(kerntape, Rank(1).train(2, 600 * MS, 400 * MS).launch(gpu_ns=599 * MS).launch("adam"))
    assert 0.05 < kerntape.rows("top")[1]["late_share"] < 0.2
    assert finding(kerntape) == "The job runs, and no rank stands out."


def test_text_from_a_job_stays_text(kerntape):
    odd = "\x1b[2J\udcff\n=1"
    rank = Rank(job="j", host=odd).train().launch(odd, timing=UNFINISHED).wait(STALL)
    write(kerntape, rank)
    text = kerntape("top").stdout
    assert "\x1b" not in text and text.count("\\x1b[2J") >= 3
    assert kerntape.rows("top")[0]["host"] == "\x1b[2J\ufffd\n=1"


def test_bad_input(kerntape):
    assert "kerntape-out: No such file" in kerntape("top", status=2).stderr
    path = kerntape.write(b"")
    assert "no tape has an intact frame" in kerntape("top", status=2).stderr
    write(kerntape, Rank().train())
    assert kerntape("top").stderr == ""
    assert "passes --rank" in kerntape("top", "--rank", "9", status=2).stderr
    path.write_bytes(b"neither a tape nor the start of one")
    result = kerntape("top", status=2)
    assert "a.ktape: not a kerntape tape" in result.stderr and "1 running" in result.stdout
    assert "only files" in kerntape("top", "/dev/stdin", feed=b"", status=2).stderr
