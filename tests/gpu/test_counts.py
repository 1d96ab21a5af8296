"""Every launch is seen, once: the count of each kernel equals CUPTI's in the same run."""

import pytest
from reference import job
from support.recording import BUILD, run

PROGRAMS = ["launches_static", "launches_shared", "launches_per_thread"]


@pytest.mark.parametrize(
    "name", ["llm", "resnet", "compiled", "triton_kernel", "cupy_kernels", "data_loader"]
)
def test_python_job(name, tapes, cupti):
    tapes.record(job(name), **cupti.variables)
    counts = tapes.counts()
    print(f"{name}: {counts.total()} launches of {len(counts)} kernels")
    assert counts and counts == cupti.counts()
    assert tapes.info()["closed"]


@pytest.mark.parametrize("program", PROGRAMS)
def test_cuda_program(program, tapes, cupti):
    command = [BUILD / "tests" / program]
    assert tapes.record(command, **cupti.variables).stdout == run(command).stdout
    assert tapes.counts().total() == 301
    assert tapes.counts() == cupti.counts()


@pytest.mark.parametrize("program", PROGRAMS)
def test_records_say_how_it_was_launched(program, tapes):
    tapes.record([BUILD / "tests" / program])
    rows = tapes.kernels()
    first = {row["name"].split("(")[0]: row for row in reversed(rows) if row["result"] == 0}
    suffix = "_ptsz" if program == "launches_per_thread" else ""
    if program == "launches_static":
        assert all(row["api"] == row["driver_api"] for row in rows)
    else:
        assert first["chevrons"]["api"].lstrip("_") == "cudaLaunchKernel" + suffix
        assert first["plain"]["api"] == "cudaLaunchKernel" + suffix
        assert first["extended"]["api"] == "cudaLaunchKernelExC" + suffix
        assert first["cooperative"]["api"] == "cudaLaunchCooperativeKernel" + suffix
    shape = [first["chevrons"][key] for key in ("grid_x", "grid_y", "block_x")]
    assert shape == [2, 3, 32] and first["chevrons"]["dynamic_shared_bytes"] == 128
    assert first["chevrons"]["registers"] > 0
    assert first["extended"]["cluster_x"] == (
        2 if tapes.info()["devices"][0]["compute_major"] >= 9 else None
    )
    streams = {row["stream"] for row in rows if (row["name"] or "").startswith("threaded")}
    assert len(streams) == (4 if suffix else 1)
    assert sum(row["result"] != 0 for row in rows) == 1
