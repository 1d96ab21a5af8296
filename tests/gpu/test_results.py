"""The job computes the same with the library as without it."""

from reference import job
from support.recording import run


def test_llama_losses_are_bit_identical(tapes):
    command = job("deterministic_llm", "--steps", 10)
    losses = run(command).stdout.split()
    assert len(set(losses)) == 10
    assert tapes.record(command, KERNTAPE_TIMING="all").stdout.split() == losses
