"""How diff splits wall time, what it compares with what, and when it calls a change noise."""

import os
import re
import threading
from functools import partial
from pathlib import Path

import pytest
from command.diff_jobs import (
    MS,
    NCCL_KERNEL,
    US,
    Job,
    changes,
    checked,
    compare,
    kinds,
    model,
    tape_of,
)
from command.driver import call, launch, replay
from support.tapefile import ALLOC, NOT_TIMED, PAUSE, RESUME, START_NS, Tape, card, device, encode

MANUAL = (Path(__file__).parents[2] / "docs" / "diff.md").read_text()


def then(extra, waits=True):
    def step(job):
        model(job)
        if waits:
            job.sync()
        extra(job)

    return step


def slower(share):
    return partial(model, gemm_ns=round(400 * US + share * 700 * US))


@pytest.mark.parametrize(
    ("part", "extra"),
    [
        ("allocation", lambda job: job.alloc(MS)),
        ("copies", lambda job: job.copy(MS)),
        ("communication", lambda job: job.kernel(NCCL_KERNEL, MS)),
        ("host", lambda job: job.host(MS)),
    ],
)
def test_a_planted_part_is_the_only_finding(kerntape, part, extra):
    _, summary = compare(kerntape, tape_of(steps=200), tape_of(then(extra), steps=200))
    assert (summary["verdict"], summary["basis"], kinds(summary)) == ("slower", "run", [part])
    assert changes(summary)[part] == pytest.approx(200 * MS, rel=0.01)


@pytest.mark.parametrize("odds", [1, 8])
@pytest.mark.parametrize(
    "extra",
    [
        lambda job: job.alloc(MS),
        lambda job: job.host(MS),
        lambda job: job.copy(MS, stream=9),
        lambda job: job.kernel(NCCL_KERNEL, MS, stream=9),
        lambda job: job.kernel("beside", MS, stream=9),
    ],
)
def test_what_the_gpu_hides_costs_nothing(kerntape, extra, odds):
    b = tape_of(then(extra, waits=False), steps=400, odds=odds)
    _, summary = compare(kerntape, tape_of(steps=400, odds=odds), b)
    assert summary["verdict"] == "same"
    assert max(map(abs, changes(summary).values())) < 0.05 * 400 * MS


def test_only_the_exposed_end_of_a_call_counts(kerntape):
    b = tape_of(then(lambda job: job.alloc(2 * MS), waits=False))
    _, summary = compare(kerntape, tape_of(), b)
    assert changes(summary)["allocation"] == pytest.approx(40 * 620 * US, rel=0.01)


def test_threads_that_allocate_at_once_count_once(kerntape):
    def side(threads):
        calls = [call(ALLOC, "cuMemAlloc_v2", 64 * MS, MS, tid=tid) for tid in range(1, threads)]
        return Tape().add(launch(), *calls)

    assert changes(compare(kerntape, side(1), side(5))[1])["allocation"] == 64 * MS


def test_seven_copies_are_compared_per_process(kerntape):
    seven = [tape_of(context_ns=(600 + 100 * i) * MS, pid=i + 1) for i in range(7)]
    launcher = Job(context_ns=9000 * MS, pid=99).end()
    rows, summary = compare(kerntape, tape_of(), [*seven, launcher])
    assert (summary["processes_a"], summary["processes_b"], kinds(summary)) == (1, 7, ["start_up"])
    assert changes(summary)["start_up"] == pytest.approx(700 * MS, abs=US)
    gemm = rows["gemm"]
    assert (gemm["launches_b"], gemm["mean_launches_b"], gemm["delta_ns"]) == (7 * 80, 80, 0)
    assert "per process" in kerntape("diff", "a", "b").stdout


def test_the_time_before_cuda_is_shown_apart(kerntape):
    a, b = (tape_of(process_start_ns=START_NS - seconds * 10**9) for seconds in (2, 9))
    _, summary = compare(kerntape, a, b)
    assert (summary["before_cuda_a_ns"], summary["before_cuda_b_ns"]) == (1900 * MS, 8900 * MS)
    assert summary["delta_ns"] == 0
    assert re.search(r"before CUDA.*\+7\.00s", kerntape("diff", "a", "b").stdout)


