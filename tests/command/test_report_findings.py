"""`report` on made-up jobs whose truth is known, with every launch timed and with a sample."""

import pytest
from support.modelled_job import MAIN, MS, SIDE, US, Job, ticks
from support.tapefile import ALLOC, DEVICE, EVENT_RECORD, FREE, MODULE, PAGEABLE, PINNED, device

STEPS = 60
OUT_OF_MEMORY = 2


@pytest.fixture(params=[1, 16], ids=["all", "sampled"])
def job(request):
    return Job(odds=request.param)


def report(kerntape, job, step, steps=STEPS):
    kerntape.write(job.steps(steps, step).tape)
    answer = kerntape.json("report")
    summary = answer["summary"]
    assert sum(part["time_ns"] for part in summary["split"]) == summary["wall_ns"]
    for part in summary["split"]:
        assert part["time_low_ns"] <= part["time_ns"] <= part["time_high_ns"]
    assert summary["verdict"] == ("troubled" if answer["rows"] else "healthy"), summary["headline"]
    return answer["rows"], summary


def only(kerntape, job, step, **options):
    rows, _ = report(kerntape, job, step, **options)
    assert len(rows) == 1, [row["headline"] for row in rows]
    return rows[0]


def parts(summary):
    return {part["part"]: part for part in summary["split"]}


def about(value):
    return pytest.approx(value, rel=0.08)


def test_a_healthy_job_and_its_closing_sync(kerntape, job):
    rows, summary = report(kerntape, job, lambda _: (job.spend(300 * US), job.layers()))
    split = parts(summary)
    assert not rows and summary["headline"].startswith("The job is healthy")
    assert summary["steady"] and summary["judged_steps"] == STEPS
    assert split["compute"]["time_ns"] == pytest.approx(job.busy_ns(), rel=0.01)
    assert split["idle_sync"]["time_ns"] == about(STEPS * 300 * US)
    assert split["start_up"]["time_ns"] == pytest.approx(501 * MS, abs=MS)
    assert split["unknown"]["time_ns"] < summary["judged_ns"] / 100


def test_the_warm_up_is_shown_apart_and_not_judged(kerntape, job):
    def step(number):
        job.layers(5)
        if number == 1:
            job.spend(3000 * MS)
            job.call(MODULE, "cuModuleLoadData", MS)
        job.layers(5)

    rows, summary = report(kerntape, job, step)
    assert not rows and summary["warm_up_steps"] == 1
    assert parts(summary)["warm_up"]["time_ns"] == about(3000 * MS)
    (row,) = kerntape.rows("report", "--step", "1")
    assert row["finding"] == "late_compilation"


def test_a_launch_bound_job(kerntape, job):
    def step(_):
        for kernel in range(200):
            job.launch(f"k{kernel % 20}", 3 * US)
            job.spend(20 * US)

    rows, summary = report(kerntape, job, step)
    assert [row["finding"] for row in rows] == ["launch_bound"]
    idle_ns = summary["judged_ns"] - job.busy_ns()
    assert rows[0]["cost_ns"] == pytest.approx(idle_ns, rel=0.02)
    assert "200 a step" in rows[0]["evidence"]


def test_syncs_are_ranked_by_the_idle_time_behind_them(kerntape, job):
    def step(number):
        for line, work_ns, after_ns in [(1, 2 * MS, 0), (2, MS, 400 * US), (3, MS, 800 * US)] * 5:
            job.launch(f"before_{line}", work_ns)
            job.item(line if number < 5 else None)  # later ones have no stack
            job.spend(after_ns)
        job.launch("adam", MS)

    rows, _ = report(kerntape, job, step)
    assert [(row["finding"], row["site"]) for row in rows] == [
        ("hidden_sync", "train.py:3 (step)"),
        ("hidden_sync", "train.py:2 (step)"),
    ]
    assert [row["cost_ns"] for row in rows] == [about(STEPS * 5 * ns * US) for ns in (800, 400)]
    assert rows[0]["count"] == STEPS * 5


