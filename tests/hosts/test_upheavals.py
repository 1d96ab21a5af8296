"""What a job, or its machine, may do to the recorder in the middle of its work."""

import time
from collections import Counter
from itertools import product

import pytest
from matrix import (
    EVERYTHING_ON,
    ROTATING,
    accounted,
    all_round,
    bare,
    record_unharmed,
    survey,
    try_all,
)
from scripts import HOSTS, SECOND, SIMULATOR, drive, has_outcome
from support.recording import LIBRARY, Tapes, preload, run

BRACKETS = ["events", "stamps"]
GRAPH = "stream:1 capture:relaxed launch:b:1000:3 instantiate"
STEP = "replay:3 launch:probed:1000:30 sync:stream destroy:stream stream:1"
BUSY = f"{GRAPH} repeat{{:{10**9} {STEP} }}"


def settings(bracket, timing="all"):
    return SIMULATOR | EVERYTHING_ON | {"KERNTAPE_BRACKET": bracket, "KERNTAPE_TIMING": timing}


def record_like_bare(tapes, script, status=0, **variables):
    """Returns the summary of a tape that is whole."""
    done = tapes.record(drive(script), status=status, timeout=60, **variables)
    unrecorded = run(drive(script), status=status, **variables)
    assert (done.stdout, done.stderr) == (unrecorded.stdout, "")
    found = survey(tapes)
    assert not found["open_tapes"] and not found["damaged_parts"]
    return found


@pytest.mark.parametrize("bracket", BRACKETS)
@pytest.mark.parametrize("timing", ["all", "off"])
@pytest.mark.parametrize("in_graph", [False, True])
def test_a_sticky_error_under_pending_work(in_graph, timing, bracket, tapes):
    # The long kernel keeps the error back until all of this is queued.
    fault = "set:1:trap:0 replay:3" if in_graph else "launch:trap replay:2"
    queued = f"replay:3 sync launch:a:{SECOND} {fault} launch:probed:1000:5"
    script = f"{GRAPH} {queued} sync launch:a:0:4 replay:2 sync destroy:reset launch:after:0:2 sync"
    found = record_like_bare(tapes, script, **settings(bracket, timing))
    assert (accounted(found), found["failed"]) == (14, 6) and tapes.counts()["after"] == 2


def test_a_context_ends_under_pending_work():
    def trial(case, folder):
        (begin, end), bracket, timing = case
        work = f"{GRAPH} replay:4 launch:probed:1000 launch:a:20000000 launch:a:1000:20"
        script = f"repeat{{:3 {begin} {work} destroy:{end} }}"
        found = record_like_bare(Tapes(folder), script, **settings(bracket, timing))
        assert (accounted(found), found["graph_kernels"]) == (3 * 26, 3 * 4 * 3)

    endings = [("init", "reset"), ("init", "release"), ("context", "context")]
    try_all(trial, list(product(endings, BRACKETS, ["all", "auto", "off"])))


@pytest.mark.parametrize("bracket", BRACKETS)
def test_modules_are_replaced_under_pending_work(bracket, tapes):
    names = [f"probed_{number}" for number in range(40)]
    script = " ".join(f"launch:{name}:500000:3 destroy:module" for name in names)
    record_like_bare(tapes, f"{script} sync", **settings(bracket))
    assert [row["name"] for row in tapes.kernels()] == [name for name in names for _ in range(3)]


@pytest.mark.parametrize("ending", ["exit", "_exit"])
def test_forks_beside_busy_threads(ending, tapes):
    child = (
        f"fork{{ launch:child replay:1 destroy:graph destroy:reset api:flush ours end:{ending} }}"
    )
    script = f"init background{{ {BUSY} }} {GRAPH} repeat{{:60 launch:a:0:5 {child} }} end:_exit"
    # In the child of a busy process, a sanitizer's own locks may be held for good.
    variables = settings("events") | {"ASAN_OPTIONS": "detect_leaks=0"}
    done = tapes.record(drive(script), timeout=100, **variables)
    lines = Counter(done.stdout.splitlines())
    assert lines["child status 0"] == lines["threads 0 files 0"] == lines["flushed 0"] == 60
    assert done.stderr == "" and tapes.info()["closed"] and tapes.counts()["a"] == 300