@pytest.mark.parametrize("marks", [False, True])
def test_a_longer_run_is_compared_per_step_with_start_up_apart(kerntape, marks):
    b = tape_of(steps=90, context_ns=900 * MS, marks=marks)
    rows, summary = compare(kerntape, tape_of(marks=marks), b, "--fail-over", "5%")
    assert (summary["basis"], summary["verdict"], summary["gate"]) == ("step", "same", "passed")
    assert (summary["steps_a"], summary["steps_b"], kinds(summary)) == (40, 90, [])
    assert summary["time_b_ns"] == pytest.approx(1400 * US, rel=0.01)
    assert (rows["gemm"]["mean_launches_b"], rows["gemm"]["delta_ns"]) == (2, 0)
    outside_ns = summary["outside_steps_b_ns"] - summary["outside_steps_a_ns"]
    assert outside_ns == pytest.approx(700 * MS, rel=0.01)
    text = kerntape("diff", "a", "b").stdout
    assert "per steady step, in runs of 40 and 90 steps" in text and "start-up: +700 ms" in text


@pytest.mark.parametrize("waits", [True, False])
def test_a_shorter_run_with_slower_steps_is_slower(kerntape, waits):
    """Without waits, the host is through all steps before the GPU has done the second."""
    a, b = tape_of(steps=90, waits=waits), tape_of(slower(0.5), steps=30, waits=waits)
    _, summary = compare(kerntape, a, b, "--fail-over", "5%", status=1)
    assert (summary["basis"], kinds(summary)) == ("step", ["kernel_speed"])
    assert summary["delta_ns"] == pytest.approx(700 * US, rel=0.02)


def test_a_burst_of_autotuning_is_not_taken_for_steps(kerntape):
    tuned = Job().steps(700, lambda job: [job.kernel(name, 400 * US) for name in ("gemm", "try")])
    rows, summary = compare(kerntape, tape_of(steps=10), tuned.steps(10, model).end())
    assert (summary["basis"], kinds(summary)[0]) == ("run", "launch_count")
    assert rows["gemm"]["count_ns"] == 700 * 400 * US


@pytest.mark.parametrize("steps_a", [25, 40, 90])
def test_one_stall_is_a_change_and_not_noise(kerntape, steps_a):
    stalled = Job().steps(20, model)
    stalled.host(300 * MS)
    _, summary = compare(kerntape, tape_of(steps=steps_a), stalled.steps(20, model).end())
    assert (summary["verdict"], kinds(summary)) == ("slower", ["host"])


@pytest.mark.parametrize("steps_a", [50, 100])
def test_a_slowdown_in_the_last_steps_fails_the_gate(kerntape, steps_a):
    b = Job().steps(85, model).steps(15, slower(3)).end()
    _, summary = compare(kerntape, tape_of(steps=steps_a), b, "--fail-over", "5%", status=1)
    assert (summary["verdict"], kinds(summary)) == ("slower", ["kernel_speed"])


def test_a_single_step_is_given_the_spread_of_the_other_side(kerntape):
    def uneven(job):
        then(lambda job: job.host(job.random.randrange(2 * MS)))(job)

    a = tape_of(then(lambda job: job.host(700 * US)), steps=1, marks=True)
    _, summary = compare(kerntape, a, tape_of(uneven, steps=60, marks=True))
    assert (summary["basis"], summary["verdict"]) == ("step", "same")
    assert summary["margin_ns"] > 500 * US


def test_the_gate_tells_of_a_long_warm_up_that_it_does_not_judge(kerntape):
    b = Job().steps(40, slower(10)).steps(60, model).end()
    assert compare(kerntape, tape_of(), b, "--fail-over", "5%")[1]["gate"] == "passed"
    assert "outside them, B took 61" in kerntape("diff", "a", "b", "--fail-over", "5%").stderr


def test_graphs_count_where_a_filter_leaves_out_their_kernels(kerntape):
    a, b = ([replay(["k"], ns, n * 9 * MS) for n in range(9)] for ns in (MS, 2 * MS))
    _, summary = compare(kerntape, Tape(a), Tape(b), "--kernel", "graph")
    assert (summary["verdict"], kinds(summary)) == ("slower", ["kernel_speed"])
    assert summary["time_b_ns"] == 2 * summary["time_a_ns"] > 0


