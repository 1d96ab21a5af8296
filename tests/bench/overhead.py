#!/usr/bin/env python3
"""What kerntape, CUPTI and torch.profiler add to the step time of five jobs, on one GPU.

Processes differ by more than the effects, so each tool is compared with itself switched off, in
one process, in rounds of random order. The paused recorder is then checked against a second
process with no preload, which also hosts the other two tools. docs/performance.md has the method.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

BUILD = Path(os.environ.get("KERNTAPE_BUILD", Path(__file__).parents[2] / "build"))
# What `auto` may add to each. Rounds go on until the interval is half as wide, or time is up.
LIMITS = {"llm": 0.005, "resnet": 0.01, "launch_bound": 0.02, "overlap": 0.01, "decode": 0.01}
HOST_BOUND = "launch_bound"
COMPARED = ("resnet", "launch_bound")  # with CUPTI, which then gets longer to be precise
COLUMNS = ["auto", "all", "cupti", "profiler", "control", "paused"]
TURN_SECONDS = 0.03
# Until the starting credit is spent, `auto` times everything.
WARM_UP_SECONDS = 5
STAGE_SECONDS = 5

Times = dict[str, list[float]]


def recording(folder: Path, **variables: str) -> dict[str, str]:
    preload = {"LD_PRELOAD": str(BUILD / "lib/libkerntape.so"), "KERNTAPE_DIR": str(folder)}
    return preload | variables


class Worker:
    def __init__(self, job: str, variables: dict[str, str], relay: tuple[int, int]) -> None:
        if job == "overlap":
            variables = variables | {"CUDA_DEVICE_MAX_CONNECTIONS": "1"}
        program = Path(__file__).with_name("overhead_worker.py")
        self.process = subprocess.Popen(
            [sys.executable, program, job, BUILD / "tests/libcupti_reference.so", *map(str, relay)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=relay,
            env=os.environ | variables,
            text=True,
        )
        for end in relay:
            os.close(end)

    def ask(self, way: str, **request: Any) -> None:
        print(json.dumps({"way": way} | request), file=self.process.stdin, flush=True)

    def answer(self) -> Times:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"a worker ended with status {self.process.wait()}")
        times: Times = json.loads(line)
        return times

    def play(self, modes: list[str], seconds: float, steps: int = 1, skip: int = 0) -> Times:
        self.ask("rounds", modes=modes, seconds=seconds, steps=steps, skip=skip)
        return self.answer()

    def end(self) -> None:
        self.process.communicate(timeout=60)


def start_pair(job: str, folder: Path) -> tuple[Worker, Worker]:
    """A process with no preload and one with it. The first holds the relay's byte."""
    to_bare, to_ours = os.pipe(), os.pipe()
    os.write(to_bare[1], b".")
    bare = Worker(job, {}, (to_bare[0], to_ours[1]))
    return bare, Worker(job, recording(folder), (to_ours[0], to_bare[1]))


def added(base: list[float], other: list[float]) -> tuple[float, float]:
    """The mean share added, with nothing trimmed, and the half-width of its 95% interval."""
    shares = [(b - a) / statistics.fmean(base) for a, b in zip(base, other, strict=True)]
    inverse = 1 / (len(shares) - 1)
    t = 12.7 if inverse == 1 else 1.96 + inverse * (2.37 + inverse * (2.82 + inverse * 2.56))
    return statistics.fmean(shares), t * statistics.stdev(shares) / math.sqrt(len(shares))


def measure_auto(job: str, ours: Worker, steps: int, most_seconds: float) -> dict[str, Any]:
    pairs: dict[str, tuple[list[float], list[float]]] = {"auto": ([], []), "control": ([], [])}
    for stage in range(max(1, round(most_seconds / STAGE_SECONDS))):
        modes = ["auto", "control"] if stage < 2 else ["auto"]
        if job == HOST_BOUND:
            ours.ask("layers", modes=modes, seconds=STAGE_SECONDS)
            times = ours.answer()
        else:
            times = ours.play(["off", *modes], STAGE_SECONDS, steps)
        for mode in modes:
            pairs[mode][0].extend(times.get(f"{mode} off") or times["off"])
            pairs[mode][1].extend(times[mode])
        # Five stages hold one whole cycle of the windows.
        if stage >= 4 and added(*pairs["auto"])[1] < LIMITS[job] / 2:
            break
    return {mode: added(*pair) for mode, pair in pairs.items()}


