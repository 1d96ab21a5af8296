"""One job in one process, which overhead.py steers by lines of JSON on stdin and stdout."""

import contextlib
import ctypes
import gc
import json
import os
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

    ctypes.CDLL(sys.argv[2]).cupti_reference_flush()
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


def play_by_layer(
    step: Callable[[], Any], modes: list[str], seconds: float
) -> dict[str, list[float]]:
    """For a job that waits for the host alone, whose speed wanders too fast for whole steps.

    The recorder is switched at every layer, forward and backward. Two steps with opposite
    switches then hold one whole step with it on and one with it off, from the same moments.
    """
    library = ctypes.CDLL(None)
    switches = [library.kerntape_pause, library.kerntape_pause]
    spent, side, since = [0.0, 0.0], 0, 0.0

    def cross(*_: Any) -> None:
        nonlocal side, since
        now = time.perf_counter()
        spent[side] += now - since
        side, since = 1 - side, now
        switches[side]()

    def before_layer(_: Any, arguments: Any) -> None:
        arguments[0].register_hook(cross)
        cross()

    hooks = [layer.register_forward_pre_hook(before_layer) for layer in vars(step)["layers"]]
    times: dict[str, list[float]] = {key: [] for mode in modes for key in (mode, f"{mode} off")}
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for mode in modes:
            switches[1] = library.kerntape_resume if mode == "auto" else library.kerntape_pause
            spent[:] = 0, 0
            for first in random.sample([0, 1], 2):
                switches[first]()
                side, since = first, time.perf_counter()
                float(step())
                cross()
            times[f"{mode} off"].append(spent[0])
            times[mode].append(spent[1])
    library.kerntape_pause()
    for hook in hooks:
        hook.remove()
    return times


def build(name: str) -> Callable[[], Any]:
    """The job, with two causes of noise taken away: garbage collection and changes of core."""
    step = JOBS[name]()
    for _ in range(3):
        float(step())
    recorder("pause")  # not sooner: its threads would start later, and inherit the pinning
    gc.collect()
    gc.disable()
    # The main thread sleeps while the autograd thread works, so one core serves both.
    core = max(os.sched_getaffinity(0))
    for task in Path("/proc/self/task").iterdir():
        if int(task.name) == os.getpid() or "autograd" in (task / "comm").read_text():
            os.sched_setaffinity(int(task.name), {core})
    return step


def main() -> None:
    # Imports take long, so all workers do them at the start, side by side.
    import torchvision  # noqa: F401
    from transformers import LlamaForCausalLM  # noqa: F401

    print("{}", flush=True)
    step = None
    for line in sys.stdin:
        step = step or build(sys.argv[1])
        request = json.loads(line)
        times = play(step, **request) if "steps" in request else play_by_layer(step, **request)
        print(json.dumps(times), flush=True)


if __name__ == "__main__":
    main()
