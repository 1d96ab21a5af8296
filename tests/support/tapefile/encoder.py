"""From a Tape to bytes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import zstandard

from .model import (
    ENCODINGS,
    LAUNCH_FIELDS,
    MARKER,
    MARKER_START,
    SCHEMA,
    SHAPES,
    SIGNED,
    SITE_FIELDS,
    TEXT,
    TIMED,
    UNFINISHED,
    UNSIGNED,
    VERSION,
    WITH_GPU_TIMES,
    Frame,
    GraphKernel,
    Launch,
    Row,
    Site,
    Tape,
    as_signed,
    columns_of,
)


def varint(value: int) -> bytes:
    value %= 2**64
    out = bytearray()
    while value > 0x7F:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value)
    return bytes(out)


def _scaled(value: int, encoding: int, scale: int) -> bytes:
    value = as_signed(value) // scale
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
    for number, (sign, name) in enumerate(columns_of(block), 1):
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


def content_of(frame: Frame) -> bytes:
    return b"".join(encode_rows(name, rows) for name, rows in frame.items() if rows)


def encode_frame(frame: Frame, version: int = VERSION) -> bytes:
    return pack(content_of(frame), version)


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
        names = [name for _, name in columns_of("kernel")]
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
            "process": [{name: getattr(tape, name) for _, name in columns_of("process")}],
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
        for number, (sign, name) in enumerate(columns_of(block), 1):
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
