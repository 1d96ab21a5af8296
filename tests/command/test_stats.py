"""Each row of `stats` against figures that are worked out here."""

import math
import random
import shlex
import statistics
from collections import Counter

import pytest
from command.driver import launch, shown_names, table_lines
from support.tapefile import GRAPH, NOT_TIMED, Tape, device


def percentile(values, percent):
    return sorted(values)[math.ceil(percent * len(values) / 100) - 1]


@pytest.mark.parametrize("count", [1, 2, 100, 256, 257, 5000])
def test_rows_match_the_launches(kerntape, count):
    rng = random.Random(count)
    durations = {
        f"k{scale}": [int(rng.lognormvariate(scale, 1.5)) for _ in range(count)]
        for scale in (1, 5, 9, 15, 24)
    }
    launches = [launch(name, ns) for name, values in durations.items() for ns in values]
    rng.shuffle(launches)
    kerntape.write(launches)
    rows = kerntape.rows("stats")
    assert [row["name"] for row in rows] == sorted(durations, key=lambda k: -sum(durations[k]))
    for row in rows:
        values = durations[row["name"]]
        assert (row["kind"], row["launches"], row["timed"]) == ("kernel", count, count)
        assert row["total_ns"] == row["total_low_ns"] == row["total_high_ns"] == sum(values)
        assert (row["min_ns"], row["max_ns"]) == (min(values), max(values))
        assert row["mean_ns"] == pytest.approx(statistics.mean(values), abs=0.51)
        for percent in (50, 99):
            error = 0 if count <= 256 else 0.004
            wanted = pytest.approx(percentile(values, percent), rel=error, abs=0)
            assert row[f"p{percent}_ns"] == wanted
    assert sum(row["share"] for row in rows) == pytest.approx(1, abs=1e-5)


def test_percentiles_stay_within_the_extremes(kerntape):
    kerntape.write([launch("low", 2**20)] * 1000 + [launch("high", 2**21 - 1)] * 1000)
    for row in kerntape.rows("stats"):
        assert row["min_ns"] == row["p50_ns"] == row["p99_ns"] == row["max_ns"]


def test_equal_names_merge_across_tapes(kerntape):
    kerntape.write([launch("other"), launch("_Z5scalePf", 10)], "kerntape-out/a.ktape")
    kerntape.write([launch("scale(float*)", 30, registers=64)], "kerntape-out/b.ktape", pid=101)
    answer = kerntape.json("stats")
    assert [(row["name"], row["launches"], row["total_ns"]) for row in answer["rows"]] == [
        ("other", 1, 1000),
        ("scale(float*)", 2, 40),
    ]
    assert (answer["summary"]["tapes"], answer["summary"]["kernels"]) == (2, 2)


def test_failed_launches_are_counted_apart(kerntape):
    failed = launch("a", timing=NOT_TIMED, result=9)
    kerntape.write([launch("a"), failed, failed, launch(None, timing=NOT_TIMED, result=98)])
    answer = kerntape.json("stats")
    assert [
        (r["name"], r["launches"], r["failed"], r["total_high_ns"]) for r in answer["rows"]
    ] == [
        ("a", 1, 2, 1000),
        (None, 0, 1, None),
    ]
    summary = answer["summary"]
    assert (summary["launches"], summary["failed"], summary["kernels"]) == (1, 3, 1)
    assert not summary["kernel_sum_at_least"]


def test_graphs_get_rows_of_their_own(kerntape):
    graphs = [launch(None, 500 * n, kind=GRAPH, graph=n) for n in (1, 2, 2)]
    kerntape.write([*graphs, launch("graph 1", 1)])
    assert [(row["name"], row["kind"], row["launches"]) for row in kerntape.rows("stats")] == [
        ("graph 2", "graph", 2),
        ("graph 1", "graph", 1),
        ("graph 1", "kernel", 1),
    ]
    assert "4 launches of 1 kernel and 2 graphs" in kerntape("stats").stdout


@pytest.mark.parametrize("by", ["shape", "stream", "rank", "device", "thread", "rank,shape,stream"])
def test_splits(kerntape, by):
    rng, wanted = random.Random(3), Counter()
    columns = {
        "shape": ["grid_x", "grid_z", "block_y", "cluster_x", "dynamic_shared_bytes"],
        "thread": ["host", "pid", "tid", "thread"],
    }
    keys = ["name"] + [column for word in by.split(",") for column in columns.get(word, [word])]
    for rank in (None, 0, 1):
        tape = Tape(rank=rank, host=f"node{rank}")
        for _ in range(1000):
            row = {key: rng.choice([1, 2]) for key in [*columns["shape"], "tid", "stream"]}
            row |= {"name": rng.choice("ab"), "device": rng.choice([None, 0]), "rank": rank}
            row |= {"host": tape.host, "pid": tape.pid, "thread": f"worker {row['tid']}"}
            site = {key: row[key] for key in ("tid", "stream", "device", "dynamic_shared_bytes")}
            site |= {"grid": (row["grid_x"], 1, row["grid_z"]), "block": (32, row["block_y"], 1)}
            site |= {"cluster": (row["cluster_x"], 1, 1), "thread_name": row["thread"]}
            gpu_ns = rng.randrange(1, 10**6)
            tape.launches.append(launch(row["name"], gpu_ns, **site))
            wanted[tuple(row[key] for key in keys)] += gpu_ns
        kerntape.write(tape, f"kerntape-out/{rank}.ktape")
    rows = kerntape.rows("stats", "--by", by)
    assert len(rows) == len(wanted)
    assert {tuple(row[key] for key in keys): row["total_ns"] for row in rows} == wanted


