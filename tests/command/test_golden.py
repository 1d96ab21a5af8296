"""A tape that the real recorder wrote stays readable, by both decoders."""

import csv
from collections import Counter
from pathlib import Path

import pytest
from command.records import by_launch, launch_rows
from support import tapefile
from support.recording import number_or_text

TAPE = Path(__file__).parents[1] / "golden" / "format1.ktape"
MARKS = {tapefile.STEP: "step", tapefile.PAUSE: "pause", tapefile.RESUME: "resume"}


def typed(rows):
    return [{name: number_or_text(cell) for name, cell in row.items()} for row in rows]


def golden_rows(tape):
    with tape.with_suffix(".csv").open(newline="") as file:
        return list(csv.DictReader(file))


def in_columns_of(wanted, rows):
    return [{name: row[name] for name in wanted[0]} for row in rows]


WANTED = typed(golden_rows(TAPE))


def test_the_command_reads_it_whole(kerntape):
    assert kerntape("dump", TAPE).stderr == ""
    assert in_columns_of(WANTED, typed(kerntape.csv("dump", TAPE))) == WANTED


def test_the_second_decoder_reads_it_whole():
    tape = tapefile.read(TAPE)
    rows = launch_rows(tape)
    for row in rows:
        row["name"] = row["name"].replace("_Z5scalePf", "scale(float*)")
    assert in_columns_of(WANTED, rows) == by_launch(WANTED)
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


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("errands", "copy fill event_record stream_wait sync poll alloc free instantiate waiting"),
        ("nccl", "collective nccl graph module context"),
        ("ranges", "range mark card"),
    ],
)
def test_tapes_with_other_calls_are_read_whole(name, kinds, kerntape):
    tape = TAPE.with_stem(f"format1_{name}")
    wanted = golden_rows(tape)
    assert set(kinds.split()) <= {row["kind"] for row in wanted}
    rows = kerntape.csv("dump", tape)
    assert in_columns_of(wanted, rows) == wanted
    assert any(row["call_site"] for row in rows) and tapefile.read(tape).closed


def test_a_long_tape_is_read_whole_by_both_decoders(kerntape):
    folder = TAPE.with_name("format1_long")
    wanted = golden_rows(folder)
    rows = kerntape.csv("stats", folder)
    assert in_columns_of(wanted, rows) == wanted
    launches = {"a": 120_000, "b": 78_000, "graph 1": 2000, "x": 2000, "y": 2000}
    assert {row["name"]: int(row["launches"]) for row in rows[1:]} == launches
    assert [
        row["progress"] for row in kerntape.csv("dump", folder, "--from", "1.3s") if row["progress"]
    ][-2:] == ["running", "finished"]

    files = sorted(folder.iterdir())
    (summary,), *segments = (list(tapefile.frames(path.read_bytes())) for path in files)
    (head,) = summary["frame"]
    summarised = sum(row["launches"] for row in summary["summary"] if row["node"] is None)
    assert head["summarises"] and summarised == head["first_launch"]
    assert files[1].name == f"long.seg{head['segment'] + 1:06}.ktape"
    assert summarised + sum(len(f["launch"]) for frames in segments for f in frames) == 200_001
    (info,) = kerntape.rows("info", folder)
    assert (info["job"], info["restart"], info["closed"]) == ("41", 2, True)


def test_what_later_frames_repeat_is_read_once(kerntape, tmp_path):
    whole = TAPE.with_stem("format1_stall")
    wanted = golden_rows(whole)
    rows = kerntape.csv("dump", whole)
    assert in_columns_of(wanted, rows) == wanted
    tape = tapefile.read(whole)
    assert len(tape.open_calls) == 1 and [row["launch"] for row in tape.progress] == [0, 1, 2]

    repeats = [
        frame
        for frame in tapefile.frames(whole.read_bytes())
        if any(row["repeated"] for row in frame["open_call"])
    ]
    assert len(repeats) == 3
    (rest := tmp_path / "rest.ktape").write_bytes(b"".join(map(tapefile.encode_frame, repeats)))
    rows = kerntape.csv("dump", rest)
    assert sorted((row["kind"], row["progress"]) for row in rows if row["kind"] != "damage") == [
        ("progress", "running"),
        ("waiting", ""),
    ]


@pytest.mark.parametrize("name", ["blocks", "loss", "columns"])
def test_later_tapes_are_read_whole(name, kerntape):
    tape = TAPE.with_stem(f"format1_{name}")
    wanted = golden_rows(tape)
    assert in_columns_of(wanted, kerntape.csv("dump", tape)) == wanted


def test_captured_blocks_and_their_device(kerntape):
    """The simulator runs block i of n on SM i mod 16, for the last (i + 1) / n of its kernel."""
    path = TAPE.with_stem("format1_blocks")
    truth = [(i % 16, 640_000 - 32_000 * (i + 1), 32_000 * (i + 1)) for i in range(20)]
    assert [capture.blocks for capture in tapefile.read(path).captures] == [truth, truth]
    rows = kerntape.rows("blocks", path, "--table", "blocks")
    rows.sort(key=lambda row: (row["launch_id"], row["block"]))
    assert [(row["sm"], row["start_ns"], row["ns"]) for row in rows] == truth + truth
    (info,) = kerntape.rows("info", path)
    for device in (info["devices"][1], tapefile.read(path).devices[1]):
        assert device["mig_uuid"].startswith("MIG-") and device["compute_minor"] == 1
        assert (device["idle_bias_ns"], device["graph_bias_ns"]) == (1536, 512)


def test_what_was_lost_is_counted(kerntape):
    path = TAPE.with_stem("format1_loss")
    (info,), losses = kerntape.rows("info", path), tapefile.read(path).losses
    assert (info["launches"], info["lost"]) == (3, 500) == (3, sum(row["count"] for row in losses))
    assert info["lost_calls"] == sum(row["calls"] for row in losses) > 0
