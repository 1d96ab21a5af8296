"""One job in one process, which overhead.py steers by lines of JSON on stdin and stdout."""

import contextlib
import ctypes
import json
import random
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "gpu/jobs"))

from workloads import JOBS  # noqa: E402

Mode = Callable[[], contextlib.AbstractContextManager[Any]]


def recorder(name: str, *arguments: Any) -> None:
    getattr(ctypes.CDLL(None), f"kerntape_{name}", lambda *_: None)(*arguments)


@contextlib.contextmanager
def recording(all_seconds: float) -> Iterator[None]:
    recorder("time_all", ctypes.c_double(all_seconds))
    recorder("resume")
    yield
    recorder("pause")


@contextlib.contextmanager
def cupti() -> Iterator[None]:
    reference = ctypes.CDLL(sys.argv[2])
    if not reference.cupti_reference_start():
        raise RuntimeError("CUPTI would not start")
    yield
    reference.cupti_reference_stop()


def profiler() -> contextlib.AbstractContextManager[Any]:
    import torch

    session: contextlib.AbstractContextManager[Any] = torch.profiler.profile()
    return session


MODES: dict[str, Mode] = {
    "off": contextlib.nullcontext,
    "control": contextlib.nullcontext,
    "auto": lambda: recording(0),
    "all": lambda: recording(3600),
    "cupti": cupti,
    "profiler": profiler,
}


def play(
    step: Callable[[], Any], modes: list[str], seconds: float, steps: int, skip: int
) -> dict[str, list[float]]:
    """Rounds in which each mode has a turn, in random order. A turn starts with `skip` steps."""
    times: dict[str, list[float]] = {mode: [] for mode in modes}
    end = time.monotonic() + seconds
    while time.monotonic() < end or len(times[modes[0]]) < min(len(modes), 2):
        for mode in random.sample(modes, len(modes)):
            with MODES[mode]():
                for _ in range(skip):
                    float(step())
                start = time.perf_counter()
                for _ in range(steps):
                    float(step())
                times[mode].append((time.perf_counter() - start) / steps)
    return times


def main() -> None:
    recorder("pause")
    # Imports take long, so all workers do them at the start, side by side.
    import torchvision  # noqa: F401
    from transformers import LlamaForCausalLM  # noqa: F401

    print("{}", flush=True)
    step = None
    for line in sys.stdin:
        step = step or JOBS[sys.argv[1]]()
        print(json.dumps(play(step, **json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
