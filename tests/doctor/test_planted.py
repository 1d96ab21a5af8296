"""`doctor` passes the simulator, and finds each problem that is planted in it."""

import os
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from command.driver import BUILD, PATIENCE_S, Kerntape, wait_until
from support.duckdb_library import duckdb_library

CHECKS = ["recorder", "driver", "device", "folder", "settings", "preloads", "libraries", "doors"]
CHECKS += ["counts", "times", "bias", "cost"]
LIBRARY = BUILD / "lib/libkerntape.so"
BAD_DISK = str(BUILD / "tests/doctor/libbad_disk.so")
BYPASS = str(BUILD / "tests/doctor/libbypass.so")
MANUAL = (Path(__file__).parents[2] / "docs/doctor.md").read_text()
HANG = {"KERNTAPE_SIM_FAULTS": "cuStreamSynchronize:block=600s"}


@pytest.fixture
def kerntape(tmp_path):
    """It also checks that nothing is left behind."""
    for name in ("here", "temporary"):
        (tmp_path / name).mkdir()
    kerntape = Kerntape(tmp_path / "here")
    theirs = ("CUDA_", "NVTX_", "CONDA_")
    kerntape.env = {k: v for k, v in kerntape.env.items() if not k.startswith(theirs)} | {
        "LD_LIBRARY_PATH": f"{BUILD}/sim:{BUILD}/sim/nvml",
        "TMPDIR": str(tmp_path / "temporary"),
        # A sanitised command would refuse to start behind the recorder.
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }
    yield kerntape
    assert list((tmp_path / "temporary").iterdir()) == []
    assert [path for path in (tmp_path / "here").rglob("*") if "kerntape" in path.name] == []


class Answer:
    def __init__(self, kerntape, *flags, **variables):
        answer = kerntape.json("doctor", *flags, env=variables)
        self.summary = answer["summary"]
        # The command does not know the simulator, so it takes those variables for mistakes.
        self.rows = [row for row in answer["rows"] if not row["finding"].startswith("KERNTAPE_SIM")]

    def of(self, check, status):
        return [row for row in self.rows if (row["check"], row["status"]) == (check, status)]

    def said(self, check, status):
        """The findings with their remedies."""
        return "\n".join(f"{row['finding']} -> {row['remedy']}" for row in self.of(check, status))

    @property
    def problems(self):
        return {row["check"] for row in self.rows if row["status"] == "problem"}


def test_a_healthy_machine(kerntape):
    answer = Answer(kerntape, "--fail-on", "problem")
    assert all(answer.of(check, "ok") for check in set(CHECKS) - {"folder", "times"})
    assert answer.summary["library"] == str(LIBRARY) in answer.said("recorder", "ok")
    assert (answer.summary["device"], answer.summary["cuda_version"]) == (
        "kerntape simulator",
        13000,
    )
    assert "linked symbols, dlsym, cuGetProcAddress" in answer.said("doors", "ok")
    assert "NVML" in answer.said("libraries", "ok")
    assert answer.summary["launch_ns"] >= 1500  # which the simulator spins for


def test_it_counts_what_the_driver_ran(kerntape, tmp_path):
    summary = Answer(kerntape, KERNTAPE_SIM_LOG=str(log := tmp_path / "ran.tsv")).summary
    ran = [line.split("\t") for line in log.read_text().splitlines()]
    assert sum(line[:2] == ["doctor_spin", str(summary["kernel_ns"])] for line in ran) == 128
    # About half are made in pauses, to compare with.
    spins = sum(line[0] == "doctor_spin" for line in ran)
    assert spins / 2 < summary["recorded"] == summary["launches"] < spins / 2 + 200


@pytest.mark.parametrize(("connections", "bracket"), [("8", "events"), ("1", "stamps")])
def test_a_planted_bias_is_measured_and_taken_off(kerntape, connections, bracket):
    planted = {"KERNTAPE_SIM_GAP_TIME": "8us", "KERNTAPE_SIM_GRAPH_GAP_TIME": "960ns"}
    answer = Answer(kerntape, CUDA_DEVICE_MAX_CONNECTIONS=connections, **planted)
    figures = answer.summary
    assert figures["bracket"] == bracket and answer.of("times", "ok")
    for name in ("idle_kernel_ns", "backlog_kernel_ns"):
        assert figures[name] == pytest.approx(figures["kernel_ns"], abs=2500)
    assert 6000 < figures["idle_bias_ns"] < 20000 and 6000 < figures["backlog_bias_ns"] < 20000
    assert figures["graph_bias_ns"] == pytest.approx(960, abs=64)