def test_no_fork_comes_while_a_first_call_holds_the_loaders_list(tapes):
    done = tapes.record([HOSTS / "forks", "by-us", HOSTS / "libextension13.so"])
    assert done.stdout == "0 failed, then 0\nwalked, and 0 forks came in a walk\n"
    assert tapes.counts().total() == 7


def test_a_childs_first_calls_need_no_lock_that_the_job_held_at_the_fork(tapes):
    command = [HOSTS / "forks", "by-job", HOSTS / "libextension13.so"]
    printed = tapes.record(command).stdout
    assert printed == run(command).stdout and printed.endswith("child status 0\n")
    assert tapes.info()["closed"]


def test_a_fork_while_another_thread_starts_the_recorder(tapes):
    script = "background{ init } sleep:500 fork{ launch:child:0:100 }"
    faults = "cuDriverGetVersion/2020:block=3600s"
    assert (
        "child status 0"
        in tapes.record(drive(script), timeout=60, KERNTAPE_SIM_FAULTS=faults).stdout
    )


@pytest.mark.parametrize("form", ["v", "vp", "ve", "vpe", "fd", "l", "lp", "le"])
def test_an_exec_loses_nothing(form, tapes):
    script = f"launch:a:1000:50 sync exec:{form} ours launch:b:1000:7 sync end:exit:5"
    done = tapes.record(drive(script), status=5, **settings("events"))
    assert (done.stdout, done.stderr) == ("threads 0 files 0\n", "")
    assert tapes.counts() == {"a": 50, "b": 7} and all(map(has_outcome, tapes.kernels()))
    before, after = sorted(tapes.infos(), key=lambda info: info["start_ns"])
    assert before["pid"] == after["pid"] and after["closed"]
    assert {"text": "the process called exec"} in before["notes"]


def test_an_exec_that_fails_leaves_the_recorder_running(tapes):
    script = "launch:a:0:5 exec:v:/no/such/program launch:a:0:5 sync"
    assert accounted(record_like_bare(tapes, script)) == 10


def test_one_thread_exits_while_others_launch():
    def trial(case, folder):
        how, bracket, delay_ms = case
        tapes = Tapes(folder)
        busy = f"together{{:3 {BUSY} }}"
        script = f"launch:a:0:9 background{{ sleep:{delay_ms} end:{how}:7 }} {busy}"
        done = tapes.record(drive(script), status=7, timeout=60, **settings(bracket))
        assert done.stderr == "" and set(done.stdout.splitlines()) <= {"3 nodes"}
        info = tapes.info()
        assert info["closed"] and not info["damaged_parts"] and tapes.counts()["a"] == 9

    try_all(trial, list(product(["exit", "_exit", "quick_exit"], BRACKETS, [0, 3, 20, 90])))


@pytest.mark.parametrize("bracket", BRACKETS)
def test_ten_thousand_short_lived_threads(bracket, tapes):
    threads = "repeat{:1250 together{:8 stream:-1 launch:a:1000:2 } }"
    done = tapes.record(drive(f"events {threads} sync events maps"), **settings(bracket))
    _, events, mappings = (int(line.split()[1]) for line in done.stdout.splitlines())
    # A thread that left its lane or its brackets behind would leave a mapping or two events.
    assert events < 20_000 and mappings < 1000 and done.stderr == ""
    assert tapes.counts() == {"a": 20_000} and tapes.info()["lost"] == 0


