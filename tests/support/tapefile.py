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
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import zstandard

VERSION = 1
MARKER = struct.Struct("<II8sHHI")
MARKER_START = (0x184D2A5B, 16, b"kerntape")
START_NS = 1_700_000_000_000_000_000

UNSIGNED, SIGNED, TEXT = range(3)
KERNEL, GRAPH = 1, 2
NOT_TIMED, TIMED, UNFINISHED, POOL_EMPTY, CONTEXT_GONE, DRIVER_ERROR = range(6)

# Each block's type and columns, whose ids count from 1. $ marks text, ~ signed and + "plus one".
SCHEMA = {
    "frame": (1, "sequence first_launch time_ns closed clock_error_ns"),
    "process": (
        2,
        "$host pid +rank +local_rank +world_size $program start_ns $recorder_version "
        "cuda_version $driver_release",
    ),
    "setting": (3, "$name $value"),
    "device": (4, "ordinal $name $uuid $mig_uuid $pci_bus_id sm_count compute_major compute_minor"),
    "kernel": (5, "$name +registers +static_shared_bytes"),
    "site": (
        6,
        "kind +kernel graph tid $thread_name +device +stream $api $driver_api result grid_x grid_y "
        "grid_z block_x block_y block_z cluster_x cluster_y cluster_z dynamic_shared_bytes",
    ),
    "launch": (7, "site timing ~host_gap_ns driver_ns runtime_ns own_ns"),
    "timing": (8, "~launch_step timing ~gpu_gap_ns gpu_ns"),
    "loss": (9, "time_ns count tid $reason"),
    "open_call": (10, "site start_ns waited_ns"),
    "note": (11, "time_ns $text"),
}
ENCODINGS = {"$": TEXT, "~": SIGNED}
SHAPES = ("grid", "block", "cluster")
SITE_FIELDS = "kind graph tid thread_name device stream api driver_api result dynamic_shared_bytes"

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


@dataclass
class Launch:
    """Its id is its place in the tape's list. The GPU times count only if it is TIMED."""

    site: Site = Site()
    host_start_ns: int = START_NS
    gpu_start_ns: int = START_NS
    gpu_ns: int = 0
    timing: int = TIMED
    driver_ns: int = 3200
    runtime_ns: int = 640
    own_ns: int = 1920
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
    closed: bool = True
    settings: dict[str, str] = field(default_factory=dict)
    devices: list[Row] = field(default_factory=lambda: [device()])
    losses: list[Row] = field(default_factory=list)
    notes: list[Row] = field(default_factory=list)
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


def _site_row(site: Site, kernels: dict[tuple[Any, ...], int]) -> Row:
    row = {name: getattr(site, name) for name in SITE_FIELDS.split()}
    kernel = (site.name, site.registers, site.static_shared_bytes)
    row["kernel"] = None if site.name is None else kernels.setdefault(kernel, len(kernels))
    for shape in SHAPES:
        row.update(zip((f"{shape}_{axis}" for axis in "xyz"), getattr(site, shape), strict=True))
    return row


def _launch_blocks(launches: Sequence[Launch], open_calls: Sequence[Row]) -> Frame:
    sites: dict[Site, int] = {}
    rows, end_ns = [], 0
    for launch in launches:
        follows = launch.timing == TIMED or launch.frames_late
        rows.append(
            {
                "site": sites.setdefault(launch.site, len(sites)),
                "timing": UNFINISHED if follows else launch.timing,
                "host_gap_ns": launch.host_start_ns - end_ns,
                "driver_ns": launch.driver_ns,
                "runtime_ns": launch.runtime_ns,
                "own_ns": launch.own_ns,
            }
        )
        end_ns = launch.host_start_ns + launch.driver_ns + launch.runtime_ns + launch.own_ns
    calls = [call | {"site": sites.setdefault(call["site"], len(sites))} for call in open_calls]
    kernels: dict[tuple[Any, ...], int] = {}
    site_rows = [_site_row(site, kernels) for site in sites]
    names = [name for _, name in _columns("kernel")]
    kernel_rows = [dict(zip(names, kernel, strict=True)) for kernel in kernels]
    return {"kernel": kernel_rows, "site": site_rows, "launch": rows, "open_call": calls}


