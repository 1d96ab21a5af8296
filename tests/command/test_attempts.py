"""--attempt, and how a restarted job's attempts are told apart."""

import itertools
import json
import random
import re
import shlex

import pytest
from command.driver import launch
from command.test_html import job
from support.tapefile import START_NS, Tape, encode, encode_frame, split

S = 10**9
NUMBERS = itertools.count(1)


def process(kerntape, label, rank, start_s, end_s, **more):
    """Its one kernel is called `label`."""
    pid = next(NUMBERS)
    fields = {"host": f"node{rank}", "world_size": None if rank is None else 4, "pid": pid}
    fields |= {"start_ns": START_NS + int(start_s * S), "end_ns": START_NS + int(end_s * S)}
    tape = Tape([launch(label)] * more.pop("launches", 1), rank=rank, **fields | more)
    return kerntape.write(tape, f"kerntape-out/{pid * 7919 % 1009}.ktape", launches_per_frame=1)


def attempts(kerntape, count):
    """Each attempt's labels, with how many launches have them."""
    refusal = kerntape("stats", "--attempt", str(count + 1), status=2)
    assert refusal.stdout == "" and f"the tapes hold {count}" in refusal.stderr
    answers = [kerntape.rows("stats", "--attempt", str(n + 1)) for n in range(count)]
    assert answers[-1] == kerntape.rows("stats", "--attempt", "last")
    return [{row["name"]: row["launches"] for row in rows} for rows in answers]


def test_restarts_without_a_count_among_wrong_clocks(kerntape):
    offsets = random.Random(1).sample(range(-20, 20), 4)
    for turn, label in enumerate("abc"):
        for rank, offset in enumerate(offsets):
            process(kerntape, label, rank, offset + 5 * turn, offset + 5 * turn + 4, closed=False)
    assert attempts(kerntape, 3) == [{"a": 4}, {"b": 4}, {"c": 4}]
    assert kerntape.rows("stats") == kerntape.rows("stats", "--attempt", "all")
    assert len(kerntape.rows("stats")) == 3


def test_missing_tapes_and_new_hosts(kerntape):
    for turn, (label, missing) in enumerate(zip("abc", (0, 1, 2), strict=True)):
        for rank in {0, 1, 2, 3} - {missing}:
            start_s = 100 * turn + 3 * rank
            process(kerntape, label, rank, start_s, start_s + 110, host=f"pod-{label}{rank}")
    assert attempts(kerntape, 3) == [{"a": 3}, {"b": 3}, {"c": 3}]


def test_processes_that_inherit_a_rank(kerntape):
    for label, start_s in ("a", 0), ("b", 100):
        for rank in range(4):
            born = {"process_start_ns": START_NS + start_s * S}
            process(kerntape, label, rank, start_s + 5, start_s + 90, **born)
            process(kerntape, label, rank, start_s + 1, start_s + 2)  # before its parent used CUDA
            process(kerntape, label, rank, start_s + 80, start_s + 81, program="python worker.py")
    process(kerntape, "a", 0, -10, -9, program="python check.py")
    process(kerntape, "b", 0, 200, 210, program="python evaluate.py")
    assert attempts(kerntape, 2) == [{"a": 13}, {"b": 13}]


def test_a_parent_is_known_to_live_by_the_end_of_its_tape(kerntape):
    parent = process(kerntape, "a", 0, 0, 1, launches=2000)
    late = Tape(rank=0, host="node0", world_size=4, end_ns=START_NS + 90 * S)
    parent.write_bytes(parent.read_bytes() + encode(late) + bytes(100_000))
    process(kerntape, "a", 0, 50, 51)
    assert attempts(kerntape, 1) == [{"a": 2001}]


def test_another_world_size_and_processes_without_a_rank(kerntape):
    process(kerntape, "alone", None, -500, -400, host="node0")
    process(kerntape, "alone", None, -450, -300, host="node0")
    process(kerntape, "b", None, -1, 200, host="node0")  # the launcher
    for rank in range(4):
        process(kerntape, "a", rank, 0, 90)
    for rank in range(2):
        process(kerntape, "b", rank, 100, 190, world_size=2)
    process(kerntape, "later", None, 201, 202, host="node0")
    assert attempts(kerntape, 4) == [{"alone": 2}, {"a": 4}, {"b": 3}, {"later": 1}]


