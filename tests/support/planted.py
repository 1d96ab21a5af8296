"""Scores `kerntape launches` against the ground truth that tests/planted/slow_calls.c prints."""

import bisect
import csv
import io
import json
from collections import Counter
from dataclasses import dataclass

from support.recording import BUILD

JOB = BUILD / "tests" / "slow_calls"
CAUSES = {"hog": "descheduled", "rival": "other_thread", "queue": "queue_full", "first": "load"}


@dataclass
class Score:
    summary: dict
    truth: list  # the job's own slow calls
    named: list  # the rows of `launches` for those of them that the planted cause made slow
    not_listed: int  # planted calls whose delay lay outside the call, or in our own work

    @property
    def causes(self):
        return Counter(row["cause"] for row in self.named)

    def share(self, cause):
        return self.causes[cause] / len(self.named)


def truth_of(printed):
    rows = csv.DictReader(io.StringIO(printed))
    return [
        {name: cell if name == "call" else int(cell) for name, cell in row.items()} for row in rows
    ]


def match(truth, slow):
    """Pairs each of the job's spans with the slow call that takes up most of it, or None.

    The job's clock also runs just outside the call, where it can be descheduled too. So the cause
    of a span is that of a call only if the call is most of the span.
    """
    middles = [row["host_start_ns"] + (row["host_ns"] + row["own_ns"]) // 2 for row in slow]
    for span in truth:
        first, last = (bisect.bisect(middles, span[edge]) for edge in ("start_ns", "end_ns"))
        most_ns = (span["end_ns"] - span["start_ns"]) / 2
        fitting = (row for row in slow[first:last] if row["delay_ns"] > most_ns)
        yield span, next((row for row in fitting if row["api"].startswith(span["call"])), None)


def is_planted(span, mode, least_overlap):
    length_ns = span["end_ns"] - span["start_ns"]
    return span["planted"] and (mode != "rival" or span["evidence"] >= least_overlap * length_ns)


def score(tapes, mode, seconds=2, least_overlap=0.5, slept=None, **variables):
    """Records the job into `tapes`. Which calls count is decided without looking at any cause.

    On a busy machine, a thread that loses its core overlaps the rival's calls by chance. One that
    waits for the lock overlaps them wholly, so a higher `least_overlap` tells the two apart.
    Where that is not enough, `slept` keeps only the calls that did sleep, or only those that did
    not: a wait for the simulator's lock is a sleep, and the loss of a core is none.
    """
    truth = truth_of(tapes.record([JOB, mode, seconds], **variables).stdout)
    summary = json.loads(tapes.read("launches", "--top", "all", form="json"))["summary"]
    threads = {span["tid"] for span in truth}
    slow = [row for row in summary["slow"] if row["tid"] in threads]
    slow.sort(key=lambda row: row["host_start_ns"])
    spans = [span for span in truth if slept in (None, span["slept"])]
    planted = [row for span, row in match(spans, slow) if is_planted(span, mode, least_overlap)]
    named = [row for row in planted if row]
    return Score(summary, truth, named, planted.count(None))
