"""However the process ends, its finished launches are on the tape, with their GPU times."""

import signal

import pytest
from support.recording import BUILD


@pytest.mark.parametrize("program", ["launches_static", "launches_shared"])
@pytest.mark.parametrize("ending", ["exit", "reset", "_exit", "kill"])
def test_no_finished_launch_is_lost(program, ending, tapes):
    status = -signal.SIGKILL if ending == "kill" else 0
    tapes.record([BUILD / "tests" / program, ending], status=status, KERNTAPE_TIMING="all")
    rows = [row for row in tapes.kernels() if row["result"] == 0]
    assert len(rows) == (302 if ending == "reset" else 301)
    assert all(row["gpu_ns"] for row in rows)
    assert tapes.info()["closed"] == (ending != "kill")
