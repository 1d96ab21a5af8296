"""Each limit of docs/import.md: a file at it is read, and one past it is refused by name."""

import gzip
import json
import zlib

import pytest
from command.profilers import event, global_id, refusal, summary, totals, write_nsys
from command.test_import_names import pairs
from command.test_import_traces import EVENTS, trace

MIB = 2**20
TRACE = "Start (ns),Duration (ns),GrdX,Name,Note\n"
KERNEL = event("kernel", "k", 1, 1)
EXPORTED = (1, 6, 0, 7, 1, global_id(42), 0, *[1] * 8)


def gzipped(*pieces):
    """Takes texts, and pairs of a text and how often it comes."""
    packer, data = zlib.compressobj(1, wbits=31), b""
    for piece in pieces:
        text, times = piece if isinstance(piece, tuple) else (piece, 1)
        data += b"".join(packer.compress(text.encode()) for _ in range(times))
    return data + packer.flush()


def nested(depth):
    return trace([KERNEL], deep="@").replace('"@"', "[" * (depth - 1) + "]" * (depth - 1))


def devices(count):
    return trace([KERNEL], deviceProperties=[{"id": n, "name": "A GPU"} for n in range(count)])


# What is read at each limit, how far past it the first refusal must come, and its words.
LIMITS = {
    "row": (lambda size: TRACE + "1,5,1,k,".ljust(size, "x") + "\n", MIB, 1, "longer than 1 MiB"),
    "name in CSV": (lambda size: summary({"k" * size: 5}), 2**16 - 1, 1, "longer than 65535 bytes"),
    "name in JSON": (
        lambda size: trace([event("kernel", "k" * size, 1, 1)]),
        2**16 - 1,
        1,
        "longer than 65535 bytes",
    ),
    "launches": (
        lambda count: f"Total Time (ns),Instances,Name\n5,{count},k",
        10**9,
        1,
        "more than a billion launches",
    ),
    "depth": (nested, 100, 1, "nests more than 100 deep"),
    "value": (lambda size: trace([KERNEL], a="x" * size), 4 * MIB, MIB // 4, "longer than 4 MiB"),
    "devices": (devices, 1024, 1, "more than 1024 devices"),
    "text before the table": (
        lambda lines: gzipped(("x" * (MIB // 4 - 1) + "\n", lines), summary({"k": 5})),
        1023,
        2,
        "its first 256 MiB hold no table of kernels",
    ),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_at_a_limit_and_past_it(kerntape, limit):
    make, most, step, error = LIMITS[limit]
    assert len(totals(kerntape, make(most))) == 1
    assert error in refusal(kerntape, make(most + step))


def test_cells_that_are_looked_at(kerntape):
    def table(margin):
        return "".join("," * margin + row for row in summary({"k": 5}).splitlines(keepends=True))

    assert totals(kerntape, table(2**14 - 3)) == {"k": (1, 5)}
    assert "not a kerntape tape" in refusal(kerntape, table(2**14 - 2))


@pytest.mark.parametrize(
    ("length", "harmless", "too_many"), [(1, 2**20 - 10, 2**20 + 1), (2**16 - 1, 4096, 4100)]
)
def test_different_names(kerntape, length, harmless, too_many):
    """The headings are among them. Under --rank, the importer keeps them and nothing else does."""

    def table(count):
        rows = "".join(f"1,5,1,{n:k<{length}}\n" for n in range(count))
        return gzipped(TRACE, rows)

    kerntape.write(table(harmless), "input")
    assert "no tape has one of these ranks" in kerntape("stats", "input", "--rank", "1").stderr
    error = refusal(kerntape, table(too_many), "--rank", "1")
    assert "more than 1048576 different names, or 256 MiB of them" in error


BOMBS = {
    "not a kerntape tape": ["", "\0"],
    "the row is longer than 1 MiB": [TRACE + "1,5,1,", "k"],
    "or lacks a quote": [TRACE + '1,5,1,"', "\n"],
    "a value is longer than 4 MiB": ['{"traceEvents":', " "],
    "nests more than 100 deep": ['{"traceEvents":', "["],
}


@pytest.mark.parametrize("error", BOMBS)
def test_a_gzip_bomb_is_refused_before_it_is_unpacked(kerntape, error):
    """A reader that came to the end of these 16 GiB would find them cut short."""
    start, filler = BOMBS[error]
    bomb = gzip.compress(start.encode()) + gzip.compress(filler.encode() * 16 * MIB) * 1024
    assert error in refusal(kerntape, bomb[:-4])


@pytest.mark.parametrize(("size", "read"), [(16 * MIB, True), (16 * MIB + 1, False)])
def test_a_value_in_sqlite(kerntape, size, read):
    mark = (1, None, 34, global_id(42, 11), "x" * size, None)
    write_nsys(kerntape.folder / "input", ["k"], KERNEL=[EXPORTED], NVTX_EVENTS=[mark])
    if read:
        assert kerntape.summary("stats", "input")["kernel_sum_ns"] == 5
    else:
        assert "a value is longer than 16 MiB" in refusal(kerntape, None)


@pytest.mark.parametrize("uses", [1024, 1025])
def test_a_huge_label_that_row_after_row_names(kerntape, uses):
    marks = [(1, None, 34, global_id(42, 11), None, 1)] * uses
    write_nsys(kerntape.folder / "input", ["k", "x" * MIB], KERNEL=[EXPORTED], NVTX_EVENTS=marks)
    if uses == 1024:
        assert kerntape.summary("stats", "input")["kernel_sum_ns"] == 5
    else:
        assert "come to more than 1 GiB" in refusal(kerntape, None)


@pytest.mark.parametrize("depth", [64, 65])
def test_open_ranges(kerntape, depth):
    ranges = [event("user_annotation", str(n), n, 999 - 2 * n) for n in range(depth)]
    launch = [event(kind, "cudaLaunch", 500, 1, correlation=1) for kind in ("Runtime", "Kernel")]
    kerntape.write(trace(ranges + launch).encode(), "input")
    (row,) = kerntape.rows("stats", "input", "--by", "range")
    assert row["range"] == " > ".join(map(str, range(64)))


@pytest.mark.parametrize(("depth", "matched"), [(199, 1), (200, 0)])
def test_brackets_in_a_name_that_is_matched(kerntape, depth, matched):
    ours, theirs = ("a<" * depth + value + ">" * depth for value in ("true", "1"))
    assert len(pairs(kerntape, "kerntape", [ours], "ncu", [theirs])) == matched


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzipped"])
def test_a_trace_that_is_cut_anywhere_is_refused(kerntape, pack):
    data = pack(json.dumps({"traceEvents": EVENTS[5:9]}).encode())
    names = [str(cut) for cut in range(len(data))]
    for name in names:
        kerntape.write(data[: int(name)], name)
    kerntape.write(data, "whole")
    result = kerntape("stats", *names, "whole", "--format", "json", status=2)
    assert json.loads(result.stdout) == kerntape.json("stats", "whole")
    assert {line.split(": ")[2] for line in result.stderr.splitlines()} == set(names)