@pytest.mark.parametrize("asleep", [False, True])
def test_a_stall_says_whether_the_thread_ran(kerntape, job, asleep):
    row = only(kerntape, job, lambda _: (job.spend(5 * MS, asleep), job.layers()))
    assert (row["finding"], row["cause"]) == ("host_stall", "asleep" if asleep else "running")
    assert row["site"] == "train.py:10 (step)"
    assert row["cost_ns"] == about(STEPS * 5 * MS)


def test_a_stall_behind_a_backlog_costs_only_what_is_left_of_it(kerntape, job):
    def step(_):
        job.layers()
        job.spend(12 * MS)
        job.launch("adam", MS)

    row = only(kerntape, job, step)
    assert row["cost_ns"] == pytest.approx(STEPS * 2.1 * MS, rel=0.1)


def test_a_stall_that_the_gpu_does_not_feel_is_no_finding(kerntape, job):
    assert not report(kerntape, job, lambda _: (job.layers(), job.spend(5 * MS), job.layers(2)))[0]


def test_a_thread_that_waited_for_another_is_not_called_asleep(kerntape, job):
    def step(_):
        job.tid = 101
        job.layers()
        job.sync()
        job.spend(4 * MS)
        job.tid, job.gap = 100, {"gap_ns": 14 * MS, "gap_off_cpu_ns": 14 * MS}
        job.launch("adam", MS)

    row = only(kerntape, job, step)
    assert (row["finding"], row["cause"]) == ("host_stall", None)


@pytest.mark.parametrize("fails", [False, True])
def test_churn_needs_a_failed_allocation(kerntape, job, fails):
    def step(_):
        memory = {"stream": None, "bytes": 10**9, "memory": DEVICE}
        if fails:
            job.call(ALLOC, "cuMemAlloc_v2", 100 * US, result=OUT_OF_MEMORY, **memory)
        for _ in range(3):
            job.call(FREE, "cuMemFree_v2", MS, **memory)
        job.call(ALLOC, "cuMemAlloc_v2", 4 * MS, line=5, **memory)
        job.layers()

    row = only(kerntape, job, step)
    assert row["finding"] == ("allocator_churn" if fails else "allocation")
    assert row["cost_ns"] == about(STEPS * 7 * MS) and row["site"] == "train.py:5 (step)"


def test_the_gap_before_a_late_load_is_its_compilation(kerntape, job):
    def step(number):
        if number % 20 == 10:
            job.spend(80 * MS)
            job.call(MODULE, "cuModuleLoadData", 200 * US, line=7, stream=None)
        job.layers()

    row = only(kerntape, job, step)
    assert (row["finding"], row["site"]) == ("late_compilation", "train.py:7 (step)")
    assert row["cost_ns"] == about(3 * 80 * MS)


@pytest.mark.parametrize("first_loads", [False, True])
def test_only_the_launches_that_load_hold_the_lock(kerntape, first_loads):
    """Another thread's launches of one site either load or wait, during each slow copy."""
    job = Job(settings={"CUDA_LAUNCH_BLOCKING": "1"})

    def step(number):
        loads = (number == 1) == first_loads
        now, job.tid, job.device = job.now, 101, 1
        job.launch("other", 3 * MS, host_ns=3 * MS, evidence={"load_ns": ticks(3 * MS) * loads})
        job.now, job.tid, job.device = now + 1024, 100, 0
        job.call(EVENT_RECORD, "cudaEventRecord", 3 * MS, stream=MAIN)
        job.launch("own", 100 * US, host_ns=104 * US)

    row = only(kerntape, job, step)
    assert (row["finding"], row["cause"]) == ("slow_calls", None if first_loads else "other_thread")


@pytest.mark.parametrize("cause", ["descheduled", "other_thread", None])
def test_slow_launches(kerntape, job, cause):
    def step(_):
        if cause == "other_thread":
            now, job.tid = job.now, 101
            job.call(ALLOC, "cuMemHostAlloc", 3 * MS, stream=None, memory=PINNED)
            job.now, job.tid = now + 1024, 100
        evidence = {"off_cpu_ns": 3 * MS, "preemptions": 1} if cause == "descheduled" else {}
        job.launch("first", 100 * US, host_ns=3 * MS, evidence=evidence)
        job.layers()

    row = only(kerntape, job, step)
    assert (row["finding"], row["cause"]) == ("slow_calls", cause)
    assert row["cost_ns"] == about(STEPS * 3 * MS)


