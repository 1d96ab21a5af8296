"""What `hang` reads of long tapes, what it makes of bad ones, and the forms of its answer."""

import random
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import pytest
from command.driver import call, launch
from command.hung_job import NEVER, Job, S, at, brief, examine, grid, train
from support import tapefile as tf

MANUAL = (Path(__file__).parents[2] / "docs" / "hang.md").read_text()
PER_FRAME = 1000


def asleep(size=3, **more):
    return train(Job(size, **more), plant=at(1, 5, lambda rank: rank.sleep()))


def work(rank, launches):
    for _ in range(launches):
        rank.kernel(ns=1000)
    return rank.sync()


@pytest.fixture(scope="module")
def frames():
    """Of 40,000 launches, whose last 100 are the hang."""
    job = Job(2, "off")
    for rank in job:
        work(rank.kernel("forward", line=10), 40_000)
    train(job, plant=at(1, 5, lambda rank: rank.sleep()))
    draw = random.Random(1)  # makes the frames as large as real ones
    return [
        [
            f | {"note": [{"time_ns": 0, "text": draw.randbytes(3000).hex()}]}
            for f in tf.split(tape, PER_FRAME)
        ]
        for tape in job.play()
    ]


def test_only_the_end_of_a_long_tape_is_read(kerntape, frames):
    for rank, own in enumerate(frames):
        packed = [tf.encode_frame(frame) for frame in own]
        packed[2] = packed[2][:-9]
        kerntape.write(b"".join(packed), f"kerntape-out/{rank}.ktape")
    assert "damaged" in kerntape("info").stderr and kerntape("hang").stderr == ""
    assert brief(kerntape.rows("hang")) == [(1, "never_entered", "AllReduce", 5)]


@pytest.mark.parametrize("gone", [(), (1, 2), (0, 1, 2), (5,)])
def test_a_series_whose_last_segments_are_short(kerntape, frames, gone):
    for rank, own in enumerate(frames):
        cuts = [0, 10, 20, 30, *range(len(own) - 4, len(own) + 1)]
        for segment, (first, end) in enumerate(zip(cuts, cuts[1:], strict=False)):
            head = own[first]["frame"][0]
            more = {"segment": segment, "segment_sequence": first}
            more["segment_launch"] = head["first_launch"]
            packed = b""
            for frame in own[first:end]:
                more["continued"] = int(frame is own[end - 1] and end < len(own))
                packed += tf.encode_frame(frame | {"frame": [frame["frame"][0] | more]})
            ending = f".seg{segment:06}" if segment else ""
            if segment not in gone:
                kerntape.write(packed, f"kerntape-out/{rank}{ending}.ktape")
    assert brief(kerntape.rows("hang")) == [(1, "never_entered", "AllReduce", 5)]


def test_a_call_site_is_found_far_back(kerntape):
    job = Job(2, "off")
    job[0].collective(job.world).sync()
    work(job[1].kernel("collate", line=88), 30_000).kernel("collate").sleep()
    assert brief(examine(kerntape, job)[0], "site site_basis") == [
        ("train.py:88 (step)", "same_kernel")
    ]


def test_it_reads_further_back_for_the_members_of_a_communicator(kerntape):
    """Rank 2 last used it long ago, and nothing else says that it belongs to it."""
    job = Job(4, "off")
    pair = job.comm(0, 2)
    for number in 0, 2:
        job[number].collective(pair).sync()
    job[0].collective(pair).sync()
    for rank in job.ranks[1:]:
        work(rank, 30_000).sleep()
    assert brief(examine(kerntape, job)[0], "rank verdict sequence certainty") == [
        (2, "never_entered", 1, "certain")
    ]


def test_an_unfinished_launch_is_kept_however_many_follow_it(kerntape):
    job = Job(1, "all")
    job[0].kernel("spin", NEVER, stream=9).kernel("next", stream=9)
    work(job[0], 3000).sync(None)
    (row,), _ = examine(kerntape, job)
    assert brief(row["suspects"], "name") == [("spin",)]


def test_a_wait_for_a_launch_that_is_no_longer_read_is_not_certain(kerntape):
    job = Job(1, "off")
    job[0].kernel("spin", NEVER, stream=9).sync(9)
    (tape,) = job.play()
    tape.add(*(launch("other", at_ns=S + n * 1000, tid=101) for n in range(20_000)))
    tape.add(call(tf.SYNC, "cuStreamSynchronize", at_ns=2 * S, tid=101))
    assert brief(examine(kerntape, [tape])[0], "verdict certainty") == [("call_stuck", "likely")]


def test_exit_status(kerntape):
    examine(kerntape, asleep(), folder="hung")
    examine(kerntape, train(Job(2)), folder="healthy")
    spinning = train(Job(2, "off"), plant=at(1, 5, lambda rank: rank.kernel("spin", NEVER)))
    examine(kerntape, spinning, folder="unclear")
    for folder, statuses in {"hung": (1, 1), "unclear": (0, 1), "healthy": (0, 0)}.items():
        kerntape("hang", folder)
        for what, status in zip(("hang", "doubt"), statuses, strict=True):
            assert kerntape("hang", folder, "--fail-on", what, status=status).stdout


