"""Runs the built command in a test's own folder, and makes tapes for it."""

import csv
import fcntl
import io
import json
import os
import pty
import struct
import subprocess
import termios
import time
from dataclasses import replace
from pathlib import Path

from support.tapefile import (
    GRAPH,
    NOT_SAMPLED,
    NOT_TIMED,
    ROUGH,
    START_NS,
    TIMED,
    WITH_GPU_TIMES,
    Call,
    GraphKernel,
    Launch,
    Site,
    Tape,
    call_site,
    encode,
)

BUILD = Path(os.environ.get("KERNTAPE_BUILD", Path(__file__).parents[2] / "build")).resolve()
PATIENCE_S = 120  # only a failing test waits this long
GRAPH_CALL = {"api": "cudaGraphLaunch", "driver_api": "cuGraphLaunch"}


class Kerntape:
    def __init__(self, folder):
        self.folder = folder
        self.program = BUILD / "bin" / "kerntape"
        ours = ("KERNTAPE_", "NO_COLOR", "LD_PRELOAD")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self.env["TERM"] = "xterm"

    def write(self, tape, name="kerntape-out/a.ktape", launches_per_frame=4096, **process):
        """Takes a Tape, bytes, or a list of launches and calls with any fields of their Tape."""
        if isinstance(tape, list):
            tape = Tape(**process).add(*tape)
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(tape if isinstance(tape, bytes) else encode(tape, launches_per_frame))
        return path

    def start(self, *words, env=None, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [self.program, *words], cwd=self.folder, env=self.env | (env or {}), **pipes | options
        )

    def __call__(self, *words, status=0, feed=None, **options):
        """Checks the exit status, and that both outputs are well-formed UTF-8."""
        if feed is not None:
            options["stdin"] = subprocess.PIPE
        with self.start(*words, **options) as process:
            try:
                out, err = process.communicate(feed, timeout=PATIENCE_S)
            finally:
                process.kill()
        out, err = (out or b"").decode(), (err or b"").decode()
        assert process.returncode == status, err
        assert "Sanitizer" not in err and "runtime error" not in err, err
        return subprocess.CompletedProcess(words, status, out, err)

    def json(self, *words, **options):
        return json.loads(self(*words, "--format", "json", **options).stdout)

    def rows(self, *words, **options):
        return self.json(*words, **options)["rows"]

    def summary(self, *words, **options):
        return self.json(*words, **options)["summary"]

    def csv(self, *words, **options):
        text = self(*words, "--format", "csv", **options).stdout
        return list(csv.DictReader(io.StringIO(text, newline=""), strict=True))

    def on_terminal(self, *words, columns=100, lines=40, **options):
        """What a terminal of that size gets from both outputs."""
        screen, device = open_terminal(columns, lines)
        with self.start(*words, stdout=device, stderr=device, **options) as process:
            os.close(device)
            shown = read_terminal(screen)
        os.close(screen)
        assert process.returncode == 0, shown
        return shown.replace("\r\n", "\n")


def open_terminal(columns=100, lines=40):
    screen, device = pty.openpty()
    fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("HHHH", lines, columns, 0, 0))
    return screen, device


def read_terminal(screen, until=None):
    shown = b""
    while not (until and until.encode() in shown):
        try:
            shown += os.read(screen, 1 if until else 4096)
        except OSError:  # the other side has closed
            break
    return shown.decode()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def launch(
    name="kernel", gpu_ns=1000, at_ns=0, timing=TIMED, frames_late=0, weight=1, window=0, **site
):
    """A launch that is called, and starts on the GPU, `at_ns` after the tape began."""
    start_ns = START_NS + at_ns
    gpu = (start_ns, gpu_ns) if timing in WITH_GPU_TIMES else (0, 0)
    weight = 0 if timing in (NOT_TIMED, NOT_SAMPLED) else weight
    return Launch(
        Site(name, **site),
        start_ns,
        *gpu,
        timing,
        weight=weight,
        window=window,
        frames_late=frames_late,
    )


def call(kind, api, host_ns=1024, at_ns=0, gpu_ns=None, **more):
    """Any other call. `more` holds fields of the call and of its site."""
    own = {name: more.pop(name) for name in list(more) if name in Call.__dataclass_fields__}
    if gpu_ns is not None:
        timed = {"timing": TIMED, "gpu_start_ns": START_NS + at_ns, "gpu_ns": gpu_ns, "weight": 1}
        own = timed | own
    return Call(call_site(kind, api, **more), START_NS + at_ns, host_ns=host_ns, **own)


def replay(names, gpu_ns=1000, at_ns=0, graph=1, **more):
    """A graph launch that lists its kernels. A name of None is a disabled node."""
    site = {"kind": GRAPH, "graph": graph, "registers": None, "static_shared_bytes": None}
    site |= {"grid": (0, 0, 0), "block": (0, 0, 0), "kernel_count": sum(map(bool, names))}
    nodes = tuple(name and Site(name, graph=graph, **GRAPH_CALL) for name in names)
    return launch(None, gpu_ns, at_ns, nodes=nodes, **site, **GRAPH_CALL, **more)


def copied(names, durations_ns, at_ns=0, weight=1, **more):
    """A graph launch whose kernels were timed, one after the other, on a copy."""
    whole = replay(names, sum(durations_ns) + 3000, at_ns, timing=ROUGH, **more)
    for node, site in enumerate(whole.site.nodes):
        if site:
            start_ns = whole.gpu_start_ns + sum(durations_ns[:node])
            whole.kernels.append(
                GraphKernel(node, site, start_ns, durations_ns[node], weight=weight)
            )
    return replace(whole, site=replace(whole.site, nodes=()))


def table_lines(text):
    """The headings and rows of the text of `stats`."""
    lines = text.split("\n\n", 1)[1].splitlines()
    return [line for line in lines if not line.startswith(("…", "Next:"))]


def shown_names(text):
    headings, *rows = table_lines(text)
    return [row[headings.rindex("kernel") :] for row in rows]