@pytest.mark.parametrize(
    ("mhz", "reasons", "alarm"),
    [(1650, 0x4, False), (1100, 0x4, True), (1650, 0x20, True), (345, 0x1, False), (990, 0, False)],
    ids=["usual power cap", "deep power cap", "hot", "idle", "no reason"],
)
def test_throttling(kerntape, job, mhz, reasons, alarm):
    def step(number):
        if number % 10 == 5:
            job.read_card(sm_mhz=mhz, throttle_reasons=reasons)
        job.layers()

    rows, _ = report(kerntape, job, step)
    assert [row["finding"] for row in rows] == ["throttled"] * alarm
    assert all(row["share"] == about(1 - mhz / 1980) and not row["cost_low_ns"] for row in rows)


@pytest.mark.parametrize("others", [0, 2])
def test_work_that_waits_for_other_processes(kerntape, others):
    job = Job()

    def step(_):
        job.read_card(sm_mhz=1980, other_processes=others)
        job.free[0, MAIN] = job.now + 2 * MS
        job.layers()

    rows, summary = report(kerntape, job, step)
    assert [row["finding"] for row in rows] == ["shared_gpu"] * bool(others)
    assert parts(summary)["unknown"]["time_ns"] == about(STEPS * 2 * MS)


@pytest.mark.parametrize("slower", [1.0, 1.8])
@pytest.mark.parametrize("cause", ["kernel", "copy"])
def test_a_kernel_that_is_slow_beside_another_stream(kerntape, job, cause, slower):
    def step(_):
        for turn in range(10):
            if turn % 2:
                job.wait(SIDE, MAIN)
                if cause == "copy":
                    job.copy(1 << 29, 500 * US, SIDE)
                else:
                    job.launch("narrow", 500 * US, SIDE, grid=(8, 1, 1))
            job.launch("victim", 500 * US * (slower if turn % 2 else 1))
            job.wait(MAIN, SIDE)

    rows, _ = report(kerntape, job, step)
    found = [(row["finding"], row["cause"], row["name"]) for row in rows]
    assert found == [("slow_beside", cause, "victim")] * (slower > 1)
    assert all(row["cost_ns"] == about(STEPS * 5 * 400 * US) for row in rows)


def test_another_use_of_the_same_kernel_is_not_taken_for_a_slow_one(kerntape, job):
    def step(_):
        for _ in range(5):
            job.launch("norm", 50 * US)
            job.launch("gemm", 500 * US)
            job.launch("relu", 50 * US)
            job.wait(SIDE, MAIN)
            job.launch("narrow", 900 * US, SIDE, grid=(8, 1, 1))
            job.launch("gemm", 1000 * US)  # on a larger problem

    assert not report(kerntape, job, step)[0]


