"""A second decoder of tapes, and an encoder, written from docs/format.md alone.

Tests hold the product against it, so it shares no code or table with src/tape. It takes intact
tapes only, and raises FormatError on anything else.

    Path("a.ktape").write_bytes(encode(Tape(launches=[Launch(Site(name="scale"), gpu_ns=2048)])))
    assert read("a.ktape").launches[0].gpu_ns == 2048
"""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import zstandard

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


def _columns(block: str) -> list[tuple[str, str]]:
    """The sign and the name of each column."""
    return [(word[0], word.lstrip("$~+")) for word in SCHEMA[block][1].split()]


def _signed(value: int) -> int:
    return (value + 2**63) % 2**64 - 2**63


# Encoding


def varint(value: int) -> bytes:
    value %= 2**64
    out = bytearray()
    while value > 0x7F:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value)
    return bytes(out)


def _scaled(value: int, encoding: int, scale: int) -> bytes:
    value = _signed(value) // scale
    return varint(value << 1 ^ value >> 63 if encoding == SIGNED else value)


def _column(number: int, encoding: int, scale: int, body: bytes) -> bytes:
    return b"".join(map(varint, (number, encoding, scale, len(body)))) + body


def encode_column(number: int, encoding: int, values: Sequence[Any]) -> bytes:
    if encoding == TEXT:
        texts = [value.encode("utf-8", "surrogateescape") for value in values]
        return _column(number, TEXT, 1, b"".join(varint(len(text)) + text for text in texts))
    scale = math.gcd(32, *values)
    body = b"".join(_scaled(value, encoding, scale) for value in values)
    return _column(number, encoding, scale, body)


def encode_block(number: int, row_count: int, columns: Sequence[bytes]) -> bytes:
    return b"".join((*map(varint, (number, row_count, len(columns))), *columns))


def encode_rows(block: str, rows: Sequence[Row], more_columns: Sequence[bytes] = ()) -> bytes:
    """Leaves out each column that is 0 or empty throughout."""
    columns = list(more_columns)
    for number, (sign, name) in enumerate(_columns(block), 1):
        values = [row[name] for row in rows]
        if sign == "+":
            values = [0 if value is None else value + 1 for value in values]
        if any(values):
            columns.append(encode_column(number, ENCODINGS.get(sign, UNSIGNED), values))
    return encode_block(SCHEMA[block][0], len(rows), columns)


def pack(content: bytes, version: int = VERSION) -> bytes:
    """Compresses blocks, and puts the marker before them."""
    body = zstandard.ZstdCompressor(level=3, write_checksum=True).compress(content)
    return MARKER.pack(*MARKER_START, version, version ^ 0xFFFF, len(body)) + body


def encode_frame(frame: Frame, version: int = VERSION) -> bytes:
    return pack(b"".join(encode_rows(name, rows) for name, rows in frame.items() if rows), version)


class _Sites:
    """One frame's sites, with the kernels and the nodes that they name."""

    def __init__(self) -> None:
        self.rows: dict[Site, tuple[int, Row]] = {}
        self.kernels: dict[tuple[Any, ...], int] = {}
        self.nodes: list[Row] = []

    def number(self, site: Site) -> int:
        if site not in self.rows:
            row = self._describe(site)
            self.rows[site] = (len(self.rows), row)
        return self.rows[site][0]

    def _describe(self, site: Site) -> Row:
        row = {name: getattr(site, name) for name in SITE_FIELDS.split()}
        kernel = (site.name, site.registers, site.static_shared_bytes)
        row["kernel"] = None
        if site.name is not None:
            row["kernel"] = self.kernels.setdefault(kernel, len(self.kernels))
        for shape in SHAPES:
            row.update(zip((f"{shape}_{a}" for a in "xyz"), getattr(site, shape), strict=True))
        nodes = [{"site": node and self.number(node)} for node in site.nodes]
        row |= {"first_node": len(self.nodes) if nodes else 0, "node_count": len(nodes)}
        self.nodes += nodes
        return row

    def blocks(self) -> Frame:
        names = [name for _, name in _columns("kernel")]
        return {
            "kernel": [dict(zip(names, kernel, strict=True)) for kernel in self.kernels],
            "site": [row for _, row in self.rows.values()],
            "node": self.nodes,
        }


