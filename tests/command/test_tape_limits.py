"""Each limit of docs/format.md: a tape at it is read, and one past it costs what is said there."""

import random

import pytest
import zstandard
from command.driver import launch
from command.test_names import substitution
from support import tapefile as tf

MIB = 2**20
FIRST, MIDDLE, LAST = tf.split(tf.Tape([launch("k")] * 3), 1)
UNKNOWN_BLOCK = 99


def around(middle):
    return tf.encode_frame(FIRST) + middle + tf.encode_frame(LAST)


def launches_and_damage(kerntape, data):
    kerntape.write(data)
    summary = kerntape.summary("stats")
    return summary["launches"], summary["damaged_parts"]


def error_of(kerntape, data):
    kerntape.write(data)
    start, _, cause = kerntape("info", status=2).stderr.strip().partition("a.ktape: ")
    assert start == "kerntape: error: kerntape-out/"
    return cause


def block(name, count, /, **columns):
    """Far faster than a dictionary for each row."""
    stored = [
        tf.encode_column(number, tf.ENCODINGS.get(sign, tf.UNSIGNED), columns[column])
        for number, sign, column in tf.columns_of(name)
        if column in columns
    ]
    return tf.encode_block(tf.SCHEMA[name][0], count, stored)


def middle_with(*blocks):
    return tf.pack(tf.content_of(MIDDLE) + b"".join(blocks))


def padded(size, fill=bytes):
    def content(body):
        column = tf.stored_column(1, tf.UNSIGNED, 1, body)
        return tf.content_of(MIDDLE) + tf.encode_block(UNKNOWN_BLOCK, 0, [column])

    return content(fill(size - (len(content(bytes(8 * MIB))) - 8 * MIB)))


def marked(body):
    return tf.MARKER.pack(*tf.MARKER_START, tf.VERSION, tf.VERSION ^ 0xFFFF, len(body)) + body


FRAME_LIMITS = {
    "content": lambda more: tf.pack(padded(16 * MIB + more)),
    "rows": lambda more: middle_with(block("mark", tf.MAX_ROWS + more)),
    "text": lambda more: middle_with(block("note", 1, text=["x" * (2**16 - 1 + more)])),
}


@pytest.mark.parametrize("limit", FRAME_LIMITS)
def test_a_frame_at_a_limit_and_past_it(kerntape, limit):
    assert launches_and_damage(kerntape, around(FRAME_LIMITS[limit](0))) == (3, 0)
    assert launches_and_damage(kerntape, around(FRAME_LIMITS[limit](1))) == (2, 1)


def test_a_frame_that_does_not_compress(kerntape):
    noise = random.Random(1).randbytes
    under, over = (tf.pack(padded(16 * MIB - less, noise)) for less in (1000, 0))
    assert len(under) < 16 * MIB + tf.MARKER.size < len(over)
    assert launches_and_damage(kerntape, around(under)) == (3, 0)
    assert launches_and_damage(kerntape, around(over)) == (2, 1)


@pytest.mark.parametrize("claimed", [2**40, 2**32 + 100, 2**30, 16 * MIB, 100, None])
def test_a_zstd_bomb_whatever_size_it_claims(kerntape, claimed):
    """A gibibyte of zeros, as blocks of one repeated byte."""
    size = b"" if claimed is None else claimed.to_bytes(8, "little")
    checksum_flag, window = 0x04, 0x50
    header = zstandard.FRAME_HEADER + bytes([checksum_flag | (0xC0 if size else 0), window]) + size
    runs = [(2**17 << 3 | 2 | last).to_bytes(3, "little") + b"\0" for last in [0] * 8191 + [1]]
    bomb = header + b"".join(runs) + bytes(4)
    if claimed == 2**30:
        assert zstandard.ZstdDecompressor().stream_reader(bomb).read(MIB) == bytes(MIB)
    assert launches_and_damage(kerntape, around(marked(bomb))) == (2, 1)


def test_the_first_marker_is_looked_for_in_32_mib(kerntape):
    tape = around(tf.encode_frame(MIDDLE))
    assert launches_and_damage(kerntape, bytes(32 * MIB) + tape) == (3, 1)
    assert error_of(kerntape, bytes(32 * MIB + 1) + tape).startswith("not a kerntape tape")


def with_devices(count):
    return tf.Tape([launch()], devices=[tf.device() | {"ordinal": n} for n in range(count)])


def with_settings(count):
    return tf.Tape([launch()], settings={f"NCCL_{n}": "1" for n in range(count)})