def noisy(seed, steps, step=model):
    return tape_of(
        then(lambda job: job.host(200 * US)) if step is model else step,
        steps,
        odds=16,
        spread=0.3,
        seed=seed,
    )


@pytest.mark.parametrize("steps_b", [150, 220])
def test_false_alarms_are_rare_between_equal_sampled_runs(kerntape, steps_b):
    """Each figure has a 95% margin, and a comparison has about ten of them."""
    alarms = verdicts = marked_rows = 0
    for seed in range(30):
        a, b = noisy(2 * seed, 150), noisy(2 * seed + 1, steps_b)
        rows, summary = compare(kerntape, a, b, "--fail-over", "1%")
        alarms += bool(summary["findings"])
        verdicts += summary["verdict"] != "same"
        marked_rows += sum(row["beyond_noise"] for row in rows.values())
    assert alarms <= 3 and verdicts <= 2 and marked_rows <= 6


def test_a_real_change_shows_through_the_same_noise(kerntape):
    def step(job):
        slower(0.4)(job)
        job.sync()
        job.host(200 * US)

    for seed in range(5):
        a, b = noisy(seed, 150), noisy(seed + 9, 220, step)
        rows, summary = compare(kerntape, a, b, "--fail-over", "5%", status=1)
        assert kinds(summary)[0] == "kernel_speed" and rows["gemm"]["estimated"]


@pytest.mark.parametrize(
    ("share", "status", "gate", "said"),
    [
        (-0.2, 0, "passed", ""),
        (0.02, 0, "passed", ""),
        (0.05, 0, "undecided", "warning: --fail-over cannot tell"),
        (0.1, 1, "failed", "which is over 5%"),
    ],
)
def test_the_gate(kerntape, share, status, gate, said):
    a, b = tape_of(), tape_of(slower(share), steps=60)
    assert compare(kerntape, a, b, "--fail-over", "5%", status=status)[1]["gate"] == gate
    complaint = kerntape("diff", "a", "b", "--fail-over", "5%", status=status).stderr
    assert said in complaint and bool(said) == bool(complaint)
    assert kerntape.summary("diff", "a", "b")["gate"] is None


def test_a_long_start_up_does_not_hide_slower_steps_from_the_gate(kerntape):
    a, b = (tape_of(step, context_ns=9000 * MS) for step in (model, slower(0.2)))
    _, summary = compare(kerntape, a, b, "--fail-over", "5%", status=1)
    assert summary["basis"] == "run" and summary["delta_ns"] < 0.01 * summary["time_a_ns"]


def test_a_hiccup_of_the_host_does_not_save_slower_kernels_from_the_gate(kerntape):
    a = Job().steps(20, model)
    a.host(6 * MS)
    b = Job().steps(30, slower(0.25))
    b.host(9 * MS)
    a, b = a.steps(20, model).end(), b.steps(30, slower(0.25)).end()
    _, summary = compare(kerntape, a, b, "--fail-over", "5%", status=1)
    assert summary["delta_ns"] - summary["margin_ns"] < 0.05 * summary["time_a_ns"]


def test_loops_of_one_kernel_each_are_counted(kerntape):
    def side(first, second):
        job = Job().steps(first, lambda job: job.kernel("x", MS))
        return job.steps(second, lambda job: job.kernel("y", MS)).end()

    rows, summary = compare(kerntape, side(20, 37), side(720, 1487))
    assert (kinds(summary)[0], rows["x"]["count_ns"]) == ("launch_count", 700 * MS)


def test_without_gpu_times_wall_time_still_compares_but_kernels_do_not(kerntape):
    def untimed(job):
        for name in "xyz":
            job.kernel(name, MS, timing=NOT_TIMED)

    _, summary = compare(kerntape, tape_of(steps=200), tape_of(untimed, steps=200))
    assert summary["verdict"] == "slower"
    assert set(changes(summary)) == {"start_up", "allocation", "rest"}
    done = kerntape("diff", "a", "b", "--kernel", "x", "--fail-over", "5%", status=2)
    assert done.stdout.startswith("Cannot tell") and "cannot tell" in done.stderr


def test_the_gate_does_not_pass_a_run_that_launched_nothing(kerntape):
    _, summary = compare(kerntape, tape_of(), Job().end(), "--fail-over", "5%", status=2)
    assert {"text": "B has no launch to compare."} in summary["notes"]