def _has_outcome(launch: Launch) -> bool:
    return bool(launch.timing in WITH_GPU_TIMES or launch.frames_late or launch.kernels)


def _launch_rows(launches: Sequence[Launch], sites: _Sites) -> list[Row]:
    rows, end_ns = [], 0
    for launch in launches:
        row = {name: getattr(launch, name) for name in LAUNCH_FIELDS.split()}
        row["site"] = sites.number(launch.site)
        row["timing"] = UNFINISHED if _has_outcome(launch) else launch.timing
        row["host_gap_ns"] = launch.host_start_ns - end_ns
        rows.append(row)
        end_ns = launch.host_start_ns + launch.host_ns + launch.own_ns
    return rows


def _timing_rows(outcomes: Sequence[tuple[int, Launch | GraphKernel]]) -> list[Row]:
    rows, last_id, end_ns = [], 0, 0
    for launch_id, outcome in outcomes:
        timed = outcome.timing in WITH_GPU_TIMES
        rows.append(
            {
                "launch_step": launch_id - last_id,
                "timing": outcome.timing,
                "gpu_gap_ns": outcome.gpu_start_ns - end_ns if timed else 0,
                "gpu_ns": outcome.gpu_ns if timed else 0,
            }
        )
        last_id = launch_id
        end_ns = outcome.gpu_start_ns + outcome.gpu_ns if timed else end_ns
    return rows


def _graph_kernel_rows(outcomes: Sequence[tuple[int, Launch]], sites: _Sites) -> list[Row]:
    kernels = [(n, launch, kernel) for n, launch in outcomes for kernel in launch.kernels]
    rows = _timing_rows([(launch_id, kernel) for launch_id, _, kernel in kernels])
    node = start_ns = 0
    for row, (_, launch, kernel) in zip(rows, kernels, strict=True):
        row |= {"site": sites.number(kernel.site), "weight": kernel.weight}
        row |= {"node_step": kernel.node - node, "host_step_ns": launch.host_start_ns - start_ns}
        node, start_ns = kernel.node, launch.host_start_ns
    return rows