@pytest.mark.parametrize("key", ["total", "launches", "mean", "min", "p50", "p99_ns", "max"])
def test_sorting_puts_the_largest_first_and_the_unknown_last(kerntape, key):
    rng = random.Random(4)
    launches = [launch(f"k{rng.randrange(30)}", rng.randrange(10**6)) for _ in range(900)]
    kerntape.write([launch("untimed", timing=NOT_TIMED), *launches])
    *rows, last = kerntape.rows("stats", "--sort", key)
    values = [row[key if key in row else f"{key}_ns"] for row in rows]
    assert values == sorted(values, reverse=True)
    assert last["name"] == "untimed"


def test_text_shows_one_screen_and_says_what_it_leaves_out(kerntape):
    kerntape.write([launch(f"k{n}") for n in range(50)])
    text = kerntape("stats").stdout
    assert len(shown_names(text)) == 20
    assert "30 more rows, with 60% of the kernel time" in text
    assert shown_names(kerntape("stats", "--top", "all", "--sort", "name").stdout) == [
        f"k{n}" for n in range(50)
    ]
    assert len(kerntape.csv("stats")) == 50
    assert len(kerntape.csv("stats", "--top=3")) == 3


def test_text_gives_the_finding_first(kerntape):
    launches = [
        launch("a", 3_000_000),
        launch("b", 1_000_000, stream=8),
        launch("b", 2_000_000, 8_000_000),
    ]
    kerntape.write(Tape(launches, devices=[device(name="kerntape simulator")]))
    text = kerntape("stats").stdout
    assert text.splitlines()[:3] == [
        "3 launches of 2 kernels, on kerntape simulator.",
        "  kernel time  6.00 ms, summed over all streams",
        "  GPU busy     5.00 ms, 50% of the 10.0 ms from first kernel to last",
    ]
    assert [line.split() for line in table_lines(text)[:2]] == [
        ["launches", "total", "%", "mean", "min", "p50", "p99", "max", "kernel"],
        ["2", "3.00ms", "50%", "1.50ms", "1.00ms", "1.00ms", "2.00ms", "2.00ms", "b"],
    ]


def test_the_next_commands_work(kerntape):
    launches = [launch("void f<Add<int> >(int)", 5000, grid=(n, 1, 1)) for n in (1, 2)]
    kerntape.write([*launches, launch("other"), launch("Add", stream=9)], "it's here/a.ktape")
    words = ["stats", "it's here", "--stream", "7"]
    for command in ("stats", "dump"):
        words = shlex.split(kerntape(*words).stdout.splitlines()[-1].removeprefix("Next: kerntape"))
        assert words[0] == command
        assert [row["grid_x"] for row in kerntape.rows(*words)] == [1, 2]


@pytest.mark.parametrize("timed", [4, 10, 60])
def test_intervals_cover_the_true_total_95_times_in_100(kerntape, timed):
    rng, launches, totals = random.Random(timed), [], {}
    for kernel in range(600):
        values = [round(rng.gauss(50_000, 5_000)) for _ in range(80)]
        totals[f"k{kernel}"] = sum(values)
        launches += [launch(f"k{kernel}", ns, timing=int(n < timed)) for n, ns in enumerate(values)]
    kerntape.write(launches)
    rows = kerntape.rows("stats")
    covered = sum(
        row["total_low_ns"] <= totals[row["name"]] <= row["total_high_ns"] for row in rows
    )
    assert 0.92 < covered / len(totals) < 0.98
    assert sum(row["total_ns"] for row in rows) == pytest.approx(sum(totals.values()), rel=0.01)


def test_absurd_durations_do_not_overflow(kerntape):
    kerntape.write([launch("a", 2**63 - 1)] * 300 + [launch("a", 2**64 - 1), launch("a", 0)])
    (row,) = kerntape.rows("stats")
    assert (row["launches"], row["min_ns"], row["total_ns"]) == (302, 0, 2**63 - 1)
    assert "302 launches" in kerntape("stats").stdout
