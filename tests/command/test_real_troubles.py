"""`blocks`, `hang` and `ranks` on tapes of the GPU tests' jobs, whose truth is known."""

from pathlib import Path

import pytest

TAPES = Path(__file__).parents[1] / "tapes"
MS = 10**6


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ten", {"verdict": "unbalanced", "slowest_block": 9, "launches": 1}),
        ("varied", {"verdict": "blocks_differ", "captured_blocks": 20000}),
        ("attention", {"verdict": "unbalanced", "reason": "order"}),
    ],
)
def test_blocks(kerntape, name, expected):
    (row,) = kerntape.rows("blocks", TAPES / f"blocks/{name}.ktape")
    assert {column: row[column] for column in expected} == expected


def test_reordering_saved_what_was_predicted(kerntape):
    (before,) = kerntape.rows("blocks", TAPES / "blocks/attention.ktape")
    (after,) = kerntape.rows("blocks", TAPES / "blocks/reordered.ktape")
    assert before["reorder_saves_ns"] == pytest.approx(before["gpu_ns"] - after["gpu_ns"], rel=0.1)
    assert after["tail_ns"] < before["tail_ns"] / 3 and after["reason"] != "order"


def test_the_report_names_the_imbalance(kerntape):
    tape = TAPES / "blocks/attention.ktape"
    (row,) = kerntape.rows("report", tape)
    assert (row["finding"], row["share"]) == ("unbalanced_sms", pytest.approx(0.28, abs=0.01))
    assert row["next"].startswith("kerntape blocks ")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("sleep", {"verdict": "never_entered", "sequence": 5, "site": "hanging.py:35 (train)"}),
        ("skip", {"verdict": "skipped", "skipped_sequence": 5, "call": "ncclAllReduce"}),
        ("size", {"verdict": "size_mismatch", "own_bytes": 2 << 20, "bytes": 4 << 20}),
        ("spin", {"verdict": "kernel_stuck", "certainty": "certain", "victim_ranks": "0,2"}),
        ("kill", {"verdict": "died", "victim_ranks": "0,2"}),
    ],
)
def test_hang(kerntape, name, expected):
    (row,) = kerntape.rows("hang", TAPES / "hang" / name)
    assert row["rank"] == 1 and {column: row[column] for column in expected} == expected


def test_a_rank_that_sleeps(kerntape):
    answer = kerntape.json("ranks", TAPES / "ranks/sleep")
    first = answer["rows"][0]
    assert (first["rank"], first["cause"]) == (1, "host_stall") and "load_batch" in first["site"]
    assert first["delay_ns"] / answer["summary"]["steps"] == pytest.approx(200 * MS, rel=0.25)


def test_a_rank_with_more_work(kerntape):
    first = kerntape.rows("ranks", TAPES / "ranks/work")[0]
    assert (first["rank"], first["cause"]) == (1, "more_work")


@pytest.mark.parametrize("name", ["sleep", "work"])
def test_ddp_ranks_wait_in_the_all_reduce(kerntape, name):
    first = kerntape.rows("ranks", TAPES / "ranks" / name)[0]
    assert [first["operation"], *(hop["operation"] for hop in first["hops"])] == ["AllReduce"] * 2


def test_the_waits_are_those_that_finished(kerntape):
    first, other = kerntape.rows("ranks", TAPES / "ranks/work")
    assert first["hops"][0]["wait_ns"] == pytest.approx(1940 * MS, rel=0.02)
    assert other["waiting_ns"] == pytest.approx(1940 * MS, rel=0.02)


def test_ranks_on_a_job_with_a_killed_rank(kerntape):
    summary = kerntape.summary("ranks", TAPES / "hang/kill")
    assert (summary["verdict"], summary["missing"]) == ("cannot_tell", [])
    assert summary["without_collectives"] == [{"first": 1, "last": 1}]
    assert summary["quiet_ns"] > 5000 * MS


@pytest.mark.parametrize("name", ["kill", "size", "skip", "sleep", "spin"])
def test_a_few_steps_before_a_hang_get_no_rank_blamed(kerntape, name):
    assert kerntape.summary("ranks", TAPES / "hang" / name)["blamed"] == 0


def test_every_real_tape_has_a_bias_of_a_few_microseconds(kerntape):
    """A calibration that was disturbed would put all of a tape's times wrong."""
    for tape in kerntape.rows("info", TAPES):
        for device in tape["devices"]:
            biases = device["idle_bias_ns"], device["backlog_bias_ns"]
            assert all(1000 < bias < 5000 for bias in biases), tape["path"]
