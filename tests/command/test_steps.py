"""What `steps` says of the steps that it found, or that the job marked."""

import random
from dataclasses import replace

import pytest
from command.stepping import MS, US, Job, steps_of, training
from support.tapefile import PAUSE, RESUME, START_NS, Tape

COLUMNS = "host pid rank step phase start_ns duration_ns slow excess_ns wait_ns launches"


def process(kerntape, *flags):
    (only,) = kerntape.summary("steps", *flags)["processes"]
    return only


def sleeping(sleeps_ns, steps=100, **tape):
    return training(steps, lambda job, step: job.sleep(sleeps_ns.get(step, 0)), **tape).tape


def test_a_steady_job(kerntape):
    kerntape.write(training(20).tape)
    assert kerntape("steps").stdout.startswith("20 steps of 1.16 ms; none is slow.\n")
    rows = kerntape.csv("steps")
    assert list(rows[0]) == COLUMNS.split() and len(rows) == 21
    for row, after in zip(rows, rows[1:], strict=False):
        assert int(row["start_ns"]) + int(row["duration_ns"]) == int(after["start_ns"])
    assert {row["wait_ns"] for row in rows[2:]} == {str(1024 + 20 * US)}


def test_warm_up_is_not_slow(kerntape):
    def compiling(job, step):
        job.launch("embed", "positions")
        job.sleep({1: 500 * MS, 3: 40 * MS, 50: 9 * MS}.get(step, 0))

    kerntape.write(training(60, compiling).tape)
    steps = steps_of(kerntape.rows("steps"))
    assert [row["step"] for row in steps if row["phase"] == "warm_up"] == [1, 2, 3]
    assert [(row["step"], row["excess_ns"]) for row in steps if row["slow"]] == [(50, 9 * MS)]
    text = kerntape("steps").stdout
    assert "step 50 took 9.00 ms longer" in text.splitlines()[0]
    assert text.endswith("Next: kerntape export --step 50 -o step50.json.gz\n")


@pytest.mark.parametrize("period", [3, 7, 25])
def test_a_period_among_noise(kerntape, period):
    noise = dict.fromkeys(random.Random(period).sample(range(12, 100), 9), MS)
    kerntape.write(sleeping(noise | dict.fromkeys(range(period, 101, period), 30 * MS)))
    found = process(kerntape)
    assert found["period_steps"] == period
    assert found["periodic_excess_ns"] == 100 // period * 30 * MS
    assert f"recur every {period} steps, 30.0 ms longer" in kerntape("steps").stdout


def test_a_period_by_the_clock(kerntape):
    kerntape.write(sleeping(dict.fromkeys((20, 41, 60, 80, 102, 122, 141), 30 * MS), 150))
    assert process(kerntape)["period_steps"] == 20


@pytest.mark.parametrize("slow", [(15, 22, 70, 91), (30, 60), (20, 22, 24), range(40, 70)])
def test_no_period(kerntape, slow):
    kerntape.write(sleeping(dict.fromkeys(slow, 30 * MS)))
    found = process(kerntape)
    assert (found["slow_steps"], found["period_steps"]) == (len(slow), None)


def test_a_host_that_runs_ahead_is_not_slow_when_it_waits(kerntape):
    job = Job()
    for step in range(1, 101):
        job.sleep(200 * MS * (step == 55))
        job.train()
        if step % 10 == 0:
            job.read_back(100 * MS)
    kerntape.write(job.tape)
    assert [row["step"] for row in kerntape.rows("steps") if row["slow"]] == [55]
    assert process(kerntape)["runs_ahead"]
    assert kerntape("steps").stdout.startswith("100 steps of 13.1 ms on average")


def test_pauses_and_losses_are_not_slow(kerntape):
    def hiding(job, step):
        at_ns = START_NS + job.now_ns + US
        if step == 10:
            job.tape.marks += [{"kind": PAUSE, "time_ns": at_ns, "tid": 0}]
            job.tape.marks += [{"kind": RESUME, "time_ns": at_ns + 90 * MS, "tid": 0}]
        if step == 20:
            job.tape.losses += [{"time_ns": at_ns, "count": 900, "tid": 0, "reason": "full"}]
        job.sleep(100 * MS * (step in (10, 20)))

    kerntape.write(training(30, hiding).tape)
    assert [row["step"] for row in kerntape.rows("steps") if row["phase"] == "incomplete"] == [
        10,
        20,
    ]
    assert process(kerntape)["slow_steps"] == 0