@pytest.mark.parametrize(
    ("blocks", "shape", "finding", "lost"),
    [
        (8, {}, "small_grid", 124 / 132),
        (132, {}, None, 0),  # persistent
        (120, {}, None, 0),
        (266, {"block": (1024, 1, 1)}, "last_wave", 130 / 264),  # two to an SM, by threads
        (266, {"block": (256, 1, 1)}, None, 0),
        (264, {"block": (1024, 1, 1)}, None, 0),
        (380, {"block": (1024, 1, 1)}, None, 0),
        (134, {"block": (256, 1, 1), "registers": 168}, "last_wave", 130 / 264),
        (134, {"block": (256, 1, 1), "registers": None}, None, 0),
        (266, {"dynamic_shared_bytes": 113 * 1024}, "last_wave", 130 / 264),
        (266, {"dynamic_shared_bytes": 113 * 1024 + 1}, "last_wave", 130 / 396),
        (266, {"static_shared_bytes": 48 * 1024}, None, 0),
    ],
)
def test_grids(kerntape, job, blocks, shape, finding, lost):
    def step(_):
        job.layers(5)
        job.launch("suspect", 5 * MS, line=20, grid=(blocks // 2, 2, 1), **shape)

    rows, _ = report(kerntape, job, step)
    assert [(row["finding"], row["name"]) for row in rows] == [(finding, "suspect")] * bool(finding)
    assert all(row["cost_ns"] == about(STEPS * 5 * MS * lost) for row in rows)


@pytest.mark.parametrize(
    ("capability", "sms", "blocks", "alarm"),
    [((8, 6), 84, 85, True), ((8, 0), 84, 85, False), ((99, 0), 84, 85, False)],
)
def test_waves_go_by_the_compute_capability(kerntape, capability, sms, blocks, alarm):
    major, minor = capability
    gpu = device() | {"sm_count": sms, "compute_major": major, "compute_minor": minor}
    job = Job(devices=[gpu])
    shape = {"grid": (blocks, 1, 1), "block": (1024, 1, 1)}
    rows, _ = report(kerntape, job, lambda _: (job.layers(1), job.launch("k", 5 * MS, **shape)))
    assert [row["finding"] for row in rows] == ["last_wave"] * alarm


@pytest.mark.parametrize("hidden", [False, True])
def test_communication_counts_only_where_it_is_exposed(kerntape, job, hidden):
    def step(_):
        job.layers(4)
        job.wait(SIDE, MAIN)
        job.launch("ncclDevKernel_AllReduce", 5 * MS, SIDE, grid=(16, 1, 1))
        job.layers(6 if hidden else 2)
        job.wait(MAIN, SIDE)
        job.launch("adam", MS)

    rows, summary = report(kerntape, job, step)
    assert [row["finding"] for row in rows] == ["exposed_communication"] * (not hidden)
    exposed_ns = parts(summary)["communication"]["time_ns"]
    assert exposed_ns == pytest.approx(0 if hidden else STEPS * 3 * MS, abs=STEPS * MS / 5)


@pytest.mark.parametrize(("source", "cause"), [(PINNED, "pinned"), (PAGEABLE, "pageable")])
def test_exposed_copies_from_the_host(kerntape, job, source, cause):
    row = only(kerntape, job, lambda _: (job.copy(10**8, 4 * MS, source=source), job.layers()))
    assert (row["finding"], row["cause"]) == ("exposed_transfers", cause)
    assert row["cost_ns"] == about(STEPS * 4 * MS)


def test_the_intervals_hold_the_truth_where_no_anchor_does(kerntape):
    held = 0
    for seed in range(12):
        job = Job(odds=64, seed=seed)

        def step(_, job=job):
            for kernel in range(100):
                job.launch(f"k{kernel % 4}", job.random.uniform(2, 30) * US)
                job.spend(40 * US)

        _, summary = report(kerntape, job, step)
        compute = parts(summary)["compute"]
        held += compute["time_low_ns"] <= job.busy_ns() <= compute["time_high_ns"]
        assert compute["time_high_ns"] < 2 * compute["time_low_ns"] + summary["judged_ns"] / 10
    assert held >= 11


def test_a_busy_job_that_becomes_slower(kerntape):
    job = Job()

    def step(number):
        for name in ("embed", "gemm", "norm", "adam"):
            job.launch(name, MS if number <= 20 else 3 * MS)

    row = only(kerntape, job, step)
    assert (row["finding"], row["count"], row["cost_ns"]) == ("slowdown", 40, about(40 * 8 * MS))
    assert row["next"].endswith(f"--step 21-{STEPS}")


def test_a_slowdown_with_a_cause_is_found_as_that(kerntape, job):
    row = only(kerntape, job, lambda number: (job.spend(30 * MS * (number > 20)), job.layers()))
    assert row["finding"] == "host_stall"


def test_the_interval_of_compute_allows_for_a_wait_that_returns_late(kerntape):
    job = Job(odds=64)

    def step(_):
        for name in [*["gemm", "norm"] * 8, "adam"]:
            job.launch(name, 100 * US)
        job.free[0, MAIN] += 150 * US

    compute = parts(report(kerntape, job, step, steps=400)[1])["compute"]
    assert compute["time_low_ns"] <= job.busy_ns() < 0.97 * compute["time_ns"]