def test_a_bias_that_fools_the_calibration(kerntape):
    """The gap in a graph passes for an empty kernel's own time, so nothing is taken off."""
    answer = Answer(kerntape, KERNTAPE_SIM_GAP_TIME="8us", KERNTAPE_SIM_GRAPH_GAP_TIME="20us")
    assert answer.summary["idle_kernel_ns"] >= answer.summary["kernel_ns"] + 7900
    assert answer.said("times", "warning").startswith("kernels of 200 µs read 2")


def test_the_cost_of_timing_is_that_of_its_calls(kerntape):
    """A stamp is a launch, and a bracket has two."""
    summary = Answer(kerntape, KERNTAPE_BRACKET="stamps", KERNTAPE_SIM_LAUNCH_TIME="20us").summary
    assert summary["launch_ns"] >= 20_000 and summary["timed_cost_ns"] >= 30_000
    assert (summary["untimed_cost_ns"] or 0) < summary["timed_cost_ns"] / 2


@pytest.mark.parametrize("image", [b"", b"not a library" * 100])
def test_no_driver(kerntape, tmp_path, image):
    """A broken one hides any that this machine has."""
    (tmp_path / "libcuda.so.1").write_bytes(image)
    answer = Answer(kerntape, LD_LIBRARY_PATH=str(tmp_path), KERNTAPE_TIMING="x")
    assert answer.problems == {"driver"}
    assert re.match(
        "there is no driver: .*libcuda.so.1.* -> .*install", answer.said("driver", "problem")
    )
    assert {row["check"] for row in answer.rows} == set(CHECKS)
    assert "KERNTAPE_TIMING=x" in answer.said("settings", "skipped") and answer.of(
        "cost", "skipped"
    )
    assert answer.summary["idle_bias_ns"] is answer.summary["untimed_cost_ns"] is None


@pytest.mark.parametrize(
    ("version", "status", "words"),
    [
        (11080, "problem", "is for CUDA 11.8, and recording needs 12.0 -> install"),
        (12000, "warning", "their names need a driver of CUDA 12.3 or later -> install"),
        (12030, "warning", "12.4 or later -> install"),
        (99000, "warning", "-> install a newer kerntape"),
    ],
)
def test_a_driver_of_another_age(kerntape, version, status, words):
    answer = Answer(kerntape, KERNTAPE_SIM_DRIVER_VERSION=str(version))
    assert words in answer.said("driver", status)
    assert bool(answer.of("doors", "ok") and answer.of("counts", "ok")) == (status == "warning")


@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        ("cuDriverGetVersion:fail=34", "stub"),
        ("cuInit:fail=100", "CUDA_VISIBLE_DEVICES"),
        ("cuInit:fail=803", "reboot"),
        ("cuInit:fail=802", "fabricmanager"),
        ("cuDeviceGetName:fail=999", "dmesg"),
        ("cuDevicePrimaryCtxRetain:fail=46", "another process"),
        ("cuModuleLoadData:fail=221", "ptxjitcompiler"),
        ("cuLaunchKernel:fail=719@20", "dmesg"),
        ("cuLaunchKernel:fail=719@3000", "dmesg"),
        ("cuStreamSynchronize:fail=700@30", "dmesg"),
        ("cuStreamEndCapture:fail=901", "dmesg"),
    ],
)
def test_a_failing_driver(kerntape, fault, remedy):
    answer = Answer(kerntape, KERNTAPE_SIM_FAULTS=fault)
    call, code = re.match(r"(\w+):fail=(\d+)", fault).groups()
    assert re.fullmatch(
        rf"{call} gave .* \({code}\) -> .*{remedy}.*", answer.said("driver", "problem")
    )
    assert answer.problems == {"driver"} and answer.of("counts", "skipped")


def test_a_driver_that_fails_only_the_recorder(kerntape):
    answer = Answer(kerntape, KERNTAPE_SIM_FAULTS="cuEventCreate:fail=2")
    assert "only 0 of 128 kernels" in answer.said("times", "warning")
    assert answer.of("counts", "ok") and answer.of("bias", "skipped")


