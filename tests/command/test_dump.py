"""`dump` gives back what the second encoder wrote, however the tape is laid out."""

import random

import pytest
from command.driver import launch
from support import tapefile
from support.tapefile import GRAPH, START_NS, TIMED, Launch, Site, Tape

TIMINGS = ["not_timed", "timed", "unfinished", "pool_empty", "context_gone", "driver_error"]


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
        timing = rng.choice([TIMED] * 6 + list(range(6)))
        gpu = (
            (START_NS + rng.randrange(10**12), rng.randrange(10**9)) if timing == TIMED else (0, 0)
        )
        host = [rng.randrange(10**6) for _ in range(3)]
        late = rng.choice([0, 0, 0, 1, 9]) if timing != tapefile.UNFINISHED else 0
        at_ns = START_NS + rng.randrange(10**12)
        tape.launches.append(Launch(rng.choice(sites), at_ns, *gpu, timing, *host, late))
    return tape


def wanted_row(tape, launch_id):
    each = tape.launches[launch_id]
    site, timed = each.site, each.timing == TIMED
    row = {"kind": "kernel", "host": tape.host, "pid": tape.pid, "rank": tape.rank}
    row |= {"launch_id": launch_id, "thread": site.thread_name, "timing": TIMINGS[each.timing]}
    row |= {"graph": None, "count": None, "text": None}
    for name in ("name", "tid", "device", "stream", "api", "driver_api", "result", "registers"):
        row[name] = getattr(site, name)
    for name in ("static_shared_bytes", "dynamic_shared_bytes"):
        row[name] = getattr(site, name)
    for shape in tapefile.SHAPES:
        values = getattr(site, shape)
        row |= {
            f"{shape}_{a}": v if any(values) else None for a, v in zip("xyz", values, strict=True)
        }
    row |= {"host_start_ns": each.host_start_ns, "host_ns": each.driver_ns + each.runtime_ns}
    row |= {"driver_ns": each.driver_ns, "own_ns": each.own_ns}
    return row | {
        name: getattr(each, name) if timed else None for name in ("gpu_start_ns", "gpu_ns")
    }


@pytest.mark.parametrize("launches_per_frame", [1, 37, 4096])
def test_every_field_survives_even_with_late_timings(kerntape, launches_per_frame):
    tape = random_tape(launches_per_frame)
    path = kerntape.write(tape, launches_per_frame=launches_per_frame)
    assert tapefile.read(path) == tape
    rows = sorted(kerntape.rows("dump"), key=lambda row: row["launch_id"])
    assert rows == [wanted_row(tape, n) for n in range(len(tape.launches))]
    assert kerntape.summary("stats")["kernel_sum_ns"] == sum(e.gpu_ns for e in tape.launches)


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
    assert [(row["name"], row["gpu_ns"]) for row in answer["rows"]] == [("a", None), ("b", 1000)]
    assert answer["summary"]["untimed_other"] == 1
