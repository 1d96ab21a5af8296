"""Launches are seen once, whichever way the job reaches the driver."""

import subprocess

import pytest
from scripts import HOSTS, drive
from support.recording import LIBRARY, preload, run


def test_dlsym_and_resolver(tapes):
    command = [HOSTS / "doors"]
    assert tapes.record(command).stdout == run(command).stdout
    rows = tapes.kernels()
    assert len(rows) == len({row["name"] for row in rows}) == 20
    for row in rows:
        assert row["api"] == row["driver_api"] == row["name"].split()[-1]
        shape = [row[f"{part}_{axis}"] for part in ("grid", "block") for axis in "xyz"]
        assert shape + [row["dynamic_shared_bytes"]] == [2, 3, 4, 5, 6, 7, 8]
        assert row["cluster_x"] == (2 if "Ex" in row["api"] else None)
    streams = {(row["api"].endswith("_ptsz"), row["stream"]) for row in rows}
    assert len(streams) == len({stream for _, stream in streams}) == 2


def test_each_extension_reaches_its_own_runtime(tapes):
    extensions = [HOSTS / f"libextension{runtime}.so" for runtime in ("12", "13", "_copy")]
    tapes.record([HOSTS / "extensions", *extensions])
    rows = tapes.kernels()
    ran = [row for row in rows if row["result"] == 0]
    assert len(ran) == 2 * (5 + 7 + 7)
    for row in ran:
        assert row["api"] == row["name"].split()[1]
        assert row["driver_api"].startswith("cuLaunch")
        assert row["host_ns"] >= row["driver_ns"] > 0
    refused = [(row["api"], row["driver_api"], row["result"]) for row in rows if row not in ran]
    assert refused == [("cudaLaunchKernel", None, 98)] * 6


@pytest.mark.parametrize("first", [True, False])
def test_beside_another_interposer(first, tapes):
    libraries = [LIBRARY, HOSTS / "libinterposer.so"]
    order = preload(*(libraries if first else reversed(libraries)))
    assert tapes.record(drive("launch:a:0:7"), LD_PRELOAD=order).stdout == "interposed 7\n"
    assert tapes.counts() == {"a": 7}


def test_only_hooks_and_the_api_are_exported():
    listing = subprocess.check_output(["nm", "-D", "--defined-only", LIBRARY], text=True)
    names = {line.split()[2] for line in listing.splitlines() if line.split()[1] == "T"}
    assert "cuLaunchKernel@KERNTAPE_HOOKS" in names
    others = {name for name in names if not name.startswith(("cu", "__cuda", "nccl", "kerntape_"))}
    assert others - {"InitializeInjectionNvtx2", "InitializeInjectionNvtxExtension"} == {
        "dlsym",
        "dlclose",
        *(f"exec{form}" for form in ("l", "le", "lp", "v", "ve", "vp", "vpe")),
        "fexecve",
        "exit",
        "_exit",
        "_Exit",
    }


def test_it_needs_glibc_alone():
    listing = subprocess.check_output(["readelf", "-d", LIBRARY], text=True)
    needed = {line.split("[")[1].split(".")[0] for line in listing.splitlines() if "NEEDED" in line}
    needed = {name for name in needed if not name.endswith("san") and not name.startswith("ld-")}
    assert "libc" in needed and needed <= {"libc", "libdl", "libpthread"}


def test_a_first_launch_needs_no_lock_that_a_constructor_holds(tapes):
    """Also, a runtime that we have found stays loaded when its extension is closed."""
    command = [HOSTS / "extensions", "--from-constructor", HOSTS / "libwaiter.so"]
    tapes.record([*command, HOSTS / "libextension13.so"], timeout=30)
    assert tapes.counts().total() == 3 * 7