def relay(job: str, bare: Worker, ours: Worker, mode: str, steps: int) -> list[list[float]]:
    """Step times of the process with no preload, in this mode, and of the paused one, in turns."""
    turns = ((bare, mode), (ours, "off"))
    for worker, its_mode in turns:
        worker.ask("relay", mode=its_mode, steps=steps, by_layer=job == HOST_BOUND)
    return [worker.answer()[its_mode] for worker, its_mode in turns]


def measure(job: str, bare: Worker, ours: Worker, most_seconds: float) -> dict[str, Any]:
    for worker in (bare, ours):
        worker.ask("rounds", modes=["off"], seconds=0, steps=1, skip=0)
    for worker in (bare, ours):
        worker.answer()
    step_seconds = statistics.median(bare.play(["off"], 0.5)["off"])
    steps = max(1, round(TURN_SECONDS / step_seconds))
    ours.play(["auto"], WARM_UP_SECONDS, steps)

    results = measure_auto(job, ours, steps, most_seconds)
    times = ours.play(["off", "all"], 2, steps)
    results["all"] = added(times["off"], times["all"])

    # CUPTI leaves some of its cost behind when it is switched off. So it is switched on once, and
    # the paused process is the yardstick before and after.
    turns = max(3, round(STAGE_SECONDS * (1 if job in COMPARED else 0.3) / step_seconds))
    without, paused = relay(job, bare, ours, "off", turns)
    results["paused"] = added(without, paused)
    before = added(paused, without)
    after = added(*reversed(relay(job, bare, ours, "cupti", turns)))
    results["cupti"] = (1 + after[0]) / (1 + before[0]) - 1, math.hypot(before[1], after[1])
    times = bare.play(["off", "profiler"], 4, steps, skip=1)
    results["profiler"] = added(times["off"], times["profiler"])
    return {"step_ms": step_seconds * 1000} | results


def one_launch(folder: Path) -> None:
    print(f"\n{'one launch, ns':46}{'bare':>8}{'added':>8}")
    ways = {
        "untimed": recording(folder, KERNTAPE_BUDGET="0.001%"),
        "events": recording(folder, KERNTAPE_TIMING="all", KERNTAPE_BRACKET="events"),
        "stamps": recording(folder, KERNTAPE_TIMING="all", KERNTAPE_BRACKET="stamps"),
    }
    for way, variables in ways.items():
        command = [str(BUILD / "tests/launch_cost")] + ["untimed"] * (way == "untimed")
        output = subprocess.check_output(command, env=os.environ | variables, text=True)
        for name, bare, more in (line.split("\t") for line in output.splitlines()):
            print(f"{way + ': ' + name:46}{bare:>8}{more:>8}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(LIMITS), help=", ".join(LIMITS))
    parser.add_argument("--seconds", type=float, default=90, help="at most, of `auto` for a job")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a folder for the tapes")
    given = parser.parse_args()
    subprocess.run(["nvidia-smi", "-L"], check=True)

    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        workers = {job: start_pair(job, folder / job) for job in given.jobs}
        for pair in workers.values():
            for worker in pair:
                worker.answer()
        print(f"{'added step time':16}{'step':>9}", *(f"{column:>15}" for column in COLUMNS))
        for job, pair in workers.items():
            results = measure(job, *pair, given.seconds)
            cells = (f"{results[c][0]:+.2%} ±{results[c][1] * 100:.2f}" for c in COLUMNS)
            print(
                f"{job:16}{results['step_ms']:6.1f} ms",
                *(f"{cell:>15}" for cell in cells),
                flush=True,
            )
            for worker in pair:
                worker.end()
        one_launch(Path(scratch) / "one_launch")


if __name__ == "__main__":
    main()
