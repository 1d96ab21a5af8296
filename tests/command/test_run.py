"""`run` sets the job up, stands in for it, and summarises its tapes."""

import contextlib
import fcntl
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import termios
from pathlib import Path

import pytest
from command.driver import BUILD, PATIENCE_S, call, launch, open_terminal, read_terminal, wait_until
from support.modelled_job import MS, Job
from support.tapefile import ALLOC

QUIET = "kerntape: no CUDA launch was recorded\n"
HARMLESS_LIBRARY = re.search(r"/\S+/libm[.-]\S*so\S*", Path("/proc/self/maps").read_text())[0]

# Prints each signal that it gets, with its sender, and ends at SIGTERM.
LISTENER = """
import os, signal
wanted = {signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGUSR1, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print(os.getpid(), flush=True)
while (got := signal.sigwaitinfo(wanted)).si_signo != signal.SIGTERM:
    print(signal.Signals(got.si_signo).name, "from", got.si_pid, flush=True)
"""


def install(kerntape, folder):
    """A copy of the command, beside a library that does nothing: the recorder has its own tests."""
    prefix = kerntape.folder.resolve() / folder
    (prefix / "bin").mkdir(parents=True)
    (prefix / "lib").mkdir()
    kerntape.program = shutil.copy(BUILD / "bin" / "kerntape", prefix / "bin")
    return shutil.copy(HARMLESS_LIBRARY, prefix / "lib" / "libkerntape.so")


@pytest.fixture
def library(kerntape):
    # A sanitised command would refuse to start under the preloads that these tests set.
    kerntape.env["ASAN_OPTIONS"] = (
        kerntape.env.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    )
    return install(kerntape, "prefix")


pytestmark = pytest.mark.usefixtures("library")


def job_environment(kerntape, *flags, **options):
    lines = kerntape("run", *flags, "--", "env", "-0", **options).stdout.split("\0")
    return dict(line.split("=", 1) for line in lines if line)


@contextlib.contextmanager
def listener(kerntape, **options):
    with kerntape.start("run", sys.executable, "-c", LISTENER, **options) as process:
        try:
            yield process, int(process.stdout.readline())
        finally:
            process.kill()


def state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def test_the_built_recorder_is_loaded(kerntape):
    kerntape.program = BUILD / "bin" / "kerntape"
    needed = subprocess.check_output(["ldd", kerntape.program], text=True)
    env = {"LD_PRELOAD": ":".join(re.findall(r"/\S+/lib[at]san\.so\S*", needed))}
    env["ASAN_OPTIONS"] = "detect_leaks=0"  # cat's are not ours
    result = kerntape("run", "cat", "/proc/self/maps", env=env)
    assert f"{BUILD}/lib/libkerntape.so" in result.stdout
    assert result.stderr == QUIET


def test_the_environment(kerntape, library):
    first = job_environment(kerntape)
    assert first["LD_PRELOAD"] == str(library)
    assert first["KERNTAPE_DIR"] == str(kerntape.folder.resolve() / "kerntape-out")
    assert re.fullmatch("[0-9a-f]{8}", first["KERNTAPE_RUN_ID"])
    assert "KERNTAPE_TIMING" not in first

    inherited = {"KERNTAPE_DIR": "/inherited", "KERNTAPE_RUN_ID": first["KERNTAPE_RUN_ID"]}
    assert job_environment(kerntape, env=inherited)["KERNTAPE_DIR"] == "/inherited"
    second = job_environment(kerntape, "-o", "a/b", "--timing", "off", env=inherited)
    assert second["KERNTAPE_DIR"] == str(kerntape.folder.resolve() / "a/b")
    assert second["KERNTAPE_TIMING"] == "off"
    assert second["KERNTAPE_RUN_ID"] != first["KERNTAPE_RUN_ID"]
    assert os.listdir(kerntape.folder) == ["prefix"]


