"""The packages record under the oldest glibc itself, and on the other processor under qemu."""

import json

import installed
import pytest
from packaged import GLIBC, NATIVE, OTHER, release
from support.recording import run


class Platform:
    def __init__(self, machine, folder):
        self.made = release(machine)
        self.prefix = self.made.untar(folder)
        targets = ["sim_example", "doors", "extensions", "extension12", "extension13"]
        self.made.rebuild(
            "-DKERNTAPE_TESTS=ON", "-DKERNTAPE_TEST_FOLDERS=sim;hosts", targets=targets
        )
        libraries = self.made.sysroot / "lib64"
        self.emulator = [] if machine == NATIVE else [f"qemu-{machine}", "-L", self.made.sysroot]
        self.loader = [*self.emulator, libraries / f"ld-{GLIBC}.so", "--library-path"]
        self.loader.append(f"{libraries}:{self.made.build}/sim")
        self.kerntape = [*self.loader, self.prefix / "bin/kerntape"]

    def record(self, tapes, program, *arguments):
        # Only the job gets the preload: qemu is not of the same machine.
        preload = self.prefix / "lib/libkerntape.so"
        job = [*self.loader, self.made.build / program, *arguments]
        if self.emulator:
            job[1:1] = ["-E", f"LD_PRELOAD={preload}"]
        done = run(job, KERNTAPE_DIR=tapes, LD_PRELOAD=None if self.emulator else preload)
        assert done.stderr == ""

    def kernels(self, tapes):
        rows = json.loads(run([*self.kerntape, "dump", tapes, "--format", "json"]).stdout)["rows"]
        return [row for row in rows if row["kind"] == "kernel"]


@pytest.fixture(scope="module", params=[NATIVE, OTHER])
def platform(request, tmp_path_factory):
    return Platform(request.param, tmp_path_factory.mktemp(request.param))


def test_it_is_that_glibc(platform):
    libc = platform.made.sysroot / "lib64/libc.so.6"
    assert f"release version {GLIBC}" in run([*platform.loader, libc]).stdout


def test_a_job_is_recorded_and_read_on_either_machine(platform, tmp_path):
    platform.record(tmp_path, "sim/example")
    installed.check_tapes(platform.kerntape, tmp_path)
    installed.check_tapes([release(NATIVE).untar(tmp_path / "native") / "bin/kerntape"], tmp_path)


def test_the_doors(platform, tmp_path):
    """Each machine has its own assembly for dlsym, which each glibc keeps in its own way."""
    platform.record(tmp_path / "driver", "tests/hosts/doors")
    assert len({row["name"] for row in platform.kernels(tmp_path / "driver")}) == 20
    extensions = [platform.made.build / f"tests/hosts/libextension{major}.so" for major in (12, 13)]
    platform.record(tmp_path / "runtime", "tests/hosts/extensions", *extensions)
    ran = [row for row in platform.kernels(tmp_path / "runtime") if row["result"] == 0]
    assert len(ran) == 2 * (5 + 7)
    assert all(row["api"] == row["name"].split()[1] for row in ran)


def test_a_cross_build_has_the_same_help(tmp_path):
    native, other = (release(machine).untar(tmp_path) / "share" for machine in (NATIVE, OTHER))
    for name in (
        "man/man1/kerntape.1",
        "bash-completion/completions/kerntape",
        "zsh/site-functions/_kerntape",
        "fish/vendor_completions.d/kerntape.fish",
    ):
        ours, theirs = ((share / name).read_text().splitlines() for share in (native, other))
        assert ours[1:] == theirs[1:]  # the manual's first line has the date
