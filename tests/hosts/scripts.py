"""Helpers for scripting the job in drive.c."""

from collections import namedtuple
from statistics import median

from support.recording import BUILD

HOSTS = BUILD / "tests/hosts"
SIMULATOR = {
    "LD_LIBRARY_PATH": f"{BUILD}/sim:{BUILD}/sim/nvml",
    # GCC's leak checker guesses where a loaded library's thread-local data lies, and may crash.
    "LSAN_OPTIONS": "intercept_tls_get_addr=0",
}
US, MS, SECOND = 1000, 1000_000, 1000_000_000


def drive(script):
    return [HOSTS / "drive", *script.split()]


def typical_ns(rows, name):
    """The median GPU time. A single timing can be spoilt when the test machine is busy."""
    return median(row["gpu_ns"] for row in rows if row["name"] == name and row["timing"] == "timed")


def has_outcome(row):
    """Whether the resolver got to read the launch's bracket."""
    return row["gpu_ns"] is not None


Ran = namedtuple("Ran", "name argument stream start_ns end_ns")


class Truth:
    """The simulator's own log of the kernels that ran."""

    def __init__(self, path):
        self.path = path
        self.variables = {"KERNTAPE_SIM_LOG": path}

    def kernels(self):
        lines = (line.split("\t") for line in self.path.read_text().splitlines())
        return [Ran(name, *map(int, numbers)) for name, *numbers in lines]
