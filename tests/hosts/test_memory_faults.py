"""Each of the recorder's requests for memory or a thread is refused, once and for good."""

import functools

import pytest
from matrix import (
    NCCL,
    NCCL_JOB,
    ROTATING,
    Way,
    accounted,
    all_round,
    check_all_are_counted,
    faults_met,
    record_unharmed,
    survey,
    try_all,
)
from scripts import HOSTS, drive
from support.recording import LIBRARY, preload

ODD_MEMORY = {"LD_PRELOAD": preload(LIBRARY, HOSTS / "libodd_memory.so")}
WAYS = [
    all_round("events", NCCL_DEBUG="WARN"),
    Way("threads", drive("init in_turn{:3 launch:a:0:5 sync }")),
    ROTATING,
    *([NCCL] if NCCL_JOB.exists() else []),
]


def record(way, folder, path=None):
    log = folder / "faults"
    return *record_unharmed(
        way, folder, ODD_MEMORY=path, ODD_MEMORY_LOG=log, **ODD_MEMORY
    ), faults_met(log)


@functools.cache
def requests():
    """For each path, its function, the first way that takes it, and that way's launches."""
    found = {}
    for way, (launches, met) in zip(WAYS, try_all(take_census, WAYS), strict=True):
        for function, path, _ in met:
            found.setdefault(path, (function, way, launches))
    return found


def take_census(way, folder):
    tapes, lines, met = record(way, folder)
    assert not lines
    return accounted(survey(tapes)), met


@pytest.mark.parametrize("lasting", ["", "+"], ids=["once", "for good"])
def test_a_request_is_refused(lasting):
    def trial(path, folder):
        _, way, launches = requests()[path]
        tapes, lines, met = record(way, folder, path + lasting)
        if not any("nothing is recorded" in line for line in lines):
            check_all_are_counted(tapes, lines, launches)
        return bool(met)

    # Rotation ends at its first refusal.
    paths = [path for path, (_, way, _) in requests().items() if not lasting or way is not ROTATING]
    fired = try_all(trial, paths)
    assert {"malloc", "calloc", "realloc", "mmap", "pthread_create"} <= {
        requests()[path][0] for path, met in zip(paths, fired, strict=True) if met
    }
    # How far a buffer has to grow, and so by which path, varies.
    assert sum(fired) >= len(fired) * 0.7
    print(f"{sum(fired)} of {len(fired)} refusals fired")
