"""`report` on real tapes, on several, on long ones, and on those that lack something."""

import random
import shlex
from pathlib import Path

import pytest
from command.driver import call, launch
from support.findings import FIRST_FINDINGS, check_report
from support.modelled_job import MS, US, Job
from support.tapefile import (
    ALLOC,
    COPY,
    EVENT_RECORD,
    FREE,
    MODULE,
    NOT_SAMPLED,
    PAUSE,
    RESUME,
    ROUGH,
    START_NS,
    STREAM_WAIT,
    SYNC,
    TIMED,
    Location,
    Tape,
    card,
    device,
    repeat,
)

TESTS = Path(__file__).parents[1]
COLUMNS = (
    "finding cause cost_ns cost_low_ns cost_high_ns share name site count gpus host pid rank "
    "device headline evidence remedy next"
)


def real(job):
    return TESTS / "tapes" / "report" / f"{job}.ktape"


def stalling(stall_ns=5 * MS, steps=40, **options):
    job = Job(**options)
    return job.steps(steps, lambda _: (job.spend(stall_ns, asleep=True), job.layers()))


def split_of(summary):
    return {part["part"]: part["time_ns"] for part in summary["split"]}


@pytest.mark.parametrize("job", FIRST_FINDINGS)
def test_each_planted_trouble_comes_first(kerntape, job):
    answer = kerntape.json("report", real(job))
    if job == "beside_a_kernel":
        assert [row["finding"] for row in answer["rows"]] == ["slow_beside"]
    check_report(job, answer)


@pytest.mark.parametrize("job", FIRST_FINDINGS)
def test_the_text_fits_a_screen_and_each_next_command_works(kerntape, job):
    kerntape.write(real(job).read_bytes(), "my tapes/a.ktape")
    lines = kerntape("report", "my tapes").stdout.splitlines()
    assert len(lines) <= 30 and max(map(len, lines)) <= 100
    answer = kerntape.json("report", "my tapes")
    assert answer["summary"]["headline"].startswith(lines[0].removeprefix("1. "))
    assert lines[-1].startswith("Next: kerntape ")
    for command in {lines[-1].removeprefix("Next: "), *(row["next"] for row in answer["rows"])}:
        done = kerntape(*shlex.split(command)[1:])
        assert "passes the filters" not in done.stdout


def test_csv_has_a_row_for_each_finding(kerntape):
    rows = kerntape.csv("report", real("launch_bound"))
    assert [row["finding"] for row in rows] == ["launch_bound", "host_stall"]
    assert list(rows[0]) == COLUMNS.split()
    assert len(kerntape.csv("report", real("launch_bound"), "--top", "1")) == 1
    assert kerntape("report", real("healthy"), "--format", "csv").stdout.split() == [
        ",".join(COLUMNS.split())
    ]


def test_many_findings_are_listed_in_brief(kerntape):
    job = Job()
    job.steps(
        20, lambda _: [job.launch(f"k{n}", (20 + n) * 100 * US, grid=(4, 1, 1)) for n in range(9)]
    )
    kerntape.write(job.tape)
    text = kerntape("report").stdout
    assert text.startswith("1. k8 has a grid too small") and len(text.splitlines()) <= 30
    assert "--top all gives all 9 findings" in text
    assert kerntape("report", "--top", "all").stdout.count("remedy") == 9
    assert [row["name"] for row in kerntape.rows("report", "--kernel", "k3")] == ["k3"]


def test_ranks_are_judged_each_and_summed_up(kerntape):
    for rank in range(32):
        stall_ns = {5: 8 * MS, 9: 4 * MS}.get(rank, 0)
        kerntape.write(
            stalling(stall_ns, 10, rank=rank, pid=rank).tape, f"kerntape-out/{rank}.ktape"
        )
    answer = kerntape.json("report")
    (row,), summary = answer["rows"], answer["summary"]
    assert (row["finding"], row["gpus"], row["rank"]) == ("host_stall", 2, 5)
    assert row["share"] < 0.05 and "--rank 5" in row["next"]
    assert row["cost_ns"] == pytest.approx(9 * 12 * MS, rel=0.02)
    assert {gpu["rank"] for gpu in summary["gpus"] if gpu["verdict"] != "healthy"} == {5, 9}
    assert summary["wall_ns"] == sum(gpu["wall_ns"] for gpu in summary["gpus"])
    assert sum(split_of(summary).values()) == summary["wall_ns"]
    assert kerntape.summary("report", "--rank", "0-4")["verdict"] == "healthy"


def test_each_gpu_of_a_process_is_judged_but_not_one_that_it_only_touched(kerntape):
    job = Job(devices=[device(n) for n in range(3)])
    job.device = 2
    job.launch("once", US)

    def step(_):
        job.device = 1
        job.launch("narrow", 10 * MS, grid=(2, 1, 1))
        job.device = 0
        job.layers()

    kerntape.write(job.steps(40, step).tape)
    answer = kerntape.json("report")
    verdicts = {gpu["device"]: gpu["finding"] for gpu in answer["summary"]["gpus"]}
    assert verdicts == {0: None, 1: "small_grid"}
    assert kerntape.summary("report", "--device", "0")["verdict"] == "healthy"


