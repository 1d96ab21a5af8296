"""`hang` on a folder with several jobs: those side by side are judged, restarted ones are not."""

from dataclasses import replace

import pytest
from command.hung_job import Job, S, at, brief, examine, shifted, train

HUNG = [(1, "never_entered")]


def tapes_of(hangs, start_s, end_s, hosts="node", **more):
    job = train(Job(3), plant=at(1, 5, lambda rank: rank.sleep()) if hangs else None)
    tapes = [shifted(tape, start_s * S) for tape in job.play()]
    return [
        replace(
            tape,
            end_ns=tape.start_ns + (end_s - start_s) * S,
            host=f"{hosts}{tape.rank}",
            pid=tape.pid + 10 * start_s,
            **more,
        )
        for tape in tapes
    ]


def test_a_hung_job_beside_a_healthy_one_that_began_later(kerntape):
    tapes = tapes_of(True, 0, 15, job="11") + tapes_of(False, 1, 16, job="12")
    rows, summary = examine(kerntape, tapes)
    assert brief(rows, "rank verdict") == HUNG and (summary["attempt"], summary["job"]) == (1, "11")
    result = kerntape("hang", "--fail-on", "hang", status=1)
    assert "1 (job 11), the worst of 2" in result.stdout and "side by side" in result.stderr
    assert result.stdout.endswith(" --attempt 1\n")
    assert kerntape.json("hang") == kerntape.json("hang", "--attempt", "1")
    assert kerntape.summary("hang", "--to", "3s")["attempt"] == 2
    last = kerntape.summary("hang", "--attempt", "last", "--fail-on", "doubt")
    assert (last["outcome"], last["attempt"]) == ("no_hang", 2)


@pytest.mark.parametrize(
    ("end_s", "first", "second", "judged"),
    [
        (200, {}, {"hosts": "other"}, True),
        (200, {"job": "1"}, {"job": "1", "hosts": "other"}, True),
        (110, {"job": "1"}, {"job": "2"}, True),
        (150, {"job": "1"}, {"job": "2", "hosts": "other"}, True),
        (99, {"job": "1"}, {"job": "2"}, False),
        (110, {"job": "1"}, {"job": "2", "hosts": "other"}, False),  # a clock may be ahead
        (150, {}, {"hosts": "other"}, False),
        (200, {"job": "1", "restart": 0}, {"job": "1", "restart": 1}, False),
    ],
)
def test_which_earlier_attempts_are_judged(kerntape, end_s, first, second, judged):
    tapes = tapes_of(True, 0, end_s, **first) + tapes_of(False, 100, 200, **second)
    rows, summary = examine(kerntape, tapes)
    assert (brief(rows, "rank verdict"), summary["attempt"]) == ((HUNG, 1) if judged else ([], 2))


def test_a_launcher_that_lives_through_a_restart_joins_nothing(kerntape):
    launcher = replace(tapes_of(False, 0, 200)[0], pid=1, rank=None, launches=[], calls=[])
    tapes = tapes_of(True, 1, 99, job="1") + tapes_of(False, 100, 200, job="2")
    assert examine(kerntape, [replace(launcher, progress=[]), *tapes])[1]["outcome"] == "no_hang"


def test_a_hung_job_beside_one_that_was_restarted(kerntape):
    tapes = tapes_of(True, 0, 300, "other", job="1")
    tapes += tapes_of(True, 10, 99, job="2") + tapes_of(False, 100, 300, job="2")
    assert examine(kerntape, tapes)[1]["attempt"] == 1
    assert "3 attempts, and this is the worst of 2" in kerntape("hang").stderr
