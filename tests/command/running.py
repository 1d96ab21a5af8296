"""Tapes of made-up jobs that seem to be running now."""

import time
from dataclasses import replace

from command.collectives import KERNEL_NAME, MS, NCCL_STREAM
from support.tapefile import (
    COLLECTIVE,
    NOT_SAMPLED,
    SYNC,
    TIMED,
    UNFINISHED,
    Call,
    Launch,
    Site,
    Tape,
    call_site,
    encode_frame,
    frames,
    progress,
    repeat,
    split,
)

SECOND = 1000 * MS
WORLD = 0xA11
WAIT = call_site(SYNC, "cudaStreamSynchronize")
# With this in the future, and slow heartbeats, no tape falls silent however slow the test is.
NOW_NS = (time.time_ns() // SECOND + 86400) * SECOND
LONG_AGO_NS = NOW_NS - 30 * 86400 * SECOND


class Rank:
    def __init__(self, rank=0, start_ns=NOW_NS, **facts):
        usual = {"job": "77", "world_size": 4, "heartbeat_ns": 3600 * SECOND, "closed": False}
        usual |= {"pid": 100 + (rank or 0), "host": f"node{(rank or 0) // 8}"}
        self.tape = Tape(rank=rank, start_ns=start_ns, end_ns=start_ns, **usual | facts)
        self.issued = {}

    @property
    def now(self):
        return self.tape.end_ns

    def wait(self, ns):
        self.tape.end_ns += ns
        return self

    def launch(self, name="gemm", gpu_ns=MS, timing=TIMED, weight=1, batch=0, late=0, **site):
        weight = 0 if timing == NOT_SAMPLED else weight
        times = self.now, self.now, gpu_ns, timing
        self.tape.add(
            Launch(Site(name, **site), *times, weight=weight, batch=batch, frames_late=late)
        )
        return self.wait(gpu_ns)

    def collective(
        self, gpu_ns=MS, communicator=WORLD, api="ncclAllReduce", place=None, peer=None, **more
    ):
        sequence = self.issued[communicator] = self.issued.get(communicator, -1) + 1
        batch, start_ns = sum(self.issued.values()) + len(self.issued), self.now
        self.launch(KERNEL_NAME, gpu_ns, batch=batch, stream=NCCL_STREAM, **more)
        facts = {"communicator": communicator, "size": 4, "rank": place, "peer": peer}
        site = call_site(COLLECTIVE, api, bytes=4096, **facts)
        self.tape.add(Call(site, start_ns, batch=batch, sequence=sequence))
        return self

    def sync(self, result=0):
        self.tape.add(Call(replace(WAIT, result=result), self.now))
        return self.wait(8192)

    def block(self):
        self.tape.open_calls.append({"site": WAIT, "start_ns": self.now, "waited_ns": 200 * MS})
        return self

    def mark(self, state, **more):
        """Says how far the latest launch has got."""
        launch = self.tape.launches[-1]
        place = {"stream": launch.site.stream}
        self.tape.progress.append(
            progress(len(self.tape.launches) - 1, state, self.now, **place | more)
        )
        return self

    def train(self, steps=20, compute_ns=90 * MS, wait_ns=10 * MS):
        for _ in range(steps):
            self.launch("gemm", compute_ns - MS).launch("adam", MS).collective(wait_ns).sync()
        return self

    def end(self):
        self.tape.closed = True
        return self

    def frames(self, launches_per_frame):
        return [encode_frame(frame) for frame in split(self.tape, launches_per_frame)]


def long_hang(frames_per_file=10_000):
    """The files of a tape with a frame a second: ten minutes of steps of a second, a stuck kernel,
    and ten minutes of heartbeats. A frame of the second minute is missing."""
    steps = repeat(Rank().train(1, 900 * MS, 100 * MS - 8192).tape, 600, SECOND)
    (stuck,) = split(Rank().wait(600 * SECOND).launch("spin", timing=UNFINISHED).tape)
    files = {}
    for n, frame in enumerate([*frames(b"".join(steps)), stuck, *[stuck | {"launch": []}] * 599]):
        segment, place = divmod(n, frames_per_file)
        head = {"sequence": n, "time_ns": NOW_NS + (n + 1) * SECOND, "segment": segment}
        head |= {"first_launch": 3 * min(n, 600) + (n > 600), "first_call": 2 * min(n, 600)}
        head |= {"continued": int(place == frames_per_file - 1 and n < 1199)}
        name = f"kerntape-out/a{f'.seg{segment:06}' if segment else ''}.ktape"
        if n != 100:
            data = encode_frame(frame | {"frame": [frame["frame"][0] | head]})
            files[name] = files.get(name, b"") + data
    return files


def write(kerntape, *ranks):
    for rank in ranks:
        tape = rank.tape
        name = f"{tape.job}-{tape.rank}-{tape.pid}-{tape.start_ns}"
        kerntape.write(tape, f"kerntape-out/{name}.ktape")


def append(path, data):
    with path.open("ab") as file:
        file.write(data)