def test_the_filters_choose_the_time(kerntape):
    job = Job()
    job.steps(30, lambda number: (job.spend(50 * MS * (number == 20)), job.layers()))
    kerntape.write(job.tape)
    one = kerntape.json("report", "--step", "20")
    assert one["rows"][0]["cost_ns"] == pytest.approx(50 * MS, rel=0.01)
    assert one["summary"]["judged_ns"] == pytest.approx(60 * MS, rel=0.02)
    assert "--step 20 " in kerntape.rows("report")[0]["next"]
    assert kerntape.summary("report", "--step", "2-19")["verdict"] == "healthy"
    assert kerntape.summary("report", "--step", "19,21")["judged_steps"] == 3
    early = kerntape.summary("report", "--from", "20ms", "--to", "120ms")
    assert (early["verdict"], early["judged_ns"], early["steady"]) == ("healthy", 100 * MS, False)
    for nothing in (["--step", "99"], ["--from", "1h"]):
        assert kerntape.summary("report", *nothing)["verdict"] == "unknown"
    assert "--stream" in kerntape("report", "--stream", "7", status=2).stderr


def test_without_steps_the_whole_run_is_judged(kerntape):
    job = Job()
    for number in range(30):
        job.launch(f"k{number}", MS)
        job.spend(3 * MS)
    kerntape.write(job.tape)
    answer = kerntape.json("report")
    assert answer["rows"][0]["finding"] == "host_stall"
    assert (answer["summary"]["steps"], answer["summary"]["steady"]) == (0, False)


def test_a_host_that_never_waits_is_judged_until_the_gpu_is_done(kerntape):
    job = Job()
    for _ in range(40):
        job.layers(3)
        job.launch("adam", MS)
    kerntape.write(job.tape)
    summary = kerntape.summary("report")
    assert summary["verdict"] == "healthy" and summary["judged_ns"] > 150 * MS


def test_too_little_to_judge(kerntape):
    kerntape.write([launch("k", 1000, at_ns=100 * US * n) for n in range(20)])
    assert kerntape("report").stdout.startswith("Cannot tell: 1.90 ms of work is too little")
    kerntape.write([call(ALLOC, "cudaMalloc")])
    assert kerntape("report").stdout.startswith("Cannot tell: no GPU was given work")


def test_with_timing_off_syncs_still_show_a_stall_but_never_health(kerntape):
    kerntape.write(stalling(odds=0).tape)
    answer = kerntape.json("report")
    assert [row["finding"] for row in answer["rows"]] == ["host_stall"]
    split = split_of(answer["summary"])
    assert split["compute"] == 0 and split["unknown"] == pytest.approx(40 * 10 * MS, rel=0.03)
    kerntape.write(stalling(0, odds=0).tape)
    text = " ".join(kerntape("report").stdout.split())
    assert text.startswith("Cannot tell") and "no launch was timed" in text


def test_a_tape_of_the_first_release_says_what_it_lacks(kerntape):
    summary = kerntape.summary("report", TESTS / "golden" / "format1.ktape")
    assert {lack["lack"] for lack in summary["lacks"]} >= {"calls", "cpu_time", "clocks"}
    assert sum(split_of(summary).values()) == summary["wall_ns"] > 0


@pytest.mark.parametrize("how", ["paused", "lost"])
def test_time_without_records_is_unknown_and_no_stall(kerntape, how):
    job = Job()

    def step(number):
        if number == 20:
            if how == "lost":
                job.tape.losses.append(
                    {"time_ns": job.now, "count": 9, "tid": 100, "reason": "full", "calls": 0}
                )
            else:
                job.tape.marks.append({"kind": PAUSE, "time_ns": job.now, "tid": 100})
                job.tape.marks.append({"kind": RESUME, "time_ns": job.now + 499 * MS, "tid": 100})
            job.spend(500 * MS)
        job.layers()

    kerntape.write(job.steps(40, step).tape)
    answer = kerntape.json("report")
    assert not answer["rows"] and answer["summary"]["verdict"] == "unknown"
    assert split_of(answer["summary"])["unknown"] == pytest.approx(500 * MS, rel=0.01)
    assert answer["summary"]["slowest_step_ns"] < 20 * MS
    assert " incomplete; the others' median" in kerntape("report").stdout


def test_a_filter_on_kernels_does_not_make_a_job_healthy(kerntape):
    assert kerntape.summary("report", real("small_grid"))["verdict"] == "troubled"
    summary = kerntape.summary("report", real("small_grid"), "--kernel", "absent")
    assert summary["verdict"] == "unknown"
    assert "only the chosen kernels were judged" in summary["headline"]


