"""`hang` on tapes whose older detail is gone, and on segments without their first file."""

from dataclasses import replace

import pytest
from command.hung_job import EVIDENCE, NEVER, Job, S, at, brief, train
from support import tapefile as tf

PER_SEGMENT = 4
FOUND = [(1, "never_entered", "AllReduce", 5)]


def paced(act, evidence="marks", steps=8, **shape):
    """A step takes 2 s, and rank 1 acts after 12 s."""

    def plant(rank, step, bucket):
        at(1, 5, act)(rank.sleep(2 * S), step, bucket)

    return train(Job(3, evidence), steps, plant, **shape)


def asleep(evidence="marks", **shape):
    return paced(lambda rank: rank.sleep(), evidence, **shape).play()


def segments_of(tape, idle_ns):
    """A frame each. The last has only what a process repeats while it waits, for `idle_ns`."""
    frames = tf.split(replace(tape, closed=False), PER_SEGMENT)
    (idle,) = tf.split(replace(tape, launches=[], calls=[]))
    counts = {"first_launch": len(tape.launches), "first_call": len(tape.calls)}
    idle["frame"][0] |= counts | {"sequence": len(frames)}
    events = [event for _, event in tape.merged()]
    starts = [0, *(each.host_start_ns for each in events[PER_SEGMENT::PER_SEGMENT])]
    starts += [tape.end_ns - idle_ns, tape.end_ns]
    for number, frame in enumerate([*frames, idle]):
        head = frame["frame"][0]
        head |= {"segment": number, "segment_sequence": number, "continued": int(frame is not idle)}
        head |= {"segment_start_ns": starts[number], "segment_launch": head["first_launch"]}
        head["time_ns"] = starts[number + 1]
    return [*frames, idle]


def write(kerntape, tape, since_ns=0, last=None, head=True, idle_ns=20 * S):
    """Segments that began before `since_ns`, or all but the `last` ones, have given way."""
    frames = segments_of(tape, idle_ns)
    heads = [frame["frame"][0] for frame in frames]
    since_ns += tf.START_NS
    first = next(n for n, each in enumerate(heads) if each["segment_start_ns"] >= since_ns)
    first = len(frames) - last if last else first
    name = f"kerntape-out/{tape.rank}"
    if head:
        (summary,) = tf.split(replace(tape, launches=[], calls=[], open_calls=[], progress=[]))
        before = {"segment": first - 1, "sequence": first - 1, "summarises": 1, "continued": 1}
        summary["frame"] = [heads[first] | before | {"time_ns": heads[first]["segment_start_ns"]}]
        kerntape.write(tf.encode_frame(summary), f"{name}.ktape")
    return [
        kerntape.write(tf.encode_frame(frames[number]), f"{name}.seg{number:06}.ktape")
        for number in range(first, len(frames))
    ]


@pytest.mark.parametrize("rotated", [(0, 1, 2), (0, 2)])
def test_a_moment_that_has_rotated_away(kerntape, rotated):
    for tape in paced(lambda rank: rank.sleep(8 * S), "all", steps=20).play(S):
        if tape.rank in rotated:
            write(kerntape, tape, 30 * S, idle_ns=0)
        else:
            kerntape.write(tape, f"kerntape-out/{tape.rank}.ktape")
    result = kerntape("hang", "--to", "19s", "--fail-on", "doubt", status=1)
    assert result.stdout.startswith("Cannot tell: the tape of rank 0 has detail only since")
    assert "0.ktape: this covers the time since" in result.stderr
    assert kerntape.summary("hang", "--to", "19s")["outcome"] == "cannot_tell"
    for flags in (), ("--to", "40s"):
        assert kerntape("hang", "--fail-on", "doubt", *flags).stdout.startswith("No hang")


@pytest.mark.parametrize("evidence", EVIDENCE)
def test_segments_without_their_first_file_are_one_tape(kerntape, evidence):
    for tape in asleep(evidence):
        write(kerntape, tape, head=False)
    rows = kerntape.rows("hang")
    assert brief(rows) == FOUND and rows[0]["waited_ns"] == pytest.approx(30 * S, rel=0.01)
    assert "are read without their first file" in kerntape("hang").stderr


def test_segments_that_were_not_named_are_not_judged(kerntape):
    named = [write(kerntape, tape)[:3] for tape in asleep()]
    answer = kerntape.json("hang", *(path for paths in named for path in reversed(paths)))
    assert (answer["rows"], answer["summary"]["tapes"]) == ([], 3)


def test_a_rank_whose_later_segments_were_not_named_has_not_died(kerntape):
    named = [write(kerntape, tape)[: -1 if tape.rank == 1 else None] for tape in asleep()]
    rows = kerntape.rows("hang", *(path for paths in named for path in paths))
    assert brief(rows, "rank verdict") == [(1, "no_tape")]


@pytest.mark.parametrize("head", [True, False])
@pytest.mark.parametrize("evidence", EVIDENCE)
def test_a_wait_that_has_outlasted_the_detail_of_its_launches(kerntape, evidence, head):
    for tape in asleep(evidence):
        write(kerntape, tape, last=1, head=head)
    result = kerntape("hang", "--fail-on", "doubt", status=1)
    assert ("covers the time since" if head else "one segment, read alone") in result.stderr
    (row,) = kerntape.rows("hang")
    assert brief([row], "verdict group_ranks") == [("cannot_tell", "0,2")]
    assert row["waited_ns"] == pytest.approx(30 * S, rel=0.01)


@pytest.mark.parametrize("sync_every", [1, 100])
@pytest.mark.parametrize("evidence", EVIDENCE)
@pytest.mark.parametrize("kept", [(1, 9, 9), (9, 1, 9), (2, 2, 2), (3, 2, 1), (4, 3, 4), (5, 5, 5)])
def test_no_victim_is_blamed_wherever_the_detail_begins(kerntape, kept, evidence, sync_every):
    for tape, last in zip(asleep(evidence, sync_every=sync_every), kept, strict=True):
        write(kerntape, tape, last=min(last, len(segments_of(tape, S)) - 1))
    answer = kerntape.json("hang")
    blamed = [row for row in answer["rows"] if row["certainty"] != "possible"]
    assert brief(blamed, "rank verdict") in ([], [(1, "never_entered")])
    assert answer["summary"]["outcome"] != "no_hang"


def test_a_mark_outlasts_its_launch(kerntape):
    job = Job(1)
    job[0].kernel().sync().sleep(S).kernel("spin", NEVER).sleep()
    write(kerntape, *job.play(), last=1)
    assert brief(kerntape.rows("hang"), "verdict") == [("cannot_tell",)]


@pytest.mark.parametrize(("idle_s", "outcome"), [(1, "cannot_tell"), (20, "no_hang")])
def test_an_idle_job_whose_work_has_rotated_away(kerntape, idle_s, outcome):
    job = Job(1)
    job[0].kernel().sync().sleep()
    write(kerntape, *job.play(), last=1, idle_ns=idle_s * S)
    assert kerntape.summary("hang")["outcome"] == outcome
