"""Runs a job under one fault after another, side by side, and holds each run against a bare one."""

import functools
import json
import os
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from scripts import HOSTS, SIMULATOR, Truth, drive
from support.recording import BUILD, Tapes, run

# Most of a run is sleep.
AT_ONCE = 4 * len(os.sched_getaffinity(0))
EVERYTHING_ON = {"KERNTAPE_PROGRESS": "on", "KERNTAPE_BLOCKS": "on"}


@dataclass(frozen=True, eq=False)
class Way:
    """A job and its settings. If it is `serial`, it is one process whose kernels never overlap."""

    name: str
    command: list
    variables: dict = field(default_factory=dict)
    serial: bool = True


def all_round(name, **variables):
    usual = {"KERNTAPE_SIM_DEVICES": 3, "KERNTAPE_TIMING": "all"}
    return Way(name, [HOSTS / "all_round"], usual | EVERYTHING_ON | variables)


ROUNDS, ROUND_LAUNCHES = 45, 100
ROTATING = Way(
    "rotation",
    drive(f"repeat{{:{ROUNDS} launch:a:0:{ROUND_LAUNCHES} ballast:9000 sync api:flush }}"),
    {"KERNTAPE_MAX_SIZE": 256 << 10},
)
NCCL_JOB = BUILD / "tests/nccl_job"
NCCL = Way("nccl", [NCCL_JOB, "graph", 2], EVERYTHING_ON, serial=False)


@dataclass
class Outcome:
    printed: list
    stderr: str
    kernels: list  # of the job, as the simulator ran them


def play(way, folder, *arguments, **variables):
    truth = Truth(folder / "ran.tsv")
    done = run(
        [*way.command, *arguments],
        timeout=60,
        **SIMULATOR | way.variables | truth.variables | variables,
    )
    lines = [line for line in done.stdout.splitlines() if not line.startswith("flushed")]
    ran = [each for each in truth.kernels() if not each.name.startswith(("kerntape_", "rival_"))]
    if not way.serial:
        return Outcome(sorted(lines), done.stderr, sorted(each.name for each in ran))
    ran.sort(key=lambda each: each.start_ns)
    for one, other in pairwise(ran):
        assert one.end_ns <= other.start_ns, f"{one.name} overlapped {other.name}; printed {lines}"
    return Outcome(lines, done.stderr, [(each.name, each.argument) for each in ran])


@functools.cache
def bare(way):
    with tempfile.TemporaryDirectory() as folder:
        return play(way, Path(folder))


def record_unharmed(way, folder, *arguments, **variables):
    """Returns the tapes, and the lines on stderr."""
    tapes = Tapes(folder / "tapes")
    outcome = play(way, folder, *arguments, **tapes.variables | variables)
    assert outcome.printed == bare(way).printed, "the job printed something else"
    assert outcome.kernels == bare(way).kernels, "other kernels ran"
    lines = outcome.stderr.splitlines()
    assert all(line.startswith("kerntape: ") for line in lines), outcome.stderr
    return tapes, lines


def accounted(summary):
    """The job's calls that launched a kernel or a graph, on the tape or counted as lost."""
    return summary["launches"] - summary["graph_kernels"] + summary["lost"]


def survey(tapes):
    """The summary of `info`, with all notes."""
    answer = json.loads(tapes.read("info", form="json"))
    notes = [note["text"] for row in answer["rows"] for note in row["notes"]]
    return answer["summary"] | {"notes": notes}


def check_all_are_counted(tapes, lines, launches):
    """On the tape, or on stderr for one that could not be closed."""
    untold = [int(count) for count in re.findall(r"count (\d+) lost launches", "\n".join(lines))]
    if sum(untold) == launches and len(untold) == len(tapes.files()):
        return  # perhaps not even a first frame was written
    found = survey(tapes)
    assert accounted(found) + sum(untold) == launches and not found["damaged_launches"], lines
    assert found["open_tapes"] <= len(untold), lines


def faults_met(log):
    """The lines of a log of call_path.h."""
    return [line.split(" ", 2) for line in log.read_text().splitlines()] if log.exists() else []


def try_all(trial, cases):
    """Calls `trial(case, folder)`, and returns the results. It fails with every case that did."""

    def attempt(case):
        with tempfile.TemporaryDirectory() as folder:
            try:
                return trial(case, Path(folder)), None
            except Exception as error:
                return None, f"{case}: {type(error).__name__}: {str(error)[:1000]}"

    with ThreadPoolExecutor(AT_ONCE) as pool:
        results = list(pool.map(attempt, cases))
    failures = [failure for _, failure in results if failure]
    assert results and not failures, "\n".join([f"{len(failures)} of {len(results)}", *failures])
    return [result for result, _ in results]