def test_a_range_of_time_holds_more_of_the_faster_steps(kerntape):
    a, b = tape_of(steps=200), tape_of(slower(1), steps=200)
    _, summary = compare(kerntape, a, b, "--from", "250ms", "--to", "400ms")
    assert (summary["basis"], kinds(summary)) == ("step", ["kernel_speed"])
    assert summary["delta_ns"] == pytest.approx(1400 * US, rel=0.02)


def test_filters_apply_to_both_sides(kerntape):
    a = [tape_of(rank=rank, pid=rank + 1) for rank in (0, 1)]
    b = [tape_of(rank=0, pid=1), tape_of(slower(1), rank=1, pid=2)]
    assert compare(kerntape, a, b, "--rank", "0")[1]["delta_ns"] == 0
    rows, summary = compare(kerntape, a, b, "--rank", "1", "--kernel", "gemm")
    assert (list(rows), summary["measure"]) == (["gemm"], "kernels")
    assert summary["delta_ns"] == 80 * 700 * US
    assert "passes the filters" in kerntape("diff", "a", "b", "--kernel", "absent", status=2).stderr


def test_chosen_steps_are_compared_alone(kerntape):
    b = Job().steps(20, model).steps(20, slower(1)).end()
    assert compare(kerntape, tape_of(), b, "--step", "5-15")[1]["verdict"] == "same"
    _, summary = compare(kerntape, tape_of(), b, "--step", "25-27,33-35")
    assert summary["basis"] == "step"
    assert summary["delta_ns"] == pytest.approx(1400 * US, rel=0.01)


def test_what_differs_in_gpu_clocks_versions_and_settings(kerntape):
    def cards(mhz, reasons):
        idle = card(sm_mhz=345, throttle_reasons=1)
        return [idle] + [card(sm_mhz=mhz, memory_mhz=2619, throttle_reasons=reasons)] * 3

    settings = {"NCCL_ALGO": "Ring", "KERNTAPE_DIR": "a", "SAME": "1"}
    a = tape_of(cards=cards(1980, 0), settings=settings)
    settings = {"CUDA_MODULE_LOADING": "EAGER", "KERNTAPE_DIR": "b", "SAME": "1"}
    versions = {"cuda_version": 12080, "driver_release": "570.1"}
    b = tape_of(cards=cards(1410, 4), settings=settings, devices=[device(name="Other")], **versions)
    found = {
        each["name"]: (each["a"], each["b"]) for each in compare(kerntape, a, b)[1]["differences"]
    }
    assert found == {
        "SM clock": ("1980 MHz", "1410 MHz"),
        "throttled by power cap": ("0%", "75%"),
        "GPU": ("Generated GPU", "Other"),
        "driver": ("580.1.2", "570.1"),
        "CUDA": ("13.0", "12.8"),
        "NCCL_ALGO": ("Ring", "not set"),
        "CUDA_MODULE_LOADING": ("not set", "EAGER"),
    }
    assert "SM clock 1980 MHz → 1410 MHz" in kerntape("diff", "a", "b").stdout


def test_text_is_one_screen_with_the_finding_first_and_a_next_command_that_works(kerntape):
    def side(ns):
        return tape_of(lambda job: [job.kernel(f"kernel_{i}", ns + i * US) for i in range(60)], 9)

    compare(kerntape, side(100 * US), side(900 * US))
    lines = kerntape("diff", "a", "b").stdout.splitlines()
    assert lines[0].startswith("B is slower, mainly from kernel speed")
    assert len(lines) <= 30 and max(map(len, lines)) <= 100
    assert "kernel_" in kerntape(*lines[-1].removeprefix("Next: kerntape ").split()).stdout
    everything = kerntape("diff", "a", "b", "--top", "all").stdout
    assert len(re.findall(r"  kernel_\d+\n", everything)) == 60


def test_text_from_a_job_stays_text(kerntape):
    evil = "=\x1b[2J\udcff%n"
    b = tape_of(lambda job: job.kernel(evil, 9 * MS), settings={evil: evil}, program=evil)
    compare(kerntape, tape_of(settings={"X": "1"}), b)
    for words in ([], ["--format", "csv"], ["--format", "json"]):
        assert "\x1b" not in kerntape("diff", "a", "b", *words).stdout
    assert kerntape.csv("diff", "a", "b")[0]["name"].startswith("'=")