def test_an_existing_preload_is_kept_and_ours_comes_once(kerntape, library):
    both = job_environment(kerntape, env={"LD_PRELOAD": HARMLESS_LIBRARY})["LD_PRELOAD"]
    assert both == f"{HARMLESS_LIBRARY}:{library}"
    for preload in (both, f"{library} {HARMLESS_LIBRARY}"):
        assert job_environment(kerntape, env={"LD_PRELOAD": preload})["LD_PRELOAD"] == preload


def test_awkward_places_to_be_installed(kerntape):
    spaced = install(kerntape, "my tools")
    result = kerntape("run", "cat", "/proc/self/maps")
    assert str(spaced) in result.stdout and result.stderr == QUIET
    spaced.unlink()
    assert f"{spaced}: No such file" in kerntape("run", "true", status=2).stderr
    install(kerntape, "a:b")
    assert 'splits paths at ":"' in kerntape("run", "true", status=2).stderr


def test_the_job_keeps_its_arguments_and_streams(kerntape):
    script = 'cat; echo "$@"; echo oops >&2; ls /proc/$$/fd >&2'
    result = kerntape("run", "sh", "-c", script, "sh", "--help", "-o", "--", feed=b"in\n")
    assert result.stdout == "in\n--help -o --\n"
    bare = subprocess.run(["sh", "-c", script], input="", capture_output=True, text=True)
    assert result.stderr == bare.stderr + QUIET


@pytest.mark.parametrize("status", [0, 1, 2, 127, 255])
def test_the_exit_status_is_the_jobs(kerntape, status):
    assert kerntape("run", "--", "sh", "-c", f"exit {status}", status=status).stderr == QUIET


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV, signal.SIGINT])
def test_it_dies_by_the_jobs_signal_without_a_core(kerntape, number):
    def allow_cores():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)

    script = f"ulimit -c 0; kill -{int(number)} $$"
    with kerntape.start("run", "sh", "-c", script, preexec_fn=allow_cores) as process:
        _, status = os.waitpid(process.pid, 0)
    assert os.WIFSIGNALED(status) and os.WTERMSIG(status) == number
    assert not os.WCOREDUMP(status)


def test_a_job_that_cannot_start(kerntape):
    error = kerntape("run", "./absent", status=127).stderr
    assert error == "kerntape: error: cannot run ./absent: No such file or directory\n"
    kerntape.write(b"", "data")
    assert "Permission denied" in kerntape("run", "./data", status=126).stderr


def test_the_job_gets_the_original_mask_and_dispositions(kerntape):
    def set_signals():
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    job = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    bare = subprocess.check_output(job, preexec_fn=set_signals, text=True)
    assert kerntape("run", *job, preexec_fn=set_signals).stdout == bare


def test_signals_are_forwarded(kerntape):
    with listener(kerntape) as (process, _):
        for number in (signal.SIGINT, signal.SIGHUP, signal.SIGUSR1):
            process.send_signal(number)
            assert process.stdout.readline().decode() == f"{number.name} from {process.pid}\n"
        process.terminate()
        assert process.wait(PATIENCE_S) == 0


def test_a_terminal_reaches_the_job_once(kerntape):
    screen, device = open_terminal()

    def take_terminal():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    options = {"stdin": device, "start_new_session": True, "preexec_fn": take_terminal}
    with listener(kerntape, **options) as (process, _):
        os.close(device)
        # While kerntape is stopped, the job takes its own signal, so a second could not merge.
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: state(process.pid) == "T")
        os.write(screen, b"\x03")
        assert process.stdout.readline() == b"SIGINT from 0\n"
        read_terminal(screen, until="^C")
        process.send_signal(signal.SIGCONT)
        process.send_signal(signal.SIGUSR1)
        assert process.stdout.readline().startswith(b"SIGUSR1")
        os.close(screen)  # a hangup goes to the session's leader alone
        assert process.stdout.readline().startswith(b"SIGHUP")
        process.terminate()
        assert process.stdout.read() == b""


