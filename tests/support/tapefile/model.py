"""The format's constants and columns, and what a tape holds."""

from __future__ import annotations

import struct
from dataclasses import dataclass, field
from typing import Any

VERSION = 1
MARKER = struct.Struct("<II8sHHI")
MARKER_START = (0x184D2A5B, 16, b"kerntape")
START_NS = 1_700_000_000_000_000_000

UNSIGNED, SIGNED, TEXT = range(3)
KERNEL, GRAPH = 1, 2
STEP, PAUSE, RESUME = 7, 8, 9
NOT_TIMED, TIMED, UNFINISHED, POOL_EMPTY, CONTEXT_GONE, DRIVER_ERROR, ROUGH, NOT_SAMPLED = range(8)
WITH_GPU_TIMES = (TIMED, ROUGH)
MAX_ROWS, MAX_LISTED = 2**16, 2**26

# Each block's type and columns, whose ids count from 1. $ marks text, ~ signed and + "plus one".
SCHEMA = {
    "frame": (1, "sequence first_launch time_ns closed clock_error_ns +cost_ns"),
    "process": (
        2,
        "$host pid +rank +local_rank +world_size $program start_ns $recorder_version "
        "cuda_version $driver_release",
    ),
    "setting": (3, "$name $value"),
    "device": (
        4,
        "ordinal $name $uuid $mig_uuid $pci_bus_id sm_count compute_major compute_minor $bracket "
        "+idle_bias_ns +backlog_bias_ns +graph_bias_ns +bias_error_ns",
    ),
    "kernel": (5, "$name +registers +static_shared_bytes"),
    "site": (
        6,
        "kind +kernel graph tid $thread_name +device +stream $api $driver_api result grid_x grid_y "
        "grid_z block_x block_y block_z cluster_x cluster_y cluster_z dynamic_shared_bytes "
        "+kernel_count first_node node_count",
    ),
    "launch": (7, "site timing ~host_gap_ns host_ns runtime_ns own_ns weight window"),
    "timing": (8, "~launch_step timing ~gpu_gap_ns gpu_ns"),
    "loss": (9, "time_ns count tid $reason"),
    "open_call": (10, "site start_ns waited_ns"),
    "note": (11, "time_ns $text"),
    "node": (12, "+site"),
    "graph_kernel": (
        13,
        "~launch_step timing ~gpu_gap_ns gpu_ns ~node_step site weight ~host_step_ns",
    ),
    "mark": (14, "kind time_ns tid"),
}
ENCODINGS = {"$": TEXT, "~": SIGNED}
SHAPES = ("grid", "block", "cluster")
SITE_FIELDS = (
    "kind graph tid thread_name device stream api driver_api result dynamic_shared_bytes "
    "kernel_count"
)
LAUNCH_FIELDS = "host_ns runtime_ns own_ns weight window"

Row = dict[str, Any]  # by column name; None is unknown, and text holds any bytes as surrogates
Frame = dict[str, list[Row]]  # by block name


class FormatError(ValueError):
    pass


@dataclass(frozen=True)
class Site:
    name: str | None = "kernel"  # mangled; None without a kernel
    kind: int = KERNEL
    graph: int = 0
    registers: int | None = 32
    static_shared_bytes: int | None = 0
    tid: int = 100
    thread_name: str = "main"
    device: int | None = 0
    stream: int | None = 7
    api: str = "cudaLaunchKernel"
    driver_api: str = "cuLaunchKernel"
    result: int = 0
    grid: tuple[int, ...] = (1, 1, 1)
    block: tuple[int, ...] = (128, 1, 1)
    cluster: tuple[int, ...] = (0, 0, 0)
    dynamic_shared_bytes: int = 0
    kernel_count: int | None = None
    nodes: tuple[Site | None, ...] = ()  # None is a disabled one


@dataclass
class GraphKernel:
    """One kernel of a graph launch that was timed in detail."""

    node: int
    site: Site
    gpu_start_ns: int = START_NS
    gpu_ns: int = 0
    timing: int = TIMED
    weight: int = 1


@dataclass
class Launch:
    """Its id is its place in the tape's list. The GPU times count only if TIMED or ROUGH."""

    site: Site = Site()
    host_start_ns: int = START_NS
    gpu_start_ns: int = START_NS
    gpu_ns: int = 0
    timing: int = TIMED
    host_ns: int = 3840
    runtime_ns: int = 640
    own_ns: int = 1920
    weight: int = 0
    window: int = 0
    kernels: list[GraphKernel] = field(default_factory=list)  # written with its outcome
    frames_late: int = field(default=0, compare=False)  # when the encoder writes its outcome


@dataclass
class Tape:
    launches: list[Launch] = field(default_factory=list)
    host: str = "node1"
    pid: int = 100
    rank: int | None = None
    local_rank: int | None = None
    world_size: int | None = None
    program: str = "python train.py"
    start_ns: int = START_NS
    recorder_version: str = "0.1.0"
    cuda_version: int = 13000
    driver_release: str = "580.1.2"
    end_ns: int = START_NS + 10**9
    clock_error_ns: int = 0
    cost_ns: int | None = None
    closed: bool = True
    settings: dict[str, str] = field(default_factory=dict)
    devices: list[Row] = field(default_factory=lambda: [device()])
    losses: list[Row] = field(default_factory=list)
    notes: list[Row] = field(default_factory=list)
    marks: list[Row] = field(default_factory=list)
    open_calls: list[Row] = field(default_factory=list)  # each "site" is a Site


def device(ordinal: int = 0, name: str = "Generated GPU", mig_uuid: str = "") -> Row:
    return {
        "ordinal": ordinal,
        "name": name,
        "uuid": f"GPU-{ordinal:08x}",
        "mig_uuid": mig_uuid,
        "pci_bus_id": f"0000:{ordinal + 1:02x}:00.0",
        "sm_count": 132,
        "compute_major": 9,
        "compute_minor": 0,
        "bracket": "",
        "idle_bias_ns": None,
        "backlog_bias_ns": None,
        "graph_bias_ns": None,
        "bias_error_ns": None,
    }


def columns_of(block: str) -> list[tuple[str, str]]:
    """The sign and the name of each column."""
    return [(word[0], word.lstrip("$~+")) for word in SCHEMA[block][1].split()]


def as_signed(value: int) -> int:
    return (value + 2**63) % 2**64 - 2**63