def test_absurd_times_still_add_up(kerntape):
    huge = Tape(init_start_ns=1, init_ns=2**63 - 1, process_start_ns=2**63 - 1, end_ns=2**63 - 1)
    huge.add(*(launch(f"k{i % 3}", 2**62, i, stream=i % 2, weight=2**31) for i in range(30)))
    for a, b in ((tape_of(), huge), (huge, tape_of())):
        kerntape.write(a, "a.ktape"), kerntape.write(b, "b.ktape")
        assert kerntape.summary("diff", "a.ktape", "b.ktape")["time_a_ns"] > 0
        assert "Next:" in kerntape("diff", "a.ktape", "b.ktape").stdout


def test_a_pipe_is_compared_as_a_whole_run(kerntape):
    kerntape.write(tape_of(), "a.ktape")
    pipe = kerntape.folder / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=[encode(tape_of())], daemon=True).start()
    _, summary = checked(kerntape.json("diff", "a.ktape", "pipe"))
    assert (summary["basis"], summary["delta_ns"], summary["steps_b"]) == ("run", 0, None)


@pytest.mark.parametrize("words", [[], ["a"], ["a", "a", "a"], ["a", "missing"]])
def test_it_needs_two_readable_sides(kerntape, words):
    kerntape.write(tape_of(), "a/a.ktape")
    done = kerntape("diff", *words, "--fail-over", "5%", status=2)
    assert not done.stdout and ("two runs" in done.stderr or "missing" in done.stderr)


def test_the_manual_has_every_column(kerntape):
    rows, summary = compare(kerntape, tape_of(), tape_of(slower(1), driver_release="1"))
    names = {*rows["gemm"], *summary, *changes(summary)}
    for listed in ("parts", "findings", "notes", "differences"):
        names |= set(summary[listed][0])
    names = {re.sub(r"_b(_ns|$)", r"_a\1", name) if name != "name_b" else name for name in names}
    assert {name for name in names if f"`{name}`" not in MANUAL} == set()


def paced(kernel_ns, host_ns):
    """Steps in which the host works while its one kernel runs."""

    def step(job):
        job.kernel("gemm", kernel_ns)
        job.host(host_ns)

    return tape_of(step, steps=400)


def test_a_host_that_took_over_as_the_limit_is_a_finding(kerntape):
    a, b = paced(1500 * US, 100 * US), paced(300 * US, 1500 * US)
    for sides in ((a, b), (b, a)):
        _, summary = compare(kerntape, *sides)
        assert (summary["verdict"], set(kinds(summary))) == ("same", {"host", "kernel_speed"})


def test_a_host_that_was_the_limit_all_along_is_no_finding(kerntape):
    _, summary = compare(kerntape, paced(800 * US, 1500 * US), paced(300 * US, 1500 * US))
    assert (summary["verdict"], kinds(summary)) == ("same", ["kernel_speed"])


def test_a_run_that_launched_nothing_is_not_faster(kerntape):
    _, summary = compare(kerntape, tape_of(), Job().end())
    assert (summary["verdict"], kinds(summary)) == ("unknown", [])
    assert summary["headline"] == "Cannot tell which is slower: B has no launch."
    assert kerntape.summary("diff", "b", "b")["verdict"] == "unknown"


def test_a_kernel_that_only_one_side_ran_is_a_change(kerntape):
    a = Job().steps(1, lambda job: job.kernel("extra", 9 * MS)).end()
    _, summary = compare(kerntape, a, tape_of(), "--kernel", "extra")
    assert summary["verdict"] == "faster"
    assert summary["findings"][0]["evidence"] == "extra: 1 launch, then 0"


def test_a_pause_in_the_recording_is_not_called_a_wait(kerntape):
    job = Job().steps(20, model)
    for kind in (PAUSE, RESUME):
        job.tape.marks.append({"kind": kind, "time_ns": START_NS + job.now, "tid": 100})
        job.host(900 * MS * (kind == PAUSE))
    _, summary = compare(kerntape, tape_of(), job.steps(20, model).end())
    assert "mainly from time that is unrecorded" in summary["headline"]
    assert summary["findings"][0]["evidence"].startswith("pauses in the recording")
