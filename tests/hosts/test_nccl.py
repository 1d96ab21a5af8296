"""NCCL's calls, on simulated ranks."""

import struct

import pytest
from support.collectives import SCENARIOS, check, play
from support.recording import BUILD

pytestmark = pytest.mark.skipif(
    not (BUILD / "tests/nccl_job").exists(), reason="built without nccl.h"
)


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize(("job", "ranks"), [("nccl_job", 2), ("nccl_job_dlopen", 3)])
def test_every_operation_is_numbered_and_tied(job, ranks, scenario, tapes):
    check(play(tapes, scenario, ranks, job), tapes.dump())


def test_one_thread_that_drives_several_devices(tapes):
    pairs = check(play(tapes, "all-devices", 1, KERNTAPE_SIM_DEVICES=3), tapes.dump())
    device_of = {row["batch"]: row["device"] for row in tapes.kernels()}
    assert len(device_of) == 9 and all(
        device_of[row["batch"]] == row["comm_rank"] for _, row in pairs
    )


def test_a_communicator_of_one_rank_has_no_kernels(tapes):
    check(play(tapes, "collectives", 1), tapes.dump())
    assert not any(row["batch"] for row in tapes.kernels())


def test_creation_and_ending_are_recorded_with_the_identity(tapes):
    issued = [line for line in play(tapes, "split", 3) if line["rank"] == 1]
    rows = tapes.dump("--rank", "1")
    calls = [row for row in rows if row["kind"] == "nccl"]
    assert [row["api"] for row in calls] == [
        line["api"] for line in issued if "ncclComm" in line["api"]
    ]
    used = {row["communicator"] for row in rows if row["kind"] == "collective"}
    assert {row["communicator"] for row in calls} == used
    assert all(row["parent"] in used for row in calls if row["api"] == "ncclCommSplit")


def test_a_failed_call_is_recorded_without_a_number(tapes):
    play(tapes, "failing")
    failed = [row for row in tapes.of_kind("collective") if row["result"]]
    assert sorted(row["api"] for row in failed) == [
        "ncclAllReduce",
        "ncclBroadcast",
        "ncclBroadcast",
    ]
    assert all(row["sequence"] is None and row["rank"] == 0 for row in failed)


def draw_of(communicator, sequence):
    """From 0 to 1. Ranks that run different releases share their samples only while this stays."""
    value = 0xCBF29CE484222325
    for byte in struct.pack("<3Q", 0, int(str(communicator).zfill(16), 16), sequence):
        value = (value ^ byte) * 0x100000001B3 % 2**64
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        value = (value ^ value >> shift) * factor % 2**64
    return (value >> 32) / 2**32


def test_all_ranks_sample_by_the_same_draw(tapes):
    """So whatever one rank times against long odds, a rank with shorter ones times too."""
    # With cheap timings the budget must be tiny, and one that loses its core spends all of it.
    costly = {"KERNTAPE_BRACKET": "events", "KERNTAPE_SIM_FAULTS": "cuEventRecord/2000:block=1ms"}
    play(tapes, "many", 3, KERNTAPE_BUDGET="0.4%", **costly)
    rows = tapes.dump()
    draws = {
        (row["rank"], row["batch"]): draw_of(row["communicator"], row["sequence"])
        for row in rows
        if row["kind"] == "collective"
    }
    sampled = [row for row in rows if row["kind"] == "kernel" and row["batch"] and row["weight"]]
    assert {row["rank"] for row in sampled if row["weight"] > 1} == {0, 1, 2}
    assert all(draws[row["rank"], row["batch"]] * row["weight"] < 1 for row in sampled)
    assert 0.45 < sum(draws.values()) / len(draws) < 0.55


def test_a_call_that_does_not_return_is_noted(tapes):
    play(tapes, "collectives", KERNTAPE_SIM_FAULTS="cuLibraryLoadData:block=400ms")
    assert {"ncclCommInitRank", "cuLibraryLoadData"} == {
        row["api"] for row in tapes.of_kind("waiting")
    }