def test_the_formats_agree_and_the_manual_has_every_column(kerntape):
    spinning = train(Job(2), plant=at(1, 5, lambda rank: rank.kernel("spin", NEVER)))
    (row,), summary = examine(kerntape, spinning)
    (line,) = kerntape.csv("hang")
    assert list(line) == list(row) and list(line)[:4] == [
        "rank",
        "verdict",
        "operation",
        "sequence",
    ]
    assert [line[name] for name in list(line)[:4]] == ["1", "kernel_stuck", "AllReduce", "5"]
    assert {
        name for name in [*row, *summary, *row["suspects"][0]] if f"`{name}`" not in MANUAL
    } == set()
    examine(kerntape, train(Job(2)), folder="healthy")
    assert kerntape("hang", "healthy", "--format", "csv").stdout.split() == [",".join(row)]


def test_the_next_command_shows_what_the_rank_last_did(kerntape):
    examine(
        kerntape, train(Job(2), plant=at(1, 5, lambda r: r.sleep(9 * S).kernel("last").sleep()))
    )
    words = kerntape("hang").stdout.splitlines()[-1].split()
    assert words[:3] == ["Next:", "kerntape", "dump"]
    assert [row["name"] for row in kerntape.rows(*words[2:]) if row["kind"] == "kernel"] == ["last"]


def test_text_from_the_job_stays_text(kerntape):
    nasty = "=a\x1b[2J\n\udcff"
    job = train(Job(2, "all"), plant=at(1, 5, lambda rank: rank.kernel(nasty, NEVER).sync()))
    tapes = [replace(tape, host=nasty) for tape in job.play()]
    tapes[1].launches[-1].range = tf.nested(nasty)
    examine(kerntape, tapes)
    for form in "text", "csv", "json":
        assert "\x1b" not in kerntape("hang", "--format", form).stdout
    assert kerntape.csv("hang")[0]["host"].startswith("'=a\\x1b")


def test_bad_input(kerntape):
    examine(kerntape, asleep())
    kerntape.write(b"", "kerntape-out/empty.ktape")
    assert "empty.ktape: no intact frame" in kerntape("hang").stderr
    assert "no intact frame" in kerntape("hang", "kerntape-out/empty.ktape", status=2).stderr
    kerntape.write(b"x" * 100, "kerntape-out/other.ktape")
    result = kerntape("hang", "--fail-on", "hang", status=2)
    assert "other.ktape: not a kerntape tape" in result.stderr and "rank 1" in result.stdout
    assert "ends of files" in kerntape("hang", "/dev/stdin", feed=b"", status=2).stderr
    assert "nowhere" in kerntape("hang", "nowhere", status=2).stderr
    for flags in "--stall 0", "--stall 5", "--fail-on never", "--rank 1":
        assert flags.split()[0] in kerntape("hang", *flags.split(), status=2).stderr


def test_lost_records_lower_the_certainty(kerntape):
    tapes = asleep().play()
    tapes[1].losses = [
        {"time_ns": tapes[1].end_ns - S, "count": 0, "calls": 3, "tid": 0, "reason": "full"}
    ]
    assert brief(examine(kerntape, tapes)[0], "rank certainty") == [(1, "likely")]
    assert "lost records" in kerntape("hang").stderr


@pytest.mark.parametrize("seed", range(4))
def test_any_numbers_give_an_answer(kerntape, seed):
    draw = random.Random(seed)
    odd = [0, 1, 2, 3, 7, 2**20, 2**31, 2**62 - 1, 2**62, 2**63 - 2]
    tapes = grid(Job(4, "marks"), 2, 2, plant=at(seed, 2, lambda rank: rank.stick())).play()
    kerntape.write(replace(tapes[0], pid=1), "kerntape-out/intact.ktape")
    for _ in range(12):
        for number, tape in enumerate(tapes):
            (frame,) = deepcopy(tf.split(tape))  # some of its rows are the tape's own
            for _ in range(draw.randrange(12)):
                block = draw.choice(
                    [
                        "site",
                        "site",
                        "site",
                        "detail",
                        "call",
                        "progress",
                        "process",
                        "frame",
                        "open_call",
                    ]
                )
                row = draw.choice(frame[block] or frame["site"])
                names = [n for n, value in row.items() if not isinstance(value, str)]
                row[draw.choice(names)] = draw.choice(odd)
            kerntape.write(tf.encode_frame(frame), f"kerntape-out/{number}.ktape")
        assert kerntape("hang", "--attempt", "all").stdout.startswith(
            ("Hang", "No", "Cannot", "Failure")
        )
