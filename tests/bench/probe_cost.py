#!/usr/bin/env python3
"""What the block probe costs a kernel of about 100 µs, on a GPU.

The kernel runs with and without the probe in turn, with every launch timed. "In its stream" also
takes in kerntape's kernels on both sides of a capture. Exits with 1 if a target is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

TARGETS = {"not captured": 0.01, "captured": 0.05}
KERNEL_NS, ROUNDS, RUNS, FIRST_TURNS = 100_000, 1100, 8, 1000


def measure(build: Path, blocks: int, turns: int, into: dict[str, list[int]]) -> None:
    kerntape = build / "bin/kerntape"
    with tempfile.TemporaryDirectory() as folder:
        job = [str(build / "tests/blocks"), "work", str(blocks), str(turns), str(ROUNDS)]
        done = subprocess.run(
            [kerntape, "run", "-o", folder, "--timing", "all", "--", *job],
            capture_output=True,
            check=True,
            timeout=120,
        )
        if done.stdout != b"same\n":
            sys.exit("the probe changed the kernel's results")
        dump = subprocess.check_output([kerntape, "dump", folder, "--format", "json"])
    rows: list[dict[str, Any]] = json.loads(dump)["rows"]
    captured = {row["launch_id"] for row in rows if row["kind"] == "capture"}
    launches = {row["launch_id"]: row for row in rows if row["kind"] == "kernel"}
    for number in range(5, 2 * ROUNDS - 1, 2):  # past the first two rounds, which are cold
        bare, probed, following = (launches[number + step] for step in (-1, 0, 1))
        if any(row["timing"] != "timed" for row in (bare, probed, following)):
            continue
        kind = "captured" if number in captured else "not captured"
        into["bare"].append(bare["gpu_ns"])
        into[kind].append(probed["gpu_ns"])
        into[f"{kind}, stream"].append(
            following["gpu_start_ns"] - bare["gpu_start_ns"] - bare["gpu_ns"]
        )


def compare(build: Path, blocks: int) -> bool:
    turns = FIRST_TURNS
    for runs in (1, 1, RUNS):  # the first two find the kernel's length
        times: dict[str, list[int]] = defaultdict(list)
        for _ in range(runs):
            measure(build, blocks, turns, times)
        median = {kind: statistics.median(values) for kind, values in times.items()}
        turns = round(turns * KERNEL_NS / median["bare"])
    if "captured" not in median:
        sys.exit("no launch was captured")
    print(f"{blocks} blocks: {median['bare'] / 1000:.1f} µs without the probe")
    added = {kind: median[kind] / median["bare"] - 1 for kind in TARGETS}
    for kind, target in TARGETS.items():
        print(
            f"  {kind}: {added[kind]:+.2%} over {len(times[kind])} launches (target {target:.0%})"
        )
    in_stream_ns = median["captured, stream"] - median["not captured, stream"]
    print(f"  a capture, in its stream: {in_stream_ns / 1000:+.1f} µs")
    return all(added[kind] <= target for kind, target in TARGETS.items())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=os.environ.get("KERNTAPE_BUILD", "build"))
    parser.add_argument("--blocks", type=int, nargs="+", default=[1056, 10560])
    options = parser.parse_args()
    met = [compare(options.build, blocks) for blocks in options.blocks]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