def test_a_driver_that_crashes(kerntape):
    said = Answer(kerntape, KERNTAPE_SIM_DEVICES="many").said("driver", "problem")
    assert re.match(r"the self-test died in .*\(Aborted\): .*KERNTAPE_SIM_DEVICES", said)


def test_a_driver_that_hangs(kerntape):
    answer = Answer(kerntape, "--timeout", "3s", **HANG)
    assert "still in cuStreamSynchronize after 3.00 s -> " in answer.said("driver", "problem")
    assert answer.problems == {"driver"} and answer.of("device", "ok")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_it_cleans_up_when_it_is_interrupted(kerntape, tmp_path, number):
    def heed():
        signal.signal(number, signal.SIG_DFL)

    with kerntape.start("doctor", "--timeout", "1h", env=HANG, preexec_fn=heed) as doctor:
        wait_until(lambda: list(tmp_path.glob("temporary/*/*.ktape")))
        (tape,) = tmp_path.glob("temporary/*/*.ktape")
        doctor.send_signal(number)
        assert doctor.communicate(timeout=PATIENCE_S) == (b"", b"")
    assert doctor.returncode == -number
    assert not Path("/proc", tape.name.split("-")[-2]).exists()


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"CUDA_LAUNCH_BLOCKING": "1"}, "-> unset CUDA_LAUNCH_BLOCKING"),
        (
            {"CUDA_DEVICE_MAX_CONNECTIONS": "1", "KERNTAPE_SIM_COMPUTE_CAPABILITY": "80"},
            "has no GPU times",
        ),
    ],
)
def test_what_keeps_launches_from_being_timed(kerntape, variables, words):
    answer = Answer(kerntape, **variables)
    assert words in answer.said("times", "warning") and len(answer.of("times", "warning")) == 1
    assert answer.of("counts", "ok") and answer.summary["idle_kernel_ns"] is None
    assert answer.summary["timed_cost_ns"] is None and "timed" not in answer.said("cost", "ok")


def test_a_good_folder_is_left_as_it_was(kerntape):
    (kerntape.folder / "old").mkdir()
    (kerntape.folder / "old/a.ktape").write_text("kept")
    for folder, state in (("old", "written"), ("old/new//deeper/", "made")):
        said = Answer(kerntape, KERNTAPE_DIR=folder, LD_PRELOAD=BAD_DISK).said("folder", "ok")
        assert said.startswith(f"{folder} can be {state}, with 8.00 GB free")
    assert [path.name for path in (kerntape.folder / "old").iterdir()] == ["a.ktape"]


