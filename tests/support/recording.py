"""Runs a program under the preload, and reads its tapes back through the command."""

import csv
import io
import json
import os
import subprocess
from collections import Counter
from pathlib import Path

BUILD = Path(os.environ.get("KERNTAPE_BUILD", Path(__file__).parents[2] / "build"))
KERNTAPE = BUILD / "bin/kerntape"
LIBRARY = BUILD / "lib/libkerntape.so"


def preload(*libraries):
    """LD_PRELOAD for these libraries. In a sanitizer's build, its runtime has to come first."""
    needed = subprocess.run(["ldd", LIBRARY], capture_output=True, text=True, check=True).stdout
    runtimes = [line.split()[2] for line in needed.splitlines() if "libasan" in line]
    return ":".join(map(str, [*runtimes, *libraries]))


def environment(**variables):
    """Ours, without what would change a recording. None unsets a variable."""
    dropped = (
        "KERNTAPE_",
        "SLURM_",
        "TORCHELASTIC_",
        "OMPI_",
        "PMI",
        "RANK",
        "LOCAL_RANK",
        "WORLD_SIZE",
    )
    kept = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    return {name: str(value) for name, value in (kept | variables).items() if value is not None}


def run(command, *, status=0, timeout=120, cwd=None, stdin=None, **variables):
    done = subprocess.run(
        [str(word) for word in command],
        env=environment(**variables),
        input=stdin,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        cwd=cwd,
    )
    assert done.returncode == status, done.stderr[-4000:] or done.stdout[-4000:]
    return done


def number_or_text(cell):
    if cell == "":
        return None
    try:
        return int(cell)
    except ValueError:
        return cell


class Tapes:
    def __init__(self, folder):
        self.folder = Path(folder)

    @property
    def variables(self):
        """What makes a program record into this folder."""
        return {"LD_PRELOAD": preload(LIBRARY), "KERNTAPE_DIR": self.folder}

    def record(self, command, **variables):
        return run(command, **(self.variables | variables))

    def files(self):
        return sorted(self.folder.glob("*.ktape"))

    def read(self, command, *flags, form):
        return run([KERNTAPE, command, self.folder, "--format", form, *flags]).stdout

    def dump(self, *flags):
        rows = csv.DictReader(io.StringIO(self.read("dump", *flags, form="csv")))
        return [{name: number_or_text(cell) for name, cell in row.items()} for row in rows]

    def of_kind(self, kind):
        return [row for row in self.dump() if row["kind"] == kind]

    def kernels(self):
        return self.of_kind("kernel")

    def stats(self, *flags):
        return json.loads(self.read("stats", *flags, form="json"))

    def by_kernel(self):
        return {row["name"]: row for row in self.stats()["rows"] if row["kind"] == "kernel"}

    def counts(self):
        return +Counter({name: row["launches"] for name, row in self.by_kernel().items()})

    def infos(self):
        return json.loads(self.read("info", form="json"))["rows"]

    def info(self):
        (only,) = self.infos()
        return only