def test_more_threads_at_once_than_there_are_lanes(tapes):
    script = "init together{:1100 launch:a:0:2 gather:1100 }"
    found = record_like_bare(tapes, script, KERNTAPE_TIMING="off")
    assert (found["launches"], found["lost"]) == (2 * 1023, 2 * 77)  # the main thread has one too


@pytest.mark.parametrize("upset", ["close", "steal:{folder}/theirs", "chdir:/"])
def test_descriptors_and_the_directory_change_as_the_tape_rotates(upset, tapes, tmp_path):
    step = f"launch:a:0:100 ballast:9000 sync api:flush {upset.format(folder=tmp_path)}"
    variables = ROTATING.variables | {"KERNTAPE_DIR": tapes.folder.name, "KERNTAPE_NVML": "off"}
    done = tapes.record(drive(f"repeat{{:60 {step} }}"), cwd=tmp_path, **variables)
    info = tapes.info()
    assert done.stderr == "" and info["summarised"] and info["closed"] and info["launches"] == 6000
    assert not (tmp_path / "theirs").exists() or (tmp_path / "theirs").read_bytes() == b""


def test_a_job_that_uses_up_its_descriptors(tapes):
    step = "launch:a:0:100 ballast:9000 sync api:flush"
    script = f"{step} close hog repeat{{:5 {step} }} close"
    limited = ["sh", "-c", 'ulimit -n 64; exec "$@"', "sh"]
    done = tapes.record([*limited, *drive(script)], **ROTATING.variables)
    assert "Too many open files" in done.stderr and accounted(survey(tapes)) == 600


@pytest.mark.parametrize("jump_s", [-86400, 86400])
def test_a_jump_of_the_wall_clock_moves_nothing_on_the_tape(jump_s, tapes):
    script = "launch:a:1000 now sleep:1500 now launch:a:1000:20:50000000 sync"
    libraries = preload(LIBRARY, HOSTS / "libodd_clock.so")
    start_ns = time.time_ns()
    done = tapes.record(
        drive(script), LD_PRELOAD=libraries, ODD_CLOCK=f"1400:{jump_s}", **settings("events")
    )
    end_ns = time.time_ns()
    before_ns, after_ns = map(int, done.stdout.split())
    assert after_ns - end_ns == pytest.approx(jump_s * SECOND, abs=200 * SECOND)
    rows = tapes.kernels()
    times = [row[column] for row in rows for column in ("host_start_ns", "gpu_start_ns")]
    assert len(rows) == 21 and done.stderr == "" and tapes.info()["closed"]
    assert max(times) - min(times) <= end_ns - start_ns
    assert abs(min(times) - before_ns) <= end_ns - start_ns


def test_older_and_newer_drivers():
    def trial(version, folder):
        way = all_round("that driver", KERNTAPE_SIM_DRIVER_VERSION=version)
        tapes, lines = record_unharmed(way, folder)
        assert not lines and f"{accounted(survey(tapes))} launches" == bare(way).printed[-1]

    try_all(trial, [12000, 12010, 12020, 12030, 12040, 12050, 12080, 13000, 14000])


@pytest.mark.parametrize("manner", ["chain", "direct"])
@pytest.mark.parametrize("we_come_first", [True, False])
def test_beside_another_dlsym(we_come_first, manner, tapes):
    other, command = HOSTS / "libdlsym_interposer.so", [HOSTS / "doors"]
    order = preload(*([LIBRARY, other] if we_come_first else [other, LIBRARY]))
    done = tapes.record(command, LD_PRELOAD=order, DLSYM_INTERPOSER=manner)
    alone = run(command, LD_PRELOAD=preload(other), DLSYM_INTERPOSER=manner)
    assert (done.stdout, done.stderr) == (alone.stdout, "") and "interposed 1\n" in done.stdout
    if we_come_first or manner == "chain":
        assert list(tapes.counts().values()) == [1] * 20
    else:  # no lookup reaches us
        assert not tapes.files()
