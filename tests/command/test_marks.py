"""Steps, pauses and resumptions."""

from command.driver import launch
from support import tapefile
from support.tapefile import PAUSE, RESUME, START_NS, STEP, Tape


def marked(*kinds, pid=100):
    marks = [{"kind": kind, "time_ns": START_NS + n, "tid": n} for n, kind in enumerate(kinds)]
    return Tape([launch()], pid=pid, marks=marks)


def test_dump_gives_each_mark_of_a_known_kind(kerntape):
    tape = marked(PAUSE, RESUME, 0, tapefile.KERNEL, 77, STEP)
    assert tapefile.read(kerntape.write(tape)) == tape
    _, *rows = kerntape.rows("dump")
    assert [(row["kind"], row["host_start_ns"] - START_NS, row["tid"]) for row in rows] == [
        ("pause", 0, None),
        ("resume", 1, 1),
        ("step", 5, 5),
    ]
    lines = kerntape("dump").stdout.splitlines()[2:]
    assert [line.split()[-1] for line in lines] == ["(pause)", "(resume)", "(step)"]


def test_they_are_counted_and_are_no_launches(kerntape):
    kerntape.write(marked(STEP, PAUSE, RESUME, STEP, STEP), "kerntape-out/a.ktape")
    kerntape.write(marked(PAUSE, pid=101), "kerntape-out/b.ktape")
    answer = kerntape.json("info")
    counts = [
        (r["launches"], r["steps"], r["pauses"]) for r in [*answer["rows"], answer["summary"]]
    ]
    assert counts == [(1, 3, 1), (1, 0, 1), (2, 3, 2)]
    assert "paused       2 times, and launches then are not counted" in kerntape("stats").stdout


def test_a_time_filter_applies_to_them(kerntape):
    kerntape.write(marked(STEP, STEP, STEP, STEP))
    assert [row["tid"] for row in kerntape.rows("dump", "--from", "1ns", "--to", "3ns")] == [1, 2]
