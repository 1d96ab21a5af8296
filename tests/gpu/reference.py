"""Reads what cupti_reference.c wrote, and names the jobs to run under it."""

import sys
from collections import Counter, defaultdict, namedtuple
from pathlib import Path

from support.recording import BUILD

CUPTI = BUILD / "tests/libcupti_reference.so"
Kernel = namedtuple("Kernel", "name start_ns gpu_ns correlation graph")


def job(name, *flags):
    return [sys.executable, Path(__file__).parent / "jobs/workloads.py", name, *flags]


class Reference:
    def __init__(self, folder):
        folder.mkdir()
        self.folder = folder
        self._kernels = None
        self.variables = {"CUDA_INJECTION64_PATH": CUPTI, "CUPTI_REFERENCE_DIR": folder}

    def kernels(self):
        """The job's kernels in launch order; kerntape's own are left out."""
        if self._kernels is None:
            self._kernels = self._read()
        return self._kernels

    def _read(self):
        found = []
        for path in self.folder.glob("*.tsv"):
            names = {}
            for line in path.read_text().splitlines():
                kind, index, *cells = line.split("\t")
                if kind == "name":
                    names[index] = cells[0]
                elif not names[index].startswith("kerntape_"):
                    start, end, correlation, graph = map(int, cells)
                    found.append(Kernel(names[index], start, end - start, correlation, graph))
        return sorted(found, key=lambda kernel: (kernel.correlation, kernel.start_ns))

    def counts(self):
        return Counter(kernel.name for kernel in self.kernels())

    def by_name(self):
        groups = defaultdict(list)
        for kernel in self.kernels():
            groups[kernel.name].append(kernel)
        return groups

    def pair_with(self, rows):
        """Each of kerntape's launches, with CUPTI's record of the same launch."""
        theirs = {name: iter(kernels) for name, kernels in self.by_name().items()}
        ordered = sorted(rows, key=lambda row: row["host_start_ns"])
        return [(row, next(theirs[row["name"]])) for row in ordered if row["result"] == 0]