def _timing_rows(outcomes: Sequence[tuple[int, Launch]]) -> list[Row]:
    rows, last_id, end_ns = [], 0, 0
    for launch_id, launch in outcomes:
        timed = launch.timing == TIMED
        rows.append(
            {
                "launch_step": launch_id - last_id,
                "timing": launch.timing,
                "gpu_gap_ns": launch.gpu_start_ns - end_ns if timed else 0,
                "gpu_ns": launch.gpu_ns if timed else 0,
            }
        )
        last_id = launch_id
        end_ns = launch.gpu_start_ns + launch.gpu_ns if timed else end_ns
    return rows


def split(tape: Tape, launches_per_frame: int = 4096) -> list[Frame]:
    """Losses, notes and open calls go into the last frame."""
    outcomes: dict[int, list[tuple[int, Launch]]] = {}
    for launch_id, launch in enumerate(tape.launches):
        if launch.timing == TIMED or launch.frames_late:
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
        }
        launches = tape.launches[first : first + launches_per_frame]
        frames.append(
            {
                "frame": [head],
                "process": [{name: getattr(tape, name) for _, name in _columns("process")}],
                "setting": settings if sequence % 64 == 0 else [],
                "device": tape.devices,
                **_launch_blocks(launches, tape.open_calls if last else []),
                "timing": _timing_rows(outcomes.get(sequence, [])),
                "loss": tape.losses if last else [],
                "note": tape.notes if last else [],
            }
        )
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
        for _ in range(cursor.varint()):
            column = cursor.varint()
            stored[column] = (cursor.varint(), cursor.varint(), cursor.take(cursor.varint()))
        if number in names:
            if names[number] in frame or count > 65536:
                raise FormatError(f"the {names[number]} block is repeated or too long")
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
            content = zstandard.ZstdDecompressor().decompress(body)
        except zstandard.ZstdError as error:
            raise FormatError(str(error)) from error
        yield _decode_frame(content)


def _site(row: Row, kernels: Sequence[Row]) -> Site:
    kernel: Row = {name: None for _, name in _columns("kernel")}
    if row["kernel"] is not None:
        kernel = kernels[row["kernel"]]
    shapes: Row = {shape: tuple(row[f"{shape}_{axis}"] for axis in "xyz") for shape in SHAPES}
    return Site(**kernel, **shapes, **{name: row[name] for name in SITE_FIELDS.split()})


def _add_launches(tape: Tape, frame: Frame) -> None:
    sites = [_site(row, frame["kernel"]) for row in frame["site"]]
    tape.open_calls += [row | {"site": sites[row["site"]]} for row in frame["open_call"]]
    end_ns = 0
    for row in frame["launch"]:
        start_ns = end_ns + row["host_gap_ns"]
        times = row["driver_ns"], row["runtime_ns"], row["own_ns"]
        tape.launches.append(Launch(sites[row["site"]], start_ns, 0, 0, row["timing"], *times))
        end_ns = start_ns + sum(times)
    launch_id = end_ns = 0
    for row in frame["timing"]:
        launch_id += row["launch_step"]
        if not 0 <= launch_id < len(tape.launches) or tape.launches[launch_id].timing != UNFINISHED:
            raise FormatError(f"launch {launch_id} awaits no timing")
        launch = tape.launches[launch_id]
        launch.timing = row["timing"]
        if launch.timing == TIMED:
            launch.gpu_start_ns, launch.gpu_ns = end_ns + row["gpu_gap_ns"], row["gpu_ns"]
            end_ns = launch.gpu_start_ns + launch.gpu_ns


def decode(data: bytes) -> Tape:
    tape = Tape()
    if not data:
        raise FormatError("there is no frame")
    for sequence, frame in enumerate(frames(data)):
        (head,), (process,) = frame["frame"], frame["process"]
        if (head["sequence"], head["first_launch"]) != (sequence, len(tape.launches)):
            raise FormatError(f"frame {sequence} is missing")
        vars(tape).update(process)
        tape.end_ns, tape.closed = head["time_ns"], head["closed"] == 1
        tape.clock_error_ns = max(tape.clock_error_ns, head["clock_error_ns"])
        tape.settings.update((row["name"], row["value"]) for row in frame["setting"])
        tape.devices = frame["device"]
        tape.losses += frame["loss"]
        tape.notes += frame["note"]
        _add_launches(tape, frame)
    return tape


def read(path: str | Path) -> Tape:
    return decode(Path(path).read_bytes())
