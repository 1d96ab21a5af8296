import fcntl
import importlib.util
import os
import shutil
import subprocess

import pytest
from reference import Reference
from support.recording import Tapes


def pytest_addoption(parser):
    parser.addoption("--seconds", default="30", help="how long the accuracy jobs train")


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "alone: nothing else may use the GPU: it compares times, or reads counters"
    )


@pytest.fixture(autouse=True, scope="session")
def gpu():
    if not shutil.which("nvidia-smi") or subprocess.run(["nvidia-smi", "-L"]).returncode:
        pytest.skip("no GPU")


@pytest.fixture
def tapes(tmp_path):
    return Tapes(tmp_path / "tapes")


@pytest.fixture
def path_with_nccl():
    """LD_LIBRARY_PATH, for C programs to find PyTorch's NCCL."""
    (wheel,) = importlib.util.find_spec("nvidia.nccl").submodule_search_locations
    return f"{wheel}/lib:{os.environ.get('LD_LIBRARY_PATH', '')}"


@pytest.fixture
def cupti(tmp_path):
    return Reference(tmp_path / "cupti")


@pytest.fixture
def record_alone(tapes, cupti):
    """Records under CUPTI. Tests that run side by side take turns on the GPU."""

    def record(command, **variables):
        with open(__file__) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            tapes.record(command, **variables, **cupti.variables)

    return record
