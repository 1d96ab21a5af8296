"""Makes the packages of a release, as its maker would."""

import functools
import platform
import re
import subprocess
import sys
from dataclasses import dataclass

from installed import ROOT
from support.recording import KERNTAPE, run

NATIVE = platform.machine()
OTHER = {"x86_64": "aarch64", "aarch64": "x86_64"}[NATIVE]
GLIBC = re.search(r"glibc (2\.\d+) or later", (ROOT / "docs/install.md").read_text())[1]
VERSION = run([KERNTAPE, "--version"]).stdout.split()[1]
BUILD_TIMEOUT = 1800

# A word from each library's own notice.
HOLDERS = {
    "zstd": "Facebook",
    "iberty": "Free Software Foundation",
    "uthash": "Hanson",
    "sqlite": "Hipp",
    "zlib": "Gailly",
    "csv": "Gamble",
    "yajl": "Hilaiel",
}


@dataclass
class Release:
    machine: str

    def __post_init__(self):
        self.architecture = {"x86_64": "amd64", "aarch64": "arm64"}[self.machine]
        self.tag = f"manylinux_{GLIBC.replace('.', '_')}_{self.machine}"
        self.wheel = ROOT / f"dist/kerntape-{VERSION}-py3-none-{self.tag}.whl"
        self.tarball = ROOT / f"dist/kerntape-{VERSION}-linux-{self.machine}.tar.gz"
        self.deb = ROOT / f"dist/kerntape_{VERSION}_{self.architecture}.deb"
        self.build = ROOT / "build-package" / self.machine
        self.sysroot = ROOT / f".deps/sysroot-{self.machine}-{GLIBC}"
        self.sysroot /= f"{self.machine}-conda-linux-gnu/sysroot"

    def untar(self, folder):
        folder.mkdir(exist_ok=True)
        run(["tar", "-xf", self.tarball, "-C", folder])
        return folder.resolve() / self.tarball.name.removesuffix(".tar.gz")

    def rebuild(self, *options, targets=()):
        """Builds again with the same compiler and libraries, and so with most of the objects."""
        run(["cmake", self.build, *options])
        chosen = ["--target", *targets] if targets else []
        subprocess.run(["cmake", "--build", self.build, *chosen], check=True, timeout=BUILD_TIMEOUT)


@functools.cache
def release(machine):
    made = Release(machine)
    for package in (made.wheel, made.tarball, made.deb):
        package.unlink(missing_ok=True)
    run([ROOT / "tools/package/build", machine], timeout=BUILD_TIMEOUT)
    return made


def new_environment(folder, *options):
    """A virtual environment, and the words that run pip for it."""
    run([sys.executable, "-m", "venv", "--without-pip", *options, folder])
    return [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