def split(tape: Tape, launches_per_frame: int = 4096) -> list[Frame]:
    """Losses, notes, marks and open calls go into the last frame."""
    outcomes: dict[int, list[tuple[int, Launch]]] = {}
    for launch_id, launch in enumerate(tape.launches):
        if _has_outcome(launch):
            sequence = launch_id // launches_per_frame + launch.frames_late
            outcomes.setdefault(sequence, []).append((launch_id, launch))
    final = max(0, (len(tape.launches) - 1) // launches_per_frame, *outcomes)
    settings = [{"name": name, "value": value} for name, value in tape.settings.items()]
    frames = []
    for sequence in range(final + 1):
        last, first = sequence == final, min(sequence * launches_per_frame, len(tape.launches))
        head = {
            "sequence": sequence,
            "first_launch": first,
            "time_ns": tape.end_ns - final + sequence,
            "closed": int(tape.closed and last),
            "clock_error_ns": tape.clock_error_ns,
            "cost_ns": tape.cost_ns and tape.cost_ns * (sequence + 1) // (final + 1),
        }
        sites, open_calls = _Sites(), tape.open_calls if last else []
        frame = {
            "frame": [head],
            "process": [{name: getattr(tape, name) for _, name in _columns("process")}],
            "setting": settings if sequence % 64 == 0 else [],
            "device": tape.devices,
            "launch": _launch_rows(tape.launches[first : first + launches_per_frame], sites),
            "timing": _timing_rows(outcomes.get(sequence, [])),
            "graph_kernel": _graph_kernel_rows(outcomes.get(sequence, []), sites),
            "open_call": [call | {"site": sites.number(call["site"])} for call in open_calls],
            "loss": tape.losses if last else [],
            "note": tape.notes if last else [],
            "mark": tape.marks if last else [],
        }
        frames.append(frame | sites.blocks())
    return frames


def encode(tape: Tape, launches_per_frame: int = 4096) -> bytes:
    return b"".join(map(encode_frame, split(tape, launches_per_frame)))


def repeat(tape: Tape, times: int, period_ns: int) -> Iterator[bytes]:
    """The frames of a long tape, made quickly: each has `tape`'s launches, a period later."""
    (frame,) = split(tape, len(tape.launches))
    # Only the first value of a column of differences depends on where the frame lies.
    moving = {
        ("launch", "host_gap_ns"): period_ns,
        ("timing", "gpu_gap_ns"): period_ns,
        ("timing", "launch_step"): len(tape.launches),
    }
    if tape.launches[0].timing != TIMED or period_ns % 32:
        raise ValueError("the first launch must be timed, and the period a multiple of 32 ns")
    if frame["graph_kernel"]:
        raise ValueError("graph kernels cannot be repeated")
    long_blocks = ("launch", "timing")
    fixed = [
        encode_rows(name, frame[name]) for name in frame if name not in (*long_blocks, "frame")
    ]
    tails = {}
    for block in long_blocks:
        for number, (sign, name) in enumerate(_columns(block), 1):
            values = [row[name] for row in frame[block]]
            scale = math.gcd(32, moving.get((block, name), 0), *values)
            encoding = ENCODINGS.get(sign, UNSIGNED)
            tail = b"".join(_scaled(value, encoding, scale) for value in values[1:])
            tails[block, name] = (number, encoding, scale, values[0], tail)
    for sequence in range(times):
        head = frame["frame"][0] | {
            "sequence": sequence,
            "first_launch": sequence * len(tape.launches),
            "time_ns": tape.start_ns + (sequence + 1) * period_ns,
            "closed": int(tape.closed and sequence == times - 1),
        }
        columns: dict[str, list[bytes]] = {block: [] for block in long_blocks}
        for key, (number, encoding, scale, first, tail) in tails.items():
            body = _scaled(first + sequence * moving.get(key, 0), encoding, scale) + tail
            columns[key[0]].append(_column(number, encoding, scale, body))
        blocks = [
            encode_block(SCHEMA[name][0], len(frame[name]), columns[name]) for name in columns
        ]
        yield pack(b"".join((encode_rows("frame", [head]), *fixed, *blocks)))


# Decoding


class _Cursor:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def done(self) -> bool:
        return self.at == len(self.data)

    def take(self, length: int) -> bytes:
        if self.at + length > len(self.data):
            raise FormatError("it ends too early")
        self.at += length
        return self.data[self.at - length : self.at]

    def varint(self) -> int:
        value = 0
        for shift in range(0, 64, 7):
            byte = self.take(1)[0]
            value |= (byte & 0x7F) << shift
            if byte < 0x80 and value < 2**64:
                return value
        raise FormatError("a varint has more than 64 bits")


def _decode_values(body: bytes, encoding: int, scale: int, count: int) -> list[Any]:
    cursor = _Cursor(body)
    values: list[Any]
    if encoding == TEXT:
        texts = [cursor.take(cursor.varint()) for _ in range(count)]
        if any(0 in text for text in texts):
            raise FormatError("a text holds a 0")
        values = [text.decode("utf-8", "surrogateescape") for text in texts]
    elif encoding == SIGNED:
        values = [cursor.varint() for _ in range(count)]
        values = [_signed((value >> 1 ^ -(value & 1)) * scale) for value in values]
    else:
        values = [cursor.varint() * scale % 2**64 for _ in range(count)]
    if not cursor.done():
        raise FormatError("a column has more values than its block has rows")
    return values


def _decode_rows(block: str, count: int, stored: Mapping[int, tuple[int, int, bytes]]) -> list[Row]:
    rows: list[Row] = [{} for _ in range(count)]
    for number, (sign, name) in enumerate(_columns(block), 1):
        values: list[Any] = ["" if sign == "$" else 0] * count
        if number in stored:
            encoding, scale, body = stored[number]
            if encoding != ENCODINGS.get(sign, UNSIGNED):
                raise FormatError(f"{block}.{name} has the encoding {encoding}")
            values = _decode_values(body, encoding, scale, count)
        for row, value in zip(rows, values, strict=True):
            row[name] = (value - 1 if value else None) if sign == "+" else value
    return rows


def _decode_frame(content: bytes) -> Frame:
    names = {number: name for name, (number, _) in SCHEMA.items()}
    frame: Frame = {}
    cursor = _Cursor(content)
    while not cursor.done():
        number, count, stored = cursor.varint(), cursor.varint(), {}
        column_count = cursor.varint()
        for _ in range(column_count):
            column = cursor.varint()
            stored[column] = (cursor.varint(), cursor.varint(), cursor.take(cursor.varint()))
        if number in names:
            if names[number] in frame or count > MAX_ROWS:
                raise FormatError(f"the {names[number]} block is repeated or too long")
            if len(stored) != column_count:
                raise FormatError(f"the {names[number]} block repeats a column")
            frame[names[number]] = _decode_rows(names[number], count, stored)
    return {name: frame.get(name, []) for name in SCHEMA}


def frames(data: bytes) -> Iterator[Frame]:
    cursor = _Cursor(data)
    while not cursor.done():
        *start, version, inverse, length = MARKER.unpack(cursor.take(MARKER.size))
        if tuple(start) != MARKER_START or version ^ inverse != 0xFFFF or version > VERSION:
            raise FormatError(f"no marker of version {VERSION} at {cursor.at - MARKER.size}")
        body = cursor.take(length)
        try:
            if not zstandard.get_frame_parameters(body).has_checksum:
                raise FormatError("a frame has no checksum")
            content = zstandard.ZstdDecompressor().decompress(body, allow_extra_data=False)
        except zstandard.ZstdError as error:
            raise FormatError(str(error)) from error
        yield _decode_frame(content)


def _row(rows: Sequence[Any], number: int) -> Any:
    if not 0 <= number < len(rows):
        raise FormatError(f"there is no row {number}")
    return rows[number]


def _site(row: Row, kernels: Sequence[Row]) -> Site:
    kernel: Row = {name: None for _, name in _columns("kernel")}
    if row["kernel"] is not None:
        kernel = _row(kernels, row["kernel"])
    shapes: Row = {shape: tuple(row[f"{shape}_{axis}"] for axis in "xyz") for shape in SHAPES}
    return Site(**kernel, **shapes, **{name: row[name] for name in SITE_FIELDS.split()})


def _node_site(sites: Sequence[Site], number: int) -> Site:
    site: Site = _row(sites, number)
    if site.kind == GRAPH:
        raise FormatError("a graph is among a graph's kernels")
    return site


def _sites(frame: Frame) -> list[Site]:
    sites = [_site(row, frame["kernel"]) for row in frame["site"]]
    nodes = [
        None if row["site"] is None else _node_site(sites, row["site"]) for row in frame["node"]
    ]
    for number, row in enumerate(frame["site"]):
        first, end = row["first_node"], row["first_node"] + row["node_count"]
        if end > len(nodes):
            raise FormatError(f"site {number} names nodes that are not there")
        if first < end:
            if row["kind"] == KERNEL or row["kernel_count"] is None:
                raise FormatError(f"site {number} cannot have nodes")
            sites[number] = replace(sites[number], nodes=tuple(nodes[first:end]))
    return sites


def _add_launches(tape: Tape, rows: Sequence[Row], sites: Sequence[Site]) -> None:
    end_ns = listed = 0
    for row in rows:
        site, start_ns = _row(sites, row["site"]), end_ns + row["host_gap_ns"]
        fields = {name: row[name] for name in LAUNCH_FIELDS.split()}
        timing = UNFINISHED if row["timing"] in WITH_GPU_TIMES else row["timing"]
        tape.launches.append(Launch(site, start_ns, 0, 0, timing, **fields))
        end_ns = start_ns + row["host_ns"] + row["own_ns"]
        listed += len(site.nodes)
    if listed > MAX_LISTED:
        raise FormatError("a frame's launches list too many nodes")


def _outcomes(tape: Tape, rows: Sequence[Row]) -> Iterator[tuple[Launch, int, int, Row]]:
    """The launch, the GPU start and the duration of each timing or graph kernel row."""
    launch_id = end_ns = 0
    for row in rows:
        launch_id += row["launch_step"]
        start_ns = gpu_ns = 0
        if row["timing"] in WITH_GPU_TIMES:
            start_ns, gpu_ns = end_ns + row["gpu_gap_ns"], row["gpu_ns"]
            end_ns = start_ns + gpu_ns
        yield _row(tape.launches, launch_id), start_ns, gpu_ns, row


def _add_timings(tape: Tape, rows: Sequence[Row]) -> None:
    for launch, start_ns, gpu_ns, row in _outcomes(tape, rows):
        if launch.timing != UNFINISHED:
            raise FormatError("a launch gets a timing that it does not await")
        launch.timing, launch.gpu_start_ns, launch.gpu_ns = row["timing"], start_ns, gpu_ns


def _add_graph_kernels(tape: Tape, rows: Sequence[Row], sites: Sequence[Site]) -> None:
    node = host_start_ns = 0
    for launch, start_ns, gpu_ns, row in _outcomes(tape, rows):
        node, host_start_ns = node + row["node_step"], host_start_ns + row["host_step_ns"]
        if not 0 <= node < MAX_ROWS:
            raise FormatError(f"no graph has a node {node}")
        if launch.site.kind != GRAPH or host_start_ns != launch.host_start_ns:
            raise FormatError("a graph kernel does not match its launch")
        site = _node_site(sites, row["site"])
        kernel = GraphKernel(node, site, start_ns, gpu_ns, row["timing"], row["weight"])
        launch.kernels.append(kernel)


def decode(data: bytes) -> Tape:
    tape = Tape()
    if not data:
        raise FormatError("there is no frame")
    for sequence, frame in enumerate(frames(data)):
        if len(frame["frame"]) != 1 or len(frame["process"]) != 1:
            raise FormatError(f"frame {sequence} lacks its one frame row or process row")
        (head,), (process,) = frame["frame"], frame["process"]
        if (head["sequence"], head["first_launch"]) != (sequence, len(tape.launches)):
            raise FormatError(f"frame {sequence} is missing")
        vars(tape).update(process)
        tape.end_ns, tape.closed = head["time_ns"], head["closed"] == 1
        tape.cost_ns = head["cost_ns"]
        tape.clock_error_ns = max(tape.clock_error_ns, head["clock_error_ns"])
        tape.settings.update((row["name"], row["value"]) for row in frame["setting"])
        tape.devices = frame["device"]
        tape.losses += frame["loss"]
        tape.notes += frame["note"]
        tape.marks += frame["mark"]
        sites = _sites(frame)
        tape.open_calls += [row | {"site": _row(sites, row["site"])} for row in frame["open_call"]]
        _add_launches(tape, frame["launch"], sites)
        _add_timings(tape, frame["timing"])
        _add_graph_kernels(tape, frame["graph_kernel"], sites)
    return tape


def read(path: str | Path) -> Tape:
    return decode(Path(path).read_bytes())
