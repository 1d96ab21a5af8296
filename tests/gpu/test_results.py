"""The job computes the same with the library as without it."""

import pytest
from reference import job
from support.recording import run


def test_llama_losses_are_bit_identical(tapes):
    command = job("deterministic_llm", "--steps", 10)
    losses = run(command).stdout.split()
    assert len(set(losses)) == 10
    assert tapes.record(command, KERNTAPE_TIMING="all").stdout.split() == losses


@pytest.mark.parametrize("name", ["jax_training", "decode"])
def test_graph_job(name, tapes):
    command = job(name, "--steps", 20)
    assert tapes.record(command).stdout == run(command).stdout
    graphs = tapes.of_kind("graph")
    print(f"{name}: {len(graphs)} graph launches")
    assert len(graphs) >= 19 and any(row["gpu_ns"] for row in graphs)
