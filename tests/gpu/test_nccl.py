"""Real NCCL ranks on one GPU."""

import re
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.collectives import SCENARIOS, check, check_ties, play
from support.recording import run

TYPE_BYTES = [1, 1, 4, 4, 8, 8, 2, 4, 8, 2]
COLLECTIVES = [
    ("AllReduce", 4000),
    ("Broadcast", 4000),
    ("AllGather", 600),
    ("ReduceScatter", 400),
    ("Reduce", 280),
]
ISSUED = {
    "world": COLLECTIVES,
    "new_group": COLLECTIVES,
    "batched": [("Send", 444), ("Recv", 444), ("Send", 888), ("Recv", 888)],
    "ctypes": [("AllReduce", 4 * 4321)] * 3,
    "graph": [("AllReduce", 4 * 555)] * 3,
}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_c_program(scenario, tapes, path_with_nccl):
    job = "nccl_job_dlopen" if SCENARIOS.index(scenario) % 2 else "nccl_job"
    check(play(tapes, scenario, 2, job, LD_LIBRARY_PATH=path_with_nccl), tapes.dump())


def two_ranks(start, store, **variables):
    script = Path(__file__).with_name("jobs") / "distributed.py"

    def rank(number):
        log = {
            "NCCL_DEBUG": "INFO",
            "NCCL_DEBUG_SUBSYS": "COLL",
            "NCCL_DEBUG_FILE": f"{store}.{number}",
        }
        return start(
            [sys.executable, script, number, store], RANK=number, **log, **variables
        ).stdout

    with ThreadPoolExecutor() as pool:
        return list(pool.map(rank, range(2)))


def logged(path):
    """NCCL's own account of the calls that it was given."""
    lines = re.findall(
        r"(\w+): opCount \w+ sendbuff .* count (\d+) datatype (\d+)", Path(path).read_text()
    )
    return [(name, int(count) * TYPE_BYTES[int(kind)]) for name, count, kind in lines]


def brief(row):
    return row["api"].removeprefix("nccl").replace("Bcast", "Broadcast"), row["bytes"]


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"SPLIT": 1, "CUDA_DEVICE_MAX_CONNECTIONS": 1},
        {"SPLIT": 1, "TORCH_NCCL_USE_COMM_NONBLOCKING": 1},
    ],
    ids=["blocking", "split", "non-blocking"],
)
def test_pytorch(variables, tapes, tmp_path):
    with ThreadPoolExecutor() as pool:
        bare = pool.submit(two_ranks, run, tmp_path / "bare", **variables)
        assert two_ranks(tapes.record, tmp_path / "store", **variables) == bare.result()
    rows = tapes.dump()
    check_ties(rows)
    numbered = []
    for rank in range(2):
        ours = [row for row in rows if row["kind"] == "collective" and row["rank"] == rank]
        by_part = defaultdict(list)
        for row in ours:
            by_part[row["range"]].append(row)
        assert {name: list(map(brief, by_part[name])) for name in ISSUED} == ISSUED
        # NCCL logs a captured call once, and not its replays.
        assert [brief(row) for row in ours if row not in by_part["graph"][1:]] == logged(
            tmp_path / f"store.{rank}"
        )
        assert [brief(row) for row in ours].count(("AllReduce", 4 * 257 * 128)) == 4  # gradients
        assert (
            len({by_part[name][0]["communicator"] for name in ("world", "new_group", "ctypes")})
            == 3
        )
        assert all(
            row["communicator"] and (row["comm_rank"], row["comm_size"]) == (rank, 2)
            for row in ours
        )
        numbered.append([(row["communicator"], row["sequence"], *brief(row)) for row in ours])
    assert numbered[0] == numbered[1]
    shared = defaultdict(list)
    for communicator, sequence, name, _ in numbered[0]:
        shared[communicator, name if name in ("Send", "Recv") else None].append(sequence)
    assert all(sequences == list(range(len(sequences))) for sequences in shared.values())
    print(tapes.read("comms", form="text"))