@pytest.mark.parametrize(("what", "make"), [("devices", with_devices), ("settings", with_settings)])
def test_devices_and_settings(kerntape, what, make):
    kerntape.write(make(1024))
    assert len(kerntape.rows("info")[0][what]) == 1024
    assert (
        error_of(kerntape, make(1025)) == f"it has more than 1024 {what}, which no recorder writes"
    )


def frames_of_names(mebibytes):
    """Each has 8 MiB of new ones, in about 2 kB."""
    for frame in range(mebibytes // 8):
        names = [f"{frame}.{n}".ljust(2**16 - 1, "x") for n in range(128)]
        yield tf.pack(block("frame", 1, sequence=[frame]) + block("kernel", 128, name=names))


def test_names_may_unpack_to_256_mib_and_256_times_the_file(kerntape):
    frames = list(frames_of_names(320))
    kerntape.write(b"".join(frames[:32]))
    assert kerntape.rows("info")[0]["frames"] == 32
    assert error_of(kerntape, b"".join(frames)).endswith(
        "its names unpack to over 256 MiB, and 256 times its size, which no recorder writes"
    )
    kerntape.write(b"".join(frames[:32]) + bytes(MIB // 4) + b"".join(frames[32:]))
    assert kerntape.rows("info")[0]["frames"] == 40


def test_locations_after_the_first_million_name_nothing(kerntape):
    rows, data = tf.MAX_ROWS, b""
    for frame in range(16):
        steps = [frame * rows + 1] + [1] * (rows - 1)
        locations = block("location", rows, id_step=steps, function=["kept"] * rows)
        data += tf.pack(block("frame", 1, sequence=[frame]) + locations)
    (last,) = tf.split(tf.Tape([launch()] * 2))
    last["frame"][0]["sequence"] = 16
    more = block("location", 1, id_step=[2**20 + 1], function=["late"])
    details = block("detail", 2, place_step=[1, 1], python=[2**20, 2**20 + 1])
    kerntape.write(data + tf.pack(tf.content_of(last | {"detail": []}) + more + details))
    assert [row["call_site"] for row in kerntape.rows("dump")] == [" (kept)", None]


def test_a_stack_is_followed_for_256_frames(kerntape):
    (frame,) = tf.split(tf.Tape([launch()]))
    rows = tf.MAX_ROWS
    chain = block("location", rows, id_step=[1] * rows, caller_step=[1] * rows, file=["a"] * rows)
    details = block("detail", 1, place_step=[1], python=[rows], stack_weight=[1])
    kerntape.write(tf.pack(tf.content_of(frame | {"detail": []}) + chain + details))
    (row,) = kerntape.rows("stats", "--by", "site")
    assert len(row["stack"].split(" < ")) == 256
    assert kerntape("export", "--format", "folded").stdout.count("a ()") == 256


@pytest.mark.parametrize("more", [0, 1])
def test_launches_that_wait_for_their_gpu_times(kerntape, more):
    """Only the newest gets its time, three frames later."""
    rows, most = tf.MAX_ROWS, 2**17
    (template,) = tf.split(tf.Tape([launch()]))
    sites = tf.content_of({name: template[name] for name in ("kernel", "site")})
    counts, first, data = [rows, rows, more, 0, 0], 0, b""
    for frame, count in enumerate(counts):
        content = block("frame", 1, sequence=[frame], first_launch=[first]) + sites
        content += block("launch", count, timing=[tf.UNFINISHED] * count)
        if frame == len(counts) - 1:
            content += block("timing", 1, launch_step=[first - 1], timing=[tf.TIMED], gpu_ns=[64])
        data, first = data + tf.pack(content), first + count
    kerntape.write(data)
    summary = kerntape.summary("stats")
    assert (summary["launches"], summary["timed"]) == (most + more, 1 - more)


def doubling(number, times):
    """A short name whose text doubles so many times."""
    steps = "".join(f"S_I{substitution(n)}{substitution(n)}E" for n in range(times))
    return f"_Z4f{number:03}1AIiiE{steps}"


@pytest.mark.parametrize(("times", "harmless", "too_many"), [(60, 15, 16), (14, 400, 700)])
def test_demangling_has_a_budget(kerntape, times, harmless, too_many):
    for count, name in (harmless, "last()"), (too_many, "_Z4lastv"):
        kerntape.write([*(launch(doubling(n, times)) for n in range(count)), launch("_Z4lastv")])
        assert [row["name"] for row in kerntape.rows("stats", "--kernel", "last")] == [name]
