#!/usr/bin/env python3
"""Records a long job under a small size cap, and exits with 1 unless what it uses stays flat.

Each round of the job launches on two streams, builds, replays and destroys a graph, starts and
ends threads, and replaces a stream and a module. Each figure is the peak of a tenth of the rounds.
Settings such as KERNTAPE_PROGRESS are taken from the environment.
"""

import argparse
import contextlib
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

from recorder_load import BUILD

# Each new thread adds rows to the tape's summary, which grows until it is made coarser. With so
# many, that has happened within the warm-up of a five-minute run.
SHAPES, BURST, REPLAYS, THREADS = 10, 4970, 200, 40
ROUND_LAUNCHES = SHAPES * (2 * BURST + THREADS) + REPLAYS
TENTHS, WARM_UP_TENTHS = 10, 3


@dataclass(frozen=True)
class Gauge:
    """A pool that meets a deeper queue grows once, and a leak in most tenths."""

    name: str
    usual_rise: float  # the most that the median rise from one tenth to the next may be
    whole_rise: float  # and the most that all of them may add up to
    digits: int = 0

    def is_flat(self, peaks: list[float]) -> bool:
        warm = peaks[WARM_UP_TENTHS:]
        usual = median(later - earlier for earlier, later in pairwise(warm))
        return usual <= self.usual_rise and warm[-1] - warm[0] <= self.whole_rise


# Files that the writer opens for a moment, and the job's own threads, come and go.
MEMORY = Gauge("resident MB", 0.75, 8, digits=1)
DESCRIPTORS = Gauge("descriptors", 0, 2)
TASKS = Gauge("threads", 0, 1)
EVENTS = Gauge("live events", 8, 4096)
DISK = Gauge("disk MB", math.inf, math.inf, digits=2)


def one_round(on_gpu: bool) -> str:
    ns = 1000 if on_gpu else 0
    # The simulator can launch faster than a busy machine lets the writer follow.
    pace = "" if on_gpu else "api:flush"
    bursts = [
        f"grid:{shape} stream:1 launch:a:{ns}:{BURST} stream:-1 launch:b:{ns}:{BURST} sync "
        + (pace if shape % 2 == 0 else "")
        for shape in range(1, SHAPES + 1)
    ]
    each_shape = " ".join(f"grid:{shape} launch:a:{ns}" for shape in range(1, SHAPES + 1))
    return (
        f"{' '.join(bursts)} in_turn{{:{THREADS} {each_shape} sync:stream }} "
        f"stream:1 capture launch:a:{ns}:4 instantiate replay:{REPLAYS} poll:100 sync "
        "destroy:graph stream:1 destroy:stream destroy:module"
    )


def disk_bytes(folder: Path) -> int:
    total = 0
    for path in list(folder.iterdir()):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def sample(pid: int, folder: Path, events: int) -> dict[Gauge, float]:
    process = Path(f"/proc/{pid}")
    pages = int((process / "statm").read_text().split()[1])
    return {
        MEMORY: pages * os.sysconf("SC_PAGESIZE") / 1e6,
        DESCRIPTORS: len(os.listdir(process / "fd")),
        TASKS: len(os.listdir(process / "task")),
        EVENTS: events,
        DISK: disk_bytes(folder) / 1e6,
    }


def soak(loop: str, on_gpu: bool, folder: Path, cap_bytes: int) -> list[dict[Gauge, float]]:
    """A sample after each round, while the job waits."""
    script = f"events {loop} {one_round(on_gpu)} events wait }}"
    variables = {
        "LD_PRELOAD": str(BUILD / "lib/libkerntape.so"),
        "KERNTAPE_DIR": str(folder),
        "KERNTAPE_MAX_SIZE": str(cap_bytes),
    }
    if not on_gpu:
        variables["LD_LIBRARY_PATH"] = f"{BUILD}/sim:{BUILD}/sim/nvml"
        variables["KERNTAPE_SIM_LAUNCH_TIME"] = "0"
    command, pipe = [str(BUILD / "tests/hosts/drive"), *script.split()], subprocess.PIPE
    samples = []
    with subprocess.Popen(
        command, env=os.environ | variables, stdin=pipe, stdout=pipe, text=True, bufsize=1
    ) as job:
        assert job.stdin and job.stdout
        job.stdout.readline()  # the counting of events has begun
        for line in job.stdout:
            if line.startswith("events "):
                samples.append(sample(job.pid, folder, int(line.split()[1])))
                job.stdin.write("\n")
            elif not line.startswith(("flushed", "4 nodes")):
                job.kill()
                sys.exit(f"a call of the job failed: {line}")
    if job.returncode or len(samples) < TENTHS:
        sys.exit(f"the job ended with status {job.returncode}, after {len(samples)} rounds")
    return samples


def ask(command: str, folder: Path) -> Any:
    words = [str(BUILD / "bin/kerntape"), command, str(folder), "--format", "json"]
    return json.loads(subprocess.check_output(words, stderr=subprocess.DEVNULL))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--launches", type=int, default=1_000_000_000, help="at the least")
    length.add_argument("--seconds", type=int)
    parser.add_argument("--gpu", action="store_true", help="use the GPU, not the simulator")
    parser.add_argument("--max-size", type=int, default=4 << 20, metavar="BYTES")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="an empty folder for the tape")
    given = parser.parse_args()
    rounds = math.ceil(given.launches / ROUND_LAUNCHES)
    loop = f"during{{:{given.seconds * 1000}" if given.seconds else f"repeat{{:{rounds}"

    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        start_s = time.monotonic()
        samples = soak(loop, given.gpu, folder, given.max_size)
        elapsed_s = time.monotonic() - start_s
        stats, (info,) = ask("stats", folder)["summary"], ask("info", folder)["rows"]

    launched, counted = len(samples) * ROUND_LAUNCHES, stats["launches"] - stats["graph_kernels"]
    print(f"device       {stats['gpu']}")
    print(f"launched     {launched:,} in {elapsed_s:,.0f} s, and {len(samples):,} graphs built")
    print(f"on the tape  {counted:,}, and {stats['lost']:,} counted as lost")
    print(f"timed        {stats['timed']:,}")
    checks = {
        "the tape does not add up to what was launched": counted + stats["lost"] == launched,
        "the tape is open or damaged": info["closed"] and not info["damaged_parts"],
        "the tape never rotated": info["summarised"] > 0,
        "the tape passed its cap": max(each[DISK] for each in samples) <= given.max_size / 1e6,
        "no event of the recorder was seen": samples[-1][EVENTS] > 0 or not stats["timed"],
    }
    edges = [len(samples) * tenth // TENTHS for tenth in range(TENTHS + 1)]
    for gauge in samples[0]:
        peaks = [max(each[gauge] for each in samples[start:end]) for start, end in pairwise(edges)]
        print(f"{gauge.name:12}", *(f"{peak:.{gauge.digits}f}" for peak in peaks))
        checks[f"{gauge.name} is not flat"] = gauge.is_flat(peaks)
    failed = [complaint for complaint, holds in checks.items() if not holds]
    print("; ".join(failed) or f"flat, and within the cap of {given.max_size / 1e6:.2f} MB")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
