"""Every driver call that the recorder makes fails, and blocks, by each path that leads to it. The
job's own calls of the same functions are spared."""

import re
from collections import Counter, namedtuple
from pathlib import Path

import pytest
from matrix import (
    NCCL,
    NCCL_JOB,
    accounted,
    all_round,
    bare,
    faults_met,
    record_unharmed,
    survey,
    try_all,
)

DRIVER_H = (Path(__file__).parents[2] / "src/record/driver.h").read_text()
CALLS = [
    f"{name}/{version}" for name, version in re.findall(r"CALL\(\w+, (\w+), (\d+)\)", DRIVER_H)
]
ONLY_FOR_NCCL = {"cuStreamGetCaptureInfo/12030"}
# Nothing can stand in for these if they keep failing; see KT_INSIST.
UNDOES_A_PUSH = "cuCtxPopCurrent/4000"
OWED = {
    UNDOES_A_PUSH,
    "cuThreadExchangeStreamCaptureMode/10010",
    "cuStreamIsCapturing/10000",
    "cuStreamWaitEvent/3020",
    "cuEventRecord/2000",
}
WAYS = [
    all_round("events"),
    all_round("stamps", KERNTAPE_BRACKET="stamps"),
    all_round("marks", KERNTAPE_TIMING="off"),
    all_round("CUDA 12.4", KERNTAPE_SIM_DRIVER_VERSION=12040),
    *([NCCL] if NCCL_JOB.exists() else []),
]
RESOLVER = "kerntape-gpu"
TURNS = 3  # a copy of a graph is fenced at the second
TRIES = 4  # the sampler draws lots for some paths


class Site(namedtuple("Site", "call path thread turn way healthy")):
    @property
    def when(self):
        return f"@{self.turn}#{self.path}"

    def __str__(self):
        return f"{self.call}{self.when} on {self.thread}, with {self.way.name}"


def record(way, folder, faults, *arguments):
    log = folder / "faults"
    faults = ",".join(filter(None, [way.variables.get("KERNTAPE_SIM_FAULTS"), faults]))
    variables = {"KERNTAPE_SIM_FAULTS": faults, "KERNTAPE_SIM_FAULT_LOG": log}
    tapes, lines = record_unharmed(way, folder, *arguments, **variables)
    return tapes, lines, faults_met(log)


def take_census(way, folder):
    # The simulated NCCL asks for some of the same pointers as the recorder.
    calls = ONLY_FOR_NCCL if way is NCCL else CALLS
    tapes, lines, met = record(way, folder, ",".join(f"{call}:block=0" for call in calls))
    healthy = survey(tapes)
    assert not lines and not healthy["lost"]
    assert way is NCCL or bare(way).printed[-1] == f"{accounted(healthy)} launches"
    return [
        Site(call, path, thread, turn, way, healthy)
        for (call, path, thread), count in Counter(map(tuple, met)).items()
        for turn in range(1, min(count, TURNS) + 1)
    ]


@pytest.fixture(scope="module")
def sites():
    """Each with the first way that reaches it."""
    found = {}
    for census in try_all(take_census, WAYS):
        for site in census:
            found.setdefault((site.call, site.path, site.turn), site)
    return list(found.values())


def check_tape(site, tapes, lines, fault):
    found, healthy = survey(tapes), site.healthy
    assert not lines and not found["open_tapes"] and not found["damaged_parts"], lines
    surplus = accounted(found) - accounted(healthy)
    # Launches that were only captured cannot be told then.
    blind = site.call.startswith("cuStreamIsCapturing/") and "#" not in fault
    assert surplus == 0 or (surplus > 0 and blind), f"{surplus} launches too many"
    if found["graph_kernels"] != healthy["graph_kernels"]:
        assert any("not counted" in note for note in found["notes"]), found["notes"]


def meet(site, folder, fault):
    """Whether the fault came to pass."""
    for attempt in range(TRIES):
        (scratch := folder / str(attempt)).mkdir()
        tapes, lines, met = record(site.way, scratch, f"{site.call}:{fault}")
        # That is how a driver answers until CUDA has been initialised.
        if tapes.files() or not site.call.startswith("cuCtxGetCurrent/") or "@" in fault:
            check_tape(site, tapes, lines, fault)
        if any(call == site.call for call, _, _ in met):
            return True
    return False


def assert_met(sites, met):
    missed = [site for site, fired in zip(sites, met, strict=True) if not fired]
    reached = {site.call for site, fired in zip(sites, met, strict=True) if fired}
    # Whether a call comes again can depend on the sampler's lots, as with the copies of a graph.
    due = {site.call for site in sites if site.turn == 1}
    assert reached >= due and len(missed) <= max(1, len(sites) / 10), list(map(str, missed))
    print(f"{len(sites) - len(missed)} of {len(sites)} faults fired, in {len(reached)} calls")


def first_of_each(sites):
    return list({(site.call, site.thread): site for site in reversed(sites)}.values())


def test_the_jobs_reach_every_call(sites):
    """If this fails for a new call, give all_round.c or WAYS something that leads to it."""
    assert len(CALLS) == len(re.findall(r"^ +CALL\(", DRIVER_H, re.MULTILINE)) > 50
    unreachable = set() if NCCL in WAYS else ONLY_FOR_NCCL
    assert {site.call for site in sites} == set(CALLS) - unreachable


def test_a_call_fails_once_by_each_path(sites):
    assert_met(
        sites, try_all(lambda site, folder: meet(site, folder, f"fail=999{site.when}"), sites)
    )


@pytest.mark.parametrize("fault", ["fail=999", "fail=801", "block=250ms@1", "linger=250ms@1"])
def test_a_call_always_fails_or_is_slow(fault, sites):
    chosen = [site for site in first_of_each(sites) if "@" in fault or site.call != UNDOES_A_PUSH]
    assert_met(chosen, try_all(lambda site, folder: meet(site, folder, fault), chosen))


def test_a_call_fails_for_good_after_it_has_worked(sites):
    chosen = first_of_each([site for site in sites if site.turn == 2 and site.call not in OWED])
    assert_met(chosen, try_all(lambda site, folder: meet(site, folder, "fail=999@2+"), chosen))


def test_the_resolver_never_returns_from_a_call(sites):
    chosen = [site for site in sites if site.thread == RESOLVER and site.turn == 1]
    assert_met(
        chosen, try_all(lambda site, folder: meet(site, folder, f"block=3600s{site.when}"), chosen)
    )


def work_beside_a_stuck_thread(site, folder):
    fault = f"{site.call}:block=3600s{site.when}"
    try:
        tapes, _, _ = record(site.way, folder, fault, folder / "faults")
    except AssertionError:
        if faults_met(folder / "faults"):
            raise
        return False
    if tapes.files():
        found = survey(tapes)
        assert not found["open_tapes"] and accounted(found) >= accounted(site.healthy)
    return True


def test_a_thread_that_never_returns_from_our_call_holds_up_no_other(sites):
    chosen = [
        site
        for site in sites
        if site.thread != RESOLVER and site.turn == 1 and site.way is not NCCL
    ]
    assert_met(chosen, try_all(work_beside_a_stuck_thread, chosen))


def test_a_thread_that_is_stuck_in_its_own_capture_holds_up_no_other(tmp_path):
    """Above, the sampler's lots lead there only now and then."""
    _, _, met = record(WAYS[0], tmp_path, "cuStreamEndCapture:block=3600s@1", tmp_path / "faults")
    assert [call for call, _, _ in met] == ["cuStreamEndCapture"]
