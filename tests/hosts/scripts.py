"""Helpers for scripting the job in drive.c."""

from statistics import median

from support.recording import BUILD

HOSTS = BUILD / "tests/hosts"
US, MS, SECOND = 1000, 1000_000, 1000_000_000


def drive(script):
    return [HOSTS / "drive", *script.split()]


def typical_ns(rows, name):
    """The median GPU time. A single timing can be spoilt when the test machine is busy."""
    return median(row["gpu_ns"] for row in rows if row["name"] == name and row["timing"] == "timed")


def has_outcome(row):
    """Whether the resolver got to read the launch's bracket."""
    return row["gpu_ns"] is not None
