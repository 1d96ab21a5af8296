"""The job computes the same with the library as without it."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from reference import job
from support.recording import BUILD, Tapes, run

FRAMEWORKS = Path(__file__).with_name("jobs") / "frameworks.py"
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2]
TORCHRUN += [
    "--rdzv-backend",
    "c10d",
    "--rdzv-endpoint",
    "127.0.0.1:0",
    "--local-addr",
    "127.0.0.1",
]
SCRIPTS = "forked_workers spawned_workers reduce_overhead generate capture_beside_threads"
JOBS = {
    **{name: [*TORCHRUN, FRAMEWORKS, name] for name in ("ddp", "fsdp")},
    **{name: [sys.executable, FRAMEWORKS, name] for name in [*SCRIPTS.split(), "numba_kernel"]},
    **{name: job(name, "--steps", 10) for name in ("jax_training", "cupy_kernels")},
    **{name: [BUILD / "tests/teamwork", name] for name in ("cooperative", "cluster", "green")},
    "graph_update": [BUILD / "tests/graphs", "updates"],
}


def compare(command, folder):
    """Runs it bare, at the defaults and with every launch timed. Returns its output and tapes."""
    ways = {timing: Tapes(folder / timing) for timing in ("auto", "all")}
    with ThreadPoolExecutor(len(ways) + 1) as pool:
        bare = pool.submit(run, command, timeout=240)
        recorded = [
            pool.submit(tapes.record, command, KERNTAPE_TIMING=timing, timeout=240)
            for timing, tapes in ways.items()
        ]
    output = bare.result().stdout
    for done, tapes in zip(recorded, ways.values(), strict=True):
        assert done.result().stdout == output and "kerntape:" not in done.result().stderr
        assert all(info["closed"] and not info["lost"] for info in tapes.infos())
    assert output and ways["auto"].counts()
    return output, ways["auto"]


def test_llama_losses_are_bit_identical(tmp_path):
    losses, _ = compare(job("deterministic_llm", "--steps", 10), tmp_path)
    assert len(set(losses.split())) == 10


@pytest.mark.parametrize("name", JOBS)
def test_a_way_of_using_the_gpu(name, tmp_path):
    _, tapes = compare(JOBS[name], tmp_path)
    if name in ("ddp", "fsdp"):
        assert {row["rank"] for row in tapes.of_kind("collective")} == {0, 1}
    if name in ("reduce_overhead", "capture_beside_threads"):
        assert tapes.info()["graph_launches"] >= 50


def test_a_device_side_assert_reaches_the_job_as_the_same_error(tmp_path):
    errors, tapes = compare([sys.executable, FRAMEWORKS, "device_assert"], tmp_path)
    assert errors.count("device-side assert triggered") == 3
    (row,) = json.loads(tapes.read("hang", form="json"))["rows"]
    assert (row["verdict"], row["error"]) == ("fault", 710)
