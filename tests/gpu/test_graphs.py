"""Kernels inside graphs are counted and timed, and the copies that time them change no result."""

import pytest
from reference import job
from support.recording import BUILD, run


@pytest.mark.parametrize("name", ["jax_training", "decode"])
def test_python_job(name, tapes, cupti):
    command = job(name, "--steps", 200)
    assert tapes.record(command, **cupti.variables).stdout == run(command).stdout
    info, counts = tapes.info(), tapes.counts()
    timed = [row for row in tapes.kernels() if row["graph"] and row["timing"] == "timed"]
    print(
        f"{name}: {info['graph_launches']} replays, {counts.total()} kernels,",
        len(timed),
        "timed in graphs",
        info["notes"],
    )
    assert info["graph_launches"] >= 199 and timed
    assert counts == cupti.counts()


@pytest.mark.parametrize(
    "scenario", ["streams", "setters", "hot_setter", "updates", "programmatic", "allocating"]
)
def test_copies_change_no_result(scenario, tapes, cupti):
    command = [BUILD / "tests/graphs", scenario]
    recorded = tapes.record(command, KERNTAPE_TIMING="all", **cupti.variables)
    assert recorded.stdout == run(command).stdout
    assert tapes.counts() == cupti.counts()
    copies = {row["launch_id"] for row in tapes.kernels() if row["timing"] == "timed"}
    notes = [row["text"] for row in tapes.of_kind("note") if "graph" in row["text"]]
    print(f"{scenario}: {len(copies)} of 361 replays ran a copy", notes)
    if scenario == "allocating":
        assert not copies and "allocation nodes" in notes[0]
    else:
        assert len(copies) >= 5 and not notes