def test_with_nothing_to_judge_it_leads_to_what_the_tape_holds(kerntape):
    kerntape.write([call(ALLOC, "cuMemAlloc_v2", MS)])
    assert kerntape("report").stdout.endswith("Next: kerntape info\n")
    kerntape.write(stalling().tape)
    assert kerntape("report", "--step", "99").stdout.endswith("Next: kerntape steps\n")


def test_the_next_command_counts_steps_as_the_report_did(kerntape):
    kerntape.write(stalling().tape)
    (row,) = kerntape.rows("report", "--step-range", "my batch")
    words = shlex.split(row["next"])
    assert words[words.index("--step-range") + 1] == "my batch"
    kerntape(*words[1:])


def test_a_tape_of_several_batches_adds_up_as_a_short_one_does(kerntape):
    job = Job(odds=32)
    job.steps(
        20, lambda _: (job.spend(100 * MS, asleep=True), job.layers(400), job.launch("adam", MS))
    )
    period_ns, answers = job.now - START_NS - MS, []
    for frames in (2, 40):
        kerntape.write(b"".join(repeat(job.tape, frames, period_ns)))
        answers.append(kerntape.json("report"))
    short, long = answers
    assert long["summary"]["launches"] > 2 * 2**18
    assert long["summary"]["steady"] and long["summary"]["steps"] == 800
    assert long["rows"][0]["share"] == pytest.approx(short["rows"][0]["share"], abs=0.005)
    assert split_of(long["summary"])["unknown"] < long["summary"]["judged_ns"] / 1000
    (late,) = kerntape.rows("report", "--step", "700-709")
    assert late["cost_ns"] == pytest.approx(10 * 100 * MS, rel=0.01)


def test_names_stay_text(kerntape):
    job, name = Job(), "=cmd\x1b[31m'; rm"
    job.steps(20, lambda _: (job.layers(1), job.launch(name, 5 * MS, grid=(4, 1, 1))))
    for each in job.tape.launches:
        each.python = Location(file="\x1b]0;x\x07.py", function="f", line=1)
    kerntape.write(job.tape)
    assert "\x1b" not in kerntape("report", "--top", "all").stdout
    (row,) = kerntape.rows("report")
    assert row["name"] == name
    assert not any(cell.startswith("=") for cell in kerntape.csv("report")[0].values())
    kerntape(*shlex.split(row["next"])[1:])


@pytest.mark.parametrize("seed", range(12))
def test_nonsense_still_adds_up(kerntape, seed):
    rng = random.Random(seed)
    wild = [2**40, 2**55, 2**62] if seed % 2 else [10**9]

    def number(usual):
        return rng.choice([0, 1, *wild]) if rng.random() < 0.02 else rng.randrange(usual)

    tape = Tape(devices=[device() | {"sm_count": number(200)}])
    for _ in range(1500):
        place = {"device": rng.choice([0, 0, 0, None, number(80)]), "stream": number(seed * 40 + 2)}
        place |= {"tid": rng.randrange(3), "at_ns": number(10**9)}
        if rng.random() < 0.6:
            timing = rng.choice([TIMED, ROUGH, NOT_SAMPLED])
            grid = rng.choice([(1, 1, 1), (2**32 - 1,) * 3, (0, 0, 0)])
            name = rng.choice(["a", "nccl", None])
            each = launch(name, number(10**7), timing=timing, grid=grid, block=grid, **place)
            each.gpu_start_ns, each.gap_ns = START_NS + number(10**9), number(10**7)
            each.own_ns, each.weight = number(10**5), rng.choice([0, 1, 2**32 - 1])
        else:
            kind = rng.choice([COPY, SYNC, ALLOC, FREE, MODULE, EVENT_RECORD, STREAM_WAIT])
            api = rng.choice(["cuCtxSynchronize", "cuModuleLoad", ""])
            fields = {"bytes": number(10**9), "memory": rng.randrange(12), "result": number(2) % 3}
            each = call(kind, api, number(10**7), **place, **fields)
        tape.add(each)
    readings = {"sm_mhz": number(2000), "max_sm_mhz": number(2000), "throttle_reasons": number(512)}
    tape.cards = [card(START_NS + number(10**9), **readings) for _ in range(5)]
    kerntape.write(tape, launches_per_frame=200)
    kerntape("report", "--top", "all")
    for gpu in kerntape.summary("report")["gpus"]:
        assert sum(split_of(gpu).values()) == gpu["wall_ns"]


def test_a_kernels_time_does_not_read_as_that_of_the_steps(kerntape):
    rows = kerntape.rows("report", TESTS / "golden" / "format1.ktape")
    (grid,) = (row for row in rows if row["finding"] == "small_grid")
    assert grid["evidence"].endswith("1 launch (in 2 steps) of 200 ms")
