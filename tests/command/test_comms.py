"""`comms` joins collectives to their kernels, and gives the figures of nccl-tests."""

import random
import re
from dataclasses import replace
from pathlib import Path

import pytest
from command.collectives import (
    COMMUNICATOR,
    KERNEL_NAME,
    MS,
    US,
    carried,
    carrier,
    collective,
    table,
)
from command.driver import call, launch, replay
from support.tapefile import NCCL, NOT_SAMPLED, ROUGH, TIMED, Tape, repeat

GB = 10**9


@pytest.mark.parametrize(
    ("operation", "algorithm", "bus"),
    [
        ("AllReduce", 1, 1.5),
        *[(name, 4, 3) for name in ("AllGather", "ReduceScatter", "AlltoAll", "Gather", "Scatter")],
        *[(name, 1, 1) for name in ("Broadcast", "Bcast", "Reduce", "Send", "Recv")],
        ("Future", 1, None),
    ],
)
def test_bandwidth(kerntape, operation, algorithm, bus):
    """A megabyte on four ranks, in half a millisecond and in one and a half."""
    first, second = collective(1, operation, peer=1), collective(2, operation, peer=1)
    kerntape.write([first, carrier(1, 500 * US), carrier(2, 1500 * US), second])
    (row,) = kerntape.rows("comms")
    wanted = {"operation": operation.replace("Bcast", "Broadcast"), "ranks": 4, "calls": 2}
    wanted |= {"communicator": "abcdef0123456789", "bytes": 10**6, "size_bytes": algorithm * 10**6}
    wanted |= {"total_ns": 2 * MS, "mean_ns": MS, "p50_ns": 500 * US, "p99_ns": 1500 * US}
    wanted |= {"algbw_bytes_per_s": algorithm * GB, "busbw_bytes_per_s": bus and bus * GB}
    wanted |= {"best_algbw_bytes_per_s": 2 * algorithm * GB}
    wanted |= {"best_busbw_bytes_per_s": bus and 2 * bus * GB, "basis": "own", "type": "float32"}
    assert {name: row[name] for name in wanted} == wanted


def test_an_unknown_number_of_ranks_leaves_out_what_needs_it(kerntape):
    calls = [collective(n, name, ranks=None) for n, name in enumerate(["AllReduce", "Gather"], 1)]
    kerntape.write([*calls, carrier(1), carrier(2)])
    columns = "operation size_bytes algbw_bytes_per_s busbw_bytes_per_s"
    assert table(kerntape.rows("comms"), columns) == [
        ("AllReduce", 10**6, GB, None),
        ("Gather", None, None, None),
    ]


def test_ranks_merge_and_batches_belong_to_their_tape(kerntape):
    for rank, gpu_ns in enumerate([MS, 3 * MS]):
        events = [collective(1, rank=rank), carrier(1, gpu_ns)]
        events += [collective(2, size=8), carrier(2, US), collective(3, communicator=5)]
        kerntape.write(Tape(rank=rank).add(*events, carrier(3, 2 * US)), f"{rank}.ktape")
    assert table(kerntape.rows("comms", "."), "calls total_ns bytes") == [
        (2, 4 * MS, 10**6),
        (2, 4 * US, 10**6),
        (2, 2 * US, 8),
    ]
    rows = kerntape.rows("comms", ".", "--rank", "1", "--top", "1")
    assert table(rows, "calls total_ns") == [(1, 3 * MS)]


def test_kernels_may_come_early_late_and_from_another_thread(kerntape):
    rng = random.Random(1)
    events = [collective(n, size=n) for n in range(1, 200)]
    events += [carrier(n, n * US, tid=9, frames_late=rng.randrange(9)) for n in range(1, 200)]
    rng.shuffle(events)
    kerntape.write(events, launches_per_frame=10)
    wanted = [(n, n * US) for n in range(199, 0, -1)]
    assert table(kerntape.rows("comms"), "bytes total_ns") == wanted