def test_pipes_and_bad_values(kerntape):
    piped = encode(Tape([launch()]))
    assert len(kerntape.rows("stats", "/dev/stdin", "--attempt", "last", feed=piped)) == 1
    for value in "0", "first", "1x", "":
        assert "--attempt takes" in kerntape("stats", f"--attempt={value}", status=2).stderr


def test_job_ids_and_restart_counts(kerntape):
    """Overlapping times would make children of them. Only rank 0's node counted the restart."""
    for rank in range(4):
        process(kerntape, "a", rank, 0, 50, job="7", restart=0)
        process(kerntape, "b", rank, 51 * bool(rank) + 1, 90, job="7", restart=int(rank == 0))
        process(kerntape, "c", rank, 60, 90, job="8", restart=0)
    assert attempts(kerntape, 3) == [{"a": 4}, {"b": 4}, {"c": 4}]


@pytest.mark.parametrize("lost", [None, 2])
def test_a_long_tape_lives_until_its_last_segment(kerntape, lost):
    """So the process that began at 50 s is its child, and the one at 200 s the next attempt."""
    tape = Tape([launch("a")] * 4, rank=0, host="node0", world_size=4, closed=False)
    for segment, frame in enumerate(split(tape, 1)):
        frame["frame"][0] |= {"segment": segment, "continued": int(segment < 3)}
        frame["frame"][0] |= {"time_ns": START_NS + (30 * segment + 1) * S}
        if segment != lost:
            ending = f".seg{segment:06}" if segment else ""
            kerntape.write(encode_frame(frame), f"kerntape-out/long{ending}.ktape")
    if not lost:
        kerntape.write(b"", "kerntape-out/long.seg000004.ktape")
    process(kerntape, "a", 0, 50, 51)
    process(kerntape, "b", 0, 200, 201)
    assert attempts(kerntape, 2) == [{"a": 4 if lost else 5}, {"b": 1}]


@pytest.mark.parametrize("words", [["report"], ["diff", "kerntape-out", "kerntape-out"]])
@pytest.mark.parametrize(("which", "labels"), [("1", "a"), ("last", "b"), ("all", "ab")])
def test_a_page_shows_the_chosen_attempt_alone(kerntape, words, which, labels):
    for turn, label in enumerate("ab"):
        for rank in range(2):
            process(kerntape, label, rank, 100 * turn, 100 * turn + 50)
    page = kerntape(*words, "--attempt", which, "--format", "html").stdout
    data = re.search(r'type="application/json">(.*?)</script>', page, re.DOTALL)[1]
    shown = [sorted(row["name"] for row in side["rows"]) for side in json.loads(data)["sides"]]
    assert shown == [list(labels)] * (2 if "diff" in words else 1)


@pytest.mark.parametrize(
    "words",
    [
        "report",
        "report --step 99",
        "diff kerntape-out kerntape-out",
        "steps",
        "steps --rank 9",
        "stats",
        "stats --kernel none",
        "launches",
        "comms",
        "ranks",
        "hang",
    ],
)
@pytest.mark.parametrize("which", ["1", "last"])
def test_suggestions_stay_with_the_chosen_attempt(kerntape, words, which):
    for turn in range(2):
        kerntape.write(job(rank=0, job=str(turn)), f"kerntape-out/{turn}.ktape")
    text = kerntape(*words.split(), "--attempt", which).stdout
    suggested = re.findall(r"^(?:Next:| +next) +kerntape (.*)", text, re.MULTILINE)
    assert suggested
    for each in suggested:
        assert re.findall(r"--attempt (\w+)", each) == [which], each
        kerntape(*shlex.split(each))


@pytest.mark.parametrize("command", ["stats", "report", "steps"])
def test_two_runs_in_a_folder_are_not_mixed_silently(kerntape, command):
    first = process(kerntape, "a", None, 0, 10, host="desk")
    process(kerntape, "child", None, 2, 3, host="desk")
    assert kerntape(command).stderr == ""
    second = process(kerntape, "b", None, 20, 30, host="desk")
    assert "kerntape-out holds 2 runs or attempts" in kerntape(command).stderr
    for words in ("--attempt", "all"), ("--attempt", "last"), (first, second):
        assert kerntape(command, *words).stderr == ""
