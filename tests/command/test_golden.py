"""A tape that the real recorder wrote stays readable, by both decoders."""

import csv
from collections import Counter
from pathlib import Path

from command.records import by_launch, launch_rows
from support import tapefile
from support.recording import number_or_text

TAPE = Path(__file__).parents[1] / "golden" / "format1.ktape"
MARKS = {tapefile.STEP: "step", tapefile.PAUSE: "pause", tapefile.RESUME: "resume"}


def typed(rows):
    return [{name: number_or_text(cell) for name, cell in row.items()} for row in rows]


with TAPE.with_suffix(".csv").open(newline="") as file:
    WANTED = typed(csv.DictReader(file))


def in_golden_columns(rows):
    return [{name: row[name] for name in WANTED[0]} for row in rows]


def test_the_command_reads_it_whole(kerntape):
    assert kerntape("dump", TAPE).stderr == ""
    assert in_golden_columns(typed(kerntape.csv("dump", TAPE))) == WANTED


def test_the_second_decoder_reads_it_whole():
    tape = tapefile.read(TAPE)
    rows = launch_rows(tape)
    for row in rows:
        row["name"] = row["name"].replace("_Z5scalePf", "scale(float*)")
    assert in_golden_columns(rows) == by_launch(WANTED)
    others = [(MARKS[mark["kind"]], mark["time_ns"], None) for mark in tape.marks]
    others += [("note", note["time_ns"], note["text"]) for note in tape.notes]
    wanted = [row for row in WANTED if row["launch_id"] is None]
    assert sorted(others) == sorted((r["kind"], r["host_start_ns"], r["text"]) for r in wanted)


def test_both_decoders_describe_the_same_process(kerntape):
    tape, (info,) = tapefile.read(TAPE), kerntape.rows("info", TAPE)
    for name in ("host", "pid", "rank", "program", "start_ns", "end_ns", "closed", "cost_ns"):
        assert info[name] == getattr(tape, name)
    assert (tape.host, tape.rank, tape.closed) == ("golden", 1, True) and tape.cost_ns > 0
    assert {each["name"]: each["value"] for each in info["settings"]} == tape.settings
    for name in ("name", "bracket", "idle_bias_ns", "graph_bias_ns", "bias_error_ns"):
        assert info["devices"][0][name] == tape.devices[0][name]


def test_it_holds_what_the_job_did():
    """Against the script in tests/golden/README.md, since the CSV came from the command."""
    assert Counter(row["name"] or row["kind"] for row in WANTED) == {
        **{"scale(float*)": 5, "slow": 1, "many": 90, "ncclDevKernel_AllReduce": 2},
        **{"graph 1": 12, "graph 2": 2, "a": 24, "b": 6},
        **{"step": 2, "pause": 1, "resume": 1, "note": 1},
    }
    timed = [row for row in WANTED if row["timing"] == "timed" and row["kind"] == "kernel"]
    assert {(row["name"], row["node"], row["gpu_ns"]) for row in timed} == {
        *[("scale(float*)", None, 3200), ("slow", None, 200_000_000), ("many", None, 1024)],
        *[("a", 0, 32000), ("b", 1, 64000), ("a", 2, 96000)],
    }
    assert {row["timing"] for row in WANTED} == {"timed", "rough", "not_sampled", None}
    assert any(row["weight"] > 1 for row in timed) and any(row["window"] for row in WANTED)
