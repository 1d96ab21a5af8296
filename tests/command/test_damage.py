"""A cut or damaged tape yields every intact frame, and a warning."""

import itertools
import random

import pytest
from command.driver import copied, launch, replay
from support.tapefile import START_NS, Tape, content_of, encode_frame, pack, split

PER_FRAME = 4


def frames(count=3, **tape):
    launches = [launch(f"k{n // PER_FRAME}", 100 + n) for n in range(count * PER_FRAME)]
    return [encode_frame(frame) for frame in split(Tape(launches, **tape), PER_FRAME)]


def test_a_cut_at_every_offset(kerntape):
    parts = frames()
    data, ends = b"".join(parts), list(itertools.accumulate(map(len, parts)))
    for cut in range(len(data) + 1):
        kerntape.write(data[:cut], f"kerntape-out/{cut}.ktape")
    rows = kerntape.rows("info")
    assert [row["bytes"] for row in rows] == list(range(ends[0], len(data) + 1))
    for row in rows:
        whole_frames = sum(end <= row["bytes"] for end in ends)
        assert row["launches"] == row["timed"] == PER_FRAME * whole_frames
        assert row["closed"] == (row["bytes"] == len(data))
        assert bool(row["damage"]) == (row["bytes"] not in ends)


def test_a_flipped_bit_in_every_byte(kerntape):
    parts, rng = frames(), random.Random(7)
    for at in range(sum(map(len, parts))):
        data = bytearray(b"".join(parts))
        data[at] ^= 1 << rng.randrange(8)
        kerntape.write(bytes(data), f"kerntape-out/{at}.ktape")
    sums = [sum(range(100 + PER_FRAME * n, 100 + PER_FRAME * (n + 1))) for n in range(len(parts))]
    sum_of_byte = [sums[n] for n, part in enumerate(parts) for _ in part]
    for row, hit_ns in zip(kerntape.rows("info"), sum_of_byte, strict=True):
        # A few bits of a zstd frame carry nothing.
        assert row["kernel_sum_ns"] == sum(sums) - (hit_ns if row["damage"] else 0)


@pytest.mark.parametrize("command", ["stats", "dump", "info"])
@pytest.mark.parametrize(
    "middle", [b"", b"\0" * 300, pack(b"\xff" * 20)], ids=["gone", "zeros", "nonsense"]
)
def test_a_missing_frame_is_named_and_counted(kerntape, command, middle):
    first, _, last = frames()
    kerntape.write(first + middle + last)
    (warning,) = kerntape(command).stderr.splitlines()
    assert warning.startswith("kerntape: warning: kerntape-out/a.ktape: ")
    assert f"{PER_FRAME} launches" in warning
    summary = kerntape.summary(command)
    assert (summary["launches"], summary["damaged_launches"]) == (2 * PER_FRAME, PER_FRAME)
    assert summary["kernel_sum_at_least"]


def test_nonsense_under_a_good_checksum_never_crashes(kerntape):
    rng = random.Random(8)
    tape = Tape([launch(f"_Z1kILi{n % 3}EEvv", n, frames_late=n % 2) for n in range(20)])
    tape.launches[4:6] = [replay(["a", None, "b"], window=1), copied("ab", [5, 6], weight=3)]
    for n in range(1000):
        tape.host = f"node{n}"
        tape.pid = 1000 + n
        first, *rest = split(tape, 10)
        changed = bytearray(content_of(first))
        for _ in range(rng.randrange(1, 4)):
            at = rng.randrange(len(changed))
            changed[at : at + 1] = rng.choice([rng.randbytes(1), b"\x01", b"\xff"])
        kerntape.write(pack(changed) + b"".join(map(encode_frame, rest)), f"kerntape-out/{n}.ktape")
    for command in ("dump", "info", "stats --by shape,thread --top all", "stats --from 1ns"):
        assert kerntape(*command.split()).stdout
        assert kerntape.summary(*command.split())["tapes"] == 1000


def test_an_open_tape_and_a_loss_warn_but_succeed(kerntape):
    loss = {"time_ns": START_NS, "count": 1200, "tid": 0, "reason": "the ring was full"}
    kerntape.write(b"".join(frames(closed=False, losses=[loss])))
    result = kerntape("stats")
    lost, not_closed = result.stderr.splitlines()
    assert lost.endswith("a.ktape: the recorder lost 1,200 launches: the ring was full")
    assert "still running, or was killed): anything after 2023-11-14 22:13:21 UTC" in not_closed
    assert "1,200 more launches ran without a record" in result.stdout


def test_an_intact_tape_gives_no_warning(kerntape):
    kerntape.write(b"".join(frames()))
    assert kerntape("stats").stderr == ""


def test_warnings_fold_over_many_tapes(kerntape):
    for rank in range(40):
        kerntape.write(b"".join(frames(closed=False, rank=rank)), f"kerntape-out/{rank}.ktape")
    warnings = kerntape("stats").stderr.splitlines()
    assert len(warnings) == 4
    assert "tapes that are not closed: 40 in all" in warnings[-1]
