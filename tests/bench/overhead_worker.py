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
Times = dict[str, list[float]]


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


def play(step: Callable[[], Any], modes: list[str], seconds: float, steps: int, skip: int) -> Times:
    """Rounds in which each mode has a turn, in random order. A turn starts with `skip` steps."""
    times: Times = {mode: [] for mode in modes}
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


@contextlib.contextmanager
def at_each_layer(step: Callable[[], Any], cross: Callable[[], None]) -> Iterator[None]:
    """Calls `cross` between the layers, forward and backward."""

    def before_layer(_: Any, arguments: Any) -> None:
        arguments[0].register_hook(lambda _: cross())
        cross()

    hooks = [layer.register_forward_pre_hook(before_layer) for layer in vars(step)["layers"]]
    yield
    for hook in hooks:
        hook.remove()


def play_by_layer(step: Callable[[], Any], modes: list[str], seconds: float) -> Times:
    """For a job that waits for the host alone, whose speed wanders too fast for whole steps.

    The recorder is switched at every layer. Two steps with opposite switches then hold one whole
    step with it on and one with it off, from the same moments.
    """
    library = ctypes.CDLL(None)
    switches = [library.kerntape_pause, library.kerntape_pause]
    spent, side, since = [0.0, 0.0], 0, 0.0

    def cross() -> None:
        nonlocal side, since
        now = time.perf_counter()
        spent[side] += now - since
        side, since = 1 - side, now
        switches[side]()

    times: Times = {key: [] for mode in modes for key in (mode, f"{mode} off")}
    end = time.monotonic() + seconds
    with at_each_layer(step, cross):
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
    return times


def play_relay(step: Callable[[], Any], mode: str, steps: int, by_layer: bool) -> Times:
    """Takes turns with the other process, of a step or a layer, by passing a byte through pipes."""
    incoming, outgoing = int(sys.argv[3]), int(sys.argv[4])
    spent: list[float] = []
    since = 0.0

    def take() -> None:
        nonlocal since
        if not os.read(incoming, 1):
            sys.exit("the other worker has ended")
        since = time.perf_counter()

    def give() -> None:
        spent[-1] += time.perf_counter() - since
        os.write(outgoing, b".")

    def cross() -> None:
        give()
        take()

    with MODES[mode](), at_each_layer(step, cross) if by_layer else contextlib.nullcontext():
        for _ in range(steps + 1):
            spent.append(0)
            take()
            float(step())
            give()
    return {mode: spent[1:]}


WAYS: dict[str, Callable[..., Times]] = {
    "rounds": play,
    "layers": play_by_layer,
    "relay": play_relay,
}


def build(name: str) -> Callable[[], Any]:
    """The job, with two causes of noise taken away: garbage collection and changes of core."""
    step: Callable[[], Any] = JOBS[name]()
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
        print(json.dumps(WAYS[request.pop("way")](step, **request)), flush=True)


if __name__ == "__main__":
    main()
