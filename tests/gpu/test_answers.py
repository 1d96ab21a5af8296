"""`report`, `steps` and `diff` on real jobs, at default settings."""

import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.findings import FIRST_FINDINGS, check_report
from support.recording import KERNTAPE, Tapes, run

STEPPING = ["llm", "resnet", "launch_bound", "overlap", "jax_training", "decode"]
SECONDS = {"llm": 5, "late_compilation": 4, "overlap": 1, "jax_training": 1, "decode": 1}
LENGTHS = {name: ["--seconds", SECONDS.get(name, 2.5)] for name in [*FIRST_FINDINGS, *STEPPING]}
LENGTHS |= {"convolution": ["--steps", 700], "large_convolution": ["--steps", 700]}


def job(name, *flags):
    return [sys.executable, Path(__file__).with_name("jobs") / "troubles.py", name, *flags]


def side_by_side(function, items):
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(function, items))


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Each job's tapes and its count of steps. They import together, and then take turns."""
    if "PYTEST_XDIST_WORKER" in os.environ:
        pytest.fail("run this file without -n: each worker would start all the jobs on one GPU")
    folder = tmp_path_factory.mktemp("jobs")

    def record(name):
        tapes, connections = Tapes(folder / name), 1 if name == "overlap" else None
        command = job(name, *LENGTHS[name], "--turns", folder / "turns")
        done = tapes.record(command, timeout=400, CUDA_DEVICE_MAX_CONNECTIONS=connections)
        return tapes, int(done.stdout)

    return dict(zip(LENGTHS, side_by_side(record, LENGTHS), strict=True))


def first_finding(a, b):
    print(run([KERNTAPE, "diff", a, b]).stdout)
    return json.loads(run([KERNTAPE, "diff", a, b, "--format", "json"]).stdout)["summary"][
        "findings"
    ][0]["kind"]


@pytest.mark.alone
@pytest.mark.parametrize("name", FIRST_FINDINGS)
def test_a_planted_trouble_comes_first(name, recorded):
    check_report(name, json.loads(recorded[name][0].read("report", form="json")))


@pytest.mark.alone
@pytest.mark.parametrize("name", STEPPING)
def test_steps_are_found(name, recorded):
    tapes, steps = recorded[name]
    (process,) = json.loads(tapes.read("steps", form="json"))["summary"]["processes"]
    print(name, process["steps"], "of", steps)
    assert abs(process["steps"] - steps) <= 1


@pytest.mark.alone
def test_larger_inputs(recorded):
    folders = (recorded[name][0].folder for name in ("convolution", "large_convolution"))
    assert first_finding(*folders) == "launch_shape"


@pytest.mark.alone
def test_seven_copies_against_one(tmp_path):
    alone, seven = Tapes(tmp_path / "alone"), Tapes(tmp_path / "seven")
    command = job("allocating", "--steps", 200)
    alone.record(command)
    side_by_side(seven.record, [command] * 7)
    assert first_finding(alone.folder, seven.folder) in ("start_up", "allocation")


def test_autotuning_under_ncu(tapes, tmp_path):
    if not shutil.which("ncu"):
        pytest.skip("no ncu")
    tapes.record(job("convolution", "--steps", 2))
    profiler = ["ncu", "--clock-control", "none", "--csv", "--metrics", "gpu__time_duration.sum"]
    (tmp_path / "ncu.csv").write_text(run([*profiler, *job("autotuned", "--steps", 2)]).stdout)
    assert first_finding(tapes.folder, tmp_path / "ncu.csv") == "launch_count"