@pytest.mark.parametrize(
    ("folder", "disk", "words"),
    [
        ("file", "", "cannot create a file in file: Not a directory"),
        ("file/under", "", "Not a directory"),
        ("dangling", "", "No such file or directory"),
        ("x" * 5000, "", "cannot create a file in xxx"),
        ("out", "readonly", "cannot create a file in .: Read-only file system"),
        ("out", "norename", "cannot rename a file"),
        ("out", "full", "No space left on device -> make room"),
        ("out", "stalled", "a test of out was still in the file system after 4.00 s"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_folder(kerntape, folder, disk, words):
    (kerntape.folder / "file").touch()
    (kerntape.folder / "dangling").symlink_to("nowhere")
    limit = ["--timeout", "4s"] * (disk == "stalled")
    answer = Answer(kerntape, "-o", folder, *limit, LD_PRELOAD=BAD_DISK, BAD_DISK=disk)
    assert words in answer.said("folder", "problem")
    assert "KERNTAPE_DIR" in answer.said("folder", "problem")
    assert limit or (answer.problems == {"folder"} and answer.of("counts", "ok"))


def test_a_small_disk_needs_a_cap(kerntape):
    small = {"LD_PRELOAD": BAD_DISK, "BAD_DISK": "small"}
    assert "only 5.00 MB free" in Answer(kerntape, **small).said("folder", "warning")
    assert Answer(kerntape, KERNTAPE_MAX_SIZE="1M", **small).of("folder", "ok")


def test_the_recorder_judges_each_value(kerntape):
    manual = (Path(__file__).parents[2] / "docs/variables.md").read_text()
    names = set(re.findall(r"^\| `(KERNTAPE_\w+)`", manual, re.M)) - {"KERNTAPE_DIR"}
    answer = Answer(kerntape, **dict.fromkeys(names, "b-a-d"))
    warnings = [row["finding"] for row in answer.of("settings", "warning")]
    assert len(names) > 10 and sorted(line.split()[0] for line in warnings) == sorted(names)
    assert all('is "b-a-d", which is not ' in line for line in warnings)
    assert answer.problems == set() and not answer.of("recorder", "warning")


def test_settings_do_not_spoil_the_self_test(kerntape):
    answer = Answer(kerntape, KERNTAPE_MAX_SIZE="16K", KERNTAPE_BUDGET="100%", KERNTAPE_DISABLE="0")
    assert "KERNTAPE_MAX_SIZE=16K" in answer.said("settings", "ok") and answer.of("counts", "ok")
    answer = Answer(kerntape, KERNTAPE_TIMING="OFF")
    assert "no GPU times" in answer.said("settings", "note") and answer.of("bias", "ok")


def test_a_disabled_recorder(kerntape):
    answer = Answer(kerntape, KERNTAPE_DISABLE="yes", KERNTAPE_BUDGET="7")
    assert answer.said("settings", "problem").startswith("KERNTAPE_DISABLE=yes: a job will not be")
    assert 'KERNTAPE_BUDGET is "7"' in answer.said("settings", "warning")
    assert answer.problems == {"settings"} and answer.of("counts", "ok")


def test_misspelt_names(kerntape):
    slips = {
        "KERNTAPE_TIMNG": "KERNTAPE_TIMING",
        "KERNTAPE_MAXSIZE": "KERNTAPE_MAX_SIZE",
        "KERNELTAPE_DIR": "KERNTAPE_DIR",
        "kerntape_budget": "KERNTAPE_BUDGET",
        "KERNTAPE_RUNID": "KERNTAPE_RUN_ID",
        "KERNTAPE_DUCK_DB": "KERNTAPE_DUCKDB",
        "KERNTAPE_COLOUR": "docs/variables.md",
    }
    rows = Answer(kerntape, **dict.fromkeys([*slips, "KERNEL_DIR"], "1")).of("settings", "warning")
    assert {row["finding"].split()[0]: row["remedy"].split()[-1] for row in rows} == slips


def test_a_flood_of_findings_silences_no_check(kerntape):
    answer = Answer(kerntape, **{f"KERNTAPE_NUMBER_{n}": "" for n in range(300)})
    assert {row["check"] for row in answer.rows} == set(CHECKS)


def test_other_preloads(kerntape):
    interposer = str(BUILD / "tests/hosts/libinterposer.so")
    variables = {"LD_PRELOAD": f"{BAD_DISK} gone.so:{interposer}", "CUDA_INJECTION64_PATH": "t.so"}
    text = " ".join(
        kerntape("doctor", env=variables | {"NVTX_INJECTION64_PATH": "t"}).stdout.split()
    )
    assert f"warning preloads {interposer}, from LD_PRELOAD, also intercepts cuLaunchKernel" in text
    assert "warning preloads LD_PRELOAD names a library that is not loaded: gone.so" in text
    assert "warning preloads CUDA_INJECTION64_PATH has the driver load t.so" in text
    assert "NVTX ranges are not recorded" in text
    assert f"ok preloads no launch is intercepted by {BAD_DISK}" in text
    assert "ok counts" in text


@pytest.mark.parametrize(
    ("symbol", "door"), [("cuLaunchKernel", "dlsym"), ("cuGetProcAddress_v2", "cuGetProcAddress")]
)
def test_a_preload_that_closes_a_door(kerntape, symbol, door):
    answer = Answer(kerntape, LD_PRELOAD=BYPASS, BYPASS=symbol)
    assert answer.said("doors", "problem").startswith(f"8 launches by {door} gave 0 records -> put")
    assert len(answer.of("doors", "problem")) == 1 and door not in answer.said("doors", "ok")
    assert "also intercepts dlsym" in answer.said("preloads", "warning")
    assert answer.summary["recorded"] < answer.summary["launches"]
    assert bool(answer.of("cost", "skipped")) == (door == "cuGetProcAddress")


def test_the_recorder_may_be_preloaded_already(kerntape, tmp_path):
    (tmp_path / "other").mkdir()
    copy = shutil.copy(LIBRARY, tmp_path / "other")
    answer = Answer(kerntape, LD_PRELOAD=copy)
    assert answer.summary["library"] == copy and answer.problems == set()
    said = Answer(kerntape, "--timeout", "20s", LD_PRELOAD=f"{copy}:{LIBRARY}")
    assert "two copies of the recorder" in said.said("preloads", "problem")


@pytest.mark.parametrize(
    ("image", "words"), [(None, "cannot use the recorder"), (b"\0" * 99, "cannot be preloaded")]
)
def test_without_a_recorder_it_still_tries_the_driver(kerntape, tmp_path, image, words):
    for name in ("bin", "lib"):
        (tmp_path / name).mkdir()
    kerntape.program = shutil.copy(kerntape.program, tmp_path / "bin")
    if image:
        (tmp_path / "lib/libkerntape.so").write_bytes(image)
    answer = Answer(kerntape)
    assert words in answer.said("recorder", "problem") and answer.problems == {"recorder"}
    assert answer.of("device", "ok") and answer.of("doors", "skipped")


def test_optional_libraries(kerntape, tmp_path):
    answer = Answer(kerntape, KERNTAPE_DUCKDB=duckdb_library(tmp_path))
    assert "DuckDB" in answer.said("libraries", "ok")
    broken = ("libunwind.so.8", "libnvidia-ml.so.1", "libdw.so.1", "libmicrohttpd.so.12")
    for name in broken:
        (tmp_path / name).write_text("broken")
    answer = Answer(kerntape, LD_LIBRARY_PATH=f"{tmp_path}:{BUILD}/sim", KERNTAPE_DUCKDB="/no.so")
    for name in ("libunwind", "NVML", "libdw", "libmicrohttpd", "Parquet: /no.so"):
        assert name in answer.said("libraries", "note") and name not in answer.said(
            "libraries", "ok"
        )
    assert answer.problems == set() and all(row["remedy"] for row in answer.of("libraries", "note"))


def test_it_waits_for_a_slow_nvml(kerntape):
    assert "NVML" in Answer(kerntape, KERNTAPE_SIM_NVML_CALL_MS="60").said("libraries", "ok")
    said = Answer(kerntape, KERNTAPE_SIM_NVML_HANG="nvmlInit").said("libraries", "warning")
    assert "NVML gave no reading" in said


def test_text_has_the_worst_first_on_one_screen(kerntape):
    variables = {"KERNTAPE_DIR": "/dev/null/\x1b[2J", "KERNTAPE_STAKS": "off"}
    done = kerntape("doctor", env=variables)
    lines = done.stdout.splitlines()
    assert re.fullmatch(r"kerntape is not ready here: 1 problem and \d warnings?\.", lines[0])
    assert lines[2].startswith(r"problem  folder     cannot create a file in /dev/null/\x1b[2J")
    assert lines[3].split()[0] == "remedy" and lines[4].startswith("warning  settings")
    assert done.stderr == "" and "\x1b" not in done.stdout and len(lines) <= 30
    assert max(len(line) for line in lines if str(BUILD) not in line) <= 100
    assert kerntape("doctor").stdout.startswith("kerntape can record here")


def test_the_status_is_1_only_if_that_was_asked_for(kerntape):
    problem, warning = {"KERNTAPE_DISABLE": "1"}, {"KERNTAPE_BUDGET": "7"}
    for variables, flags, status in (
        (problem, [], 0),
        (problem, ["--fail-on", "problem"], 1),
        (warning, ["--fail-on", "problem"], 0),
        (warning, ["--fail-on", "warning"], 1),
    ):
        kerntape("doctor", *flags, env=variables, status=status)


def test_the_manual_has_every_check_and_column(kerntape):
    (row, *_), summary = kerntape.csv("doctor"), kerntape.summary("doctor")
    assert list(row) == ["check", "status", "finding", "remedy"]
    assert [name for name in [*CHECKS, *row, *summary] if f"`{name}`" not in MANUAL] == []


def test_odd_ways_to_start_it(kerntape):
    def deprive():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        os.close(0)
        os.close(2)

    assert kerntape.summary("doctor", preexec_fn=deprive, stderr=subprocess.DEVNULL)["recorded"]
    done = kerntape(
        "doctor", status=2, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    )
    assert "File too large" in done.stderr