def test_alike_calls_of_a_batch_are_one_row(kerntape):
    calls = [collective(1), collective(1, size=3 * 10**6, type="int8")]
    kerntape.write([*calls, carrier(1, MS), carrier(1, MS, MS // 2), carrier(1, MS // 2, 5 * MS)])
    columns = "calls timed grouped bytes total_ns algbw_bytes_per_s type basis"
    assert table(kerntape.rows("comms"), columns) == [
        (2, 2, 2, 4 * 10**6, 2 * MS, 2 * GB, "mixed", "own")
    ]
    assert "AllReduce ×2" in kerntape("comms").stdout


@pytest.mark.parametrize(("peers", "algorithm", "bus"), [([1], 1, 1), ([0, 1, 2, 3], 4, 3)])
def test_sends_and_receives_as_in_sendrecv_and_alltoall(kerntape, peers, algorithm, bus):
    calls = [collective(1, way, peer=peer) for peer in peers for way in ("Send", "Recv")]
    kerntape.write([*calls, carrier(1)])
    columns = "operation calls algbw_bytes_per_s busbw_bytes_per_s"
    wanted = ("SendRecv", len(calls), algorithm * GB, bus * GB)
    assert table(kerntape.rows("comms"), columns) == [wanted]


def test_unlike_calls_share_their_kernel_by_size(kerntape):
    kerntape.write([collective(1), collective(1, "AllGather", communicator=5), carrier(1, 5 * MS)])
    answer = kerntape.json("comms")
    assert table(answer["rows"], "operation basis total_ns") == [
        ("AllGather", "shared", 4 * MS),
        ("AllReduce", "shared", MS),
    ]
    assert answer["summary"]["total_ns"] == 5 * MS
    assert "AllGather*" in kerntape("comms").stdout
    assert table(kerntape.rows("comms", "--kernel", "AllReduce"), "total_ns") == [(MS,)]


@pytest.mark.parametrize(
    ("call_place", "kernel_place"),
    [({"stream": 21}, {"stream": 21}), ({"device": 1}, {"device": 1, "stream": 30})],
)
def test_unlike_calls_with_kernels_of_their_own(kerntape, call_place, kernel_place):
    other = collective(1, communicator=5, **call_place)
    kerntape.write([collective(1), other, carrier(1), carrier(1, 3 * MS, **kernel_place)])
    assert table(kerntape.rows("comms"), "communicator basis total_ns") == [
        (f"{5:016x}", "own", 3 * MS),
        (f"{COMMUNICATOR:016x}", "own", MS),
    ]


def test_a_batch_is_timed_only_if_all_its_kernels_are(kerntape):
    kerntape.write([*carried(1), carrier(1, timing=NOT_SAMPLED)])
    assert table(kerntape.rows("comms"), "calls timed total_ns") == [(1, 0, None)]
    kerntape.write(carried(1, timing=ROUGH))
    assert table(kerntape.rows("comms"), "total_ns total_high_ns") == [(None, MS)]
    assert "≤1.00ms" in kerntape("comms").stdout


def test_text_says_why_a_total_is_a_lower_bound_and_fits_the_screen(kerntape):
    first = [collective(1, "Broadcast"), carrier(1, 5 * MS, timing=ROUGH)]
    kerntape.write([*first, *carried(2, at_ns=10 * MS)])
    text = kerntape("comms").stdout
    assert text.startswith("2 collectives took at least 1.00 ms")
    assert "rough        1 had only an upper bound" in text and "at least 1.00 ms did not" in text
    assert max(map(len, text.splitlines())) <= 100


def test_no_kernel_and_failure(kerntape):
    calls = [collective(1, ranks=1), collective(0, ranks=1), collective(2, ranks=1, result=5)]
    kerntape.write(calls)
    columns = "calls without_kernel failed total_ns busbw_bytes_per_s"
    assert table(kerntape.rows("comms"), columns) == [(2, 2, 1, None, None)]
    assert kerntape("comms").stdout.startswith("2 collectives took an unknown time")


@pytest.mark.parametrize(("others", "wanted"), [([], (0, MS)), (["gemm"], (1, None))])
def test_a_replayed_collective_has_a_time_only_if_it_is_alone(kerntape, others, wanted):
    graph = replace(replay([KERNEL_NAME, *others], MS), batch=1)
    kerntape.write([graph, collective(1, graph=1, node=0, stream=7)])
    assert table(kerntape.rows("comms"), "calls inside_graphs total_ns") == [(1, *wanted)]


def test_kernels_without_calls(kerntape):
    kerntape.write([carrier(0), carrier(0), carrier(7), replay([KERNEL_NAME]), launch("gemm")])
    answer = kerntape.json("comms")
    columns = "operation basis calls timed communicator size_bytes"
    assert table(answer["rows"], columns) == [(KERNEL_NAME, "kernel", 4, 3, None, None)]
    assert table([answer["summary"]], "collectives unhooked_kernels stray_kernels") == [(0, 3, 1)]
    assert "linked statically" in kerntape("comms").stdout


def test_sampled_totals_are_within_their_intervals(kerntape):
    """Both ranks time the same collectives, which take much the same time on each."""
    rng, tapes, true_ns = random.Random(4), [Tape(rank=0), Tape(rank=1)], {}
    for batch in range(1, 6001):
        size, weight = batch % 30, rng.choice([4, 8])
        gpu_ns = rng.randrange(MS) + weight * 100 * US
        timing = TIMED if rng.random() < 1 / weight else NOT_SAMPLED
        true_ns[size] = true_ns.get(size, 0) + 2 * gpu_ns
        for tape in tapes:
            tape.add(
                collective(batch, size=size), carrier(batch, gpu_ns, timing=timing, weight=weight)
            )
    for tape in tapes:
        kerntape.write(tape, f"{tape.rank}.ktape")
    answer = kerntape.json("comms", ".")
    rows, summary = answer["rows"], answer["summary"]
    assert sum(r["total_low_ns"] <= true_ns[r["bytes"]] <= r["total_high_ns"] for r in rows) >= 27
    assert all(row["calls"] == 400 > row["timed"] for row in rows)
    assert summary["total_low_ns"] <= sum(true_ns.values()) <= summary["total_high_ns"]
    assert summary["total_high_ns"] < 1.1 * summary["total_low_ns"]
    assert re.match(r"12,000 collectives took ~[\d.]+ s ±[\d.]+%", kerntape("comms", ".").stdout)


def test_a_rank_without_timings_goes_by_the_others(kerntape):
    kerntape.write(carried(1, timing=NOT_SAMPLED), "0.ktape")
    kerntape.write(carried(1), "1.ktape", pid=101)
    assert table(kerntape.rows("comms", "."), "calls timed total_ns") == [(2, 1, 2 * MS)]


def creation(api, host_ns, **more):
    return call(NCCL, api, host_ns, **{"communicator": COMMUNICATOR, "size": 4} | more)


def test_creation_times(kerntape):
    split = creation("ncclCommSplit", MS, communicator=5, parent=COMMUNICATOR, size=2)
    others = [creation("ncclCommDestroy", GB), creation("ncclCommInitRank", GB, result=2)]
    kerntape.write([creation("ncclCommInitRank", 9 * MS), split, *others], "0.ktape")
    kerntape.write([creation("ncclCommInitRank", 7 * MS), *carried(1)], "1.ktape", pid=101)
    answer = kerntape.json("comms", ".")
    assert answer["rows"][0]["creation_ns"] == 9 * MS
    assert [tuple(each.values()) for each in answer["summary"]["communicators"]] == [
        (f"{COMMUNICATOR:016x}", None, 4, "ncclCommInitRank", 9 * MS),
        (f"{5:016x}", f"{COMMUNICATOR:016x}", 2, "ncclCommSplit", MS),
    ]


def test_text_opens_with_the_finding_and_fits_a_screen(kerntape):
    events = [creation("ncclCommInitRank", GB), *carried(1, 100 * MS), launch("gemm", 25 * MS)]
    for batch in range(2, 60):
        events += [collective(batch, "ReduceScatter", batch), carrier(batch, US, GB)]
    kerntape.write(events)
    lines = re.sub("\x1b\\[\\d*m", "", kerntape.on_terminal("comms", lines=30)).splitlines()
    assert lines[:4] == [
        "59 collectives took 100 ms on the GPU.",
        "  hidden       25% ran behind compute, and 75.1 ms did not",
        "  largest      AllReduce of 1.00 MB on abcdef: 100% of the time, bus 15.0 MB/s "
        "(best 15.0 MB/s)",
        "  created      1 communicator, in 1.00 s (ncclCommInitRank)",
    ]
    assert {"algbw", "busbw", "best", "hidden", "p50"} <= set(lines[5].split())
    assert "slowest rank" in lines[-2] and lines[-1].startswith("Next: kerntape stats")
    assert len(lines) <= 30 and max(len(line.rstrip()) for line in lines) <= 100


def test_no_collective_is_an_answer(kerntape):
    kerntape.write([launch()])
    assert kerntape("comms").stdout.startswith("No NCCL collective was recorded.")
    assert kerntape("comms", "--stream", "1").stdout.startswith("No collective passes")
    assert kerntape("comms", "--format", "csv").stdout.startswith("communicator,operation,")


def test_endless_sizes_share_rows_and_lose_nothing(kerntape):
    sizes = range(1, 3001)
    kerntape.write([each for n in sizes for each in (collective(n, size=n), carrier(n, US))])
    rows = kerntape.rows("comms")
    assert len(rows) == 2049 and sum(row["total_ns"] for row in rows) == 3000 * US
    assert table(rows[:1], "sizes_vary calls bytes") == [(True, 952, 2525)]


def test_endless_communicators_share_a_row(kerntape):
    kerntape.write([collective(n, communicator=n) for n in range(1, 9001)])
    rows = kerntape.rows("comms")
    assert len(rows) == 8193 and table(rows[:1], "operation calls") == [("others", 808)]


def test_a_batch_too_large_to_hold_is_counted(kerntape):
    kerntape.write([*(collective(1, communicator=n) for n in range(1, 1101)), carrier(1)])
    assert table([kerntape.summary("comms")], "collectives total_ns") == [(1100, None)]


def test_more_kernels_than_are_held_at_once(kerntape):
    events = []
    for n in range(500):
        events += [launch("gemm", 8 * US, n * 64 * US), carrier(0, 32 * US, n * 64 * US)]
    kerntape.write(b"".join(repeat(Tape().add(*events), 600, 500 * 64 * US)))
    columns = "calls total_ns hidden_share"
    assert table(kerntape.rows("comms"), columns) == [(300_000, 300_000 * 32 * US, 0.25)]


def test_the_manual_has_every_column(kerntape):
    kerntape.write([creation("ncclCommInitRank", 1), *carried(1)])
    answer = kerntape.json("comms")
    own = answer["summary"].keys() - kerntape.summary("info").keys()
    names = [*answer["rows"][0], *own, *answer["summary"]["communicators"][0]]
    manual = (Path(__file__).parents[2] / "docs" / "nccl.md").read_text()
    assert [name for name in names if f"`{name}`" not in manual] == []
