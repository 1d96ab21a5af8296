"""Every reading command takes the same filters."""

import random

import pytest
from command.driver import launch
from support.tapefile import START_NS, Tape, encode

MS = 10**6
NAMES = {"_Z4gemmPf": "gemm(float*)", "_Z4gemmPd": "gemm(double*)", "softmax": "softmax"}
CASES = {
    "--kernel gemm": lambda e: "gemm" in e["name"],
    "--kernel (float*) --kernel soft": lambda e: e["name"] != "gemm(double*)",
    "--rank 1": lambda e: e["rank"] == 1,
    "--rank 0,2-5": lambda e: e["rank"] in (0, 2),
    "--stream 0-2,4 --stream=7": lambda e: e["stream"] in (0, 1, 2, 4, 7),
    "--device 1": lambda e: e["device"] == 1,
    "--from 1.5s": lambda e: e["at_ms"] >= 1500,
    "--from 0 --to 700000us": lambda e: e["at_ms"] < 700,
    "--rank 2 --from 0.02m --to 2000ms": lambda e: e["rank"] == 2 and 1200 <= e["at_ms"] < 2000,
    "--kernel gemm --device 0 --stream 3": lambda e: (
        "gemm" in e["name"] and (e["device"], e["stream"]) == (0, 3)
    ),
}


@pytest.mark.parametrize("flags", CASES)
def test_filters(kerntape, flags):
    rng, wanted_ns = random.Random(6), []
    # The tape that began first is neither the first file nor of a rank that a filter names.
    for file, (rank, began_ms) in enumerate([(0, 300), (1, 100), (None, 0), (2, 500)]):
        tape = Tape(rank=rank, start_ns=START_NS + began_ms * MS)
        for at_ms in range(began_ms, 3000, 10):
            name, gpu_ns = rng.choice(list(NAMES)), rng.randrange(10**6)
            site = {"stream": rng.randrange(8), "device": rng.choice([0, 1, None])}
            tape.launches.append(launch(name, gpu_ns, at_ms * MS, **site))
            if CASES[flags](site | {"name": NAMES[name], "rank": rank, "at_ms": at_ms}):
                wanted_ns.append(gpu_ns)
        kerntape.write(tape, f"kerntape-out/{file}.ktape")
    assert wanted_ns
    assert [row["gpu_ns"] for row in kerntape.rows("dump", *flags.split())] == wanted_ns
    assert sum(row["total_ns"] for row in kerntape.rows("stats", *flags.split())) == sum(wanted_ns)
    assert sum(row["launches"] for row in kerntape.rows("info", *flags.split())) == len(wanted_ns)


def test_no_match_is_an_answer(kerntape):
    kerntape.write([launch()])
    assert "No launch passes the filters" in kerntape("stats", "--kernel", "absent").stdout
    assert kerntape("stats", "--kernel", "absent", "--format", "csv").stdout.startswith("name,")
    assert kerntape.rows("dump", "--kernel", "absent") == []
    assert "no tape has one of these ranks" in kerntape("info", "--rank", "0").stderr


def test_a_loss_is_reported_under_any_filter(kerntape):
    loss = {"time_ns": START_NS, "count": 3, "tid": 0, "reason": "full"}
    kerntape.write(Tape([launch()], losses=[loss]))
    answer = kerntape.json("dump", "--kernel", "kernel")
    assert ([row["kind"] for row in answer["rows"]], answer["summary"]["lost"]) == (["kernel"], 3)
    assert "lost 3 launches" in kerntape("stats", "--kernel", "kernel").stderr


def test_a_time_filter_works_on_a_pipe(kerntape):
    tape = encode(Tape([launch("early"), launch("late", at_ns=5 * MS)]), 1)
    rows = kerntape.rows("stats", "/dev/stdin", "--from", "1ms", feed=tape)
    assert [row["name"] for row in rows] == ["late"]