def ranged(name, every=2, marks=False):
    """Twelve steps by their launches, with a range round every few."""
    job = Job()
    job.set_up()
    for number in range(12 // every):
        since_ns = job.now_ns
        for turn in range(every):
            if marks and (number * every + turn) % 3 == 0:
                job.mark()
            job.train()
        job.range(name.format(number), since_ns)
        job.launch("between")
    return job.tape


@pytest.mark.parametrize("name", ["step {}", "Iteration", "ProfilerStep#{}", "train_step_{}"])
def test_ranges_that_are_plainly_steps(kerntape, name):
    kerntape.write(ranged(name))
    rows = kerntape.rows("steps")
    assert [row["launches"] for row in rows] == [80] + [282, 1] * 6
    assert f'NVTX ranges such as "{name.format(0)}"' in kerntape("steps").stdout


@pytest.mark.parametrize(("pattern", "steps"), [("batch", 6), ("b*[0-2] of", 0), ("*[0-2] of*", 3)])
def test_a_named_range(kerntape, pattern, steps):
    kerntape.write(ranged("batch {} of \x1b[2J", marks=True))
    assert process(kerntape, "--step-range", pattern)["steps"] == steps
    text = kerntape("steps", "--step-range", pattern).stdout
    assert "\x1b" not in text and ("no NVTX range has that name" in text) == (steps == 0)


def test_other_ranges_are_not_taken(kerntape):
    job = Job()
    for _ in range(12):
        since_ns = job.now_ns
        job.forward()
        job.backward()
        job.range("steps_forward", since_ns)
        since_ns = job.now_ns
        job.optimize()
        job.range("step", since_ns)
    kerntape.write(job.tape)
    assert process(kerntape)["found_by"] == "sequence"


def test_marks_overrule_launches_and_ranges(kerntape):
    kerntape.write(ranged("step", marks=True))
    assert process(kerntape)["found_by"] == "marks"
    assert [row["launches"] for row in kerntape.rows("steps")] == [80, 424, 425, 424, 425]


def test_ranks(kerntape):
    for rank in range(3):
        tape = sleeping({14: 50 * MS} if rank == 1 else {}, 20, rank=rank, pid=100 + rank)
        kerntape.write(tape, f"kerntape-out/{rank}.ktape")
    kerntape.write(Tape(pid=7), "kerntape-out/helper.ktape")
    steps = steps_of(kerntape.rows("steps"))
    assert [(row["rank"], row["step"]) for row in steps if row["slow"]] == [(1, 14)]
    assert len(steps) == 60 and len(kerntape.rows("steps", "--rank", "2", "--top", "5")) == 5
    text = kerntape.on_terminal("steps")
    assert "that is rank 1; 3 of 4 have 20 steps" in text and "--rank 1 --step 14" in text
    assert len(text.splitlines()) <= 24


def test_filters_choose_rows(kerntape):
    kerntape.write(training(20).tape)
    rows = kerntape.rows("steps")
    assert kerntape.rows("steps", "--step", "3,7-8,99") == [rows[3], rows[7], rows[8]]
    since = f"{rows[18]['start_ns'] - START_NS}ns"
    assert kerntape.rows("steps", "--from", since) == rows[18:]
    assert "No step passes" in kerntape("steps", "--step", "99").stdout
    assert "do not apply" in kerntape("steps", "--kernel", "gemm", status=2).stderr


@pytest.mark.parametrize("seed", range(6))
def test_absurd_times(kerntape, seed):
    rng, tape = random.Random(seed), ranged("step" if seed % 2 else "x", marks=seed % 3 == 0)
    absurd = [0, 1, 2**62, 2**63 - 1, 2**63, 2**64 - 1]
    for events in (tape.launches, tape.calls):
        for at in rng.sample(range(len(events)), 5):
            events[at] = replace(
                events[at], host_start_ns=rng.choice(absurd), host_ns=rng.choice(absurd)
            )
    kerntape.write(tape)
    rows = kerntape.rows("steps")
    assert rows and all(row["duration_ns"] >= 0 for row in rows)
    assert [row["start_ns"] for row in rows] == sorted(row["start_ns"] for row in rows)
    assert "found by" in kerntape("steps").stdout


def test_without_launches_it_does_not_blame_their_order(kerntape):
    kerntape.write(Tape())
    assert kerntape("steps").stdout == "No steps: no launch was recorded.\nNext: kerntape info\n"
    kerntape.write(sleeping({}, rank=0))
    assert kerntape("steps", "--rank", "5").stdout.startswith("No steps: those ranks have no")


@pytest.mark.parametrize("first", [11, 31, 61, 91])
def test_a_lasting_slowdown(kerntape, first):
    stalls = dict.fromkeys((5, 44), 9 * MS)
    kerntape.write(sleeping(dict.fromkeys(range(first, 101), 3 * MS) | stalls))
    found = process(kerntape)
    assert found["change_step"] == first
    assert found["after_change_ns"] - found["before_change_ns"] == pytest.approx(3 * MS, rel=0.01)
    assert f"at first, and 4.16 ms from step {first} on." in kerntape("steps").stdout


def test_a_change_of_pace_in_more_steps_than_are_sampled(kerntape):
    job = Job()
    for step in range(1, 10001):
        job.mark()
        job.launch("kernel")
        job.sync(MS if step < 7000 else MS // 2)
    kerntape.write(job.tape)
    found = process(kerntape)
    assert 7000 <= found["change_step"] < 7004
    assert found["after_change_ns"] < found["before_change_ns"]


@pytest.mark.parametrize(
    "sleeps_ns",
    [
        {step: step * 50 * US for step in range(101)},
        dict.fromkeys(range(40, 70), 3 * MS),
        dict.fromkeys(range(97, 101), 3 * MS),
        dict.fromkeys(range(50, 101), 100 * US),
        dict(enumerate(random.Random(1).choices((0, MS, 3 * MS), k=101))),
    ],
    ids=["gradual", "passing", "last few", "slight", "noise"],
)
def test_no_change_of_pace(kerntape, sleeps_ns):
    kerntape.write(sleeping(sleeps_ns))
    assert process(kerntape)["change_step"] is None


@pytest.mark.parametrize("marks", [False, True])
def test_the_step_that_a_killed_job_did_not_finish(kerntape, marks):
    job = Job(closed=False)
    for step in range(1, 7):
        if marks:
            job.mark()
        job.train()
        if step < 6:
            job.read_back(300 * MS)
    kerntape.write(job.tape)
    found = process(kerntape)
    assert (found["steps"], found["steady_steps"], found["incomplete_steps"]) == (6, 5, 1)
    assert found["p10_ns"] > 300 * MS


@pytest.mark.parametrize("command", ["steps", "report", "stats", "launches", "comms", "dump"])
def test_a_mistyped_range_is_told(kerntape, command):
    kerntape.write(ranged("batch {}"))
    assert "no NVTX range has the name" in kerntape(command, "--step-range", "btach").stderr
    assert kerntape(command, "--step-range", "batch").stderr == ""