@pytest.mark.parametrize("target", ["group", "kerntape", "job"])
def test_job_control(kerntape, target):
    def like_a_shell():
        os.setpgid(0, 0)
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)

    with listener(kerntape, preexec_fn=like_a_shell) as (process, job):
        os.kill(
            {"group": -process.pid, "kerntape": process.pid, "job": job}[target], signal.SIGTSTP
        )
        wait_until(lambda: state(process.pid) == state(job) == "T")
        os.kill(process.pid if target == "kerntape" else -process.pid, signal.SIGCONT)
        process.terminate()
        assert process.wait(PATIENCE_S) == 0


def test_pausing_the_job_alone_does_not_leave_kerntape_stopped(kerntape):
    with listener(kerntape) as (process, job):
        os.kill(job, signal.SIGSTOP)
        wait_until(lambda: state(job) == "T")
        os.kill(job, signal.SIGCONT)
        os.kill(job, signal.SIGTERM)
        assert process.wait(PATIENCE_S) == 0


def test_the_job_dies_with_kerntape(kerntape):
    with listener(kerntape) as (process, job):
        assert state(job) != "Z"
        process.kill()
        wait_until(lambda: state(job) in "ZX")


def recording(*copies):
    """A job that leaves tapes as the recorder names them."""
    steps = [
        f'cp {name} "$KERNTAPE_DIR/node-{pid}-$KERNTAPE_RUN_ID{n}.ktape"' for name, pid, n in copies
    ]
    return ["sh", "-c", "; ".join(['mkdir -p "$KERNTAPE_DIR"', *steps, "exit 3"])]


def test_the_summary_covers_exactly_this_run(kerntape):
    for pid, name in enumerate("abc", 1):
        kerntape.write([launch(f"k{n}", 1000 * (n + 1)) for n in range(8)], name, pid=pid)
    job = recording(("a", 1, ""), ("b", 2, ""), ("c", 2, "-1"))
    for pattern in ("'my tapes'", r"'my tapes'/\*-\w{8}\*\.ktape"):  # the second run has company
        result = kerntape("run", "-o", "my tapes", *job, status=3)
        assert result.stdout == ""
        lines = result.stderr.splitlines()
        assert lines[0] == "kerntape: 24 launches of 8 kernels in 3 tapes, on Generated GPU."
        assert re.findall(r"\bk\d$", result.stderr, re.MULTILINE) == ["k7", "k6", "k5", "k4", "k3"]
        assert re.fullmatch(f"Next: kerntape stats {pattern}", lines[-1])
        command = lines[-1].replace("Next: kerntape", '"$0"') + " --format json"
        answer = subprocess.check_output(
            ["sh", "-c", command, kerntape.program], cwd=kerntape.folder
        )
        assert json.loads(answer)["summary"]["launches"] == 24


def test_it_ends_with_the_report(kerntape):
    job = Job()
    kerntape.write(job.steps(20, lambda _: (job.spend(5 * MS), job.layers())).tape, "stalls")
    result = kerntape("run", "-o", "tapes", *recording(("stalls", 1, "")), status=3)
    report = kerntape("report", "tapes").stdout
    assert report.startswith("1. The host stalls") and result.stderr.endswith("\n\n" + report)
    assert result.stderr.startswith("kerntape: 400 launches of 2 kernels") and not result.stdout


def test_the_summary_of_a_job_with_calls_and_no_launch(kerntape):
    kerntape.write([call(ALLOC, "cudaMalloc")], "calls")
    assert kerntape("run", *recording(("calls", 1, "")), status=3).stderr.splitlines() == [
        "kerntape: no CUDA launch was recorded, only other calls",
        "Next: kerntape launches kerntape-out",
    ]


def test_a_failing_summary_leaves_the_status_alone(kerntape):
    kerntape.write(b"this is no tape, whatever its name says", "foreign")
    assert "error" in kerntape("run", *recording(("foreign", 1, "")), status=3).stderr
    reader, writer = os.pipe()
    os.close(reader)
    kerntape("run", "sh", "-c", "exit 3", stderr=writer, status=3)
    os.close(writer)
