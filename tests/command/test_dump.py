"""`dump` gives back what the second encoder wrote, however the tape is laid out."""

import random

import pytest
from command.driver import launch
from command.records import by_launch, launch_rows
from support import tapefile
from support.tapefile import GRAPH, START_NS, TIMED, WITH_GPU_TIMES, Launch, Site, Tape


def random_tape(seed):
    rng = random.Random(seed)
    sites = [
        Site(
            name=f"kernel{n % 7}",
            registers=rng.choice([None, 16, 255]),
            static_shared_bytes=rng.choice([None, 0, 4096]),
            tid=rng.randrange(1, 2**22),
            thread_name=f"thread {n}",
            device=rng.choice([None, 0, 7]),
            stream=rng.choice([None, 0, 2**40]),
            api=rng.choice(["cudaLaunchKernelExC", "cuLaunchKernel"]),
            grid=(rng.randrange(1, 2**32), 2, 3),
            block=(4, 5, rng.randrange(64)),
            cluster=rng.choice([(0, 0, 0), (2, 1, 1)]),
            dynamic_shared_bytes=rng.randrange(2**18),
        )
        for n in range(20)
    ]
    tape = Tape(rank=3, pid=77)
    for _ in range(500):
        at_ns = START_NS + rng.randrange(10**12)
        each = Launch(rng.choice(sites), at_ns, 0, 0, rng.choice([TIMED] * 6 + list(range(8))))
        if each.timing in WITH_GPU_TIMES:
            each.gpu_start_ns = at_ns + rng.randrange(4 * 10**6)
            each.gpu_ns = rng.randrange(10**9)
        each.host_ns, each.own_ns = rng.randrange(10**6), rng.randrange(10**6)
        each.runtime_ns = rng.choice([0, each.host_ns // 2, each.host_ns + 128])
        each.weight, each.window = rng.choice([0, 1, 2**24]), rng.choice([0, 1, 65535])
        each.frames_late = rng.choice([0, 0, 0, 1, 9]) if each.timing != tapefile.UNFINISHED else 0
        tape.launches.append(each)
    return tape


@pytest.mark.parametrize("launches_per_frame", [1, 37, 4096])
def test_every_field_survives_even_with_late_timings(kerntape, launches_per_frame):
    tape = random_tape(launches_per_frame)
    path = kerntape.write(tape, launches_per_frame=launches_per_frame)
    assert tapefile.read(path) == tape
    assert by_launch(kerntape.rows("dump")) == launch_rows(tape)


def test_records_that_are_not_kernel_launches(kerntape):
    shapeless = {"grid": (0, 0, 0), "block": (0, 0, 0)}
    tape = Tape([launch(None, kind=GRAPH, graph=4, **shapeless), launch("bad", timing=0, result=9)])
    tape.losses = [{"time_ns": START_NS + 1, "count": 12, "tid": 5, "reason": "ring full"}]
    tape.notes = [{"time_ns": START_NS + 2, "text": "names are off"}]
    tape.open_calls = [{"site": Site("stuck"), "start_ns": START_NS + 3, "waited_ns": 10**9}]
    kerntape.write(tape)
    keys = ("name", "graph", "tid", "grid_x", "result", "host_ns", "gpu_ns", "count", "text")
    assert {row["kind"]: tuple(row[key] for key in keys) for row in kerntape.rows("dump")} == {
        "graph": ("graph 4", 4, 100, None, 0, 3840, 1000, None, None),
        "kernel": ("bad", None, 100, 1, 9, 3840, None, None, None),
        "loss": (None, None, 5, None, None, None, None, 12, "ring full"),
        "note": (None, None, None, None, None, None, None, None, "names are off"),
        "open_call": ("stuck", None, 100, 1, None, 10**9, None, None, None),
    }
    text = kerntape("dump").stdout
    for words in ("graph 4", "bad (failed with error 9)", "12: ring full", "names are off"):
        assert words in text
    assert "stuck (cudaLaunchKernel had not returned)" in text


def test_text_is_a_line_for_each_launch(kerntape):
    kerntape.write([launch("_Z5scalePf", 2500, 1_500_000_000, grid=(8, 2, 1))])
    assert [line.split() for line in kerntape("dump").stdout.splitlines()] == [
        ["time", "tid", "stream", "grid", "block", "host", "GPU", "kernel"],
        ["1.500000s", "100", "7", "8x2", "128", "3.84µs", "2.50µs", "scale"],
    ]


def test_the_call_that_started_the_recording_is_before_time_0_and_is_kept(kerntape):
    kerntape.write([launch("first", at_ns=-4000)])
    assert kerntape("dump", "--from", "0").stdout.splitlines()[1].split()[0] == "-0.000004s"


def test_a_timing_row_counts_only_for_a_launch_that_awaits_one(kerntape):
    (frame,) = tapefile.split(Tape([launch("a"), launch("b")]))
    frame["launch"][0]["timing"] = tapefile.NOT_SAMPLED
    kerntape.write(tapefile.encode_frame(frame))
    rows = kerntape.rows("dump")
    assert [(row["timing"], row["gpu_ns"]) for row in rows] == [
        ("not_sampled", None),
        ("timed", 1000),
    ]


def test_what_a_later_release_adds_is_skipped(kerntape):
    tape = random_tape(1)
    data = b""
    for frame in tapefile.split(tape, 100):
        blocks = [tapefile.encode_block(99, 2, [tapefile.encode_column(1, tapefile.TEXT, "ab")])]
        for name, rows in reversed(frame.items()):
            more = [tapefile.encode_column(90, tapefile.SIGNED, [-5] * len(rows))]
            blocks += [tapefile.encode_rows(name, rows, more)] if rows else []
        data += tapefile.pack(b"".join(blocks))
    kerntape.write(data, "newer.ktape")
    kerntape.write(tape, "plain.ktape", 100)
    assert tapefile.decode(data) == tape
    assert kerntape("dump", "newer.ktape").stderr == ""
    assert kerntape.rows("dump", "newer.ktape") == kerntape.rows("dump", "plain.ktape")


def test_unknown_kinds_are_ignored_and_unknown_states_are_untimed(kerntape):
    kerntape.write([launch("future", kind=77), launch("a", timing=42), launch("b")])
    answer = kerntape.json("dump")
    rows = [(row["launch_id"], row["name"], row["gpu_ns"]) for row in answer["rows"]]
    assert rows == [(1, "a", None), (2, "b", 1000)]
    assert answer["summary"]["untimed_other"] == 1
