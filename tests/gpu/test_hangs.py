"""Nothing hangs where a launch can block behind a gate, or beside another profiler."""

import shutil
import sys

import pytest
from reference import job
from support.recording import BUILD, run

DRIVE = BUILD / "tests/hosts/drive"
SCRIPTS = {
    "full queue": ("launch:a:300000000 launch:b:10000:6000 sync", {"a": 1, "b": 6000}),
    "first launch behind a busy GPU": (
        "stream:1 launch:a:500000000 stream:2 launch:b:1000 sync",
        {"a": 1, "b": 1},
    ),
    "two threads on one stream": ("stream:1 together{:2 launch:a:5000:3000 } sync", {"a": 6000}),
    "green context": (
        "launch:a green launch:b:1000:50 sync:stream destroy:green launch:a sync",
        {"a": 2, "b": 50},
    ),
    "contexts in turn": ("repeat{:3 context launch:a:1000:50 destroy:context }", {"a": 150}),
}


@pytest.mark.parametrize(
    "variables", [{}, {"CUDA_DEVICE_MAX_CONNECTIONS": 1}, {"CUDA_LAUNCH_BLOCKING": 1}], ids=str
)
@pytest.mark.parametrize("case", SCRIPTS)
def test_driver_program(case, variables, tapes):
    script, counts = SCRIPTS[case]
    done = tapes.record([DRIVE, *script.split()], KERNTAPE_TIMING="all", **variables)
    assert (done.stdout, done.stderr) == ("", "") and tapes.counts() == counts
    assert all(row["gpu_ns"] is not None for row in tapes.kernels())


@pytest.mark.alone
def test_under_ncu(tapes):
    if not shutil.which("ncu"):
        pytest.skip("no ncu")
    profiler = ["ncu", "--clock-control", "none", "--metrics", "gpu__time_duration.sum"]
    done = tapes.record([*profiler, DRIVE, "launch:a:1000:5", "sync"])
    assert done.stdout.count("gpu__time_duration.sum") == 5 and "kerntape_" not in done.stdout
    assert tapes.counts() == {"a": 5}


def test_beside_torch_profiler(tapes):
    program = (
        "import torch\n"
        "x = torch.ones(1000, device='cuda')\n"
        "with torch.profiler.profile() as session:\n"
        "    for _ in range(300): x.neg_()\n"
        "    torch.cuda.synchronize()\n"
        "print(sum('neg_kernel' in event.name for event in session.events()))\n"
    )
    assert tapes.record([sys.executable, "-c", program]).stdout == "300\n"
    assert [count for name, count in tapes.counts().items() if "neg_kernel" in name] == [300]


def test_launch_blocking_in_pytorch(tapes):
    command = job("launch_bound", "--steps", 1)
    assert tapes.record(command, CUDA_LAUNCH_BLOCKING=1).stdout == run(command).stdout
    assert tapes.info()["untimed_rough"] > 1000
